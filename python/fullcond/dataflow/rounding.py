"""Rejecting a density that is the small difference of huge terms, since rounding then decides what it is."""

from __future__ import annotations

import numpy as np

from fullcond.dataflow.elementwise import Map, apply, nan_beyond
from fullcond.dataflow.vector import Block, Input, Node, Vector

LARGEST_TERMS = 1e13  # a difference of terms this large keeps only two or three decimals


def cancelling_size(log_density: Vector) -> Vector:
    """The total size of the terms that may cancel, as in lgamma(a + n) - lgamma(a), or x - log(1 + exp(x))."""
    risky = (block for block in log_density.blocks if _may_cancel(block.node))
    return Vector(np.zeros(len(log_density)), (Block(b.node, b.rows, b.columns, np.abs(b.weights)) for b in risky))


def if_accurate(log_density: Vector) -> Vector:
    """The log density, but NaN where it has lost its digits to such terms."""
    if not (size := cancelling_size(log_density)).blocks:
        return log_density
    # An infinite term is no accident: lgamma(N - y + 1) rules out a total N below its count y.
    return log_density + nan_beyond(apply("ifelse", apply("le", size, np.finfo(float).max), size, 0.0), LARGEST_TERMS)


def _may_cancel(node: Node) -> bool:
    """Whether the node is such a term and can be huge. A proposal itself never is, only its powers and exponentials."""
    is_risky = isinstance(node, Map) and node.function in ("lgamma", "softplus")
    return is_risky and not all(isinstance(source, Input) for source in node.sources)
