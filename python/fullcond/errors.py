"""Errors about a user's model, data or arguments, and the places in a text that they point to."""

from __future__ import annotations

import difflib
import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Place:
    """A stretch of one line of the user's text. Lines and columns count from 1."""

    line: int
    column: int
    width: int
    text: str  # the whole line

    def excerpt(self) -> str:
        """The line, cut to fit a terminal, with carets under the stretch."""
        start = max(0, self.column - 1 - _EXCERPT_WIDTH // 2) if len(self.text) > _EXCERPT_WIDTH else 0
        shown = self.text[start : start + _EXCERPT_WIDTH].replace("\t", " ").rstrip()
        indent = self.column - 1 - start
        carets = "^" * max(1, min(self.width, len(shown) - indent))
        return f"    {shown}\n    {' ' * indent}{carets}"


class FullcondError(Exception):
    """Base of every error about a user's model, data or arguments.

    Args:
        message: What is wrong, and what to do about it.
        place: Where in the user's text, if that is known. The error is then printed with that line.

    Examples:
        >>> import fullcond as fc
        >>> try:
        ...     fc.Model.from_bugs("model { y ~ dnorm(0, 1) // a note }")
        ... except fc.FullcondError as error:
        ...     print(error.place.line, error.message)
        1 `//` does not start a comment in BUGS. Use `#`.
    """

    at_fault = ""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message, self.place = message, place

    def __str__(self) -> str:
        heading = ", ".join(filter(None, [self.at_fault, f"line {self.place.line}" if self.place else ""]))
        text = f"{heading}: {self.message}" if heading else self.message
        return f"{text}\n{self.place.excerpt()}" if self.place else text


class ModelError(FullcondError):
    """The model's text is at fault."""

    at_fault = "In the model"


class DataError(FullcondError):
    """The data are at fault, or do not fit the model."""

    at_fault = "In the data"


class InitError(FullcondError):
    """The initial values are at fault, or none could be found."""

    at_fault = "In the initial values"


@contextmanager
def pointing_at(place: Place) -> Iterator[None]:
    """Make errors that are raised inside the block point at this place, unless they have one already."""
    try:
        yield
    except FullcondError as error:
        error.place = error.place or place
        error.args = (error.message, error.place)
        raise


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {name.lower(): name for name in sorted(known) if name != word}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean `{by_lower_case[nearest[0]]}`?" if nearest else ""


@contextmanager
def within_nesting_limit() -> Iterator[None]:
    """Report a model that is too deep for Python's stack as the user's to mend."""
    try:
        yield
    except RecursionError:
        raise ModelError(
            "Too many definitions rest on one another. Write such a chain as an array and a loop."
        ) from None


@contextmanager
def building() -> Iterator[None]:
    """For building a model or a plan. Nearly every object made then lives on, so the garbage collector is paused."""
    was_collecting = gc.isenabled()
    try:
        if was_collecting:  # otherwise another thread may have paused it, and be just about to start it again
            gc.disable()
        with within_nesting_limit():
            yield
    finally:
        if was_collecting:
            gc.enable()


def reason_for(error: OSError) -> str:
    """The system's words for a failure. Windows locks a file while a program such as Excel has it open."""
    may_be_open = sys.platform == "win32" and isinstance(error, PermissionError)
    hint = " If it is open in another program, close it." if may_be_open else ""
    return f"{str(error.strerror or error).rstrip('.')}.{hint}"
