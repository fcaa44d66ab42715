"""From the new data as the user gave them to the model's own arrays. Each name is used, or refused by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fullcond.data import Data, read_data
from fullcond.data.groups import recoded
from fullcond.errors import DataError
from fullcond.frontends.formula.design import Design
from fullcond.frontends.formula.matrices import build
from fullcond.indexing import Floats, Integers
from fullcond.results.findings import named
from fullcond.results.new_data.fitted import FittedModel
from fullcond.results.new_data.unread import check_unread
from fullcond.spec.from_formula import read_columns


def given_arrays(fitted: FittedModel, source: object) -> Data:
    """The arrays that the new data replace, with groups coded as they were in the fit."""
    design = fitted.data.design
    given = read_columns(source) if design else read_data(source)
    names = [*given.arrays, *given.unreadable]
    columns = formula_columns(design) if design else set()
    if design and given.design and given.design.memory != design.memory:
        raise DataError(
            "These are another formula model's arrays, scaled and coded in its way. Give its table instead."
        )
    built = Data()
    if design and not given.design and not _names_arrays(fitted, design, set(names)):
        built = _from_formula(fitted, design, given)

    direct = [name for name in names if name in fitted.inputs and name not in built.arrays]
    if not built.arrays:  # the columns of a formula's table are not in its model's name space
        _refuse_nodes(fitted, names)
    if not built.arrays and not direct:
        wanted = [name for name in fitted.data.arrays if name in fitted.inputs] or ["none"]
        raise DataError(f"The new data have none of the model's names, which are {named(wanted)}.")
    arrays = {name: values for name, values in built.arrays.items() if name in fitted.inputs}
    is_censored = design and design.additions.get("lower") in built.arrays
    if design and built.arrays and np.isnan(built.arrays[design.response]).all() and not is_censored:
        arrays.pop(design.response, None)  # it was not given
    labels = fitted.data.labels | built.labels
    for name in direct:
        if name in labels:  # known labels keep their codes, and new ones get the codes after those
            entry = recoded(given, name, labels[name])
            values, labels[name] = entry.array, entry.labels or labels[name]
        elif name in given.unreadable:
            raise given.unreadable[name]
        elif name in given.labels:
            raise DataError(f"`{name}` is text in the new data, but it was numbers when the model was fitted.")
        else:
            values = given.arrays[name]
        arrays[name] = _shaped_like(name, values, fitted.data.arrays[name])

    read = fitted.inputs
    if design and built.arrays:
        read = _columns_read(design, fitted.inputs) | (read - built.arrays.keys())
    check_unread(fitted, given, read, arrays, _typed_names(source) - columns)
    return Data(arrays, labels)


def formula_columns(design: Design) -> set[str]:
    """The names of the table's columns that a formula reads."""
    return {key.removeprefix("kind ") for key in design.memory if key.startswith("kind ")}


def fitted_table(data: Data) -> Data | None:
    """The table from which a formula made these arrays, without the rows that it left out. Old saved fits have none."""
    if data.design is None or data.original is None:
        return None
    size = int(data.arrays["N"]) + len(data.design.left_out)
    table = taken(data.original, size, np.delete(np.arange(size), data.design.left_out))
    for name in table.cells:
        if f"spellings {name}" in data.design.memory:  # dates or long identifiers, which name levels
            table = table.with_entry(name, table.levels(name))
    return table


def taken(data: Data, size: int, rows: Integers) -> Data:
    """These rows of each column that has `size`."""
    arrays = {name: values[rows] if values.shape[:1] == (size,) else values for name, values in data.arrays.items()}
    cells = {name: values[rows] if values.shape[:1] == (size,) else values for name, values in data.cells.items()}
    return Data(arrays, data.labels, unreadable=data.unreadable, cells=cells, design=data.design)


def columns_as_given(design: Design) -> set[str]:
    """The columns that are among the model's arrays unchanged."""
    labels = ((term.array, term.names[0].removeprefix(f"{term.parameter}_")) for term in design.fixed)
    numbers = {x for x, label in labels if x and (label in (x, f"s({x})") or label.startswith(f"s({x},"))}
    return numbers | {term.index for term in design.varying if term.index == term.group}


def _formula_arrays(design: Design) -> set[str]:
    """The arrays of the predictors."""
    return {term.array for term in design.fixed if term.array} | {term.index for term in design.varying}


def _names_arrays(fitted: FittedModel, design: Design, names: set[str]) -> bool:
    """Whether the new data name the arrays that a formula made, such as `log.x`, in place of its columns."""
    columns = formula_columns(design)
    if columns.isdisjoint(names):
        return not fitted.inputs.isdisjoint(names)
    lacking = columns - names - set(design.memory["response columns"])
    return bool(lacking) and not names.isdisjoint(_formula_arrays(design) - columns)


def _columns_read(design: Design, arrays: set[str]) -> set[str]:
    """A formula's columns, but for those whose terms were left out as redundant, or edited out of the model."""
    terms = [name for term in design.fixed if term.array in arrays for name in term.names]
    terms += [name for term in design.varying if term.index in arrays for name in (term.group, *term.names)]
    terms += design.memory["response columns"]
    if design.offset in arrays:
        terms.append(design.formula.partition("offset")[2])
    return {column for column in formula_columns(design) if any(column in term for term in terms)}


def _from_formula(fitted: FittedModel, design: Design, given: Data) -> Data:
    """A formula's arrays for a new table. With the fitted number of rows, columns not given keep their values."""
    columns, old = formula_columns(design), fitted.data
    lengths = {len(values) for name, values in given.arrays.items() if name in columns and values.ndim}
    if lengths == {int(old.arrays["N"])}:
        lacking = columns - {*design.memory["response columns"], *given.arrays, *given.unreadable}
        kept = old.only(lacking & columns_as_given(design))
        given = replace(given, arrays=given.arrays | kept.arrays, labels=given.labels | kept.labels)
    return build(design, given)[1]


def _refuse_nodes(fitted: FittedModel, names: Collection[str]) -> None:
    for name in names:
        if name not in fitted.inputs and name in fitted.graph.variables.keys() | fitted.from_data_block:
            raise DataError(f"`{name}` was not data when the model was fitted, so new data cannot set it.")


def _shaped_like(name: str, values: Floats, before: Floats) -> Floats:
    """The values with as many indices as they had in the fit, if axes of length 1 are all that differ."""
    if values.ndim == before.ndim or (before.size == 1 and values.size > 1):
        return values
    shared = min(values.ndim, before.ndim)
    if all(extent == 1 for extent in (*values.shape[shared:], *before.shape[max(shared, 1) :])):
        return values.reshape(values.shape[:shared] + (1,) * (before.ndim - shared))
    raise DataError(f"`{name}` had {before.ndim} dimension(s) in the fit, but it has {values.ndim} in the new data.")


def _typed_names(source: object) -> set[str]:
    """The names that were typed one by one, in a mapping, rather than coming with a table or a file."""
    parts = source if isinstance(source, list | tuple) else [source]
    return {str(name) for part in parts if isinstance(part, Mapping) for name in part}
