"""Counts whose zeros have a cause of their own. The last parameter, `zero`, is the probability of that cause."""

from __future__ import annotations

from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.counts import Bernoulli, NegativeBinomial, Poisson
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY, Domain, Interval
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import equal, exp, expm1, ifelse, log, log1p, maximum


class ExcessZeros(Distribution):
    """0 with probability `zero`, and otherwise a draw from `counts`, which after a hurdle must be positive."""

    zero: Quantity

    @property
    def counts(self) -> Distribution:
        raise NotImplementedError

    @property
    def support(self) -> Domain:
        return COUNT


class ZeroInflated(ExcessZeros):
    """A zero may also be an ordinary count."""

    def log_density(self, x: Quantity) -> Quantity:
        as_count = log(1 - self.zero) + self.counts.log_density(x)
        return ifelse(equal(x, 0), log(self.zero + exp(as_count)), as_count)

    def draw(self, dice: Dice) -> Quantity:
        return (1 - dice.sample("binomial", self.zero, 1, shape=self.plate)) * self.counts.draw(dice)

    @property
    def centre(self) -> Quantity:
        return (1 - self.zero) * self.counts.centre


class Hurdle(ExcessZeros):
    """Every zero has the one cause, and the other counts are truncated at 1."""

    @property
    def _positive(self) -> Quantity:
        """The probability of a count above 0, before truncation."""
        return -expm1(self.counts.log_density(0))

    def log_density(self, x: Quantity) -> Quantity:
        truncated = self.counts.log_density(x) - log(self._positive)
        return Bernoulli(self.zero).log_density(equal(x, 0)) + ifelse(equal(x, 0), 0, truncated)

    def draw(self, dice: Dice) -> Quantity:
        """Take the counts for events in a unit of time. Draw the first, given that there is one, and then the rest."""
        hazard = -log1p(-dice.sample("uniform", shape=self.plate) * self._positive)
        rest = dice.sample("poisson", maximum(self.rate_after(dice, hazard), 0))
        return (1 - dice.sample("binomial", self.zero, 1, shape=self.plate)) * (1 + rest)

    def rate_after(self, dice: Dice, hazard: Quantity) -> Quantity:
        """The Poisson rate of the events that follow a first one, which came at this cumulative hazard."""
        raise NotImplementedError

    @property
    def centre(self) -> Quantity:
        return (1 - self.zero) * self.counts.centre / self._positive


@dataclass(frozen=True)
class ZeroInflatedPoisson(ZeroInflated):
    """0 with probability `zero`, and otherwise dpois(rate), which may be 0 too."""

    family, names = "zero-inflated poisson", ("dpois.zi",)
    rate: Quantity = parameter(NON_NEGATIVE)
    zero: Quantity = parameter(PROBABILITY)

    @property
    def counts(self) -> Distribution:
        return Poisson(self.rate)


@dataclass(frozen=True)
class ZeroInflatedNegativeBinomial(ZeroInflated):
    """0 with probability `zero`, and otherwise dnegbin(p, r), which may be 0 too."""

    family, names = "zero-inflated negative binomial", ("dnegbin.zi",)
    p: Quantity = parameter(Interval(0, 1, strict=True))
    r: Quantity = parameter(NON_NEGATIVE)
    zero: Quantity = parameter(PROBABILITY)

    @property
    def counts(self) -> Distribution:
        return NegativeBinomial(self.p, self.r)


@dataclass(frozen=True)
class HurdlePoisson(Hurdle):
    """0 with probability `zero`, and otherwise dpois(rate) T(1, )."""

    family, names = "hurdle poisson", ("dpois.hurdle",)
    rate: Quantity = parameter(POSITIVE)
    zero: Quantity = parameter(PROBABILITY)

    @property
    def counts(self) -> Distribution:
        return Poisson(self.rate)

    def rate_after(self, dice: Dice, hazard: Quantity) -> Quantity:
        return self.rate - hazard


@dataclass(frozen=True)
class HurdleNegativeBinomial(Hurdle):
    """0 with probability `zero`, and otherwise dnegbin(p, r) T(1, )."""

    family, names = "hurdle negative binomial", ("dnegbin.hurdle",)
    p: Quantity = parameter(Interval(0, 1, strict=True))
    r: Quantity = parameter(POSITIVE)
    zero: Quantity = parameter(PROBABILITY)

    @property
    def counts(self) -> Distribution:
        return NegativeBinomial(self.p, self.r)

    def rate_after(self, dice: Dice, hazard: Quantity) -> Quantity:
        """At time t the hazard is r log(1 + odds t), and an event then leaves the rate Gamma(r + 1, 1 / odds + t)."""
        odds, spent = self.counts.centre / self.r, expm1(hazard / self.r)
        return dice.sample("gamma", self.r + 1, 1 + spent, shape=self.plate) * (odds - spent)
