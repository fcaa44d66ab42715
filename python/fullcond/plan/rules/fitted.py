"""Rules that propose Metropolis steps from a distribution fitted in warm-up, which suits few coordinates."""

from __future__ import annotations

from functools import partial

from fullcond.plan.blocked_gibbs import reparameterised
from fullcond.plan.blocks import has_normal_prior
from fullcond.plan.collapsed import collapsed, coordinate_count
from fullcond.plan.derivations import textbook
from fullcond.plan.laplace import linear_effects, uses_laplace
from fullcond.plan.plan import Candidate
from fullcond.plan.structure import Structure


def laplace(model: Structure) -> list[Candidate] | str:
    """Standardise normal effects by a Laplace approximation, so that a proposal need fit only their parents."""
    if not (model.has_many_coordinates or model.has_funnel):
        return "a fitted proposal can move the nodes as they are"
    if not model.leaves_few(list(filter(has_normal_prior, model.moved))):  # far quicker to see than what is linear
        return "too many coordinates have priors that are not normal"
    linear = linear_effects(model.derivations)
    if not uses_laplace(linear):
        return "no linear normal effects have children that need the approximation"
    if not model.leaves_few(linear):
        return "too many coordinates are not linear normal effects"
    return [partial(reparameterised, model.derivations, linear)]


def separate_proposals(model: Structure) -> list[Candidate] | str:
    """Fit a proposal to each node of a plate."""
    if not model.is_independent_plate:
        return "the unknowns are not one plate of small, independent nodes"
    return [partial(textbook, model.derivations, "independence")]


def proposal_with_slices(model: Structure) -> list[Candidate] | str:
    """Add slice steps, since a fitted proposal alone would miss a thin ridge and still look well mixed."""
    if isinstance(reason := joint_proposal(model), str):
        return reason
    if model.integrated or model.has_funnel:
        return "some nodes are integrated out, or have an unknown scale"
    if coordinate_count(model.moved) == 1 or not model.may_have_ridges:
        return "nothing suggests a ridge"
    return [partial(collapsed, model.derivations, "independence_and_slice", [])]


def joint_proposal(model: Structure) -> list[Candidate] | str:
    """Fit one proposal to all the continuous nodes that cannot be integrated out."""
    if model.has_many_coordinates:
        return "there are too many coordinates for a fitted proposal"
    sweep = partial(collapsed, model.derivations, "independence", model.integrated)
    return [partial(sweep, non_centred) for non_centred in model.non_centring_choices(model.integrated)]
