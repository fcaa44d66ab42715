"""Which observations are held out together, and whether they can be held out at all."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fullcond.errors import FullcondError
from fullcond.expr.printing import text
from fullcond.frontends import parse_bugs
from fullcond.graph.relations import Factor, Relation, Variable
from fullcond.indexing import Flags, Floats, Integers
from fullcond.likelihood.observations import Observations
from fullcond.run.simulate import with_data_block
from fullcond.spec import ModelSpec

_LONGEST_LAG = 24
_FEWEST_FOR_LAG = 12  # rows, among which a column may follow the response by chance
_INSTEAD = (
    "Hold out whole series with `kfold(by=...)`, or fit the earlier rows and score the later ones with "
    "`fit.log_likelihood(data)`."
)


def units_of(spec: ModelSpec, observations: Observations, by: object) -> Integers:
    """A code for each observation, which it shares with those that must be held out with it: its row, or its group."""
    import pandas as pd

    if by is None:  # the responses of one row of a joint model stay together
        return observations.each(lambda nodes: nodes.variable.size**2 + first_elements(nodes))
    if isinstance(by, str) and all(by in _counters(term.nodes) for term in observations.terms):
        return observations.each(lambda nodes: _counters(nodes)[by])
    column = _column(spec, by) if isinstance(by, str) else _at_fitted_rows(spec, np.asarray(by))
    codes = pd.factorize(column.ravel())[0]

    def groups(nodes: Factor) -> Integers:
        shape = nodes.variable.shape
        if not column.ndim or column.shape != shape[: column.ndim]:
            raise FullcondError(
                f"`by` needs a value for each row of `{nodes.variable.name}`, whose shape is {shape}, but its own is "
                f"{column.shape}. To hold out one response of several, give `response`."
            )
        found = codes[first_elements(nodes) // (nodes.variable.size // column.size)]
        if (found < 0).any():
            raise FullcondError(f"`by` is missing for `{nodes.node_name(int(found.argmin()))}`.")
        return np.asarray(found)

    return observations.each(groups)


def dealt(units: Integers, k: int, seed: int) -> Integers:
    """A fold from 1 to k for each observation: the units are shuffled, and dealt like cards."""
    kinds, which = np.unique(units, return_inverse=True)
    if len(kinds) < 2:
        raise FullcondError("Cross-validation needs at least two rows or groups, and there is one.")
    return np.random.default_rng(seed).permutation(len(kinds))[which] % k + 1


def first_elements(nodes: Factor) -> Integers:
    return nodes.elements.reshape(nodes.rows.size, -1)[:, 0]


def _counters(nodes: Factor) -> dict[str, Integers]:
    return {text(counter): nodes.rows.columns[counter] for counter in nodes.loops}


def _at_fitted_rows(spec: ModelSpec, column: Floats) -> Floats:
    """A column of the user's table, without the rows that a formula dropped."""
    design = spec.regression
    is_whole = design and column.shape == (int(spec.data.arrays["N"]) + len(design.left_out),)
    return np.delete(column, design.left_out) if design and is_whole else column


def _column(spec: ModelSpec, name: str) -> Floats:
    data = spec.data
    if indices := [term.index for term in (data.design.varying if data.design else ()) if term.group == name]:
        return data.arrays[indices[0]]
    for source in filter(None, (data.original, data)):
        if name in source.cells:
            return _at_fitted_rows(spec, source.levels(name).array)
        if name in source.arrays:
            return _at_fitted_rows(spec, source.arrays[name])
    names = [key for key, array in (data.original or data).arrays.items() if array.ndim]
    raise FullcondError(
        f"`by` is `{name}`, but the fit's data have no such column; they have {', '.join(names[:20])}. Give one of "
        "those, the counter of a loop, or an array with a group for each row."
    )


def rows_of(observations: Observations, chosen: Flags) -> dict[Factor, Flags]:
    """The rows of the joint density that some observations account for, with the gaps of their vectors."""
    found: dict[Factor, Flags] = {}
    for term, numbers in observations.numbers.items():
        for factor, rows, owners in (*term.sources, *(term.unseen if term.nodes.has_gaps else ())):
            found.setdefault(factor, np.zeros(factor.rows.size, bool))[rows[chosen[numbers[owners]]]] = True
    return found


def refuse_leaks(spec: ModelSpec, observations: Observations, folds: list[Integers]) -> None:
    """Raise an error if a refit without one of these sets of observations would still read a value from it."""
    _refuse_data_block(spec, observations)
    copies = list(_lagged_copies(spec, observations))
    for held in map(observations.flags, folds):
        kept: dict[Relation, Flags] = dict(rows_of(observations, ~held).items())
        is_read = spec.graph.ancestry(kept, through=lambda relation: True)
        for factor, rows in rows_of(observations, held).items():
            if (leaks := rows & is_read[factor]).any():
                raise FullcondError(
                    f"`{factor.node_name(int(leaks.argmax()))}` cannot be held out: the rest of the model reads it, as "
                    f"a lagged response or through a statistic such as its mean, so it would leak into its own refit. "
                    f"{_INSTEAD}"
                )
        for name, response, earlier, later in copies:
            # One series may end on the value that the next one's first row has, by chance.
            if (held[earlier] & ~held[later]).sum() > held[earlier].sum() / 2:
                raise FullcondError(
                    f"`{name}` holds earlier values of `{response}`, so a held-out row would leak into its own refit "
                    f"as another row's predictor. {_INSTEAD}"
                )


def _lagged_copies(spec: ModelSpec, observations: Observations) -> Iterator[tuple[str, str, Integers, Integers]]:
    """Each predictor that is a response moved down by some rows, and the pairs of observations that it links."""
    used = {name: array for name, array in spec.graph.data.arrays.items() if name in spec.graph.variables}
    if spec.regression and spec.data.original:  # which a formula may have transformed
        words = re.findall(r"[\w.]+", spec.regression.formula)
        used |= {name: _column(spec, name) for name in words if name in spec.data.original.arrays}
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


def _refuse_data_block(spec: ModelSpec, observations: Observations) -> None:
    """Refuse a `data` block whose results change with a response."""
    given, computed = spec.data.arrays, spec.data_block
    for name in (variable.name for variable in observations.variables if computed and variable.name in given):
        other = replace(spec.data, arrays=given | {name: given[name] * 0 + np.nanmax(given[name])})
        with suppress(FullcondError):
            again = with_data_block(parse_bugs(spec.code), other, registry=spec.graph.registry).arrays
            if all(np.array_equal(again[key], value, equal_nan=True) for key, value in computed.items()):
                continue
        raise FullcondError(
            f"The `data` block computes from `{name}`, so held-out rows would leak into their own refits. Give the "
            "model numbers that do not depend on the response."
        )
