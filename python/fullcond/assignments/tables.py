"""From the tables of an assignment's file to exercises, with a message for each key that is wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from fullcond import exercises
from fullcond.errors import FullcondError, did_you_mean
from fullcond.exercises import Exercise, Form, Question, Table
from fullcond.model import Model

_TEXT, _LIST, _NUMBER = (str,), (list,), (int, float)
_RULES = {"points": _NUMBER, "general": (bool,)}  # a question takes these from its exercise, and that from the file
_QUESTION = _RULES | dict.fromkeys(("form", "solution", "proposal"), _TEXT) | {"node": (str, list), "integrate": _LIST}
_PROBLEM = {"model": _TEXT, "data": (dict, str), "questions": _LIST}
_EXERCISE = _RULES | _PROBLEM | dict.fromkeys(("name", "title", "topic", "statement"), _TEXT)
_FILE = _EXERCISE | {"exercises": _LIST, "notation": (str, dict), "seed": (int,), "students": (list, str)}
_KINDS = {str: "text in quotes", list: "a list", dict: "a table", bool: "true or false", int: "a whole number"}


def _require_keys(table: object, keys: Mapping[str, tuple[type, ...]], where: str) -> None:
    if not isinstance(table, dict):
        raise FullcondError(f"{where} must be a table of keys and values, not {table!r}.")
    for key, value in table.items():
        if key not in keys:
            hint = did_you_mean(key, keys) or " In TOML a key belongs to the last [heading] above it."
            raise FullcondError(f"{where} has no key `{key}`.{hint}")
        if type(value) not in keys[key]:
            kinds = " or ".join(_KINDS.get(kind, "a decimal") for kind in keys[key])
            raise FullcondError(f"{where} needs {kinds} for `{key}`, not {value!r}.")
    if not 0 <= table.get("points", 1) < math.inf:
        raise FullcondError(f"{where} cannot have {table['points']} points.")


def exercises_in(table: Table, folder: Path) -> Iterator[Exercise]:
    """The file's own exercise, if it has one, and then those that it lists. A data file is looked for in `folder`."""
    _require_keys(table, _FILE, "An assignment")
    own = {key: table[key] for key in ("name", *_PROBLEM) if key in table}
    if not own and not table.get("exercises"):
        raise FullcondError("An assignment needs a `model` and [[questions]], or [[exercises]] with a `name`.")
    for number, each in enumerate([*filter(None, [own]), *table.get("exercises", [])], 1):
        _require_keys(each, _EXERCISE, f"Exercise {number}")
        rules = {key: table[key] for key in _RULES if key in table}
        each = rules | (exercises.table_of(each["name"]) if "name" in each else {}) | each
        if "model" not in each or not each.get("questions"):
            raise FullcondError(
                f"Exercise {number} needs a `model` and [[questions]], or the `name` of one in the bank."
            )
        data = each.get("data", {})
        for key in data.keys() & {*_RULES, "notation", "students", "seed"} if isinstance(data, dict) else ():
            if key not in each["model"]:
                raise FullcondError(
                    f"`{key}` is under [data], so it would be read as data. Move it above that heading."
                )
        data = plain_data(Model.from_bugs(each["model"], folder / data if isinstance(data, str) else data))
        questions = [_question(question, each, f"A question of exercise {number}") for question in each["questions"]]
        yield Exercise.of("", each | {"data": data}, questions)


def plain_data(model: Model) -> dict[str, Any]:
    """The data that a model reads, as numbers and lists."""
    graph = model.spec.graph
    return {name: as_plain(values.tolist()) for name, values in graph.data.arrays.items() if name in graph.variables}


def as_plain(values: float | list[Any]) -> object:
    if isinstance(values, list):
        return list(map(as_plain, values))
    return None if math.isnan(values) else int(values) if values.is_integer() else values


def _question(table: Table | str, exercise: Table, where: str) -> Question:
    table = {"node": table} if isinstance(table, str) else table
    _require_keys(table, _QUESTION, where)
    if (form := table.get("form", "distribution")) not in get_args(Form):
        raise FullcondError(f"{where} has the form `{form}`, which is none of {', '.join(get_args(Form))}.")
    if "node" not in table and form != "sampler":
        raise FullcondError(f"{where} needs a `node`.")
    if not all(isinstance(name, str) for name in [*table.get("node", []), *table.get("integrate", [])]):
        raise FullcondError(f"{where} needs its nodes' names in quotes.")
    return Question(**{key: exercise[key] for key in _RULES if key in exercise} | table)
