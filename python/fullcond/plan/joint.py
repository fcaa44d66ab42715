"""One move over several relations at once, with others integrated out or carried along."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.rounding import if_accurate
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Vector
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Relation
from fullcond.plan.derivations import Derivations
from fullcond.plan.forward import in_order
from fullcond.plan.integrals import Integral
from fullcond.plan.step import MOVE_NAMES, Method, Nodes, Step, Transition, Update, listed
from fullcond.plan.transforms import NonCentred, Placed, Unconstrained, bound_inputs

GRADIENT_BASED = ("hamiltonian", "nuts")


class Proposal:
    """The model at a proposed position. `moved` nodes take their coordinates from it, and `carried` ones keep theirs.

    A node's coordinates may depend on its parents, through its bounds or its scale. Such a parent must be moved here
    or held still: it cannot be integrated out, or changed afterwards by `include`.

    The position may have `extra` coordinates, whose present values are given, for the caller to turn into nodes.
    """

    def __init__(
        self,
        derivations: Derivations,
        label: str,
        moved: Sequence[Unconstrained],
        carried: Sequence[NonCentred] = (),
        extra: Vector | None = None,
    ) -> None:
        self.derivations, self.graph, self.parts = derivations, derivations.graph, [*moved, *carried]
        current, starts = self.graph.lowering, np.cumsum([0, *(part.size for part in moved)])
        self.start = Vector.joined([*(part.of_state(current) for part in moved), *([extra] if extra else [])])
        is_whole = any(part.nodes.factor.distribution.support.whole for part in moved)
        self.position = Input(label, len(self.start), discrete=is_whole)
        self.extra = self.position.at(np.arange(starts[-1], len(self.start)))
        coordinates = [self.position.at(np.arange(*starts[k : k + 2])) for k in range(len(moved))]
        coordinates += [part.of_state(current) for part in carried]
        by_factor = {part.nodes.factor: (part, u) for part, u in zip(self.parts, coordinates, strict=True)}
        self._changed: list[Relation] = list(by_factor)

        # A node whose coordinates mean nothing without its parents is placed after them.
        placed = {f: part.place(u, current) for f, (part, u) in by_factor.items() if not _needs_parents(part, current)}

        def values(factor: Factor, place: Placed) -> Vector:
            return by_factor[factor][0].nodes.within(current.values[factor], place.value)

        @cache
        def place(lowering: Lowering, factor: Factor) -> Placed:
            part, u = by_factor[factor]
            return part.place(u, lowering)

        first = current.given({factor: values(factor, place) for factor, place in placed.items()})
        later = [factor for factor in by_factor if factor not in placed]
        self.lowering = in_order(self.graph, first, later, lambda parents, f: values(f, place(parents, f)))
        self.placed = [placed.get(factor) or place(self.lowering, factor) for factor in by_factor]

    def include(self, values: dict[Relation, Vector]) -> None:
        """Give further nodes these values at the proposed position."""
        self.lowering, self._changed = self.lowering.given(values), [*self._changed, *values]

    @property
    def nodes(self) -> list[Nodes]:
        return [part.nodes for part in self.parts]

    @property
    def stored(self) -> Vector:
        return Vector.joined([placed.stored for placed in self.placed])

    def log_density(self, leaving_out: Sequence[Factor] = ()) -> Vector:
        """The log density of the coordinates: every factor that the nodes appear in, plus the log Jacobians."""
        done = {*leaving_out, *(part.nodes.factor for part in self.parts if part.replaces_prior)}
        touched = (factor for changed in self._changed for factor in self.derivations.touched_by(cast(Factor, changed)))
        factors = [factor for factor in dict.fromkeys(touched) if factor not in done]
        weights = sum_all(Vector.joined([placed.log_weight for placed in self.placed]))
        return self.graph.log_density(factors, self.lowering) + weights

    def transition(self, move: Method, log_density: Vector, tangent: Vector | None = None) -> Transition:
        """A move of the position under this log density. A `tangent` has the same gradient, but a cheaper one."""
        slope = gradient(tangent or log_density, self.position) if move in GRADIENT_BASED else None
        low, high = self.start.range
        span = high - low + 1 if self.position.discrete and high - low < math.inf else 0.0
        return Transition(move, self.position, self.start, if_accurate(log_density.only([self.position])), slope, span)


def _needs_parents(part: Unconstrained, lowering: Lowering) -> bool:
    return part.replaces_prior or bool(bound_inputs(part.nodes, lowering))


class MarginalDensity:
    """The log density of a proposal's position, with other nodes integrated out, less any `carried` factors."""

    def __init__(
        self, proposal: Proposal, integrals: Sequence[Integral], label: str, carried: Sequence[Factor] = ()
    ) -> None:
        self.proposal = proposal
        self.marginals = [own.at(proposal.graph, proposal.lowering, f"{label} {k}") for k, own in enumerate(integrals)]
        self._rest = proposal.log_density(leaving_out=[*(f for own in integrals for f in own.factors), *carried])
        self.log_density = sum((marginal.log_density for marginal in self.marginals), self._rest)

    @property
    def tangent(self) -> Vector:
        """It has the same gradient, but a cheaper one."""
        return sum((marginal.tangent or marginal.log_density for marginal in self.marginals), self._rest)

    @staticmethod
    def key(moved: Sequence[Unconstrained], integrals: Sequence[Integral]) -> Hashable:
        """Equal for two joint moves only if they have the same marginal density, in the same coordinates."""
        plain = (own.nodes.factor if type(own) is Unconstrained and own.nodes.is_whole else object() for own in moved)
        return tuple(plain), frozenset((type(own), own.may_vanish, *own.members, *own.factors) for own in integrals)


@dataclass(frozen=True, eq=False)
class JointMove(Step):
    """Move some nodes with others integrated out, and then draw those. Nothing may come between the two."""

    derivations: Derivations
    move: Method
    moved: Sequence[Unconstrained]
    integrals: Sequence[Integral] = ()

    @property
    def nodes(self) -> list[Nodes]:
        return [part.nodes for part in self.moved] + [nodes for part in self.integrals for nodes in part.nodes]

    @property
    def method(self) -> str:
        if not self.integrals:
            return f"move together by {MOVE_NAMES[self.move]}"
        integrated = listed(nodes for integral in self.integrals for nodes in integral.nodes)
        moved = listed(part.nodes for part in self.moved)
        return f"integrate out {integrated}; move {moved} by {MOVE_NAMES[self.move]}; then draw {integrated} given them"

    @property
    def reason(self) -> str:
        sentences = [
            f"{listed(part.nodes)} can be integrated out exactly, because {part.how}, and then hold nothing back."
            for part in self.integrals
        ]
        size = sum(part.size for part in self.moved)
        left = f"{size} {'coordinates' if size > 1 else 'coordinate'}{' left' if self.integrals else ''}"
        if self.move == "independence":
            sentences.append(f"With only {left}, a fitted proposal gives nearly independent draws.")
        elif self.move == "independence_and_slice":
            sentences.append(f"A fitted proposal suits {left}; slice steps along each guard against a thin ridge.")
        elif self.move in GRADIENT_BASED:
            sentences.append(f"Gradients guide it through the {left}.")
        if non_centred := listed(part.nodes for part in self.moved if part.replaces_prior):
            sentences.append(f"It sees {non_centred} in non-centred form, as a mean plus a scale times noise.")
        sentences += filter(None, (part.remark for part in self.moved))
        return " ".join(sentences) or "This step was asked for."

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        proposal = Proposal(self.derivations, label, self.moved)
        density = MarginalDensity(proposal, self.integrals, label)
        self.derivations.kept(MarginalDensity)[density.key(self.moved, self.integrals)] = density  # for the search
        transition = proposal.transition(self.move, density.log_density, density.tangent)
        yield Update(proposal.nodes, proposal.stored, [transition])
        yield from (marginal.redraw for marginal in density.marginals)


@dataclass(frozen=True, eq=False)
class ExactDraw(Step):
    """Draw a set of nodes that could be integrated out from their joint conditional."""

    integral: Integral
    method = "draw together from their joint conditional"

    @property
    def nodes(self) -> list[Nodes]:
        return self.integral.nodes

    @property
    def reason(self) -> str:
        return f"That can be done exactly, because {self.integral.how}."

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        yield self.integral.at(graph, graph.lowering, label).redraw


@dataclass(frozen=True, eq=False)
class Interweave(Step):
    """Move the parents with the standardised effects held still, so that the effects stretch and shift with them.

    The usual update of a scale is slow when the data say little about each effect, and this one is slow when they say
    much. Taking both in turn is quick in either case (Yu and Meng 2011).
    """

    derivations: Derivations
    parents: Nodes
    effects: Sequence[Factor]
    reason = "A scale that is updated only given its effects can stick near zero; interweaving this step frees it."

    @property
    def nodes(self) -> list[Nodes]:
        return [self.parents, *map(Nodes.whole, self.effects)]

    @property
    def method(self) -> str:
        return f"move {self.parents} again by slice sampling, stretching {listed(self.nodes[1:])} to match"

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        carried = [NonCentred(nodes) for nodes in self.nodes[1:]]
        proposal = Proposal(self.derivations, label, [Unconstrained(self.parents)], carried)
        yield Update(proposal.nodes, proposal.stored, [proposal.transition("slice", proposal.log_density())])
