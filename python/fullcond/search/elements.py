"""Second modes in the elements of a large array, found by scanning each one's full conditional on a grid.

Elements of one colour are independent given the rest, so one evaluation serves a grid point of them all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.dataflow.structured import rewired
from fullcond.dataflow.vector import Copy
from fullcond.graph.dependence import EntangledError
from fullcond.graph.relations import Factor
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.concavity import is_log_concave_at
from fullcond.plan.derivations import Derivations
from fullcond.plan.element_jump import Colour, Modes, colours_of
from fullcond.plan.forward import drawn
from fullcond.run.draws import Draws, NotKeptError
from fullcond.run.engines import fastest_machine
from fullcond.search.stages import Miss

_MOST_ELEMENTS, _MOST_COLOURS = 50_000, 4
_STATES, _PRIOR_DRAWS, _MOST_DRAWS = 2, 16, 500  # the last is of each chain
_ACROSS = np.sinh(np.linspace(-4.5, 4.5, 128))[:, None]  # from the prior's median, in halves of its quartiles' range
_NEARBY = np.outer([-1, 1], np.geomspace(1e-2, 1e3, 16)).reshape(-1, 1)  # from the present value
_PEAKS, _HALVINGS = 6, 12  # the highest on the grid are climbed, by halving the gaps beside them
_NEGLIGIBLE, _SUSPECT, _CERTAIN = 1e-4, 0.005, 0.02  # shares of a conditional
_RARELY, _LEAST_EXPECTED = 0.1, 20  # a mode is missed if it has under this part of the draws due, and so many are due


@dataclass(frozen=True)
class Basins:
    """A density on a line, cut at its valleys."""

    cuts: Floats
    shares: Floats
    means: Floats
    sds: Floats

    @staticmethod
    def of(points: Floats, heights: Floats) -> Basins:
        points, first = np.unique(points, return_index=True)
        heights = heights[first] - heights.max()
        widths, middles, slopes = np.diff(points), (points[1:] + points[:-1]) / 2, np.diff(heights)
        falls = np.abs(slopes) + 1e-9  # the log density is taken as straight between points
        masses = widths * np.exp(np.maximum(heights[1:], heights[:-1])) * -np.expm1(-falls) / falls
        starts = np.r_[0, 1 + np.flatnonzero((slopes[:-1] <= 0) & (slopes[1:] > 0))]
        totals = np.add.reduceat(masses, starts)
        means = np.add.reduceat(masses * middles, starts) / totals
        squares = (middles - means.repeat(np.diff(np.r_[starts, len(masses)]))) ** 2 + widths**2 / 12
        sds = np.sqrt(np.add.reduceat(masses * squares, starts) / totals)
        return Basins(points[starts[1:]], totals / totals.sum(), means, sds)

    def missed(self, present: float, visited: Floats) -> Floats:
        """The share of each basin that these draws hardly enter, and 0 for the others and for the present one."""
        counts = np.bincount(self.cuts.searchsorted(visited), minlength=len(self.shares))
        is_other = np.arange(len(counts)) != self.cuts.searchsorted(present)
        return np.asarray(self.shares * (is_other & (counts < _RARELY * self.shares * len(visited))))


def colours_to_scan(derivations: Derivations, factors: Iterable[Factor], state: Floats) -> Iterator[Colour]:
    """Those of these arrays' colours whose conditionals are neither conjugate nor log-concave at this state."""
    for factor in factors:
        if factor.event or factor.distribution.support.whole or not 1 < factor.rows.size <= _MOST_ELEMENTS:
            continue
        with suppress(EntangledError):
            has_few_colours = derivations.blanket(factor).colours.max() < _MOST_COLOURS
            if has_few_colours and not is_log_concave_at(derivations, factor, state):
                yield from colours_of(derivations, factor)


def scanned(colour: Colour, states: Floats, draws: Draws, seed: int, has_jump: bool) -> Miss | None:
    """The elements' modes, if a chain misses one. The miss is certain if all do, as judged from each state scanned."""
    states, start = states[:_STATES], colour.move.start
    present = fastest_machine(function(list(draws.graph.inputs.values()), start)).evaluate(states, seed)
    found = list(_multimodal(colour, states, present, seed))
    if all(own.shares[own.cuts.searchsorted(present[chain, k])] > 1 - _SUSPECT for chain, k, own in found):
        return None
    try:
        visited = draws.at_most(_MOST_DRAWS * len(draws.values)).evaluate(start)
    except NotKeptError:
        visited = present[:, None]
    (by_one, by_all), modes = np.zeros((2, *present.shape)), []
    for chain, k, basins in found:
        by_one[chain, k] = basins.missed(present[chain, k], visited[chain, :, k]).sum()
        by_all[chain, k] = basins.missed(present[chain, k], visited[..., k].ravel()).sum()
        modes += [[k, *mode] for mode in np.c_[basins.shares, basins.means, basins.sds] if mode[0] > _NEGLIGIBLE]
    share = by_all.min(axis=0)
    is_certain = bool(share.max() > max(_CERTAIN, _LEAST_EXPECTED / visited[..., 0].size))
    if not is_certain and (has_jump or by_one.mean(axis=0).max() < _SUSPECT):
        return None
    share = share if is_certain else by_one.max(axis=0)
    node = colour.nodes.factor.node_name(int(colour.nodes.members[share.argmax()]))
    words = (
        f"`{node}` has another mode, with about {share.max():.0%} of its probability given the other nodes, which "
        + ("the chains hardly ever visit" if is_certain else "a chain may not reach")
    )
    return Miss(colour, Modes(np.array(sorted(modes))), node, words, is_certain, mixes_labellings=False, is_rough=False)


def _multimodal(colour: Colour, states: Floats, present: Floats, seed: int) -> Iterator[tuple[int, int, Basins]]:
    """The chain, the element and the basins of each conditional that has several peaks."""
    graph, move, layout = colour.graph, colour.move, Layout(colour.graph)
    read = {factor: node for factor, node in graph.inputs.items() if node in move.density.inputs}
    machine = fastest_machine(function([move.position, *read.values()], move.density))
    for chain, grid in enumerate(_grids(colour, states, present, seed)):
        rest = np.concatenate([[], *(states[chain, layout.slices[factor]] for factor in read)])

        def density(points: Floats, rest: Floats = rest) -> Floats:
            found = machine.evaluate(np.hstack([points, np.tile(rest, (len(points), 1))]))
            return np.where(np.isfinite(found), found, -1e300)

        for k, points, heights in _refined(density, grid):
            yield chain, k, Basins.of(points, heights)


def _grids(colour: Colour, states: Floats, present: Floats, seed: int) -> Iterator[Floats]:
    """For each state, (point, element) in order: across the prior, about the present value, and its mirror image."""
    graph, factor = colour.graph, colour.nodes.factor
    prior = drawn(graph.lowering, factor, "scan") if factor.distribution.can_draw else graph.inputs[factor].output
    start = rewired(colour.move.start, {graph.inputs[factor]: Copy(prior)})
    machine = fastest_machine(function(list(graph.inputs.values()), start))
    for state, here in zip(states, present, strict=True):
        sample = np.sort(machine.evaluate(np.tile(state, (_PRIOR_DRAWS, 1)), seed := seed + 1), axis=0)
        low, middle, high = sample[_PRIOR_DRAWS // 4 :: _PRIOR_DRAWS // 4]
        across = middle + _ACROSS * np.where(high > low, (high - low) / 2, 1)
        yield np.sort(np.nan_to_num(np.vstack([across, here + _NEARBY, here, -here]), posinf=0, neginf=0), axis=0)


def _refined(density: Callable[[Floats], Floats], grid: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """Each element with several peaks, and its points and log densities, which crowd about the peaks."""
    heights, each = density(grid), np.arange(grid.shape[1])
    is_peak = (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])
    if (count := min(is_peak.sum(axis=0).max(), _PEAKS)) < 2:
        return
    best = np.argsort(np.where(is_peak, -heights[1:-1], np.inf), axis=0)[:count]
    (low, peak, high), top = (grid[best + k, each] for k in range(3)), heights[best + 1, each]
    tried = [(grid, heights)]
    for _ in range(_HALVINGS):
        left, right = (low + peak) / 2, (peak + high) / 2
        tried += [(left, at_left := density(left)), (right, at_right := density(right))]
        way, top = np.argmax([top, at_left, at_right], axis=0), np.max([top, at_left, at_right], axis=0)
        low, peak, high = (
            way.choose([left, low, peak]),
            way.choose([peak, left, right]),
            way.choose([right, peak, high]),
        )
    points, heights = (np.vstack(own) for own in zip(*tried, strict=True))
    for k in np.flatnonzero(is_peak.sum(axis=0) > 1).tolist():
        yield k, points[:, k], heights[:, k]
