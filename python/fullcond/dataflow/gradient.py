"""Reverse-mode differentiation. The gradient is a vector like any other, so it is simplified and run like one.

The adjoint of an array is the derivative of the final number with respect to it. Each rule turns a node's adjoint
into those of its operands; the affine maps between nodes are simply transposed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from fullcond.dataflow.elementwise import STEPWISE, Map, apply, div, log, mul
from fullcond.dataflow.matrices import Matrices, matrices, transposed
from fullcond.dataflow.structured import Put, Scan, Segments, Sparse, Take, recursion, rewired, segments
from fullcond.dataflow.sums import segment_sum, sum_all
from fullcond.dataflow.vector import Copy, Node, Vector, upstream
from fullcond.indexing import spread

exp, square, sqrt, lgamma = (partial(apply, name) for name in ("exp", "square", "sqrt", "lgamma"))


class NoGradientError(Exception):
    """The function, named in the message, has no derivative here."""


def _log_normal(x: Vector) -> Vector:
    return square(x).scaled(-0.5) - 0.5 * math.log(2 * math.pi)


def _log_gamma(shape: Vector, x: Vector) -> Vector:
    return apply("xlogy", shape - 1, x) - x - lgamma(shape)


def _log_beta(a: Vector, b: Vector, x: Vector) -> Vector:
    return apply("xlogy", a - 1, x) + apply("xlogy", b - 1, 1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)


def _where(condition: Vector, adjoint: Vector) -> Vector:
    return apply("ifelse", condition, adjoint, 0.0)


# For each operand: its adjoint, from the result's adjoint g, the result y and the operands. None: by differences.
_RULES: dict[str, tuple[Callable[..., Vector] | None, ...]] = {
    "mul": (lambda g, y, a, b: mul(g, b), lambda g, y, a, b: mul(g, a)),
    "div": (lambda g, y, a, b: div(g, b), lambda g, y, a, b: -mul(div(g, b), y)),
    "pow": (lambda g, y, a, b: mul(g, mul(b, apply("pow", a, b - 1))), lambda g, y, a, b: mul(g, apply("xlogy", y, a))),
    "square": (lambda g, y, x: mul(g, x).scaled(2),),
    "sqrt": (lambda g, y, x: div(g, y + 1e-200).scaled(0.5),),  # finite where x has underflowed
    "abs": (lambda g, y, x: apply("ifelse", apply("lt", x, 0.0), -g, g),),
    "min": (lambda g, y, a, b: _where(apply("le", a, b), g), lambda g, y, a, b: _where(apply("lt", b, a), g)),
    "max": (lambda g, y, a, b: _where(apply("le", b, a), g), lambda g, y, a, b: _where(apply("lt", a, b), g)),
    "exp": (lambda g, y, x: mul(g, y),),
    "expm1": (lambda g, y, x: mul(g, y + 1),),
    "log": (lambda g, y, x: div(g, x),),
    "log1p": (lambda g, y, x: div(g, x + 1),),
    "softplus": (lambda g, y, x: mul(g, apply("ilogit", x)),),
    "ilogit": (lambda g, y, x: mul(g, mul(y, 1 - y)),),
    "xlogy": (lambda g, y, a, b: mul(g, log(b)), lambda g, y, a, b: _where(a, div(mul(g, a), b))),
    "sin": (lambda g, y, x: mul(g, apply("cos", x)),),
    "cos": (lambda g, y, x: -mul(g, apply("sin", x)),),
    "tan": (lambda g, y, x: mul(g, square(y) + 1),),
    "asin": (lambda g, y, x: div(g, sqrt(1 - square(x))),),
    "acos": (lambda g, y, x: -div(g, sqrt(1 - square(x))),),
    "atan": (lambda g, y, x: div(g, square(x) + 1),),
    "sinh": (lambda g, y, x: mul(g, apply("cosh", x)),),
    "cosh": (lambda g, y, x: mul(g, apply("sinh", x)),),
    "tanh": (lambda g, y, x: mul(g, 1 - square(y)),),
    "asinh": (lambda g, y, x: div(g, sqrt(square(x) + 1)),),
    "acosh": (lambda g, y, x: div(g, sqrt(square(x) - 1)),),
    "atanh": (lambda g, y, x: div(g, 1 - square(x)),),
    "ifelse": (
        lambda g, y, c, a, b: g.scaled(0),
        lambda g, y, c, a, b: _where(c, g),
        lambda g, y, c, a, b: apply("ifelse", c, 0.0, g),
    ),
    "lgamma": (lambda g, y, x: mul(g, apply("digamma", x)),),
    "digamma": (None,),
    "phi": (lambda g, y, x: mul(g, exp(_log_normal(x))),),
    "log_phi": (lambda g, y, x: mul(g, exp(_log_normal(x) - y)),),
    "probit": (lambda g, y, p: mul(g, exp(-_log_normal(y))),),
    "log_gamma_cdf": (None, lambda g, y, a, x: mul(g, exp(_log_gamma(a, x) - y))),
    "log_gamma_tail": (None, lambda g, y, a, x: -mul(g, exp(_log_gamma(a, x) - y))),
    "log_beta_cdf": (None, None, lambda g, y, a, b, x: mul(g, exp(_log_beta(a, b, x) - y))),
    "gamma_quantile": (None, lambda g, y, a, p: mul(g, exp(-_log_gamma(a, y)))),
    "beta_quantile": (None, None, lambda g, y, a, b, p: mul(g, exp(-_log_beta(a, b, y)))),
}

_BOUNDED_SLOPE = {"ifelse", "abs", "min", "max", "softplus", "ilogit", "tanh"}


def gradient(vector: Vector, position: Node) -> Vector:
    """The derivatives of the sum of the rows with respect to an input."""
    return _backward(vector, Vector.constant(1.0, len(vector)), [position], {position})[position]


def _backward(
    vector: Vector, adjoint: Vector, leaves: Collection[Node], inputs: Collection[Node]
) -> dict[Node, Vector]:
    """The adjoints of the leaves, following only what depends on `inputs`."""
    shares: dict[Node, list[Vector]] = {}
    optional: set[Node] = set()  # what may be NaN or infinite in rows that do not count, as in a branch not taken

    def matters(node: Node) -> bool:
        is_flat = isinstance(node, Map) and node.function in STEPWISE
        return (node in leaves or not is_flat) and not node.inputs.isdisjoint(inputs)

    def hand_back(operand: Vector, share: Vector) -> None:
        for block in operand.blocks:
            if matters(block.node):
                slopes = np.where(np.isinf(block.weights), 0, block.weights)  # an infinite row stays where it is
                moved = segment_sum(share.take(block.rows).scaled(slopes), block.columns, block.node.size)
                shares.setdefault(block.node, []).append(moved)

    def collected(node: Node) -> Vector:
        return Vector.placed(node.size, [(None, share) for share in shares.get(node, [])])

    nodes = list(upstream(vector.sources, stop=leaves))
    for node in nodes:
        if _meets_infinity(node) or not optional.isdisjoint(node.sources):
            optional.add(node)
    hand_back(vector, adjoint)
    for node in reversed(nodes):
        if node in shares:
            wanted = [k for k, operand in enumerate(node.operands) if any(map(matters, operand.sources))]
            if node in optional or (isinstance(node, Map | Segments) and node.function in ("ifelse", "logsumexp")):
                optional.update(node.sources)
            for k, share in _operand_adjoints(node, collected(node), wanted, inputs, node in optional).items():
                hand_back(node.operands[k], share)
    return {leaf: collected(leaf) for leaf in leaves}


def _meets_infinity(node: Node) -> bool:
    if not isinstance(node, Map) or node.function in STEPWISE:
        return False
    divisor = node.operands[1] if node.function == "div" else None
    is_by_zero = divisor is not None and not divisor.offset[divisor.known].all()
    numbers = (part for x in node.operands for part in (x.offset, *(block.weights for block in x.blocks)))
    return is_by_zero or any(np.isinf(part).any() for part in numbers)


def _operand_adjoints(
    node: Node, g: Vector, wanted: list[int], inputs: Collection[Node], is_optional: bool
) -> dict[int, Vector]:
    """The adjoints of the `wanted` operands, from the node's own adjoint g."""
    if not wanted or (isinstance(node, Copy) and node.held):
        return {}
    if isinstance(node, Copy):
        return {0: g}
    if isinstance(node, Map):
        return {k: _through_map(node, g, k, is_optional) for k in wanted}
    if isinstance(node, Take):
        return {0: Put(g, node.operands[1], len(node.operands[0])).output} if 0 in wanted else {}
    if isinstance(node, Put):
        return {0: Take(g, node.operands[1]).output} if 0 in wanted else {}
    if isinstance(node, Segments):
        return {0: _through_segments(node, g)}
    if isinstance(node, Matrices):
        return {k: _through_matrices(node, g, k) for k in wanted}
    if isinstance(node, Scan):
        return _through_scan(node, g, wanted, inputs)
    if isinstance(node, Sparse) and node.function == "solve_transposed" and wanted == [1]:
        return {1: Sparse("solve", node.starts, node.rows, node.operands[0], g).output}
    raise NoGradientError(type(node).__name__.lower())


def _through_map(node: Map, g: Vector, k: int, is_optional: bool) -> Vector:
    rule, operands = _RULES[node.function][k], [operand.repeated(node.size) for operand in node.operands]
    share = rule(g, node.output, *operands) if rule else mul(g, _by_differences(node.function, operands, k))
    if is_optional and node.function not in _BOUNDED_SLOPE:
        share = _where(g, share)
    return share if len(node.operands[k]) == node.size else sum_all(share)


def _by_differences(function: str, operands: list[Vector], k: int) -> Vector:
    """The derivative in a positive shape that has no simple one, by central differences. It is good to about eight
    digits, and an error would cost only speed, since a trajectory is always judged by the density itself.
    """
    before, after = operands[:k], operands[k + 1 :]
    above, below = (apply(function, *before, operands[k].scaled(1 + h), *after) for h in (1e-5, -1e-5))
    return div(above - below, operands[k].scaled(2e-5))


def _through_segments(node: Segments, g: Vector) -> Vector:
    x, segment = node.operands[0], spread(np.diff(node.starts))[0]
    if node.function == "order":
        return g.scaled(0)
    if node.function == "sort":
        return Put(g, segments("order", x, node.starts) + (node.starts[segment] - 1.0), len(x)).output
    g, y = g.take(segment), node.output.take(segment)
    if node.function == "logsumexp":
        return mul(g, exp(x - y))
    return div(mul(g, y), x) if node.function == "prod" else _where(apply("eq", x, y), g)


def _through_matrices(node: Matrices, g: Vector, k: int) -> Vector:
    """The rules of Giles (2008), and of Murray (2016) for the Cholesky factor."""
    count = node.count
    if node.function == "matmul":
        (n, m, p), (a, b) = node.shape, node.operands
        if k == 0:
            return matrices("matmul", count, (n, p, m), g, transposed(b, count, m, p))
        return matrices("matmul", count, (m, n, p), transposed(a, count, n, m), g)

    (n,), y = node.shape, node.output
    row, column = np.tile(np.indices((n, n)).reshape(2, -1), count)
    flipped = partial(transposed, count=count, height=n, width=n)
    times = partial(matrices, "matmul", count, (n, n, n))
    if node.function == "invert_lower":
        return -times(flipped(y), times(g.scaled(row >= column), flipped(y))).scaled(row >= column)
    if node.function == "inverse":
        full = -times(y, times(g, y))
    else:
        inner = times(flipped(y), g.scaled(row >= column)).scaled((row > column) + 0.5 * (row == column))
        undone = matrices("invert_lower", count, (n,), y)
        full = times(flipped(undone), times(inner, undone))
    return full.scaled(row >= column) + flipped(full).scaled(row > column)  # only the lower triangle is read


def _through_scan(node: Scan, g: Vector, wanted: list[int], inputs: Collection[Node]) -> dict[int, Vector]:
    """The adjoint of a recursion is a recursion that runs the other way."""
    body = rewired(node.body, {node.previous: node})
    outer = [operand.sources[0] for operand in node.operands]
    solved = recursion(
        f"adjoint {node.key.hex()} {g.key.hex()}",
        node.size,
        lambda later: g + _backward(body, later, [node, *outer], inputs)[node],
    )
    adjoints = _backward(body, solved, [node, *outer], inputs)
    return {k: adjoints[outer[k]] for k in wanted}
