"""Reading a file that holds a model together with its data, and perhaps initial values."""

from __future__ import annotations

from dataclasses import replace

from fullcond.data import Data, read_data
from fullcond.data.files import read_text
from fullcond.errors import ModelError
from fullcond.frontends import parse_bugs
from fullcond.frontends.bugs.attached import split
from fullcond.frontends.syntax import Name, Stochastic, sides_of, terms_in
from fullcond.graph.build.declare import statements_in


def separated(document: str, given: object) -> tuple[str, Data]:
    """The model's text, and its data: those in the document, and those that were given."""
    code, attached = split(document)
    if not attached:
        return code, read_data(given)
    statements = [written.statement for written in statements_in(parse_bugs(code).model)]
    random = {statement.target.name for statement in statements if isinstance(statement, Stochastic)}
    right_sides = (side for statement in statements for side in sides_of(statement)[1:])
    parents = {term.name for term in terms_in(*right_sides) if isinstance(term, Name)}

    parts, notes = [], []
    for each in attached:
        readings = read_text(each.text.string)
        names, place = set(readings.entries), each.text.place(len(each.text.string) - 1, 0)
        is_only_data = each is attached[0] and given is None and not names <= parents
        if each.heading == "data" or (not each.heading and (not names <= random or is_only_data)):
            parts.append(readings)
        elif each.heading or names <= parents:
            notes.append(f"The values that end on line {place.line} are initial values, and were not used as data.")
        else:
            raise ModelError("These values may be data or initial values. Put `# Data` or `# Inits` above them.", place)
    data = read_data([*parts, given])
    return code, replace(data, notes=(*data.notes, *notes))
