"""Interval arithmetic, element by element: the values that a vector can take, and whether it can be NaN.

`Vector.bounds` is quicker, but has one interval for a whole node and takes no account of NaN.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.matrices import Matrices
from fullcond.dataflow.structured import Scan, Segments, Take
from fullcond.dataflow.vector import Copy, Node, Vector, upstream
from fullcond.expr.primitives import computed
from fullcond.indexing import Flags, Floats

# The increasing functions, each with the ends of its domain, outside which it gives NaN.
_INCREASING: dict[str, tuple[float, float]] = {"probit": (0, 1), "asin": (-1, 1)}
_INCREASING |= {"sqrt": (0, np.inf), "log": (0, np.inf), "log1p": (-1, np.inf)}
_INCREASING |= dict.fromkeys(
    ("exp", "expm1", "softplus", "ilogit", "phi", "log_phi", "sinh", "tanh", "atan", "floor", "trunc", "min", "max"),
    (-np.inf, np.inf),
)
_NEVER_NAN = {"mul", "div", "square", "abs", "ifelse", "sin", "cos", "tan", "cosh", "lgamma", "barrier"}


class Intervals(NamedTuple):
    """Each element is from `low` to `high`, or else NaN."""

    low: Floats
    high: Floats
    may_be_nan: Flags

    @staticmethod
    def alike(size: int, low: float = -np.inf, high: float = np.inf, may_be_nan: bool = False) -> Intervals:
        return Intervals(np.full(size, float(low)), np.full(size, float(high)), np.full(size, may_be_nan))


class IntervalArithmetic:
    """Starts from the intervals of some nodes, such as the inputs, and keeps those that it works out."""

    def __init__(self, given: Mapping[Node, Intervals]) -> None:
        self.nodes = dict(given)

    def of(self, vector: Vector) -> Intervals:
        size = len(vector)
        low, high, may_be_nan = vector.offset, vector.offset, np.isnan(vector.offset)
        with np.errstate(all="ignore"):
            for node in upstream([source for source in vector.sources if source not in self.nodes], stop=self.nodes):
                self.nodes[node] = self._of_node(node)
            for block in vector.blocks:
                lows, highs, nans = (part[block.columns] for part in self.nodes[block.node])
                ends = block.weights * lows, block.weights * highs
                low = low + np.bincount(block.rows, np.minimum(*ends), size)
                high = high + np.bincount(block.rows, np.maximum(*ends), size)
                may_be_nan = may_be_nan | (np.bincount(block.rows, nans, size) > 0)
        return Intervals(np.fmax(low, -np.inf), np.fmin(high, np.inf), may_be_nan)

    def _of_node(self, node: Node) -> Intervals:
        if isinstance(node, Scan):
            return self._by_induction(node)
        operands = [self.of(operand) for operand in node.operands]
        if isinstance(node, Copy):
            return operands[0]
        found = Intervals.alike(node.size, *node.bounds, any(operand.may_be_nan.any() for operand in operands))
        if isinstance(node, Map):
            low, high, may_be_nan = _of_primitive(node.function, operands)
            if node.function == "div":  # a share, as in a / (a + b), is at most 1
                part, whole = (node.operand(position, np.arange(node.size)) for position in (0, 1))
                is_share = (operands[1].low >= 0) & (self.of(whole - part).low >= 0)
                high = np.where(is_share, np.fmin(high, 1), high)
            return Intervals(np.fmax(found.low, low), np.fmin(found.high, high), np.resize(may_be_nan, node.size))
        if isinstance(node, Matrices) and node.function in ("cholesky", "inverse"):  # of positive definite matrices
            found.low[np.resize(np.eye(node.shape[0], dtype=bool), node.size)] = 0
        if isinstance(node, Take) or (isinstance(node, Segments) and node.function in ("max", "min", "sort")):
            found.low[:], found.high[:] = operands[0].low.min(), operands[0].high.max()
        return found

    def _by_induction(self, recursion: Scan) -> Intervals:
        """A recursion's intervals. If one step takes numbers to numbers, or keeps them at least 0, then so do all."""
        for low in (0, -np.inf):
            assumed = Intervals.alike(recursion.size, low)
            step = IntervalArithmetic({**self.nodes, recursion.previous: assumed}).of(recursion.body)
            if (step.low >= low).all() and not step.may_be_nan.any():
                return step
        return Intervals.alike(recursion.size, may_be_nan=True)


def _of_primitive(function: str, operands: Sequence[Intervals]) -> Intervals:
    first, last = operands[0], operands[-1]
    may_be_nan = np.logical_or.reduce(np.broadcast_arrays(*(operand.may_be_nan for operand in operands)))
    low, high = np.array([-np.inf]), np.array([np.inf])
    if function in ("eq", "lt", "le"):
        return Intervals(low, high, np.zeros(1, bool))
    if function in _INCREASING:
        start, end = _INCREASING[function]
        low = computed(function, *(np.clip(operand.low, start, end) for operand in operands))
        high = computed(function, *(np.clip(operand.high, start, end) for operand in operands))
        return Intervals(low, high, may_be_nan | (first.low < start) | (first.high > end))
    if function == "pow":
        corners = np.broadcast_arrays(*(base**power for base in first[:2] for power in last[:2]))
        is_signed, is_whole = first.low < 0, (last.low == last.high) & (last.low % 1 == 0)
        low = np.where(is_signed, np.where(is_whole & (last.low % 2 == 0), 0, -np.inf), np.min(corners, axis=0))
        high = np.where(is_signed, np.inf, np.max(corners, axis=0))
        return Intervals(low, high, may_be_nan | (is_signed & ~is_whole))
    if function == "acos":
        return Intervals(np.zeros(1), np.full(1, np.pi), may_be_nan | (first.low < -1) | (first.high > 1))
    if function == "xlogy":
        return Intervals(low, high, may_be_nan | (last.low < 0))
    if function == "mul":
        low, high = _product(first[:2], last[:2])
    elif function == "div":
        is_signed = last.low < 0
        reciprocal = np.where(is_signed, -np.inf, 1 / last.high), np.where(is_signed, np.inf, 1 / np.abs(last.low))
        low, high = _product(first[:2], reciprocal)
    elif function in ("square", "abs"):
        nearest, farthest = np.clip(0, first.low, first.high), np.maximum(-first.low, first.high)
        low, high = computed(function, nearest), computed(function, farthest)
    elif function == "ifelse":
        low, high = np.minimum(operands[1].low, last.low), np.maximum(operands[1].high, last.high)
    return Intervals(low, high, may_be_nan | (function not in _NEVER_NAN))


def _product(a: Sequence[Floats], b: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The ends of a product of two intervals. Infinite ends are never reached, so 0 times one is 0."""
    corners = np.broadcast_arrays(*(np.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b))
    return np.min(corners, axis=0), np.max(corners, axis=0)
