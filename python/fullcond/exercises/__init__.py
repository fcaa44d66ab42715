"""The exercise bank: standard problems in deriving full conditionals, with their solutions. Each is one TOML file.

Examples:
    >>> from fullcond import exercises
    >>> exercises.load("poisson-gamma").check("theta", "dgamma(a + sum(y), b + n)").ok
    True
"""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fullcond.errors import FullcondError, did_you_mean
from fullcond.model import Model
from fullcond.teach.document import Block, Derivation, Words, say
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
    """One thing to derive, and its `solution` as an answer is written. Several nodes are a block."""

    node: str | Sequence[str]
    solution: str = field(repr=False)
    form: Literal["distribution", "log_kernel", "predictive", "log_evidence", "ratio"] = "distribution"
    integrate: Sequence[str] = ()
    proposal: str = "random walk"  # for a ratio, as `Model.metropolis` takes it

    @property
    def name(self) -> str:
        return self.node if isinstance(self.node, str) else ", ".join(self.node)

    def __str__(self) -> str:
        given = f" with {', '.join(self.integrate)} integrated out" if self.integrate else ""
        return {
            "distribution": f"the conditional of {self.name}{given}",
            "log_kernel": f"the log kernel of {self.name}{given}",
            "predictive": f"the predictive distribution of a new {self.name}",
            "log_evidence": f"the log of the marginal likelihood of {self.name}",
            "ratio": f"the Metropolis-Hastings ratio for {self.name}, whose proposed value is {self.name}.new",
        }[self.form]

    def check(self, model: Model, answer: str) -> Verdict:
        """Mark an answer. That of a conditional must hold for any data."""
        match self.form:
            case "predictive":
                return model.closed_form().check_predictive(self.name, answer)
            case "log_evidence":
                return model.closed_form().check_log_evidence(answer)
            case "ratio":
                return model.metropolis(self.name, self.proposal).check(answer)
            case "log_kernel":
                return model.check(self.node, log_kernel=answer, general=True, integrate=self.integrate)
        return model.check(self.node, answer, general=True, integrate=self.integrate)

    def derivation(self, model: Model) -> Derivation:
        match self.form:
            case "predictive" | "log_evidence":
                return model.closed_form()
            case "ratio":
                return model.metropolis(self.name, self.proposal)
        node = unknown_behind(model.spec.graph, self.node) if isinstance(self.node, str) else self.node
        return model.explain(node, integrate=self.integrate)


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
        found = []
        for number, question in enumerate(self.questions, 1):
            own = question.name.replace(" ", "")
            found += [question] if wanted in (str(number), own, own.partition("[")[0]) else []
        if len(found) > 1:
            raise FullcondError(f"The exercise `{self.name}` has several questions about `{node}`. Give the number.")
        if found:
            return found[0]
        asked = ", ".join(f"`{question.name}`" for question in self.questions)
        raise FullcondError(f"The exercise `{self.name}` asks for {asked}, and not for `{node}`.")

    def check(self, node: str | int, answer: str) -> Verdict:
        """Mark an answer, as `Model.check` does, without showing the solution."""
        return self.question(node).check(self.model, answer)

    def solution(self, node: str | int | None = None) -> Derivation:
        """The worked solution of one question, or of all."""
        blocks: list[Block] = [Words([self.title], 1)]
        shown = set()
        for question in self.questions if node is None else [self.question(node)]:
            derivation = question.derivation(self.model)
            blocks += [] if str(derivation) in shown else derivation.blocks  # a closed form answers several
            shown.add(str(derivation))
            lines = map(str.strip, question.solution.strip().splitlines())
            answer = "; ".join(lines).replace("{; ", "{ ").replace("; }", " }")
            blocks.append(say(f"As an answer, {question} is: {answer}"))
        return Derivation(blocks)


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
