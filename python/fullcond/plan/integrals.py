"""Nodes that can be integrated out exactly, and drawn again afterwards.

For any value x of some nodes, and whatever the other nodes h,

    log p(h | y) = log p(h, x, y) - log p(x | h, y) + a constant

so wherever the normalised joint conditional p(x | h, y) is known, h can move as if x were not there. That removes the
funnel between effects and their scale, and any other tie between a plate and its parents.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.conditionals.conditional import Conditional, Conjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.conditionals.gaussian_block import GaussianBlock
from fullcond.conditionals.rotation import rotated
from fullcond.dataflow.elementwise import apply
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Copy, Vector
from fullcond.distributions import Truncated
from fullcond.expr.formula import ONE, Quantity, formula
from fullcond.expr.functions import equal, ifelse, log_sum_exp, maximum, minimum, over
from fullcond.graph.blanket import Blanket
from fullcond.graph.dice import ModelDice, Plate
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.indexing import Integers
from fullcond.plan.precisions import PrecisionLimits
from fullcond.plan.prior_ratios import log_prior_over_posterior
from fullcond.plan.step import Nodes, Update
from fullcond.plan.underflow import HUGE, as_stored
from fullcond.plan.vanishing import kept_proper


@dataclass(frozen=True)
class Marginal:
    """What is left when some nodes are integrated out, and the update that draws them again."""

    log_density: Vector  # of all the factors that the nodes appear in, with the nodes integrated out
    redraw: Update
    tangent: Vector | None = None  # has the gradient of the log density, if that is easier to differentiate


class Integral:
    """A set of nodes that can be integrated out, or marginalised, exactly."""

    members: Sequence[Factor]
    factors: Sequence[Factor]  # all that they appear in
    how: str  # why they can be integrated out, in words
    is_discrete = False
    may_vanish = False  # whether a switch can leave their precisions to their priors

    def at(self, graph: Graph, lowering: Lowering, label: str) -> Marginal:
        """The marginal, with the other nodes at the values that `lowering` gives them."""
        raise NotImplementedError

    @property
    def nodes(self) -> list[Nodes]:
        return [Nodes.whole(member) for member in self.members]

    @property
    def size(self) -> int:
        return sum(member.elements.size for member in self.members)


class GaussianIntegral(Integral):
    """A normal block. The identity is taken at its mean, where an error in that mean matters only to second order."""

    how = "they are jointly normal"

    def __init__(self, block: GaussianBlock, may_vanish: bool = False) -> None:
        self.block, self.members = block, block.members
        self.factors = [view.factor for view in block.views]
        self.may_vanish = may_vanish
        self.how += " after a change of variables" if block.changes else ""

    @cached_property
    def limits(self) -> PrecisionLimits:
        return PrecisionLimits(self.block, self.may_vanish)

    def at(self, graph: Graph, lowering: Lowering, label: str) -> Marginal:
        lowering = self.limits.applied(lowering)
        conditional = rotated(self.block.given(lowering))
        # The joint density is flat in x at the mean, so the mean's own movement adds nothing to the gradient.
        joint = self.block.log_joint(lowering, Copy(conditional.mean, held=True).output)
        redraw = Update(self.nodes, self.block.values(lowering, conditional.draw(label)))
        return Marginal(joint - conditional.log_density_at_mean, redraw, joint - conditional.tangent)


class PlateIntegral(Integral):
    """Nodes that are independent given the rest, so that their joint conditional is the product of their own."""

    def __init__(self, conditional: Conditional, blanket: Blanket, leaving_out: Sequence[Factor] = ()) -> None:
        self.conditional, self.blanket, self.members = conditional, blanket, [conditional.target]
        self.factors = [conditional.target, *(f for f in blanket.influence.children if f not in leaving_out)]

    @staticmethod
    def of(conditionals: list[Conditional], blanket: Blanket) -> PlateIntegral | None:
        if len(conditionals) > 1 or blanket.target in blanket.influence.children:
            return None
        (conditional,) = conditionals
        if isinstance(conditional, Enumerated) and all(child.gate is ONE for child in conditional.children):
            return None if blanket.colours.any() else DiscreteSum(conditional, blanket)
        if isinstance(conditional, Conjugate) and not blanket.target.distribution.support.whole:
            return None if blanket.colours.any() else ConjugateIntegral(kept_proper(conditional), blanket)
        return None

    def at(self, graph: Graph, lowering: Lowering, label: str) -> Marginal:
        stored = as_stored(graph, lowering, self.conditional.target)

        def redraw(members: Integers) -> Update:
            nodes = Nodes(self.conditional.target, members)
            dice = ModelDice(stored, nodes.rows, label)
            return Update([nodes], stored.flat(self._draw(dice), dice.rows).vector, for_some=redraw)

        return Marginal(self.log_density(graph, lowering), redraw(self.conditional.members))

    def log_density(self, graph: Graph, lowering: Lowering) -> Vector:
        raise NotImplementedError

    def _draw(self, dice: ModelDice) -> Quantity:
        """The marginal does not read the draw, so a censored value that overflows may stop at the largest float."""
        value = self.conditional.draw(dice)
        is_censored = isinstance(self.conditional, Conjugate) and not self.conditional.contributions
        return maximum(minimum(value, HUGE), -HUGE) if is_censored and not self.conditional.target.event else value


class ConjugateIntegral(PlateIntegral):
    """A plate of conjugate nodes, integrated out by the identity above."""

    conditional: Conjugate
    how = "their conditional has a known form"

    def log_density(self, graph: Graph, lowering: Lowering) -> Vector:
        target, plate = self.conditional.target, Plate(self.conditional.target.rows)
        point = lowering.flat(self._point(graph), plate.rows).vector
        # A count that the data rule out, such as too few trials, can leave the conditional with no meaning.
        if may_be_ruled_out := any(node.discrete for node in point.inputs):
            point = lowering.flat(target.distribution.support.inside(self._point(graph)), plate.rows).vector
        x = plate.attach("x", point, target.event)
        if (log_ratio := log_prior_over_posterior(graph, self.conditional, x)) is not None:
            factors, rest = self.factors[1:], sum_all(lowering.scalar(log_ratio, plate.rows))
        else:
            posterior = self.conditional.distribution
            factors, rest = self.factors, -sum_all(lowering.scalar(posterior.log_density(x), plate.rows))
        joint = graph.log_density(factors, lowering.given({target: point}))
        marginal = joint + rest
        return apply("ifelse", apply("eq", joint, -np.inf), -np.inf, marginal) if may_be_ruled_out else marginal

    def _point(self, graph: Graph) -> Quantity:
        """The x for the identity: the conditional's centre or, below data alone, a fixed point where terms cancel."""
        posterior, target = self.conditional.distribution, self.conditional.target
        terms = (term for part in self.conditional.contributions for term in part.total.values)
        is_data = not any(graph.lowering.flat(term, target.rows).vector.blocks for term in terms)
        is_truncated, support = isinstance(posterior, Truncated), posterior.support
        if not (is_truncated or (is_data and not target.event and formula(support.lower) is formula(0))):
            return posterior.centre
        fixed = support.constrain(over(ONE, lambda _: 0), ())[0]
        if not (is_truncated and self.conditional.contributions):
            return fixed
        # Wide bounds put the fixed point far out, where the two terms would be huge and their difference lost.
        return ifelse(equal(posterior.centre, posterior.centre), support.inside(posterior.centre), fixed)


class DiscreteSum(PlateIntegral):
    """A plate of finite discrete nodes, each summed out over its values."""

    conditional: Enumerated
    how = "they have finitely many values to sum over"
    is_discrete = True

    def log_density(self, graph: Graph, lowering: Lowering) -> Vector:
        parts = [lowering.scalar(log_sum_exp(self.conditional.log_weights), self.conditional.target.rows)]
        for child in self.factors[1:]:  # and those of the children's rows that read none of these nodes
            linked = self.blanket.influence.pairs(child.formulas, child.rows)[0]
            unlinked = np.setdiff1d(np.arange(child.rows.size), linked)
            parts.append(lowering.scalar(child.log_density, child.rows.take(unlinked)))
        return sum_all(Vector.joined(parts))
