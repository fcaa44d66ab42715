"""Rules that propose Metropolis steps from a distribution fitted in warm-up, which suits few coordinates."""

from __future__ import annotations

from functools import partial

from fullcond.distributions import LogNormal
from fullcond.plan.blocked_gibbs import reparameterised
from fullcond.plan.blocks import has_normal_prior
from fullcond.plan.collapsed import collapsed, coordinate_count, movable
from fullcond.plan.derivations import textbook
from fullcond.plan.idle_bounds import IgnoringBounds, without_bounds
from fullcond.plan.laplace import linear_effects, uses_laplace
from fullcond.plan.plan import Candidate
from fullcond.plan.structure import Structure, are_few


def laplace(model: Structure) -> list[Candidate] | str:
    """Standardise normal effects by a Laplace approximation, so that a proposal need fit only their parents."""
    if not (model.has_many_coordinates or model.has_funnel):
        return "a fitted proposal can move the nodes as they are"
    normal = [
        factor for factor in model.moved if has_normal_prior(factor) or isinstance(factor.distribution, LogNormal)
    ]
    if not model.leaves_few(normal):  # far quicker to see than what is linear
        return "too many coordinates have priors that are not normal"
    linear = linear_effects(model.derivations)
    if not uses_laplace(linear):
        return "no linear normal effects have children that need the approximation"
    if not model.leaves_few(linear):
        return "too many coordinates are not linear normal effects"
    return [partial(reparameterised, model.derivations, linear)]


def idle_bounds(model: Structure) -> list[Candidate] | str:
    """Standardise nodes that only bounds keep out of a block, by their conditional without the bounds."""
    if not model.has_many_coordinates:
        return "a fitted proposal can move the nodes as they are"
    derivations, continuous = model.derivations, movable(model.derivations)
    views = {f: view for f in derivations.graph.posterior_factors if (view := without_bounds(derivations.graph, f))}
    large = [factor for factor in views if factor not in continuous or not are_few([factor])]
    if not large:
        return "no data or large plate would be normal without their bounds"
    linear = linear_effects(derivations, seen_as={factor: views[factor] for factor in large})
    is_used = any(view.factor in large for found in linear.values() for view in found.views)
    if not (is_used and are_few([factor for factor in continuous if factor not in linear])):
        return "too many coordinates are not linear normal effects, even without bounds"
    sweep = partial(reparameterised, derivations, linear, IgnoringBounds)
    return [sweep, lambda: [sweep()[0], *textbook(derivations)]]  # whose steps free a chain that sticks at a bound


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
