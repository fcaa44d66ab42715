"""BUGS text that was written from a program in another language, and remembers where each line came from."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fullcond.errors import ModelError, Place
from fullcond.frontends.text import Text

_NAME = re.compile(r"\b[A-Za-z]\w*")


class Translation(str):
    """Generated BUGS text. `origins` gives, for each line, the user's statement that it stands for, if any."""

    origins: tuple[Place | None, ...]

    @classmethod
    def of(cls, lines: Sequence[tuple[str, Place | None]]) -> Translation:
        text = cls("\n".join(line for line, _ in lines) + "\n")
        text.origins = tuple(origin for _, origin in lines)
        return text

    def located(self) -> Text:
        """This text, with errors that point into the original program."""
        return _Redirected(self)


class _Redirected(Text):
    """A text whose places are those of the program that it was translated from."""

    def __init__(self, translation: Translation) -> None:
        super().__init__(translation, ModelError)
        self.origins = translation.origins
        self._names: dict[Place, dict[str, int]] = {}  # the first column of each name in a statement

    def place(self, start: int, end: int) -> Place:
        """The place of the same name in the original statement, or else that of the whole statement."""
        own = super().place(start, end)
        if (origin := self.origins[own.line - 1]) is None:
            return own
        if origin not in self._names:
            words = list(_NAME.finditer(origin.text, origin.column - 1, origin.column - 1 + origin.width))
            self._names[origin] = {word[0]: word.start() + 1 for word in reversed(words)}
        name = _NAME.match(self.string, start, end)
        if name and (column := self._names[origin].get(name[0])):
            return Place(origin.line, column, len(name[0]), origin.text)
        return origin
