"""Leave-one-out against brute force: fit without a row, and see how well that fit predicts it."""

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc
from fullcond.results.diagnostics import diagnose

NA = np.nan


def sample(code, data, seed):
    return fc.Model.from_bugs(f"model {{ {code} }}", data).sample(2000, seed=seed, cores=1)


def assert_loo_is_right(code, data, without, probability, rows):
    """without(i) gives the data that lack observation i, and probability(fit, i) its probability at each draw."""
    fit = sample(code, data, seed=0)
    loo, weights = fit.loo(), np.exp(-fit.log_likelihood())
    for i in rows:
        predicted = probability(sample(code, data | without(i), seed=i + 1), i)
        both = np.stack([predicted / predicted.mean(), weights[..., i] / weights[..., i].mean()], axis=-1)
        error = np.sqrt(np.nansum(diagnose(both).mcse ** 2))
        assert error < 0.06
        assert abs(loo.pointwise[i] - np.log(predicted.mean())) < 5 * error + 0.005, f"observation {i}"


def blank(name, values):
    return lambda i: {name: np.where(np.arange(np.size(values)).reshape(np.shape(values)) == i, NA, values)}


def test_censored():
    t, cut = np.array([0.5, 1.2, NA, 2, 0.8, NA, NA, 0.1, 1.5, 3.1]), np.array([0, 0, 3, 0, 0, 1, 4, 0, 0, 0])
    code = "r ~ dgamma(3, 2)\n b ~ dgamma(1, 1)\n for (i in 1:10) { t[i] ~ dweib(r, b) C(cut[i], ) }"

    def probability(fit, i):
        weibull = stats.weibull_min(fit["r"], scale=fit["b"] ** (-1 / fit["r"]))
        return weibull.sf(cut[i]) if cut[i] else weibull.pdf(t[i])

    def without(i):
        return blank("t", t)(i) | {"cut": cut * (np.arange(10) != i)}

    assert_loo_is_right(code, {"t": t, "cut": cut}, without, probability, [0, 2, 5, 6, 9])


def test_partly_observed():
    y = np.array([[1, NA], [NA, 2], [0.5, 1.5], [-1, 0], [0, NA], [0.3, -0.2], [2, 2.5], [NA, -1], [1, 0.4]])
    code = """for (k in 1:2) { m[k] ~ dnorm(0, 1) }\n P ~ dwish(R, 6)\n S <- inverse(P)
        for (i in 1:9) { Y[i, 1:2] ~ dmnorm(m, P) }"""

    def probability(fit, i):
        (k,) = np.flatnonzero(~np.isnan(y[i]))
        return stats.norm.pdf(y[i, k], fit["m"][..., k], np.sqrt(fit["S"][..., k, k]))

    def without(i):
        return {"Y": np.where(np.arange(9)[:, None] == i, NA, y)}

    assert_loo_is_right(code, {"Y": y, "R": 4 * np.eye(2)}, without, probability, [0, 1, 4, 7])


COUNTS = np.array([0, 0, 3, 0, 5, 2, 0, 4, 1, 0, 0, 7, 3, 0])


def test_zero_inflated():
    code = "p ~ dbeta(1, 1)\n r ~ dgamma(1, 0.3)\n for (i in 1:14) { z[i] ~ dbern(p)\n y[i] ~ dpois(z[i] * r) }"

    def probability(fit, i):
        return fit["p"] * stats.poisson.pmf(COUNTS[i], fit["r"]) + (1 - fit["p"]) * (COUNTS[i] == 0)

    assert_loo_is_right(code, {"y": COUNTS}, blank("y", COUNTS), probability, [0, 2, 8, 11])


def test_overdispersed():
    code = "a ~ dnorm(0, 1)\n s ~ dunif(0, 2)\n for (i in 1:14) { e[i] ~ dnorm(a, s^-2)\n y[i] ~ dpois(exp(e[i])) }"

    def probability(fit, i):  # the row's effect is drawn from its population
        return stats.poisson.pmf(COUNTS[i], np.exp(fit["e"][..., i]))

    assert_loo_is_right(code, {"y": COUNTS}, blank("y", COUNTS), probability, [0, 2, 8, 11])


def test_mixture():
    y = np.array([-2.1, -1.5, -2.6, -1.9, 0.1, 1.8, 2.4, 2.0, 1.1, 3.0, 2.2, 1.6])
    code = """m[1] ~ dnorm(-2, 1)\n m[2] ~ dnorm(2, 1)\n w ~ ddirch(c(1, 1))
        for (i in 1:12) { z[i] ~ dcat(w)\n y[i] ~ dnorm(m[z[i]], 2) }"""

    def probability(fit, i):
        return (fit["w"] * stats.norm.pdf(y[i], fit["m"], 0.5**0.5)).sum(axis=-1)

    assert_loo_is_right(code, {"y": y}, blank("y", y), probability, [0, 4, 6, 9])


SEEN = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [0, 0, 0], [0, 1, 1]])


@pytest.mark.parametrize(
    "presence",
    [
        "z[i, 1] ~ dbern(q)\n for (j in 2:3) { z[i, j] <- z[i, 1] }",
        "z[i, 1] ~ dbern(q)\n for (j in 2:3) { z[i, j] ~ dbern(q * z[i, j - 1]) }",
    ],
    ids=["occupancy", "survival"],
)
def test_a_state_that_one_sighting_settles(presence):
    code = f"""q ~ dbeta(2, 2)\n p ~ dbeta(2, 2)
        for (i in 1:8) {{ {presence}\n for (j in 1:3) {{ y[i, j] ~ dbern(p * z[i, j]) }} }}"""

    def probability(fit, i):
        return stats.bernoulli.pmf(SEEN.flat[i], fit["p"] * fit["z"][..., i // 3, i % 3])

    assert_loo_is_right(code, {"y": SEEN}, blank("y", SEEN), probability, [0, 1, 3, 7, 14])


def test_an_abundance_that_the_largest_count_bounds():
    y = np.array([[2, 6, 1], [0, 1, 0], [3, 2, 3], [1, 1, 4], [2, 2, 0]])
    code = """r ~ dgamma(8, 2)\n p ~ dbeta(4, 4)
        for (i in 1:5) { n[i] ~ dpois(r)\n for (j in 1:3) { y[i, j] ~ dbin(p, n[i]) } }"""

    def probability(fit, i):
        return stats.binom.pmf(y.flat[i], fit["n"][..., i // 3], fit["p"])

    assert_loo_is_right(code, {"y": y}, blank("y", y), probability, [0, 4, 11])


def test_held_out_rows_are_scored_with_their_own_nodes_integrated_out():
    code = """p ~ dbeta(1, 1)\n b ~ dnorm(0, 1)\n for (j in 1:J) { u[j] ~ dnorm(0, 1) }
        for (i in 1:N) { z[i] ~ dbern(p)\n y[i] ~ dpois(z[i] * exp(u[g[i]] + b * x[i])) }"""
    fit = sample(code, {"y": COUNTS, "x": np.linspace(0, 1, 14), "g": [1] + [2] * 13, "N": 14, "J": 2}, seed=1)
    y, x, g = np.array([0, 4, 2]), np.array([0.3, 2, 0]), np.array([2, 1, 3])
    scores = fit.log_likelihood({"y": y, "x": x, "g": g, "J": 3})

    p, b = fit["p"][..., None], fit["b"][..., None]
    if_on = np.log(p) + stats.poisson.logpmf(y[:2], np.exp(fit["u"][..., g[:2] - 1] + b * x[:2]))
    if_off = np.log1p(-p) + stats.poisson.logpmf(y[:2], 0)
    np.testing.assert_allclose(scores[..., :2], np.logaddexp(if_on, if_off), atol=1e-9)
    new_group = stats.norm.expect(lambda u: stats.poisson.pmf(2, np.exp(u)), lb=-9, ub=9)
    np.testing.assert_allclose(
        special.logsumexp(scores[..., 2], b=1 / p.size), np.log(p.mean() * new_group), atol=0.002
    )


def test_held_out_rows_may_be_censored():
    code = "r ~ dgamma(1, 1)\n for (i in 1:N) { t[i] ~ dexp(r) C(cut[i], ) }"
    fit = sample(code, {"t": [1, NA, 2], "cut": [0, 3, 0], "N": 3}, seed=1)
    expected = np.stack([-5 * fit["r"], np.log(fit["r"]) - 0.5 * fit["r"]], axis=-1)
    np.testing.assert_allclose(fit.log_likelihood({"t": [NA, 0.5], "cut": [5, 0]}), expected, atol=1e-9)


def test_a_bound_that_one_observation_sets_is_pointed_out():
    fit = sample("top ~ dpar(1, 1)\n for (i in 1:3) { y[i] ~ dunif(0, top) }", {"y": [1, 2, 6]}, seed=1)
    assert "rule out values of `top`" in fit.loo().warnings[0]
