"""Each instruction does the same in Rust as in numpy, and numpy does what the contract says."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fullcond.compiler.program import Linear, Matrices, Put, Scan, Segments, Store, Take
from kernels.programs import EDGES, ENGINES, Builder, assert_engines_agree, evaluate, largest_z, run

SEEDS = st.integers(0, 2**32)
SIZES = st.sampled_from([1, 2, 3, 5, 8, 17, 40, 131])


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


def spoiled(rng, size):
    """Normal draws; half of the time, with a few that are not finite."""
    return np.where(rng.random(size) < rng.choice([0, 0.1]), rng.choice(EDGES[:3], size), rng.normal(size=size))


PATTERNS = {
    "run": lambda rng, i, j: j == i + rng.integers(2),
    "broadcast": lambda rng, i, j: (j == 0) & (i >= 0),
    "gather": lambda rng, i, j: j == rng.integers(j.size, size=i.shape),
    "band": lambda rng, i, j: (j >= i) & (j < i + rng.integers(2, 6)),
    "few": lambda rng, i, j: rng.random((i.size, j.size)).argsort(axis=1) < rng.integers(2, 6),
    "segments": lambda rng, i, j: i == np.sort(rng.integers(i.size, size=j.size)),
    "groups": lambda rng, i, j: i == rng.integers(i.size, size=j.size),
    "random": lambda rng, i, j: rng.random((i.size, j.size)) < rng.choice([0.0, 0.02, 0.15, 0.5, 1.0]),
    "lower rows": lambda rng, i, j: (i >= i.size // 2) & (j < 5),
}


@examples(1000)
@given(SEEDS, SIZES, st.lists(st.tuples(st.sampled_from(list(PATTERNS)), SIZES), max_size=3))
def test_linear(seed, height, shapes):
    rng, builder, blocks = np.random.default_rng(seed), Builder(), []
    for pattern, width in shapes:
        source = builder.constant(spoiled(rng, width + height * (pattern in ("run", "band"))))
        rows, columns = np.nonzero(PATTERNS[pattern](rng, np.arange(height)[:, None], np.arange(source.size)))
        choices = [np.ones(rows.size), np.full(rows.size, -2.0), rng.normal(size=rows.size), rng.poisson(2, rows.size)]
        blocks.append((rows, source[columns], choices[rng.integers(4)].astype(float)))
    blocks += blocks[: rng.integers(2)]  # two blocks may read the same addresses
    offset = rng.normal(size=height) * rng.integers(2)
    assert_engines_agree(builder.program(builder.emit(height, lambda out: Linear(out, offset, tuple(blocks)))))


def test_take_and_put_ignore_bad_indices():
    builder = Builder()
    table, index = builder.constant([10, 20, 30]), builder.constant([2, 0, 2, -1, 3, np.nan, np.inf, 1e300])
    values = builder.constant(np.arange(1, 9))
    taken = builder.emit(8, lambda out: Take(out, 8, table[0], 3, index[0]))
    put = builder.emit(3, lambda out: Put(out, 3, values[0], 8, index[0]))
    found = assert_engines_agree(builder.program(np.r_[taken, put]))
    np.testing.assert_array_equal(found, [30, 10, 30, *[np.nan] * 5, 2, 0, 4])


@pytest.mark.parametrize("function", ["max", "min", "prod", "logsumexp", "sort", "order"])
@examples(40)
@given(seed=SEEDS, count=st.sampled_from([0, 1, 3, 300]), width=st.integers(0, 8), equal=st.booleans())
def test_segments(function, seed, count, width, equal):
    rng, builder = np.random.default_rng(seed), Builder()
    starts = np.cumsum(np.r_[rng.integers(2), np.full(count, width) if equal else rng.poisson(width, count)])
    source = builder.constant(np.round(spoiled(rng, starts[-1] + 1), 1) * rng.choice([1, 1000]))
    size = starts[-1] - starts[0] if function in ("sort", "order") else count
    assert_engines_agree(builder.program(builder.emit(size, lambda out: Segments(function, out, source[0], starts))))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("log_weights", "weights"),
    [
        ([-1000, -1001], [1, np.exp(-1)]),
        ([800, np.nan, 801], [1, 0, np.e]),
        ([-np.inf, 0, 0, -np.inf], [0, 1, 1, 0]),
        ([0, np.inf, 3, 1, np.inf], [0, 1, 0, 0, 1]),
        (np.log(np.arange(1, 10)), np.arange(1, 10)),
    ],
)
def test_categorical(engine, log_weights, weights):
    builder, count, width = Builder(), 10_000, len(weights)
    source = builder.constant(np.r_[np.tile(log_weights, count), np.nan, np.full(width - 1, -np.inf)])
    drawn = builder.emit(count + 1, lambda out: Segments("categorical", out, source[0], np.arange(count + 2) * width))
    *draws, impossible = evaluate(engine, builder.program(drawn))
    p = np.array(weights) / np.sum(weights)
    counts = np.bincount(np.array(draws, dtype=int) - 1, minlength=width)
    assert np.isnan(impossible)
    assert (np.abs(counts - count * p) <= 5 * np.sqrt(count * p * (1 - p))).all()


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 37])
@pytest.mark.parametrize(
    ("function", "oracle"),
    [
        ("cholesky", np.linalg.cholesky),
        ("inverse", np.linalg.inv),
        ("invert_lower", lambda a: np.linalg.inv(np.tril(a))),
    ],
)
def test_triangular_matrices(function, oracle, n):
    rng, builder = np.random.default_rng(n), Builder()
    root = rng.normal(size=(n, 2 * n + 2))
    stack = np.tile(root @ root.T, (5, 1, 1)) + np.triu(np.full((n, n), np.nan), 1)
    stack[1, 0, 0], stack[2, -1, 0], stack[3, -1, -1] = 0.0, np.nan, np.inf
    source = builder.constant(stack)
    result = builder.emit(stack.size, lambda out: Matrices(function, out, 5, (n,), (source[0],)))
    found = assert_engines_agree(builder.program(result)).reshape(stack.shape)
    np.testing.assert_allclose(found[[0, 4]], [oracle(root @ root.T)] * 2, atol=1e-12)
    assert np.isnan(found[1:4]).all()


@examples(150)
@given(SEEDS, st.tuples(*[st.sampled_from([1, 2, 3, 4, 19])] * 3) | st.sampled_from([(3, 3, 3), (4, 4, 4)]))
def test_matmul(seed, shape):
    rng, builder, (n, m, p) = np.random.default_rng(seed), Builder(), shape
    operands = builder.constant(spoiled(rng, 3 * n * m))[0], builder.constant(spoiled(rng, 3 * m * p))[0]
    assert_engines_agree(
        builder.program(builder.emit(3 * n * p, lambda out: Matrices("matmul", out, 3, shape, operands)))
    )


@pytest.mark.parametrize("addresses", [[4], [7, 2, 3], range(1, 11)])
@pytest.mark.parametrize("last", [5.0, np.nan, -np.inf])
def test_store_is_all_or_nothing(addresses, last):
    builder, addresses = Builder(12), np.array(addresses)
    values = np.r_[np.arange(1, addresses.size), last]
    store = Store(builder.constant(values)[0], addresses, 1)
    chain, draws = run(builder.program(builder.state, ((store,),), tallies=2), np.zeros(12), 3)
    expected = np.zeros(12)
    expected[addresses] = values if last == 5.0 else 0.0
    np.testing.assert_array_equal(draws[-1], expected)
    assert [tally.failures for tally in chain.statistics] == [0, 0 if last == 5.0 else 3]


def scanned(builder, x, result):
    builder.code = [Scan(x[0], x.size, builder.cut(), result[0])]


@examples(25)
@given(SEEDS, st.integers(1, 20))
def test_scan_solves_a_shuffled_recursion(seed, size):
    rng, builder = np.random.default_rng(seed), Builder()
    x, order = builder.constant(np.full(size, np.nan)), rng.permutation(size)
    weights = (np.tril(rng.normal(size=(size, size)), -1) * (rng.random((size, size)) < 0.3))[np.ix_(order, order)]
    inner = builder.linear(0.5, (weights, x))
    scanned(builder, x, builder.map("tanh", inner))
    solution, final_inner = assert_engines_agree(builder.program(np.r_[x, inner])).reshape(2, size)
    np.testing.assert_allclose(final_inner, 0.5 + weights @ solution, atol=1e-12)
    np.testing.assert_allclose(solution, np.tanh(final_inner), atol=1e-12)


def test_scan_through_every_kind_of_instruction():
    """Each step is a pair of numbers, computed from the pair before."""
    rng, builder, steps = np.random.default_rng(0), Builder(), 6
    x, pairs = builder.constant(np.zeros(2 * steps)), np.arange(steps + 1) * 2
    previous = builder.linear(0.1, (np.eye(2 * steps, k=-2), x))
    matrices = builder.constant(rng.normal(size=4 * steps))
    product = builder.emit(2 * steps, lambda out: Matrices("matmul", out, steps, (2, 2, 1), (matrices[0], previous[0])))
    ordered = builder.emit(2 * steps, lambda out: Segments("sort", out, product[0], pairs))
    total = builder.emit(steps, lambda out: Segments("logsumexp", out, ordered[0], pairs))
    index = builder.map("lt", previous, product)
    taken = builder.emit(2 * steps, lambda out: Take(out, 2 * steps, matrices[0], 2, index[0]))
    put = builder.emit(2, lambda out: Put(out, 2, product[0], 2, index[0]))
    terms = (np.eye(2 * steps), taken), (np.eye(steps).repeat(2, 0), total), (np.eye(2 * steps, 2, -4), put)
    scanned(builder, x, builder.linear(0.0, *terms))
    assert np.isfinite(assert_engines_agree(builder.program(np.r_[x, total, put]))).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_scan_draws_each_variate_once(engine):
    builder, walks, steps = Builder(), 300, 4
    x = builder.constant(np.zeros(walks * steps))
    noise = builder.map("random_normal", size=x.size)
    scanned(builder, x, builder.linear(0.0, (np.eye(x.size, k=-walks), x), (np.eye(x.size), noise)))
    paths = evaluate(engine, builder.program(x)).reshape(steps, walks)
    assert largest_z(stats.norm.cdf(np.diff(paths, axis=0, prepend=0.0))) < 5


@pytest.mark.parametrize("engine", ENGINES)
def test_cyclic_scan_is_refused(engine):
    builder = Builder()
    x = builder.constant(np.zeros(3))
    scanned(builder, x, builder.linear(1.0, (np.array([[0, 0, 0], [1, 0, 1], [0, 1, 0]]), x)))
    with pytest.raises(ValueError, match="depends on itself"):
        evaluate(engine, builder.program(x))
