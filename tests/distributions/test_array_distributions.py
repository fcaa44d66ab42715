"""The distributions of vectors and matrices: densities against scipy, and draws against the densities."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fullcond as fc
from fullcond.distributions.base import by_name
from support import densities
from support.geweke import assert_invariant

S = np.array([[2, 0.6], [0.6, 1]])
M, P = np.array([0.3, -1]), np.array([0.5, 2, 1.5])
ADJ, NUM = np.array([2, 1, 3, 2]), np.array([1, 2, 1])

# The parameters, a value, and something to observe of it.
EXAMPLES = {
    "dmnorm": ((M, S), [1, 0.4], "x[1] * x[2]"),
    "dmnorm.vcov": ((M, S), [1, 0.4], "x[1] * x[2]"),
    "dmt": ((M, S, 4.5), [1, 0.4], "x[1] * x[2]"),
    "ddirch": ((P + 1,), [0.2, 0.5, 0.3], "3 * x[1]"),
    "dmulti": ((P, 6), [1, 3, 2], "x[1] - x[2] / 2"),
    "dsample": ((np.array([0.5, 2, 1.5, 4, 0.1]), 2), [1, 0, 0, 1, 0], "x[2] - x[1]"),
    "drw1": ((2.5, np.array([1, 2, 4.0])), [0.2, 0.5, -0.7], "x[1] * x[2]"),
    "car.normal": ((ADJ, np.array([2, 2, 0.5, 0.5]), NUM, 2.5), [0.2, 0.5, -0.7], "x[1] * x[2]"),
    "car.proper": ((P - 1, np.array([0.25, 1, 1, 0.75]), ADJ, NUM, P, 2.5, 0.7), [0.2, 0.5, 1], "x[1] * x[2]"),
    "dwish": ((S, 3.5), [[1, -0.3], [-0.3, 2]], "x[1, 2]"),
    "dinvwish": ((S, 4.5), [[1, -0.3], [-0.3, 2]], "x[1, 2]"),
    "dscaled.wishart": ((np.array([0.7, 1.5]), 5), [[1, -0.3], [-0.3, 2]], "x[1, 2] / x[1, 1]"),
    "dlkj": ((2, 1.7), [[1, -0.3], [-0.3, 1]], "3 * x[1, 2]"),
}


def statement(name):
    parameters = {f"a{k}": value for k, value in enumerate(EXAMPLES[name][0])}
    return f"x ~ {name}({', '.join(parameters)})", parameters


def test_every_array_distribution_has_an_example():
    apart = ("dcar_normal", "mv.car", "spatial.exp", "spatial.disc")  # in test_dialects.py
    arrays = {family for family in by_name().values() if family.value_rank}
    assert {by_name()[name] for name in (*EXAMPLES, *apart)} == arrays


@pytest.mark.parametrize("name", EXAMPLES)
def test_density(name):
    (line, data), x = statement(name), np.array(EXAMPLES[name][1], float)
    expected = densities.log_density(name, x, EXAMPLES[name][0])
    assert_allclose(fc.Model.from_bugs(f"model {{ {line} }}", data | {"x": x}).log_density({}), expected, 1e-4)
    assert_allclose(by_name()[name](*data.values()).log_density(x), expected, 1e-4)


@pytest.mark.parametrize("name", EXAMPLES)
def test_metropolis_on_the_density_keeps_the_draws(name):
    line, data = statement(name)
    assert_invariant(f"model {{ {line}\n y ~ dt({EXAMPLES[name][2]}, 1, 4) }}", data | {"y": 0.5}, sweeps=30)


def test_larger_correlation_matrices():
    assert_invariant("model { x ~ dlkj(4, 1.5)\n y ~ dnorm(x[2, 4] - x[1, 3], 4) }", {"y": 0.5}, sweeps=30)


def test_a_drawn_sample_has_the_right_margins():
    p = np.array([0.5, 2, 1.5, 1])
    fit = fc.Model.from_bugs("model { x ~ dsample(p, 2) }", {"p": p}).sample(3000, seed=1, plan="textbook")
    sets = np.array([np.isin(range(4), chosen) for chosen in combinations(range(4), 2)])
    weights = np.prod(p**sets, axis=1)
    summary = fit.summary()
    assert summary["ess_bulk"].min() > 400
    assert (np.abs(summary["mean"] - weights @ sets / weights.sum()) < 5 * summary["mcse"]).all()


def test_a_sample_of_many_keeps_its_digits():
    x = 1.0 * (np.arange(200) < 3)
    assert_allclose(by_name()["dsample"](np.full(200, 1e-8), 3).log_density(x), -np.log(200 * 199 * 198 / 6))


def test_categorical_weights_are_normalised():
    model = fc.Model.from_bugs("model { x ~ dcat(p[]) }", {"p": P})
    assert_allclose([model.log_density({"x": k}) for k in (1, 2, 3, 4)], [*np.log(P / 4), -np.inf])


def test_a_zero_in_a_dirichlet_pins_that_element():
    model = fc.Model.from_bugs("model { x ~ ddirch(a)\n y ~ dcat(x) }", {"a": [1, 0, 2], "y": 1})
    x = model.sample(4000, seed=1, plan="textbook")["x"].reshape(-1, 3)
    assert not x[:, 1].any()
    assert abs(x[:, 0].mean() - 0.5) < 5 * np.sqrt(0.05 / len(x))
