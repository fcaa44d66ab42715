"""The numbers behind a regression plot: the observations, and the model's predictions for a grid of new rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fullcond.data import Data
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Binomial, Categorical, Truncated
from fullcond.errors import DataError, FullcondError, did_you_mean
from fullcond.graph.graph import Graph
from fullcond.graph.names import elements_of
from fullcond.graph.relations import Factor, Role, Variable
from fullcond.indexing import Floats, Integers
from fullcond.results.findings import named
from fullcond.results.labels import references
from fullcond.results.new_data import FittedModel, Scenario, on_arrays
from fullcond.results.plots.canvas import finite, plain
from fullcond.results.plots.columns import FormulaColumns, refuse_terms_left_behind
from fullcond.results.predictive.covariates import keep_products
from fullcond.results.predictive.effects import index_columns
from fullcond.results.predictive.forecast import Forecast, at_centre
from fullcond.run.draws import Draws


@dataclass(frozen=True)
class Column:
    """One column of data beside the response."""

    name: str  # of its array, or of a formula's column
    slot: (
        tuple[slice | int, ...] | None
    )  # where it is in that array; None for a formula's column, from which arrays are made
    values: Floats
    labels: tuple[str, ...]
    is_factor: bool


@dataclass(frozen=True)
class RegressionData:
    """The observations of a response, and the data beside them."""

    model: FittedModel
    response: Variable
    factor: Factor
    columns: list[str]
    indices: list[str]  # the columns that say which group a row is in
    formula: FormulaColumns | None

    @staticmethod
    def of(model: FittedModel, variable: Variable) -> RegressionData:
        """Find the columns that run along the response's rows, and that the likelihood reads."""
        graph, reads = model.graph, model.reads
        factor = next((f for f in graph.with_role(Role.OBSERVED) if f.variable is variable), None)
        is_vector = factor and len(variable.shape) == 1 and factor.loops and not factor.event
        if factor is None or not is_vector or isinstance(factor.distribution, Truncated | Categorical):
            raise FullcondError(
                f"A regression plot needs a vector of observations that each have a mean, unlike `{variable.name}`."
            )
        read = reads.ancestors(reads.parents(model.responses)) & model.inputs
        read -= {variable.name, *(reads.sources([variable.name]) - reads.sources(reads.parents([variable.name])))}
        columns = [name for name, axis in model.dimensions.of[variable.name, 0].axes if axis == 0 and name in read]
        groupings = [name for name in columns if name in index_columns(model)]
        return RegressionData(model, variable, factor, columns, groupings, FormulaColumns.of(model))

    @property
    def graph(self) -> Graph:
        return self.model.graph

    @property
    def observed(self) -> Floats:
        return np.asarray(self.response.values / _trials(self.graph, self.response))

    @property
    def title(self) -> str:
        name = plain(self.response.name)
        return f"{name}, as a proportion" if isinstance(self.factor.distribution, Binomial) else name

    def column(self, name: str) -> Column:
        """The column that a name such as `x` or `X[,2]` stands for."""
        if self.formula and name in self.formula.table.arrays and name not in {*self.indices, self.response.name}:
            table = self.formula.table
            return Column(name, None, table.arrays[name], table.labels.get(name, ()), self.formula.is_factor(name))
        found = elements_of(self.graph, name) if str(name).partition("[")[0] in self.columns else None
        if found is None or found.numbers.shape != self.response.shape:
            message = f"`{name}` is not a column of data beside `{self.response.name}`."
            message += did_you_mean(name, self.columns)
            if self.columns:
                message += f" The model has {named(self.columns)}; name one column of a matrix as in `X[,2]`."
            raise FullcondError(message)
        array, data = found.variable.name, self.graph.data
        slot = (slice(None), *(at[0] for at in np.unravel_index(found.numbers, found.variable.shape)[1:]))
        return Column(array, slot, data.arrays[array][slot], data.labels.get(array, ()), array in self.indices)

    def new_rows(self, settings: Sequence[tuple[Column, Floats]]) -> dict[str, Floats]:
        """Arrays for rows that have these values in these columns, and typical values in the others."""
        across, count = settings[0][0], len(settings[0][1])
        new = {name: self.typical(name, count) for name in self.columns}
        in_table = {column.name: values for column, values in settings if column.slot is None}
        if self.formula and in_table:
            made = self.formula.arrays_at(in_table, count)
            new |= {name: values for name, values in (in_table | made).items() if name in new}
        for column, values in settings:
            if column.slot:
                new[column.name][column.slot] = values
        if not in_table or any(column.slot and not column.is_factor for column, _ in settings):
            keep_products(self.graph.data.arrays, new)
        if (design := self.model.data.design) and not self.formula:
            refuse_terms_left_behind(design, across.name, new)
        return new

    def typical(self, name: str, count: int) -> Floats:
        """So many copies of a column's median, which is a value that it really takes; for groups, of the commonest."""
        values = self.graph.data.arrays[name]
        if name in self.indices and values.ndim == 1:
            return np.full(count, float(np.bincount(finite(values).astype(int)).argmax()))
        return np.repeat(np.nanquantile(values, 0.5, axis=0, method="lower")[None], count, axis=0)


def first_covariate(rows: RegressionData) -> str | None:
    """The default x of the plot: the first column that varies, and is neither a group nor a number of trials.

    Columns that the distribution reads itself, such as a known standard error, come last.
    """
    if rows.formula and rows.formula.covariates:
        return rows.formula.covariates[0]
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


class NewRows:
    """The model on other rows. A loop with a fixed end, such as `1:10`, takes them so many at a time."""

    def __init__(self, rows: RegressionData, new: dict[str, Floats]) -> None:
        self._rows, count, size = rows, len(next(iter(new.values()))), rows.response.size

        def scenario(positions: Integers) -> Scenario:
            arrays = {name: values[positions] for name, values in new.items()}
            return on_arrays(rows.model, Data(arrays, rows.model.data.labels))

        try:
            self._batches = [(scenario(np.arange(count)), count)]
        except DataError:
            self._batches = [
                (scenario(np.minimum(np.arange(start, start + size), count - 1)), min(size, count - start))
                for start in range(0, count, size)
            ]

    def fitted(self, draws: Draws, seed: int, *, fresh: Collection[str] = (), centred: Collection[str] = ()) -> Floats:
        """The function `fitted` for all the rows. Some nodes may be drawn afresh, or put at their centre."""
        graph, name = self._rows.graph, self._rows.response.name
        found = [
            fitted(
                draws, Forecast.on(graph, setting, fresh, dict.fromkeys(centred, at_centre)), name, count, seed + number
            )
            for number, (setting, count) in enumerate(self._batches)
        ]
        return np.concatenate(found, axis=2)


def fitted(draws: Draws, forecast: Forecast, name: str, count: int, seed: int) -> Floats:
    """For the first so many observations, the centre of each one's distribution and a draw from it: (2, draw, row)."""
    variable = forecast.graph.variables[name]
    factors = [f for f in forecast.graph.factors if f.variable is variable and f.role is not Role.IMPLIED]
    centres = [(f.elements, forecast.lowering.scalar(f.distribution.centre, f.rows)) for f in factors]
    means = Vector.placed(variable.size, centres) + np.where(variable.owner < 0, np.nan, 0)
    first = np.arange(count)
    both = Vector.joined([forecast.checked(means.take(first)), forecast.elements(variable, first)])
    values = draws.evaluate(both, seed)
    return np.asarray(values.reshape(-1, 2, count).swapaxes(0, 1) / _trials(forecast.graph, variable)[first])


def _trials(graph: Graph, variable: Variable) -> Floats:
    """What to divide each element by, so that binomial counts out of different numbers can share a line."""
    trials = np.ones(variable.size)
    for factor in graph.factors:
        if factor.variable is variable and isinstance(factor.distribution, Binomial):
            known = graph.lowering.constant(factor.distribution.n, factor.rows)
            trials[factor.elements] = 1 if known is None else np.where(known > 0, known, np.nan)
    return trials
