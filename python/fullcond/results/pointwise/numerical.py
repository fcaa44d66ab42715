"""An observation's own nodes integrated out by enumeration and quadrature.

With x for those nodes, and c for any constraints on them,

    p(y) = the integral of p(x) c(x) p(y | x)  /  the integral of p(x) c(x)

A node with few values is summed over. Any other is mapped onto the whole line, and integrated by quadrature.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fullcond.conditionals.derive import MOST_VALUES
from fullcond.dataflow.sums import segment_sum
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions.domains import Domain, FixedSum, Interval
from fullcond.expr.functions import floor
from fullcond.graph.dice import ModelDice
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.indexing import Flags, Floats, Integers
from fullcond.likelihood.term import Share, Term
from fullcond.results.findings.improper import is_flat
from fullcond.results.pointwise.batch import Batch
from fullcond.results.pointwise.conjugate import with_nodes_replaced
from fullcond.results.pointwise.quadrature import integrate, log_sum_exp
from fullcond.run.draws import Compiled, Draws

MOST_DIMENSIONS, MOST_COMBINATIONS = 6, 1024  # of one observation's continuous nodes, and of its labels' values
_PRIOR_DRAWS = 8  # from which quadrature takes its first centre and scale
_AT_ONCE = 16_000  # integrals in one dimension


@dataclass(frozen=True)
class Coordinates:
    """The coordinates of some nodes of a relation, of which each observation owns equally many."""

    factor: Factor
    rows: Integers  # of the relation, observation by observation
    support: Domain
    width: int  # the coordinates for one observation
    values: range | None  # what each coordinate can be, if they are to be summed over

    @staticmethod
    def of(graph: Graph, share: Share, count: int, moving: set[Input]) -> Coordinates:
        """The coordinates of nodes that `count` observations own. `moving` are all the inputs to integrate out."""
        factor, support = share.factor, share.factor.distribution.support
        rows, values = factor.rows.take(share.rows), None
        lower = graph.lowering.scalar(support.lower, rows)
        upper = graph.lowering.scalar(support.sum if isinstance(support, FixedSum) else support.upper, rows)
        if support.whole and upper.range[1] - lower.range[0] < MOST_VALUES:
            values = range(math.ceil(lower.range[0]), math.floor(upper.range[1]) + 1)
        if not factor.event and moving & (lower.inputs | upper.inputs):  # the density still has the true bounds
            support = Interval(*graph.inputs[factor].bounds, whole=support.whole)
        width = len(share.rows) // count * support.dimension(factor.event)
        return Coordinates(factor, share.rows, support, width, values)


def has_proper_prior(parts: Sequence[Coordinates], constraints: Sequence[Share]) -> bool:
    """Whether no node is flat, or else constraints may make up for it, as a vector does for its missing elements."""
    return bool(constraints) or not any(is_flat(part.factor) for part in parts)


def is_small_enough(parts: Sequence[Coordinates]) -> bool:
    """Whether one observation's nodes are few enough to be integrated out numerically."""
    combinations = math.prod(len(part.values) ** min(part.width, 64) for part in parts if part.values)
    return combinations <= MOST_COMBINATIONS and sum(part.width for part in parts if not part.values) <= MOST_DIMENSIONS


class NumericalIntegral:
    """The integrals for some observations of a term, whose own nodes are all alike."""

    def __init__(
        self,
        draws: Draws,
        term: Term,
        observations: Integers,
        parts: Sequence[Coordinates],
        constraints: Sequence[Share],
    ) -> None:
        self.count, self.graph = len(observations), draws.graph
        self.labels = list(itertools.product(*(p.values for p in parts if p.values for _ in range(p.width))))
        self.dimension = sum(part.width for part in parts if not part.values)
        self._label_input = Input("labels", len(self.labels[0]), discrete=True)
        self._point_input = Input("points", self.count * self.dimension)
        self._lowering = draws.graph.lowering
        self._used = {"labels": 0, "points": 0}  # how many coordinates of each input have been given out

        densities, starts = zip(*map(self._add, parts), strict=True)
        bounds = (self._lowering.scalar(c.factor.log_density, c.factor.rows.take(c.rows)) for c in constraints)
        prior = sum(map(self._by_observation, (*densities, *bounds)), Vector.constant(0, self.count))
        extra = [node for node in (self._label_input, self._point_input) if node.size]
        self._joint = draws.compiled(prior + term.log_likelihood(self._lowering, observations), extra)
        self._prior = draws.compiled(prior, extra) if constraints else None
        self._prior_draw = draws.compiled(sum(starts[1:], starts[0]), extra) if self.dimension else None

    def batch(self, numbers: Integers, failed: Flags) -> Batch:
        """The batch of these observations. Evaluating it marks in `failed` those whose quadrature is inaccurate."""

        def evaluate(states: Floats, seed: int) -> Floats:
            rng = np.random.default_rng(seed)
            logs, is_inaccurate = self._integral(self._joint, states, rng)
            if self.dimension and np.isneginf(logs).any():  # a very vague prior may have led the search astray
                logs, is_inaccurate = self._integral(self._joint, states, rng, from_origin=True)
                is_inaccurate |= np.isneginf(logs).any(axis=0)
            if self._prior is not None:
                whole, is_worse = self._integral(self._prior, states, rng)
                logs, is_inaccurate = logs - whole, is_inaccurate | is_worse
            failed[numbers[is_inaccurate]] = True
            return logs

        step = _AT_ONCE // (self.count * self.dimension**2) if self.dimension else self._joint.step // len(self.labels)
        return Batch(numbers, evaluate, max(1, min(step, self._joint.step)), self._joint.size)

    def _add(self, part: Coordinates) -> tuple[Vector, Vector]:
        """Give some nodes their coordinates. The result is their log prior there, and a draw of them from it."""
        factor, dimension = part.factor, part.support.dimension(part.factor.event)
        dice = ModelDice(self._lowering, factor.rows.take(part.rows), f"start {factor.node_name(0)}")
        kind = "labels" if part.values else "points"
        places = self._used[kind] + np.arange(part.width)
        self._used[kind] += part.width
        if part.values:
            coordinates = self._label_input.at(np.tile(places, self.count))
        else:
            places = (np.arange(self.count)[:, None] * self.dimension + places).ravel()
            coordinates = self._point_input.at(places)
        u = dice.attach("u", coordinates, (dimension,))
        # A sum over a long range of counts is the integral of a step function.
        value, log_jacobian = part.support.constrain(floor(u + 0.5) if part.support.whole else u, factor.event)
        values = self._lowering.flat(value, dice.rows).vector
        lowering = self._lowering = with_nodes_replaced(self.graph, self._lowering, factor, part.rows, values)
        density = lowering.scalar(factor.log_density + log_jacobian, dice.rows)
        if part.values:
            return density, Vector.constant(0, self._point_input.size)
        if factor.distribution.can_draw:
            drawn = part.support.unconstrain(part.support.inside(factor.distribution.draw(dice)))
        else:
            drawn = dice.sample("normal", shape=(dimension,))
        return density, Vector.placed(self._point_input.size, [(places, lowering.flat(drawn, dice.rows).vector)])

    def _by_observation(self, terms: Vector) -> Vector:
        return segment_sum(terms, np.arange(len(terms)) // (len(terms) // self.count), self.count)

    def _integral(
        self, integrand: Compiled, states: Floats, rng: np.random.Generator, from_origin: bool = False
    ) -> tuple[Floats, Flags]:
        """The sum, over the labels' values, of the integrals over the other nodes."""
        logs, failed = [], np.zeros(self.count, bool)
        for values in self.labels:
            labels = np.tile(np.array(values, float), (len(states), 1))
            if self._prior_draw is None:
                logs.append(_or_zero(integrand(states, extra=labels)))
                continue
            known = np.hstack([states[:, integrand.columns], labels])

            def at(draws: Integers, points: Floats, known: Floats = known) -> Floats:
                return _or_zero(integrand.evaluate(np.hstack([known[draws], points.reshape(len(draws), -1)]), 0))

            centres, scales = self._start(self._prior_draw, states, labels, rng)
            if from_origin:
                centres, scales = np.zeros_like(centres), np.ones_like(scales)
            integrals = integrate(at, centres, scales, rng)
            logs.append(integrals.logs)
            failed |= integrals.failed
        return log_sum_exp(np.array(logs)), failed

    def _start(self, draw: Compiled, states: Floats, labels: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A centre and a scale for each coordinate, from a few draws from the prior."""
        points = [np.zeros((len(states), self._point_input.size))]
        for seed in rng.integers(2**63, size=_PRIOR_DRAWS + self.dimension - 1).tolist():  # parents settle first
            found = draw(states, seed, np.hstack([labels, points[-1]]))
            points.append(np.where(np.isfinite(found), found, 0.0))
        ordered = np.sort(points[-_PRIOR_DRAWS:], axis=0).reshape(_PRIOR_DRAWS, len(states), self.count, -1)
        spread = (ordered[-2] - ordered[1]) / 1.7  # for a normal, these two lie 1.7 standard deviations apart
        return (ordered[-2] + ordered[1]) / 2, np.where(spread > 0, spread, 1.0)


def _or_zero(logs: Floats) -> Floats:
    """Log densities with -inf for NaN, which one may be far outside a node's range."""
    return np.asarray(np.fmax(logs, -np.inf))
