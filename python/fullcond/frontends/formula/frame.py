"""The rows of a table that a formula can use, and the arrays that it makes from them."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from fullcond.data import Data
from fullcond.errors import DataError
from fullcond.frontends.formula.design import Design
from fullcond.frontends.formula.factors import Factor, with_levels
from fullcond.frontends.formula.families import FAMILIES
from fullcond.frontends.formula.functions import Variables
from fullcond.frontends.formula.parsing import FormulaError
from fullcond.indexing import Flags, Floats, Integers

_TAKEN = "N i j k l mu p sigma nu shape tau T I C NA Inf TRUE FALSE for in var data model deviance"
_PREFIXES = "b u J X sd cor Sigma Tau zero W xi raw"  # of the names that are derived from a term's


def first_ten(items: list[str]) -> str:
    return ", ".join(items if len(items) <= 10 else [*items[:10], "..."])


class Frame:
    """R's `model.frame`. If the design was built before, these are new rows."""

    def __init__(self, design: Design, data: Data) -> None:
        self.is_new = bool(design.response)
        self.design = replace(design, fixed=[], varying=[], smooths=[], additions={}, memory=dict(design.memory))
        self.memory, self.variables = self.design.memory, Variables(data, self.design.memory)
        self.arrays: dict[str, Floats] = {}
        self.notes: list[str] = []
        self.size = 0  # of the table
        self.rows: Integers = np.arange(0)  # those that are used
        self._names: dict[tuple[str, str], str] = {}
        family = FAMILIES[design.family]
        self._reserved = [family.mean, *family.parameters, *(("threshold", "gap") if family.mean == "eta" else ())]

    def name(self, kind: str, label: str) -> str:
        """A BUGS name like the label, which no array or node has unless it is of the same kind and label."""
        if (kind, label) not in self._names:
            stem = ".".join(re.findall(r"[A-Za-z0-9_]+", label))[:40] or "x"
            if not stem[0].isalpha() or ("." in stem and stem.partition(".")[0] in _PREFIXES.split()):
                stem = f"x.{stem}"
            is_node = kind.endswith("node")
            taken = {name for (other, _), name in self._names.items() if other.endswith("node") == is_node}
            taken |= set() if is_node else {*_TAKEN.split(), *self._reserved}
            options = [stem, *(f"{stem}.{number}" for number in range(1, len(taken) + 1))]
            self._names[kind, label] = next(name for name in options if name not in taken)
        return self._names[kind, label]

    def store(self, kind: str, label: str, values: Floats) -> str:
        name = f"X.{self.name('fixed node', label)}" if values.ndim > 1 else self.name(kind, label)
        if name in self.arrays and not np.array_equal(self.arrays[name], values):
            raise FormulaError(f"Two different columns would both be called `{label}`. Rename a column or a level.")
        self.arrays[name] = values
        return name

    def keep_complete_rows(self) -> None:
        """Keep the rows with no missing value in any column that the formula uses."""
        given = self.variables.data.arrays
        used = self.variables.used or {name: array for name, array in given.items() if self.is_new and array.ndim}
        self.size = len(next(iter(used.values()), ()))
        if not self.size:
            raise DataError("The formula's columns have no rows.")
        gaps = {name: gap for name, gap in self.variables.gaps.items() if len(gap) == self.size}
        missing: Flags = np.any([np.zeros(self.size, bool), *gaps.values()], axis=0)
        if missing.any():
            counts = ", ".join(f"{gap.sum()} in `{name}`" for name, gap in gaps.items() if gap.any())
            rows = np.flatnonzero(missing)
            shown = first_ten([str(row + 1) for row in rows[:11]])
            if self.is_new or missing.all():
                raise DataError(f"Values are missing ({counts}) in these rows, which cannot be used: {shown}.")
            self.notes.append(f"{len(rows)} of {self.size} rows were left out for missing values ({counts}): {shown}.")
            self.design.left_out = rows.tolist()
        self.rows = np.flatnonzero(~missing)
        self.arrays["N"] = np.array(float(len(self.rows)))

    def finite(self, label: str, value: Any) -> Floats:
        if isinstance(value, str | list) or np.shape(value)[:1] != (self.size,):
            raise FormulaError(f"`{label}` is a single value, but it must have one for each row of the data.")
        values: Floats = value[self.rows]
        self.require(label, values, np.isfinite(values), "a finite number. Change the transformation or the row")
        return values

    def require(self, label: str, values: Floats, holds: Flags, wanted: str) -> None:
        if not holds.all():
            first = np.argwhere(~holds)[0]
            where = f"{values[tuple(first)]:g} in row {self.rows[first[0]] + 1}"
            raise DataError(f"`{label}` is {where}, but it must be {wanted}.")

    def present(self, label: str, factor: Factor) -> Factor:
        """The factor without the levels that no row has."""
        codes = self.finite(label, factor.codes).astype(np.int64)
        return with_levels(factor, tuple(factor.levels[code - 1] for code in np.flatnonzero(np.bincount(codes))))
