"""Vectors of which some elements are missing.

The observed elements of a multivariate normal or t have the same distribution again, with the same degrees of freedom
and with the missing elements' rows and columns struck out of the mean and of the *inverse* of the precision. Those
of a multinomial are multinomial too, with one more cell for all that are missing.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fullcond.dataflow.symbols import named
from fullcond.dataflow.vector import Piece, Vector
from fullcond.distributions import Multinomial, MultivariateNormal, MultivariateNormalCovariance, MultivariateT
from fullcond.expr.formula import Expr, Index, Quantity, at, formula
from fullcond.expr.functions import inverse, listed, matrix, over, total
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.indexing import Integers, groups
from fullcond.likelihood.term import Share, Term


class PartlyObserved(Term):
    """Vectors scored by the marginal density of the elements that were seen."""

    @staticmethod
    def of(factor: Factor) -> PartlyObserved:
        """The term for a factor's vectors, with their missing elements as the nodes that it integrates out."""
        variable = factor.variable
        row, element = np.nonzero(np.isnan(variable.values[factor.elements]))
        missing = factor.elements[row, element]
        gaps = tuple(
            Share(owner, variable.slot[missing[where]], row[where])
            for owner, where in variable.owners(missing)
            if isinstance(owner, Factor)
        )
        return PartlyObserved(factor, (Share.whole(factor),), gaps)

    def log_likelihood(self, lowering: Lowering, observations: Integers) -> Vector:
        factor = self.nodes
        pattern = Index("pattern")
        is_seen = ~np.isnan(factor.variable.values[factor.elements[observations]])
        pieces: list[Piece] = []
        for count, where in groups(is_seen.sum(axis=1)):
            # Rows that miss the same elements share one inverse.
            patterns, numbers = np.unique(is_seen[where], axis=0, return_inverse=True)
            positions = named("seen", np.nonzero(patterns)[1].reshape(-1, count) + 1.0)
            rows = factor.rows.take(observations[where]).with_columns({pattern: numbers.ravel() + 1})
            pieces.append((where, lowering.scalar(_marginal(factor, at(positions, pattern), count), rows)))
        return Vector.placed(len(observations), pieces)


def has_marginals(factor: Factor) -> bool:
    """Whether the density of a part of the factor's vectors is known."""
    families = MultivariateNormal, MultivariateNormalCovariance, MultivariateT, Multinomial
    return isinstance(factor.distribution, families)


def _marginal(factor: Factor, positions: Expr, count: int) -> Quantity:
    """The log density of the `count` elements at these positions."""
    whole, size = factor.distribution, formula(count)

    def part(vector: Quantity) -> Quantity:
        return over(size, lambda k: at(vector, at(positions, k)))

    def block(square: Quantity) -> Quantity:
        return matrix(size, size, lambda k, m: at(square, at(positions, k), at(positions, m)))

    def with_rest(vector: Quantity, of_all: Quantity) -> Quantity:
        return listed([*(at(part(vector), k + 1) for k in range(count)), of_all - total(part(vector))])

    if isinstance(whole, Multinomial):
        return Multinomial(with_rest(whole.p, total(whole.p)), whole.n).log_density(with_rest(factor.value, whole.n))
    if isinstance(whole, MultivariateNormalCovariance):
        return MultivariateNormalCovariance(part(whole.mean), block(whole.covariance)).log_density(part(factor.value))
    assert isinstance(whole, MultivariateNormal | MultivariateT)
    marginal = replace(whole, mean=part(whole.mean), precision=inverse(block(inverse(whole.precision))))
    return marginal.log_density(part(factor.value))
