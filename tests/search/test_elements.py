"""In an array that is too large to be searched, each element's conditional is scanned for other modes."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import fullcond as fc
from fullcond.plan.element_jump import ElementJump, Modes, colours_of
from fullcond.plan.jump import with_jumps
from fullcond.search import searcher
from support.geweke import assert_invariant

pytestmark = pytest.mark.filterwarnings("ignore")

ROOTS = np.linspace(8, 20, 20)


def two_roots():
    """Chains start near each element's root at 0, and cannot cross to its other."""
    code = "model { for (j in 1:20) { a[j] ~ dnorm(0, 0.01); y[j] ~ dnorm(a[j] * (a[j] - r[j]), 4) }; m <- mean(a[]) }"
    return fc.Model.from_bugs(code, {"y": np.zeros(20), "r": ROOTS})


def shares_of_far_roots():
    a = np.linspace(-1, 21, 22_001)[:, None]
    return (softmax(stats.norm(0, 10).logpdf(a) + stats.norm(0, 0.5).logpdf(a * (a - ROOTS)), axis=0) * (a > 4)).sum(0)


def test_each_element_gets_its_shares():
    fit = two_roots().sample(seed=1, cores=1, inits={"a": 0})
    assert fit.converged
    assert "has another mode" in str(fit)
    assert (np.asarray(fit["a"]) > 4).reshape(-1, 20).mean(axis=0) == pytest.approx(shares_of_far_roots(), abs=0.025)


def test_elements_that_are_not_kept_are_mended_too():
    fit = two_roots().sample(seed=1, cores=1, inits={"a": 0}, keep=["m"])
    assert fit["m"].mean() == pytest.approx((shares_of_far_roots() * ROOTS).mean(), abs=0.1)


def test_another_plan_gets_a_finding():
    fit = two_roots().sample(1000, seed=1, cores=1, inits={"a": 0}, plan="nuts")
    assert not fit.converged
    assert "missed region" in {warning.kind for warning in fit.warnings}


def test_a_mended_fit_is_saved_and_extended(tmp_path):
    two_roots().sample(500, seed=1, cores=1, inits={"a": 0}).save(tmp_path / "fit.npz")
    longer = fc.load(tmp_path / "fit.npz").extend(1000)
    assert any(isinstance(step, ElementJump) for step in longer.plan.steps)
    assert (np.asarray(longer["a"]) > 4).mean() == pytest.approx(shares_of_far_roots().mean(), abs=0.01)


@pytest.mark.parametrize(
    "plate", ["b[j] ~ dnorm(0, t); y[j] ~ dpois(exp(b[j]))", "b[j] ~ dgamma(t, 1); y[j] ~ dpois(b[j])"]
)
def test_log_concave_and_conjugate_elements_are_not_scanned(plate, monkeypatch):
    monkeypatch.setattr(searcher, "scanned", lambda *_: pytest.fail("scanned"))
    code = f"model {{ t ~ dgamma(2, 2); for (j in 1:20) {{ {plate} }} }}"
    fc.Model.from_bugs(code, {"y": np.arange(20) % 4}).sample(100, seed=1, cores=1)


@pytest.mark.parametrize("prior", ["dnorm(m, 1)", "dunif(m - 2, 3)", "dgamma(2, exp(m))"])
def test_the_jump_leaves_the_posterior_invariant(prior):
    def with_a_jump(model):
        plan = model.plan("textbook")
        (colour,) = colours_of(plan.derivations, next(f for f in plan.derivations.latent if f.variable.name == "a"))
        modes = Modes(np.array([[0, 0.9, -1, 0.3], [0, 0.1, 1, 1], [2, 0.2, 0, 2], [2, 0.5, 1, 0.2], [2, 0.3, -1, 1]]))
        return with_jumps(plan, [ElementJump(colour, modes)] * 3)

    code = f"model {{ m ~ dunif(-1, 1); for (j in 1:3) {{ a[j] ~ {prior}; y[j] ~ dnorm(a[j] * a[j], 1) }} }}"
    assert_invariant(code, {"y": [1.5, 0.5, 2]}, plan=with_a_jump)
