"""The conditions to write under a sum over children, so that it covers the rows that it is meant to and no others."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import product

import numpy as np

from fullcond.expr.formula import ONE, Expr, Index, Quantity, Ref, call, formula, is_call, substitute, transform
from fullcond.expr.pretty import Template, board
from fullcond.expr.traversal import subformulas
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.blanket.inline import written_out
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Definition, Variable
from fullcond.graph.rows import ChildRows, Rows
from fullcond.indexing import Flags, Integers
from fullcond.teach.evaluating import evenly_spaced
from fullcond.teach.explain.algebra import is_range
from fullcond.teach.explain.cases import Case

_NODES_TRIED = 6
_MOST_GAPS = 3
_CHILD_OF = Template("<0> depends on <1>", latex=r"<0> \text{ depends on } <1>")


def further_conditions(case: Case, child: ChildFactor, link: ChildRows) -> list[Expr]:
    """What must be added to the link's own conditions, such as i >= 2 or g[i] = 3, to pick its rows from the loops."""
    members = case.conditional.members
    tried = members[evenly_spaced(len(members), _NODES_TRIED)]
    rows = _all_rows(child, link, tried)
    counters = [counter for counter in link.summed if counter in rows.columns]
    own = np.flatnonzero(np.isin(link.parent, tried))
    wanted = np.unique([link.parent[own], *(link.rows.columns[c][own] for c in counters)], axis=1).shape[1]

    def passing(tests: list[Expr]) -> Flags:
        values = (case.dependence.fixed(test, rows) for test in tests if test.free <= rows.columns.keys())
        return np.asarray(np.all([np.ones(rows.size), *(each for each in values if each is not None)], axis=0))

    found, left = list[Expr](), passing(list(link.conditions))
    options = [(tests, passing(tests)) for tests in _options(case, child, link, rows)] if left.sum() > wanted else []
    while left.sum() > wanted and options:
        tests, passes = min(options, key=lambda option: ((left & option[1]).sum(), len(option[0])))
        if passes[left].all():
            break
        found, left = found + tests, left & passes
    if left.sum() > wanted and child.gate is ONE:
        return [_CHILD_OF.of(child.as_written(child.factor.target), case.target)]
    return found


def loop_bounds(case: Case, child: ChildFactor, link: ChildRows) -> tuple[Expr, ...]:
    """The ends of a loop that covers only part of the children's array, since a bare sum is over all of it."""
    factor, bounds = child.factor, []
    spans = dict[Expr, Expr](factor.loops.items())
    unfixed = set(link.summed) - {test.parts[0] for test in link.conditions if is_call(test, "eq")}
    for index, extent in zip(factor.reference.parts, factor.variable.shape, strict=False):
        counter, span = child.as_written(index), child.as_written(spans.get(index, ONE))
        if counter in unfixed and is_range(span):
            last = case.dependence.fixed(span.last, link.rows)
            bounds += [call("le", span.first, counter)] if span.first is not ONE else []
            bounds += [call("le", counter, span.last)] if last is not None and last.min() < extent else []
    return tuple(substitute(formula(bound), case.pinned) for bound in bounds)


def with_range(case: Case, child: ChildFactor, *conditions: Expr) -> ChildFactor:
    """The same children, whose sums say which rows they cover, and are also under these `conditions`."""
    link, stated = child.link, copy(child)
    vars(stated).pop("_count", None)
    tests = (*further_conditions(case, child, link), *loop_bounds(case, child, link)) if link.summed else ()
    stated.link = replace(link, conditions=(*link.conditions, *tests)) if tests else link
    stated.gate = formula(call("mul", child.gate, *conditions))
    return stated


def _all_rows(child: ChildFactor, link: ChildRows, members: Integers) -> Rows:
    """Each pass through the child's loops beside each of these nodes, but only where a solved counter allows it."""
    loops, nodes = child.factor.rows, child.target.rows
    passes, parents = np.tile(np.arange(loops.size), len(members)), np.repeat(members, loops.size)
    rows, keep = nodes.take(parents), np.ones(len(passes), bool)
    for counter, column in loops.columns.items():
        written = child.as_written(counter)
        if isinstance(written, Index) and written in link.summed:
            rows = rows.with_columns({written: column[passes]})
        elif counter in child.factor.loops or counter in child.factor.target.free:
            keep &= child.dependence.fixed(written, rows) == column[passes]
    return rows.take(np.flatnonzero(keep))


def _options(case: Case, child: ChildFactor, link: ChildRows, rows: Rows) -> Iterator[list[Expr]]:
    """Tests that all the link's rows pass: on each index of the child, and on its distance from the node's own."""
    written = {counter: child.as_written(counter) for counter in child.factor.rows.columns}
    formulas = [opened(case.blanket.graph, each) for each in (child.factor.value, *child.factor.formulas)]
    refs = (node for node in subformulas(formulas) if isinstance(node, Ref))
    indices = {substitute(index, written) for ref in refs for index in ref.parts}
    usable = (index for index in indices if index.free and index.free <= rows.columns.keys())
    for index, origin in product(sorted(usable, key=_plainest), [formula(0), *case.counters]):
        taken, possible = (case.dependence.fixed(formula(index - origin), each) for each in (link.rows, rows))
        if taken is None or possible is None:
            continue
        low, high = taken.min(), taken.max()
        gaps = np.setdiff1d(possible[(low < possible) & (possible < high)], taken)
        tests = [call("le", origin + low, index)] if possible.min() < low else []
        tests += [call("le", index, origin + high)] if possible.max() > high else []
        tests += [1 - call("eq", index, origin + gap) for gap in gaps] if len(gaps) <= _MOST_GAPS else []
        yield [formula(test) for test in ([call("eq", index, origin + low)] if low == high else tests)]


def _plainest(index: Expr) -> tuple[bool, int, str]:
    """A key that sorts bare counters first, and then shorter formulas."""
    return not isinstance(index, Index), len(board(index)), board(index)


def opened(graph: Graph, expr: Quantity) -> Expr:
    """Write out the deterministic nodes that hold an unknown. A recursion keeps its name."""
    unknowns = {factor.variable for factor in graph.inputs}

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Ref) and isinstance(variable := node.head, Variable) and len(variable.relations) == 1:
            (relation,) = variable.relations
            is_plain = isinstance(relation, Definition) and not graph.dependence.recursion_of(relation)
            if is_plain and not unknowns.isdisjoint(sources([variable])):
                return transform(written_out(relation, node), rule)
        return None

    return transform(formula(expr), rule)
