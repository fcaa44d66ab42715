"""Taking out of a density what stays the same from one proposal to the next."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fullcond.dataflow.vector import Node, Vector, upstream

_INSTRUCTION_COST = 16  # in entries of a sparse matrix


def hoisted(vectors: Sequence[Vector], position: Node) -> list[Vector]:
    """The same vectors, with each long affine part that does not involve the position made a node of its own."""
    new: dict[Node, Node] = {}

    def staged(vector: Vector) -> Vector:
        vector = vector.reading(new)
        fixed = Vector(vector.offset, (block for block in vector.blocks if position not in block.node.inputs))
        if (
            position not in vector.inputs
            or fixed.widths.sum() <= 1.5 * np.count_nonzero(fixed.widths) + _INSTRUCTION_COST
        ):
            return vector
        return fixed.written() + vector.only([position])

    for node in upstream(source for vector in vectors for source in vector.sources):
        if position in node.inputs:
            operands = tuple(map(staged, node.operands))
            if any(operand is not old for operand, old in zip(operands, node.operands, strict=True)):
                new[node] = node.with_operands(operands)
    return [staged(vector) for vector in vectors]
