"""What is known of a part's posterior before it is weighed: the chains' draws, and what the search has found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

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
    chains: Floats  # (chain, draw, coordinate)
    visited: Floats  # a few of those, at random
    heights: Floats  # the log density at those few
    known: Floats  # those few, and the points that the search passed
    mixture: TMixture  # a first one, over the peaks
    has_relabellings: bool


def surveyed(density: Density, drawn: Floats, states: Floats, count: int, rng: np.random.Generator) -> Survey | None:
    """Search from so many starts; None if the draws or the density are of no use.

    `drawn` holds the chains' values of the moved nodes, as (chain, draw, element), and `states` their last states.
    """
    chains = density.points(drawn.reshape(-1, drawn.shape[2])).reshape(*drawn.shape[:2], -1)
    # A node that no step reads and that is not kept is never drawn, so the chains say nothing about it.
    is_never_drawn = (np.ptp(chains, axis=1) == 0).all(axis=0) & ~density.part.is_discrete
    if is_never_drawn.any() or not np.isfinite(chains).all():
        return None
    visited = chains[rng.integers(len(chains), size=_VISITED), rng.integers(chains.shape[1], size=_VISITED)]
    prior = density.prior_points(states[np.arange(_PRIOR_DRAWS) % len(states)], int(rng.integers(2**63)))
    prior = np.where(np.isfinite(prior), prior, visited[:_PRIOR_DRAWS])
    heights = density(visited)
    density = density.doubting_above(heights.max())
    ends = [chains[:4, -1], _relabelled(density, drawn[:2, -1])]
    starts = np.vstack([dispersed_starts(density, prior, visited, count, rng), *ends])
    number = np.arange(len(starts))
    peaks, passed = climbed(density, starts, by_likelihood=(number % 3 == 0) & (number < count))
    if not len(peaks.points):
        return None
    if density.part.is_discrete.any():  # as in a jump, a discrete value is spread over the interval that rounds to it
        chains, visited = (x + density.part.is_discrete * rng.uniform(-0.5, 0.5, x.shape) for x in (chains, visited))
    known = np.vstack([visited[::2], passed])
    mixture = first_mixture(peaks, prior, visited)
    values = np.moveaxis(drawn, 2, 0).copy()
    return Survey(density, values, chains, visited, heights, known, mixture, _has_relabellings(density, peaks, chains))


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
    nodes = np.split(values, np.cumsum([factor.elements.size for factor in density.part.factors])[:-1], axis=1)
    points = density.points(np.hstack([node[:, ::-1] for node in nodes]))
    return np.asarray(points[np.isfinite(points).all(axis=1)])


def _has_relabellings(density: Density, peaks: Peaks, chains: Floats) -> bool:
    """Whether the chains are at the highest peak of a mixture or a factor model, and another is just as high.

    Such peaks differ only in how the components are numbered or signed, and jumps between them would blur summaries,
    unless the chains already cross between them.
    """
    has_labels_or_scores = any(
        own.size > (1 if own.is_discrete else MOST_COORDINATES) for own in density.part.integrals
    )
    highest = peaks.take(peaks.heights > peaks.heights.max() - _SAME_HEIGHT)
    distances = highest.squared_distances(highest.points)
    are_twins = np.minimum(distances, distances.T) > 9
    if not (has_labels_or_scores and are_twins.any()):
        return False
    reached = [(highest.squared_distances(chain) < 2 * density.dimension).mean(axis=1) > 0.01 for chain in chains]
    return bool(np.any(reached)) and not any(are_twins[own][:, own].any() for own in reached)
