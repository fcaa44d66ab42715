"""A proof that a posterior is log-concave, and so has one mode and light tails.

The rules are those of disciplined convex programming (Grant, Boyd and Ye 2006): a sum of concave terms is concave, and
so is a concave function of an affine one, or an increasing one of a concave one.
"""

from __future__ import annotations

from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import Copy, Input, Node, Vector
from fullcond.graph.relations import Factor
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations

_CONVEX, _CONCAVE = 1, -1
_CURVATURES = dict.fromkeys(("exp", "softplus", "square", "abs"), _CONVEX) | {"log": _CONCAVE, "log_phi": _CONCAVE}
_INCREASING = {"exp", "softplus", "log", "log_phi"}


def is_log_concave(derivations: Derivations) -> bool:
    """Whether the rules prove it of these unknowns, such as the coefficients of a generalised linear model."""
    graph = derivations.graph
    if not all(_has_fixed_interval(derivations, factor) for factor in derivations.latent):
        return False
    factors = dict.fromkeys(factor for latent in derivations.latent for factor in derivations.touched_by(latent))
    return all(_is_curved(graph.log_density([factor]), _CONCAVE) for factor in factors)


def is_log_concave_at(derivations: Derivations, factor: Factor, state: Floats) -> bool:
    """Whether they prove it of one relation's full conditional, with the other unknowns as they are in a state."""
    graph = derivations.graph
    others = {other: Vector(state[where]) for other, where in Layout(graph).slices.items() if other is not factor}
    return _is_curved(graph.log_density(derivations.touched_by(factor), graph.lowering.given(others)), _CONCAVE)


def _has_fixed_interval(derivations: Derivations, factor: Factor) -> bool:
    """Whether the nodes are continuous, and lie in a box, which is a convex set."""
    support, lowering = factor.distribution.support, derivations.graph.lowering
    if support.whole or (factor.event and support.dimension(factor.event) != factor.elements[0].size):
        return False
    return not any(lowering.flat(bound, factor.rows).vector.blocks for bound in (support.lower, support.upper))


def _is_curved(vector: Vector, curvature: int) -> bool:
    """Whether every row is convex, or every row concave. An affine row is both."""
    return all(
        _is_node_curved(block.node, sign * curvature)
        for block in vector.blocks
        for sign in (1, -1)
        if (sign * block.weights > 0).any()
    )


def _is_node_curved(node: Node, curvature: int) -> bool:
    if isinstance(node, Input):
        return True
    if isinstance(node, Copy):
        return _is_curved(node.operands[0], curvature)
    if not isinstance(node, Map) or _CURVATURES.get(node.function) != curvature:
        return False
    (operand,) = node.operands
    return _is_curved(operand, curvature) and (node.function in _INCREASING or _is_curved(operand, -curvature))
