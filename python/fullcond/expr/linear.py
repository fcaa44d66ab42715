"""Writing a formula as offset + slope * unknown. This is done by algebra, never by trying numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from fullcond.expr.formula import Apply, Total, array, call, factors, formula, substitute, terms, transform, unfolded
from fullcond.expr.functions import at_most, equal, ifelse, inverse, total
from fullcond.expr.nodes import ONE, ZERO, Array, Call, Element, Expr, Quantity, Ref, Symbol, is_call, number


class NotLinearError(Exception):
    """The formula is not linear in the unknown, and `part` is the subformula that shows it."""

    def __init__(self, part: Expr) -> None:
        super().__init__()
        self.part = part


def replace_symbol(expr: Expr, symbol: Symbol, value: Callable[..., Quantity]) -> Expr:
    """Put value(*indices) wherever an element of the symbol stands."""

    def rule(node: Expr) -> Expr | None:
        if symbol not in node.symbols:
            return node
        return formula(value(*node.parts)) if isinstance(node, Ref) and node.head is symbol else None

    return transform(expr, rule)


def offset(expr: Expr, unknown: Symbol) -> Expr:
    """What is left of a linear formula when the unknown is zero."""
    return replace_symbol(expr, unknown, lambda *_: ZERO)


def slope(expr: Expr, unknown: Symbol, *position: Expr) -> Expr:
    """The coefficient of the unknown, or of its element at `position`. Raises `NotLinearError` if there is none."""

    @cache
    def of(node: Expr) -> Quantity:
        node = unfolded(node)
        if isinstance(node, Array):
            return array(node.head, node.first, node.last, of(node.body))
        if unknown not in node.symbols:
            return node * ZERO
        involved = [part for part in node.parts if unknown in part.symbols]
        if isinstance(node, Ref) and not involved:
            return call("mul", ONE, *map(equal, node.parts, position))
        if isinstance(node, Apply) and node.head is total:
            return _collapsed_sum(of(node.parts[0]))
        if isinstance(node, Call):
            if node.head == "add":
                return call("add", *map(of, node.parts))
            if node.head == "mul" and len(involved) == 1:
                return call("mul", *(of(part) if part in involved else part for part in node.parts))
            if node.head == "div" and unknown not in node.parts[1].symbols:
                return of(node.parts[0]) / node.parts[1]
            if node.head == "ifelse" and unknown not in node.parts[0].symbols:
                return ifelse(node.parts[0], of(node.parts[1]), of(node.parts[2]))
        raise NotLinearError(node)

    return formula(of(expr))


def _collapsed_sum(summand: Expr) -> Quantity:
    """Sum an array over k, using sum_k [k = j] f(k) = f(j) for each term that has that form."""
    if not isinstance(summand, Array):
        return total(summand) if summand.shape else summand
    counter, first, last = summand.head, summand.first, summand.last
    result = ZERO
    for term in terms(formula(_collapsed_sum(summand.body))):
        pinned = _pinned_at(term, counter)
        if pinned is not None:
            within = at_most(first, pinned) * at_most(pinned, last)
            result += ifelse(within, substitute(term, {counter: pinned}), ZERO)
        elif term is not ZERO:
            result += total(array(counter, first, last, term))
    return result


def _pinned_at(term: Expr, counter: Expr) -> Expr | None:
    """The index j, if the term has [counter = j] as a factor."""
    for factor in factors(term):
        if is_call(factor, "ifelse") and factor.parts[2] is ZERO:
            if pinned := _pinned_at(factor.parts[0], counter) or _pinned_at(factor.parts[1], counter):
                return pinned
        elif is_call(factor, "eq") and counter in factor.parts:
            other = factor.parts[1] if factor.parts[0] is counter else factor.parts[0]
            if not other.symbols and counter not in other.free:
                return other
    return None


def degree(expr: Expr, unknown: Symbol) -> float | None:
    """The power k, if the formula, or the array, is a multiple of unknown^k wherever the unknown is positive."""

    @cache
    def of(node: Expr) -> float:
        node = unfolded(node)
        if unknown not in node.symbols:
            return 0
        if node is Ref.of(unknown):
            return 1
        if is_call(node, "mul"):
            return sum(map(of, node.parts))
        if is_call(node, "div"):
            return of(node.parts[0]) - of(node.parts[1])
        if is_call(node, "sqrt"):
            return of(node.parts[0]) / 2
        if is_call(node, "pow") and (power := number(node.parts[1])) is not None:
            return of(node.parts[0]) * power
        if node.head is inverse:
            return -of(node.parts[0])
        degrees = {of(part) for part in _linear_parts(node, unknown) if part is not ZERO}
        return degrees.pop() if len(degrees) == 1 else math.nan

    return None if math.isnan(found := of(expr)) else found


def _linear_parts(node: Expr, unknown: Symbol) -> tuple[Expr, ...]:
    """The parts that a node only adds, gathers or chooses between, so that scaling them all scales it."""
    if is_call(node, "add") or node.head is total:
        return node.parts
    if isinstance(node, Array | Total):
        return node.parts[-1:]
    if isinstance(node, Element) and not any(unknown in index.symbols for index in node.parts[1:]):
        return node.parts[:1]
    return node.parts[1:] if is_call(node, "ifelse") and unknown not in node.parts[0].symbols else ()
