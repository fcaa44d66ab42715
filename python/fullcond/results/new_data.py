"""The same model on other data, with its responses left to be predicted."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fullcond.data import Data
from fullcond.data.entries import Array as Values
from fullcond.errors import DataError, FullcondError
from fullcond.expr.formula import Apply, Array, Expr, Ref, formula, transform
from fullcond.expr.printing import text
from fullcond.expr.walking import subformulas
from fullcond.graph.graph import Graph
from fullcond.graph.names import formula_of
from fullcond.graph.relations import Definition, Factor, Role, Variable
from fullcond.graph.rows import ONE_ROW
from fullcond.results.finding import named
from fullcond.results.labels import references
from fullcond.results.plates import columns_along, plate_of, plates_of

_FLAT = re.compile(r"\bdflat\s*\(\s*\)")


@dataclass(frozen=True)
class Scenario:
    graph: Graph
    own: set[str]  # nodes that belong to one observation each, and so say nothing about a new one


def scenario(model: Any, given: Data) -> Scenario:
    old: Graph = model._graph
    if not (used := given.arrays.keys() & old.variables.keys()):
        raise DataError(f"The new data have none of the model's names, which are {named(list(old.data.arrays))}.")
    if unreadable := given.unreadable.keys() & old.variables.keys():
        raise given.unreadable[min(unreadable)]
    if nodes := [name for name in sorted(used) if name not in old.data.arrays]:
        raise DataError(f"`{nodes[0]}` was not data when the model was fitted, so new data cannot set it.")
    arrays, labels, own = dict(model.data.arrays), dict(model.data.labels), set[str]()
    for name in used:
        arrays[name] = _recoded(name, given, labels)

    responses = {factor.variable.name for factor in old.with_role(Role.OBSERVED)}
    held, changed = used & _parents_of_data(old), set[str]()
    for factor in old.with_role(Role.OBSERVED):
        length, is_same = _new_rows(old, factor, arrays, used, responses)
        if not is_same:
            own |= {other.variable.name for other in old.inputs if plates_of(other) == plates_of(factor)}
        if length is not None:
            changed |= used.intersection(columns_along(old, plates_of(factor)[0])) - responses
        if (name := factor.variable.name) in arrays and name not in held:
            arrays[name] = _blank(factor.variable, length, is_same)

    # With the responses gone, a flat prior would leave no posterior. Its node's draws come from the fit in any case.
    try:
        graph: Graph = type(model)(_FLAT.sub("dnorm(0, 1)", model.code), Data(arrays, labels))._graph
    except FullcondError as error:
        hint = "A new group needs the number of groups raised, and any group-level data, in the new data too."
        raise DataError(f"The new data do not fit the model. {error.message} {hint}", error.place) from None
    for name in responses & graph.variables.keys():
        now, before = graph.variables[name], old.variables[name]
        if now.size > before.size and (now.owner >= 0).sum() == (before.owner >= 0).sum():
            raise DataError(
                f"The loop over `{name}` has a fixed end, so it takes no more rows. Write `1:N`, with `N` in the data."
            )
    _keep_statistics(graph, old, changed)
    return Scenario(graph, own)


def _recoded(name: str, given: Data, labels: dict[str, tuple[str, ...]]) -> Values:
    """Words get the codes that they had in the fit, and new words the codes after those."""
    values = given.arrays[name]
    if name not in given.labels:
        return values
    if name not in labels:
        raise DataError(f"`{name}` is text in the new data, but it was numbers when the model was fitted.")
    labels[name] = tuple(dict.fromkeys(labels[name] + given.labels[name]))
    code_of = {word: code for code, word in enumerate(labels[name], 1)}
    codes = np.array([np.nan, *(code_of[word] for word in given.labels[name])])
    return np.asarray(codes[np.nan_to_num(values).astype(int)])


def _parents_of_data(graph: Graph) -> set[str]:
    """The names that some observed node's distribution reads, as a modelled covariate or an autoregression is read."""
    found, stack = set[str](), [expr for factor in graph.with_role(Role.OBSERVED) for expr in factor.formulas]
    while stack:
        for variable in stack.pop().symbols:
            if variable.name not in found and isinstance(variable, Variable):
                found.add(variable.name)
                stack += [relation.formula for relation in variable.relations if isinstance(relation, Definition)]
    return found


def _new_rows(
    old: Graph, factor: Factor, arrays: dict[str, Values], used: set[str], responses: set[str]
) -> tuple[int | None, bool]:
    """How many rows a response now has, and whether the first are those of the fit. It sets the loop's end to match."""
    counter = next(iter(factor.reference.parts), None)
    if counter not in factor.loops:
        return None, True
    plate, before = plate_of(factor.loops[counter]), factor.variable.shape[0]  # type: ignore[index]
    end = plate[-1].head.name if isinstance(plate[-1], Ref) and not plate[-1].parts else None
    columns = columns_along(old, plate)
    covariates = [name for name in columns if name not in responses]
    for name in used.intersection(columns):
        arrays[name] = np.atleast_1d(arrays[name])
    lengths = {name: len(arrays[name]) for name in columns if name in used}
    if end in used and arrays[end].size == 1:
        lengths[end] = int(np.nan_to_num(arrays[end].item(), posinf=0))
    if len(set(lengths.values())) > 1:
        raise DataError(
            f"The new data disagree on the number of rows: {named(list(lengths), list(map(str, lengths.values())))}."
        )
    if not 0 < (length := next(iter(lengths.values()), before)) < 10**8:
        raise DataError(f"The new data have {length:,} rows.")
    lacking = [name for name in covariates if name not in used]
    if length != before and lacking:
        raise DataError(f"The new data have {length} rows, not {before}, so they need {named(lacking)} too.")
    if length != before and end is not None:
        arrays[end] = np.array(float(length))
    return length, bool(lacking) or _continues(old, covariates, arrays)


def _continues(old: Graph, covariates: list[str], arrays: dict[str, Values]) -> bool:
    before = old.data.arrays
    return all(np.array_equal(arrays[name][: len(before[name])], before[name], equal_nan=True) for name in covariates)


def _blank(variable: Variable, length: int | None, is_same: bool) -> Values:
    """Missing values, but for elements that have no distribution, such as the start of a series."""
    fixed = np.where(variable.owner < 0, variable.values, np.nan).reshape(variable.shape)
    if length is None:
        return fixed
    values = np.full((length, *variable.shape[1:]), np.nan)
    if is_same:
        values[: len(fixed)] = fixed[:length]
    return values


def _keep_statistics(graph: Graph, old: Graph, changed: set[str]) -> None:
    """The coefficient of `x[i] - mean(x[])` was fitted with the old mean, so that is the one to predict with."""

    def summarises(expr: Expr) -> bool:
        if isinstance(expr, Apply) and not expr.shape and any(part.shape for part in expr.parts):
            for array in (part for part in subformulas([expr]) if isinstance(part, Array)):
                if any(ref.head.name in changed and ref.parts[:1] == (array.head,) for ref in references([array])):
                    return True
        return False

    def rule(expr: Expr) -> Expr | None:
        if not any(symbol.name in changed for symbol in expr.symbols) or not any(map(summarises, subformulas([expr]))):
            return expr
        is_number = not expr.free and not expr.shape
        if is_number and (value := old.lowering.constant(formula_of(old, text(expr)), ONE_ROW)) is not None:
            return formula(value.item())
        if summarises(expr):
            raise DataError(
                f"`{text(expr)}` would change with the new data, and the coefficients would lose their meaning. "
                "Compute it beforehand, and pass it to the model as data."
            )
        return None

    for relation in graph.relations:
        if isinstance(relation, Definition):
            relation.formula = transform(relation.formula, rule)
        elif isinstance(relation, Factor):
            relation.distribution = relation.distribution.map(lambda value: transform(formula(value), rule))
