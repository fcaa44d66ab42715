"""Idioms of Stan's user's guide, of brms and of `ulam`, each against the same sum in numpy or scipy."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc

Y, G = np.array([0.3, 1.2, 2.5, 0.7, 1.9]), np.array([2, 1, 3, 3, 1])
A = 0.4


def model_of(model="", generated=""):
    code = f"""
        data {{ vector[5] y; array[5] int g; }}
        parameters {{ real a; }}
        model {{ a ~ normal(0, 1); {model} }}
        generated quantities {{ {generated} }}"""
    return fc.Model.from_stan(code, {"y": Y, "g": G})


def generated(statements):
    return model_of(generated=statements).spec.layout.unpack(np.array([A]))["result"]


@pytest.mark.parametrize(
    ("statements", "wanted"),
    [
        ("array[5] int result = sort_indices_asc(a * y);", [1, 4, 2, 5, 3]),
        ("array[5] int result = sort_indices_desc(a * y);", [3, 5, 2, 4, 1]),
        ("int result = rank(a * y, 2);", 2),
        ("vector[3] result = a * one_hot_vector(3, 2);", [0, A, 0]),
        ("matrix[2, 2] result = symmetrize_from_lower_tri([[1, 2], [a, 3]]);", [[1, A], [A, 3]]),
        ("real result = determinant([[a, 2, 0], [1, 1, 4], [3, -1, 2]]);", 6 * A + 20),
        ("real result = atan2(0, -a);", np.pi),
        (
            "real result = log_mix([a, 1 - a]', {y[1:2], y[3:4]});",
            special.logsumexp(Y[:4].reshape(2, 2), b=[A, 1 - A], axis=1).sum(),
        ),
        ("vector[5] result = y; result[g] = a * y;", [1.9 * A, 0.3 * A, 0.7 * A, 0.7, 1.9]),
        ("vector[5] result = y; for (n in 2:4) result[g[n]] = a * n;", [2 * A, 1.2, 4 * A, 0.7, 1.9]),
    ],
)
def test_values(statements, wanted):
    assert generated(statements) == pytest.approx(np.array(wanted))


def test_many_values_are_imputed_in_a_loop():
    code = """
        data { int N, M; vector[N] x; array[M] int at; }
        parameters { vector[M] imputed; }
        transformed parameters { vector[N] merged = x; for (m in 1:M) merged[at[m]] = imputed[m]; }
        model { imputed ~ normal(0, 1); }"""
    at, wanted = np.arange(8000, 0, -8), np.ones(8000)
    wanted[at - 1] = np.arange(1000)
    layout = fc.Model.from_stan(code, {"N": 8000, "M": 1000, "x": np.ones(8000), "at": at}).spec.layout
    assert layout.unpack(np.arange(1000.0))["merged"] == pytest.approx(wanted)


def test_viterbi_finds_the_best_path():
    found = generated("""
        array[5] int result;
        {
          array[5, 2] int back; array[5, 2] real best;
          for (k in 1:2) best[1, k] = -square(y[1] - k);
          for (t in 2:5) for (k in 1:2) {
            best[t, k] = negative_infinity();
            for (j in 1:2) {
              real score = best[t - 1, j] - a * (j != k) - square(y[t] - k);
              if (score > best[t, k]) { back[t, k] = j; best[t, k] = score; }
            }
          }
          for (k in 1:2) if (best[5, k] == max(best[5])) result[5] = k;
          for (t in 1:4) result[5 - t] = back[6 - t, result[6 - t]];
        }""")
    paths = itertools.product((1, 2), repeat=5)
    assert tuple(found) == min(paths, key=lambda path: A * np.abs(np.diff(path)).sum() + np.square(Y - path).sum())


@pytest.mark.parametrize("earlier_draws", range(4))
def test_a_branch_on_a_draw_in_transformed_data_sees_that_draw(earlier_draws):
    others = "".join(f"real u{k} = normal_rng(0, 1);" for k in range(earlier_draws))
    code = f"""
        transformed data {{ {others} real v = normal_rng(0, 1); real sign = -1; if (v > 0) sign = 1; }}
        parameters {{ real a; }} model {{ a ~ normal(0, 1); }}
        generated quantities {{ real size = sign * v; }}"""
    assert fc.Model.from_stan(code, {}).simulate(seed=1)["size"] > 0


@pytest.mark.parametrize(
    ("term", "is_node", "wanted"),
    [
        ("normal_lpdf(y[n] | a, 1) - normal_lccdf(0 | a, 1)", True, lambda a: stats.truncnorm.logpdf(Y, -a, 99, a)),
        (
            "normal_lpdf(y[n] | a, 1) - log_diff_exp(normal_lcdf(3 | a, 1), normal_lcdf(0 | a, 1))",
            True,
            lambda a: stats.truncnorm.logpdf(Y, -a, 3 - a, a),
        ),
        (
            "poisson_lpmf(g[n] | exp(a)) - poisson_lccdf(0 | exp(a))",
            True,
            lambda a: stats.poisson.logpmf(G, np.exp(a)) - stats.poisson.logsf(0, np.exp(a)),
        ),
        (  # some observations are outside the interval
            "normal_lpdf(y[n] | a, 1) - normal_lccdf(1 | a, 1)",
            False,
            lambda a: stats.norm.logpdf(Y, a) - stats.norm.logsf(1, a),
        ),
        (
            "normal_lpdf(y[n] | a, 1) - normal_lccdf(0 | a, 2)",
            False,
            lambda a: stats.norm.logpdf(Y, a) - stats.norm.logsf(0, a, 2),
        ),
    ],
)
def test_a_density_over_the_probability_of_an_interval_is_a_truncation(term, is_node, wanted):
    model = model_of(f"for (n in 1:5) target += {term};")
    assert ("dloglik" not in model.code) == is_node
    assert model.log_density({"a": A}) == pytest.approx(wanted(A).sum() + stats.norm.logpdf(A))


def test_a_likelihood_that_is_a_formula_predicts_only_through_generated_quantities():
    model = model_of("for (v in y) target += -abs(v - a);", "real y_rep = double_exponential_rng(a, 1);")
    fit = model.sample(100, warmup=100, chains=2, seed=1, cores=1)
    for draw in (model.simulate, fit.predict):
        with pytest.raises(fc.FullcondError, match="nothing can be drawn from a formula"):
            draw()
    assert fit.predict(names="y_rep")["y_rep"].shape == (2, 100)


@pytest.mark.parametrize(
    "statements",
    [
        "target += normal_lccdf(y | a, 1);",
        "vector[5] terms; for (n in 1:5) terms[n] = normal_lccdf(y[n] | a, 1); target += terms;",
        "vector[5] terms; for (n in 1:5) terms[n] = normal_lccdf(y[n] | a, 1); target += sum(terms);",
    ],
)
def test_each_element_of_a_sum_is_an_observation(statements):
    fit = model_of(statements).sample(20, warmup=20, chains=1, seed=1, cores=1)
    assert fit.log_likelihood() == pytest.approx(stats.norm.logsf(Y, fit["a"][..., None]))


def test_lkj_draws():
    model = model_of(generated="matrix[3, 3] factor = lkj_corr_cholesky_rng(3, 2);")
    correlations = model.sample(1000, warmup=10, chains=1, seed=1, cores=1)["factor"][0, :, 1, 0]
    assert stats.kstest((correlations + 1) / 2, stats.beta(2.5, 2.5).cdf).pvalue > 1e-4


def test_a_size_may_come_from_a_function_of_the_data():
    code = """
        functions { int count(array[] int g) { int n = 0; for (v in g) n += v > 1; return n; } }
        data { array[5] int g; }
        transformed data {
          array[count(g)] int at;
          { int k = 1; for (n in 1:5) if (g[n] > 1) { at[k] = n; k += 1; } }
        }
        parameters { real a; } model { a ~ normal(0, 1); }
        generated quantities { vector[size(at)] result; for (k in 1:size(at)) result[k] = a * at[k]; }"""
    assert fc.Model.from_stan(code, {"g": G}).spec.layout.unpack(np.array([2.0]))["result"].tolist() == [2, 6, 8]
