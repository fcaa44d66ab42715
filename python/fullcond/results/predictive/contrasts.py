"""Contrasts: how the average expected response changes when one column of the data is set to other values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from fullcond.arguments import name_list, one_of, probability
from fullcond.dataflow.elementwise import Random
from fullcond.dataflow.sums import segment_sum
from fullcond.errors import FullcondError
from fullcond.indexing import Floats, Integers
from fullcond.results.findings import named
from fullcond.results.new_data import Scenario
from fullcond.results.predictive.covariates import Column, Covariates
from fullcond.results.predictive.effects import is_in_lagged_residuals, is_linear_autoregression, varying_effects
from fullcond.results.predictive.expected import EFFECTS, Expectation
from fullcond.results.predictive.quadrature import Integrand, evaluated
from fullcond.results.summary import describe
from fullcond.run.draws import Draws

if TYPE_CHECKING:
    import pandas as pd

_NO_EFFECT = {"difference": 0, "ratio": 1, "slope": 0, "mean": None}  # for each kind of contrast
_STEP = 1e-5  # of a central difference, as a share of the column's spread
_MOST_SETTINGS = 500  # for each of which the model is built again


@dataclass(frozen=True, eq=False)
class Contrast:
    """Draws of some comparisons. It prints as a table."""

    title: str
    labels: pd.DataFrame  # a row for each comparison, which says what it compares and where
    draws: Floats  # (chain, draw, comparison)
    null: float | None  # the value that means no effect; means have none

    def summary(self, prob: float = 0.95, *, hdi: bool = False) -> pd.DataFrame:
        """The mean, sd and quantiles of each comparison, and the probability that it is above 0, or a ratio above 1.

        Args:
            prob: The probability of the equal-tailed interval.
            hdi: Whether to add the highest-density interval.
        """
        import pandas as pd

        columns = describe(self.draws, probability("prob", prob), hdi)
        if self.null is not None:
            columns[f"P(>{self.null:g})"] = (self.draws > self.null).mean(axis=(0, 1))
        return pd.DataFrame(columns, self.labels.set_index(list(self.labels)).index)

    def __repr__(self) -> str:
        table = self.summary().drop(columns=["25%", "75%"]).reset_index()
        return f"{self.title}\n{table.to_string(index=False, float_format=_three_digits, max_rows=60)}"


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}"


def contrast(
    expectation: Expectation,
    name: str,
    levels: Sequence[Any] | None,
    kind: str | None,
    pairwise: bool,
    by: str | Sequence[str] | None,
    at: Mapping[str, Any] | None,
    data: object,
) -> Contrast:
    """See `Fit.contrast`."""
    import pandas as pd

    table = Covariates(expectation, data)
    column, fixed = table.predictor(name), table.settings(at)
    default = "slope" if levels is None and not column.is_discrete else "difference"
    kind = one_of("kind", kind or default, _NO_EFFECT)
    groupings = [table.column(other) for other in (() if by is None else name_list("by", by))]
    if both := [each.name for each in (*groupings, *([] if kind == "slope" else [column])) if each in fixed]:
        raise FullcondError(f"`{both[0]}` is set by `at`, so it cannot also be compared or be in `by`.")
    if kind == "slope" and (levels is not None or pairwise or column.is_factor):
        raise FullcondError(
            f"A slope is of a numeric column, with no `levels`. For one at a value, use `at={{{name!r}: ...}}`."
        )
    values = [] if kind == "slope" else _levels(column, levels, least=1 if kind == "mean" else 2)
    places = [dict(zip(fixed, place, strict=True)) for place in product(*fixed.values())]
    if len(places) * max(len(values), 2) > _MOST_SETTINGS:
        raise FullcondError(
            f"That is more than {_MOST_SETTINGS} settings of the data. Give fewer `levels` or fewer in `at`."
        )

    averages, pairs = Averages(table, expectation.draws, groupings), list(combinations(range(len(values)), 2))
    pairs = pairs if pairwise else pairs[: len(values) - 1]
    if kind == "slope":
        found, compared = [averages.slope(column, place) for place in places], ["slope"]
    else:
        means = [averages.of([place | {column: value} for value in values], column) for place in places]
        found, compared = list(chain(*means)), list(map(column.shown, values))
        if kind != "mean":
            compare, sign = (np.divide, "/") if kind == "ratio" else (np.subtract, "-")
            found = [compare(each[b], each[a]) for each in means for a, b in pairs]
            compared = [f"{compared[b]} {sign} {compared[a]}" for a, b in pairs]
    width = found[0].shape[2] // len(averages.groups)
    categories = [[word] for word in expectation.categories(width)] if expectation.is_categorical else [[]]
    rows = [
        [comparison, *(each.shown(value) for each, value in place.items()), *group, *category]
        for place, comparison, group, category in product(places, compared, averages.groups, categories)
    ]
    headings = [name, *(f"at {each.name}" for each in fixed), *averages.headings]
    labels = pd.DataFrame(rows, columns=[*headings, expectation.name] if expectation.is_categorical else headings)
    return Contrast(_title(kind, averages), labels, np.concatenate(found, axis=2), _NO_EFFECT[kind])


def _title(kind: str, averages: Averages) -> str:
    expectation = averages.expectation
    what = "probability of each" if expectation.is_categorical else "expected"
    phrases = [
        f"{'Average' if kind == 'mean' else kind.capitalize()} of the {what} {expectation.title}",
        f"over {averages.weights[averages.rows].sum():,.0f} observations",
    ]
    if expectation.has_groups:
        phrases.append(EFFECTS[expectation.effects])
    if averages.unfitted:
        phrases.append(f"but averaged over {named(sorted(averages.unfitted))}, which the fit lacks for these rows")
    return ", ".join(phrases)


def _levels(column: Column, levels: Sequence[Any] | None, least: int) -> list[float]:
    if levels is None and not column.is_discrete:
        raise FullcondError(f"`{column.name}` is a number, so say which values to compare, as in `levels=[0, 1]`.")
    values = column.present.tolist() if levels is None else column.coded(levels)
    if len(values) < least or len(set(values)) < len(values):
        raise FullcondError(f"A contrast needs two or more different values of `{column.name}`, each given once.")
    return values


class Averages:
    """Averages of the expected response over a table's rows, within groups, with some columns set."""

    def __init__(self, table: Covariates, draws: Draws, by: list[Column]) -> None:
        self.table, self.draws, self.expectation = table, draws, table.expectation
        self.unfitted = set[str]()  # the effects that had to be averaged over
        self.weights, variable = self.expectation.weights(table.graph), table.graph.variables[self.expectation.name]
        keys = np.column_stack([np.zeros(table.size), *(table.by_row(column, column.values) for column in by)])
        self.headings = [f"by {column.name}" for column in by]
        shown: list[Callable[[float], str]] = [column.shown for column in by]
        if self.expectation.distribution.value_rank and len(variable.shape) > 1:  # each element of a vector apart
            keys = np.column_stack([keys, np.arange(table.size) % variable.shape[-1] + 1])
            self.headings.append(variable.name)
            shown.append("{:g}".format)
        self.rows: Integers = np.flatnonzero((self.weights > 0) & ~np.isnan(keys).any(axis=1))
        distinct, group = np.unique(keys[self.rows], axis=0, return_inverse=True)
        self.group = group.ravel()
        self.groups = [[show(value) for show, value in zip(shown, key[1:], strict=True)] for key in distinct]
        self.shares = self.weights[self.rows] / np.bincount(self.group, self.weights[self.rows])[self.group]

    def of(
        self,
        settings: list[dict[Column, Any]],
        varied: Column | None = None,
        scale: Any = 1.0,
        draws: Draws | None = None,
    ) -> list[Floats]:
        """For each setting, the average expected response times `scale`, as (chain, draw, group and category).

        It is an error if they are all the same though a column is `varied`.
        """
        model, name = self.expectation.model, self.expectation.name
        # Earlier responses that kept their values would turn the column's effect on them into residuals.
        anew = {name} if any(is_in_lagged_residuals(model, name, column.array) for column in settings[0]) else set()
        if anew and not is_linear_autoregression(model, name):
            raise FullcondError(
                f"Setting this column would change the earlier residuals of `{name}` too, and its mean is not linear "
                "in those. Summarise the coefficient, or compare the draws of `fit.predict`."
            )
        scenarios = [self.table.scenario(setting, anew) for setting in settings]
        # An effect whose distribution reads the changed column has no fitted value in some setting, so none is used.
        changed = {f.variable.name for each in scenarios for f, numbers in each.fitted.items() if (numbers < 0).any()}
        also = changed & varying_effects(model)
        self.unfitted |= also - self.expectation.averaged - self.expectation.centred
        integrands = [self._summed(scenario, also, anew, scale) for scenario in scenarios]
        if varied and len(integrands) > 1 and len({each.vector.key for each in integrands}) == 1:
            raise FullcondError(
                f'With `effects="{self.expectation.effects}"`, the expected `{self.expectation.name}` is the same at '
                f"these values of `{varied.name}`. If it changes in steps, give `levels` on either side of one."
            )
        return evaluated(draws or self.draws, integrands, 0)

    def _summed(self, scenario: Scenario, also: set[str], centred: set[str], scale: Any) -> Integrand:
        integrand = self.expectation.integrand(scenario, share=True, also=also, centred=centred)
        width = len(integrand.vector) // len(self.weights)
        elements, cells = ((each[:, None] * width + np.arange(width)).ravel() for each in (self.rows, self.group))
        factors = np.repeat(self.shares * np.broadcast_to(scale, self.weights.shape)[self.rows], width)
        vector = segment_sum(integrand.vector.take(elements).scaled(factors), cells, len(self.groups) * width)
        if any(isinstance(node, Random) for node in vector.inputs):
            raise FullcondError(
                f"With these data, `{self.expectation.name}` rests on a series or on missing values that would have "
                "to be simulated afresh. Compare the draws of `fit.predict` instead."
            )
        return replace(integrand, vector=vector)

    def slope(self, column: Column, place: dict[Column, Any]) -> Floats:
        """The average derivative, by a central difference. A longer step must give the same, or there is a jump."""
        x = np.broadcast_to(place.get(column, column.values), column.values.shape)
        spread = float(np.nanstd(column.values)) or 1.0
        step = _STEP * (np.minimum(x, spread) if (column.present > 0).all() and np.nanmin(x) > 0 else spread + 0 * x)
        if np.isnan(x).any():
            raise FullcondError(
                f"`{column.name}` has missing values, at which there is no slope. Give `levels` or `at`."
            )

        def difference(step: Floats, draws: Draws) -> Floats:
            settings = [place | {column: x + sign * step} for sign in (-1, 1)]
            below, above = self.of(settings, column, self.table.by_row(column, 0.5 / step), draws)
            return above - below

        slopes, few = difference(step, self.draws), self.draws.at_most(20)
        near = replace(self.draws, values=slopes.view()).at_most(20).values
        if np.abs(difference(3 * step, few) - near).max() > 0.01 * np.abs(near).max():
            raise FullcondError(
                f"The response jumps at some value of `{column.name}`, so it has no slope. Give `levels`."
            )
        return slopes
