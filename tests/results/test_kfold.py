"""Cross-validation by refitting, against closed forms."""

import pickle
from concurrent.futures import Executor, Future

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fullcond as fc
from fullcond.arguments import seed_from
from fullcond.results.comparing.folds import shares
from fullcond.results.comparing.refitting import Refitter
from fullcond.run.driver import driving

MEAN = "model { mu ~ dnorm(0, 0.25); for (i in 1:N) { y[i] ~ dnorm(mu, 1) } }"
Y = np.random.default_rng(1).normal(1, 1, 12)


def fitted(code, **data):
    return fc.Model.from_bugs(code, {"N": len(data["y"]), **data}).sample(seed=1, cores=1)


def exact(y, covariance, folds):
    """The log density of each element of a centred normal vector, given those in the other folds."""
    found = []
    for i, fold in enumerate(folds):
        rest = folds != fold
        weights = np.linalg.solve(covariance[np.ix_(rest, rest)], covariance[rest, i])
        found.append(
            stats.norm.logpdf(y[i], weights @ y[rest], (covariance[i, i] - weights @ covariance[rest, i]) ** 0.5)
        )
    return np.array(found)


def test_rows():
    result = fitted(MEAN, y=Y).kfold(3)
    assert np.bincount(result.folds).tolist() == [0, 4, 4, 4]
    np.testing.assert_allclose(result.pointwise, exact(Y, 4 + np.eye(12), result.folds), atol=0.06)
    assert result.p > 0
    assert not result.warnings


@pytest.mark.parametrize("sigma", [1, 0.03])
def test_a_held_out_groups_effect_is_integrated_out(sigma):
    g, rng = np.repeat(np.arange(6), 3), np.random.default_rng(2)
    y = rng.normal(0, 1, 6)[g] + rng.normal(0, sigma, 18)
    code = """model { mu ~ dnorm(0, 1); for (j in 1:6) { u[j] ~ dnorm(mu, 1) }
        for (i in 1:N) { y[i] ~ dnorm(u[g[i]], pow(s, -2)) } }"""
    result = fitted(code, y=y, g=g + 1, s=sigma).kfold(3, by="g")
    assert (np.ptp(result.folds.reshape(6, 3), axis=1) == 0).all()
    covariance = 1 + (g[:, None] == g) + sigma**2 * np.eye(18)
    np.testing.assert_allclose(result.pointwise, exact(y, covariance, result.folds), atol=0.1)
    assert result.se == pytest.approx(np.sqrt(6 * result.pointwise.reshape(6, 3).sum(axis=1).var()))


@pytest.mark.parametrize(
    "statement",
    ["y[i] ~ dexp(rate) C(c[i], )", "y[i] ~ dexp(rate); lost[i] ~ dinterval(y[i], limit)"],
)
def test_censored_rows(statement):
    times = np.minimum(np.random.default_rng(3).exponential(1, 12), 1.0)
    lost = times == 1
    code = f"model {{ rate ~ dgamma(2, 2); for (i in 1:N) {{ {statement} }} }}"
    result = fitted(code, y=np.where(lost, np.nan, times), c=lost * 1.0, lost=lost * 1.0, limit=1).kfold(3)
    rest = result.folds[:, None] != result.folds
    shape, rate = 2 + rest @ (~lost * 1.0), 2 + rest @ times
    wanted = np.where(lost, stats.lomax.logsf(times, shape, scale=rate), stats.lomax.logpdf(times, shape, scale=rate))
    np.testing.assert_allclose(result.pointwise, wanted, atol=0.05)


def test_vectors_with_gaps():
    y = Y.reshape(6, 2).copy()
    y[2, 0] = np.nan
    code = "model { mu ~ dnorm(0, 0.25); m[1] <- mu; m[2] <- mu; for (i in 1:N) { y[i, 1:2] ~ dmnorm(m[], P[,]) } }"
    result = fitted(code, y=y, P=np.eye(2)).kfold(2)
    rest = y[result.folds != result.folds[2]]
    precision = 0.25 + rest.size
    wanted = stats.norm.logpdf(y[2, 1], rest.sum() / precision, np.sqrt(1 + 1 / precision))
    assert result.pointwise[2] == pytest.approx(wanted, abs=0.05)


def test_loo_refits_an_influential_row():
    x, y = np.append(np.linspace(-1, 1, 11), 9), np.append(Y[:11] - 1, 14)
    fit = fitted("model { b ~ dnorm(0, 1); for (i in 1:N) { y[i] ~ dnorm(b * x[i], 1) } }", y=y, x=x)
    assert "refit=True" in fit.loo().warnings[0]
    result = fit.loo(refit=True)
    assert result.pareto_k.max() < 0.7
    np.testing.assert_allclose(result.pointwise, exact(y, np.outer(x, x) + np.eye(12), np.arange(12)), atol=0.5)


def test_one_response_of_a_joint_model():
    joint = fitted(MEAN.replace("} }", "; z[i] ~ dnorm(mu, 1) } }"), y=Y, z=Y[::-1] + 1)
    wanted = exact(np.append(Y, Y[::-1] + 1), 4 + np.eye(24), np.arange(24))[:12]
    np.testing.assert_allclose(joint.loo(response="y").pointwise, wanted, atol=0.05)
    assert len(fc.compare(joint.loo(response="y"), fitted(MEAN, y=Y).loo())) == 2
    folds = joint.kfold(2).folds
    assert (folds[:12] == folds[12:]).all()
    with pytest.raises(fc.FullcondError, match="`response`"):
        joint.loo(response="mu")


@pytest.mark.parametrize(
    "code",
    [
        "model { b ~ dnorm(0, 1); for (i in 2:N) { y[i] ~ dnorm(b * y[i - 1], 1) } }",
        "model { b ~ dnorm(0, 1); for (i in 1:N) { y[i] ~ dnorm(b * before[i], 1) } }",
        "model { m <- mean(y[]); b ~ dnorm(m, 1); for (i in 2:N) { y[i] ~ dnorm(b, 1) } }",
        "data { m <- mean(y[]) } model { b ~ dnorm(m, 1); for (i in 1:N) { y[i] ~ dnorm(b, 1) } }",
        "data { x <- y[1:39] } model { b ~ dnorm(0, 1); for (i in 2:N) { y[i] ~ dnorm(b * x[i - 1], 1) } }",
        "data { z <- exp(y) } model { b ~ dnorm(mean(y[]), 1); for (i in 1:N) { z[i] ~ dnorm(b, 1) } }",
        "data { z <- y - mean(y) } model { b ~ dnorm(0, 1); for (i in 1:N) { z[i] ~ dnorm(b, 1) } }",
        "model { b ~ dnorm(0, 1); for (i in 1:N) { z[i] <- y[i] / sd(y[]); z[i] ~ dnorm(b, 1) } }",
        "model { b ~ dnorm(0, 1); for (i in 2:N) { z[i] <- y[i] - y[i - 1]; z[i] ~ dnorm(b * y[i - 1], 1) } }",
        "model { b ~ dnorm(0, 1); for (i in 2:N) { z[i] <- 0; z[i] ~ dpois(1000 + pow(y[i] - b * y[i - 1], 2)) } }",
    ],
)
def test_a_leak_is_refused(code):
    y = np.random.default_rng(4).normal(size=40)
    with pytest.raises(fc.FullcondError, match=r"leak|cycle"):
        fitted(code, y=y, before=np.roll(y, 1)).kfold()


@pytest.mark.parametrize(
    "code",
    [
        "data { s <- sd(y) } model { b ~ dnorm(0, 1); d <- b / s; for (i in 1:N) { y[i] ~ dnorm(b, 1) } }",
        "data { z <- y * n / mean(n) } model { b ~ dnorm(0, mean(n)); for (i in 1:N) { z[i] ~ dnorm(b, n[i]) } }",
        "model { b ~ dnorm(0, 1); for (i in 1:N) { z[i] <- total[i + 1] - total[i]; z[i] ~ dnorm(b, 1) } }",
    ],
)
def test_what_is_computed_from_the_response_need_not_leak(code):
    result = fitted(code, y=Y, n=np.ones(12), total=np.append(0, Y.cumsum())).kfold(2)
    np.testing.assert_allclose(result.pointwise, exact(Y, 1 + np.eye(12), result.folds), atol=0.06)


@pytest.mark.parametrize(
    ("formula", "priors"),
    [("y ~ 0 + I(x + mean(y))", {}), ("scale(y) ~ 0 + x", {}), ("scale(y) ~ 1", {"sigma": "dexp(9)"})],
)
def test_a_formulas_statistic_of_the_response_is_refused(formula, priors):
    fit = fc.Model.from_formula(formula, {"y": Y, "x": np.arange(12)}, priors=priors).sample(50, seed=1, cores=1)
    with pytest.raises(fc.FullcondError, match="all the rows of `y`"):
        fit.kfold()


def test_scaling_the_response_only_changes_the_units_under_default_priors():
    plain, scaled = (
        fc.Model.from_formula(f, {"y": Y}).sample(seed=1, cores=1).kfold(2) for f in ("y ~ 1", "scale(y) ~ 1")
    )
    np.testing.assert_allclose(scaled.pointwise, plain.pointwise + np.log(Y.std(ddof=1)), atol=0.1)


def test_a_row_with_a_frequency_weight_counts_as_so_many_rows():
    y, w = np.array([-1, 0, 1, 3.0]), np.array([20, 30, 9, 1])
    fit = fitted(MEAN.replace("mu, 1)", "mu, 1, weight = w[i])"), y=y, w=w)
    every = exact(np.repeat(y, w), 4 + np.eye(60), np.arange(60))
    for result in (fit.loo(), fit.waic()):
        np.testing.assert_allclose(result.pointwise / w, every[w.cumsum() - 1], atol=0.03)
        assert result.se == pytest.approx(np.sqrt(60 * every.var()), rel=0.02)
    with driving(1, None, False, "refits") as driver:
        refitted = Refitter(fit.posterior, fc.Model, driver).left_out(np.array([2, 3]))[0]
    np.testing.assert_allclose(refitted, every[-2:], atol=0.03)
    result = fit.kfold(3)
    folds = np.repeat(np.tile(np.arange(3), 4), shares(result.folds, w, seed_from(0)).astype(int).ravel())
    assert result.elpd == pytest.approx(exact(np.repeat(y, w), 4 + np.eye(60), folds).sum(), abs=0.15)
    with pytest.raises(fc.FullcondError, match="different frequency weights"):
        fc.compare(fit, fitted(MEAN, y=y))


def test_the_rest_of_a_weighted_row_tells_of_its_own_effect():
    code = "model { for (i in 1:N) { u[i] ~ dnorm(0, 0.04); y[i] ~ dnorm(u[i], 1, weight = w[i]) } }"
    fit = fitted(code, y=Y[:3], w=[2, 2, 2])
    with driving(1, None, False, "refits") as driver:
        refitted = Refitter(fit.posterior, fc.Model, driver).left_out(np.arange(3))[0]
    wanted = exact(np.tile(Y[:3], 2), 25 * np.tile(np.eye(3), (2, 2)) + np.eye(6), np.arange(6))[:3]
    np.testing.assert_allclose(refitted, wanted, atol=0.05)
    np.testing.assert_allclose(fit.loo().pointwise, 2 * wanted, atol=0.2)


def test_whole_series_may_be_held_out():
    code = "model { b ~ dnorm(0, 1); for (i in 1:N) { for (t in 2:4) { y[i, t] ~ dnorm(b * y[i, t - 1], 1) } } }"
    y = Y.reshape(3, 4)
    result, x = fitted(code, y=y).kfold(by="i"), y[:, :3].ravel()
    np.testing.assert_allclose(
        result.pointwise, exact(y[:, 1:].ravel(), np.outer(x, x) + np.eye(9), result.folds), atol=0.1
    )


def test_default_priors_owe_nothing_to_held_out_rows():
    first = fc.Model.from_formula("y ~ 1", {"y": Y}).sample(seed=1, cores=1).kfold(2)
    second = fc.Model.from_formula("y ~ 1", {"y": np.append(30, Y[1:])}).sample(seed=1, cores=1).kfold(2)
    beside = np.flatnonzero(first.folds == first.folds[0])[1:]
    np.testing.assert_allclose(first.pointwise[beside], second.pointwise[beside])


class Pickling(Executor):
    def submit(self, *job):
        function, *arguments = pickle.loads(pickle.dumps(job))
        future = Future()
        future.set_result(function(*arguments))
        return future


def test_compare_needs_the_same_folds():
    free, tight = fitted(MEAN, y=Y), fitted(MEAN.replace("0.25", "400"), y=Y)
    one, other = free.kfold(2), tight.kfold(2)
    assert (free.kfold(2, executor=Pickling()).pointwise == one.pointwise).all()
    table = fc.compare(tight=other, free=one)
    assert table["difference"].to_dict() == pytest.approx({"free": 0, "tight": 2 * (one.elpd - other.elpd)})
    assert table["difference_se"]["tight"] == pytest.approx(2 * np.sqrt(12 * np.var(one.pointwise - other.pointwise)))
    with pytest.raises(fc.FullcondError, match="different folds"):
        fc.compare(one, tight.kfold(2, seed=5))
    with pytest.raises(fc.FullcondError, match="one kind"):
        fc.compare(one, tight)


def test_an_unconverged_refit_is_reported(monkeypatch):
    fit, sample = fitted(MEAN, y=Y), fc.Model.sample
    sound = fit.kfold(2)
    monkeypatch.setattr(fc.Model, "sample", lambda model, **options: sample(model, 20, **options))
    assert "NOT CONVERGED: 2 of 2" in str(short := fit.kfold(2))
    assert fc.compare(short=short, sound=sound)["warning"].to_dict() == {"short": "not converged", "sound": ""}


def test_groups_from_a_column_that_the_formula_does_not_read():
    rows = pd.DataFrame({"y": np.append(np.nan, Y[1:]), "site": list("aaaabbbbcccc")})
    fit = fc.Model.from_formula("y ~ 1", rows).sample(seed=1, cores=1)
    assert sorted(np.bincount(fit.kfold(by="site").folds)) == [0, 3, 4, 4]
    for by, words in [("place", "no such column"), ([1, 2], "each row"), ([1] * 12, "at least two")]:
        with pytest.raises(fc.FullcondError, match=words):
            fit.kfold(by=by)
