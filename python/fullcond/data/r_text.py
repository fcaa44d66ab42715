"""R's notation: the assignments of `dump`, the list of `dput`, and WinBUGS's list. Nothing in it is executed."""

from __future__ import annotations

import math
import re
from functools import partial

import numpy as np

from fullcond.data import r_functions
from fullcond.data.cells import EXACT_LIMIT, is_whole, plain_numbers
from fullcond.data.entries import MAX_ELEMENTS, Entry, LimitError, Reading
from fullcond.data.objects import to_entry
from fullcond.data.storage_order import Evidence, only_r_reads
from fullcond.errors import DataError
from fullcond.frontends.grammars import Grammar, ParseTree
from fullcond.frontends.text import Text, blank

_STRING = "|".join(rf"{quote}[^{quote}\\]*(?:\\.[^{quote}\\]*)*{quote}" for quote in "\"'`")

# A plain `c(...)` is one token, VECTOR, because a token for each of a million values would take a minute.
_RULES = rf"""
start: (assignment | call | ";" | ",")*
assignment: (WORD | STRING) ("<-" | "=") value
?value: WORD | STRING | VECTOR | call | WORD ":" WORD -> sequence
call: WORD "(" (argument ("," argument)*)? ")"
argument: [(WORD | STRING) "="] value

VECTOR.2: /c\s*\([-+\w.,\s]*("[^"\\]*"[\w,\s]*)*\)/
WORD: /[-+]?[\w.]+((?<=[\d.][eE])[-+]\w+)?/
STRING: /{_STRING}/
%ignore /\s+/
"""
_GRAMMAR = Grammar(_RULES)
# WinBUGS reads `- 1`, `1.0E - 6`, `1.0 E-6` and `. Dim` as if the spaces were not there.
_SPACED = re.compile(
    rf"{_STRING}|(?P<spaced>(?<![\w.<])(?:(?:[-+]\s*)?[\d.]+(?: *E\s*[-+]\s*|[eE]\s+|e[-+]\s+|e\s+[-+]\s*)\d+"
    r"|\.\s+(?:Dim|Data)\b)|(?<![\w.<])[-+]\s+[\d.]+(?:[eE][-+]?\d+)?)"
)
_HAS_SPACED = re.compile(r"[-+.]\s+[\d.D]|\d *E\s|\d +E|\de\s")
_QUOTED = re.compile(_STRING)
_ITEM = re.compile(r'(?:^|(?<=,))[^,"]*(?:"[^"]*"[^,"]*)*')
_CONSTANTS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0} | dict.fromkeys(
    ["NA", "NA_real_", "NA_integer_", "NA_character_"], math.nan
)
_OLD_SPELLINGS = {".Dim": "dim", ".Label": "levels", ".Names": "names"}
_MAX_VALUES_MADE = 5 * MAX_ELEMENTS  # in a whole file, each step of a nested call counted


def read_r(text: Text) -> list[Reading]:
    """One reading for each list of named values in the text or, if it has none, one for its assignments."""
    code = re.sub(rf"({_STRING})|#[^\n]*", lambda match: match[1] or blank(match), text.string)
    code = _SPACED.sub(_closed_up, code) if _HAS_SPACED.search(code) else code
    unquoted = _QUOTED.sub(blank, code)
    text.check_characters(unquoted)
    text.check_brackets(unquoted)
    remedy = "Look for a missing or extra comma just before it. Only values are read: R code is not run."
    tree = _GRAMMAR.parse(code, partial(text.error, f"This was not expected here. {remedy}"))
    return _Reader(text, only_r_reads(unquoted)).read(tree)


def _closed_up(match: re.Match[str]) -> str:
    """The word with its spaces moved in front of it, so that what follows keeps its position."""
    return "".join(match[0].split()).rjust(len(match[0])) if match["spaced"] else match[0]


class _Reader:
    """Evaluates the parse tree of one file."""

    def __init__(self, text: Text, r_only_file: bool) -> None:
        self.text, self.r_only_file = text, r_only_file
        self.assigned: dict[str, object] = {}
        self.used: set[str] = set()
        self.notes: list[str] = []
        self.values_made = 0

    def read(self, tree: ParseTree) -> list[Reading]:
        lists: list[tuple[str, dict[str, object]]] = []
        loose = Reading()
        for statement in tree.children:
            if statement.data == "assignment":
                name = _unquote(statement.children[0])
                value = self.assigned[name] = self.value_or_error(statement.children[1], name, in_list=False)
            else:
                name, value = "", self.value(statement, "", in_list=False)
            parts = value if isinstance(value, list) and value else [value]
            named_lists = [(name, part) for part in parts if isinstance(part, dict)]
            if len(named_lists) == len(parts):
                lists += named_lists
            elif name:
                loose.attempt(name, partial(_entry, value))
            else:
                start = statement.children[0].start_pos
                raise self.text.error("These values need names, as in `list(N = 2, y = c(4, 7))`.", start)
        if not tree.children:
            raise DataError("No data were found: the file holds nothing but comments or white space.")
        loose.notes = self.notes
        return [self.list_reading(values, loose) for name, values in lists if name not in self.used] or [loose]

    def list_reading(self, values: dict[str, object], loose: Reading) -> Reading:
        """The values of one list. A variable outside it is refused: it may be data, or a simulation's true value."""
        reading = Reading(notes=loose.notes)
        for name, value in values.items():
            reading.attempt(name, partial(_entry, value))
        for name in loose.entries:
            if name not in values:
                reading.add(name, DataError(f"`{name}` is set outside the `list(...)`. Move it in, or remove it."))
        return reading

    def value_or_error(self, node: ParseTree, name: str, in_list: bool) -> object:
        try:
            return self.value(node, name, in_list)
        except LimitError:
            raise
        except DataError as error:
            return error

    def value(self, node: ParseTree, name: str, in_list: bool) -> object:
        """The value written at `node`, as part of the entry `name`. Errors get the innermost place."""
        try:
            value = self.token(node) if isinstance(node, str) else self.compound(node, name, in_list)
            return self.counted(value)
        except DataError as error:
            first: ParseTree = node if isinstance(node, str) else node.children[0]
            place = error.place or self.text.place(first.start_pos or 0, first.end_pos or 0)
            raise type(error)(error.message, place) from None

    def counted(self, value: object) -> object:
        self.values_made += getattr(value, "size", 1)
        if self.values_made > _MAX_VALUES_MADE:
            raise LimitError(f"The file makes more than the limit of {_MAX_VALUES_MADE:,} values.")
        return value

    def token(self, token: ParseTree) -> object:
        if token.type != "VECTOR":
            return _as_value(self.atom(token))
        opening = token.index("(") + 1
        inside = token[opening:-1]
        plain = plain_numbers(inside.replace("L,", ",").removesuffix("L").split(","), ["NA", " NA"])
        if plain is not None and not (np.abs(plain) >= EXACT_LIMIT).any():
            return plain
        items = [] if not inside.strip() else _ITEM.findall(inside) if '"' in inside else inside.split(",")
        cells: list[object] = []
        try:
            for item in items:
                cells.append(self.atom(item.strip()))
        except DataError as error:
            item = items[len(cells)]
            end = (token.start_pos or 0) + opening + len(",".join(items[: len(cells) + 1]))
            raise type(error)(error.message, self.text.place(end - len(item.lstrip()), end)) from None
        kinds = set(map(type, cells))
        if kinds <= {float, str}:
            return np.array(cells, dtype=object if str in kinds else np.float64)
        return r_functions.combine([_as_value(cell) for cell in cells])

    def atom(self, word: str) -> object:
        """A number, a string, or the value of an earlier assignment."""
        if word in self.assigned:
            self.used.add(word)
            return self.counted(_checked(self.assigned[word]))
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if _QUOTED.fullmatch(word):
            return _unquote(word)
        if word == "NULL":
            return np.empty(0)
        if not word:
            raise DataError("A value is missing beside this comma. Remove the comma, or write NA.")
        try:
            number = float(digits := word.removesuffix("L"))
        except ValueError:
            shown = " ".join(word.split())
            raise DataError(f"`{shown:.60}` is not a number. Look for a typo or a missing comma.") from None
        return digits if abs(number) >= EXACT_LIMIT and is_whole(digits) else number  # as text, it keeps every digit

    def compound(self, node: ParseTree, name: str, in_list: bool) -> object:
        if node.data == "sequence":
            return r_functions.sequence(*(self.token(end) for end in node.children))
        function, *arguments = node.children
        is_list = function in ("list", "data.frame")
        positional: list[object] = []
        named: dict[str, object] = {}
        for key, argument in (argument.children for argument in arguments):
            if key is None:
                positional.append(self.value(argument, name, in_list or is_list))
            elif (key := _unquote(key)) in named and function != "c":
                raise DataError(f"`{key}` is given twice. Remove or rename one of them.")
            elif is_list:
                named[key] = self.value_or_error(argument, key, in_list=True)
            elif function == "c":
                positional.append(self.value(argument, name, in_list))
            else:
                named[key] = self.value(argument, name, in_list)
        if is_list and positional and named:
            raise DataError("Every value in this list needs a name, as in `list(N = 2, y = c(4, 7))`.")
        if is_list:
            return positional or named
        if function == "structure":
            return self.structure(positional, named, name, in_list)
        return r_functions.call(function, positional, named)

    def structure(self, positional: list[object], named: dict[str, object], name: str, in_list: bool) -> object:
        if len(positional) + (".Data" in named) != 1:
            raise DataError("An array is written `structure(.Data = c(...), .Dim = c(2, 3))`.")
        values = positional[0] if positional else named[".Data"]
        attributes = {_OLD_SPELLINGS.get(key, key): value for key, value in named.items()}
        if "dim" in attributes:
            evidence = Evidence(in_list, ".Data" in named, "dim" in named, self.r_only_file)
            values, note = evidence.fill(values, attributes["dim"])
            if note:
                self.notes.append(f"`{name}` {note}")
        return r_functions.with_attributes(values, attributes)


def _unquote(word: str) -> str:
    inside = word[1:-1] if word[0] in "\"'`" else str(word)
    return re.sub(r"\\([\\\"'`])", r"\1", inside) if "\\" in inside else inside


def _as_value(atom: object) -> object:
    return np.array(atom, dtype=object if isinstance(atom, str) else None) if isinstance(atom, str | float) else atom


def _checked(value: object) -> object:
    if isinstance(value, DataError):
        raise value
    return value


def _entry(value: object) -> Entry:
    return to_entry(_checked(value))
