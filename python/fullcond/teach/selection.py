"""From `rate`, `rate[3]` or `rate[i]` to the rows of the relations that define those nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fullcond.conditionals.conditional import Conditional
from fullcond.errors import FullcondError, did_you_mean
from fullcond.expr.formula import Array, Expr, Index, Quantity, Ref, formula
from fullcond.frontends import parse_term, syntax
from fullcond.frontends.syntax import terms_in
from fullcond.graph.build.subscripts import subscripted
from fullcond.graph.build.translate import Translator
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Factor, Relation, Variable
from fullcond.graph.rows import Rows
from fullcond.indexing import Integers
from fullcond.plan.derivations import Derivations

_Translator = TypeVar("_Translator", bound=Translator)


@dataclass(frozen=True, eq=False)
class Selection:
    """Some nodes of one relation. `rows` has the relation's own counters, and those that the user named."""

    relation: Relation
    members: Integers
    rows: Rows
    counters: dict[str, Index]

    @property
    def factor(self) -> Factor:
        """The relation, where it is known to be a `~` statement."""
        assert isinstance(self.relation, Factor)
        return self.relation

    @property
    def node_names(self) -> list[str]:
        return list(map(self.relation.node_name, self.members))


@contextmanager
def about(words: str, kind: type[FullcondError] = FullcondError) -> Iterator[None]:
    """Report errors as being in `words`, such as "the answer", so that they do not point at the model's text."""
    try:
        yield
    except kind as error:
        line = f", line {error.place.line}" if error.place and error.place.line > 1 else ""
        raise FullcondError(f"In {words}{line}: {error.message}") from None


def parsed_node(node: str) -> syntax.Term:
    if not isinstance(node, str):
        raise FullcondError(f"A node is named by text, such as 'mu' or 'rate[i]', but this is {node!r}.")
    with about(f"`{node[:80]}`"):
        return parse_term(node)


def variable_named(graph: Graph, name: syntax.Name) -> Variable:
    if name.name not in graph.variables:
        raise FullcondError(f"The model has no node `{name.name}`.{did_you_mean(name.name, graph.variables)}")
    return graph.variables[name.name]


def with_free_indices(graph: Graph, term: syntax.Term, translator: _Translator) -> _Translator:
    """Add a counter for each index that the model does not define, running over all of its dimension."""
    if isinstance(term, syntax.Call):
        for argument in term.arguments:
            translator = with_free_indices(graph, argument, translator)
    elif isinstance(term, syntax.Name) and term.name not in translator.counters:
        variable = variable_named(graph, term)
        own = {counter.head for relation in variable.relations for counter in relation.loops}
        for slot, extent in zip(term.indices or (), variable.shape, strict=False):
            if not isinstance(slot, syntax.Name) or slot.indices is not None or slot.name in translator.counters:
                continue
            if slot.name in own or slot.name not in graph.variables:
                counter, ones = Index(slot.name), np.ones(translator.rows.size, np.int64)
                rows = translator.rows.extended(counter, ones, extent * ones)[0]
                translator = replace(translator, counters={**translator.counters, slot.name: counter}, rows=rows)
    return translator


def parts_of(graph: Graph, name: syntax.Name, translator: Translator) -> list[Selection]:
    """The nodes that a name picks out, grouped by the relation that defines them."""
    variable, translator = variable_named(graph, name), with_free_indices(graph, name, translator)
    with about(f"the index of `{name.name}`"):
        target: Expr = subscripted(variable, translator.slots(name, variable))
        rows = translator.rows
        while isinstance(target, Array):
            rows, target = graph.lowering.inside(target, rows)[0], target.body
        assert isinstance(target, Ref)
        row, elements = graph.dependence.elements(target, rows)
    if len(row) != rows.size or not rows.size or (elements < 0).any():
        size = Translator.size_text(variable.shape)
        raise FullcondError(f"`{name.name}` is {size}, so this index picks no node of it. Indices count from 1.")
    parts = []
    for relation, where in variable.owners(elements):
        members, first = np.unique(variable.slot[elements[where]] // math.prod(relation.event), return_index=True)
        named = {counter: rows.columns[counter][where[first]] for counter in translator.counters.values()}
        own = {counter.head: counter for counter in relation.loops if counter.head not in graph.data.arrays}
        member_rows = relation.rows.take(members).with_columns(named)
        parts.append(Selection(relation, members, member_rows, {**own, **translator.counters}))
    return sorted(parts, key=lambda part: int(part.relation.elements[part.members[0]].min()))


def parsed_name(node: str) -> syntax.Name:
    if not isinstance(name := parsed_node(node), syntax.Name):
        raise FullcondError(f"`{node[:80]}` is a formula. Name one node, as in 'mu', 'rate[3]' or 'rate[i]'.")
    return name


def select(graph: Graph, node: str) -> tuple[Variable, list[Selection]]:
    """The variable that some text names, and those of its nodes that it picks out."""
    name = parsed_name(node)
    return variable_named(graph, name), parts_of(graph, name, graph.translator())


def names_behind(*formulas: Quantity) -> set[str]:
    """The data, constants and unknowns that some formulas are computed from."""
    return {variable.name for expr in formulas for variable in sources(formula(expr).symbols)}


def unknown_behind(graph: Graph, node: str) -> str:
    """The node to explain: this one, or the unknown that it is computed from."""
    term = parsed_node(node)
    if isinstance(term, syntax.Name):
        named = [variable_named(graph, term)]
    else:
        names = (part.name for part in terms_in(term) if isinstance(part, syntax.Name))
        named = [graph.variables[name] for name in names if name in graph.variables]
    unknown = next((v for v in sources(named) if any(relation in graph.inputs for relation in v.relations)), None)
    if unknown is None:
        raise FullcondError(f"`{node[:80]}` holds no unknown, so it has no full conditional.")
    return node if isinstance(term, syntax.Name) and unknown is named[0] else unknown.name


def conditionals_of(
    derivations: Derivations, factor: Factor, members: Integers
) -> Iterator[tuple[Conditional, Integers]]:
    """Each conditional that some of these rows have, with those rows."""
    for conditional in derivations.conditionals(factor):
        if len(shared := np.intersect1d(conditional.members, members)):
            yield conditional, shared


def conditionals_named(derivations: Derivations, node: str) -> list[tuple[Conditional, Integers]]:
    """The same for the unknown nodes that some text names."""
    parts = (part for part in select(derivations.graph, node)[1] if part.relation in derivations.graph.inputs)
    return [found for part in parts for found in conditionals_of(derivations, part.factor, part.members)]
