"""Zero-inflated and hurdle counts, the ordered probit and weights, against probabilities made from scipy's."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from support.geweke import assert_invariant

X = np.arange(400)


def inflated(counts, zero):
    return zero * (X == 0) + (1 - zero) * counts.pmf(X)


def hurdle(counts, zero):
    return np.where(X == 0, zero, (1 - zero) * counts.pmf(X) / counts.sf(0))


LAWS = {
    "dpois.zi(2.5, 0.3)": inflated(stats.poisson(2.5), 0.3),
    "dnegbin.zi(0.3, 1.5, 0.2)": inflated(stats.nbinom(1.5, 0.3), 0.2),
    "dpois.hurdle(2.5, 0.3)": hurdle(stats.poisson(2.5), 0.3),
    "dpois.hurdle(0.01, 0.3)": hurdle(stats.poisson(0.01), 0.3),
    "dnegbin.hurdle(0.3, 1.5, 0.2)": hurdle(stats.nbinom(1.5, 0.3), 0.2),
    "dnegbin.hurdle(0.2, 0.05, 0.2)": hurdle(stats.nbinom(0.05, 0.2), 0.2),
    "dordered.probit(0.3, c(-1, 0.5, 2))": np.r_[0, np.diff(stats.norm(0.3).cdf([-np.inf, -1, 0.5, 2, np.inf]))],
}


@pytest.mark.parametrize("law", LAWS)
def test_density_and_draws(law):
    wanted = LAWS[law]
    for y in np.flatnonzero(wanted)[:4]:
        model = fc.Model.from_bugs(f"model {{ a ~ dunif(0, 1); y ~ {law} }}", {"y": y})
        assert model.log_density({"a": 0.5}) == pytest.approx(np.log(wanted[y]))
    draws = fc.Model.from_bugs(f"model {{ for (i in 1:20000) {{ y[i] ~ {law} }} }}").simulate(seed=1)["y"]
    common = np.flatnonzero(wanted > 1e-3)
    shares = np.array([np.mean(draws == y) for y in common])
    assert np.abs((shares - wanted[common]) / np.sqrt(wanted[common] / 20000)).max() < 5


@pytest.mark.parametrize("mean", [-30, 30])
def test_the_ordered_probit_keeps_its_digits_in_both_tails(mean):
    model = fc.Model.from_bugs("model { m ~ dunif(-50, 50); y ~ dordered.probit(m, c(-1, 1)) }", {"y": 2})
    assert model.log_density({"m": mean}) == pytest.approx(stats.norm.logcdf(-29) - np.log(100))


@pytest.mark.parametrize("law", ["dpois.zi(exp(a), p)", "dnegbin.hurdle(ilogit(a), 2, p)"])
def test_sweeps_leave_the_posterior_invariant(law):
    code = f"model {{ a ~ dnorm(0, 2); p ~ dbeta(2, 3); for (i in 1:4) {{ y[i] ~ {law} }} }}"
    assert_invariant(code, observed=["y"], plan="auto")


def test_a_weight_multiplies_the_log_likelihood_and_leaves_replicates_alone():
    code = "model { m ~ dgamma(2, 1); for (i in 1:2) { y[i] ~ dpois(m, weight = 2.5) } }"
    fit = fc.Model.from_bugs(code, {"y": [4, 1]}).sample(seed=1)
    exact = stats.gamma(2 + 2.5 * 5, scale=1 / 6)
    assert fit["m"].mean() == pytest.approx(exact.mean(), abs=0.15 * exact.std())
    assert fit["m"].std() == pytest.approx(exact.std(), rel=0.1)
    assert fit.predict(seed=1)["y"].var() == pytest.approx(exact.mean() + exact.var(), rel=0.15)
    np.testing.assert_allclose(fit.log_likelihood()[..., 0], 2.5 * stats.poisson.logpmf(4, fit["m"]))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("m ~ dgamma(2, 1, weight = 2); y ~ dpois(m)", "is for observations"),
        ("m ~ dgamma(2, 1); y ~ dpois(m, weight = 2) T(1, )", "no bounds"),
        ("m ~ dgamma(2, 1); y ~ dpois(m, weight = -2)", "weight"),
    ],
)
def test_misplaced_weights_are_refused(statement, words):
    with pytest.raises(fc.FullcondError, match=words):
        fc.Model.from_bugs(f"model {{ {statement} }}", {"y": 4})
