"""The result of sampling."""

from __future__ import annotations

from fullcond.dataflow.tables import Floats
from fullcond.engine.draws import Draws
from fullcond.engine.driver import Run
from fullcond.graph.names import elements_of, formula_of
from fullcond.graph.relations import Role
from fullcond.graph.rows import ONE_ROW


class Fit:
    def __init__(self, draws: Draws, run: Run) -> None:
        self._draws, self._run, self._graph = draws, run, draws.graph

    def __getitem__(self, name: str) -> Floats:
        """Draws of a node, an element or a BUGS expression, of shape (chain, draw, *its own shape)."""
        graph, draws = self._graph, self._draws
        if name == "deviance" and name not in graph.variables:
            return -2 * draws.evaluate(graph.log_density(graph.with_role(Role.OBSERVED)))[..., 0]
        if found := elements_of(graph, name):
            return draws.elements(found.variable, found.numbers)
        flat = graph.lowering.flat(formula_of(graph, name), ONE_ROW)
        return draws.evaluate(flat.vector).reshape(*draws.values.shape[:2], *flat.extents[0])
