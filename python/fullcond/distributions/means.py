"""The mean of a distribution, as a formula in its parameters: in closed form, or else by a sum or by quadrature."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fullcond.distributions.base import Distribution, SpecialCase
from fullcond.distributions.bounded import Beta, Uniform
from fullcond.distributions.counts import Bernoulli, Binomial, Categorical, Geometric, NegativeBinomial, Poisson
from fullcond.distributions.excess_zeros import Hurdle, ZeroInflated
from fullcond.distributions.extremes import ExtremeValue, GeneralisedPareto
from fullcond.distributions.inverse_gaussian import InverseGaussian
from fullcond.distributions.noncentral import NoncentralChiSquare
from fullcond.distributions.ordinal import Ordered
from fullcond.distributions.positive import Exponential, Gamma, LogNormal, Pareto, Weibull, WeibullByScale
from fullcond.distributions.real import Cauchy, Laplace, Logistic, Normal, StudentT
from fullcond.distributions.transformed_gamma import PowerOfGamma, ScaledF
from fullcond.distributions.truncated import Truncated
from fullcond.distributions.urn_models import BetaBinomial
from fullcond.distributions.vectors import (
    Dirichlet,
    Multinomial,
    MultivariateNormal,
    MultivariateNormalCovariance,
    MultivariateT,
)
from fullcond.distributions.weighted import Weighted
from fullcond.errors import FullcondError
from fullcond.expr.formula import Quantity, formula, number
from fullcond.expr.functions import absolute, equal, exp, expm1, ifelse, less, lgamma, log, over, sqrt, total

_MOST_TERMS = 1000  # of the sum for a count that has no upper bound
_STEPS = np.arange(-20, 21) / 5  # of the tanh-sinh rule, which copes with quantiles that grow without bound
_SHARES = 1 / (1 + np.exp(np.pi * np.sinh(_STEPS)))
_WEIGHTS = np.pi / 5 * np.cosh(_STEPS) * _SHARES * _SHARES[::-1]


def _if_finite(condition: Quantity, value: Quantity) -> Quantity:
    return ifelse(condition, value, math.inf)


def _power_of_gamma(d: PowerOfGamma) -> Quantity:
    shape, power = d.gamma.shape, 1 / d.exponent
    return _if_finite(less(0, shape + power), exp(lgamma(shape + power) - lgamma(shape)) / d.gamma.rate**power)


def _extreme_value(d: ExtremeValue) -> Quantity:
    standard = ifelse(equal(d.shape, 0), np.euler_gamma, expm1(lgamma(1 - d.shape)) / formula(d.shape))
    return _if_finite(less(d.shape, 1), d.location + d.scale * standard)


# A symmetric distribution is given its centre, even where its tails are too heavy for it to have a mean.
_SYMMETRIC = (Normal, StudentT, Logistic, Laplace, MultivariateNormal, MultivariateNormalCovariance, MultivariateT)
_CLOSED_FORMS: dict[Any, Callable[[Any], Quantity]] = {
    _SYMMETRIC: lambda d: d.mean,
    Bernoulli: lambda d: d.p,
    Beta: lambda d: d.a / (d.a + d.b),
    BetaBinomial: lambda d: d.n * d.a / (d.a + d.b),
    Binomial: lambda d: d.n * d.p,
    Cauchy: lambda d: d.location,
    Dirichlet: lambda d: d.alpha / total(d.alpha),
    Exponential: lambda d: 1 / d.rate,
    ExtremeValue: _extreme_value,
    Gamma: lambda d: d.shape / d.rate,
    GeneralisedPareto: lambda d: _if_finite(less(d.shape, 1), d.location + d.scale / formula(1 - d.shape)),
    Geometric: lambda d: 1 / d.p,
    Hurdle: lambda d: (1 - d.zero) * mean(d.counts) / -expm1(d.counts.log_density(0)),
    InverseGaussian: lambda d: d.mean,
    LogNormal: lambda d: exp(d.mean + 1 / (2 * d.precision)),
    Multinomial: lambda d: d.n * d.p / total(d.p),
    NegativeBinomial: lambda d: d.r * (1 - d.p) / d.p,
    NoncentralChiSquare: lambda d: d.df + d.noncentrality,
    Pareto: lambda d: _if_finite(less(1, d.shape), d.shape * d.minimum / formula(d.shape - 1)),
    Poisson: lambda d: d.rate,
    PowerOfGamma: _power_of_gamma,
    ScaledF: lambda d: _if_finite(less(2, d.df2), d.location + d.df2 / formula(d.df2 - 2) / sqrt(d.precision)),
    SpecialCase: lambda d: mean(d.general_form),
    Uniform: lambda d: (d.lower + d.upper) / 2,
    Weibull: lambda d: exp(lgamma(1 + 1 / d.shape) - log(d.rate) / d.shape),
    WeibullByScale: lambda d: d.scale * exp(lgamma(1 + 1 / d.shape)),
    Weighted: lambda d: mean(d.base),
    ZeroInflated: lambda d: (1 - d.zero) * mean(d.counts),
}
# x f(x) / mean is the density of this distribution: at x - 1 for a count, and otherwise at x.
_SIZE_BIASED: dict[Any, Callable[[Any], Distribution]] = {
    Poisson: lambda d: d,
    NegativeBinomial: lambda d: NegativeBinomial(d.p, d.r + 1),
    Exponential: lambda d: Gamma(2, d.rate),
    Gamma: lambda d: Gamma(d.shape + 1, d.rate),
    LogNormal: lambda d: LogNormal(d.mean + 1 / d.precision, d.precision),
}


def is_categorical(distribution: Distribution) -> bool:
    """Whether its values name categories, and so are not numbers to average."""
    base = distribution.base if isinstance(distribution, Weighted) else distribution
    return isinstance(base.untruncated, Categorical | Ordered)


def probabilities(distribution: Distribution) -> Quantity:
    """The probability of each category."""
    base = distribution.base if isinstance(distribution, Weighted) else distribution
    return over(formula(base.untruncated.support.upper), lambda k: exp(base.log_density(k) + base.support.barrier(k)))


def mean(distribution: Distribution) -> Quantity:
    """The expected value. It is infinite where the integral diverges, and NaN where a sum is too long to finish."""
    for family, closed_form in _CLOSED_FORMS.items():
        if isinstance(distribution, family):
            return closed_form(distribution)
    base = distribution.untruncated
    if isinstance(distribution, Truncated) and isinstance(base, Normal):
        ends = (distribution.lower, distribution.upper)
        lower, upper = (exp(base.log_density(end) - distribution.log_mass()) for end in ends)
        return base.mean + (lower - upper) / base.precision
    if isinstance(distribution, Truncated) and type(base) in _SIZE_BIASED:
        shift = int(base.support.whole)
        biased = Truncated(_SIZE_BIASED[type(base)](base), distribution.lower - shift, distribution.upper - shift)
        return mean(base) * exp(biased.log_mass() - distribution.log_mass())
    if not distribution.value_rank and distribution.support.whole:
        return _by_sum(distribution)
    return sum(weight * upper_quantile(distribution, share) for weight, share in zip(_WEIGHTS, _SHARES, strict=True))


def upper_quantile(distribution: Distribution, share: Quantity) -> Quantity:
    """The value that this share of the distribution exceeds."""
    base, support = distribution.untruncated, distribution.support
    if distribution.value_rank or not base.defines("log_tail"):
        raise FullcondError(f"There is no formula for the mean of `{distribution}`. Average `fit.predict()` instead.")
    share = ifelse(less(share, 1 - 1e-15), share, 1 - 1e-15)
    if not isinstance(distribution, Truncated):
        return base.from_log_tail(log(share))
    start = base.log_tail(base.just_below(distribution.lower))
    beyond = exp(base.log_tail(distribution.upper) - start)
    return support.inside(base.from_log_tail(start + log(beyond + share * (1 - beyond))))


def _by_sum(distribution: Distribution) -> Quantity:
    def moment(power: int, first: Quantity, last: Quantity) -> Quantity:
        return total(over(formula(last), lambda k: k**power * exp(distribution.guarded_log_density(k)), first))

    support = distribution.untruncated.support
    if number(support.upper) != math.inf:
        return moment(1, support.lower, support.upper)
    is_whole = less(absolute(moment(0, support.lower, _MOST_TERMS) - 1), 1e-9)
    return ifelse(is_whole, moment(1, support.lower, _MOST_TERMS), math.nan)
