"""A node's children as a derivation shows them: one product for each statement, over the rows that it really covers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from fullcond.dataflow.symbols import Listing
from fullcond.distributions import Distribution
from fullcond.expr.formula import (
    ONE,
    Array,
    Expr,
    Quantity,
    Total,
    array,
    elementwise,
    factors,
    formula,
    is_call,
    number,
    substitute,
    unfolded,
)
from fullcond.expr.functions import equal
from fullcond.expr.pretty import HELD, Template, board
from fullcond.expr.printing import LONGEST_LIST
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.blanket.gates import plain_gate
from fullcond.graph.integers import is_whole
from fullcond.graph.relations import Role
from fullcond.graph.rows import ChildRows, Rows
from fullcond.teach.evaluating import formulas_of, values_of
from fullcond.teach.explain.algebra import is_range, multiplied
from fullcond.teach.explain.cases import Case, SumRange, is_look_up
from fullcond.teach.explain.ranges import further_conditions, loop_bounds
from fullcond.teach.explain.tidy import tidy

_MOST_PARTS = 12


@dataclass(frozen=True, eq=False)
class Children:
    """The children in one statement. Those of the `link` count, while the `gate` holds."""

    case: Case
    child: ChildFactor
    link: ChildRows
    gate: Expr
    distribution: Distribution
    plain: Callable[[Quantity], Expr]  # writes the model's constants as the derivation does
    settled: Mapping[Expr, Quantity] = field(default_factory=dict)  # the values that the gate settles
    narrowed: Mapping[Expr, Expr] = field(default_factory=dict)  # the part of a loop that these children fill
    note: str = ""  # which rows are meant, if missing data split the statement

    @cached_property
    def target(self) -> Expr:
        return substitute(self.child.as_written(self.child.factor.target), self.case.pinned)

    def given(self, known: Mapping[Expr, Quantity], link: ChildRows) -> Children:
        """Some of the children, for which these formulas have these values."""
        put = partial(substitute, replacements=known)
        settled = {**self.settled, **known}
        return replace(self, link=link, gate=put(self.gate), distribution=self.distribution.map(put), settled=settled)

    def total(self, expr: Quantity, operation: str = "sum") -> Expr:
        """The sum, or the product or maximum, of a formula over each node's children."""
        body, scope = substitute(formula(expr), self.settled), self.scope
        if body.shape and (picked := self._picked(body)) and operation == "sum":
            return picked
        if body.shape:
            return elementwise(lambda entry: self.total(entry, operation), body)
        if not (scope.summed or scope.conditions or self.gate is not ONE) or (operation, body) == ("prod", ONE):
            return body
        if operation == "sum" and not scope.summed and not scope.conditions:
            return formula(self.gate * body)
        return Total.of((operation, scope), self.gate, body)

    def _picked(self, vector: Expr) -> Expr | None:
        """The sum over i of the vector with elements I(i = k) y[i], which is y if i runs over all its elements."""
        if not (isinstance(vector, Array) and self.scope.is_every_row and self.gate is ONE):
            return None
        (i,), k = self.scope.summed, vector.head
        has_all = self.link.rows.size == self.link.parents * (number(vector.last) or 0) and vector.first is ONE
        tests = [test for test in factors(vector.body) if is_call(test, "eq") and set(test.parts) == {i, k}]
        return array(k, 1, vector.last, substitute(vector.body, {tests[0]: 1, i: k})) if tests and has_all else None

    @cached_property
    def scope(self) -> SumRange:
        """What is written under their sum, and the number of its terms if a formula gives that."""
        scope = self.case.scope(self.link)
        spans = [self.loops.get(counter) for counter in scope.summed]
        limits = None
        if len(spans) == 1 and is_range(span := spans[0]):
            limits = span.first, span.last
        counts = np.bincount(self.link.parent, minlength=self.link.parents)[self.case.conditional.members]
        size = multiplied(span.shape[0] for span in spans if span is not None)
        is_own = size.free.isdisjoint(scope.counters) and not scope.conditions
        sizes = self.case.dependence.fixed(size, self.case.conditional.rows) if is_own else None
        is_all = sizes is not None and bool((sizes == counts).all())
        known = size if self.gate is ONE else self._count_of_range(limits)
        conditions, bounds = scope.conditions, loop_bounds(self.case, self.child, self.link)
        if (bounds or self.narrowed) and limits and is_all and self.gate is ONE:
            limits = HELD.of(limits[0]), limits[1]  # so that they are shown, though the first be 1
        else:
            conditions += bounds
        if self.note and scope.summed:
            conditions += (Template(f"<0> {self.note}", latex=rf"<0> \text{{ {self.note}}}").of(self.target),)
        return replace(
            scope,
            conditions=conditions,
            limits=limits if is_all else None,
            gate=self.gate,
            size=self.plain(known) if is_all and known else None,
            is_never_empty=self.gate is ONE and bool(counts.all()),
        )

    @cached_property
    def loops(self) -> dict[Expr, Expr]:
        written = self.child.as_written
        loops = {written(c): substitute(written(span), self.case.pinned) for c, span in self.child.factor.loops.items()}
        return {**loops, **self.narrowed}

    def _count_of_range(self, limits: tuple[Expr, Expr] | None) -> Expr | None:
        """The number of i from first to last with i <= k, or with i > k, if k is sure to lie between those."""
        if limits is None or not is_call(self.gate, "le", "lt"):
            return None
        (first, last), (i,), (low, high) = limits, self.child.link.summed, self.gate.parts
        slack = formula(high - low - (self.gate.head == "lt"))  # which the gate requires to be 0 or more
        is_upper = i not in formula(slack + i).free
        count = formula(slack + i - first + 1 if is_upper else last + 1 + slack - i)
        if i in count.free:
            return None
        lowering = self.case.blanket.graph.lowering
        both = [lowering.scalar(self.child.at_target(n), self.link.rows) for n in (count, last - first + 1 - count)]
        return count if all(is_whole(n) and n.range[0] >= 0 for n in both) else None

    def branches(self) -> list[Children]:
        """Split the children at a test of their index against the node, as i <= k splits those of a change point."""
        case, summed = self.case, set(self.link.summed)
        parts = subformulas(formulas_of(self.distribution))
        tests = [node for node in parts if is_call(unfolded(node), "le", "lt") and case.unknown in node.symbols]
        if self.gate is not ONE or case.factor.event or not tests or not all(test.free & summed for test in tests):
            return [self]
        outcomes: dict[Expr, dict[Expr, float]] = {}  # for each gate, what it says of each test
        for test, truth in product(tests, (1, 0)):
            gate = plain_gate(equal(self.child.at_target(test), truth), case.blanket.graph, self.link.rows)
            known = outcomes.setdefault(substitute(gate, {case.target: case.value}), {})
            known |= {test: truth, tidy(test): truth}
        sides = [replace(self, gate=gate, settled=known) for gate, known in outcomes.items()]
        return sides if len(sides) == 2 else [self]


def children_of(case: Case, plain: Callable[[Quantity], Expr]) -> list[Children]:
    """The case's children. The parts into which missing data split a statement are joined again, if they are alike."""
    alike: dict[object, list[Children]] = {}
    for child in case.conditional.children:
        gate = case.plain(child.gate, child)
        distribution = child.distribution.map(partial(case.plain, child=child))
        whole = Children(case, child, child.link, gate, distribution, plain, note=_note(case, child))
        for each in map(_with_range, _by_branch(whole)):
            shown = [case.plain(child.value, child), gate, *values_of(each.distribution)]
            shown += [*each.link.summed, *each.link.conditions, *each.narrowed.values()]
            key = child.factor.place, tuple(map(board, shown))
            alike.setdefault(key if each.link.summed else each, []).append(each)
    return [each for parts in alike.values() for joined in _joined(parts) for each in _by_label(joined)]


def _look_ups(children: Children) -> list[Expr]:
    """Where the children's parameters ask a table which statement defines an element."""
    parts = subformulas(formulas_of(children.distribution))
    return [part for part in parts if is_look_up(part) and not isinstance(part.head, Listing)]


def _by_branch(children: Children) -> list[Children]:
    """Split the children wherever the data decide which formula they have.

    That is by the statement that defines what they read, as with m[1] <- a and m[i] <- a + b y[i - 1], and by where
    the node stands, as x[t] does in 2 x[t - 1] - x[t - 2].
    """
    case, link = children.case, children.link
    parts = list(subformulas(formulas_of(children.distribution)))
    is_in_array = any(isinstance(part, Array) and case.unknown in part.symbols for part in parts)
    choices = (part for part in parts if is_call(part, "ifelse") and part.parts[1].head is case.unknown)
    tests = [test for choice in choices for test in factors(choice.parts[0]) if test.free & set(link.summed)]
    for question in (*_look_ups(children), *(() if case.factor.event or is_in_array else tests)):
        is_known = question.free <= children.loops.keys() | set(case.counters)
        answers = case.dependence.fixed(question, link.rows) if is_known else None
        if answers is not None and len(np.unique(answers)) <= _MOST_PARTS:
            found = []
            for answer in np.unique(answers):
                where = np.flatnonzero(answers == answer)
                own = replace(link, rows=link.rows.take(where), parent=link.parent[where], _joined={})
                found += _by_branch(children.given({question: answer}, own))
            return found if len(found) <= _MOST_PARTS else [children]
    return [children]


def _with_range(children: Children) -> Children:
    """Say under the sum which rows it covers. If it has one term for each node, write that term alone."""
    case, link = children.case, children.link
    tests = further_conditions(case, children.child, link)
    if span := _narrowed(children, tests):
        return replace(children, narrowed={link.summed[0]: span})
    has_all = np.isin(case.conditional.members, link.parent).all()
    solved = [test for test in tests if has_all and is_call(test, "eq") and test.parts[0] in link.summed]
    known: dict[Expr, Quantity] = {test.parts[0]: test.parts[1] for test in solved}
    summed = tuple(counter for counter in link.summed if counter not in known)
    conditions = tuple(substitute(test, known) for test in (*link.conditions, *tests) if test not in solved)
    return children.given(known, replace(link, summed=summed, conditions=conditions)) if tests else children


def _narrowed(children: Children, tests: list[Expr]) -> Expr | None:
    """The part of the children's one loop that the tests leave, if they only move its ends."""
    link = children.link
    if not tests or len(link.summed) != 1 or link.conditions or children.gate is not ONE:
        return None
    (counter,), span = link.summed, children.loops.get(link.summed[0])
    if not (is_range(span)):
        return None
    if not all(is_call(test, "le") and counter in test.parts and test.free == {counter} for test in tests):
        return None
    first = next((test.parts[0] for test in tests if test.parts[1] is counter), span.first)
    last = next((test.parts[1] for test in tests if test.parts[0] is counter), span.last)
    return array(span.head, first, last, span.head)


def _by_label(children: Children) -> list[Children]:
    """Split the children by a label, if its few values pick elements that are defined in different ways."""
    case, child, link = children.case, children.child, children.link
    look_ups = _look_ups(children)
    for label in (k for k in link.summed if k in children.gate.free and any(ref.free == {k} for ref in look_ups)):
        values = np.unique(link.rows.columns[label]).tolist()
        if len(values) <= LONGEST_LIST and label not in children.loops:
            rest = replace(link, summed=tuple(k for k in link.summed if k is not label))
            found = []
            for value in values:
                known: dict[Expr, Quantity] = {label: value}
                known |= {ref: case.plain(substitute(ref, known), child) for ref in look_ups}
                found.append(children.given(known, rest))
            return found
    return [children]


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
