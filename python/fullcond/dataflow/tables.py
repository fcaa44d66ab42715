"""Index arithmetic on whole tables, shared by every layer that would otherwise loop over rows."""

from __future__ import annotations

import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

_FEW = 48  # rows, up to which a plain loop is quicker than the dozen numpy calls that replace it


def starts_of(counts: Integers) -> Integers:
    """Where each of a run of segments starts, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=starts[1:])
    return starts


def spread(counts: Integers) -> tuple[Integers, Integers]:
    """For segments of these sizes, each item's segment and its offset within it."""
    segment = np.arange(len(counts)).repeat(counts)
    return segment, np.arange(len(segment)) - starts_of(counts)[segment]


def distinct(*columns: NDArray[Any]) -> tuple[Integers, Integers]:
    """Number the distinct rows of a table as they first appear: each number's first row, and each row's number."""
    size = len(columns[0])
    if size <= _FEW:
        numbers: dict[Any, int] = {}
        firsts, each = list[int](), list[int]()
        for position, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            if row not in numbers:
                numbers[row] = len(firsts)
                firsts.append(position)
            each.append(numbers[row])
        return np.array(firsts, np.int64), np.array(each, np.int64)
    codes, span = _codes(columns[0])
    for column in columns[1:]:
        more, width = _codes(column)
        codes, span = _codes(codes * width + more)
    first = np.full(span, size)
    first[codes[::-1]] = np.arange(size - 1, -1, -1)
    is_first = np.zeros(size + 1, bool)
    is_first[first] = True
    return np.flatnonzero(is_first[:size]), (np.cumsum(is_first) - 1)[first[codes]]


def _codes(column: NDArray[Any]) -> tuple[Integers, int]:
    """Small whole numbers that are equal where the entries are, and a bound on them. Sorting is the last resort."""
    if column.dtype == np.int64:
        low = int(column.min())
        span = int(column.max()) - low + 1
        if span <= 16 * len(column) + 1024:
            return column - low, span
    values, codes = np.unique(column, return_inverse=True)
    return codes, len(values)


def join(left: Integers, right: Integers) -> tuple[Integers, Integers]:
    """Every pair of positions at which two columns of non-negative keys agree, in the order of the left one."""
    counts = np.bincount(right, minlength=int(left.max(initial=0)) + 1)
    from_left, within = spread(counts[left])
    places = starts_of(counts)[left][from_left] + within
    return from_left, places if (right[1:] >= right[:-1]).all() else right.argsort(kind="stable")[places]


def groups(keys: Integers) -> list[tuple[int, Integers]]:
    """Each key, ascending, with the positions that hold it."""
    if not len(keys):
        return []
    if (keys == keys[0]).all():
        return [(int(keys[0]), np.arange(len(keys)))]
    order = np.argsort(keys, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(keys[part[0]]), part) for part in parts]


def fingerprint(*parts: Any) -> bytes:
    """A name that depends on the contents alone."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = part.tobytes()
        elif not isinstance(part, bytes):
            part = repr(part).encode()
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.digest()
