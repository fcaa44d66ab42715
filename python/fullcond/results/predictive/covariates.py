"""The rows that a fit is asked about, by the data's own column names, and the model with some columns set anew."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from numbers import Real
from typing import Any

import numpy as np

from fullcond.data import Data, read_data
from fullcond.data.entries import Entry
from fullcond.data.levels import plain_label
from fullcond.errors import DataError, FullcondError, did_you_mean
from fullcond.expr.formula import Ref
from fullcond.frontends.formula.design import Design
from fullcond.graph.graph import Graph
from fullcond.graph.names import elements_of
from fullcond.indexing import Floats, Integers
from fullcond.results.findings import named
from fullcond.results.labels import references
from fullcond.results.new_data import Scenario
from fullcond.results.new_data.columns import columns_as_given, fitted_table, formula_columns, taken
from fullcond.results.predictive.effects import index_columns
from fullcond.results.predictive.expected import Expectation, words_in
from fullcond.spec.from_formula import read_columns

Centre = Callable[[Floats], Any]  # such as a mean
_MOST_COLUMNS = 30  # that are searched for products


@dataclass(frozen=True, eq=False)
class Column:
    """One column of data, or all of an array."""

    name: str  # as the user wrote it, such as `x` or `X[,2]`
    array: str
    slot: tuple[slice | int, ...]  # where it is in that array
    values: Floats
    labels: tuple[str, ...]  # what the codes 1, 2, ... stand for, if it is text
    is_factor: bool

    @cached_property
    def present(self) -> Floats:
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def is_discrete(self) -> bool:
        return self.is_factor or len(self.present) == 2

    def grid(self, count: int, keeps_whole: bool) -> Floats:
        """Values for an axis. With `keeps_whole`, whole numbers stay so, since a model may need that."""
        if self.is_discrete:
            return self.present
        grid = np.linspace(self.present[0], self.present[-1], count)
        return np.unique(grid.round()) if keeps_whole and (self.present % 1 == 0).all() else grid

    def shown(self, value: float) -> str:
        return self.labels[int(value) - 1] if self.labels else f"{value:.10g}"

    def coded(self, given: Any) -> list[float]:
        """The numbers that stand for one or more of the user's values."""
        known = {plain_label(word): k for k, word in enumerate(self.labels, 1)}
        known |= {word: k for k, word in enumerate(self.labels, 1)}
        codes = []
        for value in list(given) if np.ndim(given) else [given]:
            is_flag = isinstance(value, bool | np.bool_)
            word = str(value).upper() if is_flag and str(value) not in known else str(value)
            code = known.get(word, known.get(plain_label(word))) if self.labels else int(value) if is_flag else value
            if self.is_factor and not (isinstance(code, Real) and float(code) in self.present):
                options = [self.shown(each) for each in self.present]
                raise FullcondError(f"`{self.name}` has no level `{value}`. It has {named(options)}.")
            if not isinstance(code, Real) or not np.isfinite(float(code)):
                raise FullcondError(f"`{self.name}` holds numbers, so it cannot be set to {value!r}.")
            codes.append(float(code))
        if not codes:
            raise FullcondError(f"No value is given for `{self.name}`.")
        return codes


class Covariates:
    """The fitted data, or others that the user gives. A formula's are the columns before it transforms them."""

    def __init__(self, expectation: Expectation, data: object = None, *, as_arrays: bool = False) -> None:
        """With `as_arrays`, a formula's model is treated as any other, and its columns are those that it made."""
        self.expectation, self.model = expectation, expectation.model
        model, self._is_fitted = self.model, data is None
        self.design = design = None if as_arrays else model.data.design
        reads = model.reads.sources(model.reads.ancestors(model.reads.parents([expectation.name]), model.observed))
        names = [name for name in model.data.arrays if name in reads and model.dimensions.has_units(name)]
        outcomes, self.factors, self.spare = [expectation.name], index_columns(model), expectation.spare
        if design:
            names, outcomes = _remembered(design, "kind "), design.memory["response columns"]
            terms = [term for term in _remembered(design, "levels ") if "factor(" in term or "ordered(" in term]
            self.factors = words_in(*terms, *(term.group for term in design.varying))
        self.predictors = [name for name in names if name not in outcomes]
        if data is not None:
            data = expectation.with_groups(data)
            self.data = read_columns(data) if design else read_data(data)
        else:
            self.data = self._formula_table(design) if design else model.data
        self._columns: dict[str, Column] = {}

    def _formula_table(self, design: Design) -> Data:
        if table := fitted_table(self.model.data):
            return table
        if lacking := [name for name in self.predictors if name not in columns_as_given(design)]:
            raise FullcondError(f"This fit was saved without the column {named(lacking)}. Give its table as `data=`.")
        return replace(self.model.data.only(self.predictors), design=None)

    def column(self, name: str) -> Column:
        """The column of a name such as `x` or `X[,2]`."""
        if isinstance(name, str) and name in self._columns:
            return self._columns[name]
        data, array, slot = self.data, str(name), tuple[slice | int, ...]()
        if not self.design and array.partition("[")[0] in data.arrays.keys() - {array}:
            found = elements_of(self.model.graph, name)
            if found is None or found.numbers.shape != found.variable.shape[:1]:
                raise FullcondError(f"`{name}` is not a whole column. Name one column of a matrix as in `X[,2]`.")
            array = found.variable.name
            slot = (slice(None), *(int(at[0]) for at in np.unravel_index(found.numbers, found.variable.shape)[1:]))
        if array not in data.arrays and array not in data.unreadable:
            hint = did_you_mean(array, data.arrays)
            raise FullcondError(f"The data have no column `{name}`.{hint} {self._known}")
        entry = data.levels(array) if array in data.unreadable else Entry(data.arrays[array], data.labels.get(array))
        labels = entry.labels or ()
        self._columns[name] = Column(
            name, array, slot, entry.array[slot], labels, bool(labels) or array in self.factors
        )
        return self._columns[name]

    @property
    def _known(self) -> str:
        return f"The predictors of `{self.expectation.name}` are {named(self.predictors or ['none'])}."

    def predictor(self, name: str) -> Column:
        """A column that the response depends on."""
        column = self.column(name)
        if column.array not in self.predictors:
            raise FullcondError(f"`{name}` is not a predictor, so setting it would change nothing. {self._known}")
        self.axes(column)
        return column

    def settings(self, at: Mapping[str, Any] | None) -> dict[Column, list[float]]:
        """The values at which the user holds some predictors."""
        if at is not None and not isinstance(at, Mapping):
            raise FullcondError(f'`at` gives values by column, as in `{{"age": [30, 60]}}`, unlike {at!r}.')
        return {(column := self.predictor(name)): column.coded(values) for name, values in (at or {}).items()}

    def axes(self, column: Column) -> list[int]:
        """The response's axes along which a column runs; none, if it belongs to the groups."""
        if self.design and column.values.ndim == 1:
            return [0]
        of, name = self.model.dimensions.of, self.expectation.name
        own = [of.get((name, axis)) for axis in range(len(self.model.graph.variables[name].shape))]
        along = [of.get((column.array, axis)) for axis in range(column.values.ndim)]
        if not self.design and along == [None]:  # a spare column of the table
            return [0]
        if self.design or not all(dimension and dimension.of_units for dimension in along):
            raise FullcondError(f"`{column.name}` is not one column. Name one column of a matrix as in `X[,2]`.")
        return [own.index(dimension) for dimension in along] if set(along) <= set(own) else []

    def grouping(self, column: Column) -> str | None:
        """For a column with a value for each group, the one that gives each row's group."""
        if self.axes(column):
            return None
        of = self.model.dimensions.of
        for ref in references(expr for relation in self.model.graph.relations for expr in relation.formulas):
            for axis, index in enumerate(ref.parts):
                is_column = isinstance(index, Ref) and index.head.name in self.data.arrays and index.parts
                if is_column and of.get((ref.head.name, axis)) is of[column.array, 0]:
                    return str(index.head.name)
        return None

    @cached_property
    def graph(self) -> Graph:
        """The model on these rows as they are."""
        return self.model.graph if self._is_fitted else self.scenario({}).graph

    def by_row(self, column: Column, values: Floats) -> Floats:
        """Spread values that have the shape of a column over the observations, so that each has one."""
        shape, axes = self._shape, self.axes(column)
        if not np.ptp(values):
            return np.full(self.size, values.flat[0])
        if index := self.grouping(column):
            return self.by_row(groups := self.column(index), values[groups.values.astype(np.int64) - 1])
        if tuple(shape[axis] for axis in axes) != values.shape:
            raise FullcondError(f"`{column.name}` does not have a value for each row of `{self.expectation.name}`.")
        return np.asarray(values[tuple(np.indices(shape)[axes])].ravel())

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.graph.variables[self.expectation.name].shape

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def has_typical_row(self) -> bool:
        """Whether one row can stand alone: not in a series, nor if the response has two indices."""
        return len(self._shape) == 1 and not self.model.dimensions.of[self.expectation.name, 0].is_series

    def scenario(self, setting: Mapping[Column, Any], unseen: Collection[str] = ()) -> Scenario:
        """The model with these columns at these values, and the others as they are. `unseen` nodes lose their data."""
        data = self._set(self.data, setting)
        for variable in (self.graph.variables[name] for name in unseen):
            values = np.where(variable.owner < 0, variable.values, np.nan).reshape(variable.shape)
            data = data.with_entry(variable.name, Entry(values, None))
        scenario = self.expectation.on(data)
        imputed = self.model.observed - {*unseen, *(column.array for column in setting)} if self._is_fitted else set()
        for factor in scenario.fitted:  # the fit's imputations stand for what was not observed
            if factor.variable.name in imputed:
                scenario.fitted[factor] = factor.elements
        return scenario

    def on_grid(
        self, setting: Mapping[Column, Floats], evaluate: Callable[[Scenario], Floats], centre: Centre = np.mean
    ) -> Floats:
        """What `evaluate` gives as (draw, row, ...), for new rows that have these values and are otherwise typical."""
        count = len(next(iter(setting.values())))

        def scenario(rows: Integers) -> Scenario:
            part = {column: values[rows] for column, values in setting.items()}
            return self.expectation.on(self._set(self.typical(len(rows), part, centre), part))

        try:
            batches = [scenario(np.arange(count))]
        except DataError:  # a loop with a fixed end, such as `1:10`, takes just so many rows at a time
            starts = range(0, count, self.size)
            batches = [scenario(np.minimum(start + np.arange(self.size), count - 1)) for start in starts]
        return np.concatenate(list(map(evaluate, batches)), axis=1)[:, :count]

    def _set(self, data: Data, setting: Mapping[Column, Any]) -> Data:
        """The data with these columns at these values."""
        old = {name: data.arrays[name] for name in self.predictors if name in data.arrays}
        new = {name: values.copy() for name, values in old.items()}

        def put() -> None:
            for column, values in setting.items():
                new.setdefault(column.array, np.empty(np.shape(values) or column.values.shape))[column.slot] = values

        put()
        if not self.design and setting:
            rows = self.model.dimensions.of[next(iter(setting)).array, 0]
            beside = [name for name, axis in rows.axes if axis == 0 and name in old.keys() - self.factors]
            _keep_products(self.model.data.arrays, {name: new[name] for name in beside})
            put()  # again, in case a column that is set is itself a product
        labels = data.labels | {column.array: column.labels for column in setting if column.labels}
        for name, values in new.items():
            if not np.array_equal(values, old.get(name, ()), equal_nan=True):
                data = data.with_entry(name, Entry(values, labels.get(name)))
        if not self._is_fitted:
            return data
        return data.only(formula_columns(self.design) if self.design else self.model.inputs)

    def typical(self, count: int, varied: Iterable[Column], centre: Centre = np.mean) -> Data:
        """So many rows with each numeric predictor at its centre, and each factor at its commonest level.

        If a `varied` column belongs to the groups, each row is a typical group of its own.
        """
        dimensions = self.model.dimensions.of
        along = {other for other, axis in dimensions[self.expectation.name, 0].axes if axis == 0}
        data = taken(self.data if self.design else self.data.only(along), self.size, np.full(count, self._middle_row))
        of_groups = {index: column for column in varied if (index := self.grouping(column))}
        if of_groups and self.expectation.effects == "fitted" and self.expectation.has_groups:
            name = next(iter(of_groups.values())).name
            raise FullcondError(f'A fitted group has just one value of `{name}`. Use `effects="zero"` or "population".')
        beside = {other for column in of_groups.values() for other, _ in dimensions[column.array, 0].axes}
        for name in {*data.arrays, *beside}.intersection(self.predictors):
            if name in of_groups:
                entry = Entry(np.arange(1.0, count + 1), None)
            else:
                entry = Entry(np.repeat([self._typical_value(name, centre)], count, 0), self.data.labels.get(name))
            data = data.with_entry(name, entry)
        return data

    @property
    def _middle_row(self) -> int:
        """A row with the median number of trials or standard error, if the formula has one on its left side."""
        design = self.design
        name = design and (design.trials or design.additions.get("se") or design.additions.get("precision"))
        return int(np.argsort(self.model.data.arrays[name])[(self.size - 1) // 2]) if name else 0

    def _typical_value(self, name: str, centre: Centre) -> Any:
        values = self.data.arrays[name]
        if values.ndim != 1:
            return np.apply_along_axis(lambda column: centre(column[~np.isnan(column)]), 0, values)
        values = values[~np.isnan(values)]
        if self.column(name).is_discrete:
            levels, counts = np.unique(values, return_counts=True)
            return levels[counts.argmax()]
        may_need_whole = not self.design and (values % 1 == 0).all()
        return np.round(centre(values)) if may_need_whole else centre(values)


def _remembered(design: Design, prefix: str) -> list[str]:
    return [key.removeprefix(prefix) for key in design.memory if key.startswith(prefix)]


def _keep_products(old: Mapping[str, Floats], new: dict[str, Floats]) -> None:
    """A column that is the product of two others in the data, as a square or an interaction is, stays so."""
    names = [name for name, values in new.items() if values.ndim <= 2]
    before, after = ([c for n in names for c in table[n].reshape(len(table[n]), -1).T] for table in (old, new))
    before, after = before[:_MOST_COLUMNS], after[:_MOST_COLUMNS]
    varying = [k for k, column in enumerate(before) if np.ptp(column) > 0]
    for k in varying:
        for first, second in combinations_with_replacement([m for m in varying if m != k], 2):
            # The first few rows rule out most pairs cheaply.
            products = ((before[k][:end], before[first][:end] * before[second][:end]) for end in (20, None))
            if all(np.allclose(column, product, atol=0) for column, product in products):
                after[k][:] = after[first] * after[second]
                break
