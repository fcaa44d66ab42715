"""A word before brackets: a function, a distribution, a density, or only a name that multiplies them."""

from __future__ import annotations

import math
from collections import deque
from functools import partial, reduce

import numpy as np

from fullcond.distributions.base import by_name
from fullcond.errors import FullcondError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.syntax import Term
from fullcond.graph.build.builtins import FUNCTIONS as BUGS_FUNCTIONS
from fullcond.graph.build.builtins import density_function
from fullcond.teach.reading import building as b
from fullcond.teach.reading import families
from fullcond.teach.reading.building import call, is_call, name, names_in, value_of
from fullcond.teach.reading.functions import FUNCTIONS, filled
from fullcond.teach.reading.grammar import Factor, Group, kind, lone_factor, lone_word
from fullcond.teach.reading.normalise import OPEN_BAR
from fullcond.teach.reading.notation import AmbiguityError
from fullcond.teach.reading.operators import Operand, compared
from fullcond.teach.reading.probabilities import at_proposal, log_likelihood, log_probability, renamed
from fullcond.teach.reading.r.applying import ApplyReader
from fullcond.teach.reading.symbols import Item, Symbol

PROBABILITIES = ("p", "P", "Pr", "f", "pi")
_THE_REST = ("rest", "others", "all", "data")
_SECOND_ARGUMENTS = {"tabulate": "nbins", "factor": "levels", "head": "n", "tail": "n", "weighted.mean": "w"}
_LETTERS = ("gamma", "Gamma", "beta", "phi", "Phi")  # functions that may also be a model's names


class CallReader(ApplyReader):
    """Adds calls to what an `ApplyReader` reads."""

    def _called(self, factor: Factor, group: Group, following: Factor) -> Operand | None:
        """A word and the brackets after it as a call; None if they are a product."""
        word, count, is_known = factor.word, len(group.items), self.is_known(factor.word)
        below, is_function = Symbol.of(factor).items, factor.word in FUNCTIONS or factor.word in BUGS_FUNCTIONS
        if factor.accents or (factor.suffixes and not below):
            return None
        if group.bracket == OPEN_BAR:
            if word not in ("norm", "log"):
                return None
            inner = self.term(group.items[0])
            return Operand(self._function(word, [inner if word == "norm" else call("bars", inner)]))
        if word == "count" and not is_known:
            return Operand(self._count(*self._counters(group, None)))
        if word in (*PROBABILITIES, "L") and self._is_probability(word, group, following):
            return Operand(call("exp", self._log_probability(word, group)), is_apart=True)
        is_mathematics = self.style == "mathematics"
        is_family = families.is_family(word, self.registry) and (is_mathematics or not is_function)
        if is_family and (count > 1 or not (is_known or is_function)):
            return self._from_book(word, below, group)
        if below:
            return self._interval(below, group) if word in ("I", "Ind") else None
        if is_known and count == 1 and is_mathematics:
            if len(self.vocabulary.shapes.get(word, ())) == 1 and lone_word(group.items[0]) in self.vocabulary.counters:
                return Operand(name(word, self.index(group.items[0])))  # g(i)
            if len(word) == 1 or word in _LETTERS:
                return None
        if (applied := self._higher_order(word, group.items)) is not None:
            return Operand(applied)
        if word == "matrix" and not is_known:
            return Operand(filled(self._arguments(group.items)))
        if is_function and count == 2 and kind(group.items[1]) == "equation":
            (_, values), (label, choice) = self._arguments(group.items)
            if label == _SECOND_ARGUMENTS.get(word):
                return self._applied(word, [values, choice], following)
            if label == "na.rm":
                return self._applied(word, [self._observed_in(values) if value_of(choice) else values], following)
        if is_function:
            return self._applied(word, [self.term(item) for item in group.items], following)
        is_code = families.is_r_draw(word) or word in by_name(self.registry) or density_function(word, self.registry)
        return self._from_code(word, group) if is_code and not is_known else None

    def _applied(self, word: str, terms: list[Term], brackets: Factor) -> Operand:
        """A function. A sum, product or mean runs over any indices that are free in it."""
        if word == "phi" and self.style == "mathematics":  # in BUGS it is the distribution function
            return Operand(call("exp", call(b.LOG_DENSITY, terms[0], call("dnorm", 0, 1))), is_apart=True)
        free = self._free(*terms) if word in ("sum", "prod", "mean") and not terms[1:] else []
        is_raised = self.style == "mathematics" and any(kind(suffix) == "power" for suffix in brackets.suffixes)
        if is_raised and (free or (word == "sum" and is_call(terms[0], "+"))):
            raise AmbiguityError(f"In `{word}(...)^2`, is each term raised, or the total? Put more brackets in.")
        if not free:
            return Operand(self._function(word, terms), is_apart=word in ("sum", "prod", "log"))
        ranges: dict[str, Term | None] = {index: self.vocabulary.range_of(index, terms[0]) for index in free}
        total = self._over(word != "prod", ranges, [], terms[0])
        if word == "mean":
            total = call("/", total, self._over(True, ranges, [], b.term_of(1)))
        return Operand(total, is_apart=True)

    def _observed_in(self, values: Term) -> Term:
        """The elements that R's `na.rm = TRUE` keeps: those for which the data have no gap."""
        data = self.vocabulary.graph.data.arrays
        gappy = [word for word in names_in(values) if word in data and np.isnan(data[word]).any()]
        tests: list[Term] = [call(b.OBSERVED, name(word)) for word in gappy]
        return call(b.SELECTION, values, reduce(partial(call, "&&"), tests), 0) if tests else values

    def _interval(self, below: tuple[Item, ...], group: Group) -> Operand | None:
        """I_(a, b)(x)."""
        inner = lone_factor(below[0]) if len(below) == 1 else None
        ends = inner.group.items if inner and inner.group else below
        if len(ends) != 2 or len(group.items) != 1:
            return None
        return Operand(compared("in", self.term(group.items[0]), call(":", *map(self.term, ends))))

    def _arguments(self, items: tuple[ParseTree, ...]) -> list[families.Argument]:
        arguments: list[families.Argument] = []
        for item in items:
            if kind(item) != "equation":
                arguments.append((None, self.term(item)))
                continue
            label = "".join(item.children[0].scan_values(lambda token: token not in "{}"))
            arguments.append(({"sigma2": "variance"}.get(label, label), self.term(item.children[-1])))
        return arguments

    def _from_book(self, word: str, below: tuple[Item, ...], group: Group) -> Operand:
        if word.lower() in ("flat", "reciprocal") and len(group.items) == 1:  # they have no parameters, and so no `|`
            group = Group(group.bracket, group.items, 1) if group.items[0] else Group(group.bracket, ())
        value = self.term(group.items[0]) if group.given else None
        with self.binding({"I": call("diag", call(b.EXTENT, value, 0))} if value and not self.is_known("I") else {}):
            arguments = self._arguments(group.items[group.given or 0 :])
        if below and len(arguments) == 1:  # Wishart_nu(S); the p of N_p(m, V) is only a dimension
            arguments.insert(0, (None, self.term(below[0])))
        law = families.from_book(word, arguments, self.notation, self.registry)
        self.notes += families.taken_for_granted(word, arguments, self.notation, self.registry)
        if value is None:
            return Operand(call(b.DRAW, law), is_apart=True)
        if group.given != 1:
            raise FullcondError(f"`{word}` is the density of one value, which stands before the `|`.")
        return Operand(call("exp", call("sum", call(b.LOG_DENSITY, value, law))), is_apart=True)

    def _from_code(self, word: str, group: Group) -> Operand:
        """`rnorm(1, m, s)`, `dnorm(m, p)`, or a density at a value, `dnorm(y, m, s)`."""
        arguments = self._arguments(group.items)
        if word.startswith("sample"):
            return Operand(call(b.DRAW, families.from_sample(arguments)), is_apart=True)
        logs = [term for label, term in arguments if label == "log"]
        arguments = [argument for argument in arguments if argument[0] != "log"]
        first = next((k for k, (label, _) in enumerate(arguments) if label in ("n", "x")), None)
        first = next((k for k, (label, _) in enumerate(arguments) if not label), None) if first is None else first
        rest = [argument for k, argument in enumerate(arguments) if k != first]
        if families.is_r_draw(word):
            self.draws.add(id(next(iter(group.items), None)))
            if first is not None and families.draws_numbers(word):
                self.counts.append(arguments[first][1])
            return Operand(call(b.DRAW, families.from_r(word, rest, self.notation)), is_apart=True)
        family = by_name(self.registry).get(word)
        if family and len(arguments) <= len(family.signature()) and self.style != "R":
            return Operand(call(b.DRAW, families.as_written(word, arguments)), is_apart=True)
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
            return Operand(call(word, *terms))
        is_r = is_r and families.is_r_density(word)
        law = families.from_r(word, rest, self.notation) if is_r else families.as_written(word, rest)
        log_density = call(b.LOG_DENSITY, arguments[first][1], law)
        return Operand(log_density if logs and value_of(logs[0]) else call("exp", log_density), is_apart=True)

    def _truncation(self, term: Term, factors: deque[Factor]) -> Term:
        """Take a `T(lower, upper)` that follows a distribution or a density."""
        group = factors[1].group if len(factors) > 1 and factors[0].word in ("T", "I") else None
        if group is None or len(group.items) != 2 or factors[0].suffixes or factors[0].operator:
            return term
        factors.popleft(), factors.popleft()
        ends = zip(group.items, (-math.inf, math.inf), strict=True)
        bounds = [default if item is None else self.term(item) for item, default in ends]

        def bounded(part: Term) -> Term | None:
            if not is_call(part, b.DRAW, b.LOG_DENSITY):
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
        def is_rest(item: Item) -> bool:
            return item is None or (lone_word(item) in _THE_REST and not self.is_known(lone_word(item)))

        def variables(items: tuple[Item, ...]) -> list[Term]:
            named = (item for item in items if item is not None and not is_rest(item))
            return [self.formula(item.children[0] if kind(item) == "equation" else item) for item in named]  # type: ignore[union-attr]

        vocabulary, proposed = self.vocabulary, self.vocabulary.proposed
        if word == "L" and not proposed:
            return log_likelihood(vocabulary)
        conditions = group.items[group.given or len(group.items) :]
        of, given = variables(group.items[: group.given]), variables(conditions)
        if is_proposed := proposed in names_in(*of, *given):
            if self.node in names_in(*of, *given):
                raise FullcondError("Write the proposal's density out.")
            of, given = ([renamed(term, proposed, self.node) for term in side] for side in (of, given))
        if word == "L":
            log = log_likelihood(vocabulary)
        else:
            log = log_probability(vocabulary, self.node, of, None if any(map(is_rest, conditions)) else given)
        return at_proposal(vocabulary, self.node, log) if is_proposed else log
