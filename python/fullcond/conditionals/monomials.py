"""Probabilities that are monomials in theta and 1 - theta, as those of genetic linkage and of Hardy and Weinberg."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from typing import TypeAlias

import numpy as np

from fullcond.expr.formula import ONE, Expr, Quantity, Ref, at, call, formula, is_call, number, unfolded
from fullcond.expr.functions import listed
from fullcond.expr.linear import NotLinearError, offset, slope
from fullcond.graph.blanket.children import ChildFactor

_Polynomial: TypeAlias = dict[tuple[Expr, ...], float]  # a weight for each product of factors

_MOST_CELLS, _MOST_TERMS = 64, 1000
_ROUNDING = 1e-12  # as in 1 / 3 + 1 / 3 + 1 / 3 - 1


def cell_powers(weights: Expr, child: ChildFactor) -> tuple[Expr, Expr] | None:
    """Each cell's power of 1 - theta, and its power of theta. None if the cells' sum depends on theta, since the
    density divides by that sum. Raises `NotLinearError` if a cell is no monomial.
    """
    count = number(weights.shape[0])
    if count is None or count > _MOST_CELLS:
        return None
    cells = [child.resolved(at(weights, k)) for k in range(1, int(count) + 1)]
    of_theta, of_complement = zip(*(powers(cell, child) for cell in cells), strict=True)
    if not _is_constant(formula(sum(cells)), child):
        return None
    return formula(listed([*map(formula, of_complement)])), formula(listed([*map(formula, of_theta)]))


def powers(expr: Expr, child: ChildFactor) -> tuple[float, float]:
    """The a and b for which a formula is a multiple of theta^a (1 - theta)^b."""
    expr, theta = unfolded(expr), child.unknown
    if theta not in expr.symbols:
        return 0, 0
    if is_call(expr, "mul"):
        a, b = zip(*(powers(part, child) for part in expr.parts), strict=True)
        return sum(a), sum(b)
    if is_call(expr, "div") and theta not in expr.parts[1].symbols:
        return powers(expr.parts[0], child)
    if is_call(expr, "pow") and (exponent := number(expr.parts[1])) is not None and exponent > 0:
        inner = powers(expr.parts[0], child)
        return exponent * inner[0], exponent * inner[1]
    at_zero, rise = offset(expr, theta), slope(expr, theta)
    if child.vanishes(at_zero):
        return 1, 0
    if child.vanishes(at_zero + rise):
        return 0, 1
    raise NotLinearError(expr)


def _is_constant(expr: Expr, child: ChildFactor) -> bool:
    """Whether, when a polynomial is multiplied out, every positive power of theta cancels."""
    theta, coefficients = Ref.of(child.unknown), defaultdict[int, Quantity](float)
    for parts, weight in _multiplied_out(expr).items():
        others = [part for part in parts if part is not theta]
        if abs(weight) > _ROUNDING:
            if any(child.unknown in part.symbols for part in others):
                return False
            coefficients[len(parts) - len(others)] += call("mul", ONE, weight, *others)
    values = (child.dependence.fixed(formula(c), child.link.rows) for power, c in coefficients.items() if power)
    return all(value is not None and np.abs(value).max() < _ROUNDING for value in values)


def _multiplied_out(expr: Expr) -> _Polynomial:
    expr = unfolded(expr)
    if (value := number(expr)) is not None:
        return {(): value}
    if is_call(expr, "add"):
        total = defaultdict[tuple[Expr, ...], float](float)
        for part in expr.parts:
            for parts, weight in _multiplied_out(part).items():
                total[parts] += weight
        return total
    if is_call(expr, "mul"):
        return reduce(_product, map(_multiplied_out, expr.parts))
    if is_call(expr, "div") and expr.parts[0] is not ONE:
        return _product(_multiplied_out(expr.parts[0]), _multiplied_out(1 / expr.parts[1]))
    if is_call(expr, "pow") and (exponent := number(expr.parts[1])) in range(1, _MOST_CELLS):
        return reduce(_product, [_multiplied_out(expr.parts[0])] * int(exponent or 0))
    return {(expr,): 1}


def _product(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    if len(left) * len(right) > _MOST_TERMS:
        raise NotLinearError(ONE)
    product = defaultdict[tuple[Expr, ...], float](float)
    for first, weight in left.items():
        for second, other in right.items():
            product[tuple(sorted(first + second, key=id))] += weight * other
    return product
