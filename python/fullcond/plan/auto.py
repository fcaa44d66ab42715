"""The automatic plan: ask a ranked list of rules for sweeps, take the first, and keep the rest for pilot runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fullcond.conditionals.gaussian_block import GaussianBlock
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.graph.dependence import EntangledError
from fullcond.plan.collapsed import collapsed, integrals, movable
from fullcond.plan.derivations import Derivations, textbook
from fullcond.plan.forward import Forward
from fullcond.plan.indicators import indicator_interweaving
from fullcond.plan.integrals import Integral
from fullcond.plan.plan import Candidate, Plan
from fullcond.plan.rules import discrete, fitted, gibbs, hamiltonian
from fullcond.plan.step import Method, Step
from fullcond.plan.structure import Structure, are_few
from fullcond.plan.textbook import Draw


@dataclass(frozen=True)
class Rule:
    """A way to sample, which `propose` turns into sweeps for a model, or into the reason why it does not apply."""

    propose: Callable[[Structure], list[Candidate] | str]
    rivals: Sequence[Callable[[Structure], object]] | None = None  # if it applies, only these later rules are asked
    is_final: bool = False  # its sweep runs as it is, with no pilot run
    guesses: int = 0  # how many of its sweeps are dropped unless they mix briskly in a pilot run


RULES = (
    Rule(discrete.indicators, is_final=True),  # no pilot run could tell a stuck indicator from a sure one
    Rule(discrete.stick_breaking, is_final=True),  # nor would it see that the components keep their order
    Rule(gibbs.conjugate, rivals=[]),
    Rule(discrete.constrained_allocations),
    Rule(gibbs.exact_draws, rivals=[]),
    Rule(gibbs.normal_block, rivals=[hamiltonian.hamiltonian]),
    Rule(gibbs.conjugate_mixture, rivals=[gibbs.augmented_block, hamiltonian.hamiltonian]),
    Rule(fitted.idle_bounds, guesses=2),
    Rule(gibbs.conjugate_hierarchy, guesses=1),
    Rule(hamiltonian.collapsed_hamiltonian),
    Rule(gibbs.augmented_block),
    Rule(fitted.laplace),
    Rule(fitted.separate_proposals, rivals=[hamiltonian.hamiltonian, gibbs.blocked_gibbs]),
    Rule(fitted.proposal_with_slices, rivals=[gibbs.blocked_gibbs]),
    Rule(fitted.joint_proposal),
    Rule(hamiltonian.hamiltonian),
    Rule(gibbs.blocked_gibbs),
)


def automatic(derivations: Derivations) -> Plan:
    """The most promising sweep that can be afforded, with the others as alternatives for the pilot runs."""
    try:
        candidates, answers, first = _ask_rules(Structure(derivations))
        if first.is_final:
            return Plan(derivations, "automatic", candidates[0](), rules=answers)
        extra = indicator_interweaving(derivations)
        steps, alternatives = _first_affordable([partial(_after, extra, sweep) for sweep in candidates])
    except EntangledError:  # too many links to list, and NUTS needs no list of them
        if not movable(derivations):
            raise
        return Plan(derivations, "automatic", *_first_affordable(_parameterisations(derivations, "hamiltonian", [])))
    if alternatives or not all(isinstance(step, Draw | Forward) for step in steps):
        alternatives += (partial(_after, extra, sweep) for sweep in _last_resorts(derivations))
    return Plan(derivations, "automatic", steps, alternatives, answers, guesses=first.guesses)


def nuts(derivations: Derivations, non_centred: bool = True) -> Plan:
    """NUTS for every continuous node. Discrete nodes are summed out where they can be, since they have no gradient."""
    summed = [part for part in integrals(derivations) if part.is_discrete]
    if not movable(derivations, summed):
        return Plan(derivations, "NUTS", textbook(derivations))
    if not non_centred:
        return Plan(derivations, "centred NUTS", collapsed(derivations, "nuts", summed))
    return Plan(derivations, "NUTS", *_first_affordable(_parameterisations(derivations, "nuts", summed)))


def _ask_rules(model: Structure) -> tuple[list[Candidate], dict[str, str], Rule]:
    """The sweeps proposed, best first; each rule's answer, by its name; and the first rule that applied."""
    candidates, answers, waiting = list[Candidate](), dict[str, str](), list(RULES)
    while waiting:
        rule = waiting.pop(0)
        answer = rule.propose(model)
        answers[rule.propose.__name__] = f"no: {answer}" if isinstance(answer, str) else "yes"
        if isinstance(answer, str):
            continue
        if rule.is_final:
            return answer, answers, rule
        candidates += [sweep for sweep in answer if sweep not in candidates]
        if rule.rivals is not None:
            waiting = [later for later in waiting if later.propose in rule.rivals]
    return candidates, answers, next(rule for rule in RULES if answers[rule.propose.__name__] == "yes")


def _first_affordable(candidates: list[Candidate]) -> tuple[Sequence[Step], list[Candidate]]:
    """The steps of the first candidate whose blocks are not too large, and the candidates after it."""
    first, *rest = candidates
    try:
        return first(), rest
    except TooLargeError:
        return _first_affordable(rest)


def _after(steps: list[Step], candidate: Candidate) -> list[Step]:
    return [*steps, *candidate()]


def _last_resorts(derivations: Derivations) -> list[Candidate]:
    """Sweeps that need no Cholesky factor, since nearly collinear terms can defeat one."""
    if derivations.kept(GaussianBlock) and are_few(movable(derivations)):
        return [partial(collapsed, derivations, "hamiltonian", []), partial(textbook, derivations)]
    return [partial(textbook, derivations)]


def _parameterisations(derivations: Derivations, move: Method, integrated: Sequence[Integral]) -> list[Candidate]:
    """A sweep with one joint move for each choice of effects to non-centre."""
    choices = Structure(derivations).non_centring_choices(integrated)
    return [partial(collapsed, derivations, move, integrated, non_centred) for non_centred in choices]
