"""Finding the normal nodes that are jointly linear, and drawing them as one."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fullcond.conditionals.gaussian_block import GaussianBlock, GaussianConditional, NormalView
from fullcond.conditionals.squares import SumOfSquares
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.jacobian import NonlinearError, jacobian
from fullcond.dataflow.structured import rewired
from fullcond.dataflow.vector import Copy, Node, Vector
from fullcond.distributions import Flat
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.plan.augment import Augmented, overrelaxed
from fullcond.plan.derivations import Derivations
from fullcond.plan.joint import Proposal
from fullcond.plan.step import MOVE_NAMES, Nodes, Step, Update, listed
from fullcond.plan.thresholds import FLOPS_A_ROW, FREE_FLOPS, MAP_SHARE, USUAL_WIDTH
from fullcond.plan.transforms import Unconstrained


@dataclass(frozen=True)
class Linearity:
    """A relation that enters only the residuals of normal factors, linearly, with slopes that depend on `others`."""

    views: list[NormalView]
    others: frozenset[Node]
    entries: int  # how many slopes there are


def linear_normals(
    derivations: Derivations, view_of: Callable[[Factor], NormalView | None], also: Container[Factor] = ()
) -> dict[Factor, Linearity]:
    """The largest relations that are linear together, not merely each on its own, as b[1] * b[2] would be.

    Those with normal priors count, and `also` any whose priors are given a normal view.
    """
    graph, chosen = derivations.graph, dict[Factor, Linearity]()
    inputs: set[Node] = set()
    in_slopes: set[Node] = set()
    for factor in sorted(derivations.latent, key=lambda factor: (-factor.elements.size, graph.position[factor])):
        found = _linearity(derivations, factor, view_of) if factor in also or has_normal_prior(factor) else None
        if found and graph.inputs[factor] not in in_slopes and found.others.isdisjoint(inputs):
            chosen[factor] = found
            inputs.add(graph.inputs[factor])
            in_slopes |= found.others
    return chosen


def has_normal_prior(factor: Factor) -> bool:
    """Whether the prior is normal, or flat, which is the limit of a normal one."""
    return isinstance(factor.distribution, Flat) or NormalView.of(factor) is not None


def _linearity(
    derivations: Derivations, factor: Factor, view_of: Callable[[Factor], NormalView | None]
) -> Linearity | None:
    """How a normal relation enters its own prior and its children, if it enters all of them linearly."""
    if factor in derivations.in_bounds:
        return None
    unknown = derivations.graph.inputs[factor]
    views, others, entries = [], frozenset[Node](), 0
    own = [] if isinstance(factor.distribution, Flat) else [factor]
    for member in dict.fromkeys([*own, *derivations.children(factor)]):
        if (view := view_of(member) or SumOfSquares.within(derivations.graph, member)) is None:
            return None
        quadratic = view.quadratic(derivations.graph.lowering)
        try:
            slopes = jacobian(quadratic.residual, unknown).values
        except NonlinearError:
            return None
        views.append(view)
        others |= slopes.inputs | quadratic.outside_residual
        entries += len(slopes)
    return None if unknown in others else Linearity(views, others, entries)


def affordable_block(derivations: Derivations, linear: dict[Factor, Linearity]) -> GaussianBlock:
    """The relations as one block. Raises `TooLargeError` if factorising costs far more than a pass over the rows."""
    graph, members = derivations.graph, frozenset(linear)
    views = list({view.factor: view for found in linear.values() for view in found.views}.values())
    rows, size = sum(view.factor.elements.size for view in views), sum(member.elements.size for member in members)
    slopes = sum(found.entries for found in linear.values())
    most_flops = FREE_FLOPS + FLOPS_A_ROW * max(rows, slopes / USUAL_WIDTH, MAP_SHARE * size**1.5)
    if members not in derivations.too_large:
        with suppress(TooLargeError):
            block = GaussianBlock(graph, sorted(members, key=graph.position.__getitem__), views, most_flops)
            derivations.has_blocks = True
            return block
    derivations.too_large.add(members)
    raise TooLargeError


@dataclass(frozen=True, eq=False)
class BlockDraw(Step):
    """Draw a block from its joint normal conditional. First, its priors' `scales` move with it integrated out."""

    derivations: Derivations
    block: GaussianBlock
    scales: Sequence[Nodes] = ()

    @property
    def nodes(self) -> list[Nodes]:
        return [*self.scales, *map(Nodes.whole, self.block.members)]

    @property
    def method(self) -> str:
        members = listed(self.nodes[len(self.scales) :])
        stages = [f"draw {name} variables" for name in self._augmentations]
        if self.scales:
            stages.append(f"integrate out {members} and move {listed(self.scales)} by {MOVE_NAMES['independence']}")
        return "; ".join([*stages, f"draw {members if stages else 'together'} from their joint normal conditional"])

    @property
    def reason(self) -> str:
        reason = "They are normal and enter linearly. Drawn one at a time, they would move only as correlations allow."
        if self._augmentations:
            reason += " Given the extra variables, their binary children act as normal ones."
            reason += " The draw is over-relaxed: it leans away from the last one, which those variables remember."
        if self.scales:
            reason += " With them integrated out, their scales cannot stick near zero."
        return reason

    @property
    def _augmentations(self) -> list[str]:
        return list(dict.fromkeys(view.name for view in self.block.views if isinstance(view, Augmented)))

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        block = self.block
        views = [view.drawn(graph.lowering, f"{label} extra {k}") for k, view in enumerate(block.views)]
        if not self.scales:
            yield Update(self.nodes, self._new_values(block.given(graph.lowering, views=views), {}, label))
            return
        # The collapsing identity is taken at the block's present value. The data's factors do not involve the scales,
        # so they drop out, and a proposal costs nothing for each row.
        proposal = Proposal(self.derivations, label, [Unconstrained(nodes) for nodes in self.scales])
        conditional = block.given(proposal.lowering, from_present=True, views=views)
        transition = proposal.transition("independence", proposal.log_density() - conditional.log_density_around)
        values = self._new_values(conditional, {proposal.position: Copy(proposal.start)}, label)
        yield Update(self.nodes, Vector.joined([proposal.stored, values]), [transition])

    def _new_values(self, conditional: GaussianConditional, before: dict[Node, Node], label: str) -> Vector:
        """`before` puts the scales back where they were when the block got its present values."""
        if not self._augmentations:
            return conditional.draw(label)
        present = Vector.joined([self.block.graph.inputs[member].output for member in self.block.members])
        return overrelaxed(conditional, rewired(conditional.whitened(present), before), label)
