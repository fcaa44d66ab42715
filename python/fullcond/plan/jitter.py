"""A starting value for each kind of node: near the centre of its prior given its parents, with random jitter.

A draw from the prior would not do, since half of those from `dgamma(0.001, 0.001)` are zero.
"""

from __future__ import annotations

import math

import numpy as np

from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.derive import bounds_from, derive
from fullcond.distributions import (
    Binomial,
    Categorical,
    Dirichlet,
    Distribution,
    MultivariateNormal,
    MultivariateNormalCovariance,
    MultivariateT,
    Normal,
    Observable,
    Uniform,
)
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import Correlation, Domain, Interval, PositiveDefinite, SumToZero
from fullcond.expr.formula import ONE, Expr, Quantity, Ref, at, formula, number
from fullcond.expr.functions import (
    absolute,
    equal,
    exp,
    floor,
    ifelse,
    ilogit,
    less,
    matrix,
    maximum,
    minimum,
    over,
    sqrt,
    total,
)
from fullcond.graph.blanket import Blanket
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor


def jittered(graph: Graph, factor: Factor, prior: Distribution, dice: Dice, spread: Expr, use_prior: Expr) -> Quantity:
    """A random starting value for each of a relation's nodes, within `spread` of a centre on the unconstrained scale.
    The centre is the prior's; but where `use_prior` is 0, a bounded node has the origin of that scale instead.
    """
    event, support = factor.event, _known_support(graph, factor)
    if not (event or prior.can_draw or prior.defines("centre")):  # a user's own, with only a density: start near 1
        prior = Normal(1, 1)

    def noise(*shape: int) -> Quantity:
        return spread * (2 * dice.sample("uniform", shape=shape) - 1)

    if isinstance(prior, Dirichlet):
        weights = ifelse(use_prior, prior.centre, less(0, prior.alpha)) * exp(noise(*event))
        return weights / total(weights)
    if isinstance(support, PositiveDefinite):
        identity = matrix(formula(event[0]), formula(event[0]), equal)
        if isinstance(support, Correlation):
            return identity + (1 - identity) * (dice.sample("uniform") - 0.5) / event[0]
        return ifelse(use_prior, prior.centre, identity) * exp(noise())
    if isinstance(support, SumToZero):
        return support.constrain(noise(support.dimension(event)), event)[0]
    if isinstance(prior, MultivariateNormalCovariance):
        prior = prior.general_form
    if isinstance(prior, MultivariateNormal | MultivariateT):
        precision = prior.precision
        units = over(formula(event[0]), lambda k: _normal_spread(at(precision, k, k), spread))
        return prior.mean + noise(*event) * units
    if event:
        unit = 1 if isinstance(support, Interval) else 0  # noise would take any other array out of its support
        return _counts(graph, factor, dice, use_prior) if support.whole else prior.centre + noise(*event) * unit
    if support.whole:
        return _discrete(prior, support, dice, spread, noise())
    if isinstance(prior, Normal) and number(support.lower) == -math.inf and number(support.upper) == math.inf:
        return prior.mean + noise() * _normal_spread(prior.precision, spread)
    if number(support.lower) == 0 and number(support.upper) == math.inf:
        return ifelse(use_prior * less(prior.centre, math.inf), prior.centre, 1) * exp(noise())
    if isinstance(prior, Uniform) and support == prior.support:
        return prior.lower + (prior.upper - prior.lower) * ilogit(noise())
    centre = at(support.unconstrain(prior.centre), 1)
    is_bounded = maximum(less(-math.inf, support.lower), less(support.upper, math.inf))
    u = ifelse(less(absolute(centre), math.inf) * (1 - is_bounded * (1 - use_prior)), centre, 0) + noise()
    return support.constrain(over(ONE, lambda _: u), ())[0]


def _normal_spread(precision: Quantity, spread: Expr) -> Quantity:
    """The unit of a normal node's jitter: its sd if that is under 1, since it may multiply a large predictor."""
    return maximum(minimum(1 / sqrt(precision), 1), less(1, spread))


def _counts(graph: Graph, factor: Factor, dice: Dice, use_prior: Expr) -> Quantity:
    """Draw a vector of counts. The prior may fall short of what binomial children have seen; the conditional cannot."""
    from_prior, blanket = factor.distribution.draw(dice), Blanket(graph, factor)
    if not any(isinstance(child.distribution, Binomial) for child in blanket.influence.children):
        return from_prior
    conditional = derive(blanket, np.arange(factor.rows.size))
    return ifelse(use_prior, from_prior, conditional.draw(dice)) if isinstance(conditional, Conjugate) else from_prior


def _discrete(prior: Distribution, support: Domain, dice: Dice, spread: Expr, noise: Expr) -> Quantity:
    """A typical value of a discrete node or, with a wide spread, any value in its range."""
    lower, upper, base = support.lower, support.upper, prior.untruncated
    typical = base.draw(dice) if isinstance(base, Categorical) else floor((base.centre + 0.5) * exp(noise))
    anywhere = floor(lower + dice.sample("uniform") * (upper - lower + 1))
    return minimum(maximum(ifelse(less(1, spread) * less(upper - lower, math.inf), anywhere, typical), lower), upper)


def _known_support(graph: Graph, factor: Factor) -> Domain:
    """The support, narrowed where the data fix the limits: by censoring, or by counts out of an unknown total."""
    support, blanket = factor.distribution.support, Blanket(graph, factor)
    is_count = support.whole and not factor.event and number(support.upper) != 1
    kinds = (Observable, Binomial) if is_count else (Observable,)
    is_confined = any(isinstance(child.distribution, kinds) for child in blanket.influence.children)
    if isinstance(support, Interval) and is_confined and not factor.event and not blanket.influence.recursion:
        for child in blanket.children(np.arange(factor.rows.size)):
            is_total = formula(child.distribution.support.upper) is Ref.of(child.unknown)
            bounds = (child.total(child.value, "max"), math.inf) if is_total else bounds_from(child)
            if bounds and all(graph.dependence.fixed(formula(bound), factor.rows) is not None for bound in bounds):
                support = support.between(*bounds)
    return support
