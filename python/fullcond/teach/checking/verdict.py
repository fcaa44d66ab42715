"""`Model.check`: from a node and an answer to a verdict."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fullcond.conditionals.enumeration import Enumerated
from fullcond.errors import FullcondError, ModelError
from fullcond.frontends.syntax import Name
from fullcond.graph.graph import Graph
from fullcond.teach.checking.answers import Answer, FunctionAnswer, ReturnedDistribution, ReturnedKernel
from fullcond.teach.checking.comparison import AnswerComparison, compared
from fullcond.teach.checking.difference import Difference
from fullcond.teach.checking.draws import DRAWS, FALSE_ALARMS, NOT_FINITE, STATES, DrawingFunction
from fullcond.teach.checking.judgement import Judgement, hidden_by_rows, is_plainly_wrong, judge
from fullcond.teach.checking.question import Question
from fullcond.teach.checking.statements import Workings
from fullcond.teach.diagnosis.evidence import needs, rounding
from fullcond.teach.diagnosis.findings import Diagnosis
from fullcond.teach.document import Derivation
from fullcond.teach.reading.claims import answer_in, text_of, within_limits
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.selection import about, parsed_node, parts_of
from fullcond.teach.states import require_arguments
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.other_numbers import is_constant, numbers_of
from fullcond.teach.trials.states import TrialStates, of_order_one
from fullcond.teach.wording import numerals, quoted

_NOT_RIGHT = "Not right: this is not the full conditional of {}."
_NOT_NORMALISED = "It is proportional to the probabilities, but does not add up to 1. Divide by its sum, or write `∝`."
_HIDDEN = "Beside these data the difference is almost lost in rounding, so this was found with data of order one."
_ABOUT_DRAWS = (
    f"This is a statistical test, on {DRAWS:,} draws at each of {STATES} states. "
    f"It fails a right answer once in {1 / FALSE_ALARMS:,.0f} times, and can miss a small error."
)


@dataclass(frozen=True, repr=False)
class Verdict:
    """The result of a check, which is true if the answer is right. Print it to see why.

    Attributes:
        ok: Whether the answer is accepted.
        headline: The verdict in a sentence.
        findings: What is right and wrong in the answer. They do not give the solution away.
        general: Whether a right formula stays right for other data and constants; None if that was not tried.
        nodes: The nodes that the answer was about.
        reading: How the answer was read, if it was not written in BUGS.
        line: In a derivation, the first line that does not follow.

    Examples:
        >>> model = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7})
        >>> model.check("p", "dbeta(1 + y, 1 + 10)").headline
        'Not right: this is not the full conditional of p.'
    """

    ok: bool
    headline: str
    findings: Sequence[str] = ()
    general: bool | None = None
    nodes: Sequence[str] = ()
    explain: Callable[[], Derivation] | None = field(default=None, compare=False)
    reading: str = ""
    line: int | None = None

    def __bool__(self) -> bool:
        return self.ok

    def solution(self) -> Derivation:
        """The right answer, with its derivation."""
        if self.explain is None:
            raise FullcondError("This verdict is not about one node. Use `model.explain()`.")
        return self.explain()

    def __str__(self) -> str:
        wrapped = (textwrap.fill(line, 110, initial_indent="  - ", subsequent_indent="    ") for line in self.findings)
        reading = textwrap.wrap(self.reading, 110, initial_indent="  Read as: ", subsequent_indent="    ", max_lines=8)
        return "\n".join([self.headline, *reading, *wrapped])

    __repr__ = __str__


def verdict_from(judgement: Judgement[Difference], what: str, findings: Sequence[str], general: bool) -> Verdict:
    """The verdict on an answer that should be `what`. The findings are for a wrong one."""
    if not judgement.ok:
        return Verdict(False, f"Not right: this is not {what}.", findings)
    if judgement.general is not False:
        return Verdict(True, f"Right: this is {what}.", general=judgement.general)
    opening = "Not accepted: right" if general else "Right"
    headline = f"{opening} for these numbers, but not when the data and the named constants are varied."
    return Verdict(not general, headline, general=False)


def has_blanks(answer: object) -> bool:
    """Whether this is an exercise's placeholder, such as "dgamma(..., ...)". `mu | ...` and `1, ..., n` are not."""
    text = re.sub(r"#.*|(\||\\mid) *\.{3}|[\w}] *, *\.{3} *, *\w", "", answer) if isinstance(answer, str) else ""
    blanks = re.search(r"(?<![\w.])\.{3}(?![\w.])", text)
    return answer is ... or bool(blanks)


def question_of(
    models: TrialModels,
    node: str,
    answer: object,
    log_kernel: object,
    draw: object,
    notation: str | Notation | None = None,
) -> Question:
    """Pair a node with the one form of answer that was given, and read it if it is text."""
    term, settings = parsed_node(node), notation_from(notation)
    forms: dict[type[FunctionAnswer], object] = {
        ReturnedDistribution: answer,
        ReturnedKernel: log_kernel,
        DrawingFunction: draw,
    }
    given = [(kind, value) for kind, value in forms.items() if value is not None]
    if len(given) != 1:
        raise FullcondError("Give exactly one of an answer, `log_kernel=` and `draw=`.")
    kind, value = given[0]
    if callable(value):
        require_arguments("The function", value, *kind.arguments)
        return Question(term, (kind, value))
    if not isinstance(value, str) or kind is DrawingFunction:
        forms_in_words = "a function" if kind is DrawingFunction else "BUGS text or a function of the state"
        raise FullcondError(f"An answer of this kind is {forms_in_words}, not a {type(value).__name__}.")
    if not value.strip():
        raise FullcondError("The answer is empty. Write a distribution, such as 'dgamma(a + 1, b)'.")
    with about("the answer"):
        question = Question.of(answer_in(value, term, models.vocabulary, settings, kind is ReturnedKernel))
        if question.loops:
            _require_every_node(models.graph, question)
        return replace(question, loops=())


def _require_every_node(graph: Graph, question: Question) -> None:
    """Refuse an answer about a whole variable whose loop stops short of some of its nodes."""
    assert isinstance(question.node, Name)
    workings = Workings(graph, question.block)
    covered, every = (
        [(part.relation, row) for part in parts_of(graph, node, workings.inside(loops)) for row in part.members]
        for node, loops in ((question.node, question.loops), (replace(question.node, indices=None), ()))
    )
    left = sorted(relation.node_name(row) for relation, row in {*every} - {*covered} if relation in graph.inputs)
    if left:
        raise FullcondError(f"The loop leaves out {quoted(left)}.")


def judged(models: TrialModels, question: Question, node: str, general: bool) -> Verdict:
    """Judge an answer. It is right if it is so for any of the model's `ways_to_count` its missing values."""
    with about("the answer", ModelError), within_limits(question.place):
        first = question.answers(models.actual())
        reading = f"{text_of(question.node)} ~ {first[0].in_words()}" if question.place else ""
    nodes = [name for answer in first for name in answer.reference.node_names]
    verdict = _judged(models, question, node, general)
    if verdict.ok and question.is_normalised and not all(map(_adds_up_to_one, first)):
        verdict = Verdict(False, _NOT_RIGHT.format(node), [_NOT_NORMALISED])
    if not verdict.ok and verdict.general is None:
        verdict = next(_under_other_conventions(models, question, node), verdict)
    return replace(verdict, findings=[*verdict.findings, *question.notes], nodes=nodes, reading=reading)


def _adds_up_to_one(answer: Answer) -> bool:
    """Whether the probabilities of an enumerated node's values do. A share of the cells may have lost their digits."""
    reference = answer.reference
    if not isinstance(reference.conditional, Enumerated):
        return True
    logs = answer.at(reference.states).log_density(reference.points)[1:]
    with np.errstate(all="ignore"):
        totals = np.exp(np.where(np.isfinite(reference.factors[0, 1:]), logs, -np.inf)).sum(axis=0)
    totals = totals[np.isfinite(logs).any(axis=0) & ~np.isnan(totals)]
    return not totals.size or bool(np.mean(np.abs(totals - 1) > 1e-6) < 0.5)


def _under_other_conventions(models: TrialModels, question: Question, node: str) -> Iterator[Verdict]:
    """The verdict on a wrong answer that would be right if its last argument meant what other books mean by it."""
    for read_as, meant, other in question.with_other_conventions():
        with suppress(FullcondError):
            if all(each.ok for each in _compared(other, models.actual())) and _judged(models, other, node, False).ok:
                headline = f"Not right as it was read, but the full conditional of {node} in another convention."
                finding = f"Your last argument is the {meant}, but it was read as the {read_as}."
                yield Verdict(False, headline, [finding])


def _compared(question: Question, trial: TrialStates) -> list[AnswerComparison]:
    return [compared(answer) for answer in question.answers(trial)]


def judgement_on(
    models: TrialModels,
    question: Question,
    compare: Callable[[Question, TrialStates], list[AnswerComparison]],
    counted: frozenset[str] = frozenset(),
) -> Judgement[AnswerComparison]:
    """Judge an answer, and if it is right only for these numbers, see that none which it has typed in hides a slip.

    A very large or small constant can, so its name is put back and varied. That is sound only if the constant is typed
    as it is wherever it belongs: it must plainly matter, and no other number may look as if it was computed from it.
    """
    resized = not question.names_one_row
    judgement = judge(models, partial(compare, question), counted, resized)
    if judgement.general is not False:
        return judgement
    constants = {float(values): name for name, values in numbers_of(models.graph).items() if not values.ndim}
    extreme = {number for number in question.typed_numbers if of_order_one(np.array(number)) != number}

    def matters(name: str) -> bool:
        """It does if a small change to it shows, or if the answer overflows so widely that none could."""
        nearby = models.with_changed([name], counted, order_one=False)
        found = compare(question, nearby) if nearby else []
        return any(is_plainly_wrong(each) or each.usable.sum(axis=0).max() < 2 for each in found)

    with suppress(FullcondError):  # the answer has no value for the other numbers
        typed = {value: name for value, name in constants.items() if abs(value) in extreme}
        names = {value: name for value, name in typed.items() if extreme <= set(map(abs, typed)) and matters(name)}
        if names and (again := judge(models, partial(compare, question.with_names(names)), counted, resized)).is_hidden:
            return again
    return judgement


def _judged(models: TrialModels, question: Question, node: str, general: bool) -> Verdict:
    """The verdict on an answer as it was read. A wrong one gets the first diagnosis that explains it."""
    first, failures = question.answers(models.actual()), []
    if isinstance(first[0], DrawingFunction):
        return _of_draws(models, question, node)

    def on_generated_data(counted: frozenset[str]) -> list[AnswerComparison]:
        with suppress(FullcondError):
            if generated := models.varied(counted, not question.names_one_row):
                return _compared(question, generated)
        return []

    for counted in models.ways_to_count:
        judgement = judgement_on(models, question, _compared, counted)
        if judgement.ok:
            return _of_right_answer(judgement, first, node, general)
        failures.append((judgement, partial(on_generated_data, counted)))
    accounts = []
    for judgement, elsewhere in failures:
        is_explained, findings = _diagnosed(judgement.differences, elsewhere)
        findings += [] if is_explained else rounding(question.block, judgement.differences)
        accounts.append([*findings, _HIDDEN] if judgement.is_hidden else findings)
        if is_explained:
            return Verdict(False, _NOT_RIGHT.format(node), accounts[-1])
    return Verdict(False, _NOT_RIGHT.format(node), accounts[0])


def _of_draws(models: TrialModels, question: Question, node: str) -> Verdict:
    def faults_in(trial: TrialStates) -> list[str]:
        answers = question.answers(trial)
        return [line for answer in answers if isinstance(answer, DrawingFunction) for line in answer.findings()]

    accounts = []
    for counted in models.ways_to_count:
        faults = faults_in(models.actual(counted))
        if not faults and not question.names_one_row:
            hidden = hidden_by_rows(models, faults_in, counted)
            faults = [] if NOT_FINITE in hidden else hidden  # few rows may leave a group with no mean
        if not faults:
            return Verdict(True, f"Right: no fault shows in your draws of {node}.", [_ABOUT_DRAWS])
        accounts.append(faults)
    return Verdict(False, _NOT_RIGHT.format(node), [*dict.fromkeys(accounts[0]), _ABOUT_DRAWS])


def _of_right_answer(
    judgement: Judgement[AnswerComparison], answers: list[Answer], node: str, general: bool
) -> Verdict:
    """The verdict on a right answer, with the names that it should have used if it is not general."""
    verdict = verdict_from(judgement, f"the full conditional of {node}", (), general)
    if verdict.general is not False:
        return verdict
    graph, read = answers[0].reference.graph, {name for answer in answers for name in answer.used}
    findings = []
    for variable in dict.fromkeys(variable for answer in answers for variable in needs(answer.reference)):
        if variable.name not in read and (variable.from_data or is_constant(variable)):
            value = answers[0].reference.trial.mapping(answers[0].reference.states[0])[variable.name]
            only = f"It is right only when {variable.name} = {numerals(value)}: it" if not variable.shape else "It"
            findings.append(f"{only} does not change with `{variable.name}`.")
    if foreign := sorted(read & (graph.data.arrays.keys() - graph.variables.keys())):
        findings.append(f"It reads {quoted(foreign)}, which the model does not define, and which so stays as it was.")
    if not findings and judgement.differences:
        findings = ["With other numbers:", *_diagnosed(judgement.differences, list)[1]]
    return replace(verdict, findings=findings or ["It cannot be evaluated for data of another size."])


def _diagnosed(
    comparisons: Sequence[AnswerComparison], elsewhere: Callable[[], list[AnswerComparison]]
) -> tuple[bool, list[str]]:
    """Diagnose the first group of nodes that the answer fails for. Return whether it is explained, and findings."""
    position = next((k for k, comparison in enumerate(comparisons) if not comparison.ok), None)
    if position is None:
        return False, ["Your answer has no finite value at any state that was tried."]

    def same_elsewhere() -> Diagnosis | None:
        others = elsewhere()
        return Diagnosis(others[position]) if len(others) == len(comparisons) else None

    diagnosis = Diagnosis(comparisons[position], same_elsewhere)
    findings = diagnosis.findings()
    count, wrong = sum(c.count for c in comparisons), [np.flatnonzero(c.wrong_nodes) for c in comparisons]
    if 0 < sum(map(len, wrong)) < count and all(c.is_judged.all() for c in comparisons):
        names = [c.reference.node_names[k] for c, nodes in zip(comparisons, wrong, strict=True) for k in nodes]
        findings.insert(0, f"It is right for {count - len(names)} of the {count} nodes, but not for {quoted(names)}.")
    return diagnosis.is_explained, findings
