"""Predictive draws against what the posterior draws imply. Bands are five standard errors."""

import numpy as np
import pandas as pd
import pytest

import fullcond as fc
from fullcond.results.parts import parts_of
from fullcond.results.plots.shrinkage import Groups


def assert_standard_normal(z):
    assert abs(z.mean()) < 5 / z.size**0.5
    assert abs(z.std() - 1) < 5 / (2 * z.size) ** 0.5


def test_posterior_and_prior_predictive_are_exact(known_variance_fit):
    fit = known_variance_fit
    y = fit.predict()["y"]
    assert_standard_normal(y - fit["mu"][..., None])
    assert_standard_normal(fit.predict(prior=True)["y"][..., 0] / 2**0.5)
    assert_standard_normal(fit.prior("mu"))
    assert (fit.predict()["y"] == y).all()
    assert (fit.predict(seed=2)["y"] != y).all()


def test_new_rows_of_old_and_new_groups(groups_fit):
    fit, rows = groups_fit, pd.DataFrame({"group": ["g3", "other", "other"], "x": [2.0, 0.0, 1.0], "y": 0.0})
    found = fit.predict([rows, {"J": 9}], names=["y", "mu", "B"])
    np.testing.assert_allclose(found["mu"][..., 0], fit["B[3,1] + 2 * B[3,2]"], atol=1e-12)
    assert_standard_normal((found["mu"][..., 1] - fit["m[1]"]) / fit["s[1]"])
    assert_standard_normal((found["mu"][..., 2] - found["mu"][..., 1] - fit["m[2]"]) / fit["s[2]"])
    assert_standard_normal((found["y"] - found["mu"]) / fit["sigma"][..., None])
    assert (found["B"][:, :, :8] == fit["B"]).all()


def test_groups_can_be_drawn_afresh(groups_fit):
    b = groups_fit.predict(new="B", names="B")["B"]
    assert_standard_normal((b - groups_fit["m"][:, :, None]) / groups_fit["s"][:, :, None])


def test_one_column_can_be_changed_alone(groups_fit):
    mu = groups_fit.predict({"x": np.zeros(57)}, names="mu")["mu"]
    np.testing.assert_allclose(mu[..., 0], groups_fit["B[1,1]"])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"x": [1, 2]}, "need `group` too"),
        ({"x": [1, 2], "group": [1, 2, 3]}, "disagree"),
        ({"x": [1], "group": ["other"]}, "number of groups"),
        ({"z": [1]}, "none of the model's names"),
        ({"sigma": 1}, "was not data"),
        ({"x": ["a"], "group": [1]}, "is text"),
    ],
)
def test_new_data_that_do_not_fit_are_refused(groups_fit, data, words):
    with pytest.raises(fc.FullcondError, match=words):
        groups_fit.predict(data)


@pytest.mark.parametrize("centre", ["mean(x[])", "xbar", "sum(x[1:N]) / N"])
def test_a_covariate_stays_centred_on_its_old_mean(centre):
    code = f"""model {{ a ~ dflat()\n b ~ dflat()\n xbar <- mean(x)
      for (i in 1:N) {{ mu[i] <- a + b * (x[i] - {centre})\n y[i] ~ dnorm(mu[i], 1) }} }}"""
    fit = fc.Model.from_bugs(code, {"N": 3, "x": [1, 2, 6], "y": [1, 2, 3]}).sample(10, seed=1)
    np.testing.assert_allclose(fit.predict({"x": [10, 20]}, names="mu")["mu"][..., 0], fit["a + 7 * b"])


def test_each_column_of_a_matrix_stays_centred_on_its_old_mean():
    code = """model { for (k in 1:2) { b[k] ~ dnorm(0, 1)\n m[k] <- mean(X[, k]) }
      for (i in 1:N) { mu[i] <- inprod(X[i, ] - m[], b[])\n y[i] ~ dnorm(mu[i], 1) } }"""
    fit = fc.Model.from_bugs(code, {"N": 3, "X": [[1, 2], [5, 1], [0, 0]], "y": [1, 2, 3]}).sample(10, seed=1)
    np.testing.assert_allclose(fit.predict({"X": [[1, 4]]}, names="mu")["mu"][..., 0], fit["3 * b[2] - b[1]"])


def test_a_statistic_that_cannot_be_kept_is_refused():
    code = "model { b ~ dnorm(0, 1)\n for (i in 1:N) { y[i] ~ dnorm(b * rank(x[], i), 1) } }"
    fit = fc.Model.from_bugs(code, {"N": 3, "x": [4, 2, 9], "y": [1, 2, 3]}).sample(10, seed=1)
    with pytest.raises(fc.FullcondError, match="`rank` over all of `x` would change"):
        fit.predict({"x": [1]})


def test_a_new_row_does_not_inherit_an_old_rows_own_effect():
    code = "model { m ~ dnorm(0, 1)\n for (i in 1:length(y)) { e[i] ~ dnorm(m, 1)\n y[i] ~ dnorm(e[i] + x[i], 100) } }"
    fit = fc.Model.from_bugs(code, {"x": [0, 1], "y": [3, -3]}).sample(1000, seed=1)
    assert_standard_normal(fit.predict({"x": [5, 6, 7]}, names="e")["e"] - fit["m"][..., None])


def test_a_series_is_forecast_from_its_end():
    code = """model { x[1] ~ dnorm(0, 0.01)\n for (t in 2:T) { x[t] ~ dnorm(x[t - 1], 1) }
      for (t in 1:T) { y[t] ~ dnorm(x[t], 4) } }"""
    fit = fc.Model.from_bugs(code, {"T": 3, "y": [5, 6, 9]}).sample(1000, seed=1)
    x = fit.predict({"T": 7}, names="x")["x"]
    assert (x[..., :3] == fit["x"]).all()
    assert_standard_normal((x[..., 6] - x[..., 2]) / 2)


def test_an_autoregression_goes_on_from_the_values_given():
    code = "model { r ~ dnorm(0, 1)\n for (t in 2:T) { y[t] ~ dnorm(r * y[t - 1], 1) } }"
    fit = fc.Model.from_bugs(code, {"T": 3, "y": [4, 2, 1]}).sample(1000, seed=1)
    y = fit.predict({"y": [4, 2, 10, None, None]})["y"]
    assert_standard_normal(y[..., 3] - 10 * fit["r"])
    assert_standard_normal(y[..., 4] - y[..., 3] * fit["r"])


def test_pooling_factor_when_the_variances_are_known():
    """Each effect has prior variance 1 and data of variance 3, so its posterior variance is 3/4."""
    y = np.random.default_rng(1).normal(size=200)
    code = "model { m ~ dnorm(0, 1.0E6)\n for (j in 1:200) { a[j] ~ dnorm(m, 1)\n y[j] ~ dnorm(a[j], 1 / 3) } }"
    fit = fc.Model.from_bugs(code, {"y": 2 * (y - y.mean()) / y.std()}).sample(500, seed=1)
    assert fit.pooling().to_dict() == {"a": pytest.approx(0.75, abs=0.01)}
    assert fit.pooling("a").mean() == pytest.approx(0.75, abs=0.01)


def test_the_smallest_group_is_pooled_most(groups_fit, cars_fit):
    assert groups_fit.pooling("B[,1]").idxmax() == "B[8,1]"
    with pytest.raises(fc.FullcondError, match="Nothing is pooled"):
        cars_fit.pooling()


def test_unpooled_estimates_are_each_groups_least_squares(groups_fit):
    data, draws = groups_fit.model.data.arrays, groups_fit.posterior.draws
    found = Groups(draws, parts_of(draws, ["B[,1]", "B[,2]"])).unpooled()
    for group in range(7):
        rows = data["group"] == group + 1
        np.testing.assert_allclose(found[:, group], np.polyfit(data["x"][rows], data["y"][rows], 1)[::-1], atol=1e-3)
    assert np.isnan(found[:, 7]).all()


@pytest.mark.parametrize("data", [None, {"group": ["g1", "new", "g8"], "x": [0, 1, 2], "J": 9}])
def test_a_summary_made_in_blocks_agrees_with_the_draws(groups_fit, monkeypatch, data):
    draws = groups_fit.predict(data)["y"].reshape(4000, -1)
    monkeypatch.setattr("fullcond.results.parts.BLOCK", 4000 * (20 if data is None else 2))
    table = groups_fit.predict_summary(data, prob=0.5)
    assert list(table.index) == [f"y[{row + 1}]" for row in range(draws.shape[1])]
    assert (np.abs(table["mean"] - draws.mean(axis=0)) < 5.5 * draws.std(axis=0) * (2 / 4000) ** 0.5).all()
    assert np.abs((draws < table["75%"].to_numpy()).mean(axis=0) - 0.75).max() < 5.5 * (2 * 0.1875 / 4000) ** 0.5


def test_a_prediction_can_be_asked_for_by_label(groups_fit):
    by_label, by_number = (groups_fit.predict(names=name)[name] for name in ("B['g2', 1]", "B[2,1]"))
    np.testing.assert_array_equal(by_label, by_number)
