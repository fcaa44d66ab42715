"""The exercise bank: standard problems in deriving full conditionals, with their solutions. Each is one TOML file.

Examples:
    >>> from fullcond import exercises
    >>> exercises.load("poisson-gamma").check("theta", "dgamma(a + sum(y), b + n)").ok
    True
"""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fullcond.errors import FullcondError, did_you_mean
from fullcond.model import Model
from fullcond.teach.document import Derivation, Words, say
from fullcond.teach.selection import unknown_behind

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

if TYPE_CHECKING:
    from fullcond.teach.checking.verdict import Verdict

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Question:
    """One full conditional to derive. The `solution` is BUGS text, and `form` says whether it is a log kernel."""

    node: str
    solution: str = field(repr=False)
    form: Literal["distribution", "log_kernel"] = "distribution"

    def __str__(self) -> str:
        return f"{self.node}, as a log kernel" if self.form == "log_kernel" else self.node


@dataclass(frozen=True, repr=False)
class Exercise:
    """A model, its data, and the questions about it. Printing it shows all but the solutions."""

    name: str
    title: str
    topic: str
    statement: str
    code: str
    data: Mapping[str, object]
    questions: tuple[Question, ...]

    @cached_property
    def model(self) -> Model:
        return Model.from_bugs(self.code, self.data)

    def __repr__(self) -> str:
        data = "\n".join(f"{name} = {value}".replace("nan", "NA") for name, value in self.data.items())
        asked = "\n".join(f"{number}. {question}" for number, question in enumerate(self.questions, 1))
        parts = [textwrap.fill(self.statement, 100), self.code.strip(), data, f"Derive:\n{asked}"]
        return "\n\n".join([f"{self.title}\n{'=' * len(self.title)}", *parts])

    def question(self, node: str | int) -> Question:
        """The question with this number, counting from 1, or about this node. `theta` will do for `theta[j]`."""
        wanted = str(node).replace(" ", "")
        for number, question in enumerate(self.questions, 1):
            own = question.node.replace(" ", "")
            if wanted in (str(number), own, own.partition("[")[0]):
                return question
        asked = ", ".join(f"`{question.node}`" for question in self.questions)
        raise FullcondError(f"The exercise `{self.name}` asks for {asked}, and not for `{node}`.")

    def check(self, node: str | int, answer: str) -> Verdict:
        """Mark an answer, as `Model.check` does, without showing the solution. It must hold for any data."""
        question = self.question(node)
        if question.form == "log_kernel":
            return self.model.check(question.node, log_kernel=answer, general=True)
        return self.model.check(question.node, answer, general=True)

    def solution(self, node: str | int | None = None) -> Derivation:
        """The worked solution of one question, or of all."""
        blocks = []
        for question in self.questions if node is None else [self.question(node)]:
            blocks += self.model.explain(unknown_behind(self.model.spec.graph, question.node)).blocks
            blocks.append(say(f"As an answer for {question}: {'; '.join(question.solution.strip().splitlines())}"))
        return Derivation([Words([self.title], 1), *blocks])


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load(name: str) -> Exercise:
    """The exercise of this name, which is one of `names()`."""
    if name not in names():
        raise FullcondError(f"There is no exercise `{name}`.{did_you_mean(name, names())}")
    table = tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))
    questions = tuple(Question(**question) for question in table["questions"])
    statement = " ".join(table["statement"].split())
    return Exercise(name, table["title"], table["topic"], statement, table["model"], table["data"], questions)


def by_topic() -> dict[str, list[Exercise]]:
    """Every exercise, under its topic."""
    topics: dict[str, list[Exercise]] = {}
    for exercise in map(load, names()):
        topics.setdefault(exercise.topic, []).append(exercise)
    return dict(sorted(topics.items()))
