"""Where a column of text indexes a node, as in `mu[party[i]]`, its words name that node's elements."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fullcond.errors import FullcondError
from fullcond.expr.formula import Expr, Index, Ref, Symbol
from fullcond.expr.traversal import subformulas
from fullcond.graph.components import components
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Variable
from fullcond.indexing import Integers
from fullcond.results.findings import named

if TYPE_CHECKING:
    from fullcond.frontends.formula.design import Design

Axis: TypeAlias = tuple[Symbol, int]
_QUOTED = "\"[^\"]*\"|'[^']*'"


class Labels:
    """The words for each axis. Axes along one loop counter share them, so `b0[j] <- B[j,1]` passes them both ways."""

    def __init__(self, graph: Graph, design: Design | None = None) -> None:
        self._words: dict[Axis, tuple[str, ...]] = {}
        self._names = graph.variables.keys() - set(design.names if design else ())
        self.coefficients: dict[str, list[str]] = {}  # for the indices of a formula's sds and correlations
        if design is not None:  # a formula also names its coefficients
            self._words |= {(graph.variables[term.node], 0): tuple(term.names) for term in design.fixed}
            self._words |= {(graph.variables[term.node], 1): tuple(term.names) for term in design.varying}
            for term, kind in product(design.varying, ("sd", "cor", "Sigma", "Tau")):
                self.coefficients[kind + term.node.removeprefix("u")] = term.names
        if not any(variable.labels for variable in graph.variables.values()):
            return
        joined: dict[Axis | Index, list[Axis | Index]] = defaultdict(list)
        found: dict[Axis | Index, set[tuple[str, ...]]] = defaultdict(set)
        for ref in references(expr for relation in graph.relations for expr in (relation.target, *relation.formulas)):
            for number, index in enumerate(ref.parts):
                axis = (ref.head, number)
                if isinstance(index, Index):
                    joined[axis].append(index)
                    joined[index].append(axis)
                elif isinstance(index, Ref) and isinstance(index.head, Variable) and index.head.labels:
                    found[axis].add(index.head.labels)
        for group in components(list(found), joined.__getitem__):
            if len(candidates := {words for member in group for words in found[member]}) == 1:
                self._words |= dict.fromkeys((member for member in group if isinstance(member, tuple)), *candidates)

    def along(self, variable: Variable, axis: int) -> list[str]:
        """A word for each index, or none at all. Groups that the data never mention get an empty one."""
        words = list(self._words.get((variable, axis), ()))[: variable.shape[axis]]
        return words and words + [""] * (variable.shape[axis] - len(words))

    def numbered(self, variable: Variable, indices: str) -> str:
        """Indices such as `'308', Days` with each label replaced by its number."""
        slots = re.findall(rf"((?:{_QUOTED}|\([^()]*\)|[^,])*),", f"{indices},")
        for axis, slot in enumerate(slots[: len(variable.shape)]):
            words, label = self.coefficients.get(variable.name) or self.along(variable, axis), slot.strip()
            if is_quoted := re.fullmatch(_QUOTED, label):
                label = label[1:-1]
            is_bugs = re.fullmatch(r"[\d\s:.]*", label) or label in self._names
            if label in words and (is_quoted or not is_bugs):
                slots[axis] = str(words.index(label) + 1)
            elif is_quoted:
                known = f"It has {named(words)}." if words else "It has none there: give a number."
                raise FullcondError(f"`{variable.name}` has no label `{label}` for index {axis + 1}. {known}")
        return ",".join(slots)

    def of(self, variable: Variable, elements: Integers) -> list[str]:
        """The label of each of these elements: its words along the axes, joined by commas."""
        columns = [
            np.array(words, object)[np.unravel_index(elements, variable.shape)[axis]]
            for axis in range(len(variable.shape))
            if (words := self.along(variable, axis))
        ]
        return [", ".join(filter(None, row)) for row in zip(*columns, strict=True)] or [""] * len(elements)


def references(formulas: Iterable[Expr]) -> Iterator[Ref]:
    """Each reference to one of the model's variables, as written."""
    return (expr for expr in subformulas(formulas) if isinstance(expr, Ref) and isinstance(expr.head, Variable))


def with_labels_numbered(graph: Graph, text: str) -> str:
    """A name or an expression, with the labels among its indices replaced by numbers: `theta[A]` is `theta[1]`."""
    if not isinstance(text, str) or not re.search(r"\[[\d\s,:]*[^\d\s,:\]]", text):
        return text
    labels = Labels(graph, graph.data.design)

    def numbered(found: re.Match[str]) -> str:
        variable = graph.variables.get(found[1])
        return f"{found[1]}[{labels.numbered(variable, found[2])}]" if variable else found[0]

    return re.sub(rf"""(?<![\w.])([\w.]+)\[((?:{_QUOTED}|[^\[\]"'])*)\]""", numbered, text)
