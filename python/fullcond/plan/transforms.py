"""Nodes as functions of unconstrained coordinates, on which Metropolis and its kin move."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fullcond.dataflow.elementwise import apply, log
from fullcond.dataflow.matrices import matrices
from fullcond.dataflow.vector import Node, Vector
from fullcond.distributions import (
    Dirichlet,
    Distribution,
    LogNormal,
    MultivariateNormal,
    MultivariateNormalCovariance,
    Normal,
    StudentT,
)
from fullcond.errors import ModelError
from fullcond.expr import functions
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import cholesky, exp, invert_lower, matmul, maximum, minimum, sqrt, total, transpose
from fullcond.graph.dice import Plate
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.graph.rows import ONE_ROW
from fullcond.plan.step import Nodes


@dataclass(frozen=True)
class Placed:
    """The nodes' values at some coordinates."""

    value: Vector
    stored: Vector  # the same, kept strictly inside its bounds
    log_weight: Vector  # what each node adds to the log density of the coordinates


@dataclass(frozen=True)
class Unconstrained:
    """Coordinates on the real line: a log, a logit or whatever the support needs. The weight is the Jacobian."""

    nodes: Nodes
    replaces_prior = False

    @staticmethod
    def of_each(factors: Iterable[Factor]) -> list[Unconstrained]:
        return [Unconstrained(Nodes.whole(factor)) for factor in factors]

    @property
    def remark(self) -> str:
        """What a printed plan should say of these coordinates, if anything."""
        return ""

    @property
    def dimension(self) -> int:
        """How many coordinates each node has."""
        return self.nodes.factor.distribution.support.dimension(self.nodes.factor.event)

    @property
    def size(self) -> int:
        return self.dimension * len(self.nodes.members)

    def place(self, position: Vector, lowering: Lowering) -> Placed:
        """The nodes at these coordinates."""
        factor, plate = self.nodes.factor, Plate(self.nodes.rows)
        refuse_pinned_elements(self.nodes, lowering)
        support = factor.distribution.support
        value, log_jacobian = support.constrain(plate.attach("u", position, (self.dimension,)), factor.event)
        if support.whole:  # a proposal beyond the bounds is refused, and must not reach a lookup or a logarithm
            value, log_jacobian = minimum(maximum(value, support.lower), support.upper), support.barrier(value)
        flat = lowering.flat(value, plate.rows).vector
        stored = lowering.flat(support.inside(plate.attach("x", flat, factor.event)), plate.rows).vector
        return Placed(flat, stored, lowering.scalar(log_jacobian, plate.rows))

    def of_state(self, lowering: Lowering) -> Vector:
        """The coordinates of the nodes' present values."""
        factor = self.nodes.factor
        support = factor.distribution.support
        inside = factor.target if support.whole else support.inside(factor.target)  # an initial value may be on a bound
        return lowering.flat(support.unconstrain(inside), self.nodes.rows).vector


class HeavyTailed(Unconstrained):
    """x = sinh(u), for a real number. A tail that falls as a power of x falls exponentially in u."""

    def place(self, position: Vector, lowering: Lowering) -> Placed:
        value = apply("sinh", position)
        return Placed(value, value, log(apply("cosh", position)))

    def of_state(self, lowering: Lowering) -> Vector:
        return apply("asinh", super().of_state(lowering))


class NonCentred(Unconstrained):
    """x = mean + sd u, or mean + L u with L a Cholesky factor of the covariance.

    The prior of u no longer involves the parents, so a small sd does not squeeze it into a funnel (Papaspiliopoulos,
    Roberts and Skold 2007). The weight is that standard prior, and stands in for the node's own.
    """

    replaces_prior = True

    @staticmethod
    def suits(prior: Distribution) -> bool:
        return isinstance(prior, Normal | LogNormal | StudentT | MultivariateNormal | MultivariateNormalCovariance)

    def place(self, position: Vector, lowering: Lowering) -> Placed:
        prior: Quantity = self.nodes.factor.distribution
        plate = Plate(self.nodes.rows)
        u = plate.attach("u", position, self.nodes.factor.event)
        if isinstance(prior, LogNormal):  # which is non-centred in its logs
            value = lowering.scalar(exp(prior.mean + u / sqrt(prior.precision)), plate.rows)
            stored = lowering.scalar(prior.support.inside(plate.attach("x", value)), plate.rows)
            return Placed(value, stored, lowering.scalar(Normal(0, 1).log_density(u), plate.rows))
        if isinstance(prior, Normal | StudentT):
            step, weight = u * (1 / sqrt(prior.precision)), replace(prior, mean=0, precision=1).guarded_log_density(u)
        else:
            step = plate.attach("step", self._correlated(position, lowering), self.nodes.factor.event)
            weight = -total(u**2) / 2
        value = lowering.flat(prior.mean + step, plate.rows).vector
        return Placed(value, value, lowering.scalar(weight, plate.rows))

    def _correlated(self, position: Vector, lowering: Lowering) -> Vector:
        """Each node's row of noise times a root of its covariance: one product in all, if they share that."""
        prior: Quantity = self.nodes.factor.distribution
        is_precision, count, size = isinstance(prior, MultivariateNormal), len(self.nodes.members), self.dimension
        root = invert_lower(cholesky(prior.precision)) if is_precision else transpose(cholesky(prior.covariance))
        if root.free:
            return matrices("matmul", count, (1, size, size), position, lowering.flat(root, self.nodes.rows).vector)
        return matrices("matmul", 1, (count, size, size), position, lowering.flat(root, ONE_ROW).vector)

    def of_state(self, lowering: Lowering) -> Vector:
        prior: Quantity = self.nodes.factor.distribution
        value = self.nodes.factor.target
        step = (functions.log(value) if isinstance(prior, LogNormal) else value) - prior.mean
        if isinstance(prior, Normal | LogNormal | StudentT):
            u = step * sqrt(prior.precision)
        elif isinstance(prior, MultivariateNormal):
            u = matmul(step, cholesky(prior.precision))
        else:
            u = matmul(invert_lower(cholesky(prior.covariance)), step)
        return lowering.flat(u, self.nodes.rows).vector


def bound_inputs(nodes: Nodes, lowering: Lowering) -> frozenset[Node]:
    """The unknowns that the nodes' bounds depend on."""
    support = nodes.factor.distribution.support
    lower, upper = (lowering.scalar(bound, nodes.rows) for bound in (support.lower, support.upper))
    return lower.inputs | upper.inputs


def has_pinned_elements(nodes: Nodes, lowering: Lowering) -> bool:
    """Whether a zero in a Dirichlet prior holds an element at 0, which no unconstrained coordinates can reach."""
    prior = nodes.factor.distribution
    alpha = lowering.flat(prior.alpha, nodes.rows).vector if isinstance(prior, Dirichlet) else None
    return alpha is not None and not alpha.offset[alpha.known].all()


def refuse_pinned_elements(nodes: Nodes, lowering: Lowering) -> None:
    if has_pinned_elements(nodes, lowering):
        problem = f"`{nodes}` has zeros in its Dirichlet prior, and no conjugate pair was found for it."
        remedy = "Give the prior to the other elements alone, and set those to 0 with `<-`."
        raise ModelError(f"{problem} {remedy}", nodes.factor.place)
