"""The factors of a product: numbers, names, brackets and calls, with their powers and subscripts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from fullcond.distributions.base import by_name
from fullcond.errors import FullcondError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Term
from fullcond.graph.build.builtins import FUNCTIONS as BUGS_FUNCTIONS
from fullcond.teach.reading import building as b
from fullcond.teach.reading import families
from fullcond.teach.reading.building import call, is_call, name, value_of
from fullcond.teach.reading.calls import CallReader
from fullcond.teach.reading.functions import FUNCTIONS
from fullcond.teach.reading.grammar import Factor, Group, kind, lone_factor, lone_word, lowered
from fullcond.teach.reading.names import ROOT
from fullcond.teach.reading.normalise import OPEN_BAR
from fullcond.teach.reading.notation import AmbiguityError
from fullcond.teach.reading.operators import Operand
from fullcond.teach.reading.symbols import Symbol


class Reader(CallReader):
    """Reads the formulas of one answer. Its base classes read the symbols, the operators and the calls in them."""

    def _operand(self, factors: deque[Factor]) -> Operand:
        """Read the first factor, with the next if that holds its arguments."""
        self._budget -= 1
        if self._budget < 0:
            raise b.too_long()
        factor = factors.popleft()
        if not factor.word:
            is_bracketed = bool(factor.group) and not factor.suffixes
            return Operand(self._suffixed(*self._atom(factor), factors), is_bracketed=is_bracketed)
        following = factors[0] if factors and not factors[0].operator else None
        group = following.group if following else None
        if following and group and not following.accents and (called := self._called(factor, group, following)):
            factors.popleft()
            term = self._truncation(called.term, factors) if called.is_apart else called.term
            suffixes = following.suffixes
            if factor.word == "norm" and suffixes and kind(suffixes[0]) == "subscript":  # the Euclidean norm, by name
                suffixes = suffixes[lone_word(lowered(suffixes[0]).items[0]) == "2" :]
            return replace(called, term=self._suffixed(term, suffixes, factors))
        symbol = Symbol.of(factor)
        if following and factor.word in ("max", "min", "array") and len(symbol.items) == 1:
            return Operand(self._extreme(factor, factors))
        if (found := self.symbol(symbol)) is not None:
            return Operand(self._suffixed(found[0], found[1].suffixes, factors))
        if following and not factor.suffixes and factor.word in ("log", "ln", "exp", "det", "tr", "logit"):  # log x
            argument = self._operands(factors) if kind(following.atom) == "BIG" else [self._operand(factors)]
            return Operand(self._function(factor.word, [self._joined(argument)]), is_apart=factor.word == "log")
        if factor.word.lower() in ("chisq", "invchisq") and symbol.items:
            law = families.from_book(factor.word, [(None, self.term(symbol.items[0]))], self.notation, self.registry)
            return Operand(call(b.DRAW, law))
        if factor.word in ("I", "Ind") and len(symbol.items) == 1:
            return Operand(self.term(symbol.items[0]))
        if pieces := list(self._pieces(factor)):
            factors.extendleft(reversed(pieces))
            return self._operand(factors)
        if factor.word in self.free and not symbol.items:
            return Operand(self._suffixed(name(factor.word), symbol.suffixes, factors))
        raise self._meaningless(factor, symbol, group)

    def _extreme(self, sign: Factor, factors: deque[Factor]) -> Term:
        """`max_i y_i`, or the whole `array_i y_i`."""
        word, (spans, conditions) = sign.word, self._limits(sign)
        if len(spans) != 1 or conditions:
            raise FullcondError(f"`{word}` takes one index below it, as in {word}_i.")
        index, span = spans.popitem()
        with self.binding({index: (counter := self.counter(index))}):
            body = self._operand(factors).term if word == "array" else self._joined(self._operands(factors))
        values = call(b.ARRAY, counter, self._span(*span) or self.vocabulary.range_of(counter.name, body), body)
        return values if word == "array" else call(word, values)

    def _meaningless(self, factor: Factor, symbol: Symbol, group: Group | None) -> FullcondError:
        if self.vocabulary.named(factor.word) and not factor.accents:
            return FullcondError(f"`{factor.word}` is one number, so it takes no index here. To multiply, write `*`.")
        if group and len(factor.word) > 1:
            known = [*FUNCTIONS, *BUGS_FUNCTIONS, *by_name(self.registry), *self.vocabulary.shapes]
            return self.unknown_function(factor.word, known)
        return self.unknown(symbol.stem + symbol.accents)

    def _pieces(self, factor: Factor) -> Iterator[Factor]:
        """`ab^2` as a times b^2, if in mathematics each letter means something."""
        word = factor.word
        if self.style != "mathematics" or not 1 < len(word) < 5 or factor.accents or not word.isalpha():
            return
        last = replace(factor, atom=factor.atom.update(value=word[-1]), operator="", is_negated=False)
        letters = [Factor(factor.atom.update(value=letter)) for letter in word[:-1]]
        if all(each.word not in self.scope and self.symbol(Symbol.of(each)) for each in (*letters, last)):
            yield from (*letters, last)

    def _atom(self, factor: Factor) -> tuple[Term, tuple[ParseTree, ...]]:
        """A factor that is not a word, and its suffixes."""
        atom, suffixes = factor.atom, factor.suffixes
        if kind(atom) == "NUMBER":
            if atom == "1" and suffixes and kind(suffixes[0]) == "subscript":  # an indicator, or a vector of ones
                below = self.term(lowered(suffixes[0]).items[0])
                return below if is_call(below, *b.TESTS) else call("rep", 1, below), suffixes[1:]
            if math.isinf(float(atom)):
                raise FullcondError("This number is too large: the limit is about 1e308.")
            return b.term_of(float(atom)), suffixes
        if kind(atom) == "command":
            command, *atoms = atom.children
            terms = [self.term(Factor(each).unwrapped()) for each in atoms]
            term = self._function({r"\frac": "/", r"\binom": "choose", r"\sqrt": "sqrt"}[command], terms)
        elif (group := factor.group) is None or group.given:
            raise FullcondError("A `|` or `;` stands in brackets that belong to no density.")
        elif group.bracket == OPEN_BAR:
            term = call("bars", self.term(group.items[0]))
        else:
            terms = [self.term(item) for item in group.items]
            term = call("c", *terms) if terms[1:] else terms[0]
            if terms[1:] and suffixes[:1] == ("'",):
                suffixes = suffixes[1:]
        if factor.accents not in ("", "bar"):
            raise FullcondError("A hat or a tilde belongs on one name.")
        return call("mean", term) if factor.accents else term, suffixes

    def _suffixed(self, term: Term, suffixes: tuple[ParseTree, ...], factors: deque[Factor]) -> Term:
        for position, suffix in enumerate(suffixes):
            if kind(suffix) == "MARK":
                term = call("t", term) if suffix == "'" else FUNCTIONS["factorial"](term)
            elif kind(suffix) != "power":
                group = Group.of(suffix) if kind(suffix) == "index" else lowered(suffix)
                term = self.element(term, [self.index(item) for item in group.items])
            elif (word := lone_word(suffix.children[-1])) in ("T", "t") and not self.is_known(word):
                term = call("t", term)
            else:
                script = lone_factor(suffix.children[-1])
                assert script is not None
                takes_rest = any(kind(later) in ("power", "subscript") for later in suffixes[position + 1 :][:1])
                if takes_rest:
                    script = replace(script, suffixes=script.suffixes + suffixes[position + 1 :])
                is_function = script.word in (*BUGS_FUNCTIONS, *FUNCTIONS) and not self.is_known(script.word)
                if is_function and not script.suffixes and script.word != "e":
                    factors.appendleft(script)
                power = self._operand(factors).term if factors and factors[0] is script else self.term(script)
                is_negative = suffix.children[0] == "-"
                goes_on = bool(factors) and not factors[0].operator
                if is_negative and value_of(term) == math.e and not script.group and goes_on:
                    raise AmbiguityError("How far does the power in `e^-a b` reach? Put brackets round it.")
                term = self._raised(term, call("-", power) if is_negative else power)
                if takes_rest:
                    break
        return term

    def _raised(self, base: Term, power: Term) -> Term:
        if value_of(base) == math.e:
            return call("exp", power)
        if is_call(base, ROOT):
            if (value := value_of(power)) == 2:
                return base.arguments[0]
            base, power = base.arguments[0], call("/", power, 2) if value is None else b.term_of(value / 2)
        return call(b.POWER if self.style == "mathematics" else "^", base, power)
