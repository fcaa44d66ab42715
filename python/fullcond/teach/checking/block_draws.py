"""A function that draws a block, tested against a log density that is known only up to a constant.

A Metropolis step leaves the right distribution as it is. So if x has it, and x' is x plus a symmetric step, then

    E[min(1, p(x') / p(x)) (g(x') - g(x))] = 0

for any g. Here g runs over the elements, their squares, and the products of neighbours, all on the draws' own scale.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from fullcond.errors import FullcondError
from fullcond.indexing import Floats, Integers
from fullcond.teach.checking.draws import FALSE_ALARMS
from fullcond.teach.states import called, require_arguments
from fullcond.teach.trials.states import SEED, TrialStates

DRAWS, STATES = 4000, 2
_PILOT = 500  # further draws, which set the scale of the steps
_FAULTS = ("are centred wrongly", "have the wrong spread", "have the wrong correlations")


def faults_of_draws(
    trial: TrialStates, slots: Integers, log_density: Callable[[Floats], Floats], draw: Callable[..., Any]
) -> list[str]:
    """What is wrong with the draws of the state's `slots`; empty if they pass."""
    require_arguments("The function", draw, "state", "rng")
    rng = np.random.default_rng(SEED)
    for state in trial.states[:STATES]:
        mapping = trial.mapping(state)
        values = called("The draw", lambda m=mapping: [draw(m, rng) for _ in range(_PILOT + DRAWS)], mapping)
        pilot, drawn = np.split(np.array([_flat(value, len(slots)) for value in values]), [_PILOT])
        first, second = (pilot[rng.integers(_PILOT, size=DRAWS)] for _ in range(2))
        proposed = drawn + (first - second) / np.sqrt(len(slots))
        states = np.tile(state, (2 * DRAWS, 1))
        states[:, slots] = np.concatenate([drawn, proposed])
        with np.errstate(all="ignore"):
            before, after = np.split(log_density(states), 2)
            chance = np.nan_to_num(np.exp(np.minimum((after - before).sum(axis=1), 0)))
        if not np.isfinite(before).all():
            return ["Some of your draws are values that the nodes cannot take."]
        if not np.ptp(pilot, axis=0).all():
            return ["Some of the nodes have the same value in every draw."]
        changes = chance[:, None] * (_statistics(proposed, pilot) - _statistics(drawn, pilot))
        changes = np.concatenate([changes, changes.sum(axis=2, keepdims=True)], axis=2)  # each element, and all
        z = np.abs(changes.sum(axis=1)) / np.sqrt(np.square(changes).sum(axis=1) + 1e-300)
        if z.max() > -NormalDist().inv_cdf(FALSE_ALARMS / 2 / STATES / z.size):
            return [f"Your draws {_FAULTS[np.argmax(z.max(axis=1))]}, by {z.max():.0f} standard errors."]
    return []


def _flat(value: Any, size: int) -> Floats:
    """One draw as a vector. It may also be a list of the nodes, in the block's order."""
    try:
        parts = value if isinstance(value, list | tuple) else [value]
        flat = None if isinstance(value, Mapping) else np.concatenate([np.ravel(part) for part in parts]).astype(float)
    except (TypeError, ValueError):
        flat = None
    if flat is None or len(flat) != size:
        raise FullcondError(f"A draw is {size} numbers: one vector, or a list of the nodes in the block's order.")
    return flat


def _statistics(points: Floats, pilot: Floats) -> Floats:
    """Bounded functions of the points, as (kind of fault, point, element), on a scale where the pilot is standard."""
    spread = pilot.std(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(pilot.T)))
    root = axes / np.sqrt(np.maximum(variances, 1e-9)) @ axes.T
    z = np.clip((points - pilot.mean(axis=0)) / spread @ root, -3, 3)
    return np.array([z, z**2, z * np.roll(z, 1, axis=1)])
