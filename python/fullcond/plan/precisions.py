"""Precisions that a vague prior lets run further than a Gaussian marginal can be computed.

A prior such as dgamma(0.001, 0.001) on a variance, or dnorm(0, 1.0E-6) on its log, puts most of its mass where the
precision swamps all else in a Cholesky factor, or magnifies the rounding error of a residual. The marginal likelihood
tends to a limit there, and has reached it to many digits while it can still be computed. So past that point it is
evaluated at that point. The prior is not changed, and the whole tail keeps its mass.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fullcond.conditionals.gaussian_block import GaussianBlock
from fullcond.dataflow.elementwise import apply, log, mul
from fullcond.dataflow.jacobian import jacobian
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Node, Vector
from fullcond.distributions import LogNormal, Normal, SparseNormal
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Floats, join

_LOG_RANGE = math.log(1e290)  # of a precision, with room left for sums and products
_LOG_RESOLUTION = math.log(1e26)  # precision times y^2, at which rounding y adds some 1e-6 to the log density
_LOG_DOMINANCE = math.log(1e9)  # times all other information on the nodes; a Cholesky factor fails at 1e13
_FAR = 10.0  # from 0, for a node or its log
_MOST_DENSE = 1000  # columns of a design whose eigenvalues are worked out
# A prior is vague if the log of a precision has this density at 1e12. A uniform on (0, 1) for the sd has 5e-7.
_LOG_HUGE, _LOG_VAGUE = math.log(1e12), math.log(1e-5)


@dataclass(frozen=True)
class PowerLaw:
    """A normal factor whose log precision is `offset + power * u`, for a node u or a positive node exp(u)."""

    node: Factor
    child: Factor
    offset: Floats
    power: float

    @staticmethod
    def of(graph: Graph, child: Factor) -> PowerLaw | None:
        """The law of a factor whose precision depends on one unknown relation, which its residual does not read.

        For data, a label may also choose between that precision and a known one.
        """
        normal = child.distribution
        if isinstance(normal, LogNormal) and child.is_unknown:  # a block holds their logs
            normal = Normal(normal.mean, normal.precision)
        if not isinstance(normal, Normal | SparseNormal):
            return None
        inputs = graph.lowering.scalar(normal.precision, child.rows).inputs
        if not inputs:
            return None
        if len(inputs) == 2 and child.role is Role.OBSERVED:
            laws = (PowerLaw._given(graph, child, normal, end) for end in _at_ends_of_labels(graph, inputs))
            return next(filter(None, laws), None)
        return PowerLaw._given(graph, child, normal, graph.lowering)

    @staticmethod
    def _given(graph: Graph, child: Factor, normal: Normal | SparseNormal, lowering: Lowering) -> PowerLaw | None:
        inputs = lowering.scalar(normal.precision, child.rows).inputs
        node = next((factor for factor, unknown in graph.inputs.items() if inputs == {unknown}), None)
        if node is None or node.event or node.distribution.support.whole:
            return None
        if isinstance(normal, Normal) and graph.inputs[node] in lowering.scalar(normal.mean, child.rows).inputs:
            return None
        u = Input(f"coordinate of {node.variable.name}", node.elements.size)
        lowering = lowering.given({node: apply("exp", u.output) if graph.is_positive(node) else u.output})
        log_precision = log(lowering.scalar(normal.precision, child.rows))
        block = log_precision.single
        if block is None or block.node is not u or np.ptp(block.weights):
            return None
        return PowerLaw(node, child, log_precision.offset, float(block.weights[0]))

    def may_be_huge(self, graph: Graph, unit: float = 1.0) -> bool:
        """Whether the node's prior is vague enough to put real mass on precisions that are huge in this unit."""
        log_huge = _LOG_HUGE - 2 * math.log(unit)
        u = float(np.clip((log_huge - self.offset.mean()) / self.power, -_LOG_RANGE, _LOG_RANGE))
        value, log_jacobian = (math.exp(u), u) if graph.is_positive(self.node) else (u, 0.0)
        there = graph.lowering.given({self.node: Vector.constant(value, self.node.elements.size)})
        prior = there.scalar(self.node.log_density, self.node.rows)
        return not prior.blocks and prior.offset.max() + log_jacobian - math.log(abs(self.power)) > _LOG_VAGUE


def may_be_huge(graph: Graph, child: Factor, precisions: Vector) -> bool:
    """Whether some node's prior lets precisions of any form be huge. Far out, its effect is a power law."""
    read = [factor for factor, node in graph.inputs.items() if node in precisions.inputs]
    middling = graph.lowering.given({factor: Vector.constant(0.5, factor.elements.size) for factor in read})

    def log_precision(node: Factor, u: float) -> float:
        value = Vector.constant(math.exp(u) if graph.is_positive(node) else u, node.elements.size)
        return float(log(graph.valued(precisions, middling.given({node: value}))).offset.max())

    scales = [factor for factor in read if not factor.event and not factor.distribution.support.whole]
    for node, far in product(scales, (-_FAR, _FAR)):
        level = log_precision(node, far)
        power = log_precision(node, far + 1) - level
        law = PowerLaw(node, child, np.array([level - power * far]), power)
        if 0 < power * far < math.inf and law.may_be_huge(graph):
            return True
    return False


def _at_ends_of_labels(graph: Graph, inputs: frozenset[Node]) -> Iterator[Lowering]:
    """The model with each finite discrete relation among these at its least value, and at its greatest."""
    for factor, node in graph.inputs.items():
        if node in inputs and factor.distribution.support.whole and np.isfinite(node.bounds).all():
            yield from (graph.lowering.given({factor: Vector.constant(end, node.size)}) for end in node.bounds)


class PrecisionLimits:
    """The nodes that may take a block's precisions out of range. With `may_vanish`, that includes down to 0."""

    def __init__(self, block: GaussianBlock, may_vanish: bool) -> None:
        self.block, self.graph = block, block.graph
        factors = [view.factor for view in block.views]
        laws = list(filter(None, (PowerLaw.of(self.graph, factor) for factor in factors)))
        self._huge, self._vanishing = list[list[PowerLaw]](), list[list[PowerLaw]]()
        units = {1.0, max(1.0, _largest_value(self.graph, [f for f in factors if f.role is Role.OBSERVED]))}
        for node in dict.fromkeys(law.node for law in laws):
            own = [law for law in laws if law.node is node]
            distinct = {(law.power, law.offset.mean()): law for law in own}.values()
            is_huge = any(law.may_be_huge(self.graph, unit) for law in distinct for unit in units)
            if not (is_huge or may_vanish) or len({(law.power, law.child.role) for law in own}) > 1:
                continue
            unknown = self.graph.inputs[node]
            if sum(unknown in self.graph.log_density([factor]).inputs for factor in factors) == len(own):
                self._huge += [own] * is_huge
                self._vanishing += [own] * may_vanish
        self._huge.sort(key=lambda own: -self.graph.position[own[0].child])  # a limit depends on those below it

    @property
    def has_upper(self) -> bool:
        """Whether some precision is held below a limit."""
        return bool(self._huge)

    def applied(self, lowering: Lowering) -> Lowering:
        """The same values, but for those nodes, which stop where the marginal has reached its limit."""
        for laws in self._vanishing:
            least = Vector.constant(-_LOG_RANGE - min(law.offset.min() for law in laws))
            lowering = self._stopped(lowering, laws[0], least, is_upper=False)
        effective = lowering  # with no precision above the information that it can pass on to the next level up
        for laws in self._huge:
            most = self._log_largest(effective, [law.child for law in laws]) - min(law.offset.min() for law in laws)
            lowering = self._stopped(lowering, laws[0], most, is_upper=True)
            passed_on = most if laws[0].child.role is Role.OBSERVED else most - _LOG_DOMINANCE
            effective = self._stopped(effective, laws[0], passed_on, is_upper=True)
        return lowering

    def _stopped(self, lowering: Lowering, law: PowerLaw, limit: Vector, is_upper: bool) -> Lowering:
        """Keep `power * u` on one side of the limit."""
        value, is_positive = lowering.values[law.node], self.graph.is_positive(law.node)
        side = "min" if is_upper == (law.power > 0) else "max"
        u = apply(side, log(value) if is_positive else value, limit.scaled(1 / law.power))
        return lowering.given({law.node: apply("exp", u) if is_positive else u})

    def _log_largest(self, lowering: Lowering, children: list[Factor]) -> Vector:
        """The log of a precision for these factors that is as good as infinite."""
        if children[0].role is not Role.OBSERVED:
            return self._log_dominant(lowering, children, children)
        size = _largest_value(self.graph, children)
        resolved = Vector.constant(min(_LOG_RESOLUTION - 2 * math.log(size or 1), _LOG_RANGE))
        if not (least := self._least_eigenvalue(children)):
            return resolved
        return apply("min", resolved, self._log_dominant(lowering, children, self.block.members) - math.log(least))

    def _log_dominant(self, lowering: Lowering, children: list[Factor], members: Sequence[Factor]) -> Vector:
        information = self._information(lowering, children, members)
        return apply("ifelse", apply("lt", 0.0, information), log(information) + _LOG_DOMINANCE, _LOG_RANGE)

    def _least_eigenvalue(self, data: list[Factor]) -> float:
        """That of X X', if the data have fewer rows than their known design X has columns; otherwise 0.

        The block can then fit them exactly, so the marginal has a limit, which is reached while X' X is still usable.
        """
        quadratic, *others = self.block.quadratics(
            self.graph.lowering, [v for v in self.block.views if v.factor in data]
        )
        residual = quadratic.residual
        if others or not len(residual) < self.block.size <= _MOST_DENSE:
            return 0.0
        design = self.block.design(residual)
        if design.values.blocks or len(design.rows) <= len(residual):
            return 0.0
        dense = np.zeros((len(residual), self.block.size))
        np.add.at(dense, (design.rows, design.columns), design.values.offset)
        values = np.linalg.eigvalsh(dense @ dense.T)
        return float(values[0]) if values[0] > 1e-9 * values[-1] else 0.0

    def _information(self, lowering: Lowering, children: list[Factor], members: Sequence[Factor]) -> Vector:
        """What the other factors add to the diagonal of the block's precision matrix at these members, in total."""
        total = Vector.constant(0.0)
        for quadratic in self.block.quadratics(lowering, [v for v in self.block.views if v.factor not in children]):
            diagonal = np.flatnonzero(quadratic.weights.rows == quadratic.weights.columns)
            for member in members:
                slopes = jacobian(quadratic.residual, self.block.inputs[member])
                entry, row = join(slopes.rows, quadratic.weights.rows[diagonal])
                squares = apply("square", slopes.values.take(entry))
                total += sum_all(mul(squares, quadratic.weights.values.take(diagonal[row])))
        return total


def _largest_value(graph: Graph, data: Sequence[Factor]) -> float:
    """The largest absolute value in these observed factors."""
    return max((np.abs(graph.lowering.flat(f.value, f.rows).vector.offset).max() for f in data), default=0.0)
