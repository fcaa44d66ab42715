"""Rewrite a formula as a textbook has it: with fractions cancelled, in matrices, and with sums evaluated.

The result has the same value, but is only for printing, since its vectors and matrices have lost their shapes.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from fullcond.distributions.domains import Simplex
from fullcond.expr.formula import (
    COMPARISONS,
    ONE,
    ZERO,
    Apply,
    Array,
    Element,
    Expr,
    Index,
    Quantity,
    Ref,
    Total,
    array,
    at,
    call,
    coefficient,
    formula,
    is_call,
    number,
    substitute,
    unfolded,
    unnested,
)
from fullcond.expr.functions import inverse, logdet, total
from fullcond.expr.pretty import BESIDE, HELD, INVERSE, TRANSPOSE, Template
from fullcond.expr.printing import LONGEST_LIST, prints_whole, reads_along
from fullcond.expr.traversal import subformulas
from fullcond.graph.relations import Factor, Variable
from fullcond.teach.explain.algebra import (
    MATRIX_PRODUCT,
    SCALAR_PRODUCT,
    WHOLE,
    beside,
    cancelled,
    gathered,
    is_matrix,
    multiplied_out,
    powers_of,
    reciprocal,
    separated,
)
from fullcond.teach.explain.cases import SumRange

_COUNTERS = (Index("k"), Index("l"))  # of every whole array, so that two mentions of one array are one formula


def tidy(expr: Quantity) -> Expr:
    """The formula as a textbook would write it."""
    return _tidy(formula(expr))


@lru_cache(maxsize=512)
def _tidy(expr: Expr) -> Expr:
    if not expr.parts or expr.head is WHOLE:
        return expr
    if isinstance(expr, Array):
        return _of_array(expr)
    if isinstance(expr, Apply):
        return _of_function(expr)
    if isinstance(expr, Total) and expr.head[0] == "sum" and isinstance(expr.head[1], SumRange):
        return _of_sum(expr.head[1], *map(_tidy, expr.parts))
    if isinstance(expr, Total):
        return expr.rebuilt(map(_tidy, expr.parts))
    is_listed = isinstance(expr, Element) and getattr(expr.parts[0].head, "name", "") == "c"  # c(a, b)[1]
    if is_listed and number(expr.parts[1]) is not None:
        return _tidy(unfolded(expr))
    expr = expr.rebuilt(map(_in_shape, expr.parts))
    if is_call(expr, "add"):
        return gathered(expr)
    if is_call(expr, "eq") and is_call(expr.parts[0], "add") and number(expr.parts[1]) is not None:
        shift = sum(number(term) or 0 for term in expr.parts[0].parts)  # z + 1 = 2 is z = 1
        return expr.rebuilt(formula(side - shift) for side in expr.parts)
    if is_call(expr, "pow") and expr.parts[0] is ZERO:  # the chance of a count, at a rate of 0
        return formula(call("eq", expr.parts[1], 0))
    if is_call(expr, "pow") and expr.parts[0] is ONE:
        return ONE
    return cancelled(expr) if is_call(expr, "mul", "div", "pow") else expr


def _in_shape(expr: Expr) -> Expr:
    """Tidy a formula, but if it is an array, let it stay one."""
    if isinstance(expr, Array):
        return array(expr.head, expr.first, _size(expr.last), _in_shape(expr.body))
    return expr.rebuilt(map(_in_shape, expr.parts)) if expr.shape else _tidy(expr)


# Matrices.


def _of_array(expr: Array) -> Expr:
    """Write an array of sums as a sum of arrays, and take outside it the factors that all its elements share."""
    dimensions, body = unnested(expr)
    counters = tuple(dimension.head for dimension in dimensions)

    def varies(part: Expr) -> bool:
        return not part.free.isdisjoint(counters)

    def spread(part: Expr) -> Expr:
        for dimension in reversed(dimensions):
            part = array(dimension.head, dimension.first, dimension.last, part)
        return part

    if body is ZERO:
        return ZERO
    if isinstance(body, Element) and body.parts[1:] == counters and not varies(body.parts[0]):
        is_all = all(dimension.first is ONE for dimension in dimensions)
        if is_all and [*map(_size, expr.shape)] == [*map(_size, body.parts[0].shape)]:
            return _tidy(body.parts[0])
    if is_call(body, "add") and all(map(varies, body.parts)) and reads_along(body, set(counters)):
        return gathered(formula(sum(_tidy(spread(term)) for term in body.parts)))
    if is_call(body, "mul", "div"):
        shared, own = separated(body, varies)
        if shared is not ONE and own is not ONE:
            return cancelled(_tidy(shared) * _tidy(spread(own)))
    is_sum = isinstance(body, Total) and body.head[0] == "sum" and not varies(body.parts[0])
    if is_sum and varies(body.parts[1]) and not is_call(body.parts[1], "eq"):  # but a vector of counts stays one
        return _tidy(Total.of(body.head, body.parts[0], spread(body.parts[1])))
    if isinstance(body, Ref) and len(counters) <= len(_COUNTERS) and body.free.isdisjoint(_COUNTERS):
        body = substitute(body, dict(zip(counters, _COUNTERS, strict=False)))
        dimensions = [array(k, each.first, each.last, ZERO) for k, each in zip(_COUNTERS, dimensions, strict=False)]
    return WHOLE.of(_in_shape(spread(body)))


def _size(extent: Expr) -> Expr:
    """An extent such as p, as its number, by which the printers know a whole array."""
    is_data = isinstance(extent, Ref) and isinstance(extent.head, Variable) and extent.head.is_complete
    return formula(extent.head.values[0]) if is_data and not extent.parts else extent


def _of_function(expr: Apply) -> Expr:
    name, parts = expr.head.name, expr.parts
    if isinstance(expr.head, Template):
        if expr.shape:
            return WHOLE.of(expr)
        parts = tuple(map(_tidy, parts))
        if expr.head in (MATRIX_PRODUCT, SCALAR_PRODUCT):
            return matrix_product(parts, expr.head)
        if expr.head is BESIDE:
            return beside([part for part in parts if part is not ONE])
        need_not_be_held = expr.head is HELD and (is_matrix(parts[0]) or parts[0] in (ZERO, ONE))
        return parts[0] if need_not_be_held else expr.rebuilt(parts)
    if expr.head is inverse:
        return inverted(_tidy(parts[0]))
    if expr.head is logdet:
        multiple, matrix = _apart(_tidy(parts[0]))
        return formula(logdet(matrix) + parts[0].shape[0] * call("log", multiple)) if parts[0].shape else expr
    if name == "t":
        return transposed(_tidy(parts[0]))
    if name in ("%*%", "inprod", "outer", "quadratic") and (name != "inprod" or len(parts[0].shape) == 1):
        return _of_product(name, expr)
    if expr.head is total and isinstance(summand := parts[0], Array) and len(summand.shape) == 1:
        if _sums_to_one(summand):
            return ONE
        if items := listed_items(summand):
            return tidy(sum(items))
        vectors = [array(summand.head, summand.first, summand.last, factor) for factor in summand.body.parts]
        is_pair = is_call(summand.body, "mul") and len(vectors) == 2 and all(map(prints_whole, vectors))
        if is_pair and all(isinstance(v.body, Ref) for v in vectors) and any(v.body.parts[1:] for v in vectors):
            return matrix_product([transposed(_tidy(vectors[0])), _tidy(vectors[1])], SCALAR_PRODUCT)  # X[i,]' beta
    if expr.shape and unnested(unfolded(expr))[1] is ZERO:
        return ZERO
    expr = Apply.of(expr.head, *map(_in_shape, parts))
    return WHOLE.of(expr) if expr.shape else expr


def _of_product(name: str, expr: Apply) -> Expr:
    left, right = map(_tidy, expr.parts)
    if name == "outer":
        return matrix_product([left, transposed(right)])
    if name == "quadratic":
        return matrix_product([transposed(left), right, left], SCALAR_PRODUCT)
    if not expr.shape:
        return matrix_product([transposed(left), right], SCALAR_PRODUCT)
    return matrix_product([transposed(right), left] if len(expr.parts[0].shape) == 1 else [left, right])


def listed_items(vector: Array) -> list[Expr]:
    """The elements of a short list of different formulas, such as a multinomial's cells. Other vectors have none."""
    size = number(vector.shape[0]) or np.inf
    tests = (node for node in subformulas([vector.body]) if is_call(node, "lt") and not node.symbols)
    is_list = size <= LONGEST_LIST and any(test.parts[0] is vector.head for test in tests)
    return [at(vector, k) for k in range(1, int(size) + 1)] if is_list else []


def _sums_to_one(vector: Array) -> bool:
    """Whether it is a whole row of probabilities: of a Dirichlet node, or of data."""
    ref = vector.body
    if not (isinstance(ref, Ref) and isinstance(ref.head, Variable) and prints_whole(vector)):
        return False
    variable = ref.head
    if ref.parts[-1] is not vector.head or number(_size(vector.shape[0])) != variable.shape[-1]:
        return False
    if variable.is_complete:
        return bool(np.allclose(variable.values.reshape(variable.shape).sum(axis=-1), 1, rtol=1e-12, atol=0))
    return not variable.from_data and all(
        isinstance(relation, Factor)
        and isinstance(relation.distribution.support, Simplex)
        and relation.event == variable.shape[-1:]
        and relation.reference.parts[-1] is relation.target.head
        for relation in variable.relations
    )


def _apart(expr: Expr) -> tuple[Expr, Expr]:
    """Split a multiple of a matrix into the number and the matrix."""
    return separated(expr, is_matrix)


def transposed(expr: Expr) -> Expr:
    multiple, matrix = _apart(expr)
    if matrix.head is MATRIX_PRODUCT:
        return cancelled(multiple * matrix_product(map(transposed, reversed(matrix.parts))))
    return cancelled(multiple * (matrix.parts[0] if matrix.head is TRANSPOSE else TRANSPOSE.of(matrix)))


def inverted(expr: Expr) -> Expr:
    """The inverse of a tidy matrix, or the reciprocal of a number."""
    multiple, matrix = _apart(expr)
    if matrix is not ONE:
        matrix = matrix.parts[0] if matrix.head is INVERSE else INVERSE.of(matrix)
    return cancelled(reciprocal(multiple) * matrix)


def matrix_product(items: Iterable[Expr], kind: Template = MATRIX_PRODUCT) -> Expr:
    """Multiply tidy matrices in order, with their multiples in front. Numbers may be among them."""
    multiple, matrices = ONE, list[Expr]()
    for item in items:
        own, matrix = _apart(item)
        multiple *= own
        matrices += matrix.parts if matrix.head is MATRIX_PRODUCT else [] if matrix is ONE else [matrix]
    if len(matrices) > 1:
        return cancelled(multiple * kind.of(*matrices))
    return cancelled(call("mul", multiple, *matrices))


# Sums over a node's children.


def _of_sum(scope: SumRange, gate: Expr, body: Expr) -> Expr:
    """Take outside a sum whatever its terms share, and count the terms if nothing is left."""

    def varies(part: Expr) -> bool:
        return not part.free.isdisjoint(scope.counters)

    shared, own = separated(body, varies)
    if shared is not ONE and (not is_matrix(shared) or not is_matrix(own)):
        return cancelled(_of_sum(scope, gate, own) * shared)
    if body is ONE:
        return Total.of(("sum", scope), gate, ONE) if scope.size is None or gate is not scope.gate else scope.size
    if is_call(body, *COMPARISONS):
        return Total.of(("sum", scope), formula(gate * body), ONE)
    if is_call(body, "add") and all(is_call(coefficient(term)[1], *COMPARISONS) for term in body.parts):
        return gathered(formula(sum(_of_sum(scope, gate, term) for term in body.parts)))
    if is_call(body, "add") and (constant := [term for term in body.parts if not varies(term)]):
        parts = [formula(sum(term for term in body.parts if varies(term))), *constant]
        parts = parts[::-1] if body.parts[0] in constant else parts
        return gathered(formula(sum(_of_sum(scope, gate, part) for part in parts)))
    if body.head is MATRIX_PRODUCT and not varies(body.parts[0]):
        return matrix_product([body.parts[0], _of_sum(scope, gate, matrix_product(body.parts[1:]))])
    in_matrices = _cross_product(scope, body) if gate is ONE and scope.is_every_row else None
    return in_matrices or Total.of(("sum", scope), gate, body)


def _cross_product(scope: SumRange, body: Expr) -> Expr | None:
    """Write a sum over the rows of a matrix as a product of matrices: X' X, X' y, or (y - X b)' (y - X b)."""
    sides = [base for base, power in powers_of(body)[1].items() for _ in range(int(power))]
    if len(sides) != sum(map(abs, powers_of(body)[1].values())):
        return None
    if body.head is MATRIX_PRODUCT and body.parts[-1].head is TRANSPOSE:
        sides = [*body.parts[:-1], body.parts[-1].parts[0]]
    if len(sides) != 2 or not any(map(_holds_row, sides)):
        return None
    left, right = (_stacked(scope, side) for side in sorted(sides, key=lambda side: not is_matrix(side)))
    if left is None or right is None:
        return None
    return matrix_product([transposed(left), right], MATRIX_PRODUCT if is_matrix(body) else SCALAR_PRODUCT)


def _holds_row(expr: Expr) -> bool:
    return expr.head is WHOLE or any(map(_holds_row, expr.parts))


def _stacked(scope: SumRange, row: Expr) -> Expr | None:
    """The vector or matrix whose row i is this, for the index i of the sum. None if it has no simple name."""
    (i,), (_, last) = scope.summed, scope.limits or (ONE, ONE)
    if is_call(row, "add"):
        parts = [_stacked(scope, term) for term in multiplied_out(row)]
        return None if None in parts else gathered(formula(sum(part for part in parts if part)))
    shared, own = separated(row, lambda base: i in base.free)
    if own.head is SCALAR_PRODUCT and len(own.parts) == 2:
        vector, coefficients = sorted((transposed(own.parts[0]), own.parts[1]), key=lambda part: i not in part.free)
        matrix = None if i in coefficients.free else _stacked(scope, vector)
        return matrix and matrix_product([shared, matrix, coefficients])
    inner = own.parts[0] if own.head is WHOLE else own
    ref = unnested(inner)[1]
    if not isinstance(ref, Ref) or [i in part.free for part in ref.parts].count(True) != 1 or ref.parts[0] is not i:
        return None
    k, m = Index("k"), Index("l")
    inner = array(m, 1, inner.shape[0], at(inner, m)) if isinstance(inner, Array) and inner.first is ONE else inner
    return None if is_matrix(shared) else cancelled(shared * _tidy(array(k, 1, last, substitute(inner, {i: k}))))
