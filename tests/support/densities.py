"""BUGS's distributions in scipy's terms, written without looking at fullcond's own formulas."""

from itertools import combinations

import numpy as np
from scipy import integrate, stats

inv = np.linalg.inv

# From BUGS's parameters to an unfrozen scipy distribution and its arguments, since freezing one is slow.
SCALAR = {
    "dnorm": lambda mu, tau: (stats.norm, mu, tau**-0.5),
    "dlnorm": lambda mu, tau: (stats.lognorm, tau**-0.5, 0, np.exp(mu)),
    "dt": lambda mu, tau, k: (stats.t, k, mu, tau**-0.5),
    "dnt": lambda mu, tau, k: (stats.nct, k, mu * tau**0.5, 0, tau**-0.5),
    "dcauchy": lambda location, scale: (stats.cauchy, location, scale),
    "dlogis": lambda mu, tau: (stats.logistic, mu, 1 / tau),
    "ddexp": lambda mu, tau: (stats.laplace, mu, 1 / tau),
    "dunif": lambda a, b: (stats.uniform, a, b - a),
    "dbeta": lambda a, b: (stats.beta, a, b),
    "dgamma": lambda r, rate: (stats.gamma, r, 0, 1 / rate),
    "dexp": lambda rate: (stats.expon, 0, 1 / rate),
    "dchisqr": lambda k: (stats.chi2, k),
    "dnchisqr": lambda k, delta: (stats.ncx2, k, delta),
    "df": lambda n, m: (stats.f, n, m),
    "df.scaled": lambda n, m, mu, tau: (stats.f, n, m, mu, tau**-0.5),
    "dweib.scale": lambda v, scale: (stats.weibull_min, v, 0, scale),
    "dweib": lambda v, rate: (stats.weibull_min, v, 0, rate ** (-1 / v)),
    "dgen.gamma": lambda r, rate, b: (stats.gengamma, r, b, 0, 1 / rate),
    "dpar": lambda alpha, c: (stats.pareto, alpha, 0, c),
    "dinvgamma": lambda a, b: (stats.invgamma, a, 0, b),
    "dinvgauss": lambda mean, shape: (stats.invgauss, mean / shape, 0, shape),
    "drecipinvgauss": lambda mean, shape: (stats.recipinvgauss, mean / shape, 0, 1 / shape),
    "dinvchisq": lambda df, s2: (stats.invgamma, df / 2, 0, df * s2 / 2),
    "drootinvgamma": lambda a, b: (stats.gengamma, a, -2, 0, b**0.5),
    "dscaled.gamma": lambda s, k: (stats.f, k, 1, 0, s**-2.0),
    "dgev": lambda mu, sigma, eta: (stats.genextreme, -eta, mu, sigma),
    "dgpar": lambda mu, sigma, eta: (stats.genpareto, eta, mu, sigma),
    "dbern": lambda p: (stats.bernoulli, p),
    "dbin": lambda p, n: (stats.binom, int(n), p),
    "dpois": lambda rate: (stats.poisson, rate),
    "dnegbin": lambda p, r: (stats.nbinom, r, p),
    "dgeom": lambda p: (stats.geom, p),
    "dgeom0": lambda p: (stats.geom, p, -1),
    "dbetabin": lambda a, b, n: (stats.betabinom, int(n), a, b),
    "dhyper.groups": lambda n1, n2, m, psi: (stats.nchypergeom_fisher, int(n1 + n2), int(n1), int(m), psi),
    "dhyper.total": lambda n, m, total, psi: (stats.nchypergeom_fisher, int(total), int(n), int(m), psi),
}

_ARRAYS = {
    "dmnorm": lambda mu, precision: stats.multivariate_normal(mu, inv(precision)),
    "dmnorm.vcov": stats.multivariate_normal,
    "dmt": lambda mu, precision, k: stats.multivariate_t(mu, inv(precision), k),
    "ddirch": stats.dirichlet,
    "dmulti": lambda p, n: stats.multinomial(int(n), p / p.sum()),
    "dwish": lambda inverse_scale, k: stats.wishart(k, inv(inverse_scale)),
    "dinvwish": lambda scale, k: stats.invwishart(k, scale),
}


def _log_sample(x, p, n):
    every = sum(p[list(chosen)].prod() for chosen in combinations(range(len(p)), int(n)))
    return np.log(p[x == 1].prod() / every)


def _log_scaled_wishart(x, scales, k):
    """Of a 2 x 2 matrix, with the two mixing variables integrated out on a grid of their logs."""
    a = np.exp(u := np.linspace(-14, 6, 61))
    prior = [stats.gamma.pdf(a, 0.5, scale=s**2) * a for s in scales]
    given = np.array([[stats.wishart.pdf(x, k + 1, np.diag([1 / b, 1 / c]) / (2 * k)) for c in a] for b in a])
    return np.log(integrate.trapezoid(integrate.trapezoid(given * prior[1], u) * prior[0], u))


def _dense(adj, weights, num):
    matrix = np.zeros((len(num), len(num)))
    matrix[np.repeat(np.arange(len(num)), num.astype(int)), adj.astype(int) - 1] = weights
    return matrix


def _log_intrinsic(x, adj, weights, num, tau):
    matrix = np.diag(_dense(adj, weights, num).sum(axis=1)) - _dense(adj, weights, num)
    return np.linalg.matrix_rank(matrix) / 2 * np.log(tau / (2 * np.pi)) - tau * x @ matrix @ x / 2


def _log_proper(x, mean, c, adj, num, m, tau, gamma):
    covariance = np.linalg.solve(np.eye(len(x)) - gamma * _dense(adj, c, num), np.diag(m)) / tau
    return stats.multivariate_normal.logpdf(x, mean, covariance)


_BY_HAND = {
    "dcat": lambda x, p: np.log(p[int(x) - 1] / p.sum()),
    "dflat": lambda x: 0.0,
    "dloglik": lambda x, log_likelihood: log_likelihood,
    "drw1": lambda x, tau, t: stats.norm.logpdf(np.diff(x), 0, (np.diff(t) / tau) ** 0.5).sum(),
    "car.normal": _log_intrinsic,
    "car.proper": _log_proper,
    "dsample": _log_sample,
    "dscaled.wishart": _log_scaled_wishart,
    "dlkj": lambda x, size, eta: stats.beta.logpdf((x[0, 1] + 1) / 2, eta, eta) - np.log(2),  # of size 2
    "dinterval": lambda x, t, cuts: np.log(1.0 * (x == np.sum(cuts < t))),
}


def log_density(name, x, parameters, lower=-np.inf, upper=np.inf):
    """Truncated, if there are bounds."""
    if name in _BY_HAND:
        return _BY_HAND[name](x, *parameters)
    if name in _ARRAYS:
        frozen = _ARRAYS[name](*parameters)
        return frozen.logpmf(x) if name == "dmulti" else frozen.logpdf(x)
    family, *arguments = SCALAR[name](*parameters)
    is_count = isinstance(family, stats.rv_discrete)
    density = (family.logpmf if is_count else family.logpdf)(x, *arguments) if lower <= x <= upper else -np.inf
    if lower == -np.inf and upper == np.inf:
        return density
    below = np.ceil(lower) - 1 if is_count else lower
    if family.cdf(below, *arguments) < 0.5:
        return density - np.log(family.cdf(upper, *arguments) - family.cdf(below, *arguments))
    return density - np.log(family.sf(below, *arguments) - family.sf(upper, *arguments))


def draw(name, parameters, rng, lower=-np.inf, upper=np.inf):
    """A value in the support, though under bounds not one with the truncated distribution."""
    if name == "dcat":
        return 1.0 + rng.choice(len(parameters[0]), p=parameters[0] / parameters[0].sum())
    if name == "dinterval":
        return float(np.sum(parameters[1] < parameters[0]))
    if name in ("drw1", "car.normal", "car.proper"):
        return (x := rng.normal(size=len(parameters[{"drw1": 1, "car.normal": 2}.get(name, 0)]))) - x.mean()
    if name in _ARRAYS:
        return np.squeeze(_ARRAYS[name](*parameters).rvs(random_state=rng)).astype(float)
    family, *arguments = SCALAR[name](*parameters) if name != "dflat" else (stats.norm,)
    x = float(family.rvs(*arguments, random_state=rng))
    if lower <= x <= upper:
        return x
    inside = rng.uniform(lower if lower > -np.inf else upper - 1, upper if upper < np.inf else lower + 1)
    return np.ceil(lower) if isinstance(family, stats.rv_discrete) else inside
