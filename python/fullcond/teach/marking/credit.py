"""What an answer deserves, beyond right or wrong: its right parts, and whether it merely copies the model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.enumeration import Enumerated
from fullcond.distributions import Distribution, Gamma, InverseGamma
from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Call, Statement, terms_in
from fullcond.graph.build.declare import statements_in
from fullcond.teach.checking.comparison import AnswerComparison, compared
from fullcond.teach.checking.question import Question
from fullcond.teach.checking.statements import without_conditionals
from fullcond.teach.diagnosis.findings import Diagnosis, is_close
from fullcond.teach.evaluating import distribution_at
from fullcond.teach.reading.building import LOG_DENSITY
from fullcond.teach.reading.claims import Reading
from fullcond.teach.selection import names_behind
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.other_numbers import right_sides

FAMILY = "family"


def _conditionals(models: TrialModels, name: str) -> Iterator[object]:
    for factor in models.derivations.latent:
        if factor.variable.name == name:
            yield from models.derivations.conditionals(factor)


def parts_of_answer(models: TrialModels, name: str) -> list[str]:
    """The family of a node's conditional and each of its parameters; none if the conditional has no name."""
    laws = [each.distribution.untruncated for each in _conditionals(models, name) if isinstance(each, Conjugate)]
    return [FAMILY, *dict.fromkeys(word for law in laws for word, _, _ in law.parameters)] if laws else []


def is_enumerated(models: TrialModels, name: str) -> bool:
    return any(isinstance(each, Enumerated) for each in _conditionals(models, name))


def right_parts(models: TrialModels, question: Question, name: str, general: bool) -> frozenset[str]:
    """The parts that hold in a wrong answer. If every parameter does, the fault is in the family's bounds."""
    parts, best = set(parts_of_answer(models, name)), set[str]()
    for counted in models.ways_to_count:
        other = models.varied(counted, not question.names_one_row) if general else None
        right = set(parts)
        for trial in filter(None, [models.actual(counted), other]):
            try:
                right = right.intersection(*(_right_in(compared(answer)) for answer in question.answers(trial)))
            except FullcondError:  # it has no value for data of another size
                right &= {FAMILY}
        best = max(best, right - {FAMILY} if right == parts else right, key=len)
    return frozenset(best)


def _right_in(comparison: AnswerComparison) -> set[str]:
    diagnosis = Diagnosis(comparison)
    if comparison.reference.scale:
        return _right_on_another_scale(diagnosis)
    return {FAMILY, *diagnosis.mine} - set(diagnosis.wrong) if diagnosis.mine else set()


def _right_on_another_scale(diagnosis: Diagnosis) -> set[str]:
    """A variance's inverse gamma has the parameters of its precision's gamma, and so do other powers of it."""
    reference, given = diagnosis.reference, diagnosis.comparison.evaluated.distribution
    if given is None or not isinstance(conditional := reference.conditional, Conjugate):
        return set()
    truth = distribution_at(reference.graph, conditional.distribution.untruncated, conditional.rows)(reference.states)
    if not (mine := _as_gamma(given)) or not (right := _as_gamma(truth)):
        return set()
    with np.errstate(all="ignore"):
        if not np.allclose(reference.seen[0] ** (1 / mine[1]), reference.points[0] ** (1 / right[1])):
            return set()
    gammas = (diagnosis.in_every_cell(gamma).parameters for gamma, _ in (mine, right))
    pairs = zip(truth.parameters, *gammas, strict=False)
    return {FAMILY, *(name for (name, _, _), (_, a, _), (_, b, _) in pairs if is_close(a, b, diagnosis.cells))}


def _as_gamma(distribution: Distribution) -> tuple[Gamma, float] | None:
    """The gamma of which this is the distribution of a power, and that power."""
    for form in forms(distribution.untruncated):
        if isinstance(form, Gamma):
            return form, 1
        if isinstance(form, InverseGamma):
            return form.gamma, -1
    return None


def uses_a_child(models: TrialModels, question: Question) -> bool:
    """Whether an answer reads the value of any child. One that does not has learned nothing from the data."""
    return any(
        child.factor.variable.name in answer.used
        for answer in question.answers(models.actual())
        for child in answer.reference.conditional.children
    )


def is_the_prior(models: TrialModels, question: Question) -> bool:
    """Whether an answer is the node's own line of the model, in any notation and on any scale."""

    def agrees(comparison: AnswerComparison) -> bool:
        with_jacobian = comparison.factors[0] + comparison.factors[-1]
        given, prior = (comparison.from_best(logs) for logs in (comparison.given, with_jacobian))
        return bool(comparison.usable.any()) and np.allclose(given[comparison.usable], prior[comparison.usable])

    with np.errstate(invalid="ignore"):
        return all(agrees(compared(answer)) for answer in question.answers(models.actual()))


def calls_densities(reading: Reading) -> bool:
    """Whether a kernel, or the working that it uses, leaves a density as a call in place of writing it out."""
    terms, workings = list(terms_in(reading.statement.distribution)), list(without_conditionals(reading.block))
    for term in terms:  # which grows by each definition that is reached
        if isinstance(term, Call) and term.function.startswith(("logdensity.", LOG_DENSITY)):
            return True
        reached = [each for each in workings if getattr(term, "name", None) in _defined(each)]
        workings = [each for each in workings if each not in reached]
        terms += terms_in(*right_sides(reached))
    return False


def _defined(statement: Statement) -> set[str]:
    return {written.statement.target.name for written in statements_in([statement])}


def is_whole_joint(models: TrialModels, question: Question, name: str) -> bool:
    """Whether a kernel reads every name that is found only in the factors which do not involve its node."""
    each = [names_behind(factor.target, *factor.formulas) for factor in models.graph.posterior_factors]
    foreign = set[str]().union(*each) - set[str]().union(*(own for own in each if name in own))
    return bool(foreign) and foreign <= {name for answer in question.answers(models.actual()) for name in answer.used}
