"""What a name asks for: some elements of a node, the deviance, or the value of a BUGS expression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fullcond.arguments import Names, name_list
from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.graph.names import elements_of, formula_of
from fullcond.graph.relations import Variable
from fullcond.graph.rows import ONE_ROW
from fullcond.indexing import Floats, Integers
from fullcond.results.labels import Labels, with_labels_numbered
from fullcond.run.draws import Draws, is_defined, is_deviance

BLOCK = 16_000_000  # numbers computed at a time, where all of them might not fit


def block_width(draws: Draws) -> int:
    """How many elements fit in a block, with all of their draws."""
    return max(1, BLOCK // (draws.values.shape[0] * draws.values.shape[1]))


@dataclass(frozen=True, eq=False)
class Part:
    """Some elements of a node, of an expression or of the deviance, with the draws that give their values."""

    draws: Draws
    title: str  # as it was asked for
    variable: Variable  # for the deviance or an expression, a stand-in with its name and shape
    numbers: Integers  # of its elements in the variable, in the shape that was asked for
    computed: Vector | None = None  # an expression's elements

    @staticmethod
    def named(draws: Draws, name: str) -> Part:
        """The part for a text such as "theta[2:3]", "deviance" or "exp(mu)"."""
        graph, text = draws.graph, with_labels_numbered(draws.graph, name)
        if is_deviance(graph, name):
            return Part(draws, name, Variable(name, ()), np.array(0))
        if found := elements_of(graph, text):
            return Part(draws, name, found.variable, found.numbers)
        flat = graph.lowering.flat(formula_of(graph, text), ONE_ROW)
        shape = tuple(flat.extents[0].tolist())
        variable = Variable(f"({name})" if shape else name, shape)
        return Part(draws, name, variable, np.arange(variable.size).reshape(shape), flat.vector)

    @property
    def is_node(self) -> bool:
        return self.draws.graph.variables.get(self.variable.name) is self.variable

    @property
    def values(self) -> Floats:
        """Its draws, of shape (chain, draw, *numbers.shape)."""
        if self.is_node:
            return self.draws.elements(self.variable, self.numbers)
        values = self.draws.deviance if self.computed is None else self.draws.evaluate(self.vector)
        return values.reshape(*values.shape[:2], *self.numbers.shape)

    @property
    def columns(self) -> Integers:
        """The column of the draws that holds each element, or -1 if the element was not kept."""
        return self.draws.selection.columns(self.variable, self.numbers.ravel())

    @property
    def vector(self) -> Vector:
        if self.is_node:
            return self.draws.graph.lowering.elements(self.variable, self.numbers.ravel())
        if self.computed is None:
            raise FullcondError("This needs a node of the model or an expression, and the deviance is neither.")
        return self.computed.take(self.numbers.ravel())

    @property
    def names(self) -> list[str]:
        return [self.variable.element_name(number) for number in self.numbers.ravel().tolist()]

    def labels(self, labels: Labels) -> list[str]:
        return labels.of(self.variable, self.numbers.ravel())

    def take(self, positions: Integers | slice) -> Part:
        return replace(self, numbers=self.numbers.ravel()[positions])

    def listed(self) -> Part:
        """The same elements as a flat list, without those that the model leaves undefined."""
        return self.take(np.flatnonzero(is_defined(self.variable)[self.numbers.ravel()] | (not self.is_node)))

    def blocks(self) -> Iterator[Part]:
        step = block_width(self.draws)
        return (self.take(slice(start, start + step)) for start in range(0, self.numbers.size, step))


def parts_of(draws: Draws, names: Names) -> list[Part]:
    """A flat part for each name. With no names, all that was kept, in the order of its columns."""
    if names is not None:
        parts = [Part.named(draws, name).listed() for name in name_list("names", names)]
        if empty := [part.title for part in parts if not part.numbers.size]:
            raise FullcondError(f"The model does not define `{empty[0]}`.")
        return parts
    kept = [Part(draws, variable.name, variable, numbers) for variable, numbers in draws.selection.elements.items()]
    return [*kept, Part.named(draws, "deviance").listed()] if draws.selection.has_deviance else kept


def names_of(parts: Sequence[Part]) -> list[str]:
    return [name for part in parts for name in part.names]


def values_of(parts: Sequence[Part]) -> Floats:
    return np.concatenate([part.values for part in parts], axis=2)
