"""The numpy sampler's formulas have the values of those that are compiled for Rust."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, note, reject, settings
from hypothesis import strategies as st

import fullcond as fc
from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.gibbs.evaluate import Formula
from fullcond.gibbs.log_kernel import log_kernel
from fullcond.gibbs.sampler import StateLayout
from fullcond.teach.evaluating import evaluated
from fullcond.teach.states import starting_state
from support.identities import NoStateError, simulated
from support.interpreter import Interpreter
from support.random_models import DATA, models
from teach.classroom import MODELS
from teach.classroom import model as classroom_model


def assert_same_values(model, vector):
    """Every factor's density, and every conditional's kernel, weights and parameters."""
    graph, derivations = model.spec.graph, model.spec.derivations
    formulas = [(factor.log_density, factor.rows) for factor in graph.factors]
    for conditional in (each for factor in derivations.latent for each in derivations.conditionals(factor)):
        formulas.append((conditional.log_kernel, conditional.rows))
        if isinstance(conditional, Enumerated):
            formulas.append((conditional.log_weights, conditional.rows))
        if isinstance(conditional, Conjugate):
            formulas += [(value, conditional.rows) for _, value, _ in conditional.distribution.parameters]
    state, lowering = StateLayout(graph).named(vector), model.spec.layout.lowering(vector)
    with np.errstate(all="ignore"):
        for expr, rows in formulas:
            expected = evaluated(lowering, expr, rows, np.nan)
            np.testing.assert_allclose(Formula(graph, expr, rows)(state), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_the_models_of_a_course(name):
    model = classroom_model(name)
    assert_same_values(model, starting_state(model.spec.graph, None, np.random.default_rng(1)))


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(models(), st.integers(0, 2**32))
def test_random_models(written, seed):
    note(written.code)
    try:
        data, values = simulated(written.code, DATA, written.observed, np.random.default_rng(seed))
    except NoStateError:
        reject()
    model = fc.Model.from_bugs(written.code, data)
    state = model.spec.layout.pack(Interpreter(written.code, data).arrays(values), strict=False)
    assert not np.isnan(state).any()
    assert_same_values(model, state)


@pytest.mark.parametrize(
    "code",
    [
        "a ~ dnorm(0, 1); x[1] ~ dnorm(0, 1); for (t in 2:4) { x[t] <- sin(a) * x[t - 1] }; y ~ dnorm(x[4], 1)",
        "a ~ dnorm(0, 1); x[1] <- a; for (t in 2:4) { x[t] <- x[t - 1] / 2 + a }; y ~ dnorm(x[4], 1)",
        "a ~ dnorm(0, 1); u[1] <- a; v[1] <- 1; y ~ dnorm(v[3], 1)\n"
        "for (t in 2:3) { u[t] <- cos(u[t - 1]); v[t] <- v[t - 1] * u[t] }",
        "a ~ dnorm(0, 1); z ~ dcat(c(1, 1)); m[1, 1] <- a; m[2, 1] <- 2 * a; m[1, 2] <- m[z, 1]; y ~ dnorm(m[1, 2], 1)",
        "for (i in 1:3) { k[i] ~ dbin(0.4, i) }; y ~ dnorm(sum(k[]), 1)",
        "x0 ~ dnorm(0, 1); y ~ dnorm(x400, 1); " + "; ".join(f"x{k + 1} <- sin(x{k})" for k in range(400)),
    ],
    ids=["recursion", "linear recursion", "two recursions", "unknown index", "ragged weights", "long chain"],
)
def test_awkward_definitions(code):
    model = fc.Model.from_bugs(f"model {{ {code} }}", {"y": 0.3})
    assert_same_values(model, starting_state(model.spec.graph, None, np.random.default_rng(1)))


@pytest.mark.parametrize(
    ("link", "y", "b", "expected"),
    [("logit", 0, 900, -900), ("logit", 1, -900, -900), ("probit", 0, 40, -804.608442), ("cloglog", 0, 7, -np.exp(7))],
)
def test_a_kernel_keeps_its_digits_where_a_probability_rounds_to_0_or_1(link, y, b, expected):
    model = fc.Model.from_bugs(f"model {{ b ~ dflat(); {link}(p) <- b; y ~ dbern(p) }}", {"y": y})
    (factor,) = model.spec.derivations.latent
    (conditional,) = model.spec.derivations.conditionals(factor)
    kernel = Formula(model.spec.graph, log_kernel(conditional.log_kernel, {factor.variable}, whole=False), factor.rows)
    with np.errstate(all="ignore"):
        assert kernel({"b": np.array(float(b))}) == pytest.approx([expected])
