"""Which names a model's statements read, across its `data` block and its `model` block."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from fullcond.frontends import syntax
from fullcond.graph.build.declare import Written, statements_in
from fullcond.graph.components import reachable


def names_in(*terms: syntax.Term | None) -> set[str]:
    return {term.name for term in syntax.terms_in(*terms) if isinstance(term, syntax.Name)}


def names_beyond_sizes(term: syntax.Term | None) -> set[str]:
    """As `names_in`, but for a name of which only the size is read, as in `length(y)`."""
    if isinstance(term, syntax.Call):
        arguments = () if term.function in ("length", "dim") else term.arguments
        return {name for argument in arguments for name in names_beyond_sizes(argument)}
    return names_in(term)


def all_statements(source: syntax.Source) -> Iterator[Written]:
    return statements_in((*source.data, *source.model))


def all_terms(source: syntax.Source) -> Iterator[syntax.Term]:
    """Every term of a model's text: in its declarations, its statements and the ranges of its loops."""
    yield from syntax.terms_in(*source.declarations)
    for written in all_statements(source):
        ranges = (loop.values for loop in written.loops)
        yield from syntax.terms_in(*syntax.sides_of(written.statement), *ranges)


def rewritten(
    block: Sequence[syntax.Statement],
    rewrite: Callable[[Written], syntax.Statement | None],
    loops: tuple[syntax.Loop, ...] = (),
) -> tuple[syntax.Statement, ...]:
    """The block with each statement replaced by what `rewrite` gives, or left out if it gives None."""
    statements = (
        replace(statement, body=rewritten(statement.body, rewrite, (*loops, statement)))
        if isinstance(statement, syntax.Loop)
        else rewrite(Written(statement, loops))
        for statement in block
    )
    return tuple(statement for statement in statements if statement is not None)


class Reads:
    """For each name, the names that its `<-` statements read, and those that its distributions read.

    The bounds of a `censored` node are part of what was observed, and not of its distribution. Unless `with_sizes`
    is set, `length(y)` does not count as reading `y`.
    """

    def __init__(self, source: syntax.Source, censored: Collection[str] = (), *, with_sizes: bool = True) -> None:
        self.computed_from: dict[str, set[str]] = defaultdict(set)
        self.drawn_given: dict[str, set[str]] = defaultdict(set)
        for block in (source.data, source.model):
            for written in statements_in(block):
                statement, name = written.statement, written.statement.target.name
                is_drawn = isinstance(statement, syntax.Stochastic) and block is source.model
                _, right, *bounds = syntax.sides_of(statement)
                terms = [right, *(statement.target.indices or ()), *(loop.values for loop in written.loops)]
                if name not in censored:
                    terms += bounds
                read = names_in(*terms) if with_sizes else set[str]().union(*map(names_beyond_sizes, terms))
                (self.drawn_given if is_drawn else self.computed_from)[name] |= read - written.counters

    def sources(self, names: Iterable[str], stop: Collection[str] = ()) -> set[str]:
        """These names, and all that they are computed from. The search does not go past a name in `stop`."""
        return reachable(names, lambda name: () if name in stop else self.computed_from[name])

    def ancestors(self, names: Iterable[str], stop: Collection[str] = ()) -> set[str]:
        """These names, and all that they depend on, through `<-` and through `~`, but not past a name in `stop`."""
        return reachable(names, lambda name: () if name in stop else self.computed_from[name] | self.drawn_given[name])

    def parents(self, names: Iterable[str]) -> set[str]:
        """What the distributions of these names read directly."""
        return {parent for name in names for parent in self.drawn_given[name]}
