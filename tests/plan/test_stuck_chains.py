"""Wherever warm-up leaves the chains, each mode gets its share of the draws."""

import math

import pytest

import fullcond as fc

# The modes at -10 and 10 differ in log density by 20 times the prior's mean. Only the search's jump crosses.
CODE = "model { y ~ dnorm(abs(m), 400)\n m ~ dnorm(centre, 1) }"


@pytest.mark.parametrize("centre", [0, 0.1, 2])
@pytest.mark.parametrize("starts", [[10, -10, 10, -10], [10, -10, -10, -10]])
def test_chains_that_start_in_different_modes(centre, starts):
    model = fc.Model.from_bugs(CODE, {"y": 10, "centre": centre})
    fit = model.sample(500, seed=1, cores=1, inits=[{"m": m} for m in starts])
    assert fit.converged
    assert (fit["m"] < 0).mean() == pytest.approx(1 / (1 + math.exp(20 * centre * 400 / 401)), abs=0.07)


def test_a_low_but_wide_mode_is_not_negligible():
    # The spike is higher by e^46, and holds half of the posterior.
    code = """model {
      zero ~ dpois(100 - log(density))
      density <- prod(exp(-b[]^2 / 2)) + 1.0E20 * prod(exp(-((b[] - 9) * 1.0E4)^2 / 2))
      for (k in 1:5) { b[k] ~ dunif(-20, 20) }
    }"""
    starts = [{"b": [at] * 5} for at in (9, 9, 0, 0)]
    fit = fc.Model.from_bugs(code, {"zero": 0}).sample(500, seed=1, inits=starts)
    assert fit.converged
    assert (fit["b"][..., 0] > 8).mean() == pytest.approx(0.5, abs=0.1)
