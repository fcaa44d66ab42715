"""The search of a mixed model's scales, with its effects held in standardised form."""

import numpy as np
import pytest
from scipy.special import expit

import fullcond as fc
from fullcond.graph.state import Layout
from fullcond.search import searcher, stages
from fullcond.search.density import Density, held_at

CODE = """model {
  for (i in 1:n) { y[i] ~ dbern(ilogit(u[group[i]])) }
  for (g in 1:J) { u[g] ~ dnorm(0, pow(sigma, -2)) }
  sigma ~ dunif(0, 10)
}"""


@pytest.fixture(scope="module")
def pairs():
    """Two binary rows say little about an effect, so a normal approximation depends much on where it is made."""
    rng, group = np.random.default_rng(1), np.arange(3000) // 2
    y = rng.binomial(1, expit(rng.normal(0, 2.5, 1500)[group]))
    return fc.Model.from_bugs(CODE, {"n": 3000, "J": 1500, "group": group + 1, "y": y})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("chains", [1, 2])
def test_the_held_scale_is_typical_of_its_conditional(pairs, chains, monkeypatch):
    distances = []

    def measured(part, states):
        density = Density(held := held_at(part, states))
        own = states[0, Layout(density.graph).slices[part.factors[0]]]
        grid = density.points(np.geomspace(0.5, 9, 200)[:, None])
        distances.append(density(grid).max() - density(density.points(own[None]))[0])
        return held

    monkeypatch.setattr(stages, "held_at", measured)
    monkeypatch.setattr(searcher, "mixes_slowly", lambda *_: False)
    pairs.sample(100, warmup=90, chains=chains, seed=1, cores=1)
    assert max(distances) < 4.5**2 / 2  # so many standard deviations below its peak
