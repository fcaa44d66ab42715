"""Factors that would be normal but for bounds: dunif(-100, 100), T(0, ), or the positive rate of the zeros trick.

Such bounds are usually far from the posterior. Without them the nodes have a normal conditional, by which they can be
standardised, as in laplace.py. The steps still use the true density, so a bound that does matter costs only speed.
"""

from __future__ import annotations

import math

from fullcond.conditionals.gaussian_block import NormalView
from fullcond.conditionals.squares import SumOfSquares
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Flat, Normal, Truncated, Uniform
from fullcond.graph.graph import MANY_ROWS, Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.plan.reparameterised import Reparameterised


class _WithoutBarriers(SumOfSquares):
    """A log density without the terms that only forbid some values."""

    def log_density(self, lowering: Lowering) -> Vector:
        whole = super().log_density(lowering)
        kept = (b for b in whole.blocks if not (isinstance(b.node, Map) and b.node.function == "barrier"))
        return Vector(whole.offset, kept)


class IgnoringBounds(Reparameterised):
    """The same step, with its own reason."""

    reason = (
        "But for some bounds they would be normal, or nearly, and they enter linearly. Standardised as if there were "
        "none, they are nearly independent of each other and of their scales. The density keeps the bounds, so the "
        "draws stay exact."
    )


def without_bounds(graph: Graph, factor: Factor) -> NormalView | None:
    """A normal view of a factor, if it takes only the removal of its bounds to give it one."""
    base = factor.distribution.untruncated
    if NormalView.of(factor) or factor.event:
        return None
    if factor.is_unknown and isinstance(base, Uniform | Flat):
        lower, upper = graph.inputs[factor].bounds
        width = upper - lower  # a normal prior of the same mean and variance keeps the block proper
        return NormalView(factor, Normal((lower + upper) / 2, 12 / width**2)) if width < math.inf else None
    if isinstance(factor.distribution, Truncated):
        return NormalView(factor, base) if isinstance(base, Normal) else None
    if factor.is_unknown or (factor.rows.size > MANY_ROWS and not SumOfSquares.within(graph, factor)):
        return None
    bounded, free = (view(factor).quadratic(graph.lowering) for view in (SumOfSquares, _WithoutBarriers))
    return _WithoutBarriers(factor) if free.rest < bounded.rest else None
