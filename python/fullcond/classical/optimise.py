"""Minimising a deviance, and its curvature at the minimum."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fullcond.dataflow.tables import Floats

NOT_CONVERGED = "The optimiser stopped where the likelihood is still rising, so these may not be the best estimates."
STEP = 1e-4  # for differences, in coordinates whose standard errors are not far from 1


def minimised(objective: Callable[[Floats], tuple[float, Floats]], start: Floats) -> tuple[Floats, bool]:
    """From a function's value and gradient: where it is least, and whether that point was reached."""

    def guarded(position: Floats) -> tuple[float, Floats]:
        value, slope = objective(position)
        return (value, slope) if np.isfinite(value) and np.isfinite(slope).all() else (1e100, np.zeros(len(position)))

    if not len(start):
        return start, True
    found: Any = minimize(guarded, start, jac=True, method="BFGS", options={"gtol": 1e-5, "xrtol": 1e-8})
    expected_gain = found.jac @ found.hess_inv @ found.jac / 2
    return found.x, bool(found.fun < 1e100 and abs(expected_gain) < 1e-4 and np.abs(found.jac).max() < 1)


def slopes(function: Callable[[Floats], Any], position: Floats, step: float = STEP) -> Floats:
    """Central differences of a function, or of its gradient, with a row for each coordinate."""
    shifts = step * np.eye(len(position))
    return np.array([(function(position + shift) - function(position - shift)) / (2 * step) for shift in shifts])


def curvature(function: Callable[[Floats], float], position: Floats, step: float = 100 * STEP) -> Floats:
    """The Hessian from values alone, by second differences along each axis and each pair of axes."""
    shifts, middle = step * np.eye(len(position)), function(position)
    bends = np.zeros((len(position),) * 2)
    for k, m in zip(*np.tril_indices(len(position)), strict=True):
        shift = shifts[k] + shifts[m] * (k != m)
        bends[k, m] = bends[m, k] = (function(position + shift) + function(position - shift) - 2 * middle) / step**2
    own = np.diag(bends)
    return np.asarray(np.where(np.eye(len(own), dtype=bool), bends, (bends - own - own[:, None]) / 2))
