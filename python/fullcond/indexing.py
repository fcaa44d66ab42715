"""Index arithmetic on whole tables, shared by every layer that would otherwise loop over rows."""

from __future__ import annotations

from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from fullcond.extension import HAS_RUST

if HAS_RUST:
    from fullcond import _kernels

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.uint64]

_INTERNED: WeakValueDictionary[bytes, NDArray[Any]] = WeakValueDictionary()


def has_any(values: NDArray[Any]) -> bool:
    """`values.any()`, which takes four times as long on the short arrays that a small model is made of."""
    return bool(np.count_nonzero(values))


def has_all(values: NDArray[Any]) -> bool:
    """`values.all()`, likewise."""
    return bool(np.count_nonzero(values) == values.size)


def is_increasing(column: Integers) -> bool:
    """Whether each value exceeds the last: a quick proof of no repeats, which works for most loop counters."""
    return len(column) < 2 or has_all(column[1:] > column[:-1])


def unique(values: Integers) -> Integers:
    """Sort and drop repeats. `np.unique` takes many times as long, and at its first call imports `numpy.ma`."""
    if is_increasing(values):
        return values
    values = np.sort(values)
    return values.compress(np.append(True, values[1:] != values[:-1]))


def complement(positions: Integers, size: int) -> Integers:
    """The positions below `size` that are not among these."""
    return np.flatnonzero(np.bincount(positions, minlength=size)[:size] == 0)


def starts_of(counts: Integers) -> Integers:
    """Where each of a run of segments starts, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=starts[1:])
    return starts


def spread(counts: Integers) -> tuple[Integers, Integers]:
    """For segments of these sizes, each item's segment and its offset within it."""
    segment = np.arange(len(counts)).repeat(counts)
    within = np.arange(len(segment))
    within -= starts_of(counts)[segment]
    return segment, within


def distinct(*columns: Integers | Flags) -> tuple[Integers, Integers]:
    """Number the distinct rows of a table as they first appear: each number's first row, and each row's number."""
    table = [np.ascontiguousarray(column, np.int64) for column in columns]
    if HAS_RUST:
        return _kernels.distinct(table)
    order = np.lexsort(table)  # which is stable, so each run of equal rows starts with the earliest
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.diff(np.array(table)[:, order]).any(axis=0)
    earliest = np.empty_like(order)
    earliest[order] = order[is_new][is_new.cumsum() - 1]
    return np.unique(earliest, return_inverse=True)


def join(left: Integers, right: Integers) -> tuple[Integers, Integers]:
    """Every pair of positions at which two columns of non-negative keys agree, in the order of the left one."""
    counts = np.bincount(right, minlength=int(left.max(initial=0)) + 1)
    from_left, places = spread(counts[left])
    places += starts_of(counts)[left][from_left]
    return from_left, places if (right[1:] >= right[:-1]).all() else right.argsort(kind="stable")[places]


def groups(keys: Integers) -> list[tuple[int, Integers]]:
    """Each key, ascending, with the positions that hold it."""
    if not len(keys):
        return []
    if len(keys) == 1 or has_all(keys == keys[0]):
        return [(int(keys[0]), np.arange(len(keys)))]
    order = np.argsort(keys, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(keys[part[0]]), part) for part in parts]


def scrambled(bits: Bits) -> Bits:
    """A hash of each number, by the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def fingerprint(*parts: Any) -> bytes:
    """A 128-bit hash of the parts' contents."""
    digest = xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = np.ascontiguousarray(part)
        elif not isinstance(part, bytes):
            part = repr(part).encode()
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


def interned(array: NDArray[Any]) -> NDArray[Any]:
    """One read-only array for all that have these contents. Most of a large model's are the same few again."""
    key = fingerprint(array.dtype, array)
    if (found := _INTERNED.get(key)) is None:
        found = _INTERNED[key] = array.copy()
        found.flags.writeable = False
    return found


def is_nearly_whole(values: Floats) -> bool:
    """Whether all but the missing values are whole numbers, apart from such rounding as in 0.07 * 100."""
    finite = values[np.isfinite(values)]
    return bool((np.abs(finite - np.round(finite)) <= 16 * np.finfo(float).eps * np.abs(finite)).all())
