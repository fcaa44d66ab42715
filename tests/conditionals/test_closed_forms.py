"""Each conjugate pair against its posterior in closed form, for generated hyperparameters and data.

Every test reads alike: the model, the posterior as a textbook gives it, written as a scipy distribution, and
`assert_posterior`. That compares the two exactly, by their log densities, and then compares the draws of each engine.

BUGS gives a normal its precision and a gamma its rate, where scipy takes a standard deviation and a scale.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import fullcond as fc
from fullcond import conditionals
from fullcond.extend import Conjugacy, Gamma, GammaTerms
from fullcond.registry import BUILT_IN
from support.closed_forms import assert_posterior

N = 4  # observations

positive = st.floats(0.5, 5)
real = st.floats(-3, 3)
probability = st.floats(0.2, 0.8)
count = st.integers(0, 6)


def several(values, shape=N):
    return arrays(float, shape, elements=values, fill=st.nothing())


matrix = several(st.floats(-1, 1), (2, 2)).map(lambda root: root @ root.T + np.eye(2) / 2)  # positive definite


def for_any(**strategies):
    """The first example that hypothesis tries is its simplest, often with zeros; the others are drawn at random."""
    few = settings(max_examples=10, deadline=None, derandomize=True, database=None)
    return lambda test: few(given(**strategies)(test))


def model(prior, child):
    return f"model {{ {prior}\n for (i in 1:{N}) {{ {child} }} }}"


def gamma(shape, rate):
    return stats.gamma(shape, scale=1 / rate)


def normal(mean, precision):
    return stats.norm(mean, precision**-0.5)


# A beta or Dirichlet prior counts successes and failures.


@for_any(a=positive, b=positive, y=several(count), failures=several(count))
def test_beta_binomial(a, b, y, failures):
    code = model("theta ~ dbeta(a, b)", "y[i] ~ dbin(theta, n[i])")
    assert_posterior(code, stats.beta(a + y.sum(), b + failures.sum()), a=a, b=b, y=y, n=y + failures)


@for_any(a=positive, b=positive, y=several(st.integers(1, 6)))
def test_beta_geometric(a, b, y):
    code = model("theta ~ dbeta(a, b)", "y[i] ~ dgeom(theta)")
    assert_posterior(code, stats.beta(a + N, b + (y - 1).sum()), a=a, b=b, y=y)


@for_any(a=positive, b=positive, r=positive, y=several(count))
def test_beta_negative_binomial(a, b, r, y):
    code = model("theta ~ dbeta(a, b)", "y[i] ~ dnegbin(theta, r)")
    assert_posterior(code, stats.beta(a + N * r, b + y.sum()), a=a, b=b, r=r, y=y)


@for_any(alpha=several(positive, 3), y=several(st.integers(1, 3)))
def test_dirichlet_categorical(alpha, y):
    code = model("theta[1:3] ~ ddirch(alpha[])", "y[i] ~ dcat(theta[])")
    counts = [np.sum(y == k) for k in (1, 2, 3)]
    assert_posterior(code, stats.dirichlet(alpha + counts), alpha=alpha, y=y)


@for_any(alpha=several(positive, 3), y=several(count, (N, 3)))
def test_dirichlet_multinomial(alpha, y):
    code = model("theta[1:3] ~ ddirch(alpha[])", "y[i, 1:3] ~ dmulti(theta[], n[i])")
    assert_posterior(code, stats.dirichlet(alpha + y.sum(axis=0)), alpha=alpha, y=y, n=y.sum(axis=1))


# A gamma prior for a rate, which each child multiplies by a known c[i].


@for_any(a=positive, b=positive, c=several(positive), y=several(count))
def test_gamma_poisson(a, b, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dpois(c[i] * theta)")
    assert_posterior(code, gamma(a + y.sum(), b + c.sum()), a=a, b=b, c=c, y=y)


@for_any(a=positive, b=positive, c=several(positive), y=several(positive))
def test_gamma_exponential(a, b, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dexp(c[i] * theta)")
    assert_posterior(code, gamma(a + N, b + c @ y), a=a, b=b, c=c, y=y)


@for_any(a=positive, b=positive, r=positive, c=several(positive), y=several(positive))
def test_gamma_gamma(a, b, r, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dgamma(r, c[i] * theta)")
    assert_posterior(code, gamma(a + N * r, b + c @ y), a=a, b=b, r=r, c=c, y=y)


@for_any(a=positive, b=positive, r=positive, c=several(positive), y=several(positive))
def test_gamma_inverse_gamma(a, b, r, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dinvgamma(r, c[i] * theta)")
    assert_posterior(code, gamma(a + N * r, b + c @ (1 / y)), a=a, b=b, r=r, c=c, y=y)


@for_any(a=positive, b=positive, v=positive, c=several(positive), y=several(positive))
def test_gamma_weibull(a, b, v, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dweib(v, c[i] * theta)")
    assert_posterior(code, gamma(a + N, b + c @ y**v), a=a, b=b, v=v, c=c, y=y)


@for_any(a=positive, b=positive, mu=real, c=several(positive), y=several(real))
def test_gamma_laplace(a, b, mu, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ ddexp(mu, c[i] * theta)")
    assert_posterior(code, gamma(a + N, b + c @ np.abs(y - mu)), a=a, b=b, mu=mu, c=c, y=y)


@for_any(a=positive, b=positive, m=positive, c=several(positive), excess=several(positive))
def test_gamma_pareto(a, b, m, c, excess):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dpar(c[i] * theta, m)")
    y = m + excess
    assert_posterior(code, gamma(a + N, b + c @ np.log(y / m)), a=a, b=b, m=m, c=c, y=y)


# A gamma prior for a precision: half the number of independent squares, and half their sum.


@for_any(a=positive, b=positive, mu=real, c=several(positive), y=several(real))
def test_gamma_normal(a, b, mu, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dnorm(mu, c[i] * theta)")
    assert_posterior(code, gamma(a + N / 2, b + c @ (y - mu) ** 2 / 2), a=a, b=b, mu=mu, c=c, y=y)


@for_any(a=positive, b=positive, mu=real, c=several(positive), y=several(positive))
def test_gamma_lognormal(a, b, mu, c, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dlnorm(mu, c[i] * theta)")
    assert_posterior(code, gamma(a + N / 2, b + c @ (np.log(y) - mu) ** 2 / 2), a=a, b=b, mu=mu, c=c, y=y)


@for_any(a=positive, b=positive, mu=several(real, 2), C=matrix, y=several(real, (N, 2)))
def test_gamma_vector_normal(a, b, mu, C, y):
    code = model("theta ~ dgamma(a, b)", "y[i, 1:2] ~ dmnorm(mu[], theta * C[, ])")
    squares = sum(d @ C @ d for d in y - mu)
    assert_posterior(code, gamma(a + 2 * N / 2, b + squares / 2), a=a, b=b, mu=mu, C=C, y=y)


@for_any(a=positive, b=positive, gaps=several(positive), y=several(real))
def test_gamma_random_walk(a, b, gaps, y):
    code = "model { theta ~ dgamma(a, b); y ~ drw1(theta, t) }"
    t = np.cumsum(gaps)
    squares = np.sum(np.diff(y) ** 2 / np.diff(t))
    assert_posterior(code, gamma(a + (N - 1) / 2, b + squares / 2), a=a, b=b, t=t, y=y - y.mean())


IN_A_ROW = {"adj": [2, 1, 3, 2, 4, 3], "num": [1, 2, 2, 1]}  # a map of four areas


@for_any(a=positive, b=positive, w=several(positive, 3), y=several(real))
def test_gamma_intrinsic_car(a, b, w, y):
    code = "model { theta ~ dgamma(a, b); y[1:4] ~ car.normal(adj[], w[], num[], theta) }"
    posterior = gamma(a + (N - 1) / 2, b + w @ np.diff(y) ** 2 / 2)
    assert_posterior(code, posterior, a=a, b=b, w=np.repeat(w, 2), y=y - y.mean(), **IN_A_ROW)


@for_any(a=positive, b=positive, rho=probability, mu=several(real), y=several(real))
def test_gamma_proper_car(a, b, rho, mu, y):
    code = "model { theta ~ dgamma(a, b); y[1:4] ~ car.proper(mu[], C[], adj[], num[], M[], theta, rho) }"
    num = np.array(IN_A_ROW["num"])
    precision = np.diag(num) - rho * (np.eye(N, k=1) + np.eye(N, k=-1))
    posterior = gamma(a + N / 2, b + (y - mu) @ precision @ (y - mu) / 2)
    assert_posterior(code, posterior, a=a, b=b, rho=rho, mu=mu, y=y, C=np.repeat(1 / num, num), M=1 / num, **IN_A_ROW)


# The same for a variance, a scale or a standard deviation.


@for_any(a=positive, b=positive, mu=real, c=several(positive), y=several(real))
def test_inverse_gamma_normal(a, b, mu, c, y):
    code = model("theta ~ dinvgamma(a, b)", "y[i] ~ dnorm(mu, c[i] / theta)")
    assert_posterior(code, stats.invgamma(a + N / 2, scale=b + c @ (y - mu) ** 2 / 2), a=a, b=b, mu=mu, c=c, y=y)


@for_any(a=positive, b=positive, r=positive, c=several(positive), y=several(positive))
def test_inverse_gamma_gamma(a, b, r, c, y):
    code = model("theta ~ dinvgamma(a, b)", "y[i] ~ dgamma(r, c[i] / theta)")
    assert_posterior(code, stats.invgamma(a + N * r, scale=b + c @ y), a=a, b=b, r=r, c=c, y=y)


@for_any(a=positive, b=positive, mu=real, c=several(positive), y=several(positive))
def test_inverse_gamma_lognormal(a, b, mu, c, y):
    code = model("theta ~ dinvgamma(a, b)", "y[i] ~ dlnorm(mu, c[i] / theta)")
    posterior = stats.invgamma(a + N / 2, scale=b + c @ (np.log(y) - mu) ** 2 / 2)
    assert_posterior(code, posterior, a=a, b=b, mu=mu, c=c, y=y)


@for_any(a=positive, b=positive, mu=real, c=several(positive), y=several(real))
def test_inverse_gamma_laplace(a, b, mu, c, y):
    code = model("theta ~ dinvgamma(a, b)", "y[i] ~ ddexp(mu, c[i] / theta)")
    assert_posterior(code, stats.invgamma(a + N, scale=b + c @ np.abs(y - mu)), a=a, b=b, mu=mu, c=c, y=y)


def standard_deviation(squares):
    """1 / s^2 is Gamma((N - 1) / 2, squares / 2). The prior's bound of 10^6 cuts off less than 10^-12 of that."""
    return stats.gengamma((N - 1) / 2, -2, scale=np.sqrt(squares / 2))


@for_any(mu=real, c=several(positive), d=several(positive))
def test_standard_deviation_normal(mu, c, d):
    code = model("theta ~ dunif(0, 1.0E6)", "y[i] ~ dnorm(mu, c[i] / theta^2)")
    assert_posterior(code, standard_deviation(c @ d**2), mu=mu, c=c, y=mu + d)


@for_any(mu=real, c=several(positive), d=several(positive))
def test_standard_deviation_lognormal(mu, c, d):
    code = model("theta ~ dunif(0, 1.0E6)", "y[i] ~ dlnorm(mu, c[i] / theta^2)")
    assert_posterior(code, standard_deviation(c @ d**2), mu=mu, c=c, y=np.exp(mu + d))


@for_any(R=matrix, k=st.floats(2, 8), mu=several(real, 2), y=several(real, (N, 2)))
def test_wishart_normal(R, k, mu, y):
    code = model("theta[1:2, 1:2] ~ dwish(R[, ], k)", "y[i, 1:2] ~ dmnorm(mu[], theta[, ])")
    squares = (y - mu).T @ (y - mu)
    assert_posterior(code, stats.wishart(k + N, np.linalg.inv(R + squares)), R=R, k=k, mu=mu, y=y)


@for_any(R=matrix, k=st.floats(2, 8), mu=several(real, 2), y=several(real, (N, 2)))
def test_inverse_wishart_normal(R, k, mu, y):
    code = model("theta[1:2, 1:2] ~ dinvwish(R[, ], k)", "y[i, 1:2] ~ dmnorm.vcov(mu[], theta[, ])")
    squares = (y - mu).T @ (y - mu)
    assert_posterior(code, stats.invwishart(k + N, R + squares), R=R, k=k, mu=mu, y=y)


# A normal prior for a mean: precisions add, and the mean is an average weighted by them.


@for_any(m=real, p=positive, tau=positive, b=real, x=several(real), y=several(real))
def test_normal_normal(m, p, tau, b, x, y):
    code = model("theta ~ dnorm(m, p)", "y[i] ~ dnorm(b + x[i] * theta, tau)")
    precision = p + tau * x @ x
    mean = (p * m + tau * x @ (y - b)) / precision
    assert_posterior(code, normal(mean, precision), m=m, p=p, tau=tau, b=b, x=x, y=y)


@for_any(m=real, p=positive, tau=positive, b=real, x=several(real), y=several(positive))
def test_normal_lognormal(m, p, tau, b, x, y):
    code = model("theta ~ dnorm(m, p)", "y[i] ~ dlnorm(b + x[i] * theta, tau)")
    precision = p + tau * x @ x
    mean = (p * m + tau * x @ (np.log(y) - b)) / precision
    assert_posterior(code, normal(mean, precision), m=m, p=p, tau=tau, b=b, x=x, y=y)


@for_any(m=real, p=positive, T=matrix, x=several(real, 2), y=several(real, (N, 2)))
def test_normal_in_vector(m, p, T, x, y):
    code = model("theta ~ dnorm(m, p)", "y[i, 1:2] ~ dmnorm(theta * x[], T[, ])")
    precision = p + N * x @ T @ x
    mean = (p * m + x @ T @ y.sum(axis=0)) / precision
    assert_posterior(code, normal(mean, precision), m=m, p=p, T=T, x=x, y=y)


@for_any(m=several(real, 2), P=matrix, T=matrix, y=several(real, (N, 2)))
def test_vector_normal_mean(m, P, T, y):
    code = model("theta[1:2] ~ dmnorm(m[], P[, ])", "y[i, 1:2] ~ dmnorm(theta[], T[, ])")
    covariance = np.linalg.inv(P + N * T)
    mean = covariance @ (P @ m + T @ y.sum(axis=0))
    assert_posterior(code, stats.multivariate_normal(mean, covariance), m=m, P=P, T=T, y=y)


@for_any(m=several(real, 2), P=matrix, tau=positive, X=several(real, (N, 2)), y=several(real))
def test_vector_normal_regression(m, P, tau, X, y):
    code = model("theta[1:2] ~ dmnorm(m[], P[, ])", "y[i] ~ dnorm(inprod(X[i, ], theta[]), tau)")
    covariance = np.linalg.inv(P + tau * X.T @ X)
    mean = covariance @ (P @ m + tau * X.T @ y)
    assert_posterior(code, stats.multivariate_normal(mean, covariance), m=m, P=P, tau=tau, X=X, y=y)


# A variance that scales a covariance matrix, and the variances of the lasso.


def squares(y, m, C):
    return np.einsum("ik,kl,il->", y - m, C, y - m)


@for_any(a=positive, b=positive, m=several(real, 2), V=matrix, y=several(real, (N, 2)))
def test_inverse_gamma_vector_normal(a, b, m, V, y):
    code = model("theta ~ dinvgamma(a, b)", "y[i, 1:2] ~ dmnorm(m[], cov = theta * V[, ])")
    assert_posterior(
        code, stats.invgamma(a + N, scale=b + squares(y, m, np.linalg.inv(V)) / 2), a=a, b=b, m=m, V=V, y=y
    )


@for_any(a=positive, b=positive, m=several(real, 2), C=matrix, y=several(real, (N, 2)))
def test_standard_deviation_vector_normal(a, b, m, C, y):
    code = model("theta ~ drootinvgamma(a, b)", "y[i, 1:2] ~ dmnorm(m[], C[, ] / theta^2)")
    assert_posterior(code, stats.gengamma(a + N, -2, scale=np.sqrt(b + squares(y, m, C) / 2)), a=a, b=b, m=m, C=C, y=y)


def reciprocal_inverse_gaussian(mean, shape):
    return stats.recipinvgauss(mean / shape, scale=1 / shape)


@for_any(penalty=positive, sigma=positive, y=positive)
def test_lasso_variance(penalty, sigma, y):
    code = "model { theta ~ dexp(penalty^2 / 2); y ~ dnorm(0, var = sigma^2 * theta) }"
    assert_posterior(
        code, reciprocal_inverse_gaussian(penalty * sigma / y, penalty**2), penalty=penalty, sigma=sigma, y=y
    )


@for_any(penalty=positive, y=positive)
def test_lasso_precision(penalty, y):
    code = "model { theta ~ dinvgamma(1, penalty^2 / 2); y ~ dnorm(0, theta) }"
    assert_posterior(code, stats.invgauss(1 / (penalty * y), scale=penalty**2), penalty=penalty, y=y)


@for_any(penalty=positive, C=matrix, y=several(positive, 2))
def test_group_lasso_variance(penalty, C, y):
    code = "model { theta ~ dgamma(3 / 2, penalty^2 / 2); y[1:2] ~ dmnorm(c(0, 0), C[, ] / theta) }"
    assert_posterior(
        code, reciprocal_inverse_gaussian(penalty / np.sqrt(y @ C @ y), penalty**2), penalty=penalty, C=C, y=y
    )


@for_any(a=positive, b=positive, mu=positive, y=several(positive))
def test_gamma_inverse_gaussian(a, b, mu, y):
    code = model("theta ~ dgamma(a, b)", "y[i] ~ dinvgauss(mu, theta)")
    assert_posterior(code, gamma(a + N / 2, b + np.sum((y - mu) ** 2 / (2 * mu**2 * y))), a=a, b=b, mu=mu, y=y)


# The prior 1 / theta is the limit of several families.


@pytest.mark.parametrize(
    ("child", "posterior"),
    [
        ("dnorm(0, var = theta)", stats.invgamma(2, scale=15)),
        ("dnorm(0, sd = theta)", stats.gengamma(2, -2, scale=15**0.5)),
        ("dnorm(0, theta)", gamma(2, 15)),
        ("dpois(theta)", gamma(10, 4)),
        ("dunif(0, theta)", stats.pareto(4, scale=4)),
    ],
)
def test_reciprocal_prior(child, posterior):
    assert_posterior(model("theta ~ dreciprocal()", f"y[i] ~ {child}"), posterior, y=[1, 2, 3, 4])


# Probabilities that are monomials in theta and 1 - theta.


@for_any(a=positive, b=positive, y=several(count, 5))
def test_beta_multinomial(a, b, y):
    code = "model { theta ~ dbeta(a, b); y[1:5] ~ dmulti(c(2, theta, 1 - theta, 1 - theta, theta) / 4, n) }"
    assert_posterior(code, stats.beta(a + y[1] + y[4], b + y[2] + y[3]), a=a, b=b, y=y, n=y.sum())


@for_any(a=positive, b=positive, y=several(st.integers(1, 3)))
def test_beta_categorical(a, b, y):
    code = model("theta ~ dbeta(a, b)", "y[i] ~ dcat(c((1 - theta)^2, 2 * theta * (1 - theta), theta^2))")
    assert_posterior(code, stats.beta(a + np.sum(y - 1), b + np.sum(3 - y)), a=a, b=b, y=y)


@for_any(a=positive, b=positive, y=several(count))
def test_beta_failures(a, b, y):
    code = model("theta ~ dbeta(a, b)", "y[i] ~ dbin(1 - theta, 6)")
    assert_posterior(code, stats.beta(a + np.sum(6 - y), b + y.sum()), a=a, b=b, y=y)


# An upper bound is at least the largest observation.


@for_any(a=positive, m=positive, c=several(positive), y=several(positive))
def test_pareto_uniform(a, m, c, y):
    code = model("theta ~ dpar(a, m)", "y[i] ~ dunif(0, c[i] * theta)")
    assert_posterior(code, stats.pareto(a + N, scale=max(m, *(y / c))), a=a, m=m, c=c, y=y)


# A count of which y were seen, each with the chance p: it is y plus the number that were missed.


@for_any(m=positive, p=probability, y=count)
def test_poisson_count(m, p, y):
    code = "model { theta ~ dpois(m); y ~ dbin(p, theta) }"
    assert_posterior(code, stats.poisson(m * (1 - p), loc=y), m=m, p=p, y=y)


@for_any(q=probability, p=probability, y=count, others=st.integers(3, 9))
def test_binomial_count(q, p, y, others):
    code = "model { theta ~ dbin(q, M); y ~ dbin(p, theta) }"
    assert_posterior(code, stats.binom(others, q * (1 - p) / (1 - q * p), loc=y), q=q, M=y + others, p=p, y=y)


@for_any(q=probability, r=positive, p=probability, y=count)
def test_negative_binomial_count(q, r, p, y):
    code = "model { theta ~ dnegbin(q, r); y ~ dbin(p, theta) }"
    assert_posterior(code, stats.nbinom(r + y, 1 - (1 - q) * (1 - p), loc=y), q=q, r=r, p=p, y=y)


@for_any(q=several(positive), p=several(probability), y=several(count), others=st.integers(3, 9))
def test_multinomial_counts(q, p, y, others):
    code = model("theta[1:4] ~ dmulti(q[], M)", "y[i] ~ dbin(p[i], theta[i])")
    missed = stats.multinomial(others, q * (1 - p) / np.sum(q * (1 - p)))
    assert_posterior(code, missed, shift=y, q=q, M=y.sum() + others, p=p, y=y)


@for_any(q=several(positive), y=several(count, 2), m=st.integers(3, 200))
def test_missing_count_multinomial(q, y, m):
    data = {"theta": [y[0], None, y[1], None], "q": q, "n": y.sum() + m}
    conditional = fc.Model.from_bugs("model { theta[1:4] ~ dmulti(q[], n) }", data).conditional("theta[2]", at={})
    values = np.arange(m + 1)
    np.testing.assert_allclose(conditional.logpdf(values), stats.binom.logpmf(values, m, q[1] / (q[1] + q[3])))


def test_every_pair_has_its_test():
    files = {pair.__module__.rpartition(".")[2] for pair in BUILT_IN.subclasses(Conjugacy)}
    assert {name for name in files if f"test_{name}" not in globals()} == set()


def test_a_slip_of_one_percent_is_caught(monkeypatch):
    monkeypatch.setattr(conditionals.GammaPoisson, "contribution", lambda self, child: GammaTerms(child.value, 1.01))
    with pytest.raises(AssertionError, match="log densities"):
        assert_posterior(model("theta ~ dgamma(2, 1)", "y[i] ~ dpois(theta)"), gamma(12, 5), y=[1, 2, 3, 4])


def test_draws_with_the_scale_for_the_rate_are_caught(monkeypatch):
    draw = Gamma.draw
    monkeypatch.setattr(Gamma, "draw", lambda self, dice: draw(self, dice) * self.rate**2)
    with pytest.raises(AssertionError, match="draws"):
        assert_posterior(model("theta ~ dgamma(2, 1)", "y[i] ~ dpois(theta)"), gamma(12, 5), y=[1, 2, 3, 4])
