"""Stan's functions that make, measure, cut and rearrange arrays, vectors and matrices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fullcond.frontends.stan.matrices import concatenated, of_kind, one_dimensional, sorted_by
from fullcond.frontends.stan.operators import operation
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import ONE
from fullcond.frontends.stan.texts import fill, simplified
from fullcond.frontends.stan.values import (
    RANKS,
    Range,
    Size,
    Value,
    elementwise,
    filled_with,
    require_same,
    scalar,
    subscripted,
    transposed,
    whole_number,
)

_MOST_UNROLLED = 1000


def listed(out: Output, items: Sequence[Value], is_array: bool) -> Value:
    """A row vector or matrix `[a, b]`, or an array `{a, b}`."""
    for item in items:
        if not is_array:
            of_kind(item, "int", "real", "row_vector")
        require_same(item.sizes, items[0].sizes, items[0], item)
    kind = next((item.kind for item in items if item.kind != "int"), "int")
    kind = kind if is_array else "matrix" if items[0].sizes else "row_vector"
    sizes = Size.of(len(items)), *items[0].sizes

    target = out.temporary("listed", kind, sizes)
    for k, item in enumerate(items, start=1):
        out.assign(subscripted(target, [whole_number(Size.of(k))]), out.where_run(item))

    def at(indices: Sequence[str]) -> str:
        is_plain = indices[0].isdigit() and 1 <= int(indices[0]) <= len(items) and all(map(_is_single, indices))
        return items[int(indices[0]) - 1].at(indices[1:]) if is_plain else target.at(indices)

    is_small = math.prod(int(size.text) if size.text.isdigit() else math.inf for size in sizes) <= _MOST_UNROLLED
    return Value(kind, sizes, at, len(sizes), is_listed=is_small)


def _is_single(index: str) -> bool:
    return bool(index) and ":" not in index


def _repeated(kind: str, x: Value, *counts: Value) -> Value:
    sizes = tuple(count.size for count in counts)
    if kind == "array":
        return Value(x.kind, sizes + x.sizes, lambda indices: x.at(indices[len(sizes) :]))
    require_same([*sizes, *x.sizes], [Size("", None)] * RANKS[kind], x, *counts)
    if x.kind == "vector":
        return Value(kind, x.sizes + sizes, lambda ij: x.at(ij[:1]))
    return Value(kind, sizes + x.sizes, lambda indices: x.at(indices[len(sizes) :]))


def flattened(kind: str, x: Value) -> Value:
    """The elements in one dimension. A matrix is taken column by column, and an array row by row."""
    if len(x.sizes) != 2:
        return replace(one_dimensional(x), kind=kind)
    whole, x = x, x if x.kind == "matrix" else transposed(replace(x, kind="matrix"))
    rows, length = x.sizes[0].text, count_of(x).size
    indices = "({0:+} - 1) %% {1:^} + 1", "({0:+} - 1) %/% {1:^} + 1"
    return Value(kind, (length,), lambda k: x.at([fill(index, k[0], rows) for index in indices]), flattened=whole)


def _length(size: Size) -> Value:
    """A size as an int, never below 0: a range such as `3:1` is empty."""
    return scalar(size.text if size.number else f"max({size.text}, 0)", "int", size.number)


def count_of(x: Value) -> Value:
    numbers = [size.number for size in x.sizes if size.number is not None]
    text = " * ".join(fill("{:*}", _length(size).text) for size in x.sizes) or "1"
    return scalar(text, "int", math.prod(numbers) if len(numbers) == len(x.sizes) else None)


def _extent(x: Value, axis: int) -> Value:
    is_row = of_kind(x, "vector", "row_vector", "matrix").kind == "row_vector"
    sizes = (Size.of(1), *x.sizes) if is_row else (*x.sizes, Size.of(1))
    return _length(sizes[axis])


def _reversed(x: Value) -> Value:
    last = (x if x.array_rank else one_dimensional(x)).sizes[0].text
    return Value(x.kind, x.sizes, lambda k: x.at([fill("{:+} + 1 - {:*}", last, k[0]), *k[1:]]))


def _rank(out: Output, x: Value, k: Value) -> Value:
    """The number of elements that are less than the k-th."""
    is_less = elementwise("{0:+} < {1:+}", one_dimensional(x), subscripted(x, [k]))
    return scalar(f"sum({out.whole(is_less)})", "int")


def _one_hot(kind: str, out: Output, n: Value, k: Value) -> Value:
    return Value(kind, (n.size,), lambda j: fill("ifelse({:+} == {:+}, 1, 0)", j[0], k.size.text))


def _dimensions(out: Output, x: Value) -> Value:
    is_vector = RANKS[x.kind] == 1
    sizes = [*map(_length, x.sizes), *[ONE] * is_vector] or [ONE]
    if x.kind == "row_vector":
        sizes[-2:] = sizes[-1], sizes[-2]
    numbers = [size.known for size in sizes]
    return replace(listed(out, sizes, is_array=True), known=None if None in numbers else np.array(numbers))


def _block(out: Output, m: Value, i: Value, j: Value, rows: Value, columns: Value) -> Value:
    return transposed(_segment(out, transposed(_segment(out, of_kind(m, "matrix"), i, rows)), j, columns))


def _as_matrix(out: Output, x: Value, rows: Value | None = None, columns: Value | None = None) -> Value:
    """`to_matrix`, which, if it is given sizes, fills them column by column."""
    if rows and columns:
        flat, sizes = flattened("vector", x), (rows.size, columns.size)
        require_same(flat.sizes, [operation(out, "*", rows, columns).size], x, rows, columns)
        return Value("matrix", sizes, lambda ij: flat.at([fill("{:+} + ({:+} - 1) * {:*}", *ij, rows.text)]))
    if len(x.sizes) == 2 and not rows:
        return replace(x, kind="matrix")
    return _repeated("matrix", of_kind(x, "vector", "row_vector"), ONE)


def _evenly_spaced(kind: str, out: Output, n: Value, low: Value, high: Value) -> Value:
    template = "ifelse({0:+} == {1:+}, {3}, {2:+} + ({0:+} - 1) * ({3:+} - {2:*}) / max({1:+} - 1, 1))"
    return Value(kind, (n.size,), lambda k: fill(template, k[0], n.text, low.text, high.text))


def _segment(out: Output, x: Value, first: Value, count: Value) -> Value:
    last = operation(out, "-", operation(out, "+", first, count), ONE)
    last = scalar(simplified(last.size.text), "int", last.known)
    part = subscripted(x, [Range(first.size, last.size)])
    return replace(part, sizes=(count.size, *part.sizes[1:]))


def _tail(out: Output, x: Value, count: Value) -> Value:
    skipped = operation(out, "-", whole_number(one_dimensional(x).sizes[0]), count)
    return _segment(out, x, operation(out, "+", skipped, ONE), count)


CONTAINER_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "reverse": lambda out, x: _reversed(x),
    "sort_asc": partial(sorted_by, "sort"),
    "sort_desc": lambda out, x: _reversed(sorted_by("sort", out, x)),
    "sort_indices_asc": partial(sorted_by, "order"),
    "sort_indices_desc": lambda out, x: sorted_by("order", out, elementwise("-{0:^}", x)),
    "rank": _rank,
    "one_hot_vector": partial(_one_hot, "vector"),
    "one_hot_row_vector": partial(_one_hot, "row_vector"),
    "one_hot_array": partial(_one_hot, "real"),
    "one_hot_int_array": partial(_one_hot, "int"),
    "dims": lambda out, x: _dimensions(out, x),
    "append_array": concatenated,
    "block": _block,
    "sub_col": lambda out, m, i, j, n: _segment(out, subscripted(of_kind(m, "matrix"), [Range(), j]), i, n),
    "sub_row": lambda out, m, i, j, n: _segment(out, subscripted(of_kind(m, "matrix"), [i]), j, n),
    "to_matrix": _as_matrix,
    "to_array_2d": lambda out, m: replace(of_kind(m, "matrix"), kind="real"),
    "linspaced_vector": partial(_evenly_spaced, "vector"),
    "linspaced_row_vector": partial(_evenly_spaced, "row_vector"),
    "linspaced_array": partial(_evenly_spaced, "real"),
    "zeros_row_vector": lambda out, n: filled_with("0", "row_vector", (n.size,)),
    "ones_row_vector": lambda out, n: filled_with("1", "row_vector", (n.size,)),
    "zeros_array": lambda out, n: filled_with("0", "real", (n.size,)),
    "zeros_int_array": lambda out, n: filled_with("0", "int", (n.size,)),
    "ones_array": lambda out, n: filled_with("1", "real", (n.size,)),
    "ones_int_array": lambda out, n: filled_with("1", "int", (n.size,)),
    "size": lambda out, x: _length(x.sizes[0]) if x.array_rank else count_of(x),
    "num_elements": lambda out, x: count_of(x),
    "rows": lambda out, x: _extent(x, 0),
    "cols": lambda out, x: _extent(x, 1),
    "row": lambda out, x, i: subscripted(of_kind(x, "matrix"), [i]),
    "col": lambda out, x, j: subscripted(of_kind(x, "matrix"), [Range(), j]),
    "head": lambda out, x, n: subscripted(x, [Range(None, n.size)]),
    "tail": _tail,
    "segment": _segment,
    "rep_vector": lambda out, x, n: _repeated("vector", x, n),
    "rep_row_vector": lambda out, x, n: _repeated("row_vector", x, n),
    "rep_matrix": lambda out, x, *counts: _repeated("matrix", x, *counts),
    "rep_array": lambda out, x, *counts: _repeated("array", x, *counts),
    "zeros_vector": lambda out, n: _repeated("vector", scalar("0"), n),
    "ones_vector": lambda out, n: _repeated("vector", scalar("1"), n),
    "to_vector": lambda out, x: flattened("vector", x),
    "to_row_vector": lambda out, x: flattened("row_vector", x),
    "to_array_1d": lambda out, x: flattened("int" if x.kind == "int" else "real", x),
}
