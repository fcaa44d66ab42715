"""What the data make of each `~` statement: observed, unknown, or partly each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fullcond.dataflow.tables import Integers
from fullcond.distributions import Flat, LogLikelihood, Observable
from fullcond.distributions.domains import REAL_VECTOR
from fullcond.distributions.observable import Sum
from fullcond.errors import ModelError
from fullcond.expr.formula import ONE, Index, Ref, formula
from fullcond.graph.bounds import Bounds
from fullcond.graph.declare import Declarations
from fullcond.graph.observed_sums import eliminate_term
from fullcond.graph.relations import Definition, Factor, Relation, Role
from fullcond.graph.rows import Rows


def settle_roles(declarations: Declarations) -> list[Relation]:
    """Every relation of the model, in the order written, with each factor wholly observed or wholly unknown."""
    relations: list[Relation] = [relation for relation in declarations.origins if isinstance(relation, Definition)]
    bounds = Bounds(declarations)
    bounded = [bounds.applied(relation) for relation in declarations.origins if isinstance(relation, Factor)]
    for factor, constraint in bounded:
        for part in _split(factor):
            relations.append(part)
            if constraint and isinstance(part, Factor) and part.is_unknown:
                relations.append(replace(part.with_distribution(constraint), role=Role.IMPLIED, value=ONE))
    for relation in list(relations):
        if isinstance(relation, Factor) and isinstance(total := relation.distribution, Sum):
            eliminate_term(relation, total, relations, declarations.dependence)
    return sorted(relations, key=lambda relation: (relation.place.line, relation.place.column))


def _split(factor: Factor) -> Iterator[Relation]:
    variable, distribution = factor.variable, factor.distribution
    missing = np.isnan(variable.values[factor.elements]).reshape(factor.rows.size, -1)
    some, every = missing.any(axis=1), missing.all(axis=1)
    whole, partial, unseen = map(np.flatnonzero, (~some, some & ~every, every))
    parts: list[Relation] = [factor.part(Role.OBSERVED, whole if some.any() else None)] if len(whole) else []
    if len(unseen):
        unknown = factor.part(Role.LATENT, None if every.all() else unseen)
        if isinstance(distribution, LogLikelihood):
            message = f"`{unknown.node_name(0)}` must be observed for `dloglik` to count. Give it any value, such as 0."
            raise ModelError(message, factor.place)
        parts.append(
            unknown.defined_as(formula(distribution.result)) if isinstance(distribution, Observable) else unknown
        )
    if len(partial):
        variable.owner[factor.elements[partial]] = -1  # the observed elements are plain data, and the gaps are nodes
        parts.append(_gaps(factor, factor.elements[partial].ravel()[missing[partial].ravel()]))
        yield factor.part(Role.OBSERVED, partial)
    for part in parts:
        variable.add(part)
        yield part


def _gaps(factor: Factor, elements: Integers) -> Factor:
    """The missing elements of partly observed vectors. Each is a node of its own, which that factor alone informs."""
    if factor.distribution.support is not REAL_VECTOR:
        name = factor.variable.element_name(int(elements[0]))
        message = (
            f"`{name}` is missing, but a `{factor.distribution.names[0]}` node must be observed whole or not at all."
        )
        raise ModelError(message, factor.place)
    counters = [Index("ijklmn"[axis % 6]) for axis in range(len(factor.variable.shape))]
    indices = np.unravel_index(elements, factor.variable.shape)
    rows = Rows(len(elements), {counter: index + 1 for counter, index in zip(counters, indices, strict=True)})
    target = Ref.of(factor.variable, *counters)
    return Factor(
        factor.variable, target, rows, elements, factor.place, {}, translate=Flat, role=Role.LATENT, value=target
    )
