"""One numbered question, and the points that an answer to it earns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fullcond.errors import FullcondError
from fullcond.exercises import Exercise, Question
from fullcond.teach.checking.collapsed import request_for
from fullcond.teach.marking.credit import FAMILY, parts_of_answer
from fullcond.teach.marking.marker import RESTATED, Mark, Marker, result_of
from fullcond.teach.reading.notation import Notation
from fullcond.teach.selection import select, unknown_behind
from fullcond.teach.sweeps.geweke import Sweep, check_sampler, hardly_moved
from fullcond.teach.wording import error_in_words, parameter_in_words, quoted

_WHOLE = "answer"  # the one part of a question that has no others
_RESULTS = {
    "error": "could not be read",
    "missing": "not answered",
    "right here": "right",
    "not general": "right for these numbers only",
    "other data": "answered for other data",
}


@dataclass(frozen=True, repr=False)
class Score:
    """What an answer earned. `parts` says which are right, and each is worth an equal share of `out_of`."""

    number: int
    out_of: float
    result: str
    parts: Mapping[str, bool]
    findings: Sequence[str] = ()

    @property
    def points(self) -> float:
        return self.out_of * (sum(self.parts.values()) / len(self.parts))

    @property
    def ok(self) -> bool:
        return all(self.parts.values())

    @property
    def headline(self) -> str:
        if self.result == "not marked":
            return "Not marked yet."
        right = [parameter_in_words(part) for part, is_right in self.parts.items() if is_right]
        words = f"Credit for: {', '.join(right)}" if right and not self.ok else _RESULTS.get(self.result, self.result)
        return f"{round(self.points, 2):g} of {self.out_of:g}. {words[0].upper()}{words[1:]}."

    def __repr__(self) -> str:
        return "\n  - ".join([f"Question {self.number}: {self.headline}", *self.findings])


@dataclass(frozen=True)
class Task:
    """A question of an assignment."""

    number: int
    exercise: Exercise
    question: Question
    marker: Marker = field(repr=False)

    @staticmethod
    def all_of(exercise: Exercise, first: int, notation: Notation) -> Iterator[Task]:
        markers = {general: Marker(exercise.models, general, notation) for general in (False, True)}
        for number, question in enumerate(exercise.questions, first):
            yield Task(number, exercise, question, markers[question.general])

    def require_sound(self) -> None:
        try:
            self.exercise.models.actual()
            if not self.unknowns or not (self.is_full_conditional or self.question.form == "sampler"):
                self.question.derivation(self.exercise.model)
        except FullcondError as error:
            raise FullcondError(f"Question {self.number}: {error.message}") from None

    @property
    def is_full_conditional(self) -> bool:
        """Whether it asks for one node's, so that its answer can be found in a script by its left side."""
        question = self.question
        is_plain = isinstance(question.node, str) and not question.integrate
        return is_plain and question.form in ("distribution", "log_kernel")

    @property
    def wording(self) -> str:
        question = self.question
        named = ", as a named distribution" if FAMILY in self.parts else ""
        typed = "" if question.general else " You may put in the numbers."
        return f"Give {question}{named}.{typed} ({question.points:g} point{'s' * (question.points != 1)})"

    @cached_property
    def unknowns(self) -> list[str]:
        """The names that the left sides of its answer have."""
        models = self.exercise.models
        if self.question.form == "sampler":
            return list(dict.fromkeys(factor.variable.name for factor in models.derivations.latent))
        nodes = [self.question.node] if isinstance(self.question.node, str) else self.question.node
        behind = (unknown_behind(models.graph, node) if self.is_full_conditional else node for node in nodes)
        return [select(models.graph, node)[0].name for node in behind]

    @cached_property
    def parts(self) -> list[str]:
        """What earns credit: a family and its parameters, a sampler's updates, or the answer as a whole."""
        if self.question.form == "sampler":
            return self.unknowns
        is_named = self.is_full_conditional and self.question.form == "distribution"
        return (parts_of_answer(self.exercise.models, self.unknowns[0]) if is_named else []) or [_WHOLE]

    def score(self, mark: Mark) -> Score:
        parts = {part: mark.ok or part in mark.right_parts for part in self.parts}
        return Score(self.number, self.question.points, mark.result, parts, mark.findings)

    def unscored(self, result: str, *findings: str) -> Score:
        return self.score(Mark("", "", result, findings))

    def scored(self, answer: object, is_own: bool = True) -> Score:
        """Score an answer. Text that is not this question's own may answer others too."""
        try:
            if callable(answer) and self.question.form == "sampler":
                return self.score(self._of_sweep(answer))
            if not isinstance(answer, str) and answer is not ...:
                raise FullcondError(f"Write the answer as text in quotes, not as a {type(answer).__name__}.")
            if not isinstance(answer, str) or is_blank(answer):
                return self.unscored("missing")
            text = re.sub(r"(?m)^ *\.\.\. *$", "", answer)  # the blank may have been left in
            is_sampler = self.question.form == "sampler"
            return self.score(self._of_updates(text) if is_sampler else self._of_text(text, is_own))
        except (FullcondError, RecursionError, MemoryError) as error:
            return self.unscored("error", error_in_words(error))

    def _of_text(self, text: str, is_own: bool) -> Mark:
        question, graph = self.question, self.exercise.models.graph
        if self.is_full_conditional and not (is_own and request_for(graph, question.node, text, ())):
            return self.marker.of_question(text, question.name, question.form, is_own)
        verdict = question.check(self.exercise.model, text, self.marker.notation)
        is_named_block = question.form == "distribution" and not isinstance(question.node, str)
        copied = "logdensity|logkernel" if is_named_block else "logdensity"
        if verdict.ok and re.search(copied, verdict.reading or _without_comments(text)):
            return Mark("", "", "not derived", [RESTATED])
        return Mark("", "", result_of(verdict), verdict.findings)

    def _of_sweep(self, sweep: Sweep) -> Mark:
        verdict = check_sampler(self.exercise.model, sweep)
        if verdict.ok and (names := hardly_moved(self.exercise.model, sweep)):
            return Mark("", "", "wrong", [f"It hardly moves {quoted(names)}, so it would not explore the posterior."])
        return Mark("", "", result_of(verdict), verdict.findings)

    def _of_updates(self, text: str) -> Mark:
        """A Gibbs sampler is right if each update draws from the full conditional, given the newest values."""
        marks = [self.marker.of_question(text, name, "distribution", False) for name in self.unknowns]
        faults = [mark for mark in marks if not mark.ok]
        findings = [f"The update of `{mark.node}`: {mark.comment}" for mark in faults]
        results = {mark.result for mark in marks}
        if len(results) > 1:
            results = {"error" if "error" in results else "wrong" if faults else "right"}
        return Mark("", "", results.pop(), findings, frozenset(mark.node for mark in marks if mark.ok))


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)#.*|^ *%.*", "", text)


def is_blank(text: str) -> bool:
    """Whether there is nothing but comments and the `...` that stands for an answer."""
    return not _without_comments(text).strip(". \t\r\n")
