"""The natural parameters of a prior, in its own family or as an improper member of another."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain

from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.natural_parameters import (
    BetaTerms,
    GammaTerms,
    InverseGammaTerms,
    InverseGaussianTerms,
    NormalTerms,
    ParetoTerms,
    ReciprocalInverseGaussianTerms,
    RootInverseGammaTerms,
    Terms,
)
from fullcond.distributions import Distribution, Exponential, Flat, Gamma, InverseGamma, Pareto, Reciprocal, Uniform


def own_terms(prior: Distribution, kind: type[Terms]) -> Terms | None:
    """The prior's natural parameters as a `kind`, or None if it is not of that family."""
    return next((kind.of(form) for form in forms(prior.untruncated) if kind.family.is_same(type(form))), None)


def improper_terms(prior: Distribution, lowest: float, highest: float) -> Iterator[Terms]:
    """Yield the improper members of other families that have the prior's kernel between `lowest` and `highest`."""
    if isinstance(prior, Exponential):
        yield NormalTerms(precision=0, shift=-prior.rate)
    if isinstance(prior, Pareto):
        yield GammaTerms(shape=-prior.shape, rate=0)
    if isinstance(prior, Reciprocal):
        yield from (kind(0, 0) for kind in (GammaTerms, InverseGammaTerms, RootInverseGammaTerms, ParetoTerms))
    if isinstance(prior, Uniform | Flat):
        for kind in (GammaTerms, InverseGammaTerms, RootInverseGammaTerms, BetaTerms, NormalTerms):
            support = kind.family(1, 1).support
            if support.lower <= lowest and highest <= support.upper:
                yield kind(*kind.flat)


def lasso_terms(prior: Distribution) -> Iterator[Terms]:
    """Yield a gamma or inverse gamma prior as the kernel theta^power exp(-rate theta - scale / theta)."""
    for form in forms(prior):
        if isinstance(form, Gamma):
            yield ReciprocalInverseGaussianTerms(power=form.shape - 1, rate=form.rate, scale=0)
        if isinstance(form, InverseGamma):
            yield InverseGaussianTerms(power=-form.shape - 1, rate=0, scale=form.scale)


def prior_terms(prior: Distribution, kind: type[Terms]) -> Terms:
    """The prior's natural parameters as a `kind`, in its own family if possible."""
    base = prior.untruncated
    improper = improper_terms(base, math.inf, -math.inf)  # an empty range lies inside every family's support
    borrowed = chain(improper, lasso_terms(base))
    return own_terms(base, kind) or next(terms for terms in borrowed if terms.family is kind.family)
