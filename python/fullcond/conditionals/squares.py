"""Factors that are normal in their parents by algebra, whatever their family is called.

A log-normal child has the log density -tau (log y - mu)^2 / 2 + ..., and so has a weighted normal one, or a term
written out for `dloglik`. All are a weighted sum of squares, plus a rest. Any normal node that enters the squares
linearly, and neither the weights nor the rest, has a normal conditional.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fullcond.conditionals.gaussian_block import NormalView, Quadratic
from fullcond.dataflow.elementwise import Map, apply
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.vector import Node, Vector
from fullcond.graph.graph import MANY_ROWS, Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor

_DEPTH = 4  # of the products and quotients in which a square is looked for


class SumOfSquares(NormalView):
    """A factor of any family, seen through the squares in its log density."""

    def __init__(self, factor: Factor) -> None:
        self.factor = factor

    @classmethod
    def within(cls, graph: Graph, factor: Factor) -> NormalView | None:
        """The view of a factor that is not called normal, if it has squares."""
        rows = factor.rows if factor.rows.size <= MANY_ROWS else factor.rows.take(np.arange(MANY_ROWS // 100))
        if NormalView.of(factor) or not _square_count(graph.lowering.scalar(factor.log_density, rows), _DEPTH):
            return None
        return cls(factor)

    def log_density(self, lowering: Lowering) -> Vector:
        return lowering.scalar(self.factor.log_density, self.factor.rows)

    def quadratic(self, lowering: Lowering) -> Quadratic:
        log_density = self.log_density(lowering)
        terms = list(_terms(log_density, Vector.constant(-2.0, len(log_density)), _DEPTH))
        squares = [term for term in terms if not isinstance(term, Node)]
        weights, residual = (Vector.joined([square[k] for square in squares]) for k in (0, 1))
        rest = frozenset[Node]().union(*(term.inputs for term in terms if isinstance(term, Node)))
        return Quadratic(residual, Entries.diagonal(weights), rest=rest)


def _terms(total: Vector, factor: Vector, depth: int) -> Iterator[tuple[Vector, Vector] | Node]:
    """Multiply out `factor * total`. Yield (w, r) for each term w r^2, and the node of any other term."""
    for block in total.blocks:
        node = block.node
        if not isinstance(node, Map) or not any(counts := _counts_by_operand(node, depth)):
            yield node
            continue
        side = int(np.argmax(counts))
        weights, inner = factor.take(block.rows).scaled(block.weights), node.operand(side, block.columns)
        if node.function == "square":
            yield weights, inner
        else:
            multiplier = node.operand(1 - side, block.columns)
            yield from multiplier.sources  # which may also multiply what is no square
            yield from _terms(inner, apply(node.function, weights, multiplier), depth - 1)


def _counts_by_operand(node: Map, depth: int) -> list[int]:
    """How many squares each operand brings to a term. A divisor brings none."""
    if node.function == "square":
        return [node.size]
    operands = node.operands[: {"mul": 2, "div": 1}.get(node.function, 0)] if depth else ()
    return [_square_count(operand, depth - 1) for operand in operands]


def _square_count(total: Vector, depth: int) -> int:
    return sum(max(_counts_by_operand(node, depth), default=0) for node in total.sources if isinstance(node, Map))
