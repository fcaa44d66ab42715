"""The distributions of extreme values, as OpenBUGS has them."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.domains import POSITIVE, REAL, Domain, Interval
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import equal, exp, expm1, ifelse, less, log, log1p, maximum


@dataclass(frozen=True)
class Extreme(Distribution):
    """A distribution written in w = log(1 + shape z) / shape, where z = (x - location) / scale. At shape 0, w is z."""

    location: Quantity = parameter(REAL)
    scale: Quantity = parameter(POSITIVE)
    shape: Quantity = parameter(REAL)

    def _w(self, x: Quantity) -> Quantity:
        z = (x - self.location) / self.scale
        return ifelse(equal(self.shape, 0), z, call("div", log1p(maximum(self.shape * z, -1)), self.shape))

    def _x(self, w: Quantity) -> Quantity:
        z = ifelse(equal(self.shape, 0), w, call("div", expm1(self.shape * w), self.shape))
        return self.location + self.scale * z

    def _endpoint(self, applies: Quantity, otherwise: float) -> Quantity:
        """The end of the support at which 1 + shape z is 0, if it `applies`."""
        return ifelse(applies, self.location - call("div", self.scale, self.shape), otherwise)


@dataclass(frozen=True)
class ExtremeValue(Extreme):
    """The generalised extreme value distribution, with CDF exp(-(1 + shape (x - location) / scale)^(-1 / shape))."""

    family, names = "extreme value", ("dgev",)

    @property
    def support(self) -> Domain:
        return Interval(self._endpoint(less(0, self.shape), -math.inf), self._endpoint(less(self.shape, 0), math.inf))

    def log_density(self, x: Quantity) -> Quantity:
        return self.log_cdf(x) - (1 + self.shape) * self._w(x) - log(self.scale)

    def log_cdf(self, x: Quantity) -> Quantity:
        return -exp(-self._w(x))

    def log_tail(self, x: Quantity) -> Quantity:
        return log(-expm1(self.log_cdf(x)))

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return self._x(-log(-log1p(-exp(log_tail))))


@dataclass(frozen=True)
class GeneralisedPareto(Extreme):
    """P(X > x) is (1 + shape (x - location) / scale)^(-1 / shape), for x above the location."""

    family, names = "generalised pareto", ("dgpar",)

    @property
    def support(self) -> Domain:
        return Interval(self.location, self._endpoint(less(self.shape, 0), math.inf))

    def log_density(self, x: Quantity) -> Quantity:
        return -(1 + self.shape) * self._w(x) - log(self.scale)

    def log_tail(self, x: Quantity) -> Quantity:
        return -maximum(self._w(x), 0)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return self._x(-log_tail)
