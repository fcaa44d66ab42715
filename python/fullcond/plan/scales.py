"""The coordinates in which a node is searched: its usual ones, a linear scale or a log scale.

If the data fix only a + b, the ridge is straight on a linear scale. If they fix a b or a / b, it is so on a log scale.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fullcond.dataflow.elementwise import apply, log
from fullcond.dataflow.vector import Vector
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.plan.collapsed import coordinates
from fullcond.plan.derivations import Derivations
from fullcond.plan.step import Nodes
from fullcond.plan.transforms import Placed, Unconstrained, bound_inputs
from fullcond.plan.underflow import WithAtom, coordinates_of

_CORRELATION_WIDTH = 2  # a correlation is best searched by its logit, as the chains move it
_LINEAR_BELOW = 1e-8  # the size at which a log scale gives way to a linear one, to pass through 0


class _Untransformed(Unconstrained):
    """Scalars between known bounds, as their own coordinates."""

    @staticmethod
    def suits(usual: Unconstrained, lowering: Lowering) -> bool:
        """Whether it can stand in for these coordinates, which are a log or a logit."""
        return _is_plain(usual, lowering) and bool(np.isfinite(lowering.values[usual.nodes.factor].range).any())

    def place(self, position: Vector, lowering: Lowering) -> Placed:
        support = self.nodes.factor.distribution.support
        lower, upper = (lowering.scalar(bound, self.nodes.rows) for bound in (support.lower, support.upper))
        value = apply("min", apply("max", position, lower), upper)
        return Placed(value, value, apply("barrier", apply("eq", value, position)))

    def of_state(self, lowering: Lowering) -> Vector:
        return lowering.values[self.nodes.factor]


class _SignedLog(_Untransformed):
    """Scalars of either sign, as x = c sinh(u). The constant c is tiny, so that |u| is log |x| plus a constant."""

    @staticmethod
    def suits(usual: Unconstrained, lowering: Lowering) -> bool:
        return _is_plain(usual, lowering) and lowering.values[usual.nodes.factor].range[0] < 0

    def place(self, position: Vector, lowering: Lowering) -> Placed:
        placed = super().place(apply("sinh", position).scaled(_LINEAR_BELOW), lowering)
        return replace(placed, log_weight=placed.log_weight + log(apply("cosh", position).scaled(_LINEAR_BELOW)))

    def of_state(self, lowering: Lowering) -> Vector:
        x = super().of_state(lowering).scaled(1 / _LINEAR_BELOW)
        size = log(apply("abs", x) + apply("sqrt", apply("square", x) + 1.0))
        return apply("ifelse", apply("lt", x, 0.0), -size, size)


def _is_plain(usual: Unconstrained, lowering: Lowering) -> bool:
    """Whether these are continuous scalars with known bounds, and no coordinates of a special kind."""
    factor = usual.nodes.factor
    is_continuous_scalar = not factor.event and not factor.distribution.support.whole
    return (
        type(usual) in (Unconstrained, _Untransformed)
        and is_continuous_scalar
        and not bound_inputs(usual.nodes, lowering)
    )


def _for_jump(usual: Unconstrained, scale: str = "") -> Unconstrained:
    """The same coordinates, with random draws that are not those of another step."""
    return replace(usual, label=f"jump{scale}") if isinstance(usual, WithAtom) else usual


def search_coordinates(derivations: Derivations, factor: Factor, may_vanish: bool = False) -> Unconstrained:
    """The usual ones, except for a prior like dunif(-1000, 1000), whose logit would bend a straight ridge."""
    if may_vanish:
        return coordinates_of(Nodes.whole(factor), derivations.blanket(factor), "jump", may_vanish)
    usual, (lower, upper) = coordinates(derivations, factor, by_gradient=False), derivations.graph.inputs[factor].bounds
    is_wide = lower < 0 < upper and _CORRELATION_WIDTH < upper - lower < np.inf
    return _Untransformed(usual.nodes) if is_wide and _is_plain(usual, derivations.graph.lowering) else _for_jump(usual)


SCALES = {"linear scale": _Untransformed, "log scale": _SignedLog}


def on_scale(usual: Unconstrained, scale: str, lowering: Lowering) -> Unconstrained:
    """Coordinates on one of the `SCALES`, if it suits the nodes; otherwise the usual ones."""
    return SCALES[scale](usual.nodes) if SCALES[scale].suits(usual, lowering) else _for_jump(usual, scale)
