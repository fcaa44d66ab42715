"""`Model.check` for a block, or with nodes integrated out. The truth is the log joint over those nodes' conditional."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from fullcond.errors import FullcondError, ModelError
from fullcond.graph.graph import Graph
from fullcond.indexing import Flags, Floats, Integers
from fullcond.teach.at_state import slots_of
from fullcond.teach.checking.answers import Answer
from fullcond.teach.checking.block_answers import BlockAnswer, Given
from fullcond.teach.checking.block_draws import DRAWS, STATES, faults_of_draws
from fullcond.teach.checking.comparison import AnswerComparison
from fullcond.teach.checking.difference import Difference
from fullcond.teach.checking.judgement import Judgement, hidden_by_rows, judge
from fullcond.teach.checking.question import Question
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.checking.statements import in_any_notation, is_rewritten
from fullcond.teach.checking.verdict import Verdict, has_blanks, judged, judgement_on, question_of, verdict_from
from fullcond.teach.evaluating import compiled, evenly_spaced
from fullcond.teach.integrating.elimination import Elimination
from fullcond.teach.integrating.names import Names
from fullcond.teach.integrating.reference import log_marginal
from fullcond.teach.integrating.request import Request
from fullcond.teach.reading.building import KERNEL
from fullcond.teach.reading.claims import text_of, within_limits
from fullcond.teach.reading.notation import Notation
from fullcond.teach.selection import Selection, about, select
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.states import TrialStates
from fullcond.teach.wording import numerals, quoted

_MOST_NUMBERS = 600_000  # read in moving a plate's nodes one at a time; it allows all of a homework's nodes
_MOST_DRAWN = 50  # numbers in a block whose draws are tested; with more, the test sees little
_SHARES = (1, 1, 1, 0.5, 0.1)  # how far each trial value lies towards the block's value in another state
_SMALL_OR_BUILT_IN = (
    "Either the function has an error that so many data hide, or it has some of these numbers built in. "
    "To tell which, take all data, sizes and constants from the state."
)
Marginal = Callable[[Floats], Floats]  # from states to a column for each term of the log density


def request_for(
    graph: Graph, node: str | Sequence[str], answer: object, integrate: str | Sequence[str]
) -> Request | None:
    """The request, or None if this is about a full conditional. A `dmnorm` for a plate makes it a block."""
    if isinstance(node, str) and isinstance(answer, str) and re.search(r"\bdm(norm|t)\b", answer):
        with suppress(FullcondError):
            if not any(part.relation.event for part in select(graph, node)[1]):
                return Request.of([node], integrate)
    return Request.of(node, integrate) if integrate or isinstance(node, list | tuple) else None


def check_request(
    models: TrialModels,
    request: Request,
    answer: object,
    log_kernel: object,
    draw: object,
    general: bool,
    notation: str | Notation | None = None,
) -> Verdict:
    """The verdict on an answer about a block or a collapsed conditional, in whichever form it was given."""
    if any(map(has_blanks, (answer, log_kernel, draw))):
        return Verdict(False, f"Not answered yet: put {request} in place of the `...`.")
    if draw is not None:
        if not callable(draw) or answer is not None or log_kernel is not None:
            raise FullcondError("Give exactly one of an answer, `log_kernel=` and `draw=`, which is a function.")
        return _check_draws(models, request, draw, general)
    if request.is_block:
        if (answer is None) == (log_kernel is None):
            raise FullcondError("Give exactly one of an answer and `log_kernel=`.")
        given, around = (log_kernel, KERNEL) if answer is None else (answer, "")
        read = given if callable(given) else in_any_notation(given, around, request.nodes[0], models, notation)
        return _check_block(models, request, read, bool(around), general)
    question = question_of(models, request.nodes[0], answer, log_kernel, None, notation)
    return _check_node(models, request, question, general)


def marginal_in(trial: TrialStates, request: Request) -> Marginal:
    """The log joint with the request's nodes integrated out, compiled once for each version of the model."""
    if (key := ("integrated", request.out)) not in trial.references:
        with request.refusing():
            elimination = Elimination(trial.derivations, Names(trial.graph)).integrate(request.integrated(trial.graph))
        trial.references[key] = compiled(trial.graph, log_marginal(elimination))
    marginal: Marginal = trial.references[key]
    return marginal


class _MarginalDensity(ReferenceDensity):
    """A full conditional's points, with the marginal as the truth. Only the `chosen` nodes are judged."""

    def __init__(self, full: ReferenceDensity, marginal: Marginal) -> None:
        kept = vars(full.without_extremes).items()
        vars(self).update({name: value for name, value in kept if name not in ("factors", "without_extremes")})
        self._marginal = marginal
        size = sum(factor.elements.size for factor in self.graph.posterior_factors)
        most = max(3, _MOST_NUMBERS // (size * len(self.points) * len(self.states)))
        self.chosen: list[int] = evenly_spaced(self.count, min(most, 50)).tolist()

    def truth(self, states: Floats, points: Floats) -> Floats:
        full, values = super().truth(states, points), points.reshape(-1, self.count, *self.factor.event)
        logs: Floats = np.empty(0)
        for node in self.chosen:
            moved = np.tile(states, (len(points), 1))
            moved[:, self.slots[node]] = values[:, node]
            terms = self._marginal(moved).T
            logs = logs if logs.size else np.full((len(terms), len(values), self.count), np.nan)
            logs[:, :, node] = terms
        # The prior may rule a value out, and the last row is the Jacobian.
        jacobian = np.where(full[0] == -np.inf, -np.inf, full[-1])
        logs = np.where(full[0] == -np.inf, 0, logs.reshape(len(logs), len(points), -1))
        return np.concatenate([jacobian[None], logs])


def _check_node(models: TrialModels, request: Request, question: Question, general: bool) -> Verdict:
    """Judge the conditional of one node, or of each node of a plate, with others integrated out."""
    request.parts(models.graph)

    @cache
    def compare(question: Question, trial: TrialStates) -> list[AnswerComparison]:
        marginal, comparisons = marginal_in(trial, request), []
        with about("the answer", ModelError), within_limits(question.place):
            answers = question.answers(trial)
        for answer in map(copy, answers):
            answer.reference = reference = _MarginalDensity(answer.reference, marginal)
            comparisons.append(AnswerComparison(answer, reference.chosen if reference.count > 1 else None))
        return comparisons

    judgement = judgement_on(models, question, compare)
    here, findings = compare(question, models.actual()), list[str]()
    if not judgement.ok:
        findings = list(_reads_what_is_out(models, request, judgement))
        with suppress(FullcondError):
            if findings and judged(models, question, request.nodes[0], False).ok:
                findings = [f"This is the full conditional, given {quoted(request.out)}. Integrate that out."]
        for comparison in (each for each in judgement.differences if not each.ok):
            findings += [*_counts_itself(comparison.answer), *_example(comparison)]
            findings += ["It allows other values than the node can take."] * (not comparison.wrong.any())
            break
    verdict = verdict_from(judgement, str(request), findings, general)
    nodes = [name for each in here for name in each.reference.node_names]
    if judgement.ok and (tried := sum(int(each.is_judged.sum()) for each in here)) < len(nodes):
        verdict = replace(verdict, findings=[f"It was tried at {tried} of the {len(nodes)} nodes."])
    reading = f"{text_of(question.node)} ~ {here[0].answer.in_words()}" if question.place else ""
    return replace(verdict, nodes=nodes, reading=reading)


def _check_block(models: TrialModels, request: Request, answer: Given, is_kernel: bool, general: bool) -> Verdict:
    """Judge the joint conditional of several nodes."""
    laws = list[str]()

    def compare(trial: TrialStates) -> list[Difference]:
        parts, marginal = request.parts(trial.graph), marginal_in(trial, request)
        (slots, is_whole), states = _slots(trial, parts), trial.states
        given = BlockAnswer(trial, parts, slots, answer, is_kernel)

        def truth(states: Floats, points: Floats) -> Floats:
            return marginal(given.moved(states, points)).T.reshape(-1, *points.shape[:2])

        own, points = states[:, slots], [states[:, slots]]
        for shift, share in enumerate(_SHARES, 1):
            points.append(own + np.where(is_whole, 1, share) * (np.roll(own, shift, axis=0) - own))
        laws.append("; ".join(given.laws))
        return [Difference(trial, truth, given.log_density, states, np.array(points), read=given.read)]

    judgement = judge(models, compare, resized=request.can_be_resized)
    findings = [*_reads_what_is_out(models, request, judgement), *chain(*map(_example, judgement.differences))]
    verdict = verdict_from(judgement, str(request), findings, general)
    nodes = [name for part in request.parts(models.graph) for name in part.node_names]
    return replace(verdict, nodes=nodes, reading=laws[0] if not callable(answer) and is_rewritten(answer) else "")


def _slots(trial: TrialStates, parts: list[Selection]) -> tuple[Integers, Flags]:
    """Where a block's numbers are in a state, and which of them are whole."""
    each = [slots_of(trial.layout, part.factor, part.members).ravel() for part in parts]
    is_whole = [part.factor.distribution.support.whole for part in parts]
    return np.concatenate(each), np.repeat(is_whole, list(map(len, each)))


def _check_draws(models: TrialModels, request: Request, draw: Callable[..., object], general: bool) -> Verdict:
    """Judge a function that draws all the nodes asked about, from their joint conditional."""
    parts = request.parts(models.graph)
    slots, is_whole = _slots(models.actual(), parts)
    if is_whole.any() or len(slots) > _MOST_DRAWN:
        raise FullcondError(
            f"With a block or `integrate=`, `draw=` is for up to {_MOST_DRAWN} continuous numbers. "
            "Give a distribution or `log_kernel=`."
        )
    note = f"This is a statistical test, on {DRAWS:,} draws at each of {STATES} states. It can miss a small error."
    nodes = [name for part in parts for name in part.node_names]

    def faults_in(trial: TrialStates) -> list[str]:
        return faults_of_draws(trial, _slots(trial, request.parts(trial.graph))[0], marginal_in(trial, request), draw)

    faults, doubts = faults_in(models.actual()), list[str]()
    with suppress(FullcondError):  # the function cannot take data of another size
        if not faults and (generated := models.varied(frozenset(), request.can_be_resized)):
            doubts = faults_in(generated)
    if doubts and request.can_be_resized:
        faults = hidden_by_rows(models, faults_in)
    if faults:
        return Verdict(False, f"Not right: these are not draws from {request}.", [*faults, note], nodes=nodes)
    if not doubts:
        return Verdict(True, f"Right: these draws fit {request}.", [note], nodes=nodes)
    opening = "Not accepted" if general else "In doubt"
    headline = f"{opening}: no fault shows in these draws for these data, but one does for a few generated rows."
    return Verdict(not general, headline, [*doubts, _SMALL_OR_BUILT_IN, note], general=False, nodes=nodes)


def _reads_what_is_out(models: TrialModels, request: Request, judgement: Judgement[Difference]) -> Iterator[str]:
    if names := sorted({factor.variable.name for factor in request.integrated(models.graph)} & judgement.read):
        yield f"Your answer uses {quoted(names)}, but what is integrated out cannot be in it."


def _counts_itself(answer: Answer) -> Iterator[str]:
    """See whether the answer changes with the node's own value, as it does when counts include the node."""
    reference = answer.reference
    states, points = reference.states[:1], reference.points[:, : reference.count]
    moved = np.tile(states, (len(points), 1))
    moved[:, reference.slots[0]] = points[:, 0]
    with np.errstate(all="ignore"):
        logs = answer.at(moved).log_density(np.concatenate([points] * len(points), axis=1))[:, :: reference.count]
        changes = np.abs((logs - logs[:1]) - (logs - logs[:1])[:, :1])
    if (changes[np.isfinite(changes)] > 1e-6).any():
        node = reference.node_name(0)
        yield f"Your answer changes with the current value of `{node}`. Leave it, and its children, out of the sums."


def _example(difference: Difference) -> Iterator[str]:
    if (is_clear := difference.wrong & difference.usable).any():
        point, cell = np.unravel_index(np.argmin(np.where(is_clear, np.abs(difference.rise), np.inf)), is_clear.shape)
        start, end = (numerals(difference.points[row, cell]) for row in (difference.best[0, cell], point))
        true, given = difference.changes_at(int(point), int(cell))
        move = f"a move from {start} to {end}"
        yield f"For example, at one state {move} changes the true log density by {true}, but yours by {given}."
    elif difference.wrong.any():
        yield "Your answer gives no density to values that are possible."
