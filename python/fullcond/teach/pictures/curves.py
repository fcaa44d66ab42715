"""The numbers behind pictures of a sampler: a conditional's curve, and the joint density of two nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.names import formula_of
from fullcond.graph.relations import Factor, Role
from fullcond.graph.rows import ONE_ROW
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.teach.at_state import AtState, owner_of
from fullcond.teach.evaluating import compiled

CONTOURS = -(np.array([4, 3, 2, 1, 0.3, 0]) ** 2) / 2  # of a log density: where a normal is so many sds out
_VISIBLE_DROP = 7  # a density below e^-7 of its peak cannot be seen
_MOST_ZOOMS = 8


def density_curve(part: AtState, points: int) -> tuple[Floats, Floats]:
    """One scalar node's density or probabilities, on an even grid that closes in on where its mass is."""
    target = part.conditional.target
    whole, own = target.distribution.support.whole, float(np.nan_to_num(part.state[part.slots[0]], nan=0.5))
    distances = np.geomspace(1e-10, 1e6, 50) * (1 + abs(own))
    x = np.concatenate([own - distances[::-1], [own], own + distances])
    for _ in range(_MOST_ZOOMS):
        x = np.unique(np.round(x)) if whole else x
        if (logs := _log_heights(part, x)) is None:
            name = target.node_name(part.members[0])
            raise FullcondError(f"`{name}` has no density near {own:.4g}. Give it a possible value in `at`.")
        mass = np.cumsum(np.exp(logs) * np.gradient(x))
        is_in_bulk = (mass > 0.05 * mass[-1]) & (mass < 0.95 * mass[-1])  # it shows even beside an infinite peak
        first, last = np.flatnonzero((logs > -_VISIBLE_DROP) | is_in_bulk)[[0, -1]]
        span, ends = np.ptp(x), (x[max(first - 1, 0)], x[min(last + 1, len(x) - 1)])
        x = np.union1d(np.linspace(*ends, 60), x[logs.argmax()])
        if np.ptp(x) > span / 2:
            break
    x = np.arange(ends[0], ends[1] + 1, 1 + np.ptp(x) // points) if whole else np.linspace(*ends, points)
    logs = _log_heights(part, x)
    heights = np.ones(len(x)) if logs is None else np.exp(logs)
    return x, heights / (heights.sum() * (x[1] - x[0]))


def _log_heights(part: AtState, x: Floats) -> Floats | None:
    """The log density less its greatest finite value, if it has one."""
    logs = part.log_density(x[:, None])[:, 0]
    is_finite = np.isfinite(logs)
    return np.where(is_finite, logs - logs[is_finite].max(), -np.inf) if is_finite.any() else None


def coordinates(graph: Graph, names: Sequence[str]) -> Callable[[Floats], Floats]:
    """The function from states to the values of these quantities, with a column for each."""
    return compiled(graph, Vector.joined([_quantity(graph, name) for name in names]))


def _quantity(graph: Graph, words: str) -> Vector:
    if not isinstance(words, str) or (expr := formula_of(graph, words)).shape:
        examples = "'mu', 'rate[2]' or 'log(tau)'"
        raise FullcondError(f"An axis shows one number, such as {examples}, and {words!r} is not one.")
    return graph.lowering.scalar(expr, ONE_ROW)


def joint_density(
    layout: Layout, states: Floats, names: Sequence[str], reference: Floats
) -> tuple[Floats, Floats, Floats] | None:
    """A grid round the states, and two quantities' log density on it, given the rest as they are in `reference`.

    There is none unless each is a function of one continuous unknown.
    """
    graph = layout.graph
    across, up = (_only_slot(layout, name) for name in names)
    if across is None or up is None or across == up:
        return None
    u, v = np.meshgrid(_around(states[:, across], layout, across), _around(states[:, up], layout, up))
    grid = np.tile(reference, (60, 60, 1))
    grid[..., across], grid[..., up] = u, v
    joint = compiled(graph, graph.log_density(graph.posterior_factors))
    flat = grid.reshape(-1, layout.size)
    x, y = coordinates(graph, names)(flat).T.reshape(2, 60, 60)
    with np.errstate(all="ignore"):  # the density is that of what the axes show, so a change of scale has its Jacobian
        stretch = np.gradient(x, axis=1) / np.gradient(u, axis=1) * np.gradient(y, axis=0) / np.gradient(v, axis=0)
        logs = np.ma.masked_invalid(joint(flat).reshape(60, 60) - np.log(np.abs(stretch)))
    return (x, y, logs - logs.max()) if logs.count() > 3 and np.isfinite([x, y]).all() else None


def _only_slot(layout: Layout, words: str) -> int | None:
    """The place in the state of the one continuous unknown that a quantity is a function of."""
    graph = layout.graph
    found = []
    for ref, rows in graph.dependence.references([formula_of(graph, words)], ONE_ROW):
        variable, elements = graph.variables[ref.head.name], graph.dependence.elements(ref, rows)[1]
        for owner, where in variable.owners(elements):
            if isinstance(owner, Factor) and owner.role is Role.LATENT and not owner.distribution.support.whole:
                if owner.distribution.support.dimension(owner.event) < owner.elements[0].size:
                    return None  # an element of a simplex or of a symmetric matrix cannot move alone
                found += list(layout.slices[owner].start + variable.slot[elements[where]])
    return int(found[0]) if len(found) == 1 else None


def _around(values: Floats, layout: Layout, slot: int) -> Floats:
    """A grid that covers the values with a margin. Above a bound it is even on the log scale."""
    lower, upper = layout.graph.inputs[owner_of(layout, slot)].bounds
    is_logged = np.isfinite(lower) and not np.isfinite(upper)
    scaled = np.log(np.maximum(values - lower, 1e-300)) if is_logged else values
    margin = 0.25 * np.ptp(scaled) or 0.5
    if is_logged:
        return np.asarray(lower + np.exp(np.linspace(scaled.min() - margin, scaled.max() + min(margin, 0.3), 60)))
    return np.linspace(max(scaled.min() - margin, lower), min(scaled.max() + margin, upper), 62)[1:-1]
