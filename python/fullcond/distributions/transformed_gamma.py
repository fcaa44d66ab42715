"""Distributions of a power of a gamma variable, or of a ratio of two."""

from __future__ import annotations

from dataclasses import dataclass

from fullcond.distributions.base import Distribution, SpecialCase, parameter
from fullcond.distributions.bounded import Beta, log_beta
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import NON_NEGATIVE, POSITIVE, REAL, Domain, Interval
from fullcond.distributions.positive import Gamma
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import absolute, exp, expm1, lgamma, log, log1p, maximum, sqrt, xlogy


class PowerOfGamma(Distribution):
    """A variable x for which x^exponent has the distribution `gamma`."""

    is_increasing = False  # whether the exponent is positive

    @property
    def gamma(self) -> Gamma:
        raise NotImplementedError

    @property
    def exponent(self) -> Quantity:
        raise NotImplementedError

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE if self.is_increasing else POSITIVE

    def _raised(self, x: Quantity) -> Quantity:
        return maximum(x, 0) ** self.exponent

    def _root(self, raised: Quantity) -> Quantity:
        return raised ** (1 / self.exponent)

    def log_density(self, x: Quantity) -> Quantity:
        shape, rate = self.gamma.shape, self.gamma.rate
        constant = log(absolute(self.exponent)) + shape * log(rate) - lgamma(shape)
        return constant + xlogy(self.exponent * shape - 1, x) - rate * x**self.exponent

    def draw(self, dice: Dice) -> Quantity:
        return self._root(self.gamma.draw(dice))

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        bounds = (lower, upper) if self.is_increasing else (upper, lower)
        return self._root(self.gamma.draw_between(dice, *map(self._raised, bounds)))

    def log_cdf(self, x: Quantity) -> Quantity:
        return (self.gamma.log_cdf if self.is_increasing else self.gamma.log_tail)(self._raised(x))

    def log_tail(self, x: Quantity) -> Quantity:
        return (self.gamma.log_tail if self.is_increasing else self.gamma.log_cdf)(self._raised(x))

    def quantile(self, p: Quantity) -> Quantity:
        return self._root(self.gamma.quantile(p if self.is_increasing else 1 - p))

    @property
    def centre(self) -> Quantity:
        return self._root(self.gamma.centre)


@dataclass(frozen=True)
class InverseGamma(PowerOfGamma):
    """Density proportional to x^(-shape - 1) exp(-scale / x), so that 1 / x is dgamma(shape, scale)."""

    family, names = "inverse gamma", ("dinvgamma",)
    exponent = -1.0
    shape: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)

    @property
    def gamma(self) -> Gamma:
        return Gamma(self.shape, self.scale)


@dataclass(frozen=True)
class ScaledInverseChiSquare(SpecialCase):
    """df scale / x is dchisqr(df), so it is dinvgamma(df / 2, df scale / 2). The scale is a variance, s^2."""

    family, names = "scaled inverse chi-square", ("dinvchisq",)
    df: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)

    @property
    def general_form(self) -> Distribution:
        return InverseGamma(self.df / 2, self.df * self.scale / 2)


@dataclass(frozen=True)
class RootInverseGamma(PowerOfGamma):
    """A standard deviation whose precision, 1 / x^2, is dgamma(shape, scale).

    The density is proportional to x^(-2 shape - 1) exp(-scale / x^2).
    """

    family, names = "root inverse gamma", ("drootinvgamma", "dsqrtinvgamma")
    exponent = -2.0
    shape: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)

    @property
    def gamma(self) -> Gamma:
        return Gamma(self.shape, self.scale)


@dataclass(frozen=True)
class GeneralisedGamma(PowerOfGamma):
    """Density proportional to x^(power shape - 1) exp(-(rate x)^power)."""

    family, names = "generalised gamma", ("dgen.gamma", "dggamma", "gen.gamma")
    is_increasing = True
    shape: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)
    power: Quantity = parameter(POSITIVE)

    @property
    def gamma(self) -> Gamma:
        return Gamma(self.shape, self.rate**self.power)

    @property
    def exponent(self) -> Quantity:
        return self.power


@dataclass(frozen=True)
class ScaledF(Distribution):
    """(x - location) sqrt(precision) is df(df1, df2). This is `df` when it has four arguments, as in OpenBUGS."""

    family, names = "scaled F", ("df.scaled",)
    df1: Quantity = parameter(POSITIVE)
    df2: Quantity = parameter(POSITIVE)
    location: Quantity = parameter(REAL)
    precision: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return Interval(self.location)

    @property
    def _unit(self) -> Quantity:
        """The scale for which (x - location) / unit is the odds of a Beta(df1 / 2, df2 / 2) variable."""
        return self.df2 / (self.df1 * sqrt(self.precision))

    def log_density(self, x: Quantity) -> Quantity:
        a, b, odds = self.df1 / 2, self.df2 / 2, (x - self.location) / self._unit
        return xlogy(a - 1, odds) - (a + b) * log1p(odds) - log_beta(a, b) - log(self._unit)

    def draw(self, dice: Dice) -> Quantity:
        above, below = (dice.sample("log_gamma", df / 2, shape=self.plate) for df in (self.df1, self.df2))
        return self.location + self._unit * exp(above - below)

    def log_cdf(self, x: Quantity) -> Quantity:
        return Beta(self.df1 / 2, self.df2 / 2).log_cdf(1 / (1 + self._unit / maximum(x - self.location, 0)))

    def log_tail(self, x: Quantity) -> Quantity:
        return Beta(self.df2 / 2, self.df1 / 2).log_cdf(1 / (1 + maximum(x - self.location, 0) / self._unit))

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        share = Beta(self.df1 / 2, self.df2 / 2).quantile(-expm1(log_tail))
        return self.location + self._unit * share / Beta(self.df2 / 2, self.df1 / 2).quantile(exp(log_tail))

    @property
    def centre(self) -> Quantity:
        return self.location + 1 / sqrt(self.precision)


@dataclass(frozen=True)
class F(SpecialCase):
    """The ratio of two chi-square variables, each over its degrees of freedom."""

    family, names = "F", ("df",)
    df1: Quantity = parameter(POSITIVE)
    df2: Quantity = parameter(POSITIVE)

    @property
    def general_form(self) -> Distribution:
        return ScaledF(self.df1, self.df2, 0, 1)


@dataclass(frozen=True)
class ScaledGamma(SpecialCase):
    """A precision whose standard deviation, 1 / sqrt(x), is the scale times a half-t variable."""

    family, names = "scaled gamma", ("dscaled.gamma",)
    scale: Quantity = parameter(POSITIVE)
    df: Quantity = parameter(POSITIVE)

    @property
    def general_form(self) -> Distribution:
        return ScaledF(self.df, 1, 0, self.scale**4)
