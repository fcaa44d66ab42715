"""Finding the peaks of a density, by Newton's method from many starts at once.

Derivatives are finite differences along each start's own axes, which are rescaled at every step to the width that the
curvature implies. So neither the units nor a narrow ridge matter, and a kink or a step is smoothed over.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fullcond.graph.relations import Role
from fullcond.indexing import Flags, Floats, Integers
from fullcond.search.density import Density

_STEP = 0.3  # of a finite difference, in widths
_MOST_GROWTH, _MOST_SHRINKAGE = 4.0, 100.0  # of a width, in one iteration
_LENGTHS = np.array([0.02, 0.15, 0.5, 1, 2.5, 8, 40])  # the multiples of Newton's step that are tried
_ITERATIONS, _ON_LIKELIHOOD = 30, 6  # at most; and how many of them some starts spend climbing the likelihood alone
_TYPICAL_ITERATIONS = 12
_SETTLED = 0.003  # a gain in log density
_NEGLIGIBLE = 15  # in log mass, by Laplace's approximation, which can be far too low for a plateau
_TRIES = 4  # candidates for each start


@dataclass(frozen=True)
class Peaks:
    """Points, with the log density at each and a square root of the covariance that the curvature there implies."""

    points: Floats
    heights: Floats
    roots: Floats

    def take(self, which: Integers | Flags) -> Peaks:
        return Peaks(self.points[which], self.heights[which], self.roots[which])

    @property
    def log_masses(self) -> Floats:
        """By Laplace's approximation, up to a constant."""
        return np.asarray(self.heights + np.linalg.slogdet(self.roots)[1])

    def squared_distances(self, points: Floats) -> Floats:
        """Of shape (peak, point), in each peak's own widths."""
        return np.asarray(((np.linalg.inv(self.roots) @ (points.T - self.points[:, :, None])) ** 2).sum(axis=1))

    def is_repeat(self) -> Flags:
        """Whether each is within a width of a higher one, by the widths of both."""
        distances, rank = self.squared_distances(self.points), np.argsort(np.argsort(-self.heights))
        return np.asarray(((np.maximum(distances, distances.T) < 1) & (rank[:, None] < rank)).any(axis=0))


def evaluations_a_start(dimension: int) -> int:
    """About how many times the density is evaluated for each start."""
    return _TYPICAL_ITERATIONS * (dimension * (dimension + 3) // 2 + len(_LENGTHS))


def dispersed_starts(density: Density, prior: Floats, typical: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Starts whose coordinates come from the priors, their centres, the data, and every order of magnitude.

    Some keep a few coordinates of a `typical` draw of the chains, since another mode often differs in only the others.
    """
    shape = (count * _TRIES, density.dimension)
    observed = [f.variable.values[f.elements.ravel()] for f in density.graph.with_role(Role.OBSERVED)]
    data = rng.choice(np.concatenate([np.ones(1), *observed]), shape)
    signs, drawn = rng.choice([-1, 1], shape), typical[rng.integers(len(typical), size=shape[0])]
    sources = [
        prior[rng.integers(len(prior), size=shape[0])],
        np.median(prior, axis=0) + rng.normal(size=shape),
        rng.normal(0, 2, shape),
        data * np.where(rng.random(shape) < 0.75, 1, -1),
        signs * np.log1p(np.abs(data)) * rng.uniform(0, 2, shape),  # as the log of a scale, a variance or a precision
        signs * 10 ** rng.uniform(-3, 3, shape),
        drawn * signs,
        drawn,
    ]
    own = np.repeat(np.arange(count) % (len(sources) - 1), _TRIES)[:, None]
    candidates = np.choose(np.where(rng.random(shape) < 0.6, own, rng.integers(len(sources), size=shape)), sources)
    # In every third start the tries share their discrete values, or the best would always have a switch off.
    is_shared = density.part.is_discrete & (np.arange(shape[0]) // _TRIES % 3 == 0)[:, None]
    candidates = np.where(is_shared, np.repeat(sources[0][::_TRIES], _TRIES, axis=0), candidates)
    best = density(candidates).reshape(count, _TRIES).argmax(axis=1)
    return np.asarray(candidates[np.arange(count) * _TRIES + best])


def climbed(density: Density, starts: Floats, by_likelihood: Flags) -> tuple[Peaks, Floats]:
    """The distinct peaks above these starts, largest first, and the points that were passed on the way.

    Some starts go by way of a maximum of the likelihood. The points passed reveal ridges, which need have no peak.
    """
    points, left_out = starts.copy(), by_likelihood.astype(np.float64)
    # Those starts keep their discrete values at first, since a width takes many iterations to grow to a whole step.
    discrete_widths = np.where(by_likelihood, _MOST_GROWTH**-_TYPICAL_ITERATIONS, 4)[:, None]
    roots = np.eye(density.dimension) * np.where(density.part.is_discrete, discrete_widths, 0.1)[:, None]
    peaks = Peaks(points, density(points, left_out), roots)
    is_kept = np.isfinite(peaks.heights)
    is_active, passed = is_kept.copy(), [starts]
    for iteration in range(_ITERATIONS):
        if iteration == _ON_LIKELIHOOD:
            peaks.heights[:], left_out = density(points), np.zeros(len(points))
            is_kept &= np.isfinite(peaks.heights)
            is_active = is_kept & (is_active | by_likelihood)
        if iteration >= _ON_LIKELIHOOD and iteration % 2 == 0:
            is_kept[is_kept] = ~peaks.take(is_kept).is_repeat()
            is_active &= is_kept
        if not len(active := np.flatnonzero(is_active)):
            continue
        roots[active], steps, is_steady = _newton(density, peaks.take(active), left_out[active])
        tries = points[active, None] + _LENGTHS[:, None] * steps[:, None]
        heights = _at_each(density, tries, left_out[active])
        gains = heights.max(axis=1) - peaks.heights[active]
        best, better = heights.argmax(axis=1)[gains > 0], active[gains > 0]
        points[better], peaks.heights[better] = tries[gains > 0, best], heights[gains > 0, best]
        is_active[active] = (gains > _SETTLED) | ~is_steady
        passed.append(points[better])
    peaks = peaks.take(is_kept)
    peaks = peaks.take(~peaks.is_repeat() & (peaks.log_masses > peaks.log_masses.max(initial=-np.inf) - _NEGLIGIBLE))
    return peaks.take(np.argsort(-peaks.log_masses)), np.concatenate(passed)


def local_roots(density: Density, points: Floats, roots: Floats) -> Floats:
    """The widths of the density at these points, from a first guess at them."""
    heights = density(points)
    for _ in range(3):
        roots = _newton(density, Peaks(points, heights, roots), np.zeros(len(points)))[0]
    return roots


def _at_each(density: Density, points: Floats, left_out: Floats) -> Floats:
    """The log density at points of shape (start, point, coordinate)."""
    return density(points.reshape(-1, density.dimension), np.repeat(left_out, points.shape[1])).reshape(len(points), -1)


def _newton(density: Density, at: Peaks, left_out: Floats) -> tuple[Floats, Floats, Flags]:
    """New axes, Newton's step, and whether the widths have stopped changing. Curvature counts by its size alone."""
    size, axes = density.dimension, np.eye(density.dimension)
    first, second = np.nonzero(np.arange(size)[:, None] < np.arange(size))
    offsets = _STEP * np.concatenate([axes, -axes, axes[first] + axes[second]])
    changes = _at_each(density, at.points[:, None] + offsets @ at.roots.transpose(0, 2, 1), left_out)
    changes -= at.heights[:, None]
    is_possible = np.abs(changes) < 1e150
    changes[~is_possible] = -1  # a wall counts as a fall, which narrows the axis and steps away from it
    up, down, both = changes[:, :size], changes[:, size : 2 * size], changes[:, 2 * size :]
    hessian = axes * (up + down)[:, None]
    hessian[:, first, second] = hessian[:, second, first] = both - up[:, first] - up[:, second]
    curvatures, directions = np.linalg.eigh(hessian / _STEP**2)
    curvatures = np.maximum(np.abs(curvatures), _MOST_GROWTH**-2)
    turned, slopes = at.roots @ directions, ((up - down)[:, None] @ directions)[:, 0] / (2 * _STEP)
    widths = np.maximum(curvatures**-0.5, 1 / _MOST_SHRINKAGE)
    steps = (turned @ (slopes / curvatures)[:, :, None])[:, :, 0]
    roots = turned * widths[:, None]
    roots = np.where(is_usable(roots)[:, None, None], roots, at.roots)
    return roots, steps, (np.abs(np.log(widths)) < 0.7).all(axis=1)


def is_usable(roots: Floats) -> Flags:
    """Whether each matrix can be inverted with digits to spare, once its rows have been put in the same units."""
    units = np.sqrt((roots**2).sum(axis=2, keepdims=True))
    volumes = np.abs(np.linalg.det(np.nan_to_num(roots / units)))
    return np.asarray((volumes > 1e-13) & ((units > 1e-100) & (units < 1e100)).all(axis=(1, 2)))
