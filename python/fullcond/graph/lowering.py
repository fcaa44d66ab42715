"""Lowering: from a formula and a table of rows to a vector with the formula's value in each row.

Where all is known the vector is constant, which is how loop bounds and indices are found; elsewhere it is the
computation that an engine will run. An index out of range gives NaN here, and is reported by `checks`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from fullcond.dataflow.elementwise import apply, mul
from fullcond.dataflow.matrices import log_determinants, matrices
from fullcond.dataflow.shares import share_odds
from fullcond.dataflow.structured import Scan, segments
from fullcond.dataflow.substitution import substituted
from fullcond.dataflow.sums import segment_sum, sum_all
from fullcond.dataflow.symbols import Table
from fullcond.dataflow.vector import Vector, upstream
from fullcond.errors import ModelError
from fullcond.expr.formula import Apply, Function, at, coefficient, formula, unfolded
from fullcond.expr.functions import current, is_share, log_odds_against
from fullcond.expr.nodes import Array, Call, Const, Element, Expr, Index, Quantity, Ref, Total
from fullcond.expr.printing import text
from fullcond.graph.components import components
from fullcond.graph.lookup import look_up, rows_or_nan
from fullcond.graph.recursions import solve
from fullcond.graph.relations import Definition, Relation, Variable
from fullcond.graph.rows import ChildRows, Rows
from fullcond.indexing import Flags, Floats, Integers, distinct, groups, spread, starts_of

_Member = TypeVar("_Member", bound=Relation)
_LOWERED_BY_NAME = (current, is_share, log_odds_against)
_SAME_SHAPE = ("sort", "order", "cholesky", "inverse", "invert_lower", "gram")


@dataclass(frozen=True)
class Flat:
    """An array for each row, one after another. Their extents may differ from row to row."""

    vector: Vector
    extents: Integers  # (rows, rank)

    @property
    def sizes(self) -> Integers:
        return np.asarray(self.extents.prod(axis=1), np.int64)


class Structure(Protocol):
    """What lowering needs to know of how definitions depend on one another. `Dependence` provides it."""

    lowering: Lowering  # with no values for the unknowns

    def computed_from(self, definition: Definition) -> list[Definition]: ...

    def recursion_of(self, definition: Definition) -> Sequence[Definition]: ...

    def is_data(self, cycle: Sequence[Definition]) -> bool: ...

    def is_deep(self, definition: Definition) -> bool: ...

    def fixed(self, expr: Expr, rows: Rows) -> Floats | None: ...


class Lowering:
    """Evaluates formulas. `values` gives the elements of stochastic relations, and any others stay unknown."""

    def __init__(self, values: Mapping[Relation, Vector], structure: Structure) -> None:
        self.values, self.structure = dict(values), structure
        self._defined: dict[Definition, Vector] = {}
        self._done: dict[Rows, dict[Expr, Any]] = defaultdict(dict)
        self._applied: dict[tuple[Expr, Rows], Flat] = {}
        self._totals: dict[tuple[Expr, Rows], Vector] = {}

    def given(self, values: Mapping[_Member, Vector]) -> Lowering:
        """The same model, with other values for some relations."""
        other = Lowering(self.values, self.structure)
        other.values.update(values.items())
        return other

    def scalar(self, expr: Quantity, rows: Rows) -> Vector:
        """The value of a scalar formula in each row. Rows that agree in its indices share one computation."""
        if not isinstance(expr, (Call, Ref, Const, Index)) and not _is_notation(expr, *_LOWERED_BY_NAME):
            expr = unfolded(formula(expr))
        if isinstance(expr, Const) or not rows.size:
            return Vector.constant(expr.head if rows.size else 0, rows.size)
        if isinstance(expr, Index):
            return Vector.constant(rows.columns[expr])
        done = self._cache_for(rows, expr)
        vector: Vector | None = done.get(expr)
        if vector is None:
            narrow, number = rows.projected(expr.free)
            vector = self._evaluated(expr, rows) if narrow is rows else self.scalar(expr, narrow)
            vector = done[expr] = (vector if number is None else vector.take(number)).compact()
        return vector

    def total(self, expr: Expr, rows: Rows) -> Vector:
        """The sum of a scalar formula over the rows."""
        if (expr, rows) not in self._totals:
            self._totals[expr, rows] = sum_all(self.scalar(expr, rows))
        return self._totals[expr, rows]

    def _cache_for(self, rows: Rows, *formulas: Expr) -> MutableMapping[Expr, Any]:
        """The cache for results on these rows. Those that need only the data are shared between all states."""
        for expr in formulas:
            for symbol in expr.symbols:
                if not (isinstance(symbol, Variable) and symbol.is_complete):
                    return self._done[rows]
        return rows.known

    def constant(self, expr: Quantity, rows: Rows) -> Floats | None:
        vector = self.scalar(expr, rows)
        return None if vector.blocks else vector.offset

    def whole_numbers(self, expr: Quantity, rows: Rows) -> Integers:
        """The value in each row of a loop bound or an extent. It is an error unless the data fix it as an integer."""
        if isinstance(expr, Const) and abs(expr.head) < 2**53 and expr.head.is_integer():
            return np.full(rows.size, int(expr.head))
        values = self.constant(expr, rows)
        if values is None:
            problem = "fixed by the data, but it is random"
        elif (bad := ~(np.abs(values) < 2**53) | (values != np.round(values))).any():
            problem = f"whole, but it is {text(values[bad][0])}"
        else:
            return values.astype(np.int64)
        raise ModelError(f"`{text(expr)}` is the end of a range, so it must be {problem}.")

    def inside(self, array: Array, rows: Rows) -> tuple[Rows, Integers]:
        """The rows on which an array's body is evaluated, and the row that each belongs to."""
        done = self._cache_for(rows, array.first, array.last)
        if array not in done:
            first, last = self.whole_numbers(array.first, rows), self.whole_numbers(array.last, rows)
            done[array] = rows.extended(array.head, first, last)
        extended: tuple[Rows, Integers] = done[array]
        return extended

    def flat(self, expr: Quantity, rows: Rows) -> Flat:
        """The value of a formula of any shape in each row."""
        expr = unfolded(formula(expr))
        if not expr.shape:
            return Flat(self.scalar(expr, rows), np.zeros((rows.size, 0), np.int64))
        if not isinstance(expr, Array):
            counter = Index("k")
            expr = Array.of(counter, formula(1), expr.shape[0], at(expr, counter))
        inner_rows, parent = self.inside(expr, rows)
        inner = self.flat(expr.body, inner_rows)
        extents = np.zeros((rows.size, len(expr.shape)), np.int64)
        extents[:, 0] = np.bincount(parent, minlength=rows.size)
        extents[parent, 1:] = inner.extents
        return Flat(inner.vector, extents)

    def _evaluated(self, expr: Expr, rows: Rows) -> Vector:
        if isinstance(expr, Call):
            return self._call(expr, rows)
        if _is_notation(expr, current):
            return self.scalar(expr.parts[0], rows).written()
        if _is_notation(expr, is_share, log_odds_against):
            flags, log_odds = self._share_odds(expr.parts[0], rows)
            return Vector.constant(flags) if expr.head is is_share else log_odds
        if isinstance(expr, Ref):
            symbol = expr.head
            assert isinstance(symbol, Table | Variable)
            fetch = partial(rows_or_nan, symbol.vector) if isinstance(symbol, Table) else partial(self.elements, symbol)
            return look_up(fetch, 0, symbol.shape, [self.scalar(index, rows) for index in expr.parts], rows.size)
        if isinstance(expr, Element):
            narrow, number = rows.projected(expr.parts[0].free)
            number = np.arange(rows.size) if number is None else number
            whole = self._array_function(expr.parts[0], narrow)
            indices = [self.scalar(index, rows) for index in expr.parts[1:]]
            fetch = partial(rows_or_nan, whole.vector)
            return look_up(fetch, starts_of(whole.sizes)[number], list(whole.extents[number].T), indices, rows.size)
        return self._total(expr, rows) if isinstance(expr, Total) else self._array_function(expr, rows).vector

    def _share_odds(self, p: Expr, rows: Rows) -> tuple[Flags, Vector]:
        """Where the unknowns' values would round p to a number, the algebra is done before they are put in."""
        if (vector := self.scalar(p, rows)).blocks:
            return share_odds(vector)
        flags, log_odds = share_odds(self.structure.lowering.scalar(p, rows))
        if any(isinstance(node, Scan) for node in upstream(log_odds.sources)):  # which cannot take numbers afterwards
            return share_odds(vector)
        read = (relation.variable for relation in self.values if relation.variable.unknown in log_odds.inputs)
        log_odds = substituted(log_odds, {v.unknown: self.elements(v, np.arange(v.size)) for v in read})
        return share_odds(vector) if log_odds.blocks else (flags, log_odds)

    def _call(self, expr: Expr, rows: Rows) -> Vector:
        if expr.head == "ifelse" and (condition := self.scalar(expr.parts[0], rows)).has_known:
            options = (expr.parts[2], expr.parts[1], expr)  # a branch is computed only for the rows that may take it
            cases = groups(np.where(condition.known, condition.offset != 0, 2).astype(np.int64))
            if len(cases) == 1:
                return self.scalar(options[cases[0][0]], rows)
            return Vector.placed(rows.size, [(where, self.scalar(options[k], rows.take(where))) for k, where in cases])
        if expr.head == "mul" and (split := coefficient(expr))[0] != 1 and math.isfinite(split[0]):
            return self.scalar(split[1], rows).scaled(split[0])
        operands = [self.scalar(part, rows) for part in expr.parts]
        if expr.head == "add":
            return Vector.placed(rows.size, [(None, operand) for operand in operands])
        if expr.head == "mul":  # factors that vary least go together first, so that their product is shared
            order = sorted(range(len(operands)), key=lambda k: (not operands[k].blocks, len(expr.parts[k].free)))
            return reduce(mul, (operands[k] for k in order))
        return apply(expr.head, *operands)

    def _array_function(self, expr: Expr, rows: Rows) -> Flat:
        assert isinstance(expr, Apply)
        if (expr, rows) not in self._applied:
            self._applied[expr, rows] = _array_function(expr.head.name, self.flat(expr.parts[0], rows))
        return self._applied[expr, rows]

    def _total(self, expr: Total, rows: Rows) -> Vector:
        (operation, link), (gate, body) = expr.head, expr.parts
        assert isinstance(link, ChildRows)
        joined, parent = link.joined(rows)
        if operation == "sum":
            return segment_sum(self.scalar(Call.of("ifelse", gate, body, formula(0)), joined), parent, rows.size)
        neutral = -np.inf if operation == "max" else np.inf
        values = self.scalar(Call.of("ifelse", gate, body, formula(neutral)), joined)
        counts = np.bincount(parent, minlength=rows.size)
        extremes = segments(operation, values, starts_of(counts[counts > 0]))
        return Vector.placed(rows.size, [(np.flatnonzero(counts), extremes)]) + np.where(counts, 0, neutral)

    def elements(self, variable: Variable, elements: Integers) -> Vector:
        """The values of a variable's elements, given by their numbers. The number -1 gives NaN."""
        known = variable.values[elements] if variable.size else np.empty(len(elements))
        known[elements < 0] = np.nan
        if variable.is_complete:
            return Vector(known)
        pieces: list[tuple[Integers | None, Vector]] = []
        for relation, where in variable.owners(np.where(np.isnan(known), elements, -1)):
            known[where] = 0
            slots = variable.slot[elements[where]]
            if relation in self.values:
                pieces.append((where, self.values[relation].take(slots)))
            elif isinstance(relation, Definition):
                pieces.append((where, self._definition(relation, slots)))
            else:
                pieces.append((where, variable.unknown.at(elements[where])))
        if len(pieces) == 1 and len(pieces[0][1]) == len(elements):
            return pieces[0][1]
        return Vector.placed(len(elements), [(None, Vector(known)), *pieces])

    def _definition(self, relation: Definition, slots: Integers) -> Vector:
        if relation not in self._defined:
            if self.structure.is_deep(relation):  # from the top down, or Python's stack would run out
                for group in components([relation], self._computed_from, done=self._defined):
                    self._define(group[0])
            elif self.structure.recursion_of(relation):
                self._define(relation)
            else:
                first, number = distinct(slots)
                if 2 * len(first) <= relation.rows.size:  # few rows are needed, so only they are computed
                    return self.scalar(relation.formula, relation.rows.take(slots[first])).take(number)
                self._define(relation)
        return self._defined[relation].take(slots)

    def _computed_from(self, relation: Definition) -> list[Definition]:
        return [parent for parent in self.structure.computed_from(relation) if parent not in self.values]

    def _define(self, relation: Definition) -> None:
        if not (cycle := self.structure.recursion_of(relation)):
            self._defined[relation] = self.scalar(relation.formula, relation.rows)
        elif self is not (first := self.structure.lowering) and self.structure.is_data(cycle):
            self._defined[relation] = first._definition(relation, np.arange(relation.rows.size))  # slow, so done once
        else:
            self._defined |= self.solved(cycle, lambda lowering, member: lowering.scalar(member.formula, member.rows))

    def solved(self, cycle: Sequence[_Member], compute: Callable[[Lowering, _Member], Vector]) -> dict[_Member, Vector]:
        """Compute the elements of relations that depend on one another's, as in a recursion."""
        starts = starts_of(np.array([relation.elements.size for relation in cycle]))

        def split(vector: Vector) -> dict[_Member, Vector]:
            return {relation: vector.take(np.arange(starts[k], starts[k + 1])) for k, relation in enumerate(cycle)}

        def body(previous: Vector) -> Vector:
            lowering = self.given(split(previous))
            return Vector.joined([compute(lowering, relation) for relation in cycle])

        return split(solve(" ".join(relation.node_name(0) for relation in cycle), int(starts[-1]), body))


def _is_notation(expr: Quantity, *functions: Function) -> bool:
    return isinstance(expr, Apply) and expr.head in functions


def _array_function(name: str, argument: Flat) -> Flat:
    values, sizes = argument.vector, argument.sizes
    count = len(sizes)
    extents = argument.extents if name in _SAME_SHAPE else argument.extents[:, :0]
    if name == "sum":
        return Flat(segment_sum(values, spread(sizes)[0], count), extents)
    if name not in ("logdet", "cholesky", "inverse", "invert_lower", "gram"):
        return Flat(segments(name, values, starts_of(sizes)), extents)
    pieces: list[tuple[Integers | None, Vector]] = []
    for order, which in groups(argument.extents[:, 0]):
        places = (starts_of(sizes)[which, None] + np.arange(order**2)).ravel()
        if name == "logdet":
            pieces.append((which, log_determinants(values.take(places), len(which), order)))
        else:
            pieces.append((places, matrices(name, len(which), (order,), values.take(places))))
    return Flat(Vector.placed(count if name == "logdet" else len(values), pieces), extents)
