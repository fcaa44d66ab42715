"""Parsing by a Lark grammar, for models and for R's data files."""

from __future__ import annotations

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fullcond.errors import FullcondError

if TYPE_CHECKING:
    from lark import Lark

ParseTree: TypeAlias = Any  # a lark Tree, or a Token, which is a str: only the grammar knows which children are which
_Terminal: TypeAlias = tuple[str, re.Pattern[str], dict[str, str]]  # its name, its pattern, and keywords by their text


class Grammar:
    """A Lark grammar, whose parser is made when it is first needed."""

    def __init__(self, rules: str, **options: object) -> None:
        self.rules, self.options = rules, options
        self._possible: dict[int, list[_Terminal]] = {}  # in each state of the parser

    def parse(self, code: str, error_at: Callable[[int], FullcondError], start: str | None = None) -> ParseTree:
        """Return the parse tree of the code, or raise error_at(the position at which the parser stuck)."""
        from lark import UnexpectedInput

        try:
            if self.options.get("lexer") == "basic":
                return self._parser.parse(code, start=start)
            return self._parsed_in_context(code, error_at, start)
        except UnexpectedInput as failure:  # the end of the input is given the position of the last token
            at_end = getattr(getattr(failure, "token", None), "type", None) == "$END"
            raise error_at(len(code) if at_end else failure.pos_in_stream or 0) from None

    def _parsed_in_context(self, code: str, error_at: Callable[[int], FullcondError], start: str | None) -> ParseTree:
        """Feed the parser, at each point, the first terminal that matches among those that can come next.

        Lark's contextual lexer does the same, but compiles a pattern for each state, in more time than a small fit.
        """
        from lark import Token

        parser: Any = self._parser.parse_interactive(start=start)  # whose methods have no types
        position, ignored = 0, self._parser.lexer_conf.ignore
        while position < len(code):
            allowed, state = parser.choices(), parser.parser_state.position
            if state not in self._possible:
                self._possible[state] = [each for each in self._terminals if each[0] in allowed or each[0] in ignored]
            for name, pattern, keywords in self._possible[state]:
                if match := pattern.match(code, position):
                    if name not in ignored:
                        kind = keyword if (keyword := keywords.get(match[0], "")) in allowed else name
                        parser.feed_token(Token(kind, match[0], position, end_pos=match.end()))
                    position = match.end()
                    break
            else:
                raise error_at(position)
        return parser.feed_eof()

    @cached_property
    def _terminals(self) -> list[_Terminal]:
        """Each terminal in Lark's order of precedence, with the names of the plain strings that are as high."""
        terminals = sorted(
            self._parser.terminals, key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name)
        )
        keywords: dict[int, dict[str, str]] = defaultdict(dict)
        for terminal in (terminal for terminal in terminals if terminal.pattern.type == "str"):
            keywords[terminal.priority][terminal.pattern.value] = terminal.name
        return [(t.name, re.compile(t.pattern.to_regexp()), keywords[t.priority]) for t in terminals]

    @cached_property
    def _parser(self) -> Lark:
        """The parser. Its tables are cached beside our bytecode, as making them takes longer than a small model.

        Lark's usual place for them, the shared temporary folder, is one that other users can write to.
        """
        import lark

        stamp = zlib.crc32(f"{self.rules}{self.options}{lark.__version__}".encode())
        kept = Path(cache_from_source(__file__)).with_suffix(f".{stamp:x}.lark")
        with suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(kept if kept.exists() else kept.parent, os.W_OK):
            return lark.Lark(self.rules, parser="lalr", **self.options)
        if kept.exists():
            return lark.Lark(self.rules, parser="lalr", cache=str(kept), **self.options)
        draft = kept.with_suffix(f".{os.urandom(4).hex()}")  # so that two processes never write to one file
        parser = lark.Lark(self.rules, parser="lalr", cache=str(draft), **self.options)
        with suppress(OSError):
            draft.replace(kept)
        return parser
