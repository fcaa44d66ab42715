"""The constant C of a zeros or ones trick, found in the statements as they were written.

Minus the log density is split into a sum. C is the one fixed summand that is a large whole number, or the log of one.
Other fixed summands, such as log(2 pi) / 2, belong to the likelihood.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fullcond.distributions import Poisson
from fullcond.expr.formula import Ref
from fullcond.frontends import syntax
from fullcond.graph.build.builtins import density_function
from fullcond.graph.build.translate import Translator, parameterisation_of
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Variable

LARGE = 10  # a smaller number may be part of an ordinary density
_LARGE_DIVISOR = 100  # a smaller one, unless it is 10, may be a known scale
_DEEPEST = 4  # definitions, below which is the likelihood and no constant
_TINY = 1e-5  # as is added to a likelihood to keep it from 0


class _Summand(NamedTuple):
    """A summand of minus the log density: weight * term, or weight * log(term) if `is_logged`."""

    term: syntax.Term
    translator: Translator
    weight: float
    is_logged: bool
    depth: int = 0  # the definitions that lie between it and the trick

    @property
    def function(self) -> str | None:
        return self.term.function if isinstance(self.term, syntax.Call) else None

    @property
    def arguments(self) -> list[_Summand]:
        return [self._replace(term=term) for term in self.term.arguments] if isinstance(self.term, syntax.Call) else []

    @property
    def is_whole_density(self) -> bool:
        """Whether it is a name or a call such as `dpois(y, m)`, so that no number beside it is the density's own."""
        is_call = self.function and density_function(self.function, self.translator.registry)
        return isinstance(self.term, syntax.Name) or bool(is_call)

    def times(self, factor: float) -> _Summand:
        return self._replace(weight=self.weight * factor)


def log_constant(graph: Graph, factor: Factor) -> float | None:
    """What the constant takes off each row's log density: 0 if there is none, and None if it is in doubt."""
    statement, translator = graph.as_written(factor)
    assert isinstance(statement, syntax.Stochastic)
    parameter = parameterisation_of(statement.distribution, graph.registry)[1][0]
    if isinstance(factor.distribution, Poisson):
        return _constant(graph, _Summand(parameter, translator, weight=1, is_logged=False))
    probability = _Summand(parameter, translator, weight=-1, is_logged=True)
    is_ones = factor.variable.values[factor.elements].all()  # an observed 0 has the probability 1 - p
    return _constant(graph, probability) if is_ones else _constant_of_complement(graph, probability)


def _constant_of_complement(graph: Graph, part: _Summand) -> float | None:
    """The constant in q, where the part is written as 1 - q."""
    if definitions := _definitions_of(graph, part):
        return _common(_constant_of_complement(graph, definition) for definition in definitions)
    match part.function, part.arguments:
        case "+", [one, rest] if _fixed_value(graph, one) == 1 and rest.function == "-":
            return _constant(graph, rest.arguments[0])
    return 0.0


def _constant(graph: Graph, part: _Summand) -> float | None:
    """The constant in one statement, or else in what that statement is computed from; None if it is in doubt."""
    summands = [(summand, _fixed_value(graph, summand)) for summand in _summands(graph, part)]
    varying = [summand for summand, value in summands if value is None]
    fixed = [(summand, size) for summand, value in summands if value is not None and (size := _size(summand, value))]
    if len(fixed) == len(varying) == 1 and varying[0].is_whole_density:
        size = fixed[0][1]
        is_round = _is_whole(_divisor(size) if part.is_logged else size) or _is_large_and_round(size, is_logged=False)
        return size if size > 0 and is_round else None

    found = [(summand, size) for summand, size in fixed if _is_large_and_round(size, summand.is_logged)]
    if len(found) > 1:
        found = [(summand, size) for summand, size in found if summand.is_logged == part.is_logged] or found
    if found:
        return found[0][1] if len(found) == 1 else None
    if any(_may_be_constant(size, part.is_logged) for _, size in fixed):
        return None
    inner = [_constant_within(graph, summand) for summand in varying]
    return None if None in inner else sum(filter(None, inner))


def _constant_within(graph: Graph, part: _Summand) -> float | None:
    """The constant that all of a part's cases have: a name's definitions, an `ifelse`'s branches, a mixture's terms."""
    if part.function == "+":
        constants = [_constant(graph, term) for term in part.arguments]
        has_weights = any(constant is not None and constant < math.log(LARGE) for constant in constants)
        return 0.0 if has_weights else _common(constants)
    cases = part.arguments[1:] if part.function == "ifelse" else _definitions_of(graph, part)
    if cases:
        return _common(_constant(graph, case) for case in cases)
    # A weight that differs from row to row would multiply a constant within it.
    is_power = part.is_logged and part.function in ("^", "pow")
    weighted = part.arguments[:1] if is_power else part.arguments if part.function == "*" else []
    return None if any(_constant(graph, each) for each in weighted) else 0.0


def _common(constants: Iterable[float | None]) -> float | None:
    different = set(constants)
    return different.pop() if len(different) == 1 else None


def _summands(graph: Graph, part: _Summand) -> list[_Summand]:
    """A part split into a sum, as far as one statement spells it out."""
    if not part.arguments or _fixed_value(graph, part) is not None:
        return [part]
    pieces = _pieces(graph, part)
    return [summand for piece in pieces for summand in _summands(graph, piece)] if pieces else [part]


def _pieces(graph: Graph, part: _Summand) -> list[_Summand]:
    """The summands that a part's outermost function gives, if any."""
    match part.function, part.is_logged, part.arguments:
        case ("+", False, pieces) | ("*", True, pieces):
            return pieces
        case "-", False, [negated]:
            return [negated.times(-1)]
        case "/", True, [above, below]:
            return [above, below.times(-1)]
        case "/", False, [above, below] if divisor := _fixed_value(graph, below):
            return [above.times(1 / divisor)]
        case "^" | "pow", True, [base, exponent] if power := _fixed_value(graph, exponent):
            return [base.times(power)]
        case ("log", False, [inner]) | ("exp", True, [inner]):
            return [inner._replace(is_logged=not part.is_logged)]
        case "*" | "+" | "min" | "max", _, [first, second]:
            for number, rest in ((first, second), (second, first)):
                if (value := _fixed_value(graph, number)) is None:
                    continue
                if part.function == "*":
                    return [rest.times(value)]
                if part.function != "+" or abs(value) <= _TINY:  # it only keeps the parameter in range
                    return [rest]
    return []


def _fixed_value(graph: Graph, part: _Summand) -> float | None:
    """The term's value, if it is one known number for all the rows."""
    expr, rows = part.translator.term(part.term), part.translator.rows
    if expr.shape or (expr.free and not (isinstance(part.term, syntax.Name) and rows.size > 1)):
        return None
    values = graph.lowering.constant(expr, rows)
    return None if values is None or np.ptp(values) else float(values[0])


def _size(summand: _Summand, value: float) -> float:
    """What a fixed summand takes off the log density."""
    with np.errstate(all="ignore"):
        size = summand.weight * (np.log(value) if summand.is_logged else value)
    return float(np.nan_to_num(size, posinf=0, neginf=0))


def _is_whole(number: float) -> bool:
    return math.isclose(number, round(number), rel_tol=1e-9)


def _divisor(size: float) -> float:
    """The number that a summand of this size divides the density by, kept from overflowing."""
    return math.exp(min(size, 700))


def _is_large_and_round(size: float, is_logged: bool) -> bool:
    """Whether a summand is a large whole number, or divides the density by one."""
    if not is_logged and size >= LARGE:
        return _is_whole(size) or _is_whole(size / math.log(10))
    divisor = _divisor(size)
    return _is_whole(divisor) and (round(divisor) >= _LARGE_DIVISOR or round(divisor) == LARGE)


def _may_be_constant(size: float, in_product: bool) -> bool:
    """Whether a summand is too large, or too round, to be taken for the likelihood's own."""
    number = _divisor(size) if in_product else size
    return size > 0 and (number >= LARGE or _is_whole(number))


def _definitions_of(graph: Graph, part: _Summand) -> list[_Summand]:
    """The right sides of the statements that define a part, if the part is just a name."""
    if not isinstance(part.term, syntax.Name) or part.depth == _DEEPEST:
        return []
    expr, found = part.translator.term(part.term), []
    if isinstance(expr, Ref) and isinstance(variable := expr.head, Variable):
        for owner, _ in variable.owners(graph.dependence.elements(expr, part.translator.rows)[1]):
            if isinstance(owner, Definition) and not graph.dependence.recursion_of(owner):
                statement, translator = graph.as_written(owner)
                if isinstance(statement, syntax.Assignment):
                    found.append(part._replace(term=statement.value, translator=translator, depth=part.depth + 1))
    return found
