"""The algebra that is done on a blackboard: cancel fractions, take out common factors, and add over one denominator.

It is for display alone, so the sampler's formulas keep the order of operations that they were given. A matrix is
carried through it as one factor with no shape, which commutes with numbers and is never divided by.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeGuard

from fullcond.expr.formula import (
    ONE,
    Array,
    Call,
    Expr,
    Quantity,
    Total,
    call,
    coefficient,
    factors,
    formula,
    is_call,
    number,
    terms,
)
from fullcond.expr.pretty import BESIDE, INVERSE, TRANSPOSE, Beside, Held

Powers: TypeAlias = dict[Expr, float]  # the exponent of each base

WHOLE = Held("whole")  # a vector or a matrix
MATRIX_PRODUCT = Beside("matrix product")
SCALAR_PRODUCT = Beside("scalar product")  # of matrices, such as x' A y


def is_matrix(expr: Expr) -> bool:
    if isinstance(expr, Total) or is_call(expr, "add", "mul", "div"):
        return any(map(is_matrix, expr.parts))
    return expr.head in (WHOLE, MATRIX_PRODUCT, INVERSE, TRANSPOSE)


def is_range(span: Expr | None) -> TypeGuard[Array]:
    """Whether a loop's values are first:last."""
    return isinstance(span, Array) and span.body is span.head


def is_negative(expr: Expr) -> bool:
    """Whether every term is written with a minus sign."""
    return all(coefficient(term)[0] < 0 for term in terms(expr))


def multiplied(parts: Iterable[Quantity]) -> Expr:
    """The product, which is 1 if there are no parts."""
    return formula(call("mul", ONE, *parts))


def partitioned(expr: Expr, test: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """The product of the factors that pass a test, and that of the others."""
    parts = factors(expr)
    return multiplied(filter(test, parts)), multiplied(part for part in parts if not test(part))


def powers_of(expr: Quantity) -> tuple[float, Powers]:
    """Split a product into a number and powers: 2 x / (y / x) is 2, with x^2 and y^-1."""
    weight = 1.0
    powers: Powers = {}
    stack = [(formula(expr), 1.0)]
    while stack:
        part, power = stack.pop()
        is_whole = power % 1 == 0  # (x y)^(1/2) is not x^(1/2) y^(1/2), if both may be negative
        if (value := number(part)) is not None and is_whole and (value or power > 0):
            weight *= value ** int(power)
        elif is_call(part, "mul") and is_whole:
            stack += [(factor, power) for factor in reversed(part.parts)]
        elif is_call(part, "div") and (is_whole or part.parts[0] is ONE):
            stack += [(part.parts[1], -power), (part.parts[0], power)]
        elif is_call(part, "pow") and is_whole and (exponent := number(part.parts[1])) is not None:
            stack.append((part.parts[0], power * exponent))
        elif is_call(part, "sqrt") and power % 2 == 0:
            stack.append((part.parts[0], power / 2))
        elif is_call(part, "add") and is_whole and coefficient(part.parts[0])[0] < 0:  # -(a + b)
            weight *= (-1) ** int(power)
            stack.append((-part, power))
        elif part is not ONE:
            powers[part] = powers.get(part, 0) + power
    return weight, {base: power for base, power in powers.items() if power}


def product_of(weight: float, powers: Powers) -> Expr:
    """The product as one fraction, with any squared sum or matrix last."""
    bases = sorted(powers, key=lambda base: (is_matrix(base), is_call(base, "add") and powers[base] == 2))
    is_below = {base: powers[base] < 0 and powers[base] % 1 == 0 for base in bases}
    above = call("mul", ONE, *(base ** powers[base] for base in bases if not is_below[base]))
    below = call("mul", ONE, *(base ** -powers[base] for base in bases if is_below[base]))
    return formula(weight * (above / below))


def cancelled(expr: Quantity) -> Expr:
    """A product with like factors cancelled, and 1 / (4 (x / 4 + 1 / 2)) written as 1 / (x + 2)."""
    weight, powers = powers_of(expr)
    for base in [base for base, power in powers.items() if power == -1 and is_call(base, "add")]:
        multiples = [abs(coefficient(term)[0]) for term in base.parts]
        unit = min(multiples)
        if abs(weight) < 1 and not any(multiple % unit for multiple in (weight, *multiples)):
            del powers[base]
            cleared = gathered(formula(base * (1 / unit)))
            return product_of(weight / unit, {**powers, cleared: powers.get(cleared, 0) - 1})
    return product_of(weight, powers)


def separated(expr: Expr, is_kept: Callable[[Expr], object]) -> tuple[Expr, Expr]:
    """Split a product in two: all that is not a power of a base that is kept, and all that is."""
    weight, powers = powers_of(expr)
    own = {base: powers.pop(base) for base in list(powers) if is_kept(base)}
    return product_of(weight, powers), product_of(1, own)


def denominator(expr: Quantity) -> Expr:
    return product_of(1, {base: -power for base, power in powers_of(expr)[1].items() if power < 0})


def multiplied_out(expr: Expr) -> Iterator[Expr]:
    """The terms of a sum, with each number before a bracket taken inside it."""
    for term in terms(expr):
        multiple, rest = coefficient(term)
        yield from (multiple * inner for inner in multiplied_out(rest)) if is_call(rest, "add") else [term]


def gathered(expr: Expr) -> Expr:
    """Write a sum as a book does: a / s + b / s is (a + b) / s, and a + m / 2 + n / 2 is a + (m + n) / 2."""
    parts = terms(formula(call("add", *multiplied_out(expr))))
    if len(parts) == 1:
        return parts[0]
    if (common := _common_factor(parts)) is not ONE:
        return _outside(common, parts)
    fractions: dict[Expr, list[Expr]] = {}
    for part in parts:
        below = denominator(part)
        is_half = below is ONE and coefficient(part)[0] % 1 == 0.5
        fractions.setdefault(formula(2) if is_half else part if below is ONE else below, []).append(part)
    groups = [_outside(1 / below, group) if len(group) > 1 else group[0] for below, group in fractions.items()]
    if any(coefficient(group)[0] > 0 for group in groups):
        groups.sort(key=lambda group: number(group) == -1)  # a + n - 1
    return groups[0] if len(groups) == 1 else Call.of("add", *groups)


def _common_factor(parts: tuple[Expr, ...]) -> Expr:
    first, *others = (powers_of(part)[1] for part in parts)
    shared = {base: power for base, power in first.items() if all(each.get(base) == power for each in others)}
    return product_of(1, shared)


def _outside(factor: Expr, parts: Iterable[Expr]) -> Expr:
    """The sum of the parts, as the factor times a bracket."""
    inside = [cancelled(part / factor) for part in parts]
    sign = -1 if all(coefficient(part)[0] < 0 for part in inside) else 1
    bracket = gathered(formula(call("add", *(sign * part for part in inside))))
    return cancelled(Call.of("mul", formula(sign), bracket, factor))


def reciprocal(expr: Quantity) -> Expr:
    """1 / expr, with 1 / (1 + a / b) written as b / (b + a)."""
    weight, powers = powers_of(expr)
    result = product_of(1, {}) / weight
    for base, power in powers.items():
        below = denominator(call("mul", *terms(base))) if len(terms(base)) == 2 and ONE in terms(base) else ONE
        cleared = gathered(formula(sum(cancelled(term * below) for term in terms(base)))) if below is not ONE else base
        result *= (cleared / below) ** -power
    return cancelled(result)


def beside(items: list[Expr]) -> Expr:
    """A product that is written with no sign between its factors."""
    return ONE if not items else items[0] if len(items) == 1 else BESIDE.of(*items)
