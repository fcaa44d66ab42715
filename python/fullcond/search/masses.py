"""Bounds on the mass of the region where each chain sits, for any number of coordinates.

Let p be prior times likelihood, and Z its integral over a region. For any density q, Gibbs' inequality gives

    log Z <= the mean of log p - log q, over draws from that region

Take q to be a product over the relations, each of which has its own prior or a normal fitted to the draws, whichever
is closer. With priors alone, this says that a region has no more mass than its typical likelihood.

From below, importance sampling overstates a mass by a factor of k with a chance under 1 / k, by Markov's inequality.
So a poor fit makes either bound loose, and neither wrong.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.distributions import SparseNormal
from fullcond.graph.relations import Role
from fullcond.indexing import Flags, Floats, starts_of
from fullcond.plan.collapsed import movable
from fullcond.plan.derivations import Derivations
from fullcond.plan.joint import Proposal
from fullcond.plan.transforms import Unconstrained
from fullcond.run.draws import Draws

_NEGLIGIBLE = 0.005  # the share by which the search, too, lets the draws be wrong
_POINTS, _WEIGHED = 4000, 3  # of importance sampling, in each of so many of the highest chains
_BATCHES, _UNEXPLORED = 10, 1000  # a coordinate whose batch means wander may be this many times wider than it seems
_DRAWS_A_COORDINATE = 20  # for a full covariance matrix


class Masses:
    """The regions of some chains that have kept every unknown."""

    def __init__(self, derivations: Derivations, draws: Draws) -> None:
        graph, continuous = derivations.graph, movable(derivations)
        parts = Unconstrained.of_each(continuous)
        proposal = Proposal(derivations, "masses", parts)
        jacobians = dict(zip(continuous, (sum_all(placed.log_weight) for placed in proposal.placed), strict=True))
        each = [graph.log_density([f], proposal.lowering) + jacobians.get(f, 0.0) for f in graph.posterior_factors]
        self._log_densities = draws.compiled(Vector.joined(each), [proposal.position])
        self._factors, self._draws = graph.posterior_factors, draws
        starts = starts_of(np.array([part.size for part in parts]))
        self._places = {factor: slice(*starts[k : k + 2]) for k, factor in enumerate(continuous)}
        self.points = draws.evaluate(proposal.start)  # unconstrained, as (chain, draw, coordinate)

    @cached_property
    def is_negligible(self) -> Flags:
        """Whether each chain's region has a negligible mass beside another's."""
        upper = np.array([self.at_most(chain) for chain in range(len(self.points))])
        highest = np.argsort(-self._means.sum(axis=1))[:_WEIGHED]
        return np.asarray(upper < max(map(self.at_least, highest)) + np.log(_NEGLIGIBLE))

    @cached_property
    def _means(self) -> Floats:
        """The mean log density of each factor in each chain, over the draws at which all can be computed."""
        means = np.full((len(self.points), len(self._factors)), -np.inf)
        for chain, points in enumerate(self.points):
            each = self._log_densities(self._draws.values[chain], extra=points)
            if (is_finite := np.isfinite(each).all(axis=1)).any():
                means[chain] = each[is_finite].mean(axis=0)
        return means

    def at_most(self, chain: int) -> float:
        """An upper bound on the log mass of a chain's region."""
        if np.isneginf(self._means[chain]).all():
            return -np.inf
        total = 0.0
        for factor, mean in zip(self._factors, self._means[chain], strict=True):
            if factor.role is Role.LATENT:
                place = self._places.get(factor)
                by_normal = mean + _entropy(self.points[chain, :, place]) if place else np.inf
                is_proper = factor.distribution.can_draw and not isinstance(factor.distribution, SparseNormal)
                total += min(by_normal, 0) if is_proper else by_normal
            else:
                total += mean
        return total

    def at_least(self, chain: int) -> float:
        """A lower bound on the log mass about a chain. Discrete nodes keep their last values, which leaves some out."""
        points, rng = self.points[chain], np.random.default_rng(chain)
        (count, size), sd = points.shape, points.std(axis=0)
        if not np.isfinite(np.log(sd)).all():
            return -np.inf
        standardised = (points - points.mean(axis=0)) / sd
        shrinkage = min(1, (size / count) ** 2)
        root = np.linalg.cholesky((1 - shrinkage) * standardised.T @ standardised / count + shrinkage * np.eye(size))
        noise = rng.standard_normal((_POINTS, size))
        log_q = -(noise**2).sum(axis=1) / 2 - np.log(np.sqrt(2 * np.pi) * sd * root.diagonal()).sum()
        states = np.repeat(self._draws.values[chain, -1:], _POINTS, axis=0)
        log_p = self._log_densities(states, extra=points.mean(axis=0) + noise @ root.T * sd).sum(axis=1)
        return float(np.logaddexp.reduce((log_p - log_q)[np.isfinite(log_p)], initial=-np.inf) - np.log(_POINTS))


def _entropy(points: Floats) -> float:
    """The entropy of a normal fitted to these draws, widened along any axis that they have not explored."""
    points = np.nan_to_num(points - points.mean(axis=0))
    if len(points) >= _DRAWS_A_COORDINATE * points.shape[1]:
        points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    sd, batch_means = points.std(axis=0), [batch.mean(axis=0) for batch in np.array_split(points, _BATCHES)]
    widths = np.where(sd > 0, sd, np.inf) * np.where(np.std(batch_means, axis=0) < sd / 2, 1, _UNEXPLORED)
    return float((np.log(np.sqrt(2 * np.pi) * widths) + 1 / 2).sum())
