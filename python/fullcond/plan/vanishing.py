"""Conjugate conditionals whose precision or rate can vanish.

A uniform or exponential prior is a normal of precision 0, cut off at its bounds. If the children say next to nothing,
the conditional's mean, shift / precision, runs off to infinity, although the density between the bounds is just the
prior's. So the precision is held at a floor, which is too low to change that density by more than rounding would.
"""

from __future__ import annotations

import math
from dataclasses import replace

from fullcond.conditionals.conditional import Conditional, Conjugate
from fullcond.conditionals.natural_parameters import GammaTerms, NormalTerms, Terms
from fullcond.conditionals.priors import own_terms, prior_terms
from fullcond.distributions import Truncated
from fullcond.expr.formula import Quantity, number
from fullcond.expr.functions import maximum, minimum

_LEAST = 1e-200
_FURTHEST = 3e4  # standard deviations from the mean to the bounds; at this, a log density keeps seven decimals


def kept_proper(conditional: Conditional) -> Conditional:
    """The same conditional, in a form that can be computed however little the children say."""
    if not isinstance(conditional, Conjugate) or not conditional.contributions:
        return conditional
    prior, posterior = conditional.target.distribution, conditional.distribution
    kind = type(conditional.contributions[0].terms)
    if not isinstance(posterior, Truncated) or own_terms(prior, kind) is not None:
        return conditional
    terms = sum((part.total for part in conditional.contributions), prior_terms(prior, kind))
    base = _floored(terms, posterior.lower, posterior.upper).distribution()
    return replace(conditional, distribution=replace(posterior, base=base))


def _floored(terms: Terms, lower: Quantity, upper: Quantity) -> Terms:
    """A normal's log density keeps its slope at the bound that its mean lies beyond, and only gains some curvature."""
    if isinstance(terms, GammaTerms):
        return replace(terms, rate=maximum(terms.rate, _LEAST))
    if not isinstance(terms, NormalTerms):
        return terms
    precision, shift = maximum(terms.precision, _LEAST), terms.shift
    for bound, outwards in ((lower, minimum), (upper, maximum)):
        if number(bound) not in (-math.inf, math.inf):
            slope = outwards(shift - precision * bound, 0)
            raised = maximum(precision, (slope / _FURTHEST) ** 2)
            precision, shift = raised, shift + maximum(raised - precision, 0) * bound
    return NormalTerms(precision, shift)
