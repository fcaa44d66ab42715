"""Vague priors put most of their mass where a float underflows or a Cholesky factor fails. It must all count."""

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc
from fullcond.results.findings.underflow import _missed_share, underflow_findings
from support.geweke import assert_invariant

VAGUE = "dgamma(0.001, 0.001)"
Y = np.array([6.3, 11.2, 12.2, 1.9, 9.8, 7.3])
SE = np.array([3.0, 2.0, 4.0, 3.0, 2.5, 3.5])
# The log of a vague gamma node, with each cell's prior probability. The first cell holds the whole lower tail.
EDGES = np.concatenate([np.linspace(-700, -40, 331)[:-1], np.linspace(-40, 12, 521)])
LOGS = np.concatenate([[-700], (EDGES[1:] + EDGES[:-1]) / 2])
GAMMA = np.diff(stats.gamma.cdf(np.exp(EDGES), 0.001, scale=1000), prepend=0)


def log_normal(y, covariance):
    return -(np.linalg.slogdet(covariance)[1] + np.linalg.solve(covariance, y[:, None])[..., 0] @ y) / 2


def share(weights, log_likelihood, event):
    weights = weights * np.exp(log_likelihood - log_likelihood.max())
    return (weights * event).sum() / weights.sum()


def assert_share(code, data, event, expected, seed=1, draws=6000):
    fit = fc.Model.from_bugs(f"model {{ {code} }}", data).sample(draws, seed=seed, cores=1)
    assert not {finding.kind for finding in fit.warnings} & {"rhat", "ess", "failures", "cut off"}, fit.warnings
    batches = fit[event].reshape(40, -1).mean(axis=1)
    assert abs(batches.mean() - expected) < 5 * batches.std() / 40**0.5 < 0.05


def test_a_slope_that_underflows_keeps_its_mass_when_two_steps_move_it():
    x, y = np.array([0.4, 0.6, 1.3, 2.4]), np.array([1.6, 1.5, 1.0, 0.7])
    a = np.linspace(-5, 5, 201)[:, None]
    log_likelihood = -((y - np.minimum(a[..., None], np.exp(LOGS)[:, None] * x)) ** 2).sum(axis=-1) / 2
    code = f"a ~ dnorm(0, 1); b ~ {VAGUE}; for (i in 1:4) {{ y[i] ~ dnorm(min(a, b * x[i]), 1) }}"
    expected = share(stats.norm.pdf(a) * GAMMA, log_likelihood, LOGS < -460)
    assert_share(code, {"x": x, "y": y}, "log(b) < -460", expected)


POISSON_GAMMA = f"a ~ {VAGUE}; b ~ {VAGUE}; for (i in 1:3) {{ m[i] ~ dgamma(a, b); y[i] ~ dpois(m[i]) }}"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_shape_of_rates_with_no_events_goes_to_zero(seed):
    log_b = np.log(1000) + np.log((np.arange(2000) + 0.5) / 2000) / 0.001  # its quantiles, where b is small
    log_likelihood = -3 * np.exp(LOGS)[:, None] * np.logaddexp(0, -log_b)
    expected = share(GAMMA[:, None], log_likelihood, LOGS[:, None] < -230)
    assert_share(POISSON_GAMMA, {"y": [0, 0, 0]}, "log(a) < -230", expected, seed)


@pytest.mark.parametrize(
    ("prior", "precision", "power", "weights"),
    [
        (VAGUE, "1 / v", 1, GAMMA),
        (VAGUE, "pow(v, -2)", 2, GAMMA),
        ("dlnorm(0, 0.0001)", "1 / v", 1, np.diff(stats.norm.cdf(EDGES, 0, 100), prepend=0)),
    ],
)
def test_the_variance_of_effects_reaches_past_the_cholesky_factor(prior, precision, power, weights):
    code = f"""v ~ {prior}; mu ~ dnorm(0, 1.0E-4)
      for (j in 1:6) {{ theta[j] ~ dnorm(mu, {precision}); y[j] ~ dnorm(theta[j], pow(se[j], -2)) }}"""
    covariance = 1e4 + np.diag(SE**2) + np.exp(power * LOGS)[:, None, None] * np.eye(6)
    assert_share(code, {"y": Y, "se": SE}, "log(v) < -60", share(weights, log_normal(Y, covariance), LOGS < -60))


def test_the_log_sd_of_a_random_walk_reaches_past_the_cholesky_factor():
    code = """s ~ dnorm(0, 0.0004); tau <- exp(-2 * s); u[1] ~ dnorm(0, 0.01)
      for (t in 2:6) { u[t] ~ dnorm(u[t - 1], tau) }; for (t in 1:6) { y[t] ~ dnorm(u[t], pow(se[t], -2)) }"""
    steps = np.minimum.outer(np.arange(6), np.arange(6))
    covariance = 100 + np.diag(SE**2) + np.exp(2 * LOGS)[:, None, None] * steps
    weights = np.diff(stats.norm.cdf(EDGES, 0, 50), prepend=0)
    assert_share(code, {"y": Y, "se": SE}, "s < -30", share(weights, log_normal(Y, covariance), LOGS < -30))


def test_the_variance_of_observations_reaches_past_their_rounding_error():
    code = f"""v ~ {VAGUE}; u[1] ~ dnorm(0, 0.01)
      for (t in 2:6) {{ u[t] ~ dnorm(u[t - 1], 0.05) }}; for (t in 1:6) {{ y[t] ~ dnorm(u[t], 1 / v) }}"""
    covariance = 100 + 20 * np.minimum.outer(np.arange(6), np.arange(6)) + np.exp(LOGS)[:, None, None] * np.eye(6)
    assert_share(code, {"y": Y}, "log(v) < -230", share(GAMMA, log_normal(Y, covariance), LOGS < -230))


SWITCH = f"""g ~ dbern(0.5); tau ~ {VAGUE}
  for (j in 1:6) {{ b[j] ~ dnorm(0, tau); y[j] ~ dnorm(g * b[j], pow(se[j], -2)) }}"""


def test_a_switch_weighs_the_whole_prior_of_the_precision_that_it_turns_off():
    y = 0.75 * Y
    on = special.logsumexp(log_normal(y, np.diag(SE**2) + np.exp(-LOGS)[:, None, None] * np.eye(6)), b=GAMMA)
    assert_share(SWITCH, {"y": y, "se": SE}, "g", special.expit(on - log_normal(y, np.diag(SE**2))), draws=100_000)


def test_the_search_follows_a_precision_whose_coefficients_are_all_switched_off():
    code = f"""model {{ tau ~ {VAGUE}; for (i in 1:6) {{ y[i] ~ dnorm(inprod(X[i, ], e[]), 1) }}
        for (j in 1:2) {{ e[j] <- z[j] * c[j]; z[j] ~ dbern(0.5); c[j] ~ dnorm(0, tau) }} }}"""
    X = np.random.default_rng(0).normal(size=(6, 2))
    y = X @ [2.0, 0]
    variances = np.exp(-LOGS.clip(-25))[:, None, None]
    on = [GAMMA @ np.exp(log_normal(y, np.eye(6) + variances * (X * z @ X.T))) for z in ([1, 0], [0, 1], [1, 1])]
    off = np.exp(log_normal(y, np.eye(6)))
    fit = fc.Model.from_bugs(code, {"X": X, "y": y}).sample(10_000, seed=1, cores=1)
    assert "missed region" not in {finding.kind for finding in fit.warnings}
    assert (fit["z"].sum(axis=-1) == 0).mean() == pytest.approx(off / (off + sum(on)), abs=0.03)


def test_steps_that_share_a_node_at_the_atom_leave_the_posterior_invariant():
    code = "model { a ~ dnorm(0, 1); b ~ dgamma(0.002, 1); for (i in 1:2) { y[i] ~ dnorm(min(a, b * i), 1) } }"
    assert_invariant(code, {"y": [0.5, 1.0]}, plan="auto", sweeps=10)


def cut_off(fit):
    return list(underflow_findings(fit.posterior.draws, fit.posterior.checkpoint.steps, is_automatic=False))


def test_gibbs_steps_for_a_shape_given_values_that_underflow_are_doubted():
    model = fc.Model.from_bugs(f"model {{ {POISSON_GAMMA} }}", {"y": [0, 0, 0]})
    assert [finding.nodes for finding in cut_off(model.sample(2000, plan="textbook", seed=1, cores=1))] == [("m", "a")]
    assert not cut_off(model.sample(2000, seed=1, cores=1))


def test_the_mass_below_a_level_tail_that_is_cut_is_estimated():
    uniform = np.random.default_rng(1).random(4000)
    assert _missed_share(np.exp(-30 * uniform), 0.001)[0] == pytest.approx(0.97, abs=0.01)  # exp(-0.001 * 30)
    assert _missed_share(np.random.default_rng(1).gamma(0.1, size=4000), 0.001)[0] == 0


def test_a_vague_gamma_node_follows_a_long_ridge():
    code = "model { a ~ dgamma(0.01, 0.01); b ~ dlnorm(0, 0.01); y ~ dnorm(a * b, 5000) }"
    fit = fc.Model.from_bugs(code, {"y": 5.0}).sample(seed=1)
    u = np.linspace(-20, 60, 8001)  # log b, along the ridge a = 5 / b
    weights = np.exp(-0.01 * u**2 / 2 - 0.01 * u - 0.05 * np.exp(-u))
    assert fit.converged
    assert np.log(fit["b"]).mean() == pytest.approx(np.average(u, weights=weights), abs=0.8)
