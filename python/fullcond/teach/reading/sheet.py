"""A student's text as claims about nodes, and the working lines that they rest on. A bad line spoils only itself."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace

from fullcond.errors import FullcondError, Place, pointing_at
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Loop
from fullcond.teach.reading.building import name
from fullcond.teach.reading.families import is_r_draw
from fullcond.teach.reading.grammar import parsed
from fullcond.teach.reading.normalise import Row, outside_brackets, relation_in, rows_of
from fullcond.teach.reading.notation import Notation
from fullcond.teach.reading.operators import Style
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
        rows = rows_of(text, "Sigma" in "".join(vocabulary.shapes))
        if len(rows) > MOST_STATEMENTS:
            raise FullcondError(f"This has more statements than the limit of {MOST_STATEMENTS}.")
        blocks: list[tuple[Loop | None, bool]] = []  # each loop that is open, and whether it has braces
        for position, row in enumerate(rows):
            if re.match(r"for ?\(|model ?\{", row.text):
                blocks.append((self._loop(row, position), row.text.endswith("{")))
                continue
            if row.text == "}":
                del blocks[-1:]
            else:
                self._add(row, position, tuple(loop for loop, _ in blocks if loop))
            while blocks and not blocks[-1][1]:
                blocks.pop()

    def reader(self, position: int, node: str, style: Style) -> Reader:
        return Reader(self.vocabulary, self._lookup, position, node, self.notation, style)

    def _lookup(self, key: str, position: float) -> Working | None:
        """The last definition before this point, unless one follows after a "where", or all of them follow."""
        found, claims = self._workings.get(key, []), [claim.position for claim in self.claims or self.bare]
        earlier, later = [w for w in found if w.position < position], [w for w in found if w.position > position]
        run = bisect_right(claims, position)
        if later and bisect_right(claims, later[0].position) == run:
            first = min(each[0].position for each in self._workings.values())
            all_follow = isinstance(self._last, Working) and bool(claims) and claims[0] < first
            is_nearer = earlier and bisect_right(claims, earlier[-1].position) == run
            if (later[0].is_aside or all_follow) and not is_nearer:
                return later[0]
        return earlier[-1] if earlier else later[0] if later and not self.vocabulary.named(key) else None

    def _loop(self, row: Row, position: int) -> Loop | None:
        if row.text.startswith("model"):
            return None
        with pointing_at(row.place):
            if not (heading := re.match(r"for ?\( ?([\w.]+) in (.*)\)", row.text)):
                raise FullcondError("A loop is written `for (j in 1:J) { ... }`.")
        try:
            values = self.reader(position, "", "R").formula(parsed(heading[2]).children[0])
        except FullcondError:
            if heading[1] in self.vocabulary.counters:
                raise
            return None  # the loop over a sampler's iterations, whose number the model does not know
        return Loop(name(heading[1]), values, ())

    def _add(self, row: Row, position: int, loops: tuple[Loop, ...]) -> None:
        relation = relation_in(row.text)
        if relation and relation[0] == "=" and (later := re.search("[~∝]", outside_brackets(row.text))):
            relation = later if "|" in outside_brackets(row.text)[: relation.start()] else relation  # mu | Y = y ~
        head, rest = (
            (row.text[: relation.start()].strip(), row.text[relation.start() :]) if relation else ("", row.text)
        )
        is_conditional = "|" in head and not head.startswith("|")
        head, sign = head[: (outside_brackets(head) + "|").index("|")], relation[0] if relation else ""
        words = set(re.findall(_WORD, rest))
        is_drawn = any(map(is_r_draw, words)) or bool(words & self._drawn)
        style: Style = (
            "R" if is_drawn else "BUGS" if re.match(r"(~ ?)?(d[a-z.]+|logkernel) ?\(", rest) else "mathematics"
        )
        sides, error = [], None
        try:
            parts = parsed(rest).children
            sides = [(str(s), side) for s, side in zip(parts[1::2], parts[2::2], strict=True)] or [("", parts[0])]
        except FullcondError as failure:
            error = type(failure)(failure.message, row.place)
        own_loops = tuple(loop for loop in loops if loop.counter.name in re.split(r"[\W_]", head))
        claim = Claim(head, sign, None, row.place, position, own_loops, style, error)
        claims = [replace(claim, relation=each, right=side) for each, side in sides] or [claim]
        if not relation and self._every_line and re.search(r"[(^*]", rest):
            self.claims.append(replace(claims[0], relation="∝"))
        elif not relation:
            self.bare += claims
        elif not head and sign == "=" and isinstance(self._last, Working):  # the working line goes on
            self._workings[self._last.key][-1] = self._last = replace(self._last, right=claims[-1].right, error=error)
        elif sign in ("~", "∝") or not head or is_conditional or self._is_claim(head, is_drawn):
            if not head and self.claims:
                claims = [replace(each, head=self.claims[-1].head) for each in claims]
            self.claims += claims
            self._last = claims[-1]
        else:
            self._last = working = working_from(head, claims[-1].right, self.vocabulary.counters, position, row, error)
            self._workings[working.key].append(replace(working, loops=loops))
            self._drawn |= {head} if is_drawn else set()
            self.unread += [working] if working.error else []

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
