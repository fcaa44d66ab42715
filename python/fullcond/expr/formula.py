"""Building formulas in named, indexed symbols, and rewriting them.

This is the module to import from: it gathers the kinds of node (`nodes`) and their simplification (`tidying`).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from fullcond.expr.nodes import (
    COMPARISONS,
    ONE,
    ZERO,
    Array,
    Call,
    Const,
    Element,
    Expr,
    Index,
    Link,
    Quantity,
    Ref,
    Symbol,
    Total,
    constant,
    is_call,
    number,
)
from fullcond.expr.primitives import computed
from fullcond.expr.simplify import coefficient, factors, simplified_call, simplified_product, simplified_sum, terms
from fullcond.expr.traversal import subformulas

__all__ = [
    "COMPARISONS",
    "ONE",
    "ZERO",
    "Apply",
    "Array",
    "Call",
    "Const",
    "Element",
    "Expr",
    "Function",
    "Index",
    "Link",
    "Quantity",
    "Ref",
    "Symbol",
    "Total",
    "array",
    "at",
    "call",
    "choose",
    "coefficient",
    "elementwise",
    "factors",
    "formula",
    "is_call",
    "number",
    "substitute",
    "terms",
    "total",
    "transform",
    "unfolded",
    "unnested",
]


@dataclass(frozen=True, eq=False)
class Function:
    """A function of whole arrays, or a name for a longer formula.

    One with a `meaning` is only notation: it prints under its name, and is analysed and computed as what it means.
    The others are computed directly, and say what `shape` they give and how `numpy` computes them.
    """

    name: str
    meaning: Callable[..., Quantity] | None = None
    numpy: Callable[..., Quantity] | None = None
    shape: Callable[..., tuple[Expr, ...]] = lambda *arguments: ()

    def __call__(self, *arguments: Quantity) -> Quantity:
        if any(isinstance(argument, Expr) for argument in arguments):
            return Apply.of(self, *map(formula, arguments))
        by_hand = self.numpy or self.meaning
        assert by_hand is not None
        return by_hand(*(np.asarray(argument, float) for argument in arguments))


class Apply(Expr):
    """A `Function` applied to its arguments, which are the parts."""

    head: Function

    @cached_property
    def meaning(self) -> Expr | None:
        return formula(self.head.meaning(*self.parts)) if self.head.meaning else None

    @cached_property
    def shape(self) -> tuple[Expr, ...]:
        return self.head.shape(*self.parts) if self.meaning is None else self.meaning.shape


total = Function("sum", numpy=np.sum)


def formula(value: Quantity) -> Expr:
    """Convert a number or a small array to a formula. A formula is returned as it is."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, (int, float)) or np.ndim(value) == 0:
        return constant(float(value))
    counter = Index("k")
    return array(counter, 1, len(value), choose(counter, [formula(item) for item in value]))


def array(counter: Index, first: Quantity, last: Quantity, body: Quantity) -> Array:
    return Array.of(counter, formula(first), formula(last), formula(body))


def unnested(expr: Expr) -> tuple[list[Array], Expr]:
    """Split an array into its dimensions, outermost first, and the formula for one element."""
    dimensions = []
    while isinstance(expr, Array):
        dimensions.append(expr)
        expr = expr.body
    return dimensions, expr


def choose(selector: Expr, options: list[Expr], first: int = 1) -> Expr:
    """options[selector], counting from `first`, as a balanced tree of `ifelse`."""
    if len(options) == 1:
        return options[0]
    half = len(options) // 2
    early, late = choose(selector, options[:half], first), choose(selector, options[half:], first + half)
    return formula(call("ifelse", call("lt", selector, first + half), early, late))


def at(value: Quantity, *indices: Quantity) -> Quantity:
    """The element, or the row, at indices that count from 1."""
    if not any(isinstance(item, Expr) for item in (value, *indices)):
        return np.asarray(value)[tuple(np.asarray(index, int) - 1 for index in indices)]
    value = formula(value)
    if not indices:
        return value
    if isinstance(value, Array):
        counter = value.head
        index = formula(indices[0] if value.first is ONE else indices[0] + value.first - 1)
        if index.symbols and _ends_a_range(counter, value.body) and not (each := at(value.body, *indices[1:])).shape:
            # The index may be random, and a range may not, so every element is computed and one is kept.
            return total(array(counter, value.first, value.last, call("ifelse", call("eq", counter, index), each, 0)))

        def at_index(node: Expr) -> Expr | None:
            if counter not in node.free:
                return node
            return index if node is counter else None

        return at(transform(value.body, at_index), *indices[1:])
    if len(indices) < len(value.shape):
        counter = Index("l")
        return array(counter, 1, value.shape[len(indices)], at(value, *indices, counter))
    return Element.of(None, value, *map(formula, indices))


def _ends_a_range(counter: Index, body: Expr) -> bool:
    arrays = (node for node in subformulas([body]) if isinstance(node, Array))
    return any(counter in node.first.free | node.last.free for node in arrays)


def unfolded(expr: Expr) -> Expr:
    """The formula with any notation at its top replaced by what it means."""
    if isinstance(expr, Apply) and expr.meaning is not None:
        return unfolded(expr.meaning)
    if isinstance(expr, Element) and (whole := unfolded(expr.parts[0])) is not expr.parts[0]:
        return unfolded(at(whole, *expr.parts[1:]))
    return expr


def transform(expr: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
    """Replace, from the top down, each subformula for which `rule` gives a replacement."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            replacement = rule(node)
            if replacement is None:
                parts = tuple(map(visit, node.parts))
                replacement = node if parts == node.parts else node.rebuilt(parts)
            done[node] = replacement
        return done[node]

    return visit(expr)


def substitute(expr: Expr, replacements: Mapping[Any, Quantity]) -> Expr:
    """Replace indices, or whole subformulas."""
    return transform(expr, lambda node: formula(replacements[node]) if node in replacements else None)


def call(name: str, *arguments: Quantity) -> Quantity:
    """Apply a primitive element by element, and simplify. If no argument is a formula, compute it at once."""
    for argument in arguments:
        if isinstance(argument, Expr):
            break
    else:
        values = [np.asarray(argument, float) for argument in arguments]
        if name not in ("add", "mul"):
            return np.asarray(computed(name, *values))[()]
        with np.errstate(all="ignore"):
            return reduce(np.add if name == "add" else np.multiply, values)[()]
    parts = [formula(argument) for argument in arguments]
    for part in parts:
        if part.shape:
            return elementwise(lambda *scalars: call(name, *scalars), *parts)
    if name == "add":
        return simplified_sum(parts)
    if name == "mul":
        return simplified_product(parts)
    if all(isinstance(part, Const) for part in parts):
        return formula(call(name, *(part.head for part in parts)))
    return simplified_call(name, *parts) or Call.of(name, *parts)


def elementwise(function: Callable[..., Quantity], *parts: Expr) -> Expr:
    """Apply a function of scalars to each element of arrays of one shape. Scalar arguments are repeated."""
    template = next((part for part in parts if part.shape), None)
    if template is None:
        return formula(function(*parts))
    counter = Index(template.head.head if isinstance(template, Array) else "k")
    first, last = (template.first, template.last) if isinstance(template, Array) else (ONE, template.shape[0])
    position = counter if first is ONE else counter - first + 1
    rows = [at(part, position) if part.shape else part for part in parts]
    return array(counter, first, last, elementwise(function, *rows))


Expr.call = staticmethod(call)
