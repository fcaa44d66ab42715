"""Which observations are held out together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fullcond.distributions import Weighted
from fullcond.errors import FullcondError
from fullcond.expr.formula import Ref
from fullcond.expr.printing import text
from fullcond.graph.relations import Factor
from fullcond.indexing import Flags, Floats, Integers
from fullcond.likelihood.observations import Observations
from fullcond.spec import ModelSpec


class Fold(NamedTuple):
    """The observations that one refit scores."""

    numbers: Integers
    taken: Floats  # from the frequency weight of each
    whole: Integers  # those of them of which nothing is left

    @staticmethod
    def of(numbers: Integers, taken: Floats, weights: Floats) -> Fold:
        """The fold that takes these amounts from these observations. `weights` are those of all the observations."""
        return Fold(numbers[taken > 0], taken[taken > 0], numbers[taken == weights[numbers]])


def units_of(spec: ModelSpec, observations: Observations, by: object) -> Integers:
    """A code for each observation, which it shares with those that must be held out with it: its row, or its group."""
    import pandas as pd

    if by is None:  # the responses of one row of a joint model stay together
        return observations.each(lambda nodes: nodes.variable.size**2 + first_elements(nodes))
    if isinstance(by, str) and all(by in _counters(term.nodes) for term in observations.terms):
        return observations.each(lambda nodes: _counters(nodes)[by])
    column = column_of(spec, by) if isinstance(by, str) else _at_fitted_rows(spec, np.asarray(by))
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


def shares(folds: Integers, weights: Floats, seed: int) -> Floats:
    """Split each row's weight among the folds, as (row, fold): 1 goes to its own fold, and the rest at random."""
    k = folds.max()
    others = np.random.default_rng([seed, 1]).multinomial(weights.astype(int) - 1, np.full(k, 1 / k))
    return np.asarray(others + (folds[:, None] == np.arange(1, k + 1)), float)


def weight_column(observations: Observations) -> str | None:
    """The array of data that has the weight of each observation in turn, if there is one that serves nothing else."""
    law, graph = observations.terms[0].nodes.distribution, observations.graph
    if not (isinstance(law, Weighted) and isinstance(law.weight, Ref)):
        return None
    array = law.weight.head
    uses = sum(array in expr.symbols for relation in graph.relations for expr in relation.formulas)
    is_in_order = np.array_equal(graph.data.arrays.get(array.name, ()), observations.weights)
    return array.name if is_in_order and uses == 1 else None


def first_elements(nodes: Factor) -> Integers:
    return nodes.elements.reshape(nodes.rows.size, -1)[:, 0]


def _counters(nodes: Factor) -> dict[str, Integers]:
    return {text(counter): nodes.rows.columns[counter] for counter in nodes.loops}


def _at_fitted_rows(spec: ModelSpec, column: Floats) -> Floats:
    """A column of the user's table, without the rows that a formula dropped."""
    design = spec.regression
    is_whole = design and column.shape == (int(spec.data.arrays["N"]) + len(design.left_out),)
    return np.delete(column, design.left_out) if design and is_whole else column


def column_of(spec: ModelSpec, name: str) -> Floats:
    """A column of the user's data, at the fitted rows."""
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
