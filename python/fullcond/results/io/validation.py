"""Checks on what a saved fit holds, so that damage is found when it is opened and not at some later use.

Each raises ValueError, which `archive` reports as damage.
"""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from fullcond.data import Data
from fullcond.frontends.formula.design import Design, columns
from fullcond.frontends.formula.families import family_and_link
from fullcond.graph.graph import Graph
from fullcond.graph.names import elements_of
from fullcond.results.checkpoint import Checkpoint, Settings, StepRecord
from fullcond.run.draws import Draws
from fullcond.spec import ModelSpec

_MOST_SWEEPS = 10**11  # of one chain, which is more than any run makes

# What a formula remembers for new rows, by the first word of its key.
_MEMORY: dict[str, Any] = {
    **dict.fromkeys(("response", "other", "codes", "levels", "groups", "kept", "spellings"), list[str]),
    **dict.fromkeys(("mean", "sd", "spread", "median", "min", "max", "status"), float),
    **dict.fromkeys(("knots", "quantile"), list[float]),
    "smooth": list[list[float]],
    "kind": str,
    "found": bool,
    "poly": list[list[float]],
}


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"wrong {what}")


def has_type(value: object, kind: Any) -> bool:
    """Whether a value is as its annotation says. An `int` is a count."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(has_type(value, option) for option in inner)
    if origin in (list, tuple):
        return isinstance(value, list | tuple) and all(has_type(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(has_type(item, inner[1]) for item in value.values())
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return isinstance(value, kind) and all(has_type(getattr(value, f.name), hints[f.name]) for f in fields(kind))
    if kind is int:
        return type(value) is int and 0 <= value < 2**64
    if kind is float:
        return isinstance(value, int | float)
    return kind is Any or isinstance(value, kind)


def is_floats(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float64


def check_data(data: Data) -> None:
    require(all(isinstance(name, str) and is_floats(array) for name, array in data.arrays.items()), "data")
    require(has_type(data.notes, list[str]) and has_type(data.labels, dict[str, list[str]]), "words")
    for name, words in data.labels.items():
        codes = data.arrays[name]
        require(np.isin(codes[~np.isnan(codes)], np.arange(1, len(words) + 1)).all(), "codes")


def check_run(draws: Draws, settings: Settings, checkpoint: Checkpoint) -> None:
    chains, length, width = draws.values.shape
    require(has_type(settings, Settings) and settings.thin and settings.least_ess, "settings")
    require(settings.warmup + settings.thin * length < _MOST_SWEEPS, "number of sweeps")
    require(has_type(checkpoint.steps, list[StepRecord]), "steps")
    require(all(column < width for step in checkpoint.steps for column in step.columns), "columns")
    require(has_type(checkpoint.divergent, list[list[int]]) and len(checkpoint.divergent) == chains, "divergences")
    require(all(draw < length for chain in checkpoint.divergent for draw in chain), "divergences")
    require(has_type(checkpoint.choice, int) and has_type(checkpoint.snapshots, list[bytes]), "snapshots")
    require(isinstance(checkpoint.surplus, list) and len(checkpoint.surplus) in (0, chains), "surplus")
    require(all(is_floats(rows) and rows.shape[1:] == (width,) for rows in checkpoint.surplus), "surplus")


def check_spec(spec: ModelSpec) -> None:
    require(all(elements_of(spec.graph, name) for name in spec.shown), "nodes to show")
    require(has_type(spec.priors, dict[str, str]), "priors")
    if spec.data.design is not None:
        _check_design(spec.data.design)
    if spec.regression is not None:
        _check_regression(spec.regression, spec.graph)


def _check_design(design: Design) -> None:
    require(has_type(design, Design), "design")
    require(family_and_link(design.family, design.link) == (design.family, design.link), "family")
    require(all(has_type(value, _MEMORY.get(key.split()[0], Any)) for key, value in design.memory.items()), "memory")
    for key, value in design.memory.items():
        if key.startswith("poly "):  # its key ends with the degree, and whether the powers are raw
            (degree, is_raw), (centres, norms) = map(float, key.split()[-2:]), value
            require(is_raw or (len(centres) == len(norms) - 1 == degree and min(norms) > 0), "polynomial")


def _check_regression(design: Design, graph: Graph) -> None:
    """Check that a formula's design describes this model's nodes and arrays."""
    data = graph.data
    limits = [design.additions[role] for role in ("lower", "upper") if role in design.additions]
    censored = [design.response, *limits] if limits else []
    require(all(np.isfinite(array).all() for name, array in data.arrays.items() if name not in censored), "numbers")
    require(design.matrix(data).any(axis=0).all(), "columns")
    rows = int(data.arrays["N"])
    given = [name for name in (design.trials, design.offset, *design.additions.values()) if name is not None]
    require(all(data.arrays[name].shape == (rows,) for name in given), "rows")
    require(data.arrays[design.response].shape == (rows,) and graph.variables[design.response].relations, "response")
    require(sorted(set(design.left_out) & set(range(rows + len(design.left_out)))) == design.left_out, "rows left out")
    for term in design.fixed:
        require(graph.variables[term.node].size == len(term.names) == columns(data, [term.array]).shape[1], "terms")
    for effects in design.varying:
        require(columns(data, effects.arrays).shape[1] == len(effects.arrays) == len(effects.names), "terms")
        require(graph.variables[effects.node].size == len(effects.levels) * len(effects.names), "levels")
        require(data.arrays[effects.count] == len(effects.levels) == data.arrays[effects.index].max(), "levels")
