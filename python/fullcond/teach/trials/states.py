"""A model with some widely varied states at which an answer can be tried."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.distributions.domains import Correlation, Interval, PositiveDefinite
from fullcond.graph.index_names import integers
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.plan.forward import drawn, in_order
from fullcond.run.engines import fastest_machine
from fullcond.run.initial_values import Starter
from fullcond.teach.evaluating import compiled
from fullcond.teach.states import StateView

SEED = 20_090_101  # fixed, so that an answer always gets the same mark
_LEAST_DISTANCE = 0.05  # from a bound, on which a start may sit
_SPREADS = np.array([0.5, 0.5, 1, 0.2, 1, 2, 2, 3])  # one for each state, on the unconstrained scale
_POWERS = np.array([-20, -16, -12, -9, -6, -3, 3, 6, 9, 12, 16, 20])  # of 10, by which the far states differ


def of_order_one(values: Floats) -> Floats:
    """Draw numbers towards 1 in size, keeping their signs and their order. Those from 1/4 to 4 stay as they are."""
    with np.errstate(all="ignore"):
        large = np.maximum(np.abs(values), 1 / np.abs(values))
        drawn_in = (4 + np.log10(large / 4) / 2) ** np.sign(np.abs(values) - 1)
        return np.where(large > 4, np.sign(values) * drawn_in, values)


def _is_continuous(factor: Factor) -> bool:
    return isinstance(support := factor.distribution.support, Interval) and not support.whole


class TrialStates:
    """A model's `derivations`, and `states`, which has a row for each trial state."""

    def __init__(self, derivations: Derivations) -> None:
        self.derivations, self.graph = derivations, derivations.graph
        self.layout, rng = Layout(self.graph), np.random.default_rng(SEED)
        self.references: dict[tuple[object, ...], Any] = {}  # each `ReferenceDensity`, kept for the next answer
        graph, starter = self.graph, Starter(self.graph, fastest_machine)
        self._log_density = compiled(graph, graph.log_density(starter.factors))
        states = starter.states(np.full((len(_SPREADS), self.layout.size), np.nan), SEED)
        observed = [f.variable.values for f in graph.with_role(Role.OBSERVED) if not f.distribution.support.whole]
        data = np.nan_to_num(np.concatenate(observed or [np.zeros(1)]))
        self.largest_datum = float(np.abs(data).max())
        self.relative_spread = float(np.clip(data.std() / (abs(data.mean()) + 1e-300), 1e-10, 1)) if data.std() else 1.0

        def ordinary(factor: Factor, values: Floats) -> Floats:
            """Values of order one, values among the data, and values scattered about the prior's centre."""
            if _is_continuous(factor):
                values[0::4] = of_order_one(values[0::4])
            values = self._scattered(factor, values, _SPREADS[:, None] * rng.standard_normal(values.shape))
            if self.is_real(factor) and observed:
                values[1] = rng.choice(data, values.shape[1]) + data.std() * rng.standard_normal(values.shape[1])
            return values

        states = self._moved(states, ordinary)
        if predictive := graph.with_role(Role.PREDICTIVE):
            after = in_order(graph, graph.lowering, predictive, lambda parents, f: drawn(parents, f, "predictive"))
            states = compiled(graph, Vector.joined([after.values[f] for f in graph.inputs]))(states, SEED)
        self.states: Floats = np.nan_to_num(states)

    def far_states(self, only: Factor | None) -> Floats:
        """States with one unknown, or each, orders of magnitude larger or smaller, so that other factors matter."""
        rng = np.random.default_rng(SEED)

        def far(factor: Factor, values: Floats) -> Floats:
            scales = 10.0 ** rng.permutation(_POWERS)[:, None]
            if self.is_real(factor):
                return np.asarray(values * np.sqrt(scales))
            if isinstance(factor.distribution.support, PositiveDefinite):
                return values * (1 if isinstance(factor.distribution.support, Correlation) else scales)
            return self._scattered(factor, values, np.log(scales))

        return self._moved(np.tile(self.states[1 if only else 0], (len(_POWERS), 1)), far, only)

    def _moved(self, states: Floats, move: Callable[[Factor, Floats], Floats], only: Factor | None = None) -> Floats:
        """Move each unknown in turn, in those states that stay possible."""
        for factor in [only] if only else self.graph.with_role(Role.LATENT):
            proposal, where = states.copy(), self.layout.slices[factor]
            with np.errstate(all="ignore"):
                proposal[:, where] = move(factor, proposal[:, where])
            lower, upper = self.graph.inputs[factor].bounds
            is_inside = ((lower < proposal[:, where]) & (proposal[:, where] < upper)).all(axis=1, keepdims=True)
            states = np.where(is_inside & np.isfinite(self._log_density(proposal)), proposal, states)
        return states

    def is_real(self, factor: Factor) -> bool:
        """Whether these nodes may take any real value."""
        return bool(_is_continuous(factor) and np.isinf(self.graph.inputs[factor].bounds).all())

    def _scattered(self, factor: Factor, values: Floats, noise: Floats) -> Floats:
        """Move values on the unconstrained scale. Near the priors' centres, many wrong formulas are almost right."""
        support, (lower, upper) = factor.distribution.support, self.graph.inputs[factor].bounds
        if isinstance(support, PositiveDefinite) and not isinstance(support, Correlation):
            shape = (len(values), -1, *factor.event)
            mixing = np.eye(factor.event[0]) + np.tril(np.tanh(noise).reshape(shape)) / 2
            mixed = mixing @ values.reshape(shape) @ mixing.swapaxes(-1, -2)
            return np.asarray((mixed + mixed.swapaxes(-1, -2)) / 2).reshape(values.shape)
        if support.whole or (factor.event and not isinstance(support, Interval)):
            return values
        if np.isfinite(lower) and np.isfinite(upper):
            above = (values - lower) * np.exp(noise)
            return np.asarray(lower + (upper - lower) * above / (above + upper - values))
        edge = lower if np.isfinite(lower) else upper
        if not np.isfinite(edge):
            return np.asarray(values + noise)
        distance = np.maximum(np.abs(values - edge), _LEAST_DISTANCE)
        return np.asarray(edge + (1 if np.isfinite(lower) else -1) * distance * np.exp(noise))

    @cached_property
    def nudge_scales(self) -> Floats:
        """For each place in a state, how much a relative change is scaled down. A mean moves less if the data vary
        little for their size, and a count or a part of a simplex cannot move by itself at all."""
        nudge_scales = np.zeros(self.layout.size)
        for factor, where in self.layout.slices.items():
            nudge_scales[where] = self.relative_spread if self.is_real(factor) else _is_continuous(factor)
        return nudge_scales

    @cached_property
    def _integers(self) -> set[str]:
        return integers(self.graph)

    def mapping(self, state: Floats) -> StateView:
        return StateView(self.layout, state, self._integers)
