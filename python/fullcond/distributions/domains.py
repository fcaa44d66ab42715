"""The sets that values and parameters live in, and how each is mapped onto unconstrained coordinates.

Metropolis and its kin move on coordinates u that may take any value. `constrain` gives the value x(u) and the log of
the Jacobian |dx/du|, which must be added to the log density; `unconstrain` goes back.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from fullcond.expr.formula import Expr, Quantity, at, call, elementwise, formula, number
from fullcond.expr.functions import (
    absolute,
    at_most,
    atanh,
    barrier,
    cholesky,
    equal,
    exp,
    floor,
    gram,
    ifelse,
    ilogit,
    less,
    log,
    log_sum_exp,
    logdet,
    matrix,
    maximum,
    minimum,
    over,
    shape,
    softplus,
    sqrt,
    tanh,
    total,
)
from fullcond.expr.printing import number_text

_TOLERANCE = 1e-6  # for sums and symmetry, in numbers that were typed or rounded
_ULP, _TINY = 2.0**-52, 2.0**-1022


def _every(condition: Quantity, rank: int) -> Quantity:
    return equal(total(1 - condition), 0) if rank else condition


class Domain:
    rank: int = 0
    whole: bool = False
    lower: Quantity = -math.inf  # bounds on each element
    upper: Quantity = math.inf

    def describe(self) -> str:
        """In words, once the bounds are numbers."""
        raise NotImplementedError

    def contains(self, x: Quantity) -> Quantity:
        """1 or 0. This is the full test, for data and starting values."""
        raise NotImplementedError

    def barrier(self, x: Quantity) -> Quantity:
        """0 inside and -inf outside, for those conditions that a density's formula would not notice itself."""
        walls = [barrier(at_most(self.lower, x))] if number(self.lower) != -math.inf else []
        walls += [barrier(at_most(x, self.upper))] if number(self.upper) != math.inf else []
        return sum(map(total, walls) if self.rank else walls)

    def at_numbers(self, number_for: Callable[[str, Quantity], float]) -> Domain:
        """The same domain with number_for(name, formula) in place of each bound."""
        return self

    def dimension(self, event: tuple[int, ...]) -> int:
        """How many coordinates a value of this shape has."""
        return math.prod(event)

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        raise NotImplementedError

    def unconstrain(self, x: Quantity) -> Quantity:
        raise NotImplementedError

    def inside(self, x: Quantity) -> Quantity:
        """The value, kept off the edge onto which rounding may have put it."""
        return x


@dataclass(frozen=True)
class Interval(Domain):
    """Numbers between two bounds, or vectors of them. If `strict`, the lower bound is itself left out."""

    lower: Quantity = -math.inf
    upper: Quantity = math.inf
    whole: bool = False
    strict: bool = False
    rank: int = 0
    finite: bool = True

    def between(self, lower: Quantity, upper: Quantity) -> Interval:
        if self.whole:
            lower, upper = -floor(-lower), floor(upper)
        strict = self.strict and number(lower) == -math.inf  # a bound that is written is itself allowed
        return replace(self, lower=maximum(self.lower, lower), upper=minimum(self.upper, upper), strict=strict)

    def at_numbers(self, number_for: Callable[[str, Quantity], float]) -> Domain:
        return replace(self, lower=number_for("lower", self.lower), upper=number_for("upper", self.upper))

    def describe(self) -> str:
        kind = "whole number" if self.whole else "number"
        kind = f"{kind}s" if self.rank else f"a {kind}"
        lower, upper = number_text(self.lower), number_text(self.upper)
        if math.isfinite(self.lower) and math.isfinite(self.upper):
            return f"{kind} from {lower} to {upper}"
        if math.isfinite(self.lower):
            return f"{kind} above {lower}" if self.strict else f"{kind} of at least {lower}"
        return f"{kind} of at most {upper}" if math.isfinite(self.upper) else kind.replace("number", "finite number")

    def contains(self, x: Quantity) -> Quantity:
        if self.rank and isinstance(x, Expr):
            return equal(total(elementwise(lambda item: 1 - replace(self, rank=0).contains(item), x)), 0)
        holds = (less if self.strict else at_most)(self.lower, x) * at_most(x, self.upper)
        holds = holds * less(absolute(x), math.inf) if self.finite else holds * equal(x, x)
        return _every(holds * equal(x, floor(x)) if self.whole else holds, self.rank)

    def _by_bounds(self, both: Quantity, below: Quantity, above: Quantity, neither: Quantity) -> Quantity:
        """One formula for each way of being bounded. Which applies may differ from row to row."""
        if self.whole:
            return neither
        has_lower, has_upper = less(-math.inf, self.lower), less(self.upper, math.inf)
        return ifelse(has_lower, ifelse(has_upper, both, below), ifelse(has_upper, above, neither))

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        if event:
            return u, 0
        u, width = at(u, 1), self.upper - self.lower
        x = self._by_bounds(self.lower + width * ilogit(u), self.lower + exp(u), self.upper - exp(u), u)
        return x, self._by_bounds(log(width) + u - 2 * softplus(u), u, u, 0)

    def unconstrain(self, x: Quantity) -> Quantity:
        if self.rank:
            return x
        above, below = log(x - self.lower), log(self.upper - x)
        return over(formula(1), lambda _: self._by_bounds(call("add", above, -below), above, below, x))

    def inside(self, x: Quantity) -> Quantity:
        low = maximum(x, maximum(self.lower * (1 + _ULP), self.lower * (1 - _ULP)) + _TINY)
        high = minimum(self.upper * (1 + _ULP), self.upper * (1 - _ULP)) - _TINY
        return x if self.rank else self._by_bounds(minimum(low, high), low, minimum(x, high), x)


@dataclass(frozen=True)
class FixedSum(Domain):
    """Vectors with a given sum. All but the last element are the coordinates."""

    sum: Quantity
    lower: Quantity = -math.inf
    upper: Quantity = math.inf
    whole: bool = False
    rank = 1

    def at_numbers(self, number_for: Callable[[str, Quantity], float]) -> Domain:
        return FixedSum(number_for("sum", self.sum), self.lower, self.upper, self.whole)

    def describe(self) -> str:
        return f"{Interval(self.lower, self.upper, self.whole, rank=1).describe()} that sum to {number_text(self.sum)}"

    def contains(self, x: Quantity) -> Quantity:
        each = Interval(self.lower, self.upper, self.whole, rank=1).contains(x)
        return each * at_most(absolute(total(x) - self.sum), _TOLERANCE)

    def barrier(self, x: Quantity) -> Quantity:
        return super().barrier(x) + (barrier(equal(total(x), self.sum)) if self.whole else 0)

    def dimension(self, event: tuple[int, ...]) -> int:
        return event[0] - 1

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        return over(formula(event[0]), lambda k: ifelse(less(k, event[0]), at(u, k), self.sum - total(u))), 0

    def unconstrain(self, x: Quantity) -> Quantity:
        return over(shape(x)[0] - 1, lambda k: at(x, k))


class Simplex(FixedSum):
    """Probabilities. The coordinates are log odds against the last one."""

    def __init__(self) -> None:
        super().__init__(sum=1, lower=0, upper=1)

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        scores = over(formula(event[0]), lambda k: ifelse(less(k, event[0]), at(u, k), 0))
        logs = scores - log_sum_exp(scores)
        return exp(logs), total(logs)

    def unconstrain(self, x: Quantity) -> Quantity:
        return over(shape(x)[0] - 1, lambda k: log(at(x, k)) - log(at(x, shape(x)[0])))

    def inside(self, x: Quantity) -> Quantity:
        return maximum(x, _TINY)


class Increasing(Domain):
    """Vectors in ascending order. Only parameters live here."""

    rank = 1

    def describe(self) -> str:
        return "numbers in increasing order"

    def contains(self, x: Quantity) -> Quantity:
        return _every(over(shape(x)[0] - 1, lambda k: at_most(at(x, k), at(x, k + 1))), 1)


def symmetry(x: Quantity) -> Quantity:
    """1 if a matrix is symmetric, else 0."""

    def excess(k: Quantity, m: Quantity) -> Quantity:
        allowed = _TOLERANCE * (absolute(at(x, k, k)) + absolute(at(x, m, m)))
        return 1 - at_most(absolute(at(x, k, m) - at(x, m, k)), allowed)

    return equal(total(matrix(shape(x)[0], shape(x)[0], excess)), 0)


class PositiveDefinite(Domain):
    """X = L L'. Row k of L is exp(d[k]) times (free numbers, then 1), and the Jacobian is exp((K + 1) sum(d))."""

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
    """The coordinates are the inverse tanh of the partial correlations (Lewandowski, Kurowicka and Joe 2009)."""

    lower, upper = -1, 1

    def describe(self) -> str:
        return "a correlation matrix"

    def contains(self, x: Quantity) -> Quantity:
        diagonal = over(shape(x)[0], lambda k: at(x, k, k))
        return super().contains(x) * _every(at_most(absolute(diagonal - 1), _TOLERANCE), 1)

    def dimension(self, event: tuple[int, ...]) -> int:
        return event[0] * (event[0] - 1) // 2

    def constrain(self, u: Quantity, event: tuple[int, ...]) -> tuple[Quantity, Quantity]:
        size = formula(event[0])

        def log_rest(k: Quantity, m: Quantity) -> Quantity:  # log(1 - tanh(u)^2)
            return 2 * (math.log(2) + at(u, _below(k, m)) - softplus(2 * at(u, _below(k, m))))

        def entry(k: Quantity, m: Quantity) -> Quantity:
            left = exp(total(over(m - 1, lambda j: log_rest(k, j))) / 2)
            return ifelse(less(m, k), tanh(at(u, _below(k, m))) * left, ifelse(equal(m, k), left, 0))

        x = gram(matrix(size, size, entry))
        return x, total(over(size, lambda k: total(over(k - 1, lambda m: (size - m + 1) / 2 * log_rest(k, m)))))

    def unconstrain(self, x: Quantity) -> Quantity:
        factor = cholesky(x)

        def coordinate(k: Quantity, m: Quantity) -> Quantity:
            return atanh(at(factor, k, m) / sqrt(total(over(k, lambda j: at(factor, k, j) ** 2, first=m))))

        return _packed(shape(x)[0], coordinate)

    def inside(self, x: Quantity) -> Quantity:
        return matrix(shape(x)[0], shape(x)[1], lambda k, m: ifelse(equal(k, m), 1, at(x, k, m)))


def _below(k: Quantity, m: Quantity) -> Quantity:
    """The place of (k, m) among the entries below the diagonal, counted row by row."""
    return (k - 1) * (k - 2) / 2 + m


def _packed(size: Quantity, entry: Quantity) -> Quantity:
    """entry(k, m) for each place below the diagonal, in the order of `_below`."""

    def at_place(t: Quantity) -> Quantity:
        k = floor((3 + sqrt(8 * t - 7)) / 2)
        return entry(k, t - _below(k, 0))

    return over(size * (size - 1) / 2, at_place)


REAL, POSITIVE, NON_NEGATIVE = Interval(), Interval(0, strict=True), Interval(0)
PROBABILITY, COUNT = Interval(0, 1), Interval(0, whole=True)
BOUND, INCREASING = Interval(finite=False), Increasing()
REAL_VECTOR, WEIGHTS, POSITIVE_VECTOR = Interval(rank=1), Interval(0, rank=1), Interval(0, strict=True, rank=1)
