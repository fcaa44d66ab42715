"""A state as a student's own function sees it: a mapping from names to numbers and arrays, data included."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fullcond.dataflow.tables import Floats
from fullcond.errors import FullcondError, did_you_mean
from fullcond.expr.formula import COMPARISONS, Array, Element, Expr, Ref, Symbol, formula, is_call
from fullcond.expr.printing import text
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Variable
from fullcond.graph.state import Layout
from fullcond.teach.cases import subformulas


def sources(symbols: Iterable[Symbol]) -> list[Variable]:
    """These variables, and all that they are computed from."""
    found = [symbol for symbol in symbols if isinstance(symbol, Variable)]
    for variable in found:
        for relation in variable.relations:
            if isinstance(relation, Definition):
                found += [s for s in relation.formula.symbols if isinstance(s, Variable) and s not in found]
    return found


def _names_in(formulas: Iterable[Expr]) -> set[str]:
    return {variable.name for variable in sources(frozenset[Symbol]().union(*(expr.symbols for expr in formulas)))}


def structural(graph: Graph) -> set[str]:
    """The names that give the model its shape: those in loop bounds, indices and comparisons."""
    used = [values for relation in graph.relations for values in relation.loops.values()]
    for node in subformulas(expr for relation in graph.relations for expr in (relation.target, *relation.formulas)):
        if isinstance(node, Ref) or is_call(node, *COMPARISONS):
            used += node.parts
        elif isinstance(node, Array | Element):
            used += node.parts[:2] if isinstance(node, Array) else node.parts[1:]
    return _names_in(used)


def trials(graph: Graph) -> set[str]:
    """The names in parameters that must be whole."""
    parameters = (parameter for factor in graph.factors for parameter in factor.distribution.parameters)
    return _names_in(formula(value) for _, value, domain in parameters if domain.whole)


def integers(graph: Graph) -> set[str]:
    """The names to be given as integers where they are whole, so that they can serve as indices and counts."""
    counts = {factor.variable.name for factor in graph.factors if factor.distribution.support.whole}
    return structural(graph) | trials(graph) | counts | (graph.data.arrays.keys() - graph.variables.keys())


def for_user(values: Floats, may_be_whole: bool) -> Any:
    if may_be_whole and (np.abs(values) < 2**53).all() and not (values % 1).any():
        return values.astype(np.int64) if values.ndim else int(values)
    return values.copy()[()]


class State(Mapping[str, Any]):
    """Values are computed when they are first read, and `read` records which were."""

    def __init__(self, layout: Layout, state: Floats, whole: set[str]) -> None:
        self._graph, self._lowering, self._whole = layout.graph, layout.lowering(state), whole
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.read:
            if (variable := self._graph.variables.get(name)) is not None:
                values = self._lowering.elements(variable, np.arange(variable.size)).offset.reshape(variable.shape)
            else:
                values = self._graph.data.arrays[name]
            self.read[name] = for_user(values, name in self._whole)
        return self.read[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._graph.variables, **self._graph.data.arrays})

    def __len__(self) -> int:
        return sum(1 for _ in self)


def called(what: str, function: Callable[..., Any], state: Mapping[str, Any], *arguments: Any) -> Any:
    """The result of a student's function. If it fails, the error is theirs, and is chained to this one."""
    try:
        return function(*arguments)
    except Exception as error:
        is_name = isinstance(error, KeyError) and error.args and isinstance(error.args[0], str)
        hint = did_you_mean(error.args[0], state) if is_name else ""
        raise FullcondError(f"{what} raised {type(error).__name__}: {error}.{hint}") from error


def node_words(factor: Factor) -> str:
    return f"`{text(factor.target)}` (line {factor.place.line})"
