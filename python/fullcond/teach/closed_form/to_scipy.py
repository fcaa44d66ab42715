"""Distributions with their numbers, as scipy has them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import inv
from scipy import stats

from fullcond import distributions as d
from fullcond.teach.evaluating import values_of

_Maker = Callable[..., Any]
_FAMILIES: dict[type[d.Distribution], _Maker] = {  # each takes the parameters in BUGS's order
    d.Normal: lambda mean, precision: stats.norm(mean, precision**-0.5),
    d.LogNormal: lambda mean, precision: stats.lognorm(precision**-0.5, scale=np.exp(mean)),
    d.StudentT: lambda mean, precision, df: stats.t(df, mean, precision**-0.5),
    d.Gamma: lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    d.InverseGamma: lambda shape, scale: stats.invgamma(shape, scale=scale),
    d.RootInverseGamma: lambda shape, scale: stats.gengamma(shape, -2, scale=scale**0.5),
    d.Beta: stats.beta,
    d.Pareto: lambda shape, minimum: stats.pareto(shape, scale=minimum),
    d.Bernoulli: stats.bernoulli,
    d.Binomial: lambda p, n: stats.binom(n, p),
    d.Poisson: stats.poisson,
    d.NegativeBinomial: lambda p, r: stats.nbinom(r, p),
    d.BetaBinomial: lambda a, b, n: stats.betabinom(n, a, b),
    d.Categorical: lambda p: stats.rv_discrete(values=(np.arange(1, len(p) + 1), p / p.sum()))(),
    d.Dirichlet: stats.dirichlet,
    d.MultivariateNormal: lambda mean, precision: stats.multivariate_normal(mean, inv(precision)),
    d.MultivariateT: lambda mean, precision, df: stats.multivariate_t(mean, inv(precision), df),
    d.Wishart: lambda inverse_scale, df: stats.wishart(df, inv(inverse_scale)),
    d.InverseWishart: lambda scale, df: stats.invwishart(df, scale),
}
_COMPOUNDS: dict[tuple[type[d.Distribution], type[d.Distribution]], _Maker] = {  # the child has its parent at 1
    (d.Beta, d.NegativeBinomial): lambda parent, child: stats.betanbinom(child.r, parent.a, parent.b),
    (d.Dirichlet, d.Multinomial): lambda parent, child: stats.dirichlet_multinomial(parent.alpha, child.n),
    (d.Gamma, d.Gamma): lambda parent, child: stats.betaprime(
        child.shape, parent.shape, scale=parent.rate / child.rate
    ),
}


def to_scipy(distribution: d.Distribution) -> Any:
    """A frozen scipy distribution, or None if scipy has no such family."""
    if isinstance(distribution, d.GeneralisedPareto):
        return stats.genpareto(distribution.shape, distribution.location, distribution.scale)
    if isinstance(distribution, d.Shifted):
        base = to_scipy(distribution.base)
        return base and base.dist(*base.args, loc=distribution.shift)
    if isinstance(distribution, d.Truncated) and isinstance(normal := distribution.base, d.Normal):
        sd = normal.precision**-0.5
        ends = ((end - normal.mean) / sd for end in (distribution.lower, distribution.upper))
        return stats.truncnorm(*ends, normal.mean, sd)
    maker = _FAMILIES.get(type(distribution))
    return maker and maker(*values_of(distribution))


def compound_in_scipy(parent: d.Distribution, child: d.Distribution) -> Any:
    """The same for a predictive distribution that BUGS has no name for."""
    maker = _COMPOUNDS.get((type(parent), type(child)))
    return maker and maker(parent, child)
