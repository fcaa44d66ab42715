"""Loop rerolling: many statements, or terms of a sum, that differ only in their numbers are rewritten as one loop.

A program that writes models may give `b[1] ~ dnorm(0, 1)`, `b[2] ~ dnorm(0, 4)` and so on, for thousands of lines.
All later work grows with the number of statements and hardly with their rows, so such a run becomes one statement.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from fullcond.errors import Place
from fullcond.frontends.syntax import (
    EACH,
    PICK,
    Assignment,
    Call,
    Loop,
    Name,
    Number,
    Statement,
    Stochastic,
    Term,
    parts_of,
    sides_of,
    terms_in,
)

_Item = TypeVar("_Item")

_MANY = 40  # more than anyone types, so a model written by hand is always explained in its own lines
_MUST_AGREE = {":": (0, 1), "^": (1,), "pow": (1,)}  # arguments that decide shapes and conjugacy


def rolled(block: Sequence[Statement]) -> tuple[Statement, ...]:
    """The same model, in fewer statements."""
    return _Roller({term.name for term in terms_in(*_terms_of(block)) if isinstance(term, Name)}).block(block)


def _terms_of(block: Sequence[Statement]) -> Iterator[Term | None]:
    for statement in block:
        if isinstance(statement, Loop):
            yield from (statement.counter, statement.values, *_terms_of(statement.body))
        else:
            yield from sides_of(statement)


def _with_sides(statement: Stochastic | Assignment, sides: Sequence[Term | None]) -> Statement:
    target, right, *limits = sides
    assert isinstance(target, Name)
    assert right is not None
    if isinstance(statement, Assignment):
        return Assignment(target, right)
    assert isinstance(right, Call)
    return Stochastic(target, right, statement.bounds and replace(statement.bounds, lower=limits[0], upper=limits[1]))


def _with_parts(term: Name | Call, parts: Sequence[Term | None]) -> Term:
    if isinstance(term, Call):
        return replace(term, arguments=tuple(filter(None, parts)))
    return replace(term, indices=term.indices and tuple(parts))


def _number(term: Term | None) -> float | None:
    match term:
        case Number(value):
            return value
        case Call("-", (Number(value),)):
            return -value
    return None


def _pattern(term: Term | None, exact: bool = False) -> Hashable:
    """A key that is equal for terms that differ only in their numbers. If `exact`, those must be equal too."""
    if term is None or isinstance(term, Number) or _number(term) is not None:
        return term and ("number", _number(term) if exact else None)
    if isinstance(term, Name):
        return term.name, term.indices is None, *map(_pattern, parts_of(term))
    fixed = _MUST_AGREE.get(term.function, ())
    return term.function, term.names, *(_pattern(part, exact or k in fixed) for k, part in enumerate(term.arguments))


def _grouped(items: Sequence[_Item], pattern: Callable[[_Item], Hashable]) -> Iterator[list[_Item]]:
    """Group the items that share a pattern with many others, at the place of the first. The rest stay alone."""
    patterns = list(map(pattern, items))
    alike: dict[Hashable, list[_Item]] = {}
    for key, item in zip(patterns, items, strict=True):
        alike.setdefault(key, []).append(item)
    for key, item in zip(patterns, items, strict=True):
        if key is None or len(alike[key]) < _MANY:
            yield [item]
        elif alike[key][0] is item:
            yield alike[key]


class _Roller:
    """Rerolls statements and sums, with loop counters whose names are not `taken`."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken

    def block(self, block: Sequence[Statement]) -> tuple[Statement, ...]:
        def pattern(statement: Statement) -> Hashable:
            if len(block) < _MANY or isinstance(statement, Loop) or not statement.target.indices:
                return None
            bounds = isinstance(statement, Stochastic) and statement.bounds
            return isinstance(statement, Stochastic), bounds and bounds.kind, *map(_pattern, sides_of(statement))

        return tuple(map(self._statement, _grouped(block, pattern)))

    def _statement(self, run: list[Statement]) -> Statement:
        first = run[0]
        if isinstance(first, Loop):
            return replace(first, body=self.block(first.body))
        if len(run) == 1:
            return _with_sides(first, list(map(self._term, sides_of(first))))
        sides = list(zip(*(sides_of(each) for each in run if not isinstance(each, Loop)), strict=True))
        loop = _RolledLoop(self._counter("i", first.target.place), len(run))
        merged = _with_sides(first, [self._term(loop.merged(terms)) for terms in sides])
        return Loop(loop.counter, loop.values, (merged,))

    def _term(self, term: Term | None) -> Term | None:
        if term is None or isinstance(term, Number):
            return term
        parts = parts_of(term)
        if isinstance(term, Call) and term.function == "+" and len(parts) >= _MANY:
            return _with_parts(term, [self._sum(run, term.place) for run in _grouped(parts, _pattern)])
        return _with_parts(term, list(map(self._term, parts))) if parts else term

    def _sum(self, run: list[Term | None], place: Place) -> Term | None:
        if len(run) == 1:
            return self._term(run[0])
        loop = _RolledLoop(self._counter("k", place), len(run))
        summand = loop.merged(run)
        assert summand is not None
        return Call("sum", (Call(EACH, (loop.counter, loop.values, summand), place),), place)

    def _counter(self, letter: str, place: Place) -> Name:
        names = (f"{letter}{number or ''}" for number in count())
        return Name(next(name for name in names if name not in self.taken), None, place)


class _RolledLoop:
    """A loop with a turn for each of `size` items. Its start is set by the first numbers that differ among them."""

    def __init__(self, counter: Name, size: int) -> None:
        self.counter, self.size = counter, size
        self.place = counter.place
        self._start: float | None = None

    @property
    def values(self) -> Term:
        start = 1 if self._start is None else self._start
        return Call(":", (Number(start, self.place), Number(start + self.size - 1, self.place)), self.place)

    def merged(self, terms: Sequence[Term | None]) -> Term | None:
        """One term, written with the counter, that equals each of these in its turn."""
        first = terms[0]
        numbers = [number for number in map(_number, terms) if number is not None]
        if first is None or len(set(numbers)) == 1:
            return first
        if not numbers and not isinstance(first, Number):
            columns = zip(*(parts_of(term) for term in terms if isinstance(term, Name | Call)), strict=True)
            return _with_parts(first, list(map(self.merged, columns)))
        counts_up = numbers[0] % 1 == 0 and numbers == [numbers[0] + k for k in range(self.size)]
        lowest = numbers[0] if counts_up else 1
        if self._start is None:
            self._start = lowest
        counted = Call("+", (self.counter, Number(lowest - self._start, self.place)), self.place)
        return counted if counts_up else Call(PICK, (counted, *(Number(n, self.place) for n in numbers)), self.place)
