r"""What a symbol stands for: an index, a working line, a name of the model, or one that books use without defining it,
such as `\bar{y}_j` and `n_j`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, takewhile

from fullcond.distributions.links import LINKS
from fullcond.errors import FullcondError, did_you_mean, pointing_at
from fullcond.frontends.syntax import Call, Name, Term
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, is_call, name
from fullcond.teach.reading.grammar import DOT, kind
from fullcond.teach.reading.symbols import Item, Nested, Symbol, squares, word_of
from fullcond.teach.reading.vocabulary import Vocabulary, key_of
from fullcond.teach.reading.workings import Working

CONSTANTS = {"pi": math.pi, "e": math.e, "Inf": math.inf, "NaN": math.nan, "TRUE": 1.0, "FALSE": 0.0}
ROOT = "%root"  # (a square): `sigma`, where the model has only sigma2
Lookup = Callable[[str, float], Working | None]  # the working line that a key means, at a position in the text


class SymbolReader:
    """Reads the symbols of one answer about the `node`. `scope` has the indices that are bound."""

    def __init__(self, vocabulary: Vocabulary, lookup: Lookup, position: float, node: str = "") -> None:
        self.vocabulary, self.node, self._lookup, self._position = vocabulary, node, lookup, position
        self.scope: dict[str, Term] = {}
        self.notes: list[str] = []  # conventions that were taken for granted
        self.counts: list[Term] = []  # of the random numbers that R code asks for
        self.draws: set[int] = set()  # the calls in R that draw, each once however often its result is used
        self._serial = count(1)
        self._expanding: list[Working] = []

    def term(self, item: Item) -> Term:
        raise NotImplementedError

    @contextmanager
    def binding(self, values: Mapping[str, Term]) -> Iterator[None]:
        outer, self.scope = self.scope, {**self.scope, **values}
        try:
            yield
        finally:
            self.scope = outer

    def counter(self, word: str) -> Name:
        """An index of this name that is like no other, so that putting in a working line cannot capture it."""
        return name(f"{word}#{next(self._serial)}")

    def working(self, *parts: str) -> Working | None:
        found = self._lookup(key_of(*parts), self._expanding[-1].position if self._expanding else self._position)
        return None if found in self._expanding else found

    def is_known(self, word: str) -> bool:
        return word in self.scope or bool(self.working(word) or self.vocabulary.named(word))

    def symbol(self, symbol: Symbol) -> tuple[Term, Symbol] | None:
        """The term for a symbol, and the symbol with the suffixes that are left. None if it stands for nothing."""
        for parts, rest in symbol.spellings():
            if "".join(parts) in self.scope and not rest.items:
                return self.scope["".join(parts)], rest
        for is_root in (False, True):
            for parts, rest in symbol.spellings():
                if is_root and self.vocabulary.named(*parts, "1"):
                    continue  # x2 is not the square of x where there is an x1
                for spelling in squares(parts) if is_root else [parts]:
                    if (term := self._named(spelling, rest)) is not None:
                        return call(ROOT, term) if is_root else term, rest
        found = self._customary(symbol)
        return None if found is None else (found, symbol)

    def unknown(self, word: str) -> FullcondError:
        hint = did_you_mean(word, self.vocabulary.shapes)
        return FullcondError(f"`{word}` is in neither the model nor the data.{hint}")

    def unknown_function(self, word: str, known: list[str]) -> FullcondError:
        if word.startswith(("np.", "numpy.", "stats.", "scipy.", "rng.")):
            return FullcondError(f"`{word}` is Python, which is not read as text. Give `check` a function instead.")
        return FullcondError(f"There is no function, distribution or name `{word}`.{did_you_mean(word, known)}")

    def _named(self, parts: tuple[str, ...], rest: Symbol) -> Term | None:
        word, working = self.vocabulary.named(*parts), self.working(*parts)
        if working and not (word and len(working.indices) > len(rest.items)):
            return self._worked(working, rest)
        if word is None:
            listed = list(takewhile(bool, (self.working(*parts, str(k)) for k in range(1, 100))))
            if len(listed) < 2 or not all(each and each.is_element for each in listed):
                return None
            elements = [self._worked(each, replace(rest, items=())) for each in listed if each]
            return self.element(call("c", *elements), [self.index(item) for item in rest.items])
        whole = self.vocabulary.named(*parts[:-1]) if parts[-1].isdigit() and parts[-1] != "0" else None
        if whole and self.vocabulary.shapes[whole] and parts[1:]:
            return None  # beta_1 is an element of beta, even if there is a beta1
        rank = len(self.vocabulary.shapes[word])
        if not rank and any(rest.items):
            return None
        if rank == 1 and not rest.nested and self._is_pair(pair := rest.indices(2)):
            return call(b.IN_GROUP, name(word), *filter(None, map(self.index, pair)))
        part = self.subscripted(word, [self.index(item) for item in rest.indices(rank)] if rank else [])
        return call("sum", part) if DOT in map(word_of, rest.items) and self.vocabulary.has_totals(word) else part

    def _is_pair(self, items: list[Item]) -> bool:
        """Whether these are two indices, as in `y_{ij}`, and not the letters of one name."""
        words = [item if type(item) is str else word_of(item) for item in items]
        is_one = self.is_known("".join(words)) or "".join(words) in self.vocabulary.counters
        return len(words) == 2 and not is_one and all(w in self.scope or w in self.vocabulary.counters for w in words)

    def index(self, item: Item | Nested | str) -> Term | None:
        """One index. A letter that means nothing yet is left free, for a sum round it to take."""
        if isinstance(item, Nested):
            found = self.symbol(replace(Symbol.of(item.outer), items=(item.inner,)))
            if found is None:
                raise self.unknown(item.outer.word)
            return found[0]
        word = item if type(item) is str else word_of(item)
        if word == DOT:
            return None
        if word.isdigit():
            return b.term_of(float(word))
        if word and word not in self.scope and (word in self.vocabulary.counters or not self.is_known(word)):
            return name(word)
        if type(item) is str:
            return self.scope.get(word) or name(word)
        if kind(item) == "range":  # here 1:n-1 has its mathematical meaning
            return call(":", *map(self.term, item.children))  # type: ignore[union-attr]
        return None if item is None else self.term(item)

    def subscripted(self, word: str, slots: list[Term | None]) -> Term:
        rank = len(self.vocabulary.shapes[word])
        if len(slots) == 1 and rank == 2:  # X_i is a row, unless the model has i for the columns
            slots.insert(0 if self.vocabulary.axis_of(word, slots[0]) == 1 else 1, None)
        for axis, slot in enumerate(slots):
            if slot is not None and (test := self._test(slot, call(b.EXTENT, name(word), axis))):
                whole = name(word, *slots[:axis], None, *slots[axis + 1 :])
                return call(b.SELECTION, whole, test, sum(each is None for each in slots[:axis]))
        return name(word, *slots)

    def _test(self, slot: Term, extent: Term) -> Term | None:
        """The test by which an index selects: `g == j`, `-j`, or a range that ends at an unknown."""
        if not isinstance(slot, Call):
            return None
        every = call(":", 1, extent)
        if slot.function == "-" and is_call(span := slot.arguments[0], ":"):
            return call("||", call("<", every, span.arguments[0]), call("<", span.arguments[1], every))
        if slot.function == "-":
            return call("!=", every, slot.arguments[0])
        if slot.function == ":" and self.vocabulary.unknowns_in(slot):
            return call("&&", call("<=", slot.arguments[0], every), call("<=", every, slot.arguments[1]))
        if slot.function == b.SELECTION and is_call(slot.arguments[0], ":"):  # which(g == j)
            return slot.arguments[1]
        return slot if is_call(slot, *b.TESTS) else None

    def element(self, whole: Term, slots: list[Term | None]) -> Term:
        """Part of any array."""
        while slots and slots[-1] is None:
            slots.pop()
        if slots and slots[0] is None:
            return self.element(call("t", whole), slots[1:])
        if len(slots) == 1 and slots[0] and (test := self._test(slots[0], call(b.EXTENT, whole, 0))):
            return call(b.SELECTION, whole, test, 0)
        return call(b.ELEMENT, whole, *filter(None, slots)) if slots else whole

    def _worked(self, working: Working, symbol: Symbol) -> Term:
        """The right side of a working line, at the symbol's indices."""
        if working.error:
            raise working.error
        slots = [self.index(item) for item in symbol.indices(len(working.indices) or 1)]
        are_numbers = all(slot and not is_call(slot, ":", "-", *b.TESTS) for slot in slots)
        is_each = are_numbers and len(slots) == len(working.indices)
        counters = [self.counter(index) for index in working.indices]
        values = [slot for slot in slots if slot] if is_each else counters
        self._expanding.append(working)
        with self.binding(dict(zip(working.indices, values, strict=True))), pointing_at(working.place):
            term = self.term(working.right)
        self._expanding.pop()
        ended = {loop.counter.name for loop in working.loops} - self.scope.keys() - self.vocabulary.shapes.keys()
        if ended.intersection(b.names_in(term)):
            raise FullcondError(f"After its loop, `{working.key}` has only its last value. Add it up.", working.place)
        if working.link:
            term = call(LINKS[working.link].inverse_name, term)
        if working.power < 0:
            term = call("solve", term)
        if abs(working.power) == 2:
            term = call(ROOT, term)
        if is_each:
            return term
        loops = {loop.counter.name: loop.values for loop in working.loops}
        for index, counter in reversed(list(zip(working.indices, counters, strict=True))):
            term = call(b.ARRAY, counter, loops.get(index) or self.vocabulary.range_of(counter.name, term), term)
        return self.element(term, slots)

    def _customary(self, symbol: Symbol) -> Term | None:
        """What books mean by a name that the model lacks, such as ybar, n_j, x_i for a row of X, or I."""
        stem, items = symbol.stem, symbol.items
        if word_of(next(iter(items), None)) == "bar":
            return self._mean(replace(symbol, items=items[1:], nested=0))
        if symbol.accents == "bar" or (stem.endswith("bar") and not symbol.accents):
            return self._mean(replace(symbol, stem=stem if symbol.accents else stem[:-3].rstrip("."), accents=""))
        if symbol.accents:
            return None
        is_of_matrix = len(stem) == 1 and len(self.vocabulary.shapes.get(stem.upper(), ())) == 2
        slots = [self.index(item) for item in (symbol.indices(2) if is_of_matrix else items)]
        if stem in ("n", "N") and len(slots) == 1 and slots[0]:
            return call("sum", self._in_group(slots[0]))
        if stem == "n" and not slots and [len(self.vocabulary.shapes[y]) for y in self.vocabulary.observed] == [1]:
            return call("length", name(self.vocabulary.observed[0]))
        if slots and is_of_matrix:
            return self.subscripted(stem.upper(), slots)  # x_i is a row of X
        if stem in CONSTANTS and not items:
            return b.term_of(CONSTANTS[stem])
        if not items and stem[-1] in self.vocabulary.counters | self.scope.keys() and stem[1:]:  # yi for y_i
            found = self.symbol(replace(symbol, stem=stem[:-1], items=(stem[-1],)))
            return found and found[0]
        if stem == "I" and len(items) < 2 and self.node:
            rank = len(self.vocabulary.shapes[self.node])
            size = call(b.EXTENT, name(self.node), max(rank - 1, 0))
            return call("diag", self.term(items[0])) if items else call(b.IDENTITY, size)
        return None

    def _in_group(self, index: Term) -> Term:
        return call("==", name(self.vocabulary.grouping(index, [self.node])), index)

    def _mean(self, symbol: Symbol) -> Term | None:
        """The mean of an array, or of one group or one row of it."""
        if (word := self.vocabulary.named(symbol.stem)) is None:
            found = self.symbol(replace(symbol, items=())) if self.working(symbol.stem) and not symbol.items else None
            return found and call("mean", found[0])
        rank = len(self.vocabulary.shapes[word])
        slots = [self.index(item) for item in symbol.indices(rank)]
        if not (given := [slot for slot in slots if slot]):
            if any(factor.event for factor in self.vocabulary.factors(word)) and rank == 2:
                return call("/", call("colSums", name(word)), call(b.EXTENT, name(word), 0))
            return call("mean", name(word))
        if rank == 1:
            return call("mean", call(b.SELECTION, name(word), self._in_group(given[0]), 0))
        if len(slots) == 1 and self.vocabulary.axis_of(word, slots[0]) is None:
            raise FullcondError(f"Is this the mean of a row of `{word}`, or of a column? Write mean({word}[j, ]).")
        return call("mean", self.subscripted(word, slots))
