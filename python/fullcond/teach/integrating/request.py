"""From the names in `explain(node, integrate=...)` to the model's statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fullcond.conditionals.patterns import DeclinedError
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Role
from fullcond.teach.selection import Selection, select
from fullcond.teach.wording import quoted


@dataclass(frozen=True)
class Request:
    """Some nodes, whether they are meant together, and the nodes to integrate out."""

    nodes: tuple[str, ...]
    is_block: bool
    out: tuple[str, ...]
    title: str = ""  # what a verdict calls it, if not a conditional

    @staticmethod
    def of(node: str | Sequence[str] | None, integrate: str | Sequence[str]) -> Request:
        nodes = _names(node, "node")
        if not nodes:
            raise FullcondError("Name the node whose conditional is wanted, or a list of nodes for a block.")
        return Request(nodes, not isinstance(node, str), _names(integrate, "integrate"))

    def __str__(self) -> str:
        nodes = f"({', '.join(self.nodes)})" if len(self.nodes) > 1 else self.nodes[0]
        without = f", with {' and '.join(self.out)} integrated out" if self.out else ""
        return self.title or f"the {'joint ' * self.is_block}conditional of {nodes}{without}"

    @property
    def can_be_resized(self) -> bool:
        """Whether it means the same for data of another size, as it does unless it names an element."""
        return not any("[" in node for node in self.nodes)

    @property
    def asked(self) -> str | list[str]:
        return list(self.nodes) if self.is_block else self.nodes[0]

    def parts(self, graph: Graph) -> list[Selection]:
        parts = [part for name in self.nodes for part in _unknown(graph, name)]
        if both := [part.relation.variable.name for part in parts if part.relation in self.integrated(graph)]:
            raise FullcondError(f"`{both[0]}` cannot be both integrated out and asked about.")
        named = [(part.relation, member) for part in parts for member in part.members]
        if len(set(named)) < len(named):
            raise FullcondError(f"The block ({', '.join(self.nodes)}) names a node twice.")
        return parts

    def integrated(self, graph: Graph) -> list[Factor]:
        return whole_statements([part for name in self.out for part in _unknown(graph, name)], "integrated out")

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except DeclinedError as reason:
            raise FullcondError(f"{quoted(self.out)} cannot be integrated out in closed form: {reason}.") from None


def _names(given: object, argument: str) -> tuple[str, ...]:
    if given is None or isinstance(given, str):
        return () if given is None else (given,)
    if not isinstance(given, list | tuple):
        raise FullcondError(f"`{argument}` is a name or a list of names, such as ['mu', 'theta'], not {given!r}.")
    return tuple(given)


def _unknown(graph: Graph, name: str) -> list[Selection]:
    """The named nodes that have data below them. The others are always integrated out."""
    parts = select(graph, name)[1]
    if latent := [part for part in parts if part.relation in graph.with_role(Role.LATENT)]:
        return latent
    if any(part.relation in graph.inputs for part in parts):
        raise FullcondError(f"`{name}` has no data below it, so it is in no other node's conditional. Leave it out.")
    is_computed = any(isinstance(part.relation, Definition) for part in parts)
    raise FullcondError(f"`{name}` is {'computed from other nodes' if is_computed else 'data'}. Name an unknown.")


def whole_statements(parts: Sequence[Selection], done: str) -> list[Factor]:
    factors = list(dict.fromkeys(part.factor for part in parts))
    for factor in factors:
        members = np.concatenate([part.members for part in parts if part.relation is factor])
        if len(np.unique(members)) < factor.rows.size:
            name = factor.variable.name
            raise FullcondError(f"The nodes on line {factor.place.line} are {done} together. Write '{name}'.")
    return factors
