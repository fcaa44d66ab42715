"""The automatic plan. The model's structure says which exact sampler to try first, and which others might beat it."""

from __future__ import annotations

from functools import partial

from fullcond.conditionals.conditional import Conjugate
from fullcond.graph.relations import Role
from fullcond.plan.augment import Augmented, normal_or_augmented
from fullcond.plan.blocks import linear_normals
from fullcond.plan.collapsed import collapsed, coordinate_count, has_funnel, integrals, movable
from fullcond.plan.derivations import Derivations, textbook
from fullcond.plan.gibbs import FEW, gibbs
from fullcond.plan.integrals import GaussianIntegral, Integral
from fullcond.plan.joint import ExactDraw
from fullcond.plan.plan import Candidate, Plan
from fullcond.plan.step import Step

_MANY = 200  # coordinates past which NUTS needs so many gradients a draw that an exact block is the better bet
_MOST_TRIALS = 30  # a row, on average; a Polya-gamma draw costs as much as that many Bernoulli rows


def automatic(derivations: Derivations) -> Plan:
    if _is_plain(derivations):
        return Plan(derivations, "automatic", gibbs(derivations))
    hidden = integrals(derivations)
    moved = movable(derivations, hidden)
    if not moved:
        return Plan(derivations, "automatic", _exact(derivations, hidden), [partial(textbook, derivations)])
    left, forms = coordinate_count(moved), _forms(derivations, hidden)
    # A Cholesky factor in every gradient pays only if it removes most of the coordinates.
    for_nuts = [part for part in hidden if not isinstance(part, GaussianIntegral) or part.size > left]

    fitted = [partial(collapsed, derivations, "independence", hidden, form) for form in forms if left <= FEW]
    nuts = [partial(collapsed, derivations, "nuts", for_nuts, form) for form in _forms(derivations, for_nuts)]
    view_of, sweeps = partial(normal_or_augmented, derivations.graph), list[Candidate]([partial(gibbs, derivations)])
    linear = linear_normals(derivations, view_of) if not fitted else {}
    augmented = [view for found in linear.values() for view in found.views if isinstance(view, Augmented)]
    if augmented and all(view.trials.mean() <= _MOST_TRIALS for view in augmented):
        sweeps.insert(0, partial(gibbs, derivations, view_of))
    is_mostly_normal = left > _MANY and coordinate_count([f for f in moved if f not in linear]) <= FEW
    first, *rivals = [*fitted, *sweeps[:1], *nuts, *sweeps[1:]] if is_mostly_normal else [*fitted, *nuts, *sweeps]
    return Plan(derivations, "automatic", first(), rivals)


def nuts(derivations: Derivations, non_centred: bool = True) -> Plan:
    """NUTS for every continuous node. Labels are summed out where they can be, since they have no gradient."""
    hidden = [part for part in integrals(derivations) if part.is_discrete]
    if not movable(derivations, hidden):
        return Plan(derivations, "NUTS", textbook(derivations))
    forms = _forms(derivations, hidden) if non_centred else [False]
    first, *rivals = (partial(collapsed, derivations, "nuts", hidden, form) for form in forms)
    return Plan(derivations, "NUTS", first(), rivals)


def _is_plain(derivations: Derivations) -> bool:
    """Conjugate nodes with only data below them: there is no hierarchy for Gibbs to be slow in."""
    return all(
        all(child.role is Role.OBSERVED for child in derivations.blanket(factor).influence.children)
        and derivations.may_have_a_name(factor)
        and all(isinstance(found, Conjugate) for found in derivations.conditionals(factor))
        for factor in derivations.latent
    )


def _exact(derivations: Derivations, hidden: list[Integral]) -> list[Step]:
    """With no continuous node left to move, whatever could be integrated out is drawn directly."""
    done = {member for part in hidden for member in part.members}
    rest = [step for factor in derivations.latent if factor not in done for step in derivations.steps(factor)]
    return [*rest, *(ExactDraw(part) for part in hidden), *derivations.forward()]


def _forms(derivations: Derivations, hidden: list[Integral]) -> list[bool]:
    """Non-centred and centred, if they differ. Which is better depends on how much the data say about each effect."""
    covered = {factor for part in hidden for factor in part.factors}
    differ = any(has_funnel(derivations, factor) for factor in movable(derivations, hidden) if factor not in covered)
    return [True, False] if differ else [False]
