"""The marginal likelihood, against closed forms, quadrature and averages over the prior."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import fullcond as fc
from fullcond.compiler.instructions import function
from fullcond.graph.relations import Role
from fullcond.plan.forward import drawn, in_order
from fullcond.run.engines import fastest_machine

Y = np.array([0.8, 1.9, 0.4])


def evidence(code, data):
    return fc.Model.from_bugs(f"model {{ {code} }}", data).sample(seed=1, cores=1).evidence()


def test_conjugate_parts_are_exact():
    code = """m ~ dnorm(1, 0.25); for (i in 1:3) { y[i] ~ dnorm(m, 1) }
        r ~ dgamma(2, 3); k ~ dpois(r); c ~ dexp(2)"""
    found = evidence(code, {"y": Y, "k": 4, "c": 1})
    expected = stats.multivariate_normal(np.ones(3), np.eye(3) + 4).logpdf(Y) + stats.nbinom(2, 0.75).logpmf(4)
    assert (found.log, found.se) == (pytest.approx(expected + np.log(2) - 2), 0)


def test_a_hierarchy_with_hundreds_of_effects():
    y = np.random.default_rng(0).normal(1, 2, 300)
    code = "m ~ dnorm(0, 0.1); s ~ dunif(0, 5); for (i in 1:300) { u[i] ~ dnorm(m, 1 / s^2); y[i] ~ dnorm(u[i], 1) }"

    def log_joint(s):
        within = stats.norm(y.mean(), np.hypot(s, 1)).logpdf(y).sum() + np.log(2 * np.pi * (s**2 + 1) / 300) / 2
        return within + stats.norm(0, np.sqrt(10 + (s**2 + 1) / 300)).logpdf(y.mean()) - np.log(5)

    area = integrate.quad(lambda s: np.exp(log_joint(s) - log_joint(1.7)), 0, 5, points=[1.7])[0]
    found = evidence(code, {"y": y})
    assert 0 < found.se < 0.01
    assert found.log == pytest.approx(log_joint(1.7) + np.log(area), abs=5 * found.se)


@pytest.mark.parametrize("groups", [15, 200])
def test_a_poisson_hierarchy_with_normal_effects(groups):
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(rng.normal(3, 0.5, groups)))
    code = "s ~ dunif(0, 2); for (i in 1:n) { u[i] ~ dnorm(3, 1 / s^2); y[i] ~ dpois(exp(u[i])) }"
    s, u = np.linspace(0.1, 2, 400), np.linspace(-2, 7, 1000)
    each = stats.norm(3, s[:, None]).pdf(u) @ stats.poisson(np.exp(u[:, None])).pmf(y) * (u[1] - u[0])
    found = evidence(code, {"y": y, "n": groups})
    assert 0 < found.se < 0.05
    assert found.log == pytest.approx(
        special.logsumexp(np.log(each).sum(axis=1), b=(s[1] - s[0]) / 2), abs=5 * found.se
    )


def test_hundreds_of_conjugate_effects():
    y = np.random.default_rng(0).negative_binomial(3, 0.4, 300)
    b = np.linspace(0.3, 1.5, 2000)
    log_joint = stats.nbinom(3, (b / (1 + b))[:, None]).logpmf(y).sum(axis=1) - b
    found = evidence("b ~ dexp(1); for (i in 1:300) { r[i] ~ dgamma(3, b); y[i] ~ dpois(r[i]) }", {"y": y})
    assert found.log == pytest.approx(special.logsumexp(log_joint, b=b[1] - b[0]), abs=5 * found.se)


EACH = "for (i in 1:3) { y[i] ~ %s }"


@pytest.mark.parametrize(
    "code",
    [
        "a ~ dunif(-3, 3); s ~ dnorm(0, 1) T(0,);" + EACH % "dt(a * a, s, 4)",
        "a ~ dgamma(0.01, 0.01);" + EACH % "dt(a, 1, 4)",
        "n ~ dpois(2); a ~ dlnorm(0, 1);" + EACH % "dt(n, a, 4)",
        "t ~ dgamma(2, 2); for (i in 1:3) { r[i] ~ dgamma(2, t); y[i] ~ dexp(r[i]) }",
        "a ~ dt(0, 1, 5); p ~ dbeta(2, 2); for (i in 1:3) { z[i] ~ dbern(p); y[i] ~ dnorm(a * z[i], 1) }",
        "p[1:3] ~ ddirch(one[]);" + EACH % "dt(3 * p[i], 1, 4)",
        "P[1:3, 1:3] ~ dwish(I[, ], 4);" + EACH % "dt(P[1, i], 1, 4)",
        "R[1:3, 1:3] ~ dlkj(3, 2);" + EACH % "dt(R[1, i], 1, 4)",
        "t ~ dexp(1); b[1:3] ~ dmnorm(one[], I[, ]);" + EACH % "dnorm(b[i], t)",
        "for (k in 1:3) { c[k] ~ dnorm(0, 1) }; d[1:3] <- sort(c[]);" + EACH % "dt(d[i], 1, 4)",
        "t ~ dexp(1); u[1] ~ dnorm(0, 1); for (k in 2:3) { u[k] ~ dnorm(u[k - 1], t) };" + EACH % "dnorm(u[i], 1)",
        "a ~ dexp(1); z[1] ~ dbern(0.3); for (k in 2:3) { z[k] ~ dbern(0.2 + 0.5 * z[k - 1]) };"
        + EACH % "dnorm(a * z[i], 1)",
        "a ~ dnorm(0, 1); w ~ dnorm(a, 1); over ~ dinterval(w, 1);" + EACH % "dnorm(a, 1)",
    ],
)
def test_it_is_the_mean_likelihood_under_the_prior(code):
    data = {"y": Y, "one": np.ones(3), "I": np.eye(3), "over": 1}
    model = fc.Model.from_bugs(f"model {{ {code} }}", {name: x for name, x in data.items() if name in code})
    graph, count = model.spec.graph, 200_000
    prior = in_order(graph, graph.lowering, list(graph.inputs), lambda parents, f: drawn(parents, f, "prior"))
    likelihood = fastest_machine(function([], graph.log_density(graph.with_role(Role.OBSERVED), prior)))
    logs = np.nan_to_num(likelihood.evaluate(np.zeros((count, 0)), 1), nan=-np.inf)
    expected = special.logsumexp(logs) - np.log(count)
    error = np.exp(logs - expected).std() / np.sqrt(count)
    found = model.sample(seed=1, cores=1).evidence()
    assert found.log == pytest.approx(expected, abs=5 * np.hypot(found.se, error))


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("m ~ dflat();" + EACH % "dnorm(m, 1)", "prior of `m` is improper"),
        ("m ~ dnorm(0, 1); c ~ dconstraint(m > 0);" + EACH % "dnorm(m, 1)", "restricts the prior"),
        ("for (k in 1:13) { b[k] ~ dt(0, 1, 9) };" + EACH % "dnorm(sum(b[]), 1)", "at most 12"),
    ],
)
def test_it_is_refused_where_it_has_no_meaning_or_cannot_be_trusted(code, reason):
    with pytest.raises(fc.FullcondError, match=reason):
        evidence(code, {"y": Y, "c": 1})
