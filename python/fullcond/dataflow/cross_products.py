"""A' W A for sparse A and W, which is the precision that a regression's rows give its coefficients.

Each term is the product of an entry of A, one of W and one of A again, and a table lists them. Columns that most rows
have, such as covariates, would make that table long, so their part is one product of dense matrices instead.
"""

from __future__ import annotations

import numpy as np

from fullcond.dataflow.elementwise import factored, mul
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.matrices import matrices
from fullcond.dataflow.sums import summed_at
from fullcond.dataflow.vector import Vector
from fullcond.extension import HAS_RUST
from fullcond.indexing import Integers, distinct, join

if HAS_RUST:
    from fullcond import _kernels

_MOST_TERMS = 20_000_000  # about a gigabyte while they are tabulated
_MANY_ENTRIES, _PARTS = 500_000, 6  # from so many entries of A, the table is made in parts, to save memory
_DENSE_SHARE = 0.2  # of the rows; a dense product is some 25 times as quick for each term
_MOST_SCALES = 0.5  # for each entry of A; with more, taking them out of the sums saves too little
_LEAST_COLUMNS, _LEAST_DENSE_TERMS = 6, 100_000  # below either, the table is quicker


class TooLargeError(Exception):
    """A block would take too much memory or work."""


class CrossProducts:
    """The lower triangle of A' W A, for the `design` A and the `weights` W."""

    def __init__(self, design: Entries, weights: Entries) -> None:
        self.design, self.weights, self.dense = design, weights, _dense_columns(design, weights)
        self.is_dense = np.isin(design.columns, self.dense)
        self.sparse, height = np.flatnonzero(~self.is_dense), int(weights.rows.max(initial=0)) + 1
        lefts, rights = (np.bincount(rows, minlength=height) for rows in (design.rows[self.sparse], design.rows))
        if lefts[weights.rows].astype(float) @ rights[weights.columns] > _MOST_TERMS:
            raise TooLargeError

    @property
    def pattern(self) -> Integers:
        """The rows and the columns that have a term, in either triangle. That is far quicker than listing the terms."""
        design, weights = self.design, self.weights
        transposed = design.columns[self.sparse], design.rows[self.sparse]
        weighted = _kernels.compose(transposed, (weights.rows, weights.columns))
        return np.hstack([_kernels.compose(weighted, (design.rows, design.columns)), self._dense_places])

    def _table(self, sparse: Integers) -> tuple[Integers, Integers, Integers]:
        """For each term that starts with one of these entries of A, its entries of A, W and A."""
        design, weights = self.design, self.weights
        middle, left = join(weights.rows, design.rows[sparse])
        pair, right = join(weights.columns[middle], design.rows)
        order = np.where(self.is_dense, -1, design.columns)  # each pair of entries is listed once, the later first
        once = np.flatnonzero(order[sparse[left]][pair] >= order[right])
        return sparse[left][pair[once]], middle[pair[once]], right[once]

    def entries(self, height: int) -> tuple[Integers, Vector]:
        """The cells that have terms, numbered down each column of this height in turn, and the sum in each."""
        if self.design.values.blocks and (found := self._with_scales_outside(height)):
            return found
        if len(self.sparse) < _MANY_ENTRIES:
            cells, terms = self._sparse_part(self.sparse, height)
        else:
            parts = [summed_at(*self._sparse_part(some, height)) for some in np.array_split(self.sparse, _PARTS)]
            cells, terms = np.concatenate([part[0] for part in parts]), Vector.joined([part[1] for part in parts])
        if len(self.dense):
            row, column = self._dense_places
            cells, terms = np.append(cells, column * height + row), Vector.joined([terms, self._dense_part()])
        return summed_at(cells, terms)

    def _with_scales_outside(self, height: int) -> tuple[Integers, Vector] | None:
        """The same, if A is a known matrix whose columns have unknown scales. Those then come out of the sums."""
        design, unknown = self.design, np.flatnonzero(~self.design.values.known)
        multiples, is_known = design.values.offset.copy(), design.values.known
        multiples[unknown], bare = factored(design.values.take(unknown))
        scales = Vector.placed(len(multiples), [(unknown, bare)]) + is_known
        first, column = distinct(design.columns, scales.row_numbers)  # a column with several scales counts as several
        if len(first) > _MOST_SCALES * len(column):
            return None
        cells, sums = CrossProducts(Entries(design.rows, column, Vector(multiples)), self.weights).entries(len(first))
        left, right = first[cells // len(first)], first[cells % len(first)]
        low, high = np.sort([design.columns[left], design.columns[right]], axis=0)
        terms = mul(mul(scales.take(left), scales.take(right)), sums)
        return summed_at(low * height + high, terms.scaled(1.0 + ((low == high) & (left != right))))

    def _sparse_part(self, sparse: Integers, height: int) -> tuple[Integers, Vector]:
        (left, middle, right), columns, values = self._table(sparse), self.design.columns, self.design.values
        cells = np.minimum(columns[left], columns[right]) * height + np.maximum(columns[left], columns[right])
        slopes = mul(values.take(left), values.take(right))
        multiples, shared = factored(self.weights.values)
        if values.blocks or shared.row_numbers.any() or not np.isfinite(values.offset).all():
            return cells, mul(self.weights.values.take(middle), slopes)
        first, cell = distinct(cells)  # one precision and known slopes, so the sums are of plain numbers
        sums = np.bincount(cell, multiples[middle] * slopes.offset, len(first))
        return cells[first], shared.take(np.zeros(len(first), np.int64)).scaled(sums)

    @property
    def _dense_places(self) -> Integers:
        return self.dense[np.stack(np.tril_indices(len(self.dense)))] if len(self.dense) else np.zeros((2, 0), np.int64)

    def _dense_part(self) -> Vector:
        height, width = len(self.weights.rows), len(self.dense)
        rows, columns = self.design.rows[self.is_dense], np.searchsorted(self.dense, self.design.columns[self.is_dense])
        matrix = np.zeros((height, width))
        np.add.at(matrix, (rows, columns), self.design.values.offset[self.is_dense])
        lower, (multiples, shared) = np.tril_indices(width), factored(self.weights.values)
        if not shared.row_numbers.any():  # one unknown precision, so all the sums are done now
            return shared.take(np.zeros(len(lower[0]), np.int64)).scaled((matrix.T * multiples @ matrix)[lower])
        weighted = self.weights.values.take(np.tile(np.arange(height), width)).scaled(matrix.T.ravel())
        square = matrices("matmul", 1, (width, height, width), weighted, Vector(matrix.ravel()))
        return square.take(lower[0] * width + lower[1])


def _dense_columns(design: Entries, weights: Entries) -> Integers:
    """The columns for the dense product. None are, if a few precisions serve many rows: the table sums those once."""
    height, none = len(weights.rows), np.zeros(0, np.int64)
    dense = np.flatnonzero(np.bincount(design.columns) >= _DENSE_SHARE * height)
    if len(dense) < _LEAST_COLUMNS or height * len(dense) ** 2 < _LEAST_DENSE_TERMS or design.values.blocks:
        return none
    is_diagonal = np.array_equal(weights.rows, np.arange(height)) and np.array_equal(weights.columns, weights.rows)
    precisions = factored(weights.values)[1].row_numbers.max() + 1
    return dense if is_diagonal and (precisions == 1 or precisions > height / 4) else none
