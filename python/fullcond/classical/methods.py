"""The methods of `Model` for formulas, Stan programs and likelihood fits."""

from __future__ import annotations

from fullcond.data import Data
from fullcond.graph.graph import Graph


class Classical:
    code: str
    data: Data
    _graph: Graph
