"""A seeded handful of the sweep, and tests of its references and its judge. tests/slow/exact_sweep.py has the rest."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from exact import marginals, samplers
from exact.case import Case
from exact.families import FAMILIES
from exact.judge import FALSE_ALARM, FLAGGED, RIGHT, SILENT, Judge
from exact.quadrature import posterior

POISSON = Case(["rate ~ dgamma(2, 1)"], ["y[i] ~ dpois(rate)"], {"y": [3, 5]})
Y = np.array([0.3, -1.2, 2.0, 0.9])


@pytest.mark.parametrize("family", ["bimodal", "noisy_curve", "groups", "glmm", "measurement_error", "state_space"])
def test_a_random_model_is_right_and_converged(family):
    assert Judge(FAMILIES[family](np.random.default_rng(1))).verdict(samplers.fullcond) == (RIGHT, "")


@pytest.mark.parametrize(
    ("shape", "is_converged", "verdict"),
    [(10, True, RIGHT), (10.5, True, SILENT), (10, False, FALSE_ALARM), (10.5, False, FLAGGED)],
)
def test_the_judge_sees_a_shift_of_a_sixth_of_an_sd(shape, is_converged, verdict):
    draws = {"rate": np.random.default_rng(1).gamma(shape, 1 / 3, (4, 2500))}
    assert Judge(POISSON).verdict(lambda *_: (draws, is_converged))[0] == verdict


def test_quadrature_matches_a_normal_gamma_posterior():
    exact = posterior(Case(["tau ~ dgamma(2, 3)", "mu ~ dunif(-1000, 1000)"], ["y[i] ~ dnorm(mu, tau)"], {"y": Y}))
    shape, rate = 2 + 3 / 2, 3 + 4 * Y.var() / 2
    laws = {"tau": stats.gamma(shape, scale=1 / rate), "mu": stats.t(2 * shape, Y.mean(), np.sqrt(rate / shape / 4))}
    for name, (cuts, probabilities) in exact.items():
        assert laws[name].cdf(cuts) == pytest.approx(probabilities, abs=0.002)


def assert_proportional(marginal, covariance, y=Y):
    """Between two values of a parameter, the marginal changes as a dense normal density does."""
    dense = [stats.multivariate_normal.logpdf(y, cov=covariance(value)) for value in (0.3, 0.8)]
    assert np.diff(marginal(np.array([[0.3], [0.8]])).sum(axis=1)) == pytest.approx(np.diff(dense), abs=1e-6)


def test_the_normal_marginals_match_dense_covariances():
    design, lags = np.tri(4, 3), np.abs(np.subtract.outer(range(4), range(4)))
    assert_proportional(
        lambda tu: marginals.normal_effects(Y, design)({"tu": tu, "tau": 2 * tu}),
        lambda tu: 1 / marginals.VAGUE + design @ design.T / tu + np.eye(4) / (2 * tu),
    )
    assert_proportional(
        lambda tau: marginals.linear_model(Y, list(design.T), tau), lambda tau: design @ design.T + np.eye(4) / tau
    )
    assert_proportional(
        lambda phi: marginals.kalman_filter(Y, phi, 1, 2, 1 / (1 - phi**2)),
        lambda phi: phi**lags / (1 - phi**2) + 2 * np.eye(4),
    )
    lines = np.vander(x := np.arange(4.0) + 10, 2, increasing=True)
    assert_proportional(
        lambda rho: marginals.correlated_lines(x, Y[None], 2, rho, -rho),
        lambda rho: lines @ [[4, -2 * rho**2], [-2 * rho**2, rho**2]] @ lines.T + np.eye(4),
    )


def test_a_group_s_effect_is_integrated_out():
    found = marginals.over_normal_effects(lambda u: 3 * u - np.exp(u))({"mu": 0.5, "tau": np.array([[0.1], [9]])})
    exact = [
        integrate.quad(lambda u, sd=sd: np.exp(3 * u - np.exp(u)) * stats.norm.pdf(u, 0.5, sd), -20, 6)[0]
        for sd in (0.1**-0.5, 1 / 3)
    ]
    assert np.diff(found.ravel()) == pytest.approx(np.diff(np.log(exact)), abs=0.003)


def test_the_forward_algorithm_sums_over_paths():
    paths = np.indices([2] * 4).reshape(4, -1).T
    terms = stats.norm.logpdf(Y, 1.5 * paths).sum(axis=1) + np.log(np.where(np.diff(paths), 0.2, 0.8)).sum(axis=1)
    assert marginals.forward_algorithm(Y, (0, 1.5), 0.8) == pytest.approx(special.logsumexp(terms))
