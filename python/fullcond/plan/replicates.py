"""Normal nodes in many independent groups that differ only in their data, as the scores of a factor model do.

Group i has residuals r[i] + A x[i] with precision W, and only r[i] depends on i. With Q = A' W A, integrating out x[i]
leaves

    sqrt(det W / det Q) exp(-e[i]' W e[i] / 2),    where e[i] = r[i] - A inverse(Q) A' W r[i].

The sum of the exponents depends on the data only through their mean and their cross products. So a few rows stand in
for all the groups, and the marginal costs the same however many there are. Nodes that the groups share, such as
intercepts, affect only the mean, and are integrated out with it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.dataflow.elementwise import mul
from fullcond.dataflow.jacobian import Entries, at_zero
from fullcond.dataflow.matrices import log_determinants, matrices, transposed
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.indexing import Flags, Integers, distinct
from fullcond.plan.blocks import exactly_normal
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import GaussianIntegral, Integral, Marginal

_LEAST_GROUPS = 4  # for each residual of a group; with fewer, the dense matrices cost more than the rows do
_MOST_ROUNDS = 10  # of joining neighbours into groups; a chain of states would need one for each state


@dataclass(frozen=True)
class _Residuals:
    """Residuals r + A x with precision W."""

    r: Vector
    a: Entries
    w: Entries

    def stacked(self, other: _Residuals) -> _Residuals:
        """These residuals and then the other's, on the same coordinates."""
        down = len(self.r)
        a = Entries(other.a.rows + down, other.a.columns, other.a.values)
        w = Entries(other.w.rows + down, other.w.columns + down, other.w.values)
        r = Vector.joined([self.r, other.r])
        return _Residuals(r, Entries.joined([self.a, a]), Entries.joined([self.w, w]))

    def log_marginal(self, count: int, rows: Vector) -> Vector:
        """For so many groups, whose r have the same cross products as these rows."""
        m, times = len(self.r), partial(matrices, "matmul", 1)
        first, column = distinct(self.a.columns)  # only the coordinates that appear
        n, k = len(rows) // m, len(first)
        a = Vector.placed(m * k, [(self.a.rows * k + column, self.a.values)])
        w = Vector.placed(m * m, [(self.w.rows * m + self.w.columns, self.w.values)])
        wa, a_transposed = times((m, m, k), w, a), transposed(a, 1, m, k)
        q = times((k, m, k), a_transposed, wa)
        x = times((n, k, k), times((n, m, k), rows, wa), matrices("inverse", 1, (k,), q))
        e = rows - times((n, k, m), x, a_transposed)
        log_ratio = log_determinants(w, 1, m) - log_determinants(q, 1, k)
        return (log_ratio.scaled(count) - sum_all(mul(times((n, m, m), e, w), e))).scaled(0.5)


class ReplicatedIntegral(GaussianIntegral):
    """A block whose `large` relations form such groups."""

    how = "they are normal, in groups that differ only in their data"

    def __init__(self, block: GaussianBlock, views: list[NormalView], large: Flags) -> None:
        super().__init__(block)
        self.views, self.is_grouped = views, np.repeat(large, np.diff(block.first))  # for each coordinate

    @staticmethod
    def instead_of(derivations: Derivations, whole: Integral) -> ReplicatedIntegral | None:
        """The same integral in this form, if it has it."""
        if not isinstance(whole, GaussianIntegral) or whole.block.changes or whole.block.size != whole.size:
            return None
        linear, sizes = exactly_normal(derivations), np.diff(whole.block.first)
        views = list({view.factor: view for found in linear.values() for view in found.views}.values())
        if set(linear) != set(whole.members) or any(type(view) is not NormalView for view in views):
            return None
        integral = ReplicatedIntegral(whole.block, views, 2 * sizes >= sizes.max())
        return integral if integral._log_marginal(derivations.graph.lowering) else None

    def at(self, graph: Graph, lowering: Lowering, label: str) -> Marginal:
        by_rows, pooled = super().at(graph, lowering, label), self._log_marginal(self.limits.applied(lowering))
        return Marginal(pooled, by_rows.redraw) if pooled else by_rows

    def _log_marginal(self, lowering: Lowering) -> Vector | None:
        parts = [self._residuals(view, lowering) for view in self.views]
        grouped = reduce(_Residuals.stacked, [part for part in parts if self.is_grouped[part.a.columns].any()])
        others = [part for part in parts if not self.is_grouped[part.a.columns].any()]
        rows = _rows_of_groups(grouped, self.is_grouped)
        if rows is None or len(rows) < _LEAST_GROUPS * (rows.shape[1] + sum(len(part.r) for part in others)):
            return None
        if not (one := _common(grouped, rows, self.is_grouped)):
            return None
        data, root, is_own = grouped.r.offset[rows], math.sqrt(len(rows)), self.is_grouped[one.a.columns]
        scatter = Vector.constant(np.linalg.qr(data - data.mean(axis=0), "r"))
        spread = replace(one, a=_some(one.a, is_own)).log_marginal(len(rows) - 1, scatter)
        slopes = replace(one.a, values=one.a.values.scaled(np.where(is_own, 1.0, root)))
        mean = reduce(_Residuals.stacked, others, replace(one, r=(one.r + data.mean(axis=0)).scaled(root), a=slopes))
        return spread + mean.log_marginal(1, mean.r)

    def _residuals(self, view: NormalView, lowering: Lowering) -> _Residuals:
        quadratic, inputs = view.quadratic(lowering), [self.block.graph.inputs[member] for member in self.members]
        design = self.block.design(quadratic.residual)
        return _Residuals(at_zero(quadratic.residual, inputs), design, quadratic.weights)


def _some(matrix: Entries, is_kept: Flags) -> Entries:
    kept = np.flatnonzero(is_kept)
    return Entries(matrix.rows[kept], matrix.columns[kept], matrix.values.take(kept))


def _rows_of_groups(whole: _Residuals, is_grouped: Flags) -> Integers | None:
    """A row for each set of residuals that no precision or grouped coordinate joins to others, if all have one size."""
    height, a = len(whole.r), _some(whole.a, is_grouped[whole.a.columns])
    label = np.arange(height + len(is_grouped))
    ends = np.array([np.append(a.rows, whole.w.rows), np.append(a.columns + height, whole.w.columns)])
    for _ in range(_MOST_ROUNDS):
        np.minimum.at(label, ends.ravel(), np.tile(label[ends].min(axis=0), 2))
    first, group = distinct(label[:height])
    if np.ptp(label[ends], axis=0).any() or np.ptp(np.bincount(group)):
        return None
    return np.argsort(group, kind="stable").reshape(len(first), -1)


def _common(whole: _Residuals, rows: Integers, is_grouped: Flags) -> _Residuals | None:
    """The first group, less its data, if all the others are like it."""
    group, place = np.divmod(np.argsort(rows.ravel()), rows.shape[1])
    # Each group's own coordinates are given the numbers of the first group's, in order.
    owner, own = np.zeros(len(is_grouped), np.int64), np.flatnonzero(is_grouped)
    owner[whole.a.columns] = group[whole.a.rows]
    if np.ptp(np.bincount(owner[own], minlength=len(rows))):
        return None
    like, by_group = np.arange(len(is_grouped)), own[np.argsort(owner[own], kind="stable")].reshape(len(rows), -1)
    like[by_group] = by_group[0]

    def shared(matrix: Entries, columns: Integers) -> Entries | None:
        if np.ptp(np.bincount(group[matrix.rows], minlength=len(rows))):
            return None
        entries = np.lexsort((columns, place[matrix.rows], group[matrix.rows])).reshape(len(rows), -1)
        if np.ptp(np.array([place[matrix.rows], columns, matrix.values.row_numbers])[:, entries], axis=1).any():
            return None
        return Entries(place[matrix.rows[entries[0]]], columns[entries[0]], matrix.values.take(entries[0]))

    a, w = shared(whole.a, like[whole.a.columns]), shared(whole.w, place[whole.w.columns])
    unknown = whole.r - whole.r.offset
    if not a or not w or np.ptp(unknown.row_numbers[rows], axis=0).any():
        return None
    return _Residuals(unknown.take(rows[0]), a, w)
