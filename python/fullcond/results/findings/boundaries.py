"""Boundaries at which a parameter leaves its domain, as when a Poisson rate turns negative."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions import Observable
from fullcond.expr.formula import formula
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.results.findings import Finding
from fullcond.run.draws import Draws

_PROBES, _STRIDES = 400, (0.25, 1, 2, 4)  # a probe is a draw, plus a stride times the difference of two others


def boundary_findings(draws: Draws, columns: Sequence[int]) -> list[Finding] | None:
    """The findings for a step that met NaN densities on these columns; None unless boundaries explain those.

    A boundary may be part of the model, as in a Poisson regression without a link. The draws are right if it is flat.
    A curved one, such as that of `dpois(a * b)`, can split the posterior into parts that no chain passes between.
    Nothing need be said of points that a constraint rules out anyway, such as cut points out of order.
    """
    graph, rng = draws.graph, np.random.default_rng(0)
    if not draws.is_whole:
        return None
    chain, draw = (rng.integers(extent, size=(3, _PROBES)) for extent in draws.values.shape[:2])
    probes, one, other = draws.values[chain, draw]
    probes[:, columns] += rng.choice(_STRIDES, (_PROBES, 1)) * (one - other)[:, columns]

    factors = graph.posterior_factors
    supports = [
        graph.lowering.scalar(f.distribution.support.barrier(f.value), f.rows) for f in graph.with_role(Role.LATENT)
    ]
    constraints = graph.log_density([factor for factor in factors if isinstance(factor.distribution, Observable)])
    outputs = [graph.log_density(factors), sum_all(Vector.joined(supports)), constraints]
    outputs += [_boundary(graph, factor) for factor in factors]
    density, support, constraint, *boundaries = (
        replace(draws, values=probes[None]).evaluate(Vector.joined(outputs))[0].T
    )
    has_failed = np.isnan(density) & (support == 0)
    is_beyond = (np.array(boundaries) != 0)[:, has_failed & (constraint == 0)]  # by factor and failed probe
    if not has_failed.any() or not is_beyond.any(axis=0).all():
        return None
    if not is_beyond.size:
        return []
    if not all(_has_flat_boundaries(graph, factors[k]) for k in np.flatnonzero(is_beyond.any(axis=1))):
        return None
    factor = factors[is_beyond.sum(axis=1).argmax()]
    finding = Finding(
        "invalid parameter",
        [factor.variable.name],
        f"The priors allow values at which `{factor.distribution}` (line {factor.place.line}) has an invalid "
        "parameter, and the posterior comes close to them. The draws are those of the model with such values ruled "
        "out. If you did not mean that, keep the parameter valid with a link, such as `log`, or with other priors.",
    )
    return [finding]


def has_only_flat_boundaries(graph: Graph) -> bool:
    """Whether no boundary can split the posterior."""
    return all(_has_flat_boundaries(graph, factor) for factor in graph.posterior_factors)


def _boundary(graph: Graph, factor: Factor) -> Vector:
    """0 where all the factor's parameters are within their bounds, and otherwise -inf."""
    barriers = sum(domain.barrier(value) for _, value, domain in factor.distribution.parameters)
    return sum_all(graph.lowering.scalar(barriers, factor.rows))


def _has_flat_boundaries(graph: Graph, factor: Factor) -> bool:
    """Whether each parameter that can leave its bounds is linear in the unknowns, or is so on the log scale."""
    for _, value, domain in factor.distribution.parameters:
        vector = graph.lowering.flat(formula(value), factor.rows).vector
        lower = graph.lowering.scalar(domain.lower, factor.rows).range[1]
        upper = graph.lowering.scalar(domain.upper, factor.rows).range[0]
        if lower <= vector.range[0] and vector.range[1] <= upper:
            continue
        if len(vector.sources) == 1 and vector.widths.max() == 1:
            (source,) = vector.sources
            vector = source.operands[0] if isinstance(source, Map) and source.function == "exp" else vector
        if not all(isinstance(source, Input) for source in vector.sources):
            return False
    return True
