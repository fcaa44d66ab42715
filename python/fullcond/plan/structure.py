"""What the rules of the automatic plan ask about a model. A wrong answer here costs speed and never exactness."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np

from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.gaussian_block import NormalView
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import upstream
from fullcond.graph.relations import Factor, Role
from fullcond.plan.augment import Augmented, normal_or_augmented
from fullcond.plan.blocks import exactly_normal, linear_normals
from fullcond.plan.collapsed import coordinate_count, has_unknown_scale, integrals, movable
from fullcond.plan.concavity import is_log_concave
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import GaussianIntegral, Integral
from fullcond.plan.laplace import InnerLinks, linear_effects
from fullcond.plan.replicates import ReplicatedIntegral
from fullcond.plan.thresholds import AMPLE_OBSERVATIONS, COUNTS_A_MEASUREMENT, FEW, INFORMATIVE_MEASUREMENTS, MANY


def are_few(factors: Sequence[Factor]) -> bool:
    """Whether one fitted proposal can move all these relations."""
    return coordinate_count(factors) <= FEW


class Structure:
    """The answers for one model, each worked out when a rule first asks."""

    def __init__(self, derivations: Derivations) -> None:
        self.derivations = derivations

    @cached_property
    def integrated(self) -> list[Integral]:
        """The sets of nodes that can be integrated out together."""
        return integrals(self.derivations)

    @cached_property
    def moved(self) -> list[Factor]:
        """The continuous relations that are then left."""
        return movable(self.derivations, self.integrated)

    @cached_property
    def worth_integrating(self) -> list[Integral]:
        """The integrals that pay under NUTS. A Cholesky factor in every gradient must remove most coordinates."""
        left = coordinate_count(self.moved)
        worthwhile = [part for part in self.integrated if not isinstance(part, GaussianIntegral) or part.size > left]
        if left <= FEW:
            return worthwhile
        return [ReplicatedIntegral.instead_of(self.derivations, part) or part for part in worthwhile]

    @cached_property
    def has_many_coordinates(self) -> bool:
        """Whether more coordinates are left than fitted proposals can move."""
        return not self.is_independent_plate and not are_few(self.moved)

    def leaves_few(self, block: Collection[Factor]) -> bool:
        """Whether few coordinates are left outside this block."""
        return are_few([factor for factor in self.moved if factor not in block])

    @cached_property
    def large_block_views(self) -> list[NormalView]:
        """The normal or augmented factors of a block that holds nearly all of very many coordinates, if one does."""
        if not self.has_many_coordinates or coordinate_count(self.moved) <= MANY:
            return []
        linear = linear_normals(self.derivations, partial(normal_or_augmented, self.derivations.graph))
        if any(found.change and isinstance(view, Augmented) for found in linear.values() for view in found.views):
            return []  # over-relaxation needs predictors that are linear in the nodes themselves
        return [view for found in linear.values() for view in found.views] if self.leaves_few(linear) else []

    @property
    def is_conjugate_and_flat(self) -> bool:
        """Whether all the unknowns are conjugate, with only data below them, and no two trade off against each other.

        Nodes that are drawn apart trade off if they enter one parameter of a child, as two terms of a mean do.
        """
        derivations = self.derivations
        children = (child for factor in derivations.latent for child in derivations.children(factor))
        if any(child.role is not Role.OBSERVED for child in children):
            return False
        linear = exactly_normal(derivations)  # a quicker test than deriving each conditional
        graph, others = derivations.graph, [factor for factor in derivations.latent if factor not in linear]
        draws = [*({graph.inputs[factor]} for factor in others), {graph.inputs[factor] for factor in linear}]
        for child in dict.fromkeys(child for factor in others for child in derivations.children(factor)):
            for _, value, _ in child.distribution.parameters:
                read = graph.lowering.flat(value, child.rows).vector.inputs
                if sum(not read.isdisjoint(draw) for draw in draws) > 1:
                    return False
        return all(
            derivations.may_be_conjugate(factor)
            and not derivations.blanket(factor).colours.any()
            and all(isinstance(found, Conjugate) for found in derivations.conditionals(factor))
            for factor in others
        )

    @cached_property
    def is_independent_plate(self) -> bool:
        """Whether the only unknowns are one relation's small nodes, and no two of them share a factor."""
        if len(self.derivations.latent) != 1 or not self.moved:
            return False
        (factor,) = self.moved
        is_small = coordinate_count([factor]) <= FEW * factor.rows.size
        blanket = self.derivations.blanket(factor)
        return factor.rows.size > 1 and is_small and not blanket.influence.recursion and not blanket.colours.any()

    @property
    def may_have_ridges(self) -> bool:
        """Whether the posterior may have a thin ridge: if unknowns multiply, or data are few and enter nonlinearly."""
        graph = self.derivations.graph
        observed = graph.with_role(Role.OBSERVED)
        if sum(factor.elements.size for factor in observed) < AMPLE_OBSERVATIONS * coordinate_count(self.moved):
            if is_log_concave(self.derivations):
                return False
            # Normal coefficients with fixed slopes and scales have one round mode, however few the data.
            linear = linear_effects(self.derivations)
            if any(isinstance(view, InnerLinks) for found in linear.values() for view in found.views):
                return True  # what follows the link may level off, as a floor on a probability does
            return not all(f in linear and linear[f].others.isdisjoint(graph.inputs.values()) for f in self.moved)
        parameters = (graph.lowering.flat(value, f.rows) for f in observed for _, value, _ in f.distribution.parameters)
        nodes = upstream(source for flat in parameters for source in flat.vector.sources)
        products = (node for node in nodes if isinstance(node, Map) and node.function in ("mul", "div", "pow"))
        return any(all(side.blocks for side in node.operands) for node in products)

    @cached_property
    def has_funnel(self) -> bool:
        """Whether effects with an unknown scale are left to move."""
        return bool(self._scaled_effects(self.integrated))

    def non_centring_choices(self, integrated: Sequence[Integral]) -> list[tuple[Factor, ...]]:
        """Which effects to non-centre, best first: those that the data measure weakly, then all, and then none."""
        effects = self._scaled_effects(integrated)
        weak = [factor for factor in effects if not self._is_well_measured(factor)]
        return list(dict.fromkeys([tuple(weak), tuple(effects), ()]))

    def _scaled_effects(self, integrated: Sequence[Integral]) -> list[Factor]:
        """The effects with an unknown scale that are left once these sets are integrated out."""
        covered = {factor for part in integrated for factor in part.factors}
        left = movable(self.derivations, integrated)
        return [factor for factor in left if factor not in covered and has_unknown_scale(self.derivations, factor)]

    def _is_well_measured(self, effects: Factor) -> bool:
        """Whether the data say more about each effect than its prior is likely to.

        Where there are finer effects on the same data, each of those is at most one measurement.
        """
        below = [child for child in self.derivations.children(effects) if child.role is Role.OBSERVED]
        beside = (factor for factor in self._scaled_effects([]) if set(self.derivations.children(factor)) & set(below))
        finer = [factor.rows.size for factor in beside if factor.rows.size > effects.rows.size]
        return min([sum(map(self._measurements, below)), *finer]) >= INFORMATIVE_MEASUREMENTS * effects.elements.size

    def _measurements(self, data: Factor) -> float:
        """How many measurements the data are worth. A count's information is about its size, or its trials over 4."""
        if not data.distribution.support.whole:
            return data.elements.size
        lowering = self.derivations.graph.lowering
        counts = lowering.flat(data.value, data.rows).vector.offset
        most = lowering.flat(data.distribution.support.upper, data.rows).vector.offset
        return float(most.sum() / 4 if np.isfinite(most).all() else counts.sum()) / COUNTS_A_MEASUREMENT
