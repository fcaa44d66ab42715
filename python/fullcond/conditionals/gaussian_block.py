"""Many normal nodes at once: the normal-normal update with matrices in place of numbers.

Stack the nodes in a vector x. Every normal factor that involves them, their own priors included, has a residual
r = r0 + A x and a precision W, and so contributes exp(-r' W r / 2). Their product is proportional to
exp(-x' Q x / 2 + b' x), with

    Q = sum A' W A        b = -sum A' W r0

so x | rest ~ Normal(inverse(Q) b, precision Q). Q is sparse, because each factor involves few nodes. With Q = L L'
and z standard normal, inverse(L') (inverse(L) b + z) is a draw (Rue and Held 2005, algorithm 2.5).

For one node these are `NormalNormal`'s precision and shift; tests/conditionals/test_block_and_pairs.py compares them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.conditionals.basis import Basis
from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.substitutions import Substitution, in_new_variables, substituted
from fullcond.dataflow.cross_products import CrossProducts, TooLargeError
from fullcond.dataflow.elementwise import Random, factored, log, mul, nan_beyond
from fullcond.dataflow.jacobian import Entries, NonlinearError, at_zero, jacobian
from fullcond.dataflow.structured import Sparse, rewired
from fullcond.dataflow.substitution import arithmetic_cost
from fullcond.dataflow.sums import fewer_rows, segment_sum, sum_all, summed_at
from fullcond.dataflow.vector import Block, Copy, Node, Piece, Vector
from fullcond.distributions import MultivariateNormal, Normal, SparseNormal
from fullcond.expr.formula import Quantity
from fullcond.extension import HAS_RUST, require_rust
from fullcond.graph.graph import MANY_ROWS, Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Relation
from fullcond.indexing import Integers, join, spread, starts_of

if HAS_RUST:
    from fullcond import _kernels

_LARGEST_DISTANCE = 1e9  # squared standard deviations


@dataclass(frozen=True)
class Quadratic:
    """A factor of the form exp(-r' W r / 2 + pull' r), times a function of the unknowns in `rest` and in W."""

    residual: Vector
    weights: Entries
    pull: Vector | None = None
    rest: frozenset[Node] = frozenset()

    @property
    def outside_residual(self) -> frozenset[Node]:
        """The unknowns in which the factor is not normal."""
        return self.weights.values.inputs | self.rest


def _with_single_rows_joined(quadratics: Sequence[Quadratic]) -> list[Quadratic]:
    """The same product of factors, with all those of one row as one, since each costs as much as a plate."""
    singles, others = list[Quadratic](), list[Quadratic]()
    for each in quadratics:
        (singles if len(each.residual) == len(each.weights.values) == 1 and each.pull is None else others).append(each)
    if len(singles) < 2:
        return list(quadratics)
    residual = Vector.joined([each.residual for each in singles])
    weights = Entries.diagonal(Vector.joined([each.weights.values for each in singles]))
    return [*others, Quadratic(residual, weights, rest=frozenset().union(*(each.rest for each in singles)))]


class NormalView:
    """Shows a factor as a `Quadratic`. Augmentation makes other factors look normal by subclassing this."""

    def __init__(self, factor: Factor, normal: Normal | MultivariateNormal, value: Quantity | None = None) -> None:
        self.factor, self.normal, self.value = factor, normal, factor.value if value is None else value

    @staticmethod
    def of(factor: Factor) -> NormalView | None:
        """The view of a factor whose distribution is normal, or None for any other."""
        if isinstance(factor.distribution, SparseNormal):
            return _Squares(factor, factor.distribution)
        for form in forms(factor.distribution):
            if isinstance(form, Normal | MultivariateNormal):
                return NormalView(factor, form)
        return None

    def drawn(self, lowering: Lowering, label: str) -> NormalView:
        """The view with any extra variables that it needs drawn from their conditionals."""
        return self

    def pooled(self, graph: Graph) -> NormalView:
        """Reduce a factor with many rows to a few that have the same sum of squares, if that is possible."""
        if (
            self.factor.event
            or self.factor.rows.size <= MANY_ROWS
            or (quadratic := self.quadratic(graph.lowering)).pull
        ):
            return self
        multiples, shared = factored(quadratic.weights.values)
        if max(arithmetic_cost(quadratic.residual), arithmetic_cost(shared)) == np.inf or (multiples <= 0).any():
            return self
        found = fewer_rows(quadratic.residual.scaled(np.sqrt(multiples)), shared.row_numbers)
        return self if found is None else _Pooled(self.factor, graph, found[0], shared.take(found[1]))

    def residual(self, lowering: Lowering) -> Vector:
        mean, value = (lowering.flat(part, self.factor.rows).vector for part in (self.normal.mean, self.value))
        return mean - value

    def quadratic(self, lowering: Lowering) -> Quadratic:
        size = self.factor.elements[0].size
        precision = lowering.flat(self.normal.precision, self.factor.rows).vector
        if size == 1:
            return Quadratic(self.residual(lowering), Entries.diagonal(precision))
        node, row, column = np.indices((self.factor.rows.size, size, size)).reshape(3, -1)
        present = np.flatnonzero(~precision.known | (precision.offset != 0) | (row == column))  # most may be 0
        weights = Entries((node * size + row)[present], (node * size + column)[present], precision.take(present))
        return Quadratic(self.residual(lowering), weights)


class _Squares(NormalView):
    """A sparse normal prior, such as a random walk or a CAR, as a weighted sum of squared differences."""

    def __init__(self, factor: Factor, normal: SparseNormal) -> None:
        self.factor, squares = factor, normal.squares(factor.value)
        self._parts = [vector for _, vector in squares], [normal.precision * weights for weights, _ in squares]

    def quadratic(self, lowering: Lowering) -> Quadratic:
        rows = self.factor.rows
        residual, weights = (Vector.joined([lowering.flat(p, rows).vector for p in parts]) for parts in self._parts)
        return Quadratic(residual, Entries.diagonal(weights))


class _Pooled(NormalView):
    """Rows that share a precision and their unknowns, replaced by a few with the same sum of squares."""

    def __init__(self, factor: Factor, graph: Graph, residual: Vector, precision: Vector) -> None:
        self.factor, self.graph, self._parts = factor, graph, (residual, precision)

    def quadratic(self, lowering: Lowering) -> Quadratic:
        residual, precision = (self.graph.valued(part, lowering) for part in self._parts)
        return Quadratic(residual, Entries.diagonal(precision))


class GaussianBlock:
    """The normal nodes that are drawn together, with Q's pattern of entries and the order of factorisation.

    Its variables x are the members' values, except where one of the `changes` puts others in their place.
    """

    def __init__(
        self,
        graph: Graph,
        members: Sequence[Factor],
        views: Sequence[NormalView],
        most_flops: float,
        changes: Sequence[Substitution] = (),
    ) -> None:
        require_rust("Integrating out a block of normal nodes")
        self.graph, self.members, self.views = graph, members, [view.pooled(graph) for view in views]
        self.changes = {change.member: change for change in changes}
        self.first = starts_of(np.array([member.elements.size for member in members]))
        self.basis = Basis(members)
        self.size = self.basis.size
        self.inputs = {m: self.changes[m].unknown if m in self.changes else graph.inputs[m] for m in members}
        self._first_of: dict[Node, int] = {self.inputs[m]: int(self.first[k]) for k, m in enumerate(members)}
        cells = [np.tile(np.arange(self.size), (2, 1))]
        for quadratic in self.quadratics(graph.lowering, self.views):
            cells.append(CrossProducts(self.design(quadratic.residual), quadratic.weights).pattern)
        rows, columns = np.concatenate(cells, axis=1)
        analysis = _kernels.analyse(self.size, rows, columns, most_flops)
        if analysis is None:
            raise TooLargeError
        order, self.starts, self.rows, _ = analysis
        self.pivot = np.argsort(order)  # each coordinate's place in the order of factorisation

    def design(self, residual: Vector) -> Entries:
        """The matrix A of a residual r = r0 + A x, with a column for each coordinate of the block."""
        reading: dict[Node, list[Block]] = {}
        for block in residual.blocks:
            for node in filter(self._first_of.__contains__, block.node.inputs):
                reading.setdefault(node, []).append(block)
        involved = sorted(reading, key=self._first_of.__getitem__)
        parts = ((jacobian(Vector(residual.offset, reading[node]), node), self._first_of[node]) for node in involved)
        return self.basis.design(Entries.joined([Entries(a.rows, a.columns + first, a.values) for a, first in parts]))

    def split(self, vector: Vector) -> dict[Relation, Vector]:
        return {member: vector.take(np.arange(*self.first[k : k + 2])) for k, member in enumerate(self.members)}

    def quadratics(self, lowering: Lowering, views: Sequence[NormalView]) -> list[Quadratic]:
        """The factors as functions of x, for which `inputs` stand."""
        lowering = in_new_variables(lowering, self.changes.values())
        return _with_single_rows_joined([view.quadratic(lowering) for view in views])

    def variables(self, lowering: Lowering) -> Vector:
        """The x of the members' values."""
        changes = self.changes
        return Vector.joined(
            [changes[m].variables(lowering) if m in changes else lowering.values[m] for m in self.members]
        )

    def values(self, lowering: Lowering, x: Vector) -> Vector:
        """The members' values at x, to be stored."""
        if not (changes := self.changes):
            return x
        u = self.split(x)
        there, _ = substituted(lowering.given(u), changes.values())
        new = lowering.given({member: there.values[member] for member in self.members})
        return Vector.joined([changes[m].stored(new, u[m]) if m in changes else u[m] for m in self.members])

    def log_joint(self, lowering: Lowering, x: Vector) -> Vector:
        """The log density at x of all the factors that it appears in."""
        there, log_jacobian = substituted(lowering.given(self.split(x)), self.changes.values())
        return self.graph.log_density([view.factor for view in self.views], there) + log_jacobian

    def given(
        self, lowering: Lowering, from_present: bool = False, views: Sequence[NormalView] = ()
    ) -> GaussianConditional:
        """Compute Q and b given the other nodes. `from_present` measures x from its present value, not from 0."""
        # A step from the present values has smaller numbers.
        around = self.variables(lowering) if from_present else Vector.constant(0.0, int(self.first[-1]))
        present: dict[Node, Node] = {self.inputs[m]: Copy(self.split(around)[m]) for m in self.changes}
        cells = spread(np.diff(self.starts))[0] * self.size + self.rows
        precision, shift = list[Piece](), list[Piece]()
        for quadratic in self.quadratics(lowering, views or self.views):
            if not (quadratic.pull or quadratic.outside_residual.isdisjoint(self._first_of)):  # extra variables read x
                raise NonlinearError
            design, weights = self.design(quadratic.residual), quadratic.weights
            pivots = self.pivot[design.columns]

            filled, sums = CrossProducts(Entries(design.rows, pivots, design.values), weights).entries(self.size)
            if from_present and quadratic.pull is None:
                rest = rewired(quadratic.residual, present)
            else:
                rest = at_zero(quadratic.residual, self._first_of)
                if from_present:  # a linear predictor has no data to cancel, so Q x can spare a pass over the rows
                    sums = sums.written()
                    shift += self._times(filled, sums, -around)
            precision.append((np.searchsorted(cells, filled), sums))

            entry, middle = join(design.rows, weights.rows)
            pulls = mul(weights.values.take(middle), mul(design.values.take(entry), rest.take(weights.columns[middle])))
            shift.append(summed_at(pivots[entry], -pulls))
            if quadratic.pull is not None:
                shift.append(summed_at(pivots, mul(design.values, quadratic.pull.take(design.rows))))
        return GaussianConditional(self, Vector.placed(len(cells), precision), Vector.placed(self.size, shift), around)

    def _times(self, cells: Integers, values: Vector, x: Vector) -> list[Piece]:
        """A symmetric matrix times x, in the order of the pivots, from these cells of its lower triangle."""
        u = self.basis.coordinates(x).take(np.argsort(self.pivot))
        column, row = np.divmod(cells, self.size)
        return [(row, mul(values, u.take(column))), (column, mul(values, u.take(row)).scaled(row != column))]


@dataclass(frozen=True)
class GaussianConditional:
    """The block's conditional, Normal(inverse(Q) b, precision Q). `factor` is L, the Cholesky factor of Q."""

    block: GaussianBlock
    precision: Vector  # Q's lower triangle, on the pattern of L
    shift: Vector  # b - Q around, in the order of the pivots
    around: Vector  # the point from which x is measured

    def _sparse(self, function: str, *operands: Vector) -> Vector:
        return Sparse(function, self.block.starts, self.block.rows, *operands).output

    @cached_property
    def factor(self) -> Vector:
        return self._sparse("factor", self.precision)

    @cached_property
    def _whitened_mean(self) -> Vector:
        return self._sparse("solve", self.factor, self.shift)

    def unwhitened(self, noise: Vector | float) -> Vector:
        """The mean plus inverse(L') noise."""
        step = self._sparse("solve_transposed", self.factor, self._whitened_mean + noise).take(self.block.pivot)
        return self.around + self.block.basis.elements(step)

    def whitened(self, values: Vector) -> Vector:
        """The noise from which `unwhitened` makes these values."""
        block, column = self.block, spread(np.diff(self.block.starts))[0]
        step = block.basis.coordinates(values - self.around).take(np.argsort(block.pivot)[block.rows])
        return segment_sum(mul(self.factor, step), column, block.size) - self._whitened_mean

    @property
    def mean(self) -> Vector:
        return self.unwhitened(0.0)

    def draw(self, label: str) -> Vector:
        return self.unwhitened(Random("random_normal", label, self.block.size, []).output)

    @property
    def log_density_at_mean(self) -> Vector:
        """log det(Q) / 2, up to a constant."""
        return sum_all(log(self.factor.take(self.block.starts[:-1])))

    @property
    def log_density_around(self) -> Vector:
        """The log density at `around`. Far from the mean, where rounding would make it wrong, it is NaN."""
        distance = sum_all(mul(self._whitened_mean, self._whitened_mean))
        return self.log_density_at_mean - distance.scaled(0.5) + nan_beyond(distance, _LARGEST_DISTANCE)

    @property
    def tangent(self) -> Vector:
        """A linear function of Q with the gradient of log det(Q) / 2, since d log det Q = trace(inverse(Q) dQ)."""
        share = np.ones(len(self.precision))
        share[self.block.starts[:-1]] = 0.5  # an entry off the diagonal stands for two
        covariance = Copy(self._sparse("selected_inverse", self.factor), held=True).output
        return sum_all(mul(covariance, self.precision).scaled(share))
