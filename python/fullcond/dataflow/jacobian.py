"""The sparse matrix of a vector that is linear in one input, when its coefficients may be unknown themselves."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from fullcond.dataflow.elementwise import Map, apply, div, mul
from fullcond.dataflow.structured import Take, rewired
from fullcond.dataflow.substitution import arithmetic_cost, substituted
from fullcond.dataflow.vector import Copy, Node, Vector
from fullcond.indexing import Integers, join, spread


class NonlinearError(Exception):
    """The vector is not linear in the input."""


@dataclass(frozen=True)
class Entries:
    """A sparse matrix. Entries at the same place add."""

    rows: Integers
    columns: Integers
    values: Vector

    @staticmethod
    def diagonal(values: Vector) -> Entries:
        return Entries(np.arange(len(values)), np.arange(len(values)), values)

    @staticmethod
    def joined(parts: list[Entries]) -> Entries:
        if len(parts) == 1:
            return parts[0]
        none = [np.zeros(0, np.int64)]
        rows = np.concatenate(none + [part.rows for part in parts])
        columns = np.concatenate(none + [part.columns for part in parts])
        return Entries(rows, columns, Vector.joined([part.values for part in parts]))

    def looked_up(self, rows: Integers, sources: Integers) -> tuple[Entries, Integers]:
        """A matrix whose row rows[k] gets a copy of this one's row sources[k]; and the k behind each entry."""
        which, entry = join(sources, self.rows)
        return Entries(rows[which], self.columns[entry], self.values.take(entry)), which


def jacobian(vector: Vector, unknown: Node) -> Entries:
    """The derivative of each row in each element of the input. Raises `NonlinearError` if it is not linear."""

    def of(vector: Vector) -> Entries:
        parts = []
        for block in vector.blocks:
            if block.node == unknown:
                parts.append(Entries(block.rows, block.columns, Vector(block.weights)))
            elif unknown in block.node.inputs:
                found, which = of_node(block.node).looked_up(block.rows, block.columns)
                parts.append(Entries(found.rows, found.columns, found.values.scaled(block.weights[which])))
        return Entries.joined(parts)

    @cache
    def of_node(node: Node) -> Entries:
        involved = [k for k, operand in enumerate(node.operands) if unknown in operand.inputs]
        if isinstance(node, Copy):
            return of(node.operands[0])
        if isinstance(node, Take) and involved == [0]:
            return _picked(of(node.operands[0]), node)
        if not isinstance(node, Map):
            raise NonlinearError
        is_linear = {"mul": len(involved) == 1, "div": involved == [0], "ifelse": 0 not in involved}
        if not is_linear.get(node.function):
            raise NonlinearError
        parts = []
        for k in involved:
            inner = of(node.operands[k].repeated(node.size))
            if node.function == "ifelse":
                branches = (inner.values, 0.0) if k == 1 else (0.0, inner.values)
                values = apply("ifelse", node.operand(0, inner.rows), *branches)
            else:
                values = (mul if node.function == "mul" else div)(inner.values, node.operand(1 - k, inner.rows))
            parts.append(Entries(inner.rows, inner.columns, values))
        return Entries.joined(parts)

    return of(vector)


def at_zero(vector: Vector, unknowns: Collection[Node]) -> Vector:
    """The offset of a vector that is linear in these inputs."""
    rest = Vector(vector.offset, (block for block in vector.blocks if block.node not in unknowns))
    zeros = {node: Vector(np.zeros(node.size)) for node in rest.inputs if node in unknowns}
    if zeros and arithmetic_cost(rest) < np.inf:  # products with 0 then drop out
        return substituted(rest, zeros)
    return rewired(rest, {node: Copy(zero) for node, zero in zeros.items()})


def _picked(table: Entries, node: Take) -> Entries:
    """A lookup's Jacobian: each row has the entries of every row that its index may pick, times whether it does."""
    index = node.operands[1]
    low, high = (np.clip(bound, 0, len(node.operands[0]) - 1).astype(np.int64) for bound in index.bounds)
    row, within = spread(high - low + 1)
    found, which = table.looked_up(row, low[row] + within)
    is_picked = apply("eq", index.take(found.rows), Vector.constant((low[row] + within)[which]))
    return Entries(found.rows, found.columns, mul(is_picked, found.values))
