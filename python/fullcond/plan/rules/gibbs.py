"""Rules that propose direct draws, of single nodes or of blocks."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from fullcond.conditionals.conditional import NonConjugate
from fullcond.conditionals.gaussian_block import NormalView
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import upstream
from fullcond.plan.augment import Augmented, normal_or_augmented
from fullcond.plan.blocked_gibbs import gibbs
from fullcond.plan.blocks import exactly_normal
from fullcond.plan.derivations import completed
from fullcond.plan.integrals import PlateIntegral
from fullcond.plan.joint import ExactDraw
from fullcond.plan.plan import Candidate
from fullcond.plan.structure import Structure
from fullcond.plan.thresholds import MOST_TRIALS


def blocked_gibbs(model: Structure) -> list[Candidate] | str:
    """Gibbs sampling, with blocks where there are any. It suits every model."""
    return [partial(gibbs, model.derivations)]


def conjugate(model: Structure) -> list[Candidate] | str:
    """Gibbs sampling, where no hierarchy can slow it down."""
    if not model.is_conjugate_and_flat:
        return "there is a hierarchy, a non-conjugate node, or nodes that trade off against each other"
    return blocked_gibbs(model)


def exact_draws(model: Structure) -> list[Candidate] | str:
    """Draw whatever can be integrated out from its joint conditional, where that leaves no continuous node."""
    if model.moved:
        return "some continuous nodes cannot be integrated out"
    # A plate's joint conditional is its textbook one.
    draws = [ExactDraw(part) for part in model.integrated if not isinstance(part, PlateIntegral)]
    return [partial(completed, model.derivations, draws, first=True)]


def conjugate_mixture(model: Structure) -> list[Candidate] | str:
    """Draw the labels, or a hidden Markov chain of them. Where they are clear, a sweep does as much as a trajectory."""
    if not any(part.is_discrete for part in model.integrated):
        return "there are no labels to sum out"
    if not model.has_many_coordinates:
        return "a fitted proposal can move what is left"
    if not all(map(model.derivations.may_be_conjugate, model.moved)):
        return "no conjugate pair was found for some continuous nodes"
    return blocked_gibbs(model)


def conjugate_hierarchy(model: Structure) -> list[Candidate] | str:
    """Try direct draws before Hamiltonian Monte Carlo. Where they mix as well, they cost a fraction as much."""
    derivations = model.derivations
    if not model.has_many_coordinates:
        return "a fitted proposal can move what is left"
    if _has_products(model, (view for found in exactly_normal(derivations).values() for view in found.views)):
        return "unknowns multiply some normal nodes, and would move slowly given them"
    conditionals = (found for factor in derivations.latent for found in derivations.conditionals(factor))
    if not all(map(derivations.may_be_conjugate, model.moved)) or any(
        isinstance(c, NonConjugate) for c in conditionals
    ):
        return "some nodes are not conjugate"
    return blocked_gibbs(model)


def normal_block(model: Structure) -> list[Candidate] | str:
    """Draw very many normal nodes with normal children as blocks."""
    if not model.large_block_views or any(isinstance(view, Augmented) for view in model.large_block_views):
        return "the coordinates left are not a large block with normal children"
    return [_blocks_only(model)]


def augmented_block(model: Structure) -> list[Candidate] | str:
    """Draw very many normal nodes with binomial children as blocks, given Polya-gamma or latent normal variables."""
    augmented = [view for view in model.large_block_views if isinstance(view, Augmented)]
    if not augmented:
        return "the coordinates left are not a large block with logit or probit children"
    if any(view.trials.mean() > MOST_TRIALS for view in augmented):
        return f"the rows have more than {MOST_TRIALS} trials on average"
    if _has_products(model, augmented):
        return "unknowns multiply the block, and would move slowly given it"
    return [_blocks_only(model)]


def _has_products(model: Structure, views: Iterable[NormalView]) -> bool:
    """Whether unknowns multiply in these factors' means or linear predictors."""
    residuals = (view.quadratic(model.derivations.graph.lowering).residual for view in views)
    return any(isinstance(node, Map) and node.function == "mul" for r in residuals for node in upstream(r.sources))


def _blocks_only(model: Structure) -> Candidate:
    return partial(gibbs, model.derivations, partial(normal_or_augmented, model.derivations.graph), blocked_only=True)
