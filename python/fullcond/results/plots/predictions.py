"""The predictive check: the data beside data that the model replicates."""

from __future__ import annotations

from collections.abc import Callable
from typing import SupportsFloat

import numpy as np
from matplotlib.axes import Axes

from fullcond.errors import FullcondError
from fullcond.graph.relations import Variable
from fullcond.indexing import Floats
from fullcond.results.findings import named
from fullcond.results.plots.canvas import BLACK, BLUE, SKY, Canvas, plain, without_y_axis
from fullcond.results.plots.densities import bandwidth, curve, finite, frequencies, is_discrete, window
from fullcond.results.predictive.replication import Replication, survival_curve
from fullcond.run.draws import Draws

Statistic = Callable[[Floats], SupportsFloat]
_LARGEST = 1e100  # of the numbers that are shown, since an axis overflows near the largest floats
_CURVES = 50  # replicates that are drawn
_ENOUGH = 2000  # values of each, to find their range


def predictive(
    canvas: Canvas, draws: Draws, variable: Variable, statistic: Statistic | None, seed: int, is_prior: bool
) -> Axes:
    """Show a statistic if one is given; otherwise survival curves, counts or densities, as suits the data."""
    if statistic is None and not is_discrete(variable.values):
        draws = draws.at_most(_CURVES)
    data, panel = Replication.of(draws, variable, seed), canvas.single()
    panel.set_xlabel(plain(variable.name))
    if statistic is not None:
        _statistic(panel, data, statistic, is_prior)
        panel.set_xlabel(_title(statistic, variable))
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
    values = _of_each(statistic, data.replicates)
    own = np.array([float(statistic(row)) for row in data.completed])
    if np.ptp(own):
        ends = window(np.append(values, own))
        panel.hist(finite(values), 30, range=ends, color=SKY, label="replicated")
        panel.hist(finite(own), 30, range=ends, color=BLACK, histtype="step", label="observed, with imputed values")
        panel.margins(y=0.25)
    else:
        bins = np.linspace(*window(values), 31)
        if is_prior and _far_beyond(panel, own, values):
            scale = panel.xaxis.get_transform()
            bins = scale.inverted().transform(np.linspace(*window(scale.transform(finite(values))), 31))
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
    for row in _some(data.replicates):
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
    rows = _some(replicates).clip(-_LARGEST, _LARGEST)
    sets = [(rows[np.argsort(np.median(rows, axis=1))], np.arange(len(rows)), BLUE, "from the prior")]
    if observed.size:
        sets.append((observed[None], np.array([len(rows) + 1]), BLACK, "observed"))
    for values, heights, tint, label in sets:
        lowest, low, middle, high, highest = np.quantile(values, [0.025, 0.25, 0.5, 0.75, 0.975], 1, method="nearest")
        panel.hlines(heights, lowest, highest, color=tint, linewidth=0.7)
        panel.hlines(heights, low, high, color=tint, linewidth=2)
        panel.plot(middle, heights, "o", color=tint, markersize=3, label=label)
    _far_beyond(panel, observed if observed.size else np.nanquantile(np.abs(rows), [0.25]), panel.dataLim.intervalx)
    without_y_axis(panel)
    panel.set(ylim=(-1, len(rows) + 2), ylabel="data sets: median, 50% and 95% of the values")


def _far_beyond(panel: Axes, observed: Floats, values: Floats) -> bool:
    """Whether the values dwarf the data. If so, the axis is made logarithmic beyond the data's size."""
    size = float(10 ** np.ceil(np.log10(np.abs(observed).max() or 1)))
    if (reach := np.abs(finite(values)).max(initial=0) / size) < 20:
        return False
    panel.set_xscale("symlog", linthresh=size, linscale=max(1, np.log10(reach) / 3))
    panel.locator_params(axis="x", numticks=9)
    panel.update_datalim([(x, 0) for x in finite(np.append(observed, values))], updatey=False)
    panel.autoscale()
    ticks, (left, right) = np.array(panel.get_xticks()), panel.get_xlim()
    panel.set_xticks(ticks[((ticks == 0) | (np.abs(ticks) >= size)) & (left <= ticks) & (ticks <= right)])
    return True


def without_data(canvas: Canvas, draws: Draws, name: str | None, statistic: Statistic | None) -> Axes:
    """Data sets from the prior, of a model whose response is yet to be observed."""
    last = {factor.variable.name: factor.variable for factor in draws.graph.factors if not draws.graph.readers[factor]}
    if name not in (None, *last) or not last:
        raise FullcondError(f"The model observes nothing, so name a node at its foot: {named(list(last) or ['none'])}.")
    variable = last[name] if name else max(last.values(), key=lambda each: each.size)
    replicates, panel = draws.elements(variable, np.flatnonzero(variable.owner >= 0))[0], canvas.single()
    panel.set_xlabel(plain(variable.name))
    if statistic is None:
        _ranges(panel, np.zeros(0), replicates)
    else:
        values = _of_each(statistic, replicates)
        panel.hist(finite(values), 30, range=window(values), color=SKY)
        panel.set_xlabel(_title(statistic, variable))
        without_y_axis(panel)
    return panel


def _of_each(statistic: Statistic, replicates: Floats) -> Floats:
    if not callable(statistic):
        raise FullcondError(f"`statistic` is a function of the observations, such as `np.max`, not {statistic!r}.")
    with np.errstate(all="ignore"):  # a vague prior's replicates may overflow
        if np.asarray(statistic(replicates[0])).ndim:
            raise FullcondError("`statistic` must give one number for all the observations, as `np.max` does.")
        return np.array([float(statistic(row)) for row in replicates]).clip(-_LARGEST, _LARGEST)


def _title(statistic: Statistic, variable: Variable) -> str:
    return plain(f"{getattr(statistic, '__name__', 'T').replace('<lambda>', 'T')}({variable.name})")


def _densities(panel: Axes, observed: Floats, replicates: Floats) -> None:
    (low, high), width = window(observed), bandwidth(observed)
    least, greatest = window(replicates[:, :: 1 + len(observed) // _ENOUGH])
    ends = min(low, max(least, 2 * low - high)), max(high, min(greatest, 2 * high - low))
    for row in _some(replicates):
        panel.plot(*curve(row, ends, width), color=SKY, linewidth=0.7, alpha=0.6, label="replicated")
    panel.plot(*curve(observed, ends), color=BLACK, linewidth=2, label="observed")
    without_y_axis(panel)


def _some(replicates: Floats) -> Floats:
    return replicates[:: max(1, len(replicates) // _CURVES)][:_CURVES]
