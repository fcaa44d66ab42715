"""GeoBUGS's normal fields on points of a plane, whose correlation falls with distance."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, SpecialCase, parameter
from fullcond.distributions.domains import POSITIVE, REAL_VECTOR, Interval
from fullcond.distributions.real import Normal
from fullcond.distributions.vectors import MultivariateNormal, MultivariateNormalCovariance
from fullcond.expr.formula import Quantity, at, call
from fullcond.expr.functions import (
    dot,
    equal,
    exp,
    ifelse,
    inverse,
    length,
    less,
    matmul,
    matrix,
    maximum,
    over,
    shape,
    sqrt,
    transpose,
)

_NUGGET = 1e-10  # the share of the variance that is left at a new point which is also an old one


@dataclass(frozen=True)
class Field(SpecialCase):
    """Normal values at the points (x, y), each with this precision."""

    value_rank = 1
    mean: Quantity = parameter(REAL_VECTOR)
    x: Quantity = parameter(REAL_VECTOR)
    y: Quantity = parameter(REAL_VECTOR)
    precision: Quantity = parameter(POSITIVE)

    def correlation(self, distance: Quantity) -> Quantity:
        raise NotImplementedError

    def _with_point(self, x: Quantity, y: Quantity, xs: Quantity, ys: Quantity) -> Quantity:
        """The correlations of one point with several."""
        return over(length(xs), lambda k: self.correlation(sqrt((at(xs, k) - x) ** 2 + (at(ys, k) - y) ** 2)))

    def _between(self, x: Quantity, y: Quantity, xs: Quantity, ys: Quantity) -> Quantity:
        return matrix(length(x), length(xs), lambda k, m: at(self._with_point(at(x, k), at(y, k), xs, ys), m))

    @property
    def _inverse_correlation(self) -> Quantity:
        return inverse(self._between(self.x, self.y, self.x, self.y))

    @property
    def general_form(self) -> MultivariateNormal:
        return MultivariateNormal(self.mean, self.precision * self._inverse_correlation)

    def elsewhere(self, mean: Quantity, x: Quantity, y: Quantity, values: Quantity) -> Distribution:
        """The distribution at one new point, or at several jointly, given the field's values."""
        weights = self._inverse_correlation
        pull = matmul(weights, values - self.mean)
        if not shape(x):
            near = self._with_point(x, y, self.x, self.y)
            unexplained = maximum(1 - dot(near, matmul(weights, near)), _NUGGET)
            return Normal(mean + dot(near, pull), self.precision / unexplained)
        near = self._between(x, y, self.x, self.y)
        left = self._between(x, y, x, y) - matmul(near, matmul(weights, transpose(near)))
        left += _NUGGET * matrix(length(x), length(x), equal)
        return MultivariateNormalCovariance(mean + matmul(near, pull), left / self.precision)


@dataclass(frozen=True)
class ExponentialField(Field):
    """Normal values at the points (x, y), with correlation exp(-(decay d)^power) at the distance d."""

    family, names = "powered exponential field", ("spatial.exp",)
    decay: Quantity = parameter(POSITIVE)
    power: Quantity = parameter(Interval(0, 2, strict=True))

    def correlation(self, distance: Quantity) -> Quantity:
        return ifelse(equal(distance, 0), 1, exp(-((self.decay * distance) ** self.power)))


@dataclass(frozen=True)
class DiscField(Field):
    """Normal values at the points (x, y), correlated as the overlap of discs of this diameter around them."""

    family, names = "disc field", ("spatial.disc",)
    diameter: Quantity = parameter(POSITIVE)

    def correlation(self, distance: Quantity) -> Quantity:
        apart = distance / self.diameter
        return ifelse(less(apart, 1), 2 / math.pi * (call("acos", apart) - apart * sqrt(1 - apart**2)), 0)
