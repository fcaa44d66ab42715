"""Tables of index values. A statement in its loops holds once for each row of one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fullcond.dataflow.tables import Integers, distinct, join, spread
from fullcond.errors import ModelError
from fullcond.expr.formula import Expr, Index

MOST_ROWS = 50_000_000  # a few gigabytes; the largest models in use have a few million


def refuse_if_huge(count: float, what: str) -> None:
    if count > MOST_ROWS:
        raise ModelError(
            f"{what} has {count:,.0f} elements, and the limit is {MOST_ROWS:,}. Check the loop bounds and indices."
        )


class Rows:
    def __init__(self, size: int, columns: Mapping[Index, Integers]) -> None:
        self.size, self.columns = size, dict(columns)
        self._extends: tuple[Rows, Integers, Index] | None = None  # other rows, which each came from, and the counter
        self._projections: dict[frozenset[Index], tuple[Rows, Integers | None]] = {}

    def take(self, positions: Integers) -> Rows:
        return Rows(len(positions), {index: column[positions] for index, column in self.columns.items()})

    def with_columns(self, columns: Mapping[Index, Integers]) -> Rows:
        return Rows(self.size, self.columns | dict(columns))

    def numbered(self, index: Index) -> Rows:
        """With one more column, which counts the rows from 1."""
        return self.with_columns({index: np.arange(1, self.size + 1)})

    def extended(self, counter: Index, first: Integers, last: Integers) -> tuple[Rows, Integers]:
        """Each row once for each value of a counter, whose range may be ragged; and which row each came from."""
        counts = np.maximum(last - first + 1, 0)
        refuse_if_huge(counts.sum(dtype=float), "Unrolled, this statement")
        parent, within = spread(counts)
        rows = self.take(parent).with_columns({counter: first[parent] + within})
        rows._extends = (self, parent, counter) if counts.all() else None
        return rows, parent

    def projected(self, indices: frozenset[Index]) -> tuple[Rows, Integers | None]:
        """The rows that differ in these indices, and where each original row went; None if none were alike."""
        if self.size <= 1 or len(indices) == len(self.columns):
            return self, None
        if self._extends and self._extends[2] not in indices:  # back to those rows, where work may be done already
            outer, parent, _ = self._extends
            narrow, further = outer.projected(indices)
            return narrow, parent if further is None else further[parent]
        if indices not in self._projections:
            if not indices:
                return ONE_ROW, np.zeros(self.size, np.int64)
            first, number = distinct(*(self.columns[index] for index in indices))
            narrow = Rows(len(first), {index: self.columns[index][first] for index in indices})
            self._projections[indices] = (self, None) if len(first) == self.size else (narrow, number)
        return self._projections[indices]

    def values_at(self, row: int) -> dict[Index, int]:
        return {index: int(column[row]) for index, column in self.columns.items()}


ONE_ROW = Rows(1, {})


@dataclass(eq=False)
class Link:
    """A row for each pair of a child and a node that it depends on, with the indices of both."""

    rows: Rows
    parent: Integers  # the node's row in its relation
    parent_row: Index
    counters: frozenset[Index]
    summed: tuple[Index, ...] = ()
    conditions: tuple[Expr, ...] = ()
    _joined: dict[Rows, tuple[Rows, Integers]] = field(default_factory=dict)

    def joined(self, rows: Rows) -> tuple[Rows, Integers]:
        """The children of these rows of the node's relation, and which of the rows each belongs to."""
        if rows not in self._joined:
            parent, child = join(rows.columns[self.parent_row] - 1, self.parent)
            self._joined[rows] = self.rows.take(child).with_columns(rows.take(parent).columns), parent
        return self._joined[rows]
