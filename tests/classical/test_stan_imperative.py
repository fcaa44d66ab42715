"""Stan as it is written: `target +=`, functions, branches, loops and reassignment.

Beside each program in `stan/` is what Stan 2.39 computes at twelve points, from
`python benchmarks/stan_agreement.py record tests/classical/stan BUILT`.
"""

from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import fullcond as fc
from benchmarks import stan_agreement
from support import imperative

PROGRAMS = Path(__file__).with_name("stan")
DATA = {"N": 4, "y": [0.5, 1.2, 0.8, 2.1], "k": [1, 0, 2, 0], "M": 0, "nothing": []}


def model_of(model="", functions="", parameters="", transformed="", generated="", data=DATA):
    code = f"""
        functions {{ {functions} }}
        data {{ int N, M; vector[N] y; int k[N]; vector[M] nothing; }}
        parameters {{ real a; {parameters} }}
        transformed parameters {{ {transformed} }}
        model {{ {model} }}
        generated quantities {{ {generated} }}"""
    return fc.Model.from_stan(code, data)


def assert_mean(fit, name, wanted):
    row = fit.summary(name).iloc[0]
    assert row["ess_bulk"] > 500
    assert abs(row["mean"] - wanted) < 5 * row["mcse"], (name, row["mean"], wanted)


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.stan")), ids=lambda path: path.stem)
def test_the_density_the_rejections_and_the_values_are_stans(program):
    with np.errstate(all="ignore"):
        assert stan_agreement.compare(program, PROGRAMS) == "agrees"


def test_the_comparison_with_stan_can_fail(tmp_path):
    changed = tmp_path / "ragged.stan"
    changed.write_text((PROGRAMS / "ragged.stan").read_text().replace("slope * n", "slope * j"))
    changed.with_suffix(".json").write_text((PROGRAMS / "data.json").read_text())
    assert stan_agreement.compare(changed, PROGRAMS).startswith("DIFFERS in its log density")


@pytest.mark.parametrize("seed", [seed for seed in range(60) if len(imperative.Program(seed).stan) < 600])
def test_a_random_program_computes_what_python_does(seed):
    program = imperative.Program(seed)
    layout = fc.Model.from_stan(program.stan, imperative.DATA).spec.layout
    for a in (0.37, -0.81):
        found = layout.unpack(np.array([a]))
        for name, wanted in program.run(a).items():
            assert found[name].ravel() == pytest.approx(wanted), name


@pytest.mark.parametrize(
    "parts",
    [
        {"model": "target += normal_lpdf(a | 0, 2); target += normal_lpdf(y | a, 1);"},
        {"model": "target += normal_lupdf(a | 0, 2) + normal_lpdf(y | a, 1) - log(2);"},
        {"model": "a ~ normal(0, 2); for (v in y) v ~ normal(a, 1);"},
        {"model": "real lp = normal_lpdf(a | 0, 2); for (n in 1:N) lp += normal_lpdf(y[n] | a, 1); target += lp;"},
        {"model": "a ~ normal(0, 2); for (n in 1:N) if (k[n]) y[n] ~ normal(a, 1); else y[n] ~ normal(a, 1);"},
        {"model": "vector[N] m = rep_vector(0, N); for (n in 1:N) m[n] += a; a ~ normal(0, 2); y ~ normal(m, 1);"},
        {"model": "real m = 0; for (j in 1:2) m += a / 2; a ~ normal(0, 2); y ~ normal(m, 1);"},
        {"model": "a ~ normal(0, 2); y ~ normal_id_glm(rep_matrix(1, N, 1), 0, [a]', 1);"},
        {
            "functions": "real unit_lpdf(vector v, real m) { return normal_lpdf(v | m, 1); }",
            "transformed": "real lprior = 0; lprior += normal_lpdf(a | 0, 2) - 1 * normal_lccdf(0 | 0, 1);",
            "model": "if (N > 0) y ~ unit(a); target += lprior;",
        },
    ],
)
def test_a_density_defines_its_node_however_it_is_written(parts):
    model = model_of(**parts)
    assert "dloglik" not in model.code
    assert "a | rest ~ Normal" in str(model.explain("a"))
    fit = model.sample(500, seed=1)
    assert_mean(fit, "a", sum(DATA["y"]) / 4.25)
    assert fit.log_likelihood().shape[-1] == fit.predict()["y"].shape[-1] == 4


def test_a_mixture_has_an_observation_for_each_row_and_a_jacobian_is_none():
    model = model_of(
        "log(s) ~ normal(0, 1); target += -log(s); a ~ normal(0, 1);"
        "for (v in y) target += log_mix(0.3, normal_lpdf(v | a, s), normal_lpdf(v | 0, 1));",
        parameters="real<lower=0> s;",
    )
    fit = model.sample(100, seed=1)
    a, s = fit["a"][0, 0], fit["s"][0, 0]
    wanted = np.log(0.3 * stats.norm.pdf(DATA["y"], a, s) + 0.7 * stats.norm.pdf(DATA["y"]))
    assert fit.log_likelihood()[0, 0] == pytest.approx(wanted)


@pytest.mark.parametrize("plan", ["auto", "nuts", "textbook"])
def test_a_branch_that_is_not_taken_leaks_no_nan_and_rejects_nothing(plan):
    model = model_of(
        "a ~ normal(0, 1); real m; if (a > 0) m = sqrt(a); else m = log1p(-a) / 2; y ~ normal(m, 2);"
        "if (a > -1) target += log(1 + a) / 9; else 0.1 ~ exponential(-a);"
    )

    def density(a):
        m = np.sqrt(a) if a > 0 else np.log1p(-a) / 2
        factor = (1 + a) ** (1 / 9) if a > -1 else -a * np.exp(0.1 * a)
        return stats.norm.pdf(a) * stats.norm.pdf(DATA["y"], m, 2).prod() * factor

    mass, moment = (integrate.quad(lambda a, k=k: a**k * density(a), -8, 8, points=[-1, 0])[0] for k in (0, 1))
    assert_mean(model.sample(2000, seed=1, plan=plan), "a", moment / mass)


def test_the_text_does_not_grow_with_the_rows():
    code = "real m = 0; for (n in 1:N) { if (k[n] > 0) y[n] ~ normal(m, 1); m = 0.5 * m + a * k[n]; }"
    many = DATA | {"N": 4000, "y": DATA["y"] * 1000, "k": DATA["k"] * 1000}
    assert model_of(code, data=many).code == model_of(code).code


@pytest.mark.parametrize(
    ("functions", "generated", "wanted"),
    [
        ("", "int t = 0; for (n in 1:3) { if (bernoulli_rng(0.5)) break; t += 1; }", 7 / 8),
        ("", "real t = 0; for (n in 1:N) t = normal_rng(t + 1, 1);", 4),
        ("", "array[2] int c = {0, 0}; for (n in 1:N) c[categorical_rng([0.2, 0.8]')] += 1; int t = c[1];", 0.8),
        ("real f_rng() { if (bernoulli_rng(0.2)) return normal_rng(5, 1); return 0; }", "real t = f_rng();", 1),
        ("int f(int n) { return n == 0 ? 1 : n * f(n - 1); }", "real t = a + f(4) + (N > 0 ? 1 : 0.5) / 2;", 24.5),
        ("", "array[3] int q; for (n in 1:size(q)) q[n] = n; real t = a + sum(q) + sum(nothing) + sum(y[2:1]);", 6),
    ],
)
def test_generated_quantities_may_branch_and_loop(functions, generated, wanted):
    assert_mean(model_of("a ~ normal(0, 1);", functions, generated=generated).sample(1000, seed=1), "t", wanted)


def test_empty_parameters_are_read_and_an_empty_loop_is_filled_by_new_data():
    model = model_of(
        "vector[N] z = y; z[k[1:M]] = complexity; a ~ normal(0, 1); z ~ normal(a + sum(complexity), 1);",
        parameters="vector[M] complexity;",
        generated="vector[M] more; for (m in 1:M) more[m] = a + nothing[m];",
    )
    assert_mean(model.sample(500, seed=1), "a", sum(DATA["y"]) / 5)
    model = model_of("y ~ normal(a, 1);", generated="vector[M] more; for (m in 1:M) more[m] = a + nothing[m];")
    fit = model.sample(100, seed=1)
    more = fit.predict({"M": 2, "nothing": [10, 20]}, names="more")["more"]
    assert more[..., 1] == pytest.approx(fit["a"] + 20)


@pytest.mark.parametrize(
    ("functions", "model", "words"),
    [
        ("real f(real x) { return f(x) + f(x); }", "target += f(a);", "nested past the limit of 20"),
        ("int f(int n) { if (n < 2) return n; return f(n - 1) + f(n - 2); }", "target += f(19);", "10,000 steps"),
        ("", "real s = a; for (n in 1:3000000) s = sin(s);", "limit of 2,000,000 numbers"),
        ("real f(real x) { return x; }", "target += f(y);", r"`f` takes `real`, but is given `vector\[4\]`"),
        ("real f(vector x) { return x; }", "target += f(y);", "`f` must return `real`"),
        ("vector f(vector x) { for (n in 1:2) return x; }", "target += f(y);", "Inside a loop, `return`"),
        ("real f(real x) { x = 1; return x; }", "target += f(a);", "`x` cannot be assigned"),
        ("real f(real x) { return a; }", "target += f(a);", "`a` is not declared"),
    ],
)
def test_what_cannot_be_run_is_refused(functions, model, words):
    with pytest.raises(fc.ModelError, match=words):
        model_of(model, functions)


def test_the_prior_keeps_to_its_factors_beside_a_wishart():
    priors = "a ~ normal(0, 1); a ~ normal(2, 1); S ~ wishart(3, identity_matrix(2));"
    model = model_of(priors + "y ~ normal(a, sqrt(S[1, 1]));", parameters="cov_matrix[2] S;")
    draws = model.sample(200, seed=1).prior("a", seed=1)
    assert abs(draws.mean() - 1) < 5 * np.sqrt(0.5 / draws.size)


def test_a_negative_binomial_may_have_a_recursion_for_its_mean():
    model = model_of("real m = 1; for (n in 1:N) { m *= exp(a); k[n] ~ neg_binomial_2(m, 3); }")
    means = np.exp(0.2 * np.arange(1, 5))
    assert model.log_density({"a": 0.2}) == pytest.approx(stats.nbinom.logpmf(DATA["k"], 3, 3 / (3 + means)).sum())
