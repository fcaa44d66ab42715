"""Moves for a gamma node with so small a shape that much of it underflows, as half of dgamma(0.001, 0.001) does.

The smallest float is an atom: it stands for every value below it. So near 0, the density of u = log x is proportional
to exp(shape u), provided that the children cannot tell such values apart. A move that finds the node at the atom first
draws the log that the float has lost from that conditional,

    u = log(smallest float) - Exponential(rate = shape)

which is a Gibbs step. Starting from the edge of the atom instead would leave it too often. Children may tell such
values apart after all, as by a tiny power. So a move that ends in the atom keeps its depth for the next, in the last
digits of a float just below the smallest normal one.

That tail is thousands of units long, beside a mode that is about one unit wide. So that one move can suit both, its
coordinate w is u itself above a knee k, and w = k - log(1 + k - u) below. The knee is far enough down that a ridge
between the logs of two nodes, as when only their product is known, stays straight.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.dataflow.elementwise import Random, apply, log, mul
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Gamma, Normal, SparseNormal
from fullcond.distributions.domains.intervals import TINY
from fullcond.distributions.observable import Observable
from fullcond.graph.blanket import Blanket
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Floats
from fullcond.plan.step import Nodes
from fullcond.plan.transforms import Placed, Unconstrained

HUGE = 1e300  # stands for every larger value of a censored node, with room left to sum the draws
_SMALL_SHAPE = 0.03  # above this, under 1e-9 of a gamma distribution is below the smallest float
_KNEE = -35.0
_LEAST_POWER, _MOST_POWER = 0.25, 1e9  # one normal child gives its precision the power 1/2
_DEEPEST = 128  # shape times depth, that would be kept as 0; half of that is never reached


@dataclass(frozen=True, eq=False)
class WithAtom(Unconstrained):
    """Coordinates for gamma nodes that go on below the smallest float."""

    shapes: Floats
    label: str  # keeps this step's draws apart from those of others that move the same nodes

    @property
    def remark(self) -> str:
        return f"Values of {self.nodes} that are too near 0 for a float keep their probability."

    def place(self, position: Vector, lowering: Lowering) -> Placed:
        log_slope = apply("max", -position + _KNEE, 0.0)
        u = position + log_slope + 1.0 - apply("exp", log_slope)
        placed, shortfall = super().place(u, lowering), (-u + math.log(TINY)).scaled(self.shapes / _DEEPEST)
        stored = mul(placed.stored, -apply("min", apply("max", shortfall, 0.0), 0.5) + 1.0)
        return Placed(placed.value, stored, placed.log_weight + log_slope)

    def of_state(self, lowering: Lowering) -> Vector:
        x = lowering.flat(self.nodes.factor.target, self.nodes.rows).vector
        uniform = Random("random_uniform", f"{self.label} {self.nodes} atom", self.size, []).output
        shortfall = (-apply("min", x, TINY).scaled(1 / TINY) + 1.0).written()
        below = apply("ifelse", apply("eq", x, TINY), -log(uniform), shortfall.scaled(_DEEPEST))
        u = super().of_state(lowering) - below.scaled(1 / self.shapes)
        depth = apply("max", -u + _KNEE, 0.0)
        return apply("max", u, _KNEE) - log(depth + 1.0)


def small_shapes(graph: Graph, factor: Factor) -> Floats | None:
    """The shapes of a gamma prior, if they are known and any is small enough for its values to underflow."""
    if not isinstance(factor.distribution, Gamma):
        return None
    shape = graph.lowering.scalar(factor.distribution.shape, factor.rows)
    return shape.offset if not shape.blocks and shape.offset.min() < _SMALL_SHAPE else None


def as_stored(graph: Graph, lowering: Lowering, child: Factor) -> Lowering:
    """Proposed values, with the atom for a parent of the child that underflowed: 0 is no shape or rate to draw with."""
    moved = (f for f, unknown in graph.inputs.items() if lowering.values[f].key != unknown.output.key)
    vague = [f for f in moved if small_shapes(graph, f) is not None]
    parents = graph.log_density([child]).inputs if vague else frozenset()
    small = {f: apply("max", lowering.values[f], TINY) for f in vague if graph.inputs[f] in parents}
    return lowering.given(small) if small else lowering


def coordinates_of(nodes: Nodes, blanket: Blanket, label: str, may_vanish: bool = False) -> Unconstrained:
    """The nodes' coordinates, with an atom if the posterior may have mass where they underflow.

    Most have none there, because of their data. Nor has the precision of normal effects, unless it `may_vanish` because
    they can be switched off.
    """
    shapes = small_shapes(blanket.graph, nodes.factor)
    if shapes is None:
        return Unconstrained(nodes)
    for child in blanket.influence.children:
        are_effects = isinstance(child.distribution, Normal | SparseNormal) and not may_vanish
        is_pinned = child.role is Role.OBSERVED or (are_effects and not is_censored(blanket.graph, child))
        if is_pinned and _rules_out_zero(blanket.graph, nodes.factor, child):
            return Unconstrained(nodes)
    return WithAtom(nodes, shapes[nodes.members], label)


def is_censored(graph: Graph, factor: Factor) -> bool:
    """Whether the data only put bounds on these nodes."""
    return all(isinstance(child.distribution, Observable) for child in Blanket(graph, factor).influence.children)


def _rules_out_zero(graph: Graph, factor: Factor, child: Factor) -> bool:
    """Whether the child's density falls as a power of the nodes near 0, with the other unknowns at 1/2.

    A steeper fall, as with a variance, may vanish at other values of those unknowns. So may any, if one is discrete.
    Nor is 0 ruled out if the data are almost certain when those unknowns are near 0 too, as counts of 0 can be.
    """
    inputs, size = graph.log_density([child]).inputs, factor.elements.size
    others = [f for f, node in graph.inputs.items() if node in inputs and f is not factor]
    if any(graph.inputs[f].discrete for f in others):
        return False

    def log_density(own: float, other: float) -> float:
        values = {f: Vector.constant(other if graph.is_positive(f) else 0.5, f.elements.size) for f in others}
        lowering = graph.lowering.given({**values, factor: Vector.constant(own, size)})
        return float(graph.log_density([child], lowering).offset.item())

    power = (log_density(1e-50, 0.5) - log_density(1e-100, 0.5)) / (size * math.log(1e50))
    return _LEAST_POWER < power < _MOST_POWER and not (others and log_density(1e-100, 1e-6) > -1)
