"""The sampler that a course teaches: node by node, a direct draw where there is one, and Metropolis elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fullcond.conditionals.conditional import Conditional, Conjugate, Unnamed
from fullcond.dataflow.tables import groups
from fullcond.dataflow.vector import Input
from fullcond.distributions import Dirichlet
from fullcond.errors import ModelError
from fullcond.graph.blanket import Blanket
from fullcond.graph.dice import ModelDice
from fullcond.graph.graph import Graph
from fullcond.plan.coordinates import coordinates_of, dimension, placed_at
from fullcond.plan.step import Method, Nodes, Search, Step, Update


@dataclass(frozen=True, eq=False)
class NodeByNode(Step):
    """Nodes of one colour are independent given the rest, so each colour is updated at once."""

    conditional: Conditional
    blanket: Blanket

    @property
    def nodes(self) -> list[Nodes]:  # type: ignore[override]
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
    def method(self) -> str:  # type: ignore[override]
        if isinstance(self.conditional, Conjugate):
            return f"draw from its {self.conditional.distribution.family} conditional"
        return "draw by enumeration"

    @property
    def reason(self) -> str:  # type: ignore[override]
        if not isinstance(self.conditional, Conjugate):
            return "It has finitely many values, so each can be weighed."
        families = dict.fromkeys(part.child.factor.distribution.family for part in self.conditional.contributions)
        if not families:
            return "Its children only confine it."
        return f"Its {self.conditional.target.distribution.family} prior is conjugate to its {' and '.join(families)} children."

    def update(self, graph: Graph, nodes: Nodes, label: str) -> Update:
        dice = ModelDice(graph.lowering, nodes.rows, label)
        return Update([nodes], graph.lowering.flat(self.conditional.draw(dice), dice.rows).vector)


@dataclass(frozen=True, eq=False)
class Metropolis(NodeByNode):
    """For a conditional that is known only up to a constant. The `move` may also be a slice step, or any other."""

    move: Method = "metropolis"

    @property
    def method(self) -> str:  # type: ignore[override]
        return MOVE_NAMES[self.move]

    @property
    def reason(self) -> str:  # type: ignore[override]
        if isinstance(self.conditional, Unnamed):
            return f"Its conditional has no standard form: {self.conditional.reason}."
        return "This step was asked for."

    def update(self, graph: Graph, nodes: Nodes, label: str) -> Update:
        factor, current = nodes.factor, graph.lowering
        _require_interior(graph, nodes)
        position = Input(label, len(nodes.members) * dimension(nodes), discrete=factor.distribution.support.whole)
        placed = placed_at(nodes, position.output, current)
        proposed = current.given({factor: nodes.within(current.values[factor], placed.value)})
        density = proposed.scalar(self.conditional.log_kernel, nodes.rows) + placed.log_jacobian
        search = Search(self.move, position, coordinates_of(nodes, current), density.only([position]))
        return Update([nodes], placed.stored, search)


MOVE_NAMES = {
    "metropolis": "adaptive random-walk Metropolis",
    "slice": "slice sampling",
    "independence": "Metropolis with proposals from a distribution fitted in warm-up",
    "nuts": "the no-U-turn sampler",
}


def has_pinned_elements(graph: Graph, nodes: Nodes) -> bool:
    """A zero in a Dirichlet prior holds that element at 0, which no coordinates of the whole simplex can reach."""
    prior = nodes.factor.distribution
    alpha = graph.lowering.flat(prior.alpha, nodes.rows).vector if isinstance(prior, Dirichlet) else None
    return alpha is not None and not alpha.offset[alpha.known].all()


def _require_interior(graph: Graph, nodes: Nodes) -> None:
    if has_pinned_elements(graph, nodes):
        remedy = "Give the prior to the other elements alone, and set those to 0 with `<-`."
        raise ModelError(
            f"`{nodes}` has zeros in its Dirichlet prior but is not conjugate. {remedy}", nodes.factor.place
        )
