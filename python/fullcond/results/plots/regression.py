"""The fitted line against one column of the data: the model's predictions for a grid of new rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fullcond.data import Data
from fullcond.dataflow.tables import Floats
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Binomial, Categorical, Truncated
from fullcond.engine.draws import Draws
from fullcond.errors import FullcondError, did_you_mean
from fullcond.expr.formula import Ref
from fullcond.graph.graph import Graph
from fullcond.graph.names import elements_of
from fullcond.graph.relations import Factor, Role, Variable
from fullcond.results.finding import named
from fullcond.results.labels import references
from fullcond.results.parts import BLOCK
from fullcond.results.plates import columns_along, plates_of
from fullcond.results.plots.canvas import (
    BLACK,
    BLUE,
    COLOURS,
    GREY,
    SKY,
    Canvas,
    colour,
    finite,
    plain,
)
from fullcond.results.prediction import Forecast

_DRAWS, _GRID, _MOST_GROUPS, _MOST_POINTS, _MOST_COLUMNS = 1000, 30, 100, 5000, 30


@dataclass(frozen=True)
class _Rows:
    """The observations of a response, and the data beside them."""

    graph: Graph
    response: Variable
    factor: Factor
    columns: list[str]
    indices: list[str]  # the columns that say which group a row is in

    @staticmethod
    def of(graph: Graph, variable: Variable) -> _Rows:
        factor = next(f for f in graph.with_role(Role.OBSERVED) if f.variable is variable)
        if (
            len(variable.shape) != 1
            or factor.event
            or not factor.loops
            or isinstance(factor.distribution, Truncated | Categorical)
        ):
            raise FullcondError(
                f"A regression plot needs a vector of observations that each have a mean, unlike `{variable.name}`."
            )
        columns = [name for name in columns_along(graph, plates_of(factor)[0]) if name != variable.name]
        used = references(expr for relation in graph.relations for expr in relation.formulas)
        indices = {inner.head.name for ref in used for inner in references(ref.parts) if isinstance(inner, Ref)}
        return _Rows(graph, variable, factor, columns, [name for name in columns if name in indices])

    @property
    def observed(self) -> Floats:
        return np.asarray(self.response.values / _trials(self.graph, self.response))

    @property
    def title(self) -> str:
        return plain(self.response.name) + ", as a proportion" * isinstance(self.factor.distribution, Binomial)

    def column(self, name: str) -> tuple[str, Any]:
        """The array that a name such as `x` or `X[,2]` is in, and where."""
        found = elements_of(self.graph, name) if str(name).partition("[")[0] in self.columns else None
        if found is None or found.numbers.shape != self.response.shape:
            raise FullcondError(
                f"`{name}` is not a column of data beside `{self.response.name}`.{did_you_mean(name, self.columns)}"
                + (
                    f" The model has {named(self.columns)}; name one column of a matrix as in `X[,2]`."
                    if self.columns
                    else ""
                )
            )
        return found.variable.name, (
            slice(None),
            *(at[0] for at in np.unravel_index(found.numbers, found.variable.shape)[1:]),
        )

    def typical(self, name: str, count: int) -> Floats:
        """So many copies of a column's median, which is a value that it really takes; for groups, the commonest."""
        values = self.graph.data.arrays[name]
        if name in self.indices and values.ndim == 1:
            return np.full(count, float(np.bincount(finite(values).astype(int)).argmax()))
        return np.repeat(np.nanquantile(values, 0.5, axis=0, method="lower")[None], count, axis=0)


def regression(
    canvas: Canvas,
    model: Any,
    draws: Draws,
    variable: Variable,
    x: str | None,
    by: str | None,
    groups: Sequence[Any] | None,
    seed: int,
) -> Axes:
    rows, few = _Rows.of(draws.graph, variable), draws.at_most(_DRAWS)
    arrays = draws.graph.data.arrays
    x = x or _first_covariate(rows)
    if x is None:
        return _by_observation(canvas, model, few, rows, seed)
    x_name, x_slot = rows.column(x)
    by = by or next((name for name in rows.indices if name != x_name and arrays[name].ndim == 1), None)
    by_name, by_slot = rows.column(by) if by else (None, None)
    xs, group_of = arrays[x_name][x_slot], arrays[by_name][by_slot] if by_name else np.zeros(variable.size)
    words = draws.graph.data.labels.get(by_name or "", ())
    levels = _levels(group_of, words, groups)

    is_whole = x_name in rows.indices or len(np.unique(xs)) <= 2
    grid = np.unique(finite(xs)) if is_whole else np.linspace(np.nanmin(xs), np.nanmax(xs), _GRID)
    grid = np.unique(grid.round()) if (finite(xs) % 1 == 0).all() else grid  # the model may need whole numbers
    new = {name: rows.typical(name, len(levels) * len(grid)) for name in rows.columns}
    new[x_name][x_slot] = np.tile(grid, len(levels))
    if by_name:
        new[by_name][by_slot] = np.repeat(levels, len(grid))
    _keep_products(arrays, new)
    forecast = Forecast.of(model, Data(new))
    means, replicates = (v.reshape(-1, len(levels), len(grid)) for v in _fitted(few, forecast, variable.name, seed))

    panel, is_few = canvas.single(), len(levels) < len(COLOURS)
    shown = np.flatnonzero(np.isin(group_of, levels))[:: 1 + variable.size // _MOST_POINTS]
    jitter = np.random.default_rng(0).uniform(-0.03, 0.03, len(shown)) * np.ptp(grid) / max(len(grid) - 1, 1) * is_whole
    tints = [colour(k) for k in np.searchsorted(levels, group_of[shown])] if is_few and by_name else GREY
    panel.scatter(
        xs[shown] + jitter,
        rows.observed[shown],
        s=14,
        zorder=1.5,
        c=tints,
        alpha=0.85 if len(shown) < 300 else 0.3,
        linewidths=0,
    )
    if not is_few:
        panel.plot(grid, means.mean(axis=0).T, color=GREY, linewidth=0.5, alpha=0.6, label=plain(f"each {by}"))
    if len(levels) == 1 or not is_few:
        _band(panel, grid, replicates.reshape(-1, len(grid)), SKY, 0.18, "95% of new data")
        _band(panel, grid, means.mean(axis=1), BLUE, 0.35, "95% interval" if is_few else "95% for their average")
        panel.plot(
            grid, means.mean(axis=(0, 1)), color=BLUE, linewidth=2, label="fitted" if is_few else "their average"
        )
    else:
        for k, level in enumerate(levels):
            _band(panel, grid, means[:, k], colour(k), 0.2, None)
            panel.plot(
                grid,
                means[:, k].mean(axis=0),
                color=colour(k),
                label=plain(f"{by} {words[int(level) - 1] if words else f'{level:g}'}"),
            )
    if is_whole and len(grid) <= 20:
        x_words = draws.graph.data.labels.get(x_name)
        panel.set_xticks(grid, [plain(x_words[int(value) - 1]) if x_words else f"{value:g}" for value in grid])
    panel.set(xlabel=plain(x), ylabel=rows.title)
    canvas.legend([panel])
    return panel


def _keep_products(old: Mapping[str, Floats], new: dict[str, Floats]) -> None:
    """A column that is the product of two others in the data, as a square or an interaction is, stays so."""
    names = [name for name, values in new.items() if values.ndim <= 2]
    before, after = ([c for n in names for c in table[n].reshape(len(table[n]), -1).T] for table in (old, new))
    before, after = before[:_MOST_COLUMNS], after[:_MOST_COLUMNS]
    varying = [k for k, column in enumerate(before) if np.ptp(column) > 0]
    for k in varying:
        for first, second in combinations_with_replacement([m for m in varying if m != k], 2):
            if all(
                np.allclose(before[k][:end], before[first][:end] * before[second][:end], atol=0) for end in (20, None)
            ):
                after[k][:] = after[first] * after[second]
                break


def _first_covariate(rows: _Rows) -> str | None:
    """Never the number of trials. What the distribution reads itself, such as a known standard error, comes last."""
    prior = rows.factor.distribution
    trials = {ref.head.name for ref in references([prior.n])} if isinstance(prior, Binomial) else set()
    direct = {ref.head.name for ref in references(rows.factor.formulas)}
    for name in sorted(rows.columns, key=lambda name: name in direct):
        values = rows.graph.data.arrays[name]
        if values.ndim <= 2 and name not in rows.indices and name not in trials:
            for k, column in enumerate(values.reshape(len(values), -1).T):
                if len(np.unique(finite(column))) > 1:
                    return name if values.ndim == 1 else f"{name}[,{k + 1}]"
    return None


def _levels(group_of: Floats, words: Sequence[str], groups: Sequence[Any] | None) -> Floats:
    present = np.unique(finite(group_of))
    if groups is None:
        return present[:: -(-len(present) // _MOST_GROUPS)]
    codes = [words.index(g) + 1 if g in words else g for g in ([groups] if np.ndim(groups) == 0 else groups)]
    if not codes or any(code not in present.tolist() for code in codes):
        raise FullcondError(f"`groups` takes the numbers or labels of groups in the data, and {groups!r} has others.")
    return np.unique(np.array(codes, float))


def _fitted(draws: Draws, forecast: Forecast, name: str, seed: int) -> list[Floats]:
    """The centre of each observation's distribution, and a draw from it."""
    variable = forecast.graph.variables[name]
    factors = [factor for factor in forecast.graph.factors if factor.variable is variable]
    centres = [(f.elements, forecast.lowering.scalar(f.distribution.centre, f.rows)) for f in factors]
    means = Vector.placed(variable.size, centres) + np.where(variable.owner < 0, np.nan, 0)
    both = Vector.joined([means, forecast.elements(variable, np.arange(variable.size))])
    values = draws.evaluate(both, seed).reshape(-1, len(both))
    return [half / _trials(forecast.graph, variable) for half in np.split(values, 2, axis=1)]


def _trials(graph: Graph, variable: Variable) -> Floats:
    """What to divide each element by, so that binomial counts out of different numbers can share a line."""
    trials = np.ones(variable.size)
    for factor in graph.factors:
        if factor.variable is variable and isinstance(factor.distribution, Binomial):
            known = graph.lowering.constant(factor.distribution.n, factor.rows)
            trials[factor.elements] = 1 if known is None else np.where(known > 0, known, np.nan)
    return trials


def _band(panel: Axes, x: Floats, values: Floats, tint: str, alpha: float, label: str | None) -> None:
    low, high = np.quantile(values, [0.025, 0.975], axis=0)
    panel.fill_between(x, low, high, color=tint, alpha=alpha, linewidth=0, label=label)


def _by_observation(canvas: Canvas, model: Any, draws: Draws, rows: _Rows, seed: int) -> Axes:
    """With no covariate, as for a series, the line runs over the observations in their order."""
    variable, panel = rows.response, canvas.single()
    means, replicates = _fitted(
        draws.at_most(max(100, BLOCK // variable.size)), Forecast.of(model, None), variable.name, seed
    )
    x = np.arange(1.0, variable.size + 1)
    _band(panel, x, replicates, SKY, 0.18, "95% of new data")
    _band(panel, x, means, BLUE, 0.35, "95% interval")
    panel.plot(x, means.mean(axis=0), color=BLUE, linewidth=2, label="fitted")
    panel.plot(x, rows.observed, "o", color=BLACK, markersize=3, label="observed")
    panel.locator_params(axis="x", integer=True)
    panel.set(xlabel="observation", ylabel=rows.title)
    canvas.legend([panel])
    return panel
