"""The lines of a script that say which rows a statement or a sum runs over, and that compute deterministic nodes."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from fullcond.expr.formula import COMPARISONS, ONE, Index, Symbol, Total, is_call, substitute
from fullcond.expr.numpy_source import Names, NumpySource
from fullcond.expr.numpy_terms import from_zero
from fullcond.graph.components import components
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Relation, Variable
from fullcond.graph.rows import Rows
from fullcond.indexing import Floats, Integers, distinct, groups
from fullcond.teach.explain.algebra import multiplied
from fullcond.teach.explain.cases import Case, SumRange, link_of

_MOST_TRIED = 3_000_000  # pairs of a node and a child


def indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def literal(array: Floats | Integers, whole: bool) -> str:
    values = np.asarray(array)
    digits = (
        repr(values.astype(np.int64 if whole else float).tolist()).replace("nan", "np.nan").replace("inf", "np.inf")
    )
    if not values.ndim:
        return digits
    if len(digits) < 80:
        return f"np.array({digits})"
    return f"np.array(\n{textwrap.fill(digits, 116, initial_indent='    ', subsequent_indent='    ')}\n)"


class RowWriter:
    """Writes the index arrays and loops of a script, and the lines that compute deterministic nodes."""

    def __init__(self, graph: Graph, names: Names) -> None:
        self.graph, self.names = graph, names
        self.tables: list[str] = []  # lines for the top of the script

    def table(self, wish: str, source: str) -> str:
        name = self.names.of(("table", source), wish)
        if f"{name} = {source}" not in self.tables:
            self.tables.append(f"{name} = {source}")
        return name

    def columns(self, columns: Sequence[Integers]) -> str:
        """Source for the values of one or more counters, counted from 0."""
        extents = [int(column.max()) for column in columns]
        is_full = np.prod(extents, dtype=float) == len(columns[0])
        if is_full and np.array_equal(np.indices(extents).reshape(len(extents), -1) + 1, columns):
            count = len(extents)
            return f"np.arange({extents[0]})" if count == 1 else f"np.indices({extents}).reshape({count}, -1)"
        if len(columns) == 1 and (np.diff(columns[0]) == 1).all():
            return f"np.arange({columns[0][0] - 1}, {columns[0][-1]})"
        return self.table("rows", literal(np.array(columns if len(columns) > 1 else columns[0]) - 1, whole=True))

    def loop(self, names: Sequence[str], columns: Sequence[Integers]) -> str:
        source = self.columns(columns)
        source = source.replace("np.arange", "range") if len(names) == 1 else f"{source}.T"
        return f"for {', '.join(names)} in {source}:"

    def children(self, printer: NumpySource, case: Case, total: Total, names: list[str]) -> list[str]:
        """Lines that set the counters of a sum to one node's children."""
        scope, gate = total.head[1], total.parts[0]
        assert isinstance(scope, SumRange)
        assert scope.link is not None
        link, left = scope.link, ", ".join(names)
        columns = [link.rows.columns[counter] for counter in scope.summed]
        first = distinct(*columns)[0]
        first = first[np.lexsort([column[first] for column in columns[::-1]])]
        every = Rows(len(first), {counter: link.rows.columns[counter][first] for counter in scope.summed})
        tests = [] if gate is ONE else [gate]
        if self._describes(case, scope, every):
            lines = [f"{left} = {self.columns(list(every.columns.values()))}"]
            tests = [*map(from_zero, scope.conditions), *tests]
        else:
            rows = {key: (np.array(columns)[:, where] - 1).tolist() for key, where in self._by_node(case, link.rows)}
            table = self.table("children", textwrap.fill(repr(rows), 116, subsequent_indent="    "))
            comma = "," if len(names) == 1 else ""
            lines = [f"{left}{comma} = np.array({table}.get({self.key(printer, case)}, {[[]] * len(names)}), int)"]
        for test in tests:
            counters = dict(zip(scope.summed, names, strict=True))
            if test.free.isdisjoint(counters):
                mask = f"np.full(len({names[0]}), {printer.test(test)})"
            else:
                mask = printer.for_all(test, counters)
                mask = mask[7:-1] if is_call(test, *COMPARISONS) and mask.startswith("1.0 * (") else f"({mask}) != 0"
            lines.append(f"{left} = {', '.join(f'{name}[{mask}]' for name in names)}")
        return lines

    def only_child(self, printer: NumpySource, case: Case, total: Total) -> str:
        """The test of whether a node has the child, where it has one at most."""
        link, gate = link_of(total), total.parts[0]
        keys = [key for key, _ in self._by_node(case, link.rows)]
        tests = []
        if len(keys) != len(case.conditional.members):
            tests.append(f"{self.key(printer, case)} in {self.table('nodes', repr(set(keys)))}")
        if gate is not ONE:
            tests.append(printer.test(gate))
        return " and ".join(tests) or "True"

    def key(self, printer: NumpySource, case: Case) -> str:
        return f"({''.join(f'{printer.names[counter]},' for counter in case.counters)})"

    def _by_node(self, case: Case, rows: Rows) -> list[tuple[tuple[int, ...], Integers]]:
        return [
            (tuple(int(rows.columns[counter][where[0]]) - 1 for counter in case.counters), where)
            for _, where in groups(rows.columns[case.factor.row])
        ]

    def _describes(self, case: Case, scope: SumRange, every: Rows) -> bool:
        """Whether the conditions under the sum pick out exactly each node's children."""
        nodes, link = case.conditional.rows, scope.link
        assert link is not None
        if not scope.conditions or nodes.size * every.size > _MOST_TRIED:
            return not scope.conditions and nodes.size * every.size == link.rows.size
        node, child = np.indices((nodes.size, every.size)).reshape(2, -1)
        pairs = nodes.take(node).with_columns(every.take(child).columns)
        holds = self.graph.dependence.fixed(multiplied(scope.conditions), pairs)
        return holds is not None and int(np.count_nonzero(holds)) == link.rows.size

    def needed(self, symbols: Iterable[Symbol]) -> set[Relation]:
        """The definitions behind these symbols that change as the sampler runs."""
        found = [r for s in symbols if isinstance(s, Variable) for r in s.relations if isinstance(r, Definition)]
        for relation in found:
            found += [p for p in self.graph.parents(relation) if isinstance(p, Definition) and p not in found]
        return set(filter(self.varies, found))

    def varies(self, relation: Relation) -> bool:
        return bool(self.graph.lowering.elements(relation.variable, relation.elements.ravel()).blocks)

    def definitions(self, printer: NumpySource, wanted: set[Relation]) -> list[str]:
        """Lines that compute these deterministic nodes, each after those that it reads."""
        lines: list[str] = []
        in_order = sorted(wanted, key=lambda r: (r.place.line, r.place.column, r.variable.name))
        for group in components(in_order, lambda r: [p for p in self.graph.parents(r) if p in wanted]):
            if not self.graph.is_cyclic(group):
                lines += self._definition(printer, group[0], in_turn=False)
            elif len(group) == 1 and np.less(*self.graph.dependence.edges(group)[1][::-1]).all():
                lines += self._definition(printer, group[0], in_turn=True)
            else:
                passes = sum(r.rows.size for r in group)
                lines.append(f"for _ in range({passes}):  # each pass settles one more link of the recursion")
                lines += indented(line for r in group for line in self._definition(printer, r, in_turn=False))
        return lines

    def _definition(self, printer: NumpySource, relation: Relation, in_turn: bool) -> list[str]:
        assert isinstance(relation, Definition)
        free = relation.target.free | relation.formula.free
        counters = [counter for counter in relation.rows.columns if counter in free]
        if relation.rows.size == 1:
            pinned = relation.rows.values_at(0)
            sides = (substitute(side, pinned) for side in (relation.target, relation.formula))
            return [" = ".join(map(printer.source, sides))]
        names: dict[Index, str] = {}
        for counter in counters:
            with printer.scope(names):
                names[counter] = printer.local(counter)
        columns = [relation.rows.columns[counter] for counter in counters]
        with printer.scope(names):
            left = printer.source(relation.target)
            if in_turn:
                return [self.loop(list(names.values()), columns), f"    {left} = {printer.source(relation.formula)}"]
            right = printer.for_all(from_zero(relation.formula), names)
        return [f"{', '.join(names.values())} = {self.columns(columns)}", f"{left} = {right}"]
