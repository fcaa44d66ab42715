"""Whether two fits are of the same observations, without which their likelihoods cannot be compared.

Equal responses do not prove it. Two subsets of a table that is sorted by a yes-or-no outcome can have the same column
of ones and zeros, so the rows' places in the table, their labels and the table's other columns are consulted too.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fullcond.data import Data
from fullcond.data.fingerprints import INDEX, Fingerprint, of_column
from fullcond.errors import FullcondError
from fullcond.indexing import Floats, Integers
from fullcond.likelihood.observations import Observations
from fullcond.likelihood.tricks import Trick, data_read_by

_MANY_CHANGES = 20  # in a column of responses, which other rows would then hardly repeat
_UNLIKE = 1.95  # the distance that two samples of one variable exceed once in a thousand, in units of their noise


@dataclass(frozen=True)
class Rows:
    """The rows of its table that a model observes."""

    size: int  # of the table
    places: Integers
    fingerprints: dict[str, Fingerprint]  # of the other columns, at those rows
    columns: dict[str, Floats]  # those of them that the model's data hold

    @staticmethod
    def of(observations: Observations, data: Data) -> Rows:
        """The rows of the response, or of the largest one if there are several."""
        response = max(observations.variables, key=lambda variable: variable.size)
        own = (term.nodes.elements.ravel() for term in observations.terms if term.nodes.variable is response)
        places = np.unique(np.concatenate(list(own)))
        others = data.only(data.arrays.keys() - {variable.name for variable in observations.variables})
        fingerprints = others.fingerprints_at(response.size, places) | data.fingerprints
        if not data.design:
            columns = {name: a.ravel()[places] for name, a in others.arrays.items() if a.size == response.size}
            return Rows(response.size, places, fingerprints, columns)
        size = response.size + len(data.design.left_out)
        return Rows(size, np.delete(np.arange(size), data.design.left_out)[places], fingerprints, {})


@dataclass(frozen=True)
class Observed:
    """What a fit observed, by the responses' names and then by index, whatever the order of the statements."""

    order: Integers  # the observations' numbers
    intervals: Floats  # the least and the greatest value of each observed number; NaN for a trick, which hides it
    hidden: list[Floats]  # the columns that tricks read, among which is the response
    rows: Rows
    weights: Floats  # how many times each observation counts, by its number

    @staticmethod
    def of(observations: Observations, data: Data) -> Observed:
        observations.require_some()
        names = sorted(variable.name for variable in observations.variables)
        keys, intervals, hidden = [], [], list[Floats]()
        for term, numbers in observations.numbers.items():
            elements = term.nodes.elements.reshape(len(term), -1)
            seen = np.stack(term.seen(observations.graph.lowering), axis=-1)
            if isinstance(term, Trick):
                seen = np.full_like(seen, np.nan)
                hidden += [variable.values for variable in data_read_by(observations.graph, term.nodes)]
            is_gap = np.isnan(seen[..., 0]) & bool(term.nodes.event)
            key = np.broadcast_arrays(numbers[:, None], elements, names.index(term.nodes.variable.name))
            keys.append(np.array(key)[:, ~is_gap])
            intervals.append(seen[~is_gap])
        number, element, name = np.hstack(keys)
        order = np.lexsort((element, name))
        in_order = np.array(list(dict.fromkeys(number[order].tolist())))
        rows = Rows.of(observations, data)
        return Observed(in_order, np.vstack(intervals)[order], hidden, rows, observations.weights)

    @property
    def responses(self) -> list[Floats]:
        """The columns that may be the response, with NaN where it is censored."""
        lower, upper = self.intervals.T
        if self.hidden:
            return [column for column in self.hidden if len(column) == len(lower)]
        return [np.where(lower == upper, lower, np.nan)]


def require_same_rows(names: tuple[str, str], first: Observed, second: Observed) -> None:
    """Raise an error that says how two fits' observations differ, if they do."""
    fits = "`{}` and `{}`".format(*names)
    if not _have_same_numbers(first, second):
        raise FullcondError(
            f"{fits} do not observe the same numbers in the same order, so their likelihoods cannot be compared. "
            "Fit both to the same rows, with the response on the same scale and censored in the same way."
        )
    one, other = first.weights[first.order], second.weights[second.order]
    if not (first.hidden or second.hidden) and len(one) == len(other) and not np.allclose(one, other):
        raise FullcondError(
            f"{fits} give their rows different frequency weights, so they are fits of different data. Give both the "
            "same weights."
        )
    lower, upper = first.intervals.T
    responses = np.where(np.isfinite(lower), lower, upper)
    if difference := _difference(first.rows, second.rows, responses):
        raise FullcondError(
            f"{fits} have equal responses, but seem to be fits of different rows: {difference}. Drop the rows that "
            "either model lacks, and fit both to that one table."
        )


def _have_same_numbers(first: Observed, second: Observed) -> bool:
    if first.intervals.shape != second.intervals.shape:
        return False
    if not first.hidden and not second.hidden:
        return bool(np.allclose(first.intervals, second.intervals, rtol=1e-12, atol=0, equal_nan=True))
    if first.hidden and second.hidden and not (first.responses and second.responses):  # one trick for all the rows
        return any(_agree(one, other) for one in first.hidden for other in second.hidden if len(one) == len(other))
    return any(_agree(one, other) for one in first.responses for other in second.responses)


def _agree(one: Floats, other: Floats) -> bool:
    """Whether two columns share some rows that have values, and are equal in all of those."""
    both = ~np.isnan(one + other)
    return bool(both.any() and (one[both] == other[both]).all())


def _difference(first: Rows, second: Rows, responses: Floats) -> str | None:
    """What shows that two sets of rows with equal responses are not the same, if anything does."""
    if first.size == second.size and len(odd := np.setxor1d(first.places, second.places)):
        return f"only one of them has row {odd[0] + 1}"
    names = [name for name in first.fingerprints if name in second.fingerprints]
    common = {name: (first.fingerprints[name], second.fingerprints[name]) for name in names}
    if of_column(responses).is_telling or any(one == other and one.is_telling for one, other in common.values()):
        return None
    differing = [name for name, (one, other) in common.items() if one != other and not _is_reused(name, first, second)]
    if INDEX in differing and all(labels.is_telling for labels in common[INDEX]):
        return "their tables' indexes differ"
    # Two models may well give one name to different columns, so that counts only if the responses are in long runs.
    changes = np.count_nonzero(np.nan_to_num(np.diff(responses)))
    if not differing or changes >= min(len(responses) / 4, _MANY_CHANGES):
        return None
    if differing == [INDEX]:
        return "their tables' indexes differ"
    return f"their columns named `{differing[0]}` differ (if those are different variables, rename one)"


def _is_reused(name: str, first: Rows, second: Rows) -> bool:
    """Whether two columns of one name are too unlike to be one variable, by the Kolmogorov-Smirnov test."""
    if name not in first.columns or name not in second.columns:
        return False
    one, other = np.sort(first.columns[name]), np.sort(second.columns[name])
    points = np.append(one, other)
    distance = np.abs(np.searchsorted(one, points) / len(one) - np.searchsorted(other, points) / len(other)).max()
    return bool(distance > _UNLIKE * np.sqrt(1 / len(one) + 1 / len(other)))
