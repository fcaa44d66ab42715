"""A prior as a member of the conjugate families. Between its bounds, it may share a kernel with several."""

from __future__ import annotations

from collections.abc import Iterator

from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.terms import BY_FAMILY, GammaTerms, NormalTerms, Terms
from fullcond.distributions import Distribution, Exponential, Flat, Pareto, Uniform
from fullcond.expr.formula import ONE


def own_terms(prior: Distribution) -> list[Terms]:
    return [BY_FAMILY[type(form)].of(form) for form in forms(prior) if type(form) in BY_FAMILY]


def borrowed_terms(prior: Distribution, lowest: float, highest: float) -> Iterator[Terms]:
    """Improper members of other families whose kernels are the prior's, for a node that stays between two numbers."""
    if isinstance(prior, Exponential):
        yield NormalTerms(precision=0, shift=-prior.rate)
    if isinstance(prior, Pareto):
        yield GammaTerms(shape=-prior.shape, rate=0)
    if isinstance(prior, Uniform | Flat):
        for terms in BY_FAMILY.values():
            if terms.flat:
                support = terms.family(*[ONE] * len(terms.flat)).support
                if support.lower <= lowest and highest <= support.upper:
                    yield terms(*terms.flat)
