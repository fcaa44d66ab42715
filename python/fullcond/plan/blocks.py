"""Finding the normal nodes that are jointly linear, and drawing them as one."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fullcond.conditionals.gaussian_block import GaussianBlock, GaussianConditional, NormalView
from fullcond.conditionals.squares import SumOfSquares
from fullcond.conditionals.substitutions import States, Substitution, in_new_variables, substitutions
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.elementwise import mul
from fullcond.dataflow.jacobian import NonlinearError, jacobian
from fullcond.dataflow.structured import rewired
from fullcond.dataflow.vector import Copy, Node, Vector
from fullcond.distributions import Flat, LogNormal, Normal
from fullcond.expr.functions import log
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.plan.augment import Augmented, overrelaxed
from fullcond.plan.derivations import Derivations
from fullcond.plan.joint import Proposal
from fullcond.plan.precisions import may_be_huge
from fullcond.plan.step import MOVE_NAMES, Nodes, Step, Update, listed
from fullcond.plan.thresholds import FEW, FLOPS_A_ROW, FREE_FLOPS, MAP_SHARE, USUAL_WIDTH
from fullcond.plan.transforms import Unconstrained


@dataclass(frozen=True)
class Linearity:
    """A relation that enters only the residuals of normal factors, linearly, with slopes that depend on `others`."""

    unknown: Node  # what stands for it
    views: list[NormalView]
    others: frozenset[Node]
    entries: int  # how many slopes there are
    change: Substitution | None  # of variables, if it is linear only after one


def linear_normals(
    derivations: Derivations, view_of: Callable[[Factor], NormalView | None], also: Container[Factor] = ()
) -> dict[Factor, Linearity]:
    """The largest relations that are linear together, not merely each on its own, as b[1] * b[2] would be.

    Those with normal priors count, and `also` any whose priors are given a normal view.
    """
    graph = derivations.graph
    latent = sorted(derivations.latent, key=lambda factor: (-factor.elements.size, graph.position[factor]))
    effects = [f for f in latent if f.elements.size > FEW or (f.elements.size > 1 and graph.parents(f))]
    changes = {own.member: own for own in substitutions(graph, effects)}
    while True:
        lowering = in_new_variables(graph.lowering, changes.values())
        chosen, inputs, in_slopes = dict[Factor, Linearity](), set[Node](), set[Node]()
        for factor in latent:
            if factor in derivations.in_bounds or not (factor in changes or factor in also or has_normal_prior(factor)):
                continue
            found = _linearity(derivations, lowering, factor, view_of, changes.get(factor))
            if found and found.unknown not in in_slopes and found.others.isdisjoint(inputs):
                chosen[factor] = found
                inputs.add(found.unknown)
                in_slopes |= found.others
        if changes.keys() <= chosen.keys():
            return chosen
        # The others may have been linear only in the variables of one that is left out.
        changes = {factor: own for factor, own in changes.items() if factor in chosen}


def exactly_normal(derivations: Derivations) -> dict[Factor, Linearity]:
    """Those whose conditional is normal with no approximation. Several rules ask, and so does the search."""
    kept, key = derivations.kept(dict), (exactly_normal, *derivations.latent)
    if key not in kept:
        kept[key] = linear_normals(derivations, NormalView.of)
    return kept[key]


def has_normal_prior(factor: Factor) -> bool:
    """Whether the prior is normal, or flat, which is the limit of a normal one."""
    return isinstance(factor.distribution, Flat) or NormalView.of(factor) is not None


def _linearity(
    derivations: Derivations,
    lowering: Lowering,
    factor: Factor,
    view_of: Callable[[Factor], NormalView | None],
    change: Substitution | None,
) -> Linearity | None:
    """How a normal relation enters its own prior and its children, if it enters all of them linearly."""
    graph = derivations.graph
    unknown = change.unknown if change else graph.inputs[factor]
    views, others, entries = [], frozenset[Node](), 0
    own = [] if isinstance(factor.distribution, Flat) else [factor]
    for member in dict.fromkeys([*own, *derivations.children(factor)]):
        if (view := _in_logs(member) or view_of(member) or SumOfSquares.within(graph, member)) is None:
            return None
        quadratic = view.quadratic(lowering)
        try:
            slopes = jacobian(quadratic.residual, unknown).values
        except NonlinearError:
            return None
        # `PrecisionLimits` knows only precisions that are written as such. A huge one elsewhere would defeat the
        # Cholesky factor, and the posterior would lose that tail.
        if isinstance(change, States) and member is factor and may_be_huge(graph, member, mul(slopes, slopes)):
            return None
        is_unlimited = len(quadratic.residual) <= unknown.size and not (NormalView.of(member) or _in_logs(member))
        if is_unlimited and may_be_huge(graph, member, quadratic.weights.values):
            return None
        views.append(view)
        others |= slopes.inputs | quadratic.outside_residual
        entries += len(slopes)
    return None if unknown in others else Linearity(unknown, views, others, entries, change)


def _in_logs(factor: Factor) -> NormalView | None:
    """The density of the logs of log-normal unknowns."""
    if factor.is_unknown and isinstance(prior := factor.distribution, LogNormal):
        return NormalView(factor, Normal(prior.mean, prior.precision), log(factor.value))
    return None


def block_of(graph: Graph, linear: dict[Factor, Linearity], most_flops: float) -> GaussianBlock:
    """The relations as one block. Raises `NonlinearError` if they need the variables of one that is left out."""
    changes = [found.change for found in linear.values() if found.change]
    return GaussianBlock(graph, sorted(linear, key=graph.position.__getitem__), _views(linear), most_flops, changes)


def _views(linear: dict[Factor, Linearity]) -> list[NormalView]:
    return list({view.factor: view for found in linear.values() for view in found.views}.values())


def affordable_block(derivations: Derivations, linear: dict[Factor, Linearity]) -> GaussianBlock:
    """The same, but it raises `TooLargeError` if factorising costs far more than a pass over the rows."""
    members = frozenset(linear)
    rows, size = sum(view.factor.elements.size for view in _views(linear)), sum(f.elements.size for f in members)
    slopes = sum(found.entries for found in linear.values())
    most_flops = FREE_FLOPS + FLOPS_A_ROW * max(rows, slopes / USUAL_WIDTH, MAP_SHARE * size**1.5)
    kept, key = derivations.kept(GaussianBlock), (members, *_views(linear))
    if key not in kept and members not in derivations.too_large:
        with suppress(TooLargeError, NonlinearError):
            kept[key] = block_of(derivations.graph, linear, most_flops)
    if key not in kept:
        derivations.too_large.add(members)
        raise TooLargeError
    return kept[key]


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
        if self.block.changes:
            reason += " That holds after a change of variables, to logs or to the states of a recursion."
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
            x = self._new_values(block.given(graph.lowering, views=views), {}, label)
            yield Update(self.nodes, block.values(graph.lowering, x))
            return
        # The collapsing identity is taken at the block's present value. The data's factors do not involve the scales,
        # so they drop out, and a proposal costs nothing for each row.
        proposal = Proposal(self.derivations, label, [Unconstrained(nodes) for nodes in self.scales])
        conditional = block.given(proposal.lowering, from_present=True, views=views)
        transition = proposal.transition("independence", proposal.log_density() - conditional.log_density_around)
        x = self._new_values(conditional, {proposal.position: Copy(proposal.start)}, label)
        yield Update(self.nodes, Vector.joined([proposal.stored, block.values(proposal.lowering, x)]), [transition])

    def _new_values(self, conditional: GaussianConditional, before: dict[Node, Node], label: str) -> Vector:
        """`before` puts the scales back where they were when the block got its present values."""
        if not self._augmentations:
            return conditional.draw(label)
        present = self.block.variables(self.block.graph.lowering)
        return overrelaxed(conditional, rewired(conditional.whitened(present), before), label)
