"""Factors, and R's ways of making them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fullcond.data.entries import Entry
from fullcond.data.levels import levels_of_numbers, relabelled
from fullcond.indexing import Flags, Floats

LOGICAL = ("FALSE", "TRUE")


@dataclass(frozen=True)
class Factor:
    """A column of labels, as in R."""

    codes: Floats  # from 1, and NaN where missing
    levels: tuple[str, ...]


def as_factor(x: Factor | Floats | Entry) -> Factor:
    if isinstance(x, Factor):
        return x
    entry = x if isinstance(x, Entry) else levels_of_numbers(x)
    return Factor(entry.array, entry.labels or ())


def with_levels(x: Factor, levels: tuple[str, ...]) -> Factor:
    """The same values, coded by other levels. Those not among them become missing."""
    return Factor(relabelled(Entry(x.codes), x.levels, levels).array, levels)


def logical(holds: Flags, is_missing: Flags | bool = False) -> Factor:
    return Factor(np.where(is_missing, np.nan, holds + 1.0), LOGICAL)


def intervals(x: Floats, breaks: Floats, right: bool, include_lowest: bool) -> Factor:
    """R's `cut`: the interval that each value is in, such as `(0,5]`. A value that is in none is missing."""
    codes = np.searchsorted(breaks, x, side="left" if right else "right").astype(float)
    for digits in range(3, 18):
        ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    levels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if include_lowest:
        outer = 0 if right else -1
        codes[x == breaks[outer]] = 1 if right else len(levels)
        levels[outer] = f"[{levels[outer][1:-1]}]"
    return Factor(np.where((codes < 1) | (codes > len(levels)) | np.isnan(x), np.nan, codes), tuple(levels))
