"""Plans that integrate out what they can, and move every other continuous node in one step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.vector import Node
from fullcond.graph.relations import Factor
from fullcond.plan.blocks import Linearity, affordable_block, exactly_normal
from fullcond.plan.derivations import Derivations, completed
from fullcond.plan.ffbs import HiddenMarkovChains
from fullcond.plan.integrals import GaussianIntegral, Integral, PlateIntegral
from fullcond.plan.joint import GRADIENT_BASED, JointMove
from fullcond.plan.ordered import Ordered
from fullcond.plan.step import Method, Nodes, Step
from fullcond.plan.transforms import NonCentred, Unconstrained, has_pinned_elements
from fullcond.plan.underflow import coordinates_of, small_shapes


def integrals(derivations: Derivations, with_discrete: bool = True, first: Sequence[Factor] = ()) -> list[Integral]:
    """Sets that can be integrated out, of which no two share a factor: `first`, then discrete, then the largest."""
    offers: list[tuple[list[Factor], Callable[[], Integral | None]]] = []  # each is worked out only if it is wanted
    for chains in HiddenMarkovChains.find(derivations):
        if not any(map(derivations.has_continuous_children, chains.members)):
            offers.append((list(chains.members), partial(_same, chains)))
    if linear := exactly_normal(derivations):
        offers.append((list(linear), partial(_gaussian, derivations, linear)))
    offers += [([f], partial(_plate, derivations, f)) for f in derivations.latent if f not in linear]
    offers.sort(key=lambda offer: (not offer[0][0].distribution.support.whole, -sum(f.elements.size for f in offer[0])))
    offers.sort(key=lambda offer: set(first).isdisjoint(offer[0]))
    chosen, taken = list[Integral](), set[Factor]()
    for members, work_out in offers:
        is_free = taken.isdisjoint(factor for member in members for factor in derivations.touched_by(member))
        if is_free and (with_discrete or not members[0].distribution.support.whole) and (integral := work_out()):
            chosen.append(integral)
            taken.update(integral.factors)
    return chosen


def _same(integral: Integral) -> Integral:
    return integral


def _gaussian(derivations: Derivations, linear: dict[Factor, Linearity]) -> Integral | None:
    with suppress(TooLargeError):
        return GaussianIntegral(affordable_block(derivations, linear))
    return None


def _plate(derivations: Derivations, factor: Factor) -> Integral | None:
    if derivations.has_continuous_children(factor) or not derivations.may_be_conjugate(factor):
        return None
    return PlateIntegral.of(derivations.conditionals(factor), derivations.blanket(factor))


def movable(derivations: Derivations, integrated: Sequence[Integral] = ()) -> list[Factor]:
    """The continuous relations that are not integrated out, in the order written."""
    graph, gone = derivations.graph, {member for integral in integrated for member in integral.members}
    return [
        factor
        for factor in sorted(derivations.latent, key=graph.position.__getitem__)
        if factor not in gone
        and not factor.distribution.support.whole
        and Unconstrained(Nodes.whole(factor)).dimension
        and not has_pinned_elements(Nodes.whole(factor), graph.lowering)
    ]


def coordinate_count(factors: Sequence[Factor]) -> int:
    """How many unconstrained coordinates these relations have."""
    return sum(part.size for part in Unconstrained.of_each(factors))


def has_unknown_scale(derivations: Derivations, factor: Factor) -> bool:
    """Whether the nodes have a location and a scale, and the scale is unknown. A chain of states is left centred."""
    suits = NonCentred.suits(factor.distribution) and factor not in derivations.in_chains
    return suits and bool(spread_inputs(derivations, factor))


def spread_inputs(derivations: Derivations, factor: Factor) -> frozenset[Node]:
    """The unknowns in a precision or covariance, which is the second parameter of all that can be non-centred."""
    _, spread, _ = factor.distribution.parameters[1]
    return derivations.graph.lowering.flat(spread, factor.rows).vector.inputs


def coordinates(
    derivations: Derivations, factor: Factor, non_centred: bool = False, by_gradient: bool = True, label: str = "jump"
) -> Unconstrained:
    """The coordinates in which a relation is moved. Two steps of one sweep must not share a `label`."""
    if Ordered.suits(derivations, factor):
        return Ordered(Nodes.whole(factor), by_gaps=by_gradient)
    if small_shapes(derivations.graph, factor) is not None:
        return coordinates_of(Nodes.whole(factor), derivations.blanket(factor), label)
    return (NonCentred if non_centred else Unconstrained)(Nodes.whole(factor))


def collapsed(
    derivations: Derivations, move: Method, integrated: Sequence[Integral], non_centred: Sequence[Factor] = ()
) -> list[Step]:
    """The sweep with one joint move of all the continuous nodes that are not `integrated` out."""
    moved = movable(derivations, integrated)
    parts = [
        coordinates(derivations, factor, factor in non_centred, move in GRADIENT_BASED, "joint") for factor in moved
    ]
    return completed(derivations, [JointMove(derivations, move, parts, integrated)], first=True)
