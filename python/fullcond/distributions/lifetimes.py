"""The reliability distributions of OpenBUGS.

Each is a standard distribution seen through an increasing function z(x). For most, z is the cumulative hazard, which
is always a standard exponential variable; its slope is then the hazard.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.domains import POSITIVE, REAL, Domain
from fullcond.distributions.extremes import ExtremeValue
from fullcond.distributions.positive import Exponential
from fullcond.distributions.real import Logistic, Normal
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import exp, expm1, ifelse, less, log, log1p, maximum, softplus, sqrt, xlogy

_FAR = 30.0  # past this, 1 - exp(-z) is too near 1 for its log to be worth taking


def _log_one_minus_exp(z: Quantity) -> Quantity:
    """log(1 - exp(-z)), accurate for small and for large z."""
    return ifelse(less(z, math.log(2)), log(-expm1(-z)), log1p(-exp(-z)))


class Lifetime(Distribution):
    """A variable x for which z(x) has the `standard` distribution."""

    domain: ClassVar[Domain] = POSITIVE

    @property
    def standard(self) -> Distribution:
        return Exponential(1)

    def z(self, x: Quantity) -> Quantity:
        raise NotImplementedError

    def log_slope(self, x: Quantity) -> Quantity:
        """The log of dz / dx."""
        raise NotImplementedError

    def x(self, z: Quantity) -> Quantity | None:
        """The inverse of z(x), if it has a formula."""
        return None

    @property
    def support(self) -> Domain:
        return self.domain

    def log_density(self, x: Quantity) -> Quantity:
        return self.standard.log_density(self.z(x)) + self.log_slope(x)

    def log_cdf(self, x: Quantity) -> Quantity:
        return ifelse(less(x, math.inf), self.standard.log_cdf(self.z(maximum(x, self.domain.lower))), 0)

    def log_tail(self, x: Quantity) -> Quantity:
        return ifelse(less(x, math.inf), self.standard.log_tail(self.z(maximum(x, self.domain.lower))), -math.inf)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        x = self.x(self.standard.from_log_tail(log_tail))
        return super().from_log_tail(log_tail) if x is None else x


@dataclass(frozen=True)
class _Exponentiated(Distribution):
    """The standard exponential's CDF to a power: (1 - exp(-z))^power."""

    power: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.power) - x + xlogy(self.power - 1, -expm1(-x))

    def log_cdf(self, x: Quantity) -> Quantity:
        return self.power * _log_one_minus_exp(x)

    def log_tail(self, x: Quantity) -> Quantity:
        return ifelse(less(x, _FAR), _log_one_minus_exp(-self.log_cdf(x)), log(self.power) - x)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        near = -_log_one_minus_exp(-_log_one_minus_exp(-log_tail) / self.power)
        return ifelse(less(log(self.power) - log_tail, _FAR), near, log(self.power) - log_tail)


class _LogLocationScale(Lifetime):
    """log X is log(scale), plus the standard variable over the shape."""

    shape: Quantity
    scale: Quantity

    def z(self, x: Quantity) -> Quantity:
        return self.shape * log(x / self.scale)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.shape / x)

    def x(self, z: Quantity) -> Quantity:
        return self.scale * exp(z / self.shape)


class _LogOdds(Lifetime):
    """A lifetime for which z is the log odds of having failed."""

    @property
    def standard(self) -> Distribution:
        return Logistic(0, 1)


@dataclass(frozen=True)
class BirnbaumSaunders(Lifetime):
    """The CDF is phi((sqrt(x / scale) - sqrt(scale / x)) / shape)."""

    family, names = "Birnbaum-Saunders", ("dbs",)
    shape: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)

    @property
    def standard(self) -> Distribution:
        return Normal(0, 1)

    def z(self, x: Quantity) -> Quantity:
        return (sqrt(x / self.scale) - sqrt(call("div", self.scale, x))) / self.shape

    def log_slope(self, x: Quantity) -> Quantity:
        return log((x + self.scale) / (2 * self.shape * sqrt(self.scale))) - 1.5 * log(x)

    def x(self, z: Quantity) -> Quantity:
        return self.scale * exp(2 * call("asinh", self.shape * z / 2))


@dataclass(frozen=True)
class BurrX(Lifetime):
    """The CDF is (1 - exp(-(rate x)^2))^power."""

    family, names = "Burr X", ("dburrX",)
    power: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    @property
    def standard(self) -> Distribution:
        return _Exponentiated(self.power)

    def z(self, x: Quantity) -> Quantity:
        return (self.rate * x) ** 2

    def log_slope(self, x: Quantity) -> Quantity:
        return log(2 * x) + 2 * log(self.rate)

    def x(self, z: Quantity) -> Quantity:
        return sqrt(z) / self.rate


@dataclass(frozen=True)
class BurrXII(Lifetime):
    """P(X > x) is (1 + x^shape)^(-power)."""

    family, names = "Burr XII", ("dburrXII",)
    power: Quantity = parameter(POSITIVE)
    shape: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return self.power * softplus(self.shape * log(x))

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.power * self.shape / x) - softplus(-self.shape * log(x))

    def x(self, z: Quantity) -> Quantity:
        return expm1(z / self.power) ** (1 / self.shape)


@dataclass(frozen=True)
class ExponentialPower(Lifetime):
    """The cumulative hazard is exp((rate x)^shape) - 1."""

    family, names = "exponential power", ("dexp.power",)
    shape: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return expm1((self.rate * x) ** self.shape)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.shape / x) + self.shape * log(self.rate * x) + (self.rate * x) ** self.shape

    def x(self, z: Quantity) -> Quantity:
        return log1p(z) ** (1 / self.shape) / self.rate


@dataclass(frozen=True)
class ExponentiatedWeibull(Lifetime):
    """The CDF is (1 - exp(-x^shape))^power."""

    family, names = "exponentiated weibull", ("dexp.weib",)
    shape: Quantity = parameter(POSITIVE)
    power: Quantity = parameter(POSITIVE)

    @property
    def standard(self) -> Distribution:
        return _Exponentiated(self.power)

    def z(self, x: Quantity) -> Quantity:
        return x**self.shape

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.shape) + xlogy(self.shape - 1, x)

    def x(self, z: Quantity) -> Quantity:
        return z ** (1 / self.shape)


@dataclass(frozen=True)
class ExtendedExponential(_LogOdds):
    """The odds of X <= x are (exp(rate x) - 1) / tilt."""

    family, names = "extended exponential", ("dext.exp",)
    tilt: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return self.rate * x + _log_one_minus_exp(self.rate * x) - log(self.tilt)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.rate) - _log_one_minus_exp(self.rate * x)

    def x(self, z: Quantity) -> Quantity:
        return softplus(z + log(self.tilt)) / self.rate


@dataclass(frozen=True)
class ExtendedWeibull(_LogOdds):
    """The odds of X <= x are (exp(x^shape) - 1) / tilt."""

    family, names = "extended weibull", ("dext.weib",)
    shape: Quantity = parameter(POSITIVE)
    tilt: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return x**self.shape + _log_one_minus_exp(x**self.shape) - log(self.tilt)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.shape) + xlogy(self.shape - 1, x) - _log_one_minus_exp(x**self.shape)

    def x(self, z: Quantity) -> Quantity:
        return softplus(z + log(self.tilt)) ** (1 / self.shape)


@dataclass(frozen=True)
class FlexibleWeibull(Lifetime):
    """The cumulative hazard is exp(a x - b / x)."""

    family, names = "flexible weibull", ("dflex.weib",)
    a: Quantity = parameter(POSITIVE)
    b: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return exp(self.a * x - call("div", self.b, x))

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.a + self.b / x**2) + self.a * x - self.b / x

    def x(self, z: Quantity) -> Quantity:
        return sqrt(self.b / self.a) * exp(call("asinh", log(z) / (2 * sqrt(self.a * self.b))))


@dataclass(frozen=True)
class GeneralisedExponential(Lifetime):
    """The CDF is (1 - exp(-rate x))^power."""

    family, names = "generalised exponential", ("dgen.exp",)
    power: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    @property
    def standard(self) -> Distribution:
        return _Exponentiated(self.power)

    def z(self, x: Quantity) -> Quantity:
        return self.rate * x

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.rate)

    def x(self, z: Quantity) -> Quantity:
        return z / self.rate


@dataclass(frozen=True)
class GeneralisedPowerWeibull(Lifetime):
    """The cumulative hazard is (1 + x^shape)^power - 1."""

    family, names = "generalised power weibull", ("dgp.weib", "dgp.weibull")
    shape: Quantity = parameter(POSITIVE)
    power: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return expm1(self.power * log1p(x**self.shape))

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.power * self.shape) + xlogy(self.shape - 1, x) + (self.power - 1) * log1p(x**self.shape)

    def x(self, z: Quantity) -> Quantity:
        return expm1(log1p(z) / self.power) ** (1 / self.shape)


@dataclass(frozen=True)
class Gompertz(Lifetime):
    """The hazard is level exp(growth x)."""

    family, names = "Gompertz", ("dgpz",)
    growth: Quantity = parameter(POSITIVE)
    level: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return self.level / self.growth * expm1(self.growth * x)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.level) + self.growth * x

    def x(self, z: Quantity) -> Quantity:
        return log1p(z * self.growth / self.level) / self.growth


@dataclass(frozen=True)
class InverseWeibull(_LogLocationScale):
    """The CDF is exp(-(scale / x)^shape)."""

    family, names = "inverse weibull", ("dinv.weib",)
    shape: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)

    @property
    def standard(self) -> Distribution:
        return Gumbel(0, 1)


@dataclass(frozen=True)
class LinearFailureRate(Lifetime):
    """The hazard is a + b x."""

    family, names = "linear failure rate", ("dlin.fr",)
    a: Quantity = parameter(POSITIVE)
    b: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return self.a * x + self.b * x**2 / 2

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.a + self.b * x)

    def x(self, z: Quantity) -> Quantity:
        return call("div", 2 * sqrt(z), self.a / sqrt(z) + sqrt(self.a**2 / z + 2 * self.b))


@dataclass(frozen=True)
class LogisticExponential(_LogOdds):
    """The odds of X <= x are (exp(rate x) - 1)^shape."""

    family, names = "logistic exponential", ("dlogistic.exp", "dlogis.exp")
    shape: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return self.shape * (self.rate * x + _log_one_minus_exp(self.rate * x))

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.shape * self.rate) - _log_one_minus_exp(self.rate * x)

    def x(self, z: Quantity) -> Quantity:
        return softplus(z / self.shape) / self.rate


@dataclass(frozen=True)
class LogLogistic(_LogLocationScale, _LogOdds):
    """The odds of X <= x are (x / scale)^shape."""

    family, names = "log-logistic", ("dlog.logis",)
    shape: Quantity = parameter(POSITIVE)
    scale: Quantity = parameter(POSITIVE)


@dataclass(frozen=True)
class LogWeibull(Lifetime):
    """The cumulative hazard is exp((x - location) / scale), for any real x."""

    family, names, domain = "log-weibull", ("dlog.weib",), REAL
    location: Quantity = parameter(REAL)
    scale: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return exp((x - self.location) / self.scale)

    def log_slope(self, x: Quantity) -> Quantity:
        return (x - self.location) / self.scale - log(self.scale)

    def x(self, z: Quantity) -> Quantity:
        return self.location + self.scale * log(z)


@dataclass(frozen=True)
class ModifiedWeibull(Lifetime):
    """The cumulative hazard is rate x^shape exp(growth x)."""

    family, names = "modified weibull", ("dweib.modified",)
    rate: Quantity = parameter(POSITIVE)
    shape: Quantity = parameter(POSITIVE)
    growth: Quantity = parameter(POSITIVE)

    def z(self, x: Quantity) -> Quantity:
        return self.rate * x**self.shape * exp(self.growth * x)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.rate * (self.shape + self.growth * x)) + xlogy(self.shape - 1, x) + self.growth * x


@dataclass(frozen=True)
class Gumbel(Lifetime):
    """The CDF is exp(-exp(-rate (x - location))), for any real x."""

    family, names, domain = "Gumbel", ("dgumbel",), REAL
    location: Quantity = parameter(REAL)
    rate: Quantity = parameter(POSITIVE)

    @property
    def standard(self) -> Distribution:
        return ExtremeValue(0, 1, 0)

    def z(self, x: Quantity) -> Quantity:
        return self.rate * (x - self.location)

    def log_slope(self, x: Quantity) -> Quantity:
        return log(self.rate)

    def x(self, z: Quantity) -> Quantity:
        return self.location + z / self.rate
