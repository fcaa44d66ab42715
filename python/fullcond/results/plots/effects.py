"""Conditional effects: the expected response against one column, with the other columns held at typical values."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from fullcond.arguments import probability
from fullcond.errors import FullcondError
from fullcond.indexing import Flags, Floats
from fullcond.results.new_data import Scenario
from fullcond.results.plots.canvas import COLOURS, GREY, LONGEST_ENTRY, Canvas, Panels, colour, plain
from fullcond.results.predictive.contrasts import Averages
from fullcond.results.predictive.covariates import Column, Covariates
from fullcond.results.predictive.expected import EFFECTS, Expectation
from fullcond.results.predictive.quadrature import evaluated

_DRAWS, _GRID, _MOST_POINTS, _MOST_LEVELS = 2000, 60, 3000, 60


def conditional_effects(
    canvas: Canvas,
    fitted: Expectation,
    x: str,
    by: str | None,
    at: Mapping[str, Any] | None,
    effects: str | None,
    prob: float,
    points: bool,
) -> Axes | Panels:
    """A curve, or an interval for each level of a factor, in a colour for each value of `by` or each category."""
    table = _table(fitted, effects, x, by, at)
    expectation, across, prob = table.expectation, table.predictor(x), probability("prob", prob)
    second = None if by is None else table.predictor(by)
    grid, levels, setting = _grid(table, across, second, table.settings(at))
    values = _expected(table, setting)
    values = values.reshape(len(values), len(levels), len(grid), -1)
    low, middle, high = np.quantile(values, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=0)

    has_categories = expectation.is_categorical
    names = [f"{by} {second.shown(level)}" if second else "" for level in levels]
    categories = [f"{expectation.name} {word}" for word in expectation.categories(values.shape[-1])]
    panels = canvas.grid(len(levels), size=(3.6, 3.4)) if has_categories and second else [canvas.single()]
    places = np.arange(len(grid)) if across.is_discrete else grid
    ends, xs = expectation.observed(), table.by_row(across, across.values)
    if across.is_discrete:
        xs = np.select([xs == value for value in grid], places.tolist(), np.nan)
    for level, category in product(range(len(levels)), range(values.shape[-1])):
        k, count = (category, values.shape[-1]) if has_categories else (level, len(levels))
        panel = panels[level if has_categories else 0]
        tint = colour(k) if count <= len(COLOURS) else to_hex(colormaps["viridis"](k / count))
        label = plain(categories[k] if has_categories else names[k], LONGEST_ENTRY)
        own = level, slice(None), category
        shift = 0.6 * ((k + 0.5) / count - 0.5) if across.is_discrete else 0  # so that intervals stand side by side
        if across.is_discrete:
            panel.vlines(places + shift, low[own], high[own], color=tint, linewidth=2)
            panel.plot(places + shift, middle[own], "o", color=tint, markeredgecolor="white", markersize=8, label=label)
        else:
            panel.fill_between(grid, low[own], high[own], color=tint, alpha=0.2, linewidth=0)
            panel.plot(grid, middle[own], color=tint, linewidth=2, label=label)
        if points and not has_categories:
            rows = np.flatnonzero(_nearest(table, second, levels, level))[:: 1 + len(xs) // _MOST_POINTS]
            jitter = np.random.default_rng(k).uniform(-0.15, 0.15, len(rows)) / count if across.is_discrete else 0
            scatter(panel, xs[rows] + shift + jitter, ends[:, rows], tint if second else GREY)
        if has_categories and second:
            panel.set_title(plain(names[level]), fontsize=10)
            panel.set_ylim(0, min(1.0, 1.05 * high.max()))
    for panel in panels:
        panel.set_xlabel(plain(x))
        if across.is_discrete:
            words = [plain(across.shown(value)) for value in grid]
            is_crowded = len(grid) * max(map(len, words)) > 80 / len(panels)
            panel.set_xticks(places, words, rotation=90 if is_crowded else 0)
            panel.set_xlim(-0.5, len(grid) - 0.5)
    panels[0].set_ylabel("probability" if has_categories else plain(expectation.title))
    if canvas.given is None:
        figure: Any = panels[0].figure
        figure.supxlabel(_caption(table, setting, [across, second], prob), fontsize=8, color=GREY, wrap=True)
    canvas.legend(panels)
    return panels[0] if len(panels) == 1 else np.array(panels, object)


def _table(
    fitted: Expectation, effects: str | None, x: str, by: str | None, at: Mapping[str, Any] | None
) -> Covariates:
    """The fitted rows, for a typical group unless other `effects` are asked for or a column of groups is named."""
    if effects is None and not fitted.has_groups:
        return Covariates(fitted)
    table = Covariates(Expectation(fitted.spec, fitted.draws, fitted.seed, fitted.name, effects or "zero"))
    columns = [*(table.predictor(name) for name in (x, by) if name is not None), *table.settings(at)]
    groups = [column.name for column in columns if column.array in table.expectation.spare]
    if groups and effects:
        raise FullcondError(
            f'With `effects="{effects}"`, the groups of `{groups[0]}` are all alike. Leave `effects` out.'
        )
    return Covariates(fitted) if groups else table


def _grid(
    table: Covariates, across: Column, second: Column | None, at: dict[Column, list[float]]
) -> tuple[Floats, Floats, dict[Column, Floats]]:
    """The values along the axis, those of the second column, and the columns' values in a row for each pair of them."""
    if table.expectation.distribution.value_rank:
        raise FullcondError(
            f"`{table.expectation.name}` is a vector in each row. Use `fit.contrast` or `fit.expected`."
        )
    if across is second:
        raise FullcondError(f"`{across.name}` is along the axis, so `by` must be another column.")
    count = _GRID if table.has_typical_row else _GRID // 4  # in which case each value takes a model of its own
    grid = np.array(at.pop(across)) if across in at else across.grid(count, not table.design)
    levels = np.zeros(1) if second is None else np.array(at.pop(second)) if second in at else _levels(second)
    if several := [column.name for column, values in at.items() if len(values) > 1]:
        raise FullcondError(f'`at` has several values of `{several[0]}`. Give one, or add `by="{several[0]}"`.')
    if len(levels) > len(COLOURS) or (across.is_discrete and len(grid) > _MOST_LEVELS):
        name = second.name if second and len(levels) > len(COLOURS) else across.name
        raise FullcondError(f'`{name}` has too many levels to tell apart. Choose some, as in `at={{"{name}": [...]}}`.')
    grid = grid if across.is_discrete else np.sort(grid)
    setting = {column: np.full(len(levels) * len(grid), values[0]) for column, values in at.items()}
    return grid, levels, setting | crossed(across, grid, second, levels)


def crossed(across: Column, grid: Floats, second: Column | None, levels: Floats) -> dict[Column, Floats]:
    """Two columns that run through the whole grid at each level in turn."""
    return {across: np.tile(grid, len(levels))} | ({second: np.repeat(levels, len(grid))} if second else {})


def scatter(panel: Axes, x: Floats, ends: Floats, tint: str) -> None:
    """The data. A censored value is a triangle at each of its limits, which points to where it lies."""
    (lower, upper), alpha = ends, 0.6 if len(x) < 500 else 0.2
    for y, rows, marker in ((lower, lower == upper, "o"), (lower, lower < upper, "^"), (upper, lower < upper, "v")):
        if rows.any():
            size = 14 if marker == "o" else 28
            panel.scatter(x[rows], y[rows], size, marker=marker, color=tint, alpha=alpha, lw=0, zorder=1.5)


def _levels(column: Column) -> Floats:
    """A factor's levels, or a number's few values, or else three of them: a low, a middle and a high one."""
    if column.is_factor or len(column.present) <= 4:
        return column.present
    return np.unique(np.nanquantile(column.values, [0.1, 0.5, 0.9], method="nearest"))


def _nearest(table: Covariates, column: Column | None, levels: Floats, level: int) -> Flags:
    """The observations that go with one curve: those of its level, or those nearest to its value."""
    if column is None:
        return np.ones(table.size, bool)
    distances = np.abs(table.by_row(column, column.values)[:, None] - levels)
    return np.asarray(distances[:, level] == (0 if column.is_factor else distances.min(axis=1)))


def _expected(table: Covariates, setting: dict[Column, Floats]) -> Floats:
    """The expected response as (draw, row of the setting, category): in a typical row, or else averaged over all."""
    draws, seed = table.expectation.draws.at_most(_DRAWS), table.expectation.seed
    if not table.has_typical_row:
        places = [dict(zip(setting, row, strict=True)) for row in zip(*setting.values(), strict=True)]
        return np.concatenate(np.stack(Averages(table, draws, []).of(places), axis=2))
    for column in setting:
        if len(table.axes(column)) != 1 and not ((index := table.grouping(column)) and table.axes(table.column(index))):
            raise FullcondError(f"`{column.name}` is not a column of the rows or of their groups. Use `fit.contrast`.")

    def evaluate(scenario: Scenario) -> Floats:
        integrand = table.expectation.integrand(scenario, share=True)
        values = np.concatenate(evaluated(draws, [integrand], seed)[0])
        return values.reshape(len(values), integrand.shape[0], -1)

    return table.on_grid(setting, evaluate)


def _caption(table: Covariates, setting: dict[Column, Floats], varied: list[Column | None], prob: float) -> str:
    expectation, typical = table.expectation, table.typical(1, setting).arrays if table.has_typical_row else {}
    held = {column: values[0] for column, values in setting.items() if column not in varied}
    unheld = {*table.spare, *(column.array for column in setting), *map(table.grouping, setting)}
    for name in table.predictors:
        if name in typical and typical[name].ndim == 1 and name not in unheld:
            held[table.column(name)] = float(f"{typical[name][0]:.4g}")
    words = f"Median and {prob:.0%} interval{'' if table.has_typical_row else ' of the average over the rows'}"
    if expectation.has_groups:
        words += f", {EFFECTS[expectation.effects]}"
    shown = [plain(f"{column.name} = {column.shown(value)}") for column, value in held.items()]
    return f"{words}, at {', '.join(shown if len(shown) <= 6 else [*shown[:6], '...'])}" if held else words
