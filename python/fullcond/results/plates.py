"""Loops as plates. Two loops over the same range are one plate, as a reader would draw them."""

from __future__ import annotations

from itertools import permutations
from typing import TypeAlias

from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import Node, upstream
from fullcond.distributions import Normal
from fullcond.expr.formula import Array, Expr
from fullcond.frontends.formula.design import Design
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Relation, Role, Variable

Plate: TypeAlias = tuple[Expr, ...]  # its first and last index, or else the vector of its indices


def plate_of(values: Expr) -> Plate:
    return (values.first, values.last) if isinstance(values, Array) and values.body is values.head else (values,)


def plates_of(relation: Relation) -> tuple[Plate, ...]:
    return tuple(map(plate_of, relation.loops.values()))


def group_level(graph: Graph) -> list[Factor]:
    """The continuous plates whose prior has unknown parameters: those that are pooled."""
    return [
        factor
        for factor in graph.with_role(Role.LATENT)
        if factor.rows.size > 1
        and not factor.distribution.support.whole
        and not factor.variable.from_data
        and graph.parents(factor)
        and graph.lowering.scalar(factor.log_density, factor.rows).inputs != {graph.inputs[factor]}
    ]


def top_level(graph: Graph, design: Design | None = None) -> set[Variable]:
    """The unknowns that the data bear on, other than effects, states, labels and missing data."""
    latent = graph.with_role(Role.LATENT)
    plates = [factor for factor in latent if factor.elements.size > 1]
    lower = {factor.variable for factor in latent if factor.variable.from_data}
    lower |= {f.variable for f in plates if f.distribution.support.whole or _has_hyperparameters(graph, f)}
    if standard := [factor for factor in plates if factor.variable not in lower and _is_standard(graph, factor)]:
        scaled = multiplied(graph)
        lower |= {factor.variable for factor in standard if graph.inputs[factor] in scaled}
    # A formula's coefficients are top-level even where the prior of one involves the others.
    lower -= {graph.variables[term.node] for term in (design.fixed if design else ())}
    return {factor.variable for factor in latent} - lower


def _has_hyperparameters(graph: Graph, factor: Factor) -> bool:
    """Whether its prior has unknown parameters, other than the data's own scale, as in `b[k] ~ dnorm(0, tau / 100)`."""
    unknown = _unknowns(graph, factor)
    if not any(unknown) or unknown[0]:
        return any(unknown)
    of_data = (
        node for observed in graph.with_role(Role.OBSERVED) for each in _unknowns(graph, observed) for node in each
    )
    return not set[Node]().union(*unknown) <= set(of_data) - {graph.inputs[factor]}


def _unknowns(graph: Graph, factor: Factor) -> list[set[Node]]:
    """For each parameter of a factor's distribution, the unknown nodes that it depends on."""
    return [set(graph.lowering.flat(argument, factor.rows).vector.inputs) for argument in factor.formulas]


def _is_standard(graph: Graph, factor: Factor) -> bool:
    """Whether a plate is standard normal, as effects are that a model scales itself."""
    prior = factor.distribution
    if not isinstance(prior, Normal):
        return False
    mean, precision = (graph.lowering.scalar(value, factor.rows) for value in (prior.mean, prior.precision))
    return not precision.inputs and bool((mean.offset == 0).all() and (precision.offset == 1).all())


def multiplied(graph: Graph) -> set[Node]:
    """What the model multiplies by another unknown parameter, on the way to the parameters of its distributions."""
    arguments = [graph.lowering.flat(e, f.rows).vector for f in graph.posterior_factors for e in f.formulas]
    parameters = {node for factor, node in graph.inputs.items() if not factor.variable.from_data}
    nodes = upstream(source for vector in arguments for source in vector.sources)
    products = [node.operands for node in nodes if isinstance(node, Map) and node.function == "mul"]
    return {
        source
        for operands in products
        for one, other in permutations(operands, 2)
        if (other.inputs - one.inputs) & parameters
        for source in one.sources
    }
