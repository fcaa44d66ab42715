"""A Stan program's translation must have the density that Stan gives it. The oracles are scipy and numpy."""

import numpy as np
import pytest
from scipy import linalg, special, stats

import fullcond as fc

S = np.array([[2.0, 0.6], [0.6, 1.0]])
ROOT, MEAN, P = np.linalg.cholesky(S), np.array([0.5, -1.0]), np.array([0.2, 0.3, 0.5])
X = np.array([[1.5, 0.2], [0.2, 0.9]])
CONSTANTS = {"S": S, "L": ROOT, "m": MEAN, "p": P}
DECLARED = "matrix[2, 2] S; matrix[2, 2] L; vector[2] m; vector[3] p;"

DISTRIBUTIONS = [
    ("real", 0.7, "normal(1, 3)", stats.norm(1, 3).logpdf),
    ("real", 0.7, "std_normal()", stats.norm().logpdf),
    ("real", 0.7, "student_t(4, 1, 3)", stats.t(4, 1, 3).logpdf),
    ("real", 0.7, "cauchy(1, 3)", stats.cauchy(1, 3).logpdf),
    ("real", 0.7, "logistic(1, 1 + 2)", stats.logistic(1, 3).logpdf),
    ("real", 0.7, "double_exponential(1, 6.0 / 2)", stats.laplace(1, 3).logpdf),
    ("real", 0.7, "uniform(-1, 3)", stats.uniform(-1, 4).logpdf),
    ("real", 0.7, "beta(2, 3)", stats.beta(2, 3).logpdf),
    ("real", 0.7, "beta_proportion(0.1 + 0.3, 5)", stats.beta(2, 3).logpdf),
    ("real", 0.7, "pareto(0.5, 3)", stats.pareto(3, scale=0.5).logpdf),
    ("real", 0.7, "lognormal(1, 3)", stats.lognorm(3, scale=np.e).logpdf),
    ("real", 0.7, "exponential(3)", stats.expon(scale=1 / 3).logpdf),
    ("real", 0.7, "gamma(2, 3)", stats.gamma(2, scale=1 / 3).logpdf),
    ("real", 0.7, "inv_gamma(2, 3)", stats.invgamma(2, scale=3).logpdf),
    ("real", 0.7, "chi_square(3)", stats.chi2(3).logpdf),
    ("real", 0.7, "inv_chi_square(3)", stats.invgamma(1.5, scale=0.5).logpdf),
    ("real", 0.7, "scaled_inv_chi_square(3, 2)", stats.invgamma(1.5, scale=6).logpdf),
    ("real", 0.7, "weibull(1 + 1, 3)", stats.weibull_min(2, scale=3).logpdf),
    ("int", 1, "bernoulli(0.3)", stats.bernoulli(0.3).logpmf),
    ("int", 1, "bernoulli_logit(0.3)", stats.bernoulli(special.expit(0.3)).logpmf),
    ("int", 2, "binomial(7, 0.3)", stats.binom(7, 0.3).logpmf),
    ("int", 2, "binomial_logit(7, 0.3)", stats.binom(7, special.expit(0.3)).logpmf),
    ("int", 2, "beta_binomial(7, 2, 3)", stats.betabinom(7, 2, 3).logpmf),
    ("int", 2, "poisson(3)", stats.poisson(3).logpmf),
    ("int", 2, "poisson_log(0.3)", stats.poisson(np.exp(0.3)).logpmf),
    ("int", 2, "neg_binomial(4, 3)", stats.nbinom(4, 3 / 4).logpmf),
    ("int", 2, "neg_binomial_2(4, 3)", stats.nbinom(3, 3 / 7).logpmf),
    ("int", 2, "neg_binomial_2_log(1, 3)", stats.nbinom(3, 3 / (3 + np.e)).logpmf),
    ("int", 2, "categorical(p)", lambda k: np.log(P[k - 1])),
    ("int", 2, "categorical_logit(p)", lambda k: special.log_softmax(P)[k - 1]),
    ("int", 2, "ordered_logistic(0.1 + 1, p)", lambda k: np.log(special.expit(0.9) - special.expit(0.8))),
    ("array[3] int", [1, 0, 4], "multinomial(p)", stats.multinomial(5, P).logpmf),
    ("simplex[3]", [0.1, 0.2, 0.7], "dirichlet(10 * p)", stats.dirichlet(10 * P).logpdf),
    ("vector[2]", [1, 2], "multi_normal(m, S)", stats.multivariate_normal(MEAN, S).logpdf),
    ("vector[2]", [1, 2], "multi_normal_prec(m, inverse(S))", stats.multivariate_normal(MEAN, S).logpdf),
    ("vector[2]", [1, 2], "multi_normal_cholesky(m, L)", stats.multivariate_normal(MEAN, S).logpdf),
    ("vector[2]", [1, 2], "multi_student_t(4, m, S)", stats.multivariate_t(MEAN, S, df=4).logpdf),
    ("cov_matrix[2]", X, "wishart(4, S)", stats.wishart(4, S).logpdf),
    ("cov_matrix[2]", X, "inv_wishart(4, S)", stats.invwishart(4, S).logpdf),
    ("corr_matrix[2]", [[1, 0.4], [0.4, 1]], "lkj_corr(3)", lambda r: stats.beta(3, 3, -1, 2).logpdf(r[0][1])),
]


@pytest.mark.parametrize(("type_", "y", "distribution", "oracle"), DISTRIBUTIONS, ids=[row[2] for row in DISTRIBUTIONS])
def test_distributions_have_stans_parameters(type_, y, distribution, oracle):
    name, arguments = distribution.split("(", 1)
    density = f"{name}_lp{'m' if 'int' in type_ else 'd'}f(y {'| ' * (arguments != ')')}{arguments}"
    code = f"data {{ {DECLARED} {type_} y; }} model {{ y ~ {distribution}; }}"
    model = fc.Model.from_stan(code, CONSTANTS | {"y": y})
    assert model.log_density({}) == pytest.approx(oracle(y))
    computed = f"data {{ {DECLARED} {type_} y; }} generated quantities {{ real d = {density}; }}"
    assert fc.Model.from_stan(computed, CONSTANTS | {"y": y}).simulate()["d"] == pytest.approx(oracle(y))


A, V, W = np.array([[1.0, 2, 3], [4, 6, 5]]), np.array([0.5, -1.5, 2.5]), np.array([2.0, 3.0])
EXPRESSIONS = [
    ("real", "7 / 2", 3),
    ("real", "-7 / 2", -3),
    ("real", "7.0 / 2", 3.5),
    ("real", "-7 % 4", -3),
    ("real", "-2^2 + 2^3^2 + 2^-1", 508.5),
    ("real", "1 - (2 - 3) - -4 * (5 + 6) / (2.0 * 4)", 7.5),
    ("real", "12.0 / (6.0 / 2) * (1 / 4.0)", 1),
    ("real", "v[1] < -1 || !(v[2] > 0) ? 10 : 20", 10),
    ("real", "(1 < 2) + (3 == 3) * 2", 3),
    ("real", "v' * v + w' * A * v", V @ V + W @ A @ V),
    ("real", "variance(v) + log_sum_exp(v) + dot_self(w)", V.var(ddof=1) + special.logsumexp(V) + 13),
    ("real", "sum(A) + mean(A[2]) + max(A[, 2]) + min(1, 2) + rows(A) + cols(A) + size(g) + num_elements(A)", 48),
    ("real", "A[2][3] + A'[3, 1]", 8),
    ("vector[3]", "round(v)", [1, -2, 3]),
    ("vector[3]", "inv_logit(v) .* v ./ (v + 1) - log1p_exp(-v)", special.expit(V) * V / (V + 1) - np.logaddexp(0, -V)),
    ("vector[3]", "softmax(2 * v)", special.softmax(2 * V)),
    ("vector[3]", "cumulative_sum(v)", V.cumsum()),
    ("vector[3]", "A' * (w + 1)", A.T @ (W + 1)),
    ("vector[4]", "v[g]", V[[2, 0, 0, 1]]),
    ("vector[2]", "v[2:] - v[:2] + tail(v, 2) .* head(v, 2) + segment(v, 2, 2)", np.diff(V) + V[1:] * V[:2] + V[1:]),
    ("vector[2]", "A[:, 2:3] * v[2:3]", A[:, 1:] @ V[1:]),
    ("vector[2]", "rows_dot_product(A, A + 1)", (A * (A + 1)).sum(axis=1)),
    ("vector[6]", "to_vector(A)", A.T.ravel()),
    ("vector[6]", "append_row(append_row(v, 9), w)", [*V, 9, *W]),
    ("row_vector[2]", "[1, v[2]] * [[1, 2], [3, 4]]", [-3.5, -4]),
    ("array[2] real", "{w[2], 1}", [3, 1]),
    ("matrix[2, 4]", "append_col(rep_vector(1, 2), A)", np.column_stack([[1, 1], A])),
    ("matrix[2, 3]", "w * v' + rep_matrix(w, 3) + rep_matrix(v', 2)", np.outer(W, V) + W[:, None] + V),
    ("matrix[3, 2]", "diag_pre_multiply(w, A)'", (W[:, None] * A).T),
    ("matrix[2, 2]", "quad_form_diag(A[, 1:2], w) + diag_matrix(w)", A[:, :2] * np.outer(W, W) + np.diag(W)),
    ("matrix[2, 2]", "inverse(A[, 1:2])", np.linalg.inv(A[:, :2])),
    ("matrix[2, 2]", "cholesky_decompose(A * A')", np.linalg.cholesky(A @ A.T)),
    ("matrix[3, 3]", "crossprod(A)", A.T @ A),
    ("matrix[2, 2]", "multiply_lower_tri_self_transpose(A)", np.tril(A) @ np.tril(A).T),
    ("vector[3]", "tgamma(v)", special.gamma(V)),
    ("vector[3]", "tgamma(v - 2) + lgamma(v)", special.gamma(V - 2) + special.gammaln(V)),
    ("real", "sd(v[1:1]) + variance(v[2:2])", 0),
    ("vector[2]", "diagonal(A') + diagonal(A)", [2, 12]),
    ("real", "size(v[3:1]) + rows(A[3:1])", 0),
    ("real", "log1p_exp(800) - log_inv_logit(-900)", 1700),
    ("real", "ordered_logistic_lpmf(3 | -50, w)", -53),
    ("real", "ordered_logistic_lpmf(2 | -50, w)", -52 + np.log(1 - np.exp(-1))),
    ("real", "normal_lpdf(v[3:2] | 0, 1)", 0),
    ("real", "log(log1p_exp(-50))", -50),
    ("real", "ceil(log2(2^29))", 29),
    ("real", "fmin(sqrt(v[2]), 4) + fmax(3, log(v[2])) + step(sqrt(v[2]))", 8),
    ("real", "!1e-20 + !0 + 7 ./ 2", 4),
]


@pytest.mark.parametrize(("type_", "expression", "wanted"), EXPRESSIONS, ids=[row[1] for row in EXPRESSIONS])
def test_expressions_have_stans_values(type_, expression, wanted):
    code = "data { matrix[2, 3] A; vector[3] v; vector[2] w; int g[4]; } generated quantities { %s x = %s; }"
    model = fc.Model.from_stan(code % (type_, expression), {"A": A, "v": V, "w": W, "g": [3, 1, 1, 2]})
    np.testing.assert_allclose(model.simulate()["x"], wanted)


def test_an_ill_conditioned_matrix_is_inverted_accurately_or_refused():
    code = "data { matrix[7, 7] H; } generated quantities { matrix[7, 7] x = inverse(2 * H); }"
    found = fc.Model.from_stan(code, {"H": linalg.hilbert(7)}).simulate()["x"]
    np.testing.assert_allclose(found, linalg.invhilbert(7) / 2, rtol=1e-6)
    with pytest.raises(fc.DataError, match="singular"):
        fc.Model.from_stan(code, {"H": linalg.hilbert(7)[::-1]})


def test_functions_of_parameters_have_stans_values_at_their_edges():
    code = """
        parameters { real a; } model { a ~ normal(0, 1); }
        generated quantities { real g = tgamma(a); real m = fmax(sqrt(a), 0.5); real s = step(log(a)); }"""
    fit = fc.Model.from_stan(code).sample(50, seed=1, cores=1)
    a = fit["a"]
    np.testing.assert_allclose(fit["g"], special.gamma(a))
    np.testing.assert_allclose(fit["m"], np.sqrt(np.maximum(a, 0.25)))
    np.testing.assert_array_equal(fit["s"], (a < 0) | (a >= 1))


def change(model, first, second):
    return model.log_density(first) - model.log_density(second)


def test_a_declared_bound_confines_without_renormalising_and_a_truncation_renormalises():
    code = "parameters { real mu; real<lower=0> x; } model { mu ~ normal(0, 1); x ~ normal(mu, 2) %s; }"
    states = {"mu": -1, "x": 1}, {"mu": 2, "x": 1}
    plain = [stats.norm.logpdf(state["mu"]) + stats.norm.logpdf(1, state["mu"], 2) for state in states]
    masses = [stats.norm.logsf(0, state["mu"], 2) for state in states]
    confined, truncated = fc.Model.from_stan(code % ""), fc.Model.from_stan(code % "T[0, ]")
    assert change(confined, *states) == pytest.approx(plain[0] - plain[1])
    assert change(truncated, *states) == pytest.approx(plain[0] - masses[0] - plain[1] + masses[1])
    assert confined.log_density({"mu": 0, "x": -1}) == truncated.log_density({"mu": 0, "x": -1}) == -np.inf


def test_a_scale_with_no_declared_bound_cannot_be_negative():
    code = "data { vector[3] y; } parameters { real s; } model { s ~ normal(0, 1); y ~ normal(0, s); }"
    model = fc.Model.from_stan(code, {"y": [0.1, -0.3, 0.2]})
    assert np.isfinite(model.log_density({"s": 1}))
    assert model.log_density({"s": -1}) == -np.inf
    assert model.sample(500, seed=1)["s"].min() > 0


def test_elements_with_no_prior_are_flat():
    code = """
        data { vector[4] y; }
        parameters { vector<upper=9>[4] b; }
        model { b[2] ~ normal(0, 3); y ~ normal(b, 1); }"""
    model, b = fc.Model.from_stan(code, {"y": np.zeros(4)}), np.array([1.0, 2, 3, 4])
    assert change(model, {"b": b}, {"b": 0 * b}) == pytest.approx(-(b @ b + 4 / 9) / 2)
    assert model.log_density({"b": [0, 0, 0, 10]}) == -np.inf


def test_bounds_of_a_transformed_parameter_are_imposed_only_if_they_can_fail():
    code = "parameters { real a; } transformed parameters { real<lower=0> b = %s; } model { a ~ normal(0, 1); }"
    assert fc.Model.from_stan(code % "a - 1").log_density({"a": 0.5}) == -np.inf
    assert np.isfinite(fc.Model.from_stan(code % "a - 1").log_density({"a": 1.5}))
    assert "dconstraint" not in fc.Model.from_stan(code % "exp(a)").code


def test_an_ordered_vector_stays_in_order():
    model = fc.Model.from_stan("parameters { ordered[3] c; } model { c ~ normal(0, 2); }")
    assert change(model, {"c": [-1, 0, 3]}, {"c": [0, 1, 2]}) == pytest.approx(-5 / 8)
    assert model.log_density({"c": [0, 2, 1]}) == -np.inf


@pytest.mark.parametrize(
    "statements",
    [
        "for (j in 1:3) [a[j], b[j]]' ~ multi_normal(m, S);",
        "{ vector[2] v[3]; for (j in 1:3) v[j] = [a[j], b[j]]'; v ~ multi_normal(m, S); }",
        "vector[2] v[3]; for (j in 1:3) { v[j, 1] <- a[j]; v[j, 2] <- b[j]; } v ~ multi_normal(m, S);",
    ],
)
def test_parameters_may_be_collected_for_a_joint_prior(statements):
    code = f"data {{ {DECLARED} }} parameters {{ vector[3] a, b; }} model {{ {statements} }}"
    fit = fc.Model.from_stan(code, CONSTANTS).sample(4000, seed=1)
    pairs = np.stack([fit["a"].ravel(), fit["b"].ravel()])
    np.testing.assert_allclose(pairs.mean(axis=1), MEAN, atol=5 * np.sqrt(2 / pairs.shape[1]))
    np.testing.assert_allclose(np.cov(pairs), S, atol=5 * np.sqrt(8 / pairs.shape[1]))


def test_transformed_data_locals_and_functions_of_data_on_the_left():
    code = """
        data { int N; array[N] real<lower=0> y; vector[N] x; }
        transformed data { int K = N - 1; vector[N] centred = x - mean(x); vector[N] root = sqrt(to_vector(y)); }
        parameters { real a; vector[K] e; }
        model {
          for (n in 2:N) { real mu = a * centred[n]; log(y[n]) ~ normal(mu + e[n - 1], 2); }
          for (n in 1:1) { real mu = 2 * a; root[n] ~ normal(mu, 1); }
          e ~ std_normal();
        }"""
    y, x, e = np.array([4.0, 2, 3]), np.array([1.0, 2, 6]), np.array([0.1, -0.4])
    wanted = stats.norm.logpdf(np.log(y[1:]), 0.7 * (x[1:] - 3) + e, 2).sum() + stats.norm.logpdf([2 - 1.4, *e]).sum()
    assert fc.Model.from_stan(code, {"N": 3, "y": y, "x": x}).log_density({"a": 0.7, "e": e}) == pytest.approx(wanted)


def test_data_that_the_program_does_not_declare_cannot_fix_a_parameter():
    model = fc.Model.from_stan("parameters { real mu; } model { mu ~ normal(0, 1); }", {"mu": 3})
    assert model.log_density({"mu": 0}) == pytest.approx(stats.norm.logpdf(0))


@pytest.mark.parametrize(
    ("statements", "multiple"),
    [
        ("matrix[2, 2] R = cholesky_decompose(s * S);", 1),
        ("matrix[2, 2] R = cholesky_decompose(s * S); R = 2 * R;", 4),
        ("matrix[2, 2] K = s * S; matrix[2, 2] R = cholesky_decompose(K); K = 3 * K;", 1),
        ("matrix[2, 2] R = cholesky_decompose(s * S); if (s > 1) R = cholesky_decompose(3 * s * S);", 3),
        ("matrix[2, 2] R; for (i in 1:2) R = cholesky_decompose(i * s * S);", 2),
        ("array[1] matrix[2, 2] A; A[1] = cholesky_decompose(s * S); matrix[2, 2] R = A[1];", 1),
    ],
)
def test_a_cholesky_factor_stands_for_the_matrix_that_it_was_made_from(statements, multiple):
    body = f"{statements} s ~ std_normal(); m ~ multi_normal_cholesky([0, 0]', R);"
    model = fc.Model.from_stan(f"data {{ {DECLARED} }} parameters {{ real s; }} model {{ {body} }}", CONSTANTS)
    expected = stats.norm.logpdf(1.5) + stats.multivariate_normal(cov=multiple * 1.5 * S).logpdf(MEAN)
    assert model.log_density({"s": 1.5}) == pytest.approx(expected)
    assert model.log_density({"s": -1}) == -np.inf
