"""The header of a fit that was saved in version 1 of the format, brought up to version 2.

Some BUGS texts meant something else when version 1 was written. The model is respelled so that it keeps the meaning
under which its draws were made.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from fullcond.errors import ModelError
from fullcond.extension import require_rust
from fullcond.frontends import parse_bugs
from fullcond.frontends.bugs.dialect import Dialect, dialect_of
from fullcond.frontends.bugs.ranges import ambiguous_ranges, inserted, with_brackets
from fullcond.frontends.bugs.wrapping import model_code
from fullcond.frontends.syntax import Loop, Statement, Stochastic
from fullcond.frontends.text import Text

# What goes before the name of a function, after its opening bracket, and after its closing one.
_RESPELLED = {
    "equals": ("v1.", "", ""),
    "dround": ("v1.", "", ""),
    "interp.lin": ("v1.", "", ""),
    "log10": ("v1.", "", ""),
    "dim": ("", "1 * ", ""),  # of an expression, it leaves out single indices
    **dict.fromkeys(("qpois", "qnegbin", "qnbinom", "qgeom0"), ("v1.count(", "", ")")),
}
_BRACKET = re.compile(r"(?P<tilde>~\s*)?(?<![\w.])(?P<name>[\w.]+)\s*\(|[()]")


def from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    header = _without_unread_columns(header)
    source = parse_bugs(header["code"])
    if any(map(_is_random, source.data)):  # its values were not saved, and only Rust's generator gives them again
        require_rust("Opening a fit of version 1 with a random `data` block", "Saved again there, it opens anywhere.")
    dialect = dialect_of(source.model)  # brackets count as a mark of JAGS, so it is taken before they are added
    code = _with_former_functions(_with_former_ranges(header["code"], dialect, dialect_of(source.data)))
    is_changed = dialect_of(parse_bugs(code).model) is not dialect
    return header | {
        "version": 2,
        "code": code,
        "dialect": dialect.value if is_changed else None,
        "data_block": None,
        "row_labels": None,
    }


def _is_random(statement: Statement) -> bool:
    return any(map(_is_random, statement.body)) if isinstance(statement, Loop) else isinstance(statement, Stochastic)


def _with_former_ranges(code: str, of_model: Dialect, of_data_block: Dialect) -> str:
    """Bracket each ambiguous range as version 1 read it: as JAGS does, unless its block had only WinBUGS's marks."""
    for is_model, dialect in ((False, of_data_block), (True, of_model)):
        first = _first_position(parse_bugs(code).model[0])
        ranges = [r for r in ambiguous_ranges(code) if ((r.place.line, r.place.column) > first) == is_model]
        if ranges:
            code = with_brackets(code, ranges, Dialect.WINBUGS if dialect is Dialect.WINBUGS else Dialect.JAGS)
    return code


def _first_position(statement: Statement) -> tuple[int, int]:
    place = (statement.counter if isinstance(statement, Loop) else statement.target).place
    return place.line, place.column


def _with_former_functions(code: str) -> str:
    text = Text(code, ModelError)
    insertions = list(_respellings(model_code(text)))
    return inserted(text.string, insertions) + "\n" if insertions else code


def _respellings(code: str) -> Iterator[tuple[int, str]]:
    endings: list[str] = []
    for mark in _BRACKET.finditer(code):
        if mark[0] == ")":
            if ending := endings.pop():
                yield mark.end(), ending
            continue
        before, inside, ending = _RESPELLED.get("" if mark["tilde"] else mark["name"], ("", "", ""))
        endings.append(ending)
        if before or inside:
            yield from ((mark.start("name"), before), (mark.end(), inside))


def _without_unread_columns(header: dict[str, Any]) -> dict[str, Any]:
    """Drop the names of the columns that a formula did not read, and its notes on them, lest they be saved again."""
    if not (design := header["recipe"].get("regression")):
        return header
    memory = design["memory"]
    unread = [name for name in memory["other columns"] if f"kind {name}" not in memory]
    memory["other columns"] = [name for name in memory["other columns"] if name not in unread]
    subjects = tuple(f"{name}`" for name in unread)

    def is_kept(line: str) -> bool:
        return not line.partition("`")[2].startswith(subjects)

    code = "".join(line for line in header["code"].splitlines(keepends=True) if is_kept(line))
    return header | {"code": code, "data_notes": list(filter(is_kept, header["data_notes"]))}
