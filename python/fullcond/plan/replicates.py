"""Normal nodes in many independent groups that differ only in their data, as the scores of a factor model do.

Group i has residuals r[i] + A x[i] with precision W, and only r[i] depends on i. With Q = A' W A, integrating out x[i]
leaves

    sqrt(det W / det Q) exp(-e[i]' W e[i] / 2),    where e[i] = r[i] - A inverse(Q) A' W r[i].

The sum of the exponents depends on the data only through their mean and their cross products. So a few rows stand in
for all the groups, and the marginal costs the same however many there are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.dataflow.elementwise import mul
from fullcond.dataflow.jacobian import Entries, at_zero
from fullcond.dataflow.matrices import log_determinants, matrices, transposed
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.indexing import Integers, distinct
from fullcond.plan.blocks import affordable_block, exactly_normal
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import GaussianIntegral, Integral, Marginal
from fullcond.plan.step import Update

_LEAST_GROUPS = 4  # for each residual of a group; with fewer, the dense matrices cost more than the rows do
_MOST_ROUNDS = 10  # of joining neighbours into groups; a chain of states would need one for each state


@dataclass(frozen=True)
class _Groups:
    """The residuals and the coordinates of each group, a row for each."""

    residuals: Integers
    coordinates: Integers

    @staticmethod
    def of(design: Entries, weights: Entries, height: int, width: int) -> _Groups | None:
        """The sets that no slope or precision connects, if they are many and of one size."""
        label = np.arange(height + width)
        ends = np.array([np.append(design.rows, weights.rows), np.append(design.columns + height, weights.columns)])
        for _ in range(_MOST_ROUNDS):
            np.minimum.at(label, ends.ravel(), np.tile(label[ends].min(axis=0), 2))
        first, group = distinct(label)
        counts = [np.bincount(own, minlength=len(first)) for own in np.split(group, [height])]
        if (
            np.ptp(label[ends], axis=0).any()
            or np.ptp(counts, axis=1).any()
            or len(first) ** 2 < _LEAST_GROUPS * height
        ):
            return None
        return _Groups(*(np.argsort(own, kind="stable").reshape(len(first), -1) for own in np.split(group, [height])))

    def common(self, matrix: Entries, columns: Integers) -> Vector | None:
        """The dense block of a matrix that every group has, if they all have the same."""
        (count, height), width = self.residuals.shape, columns.shape[1]
        row, column = np.argsort(self.residuals.ravel())[matrix.rows], np.argsort(columns.ravel())[matrix.columns]
        if np.ptp(np.bincount(row // height, minlength=count)):
            return None
        cells = row % height * width + column % width
        entries = np.argsort(row * width + column % width, kind="stable").reshape(count, -1)
        if np.ptp(cells[entries], axis=0).any() or np.ptp(matrix.values.row_numbers[entries], axis=0).any():
            return None
        return Vector.placed(height * width, [(cells[entries[0]], matrix.values.take(entries[0]))])


class ReplicatedIntegral(GaussianIntegral):
    """A block of such groups."""

    how = "they are normal, in groups that differ only in their data"

    def __init__(self, block: GaussianBlock, views: list[NormalView]) -> None:
        super().__init__(block)
        self.views = views

    @staticmethod
    def within(derivations: Derivations, whole: Integral) -> ReplicatedIntegral | None:
        """The integral of a normal block's largest relations, if they form such groups."""
        if not isinstance(whole, GaussianIntegral) or whole.block.changes:
            return None
        largest = max(member.elements.size for member in whole.members)
        large = [member for member in whole.members if 2 * member.elements.size >= largest]
        linear = {f: found for f, found in exactly_normal(derivations).items() if f in large}
        views = list({view.factor: view for found in linear.values() for view in found.views}.values())
        if not views or any(type(view) is not NormalView for view in views):
            return None
        integral = ReplicatedIntegral(affordable_block(derivations, linear), views)
        return integral if integral._one_group(derivations.graph.lowering) else None

    def _one_group(self, lowering: Lowering) -> tuple[int, Vector, Vector, Vector] | None:
        """How many groups there are, their A and W, and rows with the same cross products as all their r."""
        quadratics = [view.quadratic(lowering) for view in self.views]
        residual = Vector.joined([own.residual for own in quadratics])
        firsts = np.cumsum([0, *(len(own.residual) for own in quadratics[:-1])])
        shifted = zip((own.weights for own in quadratics), firsts, strict=True)
        weights = Entries.joined([Entries(w.rows + first, w.columns + first, w.values) for w, first in shifted])
        design = self.block.design(residual)
        if not (groups := _Groups.of(design, weights, len(residual), self.block.size)):
            return None
        rest = at_zero(residual, [self.block.graph.inputs[member] for member in self.members])
        data, unknown = rest.offset[groups.residuals], rest - rest.offset
        a, w = groups.common(design, groups.coordinates), groups.common(weights, groups.residuals)
        if a is None or w is None or np.ptp(unknown.row_numbers[groups.residuals], axis=0).any():
            return None
        mean = (unknown.take(groups.residuals[0]) + data.mean(axis=0)).scaled(math.sqrt(len(data)))
        return len(data), a, w, Vector.joined([mean, Vector.constant(np.linalg.qr(data - data.mean(axis=0), "r"))])

    def at(self, graph: Graph, lowering: Lowering, label: str) -> Marginal:
        lowering = self._limits.applied(lowering)
        if not (found := self._one_group(lowering)):
            return super().at(graph, lowering, label)
        count, a, w, r = found
        m, times = math.isqrt(len(w)), partial(matrices, "matmul", 1)
        n, k = len(r) // m, len(a) // m
        wa, a_transposed = times((m, m, k), w, a), transposed(a, 1, m, k)
        q = times((k, m, k), a_transposed, wa)
        e = r - times(
            (n, k, m), times((n, k, k), times((n, m, k), r, wa), matrices("inverse", 1, (k,), q)), a_transposed
        )
        log_ratio = log_determinants(w, 1, m) - log_determinants(q, 1, k)
        log_density = (log_ratio.scaled(count) - sum_all(mul(times((n, m, m), e, w), e))).scaled(0.5)
        return Marginal(log_density, Update(self.nodes, self.block.given(lowering).draw(label)))
