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
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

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
    from fullcond.teach.reading.notation import Notation
    from fullcond.teach.trials.models import TrialModels

Form: TypeAlias = Literal["distribution", "log_kernel", "predictive", "log_evidence", "ratio", "sampler"]
Table: TypeAlias = dict[str, Any]  # of TOML

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Question:
    """One thing to derive, and its `solution` as an answer is written. Several nodes are a block."""

    node: str | Sequence[str] = ""
    solution: str = field(default="", repr=False)
    form: Form = "distribution"
    integrate: Sequence[str] = ()
    proposal: str = "random walk"  # for a ratio, as `Model.metropolis` takes it
    points: float = 1
    general: bool = True  # whether the answer must hold for any data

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
            "sampler": "a Gibbs sampler, with an update for each unknown",
        }[self.form]

    def check(self, model: Model, answer: str, notation: Notation | None = None) -> Verdict:
        """Mark an answer to any question but a sampler."""
        general = self.general
        match self.form:
            case "predictive":
                return model.closed_form().check_predictive(self.name, answer, general, notation=notation)
            case "log_evidence":
                return model.closed_form().check_log_evidence(answer, general)
            case "ratio":
                return model.metropolis(self.name, self.proposal).check(answer, general=general, notation=notation)
        check = partial(model.check, self.node, general=general, integrate=self.integrate, notation=notation)
        return check(log_kernel=answer) if self.form == "log_kernel" else check(answer)

    def derivation(self, model: Model) -> Derivation:
        match self.form:
            case "predictive" | "log_evidence":
                return model.closed_form()
            case "ratio":
                return model.metropolis(self.name, self.proposal)
            case "sampler":
                return model.explain()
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

    @staticmethod
    def of(name: str, table: Table, questions: Sequence[Question]) -> Exercise:
        title, topic, statement = (" ".join(table.get(key, "").split()) for key in ("title", "topic", "statement"))
        return Exercise(name, title, topic, statement, table["model"], table["data"], tuple(questions))

    @cached_property
    def model(self) -> Model:
        return Model.from_bugs(self.code, self.data)

    @property
    def models(self) -> TrialModels:
        """The model with its own numbers and with others, on which answers are tried."""
        return self.model._teacher.trial_models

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


def parsed_toml(text: str) -> Table:
    return tomllib.loads(text)


def table_of(name: str) -> Table:
    if name not in names():
        raise FullcondError(f"There is no exercise `{name}`.{did_you_mean(name, names())}")
    return parsed_toml((_FOLDER / f"{name}.toml").read_text("utf-8"))


def load(name: str) -> Exercise:
    """The exercise of this name, which is one of `names()`."""
    table = table_of(name)
    return Exercise.of(name, table, [Question(**question) for question in table["questions"]])


def by_topic() -> dict[str, list[Exercise]]:
    """Every exercise, under its topic."""
    topics: dict[str, list[Exercise]] = {}
    for exercise in map(load, names()):
        topics.setdefault(exercise.topic, []).append(exercise)
    return dict(sorted(topics.items()))
