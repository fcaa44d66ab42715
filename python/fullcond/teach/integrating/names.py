"""The quantities that a derivation names, such as n[k] or X. Each has its numbers, so what is printed can be tested."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain, count

import numpy as np

from fullcond.dataflow.symbols import Table
from fullcond.dataflow.vector import Vector
from fullcond.expr.formula import Array, Expr, Index, Quantity, Ref, Symbol, Total, at, formula, total, unnested
from fullcond.expr.pretty import Template, board
from fullcond.expr.printing import Binding, lifted
from fullcond.expr.traversal import subformulas
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Factor, Role
from fullcond.graph.rows import ONE_ROW, ChildRows
from fullcond.teach.document import Display

_WITHOUT = Template("<0>^(-<1>)", latex="{<0>}^{-<1>}", binding=Binding.ATOM)


class Named(Table):
    """A table that stands for a formula of the state. Its numbers are worked out only if they are asked for."""

    def __init__(self, name: str, shape: tuple[int, ...], compute: Callable[[], Vector], meaning: Expr) -> None:
        Symbol.__init__(self, name, shape)
        self._compute, self.meaning, self.reads = compute, meaning, reads(meaning)
        self.left: Expr | None = None  # the left side of its definition

    @cached_property
    def vector(self) -> Vector:  # type: ignore[override]
        return self._compute()


def reads(*formulas: Quantity) -> frozenset[Symbol]:
    """All the variables that some formulas are computed from."""
    symbols = frozenset[Symbol]().union(*(formula(expr).symbols for expr in formulas))
    behind = (symbol.reads for symbol in symbols if isinstance(symbol, Named))
    return symbols.union(sources(symbol for symbol in symbols if not isinstance(symbol, Table)), *behind)


def listing_of(items: Sequence[Quantity], around: str = "") -> Expr:
    """(a, b, c), or with a name before it, such as diag(a, b, c)."""
    gaps = [f"<{position}>" for position in range(len(items))]
    start = rf"\operatorname{{{around}}}" if around else ""
    latex = start + r"\left(" + r",\ ".join(gaps) + r"\right)"
    return Template(f"{around}({', '.join(gaps)})", latex=latex).of(*items)


def one_or_listed(items: Sequence[Expr]) -> Expr:
    return items[0] if len(items) == 1 else listing_of(items)


def names_of(factors: Sequence[Factor], bracketed: bool = True) -> Expr:
    """mu, or (mu, theta), without their indices."""
    names = [Ref.of(Symbol(name)) for name in dict.fromkeys(factor.variable.name for factor in factors)]
    gaps = ", ".join(f"<{position}>" for position in range(len(names)))
    return listing_of(names) if bracketed and len(names) > 1 else Template(gaps, latex=gaps).of(*names)


def which_rows(factor: Factor) -> Expr | None:
    """The condition "y[i] observed" or "y[i] missing", where gaps in the data have split a statement."""
    owners = (relation for relation, _ in factor.variable.owners(np.arange(factor.variable.size)))
    if not factor.variable.from_data or sum(relation.place == factor.place for relation in owners) < 2:
        return None
    note = "observed" if factor.role is Role.OBSERVED else "missing"
    return Template(f"<0> {note}", lambda _: 1, latex=rf"<0> \text{{ {note}}}").of(factor.target)


class Names:
    """Gives names that the model does not use, and defines each where it is first shown.

    `left_out` has the indices of a label whose own terms are kept out of the sums, with values to test them at.
    """

    def __init__(self, graph: Graph, left_out: Mapping[Index, int] | None = None) -> None:
        self.graph, self.left_out = graph, dict(left_out or {})
        counters = (counter.head for relation in graph.relations for counter in relation.loops)
        self._taken = {*graph.variables, *graph.data.arrays, *counters}
        self._known: dict[object, Expr] = {}
        self._defined: set[Symbol] = set()

    def fresh(self, *wishes: str) -> str:
        name = next(n for n in chain(wishes, (f"{wishes[0]}{k}" for k in count(1))) if n not in self._taken)
        self._taken.add(name)
        return name

    def name(self, expr: Quantity, wishes: Iterable[str], plate: Factor | None = None) -> Expr:
        """Name a formula, which has a value for each node of the `plate`. One that is a single symbol stays itself."""
        expr = formula(expr)
        if isinstance(expr, Ref) or (not expr.symbols and not expr.free):
            return formula(expr)
        # The same count arises once for each node that it is a parent of.
        key: object = expr
        if isinstance(expr, Total) and isinstance(link := expr.head[1], ChildRows):
            covered = (link.rows.columns[counter].tobytes() for counter in link.summed)
            key = (board(expr), link.parent.tobytes(), *covered, *(plate.loops if plate else ()))
        if key not in self._known:
            rows, lowering = plate.rows if plate else ONE_ROW, self.graph.lowering
            counters = list(plate.loops) if plate else []
            fixed = {c: np.full(rows.size, value) for c, value in self.left_out.items() if c not in rows.columns}
            extents = [int(rows.columns[counter].max()) for counter in counters]
            event = [int(lowering.whole_numbers(extent, rows)[0]) for extent in expr.shape]

            def compute() -> Vector:
                cells = np.arange(np.prod([*extents, *event], dtype=int)).reshape([*extents, *event])
                own = cells[tuple(rows.columns[counter] - 1 for counter in counters)].ravel()
                return Vector.placed(cells.size, [(own, lowering.flat(expr, rows.with_columns(fixed)).vector)])

            table = Named(self.fresh(*wishes), (*extents, *event), compute, expr)
            table.left = self._known[key] = table.at(*counters)
        return self._known[key]

    def array(
        self,
        wishes: Iterable[str],
        shape: tuple[int, ...],
        compute: Callable[[], Vector],
        shown: Expr,
        apart: Set[Symbol],
    ) -> Expr:
        """Name an array whose numbers come from elsewhere, and which is defined in print as `shown`.

        It does not depend on the symbols that are `apart`, though that description may mention them.
        """
        table = Named(self.fresh(*wishes), shape, compute, shown)
        table.left, table.reads = table.at(), table.reads - apart
        return table.left

    def show(self, left: Expr, relation: str, *factors: Quantity) -> Iterator[Display]:
        """A line, and then the definitions of the names that first appear in it."""
        yield Display(self._marked(left), relation, [self._marked(formula(factor)) for factor in factors])
        for node in subformulas(map(formula, factors)):
            if isinstance(table := node.head, Named) and table not in self._defined and table.left is not None:
                self._defined.add(table)
                name, meaning = table.left, table.meaning
                if self.left_out and len(meaning.shape) == 1:  # counts are easier read one at a time
                    element = Index("v" if any(index.head == "k" for index in name.free) else "k")
                    name, meaning = at(name, element), at(meaning, element)
                yield from self.show(name, "=", meaning)

    def _marked(self, expr: Expr, in_sum: bool = False) -> Expr:
        """Write n^(-i) for a name that leaves label i out."""
        if not self.left_out or not any(isinstance(symbol, Named) for symbol in expr.symbols):
            return expr
        if isinstance(unnested(expr)[1].head, Named):
            return _WITHOUT.of(expr, one_or_listed(list(self.left_out)))
        if isinstance(expr, Array) and not in_sum:
            expr = lifted(expr) or expr
        return expr.of(expr.head, *(self._marked(part, expr.head is total) for part in expr.parts))
