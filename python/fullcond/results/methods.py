"""The methods of `Model` that draw it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fullcond.graph.graph import Graph

if TYPE_CHECKING:
    from fullcond.results.diagram import Diagram


class Drawing:
    _graph: Graph

    def graph(self, kind: str = "dag", *, blanket: str | None = None) -> Diagram:
        """The model as a picture, which a notebook shows and `.save("model.svg")` writes (or .png, .pdf, .dot).

        "dag" is the directed graph with its plates, and "specification" adds each node's distribution or formula.
        `blanket` names a node whose Markov blanket is highlighted: all that its full conditional depends on.
        """
        from fullcond.results.diagram import diagram

        return diagram(self._graph, kind, blanket)
