"""Deterministic recursions, such as `x[t] <- a * x[t - 1]`, in which no element depends on itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from fullcond.dataflow import kernels
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.matrices import Matrices
from fullcond.dataflow.structured import Previous, Scan, Segments, Take
from fullcond.dataflow.vector import Node, Vector, upstream
from fullcond.expr.formula import Quantity
from fullcond.expr.primitives import PRIMITIVES
from fullcond.indexing import Floats, Integers, spread, starts_of


def solve(label: str, size: int, body: Callable[[Vector], Vector]) -> Vector:
    """Solve x = body(x): at once if all else is known, and otherwise as a scan that an engine will run."""
    previous = Previous(label, size)
    result = body(previous.output)
    if previous not in result.inputs:
        return result
    scan = Scan(previous, result)
    return Vector(_computed(scan).copy()) if result.inputs == {previous} else scan.output


@lru_cache(maxsize=16)  # building a model meets the same recursion several times
def _computed(scan: Scan) -> Floats:
    """Compute a recursion on numbers. Each node is cut into its smallest pieces, which run in dependency order.

    A *cell* is one number of one node's output. All cells are numbered consecutively.
    """
    previous, body = scan.previous, scan.body
    nodes = [previous, *upstream(body.sources, stop={previous})]
    starts = starts_of(np.array([node.size for node in nodes]))
    first_cell = dict(zip(nodes, starts.tolist(), strict=False))
    cut = [_Pieces(node, [body] if node is previous else _varying(node), first_cell) for node in nodes]
    owner = [pieces for node, pieces in zip(nodes, cut, strict=True) for _ in range(node.size)]

    values = [math.nan] * len(owner)
    is_asked = bytearray(len(owner))
    stack = [(cell, False) for cell in reversed(range(previous.size))]
    with np.errstate(all="ignore"):
        while stack:
            cell, is_ready = stack.pop()
            if is_ready:
                owner[cell].compute(cell, values)
            elif not is_asked[cell]:
                stack.append((cell, True))
                stack += [(needed, False) for needed in owner[cell].ask(cell, is_asked) if not is_asked[needed]]
    return np.array(values[: previous.size])


def _varying(node: Node) -> Sequence[Vector]:
    """The operands that may read the recursion. The table of a `Take` never does: see `look_up`."""
    return node.operands[1:] if isinstance(node, Take) else node.operands


class _Operand:
    """A vector in plain lists, since numpy is slow at one number at a time. Its columns are cells."""

    def __init__(self, vector: Vector, ends: Integers | None, first_cell: dict[Node, int]) -> None:
        blocks, none = vector.blocks, [np.zeros(0, np.int64)]
        order = np.argsort(np.concatenate(none + [block.rows for block in blocks]), kind="stable")
        self.cells: list[int] = np.concatenate(none + [first_cell[b.node] + b.columns for b in blocks])[order].tolist()
        self.weights = np.concatenate(none + [block.weights for block in blocks])[order].tolist()
        self.offset, self.starts = vector.offset.tolist(), starts_of(vector.widths).tolist()
        self.ends = None if ends is None else ends.tolist()  # of each piece's rows; None if every piece reads all

    def rows(self, piece: int) -> range:
        return range(self.ends[piece], self.ends[piece + 1]) if self.ends else range(len(self.offset))

    def reads(self, piece: int) -> list[int]:
        rows = self.rows(piece)
        return self.cells[self.starts[rows.start] : self.starts[rows.stop]]

    def at(self, row: int, values: list[float]) -> float:
        total: float = self.offset[row]
        for entry in range(self.starts[row], self.starts[row + 1]):
            total += self.weights[entry] * values[self.cells[entry]]
        return total


class _Pieces:
    """A node, cut into the pieces that can be computed separately: single numbers, segments or matrices."""

    def __init__(self, node: Node, operands: Sequence[Vector], first_cell: dict[Node, int]) -> None:
        self.function, outputs, inputs = _cut(node, operands)
        self.operands = [_Operand(vector, ends, first_cell) for vector, ends in zip(operands, inputs, strict=True)]
        self.first = first_cell[node]
        self.ends = (self.first + outputs).tolist()
        self.piece_of = spread(np.diff(outputs))[0].tolist()
        self.is_scalar = not isinstance(node, Segments | Matrices)

    def ask(self, cell: int, is_asked: bytearray) -> list[int]:
        """Mark the cell's whole piece, and give the cells that it reads."""
        piece = self.piece_of[cell - self.first]
        for own in range(self.ends[piece], self.ends[piece + 1]):
            is_asked[own] = True
        return [needed for operand in self.operands for needed in operand.reads(piece)]

    def compute(self, cell: int, values: list[float]) -> None:
        piece = self.piece_of[cell - self.first]
        if self.is_scalar:
            arguments = [operand.at(operand.rows(piece).start, values) for operand in self.operands]
            values[cell] = float(self.function(*arguments))
        else:
            arrays = [np.array([operand.at(row, values) for row in operand.rows(piece)]) for operand in self.operands]
            values[self.ends[piece] : self.ends[piece + 1]] = np.ravel(self.function(*arrays)).tolist()


def _cut(node: Node, operands: Sequence[Vector]) -> tuple[Callable[..., Quantity], Integers, list[Integers | None]]:
    """What computes one piece, and where the pieces end in the output and in each operand."""
    each = np.arange(node.size + 1)
    if isinstance(node, Map):
        return PRIMITIVES[node.function], each, [each if len(operand) > 1 else None for operand in operands]
    if isinstance(node, Take):
        return partial(_taken, node.operands[0].offset), each, [each]
    if isinstance(node, Segments):
        outputs = node.starts if node.function in ("sort", "order") else each
        return lambda x: kernels.segments(node.function, x, np.array([0, len(x)])), outputs, [node.starts]
    if isinstance(node, Matrices):
        outputs, *inputs = (np.arange(node.count + 1) * (n // node.count) for n in (node.size, *map(len, operands)))
        return partial(kernels.matrices, node.function, 1, node.shape), outputs, [*inputs]
    return lambda x: x, each, [each]


def _taken(table: Floats, index: float) -> float:
    return math.nan if math.isnan(index) else float(table[int(index)])
