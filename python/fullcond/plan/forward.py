"""Going down the graph, parents first: for predictive draws, for simulation and for starting values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fullcond.dataflow.vector import Vector
from fullcond.distributions import LogLikelihood
from fullcond.errors import ModelError
from fullcond.gibbs.forward import ForwardStep, parents_first
from fullcond.graph.components import components
from fullcond.graph.dice import ModelDice
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Relation
from fullcond.plan.step import Nodes, Step, Update
from fullcond.registry import is_built_in


def in_order(
    graph: Graph, lowering: Lowering, factors: Collection[Factor], compute: Callable[[Lowering, Factor], Vector]
) -> Lowering:
    """The model with each of these factors' nodes replaced by what `compute` makes of its parents' new values."""
    lowering, wanted = lowering.given({}), set(factors)

    def needs(relation: Relation) -> list[Relation]:
        return [parent for parent in graph.parents(relation) if isinstance(parent, Definition) or parent in wanted]

    def any_relation(inner: Lowering, relation: Relation) -> Vector:
        if isinstance(relation, Definition):
            return inner.scalar(relation.formula, relation.rows)
        assert isinstance(relation, Factor)
        return compute(inner, relation)

    for group in components(list[Relation](factors), needs):
        if not wanted.isdisjoint(group):
            is_cyclic = len(group) > 1 or group[0] in needs(group[0])
            found = lowering.solved(group, any_relation) if is_cyclic else {group[0]: any_relation(lowering, group[0])}
            # A definition's value is not kept, or it would be stale once something else that it reads is replaced.
            lowering.values |= {relation: value for relation, value in found.items() if relation in wanted}
    return lowering


def why_not_drawn(factor: Factor) -> str:
    """The message for a distribution that has no way to draw."""
    family = type(factor.distribution.untruncated)
    if family is LogLikelihood:
        return (
            "This statement gives a log density as a formula, and nothing can be drawn from a formula. Draw new data "
            "in a node of their own, as Stan's `generated quantities` do with `_rng`, and ask for that node by name."
        )
    remedy = "" if is_built_in(family) else f" Give `{family.__name__}` a method `log_tail` or `draw`."
    return f"There is no direct way to draw `{factor.node_name(0)}` from `{factor.distribution}`.{remedy}"


def drawn(lowering: Lowering, factor: Factor, label: str) -> Vector:
    """A draw of each node from its own distribution."""
    if not factor.distribution.can_draw:
        raise ModelError(why_not_drawn(factor), factor.place)
    dice = ModelDice(lowering, factor.rows, f"{label} {factor.node_name(0)}")
    return lowering.flat(factor.distribution.draw(dice), dice.rows).vector


@dataclass(frozen=True, eq=False)
class Forward(Step):
    """Draw the predictive nodes from their own distributions, parents first."""

    factors: Sequence[Factor]
    method = "draw from the model, once a sweep is kept"
    reason = "No data lie below, so these nodes tell nothing about the others."

    @property
    def nodes(self) -> list[Nodes]:
        return [Nodes.whole(factor) for factor in self.factors]

    def in_numpy(self, graph: Graph) -> list[ForwardStep]:
        return [ForwardStep(graph, factor, members) for factor, members in parents_first(graph, self.factors)]

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        after = in_order(graph, graph.lowering, self.factors, partial(drawn, label=label))
        yield Update(self.nodes, Vector.joined([after.values[factor] for factor in self.factors]), is_unread=True)
