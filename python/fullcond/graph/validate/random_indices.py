"""An index that is random must land on an element whatever its value.

Otherwise the values that do not would be given no probability, and the prior would be silently truncated.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import Input, Node, Vector
from fullcond.distributions import Categorical
from fullcond.errors import ModelError
from fullcond.expr.primitives import computed
from fullcond.expr.printing import number_text, text
from fullcond.graph.integers import is_whole
from fullcond.graph.lookup import candidates
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Variable
from fullcond.graph.validate.values import RandomReference, hole
from fullcond.indexing import Floats, starts_of

_EDGE = 1e-9  # a continuous node never lands on its bound


def check_random_indices(found: RandomReference, inputs: Mapping[Factor, Input], lowering: Lowering) -> str | None:
    """Refuse an index that can certainly be out of range. If it only may be, return a note for the user."""
    ref, rows, place = found
    variable = ref.head
    factors: dict[Node, Factor] = {node: factor for factor, node in inputs.items()}
    assert isinstance(variable, Variable)
    indices = [lowering.scalar(index, rows) for index in ref.parts]
    reaches = []
    is_certain, may_miss = True, False
    for written, index, extent in zip(ref.parts, indices, variable.shape, strict=True):
        if not is_whole(index):
            remedy = "Give it a discrete prior, such as `dcat`, or put `round(...)` round it."
            raise ModelError(f"`{text(written)}` is an index, but need not be a whole number. {remedy}", place)
        attained = _attained(index, factors, lowering)
        low, high = attained or index.bounds
        reaches.append((low, high))
        is_certain = is_certain and attained is not None
        least, greatest = low.min(), high.max()
        if least < 1 or greatest > extent:
            may_miss = True
            if attained:
                remedy = "Add 1 to it." if least == 0 and greatest < extent else "Make the two agree."
                remedy = remedy if np.isfinite(greatest - least) else f"Bound its prior, as with `T(1, {extent})`."
                span = f"The index `{text(written)}` runs from {number_text(least)} to {number_text(greatest)}"
                raise ModelError(f"{span}, but `{variable.name}` has places only from 1 to {extent}. {remedy}", place)

    if variable.is_hole(np.arange(variable.size)).any():
        row, elements = candidates(0, variable.shape, indices, rows.size)
        elements, row = elements[elements >= 0], row[elements >= 0]
        missed = variable.is_hole(elements)
        for position, (low, high) in zip(np.unravel_index(elements, variable.shape), reaches, strict=True):
            missed &= (low[row] <= position + 1) & (position + 1 <= high[row])
        if missed.any() and is_certain:
            raise hole(variable, int(elements[np.argmax(missed)]), place)
        may_miss = may_miss or bool(missed.any())
    note = f"On line {place.line}, any state in which `{text(ref)}` does not exist is taken to be impossible."
    return note if may_miss else None


def _attained(vector: Vector, factors: Mapping[Node, Factor], lowering: Lowering) -> tuple[Floats, Floats] | None:
    """The least and greatest value that each row can really take, if it is linear in one node, or that rounded."""
    if vector.widths.max(initial=0) > 1:
        return None
    low, high = vector.offset.copy(), vector.offset.copy()
    for block in vector.blocks:
        node = block.node
        if node in factors:
            ends = _support_of(factors[node], lowering)
        elif isinstance(node, Map) and node.function in ("floor", "trunc"):
            inner = _attained(node.operand(0, np.arange(node.size)), factors, lowering)
            edge = 0 if node.operands[0].discrete else _EDGE
            ends = inner and (computed(node.function, inner[0] + edge), computed(node.function, inner[1] - edge))
        else:
            ends = None
        if ends is None:
            return None
        first, second = (block.weights * end[block.columns] for end in ends)
        low[block.rows] += np.minimum(first, second)
        high[block.rows] += np.maximum(first, second)
    return low, high


def _support_of(factor: Factor, lowering: Lowering) -> tuple[Floats, Floats] | None:
    prior, rows = factor.distribution, factor.rows
    if factor.event:
        return None
    if isinstance(prior, Categorical):  # a category whose weight is 0 is never taken
        weights = lowering.flat(prior.p, rows)
        starts = starts_of(weights.sizes)
        is_possible = ~weights.vector.known | (weights.vector.offset > 0)
        values = np.where(is_possible, np.arange(starts[-1]) - np.repeat(starts[:-1], weights.sizes) + 1.0, np.nan)
        return np.fmin.reduceat(values, starts[:-1]), np.fmax.reduceat(values, starts[:-1])
    lower, upper = (lowering.scalar(end, rows) for end in (prior.support.lower, prior.support.upper))
    return None if lower.blocks or upper.blocks else (lower.offset, upper.offset)
