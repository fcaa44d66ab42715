"""The statements that every front end produces. They record what was written; `graph` gives it a meaning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fullcond.errors import Place


@dataclass(frozen=True)
class Number:
    """A numeric constant."""

    value: float
    place: Place


@dataclass(frozen=True)
class Name:
    """A name with its indices. `x` has `indices=None`; in `x[i, ]` the empty slot is None."""

    name: str
    indices: tuple[Term | None, ...] | None
    place: Place


@dataclass(frozen=True)
class Call:
    """A function, or an operator under its own spelling: + * / ^ : %*% < <= > >= == != ! && ||.

    `-` is negation only. A sum is one flat `+`, so `a - b + c` is `+(a, -(b), c)` and long sums do not nest.
    """

    function: str
    arguments: tuple[Term, ...]
    place: Place
    names: tuple[str | None, ...] = ()  # of the arguments, if any has one: (None, "sd")


Term: TypeAlias = Number | Name | Call

# Functions that no text can name.
SUBSET = "%subset"  # (array, *indices), written `(A %*% x)[i, 1]`
BLANK = "%blank"  # (): an empty slot in that
EACH = "%each"  # (counter, range, term): the vector of the term's values
PICK = "%pick"  # (position, *numbers): one of the numbers


def parts_of(term: Term) -> tuple[Term | None, ...]:
    """The arguments of a call, or the indices of a name."""
    if isinstance(term, Name):
        return term.indices or ()
    return term.arguments if isinstance(term, Call) else ()


def terms_in(*roots: Term | None) -> Iterator[Term]:
    """The terms, and all those inside them."""
    stack = list(roots)
    while stack:
        if (term := stack.pop()) is not None:
            yield term
            stack += parts_of(term)


@dataclass(frozen=True)
class Bounds:
    """`T(lower, upper)` truncates; `I(,)` and `C(,)` censor."""

    kind: Literal["T", "I", "C"]
    lower: Term | None
    upper: Term | None
    place: Place


@dataclass(frozen=True)
class Stochastic:
    """`target ~ distribution`."""

    target: Name
    distribution: Call
    bounds: Bounds | None


@dataclass(frozen=True)
class Assignment:
    """`target <- value`. A link on the left has been moved across: `log(m) <- e` is `m <- exp(e)`."""

    target: Name
    value: Term


@dataclass(frozen=True)
class Loop:
    """`for (counter in values) { body }`."""

    counter: Name
    values: Term
    body: tuple[Statement, ...]


Statement: TypeAlias = Stochastic | Assignment | Loop


def sides_of(statement: Stochastic | Assignment) -> tuple[Term | None, ...]:
    """A statement's left side, its right side, and any bounds."""
    if isinstance(statement, Assignment):
        return statement.target, statement.value
    bounds = (statement.bounds.lower, statement.bounds.upper) if statement.bounds else ()
    return statement.target, statement.distribution, *bounds


@dataclass(frozen=True)
class Source:
    """A whole model file. In `declarations`, from `var a, b[N]`, a name's indices are its extents."""

    declarations: tuple[Name, ...]
    data: tuple[Statement, ...]
    model: tuple[Statement, ...]
