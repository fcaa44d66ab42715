"""Posteriors in several parts, between which node-by-node updates would not cross. Each share is known exactly."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc


def assert_share(fit, indicator, exact):
    error = np.sqrt(exact * (1 - exact) / fit.summary()["ess_bulk"].min())
    assert fit.converged
    assert indicator.mean() == pytest.approx(exact, abs=5 * max(error, np.sqrt(exact * (1 - exact) / 1000)))


def test_selection_between_a_spike_and_a_slab():
    code = """model { for (j in 1:4) {
      z[j] ~ dbern(0.5); b[j] ~ dnorm(0, z[j] * 0.01 + (1 - z[j]) * 1.0E8); y[j] ~ dnorm(b[j], 1)
    } }"""
    y = np.array([0, 2, 2.5, 3.5])
    fit = fc.Model.from_bugs(code, {"y": y}).sample(seed=1)
    odds = np.exp(y**2 / 2 * (1 - 1 / 101)) / np.sqrt(101)
    assert fit.converged
    assert fit["z"].mean(axis=(0, 1)) == pytest.approx(odds / (1 + odds), abs=5 * 0.5 / np.sqrt(1000))


def test_a_switch_above_a_count_leaves_its_slab():
    code = "model { z ~ dbern(0.5); b ~ dnorm(0, z * 0.25 + (1 - z) * 1.0E8); y ~ dpois(10 * exp(b)) }"
    b = np.linspace(-10, 10, 20001)
    slab, spike = stats.poisson.pmf(18, 10 * np.exp(b)) @ stats.norm.pdf(b, 0, 2) / 1000, stats.poisson.pmf(18, 10)
    fit = fc.Model.from_bugs(code, {"y": 18}).sample(seed=1)
    assert_share(fit, fit["z"], slab / (slab + spike))


def test_a_single_switch_on_a_slope():
    code = "model { z ~ dbern(0.5); b ~ dnorm(0, 1.0E-6); y ~ dnorm(z * b, 1) }"
    slab, spike = stats.norm.pdf(3.7, 0, [np.sqrt(1 + 1e6), 1])
    fit = fc.Model.from_bugs(code, {"y": 3.7}).sample(seed=1)
    assert_share(fit, fit["z"], slab / (slab + spike))


def test_a_change_point_with_two_candidate_places():
    code = """model {
      for (i in 1:60) { y[i] ~ dpois(rate[1 + step(i - last - 0.5)]) }
      for (k in 1:2) { rate[k] ~ dgamma(1, 0.01) }
      last ~ dcat(even[])
    }"""
    y, last = np.repeat([40, 10, 19], [5, 35, 20]), np.arange(1, 60)
    sums, counts = np.stack([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]]), np.stack([last, 60 - last])
    weights = special.softmax((special.gammaln(1 + sums) - (1 + sums) * np.log(0.01 + counts)).sum(axis=0))
    fit = fc.Model.from_bugs(code, {"y": y, "even": np.ones(59)}).sample(seed=1, inits={"last": 40})
    assert weights[39] > weights[20:39].max()
    assert_share(fit, fit["last"] < 20, weights[:19].sum())


def test_a_far_mode_is_found_from_the_near_one():
    m = np.linspace(-50, 80, 130001)
    density = stats.t.pdf(30 - m, 3) * stats.t.pdf(31 - m, 3) * stats.t.pdf(10 * m, 4)
    code = "model { for (i in 1:2) { y[i] ~ dt(m, 1, 3) }\n m ~ dt(0, 100, 4) }"
    fit = fc.Model.from_bugs(code, {"y": [30, 31]}).sample(100_000, thin=5, seed=1)
    assert_share(fit, fit["m"] > 15, density[m > 15].sum() / density.sum())


@pytest.mark.parametrize(
    "probability",
    [
        "logit(p[i]) <- a + on * b * x[i]",
        "p[i] <- q[on + 1, i]; logit(q[1, i]) <- a; logit(q[2, i]) <- a + b * x[i]",
        "p[i] <- q[on + 1, i]; logit(q[1, i]) <- a; logit(q[2, i]) <- c + b * x[i]",
    ],
)
def test_a_switch_on_an_uncentred_slope_in_a_logistic_regression(probability):
    code = f"""model {{
      for (i in 1:5) {{ y[i] ~ dbin(p[i], 30); {probability} }}
      a ~ dnorm(0, 0.001); b ~ dnorm(0, 0.001); c ~ dnorm(0, 0.001); on ~ dbern(0.5)
    }}"""
    x, y, prior = np.array([20, 30, 40, 50, 60]), np.array([6, 9, 12, 16, 20]), stats.norm(0, np.sqrt(1000))
    middle, b = np.linspace(-2, 2, 201)[:, None], np.linspace(-0.05, 0.15, 201)

    def joint(b):
        a = middle - 40 * b
        return stats.binom.pmf(y, 30, special.expit(a[..., None] + b[:, None] * x)).prod(axis=-1) * prior.pdf(a)

    on, off = (joint(b) * prior.pdf(b)).sum() * (b[1] - b[0]), joint(np.zeros(1)).sum()
    fit = fc.Model.from_bugs(code, {"x": x, "y": y}).sample(seed=1)
    assert_share(fit, fit["on"], on / (on + off))


def test_one_of_two_like_predictors_gives_way_to_the_other():
    code = """model {
      for (i in 1:20) { y[i] ~ dnorm(on[1] * b[1] * x[i, 1] + on[2] * b[2] * x[i, 2], 1) }
      for (k in 1:2) { on[k] ~ dbern(0.5); b[k] ~ dnorm(0, 1.0E-8) }
    }"""
    rng = np.random.default_rng(1)
    x = 10 * rng.normal(size=(20, 1)) + 0.3 * rng.normal(size=(20, 2))
    y, choices = x.mean(axis=1) + rng.normal(size=20), np.array(list(product([0, 1], repeat=2)))

    def log_marginal(chosen):
        precision = chosen.T @ chosen + 1e-8 * np.eye(2)
        return y @ chosen @ np.linalg.solve(precision, chosen.T @ y) / 2 - np.linalg.slogdet(precision)[1] / 2

    exact = special.softmax([log_marginal(x * on) for on in choices]) @ choices[:, 0]
    fit = fc.Model.from_bugs(code, {"x": x, "y": y}).sample(chains=2, seed=1)
    assert 0.05 < exact < 0.95
    assert_share(fit, fit["on"][..., 0], exact)


def test_a_change_point_that_may_come_after_the_last_count():
    code = """model {
      for (i in 1:30) { y[i] ~ dpois(ifelse(i <= last, early, late)) }
      early ~ dgamma(0.001, 0.001); late ~ dgamma(0.001, 0.001); last ~ dcat(even[])
    }"""
    y, last = np.repeat([3, 1], 15), np.arange(1, 31)
    sums, counts = np.stack([y.cumsum(), y.sum() - y.cumsum()]), np.stack([last, 30 - last])
    weights = special.softmax((special.gammaln(0.001 + sums) - (0.001 + sums) * np.log(0.001 + counts)).sum(axis=0))
    fit = fc.Model.from_bugs(code, {"y": y, "even": np.ones(30)}).sample(seed=1)
    assert_share(fit, fit["last"] == 30, weights[-1])


def test_a_switch_that_nothing_can_free_is_reported():
    code = """model {
      for (i in 1:8) { y[i] ~ dt(1 + on * exp(-pow((x[i] - place) / width, 2)), 100, 4) }
      place ~ dnorm(0, 1.0E-8); width ~ dlnorm(0, 1); on ~ dbern(0.5)
    }"""
    data, inits = {"x": np.arange(8), "y": [1, 1, 1.6, 2, 1.6, 1, 1, 1]}, {"place": 3, "width": 1, "on": 1}
    fit = fc.Model.from_bugs(code, data).sample(1000, inits=inits, plan="textbook", seed=1)
    assert not fit.converged
    assert [finding.nodes for finding in fit.warnings if finding.kind == "switch"] == [("on",)]


def test_a_switch_on_a_narrow_peak_gets_its_share_or_is_doubted():
    code = """model {
      g ~ dbern(0.5); b ~ dunif(-1000, 1000); c ~ dnorm(0, 0.001)
      for (i in 1:4) { y[i] ~ dnorm(g * b * exp(c * x[i]), 1) }
    }"""
    data = {"x": [-1.09, 0.18, 0.84, -1.62], "y": [-3.774415, -0.8628793, 2.661577, -2.879038]}
    fit = fc.Model.from_bugs(code, data).sample(seed=1, cores=1)
    assert not fit.converged or fit["g"].mean() == pytest.approx(0.023, abs=0.012)  # by tests/exact/quadrature.py


@pytest.mark.parametrize(("shape", "is_doubted"), [(0.001, True), (1, False)])
def test_a_switch_that_leaves_a_precision_to_its_prior(shape, is_doubted):
    code = """model {
      for (j in 1:4) { y[j] ~ dnorm(on * u[j], 1); u[j] ~ dnorm(0, tau) }
      tau ~ dgamma(shape, shape); on ~ dbern(0.5)
    }"""
    fit = fc.Model.from_bugs(code, {"y": [3, -3, 0, 2], "shape": shape}).sample(1000, plan="textbook", seed=1)
    assert any(finding.kind == "switch" and "`tau`" in finding for finding in fit.warnings) == is_doubted


def test_a_switch_that_is_free_to_move_may_be_certain():
    fit = fc.Model.from_bugs("model { z ~ dbern(0.5); b ~ dnorm(0, 0.01); y ~ dnorm(z * b, 1) }", {"y": 9}).sample(
        seed=1
    )
    assert fit["z"].all()
    assert fit.converged


@pytest.mark.parametrize(("draws", "seed"), [(None, 1), (None, 2), (None, 3), (100_000, 4)])
def test_a_plateau_on_which_every_site_is_occupied(draws, seed):
    code = """model {
      for (i in 1:74) { z[i] ~ dbern(ilogit(g)); y[i] ~ dbin(z[i] * ilogit(a), 3) }
      g ~ dnorm(0, 1.0E-6); a ~ dnorm(0, 1.0E-6)
    }"""
    y, a = np.repeat([0, 1, 2, 3], [35, 17, 15, 7]), np.linspace(-3, 2, 301)[:, None]
    g = np.unique(np.r_[np.linspace(-6000, 6000, 3001), np.linspace(-10, 12, 1101)])
    unseen = special.log_expit(g) + 3 * special.log_expit(-a)
    log_joint = 35 * np.logaddexp(special.log_expit(-g), unseen) + 39 * unseen + y.sum() * a - (g * g + a * a) / 2e6
    exact = special.softmax(log_joint + np.log(np.gradient(g)))[:, g > 6].sum()
    fit = fc.Model.from_bugs(code, {"y": y}).sample(draws, keep=["g", "a"], seed=seed)
    error = fit.summary("g > 6")["mcse"].item()
    assert error < 0.01
    assert (fit["g"] > 6).mean() == pytest.approx(exact, abs=5 * error)


def test_either_of_two_sorted_components_may_be_empty():
    code = """model {
      for (i in 1:10) { z[i] ~ dcat(p[]); y[i] ~ dnorm(mu[z[i]], 1) }
      for (k in 1:2) { raw[k] ~ dnorm(0, 1.0E-6) }
      mu <- sort(raw); p ~ ddirch(c(1, 1))
    }"""
    y, z = (
        np.add.outer([0, 3], stats.norm.ppf(np.arange(0.1, 1, 0.2))).ravel(),
        np.array(list(product([0, 1], repeat=10))),
    )

    def log_marginal(members):
        return (members @ y) ** 2 / (members.sum(axis=1) + 1e-6) / 2 - np.log1p(1e6 * members.sum(axis=1)) / 2

    exact = special.softmax(log_marginal(z) + log_marginal(1 - z) + special.betaln(1 + z.sum(1), 11 - z.sum(1)))[0]
    fit = fc.Model.from_bugs(code, {"y": y}).sample(seed=1)
    for component in (1, 2):
        assert_share(fit, (fit["z"] == component).all(axis=-1), exact)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_thin_arm_keeps_its_mass_where_slice_steps_are_dear(seed):
    """A weak decay in 600 rows. If b is large, only the first few rows speak of a."""
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(0, 10, 600))
    y = 0.25 * np.exp(-x) + rng.normal(size=600)
    a, log_b = np.sinh(np.linspace(-7, 7, 141)) / 25, np.linspace(-7.875, 7.875, 64)
    errors = y - a[:, None] * np.exp(-np.exp(log_b)[:, None, None] * x)
    log_density = -15.5 * np.log1p(errors**2 / 30).sum(axis=2) - 0.02 * a**2 - log_b[:, None] ** 2 / 8
    masses = np.exp(log_density - log_density.max()) @ np.gradient(a)
    code = "a ~ dnorm(0, 0.04); b ~ dlnorm(0, 0.25); for (i in 1:600) { y[i] ~ dt(a * exp(-b * x[i]), 1, 30) }"
    fit = fc.Model.from_bugs(f"model {{ {code} }}", {"x": x, "y": y}).sample(4000, seed=seed, cores=1)
    assert "and slice sampling" in " ".join(str(fit.plan).split())
    batches = (np.log(np.asarray(fit["b"])) > 3).reshape(40, -1).mean(axis=1)
    error = batches.std(ddof=1) / np.sqrt(40)
    assert abs(batches.mean() - masses[log_b > 3].sum() / masses.sum()) < 5 * error < 0.03
