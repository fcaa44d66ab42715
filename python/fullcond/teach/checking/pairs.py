"""Testing conjugate pairs: the conditional that they give is marked against the log joint, like anyone's answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from fullcond.conditionals.conditional import Conditional, Conjugate, NonConjugate
from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.distributions import Distribution
from fullcond.errors import FullcondError, InitError
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import ifelse, less
from fullcond.plan.derivations import Derivations
from fullcond.registry import Registry, is_built_in
from fullcond.teach.checking.answers import WrittenDistribution
from fullcond.teach.checking.comparison import AnswerComparison
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.checking.verdict import Verdict
from fullcond.teach.diagnosis.evidence import counterexample
from fullcond.teach.explain.cases import whole
from fullcond.teach.explain.kernels import DensityKernel, KernelVariable
from fullcond.teach.selection import conditionals_named
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.states import TrialStates
from fullcond.teach.wording import quoted

_MOST_COMPARED = 5  # nodes of a plate: they share one formula, and each may cost a pass over the data


def judged_node(models: TrialModels, node: str) -> Verdict:
    """The verdict on whichever pairs the model uses for a node."""

    def conditionals(derivations: Derivations) -> list[Conditional]:
        return [conditional for conditional, _ in conditionals_named(derivations, node)]

    found = conditionals(models.derivations)
    for conditional in found:
        if not isinstance(conditional, Conjugate):
            return Verdict(False, f"No conjugate pair applies to {node}.", _reasons([conditional]))
    pairs = dict.fromkeys(pair.__name__ for conditional in found for pair in _pairs(conditional))
    if not pairs:
        raise FullcondError(f"`{node}` is not an unknown with data below it, so no pair is used for it.")
    right = Verdict(True, f"Right: what {quoted(list(pairs))} gives is the full conditional of {node}.")
    return _verdict(models, conditionals, right)


def judged_class(code: str, derivations: Derivations, pair: type[Conjugacy]) -> Verdict:
    """The verdict on one pair, which is put first among the model's."""
    if not (isinstance(pair, type) and issubclass(pair, Conjugacy)):
        raise FullcondError(f"`check_pair` takes a subclass of `Conjugacy` or a node's name, not {pair!r}.")
    graph = copy(derivations.graph)
    graph.registry = Registry((*graph.registry.extensions, pair))
    models = TrialModels(code, Derivations(graph))

    def conditionals(derivations: Derivations) -> list[Conditional]:
        return [conditional for conditional in _every_conditional(derivations) if pair in _pairs(conditional)]

    nodes = dict.fromkeys(conditional.target.variable.name for conditional in conditionals(models.derivations))
    if not nodes:
        reasons = _reasons(_every_conditional(models.derivations))
        return Verdict(False, f"`{pair.__name__}` applies to no node of this model.", reasons)
    right = Verdict(True, f"Right: what `{pair.__name__}` gives is the full conditional of {' and '.join(nodes)}.")
    return _verdict(models, conditionals, right)


def fault_in_users_pairs(models: TrialModels) -> str | None:
    """What is wrong, if a pair of the user's gives a wrong conditional in this model."""
    if all(map(is_built_in, models.graph.registry.subclasses(Conjugacy))):
        return None
    for conditional in _every_conditional(models.derivations):
        if isinstance(conditional, Conjugate) and conditional.users_pairs:
            verdict = _objection(models.actual(), conditional)
            if verdict is not None:
                name = conditional.users_pairs[0].__name__
                return (
                    f"{verdict}\nCorrect `{name}` and make the model again, or do without it: "
                    f"`fullcond.extend.forget({name})`. `model.explain` shows the kernel that it should match."
                )
    return None


def has_kernel_of_factors(models: TrialModels, conditional: Conjugate) -> bool:
    """Whether the distribution that the pairs give has the kernel that `explain` collects from prior and children.

    The two algebras are independent: the kernels come from the log densities, with no pair. They are compared as
    numbers, at several states and values of the node.
    """
    try:
        trial = models.actual()
    except InitError:  # no state is possible, so the two cannot differ at any
        return True
    prior, unknown = conditional.target, conditional.children[0].unknown
    node = KernelVariable(unknown, prior.distribution.support, frozenset({unknown}))

    def log_kernel(distribution: Distribution, value: Quantity) -> Quantity:
        is_possible = less(-np.inf, distribution.guarded_log_density(value))
        return ifelse(is_possible, sum(DensityKernel.of(node, distribution, value).pieces), -np.inf)

    logs = [conditional.children[0].at_target(log_kernel(prior.distribution, whole(unknown)))]
    for child in conditional.children:
        logs.append(child.total(child.at_target(log_kernel(child.distribution, child.value))))
    some = replace(conditional, members=conditional.members[:_MOST_COMPARED])
    return _compared(trial, some, logs).ok


def _compared(trial: TrialStates, conditional: Conjugate, logs: Sequence[Quantity] = ()) -> AnswerComparison:
    reference = ReferenceDensity(trial, conditional, None, logs)
    return AnswerComparison(WrittenDistribution(reference, conditional.distribution, conditional.rows))


def _verdict(models: TrialModels, conditionals: Callable[[Derivations], list[Conditional]], right: Verdict) -> Verdict:
    """Test with the model's own numbers, and then with others, since a mistake can hide behind a 0 or a 1."""
    varied = models.varied(frozenset(), resized=False)
    for trial, when in ((models.actual(), ""), (varied, ", once the data and the named constants are varied")):
        for conditional in conditionals(trial.derivations) if trial else ():
            if trial and isinstance(conditional, Conjugate) and conditional.pairs:
                verdict = _objection(trial, conditional, when)
                if verdict is not None:
                    return verdict
    return right


def _objection(trial: TrialStates, conditional: Conjugate, when: str = "") -> Verdict | None:
    comparison = _compared(trial, conditional)
    if comparison.ok:
        return None
    pairs = quoted([pair.__name__ for pair in conditional.users_pairs or conditional.pairs])
    headline = f"Not right: what {pairs} gives is not the full conditional of {conditional.target.variable.name}{when}."
    return Verdict(False, headline, counterexample(comparison))


def _every_conditional(derivations: Derivations) -> list[Conditional]:
    return [conditional for factor in derivations.latent for conditional in derivations.conditionals(factor)]


def _pairs(conditional: Conditional) -> list[type[Conjugacy]]:
    return conditional.pairs if isinstance(conditional, Conjugate) else []


def _reasons(conditionals: Sequence[Conditional]) -> list[str]:
    return [f"{conditional.reason}." for conditional in conditionals if isinstance(conditional, NonConjugate)]
