"""Refusing a graph with a cycle. Elements count, not names: x[t] may depend on x[t - 1], but not on itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fullcond.errors import ModelError
from fullcond.graph.dependence import Dependence
from fullcond.graph.edges import Pairs, strong_components
from fullcond.graph.relations import Definition, Relation

_LONGEST_SHOWN = 8


def cycle_in(group: Sequence[Relation], dependence: Dependence) -> ModelError | None:
    """The error for a node of these relations that is its own ancestor, if any is.

    A definition that the data alone fix, as `n <- sum(y[])` for `dmulti`, counts as data and breaks a cycle.
    """
    group = [relation for relation in group if not _is_data(relation, dependence)]
    starts, edges = dependence.edges(group)
    reads_forwards = (edges[1] >= edges[0]).any()
    if reads_forwards and (cycle := _first_cycle(int(starts[-1]), edges)):
        owners = np.searchsorted(starts, cycle[:_LONGEST_SHOWN], side="right") - 1
        names = [f"`{group[k].node_name(row - starts[k])}`" for k, row in zip(owners, cycle, strict=False)]
        if len(cycle) > _LONGEST_SHOWN:
            names.append("...")
        onwards = ", which depends on ".join([*names[1:], names[0]])
        return ModelError(
            f"There is a cycle: {names[0]} depends on {onwards}. A model gives each node given its parents, not given "
            "its children, and no node can be its own ancestor.",
            group[owners[0]].place,
        )
    return None


def _is_data(relation: Relation, dependence: Dependence) -> bool:
    if not isinstance(relation, Definition) or dependence.recursion_of(relation):
        return False
    return dependence.fixed(relation.formula, relation.rows) is not None


def _first_cycle(size: int, reads: Pairs) -> list[int]:
    circle = strong_components(size, reads)
    on_one = circle[reads[0]] == circle[reads[1]]
    onwards = dict(zip(reads[0][on_one].tolist(), reads[1][on_one].tolist(), strict=True))
    visited: dict[int, int] = {}  # the step of the walk at which each row was reached
    row = min(onwards, default=-1)
    while row in onwards and row not in visited:
        visited[row] = len(visited)
        row = onwards[row]
    return list(visited)[visited.get(row, 0) :]
