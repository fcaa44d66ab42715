"""A declared variable, and the check of the data against their declarations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fullcond.data import Data
from fullcond.errors import DataError, Place, did_you_mean
from fullcond.frontends.stan.output import Line, Output
from fullcond.frontends.stan.texts import linear, names_in
from fullcond.frontends.stan.values import RANKS, Loop, Value
from fullcond.indexing import Flags, Floats, unique

_MATRICES = ("corr_matrix", "cov_matrix", "cholesky_factor_corr", "cholesky_factor_cov")
KINDS = {kind: kind for kind in RANKS} | dict.fromkeys(_MATRICES, "matrix")  # of each declared type
KINDS |= dict.fromkeys(("simplex", "ordered", "positive_ordered", "unit_vector", "sum_to_zero_vector"), "vector")


@dataclass(eq=False)
class Variable:
    """A variable of the Stan program, with the BUGS statements that define it.

    If each element is assigned once, it is one BUGS array. If it `has_versions`, its value changes as the program runs.
    """

    name: str  # in the BUGS text
    type: str
    block: str  # where it is declared; "fixed" for a loop's counter and a function's argument
    value: Value
    place: Place | None
    loops: tuple[Loop, ...] = ()  # around its declaration
    position: int = -1  # of its declaration, in the text
    has_versions: bool = False
    has_value: bool = True
    lower: Value | None = None
    upper: Value | None = None
    lines: list[Line] = field(default_factory=list)  # that give it a value, or give a parameter a distribution
    is_assigned_definite: bool = True  # each of its matrices is given a value that is plainly positive definite

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size.number or 0 for size in self.value.sizes)

    def is_filled_by(self, line: Line) -> bool:
        """Whether the statement plainly covers each element once, as `x[i]` does in a loop over all its indices."""
        loops, sizes = line.loops[len(self.loops) :], self.value.sizes
        if len(loops) > len(sizes) or any(
            a.first.number != 1 or a.last != b for a, b in zip(loops, sizes, strict=False)
        ):
            return False
        ranges = [size.span for size in sizes[len(loops) :]]
        return line.indices[len(line.indices) - len(sizes) :] == [*(loop.counter for loop in loops), *ranges]


def repeating(out: Output, lines: Sequence[Line]) -> list[Line]:
    """The lines of one array that have an element on their left twice, or that an earlier line has."""
    if all(map(_is_plainly_distinct, lines)) and _are_plainly_apart(lines):
        return []
    tables = out.elements(lines)
    lowest, highest = (extreme(np.concatenate(tables), axis=0, initial=0) for extreme in (np.min, np.max))
    seen, found = np.zeros(0, np.int64), []
    for line, table in zip(lines, tables, strict=True):
        more = unique(np.append(seen, np.ravel_multi_index(tuple((table - lowest).T), highest - lowest + 1)))
        if len(more) < len(seen) + len(table):
            found.append(line)
        else:
            seen = more
    return found


def _is_plainly_distinct(line: Line) -> bool:
    """Whether each counter has an index to itself, so that no two passes meet."""
    unseen = {loop.counter for loop in line.loops if not loop.is_guard}
    for index in line.indices:
        moving = [term for term in linear(index) if names_in(term) & unseen]
        unseen -= set(moving) if len(moving) == 1 and ":" not in index else set()
    return not unseen


def _are_plainly_apart(lines: Sequence[Line]) -> bool:
    """Whether they differ in the dimensions where every one has a number for its index."""
    columns = [axis for axis in zip(*(line.indices for line in lines), strict=True) if all(map(str.isdigit, axis))]
    return len(lines) < 2 or len(set(zip(*columns, strict=True))) == len(lines)


def given_values(name: str, variable: Variable, data: Data) -> Floats:
    """The data's array for a declaration, which it must fit."""
    if name in data.unreadable:
        raise DataError(data.unreadable[name].message)
    if name not in data.arrays:
        raise DataError(f"`{name}` is declared here, but is not in the data.{did_you_mean(name, data.arrays)}")
    values, shape = data.arrays[name], variable.shape
    if [n for n in values.shape if n != 1] != [n for n in shape if n != 1] and (values.size or np.prod(shape)):
        found = f"{' x '.join(map(str, values.shape))} values" if values.ndim else "one number"
        raise DataError(f"`{name}` is declared as {variable.value}, but the data give {found}.")
    values = values.reshape(shape)
    if name in data.labels and variable.type != "int":
        raise DataError(
            f"`{name}` holds text, but is declared as {variable.value}. As an int, it has the codes 1, 2, ..."
        )
    _require(name, values, ~np.isnan(values), "Stan has no missing values. Leave it out, or write the model in BUGS")
    if variable.type == "int":
        _require(name, values, np.floor(values) == values, "it is declared as an int")
    return values


def _require(name: str, values: Floats, holds: Flags, reason: str) -> None:
    if not np.all(holds):
        where = tuple(np.argwhere(~holds)[0])
        element = f"{name}[{','.join(str(index + 1) for index in where)}]" if where else name
        shown = "missing" if np.isnan(values[where]) else f"{values[where]:g}"
        raise DataError(f"`{element}` is {shown}, but {reason}.")
