"""The main guard against a silently wrong graph: random models, against a naive scalar interpreter."""

import numpy as np
from hypothesis import HealthCheck, event, given, note, reject, settings
from hypothesis import strategies as st
from support.identities import Comparison, NoStateError, simulated
from support.random_models import DATA, models


@settings(max_examples=250, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(models(), st.integers(0, 2**32))
def test_density_conditionals_and_colours(written, seed):
    note(written.code)
    rng = np.random.default_rng(seed)
    try:
        data, state = simulated(written.code, DATA, written.observed, rng)
    except NoStateError:
        reject()
    for name in written.gaps:
        data[name].flat[rng.integers(data[name].size)] = np.nan
    comparison = Comparison(written.code, data, state, rng)
    comparison.assert_log_density()
    comparison.assert_colours()
    for kind in comparison.assert_conditionals():
        event(kind.__name__)
