"""Single nodes with the same family, such as a regression's priors, are lowered together, as if they were a plate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution
from fullcond.distributions.domains import REAL
from fullcond.expr.nodes import Expr, Quantity
from fullcond.graph.dice import Plate
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.graph.rows import Rows
from fullcond.registry import is_built_in

_FEWEST = 4  # stacking fewer costs more than it saves


def stacks(factors: Sequence[Factor], lowering: Lowering) -> list[list[Factor]]:
    """Group the factors that can be stacked. Each of the others is in a list of its own."""
    alike: dict[object, list[Factor]] = {}
    for factor in factors:
        alike.setdefault(_kind(factor, lowering) if len(factors) >= _FEWEST else factor, []).append(factor)
    few = ([factor] for group in alike.values() if len(group) < _FEWEST for factor in group)
    return [*few, *(group for group in alike.values() if len(group) >= _FEWEST)]


def _kind(factor: Factor, lowering: Lowering) -> object:
    """What the factors of a stack share. They differ only in known numbers and in what may be any real number.

    The log of a stack of different positive unknowns could not be simplified, and would underflow.
    """
    distribution, family = factor.distribution, type(factor.distribution)
    if factor.rows.size > 1 or not is_built_in(family) or distribution.support is not REAL:
        return factor
    parameters = distribution.parameters
    if len(parameters) != len(fields(family)) or any(domain.rank for _, _, domain in parameters):
        return factor  # it wraps another distribution, or has an array as a parameter
    bounded = (lowering.scalar(value, factor.rows) for _, value, domain in parameters if domain is not REAL)
    return family, tuple(vector.key if vector.blocks else None for vector in bounded)


def stacked(stack: Sequence[Factor], lowering: Lowering) -> tuple[Distribution, Expr, Rows]:
    """The distribution and the value of a plate that has a row for each factor in the stack."""
    plate = Plate(Rows(len(stack), {}))

    def column(values: Sequence[Quantity]) -> Expr:
        vectors = [lowering.scalar(value, factor.rows) for value, factor in zip(values, stack, strict=True)]
        return plate.attach("stack", Vector.joined(vectors))

    first = stack[0].distribution
    columns = {name: column([getattr(factor.distribution, name) for factor in stack]) for name in first.signature()}
    return replace(first, **columns), column([factor.value for factor in stack]), plate.rows
