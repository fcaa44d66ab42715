"""The values that a variable has after an assignment, a branch and a loop, each in terms of the one before.

BUGS defines each element once. So every assignment stores what it computes under a new name, and a variable's value is
a rule for finding each element's latest version. A loop stores what each pass leaves, and a pass that reads what an
earlier one left makes a recursion, which the engines run as a scan.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from fullcond.errors import ModelError
from fullcond.frontends.stan.matrices import concatenated, sorted_by
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import Comparison, impose
from fullcond.frontends.stan.texts import (
    all_of,
    chosen,
    compared,
    element_of,
    fill,
    linear,
    names_in,
    renamed,
    simplified,
)
from fullcond.frontends.stan.values import Loop, Range, Size, Value, filled_with, indices_of, stored, whole_number

MOST_CARRIED = 2_000_000  # numbers that a loop stores for one variable
_LONG_NUMBER, _LONG_ARRAY = 40, 2000  # characters


def version(out: Output, value: Value, name: str) -> Value:
    """The value under a new name, unless it is a number or is stored already."""
    is_plain = all(element_of(text) or re.fullmatch(r"-?[\d.]+", text) for text in out.texts(value))
    return value if is_plain else out.kept(value, name)


def shortened(out: Output, value: Value, name: str) -> Value:
    """The value, stored if the rule for finding it has grown long. Storing an array costs more, so that waits."""
    is_long = any(len(text) > (_LONG_ARRAY if value.sizes else _LONG_NUMBER) for text in out.texts(value))
    return out.kept(value, name) if is_long else value


def replaced(out: Output, old: Value, subscripts: Sequence[Value | Range], part: Value) -> Value:
    """The value after `old[subscripts] = part`."""
    for subscript, size in zip(subscripts, old.sizes, strict=False):
        _require_in_range(out, subscript, size)
    writers = {
        axis: _last_mentions(out, subscript, old.sizes[axis])
        for axis, subscript in enumerate(subscripts)
        if isinstance(subscript, Value) and subscript.sizes
    }

    def at(indices: Sequence[str]) -> str:
        tests, within = [], []
        for axis, (index, subscript) in enumerate(zip(indices, subscripts, strict=False)):
            if isinstance(subscript, Range):
                first, last = subscript.first or Size.of(1), subscript.last or old.sizes[axis]
                tests.append(_is_between(index, first.text, last.text, old.sizes[axis]))
                within.append(Loop("", first, last).position_of(index))
            elif axis in writers:
                within.append(writers[axis].at([index]))
                tests.append(compared("1", "<=", within[-1]))
            else:
                tests.append(compared(index, "==", subscript.text))
        within += indices[len(subscripts) :]
        return chosen(all_of(*tests), lambda: part.at(within), lambda: old.at(indices))

    return Value(old.kind, old.sizes, at)


def _require_in_range(out: Output, subscript: Value | Range, size: Size) -> None:
    """Stan stops at an index that is out of range, where a rule for finding elements would just never match it."""
    indices = indices_of(subscript, size)
    if any(loop.counter in out.texts(indices) and (loop.first.number, loop.last) == (1, size) for loop in out.loops):
        return
    for relation, end in ((">=", Size.of(1)), ("<=", size)):
        reason = f"an index on the left must be from 1 to {size.number or size.text}"
        impose(out, Comparison(indices, relation, whole_number(end)), reason, indices)


def _last_mentions(out: Output, indices: Value, size: Size) -> Value:
    """For each number up to the size, its last position in an array of indices, or 0.

    The indices and the numbers are sorted together, so that each number comes just after its mentions.
    """
    count = indices.sizes[0]
    if count.number == 0:
        return filled_with("0", "int", (size,))
    template = "{:+} - 1 + {:*} / ({:+} + 1)"
    mentions = Value("real", (count,), lambda k: fill(template, indices.at(k), k[0], count.text))
    order = sorted_by("order", out, concatenated(out, mentions, Value("real", (size,), lambda k: k[0])))
    ranks = sorted_by("order", out, order)

    def last(k: Sequence[str]) -> str:
        rank = ranks.at([fill("{:+} + {:+}", count.text, k[0])])
        return fill("ifelse({0} <= {1:+}, {0}, 0)", order.at([f"max({rank} - 1, 1)"]), count.text)

    return out.kept(Value("int", (size,), last), "last")


def _is_between(index: str, first: str, last: str, size: Size) -> str:
    """The test that an index is in a range, given that it is from 1 to the size."""
    from_first = "1" if compared(first, "<=", "1") == "1" else compared(first, "<=", index)
    return all_of(from_first, "1" if compared(size.text, "<=", last) == "1" else compared(index, "<=", last))


def selected(test: str, yes: Value, no: Value) -> Value:
    """The value after a branch."""
    kind = no.kind if yes.kind == "int" else yes.kind
    return Value(kind, yes.sizes, lambda indices: chosen(test, lambda: yes.at(indices), lambda: no.at(indices)))


@dataclass
class Carried:
    """A variable that a loop assigns. This is made inside the loop.

    `indices` has, for each of the variable's dimensions, the one index that a pass assigns, or a blank for any. If one
    moves with the counter, as in `x[i + 1]`, each element belongs to one pass. Otherwise each pass takes over from the
    one before; or, if the passes only add to the variable, each starts from 0 and their results are summed.
    """

    out: Output
    name: str
    before: Value
    indices: list[str]
    only_adds: bool

    def __post_init__(self) -> None:
        *around, self.loop = self.out.loops
        self.outer = [loop.position for loop in around if not loop.is_guard]
        self.free = tuple(size for size, index in zip(self.before.sizes, self.indices, strict=True) if not index)
        self.moving = next((k for k, index in enumerate(self.indices) if self.loop.counter in names_in(index)), None)
        self.is_sum = self.only_adds and self.moving is None
        counts = [*(loop.passes for loop in self.out.loops), *(size.number for size in self.free)]
        if math.prod(filter(None, counts)) > MOST_CARRIED and self.moving is None and (self.free or not self.is_sum):
            raise ModelError(
                f"This loop makes a new `{self.name.partition('.')[0]}` in each pass, and together they pass the limit "
                f"of {MOST_CARRIED:,} numbers. Index it by the loop's counter, or declare it inside the loop."
            )

    def at_start(self) -> Value:
        """The value as a pass begins."""
        if self.is_sum:
            return filled_with("0", self.before.kind, self.before.sizes)
        start = self._after(simplified(f"{self.loop.counter} - 1"))
        return start if start.sizes else shortened(self.out, start, self.name)

    def finish(self, end: Value) -> Value:
        """Store what a pass leaves, given the value at its end. Return the value after the loop."""

        def left_by_pass(free: Sequence[str]) -> str:
            rest = iter(free)
            indices = [index or next(rest) for index in self.indices]
            return chosen(self._is_in_range(), lambda: end.at(indices), lambda: "0")

        left = self.out.where_run(Value(end.kind, self.free, left_by_pass))
        self.out.assign(self.out.array(self.name, end.kind, self.free), left)
        after = self._after(self.loop.last.text)
        if not self.is_sum or end.sizes:
            return after
        terms = (replace(term, loops=(self.loop, *term.loops)) for term in end.addends)
        return replace(after, terms=(*self.before.addends, *terms))

    def _is_in_range(self) -> str:
        """The test that a pass has its elements. One that skips the assignment, as for `x[N + 1]`, may not."""
        tests, loop = [], self.loop
        for own, size in zip(self.indices, self.before.sizes, strict=True):
            if loop.counter in names_in(own):
                ends = [_substituted(own, loop.counter, end.text) for end in (loop.first, loop.last)]
                first, last = ends[:: linear(own)[loop.counter]]
                tests += [] if compared("1", "<=", first) == "1" else [compared("1", "<=", own)]
                tests += [] if compared(last, "<=", size.text) == "1" else [compared(own, "<=", size.text)]
        return all_of(*tests)

    def _after(self, latest: str) -> Value:
        """The value once the pass in which the counter is `latest` has been run."""
        loop = self.loop

        def at(indices: Sequence[str]) -> str:
            writer, tests = self._writer(indices, latest)
            for axis, own in enumerate(self.indices):
                if own and axis != self.moving:
                    tests.append(compared(indices[axis], "==", _substituted(own, loop.counter, writer)))
            position, previous = loop.position_of(writer), partial(self.before.at, indices)
            slots = [
                *self.outer,
                fill("1:{:^}" if loop.passes else "1:max({}, 0)", position) if self.is_sum else position,
            ]
            slots += [index for index, own in zip(indices, self.indices, strict=True) if not own]
            left = stored(self.name, "real", (), slots).text
            if self.is_sum:
                left = fill("{:+} + sum({})", previous(), left).removeprefix("0 + ")
            return chosen(all_of(*tests), lambda: left, previous)

        return Value(self.before.kind, self.before.sizes, at)

    def _writer(self, indices: Sequence[str], latest: str) -> tuple[str, list[str]]:
        """The counter of the last pass, up to the latest, that assigns an element, and the tests that there is one."""
        loop = self.loop
        if self.moving is None:
            is_sure = latest == loop.last.text and loop.passes
            return latest, [] if is_sure else [compared(loop.first.text, "<=", latest)]
        own, index, size = self.indices[self.moving], indices[self.moving], self.before.sizes[self.moving]
        offset, ends = _substituted(own, loop.counter, "0"), (loop.first.text, latest)
        step = linear(own)[loop.counter]
        first, last = [_substituted(own, loop.counter, end) for end in ends][::step]
        writer = simplified(fill("{0:+} - {1:*}" if step == 1 else "{1:+} - {0:*}", index, offset))
        return writer, [_is_between(index, first, last, size)]


def is_regular(index: str, counter: str) -> bool:
    """Whether the index stays still as the counter runs, or moves by 1 in each pass."""
    moving = {term: multiple for term, multiple in linear(index).items() if counter in names_in(term)}
    return moving in ({}, {counter: 1}, {counter: -1})


def _substituted(index: str, counter: str, value: str) -> str:
    return simplified(renamed(index, {counter: f"({value})"}))
