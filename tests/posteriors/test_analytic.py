"""Both engines against posteriors that are known in closed form, or by quadrature."""

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc
from support.moments import assert_moments

Y = np.array([2.1, 0.4, 3.3, 1.7, 2.8, 1.1])
X = np.array([0, 1, -1.5, 0.5, -0.8, 2])
COUNTS = np.array([3, 0, 5, 2, 9, 1])
N = len(Y)


@pytest.fixture(params=[("rust", "textbook", 10_000), ("rust", "auto", 10_000), ("numpy", "textbook", 1000)], ids=str)
def check(request):
    engine, plan, draws = request.param

    def run(code, data, exact, longer=1):
        """`exact` gives each node's mean and standard deviation, or its scipy distribution."""
        model = fc.Model.from_bugs(f"model {{ {code} }}", {"N": N, **data})
        fit = model.sample(draws * longer, warmup=400, chains=2, seed=2, engine=engine, plan=plan, cores=1)
        for name, truth in exact.items():
            assert_moments(fit[name], *(truth if isinstance(truth, tuple) else (truth.mean(), truth.std())), name)

    return run


def test_normal_with_known_variance(check):
    precision = 0.5 + 2 * N
    exact = stats.norm((0.5 * 1 + 2 * Y.sum()) / precision, precision**-0.5)
    check("mu ~ dnorm(1, 0.5); for (i in 1:N) { y[i] ~ dnorm(mu, 2) }", {"y": Y}, {"mu": exact})


def test_normal_gamma(check):
    weight, shape = 2 + N, 4 + N / 2
    rate = 3 + N * Y.var() / 2 + 2 * N * (Y.mean() - 1) ** 2 / (2 * weight)
    mu = stats.t(2 * shape, (2 + Y.sum()) / weight, np.sqrt(rate / (shape * weight)))
    code = "tau ~ dgamma(4, 3); mu ~ dnorm(1, 2 * tau); for (i in 1:N) { y[i] ~ dnorm(mu, tau) }"
    check(code, {"y": Y}, {"mu": mu, "tau": stats.gamma(shape, scale=1 / rate)})


def test_gamma_poisson(check):
    code = "rate ~ dgamma(2, 3); for (i in 1:N) { y[i] ~ dpois(rate * time[i]) }"
    check(code, {"y": COUNTS, "time": Y}, {"rate": stats.gamma(2 + COUNTS.sum(), scale=1 / (3 + Y.sum()))})


def test_beta_binomial(check):
    exact = stats.beta(2 + COUNTS.sum(), 3 + 10 * N - COUNTS.sum())
    check("p ~ dbeta(2, 3); for (i in 1:N) { y[i] ~ dbin(p, 10) }", {"y": COUNTS}, {"p": exact})


def test_dirichlet(check):
    after = np.sum([[1, 2, 0.5], [4, 0, 1], [0, 0, 1]], axis=0)
    exact = {f"p[{k + 1}]": stats.beta(a, after.sum() - a) for k, a in enumerate(after)}
    check("p ~ ddirch(a); y ~ dmulti(p, 5); z ~ dcat(p)", {"a": [1, 2, 0.5], "y": [4, 0, 1], "z": 3}, exact)


def test_normal_wishart(check):
    y, prior, weight, df = np.column_stack([Y, X]), np.array([[2, 0.5], [0.5, 1]]), 2 + N, 6 + N
    mean = y.mean(axis=0)
    squares = prior + N * np.cov(y.T, ddof=0) + 2 * N / weight * np.outer(mean, mean)
    wishart = stats.wishart(df, np.linalg.inv(squares))
    exact = {
        f"T[{k + 1},{m + 1}]": (wishart.mean()[k, m], wishart.var()[k, m] ** 0.5) for k, m in ((0, 0), (0, 1), (1, 1))
    }
    exact["mu[2]"] = stats.t(df - 1, N * mean[1] / weight, np.sqrt(squares[1, 1] / (weight * (df - 1))))
    code = "T ~ dwish(R, 6); mu ~ dmnorm(c(0, 0), 2 * T); for (i in 1:N) { y[i, ] ~ dmnorm(mu, T) }"
    check(code, {"y": y, "R": prior}, exact)


def test_linear_regression(check):
    design = np.column_stack([np.ones(N), X])
    spread = np.linalg.inv(design.T @ design + 0.5 * np.eye(2))
    mean, shape = spread @ design.T @ Y, 4 + N / 2
    rate = 2 + (Y @ Y - Y @ design @ mean) / 2
    exact = {f"b[{k + 1}]": stats.t(2 * shape, mean[k], np.sqrt(rate / shape * spread[k, k])) for k in (0, 1)}
    code = """tau ~ dgamma(4, 2); for (k in 1:2) { b[k] ~ dnorm(0, tau / 2) }
              for (i in 1:N) { y[i] ~ dnorm(b[1] + b[2] * x[i], tau) }"""
    check(code, {"y": Y, "x": X}, exact | {"tau": stats.gamma(shape, scale=1 / rate)})


def test_gamma_poisson_hierarchy_against_quadrature(check):
    """With the rates integrated out, each count is negative binomial."""
    shape, rate = np.meshgrid(*[np.exp(np.linspace(-6, 4, 300))] * 2)
    log_weights = stats.expon.logpdf(shape) + stats.gamma.logpdf(rate, 2, scale=1 / 2) + np.log(shape * rate)
    weights = special.softmax(log_weights + sum(stats.nbinom.logpmf(y, shape, rate / (1 + rate)) for y in COUNTS))

    def moments(mean, variance=0):
        centre = (weights * mean).sum()
        return centre, np.sqrt((weights * (variance + (mean - centre) ** 2)).sum())

    first = (shape + COUNTS[0]) / (rate + 1)
    code = """shape ~ dexp(1); rate ~ dgamma(2, 2)
              for (i in 1:N) { mean[i] ~ dgamma(shape, rate); y[i] ~ dpois(mean[i]) }"""
    exact = {"shape": moments(shape), "rate": moments(rate), "mean[1]": moments(first, first / (rate + 1))}
    check(code, {"y": COUNTS}, exact, longer=3)
