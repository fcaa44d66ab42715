"""What a formula comes to: named columns, and the nodes that multiply them. It is plain enough for JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from fullcond.indexing import Floats, Integers

INTERCEPT = "(Intercept)"
COLLINEAR = 1e-7  # the tolerance of R's `lm`
_TOO_FINE = 1e-9  # a difference of this share of a column's size is lost in sampling


class Table(Protocol):
    """What a design needs of `Data`, which itself holds a design."""

    @property
    def arrays(self) -> dict[str, Floats]: ...


@dataclass
class Fixed:
    """One term's coefficients. With several columns, the node is a vector and the array a matrix."""

    node: str
    array: str | None  # in the data; the intercept needs none
    names: list[str]  # of its columns, as in R
    parameter: str = ""  # whose formula it is in, such as "zi", if not the mean's


@dataclass
class Varying:
    """Coefficients that vary together from group to group, as in `(1 + x | group)`."""

    node: str  # with a row for each level
    group: str
    index: str  # the array that gives each row's level
    count: str  # the number of levels
    levels: list[str]
    arrays: list[str | None]
    names: list[str]
    parameter: str = ""


@dataclass
class Smooth:
    """The penalised part of `s(x)`: columns whose coefficients share a standard deviation, as varying effects do."""

    node: str
    array: str
    label: str
    parameter: str = ""


@dataclass
class Design:
    """A formula's response, fixed terms and varying terms, by the names that they have in the BUGS model."""

    formula: str
    family: str
    link: str
    response: str = ""
    trials: str | None = None
    offset: str | None = None
    fixed: list[Fixed] = field(default_factory=list)
    varying: list[Varying] = field(default_factory=list)
    smooths: list[Smooth] = field(default_factory=list)
    additions: dict[str, str] = field(default_factory=dict)  # arrays by role: se, frequency, precision, lower, upper
    parameters: list[str] = field(default_factory=list)  # of the family, beside the mean
    left_out: list[int] = field(default_factory=list)  # rows with missing values, from 0
    default_priors: list[str] = field(default_factory=list)  # the nodes and elements that have them
    memory: dict[str, Any] = field(default_factory=dict)  # all that it takes to treat new rows in the same way

    @staticmethod
    def restored(plain: dict[str, Any]) -> Design:
        """The inverse of `dataclasses.asdict`."""
        fixed, varying = [Fixed(**term) for term in plain["fixed"]], [Varying(**term) for term in plain["varying"]]
        smooths = [Smooth(**term) for term in plain.get("smooths", ())]
        return Design(**{**plain, "fixed": fixed, "varying": varying, "smooths": smooths})

    def part(self, parameter: str) -> Design:
        """The terms of one parameter's formula. The mean's is "", and it alone may have an offset."""
        return replace(
            self,
            offset=None if parameter else self.offset,
            fixed=[term for term in self.fixed if term.parameter == parameter],
            varying=[term for term in self.varying if term.parameter == parameter],
            smooths=[term for term in self.smooths if term.parameter == parameter],
        )

    @property
    def modelled(self) -> list[str]:
        """The family's parameters that have formulas of their own."""
        return sorted({term.parameter for term in self.fixed} - {""} | {t.parameter for t in self.varying} - {""})

    @property
    def predictors(self) -> list[str]:
        """The arrays that the linear predictors read, but for the groups."""
        arrays = [term.array for term in self.fixed] + [term.array for term in self.smooths]
        return list(filter(None, [*arrays, *(array for term in self.varying for array in term.arrays), self.offset]))

    @property
    def names(self) -> list[str]:
        return [name for term in self.fixed for name in term.names]

    def matrix(self, data: Table) -> Floats:
        """R's `model.matrix`."""
        return columns(data, [term.array for term in self.fixed])


def columns(data: Table, arrays: Sequence[str | None]) -> Floats:
    """The named arrays side by side. None stands for a column of ones."""
    size = int(data.arrays["N"])
    return np.column_stack([np.zeros((size, 0)), *(data.arrays[name] if name else np.ones(size) for name in arrays)])


def levels_of_rows(data: Table, term: Varying) -> Integers:
    """The group of each row, counted from 0."""
    return data.arrays[term.index].astype(np.int64) - 1


def independent(matrix: Floats) -> dict[int, float]:
    """The columns that are not combinations of earlier ones, each with the share of its size that those leave over.

    What is left is judged against the column's spread. `lm` uses its size, and so drops the cube of a calendar year.
    """
    if not matrix.size:
        return {}
    triangle, kept = np.asarray(np.linalg.qr(matrix, mode="r")), {}
    basis = np.zeros((0, len(triangle)))
    sizes, spreads = np.linalg.norm(triangle, axis=0), np.linalg.norm(matrix - matrix.mean(axis=0), axis=0)
    for position, column in enumerate(triangle.T):
        rest = column - basis.T @ (basis @ column)
        rest -= basis.T @ (basis @ rest)  # twice is enough for Gram-Schmidt to be stable
        if (left := np.linalg.norm(rest)) > max(COLLINEAR * spreads[position], _TOO_FINE * sizes[position]):
            kept[position] = float(left / sizes[position])
            basis = np.vstack([basis, rest / left])
    return kept
