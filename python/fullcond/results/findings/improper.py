"""Flat priors that leave no posterior at all.

Under a flat prior the posterior of x is its likelihood, which has a finite integral only if it falls faster than 1 / x
in each tail. Chains can look healthy all the same (Hobert and Casella 1996), so the tails are probed directly: x is
moved far out, and then further. The unknowns below it follow, drawn from their priors with the same random numbers.
A level tail is thus found; a ridge, along which two nodes must move in step, is not, but no chains converge on one.
A prior of 1 / x is flat in log x, so there the likelihood must fall both at infinity and at 0.
"""

from __future__ import annotations

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.distributions import Reciprocal
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.forward import drawn, in_order
from fullcond.results.predictive.prior import descendants
from fullcond.run.engines import fastest_machine

_DISTANCES = np.array([1e250, 1e280, 1e305])  # the last may overflow; it is only for data that are as large
_SCALES = np.array([1e100, 1e125, 1e150])  # for a prior of 1 / x; the square of an sd must not overflow
_ROUNDING, _LARGEST_LOG = 1e-3, 1e10  # of a log density; in a larger one a fall could be lost
_MOST_PROGRAMS = 10
_MOST_PROBED, _PROBING_WORK = 200, 5_000_000  # nodes, and numbers computed for them all


def is_flat(factor: Factor) -> bool:
    """Whether the prior is flat, in the node or in its log."""
    return not factor.distribution.untruncated.is_proper


def _tails(graph: Graph, factor: Factor) -> list[Floats]:
    """Three points in each direction in which a flat prior has infinite mass."""
    lower, upper = graph.inputs[factor].bounds
    if isinstance(factor.distribution.untruncated, Reciprocal):
        tails = [(upper == np.inf, _SCALES), (lower == 0, 1 / _SCALES)]
    else:
        tails = [(upper == np.inf, _DISTANCES), (lower == -np.inf, -_DISTANCES)]
    return [points for is_open, points in tails if is_open]


def flat_factors(graph: Graph) -> list[Factor]:
    """The latent factors whose prior is flat over an unbounded range, and so improper."""
    return [f for f in graph.with_role(Role.LATENT) if is_flat(f) and _tails(graph, f)]


def unconfined(graph: Graph, state: Floats) -> list[str]:
    """The nodes with flat priors that the data let go to infinity, judged from one state of a chain."""
    groups: dict[tuple[Factor, ...], list[Factor]] = {}
    for factor in flat_factors(graph):
        below = descendants(graph, [factor])
        followers = tuple(f for f in graph.with_role(Role.LATENT) if f in below and f.distribution.can_draw)
        groups.setdefault(followers, []).append(factor)
    return [
        name
        for followers, factors in list(groups.items())[:_MOST_PROGRAMS]
        for name in _probed(graph, state, factors, followers)
    ]


def _probed(graph: Graph, state: Floats, factors: list[Factor], followers: tuple[Factor, ...]) -> list[str]:
    """The nodes of these factors whose likelihood has a level tail, with `followers` drawn from their priors."""
    after = in_order(graph, graph.lowering, followers, lambda lowering, factor: drawn(lowering, factor, "probe"))
    rest = [f for f in graph.posterior_factors if f not in followers]
    program = function(list(graph.inputs.values()), graph.log_density(rest, after if followers else None))
    machine, layout = fastest_machine(program), Layout(graph)
    state = state[: layout.size]
    slots = np.concatenate([np.arange(layout.size)[layout.slices[factor]] for factor in factors])
    nodes = [(factor, element) for factor in factors for element in factor.elements.ravel().tolist()]

    def is_level(slot: int, points: Floats) -> bool:
        states = np.tile(state, (len(points), 1))
        states[:, slot] = points
        masses = np.array([machine.evaluate(one[None]).item() for one in states]) + np.log(np.abs(points))
        near, far, last = masses.tolist()  # the logs of x times its density
        return abs(near) < _LARGEST_LOG and far > near - _ROUNDING and not -np.inf < last < far - _ROUNDING

    most = np.clip(_PROBING_WORK // program.arena.size, 4, _MOST_PROBED)
    furthest = np.argsort(-np.abs(state[slots]), kind="stable")[:most].tolist()  # those that have drifted come first
    found = [k for k in furthest if any(is_level(slots[k], points) for points in _tails(graph, nodes[k][0]))]
    return [factor.variable.element_name(element) for factor, element in (nodes[k] for k in sorted(found))]
