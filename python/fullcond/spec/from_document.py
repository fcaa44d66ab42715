"""Reading a file that holds a model together with its data, and perhaps initial values."""

from __future__ import annotations

from dataclasses import replace

from fullcond.data import Data, read_data
from fullcond.data.files import read_text
from fullcond.errors import ModelError
from fullcond.frontends import parse_bugs
from fullcond.frontends.bugs.attached import split
from fullcond.frontends.syntax import Assignment, Name, Stochastic, sides_of, terms_in
from fullcond.graph.build.declare import statements_in
from fullcond.graph.data_use import names_in


def separated(document: str, given: object) -> tuple[str, Data]:
    """The model's text, and its data: those in the document, and those that were given."""
    code, attached = split(document)
    if not attached:
        return code, read_data(given)
    source = parse_bugs(code)
    statements = [written.statement for written in statements_in(source.model)]
    constants = names_in(source) - {statement.target.name for statement in statements}
    observable = {each.target.name for each in statements if isinstance(each, Stochastic)} - _parameters(statements)

    readings = [read_text(each.text.string) for each in attached]
    kinds = [
        each.heading or _kind(set(reading.entries), constants, observable)
        for each, reading in zip(attached, readings, strict=True)
    ]
    if given is None and "data" not in kinds and kinds.count(None) == 1:  # there are no other data
        kinds[kinds.index(None)] = "data"
    notes = []
    for each, kind in zip(attached, kinds, strict=True):
        place = each.text.place(len(each.text.string) - 1, 0)
        if kind is None:
            raise ModelError("These values may be data or initial values. Put `# Data` or `# Inits` above them.", place)
        if kind == "init":
            notes.append(f"The values that end on line {place.line} are initial values, and were not used as data.")
    data = read_data([*(reading for reading, kind in zip(readings, kinds, strict=True) if kind == "data"), given])
    return code, replace(data, notes=(*data.notes, *notes))


def _kind(names: set[str], constants: set[str], observable: set[str]) -> str | None:
    """Whether values with these names are data or initial values, if the names tell."""
    columns = {name.partition("[")[0] for name in names if "[" in name}  # those of a table, written `y[]`
    if (names | columns) & constants or columns & observable:
        return "data"
    return None if names & observable else "init"


def _parameters(statements: list[Stochastic | Assignment]) -> set[str]:
    """The names on which the distribution of another name depends, directly or through computed nodes."""
    parents: dict[str, set[str]] = {}
    for statement in statements:
        names = {term.name for term in terms_in(*sides_of(statement)[1:]) if isinstance(term, Name)}
        parents.setdefault(statement.target.name, set()).update(names)
    random = {statement.target.name for statement in statements if isinstance(statement, Stochastic)}
    found: set[str] = set()
    for child in random:
        seen, waiting = {child}, [child]
        while waiting:
            new = parents.get(waiting.pop(), set()) - seen - found
            seen |= new
            waiting += new - random
        found |= (seen & random) - {child}
    return found
