"""The left of a formula: the response, and what `cbind`, `Surv` or brms's additions after `|` say about it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fullcond.errors import DataError
from fullcond.frontends.formula.factors import LOGICAL, Factor, as_factor, with_levels
from fullcond.frontends.formula.families import BINARY, CATEGORIES, COUNTS, FAMILIES, POSITIVE, Values
from fullcond.frontends.formula.frame import Frame, first_ten
from fullcond.frontends.formula.functions import Variables
from fullcond.frontends.formula.parsing import (
    Binary,
    Call,
    FormulaError,
    Literal,
    Tree,
    Variable,
    applied,
    names_in,
    operands,
    spelling,
)
from fullcond.indexing import Floats

_CENSORING = {"left": -1, "none": 0, "right": 1, "interval": 2}  # brms's words and codes
_CAN_BE_CENSORED = "gaussian student lognormal gamma weibull exponential poisson negative_binomial"
_HAS_PRECISION = ("gaussian", "student", "lognormal")
_MOST_CATEGORIES = 100


class Response:
    """Reads the left side. `add` stores its arrays, once the frame knows which rows are complete."""

    def __init__(self, frame: Frame, left: Tree) -> None:
        self.frame, self.design, self.family = frame, frame.design, frame.design.family
        self._given = frame.variables.data
        self.design.parameters = list(FAMILIES[self.family].parameters)
        self.tree, *rest = operands(left, "|") if isinstance(left, Binary) and left.operator == "|" else [left]
        self.columns: dict[str, Tree] = {}  # by role: failures, trials, se, frequency or precision
        self.limits: Callable[[Variables], Floats] | None = None  # between which each row's value lies
        self.is_scaled = False  # whether the weights are made to average 1
        match self.tree:
            case Call("cbind", pair):
                if len(pair) != 2 or self.family != "binomial":
                    raise FormulaError('`cbind(successes, failures)` takes two columns, and needs `family="binomial"`.')
                self.tree, self.columns["failures"] = pair
            case Call("Surv") as call:
                applied(self._surv, call)
        additions: dict[str, Callable[..., None]]
        additions = {"cens": self._cens, "se": self._se, "weights": self._weights, "trials": self._trials}
        for addition in (addition for part in rest for addition in operands(part, "+")):
            if not isinstance(addition, Call) or addition.function not in additions:
                options = ", ".join(f"`{name}()`" for name in additions)
                raise FormulaError(
                    f"`{spelling(addition)}` cannot follow the response's `|`. These can, once: {options}."
                )
            applied(additions.pop(addition.function), addition)
        self._check_additions()
        self.label = spelling(self.tree)
        match self.tree:
            case Call("factor" | "ordered", (Variable() as column, _, *_)):  # whose levels would make a long name
                self.label = spelling(column)
        if not frame.is_new:  # so that rows with gaps are known
            self._value(frame.variables)
            for role, tree in self.columns.items():
                values = frame.variables.numbers(tree)
                if role == "frequency" and np.ndim(values):  # as in a table of counts with empty cells
                    frame.variables.gaps[f"{spelling(tree)} == 0"] = values == 0
        elif "failures" in self.columns:
            self._fill_successes()

    def _check_additions(self) -> None:
        if self.limits and self.family not in _CAN_BE_CENSORED.split():
            raise FormulaError(
                f"A censored response needs one of these families: {_CAN_BE_CENSORED.replace(' ', ', ')}."
            )
        if self.limits and "frequency" in self.columns:
            raise FormulaError("A censored response cannot have frequency weights. Repeat the rows instead.")
        if {"se", "precision"} <= self.columns.keys() or {"trials", "failures"} <= self.columns.keys():
            raise FormulaError("Two parts of the left side give the same thing. Keep one.")
        if self.family == "binomial" and self.columns.keys().isdisjoint({"failures", "trials"}):
            self.family = self.design.family = "bernoulli"

    def _trials(self, x: Tree) -> None:
        if self.family != "binomial":
            raise FormulaError('`trials` needs `family="binomial"`.')
        self.columns["trials"] = x

    def _se(self, x: Tree, sigma: Tree | None = None) -> None:
        if self.family not in ("gaussian", "student"):
            raise FormulaError("Known standard errors, `se()`, need the gaussian or the student family.")
        self.columns["se"] = x
        if not self.frame.variables.setting(sigma):
            self.design.parameters.remove("sigma")

    def _weights(self, x: Tree, scale: Tree | None = None, *, type: Tree | None = None) -> None:
        kinds = ("frequency", "precision") if self.family in _HAS_PRECISION else ("frequency",)
        kind = self.frame.variables.value(type) if type else None if kinds[1:] or self.family == "gamma" else kinds[0]
        if not isinstance(kind, str) or kind not in kinds:
            options = " or ".join(f'`weights({spelling(x)}, type = "{kind}")`' for kind in kinds)
            raise FormulaError(
                f"Write {options}. With frequency weights, as in brms, a row counts as so many observations. With "
                "precision weights, as in `lm`, `glm` and lme4, its variance is divided by its weight."
            )
        self.columns[kind], self.is_scaled = x, bool(self.frame.variables.setting(scale))

    def _cens(self, x: Tree, y2: Tree | None = None) -> None:
        if self.limits:
            raise FormulaError("`Surv` and `cens` both say what is censored. Keep one.")

        def limits(variables: Variables) -> Floats:
            codes = variables.value(x)
            if isinstance(codes, Factor) and codes.levels != LOGICAL:
                meant = [[c for word, c in _CENSORING.items() if word.startswith(level)] for level in codes.levels]
                table = np.array([np.nan, *(found[0] if found else np.inf for found in meant)])
                codes = table[np.nan_to_num(codes.codes).astype(int)]
            else:
                codes = variables.numbers(x)
            wanted = '"left", "none", "right" or "interval", or -1, 0, 1 or 2. For an event\'s status, use `Surv`'
            _require_codes(x, codes, [-1, 0, 1, 2], wanted)
            if y2 is None and np.any(codes == 2):
                raise DataError(
                    f"`{spelling(x)}` marks an interval, whose upper end goes in `cens({spelling(x)}, upper)`. "
                    f"If it is an event's status, write `Surv({self.label}, {spelling(x)})`."
                )
            ends = variables.with_own_gaps(y2, lambda: np.where(codes == 2, variables.numbers(y2), 0)) if y2 else 0
            return self._between(variables.numbers(self.tree), codes, ends)

        self.limits = limits

    def _surv(self, time: Tree, event: Tree | None = None, *, type: Tree = Literal("right")) -> None:  # noqa: B008
        kind, self.tree = self.frame.variables.value(type), time
        if not isinstance(kind, str) or kind not in ("right", "left", "interval2"):
            raise FormulaError('The type of `Surv` is "right", "left" or "interval2".')
        if kind == "right" and self.family == "gaussian":
            raise FormulaError(
                'Survival times need a family, such as "weibull", which is that of `survreg`. '
                "For a censored normal response, write `y | cens(censored)`."
            )

        def by_status(variables: Variables) -> Floats:
            status = variables.numbers(event) if event else 1.0
            shift = self.frame.memory.setdefault("status", float(np.any(status == 2) and not np.any(status == 0)))
            _require_codes(event or time, status, [shift, shift + 1], "0 (censored) or 1 (an event); or else 1 and 2")
            return self._between(variables.numbers(time), (1 + shift - status) * _CENSORING[kind], 0)

        def by_ends(variables: Variables) -> Floats:
            gaps = dict(variables.gaps)
            lower, upper = (np.where(np.isinf(x := variables.numbers(end)), np.nan, x) for end in (time, event or time))
            variables.gaps = gaps | {spelling(time): np.isnan(lower) & np.isnan(upper)}
            codes = np.select([np.isnan(lower), np.isnan(upper), lower == upper], [-1, 1, 0], 2)
            return self._between(np.where(np.isnan(lower), upper, lower), codes, upper)

        self.limits = by_ends if kind == "interval2" else by_status

    def _between(self, y: Floats, codes: Any, ends: Any) -> Floats:
        """Each row's value, or NaN if it is censored, and then the least and the greatest that it could be."""
        values = FAMILIES[self.family].values
        least = 0 if values in (POSITIVE, COUNTS) else -np.inf
        y = np.where(np.isnan(codes), np.nan, y)
        lower = np.select([codes == -1, codes == 0], [least, y], y + (values is COUNTS))  # a count above y
        upper = np.select([codes == 1, codes == 2], [np.inf, ends], y)
        return np.array(np.broadcast_arrays(np.where(codes == 0, y, np.nan), lower, upper))

    def _value(self, variables: Variables) -> Any:
        if self.limits:
            return self.limits(variables)
        value = variables.value(self.tree)
        has_levels = FAMILIES[self.family].values in (BINARY, CATEGORIES) and isinstance(value, Factor)
        return value if has_levels else variables.numbers(self.tree)

    def add(self) -> None:
        frame = self.frame
        y = self._new_values() if frame.is_new else self._checked(self._value(frame.variables))
        self.design.response = frame.store("response", self.label, y[0] if y.ndim > 1 else y)
        if y.ndim > 1:
            is_seen = ~np.isnan(y[0]) | np.isnan(y[1:]).any(axis=0)
            for role, ends, widest in (("lower", y[1], -np.inf), ("upper", y[2], np.inf)):
                self.design.additions[role] = frame.store(role, role, np.where(is_seen, widest, ends))
        for role, tree in self.columns.items():
            self._add_column(role, tree)

    def _checked(self, value: Any) -> Floats:
        frame, label, values = self.frame, self.label, FAMILIES[self.family].values
        if self.limits:
            return self._checked_limits(value, values)
        if isinstance(value, Factor):
            return self._coded(value if value.levels == LOGICAL and values is BINARY else frame.present(label, value))
        y = frame.finite(label, value)
        frame.require(label, y, values.holds(y), values.wanted)
        return self._coded(frame.present(label, as_factor(value))) if values is CATEGORIES else y

    def _checked_limits(self, limits: Floats, values: Values) -> Floats:
        frame, label = self.frame, self.label
        frame.finite(label, np.zeros(limits.shape[1:]))
        y, lower, upper = limits = limits[:, frame.rows]
        frame.require(label, y, np.isnan(y) | (np.isfinite(y) & values.holds(y)), values.wanted)
        is_possible = (lower <= upper if values is COUNTS else lower < upper) | ~np.isnan(y)
        frame.require(label, lower, is_possible, "below the upper end of its interval")
        if values in (POSITIVE, COUNTS):
            frame.require(label, lower - (values is COUNTS), (lower == 0) | values.holds(lower), values.wanted)
        if np.isinf(upper).all() or (np.isnan(y) & (lower == (0 if values in (POSITIVE, COUNTS) else -np.inf))).all():
            raise DataError(f"Every value of `{label}` is censored on the same side, so the data set it no scale.")
        frame.notes.append(f"{np.isnan(y).sum()} of {len(y)} values of `{label}` are censored.")
        return limits

    def _coded(self, factor: Factor) -> Floats:
        frame, label, levels = self.frame, self.label, list(factor.levels)
        frame.memory["response levels"], codes = levels, frame.finite(label, factor.codes)
        if self.family == "cumulative":
            if not 2 <= len(levels) <= _MOST_CATEGORIES:
                raise DataError(f"`{label}` has {len(levels)} level(s), but needs 2 to {_MOST_CATEGORIES}.")
            order = first_ten([f"`{level}`" for level in levels])
            frame.notes.append(f"The categories of `{label}`, from the lowest, are {order}.")
            return codes
        if len(levels) != 2:
            raise DataError(f"`{label}` has {len(levels)} levels, but a yes-or-no response needs two.")
        if factor.levels != LOGICAL:
            frame.notes.append(f"The model is for the probability that `{label}` is `{levels[1]}`.")
        return codes - 1

    def _new_values(self) -> Floats:
        """The response of new rows, or NaN. It is not checked, since it may be a mere placeholder."""
        frame = self.frame
        with suppress(DataError):
            value = self._value(Variables(self._given, dict(frame.memory)))
            if self.family == "cumulative":
                value = with_levels(as_factor(value), tuple(frame.memory["response levels"])).codes
            elif isinstance(value, Factor):
                levels = tuple(frame.memory.get("response levels", value.levels))
                value = with_levels(value, levels).codes - 1 if len(levels) == 2 else np.nan
            if self.limits and np.shape(value) == (3, frame.size):
                return np.asarray(value)
            if not self.limits and np.shape(value) in ((), (frame.size,)):
                return np.where(np.isfinite(value), value, np.nan) + np.zeros(frame.size)
        return np.full(frame.size, np.nan)

    def _fill_successes(self) -> None:
        """Only the sum of `cbind` matters to new rows, so successes that are not given count as 0."""
        variables, names = self.frame.variables, self.frame.memory["response columns"]
        if not (given := [name for name in names if name in variables.data.arrays]):
            raise DataError(f"New rows need `{names[-1]}`, to tell the number of trials.")
        filled = dict.fromkeys(names, np.array(0.0)) | variables.data.arrays
        if len(given) > 1:
            filled[names[0]] = np.nan_to_num(filled[names[0]])
        variables.data = replace(variables.data, arrays=filled)
        for tree in (self.tree, self.columns["failures"]):
            variables.numbers(tree)

    def _add_column(self, role: str, tree: Tree) -> None:
        frame, label = self.frame, spelling(tree)
        given = {*self._given.arrays, *self._given.unreadable}
        is_lacking = bool(names_in(tree) & set(frame.memory["response columns"]) - given)
        if frame.is_new and is_lacking and role in ("se", "precision"):  # it matters only if the rows are to be drawn
            return
        values = 1.0 if frame.is_new and is_lacking and role == "frequency" else frame.variables.numbers(tree)
        if frame.is_new and role == "frequency":  # a row with no weight can still be predicted
            values = np.where(values == 0, np.finfo(float).tiny, values)
        values = frame.finite(label, values + np.zeros(frame.size))
        if role in ("failures", "trials"):
            frame.require(label, values, COUNTS.holds(values), COUNTS.wanted)
            if role == "failures":
                values = values + frame.finite(self.label, frame.variables.numbers(self.tree) + np.zeros(frame.size))
                frame.require("trials", values, COUNTS.holds(values), COUNTS.wanted)
            elif not frame.is_new:
                frame.require(label, values, values >= frame.arrays[self.design.response], f"at least `{self.label}`")
            self.design.trials = frame.store("trials", "trials", values)
            return
        frame.require(label, values, values > 0, "positive")
        if self.is_scaled and role != "se":
            values = values / frame.memory.setdefault("mean weight", float(values.mean()))
        self.design.additions[role] = frame.store(role, label, values)


def _require_codes(tree: Tree, codes: Any, allowed: list[float], wanted: str) -> None:
    if len(wrong := np.flatnonzero(~np.isin(codes, allowed) & ~np.isnan(codes))):
        raise DataError(f"`{spelling(tree)}` has another value in row {wrong[0] + 1}, but it must be {wanted}.")
