"""Expected values, contrasts and R-squared, against closed forms and brute force on the same draws."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fullcond as fc
from fullcond import examples
from fullcond.errors import FullcondError

RNG = np.random.default_rng(1)
N = 60
ROWS = pd.DataFrame(
    {"x": RNG.uniform(1, 4, N), "f": list("abc") * 20, "g": np.repeat(list("uvwxyz"), 10), "h": [1, 2, 3, 4, 5] * 12}
)
SHIFT = np.repeat(RNG.normal(0, 1, 6), 10)
ROWS["y"] = ROWS.x + SHIFT + (ROWS.f == "b") + RNG.normal(size=N)
ROWS["count"] = RNG.poisson(np.exp(0.3 * ROWS.x + SHIFT / 2))
ROWS["won"] = RNG.binomial(5, special.expit(ROWS.x - 2.5 + SHIFT))
ROWS["tries"] = 5
X, G = ROWS.x.to_numpy(), np.repeat(np.arange(1, 7), 10)
DATA = {"N": N, "J": 6, "x": X, "g": G, "y": ROWS["count"].to_numpy()}
Z = np.linspace(-9, 9, 721)
W = stats.norm.pdf(Z) / stats.norm.pdf(Z).sum()


def sampled(model):
    return model.sample(20, warmup=100, chains=1, seed=1, cores=1, progress=False)


def bugs(text, data=DATA):
    return sampled(fc.Model.from_bugs(f"model {{ {text} }}", data))


def formula(text, **options):
    return sampled(fc.Model.from_formula(text, ROWS, **options))


def columns(fit, *names):
    return [fit[name][..., None] for name in names]


def close(found, wanted, rtol=2e-5):
    assert found.shape == np.broadcast(found, wanted).shape
    np.testing.assert_allclose(found, np.broadcast_to(wanted, found.shape), rtol=rtol, atol=1e-8)


@pytest.fixture(scope="module")
def logistic():
    return formula("cbind(won, tries - won) ~ log(x) + f + (1 | g)", family="binomial")


def log_odds(fit, x, f):
    by_level = np.concatenate([np.zeros((1, 20, 1)), fit["b.f"]], axis=2)
    return fit["b.Intercept"][..., None] + fit["b.log.x"][..., None] * np.log(x) + by_level[..., f]


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("dlnorm(a, 4)", lambda a: stats.lognorm(0.5, scale=np.exp(a)).mean()),
        ("dweib(1.5, a)", lambda a: stats.weibull_min(1.5, scale=a ** (-1 / 1.5)).mean()),
        ("dnegbin(a / 3, 2)", lambda a: stats.nbinom(2, a / 3).mean()),
        ("dinvgamma(3, a)", lambda a: a / 2),
        ("dgev(a, 2, 0.2)", lambda a: stats.genextreme(-0.2, a, 2).mean()),
        ("dgpar(0, a, 0.2)", lambda a: stats.genpareto(0.2, 0, a).mean()),
        ("dpar(3, a / 2)", lambda a: stats.pareto(3, scale=a / 2).mean()),
        ("dpar(a / 2, 1)", lambda a: np.inf),
        ("df(3, 4 + a)", lambda a: stats.f(3, 4 + a).mean()),
        ("dhyper(4, 5, 3, a)", lambda a: stats.nchypergeom_fisher(9, 4, 3, a).mean()),
        ("dnorm(a, 0.25) T(1, )", lambda a: stats.truncnorm((1 - a) / 2, np.inf, a, 2).mean()),
        ("dnorm(a, 0.25) T(1, 3)", lambda a: stats.truncnorm((1 - a) / 2, (3 - a) / 2, a, 2).mean()),
        ("dpois(a) T(1, )", lambda a: a / -np.expm1(-a)),
        ("dnegbin(a / 3, 2) T(, 4)", lambda a: stats.nbinom(2, a / 3).expect(ub=4, conditional=True)),
        ("dbin(a / 3, 6) T(1, )", lambda a: 2 * a / (1 - (1 - a / 3) ** 6)),
        ("dgamma(2, a) T(1, 5)", lambda a: stats.gamma(2, scale=1 / a).expect(lb=1, ub=5, conditional=True)),
        ("dlnorm(a, 1) T(, 5)", lambda a: stats.lognorm(1, scale=np.exp(a)).expect(ub=5, conditional=True)),
        ("dt(a, 1, 4) T(0, )", lambda a: stats.t(4, a).expect(lb=0, conditional=True)),
        ("dlogis(a, 1) T(0, 3)", lambda a: stats.logistic(a).expect(lb=0, ub=3, conditional=True)),
        ("dpois.zi(a, 0.3)", lambda a: 0.7 * a),
        ("dpois.hurdle(a, 0.3)", lambda a: 0.7 * a / -np.expm1(-a)),
    ],
)
def test_the_mean_is_that_of_the_distribution(text, reference):
    fit = bugs(f"a ~ dunif(0.5, 1.9); y ~ {text}", {"y": 2})
    close(fit.expected()[0, :3], np.array([reference(a) for a in fit["a"][0, :3]]))


def test_censoring_does_not_count():
    data = {"t": [1, 2, np.nan], "over": [0, 0, 1], "limit": [3, 3, 3]}
    fit = bugs("r ~ dgamma(2, 2); for (i in 1:3) { t[i] ~ dexp(r); over[i] ~ dinterval(t[i], limit[i]) }", data)
    close(fit.expected(), 1 / fit["r"][..., None])
    with pytest.raises(FullcondError, match="censored"):
        fit.r_squared()


def test_fitted_typical_and_new_groups(logistic):
    eta, f = log_odds(logistic, X, np.arange(N) % 3), ["a", "b", "c"]
    close(logistic.expected(), 5 * special.expit(eta + logistic["u.g"][..., G - 1]))
    close(logistic.expected(effects="zero"), 5 * special.expit(eta))
    wanted = 5 * special.expit(eta[..., None] + logistic["sd.g"][..., None, None] * Z) @ W
    close(logistic.expected(effects="population"), wanted)
    new = {"x": X[:3], "f": f, "won": [0] * 3, "tries": [5] * 3}
    close(logistic.expected(new, "population"), wanted[..., :3])
    close(logistic.expected(pd.DataFrame(new), "zero"), 5 * special.expit(eta[..., :3]))
    with pytest.raises(FullcondError, match="no group is needed"):
        logistic.expected(new)


def test_correlated_and_crossed_effects_have_the_lognormal_mean():
    fit = formula("count ~ x + (x | g) + (1 | h)", family="poisson")
    a, b, sd, v0, v01, v1 = columns(fit, "b.Intercept", "b.x", "sd.h", "Sigma.g[1,1]", "Sigma.g[1,2]", "Sigma.g[2,2]")
    x = np.array([1.0, 3])
    close(fit.expected({"x": x}, "population"), np.exp(a + b * x + (sd**2 + v0 + 2 * v01 * x + v1 * x**2) / 2))


def test_a_stan_program_with_standardised_effects():
    code = """data { int N; int J; array[N] int g; vector[N] x; array[N] int y; }
    transformed data { vector[N] lx = log(x); }
    parameters { real a; real b; real<lower=0> s; vector[J] z; }
    model { z ~ std_normal(); s ~ normal(0, 1); a ~ normal(0, 3); b ~ normal(0, 3);
    y ~ poisson_log(a + b * lx + s * z[g]); }"""
    fit = sampled(fc.Model.from_stan(code, DATA))
    a, b, s = columns(fit, "a", "b", "s")
    close(fit.expected({"x": [1, 2]}, "population"), np.exp(a + b * np.log([1, 2]) + s**2 / 2))
    close(fit.contrast("x", [1, 2], kind="ratio").draws, 2**b)


PRIORS = "a ~ dnorm(0, 1); b ~ dnorm(0, 4); s ~ dunif(0.2, 1); p ~ dbeta(2, 2);"


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("y[i] ~ dpois(z[i] * exp(a + b * x[i]) + 1e-12); z[i] ~ dbern(p)", lambda m, s, p: p * m),
        ("y[i] ~ dpois(exp(a + b * x[i] + z[i])); z[i] ~ dbern(p)", lambda m, s, p: m * (1 - p + p * np.e)),
        ("y[i] ~ dpois(exp(e[i])); e[i] ~ dnorm(a + b * x[i], 1 / s^2)", lambda m, s, p: m * np.exp(s**2 / 2)),
        ("y[i] ~ dpois(w[i] * exp(a + b * x[i])); w[i] ~ dgamma(2, s)", lambda m, s, p: m * 2 / s),
        (
            "y[i] ~ dpois(sqrt(w[i]) * exp(a + b * x[i])); w[i] ~ dgamma(2, s)",
            lambda m, s, p: m * special.gamma(2.5) / np.sqrt(s),
        ),
        (
            "y[i] ~ dpois(m[i, z[i] + 1]); m[i, 1] <- 1; log(m[i, 2]) <- a + b * x[i] + e[i]; z[i] ~ dbern(p);"
            "e[i] ~ dnorm(0, 1 / s^2)",
            lambda m, s, p: 1 - p + p * m * np.exp(s**2 / 2),
        ),
    ],
)
def test_a_new_rows_own_nodes_are_averaged_over(text, reference):
    fit = bugs(f"{PRIORS} for (i in 1:N) {{ {text} }}")
    a, b, s, p = columns(fit, "a", "b", "s", "p")
    close(fit.expected(effects="population"), reference(np.exp(a + b * X), s, p))
    close(fit.expected({"x": [2.5]}), reference(np.exp(a + b * 2.5), s, p))


def test_a_fitted_row_keeps_its_own_effect_but_not_its_label():
    text = "y[i] ~ dpois(z[i] * exp(a + b * x[i] + e[i]) + 1e-12); z[i] ~ dbern(p); e[i] ~ dnorm(0, 1 / s^2)"
    fit = bugs(f"{PRIORS} for (i in 1:N) {{ {text} }}")
    a, b, p = columns(fit, "a", "b", "p")
    close(fit.expected(), means := p * np.exp(a + b * X + fit["e"]))
    close(fit.contrast("x").draws[..., 0], (b * means).mean(axis=2))
    schools = sampled(fc.Model.from_bugs(*examples.files("schools")))
    close(schools.expected(), theta := schools["theta"])
    close(schools.r_squared(), theta.var(axis=2) / (theta.var(axis=2) + (schools["effect"] - theta).var(axis=2)))


def test_a_weibull_with_gamma_frailty():
    text = "for (i in 1:N) { y[i] ~ dweib(2, w[g[i]] * exp(b * x[i])) } for (j in 1:J) { w[j] ~ dgamma(k, k) }"
    fit = bugs(f"b ~ dnorm(0, 1); k ~ dunif(2, 9); {text}", DATA | {"y": DATA["y"] + 1})
    b, k = columns(fit, "b", "k")
    wanted = special.gamma(1.5) * np.exp(-b) * special.gamma(k - 0.5) / special.gamma(k) * np.sqrt(k)
    close(fit.expected({"x": [2]}, "population"), wanted)


def test_two_predictors_that_share_an_effect():
    text = "for (i in 1:N) { y[i] ~ dpois(ilogit(u[g[i]]) * exp(a + u[g[i]] + v[g[i]])) }"
    fit = bugs(f"{PRIORS} {text} for (j in 1:J) {{ u[j] ~ dnorm(b, 1 / s^2); v[j] ~ dnorm(0, 1 / p) }}")
    a, b, s, p = columns(fit, "a", "b", "s", "p")
    close(fit.expected(effects="population"), (special.expit(b + s * Z) * np.exp(a + b + s * Z + p / 2) @ W)[..., None])


def test_categories_have_probabilities():
    text = """for (i in 1:N) { y[i] ~ dcat(q[i, ]); q[i, 1] <- c[i, 1]; q[i, 2] <- c[i, 2] - c[i, 1]
    q[i, 3] <- 1 - c[i, 2]
    for (k in 1:2) { logit(c[i, k]) <- k - b * x[i] - u[g[i]] } } for (j in 1:J) { u[j] ~ dnorm(0, 1 / s^2) }"""
    data = DATA | {"y": DATA["y"].clip(1, 3)}
    ordered = "cut[1] <- 1; cut[2] <- 2; for (i in 1:N) { y[i] ~ dordered.logit(b * x[i] + u[g[i]], cut[]) }"
    for fit in (bugs(PRIORS + text, data), bugs(PRIORS + ordered + text[text.index("for (j") :], data)):
        b, s = columns(fit, "b", "s")
        first, second = (special.expit(k - 2 * b - s * Z) @ W for k in (1, 2))
        close(fit.expected({"x": [2]}, "population")[:, :, 0], np.stack([first, second - first, 1 - second], axis=2))
        slopes = fit.contrast("x")
        assert list(slopes.labels["y"]) == ["1", "2", "3"]
        close(slopes.draws.sum(axis=2), 0)


def test_a_group_level_covariate_needs_its_group_and_has_a_contrast():
    text = "for (i in 1:N) { y[i] ~ dpois(exp(u[g[i]])) } for (j in 1:J) { u[j] ~ dnorm(a + b * w[j], 1 / s^2) }"
    fit = bugs(PRIORS + text, DATA | {"w": [0, 1, 0, 1, 1, 0]})
    a, b, s = columns(fit, "a", "b", "s")
    close(fit.expected({"g": [1, 2]}, "zero"), np.exp(a + b * [0, 1]))
    close(fit.contrast("w").draws, np.exp(a + s**2 / 2) * np.expm1(b))
    line = fit.plot.conditional_effects("w").lines[0]
    close(line.get_ydata(), np.median(np.exp(a + b * [0, 1]), axis=(0, 1)))
    plt.close("all")
    with pytest.raises(FullcondError, match="need `g`"):
        fit.expected({"N": 2}, "zero")


def test_contrasts_are_averages_over_the_rows(logistic):
    effects = logistic["u.g"][..., G - 1]
    a, b, c = (special.expit(log_odds(logistic, X, [k]) + effects) for k in range(3))
    found = logistic.contrast("f", pairwise=True)
    assert list(found.summary().index) == ["b - a", "c - a", "c - b"]
    close(found.draws, np.stack([b - a, c - a, c - b], axis=2).mean(axis=3))
    close(logistic.contrast("f", ["c", "a"], kind="ratio").draws[..., 0], a.mean(axis=2) / c.mean(axis=2))
    close(logistic.contrast("f", ["a", "b"], by="g").draws, (b - a).reshape(1, 20, 6, 10).mean(axis=3))
    at_two = special.expit(log_odds(logistic, 2, [0, 1]))
    close(logistic.contrast("f", ["a", "b"], at={"x": 2}, effects="zero").draws, np.diff(at_two))
    assert "per trial" in repr(found)
    assert fc.Table(found).markdown.startswith("| f | mean | sd | 2.5% | 97.5% | P(\\>0) |")
    close(logistic.contrast("f", kind="mean").draws, np.stack([a, b, c], axis=2).mean(axis=3))


def test_a_slope_is_the_average_derivative(logistic):
    p = special.expit(log_odds(logistic, X, np.arange(N) % 3) + logistic["u.g"][..., G - 1])
    slopes = p * (1 - p) * logistic["b.log.x"][..., None] / X
    close(logistic.contrast("x").draws[..., 0], slopes.mean(axis=2))
    close(logistic.contrast("x", by="f").draws, slopes.reshape(1, 20, 20, 3).mean(axis=2))
    close(logistic.contrast("x", data=ROWS[:10]).draws[..., 0], slopes[..., :10].mean(axis=2))
    saved = pickle.loads(pickle.dumps(logistic))
    close(saved.contrast("x").draws[..., 0], slopes.mean(axis=2))


def test_a_square_follows_its_column_and_a_mean_stays():
    text = "for (i in 1:N) { y[i] ~ dnorm(a * (X[i, 1] - mean(X[, 1])) + b * X[i, 2], 1) }"
    fit = bugs(PRIORS + text, DATA | {"X": np.column_stack([X, X**2])})
    a, b = columns(fit, "a", "b")
    close(fit.contrast("X[,1]", at={"X[,1]": [1, 3]}).draws, a + 2 * b * [1, 3])


def test_a_series_is_conditional_on_its_past():
    y = ROWS.y.to_numpy().copy()
    y[7] = np.nan
    fit = bugs(PRIORS + "for (t in 2:N) { y[t] ~ dnorm(a + p * y[t - 1] + b * x[t], 1) }", DATA | {"y": y})
    a, b, p = columns(fit, "a", "b", "p")
    close(fit.expected()[..., 1:], a + p * fit["y"][..., :-1] + b * X[1:])
    close(fit.contrast("x").draws, b)
    line = fit.plot.conditional_effects("x").lines[0]
    past = fit["y"][..., :-1].mean(axis=2, keepdims=True)
    close(line.get_ydata(), np.median(a + p * past + b * line.get_xdata(), axis=(0, 1)))
    plt.close("all")


@pytest.mark.parametrize("residual", ["y[t - 1] - m[t - 1]", "e[t - 1]"])
def test_autoregressive_errors_do_not_shrink_an_effect(residual):
    text = f"""for (t in 1:N) {{ m[t] <- a + b * x[t]; e[t] <- y[t] - m[t] }}; y[1] ~ dnorm(m[1], 1)
    for (t in 2:N) {{ y[t] ~ dnorm(m[t] + p * ({residual}), 1) }}"""
    fit = bugs(PRIORS + text, DATA | {"y": ROWS.y})
    close(fit.contrast("x").draws, fit["b"][..., None])
    close(fit.contrast("x", [2], kind="mean").draws, fit["a + 2 * b"][..., None])
    with pytest.raises(FullcondError, match="not linear"):
        bugs(PRIORS + text.replace("p * (", "p * abs("), DATA | {"y": ROWS.y}).contrast("x")


def test_a_standard_normal_prior_makes_no_varying_effect():
    text = "for (i in 1:N) { y[i] ~ dnegbin(s / (s + exp(u[g[i]])), s) } for (j in 1:J) { u[j] ~ dnorm(0, 1) }"
    with pytest.raises(FullcondError, match="unlike `u`"):
        bugs(PRIORS + text).expected(effects="zero")


@pytest.mark.parametrize("levels", [[0, 2, 5], ["low", "middle", "high"]])
def test_ordinal_predictions_are_the_levels(levels):
    table = ROWS.assign(grade=np.array(levels)[DATA["y"].clip(0, 2)])
    text = f"factor(grade, levels = c({', '.join(map(repr, levels))})) ~ x"
    fit = sampled(fc.Model.from_formula(text, table, "cumulative"))
    predicted, wanted = fit.predict()["grade"], fit.expected().mean(axis=(0, 1, 2))
    assert [(predicted == level).mean() for level in levels] == pytest.approx(wanted, abs=0.07)
    assert fit.predict_summary()[[f"P({level})" for level in levels]].mean().tolist() == pytest.approx(wanted, abs=0.07)


def test_a_matrix_of_responses():
    text = "for (i in 1:6) { u[i] ~ dnorm(a, 1 / s^2); for (j in 1:10) { Y[i, j] ~ dnorm(u[i] + b * t[j] * d[i], 1) } }"
    fit = bugs(PRIORS + text, {"Y": ROWS.y.to_numpy().reshape(6, 10), "t": np.arange(10), "d": [0, 1, 0, 1, 1, 1]})
    close(fit.expected()[..., 0], fit["u"])
    close(fit.contrast("t", by="d").draws, fit["b"][..., None] * [0, 1])


def test_r_squared_is_that_of_brms():
    fit = formula("y ~ x + (1 | g)")
    for effects, mu in (("fitted", fit["mu"]), ("zero", fit["mu"] - fit["u.g"][..., G - 1])):
        close(fit.r_squared(effects), mu.var(axis=2) / (mu.var(axis=2) + (ROWS.y.to_numpy() - mu).var(axis=2)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"column": "xx"}, "no column `xx`"),
        ({"column": "y"}, "not a predictor"),
        ({"column": "f", "levels": ["a", "d"]}, "no level `d`"),
        ({"column": "f", "levels": "a"}, "two or more"),
        ({"column": "f", "kind": "slope"}, "numeric column"),
        ({"column": "x", "kind": "ratio"}, "which values"),
        ({"column": "x", "levels": [1, "high"]}, "holds numbers"),
        ({"column": "x", "levels": [-1, 1]}, "log"),
        ({"column": "x", "at": {"h": 1}}, "not a predictor"),
        ({"column": "f", "at": {"f": "a"}}, "set by `at`"),
        ({"column": "g", "effects": "zero"}, "is the same"),
        ({"column": "x", "effects": "marginal"}, "population"),
        ({"column": "x", "response": "y"}, "not an observed node"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(logistic, arguments, words):
    with pytest.raises(FullcondError, match=words):
        logistic.contrast(**arguments)


def test_a_step_has_no_slope():
    fit = bugs(PRIORS + "for (i in 1:N) { y[i] ~ dnorm(a * x[i] + b * step(x[i] - 2), 1) }", DATA | {"x": X.round()})
    with pytest.raises(FullcondError, match="jumps"):
        fit.contrast("x")


def test_a_plot_shows_the_expected_values(logistic):
    for k, line in enumerate(logistic.plot.conditional_effects("x", by="f").lines):
        close(line.get_ydata(), np.median(special.expit(log_odds(logistic, line.get_xdata(), [k])), axis=(0, 1)))
    assert k == 2
    axes = logistic.plot.conditional_effects("f")
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["a", "b", "c"]
    close(axes.lines[0].get_ydata(), np.median(special.expit(log_odds(logistic, X.mean(), [0, 1, 2])), axis=(0, 1)))
    groups = logistic.plot.conditional_effects("g", at={"x": 2, "f": "b"}).lines[0].get_ydata()
    close(groups, np.median(special.expit(log_odds(logistic, 2, [1]) + logistic["u.g"]), axis=(0, 1)))
    plt.close("all")


def test_the_prior_is_plotted_without_a_fit():
    text = "model { b ~ dunif(9, 11); for (i in 1:10) { y[i] ~ dnorm(b * x[i], 1) } }"
    model = fc.Model.from_bugs(text, {"x": X[:10], "y": ROWS.y[:10]})
    line = model.plot.conditional_effects("x").lines[0]
    close(line.get_ydata(), 10 * line.get_xdata(), rtol=0.02)
    medians = model.plot.predictive().lines[0].get_xdata()
    close(medians.mean(keepdims=True), 10 * np.sort(X[:10])[4], rtol=0.06)
    assert model.plot.predictive(statistic=np.mean).get_title().endswith("1.00")
    plt.close("all")


def test_weights_count_as_rows_and_new_rows_need_none():
    fit = formula("count | weights(h) ~ x", family="poisson")
    a, b = columns(fit, "b.Intercept", "b.x")
    close(fit.contrast("x").draws[..., 0], np.average(b * np.exp(a + b * X), axis=2, weights=ROWS.h))
    close(fit.expected({"x": [2]}), np.exp(a + 2 * b))


def test_new_rows_need_no_standard_error():
    fit = formula("y | se(h) ~ x + (1 | g)")
    close(fit.expected({"x": [2]}, "zero"), fit["b.Intercept + 2 * b.x"][..., None])


def test_a_mean_that_does_not_exist_is_warned_of():
    text = "for (i in 1:N) { y[i] ~ dpois(exp(u[g[i]])) } for (j in 1:J) { u[j] ~ dt(a, 1 / s^2, 10) }"
    with pytest.warns(UserWarning, match="tails are heavy"):
        bugs(PRIORS + text).expected({"N": 1}, "population")


def test_many_effects_in_a_nonlinear_mean():
    text = "for (i in 1:N) { y[i] ~ dpois(sum(r[i, ])); for (k in 1:5) { r[i, k] <- exp(u[g[i], k]) } }"
    fit = bugs(PRIORS + text + "for (j in 1:J) { for (k in 1:5) { u[j, k] ~ dnorm(a, 4 / s^2) } }")
    a, s = columns(fit, "a", "s")
    close(fit.expected({"N": 1}, "population"), 5 * np.exp(a + s**2 / 8), rtol=5e-4)


def test_a_dirichlet_multinomial():
    text = "for (k in 1:3) { a[k] ~ dgamma(2, 1) }"
    text += "for (i in 1:2) { p[i, 1:3] ~ ddirch(a[]); Y[i, 1:3] ~ dmulti(p[i, ], 6) }"
    fit = bugs(text, {"Y": [[1, 2, 3], [4, 1, 1]]})
    close(fit.expected(), 6 * fit["p"])
    close(fit.expected(effects="population"), 6 * (fit["a"] / fit["a"].sum(axis=2, keepdims=True))[:, :, None])


def test_the_prior_is_plotted_without_data_unless_it_is_improper():
    text = "model { a ~ dunif(9, 11); for (i in 1:30) { y[i] ~ dnorm(a, 100) } }"
    close(fc.Model.from_bugs(text).plot.predictive().lines[0].get_xdata(), 10, rtol=0.11)
    assert fc.Model.from_bugs(text).plot.predictive(statistic=np.std).get_xlabel() == "std(y)"
    with pytest.raises(FullcondError, match="improper prior"):
        fc.Model.from_bugs(text.replace("dunif(9, 11)", "dflat()"), {"y": X[:30]}).plot.predictive()
    plt.close("all")
