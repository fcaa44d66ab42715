"""Arithmetic beside a colon. JAGS reads `1:a + b` as `(1:a) + b`, and WinBUGS reads it as `1:(a + b)`.

This finds such ranges in a model's text and writes in the brackets for either reading. `graph.ranges` chooses.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fullcond.errors import ModelError, Place
from fullcond.frontends.bugs.dialect import Dialect, as_index
from fullcond.frontends.bugs.grammar import NUMBER, parse_term
from fullcond.frontends.bugs.wrapping import model_code
from fullcond.frontends.text import Text

# Brackets, commas and colons. An opening bracket comes with the name of its function, or with its loop's `for (i in`.
_PUNCTUATION = re.compile(r"(?<![\w.])(?:(?P<loop>for\s*\(\s*[\w.]+\s+in(?![\w.]))|(?P<call>[\w.]+\s*\())|[(\[\]),:]")
_TOKEN = re.compile(rf"{NUMBER}|[\w.]+|\*\*|%.?%|\S")
_ARITHMETIC = ("+", "-", "*", "/")


@dataclass(frozen=True)
class AmbiguousRange:
    """A range in the text of a model that JAGS and WinBUGS read differently."""

    place: Place
    written: str
    is_index: bool  # and not the range of a loop
    starts_before_one: bool  # as JAGS reads it, as in `1:n - 1`
    has_offset_first: bool  # as in `k + 1:n`, where JAGS's reading is an idiom; nobody writes `2:n - 1` to start at 1
    start: int  # in the text
    brackets: dict[Dialect, list[tuple[int, str]]]  # what each reading inserts, and where

    @property
    def is_index_before_one(self) -> bool:
        """Whether it is an index like `x[1:n - 1]`, for which JAGS's reading can never work."""
        return self.is_index and self.starts_before_one

    @property
    def text(self) -> str:
        """The range as it was written, on one line."""
        return " ".join(self.written.split())

    @property
    def request_for_brackets(self) -> str:
        winbugs, jags = self.spelled(Dialect.WINBUGS), self.spelled(Dialect.JAGS)
        return f"has two readings, so add brackets: `{winbugs}` for WinBUGS's, or `{jags}` for that of JAGS and R."

    def spelled(self, dialect: Dialect) -> str:
        """The range with the brackets that force this dialect's reading."""
        brackets = ((position - self.start, bracket) for position, bracket in self.brackets[dialect])
        return " ".join(inserted(self.written, brackets).split())


def ambiguous_ranges(code: str) -> list[AmbiguousRange]:
    """Find the ambiguous ranges in valid BUGS text. Only indices and loops count, as WinBUGS has no other ranges."""
    text = Text(code, ModelError)
    plain = model_code(text)
    found = (_if_ambiguous(text, plain, *where) for where in _ranges(plain))
    return sorted(filter(None, found), key=lambda each: each.start)


def with_brackets(code: str, ranges: Iterable[AmbiguousRange], dialect: Dialect) -> str:
    """The text, with these ranges spelled so that both programs would read them as this one does."""
    meant = (each for each in ranges if dialect is Dialect.WINBUGS or not each.is_index_before_one)
    return inserted(Text(code, ModelError).string, (pair for each in meant for pair in each.brackets[dialect])) + "\n"


def inserted(string: str, insertions: Iterable[tuple[int, str]]) -> str:
    """The string with each (position, text) inserted."""
    pieces: list[str] = []
    done = 0
    for position, new in sorted(insertions):
        pieces += [string[done:position], new]
        done = position
    return "".join(pieces) + string[done:]


@dataclass
class _Slot:
    """The text between two brackets or commas, and the positions of its colons."""

    kind: str  # "loop", "index" or "call"
    start: int
    colons: list[int] = field(default_factory=list)


def _ranges(code: str) -> Iterator[tuple[int, int, int, bool]]:
    """For each range: where its slot starts, its colon, where the slot ends, and whether it is an index."""
    stack = [_Slot("call", 0)]
    for mark in _PUNCTUATION.finditer(code):
        slot = stack[-1]
        if mark[0] == ":":
            slot.colons.append(mark.start())
        elif mark[0] in (",", ")", "]"):
            if len(slot.colons) == 1 and slot.kind != "call":
                yield slot.start, slot.colons[0], mark.start(), slot.kind == "index"
            stack.pop()
            if mark[0] == ",":
                stack.append(_Slot(slot.kind, mark.end()))
        else:
            stack.append(_Slot(mark.lastgroup or ("index" if mark[0] == "[" else slot.kind), mark.end()))


def _if_ambiguous(text: Text, code: str, start: int, colon: int, end: int, is_index: bool) -> AmbiguousRange | None:
    """The range from `start` to `end`, or None if there is no arithmetic beside its colon."""
    before, after = _operands(code, start, colon), _operands(code, colon + 1, end)
    if len(before) == len(after) == 1:
        return None

    def around(first: tuple[int, int], last: tuple[int, int]) -> list[tuple[int, str]]:
        return [(first[0], "("), (last[1], ")")]

    brackets = {
        Dialect.JAGS: around(before[-1], after[0]),
        Dialect.WINBUGS: [pair for side in (before, after) if side[1:] for pair in around(side[0], side[-1])],
    }
    start, end = before[0][0], after[-1][1]
    term = parse_term(code[start:end])
    return AmbiguousRange(
        place=text.place(start, end),
        written=code[start:end],
        is_index=is_index,
        starts_before_one=as_index(term) is not term,
        has_offset_first=len(before) > 1,
        start=start,
        brackets=brackets,
    )


def _operands(code: str, start: int, end: int) -> list[tuple[int, int]]:
    """The (start, end) of each operand of `+`, `-`, `*` and `/` in an expression. A sign belongs to its operand."""
    operands: list[tuple[int, int]] = []
    depth = 0
    follows_value, is_new = False, True
    for token in _TOKEN.finditer(code, start, end):
        if not depth and follows_value and token[0] in _ARITHMETIC:
            follows_value, is_new = False, True
            continue
        operands.append((token.start() if is_new else operands.pop()[0], token.end()))
        depth += {"(": 1, "[": 1, ")": -1, "]": -1}.get(token[0], 0)
        follows_value = token[0][-1].isalnum() or token[0][-1] in "._)]"
        is_new = False
    return operands
