"""From the grammar's trees to BUGS terms: operators, products, sums over indices, and calls."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Literal

from fullcond.distributions.base import by_name
from fullcond.errors import FullcondError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Call, Name, Term
from fullcond.graph.build.builtins import FUNCTIONS as BUGS_FUNCTIONS
from fullcond.graph.build.builtins import density_function
from fullcond.teach.reading import building as b
from fullcond.teach.reading import families
from fullcond.teach.reading.building import call, is_call, name, names_in, value_of
from fullcond.teach.reading.functions import FUNCTIONS
from fullcond.teach.reading.grammar import Factor, Group, factors_of, kind, lone_factor, lone_word, lowered
from fullcond.teach.reading.names import ROOT, Lookup, Names
from fullcond.teach.reading.normalise import OPEN_BAR
from fullcond.teach.reading.notation import AmbiguityError, Notation, question_about
from fullcond.teach.reading.probabilities import log_likelihood, log_probability
from fullcond.teach.reading.symbols import Item, Symbol
from fullcond.teach.reading.vocabulary import Vocabulary

Style = Literal["mathematics", "BUGS", "R"]  # in code `*` and `^` go element by element, and `dnorm` is that code's

PROBABILITIES = ("p", "P", "Pr", "f", "pi")
THE_REST = ("rest", "else", "others", "all", "data", "everything", "all else", "everything else")
_LETTERS = ("gamma", "Gamma", "beta", "phi", "Phi")  # functions that may also be a model's names


@dataclass(frozen=True)
class Operand:
    """One factor of a product, read. It is `apart` if it is a density or a sum, and so plainly starts something new."""

    operator: str
    term: Term
    is_apart: bool = False


class Reader(Names):
    """Reads the formulas of one answer."""

    def __init__(
        self, vocabulary: Vocabulary, lookup: Lookup, position: float, node: str, notation: Notation, style: Style
    ) -> None:
        super().__init__(vocabulary, lookup, position, node)
        self.notation, self.style, self.registry = notation, style, vocabulary.graph.registry
        self.free: set[str] = set()  # the node's own indices, which no sum takes unless it names them
        self._budget = b.MOST_TERMS

    def formula(self, tree: Item) -> Term:
        """A whole side of a statement."""
        term = self.term(tree)
        b.inside(term)
        return b.rewritten(term, _without_roots)

    def term(self, item: Item) -> Term:
        if item is None:
            raise FullcondError("Something is missing between these brackets or commas.")
        if isinstance(item, Factor):
            return self._joined(self._operands(deque([item])))
        parts = item.children
        match kind(item):
            case "product":
                return self._joined(self._operands(deque(factors_of(item))))
            case "script":
                return self.term(lone_factor(item))
            case "sum" | "subscript":
                signs = ["", *parts]
                terms = [(sign, self.term(part)) for sign, part in pairwise(signs) if kind(part) != "SIGN"]
                signed = [call("-", term) if sign == "-" else term for sign, term in terms]
                return call("+", *signed) if signed[1:] else signed[0]
            case "range":
                if any(kind(part) == "sum" for part in parts):
                    raise AmbiguityError("Is `1:n - 1` meant as `1:(n - 1)`, or as `(1:n) - 1`? Put brackets in.")
                return call(":", *map(self.term, parts))
            case "choice":
                return call("ifelse", self.term(parts[1]), self.term(parts[0]), self.term(parts[2]))
            case "operation":
                return call("||" if parts[1] == "||" else "&&", self.term(parts[0]), self.term(parts[2]))
        sides, signs = [self.term(part) for part in parts[::2]], ["==" if sign == "=" else sign for sign in parts[1::2]]
        tests = [_compared(str(sign), *pair) for sign, pair in zip(signs, pairwise(sides), strict=True)]
        return reduce(lambda left, right: call("&&", left, right), tests)

    def _joined(self, operands: list[Operand]) -> Term:
        """Multiply and divide from left to right."""
        times = b.TIMES if self.style == "mathematics" else "*"
        functions = {"": b.BESIDE, "*": times}
        result, divisor = operands[0].term, False
        for before, operand in pairwise(operands):
            divisor = before.operator == "/" or divisor
            divisor = divisor and not operand.operator and not (operand.is_apart and value_of(before.term) is not None)
            if divisor and "division" not in self.notation:
                question = "Is a product after `/`, as in `a/2b`, all in the denominator? Write a/(2b) or (a/2)b."
                raise question_about("division", question)
            if divisor and self.notation["division"] == "a/(2b)":
                result = call("/", result, operand.term)
            elif operand.operator == "%o%":
                result = FUNCTIONS["outer"](result, operand.term)
            else:
                result = call(functions.get(operand.operator, operand.operator), result, operand.term)
        return result

    def _operands(self, factors: deque[Factor]) -> list[Operand]:
        operands = []
        while factors:
            first = factors[0]
            found = self._big(factors.popleft(), factors) if kind(first.atom) == "BIG" else [self._operand(factors)]
            term = call("-", found[0].term) if first.is_negated else found[0].term
            operands += [replace(found[0], operator=first.operator, term=term), *found[1:]]
        return operands

    def _big(self, sign: Factor, factors: deque[Factor]) -> list[Operand]:
        """A sum or a product over indices, and the factors that follow it. It reaches as far as its indices do, and
        on over any factors that merely stand beside those.
        """
        if not factors:
            raise FullcondError("A sum or product sign has nothing after it.")
        spans, conditions = self._limits(sign)
        counters = {word: self.counter(word) for word in spans}
        with self.binding(counters):
            operands = self._operands(factors)
            tests = [self._condition(condition) for condition in conditions]
            ranges = {counters[word].name: self._span(*span) for word, span in spans.items()}
        if not spans:
            reach = next((k for k, operand in enumerate(operands) if k and operand.is_apart), len(operands))
            free = self._free(*tests) or self._free(*(operand.term for operand in operands[:reach]))
            ranges = dict.fromkeys(free)
        end = max(
            (k for k, each in enumerate(operands) if not ranges.keys().isdisjoint(names_in(each.term))), default=0
        )
        while end + 1 < len(operands) and operands[end + 1].operator in ("", "/") and not operands[end + 1].is_apart:
            end += 1
        is_sum = sign.atom == r"\sum"
        if (
            is_sum
            and operands[end].operator == "/"
            and ranges
            and ranges.keys().isdisjoint(names_in(operands[end].term))
        ):
            end -= 1  # the same number either way, and this is how it is read aloud
        total = self._over(is_sum, ranges, tests, self._joined(operands[: end + 1]))
        return [Operand("", total, is_apart=True), *operands[end + 1 :]]

    def _limits(self, sign: Factor) -> tuple[dict[str, tuple[Item, Item]], list[ParseTree]]:
        """The counters that are written on a sum, with their first and last values if given, and its conditions."""
        below = [lowered(suffix) for suffix in sign.suffixes if kind(suffix) == "subscript"]
        above = next((suffix.children[-1] for suffix in sign.suffixes if kind(suffix) == "power"), None)
        return self._counters(below[0], above) if below else ({}, [])

    def _counters(self, group: Group, last: Item) -> tuple[dict[str, tuple[Item, Item]], list[ParseTree]]:
        spans: dict[str, tuple[Item, Item]] = {}
        conditions = list(filter(None, group.items[group.given :] if group.given else ()))
        for item in filter(None, group.items[: group.given]):
            word = lone_word(item) or (lone_word(item.children[0]) if len(item.children) == 3 else "")
            if word == lone_word(item) and word[:1].isalpha():
                is_letters = len(word) < 4 and word.isalpha() and word not in self.vocabulary.counters
                spans |= dict.fromkeys(word if is_letters else [word], (None, last))
            elif word[:1].isalpha() and item.children[1] in ("=", "in"):
                spans[word] = item.children[2], last
            else:
                spans |= {word: (None, last)} if word[:1].isalpha() and not group.given else {}
                conditions.append(item)
        return spans, conditions

    def _span(self, first: Item, last: Item) -> Term | None:
        if last is None:
            return self.index(first)
        return call(":", 1 if first is None else self.term(first), self.term(last))

    def _condition(self, tree: ParseTree) -> Term:
        factors = list(factors_of(tree)) if kind(tree) == "product" else []
        if len(factors) == 2 and factors[1].word in ("observed", "missing"):
            test = call(b.OBSERVED, self.term(factors[0]))
            return test if factors[1].word == "observed" else call("!", test)
        return self.term(tree)

    def _free(self, *terms: Term) -> list[str]:
        """The indices in these terms that nothing has bound."""
        parts = b.inside(*terms)
        bound = {
            names_in(part.arguments[0])[0]
            for part in parts
            if isinstance(part, Call) and is_call(part, b.SUM, b.PRODUCT, b.ARRAY)
        }
        plain = (part.name for part in reversed(parts) if isinstance(part, Name) and part.indices is None)
        shapes, counters = self.vocabulary.shapes, self.vocabulary.counters
        slots = {
            slot.name
            for part in parts
            if isinstance(part, Name)
            for slot in part.indices or ()
            if isinstance(slot, Name)
        }
        free = (word for word in plain if word not in shapes or (word in counters and word in slots))
        return [word for word in dict.fromkeys(free) if word not in bound | self.free and "#" not in word]

    def require_bound(self, term: Term) -> None:
        for word in self._free(term):
            if len(word) > 1 and word not in self.vocabulary.counters:
                raise self.unknown(word)
            raise FullcondError(f"`{word}` is an index that nothing sums over, and the node does not have it.")

    def _over(self, is_sum: bool, ranges: dict[str, Term | None], tests: list[Term], body: Term) -> Term:
        for counter, span in list(ranges.items()):
            if span is not None and self.vocabulary.unknowns_in(span):  # such as a sum up to a change point
                tests, ranges[counter] = [*tests, _compared("in", name(counter), span)], None
        for test in tests:
            body = call("ifelse", test, body, 0 if is_sum else 1)
        if not ranges:
            return call("sum" if is_sum else "prod", body)
        for counter, span in reversed(ranges.items()):
            span = span or self.vocabulary.range_of(counter, body)
            body = call(b.SUM if is_sum else b.PRODUCT, name(counter), span, body)
        return body

    def _operand(self, factors: deque[Factor]) -> Operand:
        """Read the first factor, with the next if that holds its arguments."""
        self._budget -= 1
        if self._budget < 0:
            raise b.too_long()
        factor = factors.popleft()
        if not factor.word:
            return Operand("", self._suffixed(*self._atom(factor), factors))
        following = factors[0] if factors and not factors[0].operator else None
        group = following.group if following else None
        if following and group and not following.accents and (called := self._called(factor, group, following)):
            factors.popleft()
            term = self._truncation(called.term, factors) if called.is_apart else called.term
            return replace(called, term=self._suffixed(term, following.suffixes, factors))
        if (found := self.symbol(symbol := Symbol.of(factor))) is not None:
            return Operand("", self._suffixed(found[0], found[1].suffixes, factors))
        if following and not factor.suffixes and factor.word in ("log", "ln", "exp", "det", "tr", "logit"):  # log x
            argument = self._operands(factors) if kind(following.atom) == "BIG" else [self._operand(factors)]
            return Operand("", self._function(factor.word, [self._joined(argument)]), is_apart=factor.word == "log")
        if factor.word.lower() in ("chisq", "invchisq") and symbol.items:
            law = families.from_book(factor.word, [(None, self.term(symbol.items[0]))], self.notation, self.registry)
            return Operand("", call(b.DRAW, law))
        if factor.word in ("I", "Ind") and len(symbol.items) == 1:
            return Operand("", self.term(symbol.items[0]))
        if pieces := list(self._pieces(factor)):
            factors.extendleft(reversed(pieces))
            return self._operand(factors)
        if factor.word in self.free and not symbol.items:
            return Operand("", self._suffixed(name(factor.word), symbol.suffixes, factors))
        raise self._meaningless(factor, symbol, group)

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
                term = self._raised(term, call("-", power) if suffix.children[0] == "-" else power)
                if takes_rest:
                    break
        return term

    def _raised(self, base: Term, power: Term) -> Term:
        if value_of(base) == math.e:
            return call("exp", power)
        if isinstance(base, Call) and base.function == ROOT:
            if (value := value_of(power)) == 2:
                return base.arguments[0]
            base, power = base.arguments[0], call("/", power, 2) if value is None else b.term_of(value / 2)
        return call(b.POWER if self.style == "mathematics" else "^", base, power)

    def _called(self, factor: Factor, group: Group, following: Factor) -> Operand | None:
        """A word and the brackets after it as a call; None if they are a product."""
        word, count, is_known = factor.word, len(group.items), self.is_known(factor.word)
        below = Symbol.of(factor).items
        if (
            factor.accents
            or (factor.suffixes and not below)
            or (group.bracket == OPEN_BAR and word not in ("norm", "log"))
        ):
            return None
        if word == "count" and not is_known:
            spans, conditions = self._counters(group, None)
            return Operand("", self._count(spans, conditions))
        if word in (*PROBABILITIES, "L") and self._is_probability(word, group, following):
            return Operand("", call("exp", self._log_probability(word, group)), is_apart=True)
        is_function = word in FUNCTIONS or word in BUGS_FUNCTIONS
        is_distribution = families.is_family(word, self.registry) and not (
            word in ("beta", "t") and is_function and count < 3 and not group.given and self.style != "mathematics"
        )
        if is_distribution and (count > 1 or not (is_known or is_function)):
            return self._from_book(word, below, group)
        if below:
            return self._interval(below, group) if word in ("I", "Ind") else None
        is_code = families.is_r_draw(word) or word in by_name(self.registry) or density_function(word, self.registry)
        if is_code and not is_function and not is_known:
            return self._from_code(word, group)
        if not is_function or (
            is_known and count == 1 and self.style == "mathematics" and (len(word) == 1 or word in _LETTERS)
        ):
            return None
        if group.bracket == OPEN_BAR:
            argument = self.term(group.items[0])
            return Operand("", self._function(word, [argument if word == "norm" else call("bars", argument)]))
        terms = [self.term(item) for item in group.items]
        if word in ("sum", "prod", "mean") and count == 1 and (free := self._free(*terms)):
            if self.style == "mathematics" and any(kind(suffix) == "power" for suffix in following.suffixes):
                raise AmbiguityError(f"In `{word}(...)^2`, is each term raised, or the total? Put more brackets in.")
            total = self._over(word != "prod", dict.fromkeys(free), [], terms[0])
            ranges: dict[str, Term | None] = {index: self.vocabulary.range_of(index, terms[0]) for index in free}
            total = call("/", total, self._over(True, ranges, [], b.term_of(1))) if word == "mean" else total
            return Operand("", total, is_apart=True)
        return Operand("", self._function(word, terms), is_apart=word in ("sum", "prod", "log"))

    def _function(self, word: str, terms: list[Term]) -> Term:
        try:
            return FUNCTIONS[word](*terms) if word in FUNCTIONS else call(word, *terms)
        except TypeError:
            raise FullcondError(f"`{word}` does not take {len(terms)} arguments.") from None

    def _count(self, spans: dict[str, tuple[Item, Item]], conditions: list[ParseTree]) -> Term:
        counters = {word: self.counter(word) for word in spans}
        with self.binding(counters):
            tests = [self._condition(condition) for condition in conditions]
            ranges = {counters[word].name: self._span(*span) for word, span in spans.items()}
        return self._over(True, ranges or dict.fromkeys(self._free(*tests)), tests, b.term_of(1))

    def _interval(self, below: tuple[Item, ...], group: Group) -> Operand | None:
        """I_(a, b)(x)."""
        inner = lone_factor(below[0]) if len(below) == 1 else None
        ends = inner.group.items if inner and inner.group else below
        if len(ends) != 2 or len(group.items) != 1:
            return None
        return Operand("", _compared("in", self.term(group.items[0]), call(":", *map(self.term, ends))))

    def _arguments(self, items: tuple[Item, ...]) -> list[families.Argument]:
        arguments: list[families.Argument] = []
        for item in items:
            label = lone_word(item.children[0]) if item is not None and kind(item) == "equation" else ""  # type: ignore[union-attr]
            arguments.append((label, self.term(item.children[-1])) if label else (None, self.term(item)))  # type: ignore[union-attr]
        return arguments

    def _from_book(self, word: str, below: tuple[Item, ...], group: Group) -> Operand:
        arguments = self._arguments(group.items[group.given or 0 :])
        if below and len(arguments) == 1:  # Wishart_nu(S); the p of N_p(m, V) is only a dimension
            arguments.insert(0, (None, self.term(below[0])))
        law = families.from_book(word, arguments, self.notation, self.registry)
        if not group.given:
            return Operand("", call(b.DRAW, law), is_apart=True)
        if group.given > 1:
            raise FullcondError(f"`{word}` is the density of one value, which stands before the `|`.")
        return Operand("", call("exp", call("sum", call(b.LOG_DENSITY, self.term(group.items[0]), law))), is_apart=True)

    def _from_code(self, word: str, group: Group) -> Operand:
        """`rnorm(1, m, s)`, `dnorm(m, p)`, or a density at a value, `dnorm(y, m, s)`."""
        arguments = self._arguments(group.items)
        if word.startswith("sample"):
            return Operand("", call(b.DRAW, families.from_sample(arguments)), is_apart=True)
        logs = [term for label, term in arguments if label == "log"]
        arguments = [argument for argument in arguments if argument[0] != "log"]
        first = next((k for k, (label, _) in enumerate(arguments) if label in ("n", "x")), None)
        first = next((k for k, (label, _) in enumerate(arguments) if not label), None) if first is None else first
        rest = [argument for k, argument in enumerate(arguments) if k != first]
        if families.is_r_draw(word):
            return Operand("", call(b.DRAW, families.from_r(word, rest, self.notation)), is_apart=True)
        family = by_name(self.registry).get(word)
        if family and len(arguments) <= len(family.signature()) and self.style != "R":
            return Operand("", call(b.DRAW, families.as_written(word, arguments)), is_apart=True)
        is_r = self.style == "R" or bool(logs) or self.notation.get("normal") == "sd"
        is_unlabelled = not any(label for label, _ in rest)
        if (
            word in ("dnorm", "pnorm", "dlnorm", "dbinom")
            and is_unlabelled
            and self.style == "mathematics"
            and not is_r
        ) and "others" not in self.notation:
            raise AmbiguityError(f"Is this `{word}` R's or BUGS's? Name its last argument, as in `sd = `.")
        if family is None or first is None:
            terms = [term for _, term in arguments]
            if is_r and word in ("pnorm", "qnorm"):
                terms = [*[*terms, b.term_of(0), b.term_of(1)][:2], call("^", terms[2] if terms[2:] else 1, -2)]
            return Operand("", call(word, *terms))
        is_r = is_r and families.is_r_density(word)
        law = families.from_r(word, rest, self.notation) if is_r else families.as_written(word, rest)
        log_density = call(b.LOG_DENSITY, arguments[first][1], law)
        return Operand("", log_density if logs and value_of(logs[0]) else call("exp", log_density), is_apart=True)

    def _truncation(self, term: Term, factors: deque[Factor]) -> Term:
        """Take a `T(lower, upper)` that follows a distribution or a density."""
        group = factors[1].group if len(factors) > 1 and factors[0].word in ("T", "I") else None
        if group is None or len(group.items) != 2 or factors[0].suffixes or factors[0].operator:
            return term
        factors.popleft(), factors.popleft()
        ends = zip(group.items, (-math.inf, math.inf), strict=True)
        bounds = [default if item is None else self.term(item) for item, default in ends]

        def bounded(part: Term) -> Term | None:
            if not isinstance(part, Call) or not is_call(part, b.DRAW, b.LOG_DENSITY):
                return None
            return call(part.function, *part.arguments[:-1], call(b.TRUNCATED, part.arguments[-1], *bounds))

        return b.rewritten(term, bounded)

    def _is_probability(self, word: str, group: Group, following: Factor) -> bool:
        if group.bracket != "(":
            return False
        if group.given or len(group.items) > 1 or not (self.is_known(word) or word == "pi"):
            return True
        inner = lone_factor(group.items[0])
        found = self.symbol(Symbol.of(inner)) if inner and inner.word and not following.suffixes else None
        return found is not None and any(map(self.vocabulary.stochastic, names_in(found[0])[-1:]))

    def _log_probability(self, word: str, group: Group) -> Term:
        if word == "L":
            return log_likelihood(self.vocabulary)
        of, given = group.items[: group.given], group.items[group.given or len(group.items) :]
        is_rest = any(
            item is None or (lone_word(item) in THE_REST and not self.is_known(lone_word(item))) for item in given
        )

        def variables(items: tuple[Item, ...]) -> list[Term]:
            return [self.formula(item.children[0] if kind(item) == "equation" else item) for item in items]  # type: ignore[union-attr]

        return log_probability(self.vocabulary, self.node, variables(of), None if is_rest else variables(given))


def _compared(sign: str, left: Term, right: Term) -> Term:
    if sign != "in":
        return call(sign, left, right)
    if not isinstance(right, Call) or right.function != ":":
        raise FullcondError("After `in` write a range, such as 1:n, or give a test, such as g[i] = j.")
    return call("&&", call("<=", right.arguments[0], left), call("<=", left, right.arguments[1]))


def _without_roots(term: Term) -> Term | None:
    if isinstance(term, Call) and term.function == ROOT:
        return call("sqrt", b.rewritten(term.arguments[0], _without_roots))
    return None
