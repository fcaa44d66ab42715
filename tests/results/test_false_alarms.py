"""Sound models that resemble faulty ones get no finding, or one whose advice suits them."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc

RNG = np.random.default_rng(1)
X, NOISE = RNG.normal(size=(2, 50))
EACH = "for (i in 1:length(y))"
LINE = "a ~ dnorm(0, 1.0E-6)\n b ~ dnorm(0, 1.0E-6)\n tau ~ dgamma(0.001, 0.001)"
GROUPS = np.arange(48) % 4 + 1


def sampled(code, **data):
    return fc.Model.from_bugs(f"model {{ {code} }}", data).sample(seed=1, cores=1)


def about_priors(code, **data):
    return [finding for finding in sampled(code, **data).warnings if finding.kind not in ("rhat", "ess")]


SOUND = {
    "a product of probabilities": ("p ~ dunif(0, 1)\n y ~ dbin(0.6 * p, 50)", {"y": 33}),
    "a weight": (f"w ~ dunif(0, 1)\n {EACH} {{ y[i] ~ dnorm(w * x[i] + (1 - w) * 3, 1) }}", {"y": X, "x": X}),
    "a bound that stands in for zero": (
        f"s ~ dunif(0.001, 100)\n for (j in 1:8) {{ u[j] ~ dnorm(0, pow(s, -2)) }}\n{EACH} {{ y[i] ~ dnorm(u[i], 1) }}",
        {"y": X[:8] / 2},
    ),
    "a bound next to the model's own": (
        f"r ~ dunif(0, 0.999)\n {EACH} {{ y[i] ~ dnorm(0, 1 / (2 + sqrt(1 - r) / 100 - r)) }}",
        {"y": 0.8 * X},
    ),
    "rounded covariates": (
        f"{LINE}\n {EACH} {{ u[i] ~ dunif(x[i] - 0.5, x[i] + 0.5)\n y[i] ~ dnorm(a + b * u[i], tau) }}",
        {"x": X.round(), "y": 3 * X + NOISE / 2},
    ),
    "a known error of measurement": (
        f"{LINE}\n {EACH} {{ u[i] ~ dnorm(x[i], 25)\n y[i] ~ dnorm(a + b * u[i], tau) }}",
        {"x": X, "y": X + NOISE},
    ),
    "a few standardised effects": (
        "a ~ dnorm(0, 0.01)\n s ~ dnorm(0, 0.01) T(0, )\n for (j in 1:4) { z[j] ~ dnorm(0, 1) }\n"
        f"{EACH} {{ y[i] ~ dnorm(a + s * z[g[i]], 0.5) }}",
        {"y": NOISE[:48] + 5 * GROUPS, "g": GROUPS},
    ),
    "a predictor that is switched off": (
        f"b ~ dnorm(0, 0.1)\n g ~ dbern(0.5)\n {EACH} {{ y[i] ~ dnorm(g * b * x[i], 1) }}",
        {"x": X, "y": NOISE},
    ),
}


@pytest.mark.parametrize(("code", "data"), SOUND.values(), ids=SOUND)
def test_no_finding(code, data):
    assert about_priors(code, **data) == []


@pytest.mark.parametrize(
    ("code", "y", "advice"),
    [
        (f"s ~ dunif(0, 1)\n {EACH} {{ y[i] ~ dnorm(0, pow(s, -2)) }}", 2 * X, "Move it further out"),
        (f"b ~ dunif(0, 1)\n {EACH} {{ y[i] ~ dbern(ilogit(b * x[i])) }}", 2 * X > NOISE, "Move it further out"),
        (f"nu ~ dunif(2, 100)\n {EACH} {{ y[i] ~ dt(0, 1, nu) }}", X, "would follow any bound"),
        (f"a ~ dunif(0, 6.2832)\n {EACH} {{ y[i] ~ dnorm(cos(x[i] + a), 1) }}", np.cos(X - 0.3), "shift both bounds"),
        (f"tau ~ dgamma(0.001, 0.001)\n {EACH} {{ y[i] ~ dnorm(0, tau) }}", X / 1000, "Lower its rate"),
        (f"{EACH} {{ u[i] ~ dnorm(0, 100)\n y[i] ~ dnorm(u[i], 1) }}", 20 * X, "an sd of 0.1"),
    ],
)
def test_true_alarms_with_advice_that_suits(code, y, advice):
    (finding,) = about_priors(code, y=y, x=X)
    assert advice in finding


def test_a_wall_that_belongs_to_the_model_leaves_the_fit_converged_and_right():
    x, y = np.linspace(0, 1, 10), np.array([1, 0, 1, 0, 0, 2, 1, 3, 2, 4])
    code = f"model {{ a ~ dnorm(0, 0.01)\n {EACH} {{ y[i] ~ dpois(a + 3 * x[i]) }} }}"
    fit = fc.Model.from_bugs(code, {"x": x, "y": y}).sample(5000, seed=1, cores=1, plan="textbook")
    assert [(finding.kind, finding.nodes) for finding in fit.warnings] == [("invalid parameter", ("y",))]
    assert fit.converged
    grid = np.linspace(0, 5, 5001)
    weights = stats.norm.pdf(grid, 0, 10) * stats.poisson.pmf(y, grid[:, None] + 3 * x).prod(axis=1)
    assert fit["a"].mean() == pytest.approx(np.average(grid, weights=weights), abs=5 * fit.summary("a").mcse.item())


@pytest.mark.parametrize("rate", ["a * b", "a * a - 4"])
def test_a_wall_that_splits_the_posterior_leaves_the_fit_unconverged(rate):
    """The rate is just as valid with the signs reversed, where no chain goes."""
    code = f"model {{ a ~ dnorm(0, 0.1)\n b ~ dnorm(0, 0.1)\n y ~ dpois({rate}) }}"
    fit = fc.Model.from_bugs(code, {"y": 3}).sample(3000, seed=1, cores=1, inits={"a": 2.5, "b": 1}, plan="textbook")
    assert not fit.converged
    assert "failures" in [finding.kind for finding in fit.warnings]


@pytest.mark.parametrize("prior", ["dnorm(0, 1.0E-6)", "dunif(-1000, 1000)"])
def test_proposals_that_overflow_where_there_is_no_mass_are_harmless(prior):
    code = (
        f"model {{ a ~ dnorm(0, 1.0E-6); b ~ {prior}; for (i in 1:6) {{ y[i] ~ dnorm(a * (1 - exp(-b * x[i])), 1) }} }}"
    )
    data = {"x": [1.56, 1.71, 2.62, 3.0, 3.1, 3.73], "y": [4.37, 2.37, 3.02, 3.99, 4.18, 3.64]}
    fit = fc.Model.from_bugs(code, data).sample(seed=1, cores=1)
    assert fit.steps["failures"].sum() > 0.02 * fit["b"].size
    assert fit.converged


@pytest.mark.parametrize(
    ("chance", "kind"),
    [("exp(b) / (exp(b) + exp(b / 2))", "cut off"), ("exp(b) / (1 + exp(b))", None), ("1 - exp(-exp(b))", None)],
)
def test_an_overflow_where_there_is_mass_is_passed_or_flagged(chance, kind):
    """Nearly half of the posterior is above 710, where exp(b) overflows."""
    fit = fc.Model.from_bugs(f"model {{ b ~ dnorm(0, 1.0E-6); y ~ dbern({chance}) }}", {"y": 1}).sample(seed=1, cores=1)
    assert fit.converged == (fit["b"] > 710).any() == (kind is None)
    assert kind is None or kind in [finding.kind for finding in fit.warnings]


def test_failures_count_where_the_density_has_not_died_away():
    code = "model { b ~ dnorm(0, 1); y ~ dnorm(sqrt(b), 1) }"
    fit = fc.Model.from_bugs(code, {"y": 0.5}).sample(seed=1, cores=1)
    assert "failures" in [finding.kind for finding in fit.warnings]
