"""A response as it was observed, beside replicates of it, for predictive checks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.distributions import Observable, Weighted
from fullcond.errors import FullcondError
from fullcond.graph.relations import Variable
from fullcond.indexing import Floats, Integers
from fullcond.likelihood.censoring import Censored
from fullcond.likelihood.intervals import observed_function
from fullcond.likelihood.observations import Observations
from fullcond.likelihood.term import Term
from fullcond.likelihood.tricks import Trick
from fullcond.plan.forward import drawn
from fullcond.results.findings import named
from fullcond.results.new_data import on_own_data
from fullcond.results.parts import BLOCK
from fullcond.results.predictive.forecast import Forecast
from fullcond.run.draws import Draws

_FEWEST_DRAWS, _MOST_DRAWS = 50, 1000
_MOST_REPEATS = 20_000  # of weighted rows
_ROUNDS, _SETTLED = 2000, 1e-7  # of Turnbull's iteration, and the change in a probability at which it stops


@dataclass(frozen=True)
class Replication:
    """A response's data and replicates. Each datum lies between `lower` and `upper`: equal, unless it is censored."""

    lower: Floats
    upper: Floats
    completed: Floats  # (draw, number): the data, with censored values drawn within their intervals; or just one row
    replicates: Floats  # (draw, number), not censored

    @property
    def is_censored(self) -> bool:
        return not np.array_equal(self.lower, self.upper)

    @staticmethod
    def of(draws: Draws, variable: Variable, seed: int) -> Replication:
        forecast, lowering = Forecast.on(draws.graph, on_own_data(draws.graph)), draws.graph.lowering
        ends, completed, replicates = [], [], []
        for term in (term for term in draws.observations.terms if term.nodes.variable is variable):
            lower, upper = (end.ravel() for end in term.seen(lowering))
            nodes, is_imputed = term.nodes, isinstance(term, Censored) and term.nodes.is_unknown
            if isinstance(nodes.distribution, Weighted):
                rows = _by_weight(lowering.scalar(nodes.distribution.weight, nodes.rows).offset)
                replicates.append(drawn(forecast.lowering, nodes.part(nodes.role, rows), "replicate"))
            else:
                rows = np.flatnonzero(~np.isnan(lower) | is_imputed)
                replicates.append(_replicate(forecast, term).take(rows))
            ends.append((lower[rows], upper[rows]))
            completed.append(term.drawn(lowering) if isinstance(term, Censored) and is_imputed else Vector(lower[rows]))
        lower, upper = np.hstack(ends)
        few = draws.at_most(max(_FEWEST_DRAWS, min(_MOST_DRAWS, BLOCK // len(lower))))
        if np.array_equal(lower, upper):
            return Replication(lower, upper, lower[None], np.vstack(list(few.chunks(Vector.joined(replicates), seed))))
        both = np.vstack(list(few.chunks(Vector.joined([*completed, *replicates]), seed)))
        return Replication(lower, upper, *np.hsplit(both, 2))


def _by_weight(weights: Floats) -> Integers:
    """Each row's number, repeated in proportion to its weight: as many times, if the weights are modest counts."""
    size = int(np.clip(round(weights.sum()), len(weights), max(len(weights), _MOST_REPEATS)))
    return np.asarray(np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * weights.sum() / size))


def _replicate(forecast: Forecast, term: Term) -> Vector:
    """A fresh, uncensored draw of each of a term's observations."""
    nodes, lowering = term.nodes, forecast.lowering
    if isinstance(term, Censored):
        latent, rows, _ = term.unseen[0]
        values = drawn(lowering, latent, "replicate")
        if function := observed_function(forecast.graph, nodes):  # a category, which the latent value decides
            return lowering.given({latent: values}).scalar(function.result, nodes.rows)
        return values.take(rows)
    return forecast.elements(nodes.variable, nodes.elements.ravel())


def response(observations: Observations, name: str | None) -> Variable:
    """The observed variable of this name, or else the largest."""
    options = {
        term.nodes.variable.name: term.nodes.variable
        for term in observations.terms
        if isinstance(term, Censored)
        or not (isinstance(term, Trick) or isinstance(term.nodes.distribution, Observable))
    }
    if not options:
        raise FullcondError("The model observes no node that could be drawn again, as with the zeros trick.")
    if name is not None and not (isinstance(name, str) and name in options):
        raise FullcondError(f"`{name}` is not an observed node. This model observes {named(list(options))}.")
    return options[name] if name else max(options.values(), key=lambda variable: variable.size)


def survival_curve(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Points t and the estimate of P(T > t) from values that are known to lie in intervals (Turnbull 1976).

    With right-censoring alone it is the Kaplan-Meier estimate. All the probability is put at the intervals' upper
    ends. Each observation shares its weight among the points that it allows, in proportion to their probabilities,
    and the shares add up to the next probabilities.
    """
    points = np.unique(upper)
    first = np.where(lower < upper, np.searchsorted(points, lower, side="right"), np.searchsorted(points, lower))
    last = np.searchsorted(points, upper) + 1
    masses = np.full(len(points), 1 / len(points))
    for _ in range(_ROUNDS):
        below = np.append(0, np.cumsum(masses))
        weights = 1 / (below[last] - below[first]) / len(lower)
        changes = np.bincount(first, weights, len(points) + 1) - np.bincount(last, weights, len(points) + 1)
        masses, before = masses * np.cumsum(changes)[:-1], masses
        if np.abs(masses - before).max() < _SETTLED:
            break
    return points, 1 - np.cumsum(masses)
