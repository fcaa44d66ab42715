"""The line of `plot.regression` follows a formula's own columns, through whatever terms are made of them."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fullcond as fc
from fullcond.data import Data
from fullcond.results.io import archive

RNG = np.random.default_rng(3)
TABLE = pd.DataFrame({"x": RNG.uniform(1, 9, 30), "z": RNG.uniform(1, 2, 30), "kind": list("abc") * 10})
TABLE["y"] = 4 * np.log(TABLE.x) + RNG.normal(size=30)


def fitted(formula):
    return fc.Model.from_formula(formula, TABLE).sample(50, seed=1, cores=1)


def lines(fit, *arguments, **options):
    found = {line.get_label(): line.get_data() for line in fit.plot.regression(*arguments, **options).lines}
    plt.close("all")
    return found


def expected(fit, x, kind="a"):
    rows = pd.DataFrame({"x": x, "z": np.sort(TABLE.z)[14], "kind": kind})
    return fit.predict(rows, names="mu")["mu"].mean(axis=(0, 1))


@pytest.mark.parametrize("terms", ["x + log(x)", "poly(x, 2) + sqrt(z)", "scale(x) * kind", "x + offset(log(x))"])
def test_every_term_follows_the_column(terms):
    fit = fitted(f"y ~ {terms}")
    x, line = lines(fit)["fitted"]
    assert (x.min(), x.max()) == (TABLE.x.min(), TABLE.x.max())
    np.testing.assert_allclose(line, expected(fit, x))


def test_a_factor_gives_a_line_for_each_level():
    fit = fitted("y ~ scale(x) * kind")
    x, line = lines(fit, "x", by="kind")["kind c"]
    np.testing.assert_allclose(line, expected(fit, x, "c"))


def test_a_saved_fit_follows_the_column():
    fit = pickle.loads(pickle.dumps(fitted("y ~ x + log(x) + sqrt(z)")))
    x, line = lines(fit, "x")["fitted"]
    np.testing.assert_allclose(line, expected(fit, x))


def test_a_fit_that_was_saved_without_its_table_says_what_it_cannot_do(monkeypatch):
    monkeypatch.setattr(archive, "table_to_share", lambda spec, all_data: Data())
    fit = pickle.loads(pickle.dumps(fitted("y ~ x + log(x) + sqrt(z)")))
    assert lines(fit, "sqrt.z")["fitted"][0].max() == np.sqrt(TABLE.z.max())
    with pytest.raises(fc.FullcondError, match=r"`log\(x\)` cannot follow `x`"):
        lines(fit, "x")
    with pytest.raises(fc.FullcondError, match="data="):
        fit.contrast("x")


@pytest.mark.parametrize("groups", [2**60 + np.arange(3), pd.date_range("2020-01-01", periods=3)])
def test_long_identifiers_and_dates_stay_groups(groups):
    fit = fc.Model.from_formula("y ~ log(x) + (1 | g)", TABLE.assign(g=np.repeat(groups, 10))).sample(50, seed=1)
    saved = pickle.loads(pickle.dumps(fit))
    assert len(lines(fit)) == len(lines(saved)) == 4  # each group's, and the population's
    np.testing.assert_array_equal(saved.contrast("x", by="g").draws, fit.contrast("x", by="g").draws)


def test_censored_points_are_drawn_at_their_limits():
    table = TABLE.assign(over=TABLE.y > 7, y=TABLE.y.clip(upper=7))
    fit = fc.Model.from_formula("y | cens(over) ~ x", table).sample(50, seed=1, cores=1)
    points = np.vstack([each.get_offsets() for each in fit.plot.regression().collections[:2]])
    plt.close("all")
    assert sorted(map(tuple, points)) == sorted(zip(table.x, table.y, strict=True))


def test_a_series_is_drawn_through_its_own_fitted_values():
    code = """model { s[1] ~ dnorm(0, 0.01)\n b ~ dnorm(0, 1)\n for (t in 2:N) { s[t] ~ dnorm(s[t - 1], 1) }
      for (t in 1:N) { mu[t] <- s[t] + b * x[t]\n y[t] ~ dnorm(mu[t], 1) } }"""
    fit = fc.Model.from_bugs(code, [TABLE, {"N": 30}]).sample(50, seed=1, cores=1)
    np.testing.assert_allclose(lines(fit, "x")["fitted"][1], fit["mu"].mean(axis=(0, 1))[np.argsort(TABLE.x)])
