"""The BUGS text as it is being written: statements, the loops around them, and the arrays made along the way."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count, product

import numpy as np

from fullcond.errors import ModelError, Place
from fullcond.frontends.stan.texts import all_of, element_of, fill, names_in, renamed, split
from fullcond.frontends.stan.values import Loop, Size, Value, stored
from fullcond.frontends.translation import Translation
from fullcond.indexing import Floats, Integers

MOST_LINES = 10_000


@dataclass(eq=False)
class Line:
    """One BUGS statement, with the loops around it."""

    loops: tuple[Loop, ...]
    left: str
    arrow: str
    right: str
    place: Place | None
    is_data: bool  # it belongs in the `data` block

    @property
    def name(self) -> str:
        return self.left.partition("[")[0]

    @property
    def indices(self) -> list[str]:
        return (element_of(self.left) or ("", []))[1]

    @property
    def reads(self) -> set[str]:
        return names_in(" ".join([self.right, self.left.partition("[")[2], *map(str, self.loops)]))

    def rename(self, names: Mapping[str, str]) -> None:
        """Make its right side and its loops read other arrays."""
        self.right, self.loops = renamed(self.right, names), tuple(loop.renamed(names) for loop in self.loops)


@dataclass(frozen=True)
class Claim:
    """A comparison that is to be proved for every pass of the loops in which the condition is true."""

    loops: tuple[Loop, ...]
    condition: str
    relation: str
    left: str
    right: str
    reason: str  # why it must hold, for an error; blank if it need not
    place: Place | None


@dataclass
class Hindsight:
    """What earlier translations of a program found out. Statements are known by their positions in its text."""

    doubtful: set[int] = field(default_factory=set)  # the numbers of the claims that were not proved
    reassigned: set[int] = field(default_factory=set)  # the declarations with an element that is assigned again
    passes: dict[int, int] = field(default_factory=dict)  # how many to allow each `while`
    cycles: int = 0  # how many translations had a cycle


class Restart(Exception):
    """The translation must begin again, with what has been added to its hindsight."""


@dataclass
class Output:
    """The statements written so far, and the context in which the next is written."""

    taken: set[str]  # the names that the Stan program uses
    compute: Callable[[str, Mapping[str, Floats]], dict[str, Floats]]  # the nodes of BUGS text, given further data
    hindsight: Hindsight
    claims: dict[int, Claim] = field(default_factory=dict)  # that need a proof
    claim_numbers: Iterator[int] = field(default_factory=count)
    lines: list[Line] = field(default_factory=list)
    declarations: dict[str, tuple[str, Place | None]] = field(default_factory=dict)  # of sizes, by name
    loops: tuple[Loop, ...] = ()  # around the statement that is being translated
    conditions: tuple[str, ...] = ()  # under which Stan runs it, apart from the guards among the loops
    place: Place | None = None
    is_data: bool = False
    is_generated: bool = False  # in generated quantities
    random: set[str] = field(default_factory=set)  # the names that depend on parameters
    positive: set[str] = field(default_factory=set)  # the parameters whose declarations keep them above 0
    unfinished: set[str] = field(default_factory=set)  # those that depend on what an open loop has yet to write
    computed_data: dict[str, Floats] = field(default_factory=dict)  # transformed data, once their block has ended
    computed_versions: dict[str, Floats] = field(default_factory=dict)  # all that was computed on the way to them
    factorised: dict[str, Value] = field(default_factory=dict)  # matrices, by the text of their Cholesky factors
    stems: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def inside(self, loops: tuple[Loop, ...], conditions: tuple[str, ...] | None = None) -> Iterator[None]:
        """Write inside these loops, in place of the present ones."""
        around = self.loops, self.conditions
        self.loops, self.conditions = loops, self.conditions if conditions is None else conditions
        yield
        self.loops, self.conditions = around

    @contextmanager
    def provided(self, test: str) -> Iterator[None]:
        """Write what Stan runs only if the test gives 1. If the data decide that, it is written for those rows only."""
        loops, conditions = self.loops, self.conditions
        if not conditions and self.is_settled(test):
            loops += (Loop(self.fresh("when"), Size.of(1), Size(test, None), is_guard=True),)
        else:
            conditions += (test,)
        with self.inside(loops, conditions):
            yield

    def is_random(self, *texts: str) -> bool:
        return any(names_in(text) & self.random for text in texts)

    def is_settled(self, text: str) -> bool:
        """Whether the data and the finished arrays fix it."""
        return not self.is_random(text) and not names_in(text) & self.unfinished

    def fresh(self, stem: str) -> str:
        """An unused name. It has a dot in it, which no Stan name has."""
        stem = stem.partition(".")[0]
        self.stems[stem] += 1
        return f"{stem}.{self.stems[stem]}"

    def each(self, sizes: Sequence[Size], one_by_one: bool = False) -> Iterator[tuple[tuple[Loop, ...], list[str]]]:
        """The loops and indices that reach every element."""
        if one_by_one and all(size.text.isdigit() for size in sizes):
            for indices in product(*(range(1, int(size.text) + 1) for size in sizes)):
                yield (), list(map(str, indices))
            return
        in_use = self.taken.union(loop.counter for loop in self.loops)
        spare = (f"i.0{k}" for k in range(1, len(sizes) + len(self.loops) + 1))
        counters = [name for name in (*"ijklmn", *spare) if name not in in_use]
        loops = tuple(Loop(counter, Size.of(1), size) for counter, size in zip(counters, sizes, strict=False))
        yield loops, counters[: len(sizes)]

    def texts(self, value: Value) -> list[str]:
        """The BUGS text of a typical element, or of each element if they are written one by one."""
        return [value.at(indices) for _, indices in self.each(value.sizes, value.is_listed)]

    def write(self, loops: tuple[Loop, ...], left: str, arrow: str, right: str) -> Line:
        line = Line(self.loops + loops, left, arrow, right, self.place, self.is_data)
        if not self.is_data and (arrow == "~" or self.is_random(right)):
            self.random.add(line.name)
        if names_in(right) & self.unfinished:
            self.unfinished.add(line.name)
        if len(self.lines) >= MOST_LINES:
            raise ModelError(f"Written out, the program passes the limit of {MOST_LINES:,} statements. Use loops.")
        self.lines.append(line)
        return line

    def observe(self, loops: tuple[Loop, ...], stem: str, value: str, distribution: str) -> None:
        """Write a new observed node with this value and distribution, inside the given loops only."""
        with self.inside(loops):
            node = self.temporary(stem, "real", ()).text
        self.lines.append(Line(loops, node, "<-", value, self.place, is_data=True))
        self.lines.append(Line(loops, node, "~", distribution, self.place, is_data=False))

    def assign(self, target: Value, value: Value) -> list[Line]:
        if not self.loops and target.slices == 2 and (square := self.square_of(value)):
            self.factorised[self.whole(target)] = square
        elements = self.each(value.sizes, value.is_listed)
        return [self.write(loops, target.at(indices), "<-", value.at(indices)) for loops, indices in elements]

    def square_of(self, factor: Value) -> Value | None:
        """The matrix of which this is the Cholesky factor, if it was made from one."""
        return self.factorised.get(self.whole(factor)) if factor.slices == len(factor.sizes) == 2 else None

    def array(self, name: str, kind: str, sizes: tuple[Size, ...]) -> Value:
        """An array with a value of these sizes for each pass of the loops."""
        return stored(name, kind, sizes, [loop.position for loop in self.loops if not loop.is_guard])

    def temporary(self, stem: str, kind: str, sizes: tuple[Size, ...]) -> Value:
        return self.array(self.fresh(stem), kind, sizes)

    def where_run(self, value: Value) -> Value:
        """The value, or 0 where Stan would not compute it, since there its indices may be out of range."""
        is_fixed_int = value.kind == "int" and not self.is_random(
            *self.texts(value)
        )  # it may be a size, so stays fixed
        test = all_of(*(each for each in self.conditions if not (is_fixed_int and self.is_random(each))))
        return value if test == "1" else replace(value, at=lambda k: fill("ifelse({}, {}, 0)", test, value.at(k)))

    def kept(self, value: Value, stem: str = "part") -> Value:
        """Store the value in an array of its own, outside any loops that it does not depend on."""
        value = self.where_run(value)
        with self.inside(loops_needed(self.loops, *self.texts(value), *(size.text for size in value.sizes))):
            target = self.temporary(stem, value.kind, value.sizes)
            self.assign(target, value)
        return replace(target, known=value.known, is_definite=value.is_definite, terms=value.terms)

    def sliceable(self, value: Value, rank: int) -> Value:
        """The value, stored first if BUGS could not take slices of that rank from it."""
        return value if value.slices >= rank else self.kept(value)

    def whole(self, value: Value) -> str:
        """The text for the whole array, such as `x[, ]`."""
        return self.sliceable(value, len(value.sizes)).at([""] * len(value.sizes))

    def definitions_of(self, names: Iterable[str], given: Container[str] = ()) -> list[Line]:
        """The lines that compute these names, and all that they are computed from, back to those that are given."""
        by_name, found, waiting = defaultdict(list), set(), list(names)
        for line in self.lines:
            if (line.arrow == "<-" or line.is_data) and line.name not in given:
                by_name[line.name].append(line)
        while waiting:
            for line in by_name.pop(waiting.pop(), ()):
                found.add(line)
                waiting += line.reads
        return [line for line in self.lines if line in found]

    def is_drawn(self, text: str) -> bool:
        """Whether it rests on an `_rng` in transformed data, whose numbers are not known until the model is built."""
        return any(line.arrow == "~" for line in self.definitions_of(names_in(text)))

    def computed(self, further: Sequence[Line] = (), names: Iterable[str] = ()) -> dict[str, Floats]:
        """Evaluate some further lines and some names, all of which the data fix."""
        needed = self.definitions_of({*names}.union(*(line.reads for line in further)), self.computed_data)
        lines = [replace(line, is_data=False) for line in (*needed, *further)]
        return self.computed_data | (self.compute(self.text(lines), self.computed_data) if lines else {})

    def data_block(self) -> dict[str, Floats] | None:
        """The values that the text's `data` block gives. None unless transformed data have done some of the work."""
        lines = [line for line in self.lines if line.is_data]
        if not self.computed_data or any(line.arrow == "~" for line in lines):
            return None
        known = {name: values for name, values in self.computed_versions.items() if name not in self.declarations}
        known |= self.computed(names={line.name for line in lines} - known.keys())
        return {line.name: known[line.name] for line in lines if line.name in known}

    def numbers(self, value: Value) -> Floats | None:
        """Evaluate a value, if the data fix it outside any loop."""
        loops, indices = next(self.each(value.sizes))
        if self.loops or self.conditions or self.is_random(value.at(indices)) or self.is_drawn(value.at(indices)):
            return None
        copy = stored("asked.for", value.kind, value.sizes).at(indices)
        found = self.computed([Line(loops, copy, "<-", value.at(indices), self.place, is_data=False)])
        return found.get("asked.for")

    def always_holds(self, test: str) -> bool:
        """Whether the data alone show that the test is true in every pass of the loops."""
        text = " ".join([test, *map(str, self.loops)])
        if self.conditions or not self.is_settled(text) or self.is_drawn(text):
            return False
        line = Line(self.loops, self.array("asked.for", "int", ()).text, "<-", test, self.place, is_data=False)
        return not np.any(self.computed([line]).get("asked.for", np.ones(0)) == 0)

    def elements(self, lines: Sequence[Line]) -> list[Integers]:
        """The indices, from 0, of all the elements on the left of each line: a table with a row for each."""
        asked = []
        for k, line in enumerate(lines):
            loops, indices = line.loops, line.indices or ["1"]
            for axis, ends in enumerate(split(index, ":") for index in indices):
                if len(ends) == 2:
                    indices[axis] = f"range.{axis}"
                    loops += (Loop(indices[axis], Size(ends[0], None), Size(ends[1], None)),)
            passes = [loop.position for loop in loops if not loop.is_guard]
            for axis, index in enumerate(indices):
                left = stored(f"asked.{k}.{axis}", "int", (), passes).text
                asked.append(Line(loops, left, "<-", index, line.place, is_data=False))
        found, tables = self.computed(asked), []
        for k, line in enumerate(lines):
            columns = [np.ravel(found.get(f"asked.{k}.{axis}", ())) for axis in range(len(line.indices) or 1)]
            tables.append(np.stack(columns, axis=1)[~np.isnan(columns[0])].astype(np.int64) - 1)
        return tables

    def text(self, lines: Sequence[Line]) -> Translation:
        names = {line.name for line in lines}
        rows = [(f"var {sized};", place) for name, (sized, place) in self.declarations.items() if name in names]
        for heading, is_data in (("data", True), ("model", False)):
            if block := [line for line in lines if line.is_data == is_data]:
                rows += [(f"{heading} {{", None), *_nested(block), ("}", None)]
        return Translation.of(rows)


def loops_needed(loops: Sequence[Loop], *texts: str) -> tuple[Loop, ...]:
    """The guards, and the loops whose counters are in the texts, or in the ends of a loop that is needed."""
    needed = names_in(" ".join(texts)) | {loop.counter for loop in loops if loop.is_guard}
    for loop in reversed(loops):
        if loop.counter in needed:
            needed |= names_in(str(loop))
    return tuple(loop for loop in loops if loop.counter in needed)


def _nested(lines: Sequence[Line]) -> Iterator[tuple[str, Place | None]]:
    """Indented lines of text, in which neighbouring statements share the loops that they have in common."""
    current: list[Loop] = []
    for line in [*lines, None]:
        wanted = list(line.loops) if line else []
        while current != wanted[: len(current)]:
            current.pop()
            yield "  " * (len(current) + 1) + "}", None
        if line:
            for loop in wanted[len(current) :]:
                current.append(loop)
                yield "  " * len(current) + f"{loop} {{", line.place
            yield "  " * (len(current) + 1) + f"{line.left} {line.arrow} {line.right}", line.place
