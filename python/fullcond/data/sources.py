"""Whatever a user passes as data or initial values, gathered into arrays."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fullcond.data.cells import R_MISSING, Cells, Inexact, look_alikes
from fullcond.data.entries import Array, Entry, Reading
from fullcond.data.files import FileReading, only_one, read_file
from fullcond.data.fingerprints import INDEX, Fingerprint, of_column, of_labels, row_labels
from fullcond.data.levels import (
    levels_of_cells,
    levels_of_numbers,
    refuse_ambiguous,
    refuse_rounded,
    relabelled,
    spelt_as,
)
from fullcond.data.objects import read_pairs, to_entry
from fullcond.data.tables import join_columns
from fullcond.errors import DataError, InitError
from fullcond.frontends.bugs.dialect import Dialect

if TYPE_CHECKING:
    from fullcond.frontends.formula.design import Design


@dataclass(frozen=True, eq=False)
class Data:
    """Named, read-only arrays. NaN is a missing value, and `arrays["Y"][i - 1, j - 1]` is BUGS's `Y[i, j]`."""

    arrays: dict[str, Array] = field(default_factory=dict)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for arrays that hold the codes 1..K
    notes: tuple[str, ...] = ()  # assumptions that the user should be told of
    unreadable: dict[str, DataError] = field(default_factory=dict)  # to be raised if the model uses the name
    dialect: Dialect | None = None  # the program that they were written for, if their files' format shows it
    cells: dict[str, Cells] = field(default_factory=dict)  # dates, long identifiers and doubtful text, as given
    design: Design | None = None  # the formula that made these arrays from a table's columns, if one did
    row_labels: NDArray[np.int64] | None = None  # a DataFrame's index
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)  # of columns that are no longer here
    original: Data | None = field(default=None, repr=False)  # what the user gave, if these arrays were made from it

    def __getstate__(self) -> dict[str, Any]:
        """Pickle everything but `original`, which has columns that the model never read."""
        return vars(self) | {"original": None}

    def fingerprints_at(self, size: int, rows: NDArray[np.int64]) -> dict[str, Fingerprint]:
        """The fingerprints of some rows, for each column that has `size` values and for the rows' labels."""
        found = {name: of_column(array.ravel()[rows]) for name, array in self.arrays.items() if array.size == size > 1}
        if self.row_labels is not None and len(self.row_labels) == size:
            found[INDEX] = of_labels(self.row_labels[rows])
        return found

    def levels(self, name: str, known: Sequence[str] | None = None) -> Entry:
        """An entry as a factor, whatever it holds. Numbers and dates are spelt as among any `known` labels."""
        if name in self.cells:
            entry = levels_of_cells(self.cells[name], name)
        elif name in self.unreadable:
            raise self.unreadable[name]
        elif name in self.labels:
            entry = Entry(self.arrays[name], self.labels[name])
        else:
            refuse_rounded(self.arrays[name], name)
            entry = levels_of_numbers(self.arrays[name])
        if known is None:
            return entry
        if name in self.arrays and name not in self.labels:
            refuse_ambiguous(entry, known, name)
        return spelt_as(known, entry)

    def with_entry(self, name: str, entry: Entry) -> Data:
        """A copy with these values in place of those that the name had."""
        entry.array.setflags(write=False)
        rest = self.only({*self.arrays, *self.unreadable} - {name})
        labels = rest.labels | ({} if entry.labels is None else {name: entry.labels})
        return replace(rest, arrays=self.arrays | {name: entry.array}, labels=labels, notes=self.notes)

    def only(self, names: Collection[str]) -> Data:
        """A copy with just these entries, and no notes about the others, since notes may quote values."""
        dropped = tuple(f"{name}`" for name in (*self.arrays, *self.unreadable) if name not in names)
        return replace(
            self,
            arrays={name: array for name, array in self.arrays.items() if name in names},
            labels={name: labels for name, labels in self.labels.items() if name in names},
            notes=tuple(note for note in self.notes if not note.partition("`")[2].startswith(dropped)),
            unreadable={name: error for name, error in self.unreadable.items() if name in names},
            cells={name: cells for name, cells in self.cells.items() if name in names},
        )


def read_data(source: object) -> Data:
    """Read None, a mapping, a DataFrame, a file's path, a Data, or a list of these."""
    merged, dialects, cells = Reading(), set[Dialect](), dict[str, Cells]()
    for part in _parts(source):
        readings = _read(part)
        merged.include(only_one(readings, f"`{part}`") if len(readings) > 1 else readings[0])
        if isinstance(part, Data):
            cells |= part.cells
        origin = part if isinstance(part, Data) else readings[0]
        if isinstance(origin, Data | FileReading) and origin.dialect:
            dialects.add(origin.dialect)
    data = _finish(merged)
    for part in reversed(_parts(source)):  # where the rows came from is told by the first part that knows
        if isinstance(part, Data) and (part.design or part.row_labels is not None or part.fingerprints):
            data = replace(
                data, design=part.design or data.design, row_labels=part.row_labels, fingerprints=part.fingerprints
            )
        elif hasattr(part, "select_dtypes"):
            data = replace(data, row_labels=row_labels(part))
        if isinstance(part, Data) and part.original:
            data = replace(data, original=part.original)
    return replace(data, cells=cells | data.cells, dialect=dialects.pop() if len(dialects) == 1 else None)


def read_inits(source: object) -> list[dict[str, Array]]:
    """One set of initial values, or one for each chain if the source is a list or a file that holds several."""
    try:
        return [_initial_values(_finish(reading)) for part in _parts(source) for reading in _read(part)]
    except DataError as error:
        raise InitError(error.message, error.place) from None


def _parts(source: object) -> list[object]:
    return list(source) if isinstance(source, list | tuple) and source else [source]


def _read(part: Any) -> list[Reading]:
    if part is None or (isinstance(part, list | tuple) and not part):
        return [Reading()]
    if isinstance(part, str | os.PathLike):
        return list(map(_with_r_missing, read_file(Path(part))))
    if isinstance(part, Reading):
        return [_with_r_missing(part)]
    if isinstance(part, Data):
        entries = {name: Entry(to_entry(array).array, part.labels.get(name)) for name, array in part.arrays.items()}
        return [Reading({**entries, **part.unreadable}, list(part.notes))]
    if isinstance(part, Mapping) or (hasattr(part, "columns") and hasattr(part, "items")):
        return [_with_r_missing(read_pairs(part.items()))]
    raise DataError(
        f"A value of type `{type(part).__name__}` has no names for the model to use. "
        'Pass a mapping such as `{"y": values}`, a pandas DataFrame, a file\'s Path, or a list of these.'
    )


def _with_r_missing(reading: Reading) -> Reading:
    """Treat the numbers that R stores for an integer NA as missing."""
    for name, entry in reading.entries.items():
        if isinstance(entry, DataError):
            continue
        for code in R_MISSING:
            if entry.labels is not None and str(code) in entry.labels:
                entry = relabelled(entry, entry.labels, [label for label in entry.labels if label != str(code)])
            elif (is_missing := entry.array == code).any():
                entry = replace(entry, array=np.where(is_missing, np.nan, entry.array))
            else:
                continue
            reading.entries[name] = entry
            reading.notes.append(f"In `{name}`, {code} counts as missing: it is how R stores an integer NA.")
    return reading


def _finish(reading: Reading) -> Data:
    """Join columns such as `Y[,1]`, and sort the entries into arrays, labels, cells and errors."""
    joined = join_columns(reading)
    for name, entry in joined.entries.items():
        if isinstance(entry, Entry) and (pair := look_alikes(entry.labels or ())):
            remedy = "If they are one, spell them alike."
            joined.notes.append(f"In `{name}`, `{pair[0]}` and `{pair[1]}` count as two levels. {remedy}")
    data = Data(notes=tuple(dict.fromkeys(joined.notes)))
    for name, entry in joined.entries.items():
        if isinstance(entry, Inexact):
            data.cells[name] = entry.cells
            entry = DataError(f"{entry.file}`{name}` cannot be read. {entry.doubt}") if entry.doubt else entry
        if isinstance(entry, DataError):
            data.unreadable[name] = entry
            continue
        data.arrays[name] = entry.array
        entry.array.setflags(write=False)
        if entry.labels is not None:
            data.labels[name] = entry.labels
    return data


def _initial_values(data: Data) -> dict[str, Array]:
    """The arrays, without JAGS's `.RNG.name`, `.RNG.seed` and `.RNG.state`, which are not nodes."""
    for name in [*data.unreadable, *data.labels]:
        if not name.startswith(".RNG."):
            raise data.unreadable.get(name) or DataError(f"`{name}` is text. Initial values must be numbers.")
    return {name: array for name, array in data.arrays.items() if not name.startswith(".RNG.")}
