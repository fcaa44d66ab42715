"""Proofs that a posterior has one mode and no hidden tail, and so needs no search.

One is that it is log-concave. The rules are those of disciplined convex programming (Grant, Boyd and Ye 2006): a sum of
concave terms is concave, and so is a concave function of an affine one, or an increasing one of a concave one.

The other is for a linear model with one unknown precision, exp(u). With flat priors on its p coefficients, these are
normal given u, and n rows with a residual sum of squares S leave the marginal likelihood

    exp((n - p) u / 2 - S exp(u) / 2)

which is log-concave in u, as the usual priors are. Normal priors multiply that posterior by a factor of at most 1. If
the factor is never small at the chains' draws, then it does not confine them, and it cannot raise a mode anywhere else.
"""

from __future__ import annotations

import numpy as np

from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.gaussian_block import NormalView
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import Copy, Input, Node, Vector
from fullcond.distributions import Flat, Gamma, InverseGamma, LogNormal, Normal, Reciprocal, StudentT, Uniform
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import GaussianIntegral
from fullcond.plan.parts import Part
from fullcond.plan.precisions import PowerLaw
from fullcond.run.draws import Draws

_MOST_FALL = 2  # in the log of that factor. A prior that confines the draws falls further at 1 in 22 of them, or more
_WIDEST = 10  # range of the draws of a log scale; beyond it lies a level tail, which a step may cut short
_MOST_DRAWS = 4000
_CONVEX, _CONCAVE = 1, -1
_CURVATURES = dict.fromkeys(("exp", "softplus", "square", "abs"), _CONVEX) | {"log": _CONCAVE, "log_phi": _CONCAVE}
_INCREASING = {"exp", "softplus", "log", "log_phi"}


def has_one_mode(part: Part, draws: Draws) -> bool:
    """Whether either proof applies to this part."""
    return _is_linear_model(part, draws) if part.integrals else is_log_concave(part.derivations)


def _is_linear_model(part: Part, draws: Draws) -> bool:
    if len(part.is_discrete) > 1 or [type(own) for own in part.integrals] != [GaussianIntegral]:
        return False
    graph, (scale,), (block,) = draws.graph, part.factors, part.integrals
    children = part.derivations.children(scale)
    priors = [f for f in block.members if f not in children and not isinstance(f.distribution, Flat)]
    if {*children, *priors} != set(block.factors) or not _is_log_concave_scale(graph, scale):
        return False
    powers = {law and law.power for law in (PowerLaw.of(graph, child) for child in children)}
    are_kept = (len(draws.selection.kept_of(factor)) == factor.elements.size for factor in [scale, *priors])
    if len(powers) > 1 or None in powers or not all(are_kept):
        return False
    draws = draws.at_most(_MOST_DRAWS)
    values = draws.elements(scale.variable, scale.elements)
    is_narrow = np.ptp(np.log(values) if graph.is_positive(scale) else values) < _WIDEST
    return bool(is_narrow and np.max(sum(_fall(draws, prior) for prior in priors)) < _MOST_FALL)


def _is_log_concave_scale(graph: Graph, scale: Factor) -> bool:
    """Whether the prior is log-concave in the log of a positive node, or in a node that is a log already."""
    *_, prior = forms(scale.distribution.untruncated)
    if not graph.is_positive(scale):
        return type(prior) in (Flat, Uniform, Normal)
    if type(prior) is Normal or type(prior) is StudentT:
        return not graph.lowering.scalar(prior.mean, scale.rows).offset.any()
    return type(prior) in (Flat, Uniform, Gamma, InverseGamma, LogNormal, Reciprocal)


def _fall(draws: Draws, prior: Factor) -> Floats | float:
    """How far a normal prior's log density is below its highest, at each draw. It must have known parameters."""
    if type(view := NormalView.of(prior)) is not NormalView:
        return np.inf
    parameters = view.normal.mean, view.normal.precision
    mean, precision = (draws.graph.lowering.flat(own, prior.rows).vector for own in parameters)
    if mean.blocks or precision.blocks:
        return np.inf
    count, size = prior.rows.size, prior.elements[0].size
    drawn = draws.elements(prior.variable, prior.elements).reshape(-1, count * size)
    residuals = (drawn - mean.offset).T.reshape(count, size, -1)
    return np.asarray((precision.offset.reshape(count, size, size) @ residuals * residuals).sum(axis=(0, 1)) / 2)


def is_log_concave(derivations: Derivations) -> bool:
    """Whether the rules prove it of these unknowns, such as the coefficients of a generalised linear model."""
    graph = derivations.graph
    if not all(_has_fixed_interval(derivations, factor) for factor in derivations.latent):
        return False
    factors = dict.fromkeys(factor for latent in derivations.latent for factor in derivations.touched_by(latent))
    return all(_is_curved(graph.log_density([factor]), _CONCAVE) for factor in factors)


def _has_fixed_interval(derivations: Derivations, factor: Factor) -> bool:
    """Whether the nodes are continuous, and lie in a box, which is a convex set."""
    support, lowering = factor.distribution.support, derivations.graph.lowering
    if support.whole or (factor.event and support.dimension(factor.event) != factor.elements[0].size):
        return False
    return not any(lowering.flat(bound, factor.rows).vector.blocks for bound in (support.lower, support.upper))


def _is_curved(vector: Vector, curvature: int) -> bool:
    """Whether every row is convex, or every row concave. An affine row is both."""
    return all(
        _is_node_curved(block.node, sign * curvature)
        for block in vector.blocks
        for sign in (1, -1)
        if (sign * block.weights > 0).any()
    )


def _is_node_curved(node: Node, curvature: int) -> bool:
    if isinstance(node, Input):
        return True
    if isinstance(node, Copy):
        return _is_curved(node.operands[0], curvature)
    if not isinstance(node, Map) or _CURVATURES.get(node.function) != curvature:
        return False
    (operand,) = node.operands
    return _is_curved(operand, curvature) and (node.function in _INCREASING or _is_curved(operand, -curvature))
