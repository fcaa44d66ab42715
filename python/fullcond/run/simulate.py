"""Running a model forward: parameters from their priors, and then data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.data import Data
from fullcond.dataflow.vector import Vector
from fullcond.distributions import LogLikelihood
from fullcond.errors import ModelError
from fullcond.frontends import parse_bugs, syntax
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Floats
from fullcond.plan.forward import drawn, in_order, why_not_drawn
from fullcond.registry import BUILT_IN, Registry
from fullcond.run.constrained_prior import constrained_draws, constraints_of, valid_parameters
from fullcond.run.engines import fastest_machine


def with_data_block(
    source: syntax.Source, data: Data, values: Mapping[str, Floats] | None = None, registry: Registry = BUILT_IN
) -> Data:
    """A `data` block is a model of its own, run forward once, always from the same seed, unless it has `values`."""
    if not source.data:
        return data
    if values is None:
        values = simulated(Graph(source.data, source.declarations, data, registry=registry), seed=0)
    return replace(data, arrays={**data.arrays, **values})


def unobserved(code: str, graph: Graph, kept: Sequence[Factor] = ()) -> Graph:
    """The same model with the data for its random nodes taken away, except for those that are `kept`."""
    arrays = dict(graph.data.arrays)
    for factor in graph.with_role(Role.OBSERVED):
        if (name := factor.variable.name) in arrays:
            arrays[name] = np.array(arrays[name], order="C")
            arrays[name].flat[factor.elements.ravel()] = np.nan
    for factor in (factor for factor in kept if factor.role is Role.OBSERVED and factor.variable.name in arrays):
        arrays[factor.variable.name].flat[factor.elements] = factor.variable.values[factor.elements]
    source = parse_bugs(code)
    data = replace(graph.data, arrays=arrays, labels={})
    return Graph(source.model, source.declarations, data, needs_posterior=False, registry=graph.registry)


def simulated_anew(code: str, fitted: Graph, is_stan: bool, seed: int) -> dict[str, Floats]:
    """Parameters from their prior, within its constraints, and then data, which are not censored."""
    restricting = constraints_of(fitted)
    for factor in fitted.with_role(Role.OBSERVED):
        if isinstance(factor.distribution, LogLikelihood) and not _rows_among([factor], restricting):
            raise ModelError(why_not_drawn(factor), factor.place)
    graph = unobserved(code, fitted, restricting)
    constraints = _rows_among(graph.with_role(Role.OBSERVED, Role.IMPLIED), restricting)
    if is_stan:
        constraints += valid_parameters(graph, _rows_among(graph.factors, fitted.with_role(Role.OBSERVED, Role.LATENT)))
    accepted = constrained_draws(graph, constraints, 1, np.random.default_rng(seed).spawn(1)[0])
    return simulated(graph, seed, {factor: Vector.constant(values[0]) for factor, values in accepted.items()})


def _rows_among(factors: Sequence[Factor], others: Sequence[Factor]) -> list[Factor]:
    """The rows of these factors whose nodes are also on the left of the others, which belong to another graph."""
    elements: dict[str, list[int]] = {}
    for other in others:
        elements.setdefault(other.variable.name, []).extend(other.elements.ravel().tolist())
    parts = []
    for factor in factors:
        first_elements = factor.elements.reshape(factor.rows.size, -1)[:, 0]
        if len(rows := np.flatnonzero(np.isin(first_elements, elements.get(factor.variable.name, [])))):
            parts.append(factor.part(factor.role, rows))
    return parts


def simulated(graph: Graph, seed: int | None, given: Mapping[Factor, Vector] | None = None) -> dict[str, Floats]:
    """Every node, with the unknowns that are not `given` drawn from their own distributions."""
    given = given or {}
    unknown = [factor for factor in graph.inputs if factor not in given]
    lowering = in_order(graph, graph.lowering.given(given), unknown, partial(drawn, label="simulate"))
    variables = [variable for variable in graph.variables.values() if variable.relations]
    vector = Vector.joined([lowering.elements(variable, np.arange(variable.size)) for variable in variables])
    seed = int(np.random.default_rng(seed).integers(2**63))
    values = fastest_machine(function([], vector)).evaluate(np.zeros((1, 0)), seed)[0]
    parts = np.split(values, np.cumsum([variable.size for variable in variables])[:-1])
    return {variable.name: part.reshape(variable.shape) for variable, part in zip(variables, parts, strict=False)}
