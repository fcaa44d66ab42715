"""Distributions on whole numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, SpecialCase, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import COUNT, NON_NEGATIVE, PROBABILITY, WEIGHTS, Domain, Interval
from fullcond.distributions.numerics import KEEP_TIES
from fullcond.distributions.stirling import log_gamma_ratio
from fullcond.expr.formula import Quantity, at, call
from fullcond.expr.functions import (
    equal,
    exp,
    floor,
    ifelse,
    ilogit,
    is_share,
    length,
    less,
    lgamma,
    log,
    log_odds_against,
    rearranged,
    softplus,
    total,
    xlogy,
)
from fullcond.expr.printing import Printer

# Past this size the Poisson's CDF, whose error falls as 1 / r, is nearer than the beta's, whose rounding grows with r.
_POISSON_SIZE = 1e8
_POISSON_ODDS = 1e-4  # the variance is the Poisson's times 1 + odds


def log_choose(n: Quantity, k: Quantity) -> Quantity:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _within(support: Domain, x: Quantity, below: Quantity, inside: Quantity, above: Quantity) -> Quantity:
    """Choose a value by whether x is below the support, inside it, or at or above its upper end."""
    return ifelse(less(x, support.lower), below, ifelse(less(x, support.upper), inside, above))


@dataclass(frozen=True)
class Binomial(Distribution):
    """The number of successes in n trials. The probability of success, p, comes first."""

    family, names = "binomial", ("dbin", "dbinom")
    p: Quantity = parameter(PROBABILITY)
    n: Quantity = parameter(COUNT)

    @property
    def support(self) -> Domain:
        return Interval(0, self.n, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return log_choose(self.n, x) + xlogy(x, self.p) + xlogy(self.n - x, 1 - self.p)

    def draw(self, dice: Dice) -> Quantity:
        return dice.sample("binomial", self.p, self.n)

    def log_cdf(self, x: Quantity) -> Quantity:
        return _within(self.support, x, log(0), call("log_beta_cdf", self.n - floor(x), floor(x) + 1, 1 - self.p), 0)

    def log_tail(self, x: Quantity) -> Quantity:
        return _within(self.support, x, 0, call("log_beta_cdf", floor(x) + 1, self.n - floor(x), self.p), log(0))

    @property
    def centre(self) -> Quantity:
        return self.n * self.p


@dataclass(frozen=True)
class Bernoulli(Distribution):
    """1 with probability p, else 0."""

    family, names = "bernoulli", ("dbern",)
    p: Quantity = parameter(PROBABILITY)

    @property
    def support(self) -> Domain:
        return Interval(0, 1, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return xlogy(x, self.p) + xlogy(1 - x, 1 - self.p)

    def draw(self, dice: Dice) -> Quantity:
        return dice.sample("binomial", self.p, 1)

    @property
    def centre(self) -> Quantity:
        return self.p

    @property
    def general_form(self) -> Distribution:
        return Binomial(self.p, 1)


@dataclass(frozen=True)
class Poisson(Distribution):
    """The probability of x is rate^x exp(-rate) / x!. A rate of 0 is allowed."""

    family, names = "poisson", ("dpois",)
    rate: Quantity = parameter(NON_NEGATIVE)

    @property
    def support(self) -> Domain:
        return COUNT

    def log_density(self, x: Quantity) -> Quantity:
        return xlogy(x, self.rate) - self.rate - lgamma(x + 1)

    def draw(self, dice: Dice) -> Quantity:
        return dice.sample("poisson", self.rate)

    def log_cdf(self, x: Quantity) -> Quantity:
        return _within(COUNT, x, log(0), call("log_gamma_tail", floor(x) + 1, self.rate), 0)

    def log_tail(self, x: Quantity) -> Quantity:
        return _within(COUNT, x, 0, call("log_gamma_cdf", floor(x) + 1, self.rate), log(0))

    @property
    def centre(self) -> Quantity:
        return self.rate


@dataclass(frozen=True)
class PoissonConvolution(SpecialCase):
    """The same as dpois(sum(rates)), as in GeoBUGS's moving averages."""

    family, names = "poisson", ("dpois.conv", "pois.conv")
    rates: Quantity = parameter(WEIGHTS)

    @property
    def general_form(self) -> Distribution:
        return Poisson(total(self.rates))


@dataclass(frozen=True)
class NegativeBinomial(Distribution):
    """Failures before success number r, with mean r (1 - p) / p. r need not be whole, and may be 0."""

    family, names = "negative binomial", ("dnegbin", "dnbinom")
    p: Quantity = parameter(Interval(0, 1, strict=True))
    r: Quantity = parameter(NON_NEGATIVE)

    @property
    def support(self) -> Domain:
        return COUNT

    def log_density(self, x: Quantity) -> Quantity:
        """As r grows with the mean fixed, p rounds to 1. So where p is a share, the density is written in its odds.

        Elsewhere it keeps the plain lgamma(x + r), by which the samplers know where rounding has taken over.
        """
        r, log_odds = self.r, log_odds_against(self.p)
        log_rising, powers = lgamma(x + r) - lgamma(r), r * log(self.p) + xlogy(x, 1 - self.p)
        # With x = 0 the terms in x are 0, even where r or 1 - p is 0 and they would be infinite.
        in_p = ifelse(equal(x, 0), 0, log_rising) + powers
        in_odds = ifelse(equal(x, 0), 0, log_gamma_ratio(r, x) + x * log_odds) - (r + x) * softplus(log_odds)
        return rearranged(log_rising + powers, ifelse(is_share(self.p), in_odds, in_p)) - lgamma(x + 1)

    @property
    def _odds(self) -> Quantity:
        """(1 - p) / p."""
        return ifelse(is_share(self.p), exp(log_odds_against(self.p)), (1 - self.p) / self.p)

    def _or_poisson(
        self, by_beta: Callable[[Quantity], Quantity], by_poisson: Callable[[Poisson], Quantity]
    ) -> Quantity:
        """A function of the size, or of the Poisson limit. The one that is not used gets an easy argument."""
        is_limit = less(_POISSON_SIZE, self.r) * less(self._odds, _POISSON_ODDS)
        limit = Poisson(ifelse(is_limit, self.centre, 0))
        return ifelse(is_limit, by_poisson(limit), by_beta(ifelse(is_limit, 1, self.r)))

    def draw(self, dice: Dice) -> Quantity:
        """Draw from a Poisson with a gamma rate. Where r is 0, a shape of 1 stands in and the rate is set to 0."""
        mixing = dice.sample("gamma", self.r + equal(self.r, 0), 1, shape=self.plate) * less(0, self.r)
        return dice.sample("poisson", mixing * self._odds)

    def log_cdf(self, x: Quantity) -> Quantity:
        inside = self._or_poisson(
            lambda r: call("log_beta_cdf", r, floor(x) + 1, self.p), lambda limit: limit.log_cdf(x)
        )
        return _within(COUNT, x, log(0), ifelse(equal(self.r, 0), 0, inside), 0)

    def log_tail(self, x: Quantity) -> Quantity:
        q = ifelse(is_share(self.p), ilogit(log_odds_against(self.p)), 1 - self.p)
        inside = self._or_poisson(lambda r: call("log_beta_cdf", floor(x) + 1, r, q), lambda limit: limit.log_tail(x))
        return _within(COUNT, x, 0, ifelse(equal(self.r, 0), log(0), inside), log(0))

    @property
    def centre(self) -> Quantity:
        return self.r * self._odds


@dataclass(frozen=True)
class Geometric(Distribution):
    """Trials up to and including the first success, so from 1, as in OpenBUGS. R's count of failures is `dgeom0`."""

    family, names = "geometric", ("dgeom",)
    p: Quantity = parameter(Interval(0, 1, strict=True))

    @property
    def support(self) -> Domain:
        return Interval(1, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.p) + xlogy(x - 1, 1 - self.p)

    def log_tail(self, x: Quantity) -> Quantity:
        return _within(self.support, x, 0, floor(x) * log(1 - self.p), log(0))

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return 1 + floor(log_tail * KEEP_TIES / call("log1p", -self.p))


@dataclass(frozen=True)
class GeometricFailures(SpecialCase):
    """Failures before the first success: dnegbin(p, 1)."""

    family, names = "geometric from 0", ("dgeom0",)
    p: Quantity = parameter(Interval(0, 1, strict=True))

    @property
    def general_form(self) -> Distribution:
        return NegativeBinomial(self.p, 1)


@dataclass(frozen=True)
class Categorical(Distribution):
    """The value k, from 1 to the length of p, with probability p[k] / sum(p)."""

    family, names = "categorical", ("dcat",)
    p: Quantity = parameter(WEIGHTS)

    @property
    def support(self) -> Domain:
        return Interval(1, length(self.p), whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return log(at(self.p, x)) - log(total(self.p))

    def draw(self, dice: Dice) -> Quantity:
        return dice.categorical(log(self.p))


@dataclass(frozen=True)
class MissingCount(Distribution):
    """A missing cell of a multinomial of n trials. Its density is 1, since the whole vector has the real one."""

    family = "missing count"
    n: Quantity = parameter(COUNT)

    @property
    def support(self) -> Domain:
        return Interval(0, self.n, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return 0.0 * x

    @property
    def centre(self) -> Quantity:
        return 0.0

    def show(self, printer: Printer) -> str:
        return printer.function("missing", [self.n])
