"""What a hand-derived conjugate pair consists of: a prior, a likelihood, the way in, and the child's contribution."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from fullcond.conditionals.terms import Terms
from fullcond.distributions import Distribution
from fullcond.expr.formula import ONE, ZERO, Expr, Index, Quantity, Ref, Symbol, at, formula, substitute
from fullcond.expr.functions import over
from fullcond.expr.linear import NotLinearError, offset, slope
from fullcond.expr.printing import text
from fullcond.graph import children

PAIRS: list[type[Conjugacy]] = []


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
class Way:
    """How the node must enter a child: through which parameter, and in what form."""

    parameter: str
    form: str  # in words
    split: Callable[[Expr, children.Child], tuple[Expr, Expr] | None]  # into (offset, slope)
    or_value: bool = False  # the child's own value may depend on the node, since only their difference counts

    def view(self, child: children.Child, distribution: Distribution) -> Child:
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
            raise DeclinedError(f"the {self.parameter}, {text(child.at_target(entry))}, is not {self.form}")
        return Child(value, distribution, slope=parts[1], offset=parts[0])


def _linear(entry: Expr, child: children.Child) -> tuple[Expr, Expr]:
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


def _scaled(entry: Expr, child: children.Child) -> tuple[Expr, Expr] | None:
    """One number times the whole node, element for element."""
    if tuple(entry.shape) != tuple(map(formula, child.unknown.shape)):
        return None
    position, element = [Index("k") for _ in entry.shape], Symbol("element")
    typical = substitute(at(entry, *position), {Ref.of(child.unknown, *position): Ref.of(element)})
    factor = slope(typical, element)
    if child.unknown in typical.symbols or not factor.free.isdisjoint(position):
        return None
    rest = offset(typical, element)
    is_pure = rest is ZERO or (rest.free.isdisjoint(position) and child.vanishes(rest))
    return (ZERO, child.pruned(factor)) if is_pure else None


def _itself(entry: Expr, child: children.Child) -> tuple[Expr, Expr] | None:
    parts = _scaled(entry, child)
    return parts if parts and (parts[1] is ONE or child.vanishes(parts[1] - 1)) else None


def linear(parameter: str) -> Way:
    return Way(parameter, "linear in it", _linear, or_value=True)


def scaled(parameter: str) -> Way:
    return Way(parameter, "a multiple of it", _scaled)


def itself(parameter: str) -> Way:
    return Way(parameter, "the node itself", _itself)


class Conjugacy:
    """Subclass this to add a pair. It is then recognised, printed and run by both engines like any other."""

    prior: ClassVar[type[Distribution]]
    likelihood: ClassVar[type[Distribution]]
    through: ClassVar[Way]

    def __init_subclass__(cls) -> None:
        PAIRS.append(cls)

    def contribution(self, child: Child) -> Terms:
        """What one child adds to the prior's terms."""
        raise NotImplementedError


def forms(distribution: Distribution | None) -> Iterator[Distribution]:
    """A distribution, and then the same one in ever wider families."""
    while distribution is not None:
        yield distribution
        distribution = distribution.general_form


def match(prior: type[Distribution], child: children.Child) -> tuple[Conjugacy, Child]:
    """The pair that covers this child, and the child as that pair sees it."""
    refusal = DeclinedError(f"a {prior.family} prior is not conjugate to a {child.distribution.family} child")
    for distribution in forms(child.distribution):
        for pair in PAIRS:
            if pair.prior is prior and pair.likelihood is type(distribution):
                try:
                    return pair(), pair.through.view(child, distribution)
                except DeclinedError as error:
                    refusal = error
    raise refusal
