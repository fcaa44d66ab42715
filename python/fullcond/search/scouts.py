"""New starts for a run in which some chains have strayed into modes that hold next to none of the posterior.

Copying a good chain would hide that the posterior has many modes. So many more chains, the scouts, start afresh. Those
whose regions are negligible are left out, and of the rest, the ones that differ most become the new starts. A second
mode with real mass therefore keeps a chain if any scout finds it, and the fit then stays unconverged.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fullcond.arguments import seed_from
from fullcond.indexing import Floats
from fullcond.plan.collapsed import movable
from fullcond.run.draws import Draws, Selection
from fullcond.run.driver import Driver, Run
from fullcond.run.initial_values import Starter
from fullcond.run.sampler import Sampler
from fullcond.search.masses import Masses

_SCOUTS, _LEAST_LEFT = 32, 8  # the second is how many must find regions that count, for those to be trusted
_DRAWS, _ROUNDS = 400, 4  # of each scout in a round; they go on while they sit in more regions than there are chains
_SPREAD = 4  # times the usual jitter, so that scouts reach modes that no first chain could
_NEAR = 3  # standard deviations, in every coordinate, between the means of chains in one region
_MOST_UNKNOWNS, _MOST_WORK = 1000, 30e9  # the second in rough nanoseconds
_LEAST_GAP = 10  # in log density, beyond the scatter between draws


@dataclass(frozen=True)
class Starts:
    """States for a new run, and the note that says how they were found."""

    states: Floats
    note: str


def may_have_strays(starter: Starter, run: Run) -> bool:
    """Whether one chain is far below another in log density, in a model that is small enough for scouts."""
    size = starter.layout.size
    if size > _MOST_UNKNOWNS or _SCOUTS * (run.warmup + _ROUNDS * _DRAWS) * run.work_a_sweep > _MOST_WORK:
        return False
    heights = starter.log_densities(last_states(run, size))
    return is_far_below(heights.min(), heights.max(), size)


def is_far_below(low: float, high: float, size: int) -> bool:
    """Whether two log densities of so many unknowns differ by more than those of two draws would."""
    return bool(low < high - _LEAST_GAP - 3 * np.sqrt(size))


@np.errstate(all="ignore")
def scouted(starter: Starter, sampler: Sampler, run: Run, draws: Draws, seed: int, driver: Driver) -> Starts | None:
    """New starts, if some of these chains are in negligible regions and enough scouts are not."""
    derivations, size, chains = sampler.plan.derivations, starter.layout.size, len(run.chains)
    continuous = {factor for factor in derivations.latent if not factor.distribution.support.whole}
    if not continuous or continuous != set(movable(derivations)):
        return None
    if draws.is_whole and not Masses(derivations, draws.at_most(chains * _DRAWS)).is_negligible.any():
        return None
    old, seed = last_states(run, size), seed_from([seed, run.sweeps])
    old = old[np.argsort(-starter.log_densities(old))]  # since pilot runs use the first chain
    fresh, selection = starter.states(np.full((_SCOUTS, size), np.nan), seed, _SPREAD), Selection(starter.graph)
    scouts = sampler.begin(selection, np.vstack([old, fresh]), seed, run.warmup, driver)
    for _ in range(_ROUNDS):
        masses = Masses(derivations, replace(draws, selection=selection, values=driver.advance(scouts, _DRAWS)))
        left = np.flatnonzero(~masses.is_negligible)
        if len(left) >= max(_LEAST_LEFT, chains) and (chosen := _representatives(masses.points[left], chains)):
            return Starts(last_states(scouts, size)[left[chosen]], _note(len(scouts.chains), len(left)))
    return None


def _note(scouts: int, left: int) -> str:
    return (
        "A first run was dropped, because some of its chains were stuck in modes with next to no probability. Of "
        f"{scouts} trial chains, {scouts - left} ended in regions with under 0.5% of the best one's mass. These "
        "draws are from a new run, with a chain started in each region that the others found."
    )


def last_states(run: Run, size: int) -> Floats:
    """Each chain's values of the model's unknowns, without what its steps have learnt."""
    return np.array([chain.state[:size] for chain in run.chains])


def _representatives(points: Floats, count: int) -> list[int]:
    """So many chains, each the furthest from those before it; or none, if some chain is then still near none."""
    means = np.nan_to_num(points.mean(axis=1) / np.median(points.std(axis=1), axis=0))
    distances, chosen = np.abs(means[:, None] - means).max(axis=2), [0]
    while len(chosen) < count:
        chosen.append(int(distances[chosen].min(axis=0).argmax()))
    return chosen if distances[chosen].min(axis=0).max() < _NEAR else []
