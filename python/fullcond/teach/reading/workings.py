"""An answer's working lines, such as `Q_j = 1 + n_j tau`. Each is put in wherever its name is used."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from fullcond.distributions.links import LINKS
from fullcond.errors import FullcondError, Place
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Loop
from fullcond.teach.reading.grammar import DOT, Factor, factors_of, kind, lone_factor, parsed, words_in
from fullcond.teach.reading.normalise import Row
from fullcond.teach.reading.symbols import Symbol, word_of
from fullcond.teach.reading.vocabulary import key_of


@dataclass(frozen=True, eq=False)
class Working:
    """`link(name[indices]^power) = right`. A line that could not be read has an `error` in place of `right`."""

    key: str
    position: float
    place: Place
    right: ParseTree = None
    indices: tuple[str, ...] = ()
    power: float = 1
    link: str = ""
    loops: tuple[Loop, ...] = ()
    is_aside: bool = False  # it follows a "where"
    is_element: bool = False  # such as `w[1]`, of which the whole `w` is made
    error: FullcondError | None = None


def working_from(
    head: str, right: ParseTree, counters: Collection[str], position: int, row: Row, error: FullcondError | None
) -> Working:
    """The working line `head = right`. If it cannot be read, that is reported when its name is used."""
    first_word = re.search(r"[A-Za-z][\w.]*|$", head)
    working = Working(key_of(first_word[0] if first_word else ""), position, row.place, right, is_aside=row.is_aside)
    try:
        return replace(_with_left_side(working, parsed(head).children[0], {*counters, *"ijkl"}), error=error)
    except FullcondError as failure:
        return replace(working, error=error or FullcondError(failure.message, row.place))


def _with_left_side(working: Working, tree: ParseTree, counters: set[str]) -> Working:
    """A subscript that is one of the `counters`, and is used on the right, is an index. Others are in the name."""
    factors = list(factors_of(tree)) if kind(tree) == "product" else []
    power, link = 1.0, ""
    if len(factors) == 2 and factors[0].word in LINKS and (group := factors[1].group) and len(group.items) == 1:
        link, factor = factors[0].word, lone_factor(group.items[0])
    elif len(factors) == 2 and factors[0].atom == "1" and factors[1].operator == "/":
        power, factor = -1.0, factors[1]
    elif (factor := lone_factor(tree)) and kind(factor.atom) == "command" and factor.atom.children[0] == r"\frac":
        top, bottom = (Factor(atom).unwrapped() for atom in factor.atom.children[1:])
        power, factor = -1.0, bottom if top.atom == "1" else None
    if factor is None or not factor.word:
        raise FullcondError("The left side of a working line must be one name, such as `Q` or `Q_j`.")
    symbol = Symbol.of(factor)
    words = [word for item in symbol.items if (word := word_of(item))]
    if any(item is not None and not word_of(item) and not _starts_at_one(item) for item in symbol.items):
        raise FullcondError("On the left of a working line, an index must be a letter or a number.")
    on_right = words_in(working.right) if working.right else counters
    used = on_right | {letter for word in on_right if len(word) < 4 for letter in word}
    is_bracketed = any(kind(suffix) == "index" for suffix in factor.suffixes)
    if len(words) == 1 and not is_bracketed and len(words[0]) == 2 and set(words[0]) <= used & set(counters):
        words = list(words[0])
    indices = [word for word in words if word in counters and (word in used or is_bracketed)]
    indices = indices or [word for word in words[-1:] if is_bracketed and word.isalpha()]
    primes = ""
    for suffix in symbol.suffixes:
        primes += "'" if suffix == "'" else ""
        power *= _exponent(suffix) if suffix != "'" else 1
    labels = (word for word in words if word not in (*indices, DOT))
    key, is_element = key_of(symbol.stem, symbol.accents, *labels, primes), words[-1:] != [] and words[-1].isdigit()
    return replace(working, key=key, indices=tuple(indices), power=power, link=link, is_element=is_element)


def _exponent(suffix: ParseTree) -> float:
    if kind(suffix) == "power":
        tokens = "".join(token for token in suffix.scan_values(lambda token: token not in "{}()"))
        if tokens in ("2", "-1", "-2"):
            return float(tokens)
    raise FullcondError("The left side of a working line may be a name, its square or its inverse.")


def _starts_at_one(item: ParseTree) -> bool:
    return kind(item) == "range" and word_of(item.children[0]) == "1"
