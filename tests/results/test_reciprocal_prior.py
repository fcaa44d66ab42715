"""The prior 1 / x leaves a posterior for the variance of data, and none for that of random effects."""

import pytest

import fullcond as fc

DATA = {"y": [2.8, 0.8, -0.3, 0.7, -0.1, 0.1]}


def kinds(child, spread):
    code = f"model {{ mu ~ dflat(); s ~ dreciprocal(); for (i in 1:6) {{ {child.format(spread)} }} }}"
    return {finding.kind for finding in fc.Model.from_bugs(code, DATA).sample(300, seed=1, cores=1).warnings}


@pytest.mark.parametrize("spread", ["var = s", "sd = s", "s"])
def test_only_the_improper_posterior_is_reported(spread):
    assert "improper" not in kinds("y[i] ~ dnorm(mu, {})", spread)
    assert "improper" in kinds("effect[i] ~ dnorm(mu, {}); y[i] ~ dnorm(effect[i], 1)", spread)


def test_it_needs_data():
    with pytest.raises(fc.FullcondError, match="reciprocal prior and no data below it"):
        fc.Model.from_bugs("model { s ~ dreciprocal() }")
