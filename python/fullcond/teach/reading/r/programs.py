"""What a sampler's code has and a formula has not: iteration indices, running totals and branches."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Loop
from fullcond.indexing import Floats
from fullcond.teach.reading.building import name
from fullcond.teach.reading.grammar import words_in
from fullcond.teach.reading.normalise import INDEX, Row, outside_brackets, relation_in
from fullcond.teach.reading.vocabulary import Vocabulary, key_of
from fullcond.teach.reading.workings import Working

_BRANCH = re.compile(r"(?:(?:else|repeat)\b *)?(?:(?:if|while) +\) *)?")  # in a text whose brackets are blanked out
_FIRST_INDEX = re.compile(rf"([A-Za-z][\w.]*){INDEX} ?([a-z]+) ?(?:([-+]) ?1 ?)?(?:\]|, ?([^],]*(?:,[^],]*)*)\])")


@dataclass(frozen=True)
class OpenBlock:
    """A loop, a branch or a function that is open. A loop has a `counter` and the text of its `values`."""

    position: int
    has_braces: bool
    counter: str = ""
    values: str = ""
    loop: Loop | None = None  # None too if the model does not know how long it is
    is_branch: bool = False

    def repeats(self, head: str) -> bool:
        """Whether this is a loop that sets the same left side each time round."""
        return bool(self.counter) and self.counter not in re.split(r"[\W_]", head)


def unless_stale(working: Working, drawn: set[str], remedy: str) -> Working:
    """A working line, with an error if it was computed from nodes that have been `drawn` since."""
    words = words_in(working.right) if working.right else set()
    if words & {"length", "nrow", "ncol"} or not (used := sorted(word for word in words if key_of(word) in drawn)):
        return working
    message = f"`{working.key}` is stale: the loop has drawn `{used[0]}` anew since it was computed. {remedy}"
    return replace(working, error=FullcondError(message, working.place))


def only_loads(values: Floats | None, right: str) -> bool:
    """Whether the right side of a statement only gives some data their own `values`, from a table or typed in."""
    if values is None:
        return False
    if re.fullmatch(r"[\w.]+\$[\w.]+|scan\(.*\)", right):
        return True
    try:
        typed = [float(each.replace("NA", "nan")) for each in right.removeprefix("c(").removesuffix(")").split(",")]
    except ValueError:
        return False
    return np.array_equal(typed, values.ravel(), equal_nan=True)


def without_branch(text: str) -> tuple[bool, str]:
    """Whether a statement starts with `if (...)`, `else` or the like, and what follows that."""
    found = _BRANCH.match(outside_brackets(text))
    end = len(found[0].rstrip()) if found else 0
    return bool(end), text[end:].strip()


def without_iterations(rows: Sequence[Row], vocabulary: Vocabulary) -> tuple[list[Row], set[str]]:
    """Read `tau[s]` as `tau`, and `theta[s - 1, j]` as `theta[j]`. Return the rows, and such indices as `s`."""
    counters, newest, result = set[str](), dict[str, int](), []
    for row in rows:
        text, error, relation = row.text, None, relation_in(row.text)
        for found in reversed(list(_FIRST_INDEX.finditer(row.text))):  # the left side last
            word, counter, sign, others = found.groups()
            rank = 0 if others is None else outside_brackets(others).count(",") + 1
            if not vocabulary.unknowns_in(name(word)) or len(vocabulary.shapes[word]) != rank:
                continue
            counters.add(counter)
            offset = {"-": -1, "+": 1}.get(sign, 0)
            if relation and found.start() < relation.start():
                newest[word] = offset
            elif offset < newest.get(word, offset):
                stale = found[0].replace(INDEX, "[")
                error = FullcondError(f"`{stale}` is stale: a newer `{word}` has been drawn. Use that.", row.place)
            indices = f"{INDEX}{others}]" if (others or "").strip(", ") else ""
            text = text[: found.start()] + word + indices + text[found.end() :]
        result.append(replace(row, text=text, error=error))
    return result, counters


def summed(head: str, right: str, loops: Sequence[OpenBlock]) -> str:
    """The right side of `S <- S + term`, once these loops have run: S plus the sum of the terms."""
    spaced = r" ?".join(map(re.escape, head.replace(" ", "")))
    found = re.fullmatch(rf"{spaced} ?([-+].*)", right) or re.fullmatch(rf"(.*)\+ ?{spaced}", right)
    if not found or re.search(rf"(?<![\w.]){spaced}(?![\w.])", found[1]):
        shown = head.replace(INDEX, "[")
        raise FullcondError(
            f"A loop may only add to `{shown}`, as in `{shown} <- {shown} + ...`. Write it as a formula."
        )
    sums = "".join(rf"\sum_{{{loop.counter} in {loop.values}}} " for loop in loops)
    return f"{head} + {sums}({found[1]})"
