"""Sums over many children keep their values, and their digits, while a sweep stops visiting the rows."""

import re

import numpy as np
import pytest

import fullcond as fc
from fullcond.conditionals.conditional import Conjugate
from fullcond.gibbs import evaluate
from fullcond.gibbs.evaluate import Formula
from fullcond.gibbs.sampler import StateLayout
from fullcond.teach.states import starting_state

N = 5000
RNG = np.random.default_rng(1)
DATA = {
    "y": RNG.normal(size=N),
    "X": RNG.normal(size=(N, 3)),
    "w": RNG.gamma(3, size=N),
    "g": RNG.integers(1, 4, N),
    "count": RNG.poisson(3, N),
}
PRIORS = "for (k in 1:3) { b[k] ~ dnorm(0, 1); tau[k] ~ dgamma(2, 2) }; s ~ dunif(0, 5)"


def sums_over_children(model):
    derivations = model.spec.derivations
    for conditional in (each for factor in derivations.latent for each in derivations.conditionals(factor)):
        exprs = [conditional.log_kernel]
        if isinstance(conditional, Conjugate):
            exprs += [value for _, value, _ in conditional.distribution.parameters]
        yield from (Formula(model.spec.graph, expr, conditional.rows) for expr in exprs)


@pytest.mark.parametrize(
    "row",
    [
        "y[i] ~ dnorm(b[1], tau[1])",
        "y[i] ~ dnorm(inprod(b[], X[i, ]), w[i] * tau[1])",
        "m[i] <- b[g[i]] + s * X[i, 1]; y[i] ~ dnorm(m[i], tau[g[i]])",
        "count[i] ~ dpois(w[i] * exp(b[g[i]]))",
        "w[i] ~ dgamma(s, tau[2])",
    ],
)
def test_the_sums_are_those_over_every_row(row, monkeypatch):
    data = {name: values for name, values in DATA.items() if re.search(rf"\b{name}\[", row)}
    model = fc.Model.from_bugs(f"model {{ {PRIORS}; for (i in 1:{N}) {{ {row} }} }}", data)
    graph = model.spec.graph
    state = StateLayout(graph).named(starting_state(graph, None, np.random.default_rng(1)))
    short = list(sums_over_children(model))
    monkeypatch.setattr(evaluate, "MANY_CHILDREN", np.inf)
    for formula, by_rows in zip(short, sums_over_children(model), strict=True):
        np.testing.assert_allclose(formula(state), by_rows(state), rtol=1e-9)
        assert all(operation.size < 100 for operation in formula._operations)


def test_a_sum_of_squares_keeps_its_digits_far_from_0():
    y = 1e9 + DATA["y"]
    code = f"model {{ mu ~ dflat(); tau ~ dgamma(1, 1); for (i in 1:{N}) {{ y[i] ~ dnorm(mu, tau) }} }}"
    model = fc.Model.from_bugs(code, {"y": y})
    derivations = model.spec.derivations
    (tau,) = derivations.conditionals(next(factor for factor in derivations.latent if factor.variable.name == "tau"))
    rate = Formula(model.spec.graph, tau.distribution.rate, tau.rows)({"mu": np.array(1e9)})
    assert rate == pytest.approx([1 + np.sum((y - 1e9) ** 2) / 2], rel=1e-6)
