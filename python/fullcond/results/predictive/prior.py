"""Draws from the prior, held like draws from the posterior so that the same things can be asked of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution
from fullcond.errors import ModelError
from fullcond.graph.components import reachable
from fullcond.graph.graph import Graph
from fullcond.graph.names import Elements
from fullcond.graph.relations import Factor, Relation, Role
from fullcond.indexing import Floats
from fullcond.plan.forward import drawn, in_order
from fullcond.results.parts import Part, parts_of
from fullcond.run.constrained_prior import ancestors, bearing_on, constrained_draws, constraints_of, valid_parameters
from fullcond.run.draws import Draws, Selection
from fullcond.run.engines import DEFAULT_ENGINE, ENGINES
from fullcond.spec import ModelSpec

_PRIOR_DRAWS = 1000


def from_prior(like: Draws, seed: int, is_stan: bool, names: Sequence[str] | None = None) -> Draws:
    """As many draws from the prior as `like` has: of every unknown, or of just those that these names need."""
    graph, factors = like.graph, list(like.graph.inputs)
    if names is not None:
        read = {node for part in parts_of(like, names) for node in part.vector.inputs}
        needed = ancestors(graph, [factor for factor, node in graph.inputs.items() if node in read])
        factors = [factor for factor in factors if factor in needed]
    constraints, count = _constraints_on(graph, factors, is_stan), math.prod(like.values.shape[:2])
    if accepted := constrained_draws(graph, constraints, count, np.random.default_rng(seed).spawn(1)[0]):
        selection = _selection(graph, accepted)
        values = np.empty((count, selection.width))
        for factor, draws in accepted.items():
            values[:, selection.kept_of(factor)] = draws
        like = replace(like, selection=selection, values=values.reshape(*like.values.shape[:2], -1))
    rest, selection = [factor for factor in factors if factor not in accepted], _selection(graph, factors)
    after = in_order(graph, graph.lowering, rest, lambda lowering, factor: drawn(lowering, factor, "prior"))
    vector = Vector.joined([after.elements(*kept) for kept in selection.elements.items()])
    return replace(like, selection=selection, values=like.evaluate(vector, seed))


def prior_sample(spec: ModelSpec, seed: int) -> Draws:
    """Draws from the prior of a model that has not been fitted."""
    for factor in spec.graph.inputs:
        prior = factor.distribution
        if not (prior.untruncated.is_proper or prior.can_draw or factor.variable.from_data):
            problem = f"`{factor.node_name(0)}` has an improper prior, so the model has no prior predictions."
            raise ModelError(f"{problem} Give it a proper one.", factor.place)
    none = Draws(spec.graph, Selection(spec.graph, []), np.zeros((1, _PRIOR_DRAWS, 0)), ENGINES[DEFAULT_ENGINE])
    return from_prior(none, seed, spec.is_stan)


def _selection(graph: Graph, factors: Iterable[Factor]) -> Selection:
    return Selection(graph, [Elements(factor.variable, factor.elements) for factor in factors])


def _constraints_on(graph: Graph, factors: Sequence[Factor], is_stan: bool) -> list[Factor]:
    constraints = constraints_of(graph)
    if is_stan:
        constraints += valid_parameters(graph, graph.with_role(Role.OBSERVED, Role.LATENT))
    return bearing_on(graph, constraints, factors)


def descendants(graph: Graph, roots: Iterable[Relation]) -> set[Relation]:
    """These relations, and all that rest on them."""
    return reachable(roots, lambda relation: graph.readers.get(relation, ()))


def is_top(graph: Graph, factor: Factor) -> bool:
    """Whether a factor is at the top of the model: all its parameters are fixed numbers."""
    parameters = factor.distribution.parameters
    return not any(graph.lowering.flat(value, factor.rows).vector.blocks for _, value, _ in parameters)


def with_numbers(graph: Graph, factor: Factor, row: int) -> Distribution:
    """The prior of one scalar node at the top of the model, with numbers for its parameters."""
    return factor.distribution.map(lambda value: float(graph.lowering.scalar(value, factor.rows).offset[row]))


def exact_density(part: Part, is_stan: bool) -> Callable[[Floats], Floats] | None:
    """The prior density of one element, if it is a continuous scalar node at the top that nothing constrains."""
    graph, element = part.draws.graph, part.numbers.item()
    factor = part.variable.relations[part.variable.owner[element]] if part.variable.owner[element] >= 0 else None
    if not isinstance(factor, Factor) or factor.event or not factor.is_unknown or not is_top(graph, factor):
        return None
    if factor.distribution.support.whole or any(domain.rank for _, _, domain in factor.distribution.parameters):
        return None
    if _constraints_on(graph, [factor], is_stan):
        return None
    prior = with_numbers(graph, factor, int(part.variable.slot[element]))

    def density(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(prior.support.contains(x), np.exp(prior.log_density(x)), 0.0)

    return density if prior.can_draw else None  # one that is improper has no height
