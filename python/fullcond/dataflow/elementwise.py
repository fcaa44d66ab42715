"""Primitives of vectors. Known rows are computed now, equal rows once, and logarithms are simplified."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fullcond.dataflow.vector import Block, Node, Vector, upstream
from fullcond.expr.primitives import computed
from fullcond.indexing import Floats, distinct, has_all, has_any

# Equal rows are merged only where that saves this share of them, since the results must be looked up afterwards.
_WORTH_MERGING = 0.25
STEPWISE = {"floor", "trunc", "eq", "lt", "le", "barrier", "position"}
_CLIPPING = {"min", "max", "ifelse", "pow"}
_INCREASING = {"exp", "expm1", "softplus", "ilogit", "tanh", "atan", "floor", "trunc", "min", "max"}
_RANGES = {"phi": (0.0, 1.0), "barrier": (-math.inf, 0.0), "sin": (-1.0, 1.0), "cos": (-1.0, 1.0)}
_RANGES |= dict.fromkeys(("eq", "lt", "le"), (0.0, 1.0)) | dict.fromkeys(("square", "sqrt", "abs"), (0.0, math.inf))


class Map(Node):
    """A primitive of each row. An operand of one row stands for all of them."""

    def __init__(self, function: str, size: int, operands: list[Vector]) -> None:
        super().__init__(size, [_narrowed(operand) for operand in operands], function)
        self.function, self.bounds = function, _range(function, self.operands)
        self.discrete |= function in STEPWISE

    def operand(self, position: int, columns: Any) -> Vector:
        """What one operand is at these elements."""
        operand = self.operands[position]
        return operand.repeated(len(columns)) if len(operand) == 1 else operand.take(columns)


class Random(Node):
    """Independent variates. They change in every sweep, so the node counts among its own inputs."""

    def __init__(self, function: str, label: str, size: int, operands: list[Vector]) -> None:
        super().__init__(size, [_narrowed(operand) for operand in operands], function, label)
        self.function = function
        self.inputs |= {self}


def apply(function: str, *operands: Vector | float) -> Vector:
    """A primitive of each row of the operands, simplified where one of `_SHORTCUTS` applies."""
    vectors = [operand if isinstance(operand, Vector) else Vector.constant(operand) for operand in operands]
    size, is_known = 1, True
    for vector in vectors:
        size, is_known = len(vector) if size == 1 else size, is_known and not vector.blocks
    if is_known:
        return Vector.constant(computed(function, *[vector.offset for vector in vectors]))
    if size != 1:
        vectors = [vector.repeated(size) for vector in vectors]
    if function in _SHORTCUTS and (shortcut := _SHORTCUTS[function](*vectors)) is not None:
        return shortcut
    if size == 1:
        return Map(function, 1, vectors).output
    if all(v.has_known for v in vectors) and has_any(known := np.logical_and.reduce([v.known for v in vectors])):
        parts = np.flatnonzero(known), np.flatnonzero(~known)
        return Vector.placed(size, [(rows, apply(function, *(v.take(rows) for v in vectors))) for rows in parts])
    first, number = distinct(*(vector.row_numbers for vector in vectors))
    if len(first) > (1 - _WORTH_MERGING) * size:
        first = number = np.arange(size)
    return Map(function, len(first), [vector.take(first) for vector in vectors]).at(number)


def mul(a: Vector, b: Vector | float) -> Vector:
    return apply("mul", a, b)


def div(a: Vector | float, b: Vector) -> Vector:
    return apply("div", a, b)


def log(a: Vector) -> Vector:
    return apply("log", a)


def nan_beyond(magnitude: Vector, limit: float) -> Vector:
    """0, or NaN past the limit: added to a log density, it rejects what rounding would make unreliable."""
    return apply("ifelse", apply("le", magnitude, limit), 0.0, math.nan)


def _narrowed(vector: Vector) -> Vector:
    """One row, if all are equal."""
    return vector if len(vector) <= 1 or has_any(vector.row_numbers) else vector.take(np.zeros(1, np.int64))


def _range(function: str, operands: Sequence[Vector]) -> tuple[float, float]:
    if function not in _INCREASING and function not in ("ifelse", "mul", "div", "pow"):
        return _RANGES.get(function, (-math.inf, math.inf))
    ranges = [operand.range for operand in operands]
    if function in _INCREASING:
        low, high = computed(function, *map(np.array, ranges))
        return float(low), float(high)
    if function == "ifelse":
        return min(ranges[1][0], ranges[2][0]), max(ranges[1][1], ranges[2][1])
    if function == "mul":
        corners = [a * b if a and b else 0.0 for a in ranges[0] for b in ranges[1]]
        return min(corners), max(corners)
    if function == "div" and ranges[0][0] >= 0 and (operands[1] - operands[0]).range[0] >= 0:
        return 0.0, 1.0
    if ((function == "div" and ranges[1][0] >= 0) or function == "pow") and ranges[0][0] >= 0:
        return 0.0, math.inf
    return -math.inf, math.inf


def factored(vector: Vector) -> tuple[Floats, Vector]:
    """Split rows of the form c x into c and x, so that rows which differ only in c are equal."""
    multiples, blocks = np.ones(len(vector)), vector.blocks
    if vector.lookup or sum(len(b.rows) for b in blocks) != len(vector) or vector.has_known or has_any(vector.offset):
        return multiples, vector
    for block in blocks:
        multiples[block.rows] = block.weights
    bare = (Block(block.node, block.rows, block.columns, np.ones(len(block.rows))) for block in blocks)
    return multiples, Vector(vector.offset, bare) if has_any(multiples != 1) else vector


def made_by(vector: Vector, *functions: str) -> tuple[str, list[Vector]] | None:
    """The function and its operands, if the vector is just a lookup in the result of one of these."""
    block = vector.lookup
    if block is None or not isinstance(block.node, Map) or block.node.function not in functions:
        return None
    return block.node.function, [block.node.operand(k, block.columns) for k in range(len(block.node.operands))]


def _product(a: Vector, b: Vector) -> Vector | None:
    """A simpler form of a b, or None. The functions below do the same for other primitives."""
    if _spreads_infinity(a, b) or _spreads_infinity(b, a):
        return None
    if not a.blocks or not b.blocks:
        return b.scaled(a.offset) if b.blocks else a.scaled(b.offset)
    if a.has_known or b.has_known:  # it may differ from row to row: scale those rows, and multiply the rest
        rest = np.flatnonzero(~(a.known | b.known))
        scaled = b.scaled(np.where(a.known, a.offset, 0)) + a.scaled(np.where(b.known & ~a.known, b.offset, 0))
        return Vector.placed(len(a), [(None, scaled), (rest, mul(a.take(rest), b.take(rest)))])
    (c, x), (d, y) = factored(a), factored(b)
    if x is not a or y is not b:
        return mul(x, y).scaled(c * d)
    if a.key == b.key:
        return apply("square", a)
    return mul(b, a) if a.key > b.key else None


def _spreads_infinity(factor: Vector, other: Vector) -> bool:
    """Whether an infinite factor meets a sum, which multiplied out would be inf - inf."""
    if factor.lookup or other.lookup:
        return False
    is_infinite = np.isinf(factor.offset)
    return bool(has_any(is_infinite) and (other.widths + (other.offset != 0) > 1)[is_infinite].any())


def _quotient(a: Vector, b: Vector) -> Vector | None:
    if not b.blocks:
        # Reciprocals are inexact, and `trunc(k / 49)` of a count must not come out just short.
        return None if a.discrete or not has_all(b.offset) else a.scaled(1 / b.offset)
    if a.has_known and has_any(is_zero := a.known & (a.offset == 0)):  # known zeros have no gradient to go wrong
        rest = np.flatnonzero(~is_zero)
        return Vector.placed(len(a), [(rest, div(a.take(rest), b.take(rest)))])
    if (made := made_by(a, "exp")) and (b - 1.0).key == a.key:  # the same number, but it does not overflow
        return apply("ilogit", made[1][0])
    if not a.blocks and (made := made_by(b - 1.0, "exp")):
        return apply("ilogit", -made[1][0]).scaled(a.offset)
    if made := made_by(b, "div"):
        return div(mul(a, made[1][1]), made[1][0])
    return None


def _square(a: Vector) -> Vector | None:
    c, x = factored(a)
    if x is not a:
        return apply("square", x).scaled(c * c)
    made = made_by(a, "sqrt")
    return made[1][0] if made and made[1][0].range[0] >= 0 else None


def _power(base: Vector, exponent: Vector) -> Vector | None:
    if exponent.blocks:
        is_positive = base.range[0] >= 0 and base.offset[base.known].all() and not may_vanish(base)
        return apply("exp", mul(exponent, log(base))) if is_positive and not exponent.discrete else None  # 2^3 is 8
    if has_any(exponent.offset != exponent.offset[0]):  # an exponential is far quicker, and so is its gradient
        return None if base.discrete or base.range[0] < 0 else apply("exp", log(base).scaled(exponent.offset))
    power = float(exponent.offset[0])
    if power in (-2, -1, -0.5):
        return div(1.0, apply("pow", base, -power))
    if power in (0.5, 2):
        return apply("sqrt" if power == 0.5 else "square", base)
    return base if power == 1 else mul(base, apply("square", base)) if power == 3 else None


def _logarithm(a: Vector) -> Vector | None:
    """Undo exp, and turn products into sums: quicker, and right where the argument itself would underflow."""
    if len(a.blocks) > 1 and (a.widths == 1).all():  # as where a known factor of a product is 1 in some rows
        return Vector.placed(len(a), [(block.rows, log(a.take(block.rows))) for block in a.blocks])
    if a.single is None:
        return None
    if not isinstance(a.single.node, Map):
        return _scaled_logarithm(a)
    if not a.lookup and (made := made_by(1 - a, "ilogit", "phi")):
        function, (x,) = made
        return -apply("softplus", x) if function == "ilogit" else apply("log_phi", -x)
    if not a.lookup and (made := made_by(a - 1.0, "exp", "expm1")):
        function, (x,) = made
        return apply("softplus", x) if function == "exp" else x
    if not (made := made_by(a, "exp", "ilogit", "phi", "sqrt", "square", "pow", "mul", "div")):
        return _scaled_logarithm(a)
    function, (first, *others) = made
    if function == "exp":
        return first
    if function == "ilogit":
        return first - apply("softplus", first)
    if function == "phi":
        return apply("log_phi", first)
    if first.range[0] < 0 or (function != "pow" and others and others[0].range[0] < 0):
        return None
    if function in ("sqrt", "square"):
        return log(first).scaled(0.5 if function == "sqrt" else 2)
    if function == "pow":
        return apply("xlogy", others[0], first)
    return log(first) + log(others[0]) if function == "mul" else log(first) - log(others[0])


def _scaled_logarithm(a: Vector) -> Vector | None:
    c, x = factored(a)
    return log(x) + np.log(c) if x is not a and (c > 0).all() else None


def _times_logarithm(a: Vector, b: Vector) -> Vector | None:
    """a log b as a plain product, unless both may be exactly zero."""
    if a.blocks and (not b.offset[b.known].all() or (may_vanish(a) and may_vanish(b))):
        return None
    return mul(a, log(b))


def may_vanish(vector: Vector) -> bool:
    """Whether it may be exactly zero, as a lookup, a clip or a power can be and a smooth function hardly ever is."""
    return any(
        node.discrete or (node.function in _CLIPPING if isinstance(node, Map) else bool(node.operands))
        for node in upstream(vector.sources)
    )


def _comparison(strict: bool) -> Callable[[Vector, Vector], Vector | None]:
    def decided(a: Vector, b: Vector) -> Vector | None:
        low, high = (b - a).bounds
        holds, fails = (low > 0, high <= 0) if strict else (low >= 0, high < 0)
        if _may_be_root_of_negative(a) or _may_be_root_of_negative(b):
            holds = np.zeros_like(holds)
        is_extreme = (a.offset == -np.inf) | (b.offset == np.inf)
        if is_extreme.any() and (not strict or _is_finite(a + b)):
            holds |= is_extreme
        known, exact = a.known & b.known, a.offset < b.offset if strict else a.offset <= b.offset
        return Vector.constant(np.where(known, exact, holds)) if (known | holds | fails).all() else None

    return decided


def _may_be_root_of_negative(vector: Vector) -> bool:
    """Whether it reads the root of what may be negative. That is NaN, which fails every comparison."""
    roots = (node for node in vector.sources if isinstance(node, Map) and node.function == "sqrt")
    return any(root.operands[0].range[0] < 0 for root in roots)


def _is_finite(vector: Vector) -> bool:
    """Whether no constant that the unknowns meet is infinite. The unknowns themselves never are."""
    return not any(np.isinf(operand.offset).any() for node in upstream(vector.sources) for operand in node.operands)


def _selection(condition: Vector, yes: Vector, no: Vector) -> Vector | None:
    if not condition.blocks:
        return yes.scaled(condition.offset != 0) + no.scaled(condition.offset == 0)
    if not yes.blocks and not no.blocks and not no.offset.any() and np.isfinite(yes.offset).all():
        return condition.scaled(yes.offset) if made_by(condition, "eq", "lt", "le") else None
    return None


_SHORTCUTS: dict[str, Callable[..., Vector | None]] = {
    "mul": _product,
    "div": _quotient,
    "square": _square,
    "pow": _power,
    "log": _logarithm,
    "xlogy": _times_logarithm,
    "abs": lambda a: a if a.range[0] >= 0 else None,
    "lt": _comparison(strict=True),
    "le": _comparison(strict=False),
    "ifelse": _selection,
}
