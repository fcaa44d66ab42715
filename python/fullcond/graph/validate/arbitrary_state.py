"""A quick check at one arbitrary state. A fault that is there at every state must show at that one."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fullcond.dataflow.vector import Input, Vector
from fullcond.errors import pointing_at
from fullcond.expr.formula import Expr, call, formula
from fullcond.expr.functions import absolute, less
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor

_PIECES = 8  # a large plate is checked a piece at a time, to save memory


def at_arbitrary_state(inputs: Mapping[Factor, Input], lowering: Lowering) -> Lowering:
    """The model with each unknown at some value in its support. The same values are chosen every time."""
    rng = np.random.default_rng(0)
    return lowering.given({factor: _arbitrary(factor, node, rng) for factor, node in inputs.items()})


def is_sound_at(state: Lowering, factor: Factor) -> bool:
    """Whether every parameter and value is in its domain, and every density finite."""
    distribution = factor.distribution
    tests: list[Expr] = [domain.contains(formula(value)) for _, value, domain in distribution.parameters]
    tests += [distribution.support.contains(factor.value), less(absolute(factor.log_density), np.inf)]
    pieces = map(factor.rows.take, np.array_split(np.arange(factor.rows.size), _PIECES))
    with pointing_at(factor.place):
        return all((state.given({}).scalar(call("mul", *tests), rows).offset == 1).all() for rows in pieces)


def _arbitrary(factor: Factor, node: Input, rng: np.random.Generator) -> Vector:
    if len(factor.event) == 2:
        return Vector.constant(np.broadcast_to(0.1 + 0.9 * np.eye(*factor.event), factor.elements.shape))
    low, high = node.bounds
    low = low if np.isfinite(low) else min(high - 1, 0)
    values = rng.uniform(low, min(high, low + 1), node.size) if low < high else np.full(node.size, low)
    return Vector(np.round(values) if node.discrete else values)
