"""Tables of loop counters' values. A statement in its loops holds once for each row of such a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fullcond.errors import ModelError
from fullcond.expr.formula import Expr, Index
from fullcond.indexing import Integers, distinct, is_increasing, spread, starts_of

MOST_ROWS = 50_000_000  # a few gigabytes; the largest models in use have a few million
_LEAST_SHARE = 1.25  # to serve many fewer rows, a large table is not worth searching


def refuse_if_huge(count: float, what: str) -> None:
    if count > MOST_ROWS:
        raise ModelError(
            f"{what} has {count:,.0f} elements, and the limit is {MOST_ROWS:,}. Check the loop bounds and indices."
        )


class Rows:
    """A table with a column for each loop counter, and a row for each pass through the loops."""

    def __init__(self, size: int, columns: Mapping[Index, Integers]) -> None:
        self.size, self.columns = size, dict(columns)
        # Other rows from which these were taken, which each came from, and the columns that came with them.
        self._source: tuple[Rows, Integers | None, frozenset[Index]] | None = None
        self._projections: dict[frozenset[Index], tuple[Rows, Integers | None] | None] = {}

    @cached_property
    def known(self) -> WeakKeyDictionary[Expr, Any]:
        """A cache of the values on these rows of formulas that need only the data, and so hold at every state."""
        return WeakKeyDictionary()

    def take(self, positions: Integers) -> Rows:
        if len(positions) == self.size and is_increasing(positions):
            return self
        rows = Rows(len(positions), {index: column[positions] for index, column in self.columns.items()})
        rows._source = self, positions, frozenset(self.columns)
        return rows

    def with_columns(self, columns: Mapping[Index, Integers]) -> Rows:
        rows = Rows(self.size, self.columns | dict(columns))
        rows._source = self, None, frozenset(self.columns.keys() - columns.keys())
        return rows

    def numbered(self, index: Index) -> Rows:
        """Add a column that counts the rows from 1."""
        return self.with_columns({index: np.arange(1, self.size + 1)})

    def extended(self, counter: Index, first: Integers, last: Integers) -> tuple[Rows, Integers]:
        """Repeat each row for each value of a new counter. Return the new rows, and the old row that each came from."""
        counts = np.maximum(last - first + 1, 0)
        refuse_if_huge(counts.sum(dtype=float), "Unrolled, this statement")
        parent, within = spread(counts)
        return self.take(parent).with_columns({counter: first[parent] + within}), parent

    def projected(self, indices: frozenset[Index]) -> tuple[Rows, Integers | None]:
        """The distinct rows of these columns, and the position there of each row (None if it is unchanged).

        If possible this reuses a table that these rows were taken from, since results may be cached on it.
        """
        if not indices and self.size:
            return ONE_ROW, np.zeros(self.size, np.int64) if self.size > 1 else None
        if indices not in self._projections:
            self._projections[indices] = self._inherited(indices) or self._narrowed(indices)
        return self._projections[indices] or (self, None)

    def _inherited(self, indices: frozenset[Index]) -> tuple[Rows, Integers | None] | None:
        if self._source is None or not indices <= self._source[2]:
            return None
        source, positions, _ = self._source
        if positions is None:
            return source.projected(indices)
        if self.size * _LEAST_SHARE < source.size and indices not in source._projections:
            return None
        narrow, number = source.projected(indices)
        number = positions if number is None else number[positions]
        is_all = narrow.size <= self.size and np.bincount(number, minlength=narrow.size).all()
        return (narrow, number) if is_all else None

    def _narrowed(self, indices: frozenset[Index]) -> tuple[Rows, Integers] | None:
        if self.size <= 1 or len(indices) == len(self.columns) or any(is_increasing(self.columns[i]) for i in indices):
            return None
        first, number = distinct(*(self.columns[index] for index in indices))
        narrow = Rows(len(first), {index: self.columns[index][first] for index in indices})
        return None if len(first) == self.size else (narrow, number)

    def values_at(self, row: int) -> dict[Index, int]:
        return {index: int(column[row]) for index, column in self.columns.items()}


ONE_ROW = Rows(1, {})


@dataclass(eq=False)
class ChildRows:
    """A row for each pair of a child and a node that it depends on, with the indices of both."""

    rows: Rows
    parent: Integers  # the node's row in its relation
    parents: int  # how many rows that has
    parent_row: Index
    counters: frozenset[Index]
    summed: tuple[Index, ...] = ()
    conditions: tuple[Expr, ...] = ()
    limits: tuple[Expr, Expr] | None = None
    _joined: dict[Rows, tuple[Rows, Integers]] = field(default_factory=dict)

    @cached_property
    def _by_parent(self) -> tuple[Integers, Integers]:
        """The links in the order of their nodes, and where each node's start."""
        return np.argsort(self.parent, kind="stable"), starts_of(np.bincount(self.parent, minlength=self.parents))

    def joined(self, rows: Rows) -> tuple[Rows, Integers]:
        """The children of these rows of the node's relation, and which of the rows each belongs to."""
        if rows not in self._joined:
            order, starts = self._by_parent
            nodes = rows.columns[self.parent_row] - 1
            parent, within = spread(starts[nodes + 1] - starts[nodes])
            child = order[starts[nodes][parent] + within]
            self._joined[rows] = self.rows.take(child).with_columns(rows.take(parent).columns), parent
        return self._joined[rows]
