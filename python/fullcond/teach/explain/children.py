"""A node's children as a derivation shows them: one product for each statement, over the rows that it really covers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from fullcond.dataflow.symbols import Table
from fullcond.distributions import Distribution
from fullcond.expr.formula import (
    ONE,
    Array,
    Expr,
    Quantity,
    Ref,
    Total,
    call,
    elementwise,
    formula,
    is_call,
    substitute,
    unfolded,
)
from fullcond.expr.functions import equal
from fullcond.expr.pretty import Template, board
from fullcond.expr.printing import LONGEST_LIST
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.blanket.gates import plain_gate
from fullcond.graph.integers import is_whole
from fullcond.graph.relations import Role
from fullcond.graph.rows import ChildRows, Rows
from fullcond.teach.explain.cases import Case, SumRange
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
    settled: Mapping[Expr, Quantity] = field(default_factory=dict)  # the values that the gate settles
    note: str = ""  # which rows are meant, if missing data split the statement

    @cached_property
    def target(self) -> Expr:
        return substitute(self.child.as_written(self.child.factor.target), self.case.pinned)

    def total(self, expr: Quantity, operation: str = "sum") -> Expr:
        """The sum, or the product or maximum, of a formula over each node's children."""
        body, scope = substitute(formula(expr), self.settled), self.scope
        if body.shape:
            return elementwise(lambda entry: self.total(entry, operation), body)
        if not (scope.summed or scope.conditions or self.gate is not ONE) or (operation, body) == ("prod", ONE):
            return body
        if operation == "sum" and not scope.summed and not scope.conditions:
            return formula(self.gate * body)
        return Total.of((operation, scope), self.gate, body)

    @cached_property
    def scope(self) -> SumRange:
        scope = replace(self.case.scope(self.child.link), summed=self.link.summed)
        spans = [self.loops.get(counter) for counter in scope.summed]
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
        if self.note and scope.summed:
            conditions += (Template(f"<0> {self.note}", latex=rf"<0> \text{{ {self.note}}}").of(self.target),)
        return replace(
            scope,
            conditions=conditions,
            link=self.link,
            limits=limits if is_all else None,
            gate=self.gate,
            size=self.plain(known) if is_all and known else None,
            is_never_empty=self.gate is ONE and bool(counts.all()),
        )

    @cached_property
    def loops(self) -> dict[Expr, Expr]:
        written = self.child.as_written
        return {written(c): substitute(written(span), self.case.pinned) for c, span in self.child.factor.loops.items()}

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
        parts = subformulas(formula(value) for _, value, _ in self.distribution.parameters)
        tests = [node for node in parts if is_call(unfolded(node), "le", "lt") and case.unknown in node.symbols]
        if self.gate is not ONE or case.factor.event or not tests or not all(test.free & summed for test in tests):
            return [self]
        outcomes: dict[Expr, dict[Expr, float]] = {}  # for each gate, what it says of each test
        for test, truth in product(tests, (1, 0)):
            gate = plain_gate(equal(self.child.at_target(test), truth), case.blanket.graph, self.link.rows)
            outcomes.setdefault(substitute(gate, {case.target: case.value}), {}).update(
                {test: truth, tidy(test): truth}
            )
        return (
            [replace(self, gate=gate, settled=known) for gate, known in outcomes.items()]
            if len(outcomes) == 2
            else [self]
        )


def children_of(case: Case, plain: Callable[[Quantity], Expr]) -> list[Children]:
    """The case's children. The parts into which missing data split a statement are joined again, if they are alike."""
    alike: dict[object, list[Children]] = {}
    for child in case.conditional.children:
        gate = case.plain(child.gate, child)
        distribution = child.distribution.map(partial(case.plain, child=child))
        each = Children(case, child, child.link, gate, distribution, plain, note=_note(case, child))
        shown = [case.plain(child.value, child), gate, *(value for _, value, _ in distribution.parameters)]
        key = child.factor.place, tuple(map(board, [*shown, *child.link.summed, *child.link.conditions]))
        alike.setdefault(key if child.link.summed else child, []).append(each)
    return [each for parts in alike.values() for joined in _joined(parts) for each in _by_label(joined)]


def _by_label(children: Children) -> list[Children]:
    """Split the children by a label, if its few values pick elements that are defined in different ways."""
    case, child, link = children.case, children.child, children.link
    parts = subformulas(formula(value) for _, value, _ in children.distribution.parameters)
    look_ups = [part for part in parts if isinstance(part, Ref) and isinstance(part.head, Table)]
    for label in (k for k in link.summed if k in children.gate.free and any(ref.free == {k} for ref in look_ups)):
        values = np.unique(link.rows.columns[label]).tolist()
        if len(values) <= LONGEST_LIST and label not in children.loops:
            rest = replace(link, summed=tuple(k for k in link.summed if k is not label))
            found = []
            for value in values:
                known: dict[Expr, Quantity] = {label: value}
                known |= {ref: case.plain(substitute(ref, known), child) for ref in look_ups}
                put = partial(substitute, replacements=known)
                distribution = children.distribution.map(put)
                found.append(
                    replace(children, link=rest, gate=put(children.gate), distribution=distribution, settled=known)
                )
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
