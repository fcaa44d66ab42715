"""Whatever is rearranged, merged or simplified ahead of time, a vector must have the value that numpy gives it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullcond.dataflow.elementwise import apply, div, log, mul
from fullcond.dataflow.hoisting import hoisted
from fullcond.dataflow.jacobian import NonlinearError, at_zero, jacobian
from fullcond.dataflow.structured import Take, recursion, rewired
from fullcond.dataflow.sums import segment_sum, sum_all
from fullcond.dataflow.vector import Copy, Input, Vector, upstream
from fullcond.indexing import distinct, join

OPERATIONS = ["take", "scale", "shift", "add", "mul", "square", "sum", "exp", "log", "ifelse", "div", "power"]


def entries(vector):
    """How many multiplications computing it takes."""
    operands = [vector, *(operand for node in upstream(vector.sources) for operand in node.operands)]
    return sum(len(block.rows) for operand in operands for block in operand.blocks)


def applied(operation, pool, rng):
    """One more vector, with the numbers that it should come to."""
    size = len(pool[0][1])
    (a, x), (b, y) = pool[-1], pool[rng.integers(len(pool))]
    numbers, rows = rng.integers(-1, 3, size) * 1.0, rng.integers(0, rng.choice([2, size]), size)
    positive, p = apply("exp", apply("tanh", a)), np.exp(np.tanh(x))
    return {
        "take": lambda: (a.take(rows), x[rows]),
        "scale": lambda: (a.scaled(numbers), x * numbers),
        "shift": lambda: (a + numbers, x + numbers),
        "add": lambda: (a - b, x - y),
        "mul": lambda: (mul(a, b), x * y),
        "square": lambda: (apply("square", apply("tanh", a) + numbers), (np.tanh(x) + numbers) ** 2),
        "sum": lambda: (segment_sum(a, rows, size), np.bincount(rows, x, size)),
        "exp": lambda: (positive, p),
        "log": lambda: (log(mul(positive, pool[0][0]).scaled(2)), np.log(2 * p * pool[0][1])),
        "ifelse": lambda: (apply("ifelse", apply("lt", pool[0][0], 1.0), a, b), np.where(pool[0][1] < 1, x, y)),
        "div": lambda: (div(b, div(2.0, positive)), y * p / 2),
        "power": lambda: (apply("pow", positive, float(numbers[0] - 1)), p ** (numbers[0] - 1)),
    }[operation]()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(OPERATIONS), min_size=1, max_size=8), st.integers(0, 2**32))
def test_any_chain_of_operations_equals_numpy(evaluate, operations, seed):
    rng, size = np.random.default_rng(seed), 24
    node, state = Input("x", 5, bounds=(0, np.inf)), rng.uniform(0.5, 1.5, 5)
    pool = [(node.at(columns), state[columns]) for columns in rng.integers(0, [[5], [2], [1]], (3, size))]
    pool.append((Vector(data := rng.integers(0, 3, size) * 1.0), data))
    for operation in operations:
        pool.append(applied(operation, pool, rng))
    vector, expected = pool[-1]
    scale = max(np.abs(values).max() for _, values in pool) + 1
    np.testing.assert_allclose(evaluate(vector, node, state), expected, atol=1e-11 * scale)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_sum_of_squares_is_exact_and_costs_the_same_for_any_number_of_rows(evaluate, offset):
    node, costs = Input("x", 8), []
    for rows in (300, 30_000):
        rng = np.random.default_rng(rows)
        group, x, y = rng.integers(0, 3, rows), rng.normal(size=rows), offset + rng.normal(size=rows)
        state = np.array([*(offset + rng.normal(size=3)), *rng.normal(size=3), 0.7, 1.3])
        residual = y - node.at(group) - node.at(3 + group).scaled(x)
        total = sum_all(mul(node.at(6 + group % 2), apply("square", residual)))
        expected = np.sum(state[6 + group % 2] * (y - state[group] - state[3 + group] * x) ** 2)
        assert evaluate(total, node, state)[0] == pytest.approx(expected, rel=1e-6 if offset else 1e-12)
        costs.append(entries(total))
    assert costs[0] == costs[1]


def test_a_rank_deficient_sum_of_squares_is_exact(evaluate):
    rng, node = np.random.default_rng(1), Input("x", 3)
    x, y, state = rng.normal(size=50), rng.normal(size=50), rng.normal(size=3)
    first, second, third = (node.at(np.full(50, k)) for k in range(3))
    total = sum_all(apply("square", y - first.scaled(x) - second.scaled(2 * x) - third))
    expected = np.sum((y - (state[0] + 2 * state[1]) * x - state[2]) ** 2)
    assert evaluate(total, node, state)[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("link", "at", "expected"),
    [
        (lambda x: apply("exp", x), -2000, -2000),
        (lambda x: apply("ilogit", x), -2000, -2000),
        (lambda x: 1 - apply("ilogit", x), 2000, -2000),
        (lambda x: 1 - apply("phi", x), 60, -1805.013560680567),
        (lambda x: apply("expm1", -apply("exp", x)) + 1, 10, -np.exp(10)),
    ],
)
def test_the_log_of_a_link_is_right_where_the_link_underflows(evaluate, link, at, expected):
    node = Input("x", 1)
    assert evaluate(log(link(node.output)), node, [at])[0] == pytest.approx(expected, rel=1e-12)


def test_a_count_of_zero_cancels_the_log_of_zero(evaluate):
    node = Input("x", 2, bounds=(0, np.inf), discrete=True)
    assert evaluate(apply("xlogy", node.at(np.array([0])), node.at(np.array([1]))), node, [0, 0])[0] == 0


def test_a_count_divides_exactly(evaluate):
    node = Input("k", 1, discrete=True)
    assert evaluate(apply("trunc", div(node.output, Vector.constant(49))), node, [49])[0] == 1


def test_a_recursion_is_solved_in_order(evaluate):
    node, state = Input("x", 6), np.arange(1.0, 7)
    before = np.maximum(np.arange(6) - 1, 0)
    solved = recursion("r", 6, lambda r: mul(r.take(before).scaled(np.arange(6) > 0), node.output) + 1)
    assert evaluate(solved, node, state).tolist() == [1, 3, 10, 41, 206, 1237]


def test_hoisting_keeps_the_value_and_leaves_less_for_each_proposal(evaluate):
    rng, both = np.random.default_rng(2), Input("x", 6)
    position = apply("exp", both.at(np.array([0]))).sources[0]
    position.inputs |= {position}
    rest = sum((both.at(np.full(40, k)).scaled(rng.normal(size=40)) for k in range(1, 6)), Vector(np.zeros(40)))
    total = sum_all(apply("softplus", rest + position.at(np.zeros(40, np.int64))))
    (staged,), state = hoisted([total], position), rng.normal(size=6)
    assert evaluate(staged, both, state) == pytest.approx(evaluate(total, both, state))
    assert staged.sources[0].operands[0].widths.max() == 2


def test_the_jacobian_and_offset_rebuild_a_linear_vector(evaluate):
    rng, other, x = np.random.default_rng(3), Input("other", 3, (0, 2), discrete=True), Input("x", 4)
    columns = rng.integers(0, 4, 3)
    picked = Take(x.output.scaled([1, 2, 3, 4]) + 1.0, other.output).output
    vector = mul(other.output + 1, x.at(columns) + 2.0) + div(picked, other.output + 3)
    found, offset = jacobian(vector, x), at_zero(vector, [x])
    labels, state, both = np.array([2.0, 0, 1]), rng.normal(size=4), Input("both", 7)

    def value(of):
        parts = {other: Copy(both.at(np.arange(3))), x: Copy(both.at(np.arange(3, 7)))}
        return evaluate(rewired(of, parts), both, [*labels, *state])

    rebuilt = value(offset) + np.bincount(found.rows, value(found.values) * state[found.columns], 3)
    np.testing.assert_allclose(rebuilt, value(vector))


@pytest.mark.parametrize("function", [lambda x: mul(x, x.take(np.array([1, 0]))), lambda x: div(1.0, x), log])
def test_a_nonlinear_vector_has_no_jacobian(function):
    node = Input("x", 2)
    with pytest.raises(NonlinearError):
        jacobian(function(node.output), node)


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(-3, 3), st.sampled_from([0, 1, 10**15])), min_size=1, max_size=30))
def test_distinct_numbers_rows_as_they_first_appear(rows):
    first, number = distinct(*np.array(rows).T.copy())
    unique = list(dict.fromkeys(rows))
    assert [rows[k] for k in first] == unique
    assert number.tolist() == [unique.index(row) for row in rows]


@settings(derandomize=True)
@given(st.lists(st.integers(0, 5), max_size=12), st.lists(st.integers(0, 7), max_size=12))
def test_join_finds_every_matching_pair(left, right):
    found = join(np.array(left, np.int64), np.array(right, np.int64))
    assert list(zip(*found, strict=True)) == [(i, j) for i, a in enumerate(left) for j, b in enumerate(right) if a == b]


@given(st.lists(st.tuples(*[st.sampled_from([-(2**63), -1, 0, 1, 2, 2**63 - 1]) | st.integers(0, 3)] * 3)))
def test_distinct_rows_are_numbered_as_they_appear(rows):
    first, numbers = distinct(*np.array(rows, np.int64).reshape(-1, 3).T)
    unique = list(dict.fromkeys(rows))
    assert [rows[row] for row in first] == unique
    assert numbers.tolist() == [unique.index(row) for row in rows]


def test_long_vectors_that_are_kept_share_their_equal_arrays():
    data = np.linspace(0, 1, 60_000)
    one, other = (Copy(Input(name, len(data)).output + data).operands[0] for name in "ab")
    assert one.offset is other.offset
    assert one.blocks[0].rows is other.blocks[0].columns
    assert np.array_equal(one.offset, data)
    assert not one.offset.flags.writeable
    assert data.flags.writeable
