"""Draws from the prior, held like draws from the posterior so that the same things can be asked of them."""

from __future__ import annotations

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.engine.draws import Draws, Selection
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.plan.forward import drawn, in_order


def from_prior(like: Draws, seed: int) -> Draws:
    """As many as there are of `like`. A node that cannot be drawn, as under `dflat`, is NaN, and so is all below it."""
    graph, selection = like.graph, Selection(like.graph)

    def value(lowering: Lowering, factor: Factor) -> Vector:
        can_draw = factor.distribution.can_draw
        return drawn(lowering, factor, "prior") if can_draw else Vector.constant(np.nan, factor.elements.size)

    after = in_order(graph, graph.lowering, list(graph.inputs), value)
    vector = Vector.joined([after.elements(*kept) for kept in selection.elements.items()])
    return Draws(graph, selection, like.evaluate(vector, seed), like.engine)
