"""Metropolis-Hastings ratios, against densities that scipy gives."""

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc
from fullcond.teach.document import Display
from teach.printed import multiplied

CODE = """model {
  a ~ dgamma(2, 3); p ~ dbeta(2, 5); mu ~ dnorm(1, 4)
  for (i in 1:n) { u[i] ~ dnorm(mu, 2); y[i] ~ dpois(exp(u[i])); t[i] ~ dweib(a, 1) }
  k ~ dbin(p * p, 9)
}"""
T = np.array([0.4, 1.7, 0.9])
AT = {"a": 1.3, "p": 0.4, "mu": 0.2, "u": [0.1, 0.5, -0.3]}
TARGET = "(a.new / a)^(1 + n) * exp(-3 * (a.new - a) + (a.new - a) * sum(log(t)) - sum(t^a.new) + sum(t^a))"


@pytest.fixture(scope="module")
def model():
    return fc.Model.from_bugs(CODE, {"n": 3, "y": [1, 4, 0], "t": T, "k": 4})


@pytest.mark.parametrize(
    ("node", "proposal", "q"),
    [
        ("a", "random walk", lambda to, x: stats.norm.logpdf(to, x)),
        ("a", "log", lambda to, x: stats.lognorm.logpdf(to, 1, scale=x)),
        ("a", "dlnorm(log(a), 4)", lambda to, x: stats.lognorm.logpdf(to, 0.5, scale=x)),
        ("a", "log(a.new) ~ dnorm(0, 4)", lambda to, x: stats.lognorm.logpdf(to, 0.5)),
        ("a", "s <- 5; dgamma(s, s / a)", lambda to, x: stats.gamma.logpdf(to, 5, scale=x / 5)),
        ("a", "dnorm(a, 1) T(0, )", lambda to, x: stats.truncnorm.logpdf(to, -x, np.inf, x)),
        ("a", "dunif(a / 2, 2 * a)", lambda to, x: stats.uniform.logpdf(to, x / 2, 1.5 * x)),
        ("p", "logit", lambda to, x: stats.norm.logpdf(special.logit(to), special.logit(x)) - np.log(to * (1 - to))),
        ("p", "dbeta(3, 2)", lambda to, x: stats.beta.logpdf(to, 3, 2)),
        ("mu", "dnorm(mu / 2, 1)", lambda to, x: stats.norm.logpdf(to, x / 2)),
    ],
)
def test_the_ratio_is_the_joints_times_the_proposals(model, node, proposal, q):
    x, to = AT[node], 0.8
    right = model.log_density(AT | {node: to}) - model.log_density(AT) + q(x, to) - q(to, x)
    ratio = model.metropolis(node, proposal)
    assert ratio.log_ratio(to, AT) == pytest.approx(right)
    move, last = (
        ratio._move(ratio._models.actual()),
        [block for block in ratio.blocks if isinstance(block, Display)][-1],
    )
    printed = move.function_of(multiplied(last.factors))(move.trial.layout.pack(AT)[None], np.array([[to]]))
    assert np.log(printed.item()) == pytest.approx(right)


def test_the_derivation_shows_what_cancels(model):
    words = str(model.metropolis("p", "logit"))
    assert "symmetric" in words
    assert "Jacobian" in words
    assert "((1 - p.new) / (1 - p))^5" in words.rpartition("r =")[2]
    assert "symmetric" in str(model.metropolis("mu", "dnorm(mu, 4)"))
    assert "symmetric" not in str(model.metropolis("mu", "dnorm(mu / 2, 4)"))


@pytest.mark.parametrize(
    ("proposal", "answer", "words"),
    [
        ("log", f"{TARGET} * a.new / a", "Right:"),
        ("log", f"min(1, {TARGET} * a.star / a)", "Right:"),
        ("log", TARGET, "left out the Jacobian"),
        ("log", f"{TARGET} * a / a.new", "Jacobian is upside down"),
        ("log", f"1 / ({TARGET} * a.new / a)", "ratio is upside down"),
        ("log", f"log({TARGET} * a.new / a)", "`log_ratio=`"),
        ("log", f"2 * {TARGET} * a.new / a", "Not right"),
        ("random walk", f"r <- {TARGET}", "Right:"),
        ("dexp(2)", f"{TARGET} * exp(2 * (a.new - a))", "Right:"),
        ("dexp(2)", f"{TARGET} * dexp(a, 2) / dexp(a.new, 2)", "Right:"),
        ("dexp(2)", TARGET, "left out the Hastings term"),
        ("dexp(2)", f"{TARGET} * exp(2 * (a - a.new))", "Hastings term is upside down"),
    ],
)
def test_a_ratio_is_marked_and_its_mistake_named(model, proposal, answer, words):
    assert words in str(model.metropolis("a", proposal).check(answer))


def test_a_distribution_is_not_a_ratio(model):
    with pytest.raises(fc.FullcondError, match="not a distribution"):
        model.metropolis("mu").check("mu ~ dflat()")


def test_each_node_of_a_plate_has_its_ratio(model):
    likelihood = "y[i] * (u.new[i] - u[i]) - exp(u.new[i]) + exp(u[i])"
    assert model.metropolis("u").check(log_ratio=f"{likelihood} - (u.new[i] - mu)^2 + (u[i] - mu)^2", general=True)
    assert "priors" in str(model.metropolis("u[i]").check(log_ratio=likelihood))
    assert model.metropolis("u[i]", "dnorm(mu, 2)").check(log_ratio=likelihood)
    assert model.metropolis("u[2]", "dnorm(u[2] / 2, 1)").log_ratio(1.0, AT) == pytest.approx(
        model.metropolis("u", "dnorm(u[i] / 2, 1)").log_ratio(1.0, AT)[1]
    )


@pytest.mark.parametrize(
    ("node", "proposal", "words"),
    [
        ("mu", "log", "not defined for every value"),
        ("a", "logit", "not defined for every value"),
        ("a", "sqrt(a) ~ dnorm(0, 1)", "log or the logit"),
        ("a", "dpois(3)", "cannot take the values"),
        ("a", "dnorm(a, s)", "`s` is in neither"),
        ("a", "log walk", "or one of 'random walk'"),
        ("y", "log", "must name unknowns"),
    ],
)
def test_a_proposal_that_cannot_serve_is_refused(model, node, proposal, words):
    with pytest.raises(fc.FullcondError, match=words):
        model.metropolis(node, proposal)


@pytest.mark.parametrize(
    "ratio",
    [
        r"r = \left(\frac{\mu^*}{\mu}\right)^{a+\sum_i y_i} e^{-(b+n)(\mu^*-\mu)}",
        r"\alpha = \min\{1, (\mu'/\mu)^{A} e^{-(b+n)(\mu'-\mu)}\} where A = a+n\bar y",
        "S <- sum(y)\nr <- (mu.star/mu)^(a+S) * exp(-(b+n) * (mu.star-mu))",
    ],
)
def test_a_ratio_is_read_in_any_notation(ratio):
    code = "model { for (i in 1:n) { y[i] ~ dpois(mu) }; mu ~ dgamma(a, b) }"
    move = fc.Model.from_bugs(code, {"y": [1, 4, 2], "n": 3, "a": 2, "b": 1.5}).metropolis("mu", "log")
    assert move.check(ratio).ok
    assert move.check(ratio).reading
    assert "Jacobian" in str(move.check(ratio.replace("a+", "a-1+")))


@pytest.mark.parametrize("likelihood", ["p(y | {})", "L({})", "(prod_i {0}^y_i exp(-{0}))"])
def test_a_ratio_of_likelihoods_that_underflow_is_marked(likelihood):
    code = "model { for (i in 1:n) { y[i] ~ dpois(r) }; r ~ dgamma(a, b) }"
    model = fc.Model.from_bugs(code, {"y": [4000, 5100, 2900], "n": 3, "a": 2.5, "b": 1.5})
    new, old = (f"{likelihood.format(x)} * p({x})" for x in ("r.new", "r"))
    ratio = model.metropolis("r", "log")
    assert ratio.check(f"{new} * r.new / ({old} * r)").ok
    assert not ratio.check(f"{new} / ({old})").ok
