"""Statements become variables and relations. Order is irrelevant in BUGS, so each name is worked out when needed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fullcond.data import Data
from fullcond.dataflow.tables import Integers, distinct, groups, spread
from fullcond.distributions import Distribution
from fullcond.errors import DataError, ModelError, did_you_mean
from fullcond.expr.formula import Array, Expr, Index, Ref, at, formula
from fullcond.expr.printing import text
from fullcond.graph.checks import check_references
from fullcond.graph.dependence import Dependence
from fullcond.graph.relations import Definition, Factor, Relation, Role, Variable
from fullcond.graph.rows import ONE_ROW, Rows, refuse_if_huge
from fullcond.graph.translate import (
    Translator,
    family_of,
    fixed_shape,
    pointing_at,
    squeezed,
    subscripted,
    text_as_number,
)
from fullcond.language import syntax


@dataclass(frozen=True)
class Scope:
    """Where a statement stands: inside these loops, once for each row."""

    counters: Mapping[str, Index]
    loops: Mapping[Index, Expr]
    rows: Rows


@dataclass(frozen=True, eq=False)
class Written:
    statement: syntax.Stochastic | syntax.Assignment
    loops: tuple[syntax.Loop, ...]


def statements_in(block: Sequence[syntax.Statement], loops: tuple[syntax.Loop, ...] = ()) -> Iterator[Written]:
    for statement in block:
        if isinstance(statement, syntax.Loop):
            yield from statements_in(statement.body, (*loops, statement))
        else:
            yield Written(statement, loops)


def _is_contiguous(target: Expr) -> bool:
    counters: set[Index] = set()
    while isinstance(target, Array):
        counters.add(target.head)
        target = target.body
    return all(counter not in (index - counter).free for index in target.parts for counter in index.free & counters)


class Declarations:
    def __init__(self, block: Sequence[syntax.Statement], sizes: Sequence[syntax.Name], data: Data) -> None:
        self.data, self.sizes = data, {name.name: name for name in sizes}
        self.dependence = Dependence()
        self.variables: dict[str, Variable] = {}
        self.origins: dict[Relation, tuple[Written, Translator]] = {}
        self.written: dict[str, list[Written]] = {}
        self._scopes: dict[int, Scope] = {}
        self._unsized: list[str] = []  # names whose shapes are being worked out
        for written in statements_in(block):
            self.written.setdefault(written.statement.target.name, []).append(written)
        for group in self.written.values():
            self.variable(group[0].statement.target)

    def translator(self, scope: Scope) -> Translator:
        return Translator(self.variable, self.dependence.lowering, scope.counters, scope.rows)

    def variable(self, use: syntax.Name) -> Variable:
        name = use.name
        if name in self.variables:
            return self.variables[name]
        if name in self.data.unreadable:
            raise self.data.unreadable[name]
        if name not in self.written and name not in self.data.arrays:
            raise self._undefined(use)
        if name in self._unsized:
            circle = " needs ".join(f"`{item}`" for item in (*self._unsized[self._unsized.index(name) :], name))
            raise ModelError(f"These definitions form a cycle: {circle}.", use.place)
        self._unsized.append(name)
        shape = self._shape(name)
        self._unsized.pop()
        refuse_if_huge(math.prod(shape), f"`{name}`")
        variable = self.variables[name] = Variable(name, shape, self.data.arrays.get(name))
        variable.labels = self.data.labels.get(name, ())
        for written, scope in sorted(
            self._statements(name), key=lambda item: isinstance(item[0].statement, syntax.Stochastic)
        ):
            with pointing_at(written.statement.target.place):
                self._relate(variable, written, scope)
        return variable

    def _statements(self, name: str) -> list[tuple[Written, Scope]]:
        """Those that define the name, leaving out any in a loop that runs no times."""
        scoped = ((written, self._scope(written.loops)) for written in self.written.get(name, []))
        return [(written, scope) for written, scope in scoped if scope.rows.size]

    def _undefined(self, use: syntax.Name) -> ModelError:
        counters = {loop.counter.name for group in self.written.values() for w in group for loop in w.loops}
        if use.name in counters:
            return ModelError(f"`{use.name}` is a loop counter, but this is outside its loop.", use.place)
        hint = did_you_mean(use.name, [*self.written, *self.data.arrays])
        hint = hint or (
            " Write 3.141592653589793." if use.name == "pi" else " Give it a prior, or a value in the data."
        )
        return ModelError(f"`{use.name}` is neither defined in the model nor given in the data.{hint}", use.place)

    def _scope(self, loops: tuple[syntax.Loop, ...]) -> Scope:
        if not loops:
            return Scope({}, {}, ONE_ROW)
        loop, outer = loops[-1], self._scope(loops[:-1])
        if id(loop) not in self._scopes and outer.rows.size:
            with pointing_at(loop.values.place):
                self._scopes[id(loop)] = self._entered(loop, outer)
        return self._scopes.get(id(loop), outer)

    def _entered(self, loop: syntax.Loop, outer: Scope) -> Scope:
        translator, counter = replace(self.translator(outer), settle=False), Index(loop.counter.name)
        values = translator.of_rank(loop.values, 1, "A loop's range")
        check_references(self.dependence, [values], outer.rows, translator.mentions, loop.values.place)
        flat = self.dependence.lowering.flat(values, outer.rows)
        if flat.vector.blocks or (flat.vector.offset != np.round(flat.vector.offset)).any():
            raise ModelError("A loop must run over whole numbers that the data fix.")
        rows = outer.rows.take(spread(flat.sizes)[0]).with_columns({counter: flat.vector.offset.astype(np.int64)})
        return Scope({**outer.counters, counter.head: counter}, {**outer.loops, counter: values}, rows)

    def _shape(self, name: str) -> tuple[int, ...]:
        given = self.data.arrays.get(name)
        if (declared := self.sizes.get(name)) and declared.indices:
            translator = self.translator(self._scope(()))
            with pointing_at(declared.place):
                extents = (translator.of_rank(term or declared, 0, "A size") for term in declared.indices)
                shape = tuple(max(0, int(self.dependence.lowering.whole_numbers(e, ONE_ROW)[0])) for e in extents)
            if given is not None and [n for n in given.shape if n != 1] != [n for n in shape if n != 1]:
                sizes = f"{translator.size_text(shape)}, but the data give {translator.size_text(given.shape)}"
                raise DataError(f"`{name}` is declared as {sizes}.", declared.place)
            return shape
        if given is not None:
            return tuple(given.shape)
        reaches = [(written.statement.target, self._reach(written, scope)) for written, scope in self._statements(name)]
        rank = max((len(reach) for _, reach in reaches), default=0)
        for target, reach in reaches:
            if len(reach) != rank and (reach or any(math.prod(other) > 1 for _, other in reaches)):
                raise ModelError(
                    f"`{name}` has {len(reach)} indices here, but {rank} on another left side.", target.place
                )
        return tuple(max(reach[axis] for _, reach in reaches if reach) for axis in range(rank))

    def _reach(self, written: Written, scope: Scope) -> tuple[int, ...]:
        """The largest index in each slot of a left side. An empty slot, or a bare name, is sized by the right side."""
        statement, translator = written.statement, self.translator(scope)
        slots = statement.target.indices
        reach = [None if term is None else self._largest(translator, term) for term in slots or ()]
        if slots is not None and None not in reach:
            return tuple(max(0, extent or 0) for extent in reach)
        with pointing_at(statement.target.place):
            if isinstance(statement, syntax.Assignment):
                right = translator.term(statement.value).shape
            elif family_of(statement.distribution).value_rank:
                right = translator.distribution(statement.distribution).event_shape
            else:
                right = ()
            extents = [int(translator.lowering.whole_numbers(extent, scope.rows).max()) for extent in right]
        if slots is None:
            return tuple(extents) if math.prod(extents) > 1 else ()
        if len(extents) != len(slots) - sum(term is not None and not translator.index(term).shape for term in slots):
            extents = [1] * len(slots)  # the right side does not say; perhaps another statement does
        sized = iter(extents)
        ranged = (term is None or bool(translator.index(term).shape) for term in slots)
        filled = [next(sized) if is_range else 0 for is_range in ranged]
        return tuple(fill if extent is None else extent for extent, fill in zip(reach, filled, strict=True))

    def _largest(self, translator: Translator, term: syntax.Term) -> int:
        index = translator.index(term)
        check_references(self.dependence, [index], translator.rows, translator.mentions, term.place)
        with pointing_at(term.place):
            values = translator.lowering.flat(index, translator.rows).vector
            if values.blocks:
                raise ModelError(f"An index on the left must be fixed by the data, but `{text(index)}` is random.")
            largest = float(np.nan_to_num(values.offset).max(initial=0))
            refuse_if_huge(largest, f"An array with the index `{text(index)}`")
        return int(largest)

    def _relate(self, variable: Variable, written: Written, scope: Scope) -> None:
        """A statement makes one relation, unless its nodes differ in shape from row to row."""
        name, translator = written.statement.target, self.translator(scope)
        target = subscripted(variable, translator.slots(name, variable))
        if fixed_shape(target) is None:
            extents = [translator.lowering.whole_numbers(extent, scope.rows) for extent in target.shape]
            for _, where in groups(distinct(*extents)[1]):
                self._relate(variable, written, replace(scope, rows=scope.rows.take(where)))
            return
        if min(fixed_shape(target) or [1]) < 1:
            return
        check_references(self.dependence, [target], scope.rows, translator.mentions, name.place, defining=variable)
        if isinstance(written.statement, syntax.Assignment):
            relation: Relation = self._definition(variable, squeezed(target), written.statement, scope)
        else:
            relation = self._factor(variable, target, written.statement, scope)
        self._require_fresh(relation)
        self.origins[relation] = written, replace(translator, mentions=relation.mentions)
        variable.add(relation)

    def _elements(self, target: Expr, rows: Rows) -> tuple[Ref, Rows, Integers]:
        while isinstance(target, Array):
            target, rows = target.body, self.dependence.lowering.inside(target, rows)[0]
        assert isinstance(target, Ref)
        row, elements = self.dependence.elements(target, rows)
        if len(row) != rows.size:
            raise ModelError("An index on the left must be fixed by the data, but this one is random.")
        return target, rows, elements

    def _definition(self, variable: Variable, target: Expr, statement: syntax.Assignment, scope: Scope) -> Definition:
        translator = self.translator(scope)

        def translate() -> Expr:
            value, left = squeezed(translator.term(statement.value)), target
            if not value.shape:
                return value
            with pointing_at(statement.target.place):
                translator.require_equal([target, value], "The two sides of `<-`")
            while isinstance(left, Array):
                value, left = at(value, left.head - left.first + 1), left.body
            return value

        ref, rows, elements = self._elements(target, scope.rows)
        place = statement.target.place
        return Definition(variable, ref, rows, elements, place, scope.loops, translator.mentions, translate=translate)

    def _factor(self, variable: Variable, target: Expr, statement: syntax.Stochastic, scope: Scope) -> Factor:
        translator, place = self.translator(scope), statement.target.place
        rank = family_of(statement.distribution).value_rank
        target = squeezed(target) if len(target.shape) != rank else target
        while len(target.shape) < rank and math.prod(fixed_shape(target) or ()) == 1:
            target = Array.of(Index("k"), formula(1), formula(1), target)
        if variable.labels and statement.distribution.function != "dcat":
            raise text_as_number(variable, place)
        if not _is_contiguous(target):
            raise ModelError("On the left of `~`, a vector of indices must be a range such as `1:3`.", place)
        if len(target.shape) != rank:
            kind = ("one number at a time. Put the statement in a loop", "a vector", "a matrix")[rank]
            message = (
                f"`{text(target)}` is {translator.size(target)}, but `{statement.distribution.function}` is for {kind}."
            )
            raise ModelError(message, place)

        @cache
        def translate() -> Distribution:
            distribution = translator.distribution(statement.distribution)
            extents = [translator.lowering.whole_numbers(extent, scope.rows) for extent in distribution.event_shape]
            for extent, wanted in zip(extents, fixed_shape(target) or (), strict=True):
                if (extent != wanted).any():
                    size = translator.size_text([int(e[np.argmax(extent != wanted)]) for e in extents])
                    raise ModelError(
                        f"`{text(target)}` is {translator.size(target)}, but `{distribution}` gives {size}.", place
                    )
            return distribution

        elements = self._elements(target, scope.rows)[2].reshape(scope.rows.size, *fixed_shape(target) or ())
        return Factor(
            variable,
            target,
            scope.rows,
            elements,
            place,
            scope.loops,
            translator.mentions,
            translate=translate,
            role=Role.LATENT,
            value=target,
        )

    def _require_fresh(self, relation: Relation) -> None:
        variable, elements = relation.variable, relation.elements.ravel()
        first, number = distinct(elements)
        if len(first) < len(elements):
            twice = variable.element_name(int(elements[np.argmax(first[number] != np.arange(len(number)))]))
            unused = [counter.head for counter in relation.loops if counter not in relation.target.free]
            remedy = f" Give it the index `{unused[-1]}`, or move it out of that loop." if unused else ""
            raise ModelError(f"`{twice}` is defined more than once as the loop goes round.{remedy}")
        if isinstance(relation, Definition) and (given := ~np.isnan(variable.values[elements])).any():
            name = variable.element_name(int(elements[given][0]))
            raise DataError(f"`{name}` is computed here, but the data give it a value too. Remove one of the two.")
        for owner, where in list(variable.owners(elements)):
            values = self.dependence.lowering.elements(variable, elements[where])
            if isinstance(relation, Definition) or isinstance(owner, Factor) or values.blocks:
                name = variable.element_name(int(elements[where[0]]))
                raise ModelError(
                    f"`{name}` is already defined on line {owner.place.line}. Each node has one definition."
                )
            variable.values[elements[where]] = values.offset  # transformed data, as WinBUGS allows
