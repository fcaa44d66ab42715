"""Finding the peaks of a density, by Newton's method from many starts at once.

Derivatives are finite differences along each start's own axes, which are rescaled at every step to the width that the
curvature implies. So neither the units nor a narrow ridge matter, and a kink or a step is smoothed over.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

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
_PATIENCE = 10  # iterations, after which a start stops if thrice its pace would leave it hopeless
_HOPELESS = 1000  # in log density, below the highest start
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
    """About how many times the density is evaluated for a start that is far from its peak."""
    return _TYPICAL_ITERATIONS * (dimension * (dimension + 3) // 2 + len(_LENGTHS))


def median(points: Floats) -> Floats:
    """Of each coordinate. numpy's own takes longer to import than a search does to run."""
    return np.asarray(np.sort(points, axis=0)[len(points) // 2])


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
        median(prior) + rng.normal(size=shape),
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
    points, on_likelihood = starts.copy(), by_likelihood
    # Those starts keep their discrete values at first, since a width takes many iterations to grow to a whole step.
    discrete_widths = np.where(by_likelihood, _MOST_GROWTH**-_TYPICAL_ITERATIONS, 4)[:, None]
    roots = np.eye(density.dimension) * np.where(density.part.is_discrete, discrete_widths, 0.1)[:, None]
    peaks = Peaks(points, density(points, on_likelihood), roots)
    is_kept = np.isfinite(peaks.heights)
    is_active, passed = is_kept.copy(), [starts]
    for iteration in range(_ITERATIONS):
        if iteration == _ON_LIKELIHOOD:
            peaks.heights[on_likelihood] = density(points[on_likelihood])
            on_likelihood = np.zeros_like(by_likelihood)
            is_kept &= np.isfinite(peaks.heights)
            is_active = is_kept & (is_active | by_likelihood)
        if iteration >= _ON_LIKELIHOOD and iteration % 2 == 0 and is_active.any():
            is_kept[is_kept] = ~peaks.take(is_kept).is_repeat()
            is_active &= is_kept
        if not len(active := is_active.nonzero()[0]):
            continue
        at = peaks.take(active)
        roots[active], steps, is_steady = _newton(density, at, on_likelihood[active], may_turn=iteration % 2 == 0)
        tries = at.points[:, None] + _LENGTHS[:, None] * steps[:, None]
        heights = _at_each(density, tries, on_likelihood[active])
        gains = heights.max(axis=1) - at.heights
        is_better = gains > 0
        best, better = heights.argmax(axis=1)[is_better], active[is_better]
        points[better], peaks.heights[better] = tries[is_better, best], heights[is_better, best]
        is_active[active] = (gains > _SETTLED) | ~is_steady
        if iteration >= _PATIENCE:
            reach = at.heights + 3 * gains.clip(0) * (_ITERATIONS - iteration)
            is_active[active] &= reach > peaks.heights[is_kept].max() - _HOPELESS
        passed.append(points[better])
    peaks = peaks.take(is_kept)
    peaks = peaks.take(~peaks.is_repeat() & (peaks.log_masses > peaks.log_masses.max(initial=-np.inf) - _NEGLIGIBLE))
    return peaks.take(np.argsort(-peaks.log_masses)), np.concatenate(passed)


def local_roots(density: Density, points: Floats, roots: Floats) -> Floats:
    """The widths of the density at these points, from a first guess at them."""
    heights = density(points)
    for _ in range(3):
        roots = _newton(density, Peaks(points, heights, roots), np.zeros(len(points), bool))[0]
    return roots


def _at_each(density: Density, points: Floats, by_likelihood: Flags) -> Floats:
    """The log density at points of shape (start, point, coordinate)."""
    flags = by_likelihood.repeat(points.shape[1]) if by_likelihood.any() else None
    return density(points.reshape(-1, density.dimension), flags).reshape(len(points), -1)


@cache
def _differences(size: int, is_mixed: bool) -> tuple[Floats, Floats, Floats]:
    """Offsets from a point, and the matrices that take the changes there to the gradient and to the Hessian."""
    axes, (first, second) = np.eye(size), np.triu_indices(size, 1 if is_mixed else size)
    offsets = np.concatenate([axes, -axes, axes[first] + axes[second]])
    up, down, both = np.split(np.eye(len(offsets)), [size, 2 * size], axis=1)
    hessian = axes * (up + down)[:, None]
    hessian[:, first, second] = hessian[:, second, first] = both - up[:, first] - up[:, second]
    return _STEP * offsets, (up - down) / (2 * _STEP), hessian.reshape(len(offsets), -1) / _STEP**2


def _newton(density: Density, at: Peaks, by_likelihood: Flags, may_turn: bool = True) -> tuple[Floats, Floats, Flags]:
    """New axes, Newton's step, and whether the widths have stopped changing. Curvature counts by its size alone.

    Unless the axes `may_turn`, the mixed derivatives, which take most of the evaluations, are left at 0.
    """
    offsets, to_gradient, to_hessian = _differences(density.dimension, may_turn)
    changes = _at_each(density, at.points[:, None] + offsets @ at.roots.transpose(0, 2, 1), by_likelihood)
    changes -= at.heights[:, None]
    changes[~(np.abs(changes) < 1e150)] = -1  # a wall counts as a fall, which narrows the axis and steps away from it
    curvatures, directions = np.linalg.eigh((changes @ to_hessian).reshape(at.roots.shape))
    curvatures = np.maximum(np.abs(curvatures), _MOST_GROWTH**-2)
    turned, slopes = at.roots @ directions, (changes @ to_gradient)[:, None] @ directions
    widths = np.maximum(curvatures**-0.5, 1 / _MOST_SHRINKAGE)
    steps = (turned * (slopes / curvatures[:, None])).sum(axis=2)
    roots = turned * widths[:, None]
    roots = np.where(is_usable(roots)[:, None, None], roots, at.roots)
    return roots, steps, (np.abs(np.log(widths)) < 0.7).all(axis=1)


def is_usable(roots: Floats) -> Flags:
    """Whether each matrix can be inverted with digits to spare, once its rows have been put in the same units."""
    units = np.sqrt((roots**2).sum(axis=2))
    volumes = np.abs(np.linalg.det(roots / units[:, :, None]))
    return np.asarray((volumes > 1e-13) & (np.abs(np.log10(units)) < 100).all(axis=1))
