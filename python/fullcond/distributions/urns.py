"""Counts from an urn whose contents change as it is drawn from."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, SpecialCase, parameter
from fullcond.distributions.bounded import log_beta
from fullcond.distributions.counts import log_choose
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import (
    COUNT,
    POSITIVE,
    Domain,
    FixedSum,
    Interval,
)
from fullcond.distributions.numerics import last_where
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import (
    at_most,
    barrier,
    equal,
    exp,
    ifelse,
    ilogit,
    length,
    less,
    log,
    log_sum_exp,
    maximum,
    minimum,
    order,
    over,
    softplus,
    sqrt,
    total,
)


class Finite(Distribution):
    """A count with few enough values for its tail probabilities to be summed."""

    def _log_sum(self, log_term: Callable[[Quantity], Quantity]) -> Quantity:
        return log_sum_exp(over(self.support.upper, log_term, first=self.support.lower))

    def log_cdf(self, x: Quantity) -> Quantity:
        return self._log_sum(lambda k: self.log_density(k) + barrier(at_most(k, x)))

    def log_tail(self, x: Quantity) -> Quantity:
        return self._log_sum(lambda k: self.log_density(k) + barrier(less(x, k)))

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        lower, upper, level = self.support.lower, self.support.upper, log_tail * (1 - 1e-12)
        return lower + total(over(upper, lambda k: less(level, self.log_tail(k)), first=lower))


@dataclass(frozen=True)
class BetaBinomial(Finite):
    """dbin(p, n), where p is dbeta(a, b)."""

    family, names = "beta-binomial", ("dbetabin",)
    a: Quantity = parameter(POSITIVE)
    b: Quantity = parameter(POSITIVE)
    n: Quantity = parameter(COUNT)

    @property
    def support(self) -> Domain:
        return Interval(0, self.n, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return log_choose(self.n, x) + log_beta(self.a + x, self.b + self.n - x) - log_beta(self.a, self.b)

    def draw(self, dice: Dice) -> Quantity:
        return dice.roll("binomial", dice.roll("beta", self.a, self.b, shape=self.plate), self.n)

    @property
    def centre(self) -> Quantity:
        return self.n * self.a / (self.a + self.b)


@dataclass(frozen=True)
class Hypergeometric(Finite):
    """choose(n1, x) choose(n2, drawn - x) odds^x: how many of those drawn come from the first of two groups."""

    family, names = "hypergeometric", ("dhyper", "dhyper.groups")
    n1: Quantity = parameter(COUNT)
    n2: Quantity = parameter(COUNT)
    drawn: Quantity = parameter(COUNT)
    odds: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return Interval(maximum(self.drawn - self.n2, 0), minimum(self.n1, self.drawn), whole=True)

    def _log_weight(self, x: Quantity) -> Quantity:
        return log_choose(self.n1, x) + log_choose(self.n2, self.drawn - x) + x * log(self.odds)

    def log_density(self, x: Quantity) -> Quantity:
        central = log_choose(self.n1 + self.n2, self.drawn)  # which, unlike the sum, allows random sizes
        return self._log_weight(x) - ifelse(equal(self.odds, 1), central, self._log_sum(self._log_weight))

    def draw(self, dice: Dice) -> Quantity:
        lower = self.support.lower
        return lower - 1 + dice.pick(over(self.support.upper, self._log_weight, first=lower))

    @property
    def centre(self) -> Quantity:
        return (self.support.lower + self.support.upper) / 2


@dataclass(frozen=True)
class HypergeometricByTotal(SpecialCase):
    """dhyper(n1, total - n1, drawn, odds). This is what `dhyper` means in OpenBUGS."""

    family, names = "hypergeometric", ("dhyper.total",)
    n1: Quantity = parameter(COUNT)
    drawn: Quantity = parameter(COUNT)
    total: Quantity = parameter(COUNT)
    odds: Quantity = parameter(POSITIVE)

    @property
    def general_form(self) -> Distribution:
        return Hypergeometric(self.n1, self.total - self.n1, self.drawn, self.odds)


@dataclass(frozen=True)
class Sample(Distribution):
    """1 for each of n items taken without replacement. A set's probability is proportional to its product of p."""

    family, names, value_rank = "sample", ("dsample",), 1
    p: Quantity = parameter(Interval(0, strict=True, rank=1))
    n: Quantity = parameter(COUNT)

    @property
    def support(self) -> Domain:
        return FixedSum(self.n, lower=0, upper=1, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        """These are independent coins with odds c p, given that n come up, whatever c is. With c such that n is
        likely, the chance of n can be had from the coins' characteristic function without losing digits.
        """
        log_c = last_where(lambda u: less(total(ilogit(u + log(self.p))), self.n), -256.0, 512.0, rounds=3)
        log_odds, points = log_c + log(self.p), 2 * length(self.p) + 1

        def wave(k: Quantity) -> Quantity:
            angle, chance = 2 * math.pi * k / points, ilogit(log_odds)
            real, imaginary = 1 - chance + chance * call("cos", angle), chance * call("sin", angle)
            size = sqrt(real**2 + imaginary**2)
            phase = 2 * total(call("atan", imaginary / (size + real))) - self.n * angle
            return exp(total(log(size))) * call("cos", phase)

        return total(x * log_odds - softplus(log_odds)) - log((1 + 2 * total(over(length(self.p), wave))) / points)

    @property
    def centre(self) -> Quantity:
        return at_most(order(order(-self.p)), self.n)
