"""Proofs that a posterior has one mode and no hidden tail, and so needs no search.

One is that it is log-concave, and is in plan/concavity.py.

The other is for a linear model with one unknown precision, exp(u). With flat priors on its p coefficients, these are
normal given u, and n rows with a residual sum of squares S leave the marginal likelihood

    exp((n - p) u / 2 - S exp(u) / 2)

which is log-concave in u, as the usual priors are. So that posterior's log falls in its tails by at least 1 / sd(u) for
each unit of u. Normal priors on the coefficients multiply it by a term for each principal axis,

    exp(-c / (2 (1 + s))) / sqrt(1 + s)

where c is the squared distance of the least squares estimate from the prior's mean, in the prior's standard deviations,
and s is its variance over the prior's, which is proportional to exp(-u). If s is small at the draws, the term is nearly
constant as u rises from there. As u falls, its log rises by at most c / 8 for each unit, so it makes no second mode
unless c is large. The draws give both: their variance is s / (1 + s) of the prior's, and their mean is shrunk so.
"""

from __future__ import annotations

import numpy as np

from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.gaussian_block import NormalView
from fullcond.distributions import Flat, Gamma, InverseGamma, LogNormal, Normal, Reciprocal, StudentT, Uniform
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.plan.concavity import is_log_concave
from fullcond.plan.integrals import GaussianIntegral
from fullcond.plan.parts import Part
from fullcond.plan.precisions import PowerLaw
from fullcond.run.draws import Draws

_MOST_SHRINKAGE = 0.4  # s / (1 + s), over all the axes
_MOST_RISE = 0.5  # of those terms, as a share of that fall
_WIDEST = 10  # range of the draws of a log scale; beyond it lies a level tail, which a step may cut short
_MOST_DRAWS = 4000


def has_one_mode(part: Part, values: Floats, draws: Draws) -> bool:
    """Whether either proof applies to this part. `values` are the draws of its moved nodes."""
    return _is_linear_model(part, values, draws) if part.integrals else is_log_concave(part.derivations)


def _is_linear_model(part: Part, values: Floats, draws: Draws) -> bool:
    if len(part.is_discrete) > 1 or [type(own) for own in part.integrals] != [GaussianIntegral]:
        return False
    graph, (scale,), (block,) = draws.graph, part.factors, part.integrals
    children = part.derivations.children(scale)
    priors = [f for f in block.members if f not in children and not isinstance(f.distribution, Flat)]
    if {*children, *priors} != set(block.factors) or not _is_log_concave_scale(graph, scale):
        return False
    power, *others = {law and law.power for law in (PowerLaw.of(graph, child) for child in children)}
    logs = np.log(values) if graph.is_positive(scale) else values
    if others or not power or not np.ptp(logs) < _WIDEST:
        return False
    distance, shrinkage = sum((_against_prior(draws.at_most(_MOST_DRAWS), prior) for prior in priors), np.zeros(2))
    steepest_rise = distance / (1 - shrinkage) ** 2 / 8
    return bool(shrinkage < _MOST_SHRINKAGE and steepest_rise * abs(power) * logs.std() < _MOST_RISE)


def _is_log_concave_scale(graph: Graph, scale: Factor) -> bool:
    """Whether the prior is log-concave in the log of a positive node, or in a node that is a log already."""
    *_, prior = forms(scale.distribution.untruncated)
    if not graph.is_positive(scale):
        return type(prior) in (Flat, Uniform, Normal)
    if type(prior) is Normal or type(prior) is StudentT:
        return not graph.lowering.scalar(prior.mean, scale.rows).offset.any()
    return type(prior) in (Flat, Uniform, Gamma, InverseGamma, LogNormal, Reciprocal)


def _against_prior(draws: Draws, prior: Factor) -> Floats:
    """The squared distance of the draws' mean from a normal prior's, and their total variance, in that prior's units.

    They are NaN unless its parameters are known and the nodes were kept.
    """
    count, size, view = prior.rows.size, prior.elements[0].size, NormalView.of(prior)
    is_unbounded = np.isinf(draws.graph.inputs[prior].bounds).all()
    if type(view) is not NormalView or not is_unbounded or len(draws.selection.kept_of(prior)) < count * size:
        return np.full(2, np.nan)
    parameters = view.normal.mean, view.normal.precision
    mean, precision = (draws.graph.lowering.flat(own, prior.rows).vector for own in parameters)
    if mean.blocks or precision.blocks:
        return np.full(2, np.nan)
    drawn = draws.elements(prior.variable, prior.elements).reshape(-1, count * size).T.copy()
    centre, weights = drawn.mean(axis=1, keepdims=True), precision.offset.reshape(count, size, size)
    differences = (own.reshape(count, size, -1) for own in (centre - mean.offset[:, None], drawn - centre))
    return np.array([(weights @ own * own).sum() / own.shape[2] for own in differences])
