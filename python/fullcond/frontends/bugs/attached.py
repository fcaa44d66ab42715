"""Data and initial values that stand in the model's own file, as they do in a WinBUGS document."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fullcond.errors import ModelError
from fullcond.frontends.bugs.wrapping import closing
from fullcond.frontends.text import Text, blank

MOST_SETS = 100

_COLUMN = r"[A-Za-z][\w.]*\[\s*(?:,[\d,\s]*)?\]"
_START = re.compile(
    rf"(?P<model>\{{)|(?P<list>(?<![\w.])list\s*\()|^[^\S\n]*{_COLUMN}(?:[^\S\n]+{_COLUMN})*[^\S\n]*$", re.MULTILINE
)
_HEADING = re.compile(r"^[^\S\n]*(?:#+[^\S\n]*)?(data|init|start)(?![^\n]*[{~<])[^\n]*$", re.MULTILINE | re.IGNORECASE)
_DATA_ALONE = re.compile(r"\W*data[\W\d]*", re.IGNORECASE)  # a longer line may be about data that are elsewhere


@dataclass(frozen=True)
class Attached:
    """One `list(...)` or rectangular table."""

    text: Text  # with all before it blank, so that its lines keep their numbers
    heading: str | None  # "data" or "init", if a line above it says which it is


def split(document: str) -> tuple[str, list[Attached]]:
    """The model's text alone, and the sets of values around it."""
    text = Text(document, ModelError)
    found, pieces, done = [], [], 0
    for after, start, end in _spans(re.sub(r"#[^\n]*|/\*.*?(?:\*/|\Z)", blank, text.string, flags=re.DOTALL)):
        headings = list(_HEADING.finditer(text.string[after:start]))
        heading = _kind(headings[-1]) if headings else None
        before = text.string[:start]
        padding = "\n" * before.count("\n") + " " * (start - before.rfind("\n") - 1)
        found.append(Attached(Text(padding + text.string[start:end], ModelError), heading))
        first = after + headings[0].start() if headings else start
        pieces += [text.string[done:first], "\n" * text.string.count("\n", first, end)]
        done = end
        if len(found) > MOST_SETS:
            raise text.error(f"The file holds more than the limit of {MOST_SETS} sets of values.", start)
    return ("".join(pieces) + text.string[done:] if found else document), found


def _kind(heading: re.Match[str]) -> str | None:
    if heading[1].lower() != "data":
        return "init"
    return "data" if _DATA_ALONE.fullmatch(heading[0]) else None


def _spans(code: str) -> Iterator[tuple[int, int, int]]:
    """For each set of values outside the model's braces: where the last thing ended, and where it starts and ends."""
    if re.search(r"""["']|nimbleCode|function\s*\(""", code) or "{" not in code:  # an R script, whose lists are code
        return
    after = 0
    while start := _START.search(code, after):
        if start.lastgroup:
            end = closing(code, start.end() - 1)
        else:
            last = re.compile(r"^[^\S\n]*END\b", re.MULTILINE).search(code, start.end())
            end = last.end() if last else len(code)
        if start.lastgroup != "model":
            yield after, start.start(), end
        after = end
