"""Names for the parts of a derivation that a book names, such as ybar and n[j], and the lines that define them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, count

from fullcond.expr.formula import (
    ONE,
    Element,
    Expr,
    Index,
    Quantity,
    Ref,
    Symbol,
    Total,
    call,
    formula,
    is_call,
    substitute,
    terms,
    transform,
    unnested,
)
from fullcond.expr.functions import inverse
from fullcond.expr.pretty import HELD, TRANSPOSE, Template, board
from fullcond.expr.traversal import subformulas
from fullcond.teach.document import Display
from fullcond.teach.explain.algebra import MATRIX_PRODUCT, SCALAR_PRODUCT, WHOLE, is_matrix, powers_of, separated
from fullcond.teach.explain.cases import Case, SumRange
from fullcond.teach.explain.tidy import tidy

_LONG = 24  # characters
_ELEMENT = Index("element")


class Shorthand:
    """Gives names to parts of one case's formulas, and remembers which have been defined."""

    def __init__(self, case: Case) -> None:
        self.case = case
        graph = case.blanket.graph
        self._taken = {*graph.variables, *(counter.head for relation in graph.relations for counter in relation.loops)}
        self._names: dict[Expr, Expr] = {}
        self._counts: dict[str, Symbol] = {}  # by how they read, since several statements may count the same rows
        self._sums: list[Expr] = []
        self._defined: set[Expr] = set()

    def fresh(self, *wishes: str) -> str:
        name = next(n for n in chain(wishes, (f"{wishes[0]}.{k}" for k in count(1))) if n not in self._taken)
        self._taken.add(name)
        return name

    def name(self, expr: Expr, *wishes: str, indices: Iterable[Expr] | None = None) -> Expr:
        """Name a formula, with the first of the `wishes` that is free. By default it has the node's indices."""
        meaning = tidy(expr)
        if meaning not in self._names:
            indices = self.case.counters if indices is None else indices
            self._names[meaning] = Ref.of(Symbol(self.fresh(*wishes)), *indices)
        name = self._names[meaning]
        if expr.shape:
            return Template("<0>", latex="<0>", shape=lambda _: expr.shape).of(name)
        return WHOLE.of(name) if is_matrix(meaning) else name

    def notice(self, parameter: Expr) -> None:
        """Name the rest of any long linear predictor: the terms of it that do not contain the node."""
        for node in subformulas([tidy(parameter)]):
            if is_call(node, "add") and node.free <= parameter.free and not is_matrix(node):
                rest = formula(call("add", 0.0, *(p for p in node.parts if self.case.unknown not in p.symbols)))
                is_part = any(rest in subformulas([known]) for known in self._sums)
                if is_call(rest, "add") and len(board(rest)) > _LONG and not is_part:
                    self._sums.append(rest := tidy(rest))
                    indices = (part for part in subformulas([rest]) if isinstance(part, Index) and part in rest.free)
                    self.name(rest, "eta", "zeta", "psi", indices=indices)

    def with_means(self, expr: Quantity) -> Expr:
        """Write sum_i y[i] as n ybar, wherever the sum is sure to have a term."""

        def rule(node: Expr) -> Expr | None:
            scope = node.head[1] if isinstance(node, Total) and node.head[0] == "sum" else None
            if not isinstance(scope, SumRange) or not scope.is_never_empty:
                return None
            gate, body = node.parts
            size, means = Total.of(node.head, gate, ONE), []
            for term in terms(body):
                shared, own = separated(term, lambda base: base.free & scope.counters)
                ref = unnested(own.parts[0])[1] if own.head is WHOLE else own
                if not isinstance(ref, Ref) or not set(ref.parts) >= set(scope.summed):
                    return node
                means.append((shared, own, ref))
            return formula(size * sum(shared * self._mean(node, own, ref) for shared, own, ref in means))

        return tidy(transform(tidy(expr), rule))

    def _mean(self, total: Expr, each: Expr, ref: Expr) -> Expr:
        mean = Total.of(total.head, total.parts[0], each) / Total.of(total.head, total.parts[0], ONE)
        used = each.free.union(*(test.free for test in total.head[1].conditions))
        wishes = (f"{ref.head.name}{bar}{_group(total)}" for bar in ("bar", ".bar"))
        return self.name(mean, *wishes, indices=(c for c in self.case.counters if c in used))

    def with_sums_of_squares(self, expr: Expr) -> Expr:
        """Write SS for the longest sum of squares, or of squares and products, in a tidy formula."""
        if not (found := [node for node in subformulas([expr]) if _is_sum_of_squares(node)]):
            return expr
        longest = max(found, key=lambda node: len(board(node)))
        return substitute(expr, {longest: self.name(longest, *(["S", "SS"] if is_matrix(longest) else ["SS", "SSE"]))})

    def short(self, expr: Quantity) -> Expr:
        """A formula as it is printed: tidy, in the node's own name, and with its named parts replaced."""
        return transform(tidy(self.case.named(expr)), self._rule)

    def _rule(self, node: Expr) -> Expr | None:
        """Replace a count of children, or a sum that has a name, by that name."""
        if isinstance(node, Total) and node.head[0] == "sum" and node.parts[1] is ONE:
            return self._count(node)
        if isinstance(node, Element) and node.parts[0].head is inverse:
            indices = [counter for counter in self.case.counters if counter in node.parts[0].free]
            if node.parts[0].free <= set(indices):
                name = self.name(tidy(node.parts[0]), "P", "K", indices=indices).parts[0]
                return Ref.of(name.head, *name.parts, *node.parts[1:])
        for known in self._sums if is_call(node, "add") else ():
            for sign in (1, -1):
                if all(formula(sign * term) in node.parts for term in terms(known)):
                    rest = transform(formula(node - known if sign > 0 else node + known), self._rule)
                    return formula(rest + sign * self._names[known])
        return None

    def _count(self, total: Total) -> Expr:
        """n[j] for a count of children, or n[j, k] if there is one for each element k of a vector node."""
        counters = self.case.counters
        within = list(total.free - {*counters, total.head[1].parent_row})
        key = board(substitute(total, dict.fromkeys(within, _ELEMENT)))
        if key not in self._counts:
            shape = (*(0 for _ in counters), *self.case.factor.event[: len(within)])
            self._counts[key] = Symbol(self.fresh(*(f"{letter}{_group(total)}" for letter in "nNm")), shape)
            self._names[total] = Ref.of(self._counts[key], *counters, *within)
        return Ref.of(self._counts[key], *counters, *within)

    def definitions(self, shown: Iterable[Expr]) -> Iterator[Display]:
        """Yield a definition of each name that appears here for the first time."""
        for symbol in dict.fromkeys(node.head for node in subformulas(shown) if isinstance(node, Ref)):
            for meaning, name in list(self._names.items()):
                if name.head is symbol and meaning not in self._defined:
                    self._defined.add(meaning)
                    is_own = meaning in self._sums or symbol in self._counts.values()
                    right = self.case.named(meaning) if is_own else self.short(meaning)
                    yield Display(name, "=", [right], is_definition=True)
                    yield from self.definitions([right])


def _group(total: Expr) -> str:
    """The 2 of a sum over z[i] = 2, which goes in its name; nothing for any other sum."""
    tests = [test for test in (*total.head[1].conditions, total.parts[0]) if test is not ONE]
    value = board(tests[0].parts[1]) if len(tests) == 1 and is_call(tests[0], "eq") else ""
    return value if value.isdigit() else ""


def _is_sum_of_squares(expr: Expr) -> bool:
    if isinstance(expr, Total):
        body = expr.parts[1]
        is_outer = body.head is MATRIX_PRODUCT and body.parts[-1] is TRANSPOSE.of(body.parts[0])
        return is_outer or _is_sum_of_squares(body) or 2 in powers_of(body)[1].values()
    return expr.head is SCALAR_PRODUCT and expr.parts[0] is TRANSPOSE.of(expr.parts[-1])


def held(expr: Quantity) -> Expr:
    """Keep a formula from being simplified, so that `shape - 1` shows both the shape and the 1."""
    return HELD.of(expr)
