"""The values of a formula's variables. A name is a column of the data, and operators mean what they do in R."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fullcond.data import Data
from fullcond.data.cells import EXACT_LIMIT
from fullcond.data.levels import plain_label
from fullcond.errors import DataError, did_you_mean
from fullcond.frontends.formula.factors import LOGICAL, Factor, as_factor, logical, with_levels
from fullcond.frontends.formula.parsing import (
    Binary,
    Call,
    FormulaError,
    Grouping,
    Literal,
    Tree,
    Unary,
    Variable,
    spelling,
)
from fullcond.indexing import Flags, Floats, Integers

_CONSTANTS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "pi": np.pi, "Inf": np.inf, "NA": np.nan}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
_COMPARISONS |= {">": np.greater, ">=": np.greater_equal}
_LONGEST_RANGE = 10_000


def _kind(column: Factor | Floats) -> str:
    return "numbers" if not isinstance(column, Factor) else "logical" if column.levels == LOGICAL else "labels"


class Operators:
    """Evaluates all but functions. `memory` keeps what new rows need, such as the mean that `scale` subtracts."""

    def __init__(self, data: Data, memory: dict[str, Any]) -> None:
        self.data, self.memory = data, memory
        self.used: dict[str, Floats] = {}
        self.gaps: dict[str, Flags] = {}  # the rows that each variable cannot be computed for
        self._factors: dict[str, Factor] = {}
        self._is_new = any(key.startswith("kind ") for key in memory)

    def value(self, tree: Tree) -> Any:
        """Evaluate a tree to a Factor, an array with a row for each row of the data, a number, or quoted text."""
        match tree:
            case Literal(value):
                return value
            case Grouping(expression):
                return self.value(expression)
            case Variable(name):
                return self._column(name.strip("`"))
            case Call():
                return self._called(tree)
            case Unary("!", right):
                return logical((values := self.numbers(right)) == 0, np.isnan(values))
            case Binary(_, "&" | "|"):
                return self.with_own_gaps(tree, lambda: self._connected(tree))
            case Binary(_, "%in%"):
                return self.with_own_gaps(tree, lambda: self._matched(tree))
            case Unary(operator, right):
                return _ARITHMETIC[operator](0.0, self.numbers(right))
            case Binary(left, operator, right) if operator in _ARITHMETIC:
                return _ARITHMETIC[operator](self.numbers(left), self.numbers(right))
            case Binary(_, operator) if operator in _COMPARISONS:
                return self._compared(tree)
        raise FormulaError(f"`{spelling(tree)}` has no meaning here.")

    def numbers(self, tree: Tree) -> Any:
        value = self.value(tree)
        if isinstance(value, Factor) and value.levels == LOGICAL:
            return value.codes - 1
        if isinstance(value, Factor | str):
            raise DataError(f"`{spelling(tree)}` holds labels, but the formula uses it as a number.")
        if np.ndim(value) > 1 or isinstance(value, list):
            raise FormulaError(f"`{spelling(tree)}` has several columns, but here it must have one.")
        return value

    def vector(self, tree: Tree) -> list[Any]:
        """The items of a list such as `c("a", "b")` or `1:3`, which is not a column."""
        match tree:
            case Call("c", items):
                return [value for item in items for value in self.vector(item)]
            case Grouping(inner):
                return self.vector(inner)
            case Binary(left, operator, right) if operator in _ARITHMETIC:
                first, second = self.numeric_vector(left), self.numeric_vector(right)
                if len(first) == len(second) or 1 in (len(first), len(second)):
                    return list(_ARITHMETIC[operator](first, second))
            case Binary(left, ":", right):
                start, end = self.setting(left), self.setting(right)
                if not abs(end - start) < _LONGEST_RANGE:
                    raise FormulaError(f"`{spelling(tree)}` is longer than the limit of {_LONGEST_RANGE:,}.")
                return list(start + np.copysign(np.arange(int(abs(end - start)) + 1), end - start))
        if isinstance(value := self.value(tree), list):
            return value
        if isinstance(value, Factor) or np.ndim(value):
            raise FormulaError(f"`{spelling(tree)}` is a column, but here the values are listed, as in `c(1, 2, 3)`.")
        return [value]

    def numeric_vector(self, tree: Tree) -> Floats:
        items = self.vector(tree)
        if any(isinstance(item, str) or np.isnan(item) for item in items):
            raise FormulaError(f"`{spelling(tree)}` must be a list of numbers.")
        return np.array(items, float)

    def labels(self, tree: Tree) -> list[str]:
        """The items of a list, spelt as the levels of a factor are."""
        return [item if isinstance(item, str) else plain_label(repr(float(item))) for item in self.vector(tree)]

    def setting(self, tree: Tree | None, default: float = 0) -> float:
        """An argument that is one number."""
        if tree is None:
            return default
        if np.ndim(value := self.numbers(tree)):
            raise FormulaError(f"`{spelling(tree)}` must be one number here.")
        return float(value)

    def with_own_gaps(self, tree: Tree, evaluate: Callable[[], Any]) -> Any:
        """Evaluate something, such as `ifelse`, that can be missing where its columns are not, or the reverse."""
        before = dict(self.gaps)
        value = evaluate()
        is_missing = np.isnan(getattr(value, "codes", value))
        self.gaps = before | ({spelling(tree): is_missing} if is_missing.ndim == 1 else {})
        return value

    def groups(self, tree: Tree) -> Any:
        """As `value`, but a column of any kind is a factor: numbers, dates, or numbers mixed with words."""
        name = spelling(tree).strip("`")
        if not isinstance(tree, Variable) or self._values(name).ndim != 1:
            return self.value(tree)
        labels = self.data.labels.get(name)
        is_text = labels is not None or name in self.data.unreadable
        kind = "logical" if labels == LOGICAL else "labels" if is_text else "numbers"
        kind = self.memory.setdefault(f"kind {name}", kind)
        # Fits in version 1 of the file format named groups by their numbers as floats, and kept no spellings.
        by_floats = self._is_new and kind == "numbers" and f"spellings {name}" not in self.memory
        return self.value(tree) if kind == "logical" or by_floats else self._levels(name)

    def leave_out_gaps(self, tree: Tree) -> None:
        """Count a variable that `-` takes away as used, since in R its missing values still leave out their rows."""
        name = spelling(tree).strip("`")
        if name in self.data.cells and name in self.data.unreadable:
            self._use(name, self.data.levels(name).array)
        elif name in self.data.arrays:
            self._use(name, self.data.arrays[name])
        elif name not in self.data.unreadable:
            self.value(tree)

    def remember_spellings(self, rows: Integers) -> None:
        """Keep the levels that new rows may spell in another way, such as `007`, which a file would give as 7."""
        for name, factor in self._factors.items():
            is_text = name in self.data.labels or name in self.data.unreadable
            codes = np.unique(factor.codes[rows]).astype(np.int64).tolist() if is_text else []
            plain = {factor.levels[code - 1]: plain_label(factor.levels[code - 1]) for code in codes}
            unusual = {label for level, label in plain.items() if level != label}
            self.memory[f"spellings {name}"] = [level for level, label in plain.items() if label in unusual]

    def _values(self, name: str) -> Any:
        return self.data.cells.get(name, self.data.arrays.get(name, np.array(0)))

    def _levels(self, name: str) -> Factor:
        factor = self._factors[name] = as_factor(self.data.levels(name, self.memory.get(f"spellings {name}")))
        self._use(name, factor.codes)
        return factor

    def _use(self, name: str, values: Floats) -> None:
        first, rows = next(iter(self.used.items()), (name, values))
        if values.ndim > (1 if name in self.data.labels else 2) or values.shape[:1] != rows.shape[:1]:
            shape = " x ".join(map(str, values.shape))
            raise DataError(f"`{name}` has {shape} values, but must be a column of {len(rows)}, like `{first}`.")
        self.used[name] = values
        self.gaps[name] = np.asarray(np.isnan(values).any(axis=tuple(range(1, values.ndim))))

    def _column(self, name: str) -> Any:
        if self.memory.get(f"kind {name}") == "labels" and self._is_new and self._values(name).ndim:
            return self._levels(name)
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
        self._use(name, values)
        return self._as_before(name, self._levels(name) if name in self.data.labels else values)

    def _as_before(self, name: str, column: Factor | Floats) -> Factor | Floats:
        """Give a new column the kind that it had in the fit: 0 and 1 may stand for FALSE and TRUE, or the reverse."""
        kind = _kind(column)
        before = self.memory.setdefault(f"kind {name}", kind)
        if before == kind:
            return column
        if isinstance(column, Factor) and kind == "logical":
            return column.codes - 1
        if not isinstance(column, Factor) and np.isin(column[~np.isnan(column)], (0, 1)).all():
            return Factor(column + 1, LOGICAL)
        raise DataError(f"`{name}` holds {kind} here, but it was {before} in the fitted data.")

    def _compared(self, tree: Binary) -> Factor:
        operator, right = tree.operator, self.value(tree.right)
        is_match = operator in ("==", "!=")
        left = self.groups(tree.left) if is_match and isinstance(right, str) else self.value(tree.left)
        if is_match and isinstance(right, float) and abs(right) >= EXACT_LIMIT:
            raise FormulaError(f"The number in `{spelling(tree)}` is too long to be matched exactly. Put it in quotes.")
        if isinstance(left, Factor) and isinstance(right, str) and is_match:
            self._require_level(right, left, spelling(tree))
            right = left.levels.index(right) + 1 if right in left.levels else 0
            left = left.codes
        else:
            left, right = self.numbers(tree.left), self.numbers(tree.right)
        return logical(_COMPARISONS[operator](left, right), np.isnan(left) | np.isnan(right))

    def _connected(self, tree: Binary) -> Factor:
        """`a | b` is true if either is, even if the other is missing; and `a & b` is false if either is."""
        left, right, is_or = self.numbers(tree.left), self.numbers(tree.right), tree.operator == "|"
        is_settled = (np.abs(left) > 0) | (np.abs(right) > 0) if is_or else (left == 0) | (right == 0)
        return logical(np.equal(is_settled, is_or), np.logical_not(is_settled) & np.isnan(left + right))

    def _matched(self, tree: Binary) -> Factor:
        """`x %in% c(...)`, which is false where x is missing."""
        items = self.vector(tree.right)
        is_text = any(isinstance(item, str) for item in items)
        left = self.groups(tree.left) if is_text else self.value(tree.left)
        if not is_text and (not isinstance(left, Factor) or left.levels == LOGICAL):
            return logical(np.isin(self.numbers(tree.left), items))
        factor, wanted = (
            as_factor(np.atleast_1d(left) if not isinstance(left, Factor) else left),
            self.labels(tree.right),
        )
        for level in wanted:
            self._require_level(level, factor, spelling(tree))
        return logical(~np.isnan(with_levels(factor, tuple(dict.fromkeys(wanted))).codes))

    def _require_level(self, level: str, factor: Factor, where: str) -> None:
        if not self.memory.setdefault(
            f"found {where}" + (f" {level}" if "%in%" in where else ""), level in factor.levels
        ):
            hint = did_you_mean(level, factor.levels)
            raise DataError(f"`{where}` names the level `{level}`, which is not in the data.{hint}")

    def _called(self, tree: Call) -> Any:
        raise NotImplementedError
