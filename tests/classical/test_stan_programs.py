"""Whole Stan programs: their posteriors, and what is said about those that cannot be read."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fullcond as fc

SCORES = [91, 85, 72, 87, 71, 77, 88, 94, 84, 92]
NORMAL = """data {
  int<lower=1> n;
  array[n] real score;
}
parameters {
  real centre;
  real<lower=0> spread;
}
model {
  score ~ normal(centre, spread);
  %s
}
generated quantities {
  real next = normal_rng(centre, spread);
  array[n] real again = normal_rng(rep_vector(centre, n), spread);
  int above = centre + normal_rng(0, spread) > 100;
}"""
PRIORS = "centre ~ normal(75, 50); spread ~ inv_gamma(5, 150);"
DATA = {"n": 10, "score": SCORES}


def assert_mean(fit, name, wanted):
    row = fit.summary(name).iloc[0]
    assert row["ess_bulk"] > 500
    assert abs(row["mean"] - wanted) < 5 * row["mcse"], (name, row["mean"], wanted)


@pytest.mark.parametrize("has_priors", [True, False])
def test_a_normal_sample_agrees_with_integration_on_a_grid(has_priors):
    centre, spread = np.meshgrid(np.linspace(30, 140, 500), np.linspace(0.5, 120, 600))
    log_posterior = sum(stats.norm.logpdf(score, centre, spread) for score in SCORES)
    if has_priors:
        log_posterior += stats.norm.logpdf(centre, 75, 50) + stats.invgamma.logpdf(spread, 5, scale=150)
    weights = np.exp(log_posterior) / np.exp(log_posterior).sum()
    fit = fc.Model.from_stan(NORMAL % (PRIORS * has_priors), DATA).sample(4000, seed=1)
    for name, values in (("centre", centre), ("spread", spread), ("next", centre), ("again[10]", centre)):
        assert_mean(fit, name, (weights * values).sum())
    assert_mean(fit, "above", (weights * stats.norm.sf(100, centre, spread)).sum())
    assert list(fit.summary().index[:3]) == ["centre", "spread", "next"]


def test_the_centred_and_the_cholesky_forms_of_varying_slopes_agree():
    head = """
        data { int N, J; array[N] int g; vector[N] x, y; }
        parameters { vector[2] m; vector<lower=0>[2] s; %s }"""
    tail = "m ~ normal(0, 2); s ~ exponential(1); for (i in 1:N) y[i] ~ normal(b[g[i], 1] + b[g[i], 2] * x[i], 1); }"
    centred = head % "corr_matrix[2] R; array[J] vector[2] b;"
    centred += "model { R ~ lkj_corr(2); b ~ multi_normal(m, quad_form_diag(R, s));" + tail
    factored = head % "cholesky_factor_corr[2] L; matrix[2, J] z;"
    factored += "transformed parameters { matrix[J, 2] b = rep_matrix(m', J) + (diag_pre_multiply(s, L) * z)'; }"
    factored += "model { L ~ lkj_corr_cholesky(2); to_vector(z) ~ std_normal();" + tail
    factored += "generated quantities { matrix[2, 2] R = multiply_lower_tri_self_transpose(L); }"
    rng, g = np.random.default_rng(1), np.repeat(np.arange(8), 6)
    x, effect = rng.normal(size=48), rng.normal(size=8)
    data = {"N": 48, "J": 8, "g": g + 1, "x": x, "y": effect[g] * (1 + x) + rng.normal(size=48)}
    names = ["m", "s", "R[1,2]", "b[3,2]"]
    one, other = (fc.Model.from_stan(code, data).sample(2000, seed=1).summary(names) for code in (centred, factored))
    assert min(one["ess_bulk"].min(), other["ess_bulk"].min()) > 500
    assert ((one["mean"] - other["mean"]).abs() < 5 * np.hypot(one["mcse"], other["mcse"])).all()
    assert one.loc["R[1,2]", "mean"] > 0.2


def test_the_translation_is_bugs_that_reads_back_and_survives_pickling():
    model, state = fc.Model.from_stan(NORMAL % PRIORS, DATA), {"centre": 80, "spread": 9}
    assert "score[i] ~ dnorm(centre, pow(spread, -2))" in model.code
    assert fc.Model.from_bugs(str(model.code), DATA).log_density(state) == model.log_density(state)
    with pytest.raises(fc.InitError, match=r"line 11:(?s:.*)spread ~ inv_gamma"):
        pickle.loads(pickle.dumps(model)).sample(10, inits={"spread": -1.0})


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("vector[n] a = rep_vector(0, n); for (i in 1:n) a[i + 1] += 1;", "on the left must be from 1 to 10"),
        ("real a = 1; while (a > spread) a /= 2;", "only if the data fix its number of passes"),
        ("int k = 0; while (k >= 0) k += 1;", "limit of 20,000 passes"),
        ('if (n > 5) reject("too many");', "reaches this `reject`"),
        ("break;", "belongs in a loop"),
        ("return 1;", "belongs in a function"),
        ("normal_lpdf(centre | 0, 1);", "add it with `target \\+=`"),
        ("centre ~ von_mises(0, 1);", "Stan has the distribution `von_mises`, but it is not one that is read.\n"),
        ("real a = digamma(spread);", "Stan has the function `digamma`, but it is not one that is read.\n"),
        ("real a = ode_rk45(slope, centre)[1];", "solves differential equations"),
        ("real a = solve_newton(system, centre)[1];", "solves algebraic equations"),
        ("tuple(real, int) a;", "Stan's type `tuple`"),
        ("centre = 3;", "cannot be assigned here"),
        ("centre ~ norml(0, 1);", "Did you mean `normal`"),
        ("centre ~ normal(0);", "takes 2 parameter"),
        ("centre ~ normal(sprad, 1);", "Did you mean `spread`"),
        ("centre ~ normal(0, 1)", "`;` is missing"),
        ("centre ~ normal(0, -2) T[0, ] 3;", "`3` cannot come here"),
        ("centre ~ poisson(3);", "distribution of ints"),
        ("centre ~ normal(score[11], 1);", "from 1 to 10"),
        ("real a; centre ~ normal(a, 1);", "before it has been given a value"),
        ("vector[3] a = to_vector(score);", r"`vector\[3\]` and `vector\[10\]`"),
        ("vector[n] a = to_vector(score) * to_vector(score);", r"write `\.\*`"),
        ("real a = normal_rng(0, 1);", "belongs in generated quantities"),
        ("centre ~ normal(0, 5 - n);", "positive"),
        ("spread ~ gamma(2, 5 - n);", "must be positive"),
        ("real a[n]; for (i in 1:n) a[i] = score[i + 1]; centre ~ normal(sum(a), 1);", "score"),
    ],
)
def test_mistakes_are_reported_at_their_stan_line(statement, words):
    with pytest.raises(fc.FullcondError, match=words) as caught:
        fc.Model.from_stan(NORMAL % statement, DATA)
    assert (caught.value.place.line, caught.value.place.text.strip()) == (11, statement)


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        ({"score": SCORES}, 2, "`n` is declared here, but is not in the data"),
        ({"n": 9, "score": SCORES}, 3, r"`array\[9\] real`, but the data give 10 values"),
        ({"n": 0, "score": []}, 2, "`n` is 0, but that is past its lower bound, 1"),
        ({"n": 2.5, "score": SCORES}, 2, "declared as an int"),
        ({"n": 2, "score": [1, None]}, 3, r"`score\[2\]` is missing"),
        ({"n": 2, "score": ["a", "b"]}, 3, "holds text"),
    ],
)
def test_data_must_fit_their_declarations(data, line, words):
    with pytest.raises(fc.DataError, match=words) as caught:
        fc.Model.from_stan(NORMAL % PRIORS, data)
    assert caught.value.place.line == line


def test_faults_found_in_the_graph_point_at_the_stan_text():
    code = "data {\n int y[2];\n}\nparameters {\n real<lower=0> rate;\n}\nmodel {\n\n y ~ poisson(rate);\n}"
    with pytest.raises(fc.DataError, match=r"line 9:(?s:.*)y ~ poisson\(rate\);"):
        fc.Model.from_stan(code, {"y": [1, -1]})


PIECES = [
    "n",
    "score",
    "centre",
    "spread",
    "0",
    "1",
    "2.5",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    ",",
    ":",
    "'",
    "+",
    "*",
    "/",
    "~",
    "=",
    ";",
    "real",
    "int",
    "vector[n]",
    "a",
    "normal",
    "sum",
    "T[",
    "for",
    "in",
    "|",
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 400), st.integers(0, 8), st.lists(st.sampled_from(PIECES), max_size=3))
def test_a_damaged_program_never_gives_a_traceback(start, length, pieces):
    code = NORMAL % PRIORS
    try:
        model = fc.Model.from_stan(code[:start] + " ".join(pieces) + code[start + length :], DATA)
    except fc.FullcondError as error:
        assert error.place is None or error.place.line <= code.count("\n") + 1  # noqa: PT017
    else:
        assert "model {" in model.code
