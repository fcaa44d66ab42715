"""From a formula and a table to a model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fullcond.classical.effect_sizes import effect_sizes
from fullcond.data import Data, read_data
from fullcond.data.cells import coded, is_whole
from fullcond.data.collation import sorted_labels
from fullcond.data.entries import Entry
from fullcond.errors import DataError, FullcondError
from fullcond.frontends.formula.design import Design
from fullcond.frontends.formula.factors import LOGICAL
from fullcond.frontends.formula.families import family_and_link
from fullcond.frontends.formula.matrices import build_with_columns
from fullcond.frontends.formula.priors import DEFAULTS_NOTE, Priors
from fullcond.frontends.formula.writing import Writer
from fullcond.graph.graph import Graph
from fullcond.indexing import Integers
from fullcond.spec import ModelSpec

_MOST_PRIORS_SHOWN = 20


def formula_model(
    formula: str,
    data: Any,
    family: str,
    link: str | None,
    given: Mapping[str, str] | None,
    covariance: str,
) -> ModelSpec:
    table = read_columns(data)
    design, arrays, columns = build_with_columns(Design(formula, *family_and_link(family, link)), table)
    if design.family == "cumulative":
        _require_order(design, data)
    writer = Writer(design, arrays, columns, effect_sizes, priors := Priors(given), covariance)

    def rescaled(rows: Integers) -> tuple[str, Data]:
        """The same model, with its default priors scaled to the responses in these rows."""
        names = filter(None, (design.response, design.trials, design.offset, *design.additions.values()))
        moved = replace(arrays, arrays=arrays.arrays | {name: arrays.arrays[name][rows] for name in names})
        other = Writer(design, moved, columns, effect_sizes, Priors(given), covariance)
        return other.code, replace(other.data, arrays=other.data.arrays | arrays.arrays)

    design.default_priors = list(priors.defaults)
    shown = [f"{name} ~ {text}" for name, text in priors.defaults.items()]
    if len(shown) > _MOST_PRIORS_SHOWN:
        shown[_MOST_PRIORS_SHOWN:] = ["..."]
    notes = [f"{DEFAULTS_NOTE}: {'; '.join(shown)}."] if shown else []
    size = int(arrays.arrays["N"]) + len(design.left_out)
    origin = table.fingerprints_at(size, np.delete(np.arange(size), design.left_out))
    spec = ModelSpec.built(
        writer.code, replace(writer.data, notes=(*arrays.notes, *notes), design=design, fingerprints=origin)
    )
    _require_positive(spec.graph, writer.positive)
    spec = replace(spec, regression=design, priors=priors.chosen, shown=tuple(writer.shown), rescaled=rescaled)
    return spec.translated_from(table)


def read_columns(source: Any) -> Data:
    """As `read_data`; but in a DataFrame, True and False make a factor, as in R, and so does text such as "1", "2"."""
    if not hasattr(source, "select_dtypes"):
        return read_data(source)
    from pandas.api.types import infer_dtype

    data = read_data(source)
    for name, column in source.items():
        kind = infer_dtype(column) if name in data.arrays and name not in data.labels else None
        if kind == "string":
            cells = column.mask(np.isnan(data.arrays[name]), "").str.strip().tolist()
            data = data.with_entry(name, coded(cells, sorted_labels(set(cells) - {""})))
        elif kind == "boolean":
            data = data.with_entry(name, Entry(data.arrays[name] + 1, LOGICAL))
    return data


def _require_order(design: Design, source: Any) -> None:
    """Refuse an ordinal response whose words are in the order of the alphabet, unless that was asked for."""
    levels, name = design.memory["response levels"], design.memory["response columns"][0]
    is_ordered = hasattr(source, "select_dtypes") and getattr(source[name].dtype, "ordered", False)
    is_listed = re.search(r"\b(c|cut)\s*\(", design.formula.partition("~")[0])
    are_words = not all(map(is_whole, levels))
    if are_words and levels[2:] and levels == list(sorted_labels(set(levels))) and not (is_ordered or is_listed):
        listed = ", ".join(f'"{level}"' for level in levels[:10])
        raise DataError(
            f"The data do not say how the categories of `{name}` are ordered. List them from the lowest, as in "
            f"`factor({name}, levels = c({listed}))`, or make the column an ordered Categorical."
        )


def _require_positive(graph: Graph, names: list[str]) -> None:
    """Refuse a prior that lets a standard deviation be negative: only its square counts, so it would average 0."""
    for factor, node in graph.inputs.items():
        if factor.variable.name in names and node.bounds[0] < 0:
            name = factor.variable.name
            raise FullcondError(f"`{name}` must be positive, but its prior allows less. Add `T(0, )` to the prior.")
