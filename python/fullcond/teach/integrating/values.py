"""Judging an answer whose constant matters too: a predictive density, a marginal likelihood or a ratio."""

from __future__ import annotations

import numpy as np

from fullcond.indexing import Floats
from fullcond.teach.checking.difference import Difference, LogDensity
from fullcond.teach.checking.trial_states import TrialStates


class _Outright(Difference):
    """Here a log of -1,000 is ordinary, and must be as exact as any other."""

    is_relative = False


def difference_in_value(
    trial: TrialStates, truth: LogDensity, given: LogDensity, states: Floats, points: Floats, whole: bool = False
) -> Difference:
    """Compare two logs outright. A first point at which both are 0 leaves no constant free."""

    def anchored(side: LogDensity) -> LogDensity:
        def logs(states: Floats, points: Floats) -> Floats:
            found = side(states, points[1:]).reshape(-1, len(points) - 1, points.shape[1])
            return np.concatenate([np.zeros_like(found[:, :1]), found], axis=1)

        return logs

    return _Outright(trial, anchored(truth), anchored(given), states, np.concatenate([points[:1], points]), whole)
