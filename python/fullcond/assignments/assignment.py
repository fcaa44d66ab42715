"""An assignment: its numbered questions, each student's variant of the data, and the checks in a notebook."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fullcond.assignments.scoring import Score, Task
from fullcond.assignments.tables import as_plain, exercises_in
from fullcond.errors import FullcondError
from fullcond.exercises import Exercise, Question, Table, parsed_toml
from fullcond.indexing import Floats
from fullcond.teach.marking.files import read_text
from fullcond.teach.reading.notation import notation_from
from fullcond.teach.trials.other_numbers import other_values

_LARGEST_FILE = 10_000_000  # bytes
_ATTEMPTS, _MOST_DECIMALS = 20, 12
_INSTRUCTIONS = (
    "Write in BUGS, R, LaTeX or plain mathematics, in the model's names, as in `x ~ dnorm(m, var = v)`. Lines such as "
    "`v <- 1 / q` may come first. Give one answer to each question."
)


class Assignment:
    """Exercises whose questions are numbered from 1, with the conventions in which answers are read.

    Args:
        table: What an assignment's TOML file holds.
        folder: Where the data files that it names are.
    """

    def __init__(self, table: Table, folder: Path = Path()) -> None:
        self.exercises = list(exercises_in(table, folder))
        self.title: str = table.get("title", "Assignment")
        self.statement: str = table.get("statement", "").strip()
        self.notation = notation_from(table.get("notation"))
        self.seed: int = table.get("seed", 0)
        listed = table.get("students", [])
        names = read_text(folder / listed).splitlines() if isinstance(listed, str) else map(str, listed)
        self.students = list(dict.fromkeys(filter(None, map(str.strip, names))))

    def __reduce__(self) -> tuple[type[Assignment], tuple[Table]]:
        """A worker process builds its own from the table."""
        return Assignment, (self.public_table(self.exercises) | {"seed": self.seed, "students": self.students},)

    @cached_property
    def tasks(self) -> list[Task]:
        """The questions. Each is tried once, so that a fault in it is not put down to the students."""
        for task in (tasks := self.tasks_of(self.exercises)):
            task.require_sound()
        return tasks

    def tasks_of(self, exercises: list[Exercise]) -> list[Task]:
        tasks: list[Task] = []
        for exercise in exercises:
            tasks += Task.all_of(exercise, len(tasks) + 1, self.notation)
        return tasks

    @property
    def out_of(self) -> float:
        return sum(task.question.points for task in self.tasks)

    @property
    def instructions(self) -> str:
        """How answers are to be written, with the conventions in which they will be read."""
        families = [f"{name} ({value})" for name, value in self.notation.items() if name not in ("division", "others")]
        sentences = [_INSTRUCTIONS, "Where books differ, name the parameter, as in `N(m, variance = v)`."]
        if families:
            sentences.append(f"If you do not, mathematics is read with these: {', '.join(families).replace('_', ' ')}.")
        if "division" in self.notation:
            sentences.append(f"`a/2b` is `{self.notation['division']}`.")
        return " ".join(sentences)

    def check(self, number: int, answer: object) -> Score:
        """Score an answer as `fullcond mark` will. A sampler may also be a function of (state, rng)."""
        if number not in range(1, len(self.tasks) + 1):
            raise FullcondError(f"The questions are numbered from 1 to {len(self.tasks)}, so there is no {number!r}.")
        return self.tasks[number - 1].scored(answer)

    def points(self, number: int, answer: object) -> float:
        """Print the feedback, and return the points, which nbgrader takes as partial credit."""
        print(score := self.check(number, answer))
        return score.points

    def variants(self, student: str) -> list[Exercise]:
        """The exercises with this student's own observations."""
        digest = hashlib.sha256(f"{self.seed} {student}".encode()).digest()
        return [_variant(exercise, int.from_bytes(digest[:8], "big")) for exercise in self.exercises]

    def public_table(self, exercises: list[Exercise]) -> Table:
        """A table that rebuilds the assignment with these exercises. It holds no solution and no student's name."""
        tables = [
            {"model": each.code, "data": dict(each.data), "questions": list(map(_public, each.questions))}
            for each in exercises
        ]
        return {"title": self.title, "notation": dict(self.notation), "exercises": tables}


def load(path: str | Path) -> Assignment:
    """Read the lecturer's TOML file, or the `assignment.json` that a student is given."""
    text = read_text(path := Path(path), _LARGEST_FILE)
    try:
        table = json.loads(text) if path.suffix.lower() == ".json" else parsed_toml(text)
    except (ValueError, RecursionError) as error:
        raise FullcondError(f"`{path}` is not valid {path.suffix[1:].upper()}. {error}.") from None
    return Assignment(table, path.parent)


def _public(question: Question) -> Table:
    """A question's keys, but for its solution and those that have their default."""
    default = vars(Question()) | {"solution": question.solution}
    return {key: value for key, value in vars(question).items() if value != default[key]}


def _variant(exercise: Exercise, seed: int) -> Exercise:
    """Move each observation at random, within its support, and round it as the lecturer's are."""
    graph, observed = exercise.model.spec.graph, exercise.models.vocabulary.observed
    for attempt in range(_ATTEMPTS):
        moved = {
            name: values.round(next((d for d in range(_MOST_DECIMALS) if _is_rounded(own, d)), _MOST_DECIMALS))
            for name, own, values in other_values(graph, set(), False, seed + attempt)
            if name in observed
        }
        with suppress(FullcondError):  # as when a reading has crossed the limit at which it is censored
            plain = {name: as_plain(values.tolist()) for name, values in moved.items()}
            variant = replace(exercise, data={**exercise.data, **plain})
            variant.models.actual()
            variant.models.original = exercise.models
            return variant
    return exercise


def _is_rounded(values: Floats, decimals: int) -> bool:
    return np.array_equal(values.round(decimals), values, equal_nan=True)
