"""Sets of matrices. Positive definite ones have coordinates in their Cholesky factors."""

from __future__ import annotations

import math
from collections.abc import Callable

from fullcond.distributions.domains.intervals import TOLERANCE, Domain, every
from fullcond.expr.formula import Quantity, at, formula
from fullcond.expr.functions import (
    absolute,
    at_most,
    atanh,
    cholesky,
    equal,
    exp,
    floor,
    gram,
    ifelse,
    less,
    log,
    logdet,
    matrix,
    minimum,
    over,
    shape,
    softplus,
    sqrt,
    tanh,
    total,
)


def symmetry(x: Quantity) -> Quantity:
    """1 if a matrix is symmetric, else 0."""

    def excess(k: Quantity, m: Quantity) -> Quantity:
        allowed = TOLERANCE * (absolute(at(x, k, k)) + absolute(at(x, m, m)))
        return 1 - at_most(absolute(at(x, k, m) - at(x, m, k)), allowed)

    return equal(total(matrix(shape(x)[0], shape(x)[0], excess)), 0)


class PositiveDefinite(Domain):
    """Symmetric, positive definite K by K matrices X = L L', with coordinates in the Cholesky factor L.

    Row k of L is exp(d[k]) times (free numbers, then 1), and the Jacobian is exp((K + 1) sum(d)).
    """

    rank = 2

    def describe(self) -> str:
        return "a symmetric, positive definite matrix"

    def contains(self, x: Quantity) -> Quantity:
        return symmetry(x) * less(absolute(logdet(x)), math.inf)

    def barrier(self, x: Quantity) -> Quantity:
        return 0  # the log determinant in the density fails by itself

    def dimension(self, event: tuple[int, ...]) -> int:
        return event[0] * (event[0] + 1) // 2

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        size = formula(event[0])

        def entry(k: Quantity, m: Quantity) -> Quantity:
            return exp(at(u, k)) * ifelse(less(m, k), at(u, size + _below(k, m)), equal(m, k))

        factor = matrix(size, size, entry)
        return gram(factor), (size + 1) * total(over(size, lambda k: at(u, k)))

    def unconstrain(self, x: Quantity) -> Quantity:
        factor, size = cholesky(x), shape(x)[0]
        ratios = _packed(size, lambda k, m: at(factor, k, m) / at(factor, k, k))
        return over(
            size * (size + 1) / 2, lambda t: ifelse(at_most(t, size), log(at(factor, t, t)), at(ratios, t - size))
        )


class Correlation(PositiveDefinite):
    """Correlation matrices. The coordinates are atanh(partial correlations) (Lewandowski, Kurowicka and Joe 2009)."""

    lower, upper = -1, 1

    def describe(self) -> str:
        return "a correlation matrix"

    def contains(self, x: Quantity) -> Quantity:
        diagonal = over(shape(x)[0], lambda k: at(x, k, k))
        return super().contains(x) * every(at_most(absolute(diagonal - 1), TOLERANCE), 1)

    def dimension(self, event: tuple[int, ...]) -> int:
        return event[0] * (event[0] - 1) // 2

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        size = formula(event[0])

        def log_rest(k: Quantity, m: Quantity) -> Quantity:  # log(1 - tanh(u)^2)
            return 2 * (math.log(2) + at(u, _below(k, m)) - softplus(2 * at(u, _below(k, m))))

        def entry(k: Quantity, m: Quantity) -> Quantity:
            left = exp(total(over(minimum(m, k) - 1, lambda j: log_rest(k, j))) / 2)
            return left * ifelse(less(m, k), tanh(at(u, _below(k, m))), equal(m, k))

        x = gram(matrix(size, size, entry))
        return x, total(over(size, lambda k: total(over(k - 1, lambda m: (size - m + 1) / 2 * log_rest(k, m)))))

    def unconstrain(self, x: Quantity) -> Quantity:
        factor = cholesky(x)

        def coordinate(k: Quantity, m: Quantity) -> Quantity:
            return atanh(at(factor, k, m) / sqrt(total(over(k, lambda j: at(factor, k, j) ** 2, first=m))))

        return _packed(shape(x)[0], coordinate)

    def inside(self, x: Quantity) -> Quantity:
        return matrix(shape(x)[0], shape(x)[1], lambda k, m: ifelse(equal(k, m), 1, at(x, k, m)))


class EachRow(Domain):
    """Matrices whose rows each lie in a set of vectors. The coordinates are those of the rows, one after another."""

    rank = 2

    def __init__(self, row: Domain) -> None:
        self.row = row

    def describe(self) -> str:
        return f"rows of {self.row.describe()}"

    def contains(self, x: Quantity) -> Quantity:
        return every(over(shape(x)[0], lambda k: self.row.contains(at(x, k))), 1)

    def dimension(self, event: tuple[int, ...]) -> int:
        return event[0] * self.row.dimension(event[1:])

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        size = self.row.dimension(event[1:])

        def row(k: Quantity) -> tuple[Quantity, Quantity]:
            return self.row.constrain(over(formula(size), lambda m: at(u, (k - 1) * size + m)), event[1:])

        return over(formula(event[0]), lambda k: row(k)[0]), total(over(formula(event[0]), lambda k: row(k)[1]))

    def unconstrain(self, x: Quantity) -> Quantity:
        size = shape(self.row.unconstrain(at(x, 1)))[0]

        def coordinate(t: Quantity) -> Quantity:
            before = floor((t - 0.5) / size)
            return at(self.row.unconstrain(at(x, before + 1)), t - before * size)

        return over(shape(x)[0] * size, coordinate)


def _below(k: Quantity, m: Quantity) -> Quantity:
    """The place of (k, m) among the entries below the diagonal, counted row by row."""
    return (k - 1) * (k - 2) / 2 + m


def _packed(size: Quantity, entry: Callable[[Quantity, Quantity], Quantity]) -> Quantity:
    """The vector of entry(k, m) for each place below the diagonal, in the order of `_below`."""

    def at_place(t: Quantity) -> Quantity:
        k = floor((3 + sqrt(8 * t - 7)) / 2)
        return entry(k, t - _below(k, 0))

    return over(size * (size - 1) / 2, at_place)
