"""What is known of a part's posterior before it is weighed: the chains' draws, and what the search has found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.plan.parts import MOST_COORDINATES
from fullcond.plan.t_mixture import TMixture
from fullcond.search.density import Density
from fullcond.search.peaks import Peaks, climbed, dispersed_starts
from fullcond.search.weighing import first_mixture

_VISITED, _PRIOR_DRAWS = 400, 64
_SAME_HEIGHT, _COMPARABLE = 0.01, 5.0  # in log density


@dataclass(frozen=True)
class Survey:
    """Points are in the part's coordinates."""

    density: Density
    values: Floats  # of the nodes in the chains, as (node, chain, draw)
    visited: Floats  # a few of the chains' draws, at random
    heights: Floats  # the log density at those few
    known: Floats  # those few, and the points that the search passed
    peaks: Peaks
    mixture: TMixture  # a first one, over those
    has_relabellings: bool

    @property
    def has_far_peak(self) -> bool:
        """Whether a peak lies beyond the range of the chains' draws."""
        values = self.density.values(self.peaks.points)
        return bool(((values < self.values.min(axis=(1, 2))) | (values > self.values.max(axis=(1, 2)))).any())


def surveyed(density: Density, drawn: Floats, states: Floats, count: int, rng: np.random.Generator) -> Survey | None:
    """Search from so many starts; None if the draws or the density are of no use.

    `drawn` holds the chains' values of the moved nodes, as (chain, draw, element), and `states` their last states.
    """
    values = np.moveaxis(drawn, 2, 0).copy()
    chain, draw = rng.integers(drawn.shape[:2], size=(_VISITED, 2)).T
    visited = density.points(drawn[chain, draw])
    # A node that no step reads and that is not kept is never drawn, so the chains say nothing about it.
    ranges = (values.max(axis=2) - values.min(axis=2)).T
    is_never_drawn = any(not (own.any() or f.distribution.support.whole) for f, own in _by_factor(density, ranges))
    if is_never_drawn or not np.isfinite(visited).all():
        return None
    prior = density.prior_points(states[np.arange(_PRIOR_DRAWS) % len(states)], int(rng.integers(2**63)))
    prior = np.where(np.isfinite(prior), prior, visited[:_PRIOR_DRAWS])
    heights = density(visited)
    density = density.doubting_above(heights.max() + density.dimension / 2)  # the chains' own peak is below that
    ends = [density.points(drawn[:4, -1]), _relabelled(density, drawn[:2, -1])]
    starts = np.vstack([dispersed_starts(density, prior, visited, count, rng), *ends])
    number = np.arange(len(starts))
    peaks, passed = climbed(density, starts, by_likelihood=(number % 3 == 0) & (number < count))
    if not len(peaks.points):
        return None
    if density.part.is_discrete.any():  # as in a jump, a discrete value is spread over the interval that rounds to it
        visited += density.part.is_discrete * rng.uniform(-0.5, 0.5, visited.shape)
    known = np.vstack([visited[::2], passed])
    mixture = first_mixture(peaks, prior, visited)
    return Survey(density, values, visited, heights, known, peaks, mixture, _has_relabellings(density, peaks, drawn))


def _by_factor(density: Density, elements: Floats) -> Iterator[tuple[Factor, Floats]]:
    """Each moved relation with its own stretch of the last axis."""
    ends = np.cumsum([factor.elements.size for factor in density.part.factors])
    return zip(density.part.factors, np.split(elements, ends[:-1], axis=-1), strict=True)


def _is_mixture(density: Density) -> bool:
    return any(own.is_discrete and own.size > 1 for own in density.part.integrals)


def has_likely_relabelling(density: Density, drawn: Floats) -> bool:
    """Whether these draws of a mixture are about as probable with its components in reverse order."""
    values = drawn[:, -1]
    before, after = density.points(values), _relabelled(density, values)
    is_moved = before.shape == after.shape and not np.allclose(before, after)
    return is_moved and bool((density(after) > density(before) - _COMPARABLE).any())


def _relabelled(density: Density, values: Floats) -> Floats:
    """In a mixture, the points with each node's elements in reverse order: a peak that other starts often miss."""
    if not _is_mixture(density):
        return np.empty((0, density.dimension))
    points = density.points(np.hstack([own[:, ::-1] for _, own in _by_factor(density, values)]))
    return np.asarray(points[np.isfinite(points).all(axis=1)])


def _has_relabellings(density: Density, peaks: Peaks, drawn: Floats) -> bool:
    """Whether the chains are at the highest peak of a mixture or a factor model, and another is just as high.

    Such peaks differ only in how the components are numbered or signed, and jumps between them would blur summaries,
    unless the chains already cross between them.
    """
    if not any(own.size > (1 if own.is_discrete else MOST_COORDINATES) for own in density.part.integrals):
        return False  # there are no labels or scores
    highest = peaks.take(peaks.heights > peaks.heights.max() - _SAME_HEIGHT)
    distances = highest.squared_distances(highest.points)
    if not (are_twins := np.minimum(distances, distances.T) > 9).any():
        return False
    chains = map(density.points, drawn)
    reached = [(highest.squared_distances(chain) < 2 * density.dimension).mean(axis=1) > 0.01 for chain in chains]
    return bool(np.any(reached)) and not any(are_twins[own][:, own].any() for own in reached)
