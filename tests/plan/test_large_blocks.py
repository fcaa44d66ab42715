"""Reducing many rows to a few sums, or rotating many coefficients, changes no density."""

import numpy as np
import pytest

import fullcond as fc
from fullcond.compiler import rust_engine
from fullcond.compiler.instructions import function
from fullcond.conditionals import gaussian_block
from fullcond.conditionals.rotation import rotated
from fullcond.dataflow.vector import Input, Vector
from fullcond.graph import graph

CODE = """model {
  for (i in 1:n) { y[i] ~ dnorm(a[g[i]] + b * x[i] + exp(c), w[i] * tau[h[i]]) }
  for (j in 1:5) { a[j] ~ dnorm(0, pow(s, -2)) }
  for (k in 1:2) { tau[k] ~ dgamma(2, 2) }
  b ~ dnorm(0, 1); c ~ dt(0, 1, 4); s ~ dexp(1)
}"""


def collapsed_densities(monkeypatch, many_rows):
    for module in (graph, gaussian_block):
        monkeypatch.setattr(module, "MANY_ROWS", many_rows)
    rng, n = np.random.default_rng(1), 600
    data = {"n": n, "g": rng.integers(1, 6, n), "h": rng.integers(1, 3, n), "w": rng.gamma(2, size=n)}
    model = fc.Model.from_bugs(CODE, data | {"x": rng.normal(size=n), "y": rng.normal(size=n)})
    (step,) = model.plan().steps
    (transition,) = next(step.updates(model.spec.graph, "test")).transitions
    rows = max(len(view.quadratic(model.spec.graph.lowering).residual) for view in step.integrals[0].block.views)
    machine = rust_engine.Machine(function([transition.position], transition.density))
    return rows, machine.evaluate(rng.normal(size=(20, transition.position.size)))


def test_the_collapsed_density_is_the_same(monkeypatch):
    (few, reduced), (many, whole) = (collapsed_densities(monkeypatch, many_rows) for many_rows in (100, 1000))
    assert few <= 40 < many
    assert reduced - reduced[0] == pytest.approx(whole - whole[0], rel=1e-9)


RIDGE = """model {
  for (i in 1:n) { y[i] ~ dnorm(a + inprod(X[i, ], b[]), tau) }
  for (k in 1:50) { b[k] ~ dnorm(0.3, pow(s, -2)) }
  a ~ dnorm(1, 0.5); tau ~ dgamma(2, 2); s ~ dexp(1)
}"""


def test_a_block_with_a_covariate_in_huge_units_is_not_rotated():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 50)) * np.where(np.arange(50), 1, 1e7)
    model = fc.Model.from_bugs(RIDGE, {"n": 200, "X": x, "y": rng.normal(size=200)})
    dense = model.plan().steps[0].integrals[0].block.given(model.spec.graph.lowering)
    assert rotated(dense) is dense


@pytest.mark.parametrize("rows", [30, 200])
def test_a_rotated_block_has_the_same_marginal_and_the_same_conditional(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(rows, 50)) + rng.normal(size=(rows, 1)), rng.normal(size=rows)
    model = fc.Model.from_bugs(RIDGE, {"n": rows, "X": x, "y": y})
    graph, block = model.spec.graph, model.plan().steps[0].integrals[0].block
    state = rng.gamma(2, size=(1, model.spec.layout.size))

    def moments(conditional):
        noise = Input("noise", block.size)
        outputs = Vector.joined([conditional.unwhitened(noise.output), conditional.log_density_at_mean])
        machine = rust_engine.Machine(function([*graph.inputs.values(), noise], outputs))
        found = machine.evaluate(np.hstack([state.repeat(block.size + 1, 0), np.eye(block.size + 1)[:, 1:]]))
        steps = found[1:, :-1] - found[0, :-1]
        return found[0, :-1], steps.T @ steps, found[0, -1] - machine.evaluate([[*2 * state[0], *found[0, 1:]]])[0, -1]

    dense = block.given(graph.lowering)
    sparse = rotated(dense)
    assert len(sparse.precision) < len(dense.precision) / 10
    for found, expected in zip(moments(sparse), moments(dense), strict=True):
        assert found == pytest.approx(expected, abs=1e-9)


def test_overrelaxation_cancels_what_latent_normals_remember():
    """A plain draw gives the typical effect 0.4 effective draws a sweep here."""
    rng = np.random.default_rng(1)
    group = rng.integers(110, size=2200)
    y = rng.normal(rng.normal(-0.5, 0.6, 110)[group]) > 0
    code = """model {
      for (i in 1:2200) { y[i] ~ dbern(phi(u[group[i]])) }
      for (j in 1:110) { u[j] ~ dnorm(mu, tau) }
      mu ~ dnorm(0, 1); tau ~ dgamma(1, 1)
    }"""
    fit = fc.Model.from_bugs(code, {"y": y, "group": group + 1}).sample(500, warmup=50, chains=2, seed=1, cores=1)
    assert "latent normal" in str(fit.plan)
    assert fit.summary("u").ess_bulk.median() > 700


def test_augmented_rows_are_not_reduced_to_sums():
    rng, n = np.random.default_rng(1), 2 * graph.MANY_ROWS
    group, x = rng.integers(110, size=n), rng.normal(size=n)
    y = rng.logistic(rng.normal(-0.5, 0.6, 110)[group] + 0.7 * x) > 0
    code = """model {
      for (i in 1:n) { y[i] ~ dbern(ilogit(u[group[i]] + b * x[i])) }
      for (j in 1:110) { u[j] ~ dnorm(mu, tau) }
      mu ~ dnorm(0, 1); b ~ dnorm(0, 1); tau ~ dgamma(1, 1)
    }"""
    model = fc.Model.from_bugs(code, {"n": n, "y": y, "x": x, "group": group + 1})
    fit = model.sample(15, warmup=30, chains=1, seed=1)
    assert "Polya-gamma" in str(fit.plan)
    assert fit["b"].mean() == pytest.approx(0.7, abs=0.1)  # its posterior sd is 0.025
