"""Points that are evaluated side by side, in lanes, get what each would get alone."""

import numpy as np
import pytest

from fullcond.compiler import rust_engine
from fullcond.compiler.program import Matrices, Move, Put, Scan, Segments, Sparse, Take, Target
from fullcond.expr.primitives import PRIMITIVES
from kernels.programs import EDGES, Builder, run
from kernels.targets import chain_z
from kernels.test_sparse import PATTERNS

BATCH = 16 * 6 + 5  # the last lanes are left over


def recursion(builder, first, steps=400):
    """x[t] = x[t - 1] / 2 + first, which tends to 2 first. It is so slow by itself that lanes surely pay."""
    before, x = builder.cut(), builder.constant(np.zeros(steps))
    result = builder.linear(0.0, (np.eye(steps, k=-1) / 2, x), (np.ones((steps, 1)), first))
    builder.code = [*before, Scan(x[0], steps, builder.cut(), result[0])]
    return x[-1:]


def assert_as_alone(builder, outputs, states):
    machine = rust_engine.Machine(builder.program(np.r_[outputs, recursion(builder, builder.state[:1])]))
    alone = np.concatenate([machine.evaluate(state[None]) for state in states])
    np.testing.assert_allclose(machine.evaluate(states), alone, rtol=1e-11, atol=1e-13)
    return alone[:, :-1]


def awkward(size):
    rng = np.random.default_rng(size)
    return np.where(rng.random((BATCH, size)) < 0.1, rng.choice(EDGES, (BATCH, size)), rng.normal(size=(BATCH, size)))


@pytest.mark.parametrize("size", [1, 7, 19])
@pytest.mark.parametrize("function", ["mul", "div", "square", "sqrt", "exp", "log", "lgamma", "xlogy", "le", "ifelse"])
def test_primitives(function, size):
    builder, arity = Builder(3 * size), {"ifelse": 3}.get(function, 1 + (function in ("mul", "div", "xlogy", "le")))
    operands = builder.state.reshape(3, size)[:arity]
    outputs = np.r_[
        builder.map(function, *operands), builder.map(function, *operands[:-1], operands[-1][:1], size=size)
    ]
    states = awkward(3 * size)
    found = assert_as_alone(builder, outputs, states)
    with np.errstate(all="ignore"):
        expected = PRIMITIVES[function](*(states[:, operand] for operand in operands))
    np.testing.assert_allclose(found[:, :size], expected, rtol=1e-11, atol=1e-13)


def test_sums_segments_lookups_and_matrices():
    rng, builder = np.random.default_rng(0), Builder(24)
    x, starts = builder.state, np.array([1, 1, 2, 4, 7, 24])
    matrix = rng.normal(size=(20, 24)) * (rng.random((20, 24)) < 0.3)
    index = builder.map("abs", builder.map("trunc", x[:5]))
    outputs = [
        builder.linear(rng.normal(size=20), (matrix, x), (np.eye(20, 5), index)),
        *(builder.emit(5, lambda out, f=f: Segments(f, out, x[0], starts)) for f in ("logsumexp", "max")),
        builder.emit(8, lambda out: Segments("logsumexp", out, x[0], np.arange(9) * 3)),
        builder.emit(5, lambda out: Take(out, 5, x[8], 3, index[0])),
        builder.emit(3, lambda out: Put(out, 3, x[8], 5, index[0])),
        builder.emit(4, lambda out: Matrices("matmul", out, 1, (2, 3, 2), (x[0], x[6]))),
    ]
    states = awkward(24)
    assert_as_alone(builder, np.concatenate(outputs), np.where(np.abs(states) == 1e300, 0, states))


@pytest.mark.parametrize("name", ["scalar", "small dense", "tridiagonal", "small arrow", "random"])
def test_a_sparse_factor_that_fails_spoils_only_its_own_lane(name):
    rng, size = np.random.default_rng(0), len(PATTERNS[name])
    pattern = PATTERNS[name] + PATTERNS[name].T + np.eye(size)
    _, starts, rows, _ = rust_engine.analyse(size, *np.nonzero(pattern), np.inf)
    builder = Builder(rows.size + size)
    factor = builder.emit(rows.size, lambda out: Sparse("factor", out, starts, rows, (0,)))
    solves = [
        builder.emit(size, lambda out, f=f: Sparse(f, out, starts, rows, (factor[0], rows.size)))
        for f in ("solve", "solve_transposed")
    ]
    states = rng.uniform(-1, 1, (BATCH, rows.size + size))
    states[:, starts[:-1]] += size + 1
    states[::7, starts[size // 2]] = -1
    found = assert_as_alone(builder, np.concatenate([factor, *solves]), states)
    np.testing.assert_array_equal(np.isnan(found).all(axis=1), np.arange(BATCH) % 7 == 0)
    assert np.isfinite(found[1]).all()


def log_exponentials(method, cached=True):
    """The density of two log-exponential coordinates, through a recursion. It carries exp(x), which is the output."""
    builder = Builder(2)
    exp_x = builder.map("exp", builder.state)
    doubled = recursion(builder, builder.linear(0.0, (np.ones((1, 2)), builder.state), (-np.ones((1, 2)), exp_x)))
    log_density = builder.linear(0.0, (np.eye(1) / 2, doubled))
    target = Target(0, 1, 2, builder.cut(), log_density[0], cached=cached, carried=((exp_x[0], 2),))
    return builder.program(exp_x, (Move(method, target, 0),))


@pytest.mark.parametrize("method", ["independence", "independence_and_slice"])
def test_proposals_in_lanes_have_the_right_distribution(method):
    chain, draws = run(log_exponentials(method), [0, 0], 20_000, warmup=500)
    z, ess = chain_z(-np.expm1(-draws))
    assert z < 5
    assert ess > 5000
    np.testing.assert_allclose(draws[-1], np.exp(chain.state))
    alone, _ = run(log_exponentials(method, cached=False), [0, 0], 1000, warmup=500)
    assert chain.work / chain.sweeps < alone.work / alone.sweeps / 3


def test_a_slice_step_that_looks_ahead_makes_the_same_draws_for_less_work():
    (ahead, draws), (alone, expected) = (run(log_exponentials("slice", c), [0, 0], 500, 100) for c in (True, False))
    np.testing.assert_allclose(draws, expected, rtol=1e-9)
    assert ahead.work < 0.6 * alone.work


@pytest.mark.parametrize("method", ["slice", "independence_and_slice"])
def test_a_snapshot_needs_nothing_that_was_evaluated_ahead(method):
    program = log_exponentials(method)
    whole, expected = run(program, [0, 0], 60, warmup=100)
    chain, _ = run(program, [0, 0], 0, warmup=100)
    machine, draws = rust_engine.Machine(program), np.empty_like(expected)
    for filled in range(len(draws)):
        chain = machine.restore(chain.snapshot())
        rust_engine.advance([chain], [draws[: filled + 1]], [filled], 1, 1, np.inf)
    np.testing.assert_array_equal(draws, expected)
    assert chain.work == whole.work
