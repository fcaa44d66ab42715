import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond import exercises
from fullcond.teach.document import Derivation
from teach.classroom import MODELS, model


def words(derivation):
    return " ".join(str(derivation).split())


@pytest.mark.parametrize(
    ("name", "node", "lines"),
    [
        (
            "counts",
            "beta",
            [
                "its prior (line 7) and rate[i] (line 4)",
                "∝ Gamma(beta | a, b) * prod_i Gamma(rate[i] | alpha, beta)",
                "∝ beta^(a - 1) exp(-b beta) * prod_i beta^alpha exp(-rate[i] beta)",
                "∝ beta^(a + N alpha - 1) * exp(-(b + sum_i rate[i]) beta)",
                "~ Gamma(shape = a + N alpha, rate = b + sum_i rate[i])",
            ],
        ),
        ("counts", "rate[3]", ["rate[3] | rest ~ Gamma(shape = alpha + y[3], rate = beta + t[3])"]),
        (
            "counts",
            "alpha",
            ["(prod_i rate[i])^alpha", "Gamma(alpha)^N", "line 4, it is in the shape", "step on log(alpha)"],
        ),
        (
            "groups",
            "theta[j]",
            [
                "Q[j] = w + n[j] tau",
                "n[j] = count{i: g[i] = j}",
                "w mu + n[j] (ybar[j] - slope xbar[j]) tau",
                "Complete the square",
                "precision-weighted average of the prior mean, mu,",
                "with weight w / Q[j]",
            ],
        ),
        ("tied", "tau", ["tau^(1/2) exp(-tau k (mu - m)^2 / 2)", "a + (n + 1) / 2"]),
        ("coin", "q", ["Beta(a = a + sum_i y[i], b = b + sum_i (n[i] - y[i]))"]),
        ("mixture", "z", ["P(z[i] = v | rest) ∝ q[v] * exp(-(y[i] - mu[v])^2 / 2)"]),
        ("mixture", "mu", ["count{i: z[i] = k}"]),
        (
            "vectors",
            "Omega",
            ["R.n = R + sum_j (v[j,] - mu) (v[j,] - mu)'", "df = 4 + J", "exp(-trace(R.n Omega) / 2)"],
        ),
        ("walk", "x", ["conditional of x[1]", "x[t], for t = 2, ..., 7", "conditional of x[8]"]),
        ("walk", "sigma", ["sigma^(-N)", "I(0 <= sigma <= 5)", "truncated to [0, 5]"]),
        ("gaps", "mu", ["sum_{i: y[i] observed} y[i]"]),
        ("gaps", "y[3]", ["no data below it"]),
        ("censored", "t", ["I(limit[i] <= t[i])"]),
        ("logistic", "b", ["/ (1 + exp(", "for a normal prior and a Bernoulli child"]),
        ("pair", "y", ["its prior (line 1) and x (line 2)"]),
        ("tied", "variance", ["is computed on line 5", "whenever tau changes"]),
        ("normal", "y", ["is observed"]),
        ("normal", "m", ["given in the data"]),
    ],
)
def test_derivations_read_as_on_a_blackboard(name, node, lines):
    shown = words(model(name).explain(node))
    assert [line for line in lines if line not in shown] == [], model(name).explain(node)


def test_constants_become_letters_or_numbers_on_request():
    assert "shape = a.tau + n J / 2" in words(model("levels").explain("tau", constants="symbols")).replace("J n", "n J")
    assert "shape = 7.8" in words(model("normal").explain("tau", constants="numbers"))


def test_the_handout_has_every_unknown_and_the_automatic_plan():
    shown = words(model("groups").explain())
    assert all(f"conditional of {node} " in shown for node in ["theta[j]", "mu", "slope", "w", "tau"])
    assert all(" ".join(step.reason.split()) in shown for step in model("groups").plan().steps)


def test_names_that_would_look_alike_in_latex_are_kept_apart():
    twins = fc.Model.from_bugs(
        "model { y ~ dnorm(mu0 + mu.0 + sigma.y, 1)\n mu0 ~ dnorm(0, 1) }", {"y": 1, "mu.0": 2, "sigma.y": 1}
    )
    latex = twins.explain("mu0").latex
    assert all(name in latex for name in [r"\mathrm{mu0}", r"\mathrm{mu.0}", r"\sigma_{y}"])


def test_a_notebook_gets_typeset_mathematics_and_saving_goes_by_the_name(tmp_path):
    derivation = model("coin").explain("q")
    assert "$$\n\\begin{aligned}" in derivation._repr_markdown_()
    for name, start in [("a.tex", "\\documentclass"), ("a.md", "### The full"), ("a.txt", "The full")]:
        derivation.save(tmp_path / name)
        assert (tmp_path / name).read_text("utf-8").startswith(start)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no TeX is installed")
def test_the_latex_compiles(tmp_path):
    odd = fc.Model.from_bugs(
        "model { for (k.prime in 1:2) { y_obs[k.prime] ~ dnorm(step(a_b.c) * (x[k.prime] %% 2 > 0 && 1), 1.0E-6) }\n"
        "a_b.c ~ dt(0, 1, 3) T(-2, ) }",
        {"y_obs": [1, 2], "x": [1, 2]},
    )
    whole = Derivation(
        block for tried in [odd, *map(model, MODELS)] for block in tried.explain(constants="symbols").blocks
    )
    whole.save(tmp_path / "all.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout[-1500:]


def test_a_conditional_has_its_numbers_and_its_density():
    at = {"alpha": 2.0, "beta": 0.5}
    one, plate = model("counts").conditional("rate[3]", at), model("counts").conditional("rate", at)
    assert (one.family, one.params) == ("gamma", {"shape": 9.0, "rate": 2.7})
    np.testing.assert_allclose(one.logpdf([0.5, 3, -1]), stats.gamma.logpdf([0.5, 3, -1], 9, scale=1 / 2.7))
    exact = stats.gamma(2 + np.array(MODELS["counts"][1]["y"]), scale=1 / (0.5 + np.array(MODELS["counts"][1]["t"])))
    np.testing.assert_allclose(plate.logpdf(np.arange(1, 8)), exact.logpdf(np.arange(1, 8)))


@pytest.mark.parametrize(
    ("name", "node", "values", "family"),
    [
        ("counts", "alpha", [0.5, 4.0], None),
        ("mixture", "z[2]", [1, 3], "categorical"),
        ("vectors", "Omega", [np.eye(2), [[2, 0.4], [0.4, 1]]], "wishart"),
        ("logistic", "b[2]", [-1, 2], None),
        ("walk", "sigma", [0.5, 2], "truncated root inverse gamma"),
    ],
)
def test_a_conditional_changes_as_the_log_joint_does(name, node, values, family):
    tried, variable = model(name), node.partition("[")[0]
    state = {key: value for key, value in tried.steps(1).sweeps(1)[-1].state.items() if key not in tried.data.arrays}
    conditional, joints = tried.conditional(node, state), []
    for value in values:
        moved = np.array(state[variable], float)
        moved[1 if "[" in node else ...] = value
        joints.append(tried.log_density(state | {variable: moved}))
    assert conditional.family == family
    assert conditional.logpdf(values[1]) - conditional.logpdf(values[0]) == pytest.approx(joints[1] - joints[0])


@pytest.mark.parametrize(
    ("ask", "expected"),
    [
        (lambda m: m.explain("alpah"), "Did you mean `alpha`"),
        (lambda m: m.explain("rate[0]"), "count from 1"),
        (lambda m: m.explain("alpha + 1"), "is a formula"),
        (lambda m: m.explain(3), "a name or a list of names"),
        (lambda m: m.explain(constants="letters"), "'symbols'"),
        (lambda m: m.conditional("rate[1]", {"alpha": 1}), "depends on `beta`"),
        (lambda m: m.conditional("rate[1]", {"alpha": 1, "beta": -1}), "`beta` in `at` is impossible"),
        (lambda m: m.conditional("y", {}), "observed or computed"),
        (lambda m: m.conditional("rate", {"alpha": 1, "beta": 1}).logpdf([1, 2]), "ends in (7,)"),
    ],
)
def test_bad_requests_are_refused_in_plain_words(ask, expected):
    with pytest.raises(fc.FullcondError) as raised:
        ask(model("counts"))
    assert expected in str(raised.value)


@pytest.mark.parametrize(
    ("name", "typeset"),
    [
        *((name, r"\sigma^{2}") for name in ["sigma2", "sigma.sq", "sigmasq", "sigma_2"]),
        *((name, r"\tau^{2}_{0}") for name in ["tau20", "tau0sq", "tau2.0", "tau0.sq"]),
        ("sigma2.y", r"\sigma^{2}_{y}"),
        ("beta2", r"\beta_{2}"),
        ("thetahat", r"\hat{\theta}"),
        ("etas", r"\mathrm{etas}"),
    ],
)
def test_a_name_is_typeset_as_the_symbol_that_it_spells(name, typeset):
    tried = fc.Model.from_bugs(f"model {{ y ~ dnorm(0, 1 / {name}); {name} ~ dinvgamma(2, 2) }}", {"y": 1})
    assert rf"{typeset} \mid \text{{rest}} &\sim" in tried.explain(name).latex


def test_a_2_is_a_subscript_beside_a_1():
    tried = fc.Model.from_bugs("model { y ~ dnorm(0, tau1 * tau2); tau2 ~ dgamma(2, 2) }", {"y": 1, "tau1": 2})
    assert r"\tau_{2} \mid" in tried.explain("tau2").latex


def test_a_user_chooses_symbols():
    symbols = {"w": r"\omega_0^2", "theta": "μ_g", "g": "school", "ybar": r"\bar{z}"}
    derivation = model("groups").explain("theta", symbols=symbols)
    assert all(shown in derivation.latex for shown in [r"\omega^{2}_{0}", r"\mu_{g,j}", r"\bar{z}_{j}"])
    assert "count{i: school[i] = j}" in str(derivation)
    assert "theta" not in str(derivation)


@pytest.mark.parametrize(
    ("symbols", "expected"),
    [
        ({"alpah": "c"}, "Did you mean `alpha`"),
        ({"alpha": "b"}, "would both be `b`"),
        ({"alpha": "<b>c</b>"}, "is not a symbol"),
        ({"alpha": r"\input{notes}"}, "is not a symbol"),
        ({"alpha": 3}, "is not a symbol"),
        (["alpha"], "maps names to symbols"),
    ],
)
def test_bad_symbols_are_refused(symbols, expected):
    with pytest.raises(fc.FullcondError, match=expected):
        model("counts").explain("beta", symbols=symbols)


@pytest.mark.parametrize(
    ("name", "node", "lines"),
    [
        (
            "normal-semiconjugate",
            "theta",
            ["(mu0 / tau0sq + n ybar / sigma2) / (1 / tau0sq + n / sigma2)", "variance = v"],
        ),
        ("normal-semiconjugate", "sigma2", ["shape = (nu0 + n) / 2, scale = (nu0 sigma0sq + SS) / 2"]),
        ("normal-conjugate", "theta", ["(kappa0 mu0 + n ybar) / (kappa0 + n)", "sigma2 / (kappa0 + n)"]),
        ("regression", "sigma2", ["where SS = (y - X beta)' (y - X beta)"]),
        ("g-prior", "beta", ["g (X' X)^-1 X' y / (1 + g)"]),
        (
            "multivariate-missing",
            "Sigma",
            ["det(Sigma)^(-(nu0 + p + 1) / 2)", "S0 + sum_i (y[i,] - theta) (y[i,] - theta)' 4."],
        ),
        ("occupancy", "z", ["w0[i] = (1 - psi) * I(y[i] = 0)", "It is surely 1 unless y[i] = 0"]),
        ("bivariate-normal", "x", ["Normal(mean = rho y, variance = 1 - rho^2)"]),
    ],
)
def test_exercises_are_derived_as_the_books_derive_them(name, node, lines):
    shown = words(exercises.load(name).model.explain(node))
    assert [line for line in lines if line not in shown] == [], shown


def test_the_index_of_a_sum_is_never_a_name_that_the_sum_holds():
    tried = fc.Model.from_bugs("model { w[1:3] ~ ddirch(k * a[]); z ~ dcat(w[]) }", {"k": 2, "a": [1, 2, 3], "z": 1})
    assert "prod_l w[l]^(k a[l] - 1)" in words(tried.explain("w"))


def test_a_change_point_has_sums_up_to_k():
    shown = words(exercises.load("change-point").model.explain())
    assert "Gamma(shape = a + sum_{i: i <= k} y[i], rate = b + k)" in shown
    assert "Gamma(shape = c + sum_{i: i > k} y[i], rate = d + n - k)" in shown


def test_a_precision_that_only_turns_a_variance_over_is_written_as_the_variance():
    code = "model { m ~ dflat(); v ~ dinvgamma(3, 2); tau <- 1 / v; for (i in 1:n) { y[i] ~ dnorm(m, tau) } }"
    shown = words(fc.Model.from_bugs(code, {"y": [1, 2, 4], "n": 3}).explain("m"))
    assert "Normal(mean = ybar, variance = v / n)" in shown
