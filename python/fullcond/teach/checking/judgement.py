"""From comparisons on the model's own numbers, and on generated ones, to right or wrong.

Real data can hide a term: beside a sum of squares of 1e16, a prior's rate of 1 is lost in rounding. They can also make
a right formula lose its digits. But two analytic formulas that agree while some names move a little agree for all
values of those names. So they can be compared where the numbers are of order one, and every term shows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role
from fullcond.teach.checking.difference import Difference
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.other_numbers import numbers_of
from fullcond.teach.trials.states import TrialStates

_Difference = TypeVar("_Difference", bound=Difference, covariant=True)
_CANCELLATION = 1e-3  # relative; a larger error at most states is never put down to the arithmetic of a right formula
_LOST_IN_DATA = 1e-9  # what a formula may lose on real data alone, as in sum(y^2) or an inverse, at any state
_BARELY_VISIBLE = 1e-7  # a term that was just hidden may show this much when the numbers move a little
_MANY_ROWS = 2 / 3  # as a share of the model's own; few enough for a size that is built in to show
_HIDDEN_BY_ROWS = "So many data hide the error, so this was found with a few generated rows."


@dataclass(frozen=True)
class Judgement(Generic[_Difference]):
    """Whether an answer is right.

    Attributes:
        ok: Whether it is right for the model's own numbers.
        general: Whether a right answer is so for any numbers; None if there are none to vary.
        differences: The comparisons that show its fault, if it has one; none if it has no value for other numbers.
        is_hidden: Whether that fault is too small to see clearly in the model's own numbers.
    """

    ok: bool
    general: bool | None
    differences: Sequence[_Difference]
    is_hidden: bool = False

    @property
    def read(self) -> set[str]:
        """The names that a wrong answer uses."""
        return {name for each in self.differences for name in each.read}


def agree(differences: Sequence[Difference], share: float = 0) -> bool:
    """Whether there are numbers to compare, and they all agree, to within a `share` beyond rounding."""
    has_numbers = any(each.usable.any() for each in differences)
    return has_numbers and all(not each.undefined.any() and each.is_within(share) for each in differences)


def is_plainly_wrong(difference: Difference) -> bool:
    """Whether, at most states, the error is more than any right formula's arithmetic could explain."""
    return not difference.is_within(_CANCELLATION, but_for=0.5)


def _reads_data(graph: Graph, read: set[str]) -> bool:
    """Whether an answer reads the observations or, if those are 0s and 1s and so cost no digits, the covariates."""
    observed = [factor.variable for factor in graph.with_role(Role.OBSERVED)]
    if all(np.isin(np.nan_to_num(variable.values), (0, 1)).all() for variable in observed):
        return any(name in read and values.ndim for name, values in graph.data.arrays.items())
    return any(variable.name in read for variable in observed)


def judge(
    models: TrialModels,
    compare: Callable[[TrialStates], Sequence[_Difference]],
    counted: frozenset[str] = frozenset(),
    resized: bool = True,
) -> Judgement[_Difference]:
    """Judge an answer that `compare` holds against the truth in any version of the model.

    Args:
        models: The model, with its own numbers and with others.
        compare: Makes the comparisons for one version.
        counted: The predictive variables that count as children.
        resized: Whether loops may change their length.
    """

    def elsewhere(trial: TrialStates | None) -> Sequence[_Difference]:
        try:
            return compare(trial) if trial else []
        except FullcondError:
            return []

    here = compare(models.actual(counted))
    if any(map(is_plainly_wrong, here)):
        return Judgement(False, None, here)
    generated = models.varied(counted, resized)
    anywhere = elsewhere(generated)
    general = agree(anywhere) if generated else None
    if (general and agree(here)) or (general is None and agree(here, _LOST_IN_DATA)):
        return Judgement(True, general, here)
    # The answer may have some numbers typed in, so only the names that it reads can change.
    read = {name for each in (*here, *anywhere) for name in each.read}
    at_order_one = elsewhere(models.with_changed(read, counted, order_one=True)) or here
    reads_data = _reads_data(models.graph, read)
    typed = [abs(float(v)) for name, v in numbers_of(models.graph).items() if not v.ndim and name not in read]
    cancelled = 1e-15 * max(typed, default=0)  # a large constant that stays can cancel beside small data
    holds_at_order_one = agree(at_order_one, min(cancelled, _LOST_IN_DATA) if reads_data else _LOST_IN_DATA)
    if holds_at_order_one and (general or all(each.is_within(_LOST_IN_DATA) for each in here)):
        return Judgement(True, general, anywhere)
    if not agree(here, _LOST_IN_DATA):
        fails_at_order_one = not holds_at_order_one and at_order_one is not here
        is_faint = fails_at_order_one and all(each.is_within(_BARELY_VISIBLE) for each in here)
        return Judgement(False, None, at_order_one if is_faint else here, is_faint)
    nearby = elsewhere(models.with_changed(read, counted, order_one=False))
    limit = max(_BARELY_VISIBLE, *(100 * each.errors_by_state.max() for each in here))
    if nearby and all(np.median(each.errors_by_state) < limit for each in nearby):  # typed numbers show at most states
        return Judgement(False, None, at_order_one, is_hidden=True)
    return Judgement(True, general, anywhere)  # it reads some name, and has that name's numbers typed in as well


def hidden_by_rows(
    models: TrialModels, faults_in: Callable[[TrialStates], list[str]], counted: frozenset[str] = frozenset()
) -> list[str]:
    """The faults of a function that draws, and has passed on the model's own data, which only a few rows show.

    Many rows hide an error such as a shape that is off by 1/2. But a right function also fails on a few generated rows
    if it has the model's numbers built in. That shows on many generated rows too, and the error does not.
    """
    with suppress(FullcondError):  # the function cannot take data of another size
        if (few := models.with_other_rows(0, counted)) and (faults := faults_in(few)):
            many = models.with_other_rows(_MANY_ROWS, counted)
            return [*faults, _HIDDEN_BY_ROWS] if many and not faults_in(many) else []
    return []
