"""The predictive check: the data beside data that the model replicates."""

from __future__ import annotations

from collections.abc import Callable
from typing import SupportsFloat

import numpy as np
from matplotlib.axes import Axes

from fullcond.errors import FullcondError
from fullcond.graph.relations import Variable
from fullcond.indexing import Floats
from fullcond.results.plots.canvas import (
    BLACK,
    BLUE,
    SKY,
    Canvas,
    curve,
    finite,
    frequencies,
    is_discrete,
    plain,
    window,
    without_y_axis,
)
from fullcond.results.predictive.replication import Replication, survival_curve
from fullcond.run.draws import Draws
from fullcond.spec import ModelSpec

Statistic = Callable[[Floats], SupportsFloat]
_LARGEST = 1e100  # of the numbers that are shown, since an axis overflows near the largest floats
_CURVES = 50  # replicates that are drawn


def predictive(
    canvas: Canvas,
    spec: ModelSpec,
    draws: Draws,
    variable: Variable,
    statistic: Statistic | None,
    seed: int,
    is_prior: bool,
) -> Axes:
    """Show a statistic if one is given; otherwise survival curves, counts or densities, as suits the data."""
    if statistic is not None and not callable(statistic):
        raise FullcondError(f"`statistic` is a function of the observations, such as `np.max`, not {statistic!r}.")
    data, panel = Replication.of(spec, draws, variable, seed), canvas.single()
    panel.set_xlabel(plain(variable.name))
    if statistic is not None:
        _statistic(panel, data, statistic, is_prior)
        panel.set_xlabel(plain(f"{getattr(statistic, '__name__', 'T').replace('<lambda>', 'T')}({variable.name})"))
    elif data.is_censored:
        _survival(panel, data, variable.name)
    elif is_prior and not (is_discrete(data.lower) and is_discrete(np.append(data.lower, data.replicates))):
        _ranges(panel, data.lower, data.replicates)
    elif is_discrete(data.lower) and (finite(data.replicates) % 1 == 0).all():
        _counts(panel, data.lower, data.replicates)
    else:
        _densities(panel, data.lower, data.replicates)
    canvas.legend([panel])
    return panel


def _statistic(panel: Axes, data: Replication, statistic: Statistic, is_prior: bool) -> None:
    """A histogram of the replicates' statistic, and the data's own. Censored values are imputed draw by draw."""
    if np.asarray(statistic(data.completed[0])).ndim:
        raise FullcondError("`statistic` must give one number for all the observations, as `np.max` does.")
    with np.errstate(all="ignore"):  # a vague prior's replicates may overflow
        values = np.array([float(statistic(row)) for row in data.replicates])
        values = values.clip(-_LARGEST, _LARGEST)
    own = np.array([float(statistic(row)) for row in (data.completed if data.is_censored else data.completed[:1])])
    if np.ptp(own):
        ends = window(np.append(values, own))
        panel.hist(finite(values), 30, range=ends, color=SKY, label="replicated")
        panel.hist(finite(own), 30, range=ends, color=BLACK, histtype="step", label="observed, with imputed values")
        panel.margins(y=0.25)
    else:
        bins = np.linspace(*window(values), 31)
        if is_prior and (size := _far_beyond(panel, own, bins)):
            bins = size * np.sinh(np.linspace(*window(np.arcsinh(values / size)), 31))
        panel.hist(finite(values), bins.tolist(), color=SKY, label="replicated")
        panel.axvline(own[0], color=BLACK, linewidth=2, label="observed")
    panel.set_title(f"P(replicated >= observed) = {np.mean(values >= own):.2f}", fontsize=10)
    without_y_axis(panel)


def _survival(panel: Axes, data: Replication, name: str) -> None:
    """Survival curves, since censored data have no histogram. They run only as far as the data tell."""
    if np.isnan(data.lower + data.upper).any():
        raise FullcondError(f"The bounds on `{name}` are unknown, so its data have no curve. Give a `statistic`.")
    ends = finite(np.append(data.lower, data.upper))
    least, greatest = ends.min(), ends.max()
    for row in data.replicates[:: max(1, len(data.replicates) // _CURVES)]:
        points = np.quantile(row, np.linspace(0, 1, 300), method="lower").clip(least, greatest)
        points = np.concatenate([[least], points, [greatest]])
        above = 1 - np.searchsorted(np.sort(row), points, side="right") / len(row)
        panel.step(points, above, where="post", color=SKY, linewidth=0.7, alpha=0.6, label="replicated")
    points, above = survival_curve(data.lower, data.upper)
    points, above = points[points < np.inf], np.append(1, above[points < np.inf])
    # Where the data say only that values lie in an interval, the curve may fall anywhere within a box.
    lowers = np.sort(np.append(data.lower, least).clip(least))
    starts = np.maximum(lowers[np.maximum(np.searchsorted(lowers, points) - 1, 0)], np.append(least, points[:-1]))
    starts = np.where(np.isin(points, data.lower[data.lower == data.upper]), points, starts)
    corners = np.concatenate([[least], np.column_stack([starts, points]).ravel(), [greatest]])
    is_box = starts < points
    widths, heights = (points - starts)[is_box], -np.diff(above)[is_box]
    panel.bar(starts[is_box], heights, widths, above[1:][is_box], align="edge", color=BLACK, alpha=0.12)
    panel.plot(corners, np.repeat(above, 2), color=BLACK, linewidth=2, label="observed, allowing for censoring")
    panel.set_ylabel("share that is greater")
    panel.set_ylim(0, 1.02)


def _counts(panel: Axes, observed: Floats, replicates: Floats) -> None:
    reach = np.clip(np.quantile(replicates, [0.005, 0.995], method="nearest"), observed.min() - 30, observed.max() + 30)
    points = np.arange(np.fmin(observed.min(), reach[0]), np.fmax(observed.max(), reach[1]) + 1)
    counts = np.array([frequencies(row, points) for row in replicates]) * len(observed)
    panel.bar(points, frequencies(observed, points) * len(observed), color="#c8c8c8", label="observed")
    panel.vlines(points, *np.quantile(counts, [0.025, 0.975], axis=0), color=BLUE, label="95% of replicates")
    panel.plot(points, counts.mean(axis=0), "o", color=BLUE, markersize=4, label="their mean")
    panel.locator_params(integer=True, min_n_ticks=1)
    panel.set_ylabel("count")


def _ranges(panel: Axes, observed: Floats, replicates: Floats) -> None:
    """Each data set's median and spread. Those from a prior differ too much in scale for their densities to be seen."""
    rows = replicates[:: max(1, len(replicates) // _CURVES)]
    ends = np.quantile(
        np.vstack([observed, rows.clip(-_LARGEST, _LARGEST)]), [0.025, 0.25, 0.5, 0.75, 0.975], axis=1, method="nearest"
    )
    order = np.append(1 + np.argsort(ends[2, 1:]), 0)
    heights = np.append(np.arange(len(rows)), len(rows) + 1)
    for own, tint, label in ((slice(-1), BLUE, "from the prior"), (slice(-1, None), BLACK, "observed")):
        lowest, low, middle, high, highest = ends[:, order[own]]
        panel.hlines(heights[own], lowest, highest, color=tint, linewidth=0.7)
        panel.hlines(heights[own], low, high, color=tint, linewidth=2)
        panel.plot(middle, heights[own], "o", color=tint, markersize=3, label=label)
    _far_beyond(panel, observed, ends)
    without_y_axis(panel)
    panel.set(ylim=(-1, len(rows) + 2), ylabel="data sets: median, 50% and 95% of the values")


def _far_beyond(panel: Axes, observed: Floats, values: Floats) -> float:
    """If the values dwarf the data, make the axis logarithmic beyond the data's size, and return that. Otherwise 0."""
    size = float(10 ** np.ceil(np.log10(np.abs(observed).max() or 1)))
    if np.abs(finite(values)).max(initial=0) < 20 * size:
        return 0
    panel.set_xscale("symlog", linthresh=size)
    panel.locator_params(axis="x", numticks=9)
    return size


def _densities(panel: Axes, observed: Floats, replicates: Floats) -> None:
    (low, high), rest = window(observed), window(replicates)
    ends = min(low, max(rest[0], 2 * low - high)), max(high, min(rest[1], 2 * high - low))
    for row in replicates[:: max(1, len(replicates) // _CURVES)]:
        panel.plot(*curve(row, ends, observed), color=SKY, linewidth=0.7, alpha=0.6, label="replicated")
    panel.plot(*curve(observed, ends), color=BLACK, linewidth=2, label="observed")
    without_y_axis(panel)
