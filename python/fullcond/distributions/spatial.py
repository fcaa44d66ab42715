"""Normal priors that tie each element to its neighbours, in time or on a map. Their precision matrices are sparse."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fullcond.dataflow.symbols import named
from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import (
    INCREASING,
    POSITIVE,
    REAL,
    REAL_VECTOR,
    Domain,
    EachRow,
    Interval,
    PositiveDefinite,
    SumToZero,
)
from fullcond.distributions.neighbours import MOST_DENSE, Naming, Neighbours, listed_pairs
from fullcond.distributions.real import LOG_TWO_PI
from fullcond.errors import DataError
from fullcond.expr.formula import Quantity, at, number
from fullcond.expr.functions import length, log, log1p, logdet, matmul, matrix, over, shape, sqrt, total
from fullcond.indexing import Floats

_NEGLIGIBLE = 1e-14  # an eigenvalue, as a share of the largest


def _unnamed(_: str, numbers: NDArray[np.generic]) -> Quantity:
    """The `Naming` for use by hand, where an array needs no name."""
    return numbers


class SparseNormal(Distribution):
    """Density proportional to precision^(rank / 2) exp(-precision S / 2).

    S is a weighted sum of squares, each of which involves only a few elements of x.
    """

    value_rank = 1
    precision: Quantity

    def squares(self, x: Quantity) -> list[tuple[Quantity, Quantity]]:
        """The terms of S, as pairs (weights, vector) with each vector linear in x. S sums weights * vector^2."""
        raise NotImplementedError

    @property
    def rank(self) -> Quantity:
        """The rank of the matrix of S: the number of independent directions in which x changes S."""
        raise NotImplementedError

    @property
    def log_determinant(self) -> Quantity:
        """The log determinant of the matrix of S, or 0 if the density leaves it out."""
        return 0

    def sum_of_squares(self, x: Quantity) -> Quantity:
        return sum(total(weights * vector**2) for weights, vector in self.squares(x))

    def log_density(self, x: Quantity) -> Quantity:
        constant = self.rank * (log(self.precision) - LOG_TWO_PI) + self.log_determinant
        return constant / 2 - self.precision * self.sum_of_squares(x) / 2


@dataclass(frozen=True)
class RandomWalk(SparseNormal):
    """A vector that sums to 0, in which each step is dnorm(0, precision / (the difference of its `times`))."""

    family, names = "random walk", ("drw1",)
    precision: Quantity = parameter(POSITIVE)
    times: Quantity = parameter(INCREASING)

    @property
    def support(self) -> Domain:
        return SumToZero()

    def squares(self, x: Quantity) -> list[tuple[Quantity, Quantity]]:
        return [(1 / _differences(self.times), _differences(x))]

    @property
    def rank(self) -> Quantity:
        return length(self.times) - 1

    @property
    def log_determinant(self) -> Quantity:
        return -total(log(_differences(self.times)))

    def draw(self, dice: Dice) -> Quantity:
        durations = _differences(self.times)
        moves = dice.sample("normal", shape=shape(durations)) * sqrt(durations / self.precision)
        walk = over(length(self.times), lambda k: total(over(k - 1, lambda m: at(moves, m))))
        return walk - total(walk) / length(walk)

    @property
    def centre(self) -> Quantity:
        return 0 * self.times


def _differences(x: Quantity) -> Quantity:
    return over(length(x) - 1, lambda k: at(x, k + 1) - at(x, k))


class IntrinsicMap(Neighbours):
    """The map of an intrinsic CAR. S = x' (D - W) x, where W holds the weights and the diagonal D its row sums.

    A prior that was written by its conditionals may add weights of each area's `own` to D.
    """

    def __init__(self, adj: Floats, weights: Floats, num: Floats, name: Naming, own: Floats | None = None) -> None:
        super().__init__(adj, weights, num, name)
        self.own = name("own.weight", own) if own is not None and own.any() else None
        self._diagonal = self.totals if own is None else self.totals + own

    @cached_property
    def rank(self) -> int:
        """The rank of D - W. It loses one for each connected region, and may lose more if weights are negative."""
        if self.are_positive and self.own is None:
            return len(self.tree[0]) + 1 - self.regions
        values = np.linalg.eigvalsh(np.diag(self._diagonal) - self.matrix())
        if values[0] < -1e-8 * values[-1]:
            raise DataError("These weights make the sum of squares negative for some effects. Check their signs.")
        return int((values > max(_NEGLIGIBLE * values[-1], -2 * values[0])).sum())

    @cached_property
    def root(self) -> Quantity:
        """A matrix that turns standard normals into a draw at precision 1."""
        values, vectors = np.linalg.eigh(np.diag(self.totals) - self.matrix())
        vectors[self.totals == 0] = 0  # exactly, for an area with no neighbours
        return self.name("root", vectors[:, -self.rank :] / np.sqrt(values[-self.rank :]))


@dataclass(frozen=True)
class IntrinsicCAR(SparseNormal):
    """The intrinsic conditional autoregression of Besag, York and Mollie (1991), in GeoBUGS's form.

    The density is proportional to exp(-precision S / 2), where S sums weight (x[i] - x[j])^2 over the pairs of
    neighbours. x sums to 0, and an area with no neighbours has the value 0.
    """

    family, names, fixed = "intrinsic CAR", ("car.normal",), ("adj", "weights", "num")
    adj: Quantity = parameter(REAL_VECTOR)
    weights: Quantity = parameter(REAL_VECTOR)
    num: Quantity = parameter(REAL_VECTOR)
    precision: Quantity = parameter(POSITIVE)
    in_model: IntrinsicMap | None = field(default=None, repr=False, compare=False)

    def knowing(self, *numbers: Floats) -> Distribution:
        return replace(self, in_model=IntrinsicMap(numbers[0], numbers[1], numbers[2], named))

    @cached_property
    def areas(self) -> IntrinsicMap:
        return self.in_model or IntrinsicMap(self.adj, self.weights, self.num, _unnamed)

    @property
    def event_shape(self) -> tuple[Quantity, ...]:
        return (self.areas.size,)

    @property
    def support(self) -> Domain:
        return SumToZero(self.areas)

    def squares(self, x: Quantity) -> list[tuple[Quantity, Quantity]]:
        own = [] if self.areas.own is None else [(self.areas.own, x)]
        return [(self.areas.weights, self.areas.differences(x)), *own]

    @property
    def rank(self) -> Quantity:
        return self.areas.rank

    @property
    def can_draw(self) -> bool:
        """Whether the map is small enough, and the prior is proper once the sum is fixed at 0."""
        return self.areas.size <= MOST_DENSE and self.rank == len(self.areas.tree[0])

    def draw(self, dice: Dice) -> Quantity:
        return matmul(self.areas.root, dice.sample("normal", shape=(self.rank,))) / sqrt(self.precision)

    @property
    def centre(self) -> Quantity:
        return 0 * self.num


@dataclass(frozen=True)
class UnconstrainedCAR(IntrinsicCAR):
    """The density of car.normal with no constraint, as in NIMBLE: the level of x has a flat prior."""

    names = ("dcar_normal",)

    @property
    def support(self) -> Domain:
        return REAL_VECTOR

    @property
    def is_proper(self) -> bool:  # type: ignore[override]
        return self.areas.rank == self.areas.size

    @property
    def can_draw(self) -> bool:
        return False

    @property
    def general_form(self) -> Distribution:
        """The constraint does not enter the precision's conditional."""
        return IntrinsicCAR(self.adj, self.weights, self.num, self.precision, self.in_model)


@dataclass(frozen=True)
class MultivariateCAR(Distribution):
    """A car.normal for several variables at once, with a row for each. Every row sums to 0.

    The density is proportional to exp(-S / 2), where S sums weight d' precision d over the differences d between
    the columns of neighbours.
    """

    family, names, value_rank, fixed = "multivariate CAR", ("mv.car",), 2, ("adj", "weights", "num")
    adj: Quantity = parameter(REAL_VECTOR)
    weights: Quantity = parameter(REAL_VECTOR)
    num: Quantity = parameter(REAL_VECTOR)
    precision: Quantity = parameter(PositiveDefinite())
    in_model: IntrinsicMap | None = field(default=None, repr=False, compare=False)

    def knowing(self, *numbers: Floats) -> Distribution:
        return replace(self, in_model=IntrinsicMap(numbers[0], numbers[1], numbers[2], named))

    @cached_property
    def areas(self) -> IntrinsicMap:
        return self.in_model or IntrinsicMap(self.adj, self.weights, self.num, _unnamed)

    @property
    def event_shape(self) -> tuple[Quantity, ...]:
        return shape(self.precision)[0], self.areas.size

    @property
    def support(self) -> Domain:
        return EachRow(SumToZero(self.areas))

    def log_density(self, x: Quantity) -> Quantity:
        areas, size = self.areas, shape(self.precision)[0]
        products = matrix(
            size, size, lambda k, m: total(areas.weights * areas.differences(at(x, k)) * areas.differences(at(x, m)))
        )
        return areas.rank * (logdet(self.precision) - size * LOG_TWO_PI) / 2 - total(self.precision * products) / 2

    @property
    def centre(self) -> Quantity:
        return matrix(shape(self.precision)[0], length(self.num), lambda k, m: 0)


class ProperMap(Neighbours):
    """The map of a proper CAR, whose precision is inverse(M) - gamma W. W[i, j] = C[i, j] / M[i] must be symmetric."""

    def __init__(self, c: Floats, adj: Floats, num: Floats, m: Floats, name: Naming = _unnamed) -> None:
        if len(m) != len(num) or (m <= 0).any():
            raise DataError(f"M must hold a positive variance for each of the {len(num)} areas.")
        super().__init__(adj, c / m[listed_pairs(adj, c, num)[0]], num, name)
        self._scales = np.sqrt(m)
        values = np.linalg.eigvalsh(self._standardised())
        self.lowest, self.highest = float(1 / values[0]), float(1 / values[-1])  # the bounds on gamma
        self.eigenvalues, self.row_sums = name("eigenvalue", values), name("total.weight", self.totals)

    def _standardised(self) -> Floats:
        return self._scales[:, None] * self.matrix() * self._scales

    @cached_property
    def root(self) -> Quantity:
        return self.name("root", self._scales[:, None] * np.linalg.eigh(self._standardised())[1])


@dataclass(frozen=True)
class ProperCAR(SparseNormal):
    """Normal, with covariance inverse(I - gamma C) diag(M) / precision. `C` has an entry for each one of `adj`.

    gamma lies between min.bound(C, adj, num, M) and max.bound(C, adj, num, M).
    """

    family, names, fixed = "proper CAR", ("car.proper",), ("C", "adj", "num", "M")
    mean: Quantity = parameter(REAL_VECTOR)
    C: Quantity = parameter(REAL_VECTOR)
    adj: Quantity = parameter(REAL_VECTOR)
    num: Quantity = parameter(REAL_VECTOR)
    M: Quantity = parameter(REAL_VECTOR)
    precision: Quantity = parameter(POSITIVE)
    gamma: Quantity = parameter(REAL)
    in_model: ProperMap | None = field(default=None, repr=False, compare=False)

    def knowing(self, *numbers: Floats) -> Distribution:
        if number(length(self.mean)) != len(numbers[2]):
            raise DataError(f"The mean must have an element for each of the {len(numbers[2])} areas.")
        return replace(self, in_model=ProperMap(numbers[0], numbers[1], numbers[2], numbers[3], named))

    @cached_property
    def areas(self) -> ProperMap:
        return self.in_model or ProperMap(self.C, self.adj, self.num, self.M)

    @property
    def parameters(self) -> list[tuple[str, Quantity, Domain]]:
        allowed = Interval(self.areas.lowest * (1 - 1e-12), self.areas.highest * (1 - 1e-12))
        return [*super().parameters[:-1], ("gamma", self.gamma, allowed)]

    @property
    def support(self) -> Domain:
        return REAL_VECTOR

    def squares(self, x: Quantity) -> list[tuple[Quantity, Quantity]]:
        """The terms of S. The products of neighbours become squares, since -2 a b = (a - b)^2 - a^2 - b^2."""
        areas = self.areas
        d = x - self.mean
        return [(1 / self.M - self.gamma * areas.row_sums, d), (self.gamma * areas.weights, areas.differences(d))]

    @property
    def rank(self) -> Quantity:
        return self.areas.size

    @property
    def log_determinant(self) -> Quantity:
        return total(log1p(-self.gamma * self.areas.eigenvalues)) - total(log(self.M))

    def draw(self, dice: Dice) -> Quantity:
        spreads = 1 / sqrt(self.precision * (1 - self.gamma * self.areas.eigenvalues))
        return self.mean + matmul(self.areas.root, dice.sample("normal", shape=(self.rank,)) * spreads)

    @property
    def centre(self) -> Quantity:
        return self.mean
