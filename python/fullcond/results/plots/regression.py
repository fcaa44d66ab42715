"""The fitted line against one column of the data, with its bands."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import partial
from itertools import count

import numpy as np
from matplotlib.axes import Axes

from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.indexing import Floats
from fullcond.results.labels import references
from fullcond.results.new_data import Scenario, on_own_data
from fullcond.results.parts import BLOCK
from fullcond.results.plots.canvas import BLACK, BLUE, COLOURS, GREY, LONGEST_ENTRY, SKY, Canvas, colour, plain
from fullcond.results.plots.effects import crossed, scatter
from fullcond.results.predictive.covariates import Column, Covariates
from fullcond.results.predictive.effects import effects_of, varying_effects
from fullcond.results.predictive.expected import Expectation, words_in
from fullcond.results.predictive.forecast import Forecast, at_centre
from fullcond.run.draws import Draws

_DRAWS, _FEWEST_DRAWS, _GRID, _MOST_GROUPS, _MOST_POINTS = 1000, 100, 30, 100, 5000
_MOST_CURVES = 20_000  # draws times groups, where the groups are pooled or only their means are shown
_median = partial(np.quantile, q=0.5, method="lower")  # a value that the column really takes


def regression(
    canvas: Canvas, expectation: Expectation, x: str | None, by: str | None, groups: Sequence[str | float] | None
) -> Axes:
    """Draw the data, a line for each group of `by`, and the bands of the population's line and of new data."""
    model, name = expectation.model, expectation.name
    factor = expectation.statements(model.graph)[0]
    if len(factor.variable.shape) != 1 or not factor.loops or factor.event or expectation.is_categorical:
        remedy = "" if factor.event else " Use `plot.conditional_effects`."
        raise FullcondError(
            f"A regression plot needs a vector of observations that each have a mean, unlike `{name}`.{remedy}"
        )
    table = _table(expectation, x, by)
    if not table.has_typical_row:
        if by or groups is not None:
            raise FullcondError(f"`{name}` is a series, which has one line. Leave out `by` and `groups`.")
        return _by_observation(canvas, table, x)
    x, indices = x or _first_covariate(table), _groupings(table)
    # A column that says which node a row defines, as in `theta[school[j]] ~`, cannot be repeated along a grid.
    defining = {symbol.name for relation in model.graph.relations for symbol in relation.target.symbols}
    if x is None or not defining.isdisjoint(indices):
        return _by_observation(canvas, table, x)
    by = by or next((other for other in indices if other != x), None)
    across, grouping = _column(table, x), _column(table, by) if by else None
    return _lines(canvas, table, across, grouping, groups)


def _lines(
    canvas: Canvas, table: Covariates, across: Column, grouping: Column | None, groups: Sequence[str | float] | None
) -> Axes:
    """The lines along a grid of values of one column, for typical values of the others."""
    expectation, by = table.expectation, grouping.name if grouping else None
    grid, levels = across.grid(_GRID, not table.design), _levels(grouping, groups)
    is_few, draws = len(levels) < len(COLOURS), expectation.draws.at_most(_DRAWS)
    some = draws.at_most(_MOST_CURVES // len(levels))

    def curves(draws: Draws, fresh: Collection[str] | None = None, centred: Collection[str] = ()) -> Floats:
        """What `_fitted` gives on the grid, as (draw, level, point)."""
        seeds, setting = count(expectation.seed), crossed(across, grid, grouping, levels)
        values = table.on_grid(
            setting, lambda rows: _fitted(expectation, draws, rows, next(seeds), fresh, centred), _median
        )
        return values.reshape(-1, len(levels), len(grid))

    # Varying effects that the plot does not show are at their population's centre for a line, and drawn for new data.
    varying = varying_effects(table.model) - _effects_of(table, across.name)
    unshown = varying - _effects_of(table, by)
    has_population = groups is None and varying != unshown
    means, panel = curves(some if has_population else draws, centred=unshown), canvas.single()

    jitter = 0.03 * np.ptp(grid) / max(len(grid) - 1, 1) if across.is_discrete else 0
    xs = across.values + np.random.default_rng(0).uniform(-jitter, jitter, table.size)
    ends, group_of = expectation.observed(), grouping.values if grouping else np.zeros(table.size)
    for k, own in enumerate(levels if is_few else [levels]):
        rows = np.flatnonzero(np.isin(group_of, own))[:: 1 + table.size // _MOST_POINTS]
        scatter(panel, xs[rows], ends[:, rows], colour(k) if is_few and by else GREY)
    if not is_few:
        panel.plot(grid, means.mean(axis=0).T, color=GREY, linewidth=0.5, alpha=0.6, label=plain(f"each {by}"))
    elif grouping and len(levels) > 1:
        for k, level in enumerate(levels):
            label = plain(f"{by} {grouping.shown(level)}", LONGEST_ENTRY)
            panel.plot(grid, means[:, k].mean(axis=0), color=colour(k), label=label)
            if not has_population:
                _band(panel, grid, means[:, k], colour(k), 0.2, None)
    if has_population or len(levels) == 1 or not is_few:
        effects = varying if has_population else unshown
        line = (curves(draws, centred=varying) if has_population else means).mean(axis=1)
        if has_population:
            line_label, band_label = "population line", f"95% for the average {by}"
        elif is_few:
            line_label, band_label = "fitted", "95% interval"
        else:
            line_label, band_label = "their average", "95% for their average"
        outer, inner, tint = (GREY, GREY, BLACK) if is_few and len(levels) > 1 else (SKY, BLUE, BLUE)
        _band(panel, grid, curves(some, fresh=effects).reshape(-1, len(grid)), outer, 0.18, "95% of new data")
        _band(panel, grid, line, inner, 0.35, plain(band_label))
        panel.plot(grid, line.mean(axis=0), color=tint, linewidth=2, label=line_label)
    if across.is_discrete and len(grid) <= 20:
        panel.set_xticks(grid, [plain(across.shown(value)) for value in grid])
    return _labelled(canvas, panel, across.name, expectation)


def _table(expectation: Expectation, *names: str | None) -> Covariates:
    """A formula's own columns, unless the plot names an array that it made, such as `log.x`, or the fit lacks them."""
    data = expectation.model.data
    if data.design and data.original:
        made = data.arrays.keys() - data.original.arrays.keys() - data.original.unreadable.keys()
        return Covariates(expectation, as_arrays=any(str(name).partition("[")[0] in made for name in names))
    table = Covariates(expectation, as_arrays=True)
    if data.design:
        x = names[0] or _first_covariate(table)
        terms = [*data.design.names, *(smooth.label for smooth in data.design.smooths)]
        if behind := [term for term in terms if term != x and ":" not in term and x in words_in(term)]:
            raise FullcondError(
                f"`{behind[0]}` cannot follow `{x}`, since this fit was saved without the formula's table. "
                "Use `fit.predict` on a grid of rows, or fit the model again."
            )
    return table


def _column(table: Covariates, name: str) -> Column:
    column = table.predictor(name)
    if table.axes(column) != [0]:
        raise FullcondError(
            f"`{name}` is not a column of data beside `{table.expectation.name}`. Use `plot.conditional_effects`."
        )
    return column


def _beside(table: Covariates) -> list[str]:
    """The predictors that run along the response's rows."""
    if table.design:
        return table.predictors
    rows = table.model.dimensions.of[table.expectation.name, 0]
    return [name for name, axis in rows.axes if axis == 0 and name in table.predictors]


def _groupings(table: Covariates) -> list[str]:
    """The columns that say which group a row is in."""
    if table.design:
        return [term.group for term in table.design.varying if term.group in table.predictors]
    return [name for name in _beside(table) if name in table.factors and table.data.arrays[name].ndim == 1]


def _effects_of(table: Covariates, name: str | None) -> set[str]:
    indices = {term.group: term.index for term in table.design.varying} if table.design else {}
    return effects_of(table.model, indices.get(name or "", name))


def _first_covariate(table: Covariates) -> str | None:
    """The default x: the first column that varies, and is neither a group nor a number of trials.

    Factors come after numbers, and so do columns that the distribution reads itself, such as a known standard error.
    """
    expectation, arrays = table.expectation, table.data.arrays
    direct = {ref.head.name for ref in references(expectation.statements(table.graph)[0].formulas)}
    groups = words_in(*(term.group for term in table.design.varying)) if table.design else table.factors
    names = [name for name in _beside(table) if name not in groups and name in arrays and arrays[name].ndim <= 2]
    for name in sorted(names, key=lambda name: name in {*direct, *table.factors, *table.data.labels}):
        if not np.array_equal(arrays[name], expectation.trials(table.graph)):
            for each in [f"{name}[,{k + 1}]" for k in range(arrays[name][0].size)] if arrays[name].ndim > 1 else [name]:
                if len(table.column(each).present) > 1:
                    return each
    return None


def _levels(grouping: Column | None, groups: Sequence[str | float] | None) -> Floats:
    """The codes of the groups to draw: those asked for, or else all, thinned if they are many."""
    present = grouping.present if grouping else np.zeros(1)
    if groups is None:
        return present[:: math.ceil(len(present) / _MOST_GROUPS)]
    known: dict[object, float] = {code: code for code in present.tolist()}
    known |= {grouping.shown(code): code for code in present.tolist()} if grouping else {}
    given = [groups] if np.ndim(groups) == 0 else list(groups)
    if not given or any(each not in known for each in given):
        raise FullcondError(f"`groups` takes the numbers or labels of groups in the data, and {groups!r} has others.")
    return np.unique([known[each] for each in given])


def _fitted(
    expectation: Expectation,
    draws: Draws,
    scenario: Scenario,
    seed: int,
    fresh: Collection[str] | None = None,
    centred: Collection[str] = (),
) -> Floats:
    """The centre of each observation's distribution, as (draw, row); or new observations, with these `fresh` nodes."""
    forecast = Forecast.on(draws.graph, scenario, fresh or (), dict.fromkeys(centred, at_centre))
    variable, factors = forecast.graph.variables[expectation.name], expectation.statements(forecast.graph)
    if fresh is None:
        centres = [(f.elements, forecast.lowering.scalar(f.distribution.centre, f.rows)) for f in factors]
        vector = forecast.checked(Vector.placed(variable.size, centres) + np.where(variable.owner < 0, np.nan, 0))
    else:
        vector = forecast.elements(variable, np.arange(variable.size))
    return np.asarray(draws.evaluate(vector, seed).reshape(-1, variable.size) / expectation.trials(forecast.graph))


def _band(panel: Axes, x: Floats, values: Floats, tint: str, alpha: float, label: str | None) -> None:
    low, high = np.quantile(values, [0.025, 0.975], axis=0)
    panel.fill_between(x, low, high, color=tint, alpha=alpha, linewidth=0, label=label)


def _by_observation(canvas: Canvas, table: Covariates, x: str | None) -> Axes:
    """With no covariate, or for a series, the line runs through each observation's own fitted value."""
    xs = _column(table, x).values if x else np.arange(1.0, table.size + 1)
    expectation, order, panel = table.expectation, np.argsort(xs, kind="stable"), canvas.single()
    draws = expectation.draws.at_most(min(max(_FEWEST_DRAWS, BLOCK // table.size), _DRAWS))
    fitted = partial(_fitted, expectation, draws, on_own_data(draws.graph), expectation.seed)
    means, replicates = fitted()[:, order], fitted(fresh=())[:, order]
    _band(panel, xs[order], replicates, SKY, 0.18, "95% of new data")
    _band(panel, xs[order], means, BLUE, 0.35, "95% interval")
    panel.plot(xs[order], means.mean(axis=0), color=BLUE, linewidth=2, label="fitted")
    scatter(panel, xs, expectation.observed(), BLACK)
    panel.locator_params(axis="x", integer=x is None)
    return _labelled(canvas, panel, x or "observation", expectation)


def _labelled(canvas: Canvas, panel: Axes, x: str, expectation: Expectation) -> Axes:
    panel.set(xlabel=plain(x), ylabel=plain(expectation.name) + (", as a proportion" if expectation.is_share else ""))
    canvas.legend([panel])
    return panel
