"""Changes of variable that make a relation one of a block of normal nodes.

Log-normal nodes are normal in their logs. And where innovations e drive a recursion, as in

    x[t] <- phi * x[t - 1] + s * e[t]

each child of x depends on every earlier e, so the precision of e is dense. That of x is sparse, because
e[t] = (x[t] - phi * x[t - 1]) / s. The block works in the new variables u, and converts them back to be stored.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.dataflow.elementwise import apply, div, log, may_vanish, nan_beyond
from fullcond.dataflow.jacobian import Entries, NonlinearError, jacobian
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions import LogNormal, Normal
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Relation
from fullcond.indexing import Flags, Integers, distinct

_MOST_ERROR = 1e-6  # of a recursion's states, relative to their size


@dataclass(frozen=True, eq=False)
class Substitution:
    """The values of `member` as a function of as many variables u."""

    graph: Graph
    member: Factor

    @property
    def rank(self) -> int:
        """Substitutions are applied in this order, so that each finds what it reads already in place."""
        return -1

    @cached_property
    def unknown(self) -> Input:
        """What stands for u. The member's own input would bring its bounds, by which abs(u) might simplify to u."""
        return Input(f"variables of {self.member.node_name(0)}", self.member.elements.size)

    def variables(self, lowering: Lowering) -> Vector:
        """The u of the member's values in this lowering."""
        raise NotImplementedError

    def applied(self, lowering: Lowering) -> tuple[Lowering, Vector]:
        """The model at the u that stands in the member's place in this lowering, and log |d member / d u|."""
        raise NotImplementedError

    def stored(self, lowering: Lowering, u: Vector) -> Vector:
        """What to store of the member's values in this lowering, which were made from u."""
        raise NotImplementedError


class Logarithm(Substitution):
    """u = log x, for log-normal nodes."""

    def variables(self, lowering: Lowering) -> Vector:
        return log(lowering.values[self.member])

    def applied(self, lowering: Lowering) -> tuple[Lowering, Vector]:
        u = lowering.values[self.member]
        return lowering.given({self.member: apply("exp", u)}), sum_all(u)

    def stored(self, lowering: Lowering, u: Vector) -> Vector:
        return apply("min", apply("max", lowering.values[self.member], sys.float_info.min), sys.float_info.max)


@dataclass(frozen=True, eq=False)
class States(Substitution):
    """Each of the `innovations` gives way to the one element of a recursion that it enters, which is its `state`."""

    cycle: Sequence[Definition]
    innovations: Integers
    states: Integers
    idle: Integers  # the elements with no data below them, such as forecasts

    @staticmethod
    def of(graph: Graph, member: Factor, cycle: Sequence[Definition]) -> States | None:
        """None unless every element of the recursion follows in a few steps from those that have an innovation."""
        previous = _placeholder(cycle)
        with suppress(NonlinearError):
            slopes = jacobian(_body(graph.lowering, cycle, previous.output), graph.inputs[member])
            once = np.flatnonzero(np.bincount(slopes.columns)[slopes.columns] == 1)
            once = once[np.argsort(-slopes.columns[once])]  # where a state has several, the latest is its own
            own = once[distinct(slopes.rows[once])[0]]
            if len(own) and not may_vanish(slopes.values.take(own)):
                every: dict[Relation, Flags] = {f: np.ones(f.rows.size, bool) for f in graph.posterior_factors}
                is_read = graph.ancestry(every, through=lambda relation: True)
                idle = np.flatnonzero(~np.concatenate([is_read[definition] for definition in cycle]))
                found = States(
                    graph, member, cycle, slopes.columns[own], slopes.rows[own], np.setdiff1d(idle, slopes.rows[own])
                )
                return None if previous in found._all_states(graph.lowering).inputs else found
        return None

    @property
    def rank(self) -> int:
        return next(rank for rank, group in enumerate(self.graph.order) if self.cycle[0] in group)

    def variables(self, lowering: Lowering) -> Vector:
        solved = Vector.joined([lowering.elements(own.variable, own.elements.ravel()) for own in self.cycle])
        return _replaced(lowering.values[self.member], self.innovations, solved.take(self.states))

    def applied(self, lowering: Lowering) -> tuple[Lowering, Vector]:
        u, states = lowering.values[self.member], self._all_states(lowering)
        without = _replaced(u, self.innovations, Vector.constant(0.0, len(self.innovations)))
        expected = _body(lowering.given({self.member: without}), self.cycle, states).take(self.states)
        probe = Input(f"innovations {self.member.node_name(0)}", len(u))
        slopes = self._own(jacobian(_body(lowering.given({self.member: probe.output}), self.cycle, states), probe))
        values = _replaced(u, self.innovations, div(u.take(self.innovations) - expected, slopes))
        return _given(lowering, self.cycle, states).given({self.member: values}), -sum_all(log(apply("abs", slopes)))

    def stored(self, lowering: Lowering, u: Vector) -> Vector:
        """NaN, which the fit reports, if the recursion explodes so that rounded innovations give other states."""
        error, size = (sum_all(apply("abs", own)) for own in (self.variables(lowering) - u, u))
        return lowering.values[self.member] + nan_beyond(div(error, size), _MOST_ERROR)

    def _own(self, slopes: Entries) -> Vector:
        """The slope of each state in its innovation."""
        return Vector.placed(self.member.elements.size, [(slopes.columns, slopes.values)]).take(self.innovations)

    def _all_states(self, lowering: Lowering) -> Vector:
        """The recursion's elements: u where there is an innovation, and elsewhere what follows from those."""
        previous, rows = _placeholder(self.cycle), np.append(self.states, self.idle)
        u = Vector.joined([lowering.values[self.member].take(self.innovations), Vector(np.zeros(len(self.idle)))])
        states = _replaced(previous.output, rows, u)
        for _ in self.cycle:
            if previous in states.inputs:
                states = _replaced(_body(lowering, self.cycle, states), rows, u)
        return states


def substitutions(graph: Graph, factors: Sequence[Factor]) -> Iterator[Substitution]:
    """Those that these relations allow."""
    yield from (Logarithm(graph, factor) for factor in factors if isinstance(factor.distribution, LogNormal))
    waiting = [factor for factor in factors if isinstance(factor.distribution, Normal)]
    for group in graph.order if waiting else []:
        cycle = graph.dependence.recursion_of(group[0]) if isinstance(group[0], Definition) else ()
        if cycle and (found := next(filter(None, (States.of(graph, factor, cycle) for factor in waiting)), None)):
            read = _body(graph.lowering, cycle, _placeholder(cycle).output).inputs
            waiting = [factor for factor in waiting if graph.inputs[factor] not in read]  # or it would read their u
            yield found


def substituted(lowering: Lowering, changes: Iterable[Substitution]) -> tuple[Lowering, Vector]:
    """The model at the variables that stand in their members' places, and the log Jacobian."""
    total = Vector.constant(0.0)
    for change in sorted(changes, key=lambda change: change.rank):
        lowering, log_jacobian = change.applied(lowering)
        total += log_jacobian
    return lowering, total


def in_new_variables(lowering: Lowering, changes: Collection[Substitution]) -> Lowering:
    """The model as a function of each change's `unknown`."""
    unknowns = {change.member: change.unknown.output for change in changes}
    return substituted(lowering.given(unknowns), changes)[0] if changes else lowering


def _placeholder(cycle: Sequence[Definition]) -> Input:
    return Input(f"states {cycle[0].node_name(0)}", sum(own.rows.size for own in cycle))


def _given(lowering: Lowering, cycle: Sequence[Definition], states: Vector) -> Lowering:
    places = np.split(np.arange(len(states)), np.cumsum([own.rows.size for own in cycle])[:-1])
    return lowering.given({own: states.take(where) for own, where in zip(cycle, places, strict=True)})


def _body(lowering: Lowering, cycle: Sequence[Definition], states: Vector) -> Vector:
    """The right sides of a recursion, where its own elements have these values."""
    lowering = _given(lowering, cycle, states)
    return Vector.joined([lowering.scalar(own.formula, own.rows) for own in cycle])


def _replaced(vector: Vector, rows: Integers, values: Vector) -> Vector:
    others = np.setdiff1d(np.arange(len(vector)), rows)
    return Vector.placed(len(vector), [(others, vector.take(others)), (rows, values)])
