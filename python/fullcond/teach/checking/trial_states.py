"""A model with some widely varied states at which an answer can be tried."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.distributions.domains import Correlation, Interval, PositiveDefinite
from fullcond.graph.index_names import integers
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Flags, Floats
from fullcond.plan.derivations import Derivations
from fullcond.plan.forward import drawn, in_order
from fullcond.run.engines import fastest_machine
from fullcond.run.initial_values import Starter
from fullcond.teach.evaluating import compiled
from fullcond.teach.states import StateView

SEED = 20_090_101  # fixed, so that an answer always gets the same mark
_LEAST_DISTANCE = 0.05  # from a bound, on which a start may sit
_SPREADS = np.array([0.2, 0.5, 0.5, 1, 1, 2, 2, 3])  # one for each state, on the unconstrained scale


class TrialStates:
    """A model's `derivations`, and `states`, which has a row for each trial state."""

    def __init__(self, derivations: Derivations) -> None:
        self.derivations, self.graph = derivations, derivations.graph
        self.layout, rng = Layout(self.graph), np.random.default_rng(SEED)
        self.references: dict[tuple[object, ...], Any] = {}  # each `ReferenceDensity`, kept for the next answer
        graph, starter = self.graph, Starter(self.graph, fastest_machine)
        states = starter.states(np.full((len(_SPREADS), self.layout.size), np.nan), SEED)
        log_density = compiled(graph, graph.log_density(starter.factors))
        limit = 1e4 * (1 + np.abs(log_density(states)))  # further out, rounding would swamp a right answer
        for factor in graph.with_role(Role.LATENT):
            proposal = states.copy()
            where = self.layout.slices[factor]
            proposal[:, where] = self._scattered(factor, states[:, where], rng)
            states = np.where(np.abs(log_density(proposal)) < limit, proposal, states)
        if predictive := graph.with_role(Role.PREDICTIVE):
            after = in_order(graph, graph.lowering, predictive, lambda parents, f: drawn(parents, f, "predictive"))
            states = compiled(graph, Vector.joined([after.values[f] for f in graph.inputs]))(states, SEED)
        self.states: Floats = np.nan_to_num(states)

    def _scattered(self, factor: Factor, values: Floats, rng: np.random.Generator) -> Floats:
        """Move values away from the priors' centres, near which many wrong formulas agree with the right one."""
        support, (lower, upper) = factor.distribution.support, self.graph.inputs[factor].bounds
        noise = _SPREADS[:, None] * rng.standard_normal(values.shape)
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
    def is_free(self) -> Flags:
        """The places in a state that can change a little by themselves: not counts, nor parts of a simplex."""
        free = np.zeros(self.layout.size, bool)
        for factor, where in self.layout.slices.items():
            free[where] = isinstance(support := factor.distribution.support, Interval) and not support.whole
        return free

    @cached_property
    def _integers(self) -> set[str]:
        return integers(self.graph)

    def mapping(self, state: Floats) -> StateView:
        return StateView(self.layout, state, self._integers)
