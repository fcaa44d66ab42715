"""Stan's products and functions of matrices, written element by element wherever that can be done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fullcond.errors import DataError, ModelError
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import DEFINITE, POSITIVE, require
from fullcond.frontends.stan.texts import fill
from fullcond.frontends.stan.values import (
    Range,
    Size,
    Value,
    elementwise,
    filled_with,
    require_same,
    scalar,
    subscripted,
    transposed,
)
from fullcond.indexing import Floats

_PRODUCTS = {
    ("row_vector", "vector"): "real",
    ("row_vector", "matrix"): "row_vector",
    ("matrix", "vector"): "vector",
    ("matrix", "matrix"): "matrix",
}
_MOST_EXPANDED = 4  # rows of a matrix whose determinant is written out
_WORST_CONDITION = 1e6  # of a matrix M whose inverse, by way of M' M, still has four digits


def of_kind(value: Value, *kinds: str) -> Value:
    """Return the value, or refuse it if it is of none of the kinds. "array" is a one-dimensional one of numbers."""
    kind = "array" if value.array_rank else value.kind
    if kind not in kinds or (value.array_rank and len(value.sizes) > 1):
        raise ModelError(f"This takes a {' or '.join(kinds)}, not {value}.")
    return value


def one_dimensional(value: Value) -> Value:
    return of_kind(value, "vector", "row_vector", "array")


def product(out: Output, a: Value, b: Value) -> Value:
    if a.kind == "vector" and b.kind == "row_vector" and not (a.array_rank or b.array_rank):
        return Value("matrix", a.sizes + b.sizes, lambda ij: fill("{:*} * {:*}", a.at(ij[:1]), b.at(ij[1:])))
    kind = _PRODUCTS.get((a.kind, b.kind))
    if kind is None or a.array_rank or b.array_rank:
        raise ModelError(f"`*` does not apply to {a} and {b}. For one element at a time, write `.*`.")
    require_same(a.sizes[-1:], b.sizes[:1], a, b)
    if b.sizes[0].number == 0:
        return filled_with("0", kind, a.sizes[:-1] + b.sizes[1:])
    is_gram = kind == "matrix" and _is_gram(a, b)
    a, b = out.sliceable(a, 1), out.sliceable(b, 1)
    split = len(a.sizes) - 1

    def at(ij: Sequence[str]) -> str:
        return f"inprod({a.at([*ij[:split], ''])}, {b.at(['', *ij[split:]])})"

    return Value(kind, a.sizes[:-1] + b.sizes[1:], at, is_definite=is_gram)


def _is_gram(a: Value, b: Value) -> bool:
    """Whether a b is A A' for a matrix with no more rows than columns, which is positive definite at full rank."""
    rows, columns = (size.number for size in a.sizes)
    is_wide = rows is not None and columns is not None and rows <= columns
    may_be = is_wide and a.sizes == b.sizes[::-1] and not (a.is_listed or b.is_listed)
    return may_be and a.at(["row.", "column."]) == b.at(["column.", "row."])


def _dot_product(out: Output, a: Value, b: Value) -> Value:
    return product(out, replace(one_dimensional(a), kind="row_vector"), replace(one_dimensional(b), kind="vector"))


def _scaled(matrix: Value, rows: Value | None, columns: Value | None) -> Value:
    """diag(rows) * matrix * diag(columns)."""
    for side, size in zip((rows, columns), of_kind(matrix, "matrix").sizes, strict=True):
        if side:
            require_same(one_dimensional(side).sizes, [size], side, matrix)

    def at(ij: Sequence[str]) -> str:
        factors = [rows.at(ij[:1]) if rows else "", matrix.at(ij), columns.at(ij[1:]) if columns else ""]
        return " * ".join(fill("{:*}", factor) for factor in factors if factor)

    return Value("matrix", matrix.sizes, at, is_definite=matrix.is_definite and rows is columns)


def _square(matrix: Value) -> Value:
    require_same(of_kind(matrix, "matrix").sizes[:1], matrix.sizes[1:], matrix, transposed(matrix))
    return matrix


def _of_matrix(function: str, out: Output, matrix: Value) -> Value:
    """A function of a whole positive definite matrix, which gives another matrix."""
    right, target = f"{function}({out.whole(matrix)})", out.temporary("part", "matrix", matrix.sizes)
    out.write((), target.at([size.span for size in matrix.sizes]), "<-", right)
    return replace(target, is_definite=function == "inverse")


def _of_definite(name: str, function: str, out: Output, matrix: Value) -> Value:
    matrix = require(out, out.sliceable(_square(matrix), 2), DEFINITE, f"the argument of `{name}`")
    result = _of_matrix(function, out, matrix)
    if function == "cholesky" and not (out.loops or out.conditions):
        out.factorised[out.whole(result)] = matrix
    return result


def _inverse(out: Output, matrix: Value) -> Value:
    """BUGS inverts only positive definite matrices. For any other, inverse(M) is inverse(M' M) M'.

    That form loses twice as many digits, so data that are positive definite are inverted directly.
    """
    matrix = out.sliceable(_square(matrix), 2)
    numbers = None if matrix.is_definite else out.numbers(matrix)
    if matrix.is_definite or (numbers is not None and _is_definite(numbers)):
        return _of_matrix("inverse", out, matrix)
    if numbers is not None and not _is_well_conditioned(numbers):
        raise DataError("This matrix is singular, or too close to it for `inverse` to be accurate.")
    flipped = transposed(matrix)
    return product(out, _of_matrix("inverse", out, product(out, flipped, matrix)), flipped)


def _is_definite(square: Floats) -> bool:
    is_symmetric = np.allclose(square, square.T, rtol=1e-12, atol=0)
    return bool(is_symmetric and np.isfinite(square).all() and np.linalg.eigvalsh(square)[0] > 0)


def _is_well_conditioned(square: Floats) -> bool:
    """Whether it can be inverted accurately, which does not depend on the scales of its columns."""
    lengths = np.linalg.norm(square, axis=0)
    return bool(np.isfinite(lengths).all() and lengths.all() and np.linalg.cond(square / lengths) < _WORST_CONDITION)


def _times_own_transpose(out: Output, matrix: Value) -> Value:
    matrix = out.sliceable(of_kind(matrix, "matrix"), 1)
    return product(out, matrix, transposed(matrix))


def _diagonal_matrix(v: Value) -> Value:
    template = "ifelse({0:+} == {1:+}, {2}, 0)"
    return Value("matrix", one_dimensional(v).sizes * 2, lambda ij: fill(template, ij[0], ij[1], v.at(ij[:1])))


def _diagonal(out: Output, m: Value) -> Value:
    rows, columns = of_kind(m, "matrix").sizes
    number = None if rows.number is None or columns.number is None else min(rows.number, columns.number)
    size = rows if rows == columns else Size(f"min({rows.text}, {columns.text})", number)
    return Value("vector", (size,), lambda k: m.at([k[0], k[0]]))


def _lower_triangle(m: Value) -> Value:
    return Value("matrix", of_kind(m, "matrix").sizes, lambda ij: fill("ifelse({:+} >= {:+}, {}, 0)", *ij, m.at(ij)))


def _symmetrized(m: Value) -> Value:
    return Value("matrix", m.sizes, lambda ij: fill("ifelse({:+} >= {:+}, {}, {})", *ij, m.at(ij), m.at(ij[::-1])))


def _row_products(out: Output, a: Value, b: Value) -> Value:
    require_same(of_kind(a, "matrix").sizes, of_kind(b, "matrix").sizes, a, b)
    a, b = out.sliceable(a, 1), out.sliceable(b, 1)
    return Value("vector", a.sizes[:1], lambda i: f"inprod({a.at([i[0], ''])}, {b.at([i[0], ''])})")


def _stacked(out: Output, top: Value, bottom: Value) -> Value:
    """`append_row`. Numbers and vectors make a vector; row vectors and matrices make a matrix."""
    parts = [_as_rows(top), _as_rows(bottom)]
    require_same(parts[0].sizes[1:], parts[1].sizes[1:], top, bottom)
    return concatenated(out, *parts)


def concatenated(out: Output, a: Value, b: Value) -> Value:
    """One value after the other, along their first dimension."""
    if not (a.sizes and b.sizes):
        raise ModelError(f"This takes two arrays, not {a} and {b}.")
    require_same(a.sizes[1:], b.sizes[1:], a, b)
    first, kind = a.sizes[0], b.kind if a.kind == "int" else a.kind
    target = out.temporary("joined", kind, (first.plus(b.sizes[0]), *a.sizes[1:]))
    for part, rows in ((a, Range(None, first)), (b, Range(first.plus(Size.of(1)), target.sizes[0]))):
        out.assign(subscripted(target, [rows]), out.where_run(part))
    return target


def sorted_by(function: str, out: Output, x: Value) -> Value:
    """The elements in increasing order, by BUGS's `sort`; or their indices, by `order`."""
    right = f"{function}({out.whole(one_dimensional(x))})"
    target = out.temporary("sorted", x.kind if function == "sort" else "int", x.sizes)
    out.write((), target.at([x.sizes[0].span]), "<-", right)
    return target


def _as_rows(x: Value) -> Value:
    """A number as a vector of one element, and a row vector as a matrix of one row."""
    if of_kind(x, "int", "real", "vector", "row_vector", "matrix").kind in ("vector", "matrix"):
        return x
    return Value("matrix" if x.sizes else "vector", (Size.of(1), *x.sizes), lambda indices: x.at(indices[1:]))


def _quadratic(out: Output, m: Value, b: Value) -> Value:
    return product(out, transposed(b), product(out, _square(m), b))


def _plus_diagonal(out: Output, m: Value, d: Value) -> Value:
    def at(ij: Sequence[str]) -> str:
        return fill("{:+} + ifelse({:+} == {:+}, {}, 0)", m.at(ij), *ij, d.at(ij[: len(d.sizes)]))

    require_same(d.sizes, _diagonal(out, m).sizes[: len(d.sizes)], m, d)
    return Value("matrix", m.sizes, at)


def _log_determinant(out: Output, m: Value) -> Value:
    """The log of the determinant's absolute value, which is half that of M M'."""
    if _square(m).is_definite:
        return scalar(f"logdet({out.whole(m)})")
    return scalar(f"logdet({out.whole(_times_own_transpose(out, m))}) / 2")


def _determinant(out: Output, m: Value) -> Value:
    if _square(m).is_definite:
        return elementwise("exp({0})", _log_determinant(out, m))
    m = out.sliceable(m, 2)
    if not 0 < (order := m.sizes[0].number or 0) <= _MOST_EXPANDED:
        raise ModelError(
            f"`determinant` is read for a `cov_matrix`, or for up to {_MOST_EXPANDED} rows. Use `log_determinant`."
        )

    def by_cofactors(row: int, columns: list[int]) -> str:
        text = "0" if columns else "1"
        for k, column in enumerate(columns):
            minor = by_cofactors(row + 1, columns[:k] + columns[k + 1 :])
            text = fill("{:+} {} {:*} * {:*}", text, "+-"[k % 2], m.at([str(row), str(column)]), minor)
        return text

    return scalar(by_cofactors(1, list(range(1, order + 1))))


def _thin_r(out: Output, m: Value) -> Value:
    """R of the QR decomposition with a positive diagonal, which is the Cholesky factor of M' M, transposed."""
    return transposed(_of_matrix("cholesky", out, _times_own_transpose(out, transposed(m))))


def _thin_q(out: Output, m: Value) -> Value:
    gram = _times_own_transpose(out, transposed(m))
    return product(out, m, product(out, _of_matrix("inverse", out, gram), _of_matrix("cholesky", out, gram)))


def _covariances(kernel: str) -> Callable[..., Value]:
    """A Gaussian process's covariances. `kernel` is the correlation at `{0}`, the squared distance in length scales."""

    def covariances(out: Output, x: Value, second: Value, third: Value, fourth: Value | None = None) -> Value:
        other, deviation, length = (second, third, fourth) if fourth else (x, second, third)
        if x.array_rank != 1 or other.array_rank != 1 or len(length.sizes) >= len(x.sizes):
            raise ModelError(f"The points must be an array of numbers or of vectors, not {x}.")
        require_same(x.sizes[1:], other.sizes[1:], x, other)
        require_same(length.sizes, x.sizes[1:][: len(length.sizes)], x, length)
        deviation = require(out, scalar(deviation.text, known=deviation.known), POSITIVE, "the magnitude")
        length = require(out, length, POSITIVE, "the length scale")

        def gap(k: Sequence[str]) -> str:
            ends = x.at([k[0], *k[2:]]), other.at([k[1], *k[2:]])
            return fill("pow({:+} - {:*}, 2) / pow({}, 2)", *ends, length.at(k[2:][: len(length.sizes)]))

        sizes = x.sizes[0], other.sizes[0]
        squares = Value("matrix", sizes + x.sizes[1:], gap)
        if x.sizes[1:]:
            gaps = out.kept(squares, "gap")
            squares = Value("matrix", sizes, lambda ij: f"sum({gaps.at([*ij, ''])})")
        return elementwise("pow({1}, 2) * " + kernel, squares, deviation)

    return covariances


MATRIX_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "dot_product": _dot_product,
    "rows_dot_product": _row_products,
    "rows_dot_self": lambda out, m: _row_products(out, m, m),
    "append_row": _stacked,
    "append_col": lambda out, a, b: transposed(_stacked(out, *(transposed(x) if x.sizes else x for x in (a, b)))),
    "diag_matrix": lambda out, v: _diagonal_matrix(v),
    "identity_matrix": lambda out, n: _diagonal_matrix(Value("vector", (n.size,), lambda _: "1")),
    "diagonal": _diagonal,
    "quad_form_diag": lambda out, m, v: _scaled(m, v, v),
    "diag_pre_multiply": lambda out, v, m: _scaled(m, v, None),
    "diag_post_multiply": lambda out, m, v: _scaled(m, None, v),
    "tcrossprod": _times_own_transpose,
    "crossprod": lambda out, m: _times_own_transpose(out, transposed(m)),
    "multiply_lower_tri_self_transpose": lambda out, m: _times_own_transpose(out, _lower_triangle(m)),
    "cholesky_decompose": partial(_of_definite, "cholesky_decompose", "cholesky"),
    "inverse_spd": partial(_of_definite, "inverse_spd", "inverse"),
    "inverse": _inverse,
    "chol2inv": lambda out, m: _of_matrix("inverse", out, _times_own_transpose(out, _square(m))),
    "mdivide_left": lambda out, m, b: product(out, _inverse(out, m), b),
    "mdivide_right": lambda out, b, m: product(out, b, _inverse(out, m)),
    "mdivide_left_spd": lambda out, m, b: product(out, _of_definite("mdivide_left_spd", "inverse", out, m), b),
    "mdivide_right_spd": lambda out, b, m: product(out, b, _of_definite("mdivide_right_spd", "inverse", out, m)),
    "mdivide_left_tri_low": lambda out, m, b: product(out, _inverse(out, _lower_triangle(m)), b),
    "mdivide_right_tri_low": lambda out, b, m: product(out, b, _inverse(out, _lower_triangle(m))),
    "transpose": lambda out, x: transposed(x),
    "columns_dot_product": lambda out, a, b: transposed(_row_products(out, transposed(a), transposed(b))),
    "columns_dot_self": lambda out, m: transposed(_row_products(out, transposed(m), transposed(m))),
    "quad_form": _quadratic,
    "quad_form_sym": _quadratic,
    "add_diag": _plus_diagonal,
    "trace": lambda out, m: scalar(f"sum({out.whole(_diagonal(out, m))})"),
    "determinant": _determinant,
    "symmetrize_from_lower_tri": lambda out, m: _symmetrized(_square(m)),
    "log_determinant": _log_determinant,
    "log_determinant_spd": _log_determinant,
    "qr_thin_R": _thin_r,
    "qr_thin_Q": _thin_q,
    "gp_exp_quad_cov": _covariances("exp(-{0:^} / 2)"),
    "cov_exp_quad": _covariances("exp(-{0:^} / 2)"),
    "gp_exponential_cov": _covariances("exp(-sqrt({0}))"),
    "gp_matern32_cov": _covariances("(1 + sqrt(3 * {0:*})) * exp(-sqrt(3 * {0:*}))"),
    "gp_matern52_cov": _covariances("(1 + sqrt(5 * {0:*}) + 5 * {0:*} / 3) * exp(-sqrt(5 * {0:*}))"),
}
