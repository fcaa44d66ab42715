"""Gates: the random conditions under which a child is a node's, such as `i <= k` before a change point."""

from __future__ import annotations

import math

from fullcond.expr.formula import (
    COMPARISONS,
    Expr,
    Ref,
    Symbol,
    coefficient,
    formula,
    is_call,
    number,
    substitute,
    terms,
    transform,
    unfolded,
)
from fullcond.expr.functions import at_most, ifelse, less
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket.influence import Influence
from fullcond.graph.graph import Graph
from fullcond.graph.integers import is_indicator, is_whole
from fullcond.graph.relations import Definition, Variable
from fullcond.graph.rows import Rows


def can_gate(influence: Influence, condition: Expr, rows: Rows) -> bool:
    """Whether a formula is a random 0 or 1 in each row, and does not depend on the target."""
    if not condition.free <= rows.columns.keys():
        return False
    values = influence.graph.lowering.scalar(condition, rows)
    return bool(values.blocks) and is_indicator(values) and not len(influence.pairs([condition], rows)[0])


def with_ifelse(influence: Influence, expr: Expr, rows: Rows) -> Expr:
    """Write a choice that is made by arithmetic, s * a + (1 - s) * b, as ifelse(s, a, b), if the target is chosen."""
    variable = influence.target.variable
    products = (node for node in subformulas([expr]) if is_call(node, "mul", "pow") and variable in node.symbols)
    beside = [part for node in products for part in node.parts if variable not in part.symbols]
    for switch in subformulas(beside) if not expr.shape else ():
        is_data = all(isinstance(symbol, Variable) and symbol.is_complete for symbol in switch.symbols)
        if not is_data and (isinstance(switch, Ref) or is_call(unfolded(switch), *COMPARISONS)):
            opposites = _opposites(switch, expr, influence.graph, rows)
            off, on = (substitute(expr, {switch: s, **dict.fromkeys(opposites, 1 - s)}) for s in (0, 1))
            is_choice = _replaces(on, off, variable) or _replaces(off, on, variable)
            if is_choice and can_gate(influence, switch, rows):
                return formula(ifelse(switch, on, off))
    return expr


def _replaces(one: Expr, other: Expr, variable: Symbol) -> bool:
    """Whether `one` has the variable in place of something. If it only adds it, as a + s * b does, s is a slope."""
    added = [node for node in set(subformulas([one])).difference(subformulas([other])) if node.head is variable]
    return bool(added) and substitute(one, dict.fromkeys(added, 0)) is not other


def _opposites(test: Expr, expr: Expr, graph: Graph, rows: Rows) -> list[Expr]:
    """The inequalities in a formula that hold just when this one does not, as step(i - k - 1) and step(k - i)."""
    tests = [node for node in _inequalities(expr) if node.free <= rows.columns.keys()]
    if test not in tests:
        return []
    opposite = _plain(test, False, graph, rows)
    return [other for other in tests if _plain(other, True, graph, rows) is opposite]


def plain_gate(gate: Expr, graph: Graph, rows: Rows) -> Expr:
    """A gate on an inequality as that inequality or its opposite: `1 + step(i - k - 0.5) == 1` is `i <= k`."""
    if not is_call(gate, "eq"):
        return gate
    selector = transform(gate.parts[0], _definition)
    tests = _inequalities(selector)
    wanted = graph.dependence.fixed(gate.parts[1], rows) if len(tests) == 1 else None
    if wanted is None or (wanted != wanted[0]).any():
        return gate
    values = [number(substitute(selector, {tests[0]: truth})) for truth in (0, 1)]
    if None in values or values.count(wanted[0]) != 1:
        return gate
    return _plain(tests[0], values[1] == wanted[0], graph, rows)


def _definition(expr: Expr) -> Expr | None:
    """The right side, for a node such as J[i] that one statement defines."""
    if isinstance(expr, Ref) and isinstance(expr.head, Variable) and len(expr.head.relations) == 1:
        relation = expr.head.relations[0]
        if isinstance(relation, Definition) and relation.elements.size == expr.head.size:
            indices = dict(zip(relation.reference.parts, expr.parts, strict=True))
            if relation.formula.free <= indices.keys():
                return substitute(relation.formula, {counter: indices[counter] for counter in relation.formula.free})
    return expr if isinstance(expr, Ref) else None


def _inequalities(expr: Expr) -> list[Expr]:
    return [node for node in subformulas([expr]) if is_call(unfolded(node), "le", "lt")]


def _plain(test: Expr, holds: bool, graph: Graph, rows: Rows) -> Expr:
    """An inequality or its opposite, with no minus sign and no constant that whole numbers can spare."""
    low, high = unfolded(test).parts
    difference, is_strict = high - low if holds else low - high, is_call(unfolded(test), "lt") == holds
    constant = sum(number(term) or 0 for term in terms(difference))
    if constant and math.isfinite(constant) and is_whole(graph.lowering.scalar(rest := difference - constant, rows)):
        least = math.floor(-constant) + 1 if is_strict else math.ceil(-constant)  # that the rest may be
        difference, is_strict = (rest, True) if least == 1 else (rest - least, False)
    low = formula(-sum(term for term in terms(difference) if coefficient(term)[0] < 0))
    high = formula(sum(term for term in terms(difference) if coefficient(term)[0] >= 0))
    return formula((less if is_strict else at_most)(low, high))
