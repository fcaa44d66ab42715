"""What a Stan expression stands for: a type, sizes, and a way to write any one of its elements in BUGS."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fullcond.errors import ModelError, Place
from fullcond.frontends.stan.texts import fill, renamed, simplified, split

RANKS = {"int": 0, "real": 0, "vector": 1, "row_vector": 1, "matrix": 2}


class Size(NamedTuple):
    """A size or the end of a range, as BUGS text and as a number."""

    text: str
    number: int | None  # unless it differs from one pass of a loop to the next

    @staticmethod
    def of(number: int) -> Size:
        return Size(str(number), number)

    @property
    def span(self) -> str:
        """The range of all its indices, such as `1:N`."""
        return fill("1:{:^}", self.text)

    def plus(self, other: Size) -> Size:
        number = None if self.number is None or other.number is None else self.number + other.number
        is_plain = self.text.isdigit() and other.text.isdigit()
        return Size(str(number) if is_plain else fill("{:+} + {:+}", self.text, other.text), number)


@dataclass(frozen=True)
class Loop:
    """A `for` loop of the BUGS text. A guard is an `if` that the data decide: a loop of one pass, or of none."""

    counter: str
    first: Size
    last: Size
    is_guard: bool = False

    def __str__(self) -> str:
        return fill("for ({} in {:^}:{:^})", self.counter, self.first.text, self.last.text)

    @property
    def passes(self) -> int | None:
        first, last = self.first.number, self.last.number
        return None if first is None or last is None else max(0, last - first + 1)

    @property
    def position(self) -> str:
        """The number of the pass, counted from 1, as BUGS text."""
        return self.position_of(self.counter)

    def renamed(self, names: Mapping[str, str]) -> Loop:
        first, last = (Size(renamed(end.text, names), end.number) for end in (self.first, self.last))
        return replace(self, first=first, last=last)

    def position_of(self, counter: str) -> str:
        return simplified(fill("{:+} - {:*} + 1", counter, self.first.text))


@dataclass(frozen=True)
class Vectorised:
    """A distribution with its arguments. Those with one more dimension than it needs run along the `plate`."""

    name: str
    variate: Value | None
    plate: tuple[Size, ...]
    event: tuple[Size, ...]
    fill: Callable[[str, Sequence[str]], str]  # a template of the density's, at a place in the plate
    place: Place | None


class Interval(NamedTuple):
    """The values of a distribution above `lower` and up to `upper`."""

    distribution: str  # as BUGS text
    lower: Value | None
    upper: Value | None


@dataclass(frozen=True)
class Term:
    """A part of a sum: `total`, added over the passes of the loops. If it is a log density, `density` says whose."""

    total: str
    density: Vectorised | None = None
    loops: tuple[Loop, ...] = ()
    probability_of: Interval | None = None  # if the term is the log of that
    truncates_to: Interval | None = None  # if it is minus the log of that


@dataclass(frozen=True)
class Value:
    """A Stan value, whose `at` writes one element in BUGS.

    `at` takes an index for each size, array sizes first. Up to `slices` of them may be blank, for a whole slice.
    """

    kind: str
    sizes: tuple[Size, ...]
    at: Callable[[Sequence[str]], str]
    slices: int = 0
    known: Any = None  # its numbers, if they are at hand
    is_listed: bool = False  # as `[a, b]` is, whose elements are best written one by one
    is_definite: bool = False  # a positive definite matrix, by its declaration or its form
    terms: tuple[Term, ...] = ()  # of a sum that may be added to `target`
    flattened: Value | None = None  # the matrix whose elements this vector lists

    @property
    def addends(self) -> tuple[Term, ...]:
        return self.terms or (Term(self.text),)

    @property
    def interval(self) -> Interval | None:
        """The interval whose log probability this is."""
        return self.terms[0].probability_of if len(self.terms) == 1 and not self.terms[0].loops else None

    @property
    def text(self) -> str:
        if self.sizes:
            raise ModelError(f"One number is needed here, not {self}.")
        return self.at(())

    @property
    def array_rank(self) -> int:
        return len(self.sizes) - RANKS[self.kind]

    @property
    def size(self) -> Size:
        """This int as a size, an index or the end of a range."""
        if self.kind != "int" or self.sizes:
            raise ModelError(f"A size, an index or the end of a range must be an int, not {self}.")
        return Size(self.text, None if self.known is None else int(self.known))

    def __str__(self) -> str:
        sizes = [size.text if size.number is None else str(size.number) for size in self.sizes]
        outer, inner = ", ".join(sizes[: self.array_rank]), ", ".join(sizes[self.array_rank :])
        element = f"{self.kind}[{inner}]" if inner else self.kind
        return f"`array[{outer}] {element}`" if outer else f"`{element}`"


def scalar(text: str, kind: str = "real", known: Any = None) -> Value:
    return Value(kind, (), lambda _: text, known=known)


def whole_number(size: Size) -> Value:
    return scalar(size.text, "int", size.number)


def stored(name: str, kind: str, sizes: tuple[Size, ...], leading: Sequence[str] = ()) -> Value:
    """A BUGS array. One that is made inside loops has their counters as its first indices."""

    def at(indices: Sequence[str]) -> str:
        slots = [index or (size.span if leading else "") for index, size in zip(indices, sizes, strict=True)]
        return f"{name}[{', '.join([*leading, *slots])}]" if leading or slots else name

    return Value(kind, sizes, at, slices=len(sizes))


def filled_with(text: str, kind: str, sizes: tuple[Size, ...]) -> Value:
    return Value(kind, sizes, lambda _: text)


def require_assignable(target: Value, value: Value) -> None:
    require_same(target.sizes, value.sizes, target, value)
    if target.kind != value.kind and (target.kind, value.kind) != ("real", "int"):
        raise ModelError(f"A value of type {value} cannot be assigned to {target}.")


def require_same(first: Sequence[Size], second: Sequence[Size], *values: Value) -> None:
    """Refuse two lists of sizes that differ. The values are named in the message."""
    pairs = zip(first, second, strict=False)
    if len(first) != len(second) or any(None not in (a.number, b.number) and a.number != b.number for a, b in pairs):
        raise ModelError(f"These do not fit together: {' and '.join(map(str, values))}.")


def elementwise(template: str, *operands: Value, keeps_int: bool = False) -> Value:
    """Apply a template to each element. Single numbers are repeated; the other operands must be alike."""
    widest = max(operands, key=lambda operand: len(operand.sizes))
    for operand in (operand for operand in operands if operand.sizes):
        require_same(operand.sizes, widest.sizes if RANKS[operand.kind] == RANKS[widest.kind] else (), *operands)
    kind = widest.kind
    if kind == "int" and not (keeps_int and all(operand.kind == "int" for operand in operands)):
        kind = "real"

    def at(indices: Sequence[str]) -> str:
        return fill(template, *(operand.at(indices[: len(operand.sizes)]) for operand in operands))

    return Value(kind, widest.sizes, at)


def transposed(value: Value) -> Value:
    if value.array_rank or not value.sizes:
        raise ModelError(f"Only a vector or a matrix can be transposed, not {value}.")
    if value.kind != "matrix":
        return replace(value, kind="vector" if value.kind == "row_vector" else "row_vector")
    return Value("matrix", value.sizes[::-1], lambda indices: value.at(indices[::-1]), min(value.slices, 1))


@dataclass(frozen=True)
class Range:
    """A subscript `first:last`, either end of which may be left out."""

    first: Size | None = None
    last: Size | None = None


def subscripted(value: Value, subscripts: Sequence[Value | Range]) -> Value:
    """`value[subscripts]`. A single index removes a dimension; a range or an array of indices keeps it."""
    if len(subscripts) > len(value.sizes):
        raise ModelError(f"{len(subscripts)} indices are too many for {value}.")
    subscripts = [*subscripts, *[Range()] * (len(value.sizes) - len(subscripts))]
    axes = [indices_of(subscript, size) for subscript, size in zip(subscripts, value.sizes, strict=True)]
    is_kept = tuple(bool(axis.sizes) for axis in axes[value.array_rank :])
    kind = value.kind if all(is_kept) else "vector" if is_kept[0] else "row_vector" if any(is_kept) else "real"

    def at(indices: Sequence[str]) -> str:
        rest = iter(indices)
        return value.at([axis.at([next(rest) for _ in axis.sizes]) for axis in axes])

    is_known = value.known is not None and all(axis.known is not None and not axis.sizes for axis in axes)
    known = np.asarray(value.known)[tuple(int(axis.known) - 1 for axis in axes)] if is_known else None
    slices = value.slices if all(axis.slices for axis in axes if axis.sizes) else 0
    is_definite = value.is_definite and all(subscript == Range() for subscript in subscripts[value.array_rank :])
    return Value(kind, tuple(size for axis in axes for size in axis.sizes), at, slices, known, is_definite=is_definite)


def indices_of(subscript: Value | Range, size: Size) -> Value:
    """The indices that a subscript stands for."""
    if isinstance(subscript, Value):
        if subscript.kind != "int" or len(subscript.sizes) > 1:
            raise ModelError(f"An index must be an int or an array of them, not {subscript}.")
        if subscript.known is not None and size.number is not None:
            for index in np.extract((subscript.known < 1) | (subscript.known > size.number), subscript.known):
                raise ModelError(
                    f"The index `{subscript.at([''] * len(subscript.sizes))}` is {index:g} in one place, "
                    f"but it must be from 1 to {size.number}."
                )
        return replace(subscript, slices=0)
    first, last = subscript.first or Size.of(1), subscript.last or size
    run = Loop("", first, last)
    count = Size(run.position_of(last.text), run.passes)
    every = "" if subscript == Range() else fill("{:^}:{:^}", first.text, last.text)

    def at(indices: Sequence[str]) -> str:
        if not indices[0] or indices[0] == count.span:
            return every or indices[0]
        ends = [simplified(fill("{:+} + {:+} - 1", end, first.text)) for end in split(indices[0], ":")]
        return fill("{:^}:{:^}", *ends) if len(ends) == 2 else ends[0]

    return Value("int", (count,), at, slices=1)
