"""Single nodes that are lowered together have the density that they have apart."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond.graph.stacking import stacks

SIZE = 5
NORMALS = [f"a{k} ~ dnorm({k}, {k + 1}); b{k} ~ dnorm(a{k} * a0, tau); c{k} ~ dnorm(0, exp(a{k}))" for k in range(SIZE)]
DATA = [f"y{k} ~ dt(b{k} + c{k}, tau, {k + 2})" for k in range(SIZE)]
CODE = f"model {{ tau ~ dgamma(2, 3); {'; '.join(NORMALS + DATA)} }}"


@pytest.fixture(scope="module")
def model():
    return fc.Model.from_bugs(CODE, {f"y{k}": k / 2 for k in range(SIZE)})


def test_only_factors_that_share_their_unknown_scale_are_stacked(model):
    graph = model.spec.graph
    found = [{factor.variable.name[0] for factor in stack} for stack in stacks(graph.factors, graph.lowering)]
    assert sorted(map("".join, found)) == ["a", "b", *"c" * SIZE, "t", "y"]


def test_the_joint_density_is_that_of_scipy(model):
    (a, b, c), tau, k = np.random.default_rng(1).normal(size=(3, SIZE)), 0.7, np.arange(SIZE)
    exact = stats.gamma(2, scale=1 / 3).logpdf(tau) + np.sum(
        stats.norm(k, (k + 1) ** -0.5).logpdf(a)
        + stats.norm(a * a[0], tau**-0.5).logpdf(b)
        + stats.norm(0, np.exp(-a / 2)).logpdf(c)
        + stats.t(k + 2, b + c, tau**-0.5).logpdf(k / 2)
    )
    values = {f"{name}{j}": np.array(x[j]) for name, x in zip("abc", (a, b, c), strict=True) for j in k}
    graph, layout = model.spec.graph, model.spec.layout
    state = layout.lowering(layout.pack(values | {"tau": np.array(tau)}))
    symbolic = graph.valued(graph.log_density(graph.factors), state)
    assert symbolic.offset.item() == pytest.approx(exact, rel=1e-12)
    assert graph.log_density(graph.factors, state).offset.item() == pytest.approx(exact, rel=1e-12)


def test_stacked_nodes_start_apart_and_keep_given_values(model):
    layout, starter = model.spec.layout, model.spec.planner.starter("numpy")
    given = layout.pack({"a2": np.array(9.0)})
    (start,) = starter.states(given[None], seed=1)
    assert start[~np.isnan(given)].tolist() == [9]
    assert len(set(start)) == layout.size
    assert np.isfinite(start).all()
