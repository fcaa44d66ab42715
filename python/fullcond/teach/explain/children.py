"""A node's children as a derivation shows them: one product for each statement, over the rows that it really covers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fullcond.distributions import Distribution
from fullcond.expr.formula import (
    ONE,
    Array,
    Call,
    Expr,
    Index,
    Quantity,
    Total,
    call,
    elementwise,
    factors,
    formula,
    is_call,
    number,
    substitute,
    terms,
)
from fullcond.expr.pretty import UNEQUAL, Template, board
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.integers import is_whole
from fullcond.graph.relations import Role
from fullcond.graph.rows import ChildRows, Rows
from fullcond.teach.explain.cases import Case, SumRange, written_gate
from fullcond.teach.explain.tidy import tidy


@dataclass(frozen=True, eq=False)
class Children:
    """The children in one statement. Those of the `link` count, while the `gate` holds."""

    case: Case
    child: ChildFactor
    link: ChildRows
    gate: Expr
    distribution: Distribution
    plain: Callable[[Quantity], Expr]  # writes the model's constants as the derivation does
    tests: Mapping[Expr, float] = field(default_factory=dict)  # those of the node that the gate settles
    note: str = ""  # which rows are meant, if missing data split the statement

    @cached_property
    def target(self) -> Expr:
        return substitute(self.child.as_written(self.child.factor.target), self.case.pinned)

    def total(self, expr: Quantity, operation: str = "sum") -> Expr:
        """The sum, or the product or maximum, of a formula over each node's children."""
        body, scope = substitute(formula(expr), self.tests), self.scope
        if body.shape:
            return elementwise(lambda entry: self.total(entry, operation), body)
        if not (scope.summed or scope.conditions or self.gate is not ONE) or (operation, body) == ("prod", ONE):
            return body
        if operation == "sum" and not scope.summed and not scope.conditions:
            return formula(self.gate * body)
        return Total.of((operation, scope), self.gate, body)

    @cached_property
    def scope(self) -> SumRange:
        scope = self.case.scope(self.child.link)
        summed = tuple(counter for counter in scope.summed if counter not in _settled(self.child))
        spans = [self._loops.get(counter) for counter in summed]
        limits = None
        if len(spans) == 1 and isinstance(span := spans[0], Array) and span.body is span.head:
            limits = span.first, span.last
        counts = np.bincount(self.link.parent, minlength=self.link.parents)[self.case.conditional.members]
        size = formula(call("mul", ONE, *(span.shape[0] for span in spans if span is not None)))
        is_own = size.free.isdisjoint(scope.counters) and not scope.conditions
        sizes = self.case.dependence.fixed(size, self.case.conditional.rows) if is_own else None
        is_all = sizes is not None and bool((sizes == counts).all())
        known = size if self.gate is ONE else self._count_of_range(limits)
        conditions = scope.conditions
        if self.note and summed:
            conditions += (Template(f"<0> {self.note}", latex=rf"<0> \text{{ {self.note}}}").of(self.target),)
        return replace(
            scope,
            summed=summed,
            conditions=conditions,
            link=self.link,
            limits=limits if is_all else None,
            gate=self.gate,
            size=self.plain(known) if is_all and known else None,
            is_never_empty=self.gate is ONE and bool(counts.all()),
        )

    @cached_property
    def _loops(self) -> dict[Expr, Expr]:
        written = self.child.as_written
        return {written(c): substitute(written(span), self.case.pinned) for c, span in self.child.factor.loops.items()}

    def _count_of_range(self, limits: tuple[Expr, Expr] | None) -> Expr | None:
        """The number of i from first to last with i <= k, or with i > k, if k is sure to lie between those."""
        if limits is None or not is_call(self.gate, "le", "lt"):
            return None
        first, last = limits
        counter, bound = self.gate.parts if self.gate.head == "le" else self.gate.parts[::-1]
        if counter not in self._loops or counter in bound.free:
            return None
        lowering = self.case.blanket.graph.lowering
        below, above = formula(bound - first + 1), formula(last - bound)
        counts = [lowering.scalar(self.child.at_target(count), self.link.rows) for count in (below, above)]
        if all(is_whole(count) and count.range[0] >= 0 for count in counts):
            return below if self.gate.head == "le" else above
        return None

    def branches(self) -> Iterator[Children]:
        """Split the children at a test of their index against the node, as i <= k splits those of a change point."""
        parameters = [formula(value) for _, value, _ in self.distribution.parameters]
        tests = [
            node
            for node in subformulas(parameters)
            if is_call(node, "le", "lt") and self.case.unknown in node.symbols and node.free & {*self.scope.summed}
        ]
        solved = {test: _solved(self.case, self.child, test) for test in tests}
        if self.gate is not ONE or len({frozenset(each.parts) for each in solved.values()}) != 1:
            yield self
            return
        first = solved[tests[0]]
        for gate in sorted((first, _negated(first)), key=lambda test: test.head):
            known = {form: float(each is gate) for test, each in solved.items() for form in (test, tidy(test))}
            yield replace(self, gate=gate, tests=known)


def children_of(case: Case, plain: Callable[[Quantity], Expr]) -> list[Children]:
    """The case's children. The parts into which missing data split a statement are joined again, if they are alike."""
    alike: dict[object, list[Children]] = {}
    for child in case.conditional.children:
        settled = _settled(child)
        tests = factors(substitute(written_gate(child), settled))
        gate = formula(call("mul", ONE, *(_solved(case, child, case.plain(test, child)) for test in tests)))
        distribution = child.distribution.map(lambda value: substitute(case.plain(value, child), settled))  # noqa: B023
        each = Children(case, child, child.link, gate, distribution, plain, note=_note(case, child))
        shown = [case.plain(child.value, child), gate, *(value for _, value, _ in distribution.parameters)]
        key = child.factor.place, tuple(map(board, [*shown, *child.link.summed, *child.link.conditions]))
        alike.setdefault(key if child.link.summed else child, []).append(each)
    return [each for parts in alike.values() for each in _joined(parts)]


def _joined(parts: list[Children]) -> list[Children]:
    first, graph = parts[0], parts[0].case.blanket.graph
    statement = [factor for factor in graph.factors if factor.place == first.child.factor.place]
    if len(parts) == 1 or len({len(part.link.rows.columns) for part in parts}) > 1:
        return parts
    columns = zip(*(part.link.rows.columns.values() for part in parts), strict=True)
    parent = np.concatenate([part.link.parent for part in parts])
    rows = Rows(len(parent), dict(zip(first.link.rows.columns, map(np.concatenate, columns), strict=True)))
    note = "has data below" if any(factor.role is Role.PREDICTIVE for factor in statement) else ""
    return [replace(first, link=replace(first.link, rows=rows, parent=parent, _joined={}), note=note)]


def _note(case: Case, child: ChildFactor) -> str:
    factor = child.factor
    roles = {other.role for other in case.blanket.graph.factors if other.place == factor.place}
    if Role.OBSERVED in roles and roles & {Role.LATENT, Role.PREDICTIVE} and factor.role is not Role.IMPLIED:
        return "observed" if factor.role is Role.OBSERVED else "missing"
    return "has data below" if Role.PREDICTIVE in roles else ""


def _settled(child: ChildFactor) -> dict[Index, int]:
    """The selectors that have one value in all the rows, such as the branch of an `ifelse` that holds the node."""
    loops = {child.as_written(counter) for counter in child.factor.loops.keys() | child.factor.target.free}
    columns = {counter: child.link.rows.columns[counter] for counter in child.link.summed if counter not in loops}
    return {counter: int(values[0]) for counter, values in columns.items() if (values == values[0]).all()}


def _solved(case: Case, child: ChildFactor, test: Expr) -> Expr:
    """A test in its plainest form: 1 + step(i - k - 1/2) = 2 is k < i."""
    inner = [node for node in subformulas(test.parts) if is_call(node, "le", "lt", "eq")]
    if is_call(test, "eq") and len(inner) == 1:
        outcomes = [number(substitute(test, {inner[0]: value})) for value in (0, 1)]
        if outcomes in ([0, 1], [1, 0]):
            return _solved(case, child, inner[0] if outcomes[1] else _negated(inner[0]))
    if not is_call(test, "le", "lt"):
        return test
    difference = formula(test.parts[1] - test.parts[0])
    for counter in child.link.summed:
        if counter not in formula(difference - counter).free and counter in difference.free:
            opposite = _solved(case, child, _negated(test))
            return _negated(opposite)
        if counter not in (bound := formula(difference + counter)).free:
            shift = sum(number(term) or 0 for term in terms(bound))
            if is_whole(case.blanket.graph.lowering.scalar(child.at_target(bound - shift), child.link.rows)):
                rounded = math.floor(shift) if test.head == "le" else math.ceil(shift) - 1
                return Call.of("le", counter, formula(bound - shift + rounded))
    return test


def _negated(test: Expr) -> Expr:
    if test.head == "eq":
        return UNEQUAL.of(*test.parts)
    return Call.of("lt" if test.head == "le" else "le", *test.parts[::-1])
