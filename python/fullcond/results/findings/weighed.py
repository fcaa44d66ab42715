"""Which nodes the search weighs. Its verdict on them takes the place of suspicions that rest on the draws alone."""

from __future__ import annotations

from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.plan.derivations import Derivations
from fullcond.plan.parts import Part, independent_parts
from fullcond.plan.underflow import WithAtom


def is_weighed(graph: Graph, factor: Factor) -> bool:
    """Whether the search moves these nodes. If it sums a switch out, it may miss a narrow peak on the plateau."""
    return _part_moving(graph, factor) is not None


def falls_towards_zero(graph: Graph, factor: Factor) -> bool:
    """Whether the marginal likelihood that the search weighs is known to vanish as these gamma nodes do."""
    if not (part := _part_moving(graph, factor)):
        return False
    has_atom = any(isinstance(own, WithAtom) and own.nodes.factor is factor for own in part.moved)
    integrated = {member for own in part.integrals for member in own.members}
    children = part.derivations.children(factor)
    return not has_atom and all(child.role is Role.OBSERVED or child in integrated for child in children)


def _part_moving(graph: Graph, factor: Factor) -> Part | None:
    parts = independent_parts(Derivations(graph))
    return next((part for part in parts if part and not part.is_conditional and factor in part.factors), None)
