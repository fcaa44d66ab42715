"""Finding the normal nodes that are jointly linear, and drawing them as one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.dataflow.jacobian import NonlinearError, jacobian
from fullcond.dataflow.vector import Node
from fullcond.distributions import Flat
from fullcond.graph.graph import Graph
from fullcond.graph.influence import Influence
from fullcond.graph.relations import Factor, Role
from fullcond.plan.step import Nodes, Step, Update


@dataclass(frozen=True)
class Linearity:
    """A relation that enters only the residuals of normal factors, linearly, with slopes that depend on `others`."""

    views: list[NormalView]
    others: frozenset[Node]


def linear_normals(graph: Graph, view_of: Callable[[Factor], NormalView | None]) -> dict[Factor, Linearity]:
    """The largest relations that are linear together, not merely each on its own, as b[1] * b[2] would be."""
    chosen: dict[Factor, Linearity] = {}
    inputs: set[Node] = set()
    in_slopes: set[Node] = set()
    for factor in sorted(graph.with_role(Role.LATENT), key=lambda factor: -factor.elements.size):
        found = _linearity(graph, factor, view_of)
        if found and graph.inputs[factor] not in in_slopes and found.others.isdisjoint(inputs):
            chosen[factor] = found
            inputs.add(graph.inputs[factor])
            in_slopes |= found.others
    return chosen


def _linearity(graph: Graph, factor: Factor, view_of: Callable[[Factor], NormalView | None]) -> Linearity | None:
    unknown, views, others = graph.inputs[factor], [], frozenset[Node]()
    own = [] if isinstance(factor.distribution, Flat) else [factor]
    if own and NormalView.of(factor) is None:
        return None
    for member in dict.fromkeys([*own, *Influence(graph, factor).children]):
        if (view := view_of(member)) is None:
            return None
        quadratic = view.quadratic(graph.lowering)
        try:
            others |= jacobian(quadratic.residual, unknown).values.inputs | quadratic.weights.values.inputs
        except NonlinearError:
            return None
        views.append(view)
    return None if unknown in others else Linearity(views, others)


def block_of(
    graph: Graph, members: Sequence[Factor], found: dict[Factor, Linearity], most_flops: float
) -> GaussianBlock:
    views = {view.factor: view for member in members for view in found[member].views}
    return GaussianBlock(graph, sorted(members, key=graph.position.__getitem__), list(views.values()), most_flops)


@dataclass(frozen=True, eq=False)
class BlockDraw(Step):
    block: GaussianBlock
    method = "draw together from their joint normal conditional"
    reason = (
        "They are normal and enter linearly. Drawn one at a time, they would move only as their correlations allow."
    )

    @property
    def nodes(self) -> list[Nodes]:  # type: ignore[override]
        return [Nodes.whole(member) for member in self.block.members]

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        yield Update(self.nodes, self.block.given(graph.lowering).draw(label))
