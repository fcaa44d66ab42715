"""The fitted line against one column of the data, with its bands."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes

from fullcond.errors import FullcondError
from fullcond.graph.relations import Variable
from fullcond.indexing import Floats
from fullcond.results.new_data import FittedModel
from fullcond.results.parts import BLOCK
from fullcond.results.plots.canvas import BLACK, BLUE, COLOURS, GREY, SKY, Canvas, colour, finite, plain
from fullcond.results.plots.fitted import Column, NewRows, RegressionData, first_covariate, fitted
from fullcond.results.predictive.effects import effects_of, varying_effects
from fullcond.results.predictive.forecast import Forecast
from fullcond.run.draws import Draws
from fullcond.spec import ModelSpec

_DRAWS, _GRID, _MOST_GROUPS, _MOST_POINTS = 1000, 30, 100, 5000


def regression(
    canvas: Canvas,
    spec: ModelSpec,
    draws: Draws,
    variable: Variable,
    x: str | None,
    by: str | None,
    groups: Sequence[str | float] | None,
    seed: int,
) -> Axes:
    """Draw the data, a line for each group of `by`, and the bands of the population's line and of new data."""
    rows, few = RegressionData.of(FittedModel(spec), variable), draws.at_most(_DRAWS)
    arrays = draws.graph.data.arrays
    if rows.model.dimensions.of[variable.name, 0].is_series:
        if by or groups is not None:
            raise FullcondError(f"`{variable.name}` is a series, which has one line. Leave out `by` and `groups`.")
        return _by_observation(canvas, spec, few, rows, seed, rows.column(x) if x else None)
    x = x or first_covariate(rows)
    # A column that says which node a row defines, as in `theta[school[j]] ~`, cannot be repeated along a grid.
    defining = {symbol.name for relation in draws.graph.relations for symbol in relation.target.symbols}
    if x is None or not defining.isdisjoint(rows.indices):
        return _by_observation(canvas, spec, few, rows, seed, rows.column(x) if x else None)
    across = rows.column(x)
    by = by or next((name for name in rows.indices if name != across.name and arrays[name].ndim == 1), None)
    grouping = rows.column(by) if by else None
    x_name, by_name = across.name, grouping.name if grouping else None
    xs, group_of = across.values, grouping.values if grouping else np.zeros(variable.size)
    words = grouping.labels if grouping else ()
    levels = _levels(group_of, words, groups)

    is_whole = across.is_factor or len(np.unique(xs)) <= 2
    grid = np.unique(finite(xs)) if is_whole else np.linspace(np.nanmin(xs), np.nanmax(xs), _GRID)
    grid = np.unique(grid.round()) if (finite(xs) % 1 == 0).all() else grid  # the model may need whole numbers
    settings = [(across, np.tile(grid, len(levels)))]
    if grouping:
        settings.append((grouping, np.repeat(levels, len(grid))))
    on_grid = NewRows(rows, rows.new_rows(settings))

    def curves(*, fresh: Collection[str] = (), centred: Collection[str] = ()) -> Floats:
        """The fitted means and new observations, as (2, draw, level, point)."""
        return on_grid.fitted(few, seed, fresh=fresh, centred=centred).reshape(2, -1, len(levels), len(grid))

    # Varying effects that the plot does not show are at their population's centre for a line, and drawn for new data.
    varying = varying_effects(rows.model) - effects_of(rows.model, x_name)
    unshown = varying - effects_of(rows.model, by_name)
    means = curves(centred=unshown)[0]
    has_population = groups is None and varying != unshown

    panel, is_few = canvas.single(), len(levels) < len(COLOURS)
    shown = np.flatnonzero(np.isin(group_of, levels))[:: 1 + variable.size // _MOST_POINTS]
    spacing = np.ptp(grid) / max(len(grid) - 1, 1) if is_whole else 0
    jittered = xs[shown] + spacing * np.random.default_rng(0).uniform(-0.03, 0.03, len(shown))
    tints = [colour(k) for k in np.searchsorted(levels, group_of[shown])] if is_few and by_name else GREY
    alpha = 0.85 if len(shown) < 300 else 0.3
    panel.scatter(jittered, rows.observed[shown], s=14, zorder=1.5, c=tints, alpha=alpha, linewidths=0)
    if not is_few:
        panel.plot(grid, means.mean(axis=0).T, color=GREY, linewidth=0.5, alpha=0.6, label=plain(f"each {by}"))
    elif len(levels) > 1:
        for k, level in enumerate(levels):
            label = plain(f"{by} {words[int(level) - 1] if words else f'{level:g}'}")
            panel.plot(grid, means[:, k].mean(axis=0), color=colour(k), label=label)
            if not has_population:
                _band(panel, grid, means[:, k], colour(k), 0.2, None)
    if has_population or len(levels) == 1 or not is_few:
        effects = varying if has_population else unshown
        line = (curves(centred=varying)[0] if has_population else means).mean(axis=1)
        if has_population:
            line_label, band_label = "population line", f"95% for the average {by}"
        elif is_few:
            line_label, band_label = "fitted", "95% interval"
        else:
            line_label, band_label = "their average", "95% for their average"
        outer, inner, tint = (GREY, GREY, BLACK) if is_few and len(levels) > 1 else (SKY, BLUE, BLUE)
        _band(panel, grid, curves(fresh=effects)[1].reshape(-1, len(grid)), outer, 0.18, "95% of new data")
        _band(panel, grid, line, inner, 0.35, plain(band_label))
        panel.plot(grid, line.mean(axis=0), color=tint, linewidth=2, label=line_label)
    if is_whole and len(grid) <= 20:
        x_words = across.labels
        panel.set_xticks(grid, [plain(x_words[int(value) - 1]) if x_words else f"{value:g}" for value in grid])
    panel.set(xlabel=plain(x), ylabel=rows.title)
    canvas.legend([panel])
    return panel


def _levels(group_of: Floats, words: Sequence[str], groups: Sequence[str | float] | None) -> Floats:
    """The codes of the groups to draw: those asked for, or else all, thinned if they are many."""
    present = np.unique(finite(group_of))
    if groups is None:
        return present[:: math.ceil(len(present) / _MOST_GROUPS)]
    codes = [words.index(g) + 1 if g in words else g for g in ([groups] if np.ndim(groups) == 0 else groups)]
    if not codes or any(code not in present.tolist() for code in codes):
        raise FullcondError(f"`groups` takes the numbers or labels of groups in the data, and {groups!r} has others.")
    return np.unique(np.array(codes, float))


def _band(panel: Axes, x: Floats, values: Floats, tint: str, alpha: float, label: str | None) -> None:
    low, high = np.quantile(values, [0.025, 0.975], axis=0)
    panel.fill_between(x, low, high, color=tint, alpha=alpha, linewidth=0, label=label)


def _by_observation(
    canvas: Canvas, spec: ModelSpec, draws: Draws, rows: RegressionData, seed: int, across: Column | None = None
) -> Axes:
    """With no covariate, or for a series, the line runs through each observation's own fitted value."""
    variable, panel = rows.response, canvas.single()
    few = draws.at_most(max(100, BLOCK // variable.size))
    means, replicates = fitted(few, Forecast.of(spec, None), variable.name, variable.size, seed)
    x = across.values if across else np.arange(1.0, variable.size + 1)
    order = np.argsort(x, kind="stable")
    x, means, replicates = x[order], means[:, order], replicates[:, order]
    _band(panel, x, replicates, SKY, 0.18, "95% of new data")
    _band(panel, x, means, BLUE, 0.35, "95% interval")
    panel.plot(x, means.mean(axis=0), color=BLUE, linewidth=2, label="fitted")
    panel.plot(x, rows.observed[order], "o", color=BLACK, markersize=3, label="observed")
    panel.locator_params(axis="x", integer=across is None)
    panel.set(xlabel=plain(across.name) if across else "observation", ylabel=rows.title)
    canvas.legend([panel])
    return panel
