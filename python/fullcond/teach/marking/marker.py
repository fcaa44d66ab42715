"""From all that a student wrote about a node to one mark."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Term
from fullcond.graph.relations import Role
from fullcond.teach.checking.chain import judged_steps, steps_of
from fullcond.teach.checking.question import Question
from fullcond.teach.checking.statements import Workings
from fullcond.teach.checking.verdict import Verdict, judged
from fullcond.teach.marking import credit
from fullcond.teach.reading.building import KERNEL
from fullcond.teach.reading.claims import Reading, answer_in, as_bugs, read
from fullcond.teach.reading.notation import Notation
from fullcond.teach.reading.sheet import Sheet
from fullcond.teach.selection import parsed_node, select, unknown_behind
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.wording import error_in_words, quoted

RESTATED = "This only restates the model's densities. Write them out, keep those that matter, and collect terms."
_BARE_FAMILY = "The family earns nothing alone, with parameters that use none of the node's children."
_TWO_ANSWERS = "There are different answers to one question. Give one."
# The words before a second answer. `or` alone may be an odds ratio.
_SECOND_ANSWER = re.compile(r"(?i)\b(?:either|or(?: maybe| perhaps)?|alternatively),? +(?=[\w\\][\w\[\]-]* ?[~(])")
_WORST_FIRST = ("wrong", "not general", "right here", "right", "not named", "not derived")
_LONGEST_READING = 500  # characters
_MOST_ANSWERS = 50  # about one variable
_MOST_SKIPPED = 5  # lines that would stop a whole text from being read

_Bare = Callable[[Term], Reading]  # reads a line with no left side as an answer about a node


@dataclass(frozen=True)
class Mark:
    """The result for one node in one file. `node` is empty if the whole file could not be read."""

    file: str
    node: str
    result: str
    findings: Sequence[str] = ()
    right_parts: frozenset[str] = frozenset()  # of an answer that is not right

    @property
    def ok(self) -> bool:
        return self.result.startswith("right")

    @property
    def comment(self) -> str:
        return " ".join(self.findings)


@dataclass
class _NodeAnswers:
    """What a text says of one node: its answers, not yet read, and the check of any steps that lead to them."""

    answers: list[Callable[[], Reading]] = field(default_factory=list)
    steps: Callable[[], Verdict] | None = None


def result_of(verdict: Verdict) -> str:
    if verdict.general is False:
        return "right here" if verdict.ok else "not general"
    return "right" if verdict.ok else "wrong"


class Marker:
    """Marks texts about one model."""

    def __init__(self, models: TrialModels, general: bool, notation: Notation) -> None:
        self.models, self.general, self.notation = models, general, notation
        self._written = lru_cache(8)(self._written_in)  # one text is read once for all its questions

    def of_text(self, text: str, node: str) -> dict[str, Mark]:
        """A mark for each node that a text answers. Every step of a derivation must follow."""
        found, unread, _ = self._written(text, node)
        if not found:
            raise unread[0] if unread else FullcondError("There is no `~` relation in it.")
        return {name: self._mark(name, name, each, "") for name, each in found.items()}

    def of_question(self, text: str, node: str, form: str, is_own: bool) -> Mark:
        """The mark for a "distribution" or a "log_kernel", in which only the final answer counts. If the text
        `is_own` to this question, that answer need not name its node.
        """
        behind = unknown_behind(self.models.graph, node)
        name = select(self.models.graph, behind)[0].name
        text = _SECOND_ANSWER.sub("; ", text)
        try:
            found, unread, bare = self._written(text, "")
        except FullcondError as error:
            return Mark("", name, "error", [error_in_words(error)])
        if name not in found and not is_own:
            return Mark("", name, "missing", ["There is no answer.", *map(error_in_words, unread[:3])])
        is_log = form == "log_kernel"
        unnamed = partial(answer_in, text, parsed_node(node), self.models.vocabulary, self.notation, is_log)
        mark = self._mark(name, behind, found.get(name) or _NodeAnswers([unnamed]), form)
        others = bare if name in found else bare[:-1]
        if is_own and (mark.ok or mark.right_parts) and any(self._contradicts(each, node, mark) for each in others):
            return Mark("", name, "two answers", [_TWO_ANSWERS])
        return mark

    def _contradicts(self, line: _Bare, node: str, mark: Mark) -> bool:
        """Whether a line with no left side is another distribution for the node. A likelihood mentions the node."""
        with suppress(FullcondError):
            reading = line(parsed_node(node))
            if mark.node not in self.models.vocabulary.unknowns_in(reading.statement.distribution):
                other, _ = self._of_answer(mark.node, reading, "")
                is_attempt = other.result not in ("not derived", "not named")
                return is_attempt and not (other.ok and mark.ok) and other.comment != mark.comment
        return False

    def _written_in(self, text: str, node: str) -> tuple[dict[str, _NodeAnswers], list[FullcondError], list[_Bare]]:
        """What a text says of each node, its unreadable lines, and its lines with no left side. An answer that names no
        node is about `node`.
        """
        found, vocabulary = defaultdict[str, _NodeAnswers](_NodeAnswers), self.models.vocabulary
        if (readings := as_bugs(text, vocabulary)) and self._is_sound(readings[0]):
            for reading in readings:
                found[reading.statement.target.name].answers.append(partial(replace, reading))
            return {name: each for name, each in found.items() if self._is_answer(name)}, [], []
        (sheet, skipped), by_node = self._sheet(text), defaultdict(list)
        for claim in sheet.claims or (sheet.bare[-1:] if node else []):
            by_node[sheet.subject(claim.head or node)].append(claim)
        for name, claims in by_node.items():
            asked = parsed_node(node) if node and not claims[0].head else None
            if len(steps := steps_of(claims)) > 1 and steps[0].relation in ("∝", "="):
                found[name].steps = partial(judged_steps, self.models, sheet, steps, asked, name, self.general)
                claims = [claim for claim in claims if claim.relation in ("~", "<-") or claim is claims[-1]]
            found[name].answers = [partial(read, sheet, claim, asked) for claim in claims]
        answered = {name: each for name, each in found.items() if self._is_answer(name)}
        unread = [*skipped, *(each.error for each in sheet.unread if each.error)]
        return answered, unread, [partial(read, sheet, claim) for claim in sheet.bare]

    def _is_sound(self, reading: Reading) -> bool:
        """Whether BUGS text can be taken whole. If not, it is read line by line, so that a fault spoils less, and
        a line that only repeats a datum is skipped.
        """
        try:
            defined = Workings(self.models.graph, reading.block).written
        except FullcondError:
            return False
        return self.models.graph.data.arrays.keys().isdisjoint(defined)

    def _is_answer(self, name: str) -> bool:
        """Whether a claim about this name is more than the likelihood, restated."""
        factors = self.models.vocabulary.factors(name)
        return not factors or any(factor.role is not Role.OBSERVED for factor in factors)

    def _sheet(self, text: str) -> tuple[Sheet, list[FullcondError]]:
        """Read a text, without any line that would stop the rest from being read, as a broken `for` does."""
        lines, skipped = text.splitlines(), list[FullcondError]()
        while True:
            try:
                return Sheet("\n".join(lines), self.models.vocabulary, self.notation), skipped
            except FullcondError as error:
                if not error.place or len(skipped) == _MOST_SKIPPED:
                    raise
                lines[error.place.line - 1] = ""
                skipped.append(error)

    def _mark(self, name: str, node: str, written: _NodeAnswers, form: str) -> Mark:
        mark = None
        try:
            if len(written.answers) > _MOST_ANSWERS:
                raise FullcondError(
                    f"There are more than {_MOST_ANSWERS} answers about `{name}`. Write one, in a loop."
                )
            mark = self._of_answers(name, node, [answer() for answer in written.answers], form)
            if written.steps and not (form and mark.ok) and (verdict := written.steps()).line:
                findings = [verdict.headline, *_findings(verdict)]
                return replace(mark, result=mark.result if form else "wrong", findings=findings)
            return mark
        except (FullcondError, RecursionError, MemoryError) as error:
            return mark if form and mark else Mark("", name, "error", [error_in_words(error)])

    def _of_answers(self, name: str, node: str, readings: Sequence[Reading], form: str) -> Mark:
        """One mark for all the answers about a node. Several may be for different elements, or may all be right."""
        each = [self._of_answer(name, reading, form) for reading in readings]
        attempts = [(mark, nodes) for mark, nodes in each if mark.result not in ("not derived", "not named")] or each
        covered = [element for _, nodes in attempts for element in nodes]
        worst = min((mark for mark, _ in attempts), key=lambda mark: _WORST_FIRST.index(mark.result))
        differ = len(set(covered)) < len(covered) and len({mark.comment for mark, _ in attempts}) > 1
        if differ and worst.result in ("wrong", "not general"):
            return Mark("", name, "two answers", [_TWO_ANSWERS])
        if (worst.ok or worst.right_parts) and (left := sorted(set(self._asked(node)) - set(covered))):
            return Mark("", name, "incomplete", [f"There is no answer for {quoted(left)}."])
        right_parts = worst.right_parts.intersection(*(mark.right_parts for mark, _ in attempts if not mark.ok))
        return replace(worst, right_parts=right_parts)

    def _asked(self, node: str) -> Iterator[str]:
        """The elements that need an answer."""
        for part in select(self.models.graph, node)[1]:
            if part.relation in self.models.derivations.latent:
                yield from part.node_names

    def _of_answer(self, name: str, reading: Reading, form: str) -> tuple[Mark, Sequence[str]]:
        """The mark for one answer, and the nodes that it is about."""
        models, question = self.models, Question.of(reading)
        verdict = judged(models, question, name, self.general)
        mark = Mark("", name, result_of(verdict), _findings(verdict))
        if verdict.ok and reading.statement.distribution.function == KERNEL:
            has_name = bool(credit.parts_of_answer(models, name))
            must_expand = has_name or (bool(form) and not credit.is_enumerated(models, name))
            if (must_expand and credit.calls_densities(reading)) or credit.is_whole_joint(models, question, name):
                mark = Mark("", name, "not derived", [RESTATED])
            elif has_name and form == "distribution":
                mark = Mark("", name, "not named", ["The kernel is right. Name its family, with the parameters."])
        elif not verdict.ok and credit.is_the_prior(models, question):
            mark = Mark("", name, "not derived", ["This is the prior. Multiply it by the densities of its children."])
        elif not verdict.ok and form == "distribution":
            parts = credit.right_parts(models, question, name, self.general)
            if parts == {credit.FAMILY} and mark.result == "wrong" and not credit.uses_a_child(models, question):
                mark = replace(mark, findings=[_BARE_FAMILY, *mark.findings])
            else:
                mark = replace(mark, right_parts=parts)
        return mark, verdict.nodes


def _findings(verdict: Verdict) -> list[str]:
    reading = [f"Read as: {verdict.reading[:_LONGEST_READING]}"] if verdict.reading and not verdict.ok else []
    return [*verdict.findings, *reading]
