"""Parameters and data drawn together from a model, many times over."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError, ModelError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Flags, Floats, Integers
from fullcond.plan.forward import drawn, in_order
from fullcond.run.simulate import unobserved
from fullcond.teach.evaluating import compiled

_MOST_LOST = 0.02  # the share of draws that may overflow or underflow, and be dropped


@contextmanager
def _simulating() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        why = f"This test simulates from the priors, and cannot here. {error.message}"
        raise ModelError(why, error.place) from None


class Joint:
    """The joint distribution of parameters and data. A state here holds every random node, observed ones too."""

    def __init__(self, code: str, model: Graph) -> None:
        if not model.inputs:
            raise FullcondError("Every node is observed or computed, so there is nothing to sample.")
        with _simulating():
            graph = self.graph = unobserved(code, model)
        if constrained := graph.with_role(Role.IMPLIED, Role.OBSERVED):
            raise ModelError("This test simulates from the model, which a constraint prevents.", constrained[0].place)
        self.layout = Layout(graph)
        densities = [graph.lowering.scalar(factor.log_density, factor.rows) for factor in graph.inputs]
        self.log_densities = compiled(graph, Vector.joined(densities))  # from states to a column for each node
        self._computed = [variable for variable in graph.variables.values() if variable.relations]
        values = [graph.lowering.elements(variable, np.arange(variable.size)) for variable in self._computed]
        self._values = compiled(graph, Vector.joined(values))
        nodes = graph.inputs.values()
        self._lower, self._upper = np.repeat([node.bounds for node in nodes], [node.size for node in nodes], axis=0).T

    @cached_property
    def _draw(self) -> Callable[[Floats, int], Floats]:
        graph = self.graph
        with _simulating():
            after = in_order(graph, graph.lowering, list(graph.inputs), lambda parents, f: drawn(parents, f, "joint"))
        return compiled(graph, Vector.joined([after.values[factor] for factor in graph.inputs]))

    def slots(self, factor: Factor) -> Integers:
        """Where a relation of the original model has its elements in a state; -1 if they are computed here."""
        variable, elements = self.graph.variables[factor.variable.name], factor.elements.ravel()
        slots = np.full(len(elements), -1)
        for owner, where in variable.owners(elements):
            if isinstance(owner, Factor):
                slots[where] = self.layout.slices[owner].start + variable.slot[elements[where]]
        return slots

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw `count` states, and drop the few that overflow or underflow."""
        states = self._draw(np.zeros((count, self.layout.size)), int(rng.integers(2**63)))
        is_sound = self.is_possible(states) & (np.abs(states) < 1e100).all(axis=1)
        is_sound &= ~((states != 0) & (np.abs(states) < 1e-100)).any(axis=1)
        if (lost := 1 - is_sound.mean()) > max(_MOST_LOST, 3 / count):
            raise FullcondError(
                f"This test simulates from the priors, but {lost:.0%} of those draws overflow or underflow. "
                "Run it with moderate priors, such as dgamma(3, 2) in place of dgamma(0.001, 0.001)."
            )
        return np.asarray(states[is_sound])

    def is_possible(self, states: Floats) -> Flags:
        inside = ((self._lower <= states) & (states <= self._upper)).all(axis=1)
        return np.asarray(inside & np.isfinite(self.log_densities(states)).all(axis=1))

    def values(self, states: Floats) -> dict[str, Floats]:
        """Every variable that the model defines, with the states along the first axis."""
        parts = np.split(self._values(states), np.cumsum([v.size for v in self._computed])[:-1], axis=1)
        return {v.name: part.reshape(-1, *v.shape) for v, part in zip(self._computed, parts, strict=True)}
