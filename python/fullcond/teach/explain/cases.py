"""Split a plate into cases, the groups of nodes that share one derivation, and simplify formulas for each case."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.conditionals.conditional import Conditional
from fullcond.conditionals.derive import derive
from fullcond.dataflow.symbols import Listing, Table
from fullcond.distributions import Flat, MissingCount, Observable
from fullcond.expr.formula import (
    COMPARISONS,
    ONE,
    ZERO,
    Apply,
    Array,
    Const,
    Expr,
    Index,
    Quantity,
    Ref,
    Symbol,
    Total,
    array,
    at,
    choose,
    factors,
    formula,
    is_call,
    number,
    substitute,
    transform,
    unfolded,
    unnested,
)
from fullcond.expr.functions import over, total
from fullcond.expr.linear import replace_symbol
from fullcond.expr.printing import LONGEST_LIST
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket import Blanket
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.blanket.gates import plain_gate
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Variable
from fullcond.graph.rows import ChildRows, Rows
from fullcond.indexing import Flags, Integers, distinct, groups
from fullcond.plan.derivations import Derivations
from fullcond.teach.evaluating import formulas_of
from fullcond.teach.selection import conditionals_of

_MOST_CASES = 12


@dataclass(frozen=True, eq=False)
class SumRange:
    """The indices and conditions that are written under a sum. `link` says which rows the sum really covers."""

    summed: tuple[Index, ...]
    conditions: tuple[Expr, ...]
    counters: frozenset[Index]
    parent_row: Index
    link: ChildRows | None = None
    limits: tuple[Expr, Expr] | None = None  # the first and last value of its one index, if it takes all between
    gate: Expr = ONE
    size: Expr | None = None  # the number of terms that pass the gate, if a formula gives it
    is_never_empty: bool = False

    @property
    def is_every_row(self) -> bool:
        return self.limits is not None and self.limits[0] is ONE


def link_of(total: Total) -> ChildRows:
    link = total.head[1].link if isinstance(total.head[1], SumRange) else total.head[1]
    assert isinstance(link, ChildRows)
    return link


class Case:
    """Some nodes of a plate that share one derivation."""

    def __init__(self, blanket: Blanket, conditional: Conditional) -> None:
        self.blanket, self.conditional, self.factor = blanket, conditional, conditional.target
        self.dependence, self.unknown = blanket.graph.dependence, blanket.unknown
        columns = {c: column for c, column in conditional.rows.columns.items() if c is not self.factor.row}
        self.pinned: dict[Expr, Quantity] = {c: int(v[0]) for c, v in columns.items() if (v == v[0]).all()}
        self.counters = [counter for counter in columns if counter not in self.pinned]
        self._known = dict(self.pinned)
        for child in conditional.children:  # what a censoring indicator says is the same for all the censored nodes
            if isinstance(child.distribution, Observable) and isinstance(child.value, Ref):
                seen = self.dependence.fixed(child.value, child.link.rows)
                if seen is not None and (seen == seen[0]).all():
                    self._known[child.value] = seen[0]
        self._scopes: dict[ChildRows, SumRange] = {}

    @cached_property
    def target(self) -> Expr:
        return substitute(self.factor.target, self.pinned)

    @cached_property
    def value(self) -> Expr:
        """The node, as the symbol that stands for it in its children."""
        return whole(self.unknown)

    def plain(self, expr: Quantity, child: ChildFactor | None = None) -> Expr:
        """Simplify a formula, by evaluating the tests and look-ups that come out the same for all of these nodes."""
        rows = child.link.rows if child else self.conditional.rows
        return self._plain(substitute(formula(expr), self._known), rows)

    def _plain(self, expr: Expr, rows: Rows) -> Expr:
        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Total):
                inner = link_of(node)
                gate, body = (self._plain(part, inner.rows) for part in node.parts)
                child = next((child for child in self.conditional.children if child.link is inner), None)
                if child and node.head[0] == "sum" and body not in (ZERO, node.parts[1]):  # more may now come outside
                    return self.plain(child.total(body))
                if body is ZERO and node.head[0] == "sum":
                    return ZERO
                return Total.of((node.head[0], self.scope(inner)), gate, body)
            if isinstance(node, Array) and _is_short(node) and _has_cases(node):
                items = [_if_constant(self._plain(item, rows)) for item in _items(node)]
                return formula(over(node.shape[0], lambda k: choose(k, items)))
            is_test = is_call(node, *COMPARISONS) or is_look_up(node)
            if is_test and node.free <= rows.columns.keys() and all(isinstance(s, Table) for s in node.symbols):
                values = self.dependence.fixed(node, rows)
                if values is not None and (values == values[0]).all():
                    return formula(values[0])
            if is_call(node, "max") and ZERO in node.parts and node.free <= rows.columns.keys():
                other = self._plain(node.parts[node.parts[0] is ZERO], rows)
                values = self.dependence.fixed(other, rows) if isinstance(other, Ref) else None
                if values is not None and (values >= 0).all():  # a censoring time, beside the support's own bound
                    return other
            if isinstance(node, Apply):
                node = node.rebuilt(self._plain(part, rows) for part in node.parts)
                return self._plain(_written_out(node), rows) if _is_sparse_product(node) else _without_empty_sum(node)
            return None

        return transform(expr, rule)

    def with_named_size(self, expr: Quantity, factor: Factor) -> Expr:
        """Give arrays the size that their statement wrote, as the p of `theta[1:p]`, in place of its value."""
        if not factor.event:
            return formula(expr)
        used = frozenset[Symbol]().union(*(unnested(unfolded(each))[1].symbols for each in factor.formulas))
        variables = [self.blanket.graph.variables.get(name) for name in factor.mentions]
        sizes = [v for v in variables if v and v not in used and not v.shape and v.values[0] == factor.event[-1]]

        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Array) and is_call(node.body, "ifelse"):  # a list, which is written out
                return node
            if isinstance(node, Array) and node.first is ONE and number(node.last) == factor.event[-1]:
                return array(node.head, ONE, Ref.of(sizes[0]), transform(node.body, rule))
            return None

        return transform(formula(expr), rule) if len(sizes) == 1 else formula(expr)

    def scope(self, link: ChildRows) -> SumRange:
        if link not in self._scopes:
            conditions = tuple(substitute(test, self.pinned) for test in link.conditions)
            self._scopes[link] = SumRange(link.summed, conditions, link.counters, link.parent_row, link)
        return self._scopes[link]

    def named(self, expr: Quantity) -> Expr:
        """Put the node's own name in place of the symbol that stands for it."""
        named = replace_symbol(formula(expr), self.unknown, lambda *position: at(self.target, *position))
        return transform(named, _without_needless_test)


def is_missing_part(factor: Factor, graph: Graph) -> bool:
    """Whether it stands for the missing elements of an observed vector, which have no density but the vector's."""
    is_flat = isinstance(factor.distribution.untruncated, Flat | MissingCount)
    return is_flat and any(other.place == factor.place and other.event for other in graph.factors)


def whole(symbol: Symbol, *indices: Expr) -> Expr:
    """All of a symbol's elements, as one formula."""
    if len(indices) == len(symbol.shape):
        return Ref.of(symbol, *indices)
    extent = formula(symbol.shape[len(indices)])
    return formula(over(extent, lambda k: whole(symbol, *indices, k), name="kl"[len(indices)]))


def cases_of(derivations: Derivations, factor: Factor, members: Integers | None = None) -> Iterator[Case]:
    blanket = derivations.blanket(factor)
    members = np.arange(factor.rows.size) if members is None else members
    for shared, chosen in conditionals_of(derivations, factor, members):
        for part in _alike(blanket, shared, chosen):
            is_whole = len(part) == len(shared.members)
            yield Case(blanket, shared if is_whole else derive(blanket, part))


def _alike(blanket: Blanket, conditional: Conditional, members: Integers) -> list[Integers]:
    """Group the nodes. They differ if their children do, or if a child singles one out, as in b[1] + b[2] x."""
    columns = blanket.target.rows.take(members).columns
    keys: list[Integers | Flags] = [np.isin(members, dependants.pairs[1]) for dependants in blanket.dependants]
    singled_out = dict[Expr, None]()
    for child in () if blanket.influence.recursion else conditional.children:
        for node in subformulas([child.value, *formulas_of(child.distribution)]):
            if is_call(node, "eq") and (child.factor.event or any(isinstance(part, Const) for part in node.parts)):
                singled_out |= dict.fromkeys(node.free & columns.keys() if not node.symbols else ())
        for test in factors(child.gate):  # each side of a change point has its own sums
            if is_call(test, "eq") and isinstance(counter := test.parts[1], Index) and counter in columns:
                at_first = substitute(test, {counter: columns[counter][0]})
                if plain_gate(at_first, blanket.graph, child.link.rows) is not at_first:
                    singled_out[counter] = None
    for chosen in ([*keys, *(column for c, column in columns.items() if c in singled_out)], keys):
        if chosen and len(parts := groups(distinct(*chosen)[1])) <= _MOST_CASES:
            return sorted((members[where] for _, where in parts), key=lambda part: int(part[0]))
    return [members]


def _is_short(array: Expr) -> bool:
    return (number(array.shape[0]) or np.inf) <= LONGEST_LIST


def _items(array: Expr) -> list[Expr]:
    return [at(array, k) for k in range(1, int(number(array.shape[0]) or 0) + 1)]


def _if_constant(item: Expr) -> Expr:
    """The number for an element that is defined as one, as by p[1] <- 1 / 2; any other formula as it is."""
    if isinstance(item, Ref) and isinstance(item.head, Variable):
        for relation in item.head.relations:
            if isinstance(relation, Definition) and relation.target is item and isinstance(relation.formula, Const):
                return relation.formula
    return item


def is_look_up(expr: Expr) -> bool:
    return isinstance(expr, Ref) and isinstance(expr.head, Table)


def _has_cases(array: Array) -> bool:
    look_ups = (node for node in subformulas([array.body]) if is_look_up(node) and array.head in node.free)
    return any(not isinstance(node.head, Listing) for node in look_ups)


def _is_sparse_product(expr: Expr) -> bool:
    """Whether it is a product such as (1, 0) Tau (1, 0)', which anyone would write as Tau[1,1]."""
    if expr.head.name != "%*%" or expr.shape:
        return False
    vectors = [node for node in (*expr.parts, *expr.parts[0].parts) if isinstance(node, Array) and len(node.shape) == 1]
    return any(_is_short(vector) and ZERO in _items(vector) for vector in vectors)


def _written_out(expr: Expr) -> Expr:
    """Write short sums and matrix products out term by term."""

    def rule(node: Expr) -> Expr | None:
        if (meaning := unfolded(node)) is not node:
            return transform(meaning, rule)
        if node.head is total and len(node.parts[0].shape) == 1 and _is_short(node.parts[0]):
            return formula(sum(transform(item, rule) for item in _items(node.parts[0])))
        return None

    return transform(expr, rule)


def _without_empty_sum(expr: Expr) -> Expr:
    return ZERO if expr.head is total and isinstance(expr.parts[0], Array) and expr.parts[0].body is ZERO else expr


def _without_needless_test(expr: Expr) -> Expr | None:
    """b[k] if l = k, else b[l], is just b[l]."""
    if is_call(expr, "ifelse") and all(is_call(test, "eq") for test in factors(expr.parts[0])):
        equal = dict(test.parts for test in factors(expr.parts[0]))  # type: ignore[arg-type, var-annotated]
        if substitute(expr.parts[2], equal) is expr.parts[1]:
            return expr.parts[2]
    return None
