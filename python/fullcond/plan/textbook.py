"""The sampler that a course teaches: node by node, a direct draw where there is one, and Metropolis elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fullcond.conditionals.conditional import Conditional, Conjugate, NonConjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.dataflow.rounding import if_accurate
from fullcond.dataflow.vector import Input
from fullcond.gibbs import sampler
from fullcond.gibbs.conjugate import ConjugateStep
from fullcond.gibbs.enumerate import EnumerationStep
from fullcond.gibbs.metropolis import AdaptiveMetropolis
from fullcond.gibbs.slice import Slice
from fullcond.gibbs.transforms import Kernel, UnconstrainedStep
from fullcond.graph.blanket import Blanket
from fullcond.graph.dice import ModelDice
from fullcond.graph.graph import Graph
from fullcond.indexing import groups
from fullcond.plan.step import MOVE_NAMES, Method, Nodes, Step, Transition, Update
from fullcond.plan.transforms import refuse_pinned_elements
from fullcond.plan.underflow import coordinates_of
from fullcond.plan.vanishing import kept_proper

_KERNELS: dict[str, type[Kernel]] = {"metropolis": AdaptiveMetropolis, "slice": Slice}


@dataclass(frozen=True, eq=False)
class NodeByNode(Step):
    """Nodes of one colour are independent given the rest, so each colour is updated at once."""

    conditional: Conditional
    blanket: Blanket

    @property
    def nodes(self) -> list[Nodes]:
        return [Nodes(self.conditional.target, self.conditional.members)]

    def colours(self) -> list[Nodes]:
        members = self.conditional.members
        return [Nodes(self.conditional.target, members[same]) for _, same in groups(self.blanket.colours[members])]

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        for colour, nodes in enumerate(self.colours()):
            yield self.update(graph, nodes, f"{label}.{colour}")

    def update(self, graph: Graph, nodes: Nodes, label: str) -> Update:
        raise NotImplementedError


class Draw(NodeByNode):
    """A Gibbs step: an exact draw from the full conditional."""

    @property
    def method(self) -> str:
        if isinstance(self.conditional, Conjugate):
            return f"draw from its {self.conditional.distribution.family} conditional"
        return "draw by enumeration"

    @property
    def reason(self) -> str:
        if not isinstance(self.conditional, Conjugate):
            return "It has finitely many values, so each can be weighed."
        families = dict.fromkeys(part.child.factor.distribution.family for part in self.conditional.contributions)
        if not families:
            return "Its children only confine it."
        prior = self.conditional.target.distribution.family
        yours = "".join(f", by your `{pair.__name__}`" for pair in self.conditional.users_pairs)
        return f"Its {prior} prior is conjugate to its {' and '.join(families)} children{yours}."

    def in_numpy(self, graph: Graph) -> Sequence[sampler.Step]:
        conditional = kept_proper(self.conditional)
        if isinstance(conditional, Enumerated):
            return [EnumerationStep(graph, conditional, nodes.members) for nodes in self.colours()]
        assert isinstance(conditional, Conjugate)
        return [ConjugateStep(graph, nodes.factor, nodes.members, conditional.distribution) for nodes in self.colours()]

    def update(self, graph: Graph, nodes: Nodes, label: str) -> Update:
        dice = ModelDice(graph.lowering, nodes.rows, label)
        return Update([nodes], graph.lowering.flat(kept_proper(self.conditional).draw(dice), dice.rows).vector)


@dataclass(frozen=True, eq=False)
class Metropolis(NodeByNode):
    """For a conditional that is known only up to a constant. The `move` may also be a slice step, or any other."""

    move: Method = "metropolis"

    @property
    def method(self) -> str:
        return MOVE_NAMES[self.move]

    @property
    def reason(self) -> str:
        if isinstance(self.conditional, NonConjugate):
            return f"Its conditional has no standard form: {self.conditional.reason}."
        return "This step was asked for."

    def in_numpy(self, graph: Graph) -> Sequence[sampler.Step]:
        if self.move not in _KERNELS:
            return super().in_numpy(graph)
        refuse_pinned_elements(self.nodes[0], graph.lowering)
        kernel = _KERNELS[self.move]
        return [UnconstrainedStep(self.conditional, self.blanket, nodes.members, kernel) for nodes in self.colours()]

    def update(self, graph: Graph, nodes: Nodes, label: str) -> Update:
        factor, current, coordinates = nodes.factor, graph.lowering, coordinates_of(nodes, self.blanket, label)
        position = Input(label, coordinates.size, discrete=factor.distribution.support.whole)
        placed = coordinates.place(position.output, current)
        proposed = current.given({factor: nodes.within(current.values[factor], placed.value)})
        density = (proposed.scalar(self.conditional.log_kernel, nodes.rows) + placed.log_weight).only([position])
        return Update(
            [nodes],
            placed.stored,
            [Transition(self.move, position, coordinates.of_state(current), if_accurate(density))],
        )
