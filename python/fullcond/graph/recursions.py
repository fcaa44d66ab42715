"""Solving x = body(x), where no element depends on itself. If all else is known, that is done now, link by link."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from fullcond.dataflow import kernels
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.matrices import Matrices
from fullcond.dataflow.structured import Previous, Scan, Segments, Take
from fullcond.dataflow.tables import Floats, Integers, starts_of
from fullcond.dataflow.vector import Node, Vector, upstream
from fullcond.expr.primitives import PRIMITIVES
from fullcond.graph.components import components


def solve(label: str, size: int, body: Callable[[Vector], Vector]) -> Vector:
    previous = Previous(label, size)
    result = body(previous.output)
    if previous not in result.inputs:
        return result
    return Vector(_computed(previous, result)) if result.inputs == {previous} else Scan(previous, result).output


def _computed(previous: Previous, body: Vector) -> Floats:
    """Every node is cut into the least pieces that can be computed alone, and each runs after those that it reads."""
    nodes = [previous, *upstream(body.sources, stop={previous})]
    starts = starts_of(np.array([node.size for node in nodes]))
    first_cell = dict(zip(nodes, starts.tolist(), strict=False))
    pieces: list[tuple[range, Callable[..., Any], list[list[_Row]]]] = []
    for node in nodes:
        operands = [body] if node is previous else list(node.operands)
        function, outputs, inputs = _cut(node, operands)
        shares = (_shares(_rows(operand, first_cell), ends) for operand, ends in zip(operands, inputs, strict=True))
        cells = (first_cell[node] + outputs).tolist()
        pieces += [(range(a, b), function, read) for a, b, *read in zip(cells, cells[1:], *shares, strict=False)]
    piece_of = [number for number, (cells, _, _) in enumerate(pieces) for _ in cells]

    def needs(number: int) -> list[int]:
        return [piece_of[cell] for rows in pieces[number][2] for _, terms in rows for cell, _ in terms]

    values = np.full(starts[-1], np.nan)
    with np.errstate(all="ignore"):
        for group in components(range(previous.size), needs):
            cells, function, read = pieces[group[0]]
            arguments = (
                [offset + sum(w * values[cell] for cell, w in terms) for offset, terms in rows] for rows in read
            )
            values[cells.start : cells.stop] = function(*map(np.array, arguments))
    return values[: previous.size]


_Row = tuple[float, list[tuple[int, float]]]  # an offset, and the cells that are added to it with their weights


def _rows(vector: Vector, first_cell: dict[Node, int]) -> list[_Row]:
    rows: list[_Row] = [(offset, []) for offset in vector.offset.tolist()]
    for block in vector.blocks:
        cells = first_cell[block.node] + block.columns
        for row, cell, weight in zip(block.rows.tolist(), cells.tolist(), block.weights.tolist(), strict=True):
            rows[row][1].append((cell, weight))
    return rows


def _shares(rows: list[_Row], ends: Integers | None) -> Iterable[list[_Row]]:
    """Each piece's rows of an operand. With no ends, every piece reads all of it."""
    return repeat(rows) if ends is None else (rows[a:b] for a, b in pairwise(ends.tolist()))


def _cut(node: Node, operands: list[Vector]) -> tuple[Callable[..., Any], Integers, list[Integers | None]]:
    """What computes one piece, and where the pieces end in the output and in each operand."""
    each = np.arange(node.size + 1)
    if isinstance(node, Map):
        return PRIMITIVES[node.function], each, [each if len(operand) > 1 else None for operand in operands]
    if isinstance(node, Take):
        return _taken, each, [None, each]
    if isinstance(node, Segments):
        outputs = node.starts if node.function in ("sort", "order") else each
        return lambda x: kernels.segments(node.function, x, np.array([0, len(x)])), outputs, [node.starts]
    if isinstance(node, Matrices):
        outputs, *inputs = (np.arange(node.count + 1) * (n // node.count) for n in (node.size, *map(len, operands)))
        return partial(kernels.matrices, node.function, 1, node.shape), outputs, [*inputs]
    return lambda x: x, each, [each]


def _taken(table: Floats, index: Floats) -> Any:
    return np.nan if np.isnan(index[0]) else table[int(index[0])]
