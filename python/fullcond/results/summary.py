"""The numbers that describe each node's posterior."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fullcond.indexing import Floats
from fullcond.results.diagnostics import Diagnostics, diagnose, units
from fullcond.results.parts import Part
from fullcond.run.workers import on_threads

if TYPE_CHECKING:
    import pandas as pd

    from fullcond.frontends.formula.design import Design

_CHUNK = 250_000  # numbers sorted at a time, so that they stay in the cache


def summarise(
    parts: Sequence[Part], prob: float = 0.95, hdi: bool = False, known: Diagnostics | None = None
) -> dict[str, Floats]:
    """Columns by their headings, with a row for each element. `known` are the diagnostics of the kept columns."""
    blocks = []
    for block in (block for part in parts for block in part.blocks()):
        values, cores, columns = block.values, block.draws.cores, block.columns
        if known is None or (columns < 0).any():
            diagnostics = diagnose(values, cores)
        else:
            diagnostics = Diagnostics(*(found[columns] for found in known))
        blocks.append(describe(values, prob, hdi, cores) | diagnostics._asdict())
    return joined(blocks)


def effect_intervals(design: Design, effects: Sequence[Floats], prob: float) -> dict[str, pd.DataFrame]:
    """For each grouping factor, a row for each level and coefficient, from the draws of each varying term."""
    import pandas as pd

    groups: dict[tuple[str, tuple[str, ...]], dict[str, Floats]] = {}
    for term, values in zip(design.varying, effects, strict=True):
        own = groups.setdefault((term.group, tuple(term.levels)), {})
        for k, name in enumerate(term.names):  # one that two terms have is their sum
            own[name] = own.get(name, 0.0) + values.reshape(*values.shape[:2], len(term.levels), -1)[..., k]
    headings, tables = ["mean", "sd", percent((1 - prob) / 2), percent((1 + prob) / 2)], {}
    for (group, levels), own in groups.items():
        values = np.stack(list(own.values()), axis=-1)
        index = pd.MultiIndex.from_product([list(levels), list(own)], names=[group, "coefficient"])
        tables[group] = pd.DataFrame(describe(values.reshape(*values.shape[:2], -1), prob, False), index)[headings]
    return tables


def joined(blocks: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
    """Blocks of rows as one table."""
    return {heading: np.concatenate([block[heading] for block in blocks]) for heading in blocks[0]}


def percent(share: float) -> str:
    return f"{100 * round(share, 12):.10g}%"


def describe(values: Floats, prob: float, hdi: bool, cores: int = 1) -> dict[str, Floats]:
    """The mean, sd and quantiles, by their headings, of draws of shape (chain, draw, node)."""
    step = max(1, _CHUNK // (values.shape[0] * values.shape[1]))
    chunks = [values[..., start : start + step] for start in range(0, values.shape[2], step)]
    return joined(list(on_threads(lambda chunk: _described(chunk, prob, hdi), chunks, cores)))


def _described(values: Floats, prob: float, hdi: bool) -> dict[str, Floats]:
    ordered = values.transpose(2, 0, 1).copy().reshape(values.shape[2], -1)
    ordered.sort(axis=1)
    levels = sorted({round((1 - prob) / 2, 12), 0.25, 0.5, 0.75, round((1 + prob) / 2, 12)})
    with np.errstate(all="ignore"):
        unit = units(ordered[:, [0, -1]])
        scaled = ordered / unit[:, None]
        is_constant = ordered[:, 0] == ordered[:, -1]  # whose mean must not pick up rounding error
        mean = scaled.mean(axis=1)
        squares = np.square(np.subtract(scaled, mean[:, None], out=scaled), out=scaled).sum(axis=1)
        columns = {
            "mean": np.where(is_constant, ordered[:, 0], unit * mean),
            "sd": unit * np.sqrt(np.where(is_constant, 0.0, squares) / (ordered.shape[1] - 1)),
        }
        columns |= {percent(level): quantile(ordered, level) for level in levels}
        if hdi:
            columns["hdi_low"], columns["hdi_high"] = _highest_density(ordered, prob)
    return {heading: np.where(np.isnan(ordered[:, -1]), np.nan, column) for heading, column in columns.items()}


def quantile(ordered: Floats, p: float) -> Floats:
    """A quantile of sorted rows, by R's type 7. Unlike numpy's it takes infinities, and has nothing to import."""
    position = p * (ordered.shape[-1] - 1)
    low, high = ordered[..., int(np.floor(position))], ordered[..., int(np.ceil(position))]
    with np.errstate(all="ignore"):
        return np.where(low == high, low, low + position % 1 * (high - low))


def _highest_density(ordered: Floats, prob: float) -> tuple[Floats, Floats]:
    """The shortest interval that holds this share of the draws (Chen and Shao 1999)."""
    span, every = int(prob * ordered.shape[1]), np.arange(len(ordered))
    start = np.argmin(ordered[:, span:] - ordered[:, : ordered.shape[1] - span], axis=1)
    return ordered[every, start], ordered[every, start + span]
