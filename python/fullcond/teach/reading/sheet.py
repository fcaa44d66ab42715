"""A student's text as claims about nodes, and the working lines that they rest on. A bad line spoils only itself."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fullcond.errors import FullcondError, Place
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Loop
from fullcond.graph.relations import Definition
from fullcond.teach.reading.building import name
from fullcond.teach.reading.families import is_r_draw
from fullcond.teach.reading.grammar import kind, parsed
from fullcond.teach.reading.normalise import INDEX, Row, outside_brackets, relation_in, rows_of
from fullcond.teach.reading.notation import Notation
from fullcond.teach.reading.operators import Style
from fullcond.teach.reading.r.programs import (
    OpenBlock,
    only_loads,
    summed,
    unless_stale,
    without_branch,
    without_iterations,
)
from fullcond.teach.reading.terms import Reader
from fullcond.teach.reading.vocabulary import Vocabulary, key_of
from fullcond.teach.reading.workings import Working, working_from

MOST_CHARACTERS = 20_000  # a page of LaTeX has 3,000
MOST_STATEMENTS = 300
_WORD = r"(?<![\\\w])[A-Za-z][A-Za-z0-9.]*"
_DENSITY = r" ?(log ?\(? ?)?(p|P|Pr|f|pi)( ?_ ?(\w+|\{[^{}]*\}))? ?[(\[]"


@dataclass(frozen=True)
class Claim:
    """`head relation right`, about some node. `head` and `relation` may be empty; `right` is None after an `error`."""

    head: str
    relation: str
    right: ParseTree
    place: Place
    position: int
    loops: tuple[Loop, ...]
    style: Style
    error: FullcondError | None = None
    support: tuple[ParseTree, ...] = ()  # such as the `theta > 0` that follows it


class Sheet:
    """The `claims` of a text, in order. A line with no `=`, `~` or the like is set aside in `bare`, unless
    `every_line` that is a formula is a step of a derivation.
    """

    def __init__(self, text: str, vocabulary: Vocabulary, notation: Notation, every_line: bool = False) -> None:
        self.vocabulary, self.notation, self._every_line = vocabulary, notation, every_line
        self.claims: list[Claim] = []
        self.bare: list[Claim] = []
        self.unread: list[Working] = []
        self._workings: dict[str, list[Working]] = defaultdict(list)
        self._drawn: set[str] = set()  # working lines that hold a draw, as `prec <- rgamma(...)` does
        self._last: Claim | Working | None = None
        self._draws: dict[str, list[int]] = defaultdict(list)  # where R code draws each node
        self._sweeps: dict[int, int] = {}  # where each loop over a sampler's iterations starts, and its last statement
        rows = rows_of(text, vocabulary.shapes)
        if len(rows) > MOST_STATEMENTS:
            raise FullcondError(f"This has more statements than the limit of {MOST_STATEMENTS}.")
        is_code = any(is_r_draw(word) for row in rows for word in re.findall(_WORD, row.text))
        rows, self._iterations = without_iterations(rows, vocabulary) if is_code else (rows, set())
        blocks: list[OpenBlock] = []
        for position, row in enumerate(rows):
            is_branch, statement = without_branch(row.text)
            if is_branch:
                blocks.append(OpenBlock(position, statement == "{", is_branch=True))
            if statement in ("", "{"):
                continue
            if re.match(r"for ?\(|model ?\{|[\w.]+ ?(<-|=) ?function\b.*\{$", statement):
                blocks.append(self._block(row, position))
                continue
            if statement == "}":
                del blocks[-1:]
            else:
                self._add(replace(row, text=statement), position, blocks)
            self._sweeps |= {block.position: position for block in blocks if block.position in self._sweeps}
            while blocks and not blocks[-1].has_braces:
                blocks.pop()
        self._drop_initial_values()

    def _drop_initial_values(self) -> None:
        """What is set before a sampler's loop, and again inside it, has its first value only once. What is computed
        only before it, from a node that it draws, is stale.
        """
        for start, end in self._sweeps.items():
            drawn = {key for key, positions in self._draws.items() if any(start < each <= end for each in positions)}
            for key, found in self._workings.items():
                if key in drawn or any(start < working.position <= end for working in found):
                    found[:] = [working for working in found if working.position > start]
                found[:] = [unless_stale(w, drawn, "Move it inside.") if w.position < start else w for w in found]

    def reader(self, position: int, node: str, style: Style) -> Reader:
        """A reader for the statement at this position, which puts in the working lines that hold there."""

        def lookup(key: str, at: float) -> Working | None:
            working = self._lookup(key, at)
            return working and unless_stale(working, self._drawn_since(working, position), "Move it below that draw.")

        return Reader(self.vocabulary, lookup, position, node, self.notation, style)

    def _drawn_since(self, working: Working, position: int) -> set[str]:
        """What a sampler's loop draws after one of its working lines, and before it next comes to this position."""
        for start, end in self._sweeps.items():
            if start < working.position <= end and start < position <= end:
                loop, first = range(start + 1, end + 1), int(working.position) - start
                order = [*loop[first:], *loop[:first]]
                between = set(order[: order.index(position)])
                return {key for key, positions in self._draws.items() if between.intersection(positions)}
        return set()

    def last_formula(self) -> Claim | Working | None:
        """The last line that is a bare formula or a definition, apart from those after a "where"."""
        defined = (working for found in self._workings.values() for working in found if not working.is_aside)
        lines: list[Claim | Working] = [*self.bare, *defined]
        return max(lines, key=lambda line: line.position, default=None)

    def _lookup(self, key: str, position: float) -> Working | None:
        """The last definition before this point, unless one follows after a "where", or all of them follow."""
        found, claims = self._workings.get(key, []), [claim.position for claim in self.claims or self.bare]
        drawn = max((each for each in self._draws.get(key, ()) if each < position), default=-1)
        earlier = [w for w in found if drawn < w.position < position]
        later = [w for w in found if w.position > position]
        run = bisect_right(claims, position)
        if later and bisect_right(claims, later[0].position) == run:
            first = min(each[0].position for each in self._workings.values() if each)
            all_follow = isinstance(self._last, Working) and bool(claims) and claims[0] < first
            is_nearer = earlier and bisect_right(claims, earlier[-1].position) == run
            if (later[0].is_aside or all_follow) and not is_nearer:
                return later[0]
        return earlier[-1] if earlier else later[0] if later and not self.vocabulary.named(key) else None

    def _block(self, row: Row, position: int) -> OpenBlock:
        block = OpenBlock(position, row.text.endswith("{"))
        if not re.match(r"for ?\(", row.text):
            return block
        if not (heading := re.match(r"for ?\( ?([\w.]+) in (.*)\)", row.text)):
            raise FullcondError("A loop is written `for (j in 1:J) { ... }`.", row.place)
        block = replace(block, counter=heading[1], values=heading[2])
        try:
            values = self.reader(position, "", "R").formula(parsed(block.values).children[0])
        except FullcondError as error:
            if block.counter in self.vocabulary.counters - self._iterations:
                raise FullcondError(error.message, row.place) from None
            return block  # the loop over a sampler's iterations, whose number the model does not know
        return replace(block, loop=Loop(name(block.counter), values, ()))

    def _add(self, row: Row, position: int, blocks: Sequence[OpenBlock]) -> None:
        """Take one statement as a claim, a working line, or more of the statement before it."""
        head, sign, right, is_conditional = _sides_of(row.text)
        if sign in ("<-", "=") and only_loads(self.vocabulary.graph.data.arrays.get(head), right):
            return
        is_branch, error = any(block.is_branch for block in blocks), row.error
        if is_branch:
            error = FullcondError("`if` and `while` are not read. Write a choice as `ifelse(test, a, b)`.", row.place)
        elif sign in ("<-", "=") and _stem(head) in re.findall(_WORD, right):
            try:
                right = self._updated(head, right, blocks)
            except FullcondError as failure:
                error = FullcondError(failure.message, row.place)
        words = set(re.findall(_WORD, right))
        is_drawn = any(map(is_r_draw, words)) or bool(words & self._drawn)
        is_bugs = sign in ("", "~") and re.match(r"(d[a-z.]+|logkernel) ?\(", right)
        style: Style = "R" if is_drawn else "BUGS" if is_bugs else "mathematics"
        sides = []
        try:
            parts = parsed(f"{sign} {right}".strip()).children
            sides = [(str(s), side) for s, side in zip(parts[1::2], parts[2::2], strict=True)] or [("", parts[0])]
        except FullcondError as failure:
            error = error or type(failure)(failure.message, row.place)
        loops = tuple(block.loop for block in blocks if block.loop)
        own_loops = tuple(loop for loop in loops if loop.counter.name in re.split(r"[\W_]", head))
        claim = Claim(head, sign, None, row.place, position, own_loops, style, error)
        claims = [replace(claim, relation=each, right=side) for each, side in sides] or [claim]
        if not sign:
            self._add_bare(claims[0], right)
        elif not head and sign == "=" and isinstance(self._last, Working):  # the working line goes on
            self._workings[self._last.key][-1] = self._last = replace(self._last, right=claims[-1].right, error=error)
        elif sign in ("~", "∝") or not head or is_conditional or self._is_claim(head, is_drawn or is_branch):
            self._add_claims(claims, blocks)
        elif not self._restates_a_piece(head):
            working = working_from(head, claims[-1].right, self.vocabulary.counters, position, row, error)
            self._add_working(replace(working, loops=loops), head)
            self._drawn |= {head} if is_drawn else set()

    def _updated(self, head: str, right: str, blocks: Sequence[OpenBlock]) -> str:
        """The right side of a statement that uses its own left side, as `S <- S + x` and `tau <- 1 / tau` do."""
        key = key_of(_stem(head))
        draw = next((claim for claim in reversed(self.claims) if claim.head == head and claim.style == "R"), None)
        if draw and not any(map(is_r_draw, re.findall(_WORD, right))):  # so that draw was not yet the answer
            self.claims.remove(draw)
            self._draws[key] = [position for position in self._draws[key] if position != draw.position]
            row, counters = Row(head, draw.place), self.vocabulary.counters
            self._add_working(working_from(head, draw.right, counters, draw.position, row, draw.error), "")
            self._drawn.add(_stem(head))
            return right
        defined = max((working.position for working in self._workings[key]), default=-1)
        loops = [block for block in blocks if block.position > defined and block.repeats(head)]
        return summed(head, right, loops) if loops and not self.nodes_in(head) else right

    def _add_bare(self, claim: Claim, text: str) -> None:
        """A comparison after a claim, as in `..., theta > max(y)`, is that claim's support."""
        last = self.claims[-1] if self.claims and self.claims[-1] is self._last else None
        if last and kind(claim.right) == "comparison" and self.nodes_in(text):
            self.claims[-1] = self._last = replace(last, support=(*last.support, claim.right))
        elif self._every_line and re.search(r"[(^*]", text):
            self.claims.append(replace(claim, relation="∝"))
        else:
            self.bare.append(claim)

    def _add_claims(self, claims: list[Claim], blocks: Sequence[OpenBlock]) -> None:
        head, position = claims[0].head, claims[0].position
        subject = head or (self.claims[-1].head if self.claims else "")  # a chain goes on about the same node
        self.claims += [replace(each, head=subject) for each in claims]
        self._last = self.claims[-1]
        if claims[0].style == "R" and head:
            self._draws[key_of(_stem(head))].append(position)
            self._drawn.discard(_stem(head))
            self._sweeps |= {block.position: position for block in blocks if block.repeats(head)}

    def _add_working(self, working: Working, head: str) -> None:
        self._workings[working.key].append(working)
        self._last = working
        self.unread += [working] if working.error else []
        whole = key_of(_stem(head))
        if INDEX in head and working.key != whole and self._workings[whole]:  # r <- y - mu, and then r[1] <- 0
            error = FullcondError(f"This changes one element of `{whole}`. Define the whole of it once.", working.place)
            self._workings[whole].append(replace(working, key=whole, indices=(), error=error))

    def _restates_a_piece(self, head: str) -> bool:
        """Whether this is `m[i]`, where the model computes `m` in pieces. Only its loops say where each one holds."""
        variable = self.vocabulary.graph.variables.get(_stem(head))
        pieces = variable.relations if variable and INDEX in head else []
        return len(pieces) > 1 and all(isinstance(piece, Definition) for piece in pieces)

    def _is_claim(self, head: str, is_drawn: bool) -> bool:
        """Whether `head = ...` is about a node, as `p(mu | y) = ...` and `mu <- rnorm(...)` are."""
        return bool(re.match(_DENSITY, head)) or (is_drawn and bool(self.nodes_in(head)))

    def subject(self, head: str) -> str:
        """The name under which a claim is marked: its unknown, or failing that the first word of its head."""
        return str([*self.nodes_in(head), *re.findall(_WORD, re.sub(_DENSITY, "", head)), "?"][0])

    def nodes_in(self, head: str) -> list[str]:
        """The unknowns that a head mentions, found from its words alone so that it need not be readable."""
        head = re.sub(_DENSITY, "", head).partition("|")[0]
        spellings = [key_of(re.sub(r"[^\w.]", "", head)), *re.findall(_WORD, head)]
        spellings += [word + "2" for word in spellings if "^" in head]
        named = filter(None, map(self.vocabulary.named, spellings))
        return [node for word in named for node in self.vocabulary.unknowns_in(name(word))]


def _stem(head: str) -> str:
    return head.partition(INDEX)[0].strip()


def _sides_of(text: str) -> tuple[str, str, str, bool]:
    """A statement's left side without what is given, its relation, its right side, and whether anything is given."""
    if not (relation := relation_in(text)):
        return "", "", text, False
    outside = outside_brackets(text)
    if relation[0] == "=" and "|" in outside[: relation.start()]:  # mu | Y = y ~
        relation = re.search("[~∝]", outside) or relation
    left = text[: relation.start()].strip()
    head = left[: (outside_brackets(left) + "|").index("|")]
    return head, relation[0], text[relation.end() :].strip(), "|" in left and not left.startswith("|")
