"""A short chain that starts at the data, for models that are too large to be searched whole.

Chains start near the priors' centres. If the data are far from there, all the chains may explain them by huge
variances, and agree with each other.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.run.driver import Driver, Run
from fullcond.run.initial_values import Starter
from fullcond.search.peaks import median
from fullcond.search.scouts import Starts, is_far_below, last_states

_SWEEPS = 30
_MOST_TRIED = 20  # relations
_NOTE = (
    "A first run was dropped, because a trial chain that started at the data found a far higher density. Half of the "
    "chains of this run started there. Check that the priors allow for the size of the data."
)


def probed(starter: Starter, run: Run, seed: int) -> Starts | None:
    """New starts, if a chain from the data ends far above all of these. Half stay, so that R-hat compares the two."""
    size, state = starter.layout.size, np.array(run.chains[0].state)
    if (start := _at_the_data(starter, seed)) is None:
        return None
    state[:size] = start
    probe = replace(run, chains=[run.machine.chain(state, seed, 0, _SWEEPS)], warmup=_SWEEPS, surplus=[])
    Driver().advance(probe, 1)
    states, found = last_states(run, size), last_states(probe, size)
    if not is_far_below(starter.log_densities(states).max(), starter.log_densities(found).item(), size):
        return None
    states[::2] = found
    return Starts(states, _NOTE)


def _at_the_data(starter: Starter, seed: int) -> Floats | None:
    """A fresh start with one unbounded relation at the median of the data: the best, if it is far above the rest."""
    graph, layout = starter.graph, starter.layout
    observed = [f for f in graph.with_role(Role.OBSERVED) if not f.distribution.support.whole]
    unbounded = [f for f in graph.with_role(Role.LATENT) if np.isinf(graph.inputs[f].bounds).all()][:_MOST_TRIED]
    if not observed or not unbounded:
        return None
    centre = median(np.concatenate([f.variable.values[f.elements.ravel()] for f in observed]))
    fresh = starter.states(np.full((1, layout.size), np.nan), seed)
    candidates = fresh.repeat(len(unbounded), axis=0)
    for candidate, factor in zip(candidates, unbounded, strict=True):
        candidate[layout.slices[factor]] = centre
    heights = starter.log_densities(candidates)
    is_better = is_far_below(starter.log_densities(fresh).item(), heights.max(), layout.size)
    return candidates[heights.argmax()] if is_better else None
