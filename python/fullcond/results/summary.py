"""The numbers that describe each node's posterior."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fullcond.dataflow.tables import Floats
from fullcond.results.diagnostics import Diagnostics, diagnose
from fullcond.results.parts import Part


def summarise(
    parts: Sequence[Part], prob: float = 0.95, hdi: bool = False, known: Diagnostics | None = None
) -> dict[str, Floats]:
    """Columns by their headings, with a row for each element. `known` spares computing the diagnostics again."""
    blocks = []
    for block in (block for part in parts for block in part.blocks()):
        values = block.values
        blocks.append(describe(values, prob, hdi) | (diagnose(values)._asdict() if known is None else {}))
    columns = {heading: np.concatenate([block[heading] for block in blocks]) for heading in blocks[0]}
    return columns if known is None else columns | known._asdict()


def percent(share: float) -> str:
    return f"{100 * round(share, 12):.10g}%"


def describe(values: Floats, prob: float, hdi: bool) -> dict[str, Floats]:
    ordered = values.reshape(-1, values.shape[2]).T.copy()
    ordered.sort(axis=1)
    levels = sorted({round((1 - prob) / 2, 12), 0.25, 0.5, 0.75, round((1 + prob) / 2, 12)})
    with np.errstate(all="ignore"):
        mean = ordered.mean(axis=1)
        squares = np.square(ordered - mean[:, None]).sum(axis=1)
        is_constant = ordered[:, 0] == ordered[:, -1]  # whose mean must not pick up rounding error
        columns = {
            "mean": np.where(is_constant, ordered[:, 0], mean),
            "sd": np.sqrt(np.where(is_constant, 0.0, squares) / (ordered.shape[1] - 1)),
        }
        columns |= {percent(level): _quantile(ordered, level) for level in levels}
        if hdi:
            columns["hdi_low"], columns["hdi_high"] = _highest_density(ordered, prob)
    return {heading: np.where(np.isnan(ordered[:, -1]), np.nan, column) for heading, column in columns.items()}


def _quantile(ordered: Floats, p: float) -> Floats:
    """R's default, type 7."""
    position = p * (ordered.shape[1] - 1)
    low, high = ordered[:, int(np.floor(position))], ordered[:, int(np.ceil(position))]
    return np.where(low == high, low, low + position % 1 * (high - low))


def _highest_density(ordered: Floats, prob: float) -> tuple[Floats, Floats]:
    """The shortest interval that holds this share of the draws (Chen and Shao 1999)."""
    span, every = int(prob * ordered.shape[1]), np.arange(len(ordered))
    start = np.argmin(ordered[:, span:] - ordered[:, : ordered.shape[1] - span], axis=1)
    return ordered[every, start], ordered[every, start + span]
