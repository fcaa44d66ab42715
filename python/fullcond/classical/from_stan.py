"""From a Stan program and its data to a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fullcond.data import Data, read_data
from fullcond.errors import ModelError
from fullcond.graph.graph import Graph
from fullcond.language.bugs import MAX_CHARACTERS
from fullcond.language.stan.program import Program
from fullcond.language.stan.variables import Variable

if TYPE_CHECKING:
    from fullcond.classical.methods import Classical

_Model = TypeVar("_Model", bound="Classical")
_REPORTED = ("parameters", "transformed parameters", "generated quantities")


def stan_model(kind: type[_Model], code: str, data: Data) -> _Model:
    if len(code) > MAX_CHARACTERS:
        raise ModelError(f"The text is longer than the limit of {MAX_CHARACTERS:,} characters. Use loops and data.")
    program = Program(code, data, lambda text, arrays: kind(text, arrays).simulate(seed=0))

    def built() -> _Model:
        return kind(program.out.text(program.out.lines), read_data(program.data))

    model = built()
    outer = [variable for variable in program.variables.values() if variable.name in model._graph.variables]
    if confined := [v for v in outer if v.block == "transformed parameters" and _may_stray(model._graph, v)]:
        for variable in confined:
            program.confine(variable)
        model = built()
    model.shown = tuple(variable.name for variable in outer if variable.block in _REPORTED and variable.lines)
    return model


def _may_stray(graph: Graph, variable: Variable) -> bool:
    """Most such bounds, as on `sigma = sqrt(variance)`, hold anyway, and imposing them would only hide conjugacy."""
    node = graph.variables[variable.name]
    extremes = graph.lowering.elements(node, np.arange(node.size)).range
    return any(
        bound and (bound.known is None or np.any(sign * extreme < sign * bound.known))
        for bound, extreme, sign in zip((variable.lower, variable.upper), extremes, (1, -1), strict=True)
    )
