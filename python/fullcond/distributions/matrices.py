"""Distributions of precision, covariance and correlation matrices."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.bounded import log_beta
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import POSITIVE, POSITIVE_VECTOR, Correlation, Domain, Interval, PositiveDefinite
from fullcond.expr.formula import Quantity, at
from fullcond.expr.functions import (
    cholesky,
    equal,
    ifelse,
    inverse,
    invert_lower,
    length,
    less,
    lgamma,
    log,
    logdet,
    matmul,
    matrix,
    minimum,
    over,
    product,
    shape,
    sqrt,
    total,
    transpose,
)


def log_multivariate_gamma(a: Quantity, size: Quantity) -> Quantity:
    return size * (size - 1) / 4 * math.log(math.pi) + total(over(size, lambda k: lgamma(a + (1 - k) / 2)))


def _with_enough_df(parameters: list[tuple[str, Quantity, Domain]]) -> list[tuple[str, Quantity, Domain]]:
    """The parameters of a K by K Wishart or inverse Wishart, whose df must be above K - 1."""
    (scale_name, scale, scale_domain), (df_name, df, _) = parameters
    return [(scale_name, scale, scale_domain), (df_name, df, Interval(shape(scale)[0] - 1, strict=True))]


def _diagonal(entries: Quantity) -> Quantity:
    return matrix(length(entries), length(entries), lambda k, m: equal(k, m) * at(entries, k))


@dataclass(frozen=True)
class Wishart(Distribution):
    """Density proportional to det(X)^((df - K - 1) / 2) exp(-trace(R X) / 2), for K by K matrices.

    R is the inverse of the usual scale matrix, so the mean is df inverse(R).
    """

    family, names, value_rank = "wishart", ("dwish", "dwishart"), 2
    inverse_scale: Quantity = parameter(PositiveDefinite())
    df: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return PositiveDefinite()

    @property
    def parameters(self) -> list[tuple[str, Quantity, Domain]]:
        return _with_enough_df(super().parameters)

    def log_density(self, x: Quantity) -> Quantity:
        size = shape(x)[0]
        constant = self.df * size / 2 * math.log(2) + log_multivariate_gamma(self.df / 2, size)
        kernel = (self.df - size - 1) / 2 * logdet(x) - total(self.inverse_scale * x) / 2
        return kernel + self.df / 2 * logdet(self.inverse_scale) - constant

    def draw(self, dice: Dice) -> Quantity:
        """Bartlett's decomposition: A A' is standard Wishart, for chi variates on A's diagonal and normals below."""
        size = shape(self.inverse_scale)[0]
        squares = dice.sample("gamma", over(size, lambda k: (self.df - k + 1) / 2), 0.5)
        normals = dice.sample("normal", shape=(size, size))
        bartlett = matrix(
            size, size, lambda k, m: ifelse(less(m, k), at(normals, k, m), equal(m, k) * sqrt(at(squares, k)))
        )
        factor = matmul(transpose(invert_lower(cholesky(self.inverse_scale))), bartlett)
        return matmul(factor, transpose(factor))

    @property
    def centre(self) -> Quantity:
        return self.df * inverse(self.inverse_scale)


@dataclass(frozen=True)
class InverseWishart(Distribution):
    """A matrix X for which inverse(X) is dwish(scale, df).

    The density is proportional to det(X)^(-(df + K + 1) / 2) exp(-trace(scale inverse(X)) / 2).
    """

    family, names, value_rank = "inverse wishart", ("dinvwish", "dinvwishart"), 2
    scale: Quantity = parameter(PositiveDefinite())
    df: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return PositiveDefinite()

    @property
    def parameters(self) -> list[tuple[str, Quantity, Domain]]:
        return _with_enough_df(super().parameters)

    def log_density(self, x: Quantity) -> Quantity:
        return Wishart(self.scale, self.df).log_density(inverse(x)) - (shape(x)[0] + 1) * logdet(x)

    def draw(self, dice: Dice) -> Quantity:
        return inverse(Wishart(self.scale, self.df).draw(dice))

    @property
    def centre(self) -> Quantity:
        return self.scale / self.df


@dataclass(frozen=True)
class ScaledWishart(Distribution):
    """A precision matrix whose standard deviations are the scales times half-t variables (Huang and Wand 2013).

    It is dwish(2 df diag(a), df + K - 1), where each a[k] is dgamma(1 / 2, 1 / scales[k]^2).
    """

    family, names, value_rank = "scaled wishart", ("dscaled.wishart",), 2
    scales: Quantity = parameter(POSITIVE_VECTOR)
    df: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return PositiveDefinite()

    @property
    def event_shape(self) -> tuple[Quantity, ...]:
        return shape(self.scales) * 2

    def log_density(self, x: Quantity) -> Quantity:
        size = shape(x)[0]
        half = (self.df + size - 1) / 2
        rates = over(size, lambda k: self.df * at(x, k, k) + at(self.scales, k) ** -2.0)
        mixed = lgamma(half + 0.5) - (half + 0.5) * log(rates) - log(self.scales) - math.log(math.pi) / 2
        constant = size * half * log(self.df) - log_multivariate_gamma(half, size)
        return (self.df - 2) / 2 * logdet(x) + total(mixed) + constant

    def draw(self, dice: Dice) -> Quantity:
        mixing = dice.sample("gamma", 0.5, self.scales**-2.0)
        return Wishart(_diagonal(2 * self.df * mixing), self.df + length(self.scales) - 1).draw(dice)

    @property
    def centre(self) -> Quantity:
        return _diagonal(self.scales**-2.0)


@dataclass(frozen=True)
class LKJ(Distribution):
    """Correlation matrices, with density proportional to det(X)^(eta - 1) (Lewandowski, Kurowicka and Joe 2009)."""

    family, names, value_rank = "lkj", ("dlkj",), 2
    size: Quantity = parameter(Interval(2, whole=True))
    eta: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return Correlation()

    @property
    def event_shape(self) -> tuple[Quantity, ...]:
        return self.size, self.size

    def _partial_shape(self, column: Quantity) -> Quantity:
        """The shape of the symmetric beta distribution, on (-1, 1), of a column's partial correlations."""
        return self.eta + (self.size - 1 - column) / 2

    def log_density(self, x: Quantity) -> Quantity:
        def log_volume(column: Quantity) -> Quantity:
            a = self._partial_shape(column)
            return (self.size - column) * ((2 * a - 1) * math.log(2) + log_beta(a, a))

        return (self.eta - 1) * logdet(x) - total(over(self.size - 1, log_volume))

    def draw(self, dice: Dice) -> Quantity:
        """Draw the partial correlations, and build the Cholesky factor from them."""
        shapes = matrix(self.size, self.size - 1, lambda k, m: self._partial_shape(m))
        partial = 2 * dice.sample("beta", shapes, shapes) - 1

        def entry(k: Quantity, m: Quantity) -> Quantity:
            left = sqrt(product(over(m - 1, lambda j: 1 - at(partial, k, j) ** 2)))
            return left * ifelse(less(m, k), at(partial, k, minimum(m, self.size - 1)), equal(m, k))

        factor = matrix(self.size, self.size, entry)
        square = matmul(factor, transpose(factor))
        return matrix(self.size, self.size, lambda k, m: ifelse(equal(k, m), 1, at(square, k, m)))

    @property
    def centre(self) -> Quantity:
        return matrix(self.size, self.size, equal)
