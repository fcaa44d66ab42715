"""The ways in which a node may enter a child, and the child as a derivation then sees it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from fullcond.conditionals.monomials import cell_powers
from fullcond.distributions import Distribution
from fullcond.expr.formula import (
    ONE,
    ZERO,
    Apply,
    Element,
    Expr,
    Index,
    Quantity,
    Ref,
    Symbol,
    at,
    formula,
    substitute,
    unfolded,
)
from fullcond.expr.functions import absolute, equal, inverse, over, total
from fullcond.expr.linear import NotLinearError, degree, offset, replace_symbol, slope
from fullcond.expr.printing import text
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket import children

_LONGEST_SHOWN = 20  # parts of a formula that a reason quotes


class DeclinedError(Exception):
    """Why a child spoils conjugacy, in words for the user."""


@dataclass(frozen=True)
class Child:
    """A child as a derivation sees it: its value, and its distribution, in one parameter of which the node theta
    stands as offset + slope * theta. By hand, give plain numbers.
    """

    value: Quantity
    distribution: Any = None
    slope: Quantity = 1
    offset: Quantity = 0


@dataclass(frozen=True)
class Pattern:
    """How the node must enter a child: through which parameter, and in what form."""

    parameter: str
    form: str  # in words
    split: Callable[[Expr, children.ChildFactor], tuple[Expr, Expr] | None]  # into (offset, slope)
    or_value: bool = False  # the child's own value may depend on the node, since only their difference counts

    def view(self, child: children.ChildFactor, distribution: Distribution) -> Child:
        """The child as a pair sees it. Raises `DeclinedError` if the node enters it in any other way."""
        unknown, value = child.unknown, child.value
        uses = [name for name, given, _ in distribution.parameters if unknown in formula(given).symbols]
        if other := [name for name in uses if name != self.parameter]:
            both = f"both the {self.parameter} and " if self.parameter in uses else ""
            raise DeclinedError(f"it is in {both}the {other[0]}".replace("_", " "))
        entry = formula(getattr(distribution, self.parameter))
        try:
            if unknown in value.symbols:
                if not self.or_value:
                    raise DeclinedError("the child's own value depends on it")
                entry, value = entry - (value - offset(value, unknown)), offset(value, unknown)
            parts = self.split(entry, child)
        except NotLinearError:
            parts = None
        if parts is None:
            is_short = not entry.shape and len(subformulas([entry])) <= _LONGEST_SHOWN
            aside = f", {text(child.at_target(entry))}," if is_short else ""
            raise DeclinedError(f"the {self.parameter}{aside} is not {self.form}")
        return Child(value, distribution, slope=parts[1], offset=parts[0])


class _SharedCells(Pattern):
    """The node is one cell of the child's own value, and another cell is a total less the node."""

    def view(self, child: children.ChildFactor, distribution: Distribution) -> Child:
        unknown, weights = child.unknown, getattr(distribution, self.parameter)
        cells = [child.resolved(at(child.value, k + 1)) for k in range(child.factor.event[0])]
        moving = [k for k, cell in enumerate(cells) if unknown in cell.symbols]
        is_in_parameters = any(unknown in formula(given).symbols for _, given, _ in distribution.parameters)
        if is_in_parameters or len(moving) != 2 or cells[moving[0]] is not Ref.of(unknown):
            raise DeclinedError("it is not just one of the child's cells")
        both = formula(cells[moving[0]] + cells[moving[1]])
        if unknown in both.symbols:
            raise DeclinedError("no other cell makes up for it")
        return Child(child.value, distribution, tuple(child.resolved(at(weights, k + 1)) for k in moving), both)


def _linear(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr]:
    """For a vector node the slope has one more dimension, last, with an entry for each of the node's elements."""
    unknown = child.unknown

    def coefficients(part: Expr) -> Quantity:
        if not unknown.shape:
            return slope(part, unknown)
        if part.shape:
            return over(part.shape[0], lambda k: coefficients(at(part, k)))
        return over(formula(unknown.shape[0]), lambda m: slope(part, unknown, m), name="l")

    gradient = child.pruned(coefficients(entry))
    return child.pruned(offset(entry, unknown)), gradient


def _scaled(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    """One number times the whole node, element for element."""
    if tuple(entry.shape) != tuple(map(formula, child.unknown.shape)):
        return None
    position, element = [Index("k") for _ in entry.shape], Symbol("element")
    typical = substitute(at(entry, *position), {Ref.of(child.unknown, *position): Ref.of(element)})
    try:
        factor = slope(typical, element)
    except NotLinearError:  # but powers may cancel, as in pow(1 / sqrt(tau), -2)
        return _power(1, entry, child) if child.is_positive and not entry.shape else None
    if child.unknown in typical.symbols or not factor.free.isdisjoint(position):
        return None
    rest = offset(typical, element)
    is_pure = rest is ZERO or (rest.free.isdisjoint(position) and child.vanishes(rest))
    return (ZERO, child.pruned(factor)) if is_pure else None


def _scaled_from_zero(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    return _scaled(entry, child) if child.vanishes(child.distribution.support.lower) else None


def _itself(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    parts = _scaled(entry, child)
    return parts if parts and (parts[1] is ONE or child.vanishes(parts[1] - 1)) else None


def _complement(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    return _itself(1 - entry, child) and (ONE, -ONE)


def _switched(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    parts = _scaled(entry, child)
    return parts if parts and child.is_indicator(parts[1]) else None


def _power(exponent: float, entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    if entry.shape and degree(entry, child.unknown) is None:  # as for a diagonal matrix, defined element by element
        entry = child.resolved(entry)
    if degree(entry, child.unknown) != exponent:
        return None
    return ZERO, child.pruned(replace_symbol(entry, child.unknown, lambda: ONE))


def _weighting(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    """A scalar node times an array, which is the slope."""
    if parts := _power(1, entry, child):  # which may be through an inverse
        return parts
    rest, factor = _linear(entry, child)
    return (ZERO, factor) if child.vanishes(total(absolute(rest))) else None


def _inverted(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    position = (Index("k"), Index("l"))
    typical = unfolded(at(entry, *position))
    if not isinstance(typical, Element) or typical.parts[1:] != position:
        return None
    whole = typical.parts[0]
    is_inverse = isinstance(whole, Apply) and whole.head is inverse and whole.free.isdisjoint(position)
    parts = _scaled(whole.parts[0], child) if is_inverse else None
    return parts and (ZERO, 1 / parts[1])


def _one_element(entry: Expr, child: children.ChildFactor) -> tuple[Expr, Expr] | None:
    """The slope is 1 at that element, and 0 at the others."""
    if not isinstance(entry, Ref) or entry.head is not child.unknown or child.unknown in entry.parts[0].symbols:
        return None
    return ZERO, over(formula(child.unknown.shape[0]), lambda k: equal(entry.parts[0], k))


def linear(parameter: str) -> Pattern:
    """The parameter is `child.offset + child.slope * node`. The child's own value may hold the node too."""
    return Pattern(parameter, "linear in it", _linear, or_value=True)


def affine(parameter: str) -> Pattern:
    """Linear, in a child whose own value must not depend on the node."""
    return Pattern(parameter, "linear in it", _linear)


def scaled(parameter: str) -> Pattern:
    """The parameter is `child.slope * node`."""
    return Pattern(parameter, "a multiple of it", _scaled)


def scaled_from_zero(parameter: str) -> Pattern:
    """The parameter is `child.slope * node`, and the child's lower bound is 0."""
    return Pattern(parameter, "a multiple of it, with 0 as the lower bound", _scaled_from_zero)


def itself(parameter: str) -> Pattern:
    """The parameter is the node."""
    return Pattern(parameter, "the node itself", _itself)


def complement(parameter: str) -> Pattern:
    """The parameter is `1 - node`."""
    return Pattern(parameter, "1 minus it", _complement)


def monomials(parameter: str) -> Pattern:
    """Element k of the parameter is a multiple of `node**child.slope[k] * (1 - node)**child.offset[k]`."""
    return Pattern(parameter, "a list of products of powers of it and of 1 minus it, with a fixed sum", cell_powers)


def shared_cells(parameter: str) -> Pattern:
    """Two cells of the child share `child.offset`, and the first is the node. `child.slope` is their two weights."""
    return _SharedCells(parameter, "free of it, and it is a missing cell of the child", _linear)


def switched(parameter: str) -> Pattern:
    """The parameter is `child.slope * node`, where the slope is 0 or 1."""
    return Pattern(parameter, "the node itself, or that times a 0/1 indicator", _switched)


def divided(parameter: str) -> Pattern:
    """The parameter is `child.slope / node`."""
    return Pattern(parameter, "a multiple of 1 over it", partial(_power, -1))


def divided_twice(parameter: str) -> Pattern:
    """The parameter is `child.slope / node**2`."""
    return Pattern(parameter, "a multiple of 1 over its square", partial(_power, -2))


def weighting(parameter: str) -> Pattern:
    """The parameter is a scalar node times the array `child.slope`."""
    return Pattern(parameter, "a multiple of it", _weighting)


def inverted(parameter: str) -> Pattern:
    """The parameter is `child.slope * inverse(node)`."""
    return Pattern(parameter, "the inverse of a multiple of it", _inverted)


def one_element(parameter: str) -> Pattern:
    """The parameter is the element of a vector node at which `child.slope` is 1."""
    return Pattern(parameter, "one of its elements", _one_element)
