"""Elements of arrays, by indices that may be unknown until the sampler runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from fullcond.dataflow.elementwise import Map, apply
from fullcond.dataflow.structured import Previous, Take
from fullcond.dataflow.sums import segment_sum
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions.links import LOG, LOGIT, PROBIT
from fullcond.graph.edges import Pairs
from fullcond.graph.rows import refuse_if_huge
from fullcond.indexing import Floats, Integers, distinct, groups, has_all, join

Extents: TypeAlias = Sequence[Integers | int]
"""For each dimension, one extent or one for each row. Likewise, each row's array may have a `start` of its own."""


def rows_or_nan(vector: Vector, positions: Integers) -> Vector:
    """Take these rows of a vector, with NaN wherever the position is -1."""
    if has_all(positions >= 0):
        return vector.take(positions)
    present = np.flatnonzero(positions >= 0)
    holes = np.where(positions < 0, np.nan, 0)
    return Vector.placed(len(positions), [(present, vector.take(positions[present]))]) + holes


def element_numbers(start: Integers | int, extents: Extents, indices: Sequence[Floats], size: int) -> Integers:
    """Row-major positions from one-based indices; -1 where an index is not a whole number in range."""
    if size == 1 and isinstance(start, int):  # a statement outside any loop, for which numpy's overhead is the cost
        position = 0
        for extent, number in zip(extents, map(np.ndarray.item, indices), strict=True):
            if not (1 <= number <= extent and number % 1 == 0):
                return np.array([-1])
            position = position * int(extent) + int(number) - 1
        return np.array([start + position])
    positions, valid = np.zeros(size, np.int64), np.ones(size, bool)
    with np.errstate(invalid="ignore"):
        for extent, index in zip(extents, indices, strict=True):
            whole = index.astype(np.int64)
            valid &= (whole >= 1) & (whole <= extent) & (whole == index)
            positions *= extent
            positions += whole
            positions -= 1
    positions += start
    positions[~valid] = -1
    return positions


def candidates(start: Integers | int, extents: Extents, indices: Sequence[Vector], size: int) -> Pairs:
    """(row, element) for the elements that each row may read, for every value of its unknown indices."""
    if not any(index.blocks for index in indices):
        return np.arange(size), element_numbers(start, extents, [index.offset for index in indices], size)
    spans = [int(np.max(extent)) if index.blocks else 1 for extent, index in zip(extents, indices, strict=True)]
    refuse_if_huge(size * float(np.prod(spans, dtype=float)), "The table for this unknown index")
    row, *offsets = np.indices((size, *spans)).reshape(len(spans) + 1, -1)
    values = [
        np.where(index.known[row], np.where(offset, np.nan, index.offset[row]), offset + 1.0)
        for index, offset in zip(indices, offsets, strict=True)
    ]
    return row, element_numbers(*_of_rows(start, extents, row), values, len(row))


def _of_rows(start: Integers | int, extents: Extents, rows: Integers) -> tuple[Integers | int, Extents]:
    start, *extents = (each if isinstance(each, int) else each[rows] for each in (start, *extents))
    return start, extents


def look_up(
    fetch: Callable[[Integers], Vector], start: Integers | int, extents: Extents, indices: list[Vector], size: int
) -> Vector:
    """Index an array in each row. With an unknown index, every candidate is fetched and one is picked at run time."""
    if not any(index.blocks for index in indices):
        return fetch(element_numbers(start, extents, [index.offset for index in indices], size))

    def part(rows: Integers) -> tuple[Integers | int, Extents, list[Vector], int]:
        return *_of_rows(start, extents, rows), [index.take(rows) for index in indices], len(rows)

    # Rows that differ in which of their indices are known are looked up separately.
    pattern = sum((index.known * 2**axis for axis, index in enumerate(indices)), np.zeros(size, np.int64))
    if len(parts := groups(pattern)) > 1:
        return Vector.placed(size, [(rows, look_up(fetch, *part(rows))) for _, rows in parts])

    fixed = (index.row_numbers for index in indices if not index.blocks)
    first, table_of_row = distinct(start + np.zeros(size, np.int64), *fixed)
    table = fetch(candidates(*part(first))[1])
    position = Vector.constant(table_of_row)
    for extent, index in zip(extents, indices, strict=True):
        if index.blocks:
            span = int(np.max(extent))
            position = position.scaled(span) + _offset_in(index, span)
    if any(isinstance(node, Previous) for node in table.inputs):  # a recursion must see which elements each row reads
        row, entry = join(table_of_row, np.arange(len(table)) // (len(table) // len(first)))
        chosen = apply("ifelse", apply("eq", position.take(row), Vector.constant(entry)), table.take(entry), 0.0)
        return segment_sum(chosen, row, size)
    first, number = distinct(position.row_numbers)
    if len(first) < len(table) and (linked := _under_a_link(table)):  # so that the choice is among linear predictors
        return apply(linked[0], Take(linked[1], position.take(first)).at(number))
    return Take(table, position.take(first)).at(number)


def _under_a_link(table: Vector) -> tuple[str, Vector] | None:
    """Return f and x if every row is f(x) for the same inverse link function f."""
    made = [(b, b.node) for b in table.blocks if isinstance(b.node, Map) and (b.weights == 1).all()]
    functions = {node.function for _, node in made}
    is_bare = len(made) == len(table.blocks) and (table.widths == 1).all() and not table.offset.any()
    if not is_bare or len(functions) != 1 or not functions <= {link.inverse_name for link in (LOG, LOGIT, PROBIT)}:
        return None
    return functions.pop(), Vector.placed(len(table), [(b.rows, node.operand(0, b.columns)) for b, node in made])


def _offset_in(index: Vector, extent: int) -> Vector:
    """Convert an index to count from 0, with a check at run time unless it is sure to be in range."""
    is_count = all(isinstance(b.node, Input) and b.node.discrete and (b.weights == 1).all() for b in index.blocks)
    is_safe = is_count and index.range[0] >= 1 and index.range[1] <= extent and not (index.offset % 1).any()
    return index - 1.0 if is_safe else apply("position", index, float(extent))
