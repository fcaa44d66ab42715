"""What a model's names are, and how its arrays are indexed: all that reading an answer needs to know of it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Name, Statement, Stochastic, Term, sides_of, terms_in
from fullcond.graph.build.declare import Written, statements_in
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Factor, Role
from fullcond.teach.evaluating import is_binary
from fullcond.teach.reading.building import EXTENT, call, inside, is_call, minus, name, names_in, structure_of, value_of
from fullcond.teach.selection import names_behind


def key_of(*parts: str) -> str:
    """What is common to the spellings of a name: `tau_0`, `tau.0` and `tau0` have one key."""
    return re.sub(r"[._]", "", "".join(parts))


class Vocabulary:
    """The names of a model and its data. `block` is the model as it was written."""

    def __init__(self, graph: Graph, block: Sequence[Statement]) -> None:
        self.graph, self.statements = graph, list(statements_in(block))
        self.shapes = {word: values.shape for word, values in graph.data.arrays.items()}
        self.shapes |= {word: variable.shape for word, variable in graph.variables.items()}
        self.counters = {counter for written in self.statements for counter in written.counters}
        self.proposed = ""  # the name of a proposed value, if there is one
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for word in self.shapes:
            self._by_key[key_of(word)].append(word)

    def with_proposed(self, word: str, proposed: str, spellings: Sequence[str]) -> Vocabulary:
        """The same with one more name, shaped like `word`, that has any of these spellings which are still free."""
        other = copy(self)
        other.proposed = proposed
        other.shapes = dict.fromkeys([proposed, *spellings], self.shapes[word]) | self.shapes
        other._by_key = {key_of(spelling): [proposed] for spelling in spellings} | self._by_key
        return other

    def named(self, *parts: str) -> str | None:
        """The name that has these parts, such as "tau" and "0"."""
        words = self._by_key.get(key_of(*parts), [])
        words = [word for word in words if word == "_".join(parts)] or words
        if len(words) > 1:
            raise FullcondError(f"`{'_'.join(parts)}` could be `{words[0]}` or `{words[1]}`. Which do you mean?")
        return words[0] if words else None

    def unknowns_in(self, term: Term) -> list[str]:
        """The unknowns that a term is computed from."""
        variables = (self.graph.variables[word] for word in names_in(term) if word in self.graph.variables)
        return [v.name for v in sources(variables) if any(relation in self.graph.inputs for relation in v.relations)]

    def factors(self, word: str) -> list[Factor]:
        return [factor for factor in self.graph.factors if factor.variable.name == word]

    def is_binary(self, word: str) -> bool:
        return all(is_binary(factor.distribution.support) for factor in self.factors(word))

    def has_totals(self, word: str) -> bool:
        """Whether books mean a total by `y_{i·}`: they do for observations and counts, and a row for other matrices."""
        factors = self.factors(word)
        return bool(factors) and all(
            f.distribution.support.whole or (word in self.observed and not f.event) for f in factors
        )

    def stochastic(self, word: str) -> list[Written]:
        return [w for w in self.statements if isinstance(w.statement, Stochastic) and w.statement.target.name == word]

    def own_counters(self, term: Term) -> set[str]:
        """The indices that an answer about this node may use without summing over them."""
        written = set(names_in(term))
        loops = (w.counters for w in self.statements if w.statement.target.name in written)
        return (written - self.shapes.keys()) | (set[str]().union(*loops) - self.graph.data.arrays.keys())

    def children(self, word: str) -> set[str]:
        return {f.variable.name for f in self.graph.factors if word in names_behind(*f.formulas)} - {word}

    @cached_property
    def observed(self) -> list[str]:
        return list(dict.fromkeys(factor.variable.name for factor in self.graph.with_role(Role.OBSERVED)))

    @cached_property
    def outside_loops(self) -> set[str]:
        """The data and constants that no statement inside a loop uses, unless the model has no loop."""
        inside = {word for w in self.statements if w.loops for word in names_in(*sides_of(w.statement))}
        known = {word for word, shape in self.shapes.items() if not shape and not self.unknowns_in(name(word))}
        known &= self.graph.variables.keys() | self.graph.data.arrays.keys()  # a proposed value is no constant
        return known - inside if inside else set()

    @cached_property
    def _indexing(self) -> list[tuple[str, int, Name]]:
        """Each place where a name stands as an index: the array, the axis and that name."""
        terms = terms_in(*(side for written in self.statements for side in sides_of(written.statement)))
        arrays = (term for term in terms if isinstance(term, Name))
        return [(a.name, k, slot) for a in arrays for k, slot in enumerate(a.indices or ()) if isinstance(slot, Name)]

    def axis_of(self, array: str, index: Term | None) -> int | None:
        """The one axis of an array at which the model writes this counter, if there is one."""
        counter = index.name.partition("#")[0] if isinstance(index, Name) else ""
        axes = {axis for word, axis, slot in self._indexing if word == array and slot.name == counter}
        return axes.pop() if len(axes) == 1 else None

    def grouping(self, index: Term, node: Iterable[str]) -> str:
        """The vector that says which group each observation is in, as g does in `theta[g[i]]`."""
        uses = [(array, slot.name) for array, _, slot in self._indexing if len(slot.indices or ()) == 1]
        by_counter = [use for use in uses if self.axis_of(use[0], index) is not None]
        for chosen in (uses, by_counter, [use for use in by_counter or uses if use[0] in node]):
            if len(labels := {label for _, label in chosen}) == 1:
                return labels.pop()
        raise FullcondError(
            "Which observations are in this group? Write a sum or a count with a test, such as g[i] = j."
        )

    def _probabilities(self, label: str) -> list[str]:
        """The arrays from which a categorical node takes its probabilities."""
        laws = (w.statement.distribution for w in self.stochastic(label) if isinstance(w.statement, Stochastic))
        return [p.name for law in laws if law.function == "dcat" and isinstance(p := law.arguments[0], Name)]

    def range_of(self, counter: str, body: Term) -> Term:
        """The values of a counter for which the body's indices are in range, or else the model's loop."""
        reaches = [
            (term.name, axis, offset)
            for term in inside(body)
            if isinstance(term, Name) and len(self.shapes.get(term.name, ())) == len(term.indices or ())
            for axis, slot in enumerate(term.indices or ())
            if (offset := _offset(slot, counter)) is not None
        ]
        tests = (term.arguments for term in inside(body) if is_call(term, "=="))
        compared = (sides for sides in tests if _offset(sides[1], counter) == 0)  # as in g[i] == j
        labels = {side.name for sides in compared for side in sides if isinstance(side, Name)}
        by_label = [(word, axis, 0) for word, axis, slot in self._indexing if slot.indices and slot.name in labels]
        reaches = reaches or by_label
        reaches = reaches or [(p, len(self.shapes[p]) - 1, 0) for label in labels for p in self._probabilities(label)]
        shown = counter.partition("#")[0]
        if not reaches:
            loops = [loop.values for w in self.statements for loop in w.loops if loop.counter.name == shown]
            if len({structure_of(values) for values in loops}) != 1:
                raise FullcondError(f"What does `{shown}` run over? Give its range, as in sum_{{{shown} = 1}}^n.")
            return loops[0]
        sizes = {self.shapes[word][axis]: word for word, axis, offset in reaches if not offset}
        if len(sizes) > 1:
            (a, one), (b, other), *_ = sizes.items()
            raise FullcondError(f"`{shown}` indexes both `{one}`, which has {a} values, and `{other}`, which has {b}.")
        word, axis, offset = min(reaches, key=lambda reach: self.shapes[reach[0]][reach[1]] - reach[2])
        return call(":", max(1 - reach[2] for reach in reaches), minus(call(EXTENT, name(word), axis), offset))


def _offset(slot: Term | None, counter: str) -> int | None:
    """k, if the index is the counter plus k."""
    if is_call(slot, "+") and (shift := value_of(slot.arguments[-1])) is not None:
        return int(shift) if len(slot.arguments) == 2 and _offset(slot.arguments[0], counter) == 0 else None
    return 0 if isinstance(slot, Name) and slot.name == counter and slot.indices is None else None
