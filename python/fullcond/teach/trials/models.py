"""The same model with other numbers, and with its missing and predicted values counted as data.

Many mistakes vanish when a prior constant is 0 or 1, when a count is typed in, or beside data that are very large.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from fullcond.errors import FullcondError
from fullcond.frontends import parse_bugs, syntax
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.teach.predictive import with_predictive_as_latent
from fullcond.teach.reading.vocabulary import Vocabulary
from fullcond.teach.trials.other_numbers import names_in_indices, numbers_of, other_sizes, other_values
from fullcond.teach.trials.states import TrialStates


class TrialModels:
    """Variants of a model, each built when first needed. `counted` names predictive variables to count as children."""

    def __init__(self, code: str, derivations: Derivations) -> None:
        self._code, self.derivations, self.graph = code, derivations, derivations.graph
        self._trials: dict[tuple[object, ...], TrialStates | None] = {}
        self.original: TrialModels | None = None  # differs only in its observations, so its `varied` will do for both

    @cached_property
    def _source(self) -> syntax.Source:
        return parse_bugs(self._code)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.graph, self._source.model)

    @property
    def ways_to_count(self) -> list[frozenset[str]]:
        """The choices of `counted`. A node with no data below it may rightly be integrated out or conditioned on."""
        predictive = [factor.variable for factor in self.graph.with_role(Role.PREDICTIVE)]
        missing, every = (frozenset(v.name for v in predictive if v.from_data or both) for both in (False, True))
        return list(dict.fromkeys([frozenset(), missing, every]))

    def actual(self, counted: frozenset[str] = frozenset()) -> TrialStates:
        """The model with its own numbers."""
        if (trial := self._trials.get((counted,))) is None:
            trial = TrialStates(Derivations(self._graph({}, counted)) if counted else self.derivations)
            self._trials[counted,] = trial
        return trial

    def varied(self, counted: frozenset[str], resized: bool) -> TrialStates | None:
        """The model with all numbers of order one and, if `resized`, few rows; None if there is no such model."""
        if self.original:
            return self.original.varied(counted, resized)

        def build() -> TrialStates | None:
            for small in (True, False) if resized else ():
                with suppress(FullcondError):
                    sizes = other_sizes(self.graph, self.graph.data.arrays, small)
                    if sizes and _roles(graph := self._graph(sizes, counted)) <= _roles(self.actual(counted).graph):
                        return self._changed(graph, sizes, None, counted, order_one=True)
            return self._changed(self.graph, {}, None, counted, order_one=True)

        return self._kept((counted, resized), build)

    def with_changed(self, names: Collection[str], counted: frozenset[str], order_one: bool) -> TrialStates | None:
        """The model with other values for these names. A constant that is 0, 1 or equal to another stays as it is,
        since an answer may rest on that."""
        numbers = numbers_of(self.graph)
        scalars = [0, 1, *(float(values) for values in numbers.values() if not values.ndim)]
        free = frozenset(n for n, v in numbers.items() if n in names and (v.ndim or scalars.count(float(v)) == 1))
        return self._kept((counted, free, order_one), lambda: self._changed(self.graph, {}, free, counted, order_one))

    def with_other_rows(self, share: float, counted: frozenset[str]) -> TrialStates | None:
        """The model with its own constants, but other arrays of data, which have a few rows or this share of them."""
        arrays = self.graph.data.arrays
        if not (sizes := other_sizes(self.graph, arrays, small=True, share=share)):
            return None
        graph = self._graph(sizes, counted)
        observed = sum(factor.elements.size for factor in graph.with_role(Role.OBSERVED))
        improper = sum(factor.elements.size for factor in graph.inputs if not factor.distribution.is_proper)
        if _roles(graph) != _roles(self.actual(counted).graph) or observed < 2 * improper:  # it may have no posterior
            return None
        names = [name for name, values in arrays.items() if values.ndim]
        return self._kept((counted, "rows", share), lambda: self._changed(graph, sizes, names, counted, order_one=True))

    def _kept(self, key: tuple[object, ...], build: Callable[[], TrialStates | None]) -> TrialStates | None:
        if key not in self._trials:
            self._trials[key] = build()
        return self._trials[key]

    def _changed(
        self,
        graph: Graph,
        sizes: Mapping[str, Floats],
        names: Collection[str] | None,
        counted: frozenset[str],
        order_one: bool,
    ) -> TrialStates | None:
        """Give these names, or all, other values: as many of them as leave the model possible."""

        def attempt(changes: Mapping[str, Floats]) -> TrialStates | None:
            with suppress(FullcondError):
                return TrialStates(Derivations(self._graph({**sizes, **changes}, counted)))
            return None

        values = other_values(graph, names_in_indices(self._source.model), order_one)
        found = [each for each in values if names is None or each[0] in names]
        if not found and not sizes:
            return None
        if trial := attempt({name: moved for name, _, moved in found}):
            return trial
        trial = attempt(kept := {name: start for name, start, _ in found})
        kept = kept if trial else {}
        for name, _, moved in found:
            if better := attempt({**kept, name: moved}):
                trial, kept[name] = better, moved
        return trial

    def _graph(self, changes: Mapping[str, Floats], counted: Collection[str]) -> Graph:
        data = self.graph.data
        arrays = {name: changes.get(name, values) for name, values in data.arrays.items()}
        block = _with_constants(self._source.model, {name: changes[name] for name in changes.keys() - arrays.keys()})
        graph = Graph(block, self._source.declarations, replace(data, arrays=arrays), registry=self.graph.registry)
        if not graph.with_role(Role.LATENT):  # a model with no data
            counted = {*counted, *(factor.variable.name for factor in self.graph.with_role(Role.LATENT))}
        return with_predictive_as_latent(graph, counted)


def _roles(graph: Graph) -> set[tuple[str, Role]]:
    return {(factor.variable.name, factor.role) for factor in graph.factors}


def _with_constants(block: Sequence[syntax.Statement], values: Mapping[str, Floats]) -> list[syntax.Statement]:
    return [
        replace(statement, value=syntax.Number(float(values[statement.target.name]), statement.target.place))
        if isinstance(statement, syntax.Assignment) and statement.target.name in values
        else statement
        for statement in block
    ]
