"""Random effects as lme4 writes them (Bates, Maechler, Bolker and Walker 2015, section 3).

A group's effects are L z, where z is standard normal and L is a triangular matrix whose entries are the parameters
theta. The linear predictor is then X b + A z with A = Z L, and given weights W the precision of z is Q = A' W A + I.
Unlike the precision of the effects themselves, Q stays finite when a standard deviation is zero, so a singular fit is
an ordinary point to the optimiser. Each row of A has one entry for each varying coefficient, so A is kept as a narrow
table of `entries`, beside a table of the columns that they stand in.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csc_array

from fullcond.compiler import rust_engine
from fullcond.compiler.instructions import function
from fullcond.data import Data
from fullcond.dataflow.structured import Sparse
from fullcond.dataflow.vector import Input, Vector
from fullcond.errors import FullcondError
from fullcond.extension import require_rust
from fullcond.frontends.formula.design import Varying, columns, levels_of_rows
from fullcond.indexing import Floats, spread, starts_of

_MOST_FLOPS = 2e11


def whitened(matrix: Floats) -> tuple[Floats, Floats]:
    """Uncorrelated columns of mean square 1 with the same span, and the triangle that takes their coefficients back."""
    triangle = np.linalg.qr(matrix, mode="r") / np.sqrt(len(matrix)) if matrix.size else np.zeros((0, 0))
    back = np.linalg.inv(triangle)
    return matrix @ back, back


@dataclass(frozen=True)
class Solved:
    """The result of `Effects.solve`."""

    log_determinant: float
    solutions: Floats  # inverse(Q) times the right sides
    inverse: Floats  # inverse(Q) on the pattern of its Cholesky factor, if that was asked for


class Effects:
    """The matrices A and Q for the varying terms. `right_sides` is the number of columns that `solve` will get.

    Each row of A is multiplied by its entry in `scales`.
    """

    def __init__(
        self,
        terms: Sequence[Varying],
        data: Data,
        right_sides: int,
        with_inverse: bool = False,
        scales: Floats | float = 1,
    ) -> None:
        self.terms, count = terms, int(data.arrays["N"])
        widths = [len(term.names) for term in terms]
        self._starts = starts_of(np.array([len(term.levels) * len(term.names) for term in terms], np.int64))
        self._slots = [slice(end - width, end) for width, end in zip(widths, np.cumsum(widths), strict=True)]
        self.size, width = int(self._starts[-1]), sum(widths)
        self._z, self._back = np.zeros((count, width)), np.zeros((width, width))
        self.columns = np.zeros((count, width), np.int64)
        for term, slots, start, k in zip(terms, self._slots, self._starts, widths, strict=False):
            self._z[:, slots], self._back[slots, slots] = whitened((scales * columns(data, term.arrays).T).T)
            self.columns[:, slots] = start + k * levels_of_rows(data, term)[:, None] + np.arange(k)
        self._free = np.nonzero(block_diag(np.zeros((0, 0)), *map(np.tri, widths)))  # where theta stands in L
        self.is_scale = self._free[0] == self._free[1]
        self._pairs = np.tril_indices(width)
        if terms:
            self._analyse(right_sides, with_inverse)

    def _analyse(self, right_sides: int, with_inverse: bool) -> None:
        """Compile the sampler's sparse Cholesky factorisation for Q, and number z in the order of its pivots."""
        left, right = (self.columns[:, slots].ravel() for slots in self._pairs)
        cells, cell_of_pair = np.unique(left * self.size + right, return_inverse=True)
        left, right = np.divmod(cells, self.size)
        require_rust("A likelihood fit with varying effects", "`model.sample()` runs without it.")
        if (analysis := rust_engine.analyse(self.size, left, right, _MOST_FLOPS)) is None:
            raise FullcondError("The crossed groups have too many levels for a likelihood fit. Use `model.sample()`.")
        order, starts, rows, _ = analysis
        self._pivot, self._diagonal, self._filled = np.argsort(order), starts[:-1], len(rows)
        self.columns, ends = self._pivot[self.columns], np.sort(self._pivot[np.array([left, right])], axis=0)
        pattern = spread(np.diff(starts))[0] * self.size + rows
        self._cells = np.searchsorted(pattern, ends[0] * self.size + ends[1])[cell_of_pair]
        count, width = self.columns.shape
        layout = np.ones(count * width), self.columns.ravel(), np.arange(count + 1) * width
        self._transposed = csc_array(layout, shape=(self.size, count))

        precision, sides = Input("precision", len(rows)), [Input(f"side {k}", self.size) for k in range(right_sides)]

        def sparse(name: str, *operands: Vector) -> Vector:
            return Sparse(name, starts, rows, *operands).output

        factor = sparse("factor", precision.output)
        outputs = [factor.take(self._diagonal)]
        outputs += [sparse("solve_transposed", factor, sparse("solve", factor, side.output)) for side in sides]
        outputs += [sparse("selected_inverse", factor)] if with_inverse else []
        self._machine = rust_engine.Machine(function([precision, *sides], Vector.joined(outputs)))

    def triangle(self, theta: Floats) -> Floats:
        """L for all the terms, as the blocks of one matrix."""
        triangle = np.zeros_like(self._back)
        triangle[self._free] = theta
        return triangle

    def entries(self, theta: Floats) -> Floats:
        """The entries of A = Z L."""
        return self._z @ self.triangle(theta)

    def times(self, entries: Floats, z: Floats) -> Floats:
        """The product A z, for a vector or a matrix z."""
        return np.asarray(self._with(entries).T @ z) if self.terms else np.zeros((len(entries), *z.shape[1:]))

    def _with(self, entries: Floats) -> csc_array[np.float64]:
        self._transposed.data = entries.ravel()
        return self._transposed

    def solve(self, entries: Floats, weights: Floats, sides: Floats) -> Solved:
        """With Q = A' W A + I, solve Q z = A' side for each column of `sides`."""
        if not self.terms:
            return Solved(0.0, np.zeros((0, sides.shape[1])), np.zeros(0))
        products = (weights[:, None] * entries)[:, self._pairs[0]] * entries[:, self._pairs[1]]
        precision = np.bincount(self._cells, products.ravel(), self._filled)
        precision[self._diagonal] += 1
        shifts = np.asarray(self._with(entries) @ sides)
        out = self._machine.evaluate(np.concatenate([precision, shifts.T.ravel()], dtype=float)[None])[0]
        end = self.size * (1 + sides.shape[1])
        solutions = out[self.size : end].reshape(-1, self.size).T
        return Solved(2 * float(np.log(out[: self.size]).sum()), solutions, out[end:])

    def gradient(self, entries: Floats, solved: Solved, by_entry: Floats) -> Floats:
        """The gradient in theta of log det Q (with unit weights) plus a function with derivatives `by_entry` in A.

        d log det Q = trace(inverse(Q) dQ), and each row of A adds its outer product to Q.
        """
        (left, right), width = self._pairs, entries.shape[1]
        inverse, by_entry = solved.inverse[self._cells].reshape(len(entries), -1), by_entry.copy()
        by_entry += (inverse * entries[:, right]) @ np.eye(width)[left] * 2
        by_entry += (inverse * entries[:, left]) @ (np.eye(width)[right] * (left != right)[:, None]) * 2
        return np.asarray((self._z.T @ by_entry)[self._free])

    def in_own_units(self, theta: Floats, z: Floats) -> tuple[list[Floats], list[Floats]]:
        """For each term, the covariance matrix of a group's effects; and the effects, with a row for each level."""
        whole = self._back @ self.triangle(theta)
        factors = [whole[slots, slots] for slots in self._slots]
        parts = np.split(z[self._pivot], self._starts[1:-1]) if self.terms else []
        effects = [part.reshape(-1, len(factor)) @ factor.T for part, factor in zip(parts, factors, strict=True)]
        return [factor @ factor.T for factor in factors], effects
