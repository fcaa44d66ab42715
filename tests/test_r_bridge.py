"""The Python side of the R package, called as R calls it. `make test-r` tests the two together."""

import numpy as np
import pytest

import fullcond as fc
from fullcond.r import call
from fullcond.r.values import from_r, to_r

Y = np.array([2.1, 3.4, 0.7, 1.2])
NORMAL = "model { mu ~ dnorm(0, 0.5); for (i in 1:4) { y[i] ~ dnorm(mu, 2) } }"


def run(model, **options):
    settings = {"names": [], "state": [{}, {}], "draws": 20_000, "warmup": 100, "thin": 1, "seed": 1}
    return from_r(call("run", {"model": model} | settings | options))


def test_arrays_cross_in_column_major_order():
    matrix = np.array([[1.0, 2.0, 3.0], [4.0, np.nan, 6.0]])
    packed = to_r(matrix)
    np.testing.assert_array_equal(np.frombuffer(packed[".doubles"]), [1, 4, 2, np.nan, 3, 6])
    np.testing.assert_array_equal(from_r(packed), matrix)


def test_errors_and_findings_are_replies_in_the_terms_of_r():
    assert "dnorm" in call("build", {"code": "model { y ~ dnrom(0, 1) }", "data": {}})["error"]
    reply = run(fc.Model.from_bugs(NORMAL, {"y": Y}), names=["mu"], draws=20)
    assert reply["value"]["nodes"]["mu"]["values"].shape == (1, 20, 2)
    assert any("larger `n.iter`" in warning for warning in reply["warnings"])


def test_a_missed_region_is_a_warning(monkeypatch):
    monkeypatch.setattr("fullcond.model.DEFAULT_ENGINE", "numpy")  # which reports a miss, and does not mend it
    model = fc.Model.from_bugs("model { m ~ dnorm(0, 0.01); y ~ dnorm(m * m, 100) }", {"y": 25})
    reply = run(model, names=["m"], state=[{"m": 5}] * 2, draws=1000)
    assert any("do not match the posterior" in warning for warning in reply["warnings"])


@pytest.mark.parametrize(("kind", "expected"), [("pD", 2 / 8.5), ("popt", 2 * 2 / 6.5)])
def test_the_penalties_of_a_normal_mean_are_exact(kind, expected):
    """The divergence is tau (mu - mu')^2 / 2, whose mean is tau / precision: given all the data, or all but one."""
    found = run(fc.Model.from_bugs(NORMAL, {"y": Y / 4}), pointwise=kind)["value"]
    assert found["observations"] == ["y[1]", "y[2]", "y[3]", "y[4]"]
    np.testing.assert_allclose(found["penalty"], expected, rtol=0.1)
    deviance = np.log(np.pi) + 2 * ((Y / 4 - 2 * (Y / 4).sum() / 8.5) ** 2 + 1 / 8.5)
    np.testing.assert_allclose(found["deviance"], deviance, atol=0.02)


def test_a_censored_value_has_no_penalty_and_says_so():
    code = "model { r ~ dgamma(2, 1); for (i in 1:2) { t[i] ~ dexp(r); late[i] ~ dinterval(t[i], 3) } }"
    reply = run(fc.Model.from_bugs(code, {"t": [1, None], "late": [0, 1]}), pointwise="pD", draws=1000)
    assert np.isnan(reply["value"]["penalty"]).sum() == 1
    assert any("has no pD" in warning for warning in reply["warnings"])
