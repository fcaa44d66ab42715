"""Formulas and distributions at numbers: at one state, or at many at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution
from fullcond.distributions.domains import Domain
from fullcond.expr.formula import Expr, Quantity, formula, number
from fullcond.graph.dependence import Dependence
from fullcond.graph.dice import ModelDice
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Flat, Lowering
from fullcond.graph.rows import Rows
from fullcond.indexing import Floats, Integers, spread, starts_of
from fullcond.run.engines import fastest_machine

_Distribution = TypeVar("_Distribution", bound=Distribution)


def values_of(distribution: Distribution) -> list[Quantity]:
    """The parameters, in BUGS's order."""
    return [value for _, value, _ in distribution.parameters]


def formulas_of(distribution: Distribution) -> list[Expr]:
    """The same, with any plain number made a formula."""
    return list(map(formula, values_of(distribution)))


def parameters_of(distribution: Distribution) -> dict[str, Quantity]:
    """The parameters by name."""
    return {name: value for name, value, _ in distribution.parameters}


def with_values(distribution: _Distribution, values: Iterable[Quantity]) -> _Distribution:
    """The same family with these parameters, in BUGS's order."""
    given = iter(values)
    return distribution.map(lambda _: next(given))


def row_of(distribution: Distribution, node: int | Integers) -> Distribution:
    """The distribution of one node, or of some, from one whose parameters have a row for each."""
    return distribution.map(lambda value: value[node] if np.ndim(value) else value)


def evenly_spaced(count: int, most: int) -> Integers:
    """At most so many positions out of `count`, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def _shaped(values: Floats, flat: Flat, fill: float) -> Floats:
    """Split the last axis into a row for each node and the shape of its value. Pad vectors of unequal length."""
    lead, count = values.shape[:-1], len(flat.extents)
    if (flat.extents == flat.extents[0]).all():
        return values.reshape(*lead, count, *flat.extents[0])
    padded = np.full((*lead, count, flat.sizes.max()), fill)
    padded[(..., *spread(flat.sizes))] = values
    return padded


def evaluated(lowering: Lowering, expr: Quantity, rows: Rows, fill: float = 0.0) -> Floats:
    """A formula's value in each row, when every node is at a number."""
    flat = lowering.flat(expr, rows)
    return _shaped(flat.vector.offset, flat, fill)


def compiled(graph: Graph, vector: Vector) -> Callable[..., Floats]:
    """The vector as a function of a batch of states, and of a seed if it is random."""
    machine = fastest_machine(function(list(graph.inputs.values()), vector))
    return lambda states, seed=0: machine.evaluate(np.ascontiguousarray(states, float), seed)


class Formulas:
    """Several formulas, compiled together. Each result has a row for each state and node, states first."""

    def __init__(self, graph: Graph, formulas: Sequence[Quantity], rows: Rows) -> None:
        lowering = graph.lowering.given({})  # a fresh one, whose cache goes when this does
        self._flats = [lowering.flat(expr, rows) for expr in formulas]
        self._evaluate = compiled(graph, Vector.joined([flat.vector for flat in self._flats]))

    def __call__(self, states: Floats) -> list[Floats]:
        ends = starts_of(np.array([len(flat.vector) for flat in self._flats]))[1:-1]
        parts = np.split(self._evaluate(states), ends, axis=1)
        shaped = (_shaped(part, flat, 0.0) for part, flat in zip(parts, self._flats, strict=True))
        return [values.reshape(-1, *values.shape[2:]) for values in shaped]


def distribution_at(graph: Graph, distribution: Distribution, rows: Rows) -> Callable[[Floats], Distribution]:
    """Compile a distribution's parameters into a function from states to the distribution with numbers."""
    formulas = Formulas(graph, [0.0, *values_of(distribution)], rows)  # a flat distribution has no parameters
    return lambda states: with_values(distribution, formulas(states)[1:])


class BatchEvaluator(ModelDice):
    """Applies a distribution's methods to many nodes at once: `put` makes an array a formula, `get` evaluates one."""

    def __init__(self, count: int) -> None:
        super().__init__(Dependence().lowering, Rows(count, {}), "batch")

    def put(self, values: Any) -> Quantity:
        if np.ndim(values) == 0:
            return values
        return self.attach("values", Vector(np.array(values, float).ravel()), values.shape[1:])

    def get(self, expr: Expr) -> Floats:
        return evaluated(self.lowering, expr, self.rows)


def log_density_of(distribution: Distribution, x: Floats) -> Floats:
    """The log density at x. Each parameter has a row for each node, and x's last axes are (node, *value)."""
    rank = getattr(distribution, "base", distribution).value_rank
    with np.errstate(all="ignore"):
        if not any(domain.rank for _, _, domain in distribution.parameters) and not rank:
            inside, logs = distribution.support.contains(x), distribution.guarded_log_density(x)
            return np.asarray(np.where(inside, logs, -np.inf) + np.zeros(x.shape))
        lead = x.shape[: x.ndim - rank]
        batch, node = BatchEvaluator(int(np.prod(lead))), np.arange(np.prod(lead)) % lead[-1]
        distribution = row_of(distribution, node).map(batch.put)
        value = batch.put(x.reshape(-1, *x.shape[len(lead) :]))
        inside = batch.get(distribution.support.contains(value))
        logs = batch.get(distribution.guarded_log_density(value))
        return np.where(inside == 1, logs, -np.inf).reshape(lead)


def draws_of(distribution: Distribution, nodes: int, count: int, seed: int) -> Floats:
    """Make `count` draws for each node, with shape (count, nodes, *shape of a value)."""
    batch = BatchEvaluator(nodes)
    flat = batch.lowering.flat(distribution.map(batch.put).draw(batch), batch.rows)
    values = fastest_machine(function([], flat.vector)).evaluate(np.zeros((count, 0)), seed)
    return _shaped(values, flat, 0.0)


def is_binary(support: Domain) -> bool:
    return support.whole and (number(support.lower), number(support.upper)) == (0, 1)
