"""Blocks and collapsed conditionals, against quadrature and enumeration of densities that scipy gives."""

import ast
import json
import re
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc
from fullcond.cli import main
from fullcond.graph.rows import ONE_ROW
from fullcond.graph.state import Layout
from fullcond.teach.evaluating import Formulas, compiled
from fullcond.teach.integrating.elimination import Elimination
from fullcond.teach.integrating.labels import Label
from fullcond.teach.integrating.names import Names
from fullcond.teach.integrating.reference import is_written_rightly, log_marginal
from fullcond.teach.integrating.request import Request

X = np.array([0.3, -1.2, 0.8, 1.9, -0.4, 0.1])
Y = np.array([1.1, -0.7, 2.3, 2.6, 0.9, 0.2])
G = np.array([1, 1, 2, 2, 2, 3])
NORMAL = {"n": 6, "x": X, "y": Y, "g": G, "J": 3, "K": 2, "m0": 1.5, "k0": 0.4, "a": 2.5, "b": 3.0, "alpha": [1.5, 2]}
EACH = "for (i in 1:n) {{ {} }}".format
MODELS = {
    "regression": (
        "b0 ~ dnorm(0, k0); b1 ~ dnorm(m0, 2); tau ~ dgamma(a, b);"
        + EACH("mu[i] <- b0 + b1 * x[i]; y[i] ~ dnorm(mu[i], tau)"),
        NORMAL,
    ),
    "conjugate regression": (
        "for (j in 1:K) { beta[j] ~ dnorm(0, k0 * tau) }; tau ~ dgamma(a, b);"
        + EACH("y[i] ~ dnorm(inprod(X[i, ], beta[]), tau)"),
        NORMAL | {"X": np.c_[np.ones(6), X]},
    ),
    "groups": (
        "mu ~ dnorm(m0, k0); phi ~ dgamma(2, 1); tau ~ dgamma(a, b); for (j in 1:J) { theta[j] ~ dnorm(mu, phi) };"
        + EACH("y[i] ~ dnorm(theta[g[i]], tau)"),
        NORMAL,
    ),
    "normal": ("mu ~ dnorm(m0, k0 / s2); s2 ~ dinvgamma(a, b);" + EACH("y[i] ~ dnorm(mu, 1 / s2)"), NORMAL),
    "flat": ("mu ~ dflat(); tau ~ dgamma(a, b);" + EACH("y[i] ~ dnorm(mu, tau)"), NORMAL),
    "binomial": (
        "a ~ dexp(1); b ~ dexp(2); for (j in 1:J) { p[j] ~ dbeta(a, b); y[j] ~ dbin(p[j], n[j]) }",
        {"J": 3, "y": [1, 4, 0], "n": [5, 6, 3]},
    ),
    "poisson": (
        "a ~ dexp(1); b ~ dgamma(2, 1); for (j in 1:J) { rate[j] ~ dgamma(a, b); y[j] ~ dpois(rate[j] * t[j]) }",
        {"J": 3, "y": [1, 4, 0], "t": [0.5, 6, 3]},
    ),
    "mixture": (
        "w[1:K] ~ ddirch(alpha[]); for (k in 1:K) { mu[k] ~ dnorm(m0, k0 * tau[k]); tau[k] ~ dgamma(a, b) };"
        + EACH("z[i] ~ dcat(w[]); y[i] ~ dnorm(mu[z[i]], tau[z[i]])"),
        NORMAL,
    ),
    "topics": (
        "for (k in 1:K) { phi[k, 1:V] ~ ddirch(beta[]) }; for (d in 1:D) { theta[d, 1:K] ~ ddirch(alpha[]) };"
        + EACH("z[i] ~ dcat(theta[doc[i], ]); w[i] ~ dcat(phi[z[i], ])"),
        {"K": 2, "V": 3, "D": 2, "n": 6, "doc": [1, 1, 1, 2, 2, 2], "w": [1, 2, 2, 3, 3, 1]}
        | {"alpha": [1.5, 2], "beta": [0.5, 1.2, 2]},
    ),
    "change": (
        "k ~ dcat(q[]); for (j in 1:2) { rate[j] ~ dgamma(a, b) };" + EACH("y[i] ~ dpois(rate[1 + (i > k)])"),
        {"n": 5, "y": [1, 2, 0, 5, 7], "q": [1, 2, 1, 1, 3], "a": 2.5, "b": 3},
    ),
}


@cache
def model_of(name):
    code, data = MODELS[name]
    return fc.Model.from_bugs(f"model {{ {code} }}", data)


def eliminated(name, out):
    derivations = model_of(name).spec.derivations
    factors = Request.of("y", out).integrated(derivations.graph)
    return Elimination(derivations, Names(derivations.graph)).integrate(factors)


def state_of(name, values):
    return np.nan_to_num(Layout(model_of(name).spec.graph).pack(values), nan=0.5)


def marginal_at(name, out, values):
    """The reference's value, once the printed formulas are seen to have it too."""
    elimination, states = eliminated(name, out), state_of(name, values)[None]
    assert is_written_rightly(elimination, states)
    return compiled(elimination.graph, log_marginal(elimination))(states).sum()


def normal(x, mean, precision):
    return stats.norm.logpdf(x, mean, precision**-0.5)


def gamma(x, shape, rate):
    return stats.gamma.logpdf(x, shape, scale=1 / rate)


LINE, LOGS = np.linspace(-14, 16, 301), np.linspace(-25, 5, 301)  # both in steps of 0.1


def integral(logs):
    return special.logsumexp(logs) + np.ndim(logs) * np.log(0.1)


def component(y):
    """The marginal likelihood of one normal component, by quadrature in log tau and a standardised mu."""
    tau = np.exp(LOGS)[:, None]
    mu = (0.6 + y.sum()) / (0.4 + len(y)) + LINE / np.sqrt(tau * (0.4 + len(y)))
    logs = normal(mu, 1.5, 0.4 * tau) + gamma(tau, 2.5, 3) + sum(normal(each, mu, tau) for each in y)
    return integral(logs + np.log(tau / (0.4 + len(y))) / 2)


def urn(draws, alpha):
    """The chance of a sequence of categories under a Dirichlet prior, one draw after another."""
    weights, log = np.array(alpha, float), 0.0
    for draw in draws:
        log += np.log(weights[draw - 1] / weights.sum())
        weights[draw - 1] += 1
    return log


def mixture(z):
    return urn(z, [1.5, 2]) + component(Y[z == 1]) + component(Y[z == 2])


def topics(z):
    words = np.array([1, 2, 2, 3, 3, 1])
    return urn(z[:3], [1.5, 2]) + urn(z[3:], [1.5, 2]) + sum(urn(words[z == k], [0.5, 1.2, 2]) for k in (1, 2))


def test_coefficients_are_integrated_out_as_by_quadrature():
    b0, b1 = LINE[:, None], LINE
    logs = normal(b0, 0, 0.4) + normal(b1, 1.5, 2) + sum(normal(y, b0 + b1 * x, 0.7) for x, y in zip(X, Y, strict=True))
    assert marginal_at("regression", ["b0", "b1"], {"tau": 0.7}) == pytest.approx(integral(logs) + gamma(0.7, 2.5, 3))


def test_effects_are_integrated_out_as_by_quadrature():
    groups = sum(integral(normal(LINE, 0.3, 1.7) + sum(normal(y, LINE, 0.7) for y in Y[j == G])) for j in (1, 2, 3))
    priors = normal(0.3, 1.5, 0.4) + gamma(1.7, 2, 1) + gamma(0.7, 2.5, 3)
    assert marginal_at("groups", ["theta"], {"mu": 0.3, "phi": 1.7, "tau": 0.7}) == pytest.approx(groups + priors)


def test_a_mean_and_its_effects_are_integrated_out_together():
    covariance = 1 / 0.4 + (G[:, None] == G) / 1.7 + np.eye(6) / 0.7
    right = stats.multivariate_normal([1.5] * 6, covariance).logpdf(Y) + gamma(1.7, 2, 1) + gamma(0.7, 2.5, 3)
    assert marginal_at("groups", ["mu", "theta"], {"phi": 1.7, "tau": 0.7}) == pytest.approx(right)


def test_hyperparameters_have_their_compound_likelihoods():
    right = stats.betabinom.logpmf([1, 4, 0], [5, 6, 3], 1.3, 0.6).sum() - 1.3 + gamma(0.6, 1, 2)
    assert marginal_at("binomial", ["p"], {"a": 1.3, "b": 0.6}) == pytest.approx(right)
    right = stats.nbinom.logpmf([1, 4, 0], 1.3, 0.6 / (0.6 + np.array([0.5, 6, 3]))).sum() - 1.3 + gamma(0.6, 2, 1)
    assert marginal_at("poisson", ["rate"], {"a": 1.3, "b": 0.6}) == pytest.approx(right)


def test_labels_are_summed_out_as_by_enumeration():
    w, mu, tau = np.array([0.3, 0.7]), np.array([0.0, 2.0]), np.array([1.0, 3.0])
    every = np.array(list(product([0, 1], repeat=6)))
    right = special.logsumexp((np.log(w[every]) + normal(Y, mu[every], tau[every])).sum(axis=1))
    right += stats.dirichlet.logpdf(w, [1.5, 2]) + (normal(mu, 1.5, 0.4 * tau) + gamma(tau, 2.5, 3)).sum()
    assert marginal_at("mixture", ["z"], {"w": w, "mu": mu, "tau": tau, "z": 1}) == pytest.approx(right)


@pytest.mark.parametrize("z", [[1, 2, 2, 1, 1, 2], [1, 1, 2, 1, 1, 1]])
@pytest.mark.parametrize(
    ("name", "out", "exact"), [("mixture", ["w", "mu", "tau"], mixture), ("topics", ["theta", "phi"], topics)]
)
def test_a_labels_printed_weights_are_those_of_the_collapsed_joint(name, out, exact, z):
    assert marginal_at(name, out, {"z": z}) == pytest.approx(exact(np.array(z)))
    derivations = model_of(name).spec.derivations
    graph, request = derivations.graph, Request.of("z", out)
    factor = request.parts(graph)[0].relation
    label = Label(derivations, factor, request.integrated(graph), row=2)
    rows = factor.rows.take(np.array([2, 2])).with_columns({label.k: np.array([1, 2])})
    weights = sum(each.distribution.log_density(each.value) for each in label.predictions)
    found = compiled(graph, graph.lowering.scalar(weights, rows))(state_of(name, {"z": z})[None])[0]
    assert np.diff(found)[0] == pytest.approx(np.diff([exact(np.array([*z[:2], k, *z[3:]])) for k in (1, 2)])[0])


@pytest.mark.parametrize(
    ("name", "node", "out"),
    [
        ("groups", "mu", ["theta"]),
        ("normal", "s2", ["mu"]),
        ("flat", "tau", ["mu"]),
        ("conjugate regression", "tau", ["beta"]),
    ],
)
def test_a_named_collapsed_conditional_has_the_shape_of_the_marginal(name, node, out):
    elimination = eliminated(name, out)
    graph, states = elimination.graph, np.array([state_of(name, {node: value}) for value in (0.2, 0.9, 3.1)])
    truth = compiled(graph, log_marginal(elimination))(states).sum(axis=1)
    factor = graph.variables[node].relations[-1]
    printed = elimination.integrate([factor]).stages[-1].posterior.log_density(factor.target)
    assert np.diff(compiled(graph, graph.lowering.scalar(printed, ONE_ROW))(states)[:, 0]) == pytest.approx(
        np.diff(truth)
    )


@pytest.mark.parametrize(
    ("name", "node", "out", "words"),
    [
        ("regression", ["b0", "b1"], [], ["X' X", "X' y", "(1, x[i])", "MVNormal"]),
        ("conjugate regression", "tau", ["beta"], ["X' X", "X' y", "a + n / 2"]),
        ("conjugate regression", "beta", ["tau"], ["p(beta | rest but tau)"]),
        ("groups", "mu", ["theta"], ["V[j] = 1 / phi + 1 / (tau", "mu | rest but theta ~ Normal"]),
        ("groups", ["mu", "theta"], [], ["phi D' D"]),
        ("normal", "mu", ["s2"], ["mu | rest but s2 ~ t("]),
        ("binomial", ["a", "b"], ["p"], ["Gamma(a + y[j])"]),
        ("topics", "z", ["theta", "phi"], ["^(-i)", "i' != i"]),
        ("change", "k", ["rate"], ["Gamma(a + S[j])"]),
    ],
)
def test_the_derivation_has_the_textbooks_terms(name, node, out, words):
    derivation = model_of(name).explain(node, integrate=out)
    assert [word for word in words if word not in str(derivation)] == []
    assert "<" not in derivation.latex.replace(" < ", "")


POOLED = """
for (j in 1:J) { m[j] <- sum(g == j); ybar[j] <- sum(y * (g == j)) / m[j]; v[j] <- 1 / phi + 1 / (m[j] * tau) }
mu ~ dnorm((k0 * m0 + sum(ybar / v)) / (k0 + sum(1 / v)), k0 + sum(1 / v))"""
TOPIC = """
for (i in 1:n) { for (k in 1:K) {
  own[i, k] <- z[i] == k
  p[i, k] <- (alpha[k] + sum((z == k) * (doc == doc[i])) - own[i, k]) *
    (beta[w[i]] + sum((z == k) * (w == w[i])) - own[i, k]) / (sum(beta) + sum(z == k) - own[i, k])
}; z[i] ~ dcat(p[i, ]) }"""
BLOCK = """
Q[1, 1] <- k0 + n * tau; Q[1, 2] <- tau * sum(x); Q[2, 1] <- Q[1, 2]; Q[2, 2] <- 2 + tau * sum(x^2)
h[1] <- tau * sum(y); h[2] <- 2 * m0 + tau * inprod(x, y)
dmnorm(inverse(Q) %*% h, Q)"""
SCALE = "s2 ~ dinvgamma(a + n / 2, b + (sum((y - mean(y))^2) + k0 * n / (k0 + n) * (mean(y) - m0)^2) / 2)"
CHAIN = f"{SCALE}; mu ~ dnorm((k0 * m0 + sum(y)) / (k0 + n), (k0 + n) / s2)"
BETAS = """logkernel(-a - 2 * b + sum(loggam(a + y) + loggam(b + n - y) - loggam(a + b + n)) -
  J * (loggam(a) + loggam(b) - loggam(a + b)))"""
ANSWERS = [
    ("groups", "mu", ["theta"], POOLED, {"1 / phi + ": "", "k0 * m0 + ": ""}),
    ("topics", "z", ["theta", "phi"], TOPIC, {"z[i] == k\n": "0\n", "sum(beta)": "beta[1]"}),
    ("regression", ["b0", "b1"], [], BLOCK, {"2 * m0 + ": "", "<- tau * sum(x);": "<- 0;"}),
    ("normal", "s2", ["mu"], SCALE, {"a + n / 2": "a + (n + 1) / 2", "k0 * n / (k0 + n)": "k0"}),
    ("normal", ["mu", "s2"], [], CHAIN, {"(k0 + n) / s2": "n / s2", "a + n / 2": "a + (n + 1) / 2"}),
    ("binomial", ["a", "b"], ["p"], BETAS, {"J * ": "", "-a - ": "-"}),
]


@pytest.mark.parametrize(("name", "node", "out", "answer", "slips"), ANSWERS)
def test_a_right_answer_passes_and_each_slip_fails(name, node, out, answer, slips):
    model = model_of(name)
    assert model.check(node, answer, True, integrate=out).ok
    for right, wrong in slips.items():
        assert right in answer
        assert not model.check(node, answer.replace(right, wrong), integrate=out).ok


def test_usual_mistakes_are_named():
    verdict = model_of("topics").check("z", TOPIC.replace("z[i] == k\n", "0\n"), integrate=["theta", "phi"])
    assert "current value of `z[1]`" in str(verdict)
    assert "rest but" in str(verdict.solution())
    full = "dnorm((k0 * m0 + phi * sum(theta)) / (k0 + J * phi), k0 + J * phi)"
    assert "the full conditional, given `theta`" in str(model_of("groups").check("mu", full, integrate="theta"))


def test_a_prior_is_missed_however_large_the_data():
    code, data = MODELS["normal"]
    model = fc.Model.from_bugs(f"model {{ {code} }}", data | {"y": 1e7 * Y})
    assert model.check("s2", SCALE, integrate=["mu"]).ok
    assert not model.check("s2", SCALE.replace("b + ", ""), integrate=["mu"]).ok


def test_a_plate_is_a_block_in_text_and_in_python():
    model = model_of("conjugate regression")
    answer = "I[1, 1] <- 1; I[1, 2] <- 0; I[2, 1] <- 0; I[2, 2] <- 1; Q <- k0 * I + t(X) %*% X;"
    answer += "beta ~ dmnorm(inverse(Q) %*% t(X) %*% y, tau * Q)"
    assert model.check("beta", answer).ok
    assert not model.check("beta", answer.replace("tau * Q", "Q")).ok

    def frozen(s):
        inverse = np.linalg.inv(s["k0"] * np.eye(2) + s["X"].T @ s["X"])
        return stats.multivariate_normal(inverse @ s["X"].T @ s["y"], inverse / s["tau"])

    assert model.check(["beta"], frozen).ok
    assert not model.check(["beta[2]", "beta[1]"], frozen).ok


@pytest.mark.parametrize(
    ("name", "node", "out", "words"),
    [
        ("binomial", "p", ["a"], "no conjugate pair was found for `a`"),
        ("groups", "mu", ["theta", "phi"], "with `theta` integrated out"),
        ("groups", "mu", ["mu"], "both integrated out and asked about"),
        ("groups", "mu", ["y"], "`y` is data"),
        ("groups", "mu", ["theta[1]"], "Write 'theta'"),
        ("groups", "mu", ["thet"], "Did you mean `theta`"),
        ("groups", [], [], "Name the node"),
        ("groups", "mu", 3, "a name or a list of names"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(name, node, out, words):
    for ask in (model_of(name).explain, lambda node, **more: model_of(name).check(node, "dnorm(0, 1)", **more)):
        with pytest.raises(fc.FullcondError, match=words):
            ask(node, integrate=out)


@pytest.mark.parametrize("name", ["regression", "groups", "binomial"])
def test_the_default_plan_points_to_a_call_that_derives_its_step(name):
    node, out = re.search(r"see model.explain\((.*?)(?:, integrate=(.*))?\)\.", str(model_of(name).plan())).groups("[]")
    assert "| rest ~" in str(model_of(name).explain(ast.literal_eval(node), integrate=ast.literal_eval(out)))


def test_the_command_line_derives_and_marks(tmp_path, capsys):
    code, data = MODELS["normal"]
    texts = {"model.bug": f"model {{ {code} }}", "data.json": json.dumps(data, default=np.ndarray.tolist)}
    texts |= {"right.txt": SCALE, "wrong.txt": SCALE.replace("b + ", ""), "block.txt": CHAIN}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    model, data, right, wrong, block = (str(tmp_path / name) for name in texts)
    for options, words in [
        (["--node", "s2", "--integrate", "mu"], "s2 | rest but mu ~ InverseGamma"),
        (["--node", "mu", "--node", "s2"], "The joint conditional"),
        (["--closed-form"], "The marginal likelihood"),
        (["--node", "s2", "--proposal", "log"], "Jacobian"),
    ]:
        assert main(["explain", model, data, *options]) == 0
        assert words in capsys.readouterr().out
    assert main(["check", model, data, right, wrong, "--node", "s2", "--integrate", "mu"]) == 1
    assert "1 of 2 files" in capsys.readouterr().out
    assert main(["check", model, data, block, "--block", "--node", "mu", "--node", "s2"]) == 0


@pytest.mark.parametrize(
    ("name", "block"), [("regression", ["b0", "b1"]), ("groups", ["theta", "mu"]), ("conjugate regression", ["beta"])]
)
def test_a_blocks_printed_matrices_give_the_samplers_mean_and_precision(name, block):
    elimination = eliminated(name, block)
    stacked, state = elimination.stages[0].block, state_of(name, {"tau": 0.7})[None]
    for named in (stacked.mean, stacked.precision):
        (table,) = named.symbols
        used, printed = Formulas(elimination.graph, [named, table.meaning], ONE_ROW)(state)
        assert printed == pytest.approx(used)


def test_coefficients_are_not_normal_once_a_probits_latent_values_are_out():
    code = "b[1:2] ~ dmnorm(m, P); for (i in 1:6) { z[i] ~ dnorm(b[1] + b[2] * x[i], 1); y[i] ~ dinterval(z[i], 0) }"
    model = fc.Model.from_bugs(f"model {{ {code} }}", {"m": [0, 0], "P": np.eye(2), "x": X, "y": 1 * (Y > 1)})
    assert "is given no name" in str(model.explain("b", integrate="z"))
    kernel = "sum(log(phi((2 * y - 1) * (b[1] + b[2] * x)))) - inprod(b, b) / 2"
    assert model.check("b", log_kernel=kernel, integrate="z").ok


def test_answers_may_be_in_a_books_notation():
    scale = r"s2 \sim IG(a + n/2, b + \frac12 \sum_i (y_i - \bar y)^2 + \frac{k_0 n}{2 (k_0 + n)} (\bar y - m_0)^2)"
    mean = r"\mu \sim N(\frac{k_0 m_0 + n \bar y}{k_0 + n}, \frac{s2}{k_0 + n})"
    assert model_of("normal").check("s2", scale, integrate="mu")
    assert model_of("normal").check(["mu", "s2"], f"{scale}\n{mean}", notation="hoff")
    block = "Q = k0 I + X'X\nbeta ~ N(Q^{-1} X'y, Q^{-1} / tau)"
    assert model_of("conjugate regression").check(["beta"], block, notation="hoff")
    misread = model_of("conjugate regression").check(["beta"], block, notation="bugs")
    assert not misread.ok
    assert misread.reading.startswith("dmnorm")


def test_sums_over_observed_and_censored_rows_are_kept_apart():
    code = "rate ~ dgamma(2, 1); for (i in 1:4) { t[i] ~ dexp(rate); late[i] ~ dinterval(t[i], 3) }"
    model = fc.Model.from_bugs(f"model {{ {code} }}", {"t": [1, 2, np.nan, np.nan], "late": [0, 0, 1, 1]})
    words = str(model.explain("t", integrate="rate"))
    assert "S + T" in words
    assert "t[i] observed" in words


def test_a_closed_form_and_a_ratio_say_which_rows_they_sum():
    model = fc.Model.from_bugs(
        """model {
          m[1] <- a; m[2] <- b; a ~ dgamma(1, 1); b ~ dgamma(1, 1); c ~ dgamma(1, 1); d ~ dgamma(1, 1)
          for (i in 1:4) { y[i] ~ dpois(m[g[i]]) }
          for (i in 1:2) { x[i] ~ dpois(c) }
          for (i in 3:4) { x[i] ~ dpois(d) }
        }""",
        {"y": [1, 2, 3, 4], "x": [5, 0, 2, 7], "g": [1, 2, 1, 2]},
    )
    shown = str(model.closed_form())
    for part in ("{i: g[i] = 1} y[i]", "{i: g[i] = 2} y[i]", "{i: i <= 2} x[i]", "{i: i >= 3} x[i]"):
        assert f"sum_{part}" in shown
    assert "sum_{i: g[i] = 2} y[i]" in str(model.metropolis("b", "log"))


@pytest.mark.parametrize(
    ("slip", "finding"),
    [("none", ""), ("shifted", "centred"), ("wide", "spread"), ("apart", "Your draws"), ("fixed", "same value")],
)
def test_a_function_that_draws_a_block(slip, finding):
    x, y = np.array([1.3, 0.2, 1.8, 2.9, 0.6]), np.array([1.1, -0.7, 2.3, 2.6, 0.9])
    code = "model { a ~ dflat(); b ~ dflat(); t ~ dgamma(2, 1); for (i in 1:5) { y[i] ~ dnorm(a + b * x[i], t) } }"
    design = np.c_[np.ones(5), x]
    covariance = np.linalg.inv(design.T @ design)
    mean, sd = covariance @ design.T @ y, np.sqrt(np.diag(covariance))
    root = np.linalg.cholesky(covariance)
    root = {"wide": 1.2 * root, "apart": np.diag(sd), "fixed": 0 * root}.get(slip, root)

    def draw(state, rng):
        return mean + (root @ rng.normal(size=2) + 0.3 * sd * (slip == "shifted")) / np.sqrt(state["t"])

    verdict = fc.Model.from_bugs(code, {"x": x, "y": y}).check(["a", "b"], draw=draw)
    assert verdict.ok == (slip == "none")
    assert finding in str(verdict)


@pytest.mark.parametrize("excess", [0, 0.5])
def test_a_slip_in_a_block_draw_that_many_rows_hide_shows_in_a_few(excess):
    code = "model { for (i in 1:n) { y[i] ~ dnorm(mu, tau) }; mu ~ dnorm(0, tau); tau ~ dgamma(a, b) }"
    model = fc.Model.from_bugs(code, {"y": np.random.default_rng(1).normal(size=400), "n": 400, "a": 2.5, "b": 1.5})

    def draw(s, rng):
        y, n = s["y"], s["n"]
        tau = rng.gamma(s["a"] + n / 2 + excess, 1 / (s["b"] + (y @ y - y.sum() ** 2 / (n + 1)) / 2))
        return [rng.normal(y.sum() / (n + 1), (tau * (n + 1)) ** -0.5), tau]

    verdict = model.check(["mu", "tau"], draw=draw)
    assert verdict.headline.startswith("Not right" if excess else "Right")
    assert "Not answered yet" in model.check(["mu", "tau"], draw=...).headline


@pytest.mark.parametrize("built_in", ["y", "n", "a"])
def test_a_right_block_draw_with_numbers_built_in_is_not_called_wrong(built_in):
    code = "model { for (i in 1:n) { y[i] ~ dnorm(mu, tau) }; mu ~ dnorm(0, tau); tau ~ dgamma(a, b) }"
    data = {"y": np.random.default_rng(1).normal(size=400), "n": 400, "a": 2.5, "b": 1.5}

    def draw(s, rng):
        y, n, a, b = ((data if name == built_in else s)[name] for name in data)
        tau = rng.gamma(a + n / 2, 1 / (b + (y @ y - y.sum() ** 2 / (n + 1)) / 2))
        return [rng.normal(y.sum() / (n + 1), (tau * (n + 1)) ** -0.5), tau]

    verdict = fc.Model.from_bugs(code, data).check(["mu", "tau"], draw=draw)
    assert verdict.ok
    assert verdict.headline.startswith("In doubt")
