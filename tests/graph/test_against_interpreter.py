"""The main guard against a silently wrong graph: random models, against a naive scalar interpreter."""

import numpy as np
import pytest
from hypothesis import HealthCheck, event, given, note, reject, settings
from hypothesis import strategies as st

from fullcond.graph.blanket import Blanket
from support.identities import Comparison, NoStateError, simulated
from support.random_models import DATA, models


@settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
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


@pytest.mark.parametrize(
    ("mistake", "check"),
    [
        (property(lambda blanket: np.zeros(blanket.target.rows.size, int)), Comparison.assert_colours),
        (None, Comparison.assert_conditionals),
    ],
)
def test_the_comparison_can_fail(monkeypatch, mistake, check):
    """With one colour for a random walk, or with a child skipped."""
    if mistake:
        monkeypatch.setattr(Blanket, "colours", mistake)
    else:
        monkeypatch.setattr(Blanket, "children", lambda blanket, members: [])
    code = "model { s[1] ~ dnorm(0, 1); for (t in 2:4) { s[t] ~ dnorm(s[t - 1], 1) }; y ~ dnorm(s[4], 1) }"
    rng = np.random.default_rng(0)
    comparison = Comparison(code, *simulated(code, {}, ["y"], rng), rng)
    with pytest.raises(AssertionError):
        check(comparison)
