"""Swapping the places of two components in a stick-breaking mixture.

Earlier components tend to have larger weights, so each order of the clusters is a mode with a mass of its own. Gibbs
steps change the order only by emptying a cluster. This step exchanges two neighbours whole: their sticks, parameters
and labels (Papaspiliopoulos and Roberts 2008). Doing so twice undoes it, so the joint density alone decides.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fullcond.dataflow.elementwise import Random, apply, log
from fullcond.dataflow.structured import Take
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Categorical
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.plan.collapsed import movable
from fullcond.plan.derivations import Derivations
from fullcond.plan.step import Nodes, Step, Update

_LEAST_COMPONENTS = 4  # fewer are a finite mixture, whose labels are better left as they are
_SWAPS = 3  # in a sweep; each takes one joint density, where drawing the labels takes one for each component


@dataclass(frozen=True, eq=False)
class LabelSwap(Step):
    """The `components` are plates with a row, or several in a run, for each of `count` components."""

    derivations: Derivations
    labels: Factor
    sticks: Factor
    components: Sequence[Factor]
    count: int
    method = "swap neighbouring components, by Metropolis"
    reason = "The weights depend on the components' order, which other steps hardly ever change."

    @staticmethod
    def of(derivations: Derivations, labels: Factor) -> LabelSwap | None:
        """The step, if these are a mixture's labels, none is observed, and their weights are broken from a stick."""
        graph, count = derivations.graph, derivations.graph.inputs[labels].bounds[1]
        if not isinstance(labels.distribution, Categorical) or count < _LEAST_COMPONENTS:
            return None
        continuous, data = movable(derivations), set(derivations.children(labels))
        parents = (f for f in continuous if labels in derivations.children(f) and f.rows.size in (count - 1, count))
        sticks = next((factor for factor in parents if _are_sticks(graph, factor, labels)), None)
        if not sticks or not all(child.is_unknown for child in derivations.children(sticks)):
            return None
        plates = (factor for factor in continuous if factor is not sticks and factor.rows.size % count == 0)
        components = [factor for factor in plates if data.intersection(derivations.children(factor))]
        return LabelSwap(derivations, labels, sticks, components, int(count))

    @property
    def nodes(self) -> list[Nodes]:
        return [Nodes.whole(factor) for factor in (self.labels, self.sticks, *self.components)]

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        changed = [nodes.factor for nodes in self.nodes]
        factors = list(dict.fromkeys(factor for own in changed for factor in self.derivations.touched_by(own)))
        old = [graph.lowering.values[factor] for factor in changed]
        for swap in range(_SWAPS):
            uniform = Random("random_uniform", f"{label} swap {swap}", 2, [])
            # The early places are tried most, since the late ones are mostly empty.
            place = apply("floor", apply("square", uniform.at(np.array([0]))).scaled(self.count - 1.0))
            labels = Take(_exchanged(place, self.count) + 1.0, old[0] - 1.0).output
            sticks = Take(old[1], _exchanged(place, len(old[1]))).output
            new = [labels, sticks, *(self._swapped(values, place) for values in old[2:])]
            there = graph.lowering.given(dict(zip(changed, new, strict=True)))
            log_ratio = graph.log_density(factors, there) - graph.log_density(factors)
            is_accepted = apply("lt", log(uniform.at(np.array([1]))), log_ratio)
            yield Update(self.nodes, apply("ifelse", is_accepted, Vector.joined(new), Vector.joined(old)))

    def _swapped(self, values: Vector, place: Vector) -> Vector:
        width = len(values) // self.count
        component, within = np.divmod(np.arange(len(values)), width)
        return Take(values, _exchanged(place, self.count).take(component).scaled(width) + within).output


def _are_sticks(graph: Graph, parent: Factor, labels: Factor) -> bool:
    """Whether each of the labels' weights but the last is half of the one before, if all these nodes are 1/2."""
    halves = graph.lowering.given({parent: Vector.constant(0.5, parent.elements.size)})
    _, probabilities, _ = labels.distribution.parameters[0]
    weights = halves.flat(probabilities, labels.rows.take(np.arange(1))).vector
    return not weights.blocks and np.allclose(weights.offset[:-2], 2 * weights.offset[1:-1])


def _exchanged(place: Vector, size: int) -> Vector:
    """0, 1, ..., size - 1, with `place` and the next exchanged if both are among them."""
    k = np.arange(size)
    up, down = (apply("eq", place, Vector.constant(own)) for own in (k, k - 1))
    order = up.scaled(k < size - 1) - down + k
    return apply("min", apply("max", order, 0.0), size - 1.0)  # no change, but the compiler then knows the range
