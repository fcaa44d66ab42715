"""From the grammar's trees to BUGS terms: operators, products, and sums over indices."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Literal

import numpy as np

from fullcond.errors import FullcondError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Call, Name, Term
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, is_call, name, names_in, value_of
from fullcond.teach.reading.functions import FUNCTIONS
from fullcond.teach.reading.grammar import Factor, Group, factors_of, kind, lone_factor, lone_word, lowered
from fullcond.teach.reading.names import ROOT, Lookup, SymbolReader
from fullcond.teach.reading.notation import AmbiguityError, Notation, question_about
from fullcond.teach.reading.symbols import Item
from fullcond.teach.reading.vocabulary import Vocabulary

Style = Literal["mathematics", "BUGS", "R"]  # in code `*` and `^` go element by element, and `dnorm` is that code's
_Spans = dict[str, tuple[Item, Item]]  # the first and last value of each counter, where they are written


@dataclass(frozen=True)
class Operand:
    """One factor of a product, read. It is `apart` if it is a density or a sum, and so plainly starts something new."""

    term: Term
    is_apart: bool = False
    is_bracketed: bool = False
    operator: str = ""  # which stands before it; there is none in `a b`


class OperatorReader(SymbolReader):
    """Reads formulas down to the factors of their products."""

    def __init__(
        self, vocabulary: Vocabulary, lookup: Lookup, position: float, node: str, notation: Notation, style: Style
    ) -> None:
        super().__init__(vocabulary, lookup, position, node)
        self.notation, self.style, self.registry = notation, style, vocabulary.graph.registry
        self.free: set[str] = set()  # the node's own indices, which no sum takes unless it names them
        self._budget = b.MOST_TERMS

    def set_free(self, indices: set[str]) -> None:
        """Let the formulas use these indices, which are the node's own, without summing over them."""
        self.free = indices
        self.scope |= {word: name(word) for word in indices - self.vocabulary.shapes.keys()}

    def formula(self, tree: Item) -> Term:
        """A whole side of a statement."""
        term = self.term(tree)
        b.inside(term)
        return b.rewritten(term, _without_roots)

    def term(self, item: Item) -> Term:
        if item is None:
            raise FullcondError("Something is missing between these brackets or commas.")
        if isinstance(item, Factor):
            return self._joined(self._operands(deque([item])))
        parts = item.children
        match kind(item):
            case "product":
                return self._joined(self._operands(deque(factors_of(item))))
            case "script":
                return self.term(lone_factor(item))
            case "sum" | "subscript":
                signs = ["", *parts]
                terms = [(sign, self.term(part)) for sign, part in pairwise(signs) if kind(part) != "SIGN"]
                signed = [call("-", term) if sign == "-" else term for sign, term in terms]
                return call("+", *signed) if signed[1:] else signed[0]
            case "range":
                if any(kind(part) == "sum" for part in parts):
                    raise AmbiguityError("Is `1:n - 1` meant as `1:(n - 1)`, or as `(1:n) - 1`? Put brackets in.")
                return call(":", *map(self.term, parts))
            case "choice":
                return call("ifelse", self.term(parts[1]), self.term(parts[0]), self.term(parts[2]))
            case "operation":
                return call("||" if parts[1] == "||" else "&&", self.term(parts[0]), self.term(parts[2]))
        sides, signs = [self.term(part) for part in parts[::2]], ["==" if sign == "=" else sign for sign in parts[1::2]]
        tests = [compared(str(sign), *pair) for sign, pair in zip(signs, pairwise(sides), strict=True)]
        return reduce(lambda left, right: call("&&", left, right), tests)

    def _joined(self, operands: list[Operand]) -> Term:
        """Multiply and divide from left to right."""
        times = b.TIMES if self.style == "mathematics" else "*"
        functions = {"": b.BESIDE, "*": times}
        result, divisor = operands[0].term, False
        for before, operand in pairwise(operands):
            divisor = before.operator == "/" or divisor
            is_closed = operand.is_apart and (before.is_bracketed or value_of(before.term) is not None)  # 1/2 sum
            divisor = divisor and not operand.operator and not is_closed
            if divisor and "division" not in self.notation:
                question = "Is a product after `/`, as in `a/2b`, all in the denominator? Write a/(2b) or (a/2)b."
                raise question_about("division", question)
            if divisor and self.notation["division"] == "a/(2b)":
                result = call("/", result, operand.term)
            elif operand.operator == "%o%":
                result = FUNCTIONS["outer"](result, operand.term)
            else:
                result = call(functions.get(operand.operator, operand.operator), result, operand.term)
        return result

    def _operands(self, factors: deque[Factor]) -> list[Operand]:
        operands = []
        while factors:
            first = factors[0]
            found = self._big(factors.popleft(), factors) if kind(first.atom) == "BIG" else [self._operand(factors)]
            term = call("-", found[0].term) if first.is_negated else found[0].term
            operands += [replace(found[0], operator=first.operator, term=term), *found[1:]]
        return operands

    def _big(self, sign: Factor, factors: deque[Factor]) -> list[Operand]:
        """A sum or a product over indices, and the factors that follow it. It reaches as far as its indices do, and
        on over any factors that merely stand beside those and may belong to each term.
        """
        if not factors:
            raise FullcondError("A sum or product sign has nothing after it.")
        spans, conditions = self._limits(sign)
        with self.binding({word: self.counter(word) for word in spans}):
            operands = self._operands(factors)
            ranges, tests = self._ranges_and_tests(spans, conditions)
        if not spans:
            reach = next((k for k, operand in enumerate(operands) if k and operand.is_apart), len(operands))
            free = self._free(*tests) or self._free(*(operand.term for operand in operands[:reach]))
            ranges = dict.fromkeys(free)
        indexed = [k for k, each in enumerate(operands) if not ranges.keys().isdisjoint(names_in(each.term))]
        end = max(indexed, default=0)
        is_sum, last_indexed = sign.atom == r"\sum", end
        while end + 1 < len(operands) and self._goes_on(is_sum, operands[end], operands[end + 1], not end):
            end += 1
        if is_sum and ranges and end > last_indexed and operands[end].operator == "/":
            end -= 1  # the same number either way, and this is how it is read aloud
        total = self._over(is_sum, ranges, tests, self._joined(operands[: end + 1]))
        return [Operand(total, is_apart=True), *operands[end + 1 :]]

    def _goes_on(self, is_sum: bool, last: Operand, following: Operand, is_first: bool) -> bool:
        """Whether a factor without the index is still under the sign. A product's is not if brackets have closed the
        product, or if it has a constant that no single term has, such as `n` or a prior's.
        """
        if following.operator not in ("", "/") or following.is_apart:
            return False
        if is_sum or following.operator:
            return True
        is_closed = is_first and last.is_bracketed
        return not is_closed and self.vocabulary.outside_loops.isdisjoint(names_in(following.term))

    def _limits(self, sign: Factor) -> tuple[_Spans, list[ParseTree]]:
        """The counters that are written on a sum, with their first and last values if given, and its conditions."""
        below = [lowered(suffix) for suffix in sign.suffixes if kind(suffix) == "subscript"]
        above = next((suffix.children[-1] for suffix in sign.suffixes if kind(suffix) == "power"), None)
        return self._counters(below[0], above) if below else ({}, [])

    def _counters(self, group: Group, last: Item) -> tuple[_Spans, list[ParseTree]]:
        spans: _Spans = {}
        conditions = list(filter(None, group.items[group.given :] if group.given else ()))
        for item in filter(None, group.items[: group.given]):
            word = lone_word(item) or (lone_word(item.children[0]) if len(item.children) == 3 else "")
            if word == lone_word(item) and word[:1].isalpha():
                is_letters = len(word) < 4 and word.isalpha() and word not in self.vocabulary.counters
                spans |= dict.fromkeys(word if is_letters else [word], (None, last))
            elif word[:1].isalpha() and item.children[1] in ("=", "in"):
                spans[word] = item.children[2], last
            else:
                spans |= {word: (None, last)} if word[:1].isalpha() and not group.given else {}
                conditions.append(item)
        return spans, conditions

    def _span(self, first: Item, last: Item) -> Term | None:
        if last is None:
            return self.index(first)
        return call(":", 1 if first is None else self.term(first), self.term(last))

    def _condition(self, tree: ParseTree) -> Term:
        factors = list(factors_of(tree)) if kind(tree) == "product" else []
        if len(factors) == 2 and factors[1].word in ("observed", "missing"):
            test = call(b.OBSERVED, self.term(factors[0]))
            return test if factors[1].word == "observed" else call("!", test)
        return self.term(tree)

    def _free(self, *terms: Term) -> list[str]:
        """The indices in these terms that nothing has bound."""
        names, bound = [part for part in b.inside(*terms) if isinstance(part, Name)], _bound_in(*terms)
        plain = (part.name for part in reversed(names) if part.indices is None)
        slots = {slot.name for part in names for slot in part.indices or () if isinstance(slot, Name)}
        free = (
            word for word in plain if word not in self.vocabulary.shapes or word in self.vocabulary.counters & slots
        )
        return [word for word in dict.fromkeys(free) if word not in bound | self.free and "#" not in word]

    def require_bound(self, term: Term) -> None:
        for word in self._free(term):
            if len(word) > 1 and word not in self.vocabulary.counters:
                raise self.unknown(word)
            raise FullcondError(f"`{word}` is an index that nothing sums over, and the node does not have it.")

    def _over(self, is_sum: bool, ranges: dict[str, Term | None], tests: list[Term], body: Term) -> Term:
        """The sum or product of the body over these ranges, where the tests hold."""
        for counter in reversed(ranges):
            if found := self._within_group(counter, ranges[counter], body):
                body, tests, ranges[counter] = found[0], [*tests, found[1]], None
        for counter, span in list(ranges.items()):
            if span is not None and self.vocabulary.unknowns_in(span):  # such as a sum up to a change point
                tests, ranges[counter] = [*tests, compared("in", name(counter), span)], None
        for test in tests:
            body = call("ifelse", test, body, 0 if is_sum else 1)
        if not ranges:
            return call("sum" if is_sum else "prod", body)
        for counter, span in reversed(ranges.items()):
            span = span or self.vocabulary.range_of(counter, body)
            body = call(b.SUM if is_sum else b.PRODUCT, name(counter), span, body)
        return body

    def _within_group(self, counter: str, span: Term | None, body: Term) -> tuple[Term, Term] | None:
        """If the counter is the i of `y_{ij}`, and runs through all of group j: the body with `y_i`, and g_i = j."""
        groups = set[str]()

        def in_one_column(part: Term, row: Term) -> Term | None:
            if not is_call(part, b.IN_GROUP):
                return None
            word, *indices = (text for each in part.arguments for text in names_in(each))
            if len(indices) != 2 or indices.count(counter) != 1:
                return None
            groups.add(indices[indices[0] == counter])
            return name(word, row)

        rest = b.rewritten(body, partial(in_one_column, row=b.term_of(1)))
        if len(groups) != 1 or counter in names_in(rest) or groups & _bound_in(body):
            return None
        group = name(groups.pop())
        labels = self.vocabulary.grouping(group, [self.node])
        if span is not None and not self._is_whole_group(span, group, labels):
            return None
        is_in_group = call("==", name(labels, name(counter)), group)
        return b.rewritten(body, partial(in_one_column, row=name(counter))), is_in_group

    def _is_whole_group(self, span: Term, group: Term, labels: str) -> bool:
        """Whether a range is 1:n_j, with n_j counted or in the data."""
        data = self.vocabulary.graph.data.arrays
        counts = np.unique(data.get(labels, []), return_counts=True)[1]
        sizes: list[Term] = [name(word, group) for word, values in data.items() if np.array_equal(values, counts)]
        return any(span == call(":", 1, size) for size in (*sizes, call("sum", call("==", name(labels), group))))

    def _ranges_and_tests(
        self, spans: _Spans, conditions: list[ParseTree]
    ) -> tuple[dict[str, Term | None], list[Term]]:
        """Read what is written on a sum, once its counters are bound."""
        tests = [self._condition(condition) for condition in conditions]
        return {names_in(self.scope[word])[0]: self._span(*span) for word, span in spans.items()}, tests

    def _count(self, spans: _Spans, conditions: list[ParseTree]) -> Term:
        with self.binding({word: self.counter(word) for word in spans}):
            ranges, tests = self._ranges_and_tests(spans, conditions)
        return self._over(True, ranges or dict.fromkeys(self._free(*tests)), tests, b.term_of(1))

    def _operand(self, factors: deque[Factor]) -> Operand:
        raise NotImplementedError


def compared(sign: str, left: Term, right: Term) -> Term:
    if sign != "in":
        return call(sign, left, right)
    if not is_call(right, ":"):
        raise FullcondError("After `in` write a range, such as 1:n, or give a test, such as g[i] = j.")
    return call("&&", call("<=", right.arguments[0], left), call("<=", left, right.arguments[1]))


def _bound_in(*terms: Term) -> set[str]:
    """The indices of the sums, products and arrays in these terms."""
    calls = (part for part in b.inside(*terms) if isinstance(part, Call))
    return {names_in(part.arguments[0])[0] for part in calls if is_call(part, b.SUM, b.PRODUCT, b.ARRAY)}


def _without_roots(term: Term) -> Term | None:
    if is_call(term, ROOT):
        return call("sqrt", b.rewritten(term.arguments[0], _without_roots))
    return None
