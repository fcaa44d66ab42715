"""A formula's own columns in a regression plot, so that `log(x)`, `poly(x, 2)` and `x:z` all follow `x`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fullcond.data import Data
from fullcond.errors import FullcondError
from fullcond.frontends.formula.design import Design
from fullcond.frontends.formula.matrices import build
from fullcond.indexing import Floats
from fullcond.results.new_data import FittedModel
from fullcond.results.new_data.columns import columns_as_given, formula_columns


@dataclass(frozen=True)
class FormulaColumns:
    """A formula, with the columns of the table that it was fitted to."""

    design: Design
    table: Data  # the columns that the formula reads, at the fitted rows

    @staticmethod
    def of(model: FittedModel) -> FormulaColumns | None:
        """The model's, or None if it has no formula, or is a saved fit that lacks some column of the table."""
        if (design := model.data.design) is None:
            return None
        names = formula_columns(design) - set(() if design.trials else design.memory["response columns"])
        in_model = columns_as_given(design) & model.data.arrays.keys()
        arrays, labels = {}, {}
        for name in sorted(names):
            source = model.data if name in in_model else model.data.original
            if source is None or name not in source.arrays or source.arrays[name].ndim != 1:
                return None
            arrays[name] = np.delete(source.arrays[name], [] if name in in_model else design.left_out)
            if name in source.labels:
                labels[name] = source.labels[name]
        return FormulaColumns(design, Data(arrays, labels))

    @property
    def covariates(self) -> list[str]:
        """The numeric columns of the fixed terms, in the order of those."""
        words = [word for term in self.design.names for word in _words(term)]
        return [word for word in words if word in self.table.arrays and not self.is_factor(word)]

    def is_factor(self, name: str) -> bool:
        factors = (key.removeprefix("levels ") for key in self.design.memory if key.startswith("levels "))
        return name in self.table.labels or any(f"factor({name})" in factor for factor in factors)

    def arrays_at(self, settings: Mapping[str, Floats], count: int) -> dict[str, Floats]:
        """The predictors' arrays for rows that have these values in some columns, and typical ones in the others."""
        columns = {name: np.full(count, self._typical(name)) for name in self.table.arrays} | dict(settings)
        built = build(self.design, Data(columns, self.table.labels))[1].arrays
        return {name: built[name] for name in self.design.predictors}

    def _typical(self, name: str) -> float:
        """A column's median. For a factor, the level that most rows have if there is one, and otherwise the first."""
        values = self.table.arrays[name]
        if not self.is_factor(name):
            return float(np.quantile(values, 0.5, method="lower"))
        levels, counts = np.unique(values, return_counts=True)
        return float(levels[np.argmax(counts > len(values) / 2)])


def refuse_terms_left_behind(design: Design, x: str, new: Mapping[str, Floats]) -> None:
    """Refuse a plot in which a term such as `log(x)` stays at its median: the line might slope the wrong way."""
    for term in design.fixed:
        label, values = term.names[0], new.get(term.array or "")
        is_held = ":" not in label and values is not None and not np.ptp(values, axis=0).any()
        is_smooth = term.array == x and any(label.endswith(smooth.label) for smooth in design.smooths)
        if is_smooth or (is_held and x in _words(label)):
            raise FullcondError(
                f"`{label}` cannot follow `{x}`, since a saved fit lacks the formula's table. "
                "Use `fit.predict` on a grid of rows, or fit the model again."
            )


def _words(term: str) -> list[str]:
    return re.findall(r"[\w.]+", term)
