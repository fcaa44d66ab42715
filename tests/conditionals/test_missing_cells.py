"""Multinomial vectors with missing cells, against the model in which those cells are merged."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond.dataflow.vector import Vector
from fullcond.run.draws import Selection
from fullcond.run.driver import Driver

CODE = "model { t ~ dbeta(2, 3); for (i in 1:4) { x[i, 1:4] ~ dmulti(c(t, 2, 2 - 2 * t, t) / 4, 10) } }"
X = np.array([[np.nan, np.nan, 3, 1], [np.nan, np.nan, 2, np.nan], [1, np.nan, 2, 2], [0, 6, 3, 1]])


def cells(t):
    return np.stack([t, 2 + 0 * t, 2 - 2 * t, t], axis=-1) / 4


def log_likelihood(t, row):
    seen, p = ~np.isnan(row), cells(t)
    if seen.all():
        return stats.multinomial.logpmf(row, 10, p)
    merged = np.column_stack([p[:, seen], p[:, ~seen].sum(axis=1)])
    return stats.multinomial.logpmf([*row[seen], 10 - row[seen].sum()], 10, merged)


@pytest.mark.parametrize(("plan", "engine"), [("textbook", "rust"), ("textbook", "numpy"), ("auto", "rust")])
def test_the_posterior_is_that_of_the_merged_cells(plan, engine):
    grid = np.linspace(0.0005, 0.9995, 1000)
    weights = stats.beta.pdf(grid, 2, 3) * np.exp(sum(log_likelihood(grid, row) for row in X))
    exact = {"t": grid, "first": 6 * grid / (2 + grid), "second": 8 * grid / (2 + 2 * grid)}
    draws = 300 if engine == "numpy" else 5000
    fit = fc.Model.from_bugs(CODE, {"x": X}).sample(draws, warmup=100, seed=1, cores=1, plan=plan, engine=engine)
    assert (fit["x"].sum(axis=-1) == 10).all()
    for name, found in {"t": fit["t"], "first": fit["x"][..., 0, 0], "second": fit["x"][..., 1, 3]}.items():
        error = found.std() / np.sqrt(found.size / 4)  # the effective size is above a quarter of the draws
        assert abs(found.mean() - np.average(exact[name], weights=weights)) < 5 * error, name
    expected = np.column_stack([log_likelihood(fit["t"][0], row) for row in X])
    np.testing.assert_allclose(np.sort(fit.log_likelihood()[0]), np.sort(expected))


def test_both_steps_are_conjugate():
    plan = str(fc.Model.from_bugs(CODE, {"x": X}).plan("textbook"))
    assert (plan.count("binomial conditional"), plan.count("beta conditional")) == (3, 1)


@pytest.mark.parametrize("engine", ["rust", "numpy"])
def test_a_sweep_leaves_exact_posterior_draws_as_they_are(engine):
    """The exact draws are of t from a grid, and then of the two missing cells given t."""
    rng, count = np.random.default_rng(1), 20_000 if engine == "rust" else 1000
    grid = np.linspace(0.0005, 0.9995, 1000)
    weights = stats.beta.pdf(grid, 2, 3) * np.exp(log_likelihood(grid, X[0]))
    t = rng.choice(grid, count, p=weights / weights.sum())
    before = np.column_stack([t, rng.binomial(6, t / (2 + t))])

    model = fc.Model.from_bugs(CODE.replace("i in 1:4", "i in 1:1"), {"x": X[:1]})
    graph = model.spec.graph
    order = [["t", "x"].index(factor.variable.name) for factor in graph.inputs]
    selection = Selection(graph)
    selection.vector = Vector.joined([node.output for node in graph.inputs.values()])
    run = model.spec.planner.sampler(model.plan("textbook"), engine).begin(selection, before[:, order], 1, 0, Driver())
    after = Driver().advance(run, 1)[:, -1][:, order]

    assert (after != before).any(axis=0).all()
    for statistic in (lambda s: s[:, 0], lambda s: s[:, 1], lambda s: s[:, 1] ** 2, lambda s: s.prod(axis=1)):
        changes = statistic(after) - statistic(before)
        assert abs(changes.sum()) < 5 * np.sqrt(changes @ changes)
