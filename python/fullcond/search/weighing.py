"""Importance sampling of a part's posterior, from a mixture of t distributions that is adapted to it.

The mixture starts with a component at each peak, one for the chains' draws, and a defensive one as wide as the prior.
Each round refits it to the weighted draws by a step of EM, and adds components where the weights are largest, which is
where it is too thin. The draws that are returned are made afterwards, from the final mixture.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.indexing import Floats
from fullcond.plan.t_mixture import DEGREES, TMixture
from fullcond.search.density import Density
from fullcond.search.peaks import Peaks, is_usable, local_roots, median

_MOST_PEAKS, _ADDED, _MOST_COMPONENTS = 12, 3, 48  # components: at peaks, added in each round, and in all
_DEFENSIVE = 0.05  # the weight of the component that is as wide as the prior
_EVEN = 0.15  # the weight that is shared equally, so that every component goes on being tried
_MOST_EMPHASIS = 100  # on a far point
THINLY_COVERED = 0.01  # the weight of one draw, where the mixture is too thin to be relied on
_HEAVY, _EFFICIENT = 8, 0.5  # a mixture will do if no weight is so many times the mean, and it has this efficiency


@dataclass(frozen=True, eq=False)
class Weighted:
    """Draws from a mixture, and the log of the posterior density over the mixture's at each."""

    mixture: TMixture
    points: Floats
    log_ratios: Floats

    @cached_property
    def log_mean(self) -> float:
        """The log of the mean ratio, which estimates the density's integral."""
        largest = self.log_ratios.max()
        return float(largest + np.log(np.exp(self.log_ratios - largest).mean()))

    @cached_property
    def weights(self) -> Floats:
        """They sum to 1."""
        ratios = np.exp(self.log_ratios - self.log_ratios.max())  # not from `log_mean`, which a huge log would round
        return np.asarray(ratios / ratios.sum())

    @property
    def efficiency(self) -> float:
        """The effective sample size, as a share of the draws."""
        return float(1 / (self.weights**2).sum() / len(self.points))

    @property
    def log_error(self) -> float:
        """The standard error of `log_mean`."""
        return float(np.sqrt(max(1 / self.efficiency - 1, 0) / len(self.points)))


def first_mixture(peaks: Peaks, prior: Floats, visited: Floats) -> TMixture:
    """`prior` holds draws from the prior, and `visited` some from the chains."""
    centre, peaks = median(prior), peaks.take(np.arange(len(peaks.points)) < _MOST_PEAKS)
    wide = np.diag(np.abs(prior - centre).mean(axis=0).clip(1e-50, 1e50))
    roots = np.concatenate([wide[None], _root(np.atleast_2d(np.cov(visited.T))[None]), peaks.roots])
    shares = np.append([0, 0.5], np.exp(peaks.log_masses - peaks.log_masses[0]))
    return _mixture(shares, np.vstack([centre, visited.mean(axis=0), peaks.points]), roots)


def weighed(
    density: Density, mixture: TMixture, known: Floats, count: int, rounds: int, rng: np.random.Generator
) -> Weighted:
    """So many weighted draws, after at most so many rounds of adapting the mixture.

    It is made to cover the `known` points too, if they have much density.
    """
    at_known = density(known)
    for _ in range(rounds):
        trial = _drawn(density, mixture, count // 3, rng)
        mixture = _adapted(density, trial, known, at_known)
        if mixture is trial.mixture:
            final = _drawn(density, mixture, count, rng)
            if not final.weights.max() > THINLY_COVERED:
                return final
            mixture = _adapted(density, final, known, at_known)
    return _drawn(density, mixture, count, rng)


def _drawn(density: Density, mixture: TMixture, count: int, rng: np.random.Generator) -> Weighted:
    points = mixture.draw(count, rng)
    ratios = density(points) - mixture.log_density(points)
    return Weighted(mixture, points, np.where(np.isfinite(ratios), ratios, -np.inf))


def _adapted(density: Density, trial: Weighted, known: Floats, at_known: Floats) -> TMixture:
    """A better mixture than the trial's, or the same if it will do.

    A point far from the bulk counts in proportion to its distance, as it does in a mean.
    """
    if not np.isfinite(trial.log_mean):
        return trial.mixture
    points = np.vstack([trial.points, known])
    bulk = trial.points[np.searchsorted(trial.weights.cumsum(), np.linspace(0.01, 0.99, 50))]
    low, middle, high = np.sort(bulk, axis=0)[[4, 25, -5]]
    distances = np.abs(points.T.copy() - middle[:, None]) / np.where(high > low, high - low, np.inf)[:, None]
    distances = distances.max(axis=0).clip(1, _MOST_EMPHASIS)
    ratios = np.append(trial.log_ratios, at_known - trial.mixture.log_density(known)) + np.log(distances)
    emphasised = Weighted(trial.mixture, trial.points, ratios[: len(trial.points)])
    heavy = np.flatnonzero(np.isfinite(ratios) & (ratios > emphasised.log_mean + np.log(_HEAVY)))
    if not len(heavy):
        return trial.mixture if trial.efficiency > _EFFICIENT else _refitted(emphasised)
    return _with_components(density, _refitted(emphasised), points[heavy[np.argsort(-ratios[heavy])[:_ADDED]]])


def _mixture(shares: Floats, means: Floats, roots: Floats) -> TMixture:
    """A mixture of those components that are usable. The first is the defensive one."""
    kept = is_usable(roots) & np.isfinite(means).all(axis=1)
    kept[1 + np.argsort(-shares[1:])[_MOST_COMPONENTS:]] = False
    shares = shares[kept] + 1e-300
    weights = (1 - _DEFENSIVE - _EVEN) * shares / shares.sum() + _EVEN / len(shares)
    weights[0] += _DEFENSIVE
    return TMixture(weights, means[kept], roots[kept])


def _root(covariances: Floats) -> Floats:
    """A square root of each matrix. It is taken of the correlations, since the units may be far apart."""
    units = np.sqrt(np.einsum("kii->ki", covariances))[:, :, None]
    correlations = covariances / units / units.transpose(0, 2, 1)
    values, vectors = np.linalg.eigh(np.where(np.isfinite(correlations), correlations, 0))
    return np.asarray(units * vectors * np.sqrt(values.clip(0))[:, None])


def _refitted(trial: Weighted) -> TMixture:
    """A step of EM. Each component's old fit counts as a few draws, so that one heavy draw cannot collapse it."""
    old, is_possible = trial.mixture, trial.weights > 0
    points, weights = trial.points[is_possible], trial.weights[is_possible]
    distances = old.squared_distances(points)
    terms = old.log_terms(distances)
    owned = np.exp(terms - terms.max(axis=0))
    owned *= weights / owned.sum(axis=0)
    shares = owned.sum(axis=1)
    owned /= shares[:, None] + 1e-300
    effective = (shares > 1e-100) / ((owned**2).sum(axis=1) + 1e-300)
    trust = effective / (effective + 2 * old.dimension + 4)
    trust[0] = 0
    owned *= trust[:, None] * (DEGREES + old.dimension) / (DEGREES + distances)
    means = (owned @ points + (1 - trust)[:, None] * old.means) / (owned.sum(axis=1) + 1 - trust)[:, None]
    centred = np.ascontiguousarray(points.T) - means[:, :, None]
    covariances = (centred * owned[:, None]) @ centred.transpose(0, 2, 1)
    roots = _root(covariances + (1 - trust)[:, None, None] * old.roots @ old.roots.transpose(0, 2, 1))
    return _mixture(shares, means, np.where(is_usable(roots)[:, None, None], roots, old.roots))


def _with_components(density: Density, mixture: TMixture, points: Floats) -> TMixture:
    """The mixture with a further component at each point, shaped by the curvature there."""
    nearest = mixture.log_terms(mixture.squared_distances(points)).argmax(axis=0)
    roots = np.concatenate([mixture.roots, local_roots(density, points, mixture.roots[nearest])])
    return _mixture(np.append(mixture.weights, [0.05] * len(points)), np.vstack([mixture.means, points]), roots)
