"""A step that the user wrote in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fullcond.dataflow.structured import External
from fullcond.dataflow.tables import Floats
from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.graph.counting import for_user, integers
from fullcond.graph.graph import Graph
from fullcond.graph.names import elements_of
from fullcond.plan.forward import Forward
from fullcond.plan.step import Nodes, Step, Update
from fullcond.plan.textbook import Draw, Metropolis

UpdateFunction: TypeAlias = Callable[[Mapping[str, Floats], np.random.Generator], Any]


@dataclass(frozen=True, eq=False)
class OwnUpdate(Step):
    name: str
    chosen: Sequence[Nodes]
    function: UpdateFunction
    reason = "Nothing here checks that it leaves the posterior invariant; `fullcond.check_sampler` does."

    @property
    def nodes(self) -> Sequence[Nodes]:
        return self.chosen

    @property
    def method(self) -> str:
        return f"your function {getattr(self.function, '__name__', '')}".rstrip()

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        variables, named = list(graph.variables.values()), elements_of(graph, self.name)
        assert named is not None
        whole_names = integers(graph)
        ends = np.cumsum([variable.size for variable in variables])[:-1]
        updated = np.concatenate([nodes.factor.elements[nodes.members].ravel() for nodes in self.chosen])

        def run(everything: Floats, rng: np.random.Generator) -> Floats:
            parts = zip(variables, np.split(everything, ends), strict=True)
            arrays = {**graph.data.arrays, **{variable.name: part.reshape(variable.shape) for variable, part in parts}}
            state = {name: for_user(values, name in whole_names) for name, values in arrays.items()}
            whole = np.array(arrays[named.variable.name]).ravel()
            value = np.asarray(self.function(state, rng), float)
            if value.size != named.numbers.size or not np.isfinite(value).all():
                raise FullcondError(
                    f"The update of `{self.name}` must return {named.numbers.size} finite numbers, not {value}."
                )
            whole[named.numbers.ravel()] = value.ravel()
            return np.asarray(whole[updated])

        everything = Vector.joined(
            [graph.lowering.elements(variable, np.arange(variable.size)) for variable in variables]
        )
        yield Update(self.chosen, External(run, label, len(updated), everything).output)


def runs_in_numpy(step: Step) -> bool:
    return (
        step.move in ("metropolis", "slice")
        if isinstance(step, Metropolis)
        else isinstance(step, Draw | Forward | OwnUpdate)
    )
