"""Gradients against central differences."""

import inspect

import numpy as np
import pytest

from fullcond.dataflow.elementwise import STEPWISE, Map, apply, mul
from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.matrices import log_determinants, matrices
from fullcond.dataflow.structured import Take, recursion, segments
from fullcond.dataflow.substitution import substituted
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Vector
from fullcond.expr.primitives import PRIMITIVES


def arity(function):
    return getattr(function, "nin", None) or len(inspect.signature(function).parameters)


def assert_gradient(evaluate, vector, node, state):
    total = sum_all(vector.scaled(np.linspace(1, 2, len(vector))))
    steps = 1e-6 * np.eye(len(state))
    expected = [(evaluate(total, node, state + h) - evaluate(total, node, state - h))[0] / 2e-6 for h in steps]
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(evaluate(gradient(total, node), node, state), expected, rtol=2e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "position"),
    [(name, k) for name, function in PRIMITIVES.items() if name not in STEPWISE for k in range(arity(function))],
)
def test_every_primitive(evaluate, name, position):
    rng, node = np.random.default_rng(position), Input("x", 4)
    values = rng.uniform(0.1, 0.9, (arity(PRIMITIVES[name]), 4)) + (name == "acosh")
    values[0, :2] *= {"abs": -1, "ifelse": 0 if position else 1}.get(name, 1)
    operands = [node.output if k == position else Vector(row) for k, row in enumerate(values)]
    vector = Map(name, 4, operands).output
    assert_gradient(evaluate, vector, node, values[position])


def test_an_operand_that_is_repeated_collects_every_share(evaluate):
    node = Input("x", 5)
    vector = apply("pow", node.at(np.arange(4)), node.at(np.full(4, 4)))
    assert_gradient(evaluate, vector, node, np.array([0.5, 1, 2, 3, 1.7]))


@pytest.mark.parametrize("first", [0.0, 0.5])
def test_an_unknown_power_of_a_base_that_may_be_zero(evaluate, first):
    node, times = Input("x", 2, (0, np.inf)), np.array([first, 1, 3])
    vector = apply("pow", node.at(np.zeros(3, int)).scaled(times), node.at(np.ones(3, int)))
    assert substituted(vector, {node: Vector.constant([2, 1.7])}).offset == pytest.approx((2 * times) ** 1.7)
    assert_gradient(evaluate, vector, node, np.array([2, 1.7]))


@pytest.mark.parametrize("name", ["max", "min", "prod", "logsumexp", "sort"])
def test_segments(evaluate, name):
    node = Input("x", 7)
    assert_gradient(
        evaluate, segments(name, node.output, np.array([0, 3, 4, 7])), node, np.random.default_rng(1).normal(size=7)
    )


@pytest.mark.parametrize("name", ["cholesky", "inverse", "invert_lower", "logdet"])
@pytest.mark.parametrize("order", [1, 2, 4])
def test_matrices(evaluate, name, order):
    rng, node = np.random.default_rng(order), Input("x", 2 * order**2)
    roots = rng.normal(size=(2, order, order))
    state = (roots @ roots.transpose(0, 2, 1) + np.eye(order)).ravel()
    vector = log_determinants(node.output, 2, order) if name == "logdet" else matrices(name, 2, (order,), node.output)
    assert_gradient(evaluate, vector, node, state)


def test_a_product_of_matrices(evaluate):
    node = Input("x", 36)
    vector = matrices("matmul", 2, (2, 3, 4), node.at(np.arange(12)), node.at(np.arange(12, 36)))
    assert_gradient(evaluate, vector, node, np.random.default_rng(2).normal(size=36))


def test_a_lookup_by_an_unknown_index(evaluate):
    node = Input("x", 6)
    vector = Take(apply("exp", node.at(np.arange(3))), apply("floor", node.at(np.arange(3, 6)))).output
    assert_gradient(evaluate, vector, node, np.array([0.1, 0.2, 0.3, 2.5, 0.5, 2.5]))


def test_a_recursion(evaluate):
    node, before = Input("x", 7), np.maximum(np.arange(6) - 1, 0)

    def body(previous):
        carried = apply("tanh", previous.take(before[1:]))
        return node.at(np.arange(6)) + Vector.placed(
            6, [(np.arange(1, 6), mul(carried, apply("exp", node.at(np.array([6])))))]
        )

    assert_gradient(evaluate, apply("square", recursion("r", 6, body)), node, np.random.default_rng(3).normal(size=7))
