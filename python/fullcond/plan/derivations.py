"""The conditionals of a whole model, and the textbook steps that follow from them."""

from __future__ import annotations

from functools import cached_property

from fullcond.conditionals.conditional import Conditional, Unnamed
from fullcond.conditionals.derive import derive_all
from fullcond.graph.blanket import Blanket
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.plan.forward import Forward
from fullcond.plan.step import Method, Nodes, Step
from fullcond.plan.textbook import Draw, Metropolis


class Derivations:
    """The conditionals of a model's unknowns, each derived when it is first needed."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._blankets: dict[Factor, Blanket] = {}
        self._conditionals: dict[Factor, list[Conditional]] = {}

    def blanket(self, factor: Factor) -> Blanket:
        if factor not in self._blankets:
            self._blankets[factor] = Blanket(self.graph, factor)
        return self._blankets[factor]

    def conditionals(self, factor: Factor) -> list[Conditional]:
        if factor not in self._conditionals:
            self._conditionals[factor] = derive_all(self.blanket(factor))
        return self._conditionals[factor]

    @cached_property
    def latent(self) -> list[Factor]:
        """From the data upwards, so that the first sweep lets the data speak before the hyperparameters listen."""
        relations = (relation for group in reversed(self.graph.order) for relation in group)
        return [relation for relation in relations if isinstance(relation, Factor) and relation.role is Role.LATENT]

    def steps(self, factor: Factor, move: Method = "metropolis") -> list[Step]:
        blanket = self.blanket(factor)
        return [
            Metropolis(conditional, blanket, move) if isinstance(conditional, Unnamed) else Draw(conditional, blanket)
            for conditional in self.conditionals(factor)
        ]

    def forward(self) -> list[Step]:
        predictive = self.graph.with_role(Role.PREDICTIVE)
        return [Forward([Nodes.whole(factor) for factor in predictive])] if predictive else []


def textbook(derivations: Derivations, move: Method = "metropolis") -> list[Step]:
    return [step for factor in derivations.latent for step in derivations.steps(factor, move)] + derivations.forward()
