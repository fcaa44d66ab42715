"""Vague priors with data that hardly bound them. The fit must be right, and must not cry wolf."""

import numpy as np
import pytest

import fullcond as fc
from exact import samplers
from exact.case import Case
from exact.judge import RIGHT, Judge

VAGUE = "dgamma(0.001, 0.001)"


def sample(code, data):
    return fc.Model.from_bugs(f"model {{ {code} }}", data).sample(seed=1, cores=1)


def all_censored(priors, law):
    rows = f"for (i in 1:3) {{ y[i] ~ {law}; over[i] ~ dinterval(y[i], 1) }}"
    return sample(f"{priors}; {rows}", {"y": [None] * 3, "over": [1] * 3})


def test_censored_values_may_overflow():
    """Each is above 1 with probability exp(-r), whatever the shape, so r is exponential with rate 4."""
    fit = all_censored(f"v ~ {VAGUE}; r ~ dexp(1)", "dweib(v, r)")
    assert fit.converged
    assert "undefined" in {finding.kind for finding in fit.warnings}
    assert fit["r"].mean() == pytest.approx(1 / 4, abs=0.03)
    assert fit.summary().loc["y[1]", "97.5%"] == 1e300


def test_censored_normals_leave_their_precision_free_to_vanish():
    """With the mean at the limit the likelihood is constant, and 79% of the prior is below 1e-100."""
    fit = all_censored(f"tau ~ {VAGUE}", "dnorm(1, tau)")
    assert fit.converged
    assert (fit["tau"] < 1e-100).mean() == pytest.approx(0.789, abs=0.05)


@pytest.mark.parametrize(("prior", "cut", "share"), [("dgamma(0.01, 0.01)", -400, 0.022), (VAGUE, -700, 0.536)])
def test_censored_gammas_follow_a_rate_that_underflows(prior, cut, share):
    """The shares are by quadrature over the two logs. With the rate rounded to 0, any shape would fit."""
    fit = all_censored(f"v ~ {VAGUE}; r ~ {prior}", "dgamma(v, r)")
    assert fit.converged
    assert (fit["r"] < np.exp(cut)).mean() == pytest.approx(share, abs=0.1 * np.sqrt(share * (1 - share)))
    assert (fit["v"] < np.exp(-12)).mean() < 0.002


@pytest.mark.parametrize(
    ("likelihood", "y"), [("dnorm(a / b, 4)", [2.5, 2, 3.9]), ("dnegbin(b / (1 + b), a)", [2, 0, 0])]
)
def test_a_node_that_the_data_follow_below_the_smallest_float_is_cut_off(likelihood, y):
    fit = sample(f"a ~ {VAGUE}; b ~ {VAGUE}; for (i in 1:3) {{ y[i] ~ {likelihood} }}", {"y": y})
    assert not fit.converged
    assert "cut off" in {finding.kind for finding in fit.warnings}


@pytest.mark.parametrize(
    ("prior", "y"),
    [
        ("s ~ dunif(0, 1000); tau <- pow(s, -2)", [363.0043, 297.6718, 495.9779, 523.4945]),
        (f"tau ~ {VAGUE}", [50287.24, 52590.32]),
    ],
)
def test_two_groups_on_a_large_scale_converge(prior, y):
    effects = f"tu ~ {VAGUE}; mu ~ dnorm(0, 1.0E-6); for (j in 1:2) {{ u[j] ~ dnorm(mu, tu) }}"
    rows = f"for (i in 1:{len(y)}) {{ y[i] ~ dnorm(u[g[i]], tau) }}"
    assert sample(f"{prior}; {effects}; {rows}", {"y": y, "g": np.repeat([1, 2], len(y) // 2)}).converged


def test_proposals_that_overflow_beside_slice_steps_do_no_harm():
    y = [56.56166, 29.34593, 12.25176, 1.550019, 20.60562, 12.25606]
    case = Case(["a ~ dlnorm(0, 0.01)", "b ~ dlnorm(0, 0.01)"], ["y[i] ~ dpar(a, b)"], {"y": y})
    assert Judge(case).verdict(samplers.fullcond) == (RIGHT, "")


@pytest.mark.parametrize(
    ("prior", "expected"),
    [("l ~ dnorm(0, 0.01); tau <- exp(-2 * l)", 0.238), (f"v ~ {VAGUE}; tau <- 1 / v", 0.294)],
)
def test_a_component_that_may_shrink_onto_one_observation(prior, expected):
    """The exact shares sum over the 256 labellings and a grid of log tau, with the mean integrated by algebra."""
    rows = "for (i in 1:8) { z[i] ~ dbern(0.1); y[i] ~ dnorm(a, ifelse(z[i], tau, 1)) }"
    y = [-1.37647, -0.8180396, 1.332238, 1.091457, 1.337372, 0.2103513, -0.6795897, 0.8742808]
    fit = sample(f"a ~ dnorm(0, 1.0E-6); {prior}; {rows}", {"y": y})
    assert fit.converged
    assert fit["z"].any(axis=-1).mean() == pytest.approx(expected, abs=0.04)


def test_such_a_component_is_flagged_if_its_mean_cannot_be_integrated_out():
    rows = "for (i in 1:4) { z[i] ~ dbern(0.1); y[i] ~ dnorm(a, ifelse(z[i], 1 / v, 1)) }"
    fit = sample(f"a ~ dt(0, 0.16, 1); v ~ {VAGUE}; {rows}", {"y": [-1.4, -0.8, 1.3, 0.2]})
    assert "switch" in {finding.kind for finding in fit.warnings}
