import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table():
    """Simulated rows with crossed groups, and a response of each kind."""
    rng, n = np.random.default_rng(0), 120
    frame = pd.DataFrame({"a": rng.choice(list("pqr"), n), "c": rng.choice(["lo", "hi"], n), "x": rng.normal(size=n)})
    frame = frame.assign(z=rng.uniform(1, 3, n), g=np.arange(n) % 10 + 1, h=rng.integers(1, 6, n))
    eta = rng.normal(size=11)[frame.g] + (0.5 + 0.5 * rng.normal(size=11)[frame.g]) * frame.x
    return frame.assign(
        y=eta + 0.7 * rng.normal(size=6)[frame.h] + rng.standard_t(3, n),
        count=rng.negative_binomial(2, 2 / (2 + np.exp(eta) * frame.z)),
        yes=(eta + rng.normal(size=n) > 0) * 1,
        hits=rng.binomial(6, 1 / (1 + np.exp(-eta))),
    )
