"""The functions that a formula may use, each with the meaning that it has in R."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fullcond.data.collation import sorted_labels
from fullcond.data.entries import Entry, check_shape
from fullcond.data.levels import relabelled
from fullcond.errors import DataError, did_you_mean
from fullcond.frontends.formula import splines
from fullcond.frontends.formula.factors import LOGICAL, Factor, as_factor, intervals, with_levels
from fullcond.frontends.formula.parsing import Call, FormulaError, Tree, applied, spelling
from fullcond.frontends.formula.polynomials import orthonormal, recurrence
from fullcond.frontends.formula.variables import Operators
from fullcond.indexing import Floats

_ELEMENTWISE = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor")
_STATISTICS: dict[str, Callable[[Floats], Any]]
_STATISTICS = {"mean": np.nanmean, "sd": partial(np.nanstd, ddof=1), "median": np.nanmedian}
_STATISTICS |= {"min": np.nanmin, "max": np.nanmax}
_HIGHEST_DEGREE = 20
_MOST_PIECES = 200  # of a spline or a `cut`


class Variables(Operators):
    """Evaluates a formula's variables."""

    def _called(self, tree: Call) -> Any:
        recodings = {"factor": self._factor, "ordered": self._factor, "cut": self._cut, "ifelse": self._ifelse}
        functions: dict[str, Any] = {
            "I": self.value,
            "log": self._log,
            **recodings,
            "as.factor": self._as_factor,
            "relevel": self._relevel,
            "as.numeric": self._as_numeric,
            "scale": self._scale,
            "poly": self._poly,
            "bs": partial(self._bs, spelling(tree)),
            "ns": partial(self._ns, spelling(tree)),
            "s": lambda x, *, k=None: self.numbers(x),  # its straight line; `wiggles` has the rest
            "seq": self._seq,
            "quantile": self._quantile,
            **{
                name: lambda x: self._learnt(f"{tree.function} {spelling(x)}", _STATISTICS[tree.function], x)
                for name in _STATISTICS
            },
            **{name: lambda x: getattr(np, tree.function)(self.numbers(x)) for name in _ELEMENTWISE},
        }
        if (name := tree.function) not in functions:
            raise FormulaError(
                f"`{name}` is not a function that a formula can use here. Those are {', '.join(functions)}; also "
                "`offset(...)` as a term and `cbind(...)` as the response. Add anything else to the data as a column."
            )
        evaluate = partial(applied, functions[name], tree)
        return self.with_own_gaps(tree, evaluate) if name in recodings and len(tree.args) > 1 else evaluate()

    def _learnt(self, key: str, statistic: Callable[[Floats], Any], x: Tree) -> Any:
        """A statistic of x in the fitted data, which is remembered for new rows."""
        values = np.atleast_1d(self.numbers(x))
        if key not in self.memory:
            if np.isfinite(values).sum() < 2:
                raise DataError(f"`{spelling(x)}` needs two or more finite values.")
            self.memory[key] = statistic(values).tolist()
        return self.memory[key]

    def _log(self, x: Tree, base: Tree | None = None) -> Any:
        return np.log(self.numbers(x)) / np.log(self.setting(base, math.e))

    def _as_factor(self, x: Tree) -> Factor:
        value = self.groups(x)
        return value if isinstance(value, Factor) else as_factor(np.atleast_1d(self.numbers(x)))

    def _relevel(self, x: Tree, ref: Tree) -> Factor:
        factor, first = self._as_factor(x), self.value(ref)
        if not isinstance(first, str):
            raise FormulaError(f'Give the first level in quotes, as in `relevel({spelling(x)}, ref = "a")`.')
        self._require_level(first, factor, f"relevel({spelling(x)}, {spelling(ref)})")
        return with_levels(factor, tuple(dict.fromkeys((first, *factor.levels))))

    def _as_numeric(self, x: Tree) -> Any:
        if isinstance(value := self.value(x), Factor) and value.levels != LOGICAL:
            return with_levels(value, tuple(self.memory.setdefault(f"codes {spelling(x)}", value.levels))).codes
        return self.numbers(x)

    def _scale(self, x: Tree, center: Tree | None = None, scale: Tree | None = None) -> Any:
        if any(setting and spelling(setting) not in ("TRUE", "T", "FALSE", "F") for setting in (center, scale)):
            raise FormulaError("`scale` takes TRUE or FALSE. For a centre of your own, write `I((x - 10) / 2)`.")
        centre = self._learnt(f"mean {spelling(x)}", np.nanmean, x) * self.setting(center, 1)

        def spread(values: Floats) -> Any:
            return np.sqrt(np.nansum((values - centre) ** 2) / (np.isfinite(values).sum() - 1))

        divisor = self._learnt(f"spread {spelling(x)} {centre}", spread, x) if self.setting(scale, 1) else 1
        return (self.numbers(x) - centre) / divisor

    def _poly(self, x: Tree, degree: Tree | None = None, raw: Tree | None = None) -> Floats:
        values, order, is_raw = np.atleast_1d(self.numbers(x)), self.setting(degree, 1), self.setting(raw, 0)
        key, seen = f"poly {spelling(x)} {order} {is_raw}", values[~np.isnan(values)]
        if key not in self.memory:
            if order not in range(1, min(len(np.unique(seen)), _HIGHEST_DEGREE + 1)):
                limit = f"below the number of distinct values of `{spelling(x)}`, and at most {_HIGHEST_DEGREE}"
                raise FormulaError(f"The degree of `poly` must be a whole number {limit}.")
            self.memory[key] = [[], []] if is_raw else list(recurrence(seen, int(order)))
        return values[:, None] ** np.arange(1, order + 1) if is_raw else orthonormal(values, *self.memory[key])

    def _whole(self, tree: Tree | None, default: int, least: int, most: int = _MOST_PIECES) -> int:
        if (value := self.setting(tree, default)) not in range(least, most + 1):
            raise FormulaError(
                f"`{spelling(tree) if tree else default}` must be a whole number from {least} to {most}."
            )
        return int(value)

    def _seq(self, start: Tree, to: Tree, by: Tree | None = None) -> list[float]:
        first, step = self.setting(start), self.setting(by, 1)
        if not 0 <= (steps := np.divide(self.setting(to) - first, step) + 1e-10) <= _MOST_PIECES:
            raise FormulaError(f"`seq` must reach its end in at most {_MOST_PIECES} steps.")
        return list(first + step * np.arange(int(steps) + 1))

    def _quantile(self, x: Tree, probs: Tree) -> list[float]:
        shares = self.numeric_vector(probs)
        if ((shares < 0) | (shares > 1)).any():
            raise FormulaError(f"The probabilities of `quantile` are from 0 to 1, unlike `{spelling(probs)}`.")
        return list(self._learnt(f"quantile {spelling(x)} {spelling(probs)}", partial(np.nanquantile, q=shares), x))

    def _factor(
        self, x: Tree, levels: Tree | None = None, labels: Tree | None = None, *, ordered: Tree | None = None
    ) -> Factor:
        """A value that is not among the `levels` is missing. Being `ordered` changes nothing here."""
        factor = self._as_factor(x)
        if levels is not None:
            wanted = self.labels(levels)
            if factor.levels == LOGICAL:
                wanted = [{"0": "FALSE", "1": "TRUE"}.get(level, level) for level in wanted]
            if len(set(wanted)) < len(wanted):
                raise FormulaError(f"`{spelling(levels)}` has a level twice.")
            unlisted = [] if self._is_new else [level for level in factor.levels if level not in wanted]
            for level in (level for level in wanted if level not in factor.levels and not level[-1:].isdigit()):
                if hint := did_you_mean(level, unlisted):
                    raise DataError(f"`{spelling(x)}` has no level `{level}`.{hint}")
            factor = with_levels(factor, tuple(wanted))
        elif labels is not None:
            factor = with_levels(factor, tuple(self.memory.setdefault(f"codes {spelling(x)}", list(factor.levels))))
        return self._renamed(factor, labels)

    def _renamed(self, factor: Factor, labels: Tree | None) -> Factor:
        """The factor with other names for its levels. Those that get one name are merged."""
        if labels is None:
            return factor
        if len(names := self.labels(labels)) != len(factor.levels):
            raise FormulaError(f"`{spelling(labels)}` must have one label for each of {len(factor.levels)} levels.")
        return as_factor(relabelled(Entry(factor.codes), names, list(dict.fromkeys(names))))

    def _cut(
        self,
        x: Tree,
        breaks: Tree,
        labels: Tree | None = None,
        include_lowest: Tree | None = None,
        right: Tree | None = None,
        *,
        ordered_result: Tree | None = None,
    ) -> Factor | Floats:
        ends = np.sort(self.numeric_vector(breaks))
        if len(ends) == 1:  # so many equal intervals, which reach a thousandth of the range beyond it
            low, high = (self._learnt(f"{name} {spelling(x)}", _STATISTICS[name], x) for name in ("min", "max"))
            ends = np.linspace(low, high, self._whole(breaks, 0, 2) + 1)
            ends[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
        if not (len(ends) > 1 and (np.diff(ends) > 0).all()):
            raise FormulaError(f"The breaks of `cut({spelling(x)}, {spelling(breaks)})` must be distinct.")
        values = np.atleast_1d(self.numbers(x))
        factor = intervals(values, ends, bool(self.setting(right, 1)), bool(self.setting(include_lowest)))
        return factor.codes if labels and spelling(labels) in ("FALSE", "F") else self._renamed(factor, labels)

    def _ifelse(self, test: Tree, yes: Tree, no: Tree) -> Factor | Floats:
        """Labels on either side make a factor, as a column of text does in R."""
        holds, sides = self.numbers(test), [self.value(yes), self.value(no)]

        def chosen(first: Floats, second: Floats) -> Floats:
            return np.where(np.isnan(holds), np.nan, np.where(holds != 0, first, second))

        if not any(isinstance(side, str) or getattr(side, "levels", LOGICAL) != LOGICAL for side in sides):
            return chosen(self.numbers(yes), self.numbers(no))
        factors = [
            Factor(np.ones(1), (side,)) if isinstance(side, str) else self._as_factor(tree)
            for side, tree in zip(sides, (yes, no), strict=True)
        ]
        levels = tuple(sorted_labels({level for factor in factors for level in factor.levels}))
        return Factor(chosen(*(with_levels(factor, levels).codes for factor in factors)), levels)

    def _bs(
        self,
        label: str,
        x: Tree,
        df: Tree | None = None,
        knots: Tree | None = None,
        degree: Tree | None = None,
        *,
        boundary_knots: Tree | None = None,
    ) -> Floats:
        order = self._whole(degree, 3, 1, _HIGHEST_DEGREE)
        found = self._knots(label, x, self._whole(df, order, order) - order, knots, boundary_knots)
        return self._basis(x, len(found) + order, partial(splines.b_splines, knots=found, degree=order))

    def _ns(
        self,
        label: str,
        x: Tree,
        df: Tree | None = None,
        knots: Tree | None = None,
        *,
        boundary_knots: Tree | None = None,
    ) -> Floats:
        found = self._knots(label, x, self._whole(df, 1, 1) - 1, knots, boundary_knots)
        return self._basis(x, len(found), partial(splines.natural_splines, knots=found))

    def _knots(self, label: str, x: Tree, count: int, knots: Tree | None, boundary: Tree | None) -> Floats:
        """The boundary knots, with the others between them: those given, or else `count` of them at quantiles."""

        def placed(values: Floats) -> Floats:
            values = values[np.isfinite(values)]
            ends = np.sort(self.numeric_vector(boundary)) if boundary else np.array([values.min(), values.max()])
            inside = values[(ends[0] <= values) & (values <= ends[-1])] if len(ends) == 2 else values[:0]
            if not len(inside):
                raise FormulaError(f"`{label}` needs two boundary knots, with some of the data between them.")
            inner = self.numeric_vector(knots) if knots else np.quantile(inside, np.arange(1, count + 1) / (count + 1))
            if not (np.isfinite(ends).all() and ends[0] < inner.min(initial=ends[1]) and (inner < ends[1]).all()):
                remedy = "Lower `df`, or give `knots` inside that range."
                raise DataError(f"The knots of `{label}` must be between {ends[0]:g} and {ends[1]:g}. {remedy}")
            return np.sort(np.append(ends, inner))

        return np.array(self._learnt(f"knots {label}", placed, x))

    def _basis(self, x: Tree, width: int, functions: Callable[[Floats], Floats]) -> Floats:
        values = np.atleast_1d(self.numbers(x))
        check_shape((len(values), width))
        return np.where(np.isfinite(values)[:, None], functions(np.where(np.isfinite(values), values, 0)), np.nan)

    def wiggles(self, tree: Call, rows: Any) -> Floats:
        """The penalised columns of `s(x)` at these rows, which in a fit are the ones that set its basis."""
        key = f"smooth {spelling(tree)}"

        def columns(x: Tree, *, k: Tree | None = None) -> Floats:
            values = self.numbers(x)[rows]
            if key not in self.memory:
                size = self._whole(k, 10, 3)
                if (distinct := len(np.unique(values))) < size:
                    remedy = f"Write `s({spelling(x)}, k = {distinct})`." if distinct > 2 else "Use it as it is."
                    raise DataError(f"`{spelling(tree)}` needs {size} distinct values, and has {distinct}. {remedy}")
                check_shape((len(values), size))
                self.memory[key] = splines.thin_plate(values, size).tolist()
            knots, *heights = self.memory[key]
            return splines.interpolated(values, np.array(knots), np.transpose(heights))

        return applied(columns, tree)
