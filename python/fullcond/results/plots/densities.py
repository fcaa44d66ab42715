"""From draws to what is plotted: their range, and their frequencies or their density."""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fullcond.indexing import Floats

_MOST_BARS = 60
_CURVE_POINTS = 256


def finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def window(values: Floats) -> tuple[float, float]:
    """The range of the draws, less any tail so long that it would squash the rest."""
    if not (values := finite(values)).size:
        return 0.0, 1.0
    lowest, low, high, highest = np.quantile(values, [0, 0.05, 0.95, 1])
    if high > low:
        lowest, highest = max(lowest, low - 1.5 * (high - low)), min(highest, high + 1.5 * (high - low))
    margin = max(abs(lowest), 1) / 100 if lowest == highest else 0
    return float(lowest - margin), float(highest + margin)


def is_discrete(values: Floats) -> bool:
    """Whether the draws are whole numbers, and few enough to have a bar each."""
    values = finite(values)
    return bool(values.size and (values % 1 == 0).all() and np.ptp(values) <= _MOST_BARS)


def frequencies(values: Floats, points: Floats) -> Floats:
    """The share of the values at each of some consecutive whole numbers."""
    return np.asarray(np.histogram(finite(values), np.append(points, points[-1] + 1) - 0.5)[0] / max(values.size, 1))


def bandwidth(values: Floats) -> float:
    """Silverman's bandwidth for a kernel density estimate."""
    if not (values := finite(values)).size:
        return 0.0
    with np.errstate(all="ignore"):
        quartiles = np.quantile(values, [0.25, 0.75])
        return float(1.06 * min(values.std(), np.ptp(quartiles) / 1.34 or math.inf) * values.size**-0.2)


def curve(values: Floats, ends: tuple[float, float] | None = None, width: float | None = None) -> tuple[Floats, Floats]:
    """A kernel density estimate, of this bandwidth. It is reflected at the ends, so that it shows a bound."""
    low, high = ends or window(values)
    step, width = (high - low) / _CURVE_POINTS, bandwidth(values) if width is None else width
    with np.errstate(all="ignore"):
        bins = ((values[(low <= values) & (values <= high)] - low) / step).astype(int).clip(0, _CURVE_POINTS - 1)
    heights = np.bincount(bins, minlength=_CURVE_POINTS) / (values.size * step)
    smoothed = gaussian_filter1d(heights, float(np.clip(np.nan_to_num(width / step), 1, 64)), mode="reflect")
    return low + step * (np.arange(_CURVE_POINTS) + 0.5), smoothed
