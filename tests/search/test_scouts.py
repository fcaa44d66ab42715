"""Chains that stray into negligible modes are replaced, where there are too many coordinates for the search."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond.search.masses import Masses

pytestmark = pytest.mark.filterwarnings("ignore")

# Neither s nor t can change its sign. `w` rules out s < 0, by e^-200. Both signs of t matter if `v` is small.
CODE = """model {
  s ~ dnorm(0, 1); t ~ dnorm(0, 1)
  y[1] ~ dnorm(abs(s), 400); y[2] ~ dnorm(abs(t), 400)
  w ~ dnorm(s, 1); v ~ dnorm(t, 1)
  for (k in 1:12) { b[k] ~ dt(abs(s) - abs(t), 1, 5); z[k] ~ dt(b[k], 1, 5) }
}"""


def sampled(v, seed, **options):
    model = fc.Model.from_bugs(CODE, {"y": [10, 10], "w": 10, "v": v, "z": np.zeros(12)})
    return model.sample(seed=seed, cores=1, **options)


@pytest.mark.parametrize("draws", [None, 1000])
def test_strays_are_replaced_and_the_fit_says_so(draws):
    fit = sampled(v=10, seed=1, draws=draws)
    assert fit.converged
    assert "trial chains" in str(fit)
    assert [fit["s"].mean(), fit["t"].mean()] == pytest.approx([4010 / 402] * 2, abs=0.01)


@pytest.mark.parametrize("v", [0, 0.15])  # t < 0 has a half of the mass, or a twentieth
def test_a_mode_that_matters_keeps_a_chain(v):
    fit = sampled(v, seed=1, draws=300)
    assert "trial chains" in str(fit)
    assert (fit["s"] > 0).all()
    assert 0 < (fit["t"] < 0).mean() < 1
    assert not fit.converged


@pytest.mark.parametrize("options", [{"plan": "nuts"}, {"inits": [{"s": 10}, {"s": -10}] * 2}])
def test_the_users_own_choices_stand(options):
    fit = sampled(v=10, seed=1, draws=200, **options)
    assert "trial chains" not in str(fit)
    assert not fit.converged


@pytest.mark.parametrize("prior", ["dnorm(0, 1)", "dflat()"])
def test_the_bounds_hold_a_known_mass_between_them(prior):
    code = f"model {{ m ~ {prior}; for (k in 1:15) {{ u[k] ~ dlnorm(m, 1); y[k] ~ dnorm(log(u[k]), 4) }} }}"
    y = np.random.default_rng(1).normal(size=15)
    if prior == "dflat()":  # a flat prior is the limit of a wide one, times its normalising constant
        exact = stats.multivariate_normal(cov=1.25 * np.eye(15) + 1e6).logpdf(y) + np.log(2e6 * np.pi) / 2
    else:
        exact = stats.multivariate_normal(cov=1.25 * np.eye(15) + 1).logpdf(y)
    model = fc.Model.from_bugs(code, {"y": y})
    masses = Masses(model.plan().derivations, model.sample(2000, chains=1, seed=1).posterior.draws)
    assert exact - 0.2 < masses.at_least(0) < exact + 0.05
    assert exact - 0.2 < masses.at_most(0) < exact + 1.5


def test_scouts_reach_a_mode_beyond_the_usual_starts():
    """The likelihood of a frequency has many minor modes, and no first chain starts above 1.5."""
    code = """model { for (k in 1:14) { b[k] ~ dunif(0, 2) }; for (k in 2:14) { z[k] ~ dnorm(b[k] + b[1] / 1000, 1) }
        for (i in 1:40) { y[i] ~ dnorm(sin(b[1] * i / 2), 100) } }"""
    data = {"y": np.sin(1.85 * np.arange(1, 41) / 2), "z": np.r_[np.nan, np.ones(13)]}
    fit = fc.Model.from_bugs(code, data).sample(500, seed=1, cores=1)
    assert fit["b"][..., 0].mean() == pytest.approx(1.85, abs=0.01)
