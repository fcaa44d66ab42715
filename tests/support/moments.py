"""Comparing a chain's draws with an exact posterior, in Monte Carlo standard errors."""

import numpy as np

_BATCHES, _LIMIT = 40, 6.0  # for Student's t on 39 degrees of freedom, that is 5 in 10 million
_LEAST_ESS = 150


def assert_moments(draws, mean, sd, name=""):
    """The standard errors are from batch means, so they owe nothing to fullcond's own diagnostics."""
    x = np.ravel(draws)
    for what, values, target in (("mean", x, mean), ("variance", (x - mean) ** 2, sd**2)):
        error = values.reshape(_BATCHES, -1).mean(axis=1).std(ddof=1) / np.sqrt(_BATCHES)
        assert values.var() > _LEAST_ESS * error**2, f"{name} mixes too slowly to be judged"
        z = (values.mean() - target) / error
        assert abs(z) < _LIMIT, f"the {what} of {name} is {values.mean():.6g}, not {target:.6g}: z = {z:.1f}"
