"""Elements of arrays, by indices that may be unknown until the sampler runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from fullcond.dataflow.elementwise import apply
from fullcond.dataflow.structured import Previous, Take
from fullcond.dataflow.sums import segment_sum
from fullcond.dataflow.tables import Floats, Integers, distinct, groups, join
from fullcond.dataflow.vector import Input, Vector
from fullcond.graph.rows import refuse_if_huge


def rows_or_nan(vector: Vector, positions: Integers) -> Vector:
    if (positions >= 0).all():
        return vector.take(positions)
    present = np.flatnonzero(positions >= 0)
    holes = np.where(positions < 0, np.nan, 0)
    return Vector.placed(len(positions), [(present, vector.take(positions[present]))]) + holes


def element_numbers(start: Integers, extents: Integers, indices: Sequence[Floats]) -> Integers:
    """Row-major positions from one-based indices; -1 where an index is not a whole number in range."""
    position, valid = np.zeros(len(start)), np.ones(len(start), bool)
    with np.errstate(invalid="ignore"):
        for axis, index in enumerate(indices):
            valid &= (index >= 1) & (index <= extents[:, axis]) & (index == np.floor(index))
            position = position * extents[:, axis] + index - 1
    return np.where(valid, start + position, -1).astype(np.int64)


def candidates(start: Integers, extents: Integers, indices: Sequence[Vector]) -> tuple[Integers, Integers]:
    """The elements that each row may read, for every value of its unknown indices; and the row that each is for."""
    if not any(index.blocks for index in indices):
        return element_numbers(start, extents, [index.offset for index in indices]), np.arange(len(start))
    spans = [int(extents[:, axis].max()) if index.blocks else 1 for axis, index in enumerate(indices)]
    refuse_if_huge(len(start) * float(np.prod(spans, dtype=float)), "The table for this unknown index")
    row, *offsets = np.indices((len(start), *spans)).reshape(len(spans) + 1, -1)
    values = [
        np.where(index.known[row], np.where(offset, np.nan, index.offset[row]), offset + 1.0)
        for index, offset in zip(indices, offsets, strict=True)
    ]
    return element_numbers(start[row], extents[row], values), row


def look_up(fetch: Callable[[Integers], Vector], start: Integers, extents: Integers, indices: list[Vector]) -> Vector:
    """Elements of an array for each row. With unknown indices, every candidate is computed and one is picked."""
    if not any(index.blocks for index in indices):
        return fetch(element_numbers(start, extents, [index.offset for index in indices]))
    pattern = sum((index.known * 2**axis for axis, index in enumerate(indices)), np.zeros(len(start), np.int64))
    if len(parts := groups(pattern)) > 1:
        pieces = [(w, look_up(fetch, start[w], extents[w], [index.take(w) for index in indices])) for _, w in parts]
        return Vector.placed(len(start), pieces)

    first, table_of_row = distinct(start, *(index.row_numbers for index in indices if not index.blocks))
    table = fetch(candidates(start[first], extents[first], [index.take(first) for index in indices])[0])
    position = Vector.constant(table_of_row)
    for axis, index in enumerate(indices):
        if index.blocks:
            span = int(extents[:, axis].max())
            position = position.scaled(span) + _offset_in(index, span)
    if any(isinstance(node, Previous) for node in table.inputs):  # a recursion must see which elements each row reads
        row, entry = join(table_of_row, np.arange(len(table)) // (len(table) // len(first)))
        chosen = apply("ifelse", apply("eq", position.take(row), Vector.constant(entry)), table.take(entry), 0.0)
        return segment_sum(chosen, row, len(start))
    first, number = distinct(position.row_numbers)
    return Take(table, position.take(first)).at(number)


def _offset_in(index: Vector, extent: int) -> Vector:
    is_count = all(isinstance(b.node, Input) and b.node.discrete and (b.weights == 1).all() for b in index.blocks)
    is_safe = is_count and index.range[0] >= 1 and index.range[1] <= extent and not (index.offset % 1).any()
    return index - 1.0 if is_safe else apply("position", index, float(extent))
