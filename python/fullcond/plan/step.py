"""What a step is: some nodes, a way of updating them that leaves the posterior invariant, and the reason for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fullcond.dataflow.vector import Input, Vector
from fullcond.errors import FullcondError
from fullcond.expr.printing import text
from fullcond.gibbs import sampler
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.graph.rows import Rows
from fullcond.indexing import Integers, complement

Method: TypeAlias = Literal[
    "metropolis", "slice", "independence", "independence_and_slice", "elliptical", "hamiltonian", "nuts"
]
MOVE_NAMES: dict[Method, str] = {
    "metropolis": "adaptive random-walk Metropolis",
    "slice": "slice sampling",
    "independence": "Metropolis with proposals from a distribution fitted in warm-up",
    "independence_and_slice": "Metropolis with proposals from a distribution fitted in warm-up, and slice sampling",
    "elliptical": "Hamiltonian Monte Carlo along ellipses",
    "hamiltonian": "Hamiltonian Monte Carlo, with lengths learnt from the no-U-turn sampler (NUTS)",
    "nuts": "the no-U-turn sampler (NUTS)",
}
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Nodes:
    """Some rows of an unknown relation."""

    factor: Factor
    members: Integers

    @staticmethod
    def whole(factor: Factor) -> Nodes:
        return Nodes(factor, np.arange(factor.rows.size))

    @property
    def rows(self) -> Rows:
        return self.factor.rows if self.is_whole else self.factor.rows.take(self.members)

    @property
    def is_whole(self) -> bool:
        return len(self.members) == self.factor.rows.size

    @property
    def slots(self) -> Integers:
        """Where their elements stand among the relation's."""
        return np.arange(self.factor.elements.size).reshape(self.factor.rows.size, -1)[self.members].ravel()

    def within(self, current: Vector, values: Vector) -> Vector:
        """The relation's elements, with these nodes' replaced."""
        if self.is_whole:
            return values
        others = complement(self.slots, len(current))
        return Vector.placed(len(current), [(others, current.take(others)), (self.slots, values)])

    def __str__(self) -> str:
        if len(self.members) > 1 and self.is_whole:
            return text(self.factor.target)
        names = [self.factor.node_name(row) for row in self.members[:_MOST_NAMED]]
        return ", ".join([*names, "..."] if len(self.members) > _MOST_NAMED else names)


@dataclass(frozen=True, eq=False)
class Transition:
    """A Markov kernel on unconstrained coordinates: `density` has a row for each independent block of them."""

    method: Method
    position: Input
    start: Vector  # the coordinates of the current state
    density: Vector
    gradient: Vector | None = None
    span: float = 0.0  # how many values a finite node has, so that a slice step may try any of them


@dataclass(frozen=True, eq=False)
class Update:
    """New values for some nodes, all stored at once. They may be functions of where a transition arrives."""

    nodes: Sequence[Nodes]
    values: Vector
    transitions: Sequence[Transition] = ()  # made in turn, first
    memory: Sequence[Input] = ()  # in place of nodes: a step's own arrays, zero at first and set early in warm-up
    is_unread: bool = False  # no step reads these whole relations, so they are stored even where they are not finite
    for_some: Callable[[Integers], Update] | None = None  # the same for a few rows of one relation, if they stand alone


class Step:
    """One part of a sweep. A subclass says which nodes it updates, how, and why."""

    @property
    def nodes(self) -> Sequence[Nodes]:
        raise NotImplementedError

    @property
    def method(self) -> str:
        """What it does, in a few words."""
        raise NotImplementedError

    @property
    def reason(self) -> str:
        """Why it was chosen, in sentences."""
        raise NotImplementedError

    def in_numpy(self, graph: Graph) -> Sequence[sampler.Step]:
        """The same, as steps of the sampler in gibbs/."""
        raise FullcondError(
            f'The numpy engine, which also runs your own updates, takes textbook steps only, not "{self}". '
            'Start from `model.plan("textbook")`.'
        )

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        """What the Rust engine must do. The label keeps this step's random draws apart from others'."""
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{listed(self.nodes)}: {self.method}"


def listed(nodes: Iterable[Nodes]) -> str:
    return ", ".join(map(str, nodes))
