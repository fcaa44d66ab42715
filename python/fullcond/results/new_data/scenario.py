"""Building the model's graph on new data, with the responses that are to be predicted left missing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fullcond.data import Data
from fullcond.distributions import LogLikelihood
from fullcond.errors import DataError, FullcondError
from fullcond.frontends import syntax
from fullcond.frontends.bugs.dialect import dialect_of
from fullcond.graph.build.declare import Written, statements_in
from fullcond.graph.data_use import names_in
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Role
from fullcond.indexing import Floats, Integers
from fullcond.results.findings import named
from fullcond.results.new_data.columns import given_arrays
from fullcond.results.new_data.fitted import FittedModel, at_same_indices
from fullcond.results.new_data.kept import fitted_elements
from fullcond.results.new_data.rows import Resized, of_other_rows
from fullcond.results.new_data.statements import Reads, rewritten
from fullcond.results.new_data.statistics import Statistics
from fullcond.run.simulate import simulated
from fullcond.spec import ModelSpec


@dataclass(frozen=True)
class Scenario:
    """A model's graph on some data, and which of its unknown nodes are the fit's.

    `fitted` has an array for each unknown factor, shaped like its elements: the number of each element in the fitted
    model's variable of that name, or -1 if the node is new. A node is fitted or new as a whole.
    """

    graph: Graph
    fitted: dict[Factor, Integers]


def on_own_data(graph: Graph) -> Scenario:
    """The fitted model as it is: its latent nodes keep their draws, and its predictive nodes are new."""
    return Scenario(graph, {f: np.where(f.role is Role.LATENT, f.elements, -1) for f in graph.inputs})


def on_new_data(spec: ModelSpec, data: object, *, observed: bool = False) -> Scenario:
    """The model on new data as the user gave them. For `observed`, see `on_arrays`."""
    fitted = FittedModel(spec)
    return on_arrays(fitted, given_arrays(fitted, data), observed=observed)


def on_arrays(
    fitted: FittedModel,
    given: Data,
    *,
    observed: bool = False,
    wanted: Collection[str] = (),
    drawn: Collection[str] | None = None,
    new: Collection[str] = (),
) -> Scenario:
    """The model on new arrays, which are already in its names and codes.

    `wanted` are the names whose values the results read, and `drawn` the responses to be drawn, by default all. A
    response in the data stays observed if `observed` is set, if a distribution reads it, or if one of the `wanted`
    names is computed from it. The nodes named in `new` are drawn afresh.
    """
    changes = _Changes(fitted, given)
    if observed and not changes.supplied and fitted.limits.isdisjoint(given.arrays):
        sources = sorted(fitted.reads.sources(fitted.observed) & fitted.inputs - changes.sizes)
        raise DataError(
            f"The new data have no response to score. Give {named(sources or sorted(fitted.observed))} too."
        )
    asked = changes.reads.ancestors(wanted, stop=fitted.observed) | (fitted.observed if observed else set())
    held = changes.supplied & (asked | changes.explanatory)
    drawn = fitted.responses if drawn is None else drawn
    changes.require_columns({*wanted, *(fitted.limits if observed else ())}, {*drawn, *(held & fitted.indicators)})
    changes.refuse_priors(new)

    other_rows = of_other_rows(fitted, given.arrays, changes.resized, changes.outcomes)
    if not observed:
        changes.refuse_evidence(other_rows)
        changes.refuse_unrelated(wanted)
    graph = changes.graph(fitted.observed - held, other_rows)
    fresh = {*new, *other_rows, *(fitted.observed - changes.explanatory)}
    parameters = fitted.parameters - set(new)
    return Scenario(graph, fitted_elements(graph, fitted.graph, fresh, parameters, given.arrays))


class _Changes:
    """New data beside the fitted ones: what has changed, what must be refused, and the graph that results."""

    def __init__(self, fitted: FittedModel, given: Data) -> None:
        self.fitted, self.given, self.resized = fitted, given, Resized(fitted, given.arrays)
        self.sizes = {name for dimension in fitted.dimensions.all for name in dimension.sizes}
        self.changed = {name for name, values in self.resized.arrays.items() if fitted.is_changed(name, values)}
        self.statistics = Statistics(fitted, self.changed, self.resized.lengths)
        self.reads = reads = Reads(self.statistics.source, fitted.bounded)

        # What each response's distribution rests on, up to the nearest observed nodes.
        self.above = {name: reads.ancestors(reads.parents([name]), fitted.observed) for name in fitted.responses}
        # Responses that others rest on, as a modelled covariate or an autoregression is.
        self.explanatory = fitted.observed & set[str]().union(*self.above.values())
        self.outcomes = fitted.observed.difference(*(names - {name} for name, names in self.above.items()))
        self.supplied = {name for name in fitted.observed if self._is_supplied(name)}

    def _is_supplied(self, name: str) -> bool:
        """Whether the new data give a response, or all the columns that it is computed from."""
        fitted, sources = self.fitted, self.reads.sources([name])
        block = (written.statement for written in statements_in(fitted.source.data))
        if np.isnan(fitted.graph.variables[name].values).all():
            return name in self.given.arrays
        if any(isinstance(statement, syntax.Stochastic) and statement.target.name in sources for statement in block):
            return False
        columns = set(filter(fitted.dimensions.has_units, sources & fitted.inputs))
        rows = fitted.dimensions.of.get((name, 0))
        beside = columns & {column for column, _ in rows.axes} if rows else set()
        return (fitted.inputs & {name} or beside or columns) <= self.given.arrays.keys()

    def require_columns(self, wanted: Collection[str], drawn: Collection[str]) -> None:
        """Raise an error if the new rows lack a column that the `wanted` names or the `drawn` responses need."""
        fitted = self.fitted
        reads = Reads(self.statistics.source, fitted.bounded, with_sizes=False)
        needed, followed = set[str](), set[str]()
        start = {*wanted, *reads.parents(drawn)}
        while start:  # where a response's values are missing it is drawn, so what its distribution reads is needed
            needed |= reads.ancestors(start, stop=fitted.observed)
            start = reads.parents(needed & fitted.observed - followed)
            followed = needed & fitted.observed
        # The `data` block runs before anything is predicted, so it needs the real values of a response too.
        computed = (needed & fitted.from_data_block) - fitted.observed
        self.resized.require((needed - fitted.observed) | reads.sources(computed))

    def refuse_priors(self, new: Collection[str]) -> None:
        """Refuse changes to the priors of the parameters, which are already in the posterior and cannot be undone."""
        fitted, reads = self.fitted, self.reads
        tops = {name for name in fitted.latent if not reads.sources(reads.parents([name])) & fitted.latent}
        kept = (fitted.parameters | tops) - set(new)
        for dimension, length in self.resized.lengths.items():
            along = [name for name, _ in dimension.axes]
            if not dimension.of_units and (coefficients := [name for name in along if name in tops & kept]):
                given = [name for name in (*along, *dimension.sizes) if name in self.given.arrays]
                raise DataError(
                    f"`{given[0]}` is for {length} element(s) of `{coefficients[0]}`, "
                    f"but the fit has {dimension.length}."
                )
        others = (reads.drawn_given.keys() | reads.computed_from.keys()) - reads.ancestors(fitted.parameters)
        in_use = reads.ancestors(others | set(new), stop=fitted.parameters - set(new))
        still_read = names_in(self.statistics.source)
        for name in sorted(self.changed & self.given.arrays.keys() - self.sizes - fitted.observed):
            if name in in_use and fitted.dimensions.has_units(name):
                continue
            if nodes := sorted(node for node in kept if name in reads.sources(reads.parents([node]))):
                raise DataError(
                    f"`{name}` sets the prior of `{nodes[0]}`, whose draws are already made. Fit the model again with "
                    f'the new `{name}`; or, to draw `{nodes[0]}` afresh, pass `new="{nodes[0]}"`.'
                )
            if name not in still_read:
                raise DataError(f"The model reads only statistics of `{name}`, which keep their fitted values.")

    def refuse_evidence(self, other_rows: set[str]) -> None:
        """Refuse new values of a covariate that is measured with error, since they would have to be fitted."""
        outcomes = sorted(self.outcomes - self.fitted.indicators)
        changed = [name for name in outcomes if name in self.supplied and self.reads.sources([name]) & self.changed]
        for name, other in product(changed, (other for other in outcomes if other not in changed)):
            if shared := sorted(self.above[name] & self.above[other] & self.fitted.latent & other_rows):
                raise DataError(
                    f"New values of `{name}` bear on `{other}` only through what they tell about `{shared[0]}`, which "
                    f"takes a fit. Add the new rows to the data with `{other}` missing, and sample again."
                )

    def refuse_unrelated(self, wanted: Collection[str]) -> None:
        """Refuse changes of which none bears on the responses, when those are all that is predicted."""
        fitted = self.fitted
        changed = self.changed & self.given.arrays.keys()
        if changed and not wanted and changed.isdisjoint(self.reads.ancestors(fitted.responses)):
            raise DataError(
                f"{named(sorted(changed))} would change nothing in the predictions of "
                f"{named(sorted(fitted.responses))}. Say which nodes to predict with `names`."
            )

    def graph(self, predicted: set[str], other_rows: set[str]) -> Graph:
        """The model's graph on the new data, with the `predicted` responses missing."""
        fitted, source = self.fitted, self.statistics.source
        factors = [f for f in fitted.graph.with_role(Role.OBSERVED) if not isinstance(f.distribution, LogLikelihood)]
        predicted = predicted & {factor.variable.name for factor in factors}
        data = replace(fitted.graph.data, arrays=self.resized.arrays | self.statistics.copies, labels=self.given.labels)
        try:
            arrays = data.arrays | self._data_block(data)
            for name in predicted & arrays.keys():
                arrays[name] = self._blank(name, arrays[name], name in self.supplied or name not in other_rows)
            statements = rewritten(source.model, lambda written: self._unless_response(written, predicted))
            dialect = dialect_of(fitted.source.model, data.dialect)
            data, registry = replace(data, arrays=arrays), fitted.graph.registry
            graph = Graph(statements, source.declarations, data, dialect, needs_posterior=False, registry=registry)
        except FullcondError as error:
            message = f"The new data do not fit the model. {error.message}"
            if self._has_new_groups():
                message += (
                    " A new group needs the number of groups raised, and any group-level data, in the new data too."
                )
            raise DataError(message, error.place) from None
        self._refuse_fixed_loops(graph)
        return graph

    def _has_new_groups(self) -> bool:
        old, variables = self.fitted.data.arrays, self.fitted.graph.variables
        return any(dimension.of_groups for dimension in self.fitted.dimensions.all) and any(
            np.nanmax(self.resized.arrays[name], initial=0) > np.nanmax(old[name], initial=0)
            for name in self.changed & variables.keys()
        )

    def _data_block(self, data: Data) -> dict[str, Floats]:
        """The results of the `data` block. Those that the new data do not touch keep their values, random or not."""
        fitted, source = self.fitted, self.statistics.source
        touched = {name for name in fitted.from_data_block if self.reads.sources([name]) & self.changed}
        computed: dict[str, Floats] = {}
        if touched or (source.data and self.resized.lengths):
            computed = simulated(Graph(source.data, source.declarations, data, registry=fitted.graph.registry), seed=0)
        old = fitted.graph.data.arrays
        return computed | {
            name: old[name]
            for name in fitted.from_data_block & old.keys() - touched
            if name not in computed or computed[name].shape == old[name].shape
        }

    def _blank(self, name: str, values: Floats, keeps_start: bool) -> Floats:
        """The values made missing, but for elements that have no distribution, such as the start of a series."""
        variable = self.fitted.graph.variables[name]
        is_plain = np.full(variable.size, float(keeps_start))
        for factor in self.fitted.graph.factors:
            if factor.variable is variable:
                is_plain[factor.elements] = 0
        return np.where(at_same_indices(is_plain.reshape(variable.shape), values.shape, 0), values, np.nan)

    def _unless_response(self, written: Written, predicted: set[str]) -> syntax.Statement | None:
        """Drop `z[i] <- log(y[i])` if `z` is to be predicted; WinBUGS lets it stand beside `z[i] ~ ...`."""
        statement = written.statement
        if isinstance(statement, syntax.Assignment) and statement.target.name in predicted:
            variable = self.fitted.graph.variables[statement.target.name]
            for relation in variable.relations:
                is_this = isinstance(relation, Definition) and relation.place == statement.target.place
                if is_this and not np.isnan(variable.values[relation.elements]).any():
                    return None
        return statement

    def _refuse_fixed_loops(self, graph: Graph) -> None:
        """Refuse more rows than a loop such as `1:10` can take."""

        def nodes(graph: Graph, names: list[str]) -> int:
            return sum(int((graph.variables[n].owner >= 0).sum()) for n in names if n in graph.variables)

        for dimension, length in self.resized.lengths.items():
            names = [name for name, _ in dimension.axes]
            responses = [name for name in names if name in self.fitted.observed]
            before = nodes(self.fitted.graph, responses or names)
            if length > dimension.length and 0 < before == nodes(graph, responses or names):
                name = (responses or [name for name in names if name in self.given.arrays] or names)[0]
                raise DataError(
                    f"The loop over `{name}` has a fixed end, so it takes no more rows. "
                    "Write `1:N`, with `N` in the data."
                )
