"""The Metropolis-Hastings step of jump.py for single elements of an array, each accepted or rejected by itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fullcond.dataflow.elementwise import apply
from fullcond.dataflow.structured import Segments, Take, rewired, segments
from fullcond.dataflow.vector import Copy, Vector
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats, starts_of
from fullcond.plan.derivations import Derivations
from fullcond.plan.jump import accepted, standard_t
from fullcond.plan.step import Nodes, Step, Transition, Update
from fullcond.plan.t_mixture import DEGREES
from fullcond.plan.textbook import Metropolis


@dataclass(frozen=True, eq=False)
class Colour:
    """Elements that are independent given the rest, with the textbook's step, which has their conditionals."""

    graph: Graph
    step: Metropolis
    nodes: Nodes

    @staticmethod
    def prefix(factor: Factor) -> str:
        return f"elements of {factor.node_name(0)} from "

    @property
    def name(self) -> str:
        return f"{self.prefix(self.nodes.factor)}{self.nodes.members[0]}"

    @cached_property
    def move(self) -> Transition:
        return self.step.update(self.graph, self.nodes, "scan").transitions[0]


def colours_of(derivations: Derivations, factor: Factor) -> list[Colour]:
    """Those whose conditionals are not conjugate."""
    steps = (step for step in derivations.steps(factor) if isinstance(step, Metropolis))
    return [Colour(derivations.graph, step, nodes) for step in steps for nodes in step.colours()]


@dataclass(frozen=True, eq=False)
class Modes:
    """A row for each mode, in order of element: the element's place in the colour, and the share, mean and sd."""

    table: Floats

    def rows(self) -> list[list[float]]:
        return [row.tolist() for row in self.table]


@dataclass(frozen=True, eq=False)
class ElementJump(Step):
    """For each element that has several modes, an independence proposal from a mixture of t distributions."""

    colour: Colour
    modes: Modes
    method = "jump by Metropolis, element by element, with proposals from a mixture over each one's modes"
    reason = "Without this step the chains did not give each mode its share of the posterior."

    @property
    def nodes(self) -> list[Nodes]:
        whole = self.colour.nodes
        return [replace(whole, members=whole.members[np.unique(self.modes.table[:, 0]).astype(int)])]

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        (nodes,), (places, shares, means, sds) = self.nodes, self.modes.table.T
        _, owners, counts = np.unique(places, return_inverse=True, return_counts=True)
        size, starts, log_weights = len(counts), starts_of(counts), np.log(shares) / 2  # which favours small modes
        walk = self.colour.step.update(graph, nodes, label)
        (move,) = walk.transitions

        t = standard_t(size, label, is_joint=False)
        picked = Segments("categorical", Vector.constant(log_weights), starts, f"{label} pick").output
        proposed = Take(t.take(owners).scaled(sds) + means, picked + (starts[:-1] - 1.0)).output

        def log_ratio(point: Vector) -> Vector:
            """Of the conditional to the mixture."""
            squares = apply("square", (point.take(owners) - means).scaled(1 / sds))
            terms = apply("log1p", squares.scaled(1 / DEGREES)).scaled(-(DEGREES + 1) / 2) + (log_weights - np.log(sds))
            return rewired(move.density, {move.position: Copy(point)}) - segments("logsumexp", terms, starts)

        is_accepted = accepted(log_ratio(proposed) - log_ratio(move.start), label)
        new, old = rewired(walk.values, {move.position: Copy(proposed)}), graph.inputs[nodes.factor].at(nodes.slots)
        yield Update([nodes], apply("ifelse", is_accepted, new, old))
