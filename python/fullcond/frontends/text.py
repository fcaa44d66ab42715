"""A user's text, model or data: reading it, pointing into it, and checking its characters and brackets."""

from __future__ import annotations

import codecs
import re
import unicodedata
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from fullcond.errors import FullcondError, Place

MAX_NESTING = 60  # keeps every recursive walk far from Python's limit; real models stay under 15

_CLOSER = {"(": ")", "[": "]", "{": "}"}

# What slides, PDFs and word processors put in place of the keyboard's characters.
_LOOK_ALIKES = {
    "-": "\u00ad\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    '"': "\u201c\u201d\u201e\u00ab\u00bb",
    "'": "\u2018\u2019\u00b4",
    "~": "\u02dc\u0303\u223c\u223d\u2248",
    "*": "\u00b7\u00d7\u2217\u22c5",
    "/": "\u00f7\u2044\u2215",
    "^": "\u02c6\u2227",
    "^2": "\u00b2",
    "<-": "\u2190\u27f5",
    "<=": "\u2264",
    ">=": "\u2265",
    "!=": "\u2260",
}


def read_bytes(path: Path, limit: int, error: type[FullcondError]) -> bytes:
    """The contents of a file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            contents = file.read(limit + 1)
    except (OSError, ValueError) as failure:
        reason = getattr(failure, "strerror", failure)
        raise error(f"Cannot read `{str(path)[:200]}`: {reason}. Check the file's name and folder.") from None
    if len(contents) > limit:
        raise error(f"`{path}` is larger than the limit of {limit:,} bytes.")
    return contents


def decode(contents: bytes) -> str:
    """UTF-8 text, or else Windows-1252, in which Excel saves a CSV file in western Europe and the Americas."""
    try:
        return contents.decode("utf-8-sig")
    except UnicodeDecodeError:
        return contents.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="backslashreplace")


def blank(match: re.Match[str]) -> str:
    """Spaces in place of a match, so that what follows it keeps its position."""
    return " " * len(match[0])


class Text:
    """Turns positions in `string`, or in a copy with parts blanked out, into errors that point at them."""

    def __init__(self, string: str, error_type: type[FullcondError]) -> None:
        self.string, self.error_type = "\n".join(string.splitlines()), error_type

    @cached_property
    def lines(self) -> list[str]:
        return self.string.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines[:-1])]

    def place(self, start: int, end: int) -> Place:
        """The line and columns of the characters from `start` to `end`."""
        row = bisect_right(self._starts, start) - 1
        line, offset = self.lines[row], start - self._starts[row]
        return Place(row + 1, offset + 1, max(1, min(end - start, len(line) - offset)), line)

    def error(self, message: str, start: int, end: int = 0) -> FullcondError:
        return self.error_type(message, self.place(start, end))

    def check_characters(self, code: str) -> None:
        """Refuse characters that are not ASCII. The error names them, since they may look just like the right ones."""
        if stray := re.search(r"\\x[0-9a-f]{2}|\x00", code):
            raise self.error("This is not plain UTF-8 text. Save the file as UTF-8, or retype this.", *stray.span())
        if stray := re.search(r"[^!-~\s]", code):
            character = stray[0]
            name = unicodedata.name(character, "control character").lower()
            meant = next((key for key, alikes in _LOOK_ALIKES.items() if character in alikes), None)
            remedy = "Outside comments, use only the letters a to z, digits and the keyboard's punctuation."
            if meant:
                remedy = f"Slides and word processors put it in place of `{meant}`: type that instead, everywhere."
            shown = character if character.isprintable() else "?"
            raise self.error(f"`{shown}` ({name}, U+{ord(character):04X}) cannot be read. {remedy}", stray.start())

    def check_brackets(self, code: str) -> None:
        """Refuse brackets that nest too deeply or do not pair up."""
        openers: list[int] = []
        for match in re.finditer(r"[()\[\]{}]", code):
            bracket, at = match[0], match.start()
            if bracket in _CLOSER:
                openers.append(at)
                if len(openers) > MAX_NESTING:
                    raise self.error(f"Brackets are nested here past the limit of {MAX_NESTING} levels.", at)
            elif openers and _CLOSER[code[openers[-1]]] == bracket:
                openers.pop()
            elif not openers or code[openers[-1]] == "{":
                raise self.error(f"This `{bracket}` closes nothing. Remove it, or add the bracket that it ends.", at)
            else:
                raise self._unclosed(code, openers[-1], f"the `{bracket}` on line {self.place(at, at).line}")
        if openers:
            raise self._unclosed(code, openers[-1], "the end")

    def _unclosed(self, code: str, at: int, before: str) -> FullcondError:
        opener = code[at]
        remedy = f"Add a `{_CLOSER[opener]}` for it, or for a `{opener}` inside it."
        return self.error(f"This `{opener}` is not closed before {before}. {remedy}", at)
