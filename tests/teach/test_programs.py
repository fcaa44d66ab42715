"""Answers that were silently read as something else: R programs, the reach of signs, supports and conventions."""

import numpy as np
import pytest

import fullcond as fc
from teach.problems import PROBLEMS
from teach.test_reading import model_named

TAU = "tau <- rgamma(1, a + n / 2, b + SS / 2)"
SQUARES = "SS <- sum((y - mu)^2)"
MU = "mu <- rnorm(1, (p * m + tau * sum(y)) / (p + n * tau), 1 / sqrt(p + n * tau))"
THETA = "v <- 1 / (sum(g == j) / sigma2 + 1 / tau2); theta[j] <- rnorm(1, v * (sum(y[g == j]) / sigma2 + mu / tau2), sqrt(v))"  # noqa: E501
BETA = "V <- solve(P + tau * t(X) %*% X); beta <- V %*% (P %*% beta0 + tau * t(X) %*% y) + t(chol(V)) %*% rnorm(2)"
KERNEL = r"p(\tau | \cdot) \propto \tau^{a+n/2-1} \exp\{-\tau(b+\sum_i (y_i-\mu)^2/2)\}"
CODE = "model { for (i in 1:n) { y[i] ~ dnorm(mu, tau) }; mu ~ dnorm(m, p); tau ~ dgamma(a, b) }"
DATA = {"y": [2.1, 3.4, 0.7, 1.2, 4.4], "n": 5, "m": 0.5, "p": 0.3, "a": 3, "b": 2}
NORMAL = fc.Model.from_bugs(CODE, DATA)


def model_of(name):
    return model_named(name) if name else NORMAL


# Each answer is right. With its last field's first text replaced by the second, it is wrong.
@pytest.mark.parametrize(
    ("name", "node", "answer", "slip"),
    [
        ("", "tau", "tau[s] <- rgamma(1, a + n / 2, b + sum((y - mu[s - 1])^2) / 2)", ("^2", "^4")),
        ("", "tau", "for (i in 2:S) { tau[i] <- rgamma(1, a + n / 2, b + sum((y - mu[i])^2) / 2) }", ("a +", "")),
        ("", "tau", "tau^(t+1) ~ Gamma(a + n/2, b + sum_i (y_i - mu^(t))^2 / 2)", ("mu^(t)", "mu^(a)")),
        ("", "tau", f"SS <- 0\nfor (i in 1:n) {{ r <- y[i] - mu; SS <- SS + r^2 }}\n{TAU}", ("1:n", "2:n")),
        ("", "tau", f"{SQUARES} / 2\nSS *= 2\n{TAU}", ("*=", "+=")),
        ("", "tau", f"{SQUARES}\n{TAU.replace('rg', '1 / rg')}\ntau <- 1 / tau", ("1 / tau", "2 / tau")),
        ("", "tau", f"mu <- 0; tau <- 1\nfor (s in 1:100) {{\n{MU}\n{SQUARES}\n{TAU}\n}}", (MU, "mu <- 0")),
        ("", "mu", f"mu <- 0; tau <- 1\nfor (s in 1:100) {{\n{MU}\n{SQUARES}\n{TAU}\n}}", ("p * m", "m")),
        ("", "tau", f"update <- function(y, mu) {{\n{SQUARES}\nreturn({TAU[7:]})\n}}", ("SS / 2", "SS")),
        ("", "tau", "a <- a + n / 2\ntau ~ dgamma(a, b + sum((y - mu)^2) / 2)", ("a + n", "n")),
        ("", "tau", r"Gamma(a + n/2, b + \frac n2 \overline{(y - \mu)^2})", (")^2}", ")}^2")),
        ("", "tau", r"Gamma(a + n/2, b + \frac n2 (\overline{y^2} - 2\mu\bar y + \mu^2))", ("y^2}", "y}^2")),
        ("", "tau", r"Gamma(a + n/2, b + \|y - \mu\|_2^2 / 2)", ("_2^2", "_2")),
        ("", "tau", r"\prod_i [\tau^{1/2} e^{-\tau(y_i-\mu)^2/2}] \tau^{a-1} e^{-b\tau}", ("a-1", "a")),
        ("", "tau", r"\prod_i e^{-\tau(y_i-\mu)^2/2} \tau^{1/2} \tau^{a-1} e^{-b\tau}", ("1/2", "n/3")),
        ("", "tau", KERNEL + r", \quad \tau > 0", ("> 0", "> 1")),
        ("", "tau", "tau ~ Gamma(a + n/2, b + sum_i (y_i - mu)^2 / 2), tau > 0", ("> 0", "< 1")),
        ("", "mu", "exp(-tau sum_i (y_i - mu)^2 / 2 - p (mu - m)^2 / 2) I(tau > 0)", ("I(tau", "I(mu")),
        ("hoff", "theta", f"for (j in 1:m) {{ {THETA.replace('y[g == j]', 'y[which(g == j)]')} }}", ("mu /", "1 /")),
        ("hoff", "theta", f"for (s in 2:S) for (j in 1:m) {{ {THETA.replace('[j]', '[s, j]')} }}", ("sqrt", "")),
        ("", "tau", f"for (i in 1:n) b <- (y[i] - mu)^2 / 2 + b\n{TAU.replace(' + SS / 2', '')}", ("1:n", "1:4")),
        ("", "tau", f"r <- y - mu; SS <- sum(diag(r %*% t(r))) + sum(diff(y)) - y[n] + y[1]\n{TAU}", ("diag", "abs")),
        ("", "tau", f"y <- d$y; a <- 3\nMy answer (sorry, late\n{SQUARES}\n{TAU}", ("a <- 3", "a <- 4")),
        ("regression", "beta", BETA, ("t(chol(V))", "chol(V)")),
    ],
)
def test_an_answer_is_right_until_it_has_a_slip(name, node, answer, slip):
    assert model_of(name).check(node, answer, general=True).ok
    assert not model_of(name).check(node, answer.replace(*slip)).ok


@pytest.mark.parametrize(
    ("name", "node", "answer", "words"),
    [
        ("", "tau", f"{SQUARES}\nif (n > 2) SS <- 2 * SS\n{TAU}", "`if` and `while`"),
        ("", "tau", f"{SQUARES}\nif (n > 2) {{\n  r <- 1\n  SS <- 2 * SS\n}}\n{TAU}", "`if` and `while`"),
        ("", "tau", f"{SQUARES} / 2\nfor (k in 1:2) SS <- 2 * SS\n{TAU}", "may only add"),
        ("", "tau", f"r <- y - mu; r[1] <- 0; SS <- sum(r^2)\n{TAU}", "one element of `r`"),
        ("", "tau", f"for (i in 1:n) r <- (y[i] - mu)^2\nSS <- sum(r)\n{TAU}", "only its last value"),
        ("", "tau", f"{SQUARES}\nfor (s in 1:S) {{\n{MU}\n{TAU}\n}}", "`SS` is stale"),
        ("", "tau", f"mu[s] <- rnorm(1); SS <- sum((y - mu[s - 1])^2)\n{TAU}", "stale"),
        ("", "tau", "Gamma(a + n/2, b + sum(y - mu)^2 / 2)", "each term raised"),
        ("", "tau", "tau^(a + n/2 - 1) e^-tau (b + sum_i (y_i - mu)^2 / 2)", "How far"),
        ("hoff", "theta", f"for (j in 2:m) {{ {THETA} }}", r"leaves out `theta\[1\]`"),
        ("hoff", "theta", "theta <- mu + rnorm(1)", "one random number"),
        ("hoff", "theta[2]", "theta_1 ~ N(0, var = 1)", r"about `theta\[1\]`"),
    ],
)
def test_what_cannot_be_read_faithfully_is_refused(name, node, answer, words):
    with pytest.raises(fc.FullcondError, match=words):
        model_of(name).check(node, answer)


@pytest.mark.parametrize(
    ("node", "answer", "meant", "read_as"),
    [
        ("tau", "Gamma(a + n/2, 1 / (b + sum_i (y_i - mu)^2 / 2))", "scale", "rate"),
        ("1 / tau", "IG(a + n/2, 1 / (b + sum_i (y_i - mu)^2 / 2))", "rate", "scale"),
        ("mu", MU.replace("sqrt", ""), "variance", "standard deviation"),
    ],
)
def test_an_answer_in_another_convention_is_told_so(node, answer, meant, read_as):
    verdict = NORMAL.check(node, answer)
    assert not verdict.ok
    assert "another convention" in verdict.headline
    assert f"is the {meant}, but it was read as the {read_as}" in verdict.findings[0]


def test_a_support_does_not_end_a_derivation():
    steps = KERNEL.replace(r"\propto", r"&\propto") + r", \tau > 0 \\ &= \tau^a"
    assert "step 2" in NORMAL.check_derivation("tau", steps).headline


def test_a_convention_that_nobody_chose_is_stated():
    answer = "Gamma(a + n/2, b + sum_i (y_i - mu)^2 / 2)"
    assert "taken as its rate" in NORMAL.check("tau", answer).findings[0]
    assert not NORMAL.check("tau", answer, notation="bda").findings
    assert not NORMAL.check("tau", answer.replace("b +", "rate = b +")).findings


@pytest.mark.parametrize("prior", ["dpar(a, 0.5)", "dgamma(a, 1)"])
def test_a_kernel_needs_the_bounds_that_children_set(prior):
    code = f"model {{ for (i in 1:n) {{ y[i] ~ dunif(0, theta) }}; theta ~ {prior} }}"
    model = fc.Model.from_bugs(code, {"y": [1, 4, 2.5], "n": 3, "a": 2})
    kernel = "p(theta | y) ∝ " + ("theta^(-n-a-1)" if "par" in prior else "theta^(a-n-1) exp(-theta)")
    assert model.check("theta", f"{kernel}, theta > max(y)").ok
    for slip in ("", " I(theta > min(y))", " I(theta > 1.01 max(y))", " I(4 < theta < 500)"):
        assert not model.check("theta", kernel + slip).ok


def test_a_bound_among_the_data_is_not_infinity():
    model = fc.Model.from_bugs(CODE, DATA | {"y": np.linspace(1500, 4500, 200), "n": 200, "m": 3400, "p": 4e-6})
    answer = "dnorm((p * m + tau * sum(y)) / (p + n * tau), p + n * tau)"
    assert [model.check("mu", f"{answer} T(, {bound})").ok for bound in (2000, 3300, 1e9)] == [False, False, True]


def test_probabilities_after_an_equals_sign_add_up_to_one():
    code = "model { for (i in 1:3) { z[i] ~ dcat(w); y[i] ~ dpois(mu[z[i]]) } }"
    model = fc.Model.from_bugs(code, {"y": [1, 4, 2], "w": [0.3, 0.7], "mu": [1.5, 3]})
    weight = "w_k mu_k^y_i exp(-mu_k)"
    assert model.check("z", f"P(z_i = k | y) ∝ {weight}").ok
    assert model.check("z", f"P(z_i = k | y) = {weight} / (sum_l {weight.replace('_k', '_l')})").ok
    assert "add up to 1" in str(model.check("z", f"P(z_i = k | y) = {weight} / (sum_l w_l)"))


def test_settled_indicators_do_not_hide_a_slip_in_the_others():
    problem = PROBLEMS["occupancy"]
    model = fc.Model.from_bugs(problem["model"], problem["data"] | {"y": [0, 3000, 1000], "n": 3, "J": 4000})
    answer = problem["answers"]["z[i]"][0].replace("J", "4000")
    assert model.check("z[i]", answer).ok
    assert not model.check("z[i]", answer.replace("+ 1 - psi", "+ 1")).ok


def test_a_slip_shows_beside_tiny_data():
    problem, y = PROBLEMS["normal-inverse-gamma"], np.linspace(1e-6, 3e-6, 10_000)
    model = fc.Model.from_bugs(problem["model"], problem["data"] | {"y": y, "n": len(y), "m": 7e-7})
    answer = "dnorm(({} * 7e-7 + sum(y)) / 10000.3, 10000.3 / v)"
    assert [model.check("mu", answer.format(p)).ok for p in (0.3, 0.303)] == [True, False]


def test_a_node_that_is_computed_in_pieces_keeps_the_models_meaning():
    model = fc.Model.from_bugs(
        """model {
          m[1] <- 0; for (i in 2:n) { m[i] <- b * y[i - 1] }
          for (i in 1:n) { y[i] ~ dnorm(m[i], tau) }
          b ~ dnorm(0, 1); tau ~ dgamma(2, 3)
        }""",
        {"y": [1, 2, 0.5, 3, 2], "n": 5},
    )
    assert model.check_derivation("tau", str(model.explain("tau")), notation="bugs").ok


def test_sample_needs_a_probability_for_each_value():
    model = fc.Model.from_bugs("model { z ~ dcat(w[]); y ~ dnorm(mu[z], 1) }", {"y": 1, "w": [0.3, 0.7], "mu": [0, 3]})
    answer = "z <- sample({}, 1, prob = w * dnorm(y, mu, 1))"
    assert model.check("z", answer.format("1:2")).ok
    assert model.check("z", answer.format("2")).ok
    with pytest.raises(fc.FullcondError, match="probabilities and their values"):
        model.check("z", answer.format("1:3"))
