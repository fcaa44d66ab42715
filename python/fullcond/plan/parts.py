"""The independent parts of a model, each as a density of the few coordinates that cannot be integrated out."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.elementwise import Map, apply, nan_beyond
from fullcond.dataflow.jacobian import NonlinearError
from fullcond.dataflow.rounding import if_accurate
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Block, Vector
from fullcond.extension import HAS_RUST
from fullcond.graph.dependence import EntangledError
from fullcond.graph.relations import Factor
from fullcond.indexing import Flags
from fullcond.plan.blocks import affordable_block, has_normal_prior
from fullcond.plan.collapsed import coordinate_count, integrals, movable
from fullcond.plan.derivations import Derivations
from fullcond.plan.indicators import down_to_zero, is_indicator, spike_sweep, switched_precisions
from fullcond.plan.integrals import Integral
from fullcond.plan.joint import MarginalDensity, Proposal
from fullcond.plan.laplace import linear_effects, uses_laplace
from fullcond.plan.precisions import PowerLaw
from fullcond.plan.reparameterised import Standardised
from fullcond.plan.scales import SCALES, on_scale, search_coordinates
from fullcond.plan.step import Nodes, listed
from fullcond.plan.transforms import Unconstrained

MOST_COORDINATES = 12  # beyond about this many, a few thousand importance draws no longer weigh a posterior
_SWITCH_VALUES = 10  # at most, so that the starts of a search can take each
_MANY_TERMS = 200
_LARGEST_TERMS, _MOST_CANCELLATION = 1e12, 1e4  # terms above the first may be at most the second times their sum


@dataclass(frozen=True, eq=False)
class Part:
    """Unknowns that share no factor with any others. The `integrals` are integrated out, and the rest are `moved`.

    Normal effects that cannot be integrated out may be `carried` instead: their standardised values stay as they are,
    which is nearly as good. Where even that leaves too many coordinates, the larger relations are `given`: they stay
    as they are themselves. Either kind of values is the state's, unless they are `held` at known ones.
    """

    derivations: Derivations
    moved: Sequence[Unconstrained]
    integrals: Sequence[Integral]
    scale: str = ""  # of the coordinates, if they are not the usual ones
    carried: Standardised | None = None
    given: Sequence[Factor] = ()
    held: Vector | None = None

    @property
    def is_conditional(self) -> bool:
        """Whether the density is conditional on some of the state, and so is not a marginal posterior."""
        return bool(self.carried or self.given)

    @property
    def name(self) -> str:
        return listed(own.nodes for own in self.moved) + (f" ({self.scale})" if self.scale else "")

    @cached_property
    def variants(self) -> list[Part]:
        """Every form of this part that a jump may have been made for."""
        return [self, *self.rescaled, *(self.standardised.variants if self.standardised else [])]

    @cached_property
    def standardised(self) -> Part | None:
        """The same part with its normal effects carried, if that leaves fewer coordinates."""
        return None if self.is_conditional or self.integrals else _standardised_part(self.derivations)

    @cached_property
    def rescaled(self) -> list[Part]:
        """The same part in other coordinates, where a curved ridge may be straight."""
        found = []
        for scale in SCALES:
            moved = [on_scale(own, scale, self.derivations.graph.lowering) for own in self.moved]
            if any(type(new) is not type(old) for new, old in zip(moved, self.moved, strict=True)):
                found.append(replace(self, moved=moved, scale=scale))
        return found

    @property
    def factors(self) -> list[Factor]:
        """The relations that are moved."""
        return [own.nodes.factor for own in self.moved]

    @cached_property
    def is_discrete(self) -> Flags:
        """For each coordinate."""
        return np.repeat([f.distribution.support.whole for f in self.factors], [own.size for own in self.moved])

    @cached_property
    def marginal(self) -> MarginalDensity:
        """The plan's own, if one of its steps has the same."""
        built = self.derivations.kept(MarginalDensity).get(MarginalDensity.key(self.moved, self.integrals))
        if built and not self.carried:
            return built
        proposal = Proposal(self.derivations, f"search {self.name}", self.moved)
        return MarginalDensity(proposal, self.integrals, "search", self.carried.factors if self.carried else ())

    @property
    def proposal(self) -> Proposal:
        return self.marginal.proposal

    @cached_property
    def log_density(self) -> Vector:
        """The log marginal posterior of `proposal.position`, up to a constant."""
        return _unless_cancelled(_with_subtotals(if_accurate(self.marginal.log_density + self._carrying[1])))

    @property
    def nodes(self) -> list[Nodes]:
        """Those that a position decides: the moved, then the carried."""
        return [*self.proposal.nodes, *map(Nodes.whole, self.carried.block.members if self.carried else [])]

    @property
    def stored(self) -> Vector:
        """Their values at `proposal.position`."""
        return Vector.joined([self.proposal.stored, self._carrying[0]])

    @cached_property
    def _carrying(self) -> tuple[Vector, Vector]:
        if not self.carried:
            return Vector.constant([]), Vector.constant(0.0)
        return self.carried.at(self.proposal.lowering, self.held or self.carried.present)

    @property
    def log_likelihood(self) -> Vector:
        """The other terms than `log_prior`. They are found by algebra, since a huge prior would round them away."""
        return _with_subtotals(self.marginal.log_density + self._carrying[1] - self.log_prior)

    @cached_property
    def log_prior(self) -> Vector:
        """The terms of `log_density` that are the moved nodes' own priors and Jacobians."""
        integrated = {factor for own in self.integrals for factor in own.factors}
        others = [f for f in self.derivations.graph.factors if f in integrated or f not in self.factors]
        return self.proposal.log_density(leaving_out=[*others, *(self.carried.factors if self.carried else ())])


def _with_subtotals(total: Vector) -> Vector:
    """The same sum, with each long run of terms of one sign added up apart. That is then done once for all its uses."""

    def cannot_cancel(block: Block) -> bool:
        return block.node.bounds[0] >= 0 and bool((block.weights > 0).all() or (block.weights < 0).all())

    long = [block for block in total.blocks if len(block.rows) > _MANY_TERMS and cannot_cancel(block)]
    rest = Vector(total.offset, (block for block in total.blocks if block not in long))
    return sum((Vector(np.zeros(1), [block]).written() for block in long), rest)


def _unless_cancelled(total: Vector) -> Vector:
    """The sum, but NaN where huge terms cancel, since a search would find any peak that rounding makes."""
    starts = np.cumsum([0, *(len(block.columns) for block in total.blocks)])
    apart = (
        Block(b.node, starts[k] + np.arange(len(b.rows)), b.columns, b.weights) for k, b in enumerate(total.blocks)
    )
    sizes = Map("abs", int(starts[-1]), [Vector(np.zeros(starts[-1]), apart)]).output if total.blocks else total
    excess = sum_all(sizes) - Map("abs", 1, [total]).output.scaled(_MOST_CANCELLATION)
    return total + nan_beyond(apply("max", excess, 0.0), _LARGEST_TERMS)


def independent_parts(derivations: Derivations) -> list[Part | None]:
    """The model's parts, with None for any that has no density of `MOST_COORDINATES` or fewer."""
    try:
        sets = _independent_sets(derivations)
    except EntangledError:
        return [None]
    parts: list[Part | None] = []
    for latent in sets:
        within = copy.copy(derivations)
        within.latent = latent
        try:
            parts.append(_small_part(within))
        except (EntangledError, TooLargeError, NonlinearError):
            parts.append(None)
    return parts


def _independent_sets(derivations: Derivations) -> list[list[Factor]]:
    """The latent relations, in sets that share no factor."""
    groups: list[set[Factor]] = []
    for factor in derivations.latent:
        touched = set(derivations.touched_by(factor))
        linked = [group for group in groups if group & touched]
        groups = [*(group for group in groups if group not in linked), touched.union(*linked)]
    return [[factor for factor in derivations.latent if factor in group] for group in groups]


def _sums_only_one_switch(derivations: Derivations, integrated: Sequence[Integral]) -> bool:
    """Summed out, a switch would leave a spike on a plateau, which no start could climb to."""
    summed = [member for own in integrated if own.is_discrete for member in own.members]
    if len(summed) != 1 or summed[0].elements.size > 1:
        return False
    low, high = derivations.graph.inputs[summed[0]].bounds
    return high - low < _SWITCH_VALUES and is_indicator(derivations, summed[0])


def _small_part(derivations: Derivations) -> Part | None:
    if HAS_RUST and spike_sweep(derivations):
        return None  # the weights would miss the spikes
    integrated = integrals(derivations) if HAS_RUST else []  # which factorises the normal blocks
    if movable(derivations, integrated) and _sums_only_one_switch(derivations, integrated):
        integrated = integrals(derivations, with_discrete=False)
    continuous = movable(derivations, integrated)
    done = {*continuous, *(member for own in integrated for member in own.members)}
    discrete = [factor for factor in derivations.latent if factor not in done]
    if any(factor.event or not factor.distribution.support.whole for factor in discrete):
        return None  # such as a vector of counts with a fixed total, which has no free coordinates
    if switched := switched_precisions(derivations, integrated):
        integrated = down_to_zero(integrated)
    moved = [*(search_coordinates(derivations, f, f in switched) for f in continuous), *Unconstrained.of_each(discrete)]
    is_small = sum(own.size for own in moved) <= MOST_COORDINATES
    laws = (PowerLaw.of(derivations.graph, factor) for factor in continuous)
    if is_small and not any(law and law.may_be_huge(derivations.graph) for law in laws):
        return Part(derivations, moved, integrated)
    if standardised := _standardised_part(derivations):
        return standardised
    return Part(derivations, moved, integrated) if is_small else _smallest_given_the_rest(derivations)


def _smallest_given_the_rest(derivations: Derivations) -> Part | None:
    """The part with only its smallest relations moved. These are its parameters, where the others are their effects."""
    ordered = sorted(movable(derivations), key=lambda factor: coordinate_count([factor]))
    totals = np.cumsum([coordinate_count([factor]) for factor in ordered])
    smallest = ordered[: totals.searchsorted(MOST_COORDINATES, side="right")]
    moved = [search_coordinates(derivations, factor) for factor in smallest]
    return Part(derivations, moved, [], given=[f for f in derivations.latent if f not in smallest]) if moved else None


def _standardised_part(derivations: Derivations) -> Part | None:
    """The part as a generalised linear mixed model, if it is one: a few nodes, and normal effects that they carry."""
    continuous = movable(derivations)
    if not HAS_RUST or len(continuous) < len(derivations.latent):
        return None
    if coordinate_count([factor for factor in continuous if not has_normal_prior(factor)]) > MOST_COORDINATES:
        return None
    linear = linear_effects(derivations)
    moved = [search_coordinates(derivations, factor) for factor in continuous if factor not in linear]
    if uses_laplace(linear) and 0 < sum(own.size for own in moved) <= MOST_COORDINATES:
        with suppress(TooLargeError, NonlinearError):
            return Part(derivations, moved, [], carried=Standardised(affordable_block(derivations, linear)))
    return None
