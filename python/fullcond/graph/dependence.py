"""Finding which elements a formula reads, exactly and for every row, from its structure alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.errors import ModelError
from fullcond.expr.formula import Array, Expr, Ref, is_call, unfolded
from fullcond.graph.components import components
from fullcond.graph.edges import Pairs
from fullcond.graph.lookup import candidates
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Relation, Variable
from fullcond.graph.rows import Rows
from fullcond.indexing import Floats, Integers, distinct, join, unique

_MOST_PAIRS = 20_000_000
MOST_NESTED = 16  # definitions that are worked out one inside another; longer chains are taken link by link
NO_PAIRS: Pairs = (np.zeros(0, np.int64), np.zeros(0, np.int64))


class EntangledError(ModelError):
    """There are too many links between nodes to list. Moves on the whole joint density do not need them."""


def merged(found: Iterable[Pairs]) -> Pairs:
    """Join lists of pairs into one, without repeats."""
    rows, labels = (np.concatenate(column) for column in zip(NO_PAIRS, *found, strict=True))
    first = distinct(rows, labels)[0]
    return rows[first], labels[first]


def composed(first: Pairs, second: Pairs) -> Pairs:
    """(a, c) for each (a, b) in the first and (b, c) in the second."""
    counts = np.bincount(second[0], minlength=int(first[1].max(initial=0)) + 1)
    if (size := counts[first[1]].sum(dtype=float)) > _MOST_PAIRS + len(first[0]) + len(second[0]):
        raise EntangledError(
            f"Node-by-node updates would have to follow {size:,.0f} links between nodes here, and the limit is "
            f"{_MOST_PAIRS:,}: a sum or a recursion makes very many nodes depend on very many others."
        )
    left, right = join(first[1], second[0])
    return first[0][left], second[1][right]


class _CircularError(Exception):
    """Finding what a definition reads needs that definition's own value."""


class Dependence:
    """Says what the model's formulas and relations read, knowing the data but none of the unknowns."""

    def __init__(self) -> None:
        self.lowering = Lowering({}, self)  # the data are known, and nothing else is
        self._reads: dict[Relation, dict[Variable, Integers] | None] = {}
        self._depths: dict[Definition, int] = {}
        self._recursions: dict[Definition, Sequence[Definition]] = {}

    def forget(self) -> None:
        """Drop what was found about the relations, after some of them have been replaced."""
        self._reads.clear()

    def scopes(self, expr: Expr, rows: Rows) -> list[tuple[Expr, Rows, Integers | None]]:
        """List (part, the rows it is evaluated on, the row of `rows` that each came from) for each part of a formula.

        The last is None where the rows are the same. A branch of `ifelse` gets only the rows that may take it.
        """
        if isinstance(expr, Array):
            return [(expr.first, rows, None), (expr.last, rows, None), (expr.body, *self.lowering.inside(expr, rows))]
        if is_call(expr, "ifelse") and (condition := self._lowered(expr.parts[0], rows)).has_known:
            holds = condition.offset != 0
            branches = np.flatnonzero(~condition.known | holds), np.flatnonzero(~condition.known | ~holds)
            return [(expr.parts[0], rows, None)] + [
                (part, rows, None) if len(where) == rows.size else (part, rows.take(where), where)
                for part, where in zip(expr.parts[1:], branches, strict=True)
            ]
        return [(part, rows, None) for part in expr.parts]

    def fixed(self, expr: Expr, rows: Rows) -> Floats | None:
        """The value of a formula in each row, or None unless the data fix them all."""
        try:
            vector = self.lowering.flat(expr, rows).vector
        except _CircularError:
            return None
        return None if vector.blocks else vector.offset

    def _lowered(self, expr: Expr, rows: Rows) -> Vector:
        try:
            return self.lowering.scalar(expr, rows)
        except _CircularError:
            return Variable("", ()).unknown.at(np.zeros(rows.size, np.int64))  # so it is taken to be unknown

    def elements(self, ref: Ref, rows: Rows) -> Pairs:
        """(row, element) for the elements that a reference may stand for; -1 if a fixed index is out of range."""
        indices = [self._lowered(index, rows) for index in ref.parts]
        return candidates(0, ref.head.shape, indices, rows.size)

    def references(self, formulas: Iterable[Expr], rows: Rows) -> Iterator[tuple[Ref, Rows]]:
        """Each reference to a variable, inner ones first, with the rows on which it is read."""
        seen: set[tuple[Expr, Rows]] = set()

        def visit(expr: Expr, rows: Rows) -> Iterator[tuple[Ref, Rows]]:
            if not expr.symbols or not rows.size:
                return
            expr = unfolded(expr)
            rows = rows.projected(expr.free)[0]
            if (expr, rows) not in seen:
                seen.add((expr, rows))
                if isinstance(expr, Array):  # its ends first, since a fault there is a missing number, not a bad range
                    yield from (found for end in expr.parts[:2] for found in visit(end, rows))
                for part, part_rows, _ in self.scopes(expr, rows):
                    yield from visit(part, part_rows)
                if isinstance(expr, Ref) and isinstance(expr.head, Variable):
                    yield expr, rows

        for expr in formulas:
            yield from visit(expr, rows)

    def read_by(self, relation: Relation, positions: Integers | None = None) -> dict[Variable, Integers]:
        """The elements, other than data, that a relation or some of its rows read directly."""
        if positions is not None and len(positions) < relation.rows.size:
            return self.read(relation.formulas, relation.rows.take(positions))
        if relation not in self._reads:
            self._reads[relation] = None  # marks it as in progress
            try:
                self._reads[relation] = self.read(relation.formulas, relation.rows)
            finally:
                if self._reads[relation] is None:
                    del self._reads[relation]
        if (found := self._reads[relation]) is None:
            raise _CircularError
        return found

    def read(self, formulas: list[Expr], rows: Rows) -> dict[Variable, Integers]:
        """For each variable that the model defines, the elements that these formulas read, in order."""
        found: dict[Variable, list[Integers]] = {}
        for ref, ref_rows in self.references(formulas, rows):
            variable = ref.head
            if isinstance(variable, Variable) and variable.relations:
                elements = self.elements(ref, ref_rows)[1]
                found.setdefault(variable, []).append(elements[elements >= 0])
        return {variable: unique(np.concatenate(parts)) for variable, parts in found.items()}

    def parents(self, relation: Relation) -> list[Relation]:
        return [owner for variable, read in self.read_by(relation).items() for owner, _ in variable.owners(read)]

    def computed_from(self, definition: Definition) -> list[Definition]:
        return [parent for parent in self.parents(definition) if isinstance(parent, Definition)]

    def recursion_of(self, definition: Definition) -> Sequence[Definition]:
        """The definitions that this one is computed together with, if it needs its own values."""
        if definition not in self._recursions:
            for members in components([definition], self.computed_from, done=self._recursions):
                above = [parent for member in members for parent in self.computed_from(member)]
                self._recursions |= dict.fromkeys(members, members if members[0] in above else ())
                self._depths |= dict.fromkeys(members, 1 + max((self._depths.get(p, 0) for p in above), default=0))
        return self._recursions[definition]

    def is_data(self, cycle: Sequence[Definition]) -> bool:
        """Whether a recursion rests on the data alone."""
        above = (member for group in components(cycle, self.computed_from) for member in group)
        return not any(
            not isinstance(owner, Definition) and np.isnan(variable.values[elements[where]]).any()
            for member in above
            for variable, elements in self.read_by(member).items()
            for owner, where in variable.owners(elements)
        )

    def is_deep(self, definition: Definition) -> bool:
        """Whether it stands at the end of a long chain of definitions."""
        self.recursion_of(definition)
        return self._depths[definition] > MOST_NESTED

    def pairs(
        self,
        formulas: Iterable[Expr],
        rows: Rows,
        among: set[Variable],
        labels: Callable[[Relation, Integers], Pairs],
    ) -> Pairs:
        """List (row, label) for everything that each row reads of the variables in `among`.

        `labels(relation, slots)` gives the labels of some of a relation's elements, as (position in `slots`, label).
        """
        done: dict[tuple[Expr, Rows], Pairs] = {}

        def visit(expr: Expr, rows: Rows) -> Pairs:
            if expr.symbols.isdisjoint(among) or not rows.size:
                return NO_PAIRS
            if (expr, rows) not in done:
                narrow, number = rows.projected(expr.free)
                found = merged(parts(unfolded(expr), rows)) if narrow is rows else visit(expr, narrow)
                done[expr, rows] = found if number is None else composed((np.arange(rows.size), number), found)
            return done[expr, rows]

        def parts(expr: Expr, rows: Rows) -> Iterator[Pairs]:
            for part, part_rows, origin in self.scopes(expr, rows):
                row, label = visit(part, part_rows)
                yield row if origin is None else origin[row], label
            if isinstance(expr, Ref) and isinstance(variable := expr.head, Variable) and variable in among:
                row, elements = self.elements(expr, rows)
                for owner, where in variable.owners(elements):
                    position, label = labels(owner, variable.slot[elements[where]])
                    yield row[where][position], label

        return merged(visit(expr, rows) for expr in formulas)

    def edges(self, relations: Sequence[Relation]) -> tuple[Integers, Pairs]:
        """Number these relations' rows consecutively. Return where each relation starts, and (reader, read) pairs."""
        starts = np.cumsum([0, *(relation.rows.size for relation in relations)])
        first = dict(zip(relations, starts.tolist(), strict=False))

        def labels(owner: Relation, slots: Integers) -> Pairs:
            if owner not in first:
                return NO_PAIRS
            return np.arange(len(slots)), first[owner] + slots // (owner.elements.size // owner.rows.size)

        among = {relation.variable for relation in relations}
        found = ((relation, self.pairs(relation.formulas, relation.rows, among, labels)) for relation in relations)
        return starts, merged((first[relation] + row, label) for relation, (row, label) in found)
