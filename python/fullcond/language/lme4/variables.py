"""The values of a formula's variables. A name is a column of the data, and a function is one of those listed here."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulae import expr
from formulae.transforms import Polynomial

from fullcond.data import Data
from fullcond.dataflow.tables import Floats
from fullcond.errors import DataError, did_you_mean
from fullcond.language.lme4.parsing import FormulaError, Tree, function_of, operator_of, spelling

LOGICAL = ("FALSE", "TRUE")
_CONSTANTS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "pi": np.pi}
_ELEMENTWISE = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor")
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
_COMPARISONS |= {">": np.greater, ">=": np.greater_equal}
_HIGHEST_DEGREE = 20


@dataclass(frozen=True)
class Factor:
    codes: Floats  # from 1, and NaN where missing
    levels: tuple[str, ...]


def as_factor(x: Factor | Floats) -> Factor:
    if isinstance(x, Factor):
        return x
    values = np.unique(x[~np.isnan(x)])
    levels = tuple(np.format_float_positional(value + 0.0, trim="-") for value in values)
    return Factor(np.where(np.isnan(x), np.nan, np.searchsorted(values, x) + 1.0), levels)


def with_levels(x: Factor, levels: tuple[str, ...]) -> Factor:
    """The same values, coded by other levels. Those not among them become missing."""
    code = {level: number for number, level in enumerate(levels, start=1)}
    table = np.array([np.nan, *(code.get(level, np.nan) for level in x.levels)])
    return Factor(table[np.nan_to_num(x.codes).astype(np.int64)], levels)


class Variables:
    """`memory` keeps what is learnt from the first data, such as the mean that `scale` subtracts, for new rows."""

    def __init__(self, data: Data, memory: dict[str, Any]) -> None:
        self.data, self.memory = data, memory
        self.used: dict[str, Floats] = {}

    def value(self, tree: Tree) -> Any:
        """A Factor, an array with a row for each row of the data, a number, or quoted text."""
        match tree:
            case expr.Literal():
                return tree.value
            case expr.Grouping():
                return self.value(tree.expression)
            case expr.Variable():
                return self._column(spelling(tree).strip("`"))
            case expr.Call():
                return self._called(tree)
            case expr.Unary():
                return _ARITHMETIC[operator_of(tree)](0.0, self.numbers(tree.right))
        if operator_of(tree) in _ARITHMETIC:
            return _ARITHMETIC[operator_of(tree)](self.numbers(tree.left), self.numbers(tree.right))
        if operator_of(tree) in _COMPARISONS:
            return self._compared(tree)
        raise FormulaError(f"`{spelling(tree)}` has no meaning here.")

    def numbers(self, tree: Tree) -> Any:
        value = self.value(tree)
        if isinstance(value, Factor) and value.levels == LOGICAL:
            return value.codes - 1
        if isinstance(value, Factor | str):
            raise DataError(f"`{spelling(tree)}` holds labels, but the formula uses it as a number.")
        if np.ndim(value) > 1:
            raise FormulaError(f"`{spelling(tree)}` has several columns, but here it must have one.")
        return value

    def _column(self, name: str) -> Any:
        if name in self.data.unreadable:
            raise self.data.unreadable[name]
        if name not in self.data.arrays:
            if name in _CONSTANTS and f"kind {name}" not in self.memory:
                return _CONSTANTS[name]
            known = ", ".join(f"`{column}`" for column in list(self.data.arrays)[:12]) or "none"
            hint = did_you_mean(name, self.data.arrays) or f" The columns are {known}."
            raise DataError(f"There is no column `{name}`, which the formula uses.{hint}")
        values = self.data.arrays[name]
        if not values.ndim:
            return float(values)
        first, rows = next(iter(self.used.items()), (name, values))
        if values.ndim > (1 if name in self.data.labels else 2) or len(values) != len(rows):
            shape = " x ".join(map(str, values.shape))
            raise DataError(f"`{name}` has {shape} values, but must be a column of {len(rows)}, like `{first}`.")
        self.used[name] = values
        return self._as_before(name, Factor(values, self.data.labels[name]) if name in self.data.labels else values)

    def _as_before(self, name: str, column: Factor | Floats) -> Factor | Floats:
        """New rows may give as plain numbers what was a factor, but cannot give labels for what was a number."""
        kind = "numbers" if not isinstance(column, Factor) else "logical" if column.levels == LOGICAL else "labels"
        before = self.memory.setdefault(f"kind {name}", kind)
        if before == kind:
            return column
        if before == "labels":
            return as_factor(column)
        if isinstance(column, Factor) and kind == "logical":
            return column.codes - 1
        if not isinstance(column, Factor) and np.isin(column[~np.isnan(column)], (0, 1)).all():
            return Factor(column + 1, LOGICAL)
        raise DataError(f"`{name}` holds {kind} here, but it was {before} in the fitted data.")

    def _compared(self, tree: Tree) -> Factor:
        operator, left, right = operator_of(tree), self.value(tree.left), self.value(tree.right)
        if isinstance(left, Factor) and isinstance(right, str) and operator in ("==", "!="):
            self._require_level(right, left, spelling(tree))
            right = left.levels.index(right) + 1 if right in left.levels else 0
            left = left.codes
        else:
            left, right = self.numbers(tree.left), self.numbers(tree.right)
        return Factor(np.where(np.isnan(left + right), np.nan, _COMPARISONS[operator](left, right) + 1.0), LOGICAL)

    def _require_level(self, level: str, factor: Factor, where: str) -> None:
        if not self.memory.setdefault(f"found {where}", level in factor.levels):
            hint = did_you_mean(level, factor.levels)
            raise DataError(f"`{where}` names the level `{level}`, which is not in the data.{hint}")

    def _called(self, tree: Tree) -> Any:
        functions: dict[str, Callable[..., Any]] = {
            "I": self.value,
            "log": self._log,
            "factor": self._factor,
            "as.factor": self._factor,
            "relevel": self._relevel,
            "as.numeric": self._as_numeric,
            "scale": self._scale,
            "poly": self._poly,
            "mean": lambda x: self._learnt(f"mean {spelling(x)}", np.nanmean, x),
            "sd": lambda x: self._learnt(f"sd {spelling(x)}", lambda values: np.nanstd(values, ddof=1), x),
            **{name: lambda x: getattr(np, function_of(tree))(self.numbers(x)) for name in _ELEMENTWISE},
        }
        if (name := function_of(tree)) not in functions:
            raise FormulaError(
                f"`{name}` is not a function that a formula can use here. Those are {', '.join(functions)}; also "
                "`offset(...)` as a term and `cbind(...)` as the response. Add anything else to the data as a column."
            )
        plain = [argument for argument in tree.args if not isinstance(argument, expr.Assign)]
        named = {spelling(argument.name): argument.value for argument in tree.args if isinstance(argument, expr.Assign)}
        try:
            inspect.signature(functions[name]).bind(*plain, **named)
        except TypeError:
            wanted = ", ".join(inspect.signature(functions[name]).parameters)
            raise FormulaError(f"The arguments of `{spelling(tree)}` do not fit `{name}({wanted})`.") from None
        return functions[name](*plain, **named)

    def _learnt(self, key: str, statistic: Callable[[Floats], Any], x: Tree) -> Any:
        values = np.atleast_1d(self.numbers(x))
        if key not in self.memory:
            if np.isfinite(values).sum() < 2:
                raise DataError(f"`{spelling(x)}` needs two or more finite values.")
            self.memory[key] = statistic(values).tolist()
        return self.memory[key]

    def _setting(self, tree: Tree, default: float) -> float:
        if tree is None:
            return default
        if np.ndim(value := self.numbers(tree)):
            raise FormulaError(f"`{spelling(tree)}` must be one number here.")
        return float(value)

    def _log(self, x: Tree, base: Tree = None) -> Any:
        return np.log(self.numbers(x)) / np.log(self._setting(base, math.e))

    def _factor(self, x: Tree) -> Factor:
        return value if isinstance(value := self.value(x), Factor) else as_factor(np.atleast_1d(self.numbers(x)))

    def _relevel(self, x: Tree, ref: Tree) -> Factor:
        factor, first = self._factor(x), self.value(ref)
        if not isinstance(first, str):
            raise FormulaError(f'Give the first level in quotes, as in `relevel({spelling(x)}, ref = "a")`.')
        self._require_level(first, factor, f"relevel({spelling(x)}, {spelling(ref)})")
        return with_levels(factor, tuple(dict.fromkeys((first, *factor.levels))))

    def _as_numeric(self, x: Tree) -> Any:
        if isinstance(value := self.value(x), Factor) and value.levels != LOGICAL:
            return with_levels(value, tuple(self.memory.setdefault(f"codes {spelling(x)}", value.levels))).codes
        return self.numbers(x)

    def _scale(self, x: Tree, center: Tree = None, scale: Tree = None) -> Any:
        if any(setting and spelling(setting) not in ("TRUE", "T", "FALSE", "F") for setting in (center, scale)):
            raise FormulaError("`scale` takes TRUE or FALSE. For a centre of your own, write `I((x - 10) / 2)`.")
        centre = self._learnt(f"mean {spelling(x)}", np.nanmean, x) * self._setting(center, 1)

        def spread(values: Floats) -> Any:
            return np.sqrt(np.nansum((values - centre) ** 2) / (np.isfinite(values).sum() - 1))

        divisor = self._learnt(f"spread {spelling(x)} {centre}", spread, x) if self._setting(scale, 1) else 1
        return (self.numbers(x) - centre) / divisor

    def _poly(self, x: Tree, degree: Tree = None, raw: Tree = None) -> Floats:
        values, order, is_raw = np.atleast_1d(self.numbers(x)), self._setting(degree, 1), self._setting(raw, 0)
        polynomial, key, seen = Polynomial(), f"poly {spelling(x)} {order} {is_raw}", values[~np.isnan(values)]
        if key not in self.memory:
            if order not in range(1, min(len(np.unique(seen)), _HIGHEST_DEGREE + 1)):
                limit = f"below the number of distinct values of `{spelling(x)}`, and at most {_HIGHEST_DEGREE}"
                raise FormulaError(f"The degree of `poly` must be a whole number {limit}.")
            polynomial(seen, int(order), is_raw)
            self.memory[key] = [
                [float(part[k]) for k in sorted(part)] for part in (polynomial.alpha, polynomial.norms2)
            ]
        polynomial.alpha, polynomial.norms2 = (dict(enumerate(part)) for part in self.memory[key])
        return np.asarray(polynomial(values, int(order), is_raw))
