"""What new data reach, against computations by hand from the draws. Bands are five standard errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fullcond as fc
from fullcond.results.new_data import on_new_data

RNG = np.random.default_rng(7)
TABLE = pd.DataFrame({"dose": RNG.uniform(1, 9, 24), "site": list("abcdef") * 4, "note": RNG.normal(size=24)})
TABLE["y"] = 5 + 0.5 * TABLE.dose + RNG.normal(size=24)
ROWS = {"dose": TABLE.dose.to_numpy(), "y": TABLE.y.to_numpy(), "N": 24}
PRIORS = "a ~ dnorm(0, 0.01)\n b ~ dnorm(0, 0.01)\n"


def fitted(body, data, draws=500, block=""):
    return fc.Model.from_bugs(f"{block} model {{ {PRIORS} {body} }}", data).sample(draws, seed=1, cores=1)


def line(fit, x):
    return fit["a"][..., None] + fit["b"][..., None] * np.asarray(x)


def assert_standard_normal(z):
    assert abs(z.mean()) < 5 / z.size**0.5
    assert abs(z.std() - 1) < 5 / (2 * z.size) ** 0.5


@pytest.fixture(scope="module")
def table_fit():
    body = """for (i in 1:N) { mu[i] <- a + b * dose[i] + u[site[i]]\n y[i] ~ dnorm(mu[i], 1)
      loglik[i] <- logdensity.norm(y[i], mu[i], 1) }
      for (j in 1:J) { u[j] ~ dnorm(0, 4) }"""
    return fitted(body, [TABLE, {"N": 24, "J": 6}], 50)


def test_a_table_may_have_columns_that_the_model_never_read(table_fit):
    for rows in (TABLE, TABLE[:5].assign(comment="new", when=pd.Timestamp(2020, 1, 1)), TABLE[:5].to_dict("list")):
        np.testing.assert_allclose(table_fit.predict(rows, names="mu")["mu"][..., :5], table_fit["mu"][..., :5])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"dose": [1], "site": ["a"], "weight": [3]}, "does not read `weight`"),
        (TABLE.assign(Dose=0), "`Dose`.*Did you mean `dose`"),
        (TABLE.assign(does=0), "`does`.*Did you mean `dose`"),
        (TABLE.assign(note=0), "does not read `note`"),
        (TABLE.assign(note=0, dose=1), "does not read `note`"),
        ({"dose": [1], "site": ["a"], "note": [3]}, "does not read `note`"),
        (TABLE.rename(columns={"site": "place"}), "`place`.*give `site` too"),
    ],
)
def test_a_name_that_would_change_nothing_is_refused(table_fit, data, words):
    with pytest.raises(fc.DataError, match=words):
        table_fit.predict(data)


def test_a_formula_refuses_a_change_to_a_column_that_it_does_not_read():
    fit = fc.Model.from_formula("y ~ squared", TABLE.assign(squared=TABLE.dose**2)).sample(20, seed=1, cores=1)
    with pytest.raises(fc.DataError, match="does not read `dose`"):
        fit.predict(TABLE.assign(squared=TABLE.dose**2, dose=0))


def test_a_covariate_measured_with_error_is_not_passed_over_as_a_response():
    body = "for (i in 1:N) { x[i] ~ dnorm(5, 0.1)\n dose[i] ~ dnorm(x[i], 1)\n y[i] ~ dnorm(a + b * x[i], 1) }"
    fit = fitted(body, ROWS, 20)
    for data in ({"dose": [1, 9]}, ROWS | {"dose": np.zeros(24)}):
        with pytest.raises(fc.DataError, match="`dose` bear on `y` only through what they tell about `x`"):
            fit.predict(data)


def test_a_change_that_bears_on_other_nodes_than_the_response_needs_their_names():
    fit = fitted("for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i], 1) }\n at <- a + b * x", ROWS | {"x": 1}, 20)
    with pytest.raises(fc.DataError, match="`x` would change nothing in the predictions of `y`"):
        fit.predict({"x": 3})
    np.testing.assert_allclose(fit.predict({"x": 3}, names="at")["at"], fit["a + 3 * b"])


@pytest.mark.parametrize("width", [1, 3])
def test_a_matrix_keeps_a_column_for_each_coefficient(width):
    body = "for (k in 1:K) { c[k] ~ dnorm(0, 1) }\n for (i in 1:N) { y[i] ~ dnorm(inprod(X[i, ], c[]), 1) }"
    fit = fitted(body, ROWS | {"K": 2, "X": TABLE[["dose", "note"]].to_numpy()}, 20)
    with pytest.raises(fc.DataError, match=f"`X` is for {width} element.* of `c`, but the fit has 2"):
        fit.predict({"X": np.ones((4, width))})


def test_a_change_to_a_prior_is_refused():
    fit = fitted("c ~ dnorm(m, 1)\n for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i] + c, 1) }", ROWS | {"m": 0}, 200)
    with pytest.raises(fc.DataError, match="`m` sets the prior of `c`"):
        fit.predict({"m": 3})
    assert_standard_normal(fit.predict({"m": 3}, new="c", names="c")["c"] - 3)


@pytest.mark.parametrize("prior", ["dunif(min(dose[]), max(dose[]))", "dunif(0, N)", "dnorm(dose[1], 1 / sd(dose[]))"])
def test_a_parameter_keeps_its_draws_though_its_prior_reads_the_rows(prior):
    fit = fitted(f"c ~ {prior}\n for (i in 1:N) {{ y[i] ~ dnorm(a + b * step(dose[i] - c), 1) }}", ROWS, 20)
    assert (fit.predict({"dose": [20]}, names="c")["c"] == fit["c"]).all()


@pytest.mark.parametrize(
    ("block", "term"),
    [
        ("data { m <- mean(dose)\n for (i in 1:N) { z[i] <- (dose[i] - m) / sd(dose) } }", "z[i]"),
        ("data { z <- (dose - sum(dose) / length(dose)) / sd(dose) }", "z[i]"),
        ("data { total <- sum(dose[1:N]) }", "(dose[i] - total / N) / sd(dose[])"),
    ],
)
def test_a_data_block_reads_the_new_columns_with_the_fitted_statistics(block, term):
    fit = fitted(f"for (i in 1:N) {{ mu[i] <- a + b * {term}\n y[i] ~ dnorm(mu[i], 1) }}", ROWS, 20, block)
    z = (12 - TABLE.dose.mean()) / TABLE.dose.std()
    np.testing.assert_allclose(fit.predict({"dose": [12]}, names="mu")["mu"], line(fit, [z]))


@pytest.mark.parametrize("centre", ["mean(u[])", "sum(u[1:J]) / J"])
def test_a_new_group_does_not_move_the_mean_of_the_effects(centre):
    body = f"""for (j in 1:J) {{ u[j] ~ dnorm(0, 1) }}
      for (i in 1:N) {{ mu[i] <- a + u[site[i]] - {centre}\n y[i] ~ dnorm(mu[i], 1) }}"""
    fit = fitted(body, [TABLE, {"N": 24, "J": 6}], 20)
    mu = fit.predict({"site": ["a", "z"], "J": 7}, names="mu")["mu"]
    np.testing.assert_allclose(mu[..., 0], fit["mu[1]"])


def test_a_mean_with_imputed_values_in_it_is_not_recomputed():
    body = "for (i in 1:N) { dose[i] ~ dnorm(5, 0.1)\n y[i] ~ dnorm(a + b * (dose[i] - mean(dose[])), 1) }"
    fit = fitted(body, ROWS | {"dose": np.r_[np.nan, ROWS["dose"][1:]]}, 20)
    with pytest.raises(fc.DataError, match="`mean` over all of `dose` would change"):
        fit.predict({"dose": np.zeros(24)})


def test_a_baseline_row_and_a_length_keep_their_fitted_values():
    fit = fitted("for (i in 1:N) { mu[i] <- a + b * (dose[i] - dose[1] + i / N)\n y[i] ~ dnorm(mu[i], 1) }", ROWS, 20)
    expected = line(fit, np.array([12, 13]) - TABLE.dose[0] + [1 / 24, 2 / 24])
    np.testing.assert_allclose(fit.predict({"dose": [12, 13]}, names="mu")["mu"], expected)


@pytest.mark.parametrize("in_block", [False, True])
def test_a_transformed_response_is_predicted_or_held_out(in_block):
    define = "for (i in 1:N) { z[i] <- log(y[i]) }"
    body = f"{define * (not in_block)}\n for (i in 1:N) {{ z[i] ~ dnorm(a + b * dose[i], 1)\n r[i] <- z[i] - a }}"
    fit = fitted(body, ROWS, block=f"data {{ {define} }}" * in_block)
    assert_standard_normal(fit.predict({"dose": [2, 30]})["z"] - line(fit, [2, 30]))
    residual = fit.predict({"dose": [2, 30], "y": [1, 9]}, names="r")["r"]
    np.testing.assert_allclose(residual, np.log([1, 9]) - fit["a"][..., None])


def test_stan_reads_new_columns_in_transformed_data_and_held_out_responses_in_generated_quantities():
    code = """data { int N; vector[N] dose; vector[N] y; }
      transformed data { vector[N] z = (dose - mean(dose)) / sd(dose); }
      parameters { real a; real b; }
      model { y ~ normal(a + b * z, 2); }
      generated quantities { vector[N] log_lik; real slope = b / sd(dose);
        for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | a + b * z[n], 2); }"""
    fit, rows = fc.Model.from_stan(code, ROWS).sample(500, seed=1, cores=1), TABLE[:3].assign(dose=[0, 4, 20])
    found, mu = (
        fit.predict(rows, names=["y", "log_lik", "slope"]),
        line(fit, (rows.dose - TABLE.dose.mean()) / TABLE.dose.std()),
    )
    np.testing.assert_allclose(found["log_lik"], stats.norm.logpdf(rows.y, mu, 2))
    np.testing.assert_allclose(found["slope"], fit["slope"])
    assert_standard_normal((found["y"] - mu) / 2)


def test_a_held_out_response_stands_for_itself(table_fit):
    rows = TABLE[:4].assign(y=[1.0, 2.0, 3.0, 4.0])
    found = table_fit.predict(rows, names=["mu", "loglik", "y - mu", "y"])
    np.testing.assert_allclose(found["loglik"], stats.norm.logpdf(rows.y, found["mu"]))
    np.testing.assert_allclose(found["y - mu"], rows.y.to_numpy() - found["mu"])
    assert_standard_normal(found["y"] - found["mu"])
    with pytest.raises(fc.FullcondError, match="would be the data"):
        table_fit.predict(rows, names="y > 3")
    found = table_fit.predict(rows.drop(columns="y"), names=["y", "y > 6"])
    assert (found["y > 6"] == (found["y"] > 6)).all()


def test_a_formulas_held_out_response_is_transformed_as_the_fitted_one_was():
    fit = fc.Model.from_formula("log(y) ~ dose", TABLE).sample(20, seed=1, cores=1)
    found = fit.predict(TABLE[:3], names=["mu", "log.y - mu"])
    np.testing.assert_allclose(found["log.y - mu"], np.log(TABLE.y[:3]).to_numpy() - found["mu"])


def test_a_placeholder_for_the_response_is_not_checked():
    fit = fitted("for (i in 1:N) { mu[i] <- a + b * dose[i]\n y[i] ~ dlnorm(mu[i], 1) }", ROWS, 20)
    assert (fit.predict({"dose": [1, 2], "y": [-1, -1]}, names=["y", "mu"])["y"] > 0).all()


def test_a_changed_covariate_redraws_only_the_rows_own_nodes_that_read_it():
    fit = fitted(
        "for (i in 1:N) { e[i] ~ dnorm(a + b * dose[i] + w[i], 1)\n y[i] ~ dnorm(e[i], 9) }", ROWS | {"w": np.zeros(24)}
    )
    dose = np.r_[50, 60, ROWS["dose"][2:]]
    found = fit.predict({"dose": dose}, names=["e", "y"])
    assert_standard_normal(found["e"][..., :2] - line(fit, [50, 60]))
    assert (found["e"][..., 2:] == fit["e"][..., 2:]).all()
    assert_standard_normal(3 * (found["y"] - found["e"]))


def test_a_group_level_covariate_reaches_its_own_group_and_is_centred_as_in_the_fit():
    body = """for (i in 1:N) { y[i] ~ dnorm(u[site[i]], 1) }
      for (j in 1:J) { u[j] ~ dnorm(a + b * (w[j] - mean(w[])), 1) }"""
    fit = fitted(body, [TABLE, {"N": 24, "J": 6, "w": np.arange(6)}])
    u = fit.predict({"w": [0, 1, 2, 3, 4, 40, 50], "site": ["f", "g"]}, names="u")["u"]
    assert (u[..., :5] == fit["u"][..., :5]).all()
    assert_standard_normal(u[..., 5:] - line(fit, [37.5, 47.5]))
    with pytest.raises(fc.DataError, match="7 groups, not 6, so they need `w`"):
        fit.predict({"site": ["g"], "J": 7})


def test_a_path_is_redrawn_from_its_first_change():
    body = "s[1] ~ dnorm(a, 1)\n for (t in 2:N) { s[t] ~ dnorm(s[t - 1] + b * dose[t], 1) }"
    fit = fitted(body + "\n for (t in 1:N) { y[t] ~ dnorm(s[t], 1) }", ROWS)
    dose = np.where(np.arange(24) == 20, 300, ROWS["dose"])
    s = fit.predict({"dose": dose}, names="s")["s"]
    assert (s[..., :20] == fit["s"][..., :20]).all()
    assert_standard_normal(np.diff(s)[..., 19:] - fit["b"][..., None] * dose[20:])


def test_a_mediator_follows_a_changed_cause_unless_it_is_given():
    body = "for (i in 1:N) { m[i] ~ dnorm(b * dose[i], 1)\n y[i] ~ dnorm(a + m[i], 1) }"
    fit, dose = fitted(body, ROWS | {"m": ROWS["dose"] + 1}), np.r_[100, ROWS["dose"][1:]]
    y = fit.predict({"dose": dose})["y"]
    assert_standard_normal((y[..., :1] - line(fit, [100])) / 2**0.5)
    assert_standard_normal(y[..., 1:] - fit["a"][..., None] - (ROWS["dose"][1:] + 1))
    assert_standard_normal(fit.predict({"dose": dose, "m": np.zeros(24)})["y"] - fit["a"][..., None])


def test_a_label_follows_its_covariate_and_is_new_for_held_out_rows():
    body = "for (i in 1:N) { z[i] ~ dbern(step(dose[i]) / 2)\n y[i] ~ dnorm(a + b * z[i], 1) }"
    fit = fitted(body, ROWS, 20)
    assert not fit.predict(TABLE.assign(dose=-1), names="z")["z"].any()
    for y, expected in ((ROWS["y"], np.arange(24)), (ROWS["y"][::-1], -1)):
        [numbers] = (
            n for f, n in on_new_data(fit.model.spec, {"y": y}, observed=True).fitted.items() if f.variable.name == "z"
        )
        assert (numbers == expected).all()


def test_the_effect_of_a_row_of_a_matrix_is_new_for_new_responses():
    body = "for (i in 1:N) { u[i] ~ dnorm(a, 1)\n for (j in 1:T) { Y[i, j] ~ dnorm(u[i] + b * x[j], 1) } }"
    fit = fitted(body, {"N": 2, "T": 3, "x": [1, 2, 3], "Y": [[1, 2, 3], [5, 6, 8]]})
    assert_standard_normal(fit.predict({"Y": [[0, 0, 0]]}, names="u")["u"] - fit["a"][..., None])
    later = fit.predict({"x": [10, 20]})["Y"]
    assert_standard_normal(later - fit["u"][..., None] - fit["b"][..., None, None] * [10, 20])


def test_a_group_defined_in_the_rows_loop_keeps_its_draws():
    body = "for (i in 1:N) { u[site[i]] ~ dnorm(a, 1)\n y[i] ~ dnorm(u[site[i]] + b, 1) }"
    fit = fitted(body, [TABLE[:6], {"N": 6}])
    u = fit.predict({"site": ["c", "z"]}, names=["u[3]", "u[7]"])
    assert (u["u[3]"] == fit["u[3]"]).all()
    assert_standard_normal(u["u[7]"] - fit["a"])


def test_a_series_goes_on_from_its_data_if_only_its_length_is_given():
    fit = fitted("for (t in 2:N) { y[t] ~ dnorm(a + b * y[t - 1], 1) }", {"y": ROWS["y"], "N": 24})
    y = fit.predict({"N": 25})["y"]
    assert_standard_normal(y[..., 1:] - line(fit, ROWS["y"]))


@pytest.mark.parametrize("form", ["\n beyond[i] ~ dinterval(y[i], limit[i])", "C(limit[i], )", "I(limit[i], )"])
def test_censored_responses_are_predicted_uncensored(form):
    beyond = ROWS["y"] > 8
    data = ROWS | {"y": np.where(beyond, np.nan, ROWS["y"]), "limit": np.where(beyond | ("dint" in form), 8, 0)}
    fit = fitted(f"for (i in 1:N) {{ y[i] ~ dnorm(a + b * dose[i], 1) {form} }}", data | {"beyond": beyond})
    for new in (None, data, {"dose": [0, 30]}, {"dose": ROWS["dose"] - 9}):
        assert_standard_normal(fit.predict(new)["y"] - line(fit, (new or ROWS)["dose"]))
    assert np.abs(fit.predict_summary()["mean"] - line(fit, ROWS["dose"]).mean(axis=(0, 1))).max() < 5 / 2000**0.5


def test_a_response_that_is_only_ever_censored_is_predicted():
    fit = fitted("for (i in 1:N) { t[i] ~ dnorm(a + b * dose[i], 1) C(y[i] - 1, y[i] + 1) }", ROWS)
    assert_standard_normal(fit.predict()["t"] - line(fit, ROWS["dose"]))
    assert_standard_normal(fit.predict({"dose": [30]})["t"] - line(fit, [30]))


def test_a_new_group_meets_the_constraint_on_the_fitted_ones():
    body = "for (j in 1:J) { u[j] ~ dnorm(b, 0.01) I(0, ) }\n for (i in 1:N) { y[i] ~ dnorm(a + u[site[i]], 1) }"
    fit = fitted(body, [TABLE, {"N": 24, "J": 6}], 50)
    assert (fit.predict({"site": ["z"], "J": 7}, names="u")["u"] > 0).all()


def test_a_partly_observed_vector_is_replicated_whole():
    data = {"Y": [[1, 2], [3, None], [2, 2]], "P": np.eye(2)}
    fit = fitted("m[1] <- a\n m[2] <- b\n for (i in 1:3) { Y[i, 1:2] ~ dmnorm(m[], P[, ]) }", data)
    assert_standard_normal(fit.predict()["Y"][:, :, 1] - fit["m"])


def test_longer_data_for_a_loop_with_a_fixed_end_are_refused():
    body = "for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i], 1) }\n for (k in 1:2) { fit[k] <- a + b * grid[k] }"
    with pytest.raises(fc.DataError, match="loop over `grid` has a fixed end"):
        fitted(body, ROWS | {"grid": [1, 2]}, 20).predict({"grid": [1, 2, 3]}, names="fit")


def test_an_edited_formula_model_predicts_from_the_original_columns(tmp_path):
    model = fc.Model.from_formula("y ~ scale(dose) + (1 | site)", TABLE)
    edited = fc.Model.from_bugs(
        model.code.replace("mu[i] <- ", "mu[i] <- extra[i] + "), [model.data, {"extra": TABLE.note}]
    )
    fit = edited.sample(20, seed=1, cores=1)
    fit.save(tmp_path / "fit")
    expected = fit["3 + b.Intercept + u.site[2]"] + fit["b.scale.dose"] * (20 - TABLE.dose.mean()) / TABLE.dose.std()
    for same in (fit, fc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        found = same.predict({"dose": [20], "site": ["b"], "extra": [3]}, names="mu")["mu"]
        np.testing.assert_allclose(found[..., 0], expected)
        assert same.model.spec.regression is None


def test_one_column_of_a_formula_can_be_changed_alone():
    fit = fc.Model.from_formula("y ~ dose + I(dose^2) + (1 | site)", TABLE).sample(20, seed=1, cores=1)
    alone, whole = (fit.predict(data, names="mu")["mu"] for data in ({"dose": np.ones(24)}, TABLE.assign(dose=1)))
    np.testing.assert_array_equal(alone, whole)
    with pytest.raises(fc.DataError, match="does not read `doze`"):
        fit.predict({"dose": [1], "site": ["a"], "doze": [2]})


@pytest.mark.parametrize(
    ("observation", "size"), [("dbin(p[i], n[i])", 1000), ("dpois(p[i] * n[i])", 10**4), ("dnorm(p[i] * 10, n[i])", 50)]
)
def test_other_trials_exposures_or_precisions_are_for_the_same_rows(observation, size):
    fit = fitted(
        f"for (i in 1:N) {{ y[i] ~ {observation}\n p[i] ~ dbeta(1, 1) }}", {"y": [1, 9], "n": [10, 10], "N": 2}, 20
    )
    assert (fit.predict({"n": [size, size]}, names="p")["p"] == fit["p"]).all()
    assert (fit.predict({"n": [size]}, names="p")["p"] != fit["p"][..., :1]).all()


@pytest.mark.parametrize("term", ["b * dose[i]", "pow(dose[i], b)", "step(dose[i] - a) * b", "c[z[i] + 1] * dose[i]"])
def test_as_many_rows_with_other_covariates_are_new_unless_few_differ(term):
    body = f"""for (i in 1:N) {{ y[i] ~ dnorm({term} + e[i], 1)\n e[i] ~ dnorm(0, 1)\n z[i] ~ dbern(0.5) }}
      for (k in 1:2) {{ c[k] ~ dnorm(0, 1) }}"""
    fit = fitted(body, ROWS, 50)
    assert_standard_normal(fit.predict({"dose": ROWS["dose"] + 1}, names="e")["e"])
    assert (fit.predict({"dose": np.r_[3, ROWS["dose"][1:]]}, names="e")["e"] == fit["e"]).all()


def test_fewer_rows_with_no_covariates_are_new():
    fit = fitted("for (i in 1:N) { y[i] ~ dnorm(e[i], 1)\n e[i] ~ dnorm(0, 1) }", ROWS)
    assert_standard_normal(fit.predict({"N": 3}, names="e")["e"])


@pytest.mark.parametrize("step", ["s[t] ~ dnorm(s[t - 1], 1)", "s[t] <- s[t - 1] + e[t]\n e[t] ~ dnorm(0, 1)"])
def test_a_path_is_kept_under_other_covariates_and_is_not_started_again(step):
    body = f"s[1] <- a\n for (t in 2:N) {{ {step} }}\n for (t in 1:N) {{ y[t] ~ dnorm(s[t] + b * dose[t], 1) }}"
    fit = fitted(body, ROWS, 20)
    for length in (24, 26):
        np.testing.assert_allclose(fit.predict({"dose": np.zeros(length)}, names="s")["s"][..., :24], fit["s"])
    with pytest.raises(fc.DataError, match="series of 24, but the new data are for 2"):
        fit.predict({"dose": [1, 2]})


def test_a_running_total_that_only_reports_makes_no_series():
    body = "total[1] <- 0\n for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i], 1)\n total[i + 1] <- total[i] + y[i] }"
    fit = fitted(body, ROWS)
    assert_standard_normal(fit.predict({"dose": [0, 20]})["y"] - line(fit, [0, 20]))


def test_an_autoregression_in_stan_is_forecast():
    code = (
        "data { int N; vector[N] y; } parameters { real a; real b; } model { y[2:N] ~ normal(a + b * y[1:N - 1], 1); }"
    )
    fit = fc.Model.from_stan(code, ROWS).sample(500, seed=1, cores=1)
    assert_standard_normal(fit.predict({"N": 25})["y"][..., 1:] - line(fit, ROWS["y"]))


def test_the_length_of_the_response_does_not_need_its_values():
    body, data = "for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i], 1) }", {"dose": ROWS["dose"], "y": ROWS["y"]}
    fit = fitted(body, data, block="data { N <- length(y) }")
    assert_standard_normal(fit.predict({"dose": [0, 20]})["y"] - line(fit, [0, 20]))


def test_only_the_columns_behind_the_results_are_needed():
    body = "for (i in 1:N) { mu[i] <- a + b * dose[i]\n y[i] ~ dnorm(mu[i] + w[i], 1) }"
    fit = fitted(body, ROWS | {"w": np.zeros(24)}, 20)
    np.testing.assert_allclose(fit.predict({"dose": [0, 20]}, names="mu")["mu"], line(fit, [0, 20]))
    for names in (None, "y", "y[1]", "(y)", "mean(y[])"):
        with pytest.raises(fc.DataError, match="need `w` too"):
            fit.predict({"dose": [0, 20]}, names=names)


def test_a_censoring_indicator_is_replicated_with_its_response():
    beyond = ROWS["y"] > 8
    body = "for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i], 1)\n beyond[i] ~ dinterval(y[i], 8) }"
    fit = fitted(body, ROWS | {"y": np.where(beyond, np.nan, ROWS["y"]), "beyond": beyond})
    found = fit.predict(names=["y", "beyond"])
    assert (found["beyond"] == (found["y"] > 8)).all()
    assert_standard_normal(found["y"] - line(fit, ROWS["dose"]))


def test_spare_columns_with_names_like_those_that_are_read_are_passed_over():
    table = TABLE.assign(dosed=TABLE.dose + 1, ddose=TABLE.dose - 1)
    fit = fc.Model.from_formula("y ~ dose", table).sample(20, seed=1, cores=1)
    for same in (fit, pickle.loads(pickle.dumps(fit))):
        for rows in (table, table.to_dict("list"), table.assign(dosec=table.dose - 5)):
            np.testing.assert_allclose(same.predict(rows, names="mu")["mu"], fit["mu"])
        with pytest.raises(fc.DataError, match="Did you mean `dose`"):
            same.predict(table.assign(does=0))


def test_a_column_whose_term_is_not_in_the_model_cannot_be_changed_in_silence():
    model = fc.Model.from_formula("y ~ dose + note", TABLE)
    edited = fc.Model.from_bugs(model.code.replace(" + b.note * note[i]", ""), model.data)
    twice = TABLE.assign(note=2 * TABLE.dose)
    for each, table in ((edited, TABLE), (fc.Model.from_formula("y ~ dose + note", twice), twice)):
        fit = each.sample(20, seed=1, cores=1)
        with pytest.raises(fc.DataError, match="does not read `note`"):
            fit.predict(table.assign(note=0))
        # A saved formula has its table. An edited model has lost the column, so it can only warn.
        check, kind = (pytest.warns, UserWarning) if each is edited else (pytest.raises, fc.DataError)
        with check(kind, match="does not read `note`"):
            pickle.loads(pickle.dumps(fit)).predict(table.assign(note=0))


def test_the_arrays_that_a_formula_made_may_be_given_beside_its_plain_columns():
    fit = fc.Model.from_formula("y ~ log(dose) + note", TABLE).sample(20, seed=1, cores=1)
    made, plain = (fit.predict({"note": [1]} | dose, names="mu")["mu"] for dose in ({"log.dose": [0]}, {"dose": [1]}))
    np.testing.assert_array_equal(made, plain)


def test_a_pickled_model_has_no_columns_that_it_does_not_read():
    assert b"private" not in pickle.dumps(fc.Model.from_formula("y ~ dose", TABLE.assign(remark="private")))


def test_a_saved_fit_takes_its_own_data_with_the_elements_that_it_never_read():
    data = ROWS | {"m": [0, 5, 7]}
    fit = fitted("c ~ dnorm(m[1], 1)\n for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i] + c, 1) }", data, 20)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(data)["y"], fit.predict(data)["y"])


@pytest.mark.parametrize("responses", [20, 24])
@pytest.mark.parametrize("length", [2, 30])
def test_a_length_that_left_rows_out_of_the_fit_counts_all_the_new_ones(responses, length):
    data = ROWS | {"y": ROWS["y"][:responses], "N": 20}
    fit, dose = fitted("for (i in 1:N) { y[i] ~ dnorm(a + b * dose[i], 1) }", data), np.arange(length)
    assert_standard_normal(fit.predict({"dose": dose})["y"] - line(fit, dose))
