"""In a part with too many coordinates, the smallest relations are searched with the rest held as they are."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import fullcond as fc
from fullcond.plan.jump import Jump, with_jumps
from fullcond.plan.t_mixture import TMixture
from support.geweke import assert_invariant

pytestmark = pytest.mark.filterwarnings("ignore")

# These effects read `a`, so they are in its part, but they leave its marginal posterior as it is.
EFFECTS = "for (k in 1:14) { e[k] ~ dt(ilogit(a) / 10, 1, 5); q[k] ~ dt(e[k] - ilogit(a) / 10, 1, 5) }"


def two_roots(effects=EFFECTS):
    """Chains start near the root at 0, and cannot cross to the one at 12."""
    code = f"model {{ a ~ dnorm(0, 0.01); y ~ dnorm(a * (a - 12), 4); {effects} }}"
    return fc.Model.from_bugs(code, {"y": 0, "q": np.zeros(14)})


def share_of_far_root():
    a = np.linspace(-1, 13, 14_001)
    return softmax(stats.norm(0, 10).logpdf(a) + stats.norm(0, 0.5).logpdf(a * (a - 12)))[a > 6].sum()


@pytest.mark.parametrize("keep", [None, ["a"]])
def test_a_missed_mode_gets_its_share(keep):
    fit = two_roots().sample(seed=1, cores=1, keep=keep)
    assert fit.converged
    assert (fit["a"] > 6).mean() == pytest.approx(share_of_far_root(), abs=0.02)


def test_a_recursion_can_be_held():
    recursion = "m[1] <- ilogit(a); for (k in 1:14) { e[k] ~ dt(0, 1, 5); m[k + 1] <- sin(m[k]) / 100 + e[k] }"
    fit = two_roots(recursion + "; for (k in 1:14) { q[k] ~ dt(m[k + 1], 1, 5) }").sample(seed=1, cores=1)
    assert (fit["a"] > 6).mean() == pytest.approx(share_of_far_root(), abs=0.02)


def test_another_plan_gets_a_finding():
    fit = two_roots().sample(1000, seed=1, cores=1, plan="nuts")
    assert "missed region" in {warning.kind for warning in fit.warnings}


def test_a_mended_fit_is_saved_and_extended(tmp_path):
    two_roots().sample(500, seed=1, cores=1).save(tmp_path / "fit.npz")
    longer = fc.load(tmp_path / "fit.npz").extend(2000)
    assert (longer["a"][..., -2000:] > 6).mean() == pytest.approx(share_of_far_root(), abs=0.04)


def test_nodes_that_are_never_drawn_are_not_held_at_their_initial_values():
    code = """model { a ~ dexp(1); r ~ dexp(1); for (j in 1:14) { b[j] ~ dt(0, 10, 4) }
        for (i in 1:60) { rate[i] ~ dgamma(a, r); y[i] ~ dpois(rate[i] * exp(inprod(X[i, ], b[]))) } }"""
    rng = np.random.default_rng(0)
    model = fc.Model.from_bugs(code, {"X": rng.normal(0, 0.1, (60, 14)), "y": rng.negative_binomial(3, 0.1, 60)})
    fit = model.sample(1000, seed=1, cores=1, keep=["a", "r"])
    assert not any(isinstance(step, Jump) for step in fit.plan.steps)


def test_such_a_jump_leaves_the_posterior_invariant():
    def with_a_jump(model):
        (part,) = model.spec.searcher.parts
        assert part.given
        mixture = TMixture(np.ones(1), np.array([[1.0, 0.5]]), np.eye(2)[None])
        return with_jumps(model.plan("textbook"), [Jump(part, mixture)])

    code = """model { a ~ dt(0, 1, 5); s ~ dgamma(3, 3)
        for (i in 1:13) { e[i] ~ dt(0, 1, 5) }; y ~ dt(a + mean(e[]) * e[1], s, 4) }"""
    assert_invariant(code, {"y": 0.8}, plan=with_a_jump, sweeps=6)


def groups(centre, likelihood):
    code = f"""model {{ for (j in 1:14) {{ mu[j] ~ dnorm(0, 0.001); tau[j] ~ dgamma(0.001, 0.001)
        for (i in 1:30) {{ y[j, i] ~ {likelihood} }} }} }}"""
    y = np.random.default_rng(0).normal(centre, 4, (14, 30))
    return fc.Model.from_bugs(code, {"y": y}).sample(300, seed=1, cores=1)


@pytest.mark.parametrize("likelihood", ["dnorm(mu[j], tau[j])", "dt(mu[j], tau[1], 4)"])
def test_chains_that_explain_far_data_by_huge_variances_are_not_called_converged(likelihood):
    """For each group, a mean near 500 costs 125 in log prior, and gains about 30 log(470 / 4) = 143 in likelihood."""
    fit = groups(500, likelihood)
    assert "started at the data" in str(fit)
    assert (fit["mu"] > 400).all() or not fit.converged


def test_data_that_the_chains_reach_cause_no_second_run():
    fit = groups(50, "dnorm(mu[j], tau[j])")
    assert fit.converged
    assert "dropped" not in str(fit)
