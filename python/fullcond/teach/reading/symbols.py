r"""A symbol as it is written, such as `\bar{y}_{j}` or `\tau_0^2`, and the names that it may stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from fullcond.frontends.grammars import ParseTree
from fullcond.teach.reading.grammar import Factor, Group, factors_of, kind, lone_factor, lone_word, lowered

Item: TypeAlias = "ParseTree | Factor | None"


def word_of(item: Item) -> str:
    """The word or number that an item consists of, if it does."""
    if isinstance(item, Factor):
        return "" if item.suffixes else str(item.atom)
    return lone_word(item)


@dataclass(frozen=True)
class Symbol:
    """A word with its accents and subscripts. `suffixes` are its powers, primes and so on."""

    stem: str
    accents: str
    items: tuple[Item, ...]
    suffixes: tuple[ParseTree, ...]
    nested: int = 0  # how many of the items are subscripts of subscripts, as in `theta_g_i`

    @staticmethod
    def of(factor: Factor) -> Symbol:
        items: list[Item] = []
        suffixes: list[ParseTree] = []
        nested, before = 0, ""
        for suffix in factor.suffixes:
            exponent = lone_word(suffixes[-1].children[-1]) if before == "power" else ""
            is_exponents = exponent.isalpha() and exponent != "T"  # as in p^y_i
            if kind(suffix) == "subscript" and not is_exponents:
                group = lowered(suffix)
                nested += before == "subscript" and "star" not in map(word_of, (*items[-1:], *group.items))
                items += group.items
            elif kind(suffix) == "index" and not suffixes:
                items += Group.of(suffix).items
            else:
                suffixes.append(suffix)
            before = kind(suffix)
        items.sort(key=lambda item: word_of(item) != "star")
        return Symbol(factor.word, factor.accents, tuple(items), tuple(suffixes), nested)

    def spellings(self) -> Iterator[tuple[tuple[str, ...], Symbol]]:
        """Each name that this may be, longest first, with what is left of the symbol: `mu_0` may be mu0 or mu[0]."""
        labels = 0
        while labels < len(self.items) and word_of(self.items[labels]):
            labels += 1
        for count in range(labels, -1, -1):
            parts = (self.stem, *filter(None, [self.accents]), *map(word_of, self.items[:count]))
            rest = replace(self, items=self.items[count:], nested=max(self.nested - count, 0))
            if self.suffixes[:1] == ("'",):
                yield (*parts, "'"), replace(rest, suffixes=self.suffixes[1:])
            yield parts, rest
            if self.accents and count:
                yield (self.stem, *parts[2:], self.accents), rest

    def indices(self, rank: int) -> list[Item]:
        """The items as an array's indices. `y_{ij}` has two if y is a matrix, and `theta_g_i` has one."""
        items = list(self.items)
        if self.nested and len(items) == 2 and rank == 1 and (outer := lone_factor(items[0])):
            return [Nested(outer, items[1])]
        if len(items) == 1 and rank > 1 and kind(items[0]) in ("product", "script"):
            factors = list(factors_of(items[0])) if kind(items[0]) == "product" else [lone_factor(items[0])]
            letters = "".join(word_of(factor) if factor and not factor.operator else "?" * 9 for factor in factors)
            if len(letters) == rank and letters.isalnum():
                return list(letters)
        return items


@dataclass(frozen=True)
class Nested:
    """The `g_i` of `theta_g_i`."""

    outer: Factor
    inner: Item


def squares(parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The usual names for the square of a symbol: sigma2, sigma.sq, s20, tau0sq."""
    stem = parts[0].rstrip("0123456789")
    labels = (*filter(None, [parts[0][len(stem) :]]), *parts[1:])
    for mark in ("2", "sq", "square", "squared"):
        yield stem, mark, *labels
        yield stem, *labels, mark
