"""A few fits that several tests read. None changes them."""

import numpy as np
import pytest

import fullcond as fc
from fullcond import examples

GROUPS = """
model {
  for (i in 1:N) {
    mu[i] <- B[group[i], 1] + B[group[i], 2] * x[i]
    y[i] ~ dnorm(mu[i], pow(sigma, -2))
  }
  for (j in 1:J) {
    B[j, 1] ~ dnorm(m[1], pow(s[1], -2))
    B[j, 2] ~ dnorm(m[2], pow(s[2], -2))
  }
  for (k in 1:2) {
    m[k] ~ dnorm(0, 0.01)
    s[k] ~ dexp(1)
  }
  sigma ~ dexp(1)
}
"""


@pytest.fixture(scope="session")
def marriages():
    return fc.Model.from_bugs(*examples.files("marriages"))


@pytest.fixture(scope="session")
def marriages_fit(marriages):
    return marriages.sample(1000, seed=1)


@pytest.fixture(scope="session")
def cars_fit():
    return fc.Model.from_bugs(*examples.files("cars")).sample(1000, seed=1)


@pytest.fixture(scope="session")
def groups_fit():
    """Eight labelled groups, each with its own line. The last has a single observation."""
    rng = np.random.default_rng(1)
    group = np.append(np.repeat(np.arange(7), 8), 7)
    x = rng.normal(size=len(group))
    y = rng.normal(3, 1, 8)[group] + rng.normal(-1, 0.7, 8)[group] * x + rng.normal(0, 0.5, len(group))
    data = {"N": len(y), "J": 8, "group": [f"g{j + 1}" for j in group], "x": x, "y": y}
    return fc.Model.from_bugs(GROUPS, data).sample(1000, seed=1)


@pytest.fixture(scope="session")
def known_variance_fit():
    """mu | y is Normal(1.6, precision 5) exactly, and the draws are independent."""
    code = "model { mu ~ dnorm(0, 1)\n for (i in 1:n) { y[i] ~ dnorm(mu, 1) } }"
    return fc.Model.from_bugs(code, {"n": 4, "y": [1, 2, 2, 3]}).sample(5000, seed=1)
