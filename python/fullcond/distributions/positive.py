"""Distributions on the positive numbers."""

from __future__ import annotations

from dataclasses import dataclass

from fullcond.distributions.base import Distribution, SpecialCase, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import NON_NEGATIVE, POSITIVE, REAL, Domain, Interval
from fullcond.distributions.domains.intervals import TINY
from fullcond.distributions.real import Normal
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import exp, ifelse, less, lgamma, log, maximum, xlogy


@dataclass(frozen=True)
class Gamma(Distribution):
    """Density proportional to x^(shape - 1) exp(-rate x). The second parameter is a rate, not a scale."""

    family, names = "gamma", ("dgamma",)
    shape: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE

    def log_density(self, x: Quantity) -> Quantity:
        return self.shape * log(self.rate) - lgamma(self.shape) + xlogy(self.shape - 1, x) - self.rate * x

    def draw(self, dice: Dice) -> Quantity:
        return dice.sample("gamma", self.shape, self.rate)

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        return dice.sample("truncated_gamma", self.shape, self.rate, maximum(lower, 0), upper)

    def log_cdf(self, x: Quantity) -> Quantity:
        return ifelse(self._underflows(x), self._log_cdf_near_zero(x), call("log_gamma_cdf", self.shape, self.rate * x))

    def log_tail(self, x: Quantity) -> Quantity:
        near_zero = log(-call("expm1", self._log_cdf_near_zero(x)))
        return ifelse(self._underflows(x), near_zero, call("log_gamma_tail", self.shape, self.rate * x))

    def _underflows(self, x: Quantity) -> Quantity:
        return less(0, x) * less(self.rate * x, TINY)

    def _log_cdf_near_zero(self, x: Quantity) -> Quantity:
        """The first term of the series. A rate that underflows still has a log, on which a small shape depends."""
        return self.shape * (log(self.rate) + log(x)) - lgamma(self.shape + 1)

    def quantile(self, p: Quantity) -> Quantity:
        return call("gamma_quantile", self.shape, p) / self.rate

    @property
    def centre(self) -> Quantity:
        return self.shape / self.rate  # the mean, since the median of a vague gamma underflows


@dataclass(frozen=True)
class Exponential(Distribution):
    """The density is rate exp(-rate x), with mean 1 / rate."""

    family, names = "exponential", ("dexp",)
    rate: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.rate) - self.rate * x

    def log_tail(self, x: Quantity) -> Quantity:
        return -self.rate * maximum(x, 0)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return -log_tail / self.rate

    @property
    def general_form(self) -> Distribution:
        return Gamma(1, self.rate)


@dataclass(frozen=True)
class ChiSquare(SpecialCase):
    """The same as dgamma(df / 2, 1 / 2)."""

    family, names = "chi-square", ("dchisqr", "dchisq")
    df: Quantity = parameter(POSITIVE)

    @property
    def general_form(self) -> Distribution:
        return Gamma(self.df / 2, 0.5)


@dataclass(frozen=True)
class LogNormal(Distribution):
    """A variable whose log is dnorm(mean, precision)."""

    family, names = "log-normal", ("dlnorm",)
    mean: Quantity = parameter(REAL)
    precision: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return POSITIVE

    @property
    def _of_log(self) -> Normal:
        return Normal(self.mean, self.precision)

    def log_density(self, x: Quantity) -> Quantity:
        return self._of_log.log_density(log(x)) - log(x)

    def draw(self, dice: Dice) -> Quantity:
        return exp(self._of_log.draw(dice))

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        return exp(self._of_log.draw_between(dice, log(maximum(lower, 0)), log(upper)))

    def log_cdf(self, x: Quantity) -> Quantity:
        return self._of_log.log_cdf(log(maximum(x, 0)))

    def log_tail(self, x: Quantity) -> Quantity:
        return self._of_log.log_tail(log(maximum(x, 0)))

    def log_mass_between(self, lower: Quantity, upper: Quantity) -> Quantity:
        return self._of_log.log_mass_between(log(maximum(lower, 0)), log(maximum(upper, 0)))

    def quantile(self, p: Quantity) -> Quantity:
        return exp(self._of_log.quantile(p))

    @property
    def centre(self) -> Quantity:
        return exp(self.mean)


@dataclass(frozen=True)
class Weibull(Distribution):
    """Density proportional to x^(shape - 1) exp(-rate x^shape). R's scale is rate^(-1 / shape)."""

    family, names = "weibull", ("dweib", "dweibull")
    shape: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.shape) + log(self.rate) + xlogy(self.shape - 1, x) - self.rate * x**self.shape

    def log_tail(self, x: Quantity) -> Quantity:
        return -self.rate * maximum(x, 0) ** self.shape

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return (-log_tail / self.rate) ** (1 / self.shape)


@dataclass(frozen=True)
class WeibullByScale(Distribution):
    """x^(shape - 1) exp(-(x / scale)^shape), as in R and Stan. For a large shape, the rate would underflow."""

    family, names = "weibull", ("dweib.scale",)
    shape: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE

    def log_density(self, x: Quantity) -> Quantity:
        log_rate = -self.shape * log(self.scale)
        return log(self.shape) + log_rate + xlogy(self.shape - 1, x) - (x / self.scale) ** self.shape

    def log_tail(self, x: Quantity) -> Quantity:
        return -((maximum(x, 0) / self.scale) ** self.shape)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return self.scale * (-log_tail) ** (1 / self.shape)


@dataclass(frozen=True)
class Pareto(Distribution):
    """Density proportional to x^(-shape - 1), for x above the minimum."""

    family, names = "pareto", ("dpar",)
    shape: Quantity = parameter(POSITIVE)
    minimum: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return Interval(self.minimum)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.shape) + self.shape * log(self.minimum) - (self.shape + 1) * log(x)

    def log_tail(self, x: Quantity) -> Quantity:
        return self.shape * (log(self.minimum) - log(maximum(x, self.minimum)))

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return self.minimum * exp(-log_tail / self.shape)


@dataclass(frozen=True)
class HalfFlat(Distribution):
    """NIMBLE's improper constant density on the positive numbers."""

    family, names = "half-flat", ("dhalfflat",)
    is_proper = False

    @property
    def support(self) -> Domain:
        return POSITIVE

    def log_density(self, x: Quantity) -> Quantity:
        return 0.0 * x

    @property
    def centre(self) -> Quantity:
        return 1.0


@dataclass(frozen=True)
class Reciprocal(Distribution):
    """The improper density 1 / x, which is flat in log x. It is the same prior for a variance, an sd or a precision."""

    family, names = "reciprocal", ("dreciprocal",)
    is_proper = False

    @property
    def support(self) -> Domain:
        return POSITIVE

    def log_density(self, x: Quantity) -> Quantity:
        return -log(x)

    @property
    def centre(self) -> Quantity:
        return 1.0
