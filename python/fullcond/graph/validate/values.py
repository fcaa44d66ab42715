"""Errors that show before any sampling: indices out of range, missing numbers, and values outside their domains."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from fullcond.distributions.domains import Domain, FixedSum
from fullcond.distributions.observable import Sum
from fullcond.errors import DataError, FullcondError, ModelError, Place
from fullcond.expr.formula import Const, Expr, Quantity, Ref, formula, substitute
from fullcond.expr.printing import number_text, text
from fullcond.graph.dependence import Dependence
from fullcond.graph.lookup import element_numbers
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Variable
from fullcond.graph.rows import ONE_ROW, Rows

_LONGEST_SHOWN = 9
_LARGEST_SQUARED = 1e150


class RandomReference(NamedTuple):
    """An element that is read by an index that the data do not fix."""

    ref: Ref
    rows: Rows
    place: Place


def fault_of(*formulas: Quantity) -> type[FullcondError]:
    """The kind of error to raise: the data's if they enter at all, since a pasted model is usually right."""
    symbols = (symbol for expr in formulas for symbol in formula(expr).symbols)
    return DataError if any(isinstance(symbol, Variable) and symbol.from_data for symbol in symbols) else ModelError


def check_references(
    dependence: Dependence,
    formulas: Iterable[Expr],
    rows: Rows,
    mentions: Mapping[str, Place],
    place: Place,
    defining: Variable | None = None,
    holes_allowed: bool = False,
) -> list[RandomReference]:
    """Check that each element read by a fixed index exists and has a value. Return those read by random ones."""
    at_random = []
    for ref, ref_rows in dependence.references(formulas, rows):
        variable = ref.head
        assert isinstance(variable, Variable)
        where = mentions.get(variable.name, place)
        indices = [dependence.fixed(index, ref_rows) for index in ref.parts]
        for axis, values in enumerate(indices):
            if values is not None:
                is_invalid = element_numbers(0, [variable.shape[axis]], [values], len(values)) < 0
                if is_invalid.any():
                    raise _bad_index(ref, axis, ref_rows, int(np.argmax(is_invalid)), indices, where)
        if any(values is None for values in indices):
            at_random.append(RandomReference(ref, ref_rows, where))
        elif not (variable is defining or holes_allowed or variable.is_complete):
            elements = dependence.elements(ref, ref_rows)[1]
            if (holes := variable.is_hole(elements)).any():
                raise hole(variable, int(elements[np.argmax(holes)]), where)
    return at_random


def _bad_index(ref: Ref, axis: int, rows: Rows, row: int, indices: list[Quantity], place: Place) -> FullcondError:
    variable, extent = ref.head, ref.head.shape[axis]
    value = float(indices[axis][row])
    index = substitute(ref.parts[axis], rows.values_at(row))
    slots = (
        text(part) if values is None else number_text(values[row])
        for part, values in zip(ref.parts, indices, strict=True)
    )
    opening = f"`{text(index)}` is {number_text(value)}, and there" if index.symbols else "There"
    problem = f"{opening} is no `{variable.name}[{','.join(slots)}]`"
    if np.isnan(value):
        reason = "the index is not a number."
    elif value != np.floor(value):
        reason = "an index must be a whole number."
    elif value < 1 and index.symbols:
        reason = "indices start at 1. If your codes start at 0, add 1 to them."
    elif value < 1:
        reason = "indices start at 1. Check where the loop or the range starts."
    else:
        along = "elements" if len(ref.parts) == 1 else ("rows", "columns", f"in dimension {axis + 1}")[min(axis, 2)]
        source = "the data give" if isinstance(variable, Variable) and variable.from_data else "the model gives"
        reason = f"{source} `{variable.name}` only {extent} {along}. Check the loop's bounds against the sizes."
    return fault_of(ref)(f"{problem}: {reason}", place)


def hole(variable: Variable, element: int, place: Place) -> FullcondError:
    """The error for reading an element that is neither given in the data nor defined."""
    name = variable.element_name(element)
    if variable.from_data:
        remedy = "Fill it in, leave out that row, or give it a distribution so that it is estimated."
        return DataError(f"`{name}` is missing, but is needed here. {remedy}", place)
    return ModelError(f"`{name}` is needed here, but no statement defines it. Give it a prior or a value.", place)


def violation(factor: Factor, lowering: Lowering) -> tuple[str, list[Quantity]] | None:
    """Find a parameter or value that is certainly outside its domain. Return a message and the formulas at fault."""
    distribution = factor.distribution
    for name, value, domain in distribution.parameters:
        if (row := _first_outside(domain, value, factor, lowering)) is not None:
            shown, numbers = factor.shown_at(value, row), _numbers(value, factor, row, lowering)
            is_given = f"{shown} is {numbers}" if shown != numbers else f"it is {numbers}"
            wanted = f"{name.replace('_', ' ')} must be {_at_row(domain, factor, row, lowering).describe()}"
            return f"For `{factor.node_name(row)} ~ {_call_at(factor, row)}`, the {wanted}, but {is_given}.", [value]
    support = distribution.support
    ends = (formula(support.lower), formula(support.upper))
    rows = factor.rows if any(end.free for end in ends) else ONE_ROW
    lower, upper = (lowering.scalar(end, rows) for end in ends)
    is_point = (lower.offset == upper.offset) & (not support.whole)
    empty = lower.known & upper.known & ((lower.offset > upper.offset) | is_point)
    if empty.any():
        row = int(np.argmax(empty))
        bounds = f"from {number_text(lower.offset[row])} to {number_text(upper.offset[row])}"
        message = f"`{factor.node_name(row)} ~ {_call_at(factor, row)}` allows no values: it runs {bounds}."
        return message, [support.lower]
    if (row := _first_outside(support, factor.value, factor, lowering)) is not None:
        allowed = _at_row(support, factor, row, lowering).describe()
        numbers = _numbers(factor.value, factor, row, lowering, with_sum=isinstance(support, FixedSum))
        state = f"is {numbers}"
        if factor.total is not None:
            state = f"would have to be {numbers} for the terms of `{factor.total.node_name(row)}` to add up to it"
        message = f"`{factor.node_name(row)}` {state}, but `{_call_at(factor, row)}` allows only {allowed}."
        return message, [factor.value]
    return None


def impossibility(factor: Factor, lowering: Lowering) -> tuple[str, list[Quantity]] | None:
    """Find a node whose density is certainly zero, infinite or NaN. The result is like `violation`'s."""
    densities = lowering.scalar(factor.log_density, factor.rows)
    impossible = (densities.offset == -np.inf) | (densities.known & ~np.isfinite(densities.offset))
    if not impossible.any():
        return None
    row = int(np.argmax(impossible))
    known = []
    for name, value, _ in factor.distribution.parameters:
        numbers = _numbers(value, factor, row, lowering, with_sum=isinstance(factor.distribution, Sum))
        if "unknown" not in numbers:
            known.append(f"{name.replace('_', ' ')} {numbers}")
    given = f" with {', '.join(known)}" if known else ""
    verdict = "has an infinite density" if densities.offset[row] > 0 else "is impossible"
    numbers = _numbers(factor.value, factor, row, lowering)
    problem = f"`{factor.node_name(row)}` is {numbers}, which {verdict} under `{_call_at(factor, row)}`{given}."
    values = lowering.flat(factor.value, factor.rows.take(np.array([row]))).vector.offset
    if np.abs(values).max() > _LARGEST_SQUARED:
        problem = f"`{factor.node_name(row)}` is {numbers}, so large that its density overflows. Change its units."
    return problem, [factor.value]


def _first_outside(domain: Domain, value: Quantity, factor: Factor, lowering: Lowering) -> int | None:
    value = formula(value)
    if isinstance(value, Const) and not isinstance(holds := domain.contains(value.head), Expr):
        return None if holds else 0
    if not lowering.flat(value, factor.rows.projected(value.free)[0]).vector.has_known:
        return None
    if domain.rank or isinstance(domain.lower, Expr) or isinstance(domain.upper, Expr):
        verdicts = lowering.scalar(domain.contains(value), factor.rows)
        outside = verdicts.known & (verdicts.offset == 0)
    else:
        values = lowering.scalar(value, factor.rows)
        outside = values.known & (domain.contains(values.offset) == 0)
    return int(np.argmax(outside)) if outside.any() else None


def _call_at(factor: Factor, row: int) -> str:
    return str(factor.distribution.map(lambda value: substitute(formula(value), factor.rows.values_at(row))))


def _numbers(value: Quantity, factor: Factor, row: int, lowering: Lowering, with_sum: bool = False) -> str:
    vector = lowering.flat(value, factor.rows.take(np.array([row]))).vector
    shown = [number_text(x) if known else "unknown" for x, known in zip(vector.offset, vector.known, strict=True)]
    if not formula(value).shape:
        return shown[0]
    listed = f"({', '.join(shown[:_LONGEST_SHOWN])}{', ...' if len(shown) > _LONGEST_SHOWN else ''})"
    return f"{listed}, which sum to {vector.offset.sum():.10g}" if with_sum and not vector.blocks else listed


def _at_row(domain: Domain, factor: Factor, row: int, lowering: Lowering) -> Domain:
    """The domain with numbers for its bounds. An unknown bound is taken at its widest."""

    def number_for(name: str, bound: Quantity) -> float:
        low, high = lowering.scalar(bound, factor.rows).bounds
        return float((low if name == "lower" else high)[row])

    return domain.at_numbers(number_for)
