"""The part of a vector's sparse matrix that reads one node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fullcond.dataflow.tables import Bits, Floats, Integers, distinct, scrambled, spread, starts_of

if TYPE_CHECKING:
    from fullcond.dataflow.vector import Node


@dataclass(eq=False, slots=True)  # never changed, but a frozen one takes three times as long to make
class Block:
    """The non-zero entries, sorted by row and then column."""

    node: Node
    rows: Integers
    columns: Integers
    weights: Floats

    @staticmethod
    def merged(node: Node, rows: Integers, columns: Integers, weights: Floats) -> Block:
        """From entries in any order, adding those that coincide."""
        cells = rows * node.size + columns
        if len(cells) > 1 and not (cells[1:] > cells[:-1]).all():
            first, cell = distinct(cells)
            order = np.argsort(cells[first], kind="stable")
            rows, columns, weights = (
                rows[first][order],
                columns[first][order],
                np.bincount(cell, weights)[order].astype(float),
            )
        return Block(node, rows, columns, weights).without_zeros()

    def without_zeros(self) -> Block:
        if self.weights.all():
            return self
        kept = self.weights != 0
        return Block(self.node, self.rows[kept], self.columns[kept], self.weights[kept])

    def take(self, rows: Integers, height: int) -> Block:
        """These rows of a matrix that has `height` in all."""
        counts = np.bincount(self.rows, minlength=height)
        if len(self.rows) == height and (height == 1 or counts.all()):
            return Block(self.node, np.arange(len(rows)), self.columns[rows], self.weights[rows])
        new_rows, within = spread(counts[rows])
        entries = starts_of(counts)[rows][new_rows] + within
        return Block(self.node, new_rows, self.columns[entries], self.weights[entries])

    def entry_codes(self, by_value: bool) -> Bits:
        """A hash of the element that each entry reads and, `by_value`, of its weight."""
        codes = scrambled(self.columns.view(np.uint64) + np.uint64(int.from_bytes(self.node.key[:7], "big")))
        return scrambled(codes + self.weights.view(np.uint64)) if by_value else codes
