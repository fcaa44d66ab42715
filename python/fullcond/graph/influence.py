"""What one unknown relation reaches through deterministic nodes, and formulas opened up so that it shows in them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.dataflow.tables import Integers
from fullcond.dataflow.vector import Vector
from fullcond.expr.formula import ONE, Expr, Index, Ref, call, choose, formula, substitute
from fullcond.expr.functions import equal, ifelse, over, total
from fullcond.graph.components import components
from fullcond.graph.dependence import NO_PAIRS, Pairs, composed, merged, successor_lists
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Relation, Role, Table, Variable
from fullcond.graph.rewriting import Visit, rewriter
from fullcond.graph.rows import Rows


@dataclass(frozen=True)
class Opened:
    """A factor's formulas with the target in plain sight.

    Where a label z picks the target's element, as in mu[z[i]], there is a row for each value k that z may take, the
    formulas say mu[k], and the row counts only while the `gate` z[i] == k holds.
    """

    formulas: dict[Expr, Expr]  # from each formula as written
    rows: Rows
    gate: Expr
    origin: Integers  # the factor's row for each of these


class Influence:
    def __init__(self, graph: Graph, target: Factor) -> None:
        self.graph, self.target, self.dependence = graph, target, graph.dependence
        reached, stack = dict[Relation, None](), list(graph.readers[target])
        while stack:
            if (relation := stack.pop()) not in reached:
                reached[relation] = None
                stack += graph.readers[relation] if isinstance(relation, Definition) else []
        self.through = {relation for relation in reached if isinstance(relation, Definition)}
        self.variables = {target.variable, *(relation.variable for relation in self.through)}
        children = (r for r in reached if isinstance(r, Factor) and r.role is not Role.PREDICTIVE)
        self.children = sorted(children, key=graph.position.__getitem__)
        self._pairs: dict[Relation, Pairs] = {}

    @cached_property
    def recursion(self) -> Definition | None:
        """A recursive definition on the way to some child. It cannot be written out, so no formula shows the target."""

        def above(relation: Relation) -> list[Relation]:
            return [parent for parent in self.graph.parents(relation) if parent in self.through]

        on_the_way = (relation for group in components(self.children, above) for relation in group)
        recursive = (r for r in on_the_way if isinstance(r, Definition) and self.dependence.recursion_of(r))
        return min(recursive, key=self.graph.position.__getitem__, default=None)

    def pairs(self, formulas: list[Expr], rows: Rows) -> Pairs:
        """(row, row of the target that it depends on)."""
        return self.dependence.pairs(formulas, rows, self.variables, self._labels)

    def _labels(self, owner: Relation, slots: Integers) -> Pairs:
        if owner is self.target:
            return np.arange(len(slots)), slots // math.prod(owner.event)
        if not isinstance(owner, Definition) or owner not in self.through:
            return NO_PAIRS
        if owner not in self._pairs:
            if cycle := self.dependence.recursion_of(owner):
                self._trace_recursion(list(cycle))
            else:
                self._pairs[owner] = self.pairs(owner.formulas, owner.rows)
        return composed((np.arange(len(slots)), slots), self._pairs[owner])

    def _trace_recursion(self, cycle: list[Definition]) -> None:
        """Every link of a chain is taken to depend on whatever feeds any link of it, which errs on the safe side."""
        starts, edges = self.dependence.edges(cycle)
        neighbours = successor_lists(int(starts[-1]), merged([edges, edges[::-1]]))
        chain = np.zeros(len(neighbours), np.int64)
        for number, members in enumerate(components(range(len(neighbours)), neighbours.__getitem__)):
            chain[members] = number
        self._pairs |= dict.fromkeys(cycle, NO_PAIRS)
        direct = [self.pairs(relation.formulas, relation.rows) for relation in cycle]
        feeds = merged((chain[start + row], label) for start, (row, label) in zip(starts, direct, strict=False))
        for start, relation in zip(starts, cycle, strict=False):
            every = np.arange(relation.rows.size)
            self._pairs[relation] = composed((every, chain[start + every]), feeds)

    def opened(self, formulas: list[Expr], rows: Rows) -> Opened:
        """Each label found on the way widens the table, and the writing out starts again."""
        labels, origin = dict[Expr, Index](), np.arange(rows.size)
        while True:
            visit = rewriter(self.dependence, _Opening(self, rows, labels).rule, keep=frozenset(labels.values()))
            try:
                written = {expr: visit(expr, rows) for expr in formulas}
            except _LabelFound as found:
                low, high = self.graph.lowering.scalar(found.label, rows).bounds
                counter = labels[found.label] = Index("k")
                rows, parent = rows.extended(counter, np.ceil(low).astype(np.int64), np.floor(high).astype(np.int64))
                origin = origin[parent]
            else:
                return Opened(written, rows, formula(call("mul", ONE, *map(equal, labels, labels.values()))), origin)


class _LabelFound(Exception):
    def __init__(self, label: Expr) -> None:
        super().__init__()
        self.label = label


@dataclass(frozen=True)
class _Opening:
    """Writes out the definitions through which the target is reached, and no others."""

    influence: Influence
    top: Rows
    labels: dict[Expr, Index]

    def rule(self, expr: Expr, rows: Rows, visit: Visit) -> Expr | None:
        influence = self.influence
        if expr in self.labels:
            return self.labels[expr]
        if expr.symbols.isdisjoint(influence.variables):
            return substitute(expr, self.labels) if self.labels else expr
        if not isinstance(expr, Ref) or not isinstance(variable := expr.head, Variable):
            return None
        ref = Ref.of(variable, *(visit(index, rows) for index in expr.parts))
        elements = influence.dependence.elements(ref, rows)[1]
        owners = [
            (r, where) for r, where in variable.owners(elements) if r is influence.target or r in influence.through
        ]
        for axis, index in enumerate(ref.parts if owners else ()):
            if influence.dependence.fixed(index, rows) is None:
                return self._by_label(ref, axis, rows, visit)
        inlined = [
            (r, where) for r, where in owners if isinstance(r, Definition) and not influence.dependence.recursion_of(r)
        ]
        options = [
            visit(_written_out(r, ref), rows if len(where) == rows.size else rows.take(where)) for r, where in inlined
        ]
        if not inlined or len(inlined[0][1]) == rows.size:
            return options[0] if inlined else ref
        case = np.full(len(variable.relations) + 1, len(inlined) + 1.0)
        case[[variable.relations.index(relation) for relation, _ in inlined]] = np.arange(1, len(inlined) + 1)
        which = Table(f"case.of.{variable.name}", variable.shape, Vector(case[variable.owner])).at(*ref.parts)
        is_complete = sum(len(where) for _, where in inlined) == rows.size
        return choose(which, options if is_complete else [*options, ref])

    def _by_label(self, ref: Ref, axis: int, rows: Rows, visit: Visit) -> Expr:
        """An unknown index becomes a gate on the whole factor if it can, and otherwise a sum over its values."""
        label, extent, influence = ref.parts[axis], ref.head.shape[axis], self.influence
        if label.free <= self.top.columns.keys() and not len(influence.pairs([label], self.top)[0]):
            low, high = influence.graph.lowering.scalar(label, self.top).range
            if low >= 1 and high <= extent:
                raise _LabelFound(label)

        def picked(k: Expr) -> Expr:
            return formula(ifelse(equal(label, k), Ref.of(ref.head, *ref.parts[:axis], k, *ref.parts[axis + 1 :]), 0))

        return visit(total(over(formula(extent), picked)), rows)


def _written_out(definition: Relation, ref: Ref) -> Expr:
    """The right side of a definition, for the element that a reference names."""
    assert isinstance(definition, Definition)
    variable, indices = definition.variable, dict(zip(definition.reference.parts, ref.parts, strict=True))
    for counter in definition.formula.free - indices.keys():
        values = np.full(variable.size, np.nan)
        values[definition.elements] = definition.rows.columns[counter]
        indices[counter] = Table(f"{counter.head}.of.{variable.name}", variable.shape, Vector(values)).at(*ref.parts)
    return substitute(definition.formula, {counter: indices[counter] for counter in definition.formula.free})
