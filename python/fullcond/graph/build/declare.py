"""Turning statements into variables and relations. BUGS has no order, so each name is worked out when needed."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fullcond.data import Data
from fullcond.distributions import Distribution, Truncated
from fullcond.errors import DataError, ModelError, Place, did_you_mean, pointing_at
from fullcond.expr.formula import Expr, Index, Ref, formula, substitute, unnested
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.frontends.bugs.dialect import Dialect, dialect_of
from fullcond.graph.build.relate import Relating
from fullcond.graph.build.shapes import declared_shape, reached_shape
from fullcond.graph.build.translate import Pending, Translator
from fullcond.graph.components import components
from fullcond.graph.dependence import Dependence
from fullcond.graph.relations import Definition, Factor, Relation, Variable
from fullcond.graph.rows import ONE_ROW, Rows, refuse_if_huge
from fullcond.graph.validate.values import check_references
from fullcond.indexing import Floats, Integers, distinct, is_increasing, is_nearly_whole, spread
from fullcond.registry import BUILT_IN, Registry


@dataclass(frozen=True)
class Scope:
    """Where a statement stands: inside these loops, once for each row."""

    counters: Mapping[str, Index]
    loops: Mapping[Index, Expr]
    rows: Rows


@dataclass(frozen=True, eq=False)
class Written:
    """A statement, with the loops around it."""

    statement: syntax.Stochastic | syntax.Assignment
    loops: tuple[syntax.Loop, ...]

    @property
    def counters(self) -> set[str]:
        """The names of the counters of its loops."""
        return {loop.counter.name for loop in self.loops}


@dataclass(frozen=True)
class Overlap:
    """Elements that are on the left of both `<-` and `~`."""

    definition: Definition
    factor: Factor
    elements: Integers


def statements_in(block: Sequence[syntax.Statement], loops: tuple[syntax.Loop, ...] = ()) -> Iterator[Written]:
    for statement in block:
        if isinstance(statement, syntax.Loop):
            yield from statements_in(statement.body, (*loops, statement))
        else:
            yield Written(statement, loops)


class Declarations:
    """A model's variables, and for each relation the statement that it comes from (`origins`)."""

    def __init__(
        self,
        block: Sequence[syntax.Statement],
        sizes: Sequence[syntax.Name],
        data: Data,
        dialect: Dialect | None = None,
        registry: Registry = BUILT_IN,
    ) -> None:
        self.data, self.registry = data, registry
        self.sizes = {name.name: name for name in sizes}
        self.dialect = dialect or dialect_of(block)
        self.dependence = Dependence()
        self.variables: dict[str, Variable] = {}
        self.origins: dict[Relation, tuple[Written, Translator]] = {}
        self.written: dict[str, list[Written]] = {}
        self.pending = Pending()
        self.defined_twice: list[tuple[Definition, Integers]] = []  # computed elements that also have a `~`
        self._overlaps: list[Overlap] = []
        self._scopes: dict[int, Scope] = {}
        self._asked: set[Factor] = set()  # those whose distributions are being worked out for another statement
        self._unsized: list[str] = []  # names whose shapes are being worked out
        for written in statements_in(block):
            self.written.setdefault(written.statement.target.name, []).append(written)
        # Taking first what a name is computed from keeps a long chain of definitions off Python's stack.
        for group in components(self.written, self._computed_from):
            for name in group:
                self.variable(self.written[name][0].statement.target)
        for overlap in self._overlaps:  # only now is it known which of the nodes that a definition reads are random
            with pointing_at(overlap.factor.place):
                self._take_as_data(overlap)
        self.variables = {name: self.variables[name] for name in self.written} | self.variables

    def _computed_from(self, name: str) -> list[str]:
        values = (w.statement.value for w in self.written[name] if isinstance(w.statement, syntax.Assignment))
        names = (term.name for term in syntax.terms_in(*values) if isinstance(term, syntax.Name))
        return [other for other in names if other in self.written]

    def translator(self, scope: Scope) -> Translator:
        lowering = self.dependence.lowering
        shared = self.dialect, self.pending, self.registry
        return Translator(
            lowering, scope.rows, self.variable, scope.counters, {}, *shared, distribution_of=self._distribution_of
        )

    def _distribution_of(self, node: Expr, rows: Rows) -> Distribution:
        """The distribution that one statement gives to these nodes, in terms of their own indices."""
        ref = unnested(node)[1]
        read = self.dependence.read([node], rows) if isinstance(ref, Ref) and isinstance(ref.head, Variable) else {}
        elements = read.get(ref.head, np.zeros(0, np.int64))
        owners = list(ref.head.owners(elements)) if len(elements) else []
        factor, where = owners[0] if owners else (None, ())
        if not isinstance(factor, Factor) or factor not in self.origins or len(where) < len(elements):
            raise ModelError(f"`{text(node)}` must be a random node, and all round a loop from one `~` statement.")
        indices = dict(zip(factor.reference.parts, ref.parts, strict=True))
        counters = {counter: indices[counter] for counter in factor.loops if counter in indices}
        written, translator = self.origins[factor]
        assert isinstance(written.statement, syntax.Stochastic)
        if factor in self._asked:
            raise ModelError(f"There is a cycle: the distribution of `{text(node)}` is given in terms of itself.")
        self._asked.add(factor)
        distribution = factor.distribution
        self._asked.remove(factor)
        if (bounds := written.statement.bounds) and bounds.kind == "T":
            limits = translator.bound(bounds.lower, -math.inf), translator.bound(bounds.upper, math.inf)
            distribution = Truncated(distribution, *limits)
        if any(formula(value).free - counters.keys() for _, value, _ in distribution.parameters):
            raise ModelError(f"To use its distribution, define `{text(node)}` with plain loop counters as its indices.")
        return distribution.map(lambda value: substitute(formula(value), counters))

    def arguments_in(self, block: Sequence[syntax.Statement]) -> Iterator[tuple[list[Expr], Rows]]:
        """The arguments on the right of further `~` statements, with their loops' rows. The model is unchanged."""
        further = copy.copy(self)
        further.variables = dict(self.variables)
        further.pending = Pending()
        further._scopes = dict(self._scopes)
        nests = {_headers(each.loops): each.loops for group in self.written.values() for each in group}
        for written in statements_in(block):
            assert isinstance(written.statement, syntax.Stochastic)
            scope = further._scope(nests.setdefault(_headers(written.loops), written.loops))  # to share cached values
            translator = replace(further.translator(scope), codes_allowed=True)
            arguments = written.statement.distribution.arguments if scope.rows.size else ()
            yield [translator.term(argument) for argument in arguments], scope.rows

    def variable(self, use: syntax.Name) -> Variable:
        """Return the variable of this name. On first use, work out its shape and its relations."""
        name = use.name
        if name in self.variables:
            return self.variables[name]
        if name in self.data.unreadable:
            raise self.data.unreadable[name]
        if name not in self.written and name not in self.data.arrays:
            raise self._undefined(use)
        if name in self._unsized:
            raise self._cycle(self._unsized[self._unsized.index(name) :], use)
        self._unsized.append(name)
        shape = self._shape(name)
        self._unsized.pop()
        with pointing_at(use.place):
            refuse_if_huge(math.prod(shape), f"`{name}`")
        variable = self.variables[name] = Variable(name, shape, _without_rounding(self.data.arrays.get(name)))
        variable.labels = self.data.labels.get(name, ())
        statements = self._statements(name)
        statements.sort(key=lambda item: isinstance(item[0].statement, syntax.Stochastic))  # definitions first
        for written, scope in statements:
            relating = Relating(variable, scope.loops, self.translator(scope), self.dependence)
            with pointing_at(written.statement.target.place):
                for relation, translator in relating.relations(written.statement):
                    self._overlaps += self._add(relation)
                    self.origins[relation] = written, translator
        return variable

    def _cycle(self, names: list[str], use: syntax.Name) -> ModelError:
        """The error for a cycle, which may come of a second definition: `tau <- 1 / s^2` beside `tau ~ dexp(1)`."""
        for name in names:
            targets = [written.statement.target for written in self.written[name]]
            whole = next((target for target in targets if not any(target.indices or ())), None)
            if whole and len(targets) > 1:
                return _defined_twice(name, whole.place, next(other.place for other in targets if other is not whole))
        circle = " needs ".join(f"`{name}`" for name in (*names, names[0]))
        return ModelError(f"These definitions form a cycle: {circle}.", use.place)

    def _statements(self, name: str) -> list[tuple[Written, Scope]]:
        """The statements that define a name, leaving out any in a loop that runs no times."""
        scoped = ((written, self._scope(written.loops)) for written in self.written.get(name, []))
        return [(written, scope) for written, scope in scoped if scope.rows.size]

    def _undefined(self, use: syntax.Name) -> ModelError:
        counters = {loop.counter.name for group in self.written.values() for w in group for loop in w.loops}
        if use.name in counters:
            return ModelError(f"`{use.name}` is a loop counter, but this is outside its loop.", use.place)
        remedy = " Write 3.141592653589793." if use.name == "pi" else " Give it a prior, or a value in the data."
        hint = did_you_mean(use.name, [*self.written, *self.data.arrays]) or remedy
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
        translator = replace(self.translator(outer), settle=False)
        counter = Index(loop.counter.name)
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
            return declared_shape(declared, given, self.translator(self._scope(())))
        if given is not None:
            return tuple(given.shape)
        statements = [(written.statement, self.translator(scope)) for written, scope in self._statements(name)]
        if not statements:  # its loops run no times, but a branch that is not taken may still name its elements
            return (0,) * len(self.written[name][0].statement.target.indices or ())
        return reached_shape(statements, self.dependence)

    def _add(self, relation: Relation) -> list[Overlap]:
        """Give the relation its elements. Computed ones on the left of a `~` stay with their definition for now."""
        variable, elements = relation.variable, relation.elements.ravel()
        first, number = (elements, elements) if is_increasing(elements) else distinct(elements)
        if len(first) < len(elements):
            twice = variable.element_name(int(elements[np.argmax(first[number] != np.arange(len(number)))]))
            unused = [counter.head for counter in relation.loops if counter not in relation.target.free]
            remedy = f" Give it the index `{unused[-1]}`, or move it out of that loop." if unused else ""
            raise ModelError(f"`{twice}` is defined more than once as the loop goes round.{remedy}")
        if isinstance(relation, Definition) and (given := ~np.isnan(variable.values[elements])).any():
            name = variable.element_name(int(elements[given][0]))
            raise DataError(f"`{name}` is computed here, but the data give it a value too. Remove one of the two.")
        overlaps = []
        for owner, where in variable.owners(elements):
            if not (isinstance(relation, Factor) and isinstance(owner, Definition)):
                raise _defined_twice(variable.element_name(int(elements[where[0]])), owner.place, relation.place)
            overlaps.append(Overlap(owner, relation, elements[where]))
        variable.add(relation)
        for overlap in overlaps:
            _hand_to(overlap.definition, overlap.elements)
        return overlaps

    def _take_as_data(self, overlap: Overlap) -> None:
        """Treat a node with both `<-` and `~` as transformed data, as WinBUGS does `z[i] <- log(y[i])`."""
        definition, factor, elements = overlap.definition, overlap.factor, overlap.elements
        variable = factor.variable
        for owner, where in variable.owners(elements):
            if owner is not definition:
                raise _defined_twice(variable.element_name(int(elements[where[0]])), owner.place, factor.place)
        values = self.dependence.lowering.elements(variable, elements)
        if values.blocks or not np.isfinite(values.offset).all():
            name = variable.element_name(int(elements[np.argmin(values.known & np.isfinite(values.offset))]))
            if not values.blocks:
                check_references(
                    self.dependence, definition.formulas, definition.rows, definition.mentions, definition.place
                )
            if values.blocks or self.dependence.recursion_of(definition):
                raise _defined_twice(name, definition.place, factor.place)
            raise DataError(f"`{name}`, as computed on line {definition.place.line}, is not a finite number.")
        variable.values[elements] = values.offset
        _hand_to(factor, elements)
        self.defined_twice.append((definition, elements))


def _headers(loops: Sequence[syntax.Loop]) -> Hashable:
    """A key that is equal for nests of loops with the same counters and ranges, wherever they stand."""

    def key(term: syntax.Term | None) -> Hashable:
        if isinstance(term, syntax.Name):
            return term.name, None if term.indices is None else tuple(map(key, term.indices))
        if isinstance(term, syntax.Call):
            return term.function, term.names, tuple(map(key, term.arguments))
        return None if term is None else term.value

    return tuple((loop.counter.name, key(loop.values)) for loop in loops)


def _without_rounding(values: Floats | None) -> Floats | None:
    """Make counts whole that have come through arithmetic, as JAGS does. A probability next to 1 is left alone."""
    if values is None or not is_nearly_whole(values.flat[:100]) or not (values > 1.5).any():
        return values
    with np.errstate(invalid="ignore"):
        whole = np.round(values)
        return whole if (np.abs(values - whole) > 0).any() and is_nearly_whole(values) else values


def _hand_to(relation: Relation, elements: Integers) -> None:
    """Make a relation the owner again of some of its elements."""
    variable = relation.variable
    slots = np.flatnonzero(np.isin(relation.elements.ravel(), elements))
    variable.owner[elements] = variable.relations.index(relation)
    variable.slot[relation.elements.ravel()[slots]] = slots


def _defined_twice(name: str, one: Place, other: Place) -> ModelError:
    """The error for a second definition, placed at the later of the two statements."""
    first, second = sorted((one, other), key=lambda place: (place.line, place.column))
    return ModelError(f"`{name}` is also defined on line {first.line}. Each node has one definition.", second)
