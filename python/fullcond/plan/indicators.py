"""Indicators: a few discrete nodes that decide what some continuous ones mean, as in change points or spike and slab.

Given those nodes, an indicator can hardly change, since a coefficient drawn under a slab is impossible under a spike.
Summing the indicators out is no better, since it leaves the nodes a separate mode for each choice. So the nodes are
integrated out instead, and the indicators move from one marginal likelihood to another (George and McCulloch 1997).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.vector import Vector, upstream_blocks
from fullcond.distributions import Normal
from fullcond.graph.relations import Definition, Factor, Relation, Role
from fullcond.indexing import Flags
from fullcond.plan.blocked_gibbs import interweaving, interwoven
from fullcond.plan.blocks import affordable_block
from fullcond.plan.collapsed import coordinate_count, integrals, movable
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import GaussianIntegral, Integral
from fullcond.plan.joint import JointMove
from fullcond.plan.laplace import BellShaped, linear_effects, uses_laplace
from fullcond.plan.precisions import PowerLaw
from fullcond.plan.reparameterised import Reparameterised
from fullcond.plan.step import Nodes, Step
from fullcond.plan.thresholds import FEW, MANY_VALUES, MOST_ENUMERATED, MOST_INDICATORS
from fullcond.plan.transforms import HeavyTailed, Unconstrained
from fullcond.plan.underflow import WithAtom, coordinates_of, small_shapes


def indicator_sweep(derivations: Derivations) -> list[Step] | None:
    """A whole sweep built round the model's indicators; None if it has none, or too little can be integrated out."""
    if not (indicators := _indicators(derivations)):
        return None
    off = switched_off(derivations, indicators)
    integrated = _integrals_below(derivations, indicators, first=off)
    lacking = [factor for factor in off if not any(factor in part.members for part in integrated)]
    if lacking and (steps := _reparameterised(derivations, indicators, off)):
        return steps
    left = movable(derivations, integrated)
    is_few = coordinate_count(left) <= FEW
    is_block = any(isinstance(part, GaussianIntegral) for part in integrated)
    is_enough = is_few and integrated and (is_block or not _sharing(derivations, left, indicators))
    if not is_enough and len(lacking) == len(off):
        return None
    # What could not be integrated out together with the others gets a turn of its own.
    turns = [integrated, *(_integrals_below(derivations, indicators, first=[factor]) for factor in lacking)]
    distinct = {frozenset(member for part in turn for member in part.members): turn for turn in turns}
    moves = [JointMove(derivations, "slice", Unconstrained.of_each(indicators), turn) for turn in distinct.values()]
    if is_block and is_few and (scales := [factor for factor in left if factor not in off]):
        moves.append(_scale_move(derivations, scales, integrated, off))
    return interwoven(derivations, [*moves, *_enumerations(derivations, indicators)], "slice")


def _enumerations(derivations: Derivations, indicators: list[Factor]) -> list[Step]:
    """Exact draws of lone indicators with many values, as change points are. A slice step moves them only so far."""
    steps = []
    for factor in indicators:
        low, high = derivations.graph.inputs[factor].bounds
        values, rows = high - low + 1, sum(child.rows.size for child in derivations.children(factor))
        if factor.rows.size == 1 and values >= MANY_VALUES and values * rows <= MOST_ENUMERATED:
            steps += derivations.steps(factor)
    return steps


def spike_sweep(derivations: Derivations) -> list[Step] | None:
    """A sweep for labels that give some observations a precision whose prior lets it be huge; None if there are none.

    With the labels summed out, the density of the mean has a spike at each observation, too narrow for any step to
    find. With the mean integrated out instead, there are none.
    """
    if not (labels := [f for f in derivations.latent if f.rows.size <= MOST_INDICATORS and spike_law(derivations, f)]):
        return None
    integrated = _integrals_below(derivations, labels, first=[])
    scales = _sharing(derivations, movable(derivations, integrated), labels)
    if not any(isinstance(part, GaussianIntegral) for part in integrated) or coordinate_count(scales) > FEW:
        return None
    move = JointMove(derivations, "slice", Unconstrained.of_each(labels), integrated)
    return interwoven(derivations, [move, _scale_move(derivations, scales, integrated, [])], "slice")


def spike_law(derivations: Derivations, label: Factor) -> PowerLaw | None:
    """The law of such a precision, if these nodes choose it for normal data and leave their unknown mean as it is."""
    if not label.distribution.support.whole or label.event:
        return None
    graph = derivations.graph
    for child in derivations.children(label):
        if isinstance(child.distribution, Normal) and (law := PowerLaw.of(graph, child)) and law.may_be_huge(graph):
            in_mean = graph.lowering.scalar(child.distribution.mean, child.rows).inputs
            if in_mean and graph.inputs[label] not in in_mean:
                return law
    return None


def indicator_interweaving(derivations: Derivations) -> list[Step]:
    """Steps that change an indicator while they rescale its coefficients, for when those cannot be integrated out."""
    discrete = (factor for factor in derivations.latent if factor.distribution.support.whole and not factor.event)
    return interweaving(derivations, [factor for factor in discrete if factor.rows.size <= MOST_INDICATORS])


def switched_off(derivations: Derivations, indicators: list[Factor]) -> list[Factor]:
    """The continuous relations with a node that is read at one end of the indicators' range and not at the other.

    Such a node is at times left to its prior. If that is vague, it hardly ever takes a value that the data would allow.
    """
    graph, candidates = derivations.graph, _sharing(derivations, movable(derivations), indicators)

    def read_at(end: int) -> list[set[int]]:
        values = {z: Vector.constant(graph.inputs[z].bounds[end], z.elements.size) for z in indicators}
        blocks = upstream_blocks([graph.log_density(_children(derivations, indicators), graph.lowering.given(values))])
        return [{k for b in blocks if b.node == graph.inputs[f] for k in b.columns.tolist()} for f in candidates]

    return [factor for factor, low, high in zip(candidates, read_at(0), read_at(1), strict=True) if low != high]


def switched_precisions(derivations: Derivations, integrated: Sequence[Integral]) -> list[Factor]:
    """The relations with a vague gamma prior whose children are all integrated out, and can all be switched off."""
    vague = [factor for factor in derivations.latent if small_shapes(derivations.graph, factor) is not None]
    normal = {member for own in integrated if isinstance(own, GaussianIntegral) for member in own.members}
    if not (vague and normal and (indicators := _indicators(derivations))):
        return []
    off = normal.intersection(switched_off(derivations, indicators))
    return [factor for factor in vague if set(derivations.children(factor)) <= off]


def down_to_zero(integrated: Sequence[Integral]) -> list[Integral]:
    """The same integrals, in a form that can be computed however near 0 their precisions come."""
    return [GaussianIntegral(own.block, True) if isinstance(own, GaussianIntegral) else own for own in integrated]


def _scale_move(
    derivations: Derivations, scales: list[Factor], integrated: list[Integral], off: list[Factor]
) -> JointMove:
    """A slice step for what is not integrated out. A precision whose effects are all `off` follows its prior to 0."""
    parts = [
        coordinates_of(Nodes.whole(f), derivations.blanket(f), "scales", set(derivations.children(f)) <= set(off))
        for f in scales
    ]
    if any(isinstance(part, WithAtom) for part in parts):
        integrated = down_to_zero(integrated)
    return JointMove(derivations, "slice", parts, integrated)


def _reparameterised(derivations: Derivations, indicators: list[Factor], off: list[Factor]) -> list[Step] | None:
    """The sweep for coefficients that are only nearly normal: they keep their standardised values (Green 2003)."""
    linear = linear_effects(derivations, also=off)
    if set(off) <= linear.keys() and uses_laplace(linear):
        with suppress(TooLargeError):
            block = affordable_block(derivations, linear)
            step = Reparameterised(derivations, block, Unconstrained.of_each(indicators))
            # While it is off, a coefficient may stray far into a heavy tail.
            tails = [HeavyTailed(Nodes.whole(factor)) for factor in off if BellShaped.of(factor)]
            return interwoven(derivations, [step, *(JointMove(derivations, "slice", [own]) for own in tails)], "slice")
    return None


def _integrals_below(derivations: Derivations, indicators: list[Factor], first: list[Factor]) -> list[Integral]:
    below = set(_children(derivations, indicators))
    found = integrals(derivations, with_discrete=False, first=first)
    return [part for part in found if below.intersection(part.factors)]


def _indicators(derivations: Derivations) -> list[Factor]:
    """The indicators, if they are few, apart from any that have other discrete unknowns below them."""
    indicators = [
        factor
        for factor in derivations.latent
        if is_indicator(derivations, factor)
        and not any(child.is_unknown and child.distribution.support.whole for child in derivations.children(factor))
    ]
    return indicators if sum(factor.elements.size for factor in indicators) <= MOST_INDICATORS else []


def is_indicator(derivations: Derivations, factor: Factor) -> bool:
    """Whether the nodes are finite, and at most one for each coefficient. A mixture has one for each observation."""
    low, high = derivations.graph.inputs[factor].bounds
    if not factor.distribution.support.whole or factor.event or high - low == math.inf:
        return False
    governed = _sharing(derivations, movable(derivations), [factor])
    if factor.rows.size > 1:  # a plate's indicators stick only under vague priors, which probabilities cannot have
        governed = [other for other in governed if derivations.graph.inputs[other].bounds[1] > 1]
        governed = _left_to_labels(derivations, governed, factor)
    return factor.rows.size <= coordinate_count(governed)


def _left_to_labels(derivations: Derivations, governed: list[Factor], labels: Factor) -> list[Factor]:
    """Those that the labels could leave to their priors. A class with some labelled data is never empty."""
    graph, children = derivations.graph, derivations.children(labels)
    if any(child.is_unknown for child in children):
        return governed
    unlabelled = _children(derivations, [factor for factor in derivations.latent if factor.distribution.support.whole])
    labelled = [factor for factor in graph.with_role(Role.OBSERVED) if factor not in unlabelled]
    every: dict[Relation, Flags] = {factor: np.ones(factor.rows.size, bool) for factor in labelled}
    is_read = graph.ancestry(every, through=lambda relation: isinstance(relation, Definition))
    return [factor for factor in governed if not is_read[factor].all()]


def _children(derivations: Derivations, indicators: list[Factor]) -> list[Factor]:
    return list(dict.fromkeys(child for factor in indicators for child in derivations.children(factor)))


def _sharing(derivations: Derivations, unknowns: list[Factor], indicators: list[Factor]) -> list[Factor]:
    """Those of the unknowns that appear in a factor below the indicators."""
    children = set(_children(derivations, indicators))
    return [unknown for unknown in unknowns if children.intersection(derivations.touched_by(unknown))]
