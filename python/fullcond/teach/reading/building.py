"""Building BUGS terms. The functions named here are ones that no text can name; `translator` gives their meaning."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import TypeGuard

from fullcond.errors import FullcondError, Place
from fullcond.frontends.syntax import Call, Name, Number, Stochastic, Term, terms_in

MOST_TERMS = 4000  # in one answer, with its working lines put in; a long derivation has 400
NOWHERE = Place(1, 1, 1, "")

KERNEL = "logkernel"  # `alpha ~ logkernel(formula)` gives a conditional that has no name
BESIDE = "%beside"  # (a, b): `a b`, which for matrices is their product
TIMES = "%times"  # (a, b): `a * b` in mathematics, likewise
POWER = "%power"  # (a, b): `a^b` in mathematics, where a matrix to the -1 is its inverse
SUM, PRODUCT, ARRAY = "%sum", "%prod", "%array"  # (counter, range, term)
ELEMENT = "%element"  # (array, *indices)
EXTENT = "%extent"  # (array, axis)
SELECTION = "%selection"  # (array, test, axis): R's `y[g == j]`
IN_GROUP = "%in_group"  # (vector, i, j): `y_{ij}` of data in one column, until a sum says which index is the group
RECYCLED = "%recycled"  # (arithmetic in R), where a vector beside a matrix is repeated for each column
AS_COLUMNS = "%as_columns"  # (results): R's `apply` and `sapply` make a column of each result that is a vector
IDENTITY = "%identity"  # (size): `I`, which has this size unless it is added to a matrix
ONE_EACH = "%one_each"  # (probabilities, values): the probabilities, if there is one for each value
OBSERVED = "%observed"  # (data)
LOG = "%log"  # (a product): its logarithm, taken factor by factor so that nothing underflows
LOG_DENSITY = "%log_density"  # (value, distribution), element by element
DRAW = "%draw"  # (distribution): a distribution that stands in a formula, as in `1 / rgamma(1, a, b)`
SHIFTED = "%shifted"  # (distribution, shift), itself a distribution
TRUNCATED = "%truncated"  # (distribution, lower, upper), likewise
TESTS = ("==", "!=", "<", "<=", ">", ">=", "&&", "||", "!", OBSERVED)


def call(function: str, *arguments: Term | float) -> Call:
    return Call(function, tuple(map(term_of, arguments)), NOWHERE)


def term_of(value: Term | float) -> Term:
    return Number(float(value), NOWHERE) if isinstance(value, int | float) else value


def name(word: str, *indices: Term | None) -> Name:
    return Name(word, indices or None, NOWHERE)


def minus(a: Term | float, b: Term | float) -> Call:
    return call("+", a, call("-", b))


def is_call(term: Term | None, *functions: str) -> TypeGuard[Call]:
    return isinstance(term, Call) and term.function in functions


def is_name(term: Term | None, word: str) -> TypeGuard[Name]:
    return isinstance(term, Name) and term.name == word


def value_of(term: Term | None) -> float | None:
    """The value of a number, with its sign; otherwise None."""
    if is_call(term, "-") and isinstance(term.arguments[0], Number):
        return -term.arguments[0].value
    return term.value if isinstance(term, Number) else None


def law_with_bounds(statement: Stochastic) -> Call:
    """A statement's distribution, truncated if bounds follow it."""
    law, bounds = statement.distribution, statement.bounds
    return call(TRUNCATED, law, bounds.lower or -math.inf, bounds.upper or math.inf) if bounds else law


def too_long() -> FullcondError:
    return FullcondError(f"With its working put in, this is past the limit of {MOST_TERMS:,} symbols.")


def inside(*roots: Term | None) -> list[Term]:
    """The terms and all those inside them, up to the limit."""
    if len(found := list(islice(terms_in(*roots), MOST_TERMS + 1))) > MOST_TERMS:
        raise too_long()
    return found


def names_in(*roots: Term | None) -> list[str]:
    return list(dict.fromkeys(term.name for term in reversed(inside(*roots)) if isinstance(term, Name)))


def structure_of(term: Term) -> tuple[object, ...]:
    """A term without its places or the serial numbers of its counters, for comparing."""
    words = ((getattr(part, "name", "") or getattr(part, "function", ""), part) for part in inside(term))
    return tuple(word.partition("#")[0] or value_of(part) for word, part in words)


def rewritten(term: Term, rule: Callable[[Term], Term | None]) -> Term:
    """Replace, from the top down, each term for which the rule gives a replacement."""
    if (replacement := rule(term)) is not None:
        return replacement
    if isinstance(term, Call):
        return replace(term, arguments=tuple(rewritten(argument, rule) for argument in term.arguments))
    if isinstance(term, Name) and term.indices:
        return replace(term, indices=tuple(slot and rewritten(slot, rule) for slot in term.indices))
    return term
