"""Inlining: replacing deterministic nodes by their definitions, so that a child's formulas show one parent directly."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fullcond.dataflow.symbols import Table
from fullcond.dataflow.vector import Vector
from fullcond.expr.formula import ONE, Expr, Index, Ref, call, choose, formula, is_call, substitute, unfolded
from fullcond.expr.functions import equal, ifelse, over, total
from fullcond.graph.blanket.gates import can_gate, with_ifelse
from fullcond.graph.blanket.influence import Influence
from fullcond.graph.relations import Definition, Relation, Variable
from fullcond.graph.rewriting import Visit, rewriter
from fullcond.graph.rows import Rows
from fullcond.indexing import Integers

_MOST_INDICATORS = 3  # each one doubles the rows


@dataclass(frozen=True)
class Inlined:
    """A factor's formulas, with the definitions between it and the target inlined.

    Where a discrete latent z selects the target's element, as in mu[z[i]], there is a row for each value k that z may
    take, the formulas say mu[k], and the row counts only while the `gate` z[i] == k holds. The random condition of an
    `ifelse` is such a selector too.
    """

    formulas: dict[Expr, Expr]  # from each formula as written
    rows: Rows
    gate: Expr
    origin: Integers  # the factor's row for each of these


def inline(influence: Influence, formulas: list[Expr], rows: Rows) -> Inlined:
    """Inline some formulas. Each selector that is found adds a column to the rows, and the inlining starts again."""
    selectors: dict[Expr, Index] = {}  # each one's counter k
    origin = np.arange(rows.size)

    def widen(selector: Expr) -> None:
        nonlocal rows, origin
        low, high = influence.graph.lowering.scalar(selector, rows).bounds
        selectors[selector] = Index("k")
        rows, parent = rows.extended(
            selectors[selector], np.ceil(low).astype(np.int64), np.floor(high).astype(np.int64)
        )
        origin = origin[parent]

    while True:
        inliner = _Inliner(influence, rows, selectors)
        visit = rewriter(influence.dependence, inliner.rule, keep=frozenset(selectors.values()))
        try:
            written = {expr: visit(expr, rows) for expr in formulas}
            break
        except _SelectorFound as found:
            widen(found.selector)
    for _ in range(_MOST_INDICATORS):
        written = {expr: with_ifelse(influence, each, rows) for expr, each in written.items()}
        if (indicator := _first_indicator(influence, list(written.values()), rows)) is None:
            break
        widen(indicator)
        written = {expr: substitute(each, {indicator: selectors[indicator]}) for expr, each in written.items()}
    return Inlined(written, rows, formula(call("mul", ONE, *map(equal, selectors, selectors.values()))), origin)


def _first_indicator(influence: Influence, formulas: list[Expr], rows: Rows) -> Expr | None:
    """Find the random condition of an `ifelse` with the target in a branch. One inside a sum needs no gate."""
    stack, seen = formulas, set[Expr]()
    while stack:
        expr = unfolded(stack.pop())
        if expr in seen or influence.target.variable not in expr.symbols or is_call(expr, "add"):
            continue
        seen.add(expr)
        stack += expr.parts
        if is_call(expr, "ifelse") and can_gate(influence, expr.parts[0], rows):
            return expr.parts[0]
    return None


@dataclass
class _SelectorFound(Exception):
    """Stops the inlining, so that the rows can be widened."""

    selector: Expr


@dataclass(frozen=True)
class _Inliner:
    """Inlines the definitions through which the target is reached, and no others."""

    influence: Influence
    top: Rows
    selectors: dict[Expr, Index]

    def rule(self, expr: Expr, rows: Rows, visit: Visit) -> Expr | None:
        influence = self.influence
        if expr in self.selectors:
            return self.selectors[expr]
        if expr.symbols.isdisjoint(influence.variables):
            return substitute(expr, self.selectors) if self.selectors else expr
        if not isinstance(expr, Ref) or not isinstance(variable := expr.head, Variable):
            return None
        ref = Ref.of(variable, *(visit(index, rows) for index in expr.parts))
        elements = influence.dependence.elements(ref, rows)[1]
        owners = [
            (r, where) for r, where in variable.owners(elements) if r is influence.target or r in influence.through
        ]
        for axis, index in enumerate(ref.parts if owners else ()):
            if influence.dependence.fixed(index, rows) is None:
                return self._by_selector(ref, axis, rows, visit)
        inlined = [(r, where) for r, where in owners if isinstance(r, Definition) and r not in influence.opaque]
        options = [
            visit(written_out(r, ref), rows if len(where) == rows.size else rows.take(where)) for r, where in inlined
        ]
        if not inlined or len(inlined[0][1]) == rows.size:
            return options[0] if inlined else ref
        # Different rows read elements with different definitions, so a table says which applies to each element.
        case = np.full(len(variable.relations) + 1, len(inlined) + 1.0)
        case[[variable.relations.index(relation) for relation, _ in inlined]] = np.arange(1, len(inlined) + 1)
        which = Table(f"case.of.{variable.name}", variable.shape, Vector(case[variable.owner])).at(*ref.parts)
        is_complete = sum(len(where) for _, where in inlined) == rows.size
        return choose(which, options if is_complete else [*options, ref])

    def _by_selector(self, ref: Ref, axis: int, rows: Rows, visit: Visit) -> Expr:
        """Turn an unknown index into a gate on the whole factor if possible, and otherwise a sum over its values."""
        influence = self.influence
        selector, extent = ref.parts[axis], ref.head.shape[axis]
        if selector.free <= self.top.columns.keys() and not len(influence.pairs([selector], self.top)[0]):
            low, high = influence.graph.lowering.scalar(selector, self.top).range
            if low >= 1 and high <= extent:
                raise _SelectorFound(selector)

        def picked(k: Expr) -> Expr:
            element = Ref.of(ref.head, *ref.parts[:axis], k, *ref.parts[axis + 1 :])
            return formula(ifelse(equal(selector, k), element, 0))

        return visit(total(over(formula(extent), picked)), rows)


def written_out(definition: Relation, ref: Ref) -> Expr:
    """The right side of a definition, for the element that a reference names."""
    assert isinstance(definition, Definition)
    variable = definition.variable
    indices = dict(zip(definition.reference.parts, ref.parts, strict=True))
    for counter in definition.formula.free - indices.keys():
        values = np.full(variable.size, np.nan)
        values[definition.elements] = definition.rows.columns[counter]
        indices[counter] = Table(f"{counter.head}.of.{variable.name}", variable.shape, Vector(values)).at(*ref.parts)
    return substitute(definition.formula, {counter: indices[counter] for counter in definition.formula.free})
