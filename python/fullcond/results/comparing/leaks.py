"""Whether observations can be held out: a refit must not read them in some other way."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from fullcond.errors import FullcondError
from fullcond.frontends import parse_bugs
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Relation, Variable
from fullcond.indexing import Flags, Floats, Integers
from fullcond.likelihood.observations import Observations
from fullcond.likelihood.tricks import Trick
from fullcond.results.comparing.folds import column_of, first_elements, rows_of
from fullcond.spec import ModelSpec

Elements: TypeAlias = dict[str, Flags]  # some elements of each of some variables

_LONGEST_LAG = 24
_FEWEST_FOR_LAG = 12  # rows, among which a column may follow the response by chance
_STATISTIC = r"\b(?:scale|mean|sd|median|min|max|quantile)\([^)]*"  # in a formula, up to the column that it is of
_FIXED_NUMBERS = "In place of a statistic of the response, such as its mean or sd, write a number of your own."
_WHOLE_SERIES = (
    "For a lagged response, hold out whole series with `kfold(by=...)`, or fit the earlier rows and score the later "
    "ones with `fit.log_likelihood(data)`."
)


def refuse_leaks(spec: ModelSpec, observations: Observations, folds: list[Integers]) -> None:
    """Raise an error if a refit without one of these sets of observations would still read a value from it."""
    _refuse_statistics_in_formula(spec)
    copies, origins = list(_lagged_copies(spec, observations)), _Origins(spec, observations)
    for held in map(observations.flags, folds):
        kept: dict[Relation, Flags] = dict(rows_of(observations, ~held).items())
        is_read = spec.graph.ancestry(kept, through=lambda relation: True)
        for factor, rows in rows_of(observations, held).items():
            if (leaks := rows & is_read[factor]).any():
                raise _leak(f"The rest of the model reads `{factor.node_name(int(leaks.argmax()))}`")
            origins.refuse_leak(factor, rows, kept)
        for name, response, earlier, later in copies:
            # One series may end on the value that the next one's first row has, by chance.
            if (held[earlier] & ~held[later]).sum() > held[earlier].sum() / 2:
                raise _leak(f"`{name}` holds earlier values of `{response}`", _WHOLE_SERIES)


def _leak(cause: str, remedy: str = f"{_FIXED_NUMBERS} {_WHOLE_SERIES}") -> FullcondError:
    return FullcondError(f"{cause}, so a held-out row would leak into its own refit. {remedy}")


def _refuse_statistics_in_formula(spec: ModelSpec) -> None:
    if not (design := spec.regression):
        return
    formula = design.formula
    left = re.split(r"[~|]", formula)[0]
    # Default priors are scaled afresh to each refit, so with an intercept the response's units make no difference.
    if "(Intercept)" in design.names and spec.priors.keys() <= set(design.default_priors):
        formula = re.sub(r"^\s*(bf\(\s*)?scale\(", "", formula)
    for name in re.findall(r"(?<![\w.])[^\W\d][\w.]*(?![\w.(])", left):
        if re.search(rf"{_STATISTIC}(?<![\w.]){re.escape(name)}(?![\w.])", formula):
            raise _leak(f"The formula computes from all the rows of `{name}`", _FIXED_NUMBERS)


class _Origins:
    """Traces nodes back to the user's arrays, through a `data` block, a transformed response, or a trick."""

    def __init__(self, spec: ModelSpec, observations: Observations) -> None:
        source = parse_bugs(spec.code)
        self._graph = graph = spec.graph
        self._block = source.data and Graph(source.data, source.declarations, spec.data, registry=graph.registry)
        self._arrays = {name for name, array in spec.data.arrays.items() if array.size > 1}
        self._tricks = {term.nodes.variable for term in observations.terms if isinstance(term, Trick)}
        self._transformations: list[Relation] = [
            each
            for each in graph.statements
            if isinstance(each, Definition) and each.variable in observations.variables
        ]

    def refuse_leak(self, factor: Factor, rows: Flags, kept: Mapping[Relation, Flags]) -> None:
        """Refuse rows unless they come from some array's elements that the `kept` rows do not read."""
        if not (self._block or self._tricks or self._transformations):
            return
        own, read = self._behind(factor, rows), self._given(_read_by(self._graph, kept))
        if own and all((flags & read.get(name, False)).any() for name, flags in own.items()):
            raise _leak(f"The rest of the model reads `{next(iter(own))}`, even where it is held out")
        first = self._behind(factor, np.arange(len(rows)) == rows.argmax())
        if first and not factor.event and all(each.all() and each.size == len(rows) for each in first.values()):
            name = factor.variable.name
            raise _leak(f"Each `{name}` is computed from all the rows of `{next(iter(first))}`", _FIXED_NUMBERS)

    def _behind(self, factor: Factor, rows: Flags) -> Elements:
        """The user's numbers that these observed rows stand for."""
        if factor.variable in self._tricks:
            return self._given(_read_by(self._graph, {factor: rows}))
        values = {factor.variable.name: np.isin(np.arange(factor.variable.size), factor.elements[rows])}
        return self._given(_read_by(self._graph, _defining(self._transformations, values)) or values)

    def _given(self, elements: Elements) -> Elements:
        """The elements of the user's arrays that are among these, or from which the `data` block computes them."""
        found = _read_by(self._block, _defining(self._block.relations, elements)) if self._block else {}
        found |= {name: flags | found.get(name, False) for name, flags in elements.items()}
        return {name: flags for name, flags in found.items() if name in self._arrays and flags.any()}


def _defining(relations: list[Relation], elements: Elements) -> dict[Relation, Flags]:
    """The rows of these relations that have some of the elements on their left."""
    found = {}
    for relation in relations:
        if (flags := elements.get(relation.variable.name)) is not None:
            found[relation] = np.asarray(flags[relation.elements].reshape(relation.rows.size, -1).any(axis=1))
    return found


def _read_by(graph: Graph, wanted: Mapping[Relation, Flags]) -> Elements:
    """All that some rows read, directly or through other nodes."""
    found: Elements = {}
    ancestors = graph.ancestry(dict(wanted), through=lambda relation: True)
    for relation, rows in (*wanted.items(), *ancestors.items()):
        if not rows.any():
            continue
        for ref, ref_rows in graph.dependence.references(relation.formulas, relation.rows.take(np.flatnonzero(rows))):
            if isinstance(ref.head, Variable):
                elements = graph.dependence.elements(ref, ref_rows)[1]
                found.setdefault(ref.head.name, np.zeros(ref.head.size, bool))[elements[elements >= 0]] = True
    return found


def _lagged_copies(spec: ModelSpec, observations: Observations) -> Iterator[tuple[str, str, Integers, Integers]]:
    """Each predictor that is a response moved down by some rows, and the pairs of observations that it links."""
    used = {name: array for name, array in spec.graph.data.arrays.items() if name in spec.graph.variables}
    if spec.regression and spec.data.original:  # which a formula may have transformed
        words = re.findall(r"[\w.]+", spec.regression.formula)
        used |= {name: column_of(spec, name) for name in words if name in spec.data.original.arrays}
    variables = observations.each(lambda nodes: np.full(nodes.rows.size, observations.variables.index(nodes.variable)))
    elements = observations.each(first_elements)
    for position, response in enumerate(observations.variables):
        number = np.full(response.size, -1)
        number[elements[variables == position]] = np.flatnonzero(variables == position)
        for name, column in used.items():
            if column.shape == response.shape and column.ndim == 1 and (lag := _lag(column, response)):
                is_copy = (column[lag:] == response.values[:-lag]) & (np.minimum(number[lag:], number[:-lag]) >= 0)
                yield name, response.name, number[:-lag][is_copy], number[lag:][is_copy]


def _lag(column: Floats, response: Variable) -> int:
    """How many rows the column is behind the response, or 0 if it is no copy of it."""
    y, is_varied = response.values, len(np.unique(response.values[:1000])) > _FEWEST_FOR_LAG
    for lag in range(1, min(_LONGEST_LAG, len(y) - _FEWEST_FOR_LAG) + 1):
        changes = np.abs(y[lag:] - y[:-lag]) > 0  # elsewhere the response is a copy of itself
        agrees = (column[lag:] == y[:-lag])[changes]
        if len(agrees) >= _FEWEST_FOR_LAG and agrees.mean() >= (0.5 if is_varied else 0.95):
            return lag
    return 0
