"""Formulas as text, in the model's own symbols and as near to BUGS as they allow."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from enum import IntEnum
from fractions import Fraction

from fullcond.expr.formula import Apply, at, coefficient, factors, formula, unnested
from fullcond.expr.nodes import (
    ONE,
    Array,
    Call,
    Const,
    Element,
    Expr,
    Index,
    Quantity,
    Ref,
    Symbol,
    Total,
    is_call,
    number,
)

_COMPARISONS = {"eq": "==", "lt": "<", "le": "<="}
_OPERATORS = {">", ">=", "!=", "&&", "||"}
_BUGS_NAMES = {"lgamma": "loggam"}
LONGEST_LIST = 6


class Binding(IntEnum):
    """Operator precedence: how tightly a piece of text holds together, which decides where brackets go."""

    COMPARISON = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


Piece = tuple[str, Binding]


def number_text(value: float) -> str:
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return f"{value + 0.0:.0f}" if value == round(value) and abs(value) < 1e15 else f"{value:.6g}"  # no "-0"


def as_ratio(value: float) -> Fraction | None:
    """The number as a fraction, if a book would write it as one: 3/2 and 2/3, but not 0.3 or 7.5."""
    if not math.isfinite(value) or value % 1 == 0:
        return None
    ratio = Fraction(value).limit_denominator(100)
    is_plainer = float(number_text(value)) != value or abs(value) in (0.5, 1.5)
    return ratio if is_plainer and ratio.denominator > 1 and math.isclose(ratio, value, rel_tol=1e-14) else None


def text(expr: Quantity) -> str:
    return Printer().show(expr)


class Printer:
    """Prints formulas in BUGS notation. Indices whose names would clash get primes, but `reserved` keep theirs."""

    def __init__(self, reserved: Iterable[Index] = ()) -> None:
        self.names: dict[Index, str] = {}
        self.bind(dict.fromkeys(reserved))
        self.whole: dict[Index, Array] = {}  # counters of arrays that are being printed whole, as in x[i, ]

    def show(self, expr: Quantity, within: Binding = Binding.COMPARISON) -> str:
        """The text of a formula, in brackets if its precedence is below `within`."""
        shown, binding = self.piece(formula(expr))
        return shown if binding >= within else self.bracketed(shown)

    def bracketed(self, shown: str) -> str:
        return f"({shown})"

    def piece(self, expr: Expr) -> Piece:
        if isinstance(expr, Const):
            return number_text(expr.head), Binding.SUM if expr.head < 0 else Binding.ATOM
        if isinstance(expr, Index):
            return self.names.get(expr, expr.head), Binding.ATOM
        if isinstance(expr, Ref):
            return self.indexed(expr.head.name, expr.parts, expr.head.shape), Binding.ATOM
        if isinstance(expr, Element):
            array, *indices = expr.parts
            if all(index in self.whole for index in indices):
                outer, self.whole = self.whole, {}
                piece = self.piece(array)
                self.whole = outer
                return piece
            return self.indexed(self.show(array, Binding.ATOM), indices, ()), Binding.ATOM
        if isinstance(expr, Array):
            return self.array(expr)
        if isinstance(expr, Total):
            return self.total(expr)
        return self.call(expr) if isinstance(expr, Call) else self.apply(expr)

    def indexed(self, name: str, indices: Iterable[Expr], extents: tuple[int, ...]) -> str:
        slots = self.slots(indices, extents)
        return f"{name}[{','.join(slots)}]" if slots else name

    def slots(self, indices: Iterable[Expr], extents: tuple[int, ...]) -> list[str]:
        """The text of each index. One that runs over a whole dimension is left empty, as in `x[i, ]`."""
        slots = []
        for position, index in enumerate(indices):
            span = self.whole.get(index) if isinstance(index, Index) else None
            if span is None:
                slots.append(self.show(index))
            elif span.first is ONE and extents[position:][:1] == (number(span.last),):
                slots.append("")
            else:
                slots.append(self.span(span))
        return slots

    def call(self, expr: Expr) -> Piece:
        name, parts = expr.head, expr.parts
        if name == "add":
            return self.sum(parts), Binding.SUM
        if name in ("mul", "div"):
            return self.product(expr)
        if name == "pow":
            return self.power(*parts), Binding.POWER
        if name == "xlogy":
            return self.piece(parts[0] * Call.of("log", parts[1]))
        if name in _COMPARISONS:
            return self.infix(_COMPARISONS[name], parts, Binding.COMPARISON)
        return self.function(_BUGS_NAMES.get(name, name), parts), Binding.ATOM

    def apply(self, expr: Expr) -> Piece:
        name, parts = expr.head.name, expr.parts
        if name == "%*%":
            return self.infix(name, parts, Binding.PRODUCT)
        if name in _OPERATORS:
            return self.infix(name, parts, Binding.COMPARISON)
        if name == "sum" and isinstance(parts[0], Array) and not prints_whole(parts[0]):
            return self.over("sum", parts[0]), Binding.ATOM
        return self.function(name, parts), Binding.ATOM

    def infix(self, operator: str, parts: tuple[Expr, ...], binding: Binding) -> Piece:
        return f" {operator} ".join(self.show(part, Binding(binding + 1)) for part in parts), binding

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.show(base, Binding.ATOM)}^{self.show(exponent, Binding.ATOM)}"

    def span(self, array: Array) -> str:
        return f"{self.show(array.first, Binding.ATOM)}:{self.show(array.last, Binding.ATOM)}"

    def function(self, name: str, arguments: Iterable[Expr]) -> str:
        return f"{name}({', '.join(map(self.show, arguments))})"

    def sum(self, terms: tuple[Expr, ...]) -> str:
        leading = next((k for k, term in enumerate(terms) if coefficient(term)[0] > 0), 0)
        shown = self.show(terms[leading], Binding.SUM)
        for term in (*terms[:leading], *terms[leading + 1 :]):
            weight, rest = coefficient(term)
            if weight < 0:  # not printed from `-term`, which would take an array apart again
                shown += f" - {self.show(Call.of('mul', formula(-weight), *factors(rest)), Binding.PRODUCT)}"
            else:
                shown += f" + {self.show(term, Binding.SUM)}"
        return shown

    def product(self, expr: Expr) -> Piece:
        weight, above, below = fraction(expr)
        if weight > 0 and len(above) == 1 and not below:
            return self.piece(above[0])
        shown = " * ".join(self.show(factor, Binding.POWER) for factor in above)
        if below:
            divisor = " * ".join(self.show(factor, Binding.POWER) for factor in below)
            shown += f" / {divisor if len(below) == 1 else self.bracketed(divisor)}"
        return (f"-{shown}", Binding.SUM) if weight < 0 else (shown, Binding.PRODUCT)

    def array(self, expr: Array) -> Piece:
        if prints_whole(expr):
            self.whole[expr.head] = expr
            piece = self.piece(expr.body)
            del self.whole[expr.head]
            return piece
        if (outside := lifted(expr)) is not None:
            return self.piece(outside)
        size = number(expr.shape[0])
        if size is not None and size <= LONGEST_LIST:
            return self.listed([at(expr, position) for position in range(1, int(size) + 1)]), Binding.ATOM
        return self.over("array", expr), Binding.ATOM

    def listed(self, items: list[Expr]) -> str:
        return self.function("rbind" if items and items[0].shape else "c", items)

    def over(self, operation: str, expr: Array) -> str:
        counter = self.bind([expr.head], expr.symbols)
        shown = f"{operation}_{{{counter} in {self.span(expr)}}}({self.show(expr.body)})"
        self.names.pop(expr.head, None)
        return shown

    def total(self, expr: Total) -> Piece:
        operation, link = expr.head
        gate, body = expr.parts
        counters = self.bind(link.summed)
        tests = [self.condition(test) for test in (*link.conditions, *factors(gate)) if test is not ONE]
        piece = self.operator("count" if body is ONE and operation == "sum" else operation, counters, tests, body)
        for counter in link.summed:
            del self.names[counter]
        return piece

    def condition(self, test: Expr) -> str:
        return self.show(test)

    def operator(self, operation: str, counters: str, tests: list[str], body: Expr) -> Piece:
        """A sum, count or the like over the counters that pass the tests, as in `sum_{i: g[i] == j}(y[i])`."""
        scope = ": ".join(filter(None, [counters, ", ".join(tests)]))
        if operation == "count":
            return f"count{{{scope}}}", Binding.ATOM
        summand, binding = self.summand(body)
        return f"{operation}_{scope if scope.isalnum() else f'{{{scope}}}'}{summand}", binding

    def summand(self, body: Expr) -> Piece:
        return f"({self.show(body)})", Binding.ATOM

    def bind(self, counters: Iterable[Index], symbols: Collection[Symbol] = ()) -> str:
        """Give each counter a name that no index or symbol has, and list those names."""
        for counter in counters:
            taken = {*self.names.values(), *(symbol.name for symbol in symbols)}
            name = "l" if counter.head == "k" and "k" in taken else counter.head
            while name in taken:
                name += "'"
            self.names[counter] = name
        return ", ".join(self.names[counter] for counter in counters)


def fraction(expr: Expr) -> tuple[float, list[Expr], list[Expr]]:
    """Split a product into a number that has its sign, the factors of its numerator and those of its denominator."""
    size, rest = coefficient(expr)
    weight = size
    above: list[Expr] = []
    below: list[Expr] = []
    for factor in factors(rest):
        if is_call(factor, "div"):
            inner_weight, inner_above, inner_below = fraction(factor.parts[0])
            weight *= math.copysign(1, inner_weight)
            above += inner_above
            below += [*inner_below, *factors(factor.parts[1])]
        else:
            above.append(factor)
    is_unit_fraction = 0 < abs(size) < 1 and 1 / abs(size) % 1 == 0
    if is_unit_fraction and (abs(size) in (0.5, 0.25) or size != float(number_text(size))):  # x / 3, but 0.1 * x
        below.insert(0, formula(1 / abs(size)))
    else:
        above.insert(0, formula(abs(size)))
    return weight, [factor for factor in above if factor is not ONE] or [ONE], below


def prints_whole(expr: Array) -> bool:
    """Whether an array can be printed with empty indices, as `a[] * x[i, ]` is."""
    arrays, body = unnested(expr)
    counters: list[Expr] = [array.head for array in arrays]

    def plain(node: Expr) -> bool:
        if node.free.isdisjoint(counters):
            return True
        if isinstance(node, Ref | Element):
            return [part for part in node.parts if not part.free.isdisjoint(counters)] == counters
        return not isinstance(node, Index | Array | Apply | Total) and all(map(plain, node.parts))

    return body.free.issuperset(counters) and plain(body)


def lifted(expr: Array) -> Expr | None:
    """Rewrite an array of sums as a sum of arrays, and so on, to print as whole vectors. None if it cannot be."""
    arrays, body = unnested(expr)
    counters = {array.head for array in arrays}

    def spread(part: Expr) -> Expr:
        for array in reversed(arrays):
            part = Array.of(array.head, array.first, array.last, part)
        return part

    varying = [part for part in body.parts if not part.free.isdisjoint(counters)]
    if is_call(body, "add") and len(varying) == len(body.parts) and reads_along(body, counters):
        signed = (Call.of("mul", formula(-1), spread(-p)) if coefficient(p)[0] < 0 else spread(p) for p in body.parts)
        return Call.of("add", *signed)
    if is_call(body, "mul") and 0 < len(varying) < len(body.parts):
        inner = varying[0] if len(varying) == 1 else Call.of("mul", *varying)
        return Call.of("mul", *(part for part in body.parts if part not in varying), spread(inner))
    if isinstance(body, Total) and varying == [body.parts[1]]:
        return Total.of(body.head, body.parts[0], spread(body.parts[1]))
    return None


def reads_along(expr: Expr, counters: set[Index]) -> bool:
    """Whether a formula indexes an array by these counters. If not, it is better printed as a list, like (1, x)."""
    if expr.free.isdisjoint(counters):
        return False
    return isinstance(expr, Ref | Element | Total) or any(reads_along(part, counters) for part in expr.parts)
