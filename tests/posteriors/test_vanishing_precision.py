"""Bounded nodes about which the data say next to nothing, so that a conditional's precision or rate vanishes."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import trapezoid

import fullcond as fc
from fullcond.distributions import Logistic, LogNormal, Normal, StudentT, Truncated

SAMPLERS = [
    {},
    {"plan": "textbook", "draws": 20_000},
    {"plan": "textbook", "engine": "numpy", "draws": 2000, "chains": 1},
]


def assert_mean(fit, name, expected):
    summary = fit.summary().loc[name]
    assert summary["mcse"] < 0.15 * summary["sd"]
    assert summary["mean"] == pytest.approx(expected, abs=5 * summary["mcse"])


@pytest.mark.parametrize("options", SAMPLERS)
@pytest.mark.parametrize("coefficient", [1e-17, 1e-160, 1e-200])
def test_a_negligible_likelihood_leaves_a_uniform_prior(coefficient, options):
    model = fc.Model.from_bugs("model { a ~ dunif(0, 10); y ~ dnorm(a * x, 1) }", {"y": 1.5, "x": coefficient})
    assert stats.kstest(model.sample(seed=1, **options)["a"].ravel(), stats.uniform(0, 10).cdf).pvalue > 1e-6


@pytest.mark.parametrize("options", SAMPLERS)
@pytest.mark.parametrize("last", [100, 2000])
@pytest.mark.parametrize(
    ("child", "y", "likelihood"),
    [("dnorm({}, 4)", 0.3, lambda m: stats.norm.pdf(0.3, m, 0.5)), ("dpois({})", 0, lambda m: np.exp(-m))],
)
def test_a_decay_rate_reaches_where_its_curve_has_underflowed(child, y, likelihood, last, options):
    code = f"model {{ a ~ dunif(0, 10); b ~ dunif(0, last); y ~ {child.format('a * exp(-b)')} }}"
    a, b = np.linspace(0, 10, 201), np.linspace(0, last, 20_001)
    marginal = trapezoid(likelihood(np.outer(np.exp(-b), a)), a)
    fit = fc.Model.from_bugs(code, {"y": y, "last": last}).sample(seed=1, **options)
    assert_mean(fit, "b", trapezoid(b * marginal, b) / trapezoid(marginal, b))


@pytest.mark.parametrize("options", SAMPLERS)
@pytest.mark.parametrize("upper", [5, np.inf])
def test_an_exponential_amplitude_follows_its_prior_where_the_curve_has_gone(upper, options):
    prior = "dexp(1) T(0, 5)" if upper == 5 else "dexp(1)"
    code = f"model {{ a ~ {prior}; b ~ dunif(0, 1000); y ~ dnorm(a * exp(-b), 4) }}"
    a, b = np.linspace(0, min(upper, 20), 401), np.linspace(0, 1000, 5001)
    joint = stats.norm.pdf(0.3, np.outer(np.exp(-b), a), 0.5) * np.exp(-a)
    fit = fc.Model.from_bugs(code, {"y": 0.3}).sample(seed=1, **options)
    for name, grid, marginal in [("a", a, trapezoid(joint.T, b)), ("b", b, trapezoid(joint, a))]:
        assert_mean(fit, name, trapezoid(grid * marginal, grid) / trapezoid(marginal, grid))


@pytest.mark.parametrize(("precision", "is_cut_off"), [(0.01, True), (1, False)])
@pytest.mark.parametrize("effect", ["dgamma(a, 2 * a)", "dbeta(a, a)"])
def test_a_concentration_that_outruns_the_digits_of_its_density_is_not_converged(effect, precision, is_cut_off):
    code = f"""model {{
      log_a ~ dnorm(0, {precision}); a <- exp(log_a)
      for (i in 1:3) {{ m[i] ~ {effect}; y[i] ~ dnorm(m[i], 25) }}
    }}"""
    fit = fc.Model.from_bugs(code, {"y": [0.5, 0.6, 0.4]}).sample(10_000, seed=1, cores=1)
    assert any(finding.kind == "cut off" and finding.nodes == ("log_a",) for finding in fit.warnings) == is_cut_off
    assert fit.converged != is_cut_off


@pytest.mark.parametrize("options", SAMPLERS)
def test_the_scale_of_a_truncated_child_reaches_where_the_child_is_uniform(options):
    code = "model { u ~ dunif(0, 100); for (i in 1:3) { y[i] ~ dnorm(0.4, exp(-2 * u)) T(0, 1) } }"
    y, u = np.array([0.1, 0.5, 0.95]), np.linspace(0, 100, 10_001)
    sd = np.exp(np.minimum(u, 12))[:, None]  # by then the density is flat to ten digits
    marginal = stats.truncnorm.pdf(y, -0.4 / sd, 0.6 / sd, 0.4, sd).prod(axis=1)
    fit = fc.Model.from_bugs(code, {"y": y}).sample(seed=1, **options)
    assert_mean(fit, "u", trapezoid(u * marginal, u) / trapezoid(marginal, u))


@pytest.mark.parametrize("precision", 10.0 ** -np.array([9, 11, 12, 13, 20, 33, 100, 300]))
def test_a_truncated_density_tends_to_the_uniform(precision):
    for base in (Normal(7, precision), StudentT(7, precision, 3), Logistic(7, precision**0.5)):
        assert Truncated(base, 1, 4).log_density(2.0) == pytest.approx(-np.log(3), abs=1e-7)
    assert Truncated(LogNormal(7, precision), 1, 4).log_density(2.0) == pytest.approx(-np.log(2 * np.log(4)), abs=1e-7)


def test_a_censored_child_lets_its_precision_vanish():
    # Where the sd is vast, each row passes its limit with probability 1/2, so the posterior of u is flat.
    code = """model {
      u ~ dunif(-700, -100)
      for (i in 1:4) { y[i] ~ dnorm(0, exp(u)); over[i] ~ dinterval(y[i], 1) }
    }"""
    assert_mean(fc.Model.from_bugs(code, {"y": [None] * 4, "over": [1] * 4}).sample(seed=1), "u", -400)
