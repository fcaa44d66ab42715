"""The methods of `Model` that draw it."""

from __future__ import annotations

from fullcond.graph.graph import Graph


class Drawing:
    _graph: Graph
