"""Checks of the arguments that sampling and a fit's methods share."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np

from fullcond.errors import FullcondError

Names = str | Iterable[str] | None  # one name or several; None asks for the default
_SEEDS = 2**63
_LARGEST_COUNT = 10**15


def _is_whole(value: Any) -> bool:
    with np.errstate(invalid="ignore"):
        return isinstance(value, Real) and not isinstance(value, bool) and bool(value % 1 == 0)


def count(name: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    """A whole number, which may be written as in R: 1e4."""
    if not _is_whole(value) or value < least:
        raise FullcondError(f"`{name}` must be a whole number of at least {least}, but it is {value!r}.")
    if value > most:
        raise FullcondError(f"`{name}` can be at most {most:,}, but it is {value!r}.")
    return int(value)


def probability(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise FullcondError(f"`{name}` must lie between 0 and 1, such as 0.95, but it is {value!r}.")
    return float(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise FullcondError(f"`{name}` is one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def name_list(argument: str, names: Any) -> list[str]:
    """One name, or several."""
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not listed or not all(isinstance(name, str) for name in listed):
        raise FullcondError(f"`{argument}` takes a name or a list of names, such as ['mu', 'b[2]'], not {names!r}.")
    return listed


def seed_from(seed: Any) -> int:
    """A seed that the engines take, and that gives the same draws when it is passed in again."""
    if seed is None:
        return int.from_bytes(os.urandom(4), "little")
    if _is_whole(seed) and 0 <= int(seed) < _SEEDS:
        return int(seed)
    if _is_whole(seed) or isinstance(seed, str):
        text = seed if isinstance(seed, str) else hex(int(seed))
        return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest(), "little") % _SEEDS
    try:
        return int(np.random.default_rng(seed).integers(_SEEDS))
    except (TypeError, ValueError):
        raise FullcondError(f"`seed` must be a whole number, a text or a numpy Generator, not {seed!r}.") from None
