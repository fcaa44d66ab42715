"""The search reuses the marginal density that the plan has compiled."""

import numpy as np

import fullcond as fc
from fullcond.plan.joint import MarginalDensity
from fullcond.search.density import Density

CODE = """model {
    for (i in 1:6) { y[i] ~ dnorm(theta[i], 1); theta[i] ~ dnorm(mu, 1 / sigma^2) }
    mu ~ dnorm(0, 0.01); sigma ~ dunif(0, 10)
}"""


def only_part(model):
    (part,) = model.spec.searcher.parts
    return part


def test_the_reused_density_is_the_one_that_the_search_would_have_built():
    fresh, sampled = (fc.Model.from_bugs(CODE, {"y": [1.0, 3, -2, 0.5, 4, 2]}) for _ in range(2))
    sampled.sample(50, seed=1, cores=1)
    (planned,) = sampled.spec.derivations.kept(MarginalDensity).values()
    assert only_part(sampled).marginal is planned
    points = np.linspace(-6, 6, 25)[:, None]
    np.testing.assert_allclose(Density(only_part(sampled))(points), Density(only_part(fresh))(points), rtol=1e-12)
