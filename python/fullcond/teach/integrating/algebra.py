"""The algebra of log densities that integrating a node out needs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from fullcond.expr.formula import at, formula, substitute, unfolded
from fullcond.expr.functions import inverse, log, logdet, matrix, rearranged, total
from fullcond.expr.linear import degree, replace_symbol
from fullcond.expr.nodes import ONE, ZERO, Array, Element, Expr, Index, Quantity, Ref, Symbol, is_call, number
from fullcond.expr.traversal import subformulas
from fullcond.graph.relations import Factor
from fullcond.teach.explain.algebra import cancelled, powers_of


def references(expr: Quantity, symbol: Symbol) -> list[Expr]:
    return [node for node in subformulas([formula(expr)]) if isinstance(node, Ref) and node.head is symbol]


def at_node(expr: Quantity, factor: Factor, indices: tuple[Expr, ...]) -> Expr:
    """A formula in a plate's counters, for the node that has the element at these indices."""
    slots = zip(factor.reference.parts, indices, strict=True)
    return substitute(formula(expr), {own: index for own, index in slots if own in factor.loops})


def put(expr: Quantity, factor: Factor, value: Quantity) -> Expr:
    """Put a value, which is written in a plate's counters, wherever one of the plate's nodes stands."""
    corner = at(factor.target, *[1] * len(factor.event)).parts

    def element(*indices: Expr) -> Quantity:
        slots = zip(indices, factor.reference.parts, corner, strict=True)
        within = [index - first + 1 for index, own, first in slots if own is not first]
        return at(at_node(value, factor, indices), *within)

    return replace_symbol(formula(expr), factor.variable, element)


def degree_in(expr: Quantity, symbol: Symbol) -> float | None:
    """The k for which multiplying all the symbol's elements by c multiplies the formula by c^k, if there is one."""
    c = Symbol("c")
    return degree(replace_symbol(formula(expr), symbol, lambda *index: Ref.of(c) * Ref.of(symbol, *index)), c)


def at_one(expr: Quantity, factor: Factor) -> Expr:
    """The formula with 1 in place of the factor's nodes."""
    return replace_symbol(formula(expr), factor.variable, lambda *_: ONE)


def summands(expr: Quantity) -> Iterator[Expr]:
    """The terms of a log density as a textbook has it, with numbers multiplied into brackets."""
    expr = formula(expr)
    if expr.head is rearranged:
        yield from summands(expr.parts[0])
    elif is_call(expr, "add"):
        yield from (term for part in expr.parts for term in summands(part))
    elif is_call(expr, "mul") and len(expr.parts) == 2 and number(expr.parts[0]) is not None:
        yield from (formula(expr.parts[0] * term) for term in summands(expr.parts[1]))
    elif expr.head is total and isinstance(each := expr.parts[0], Array) and len(each.shape) == 1:
        yield from (total(each.rebuilt([*each.parts[:2], term])) for term in summands(each.body))
    elif is_call(expr, "ifelse") and is_call(expr.parts[2], "barrier"):
        yield from summands(expr.parts[1])
    elif expr is not ZERO:
        yield expr


def outside_kernel(log_density: Quantity, factor: Factor) -> Expr:
    """What is left of a log density without its kernel in the factor's nodes. In their own density, that is minus the
    log of the kernel's integral.
    """
    variable = factor.variable

    def rest(term: Expr) -> Quantity:
        moving = [part for part in term.parts if variable in part.symbols]
        if variable not in term.symbols:
            return term
        if is_call(term, "mul") and len(moving) == 1:
            return term.rebuilt(outside_kernel(part, factor) if part in moving else part for part in term.parts)
        if is_call(term, "xlogy") and len(moving) == 1 and moving[0] is term.parts[0]:
            return outside_kernel(term.parts[0], factor) * log(term.parts[1])
        if term.head is logdet and (found := as_multiple(term.parts[0], factor)):
            return factor.event[0] * log(found[0])
        is_logarithm = is_call(term, "log", "xlogy") or term.head is logdet
        if is_logarithm and not factor.event:
            is_power = degree_in(term.parts[-1], variable) is not None  # log(c x^k) is log(c) + k log(x)
            if is_power and at_one(term.parts[-1], factor) is not ONE:
                return at_one(term, factor)
        return ZERO

    return formula(sum(map(rest, summands(log_density))))


def as_multiple(square: Quantity, factor: Factor) -> tuple[Expr, Expr] | None:
    """A matrix as a number times one of the factor's matrices, or times its inverse; None if it is neither."""
    position, variable = (Index("k"), Index("l")), factor.variable
    if len(factor.event) != 2 or len(formula(square).shape) != 2:
        return None
    element = unfolded(at(square, *position))
    node = next((n for n in subformulas([element]) if isinstance(n, Ref | Element) and variable in n.symbols), None)
    if node is None or node.parts[-2:] != position or degree_in(element, variable) not in (1, -1):
        return None
    multiple = substitute(element, {node: ONE})
    if variable in multiple.symbols or not multiple.free.isdisjoint(position) or powers_of(element)[1].get(node) != 1:
        return None
    if isinstance(node, Ref):
        size = formula(factor.event[0])
        return multiple, formula(matrix(size, size, partial(Ref.of, variable, *node.parts[:-2])))
    inner = as_multiple(node.parts[0].parts[0], factor) if node.parts[0].head is inverse else None
    return inner and (cancelled(multiple / inner[0]), inverse(inner[1]))
