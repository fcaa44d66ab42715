"""Which nodes the search weighs. Its verdict on them takes the place of suspicions that rest on the draws alone."""

from __future__ import annotations

from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.plan.derivations import Derivations
from fullcond.plan.parts import independent_parts


def is_weighed(graph: Graph, factor: Factor) -> bool:
    """Whether the search moves these nodes. If it sums a switch out, it may miss a narrow peak on the plateau."""
    parts = independent_parts(Derivations(graph))
    return any(part and not part.carried and factor in part.factors for part in parts)
