"""The kernel of a density: what is left when every factor that does not contain the node is dropped.

It is found from the distribution's own log density, so a family or a pair that a student adds prints like the others.
The log of a kernel is a sum of coefficient * statistic, where only the statistics contain the node.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from fullcond.distributions import Distribution, Observable, Pareto, Shifted, Truncated, Uniform
from fullcond.distributions.domains import Domain, PositiveDefinite, Simplex
from fullcond.distributions.observable import WhichInterval
from fullcond.expr.formula import (
    ONE,
    ZERO,
    Array,
    Call,
    Expr,
    Quantity,
    Ref,
    Symbol,
    Total,
    array,
    call,
    coefficient,
    factors,
    formula,
    is_call,
    number,
    terms,
)
from fullcond.expr.functions import exp, inverse, lgamma, log, logdet, product, rearranged, softplus, total
from fullcond.expr.pretty import BESIDE, Template, board
from fullcond.expr.printing import Binding
from fullcond.teach.explain.algebra import (
    beside,
    cancelled,
    is_negative,
    multiplied_out,
    partitioned,
    powers_of,
    separated,
)
from fullcond.teach.explain.notation import notation_of
from fullcond.teach.explain.shorthand import held
from fullcond.teach.explain.tidy import listed_items, tidy

_Kernel = TypeVar("_Kernel", bound="DensityKernel")

_GAMMA = Template("Gamma(<0>)", lambda x: exp(lgamma(x)), latex=r"\Gamma\left(<0>\right)")
_DETERMINANT = Template("det(<0>)", lambda x: exp(logdet(x)), latex=r"\left|<0>\right|")
_TRACE = Template("trace(<0> <1>)", latex=r"\operatorname{tr}\left(<0>\,<1>\right)", inside=Binding.PRODUCT)
BETWEEN = Template("I(<0> <= <1> <= <2>)", latex=r"\mathbf{1}(<0> \le <1> \le <2>)")
MASS = Template("P(<0> <= <1> <= <2>)", latex=r"P\left(<0> \le <1> \le <2>\right)")


@dataclass(frozen=True)
class KernelVariable:
    """The node whose kernel is wanted. `symbols` are its own and any others that stand for functions of it."""

    unknown: Symbol
    support: Domain
    symbols: frozenset[Symbol]
    is_binary: bool = False  # then p^z (1 - p)^(1 - z) is kept whole
    has_fixed_total: bool = False  # whether a child's probabilities are known to have one sum, whatever the node is

    def is_in(self, expr: Quantity) -> bool:
        return not self.symbols.isdisjoint(formula(expr).symbols)

    def is_positive(self, expr: Expr) -> bool:
        if isinstance(expr, Ref):
            lower = number(self.support.lower)
            return expr.head is self.unknown and lower is not None and lower >= 0
        if formula(1 - expr) is Ref.of(self.unknown):
            upper = number(self.support.upper)
            return upper is not None and upper <= 1
        if is_call(expr, "mul", "div"):
            return all(self.is_positive(part) for part in expr.parts if self.is_in(part))
        return is_call(expr, "exp", "sqrt", "ilogit") or (is_call(expr, "pow") and self.is_positive(expr.parts[0]))

    def pieces(self, expr: Quantity) -> Iterator[Expr]:
        """The terms of a log density that contain the node, split as finely as the rules of logarithms allow."""
        expr = formula(expr)
        moving = [part for part in expr.parts if self.is_in(part)]
        if not self.is_in(expr) or is_call(expr, "barrier"):
            return
        if is_call(expr, "add"):
            yield from (piece for term in moving for piece in self.pieces(term))
        elif is_call(expr, "mul", "div") and len(moving) == 1 and (expr.head == "mul" or moving[0] is expr.parts[0]):
            rest = expr.rebuilt(ONE if part is moving[0] else part for part in expr.parts)
            yield from (formula(rest * piece) for piece in self.pieces(moving[0]))
        elif is_call(expr, "xlogy") and self.is_binary:
            yield Call.of("mul", held(expr.parts[0]), Call.of("log", expr.parts[1]))
        elif is_call(expr, "xlogy"):
            yield from self.pieces(expr.parts[0] * log(expr.parts[1]))
        elif expr.head is rearranged:
            yield from self.pieces(expr.parts[0])
        elif is_call(expr, "ifelse") and is_call(expr.parts[2], "barrier"):
            yield from self.pieces(expr.parts[1])
        elif (opened := self._log_opened(expr)) is not None:
            yield from self.pieces(opened)
        elif expr.head is total and isinstance(summand := expr.parts[0], Array) and len(summand.shape) == 1:
            yield from self._pieces_of_sum(summand)
        else:
            yield expr

    def _pieces_of_sum(self, summand: Array) -> Iterator[Expr]:
        """A sum over a list of different formulas, such as a multinomial's cells, is written out."""
        if items := listed_items(summand):
            yield from self.pieces(sum(items))
        else:
            for piece in self.pieces(summand.body):
                yield total(array(summand.head, summand.first, summand.last, piece))

    def _log_opened(self, expr: Expr) -> Quantity | None:
        """Apply a rule of logarithms, such as log(a b) = log a + log b; None if there is none to apply."""
        if expr.head is logdet and expr.parts[0].head is inverse:
            return -logdet(expr.parts[0].parts[0])
        if not is_call(expr, "log"):
            return None
        inner = expr.parts[0]
        if inner.head is total and (self.has_fixed_total or self._is_whole(inner.parts[0])):
            return 0
        if is_call(inner, "exp"):
            return inner.parts[0]
        if is_call(inner, "ilogit"):
            return inner.parts[0] - softplus(inner.parts[0])
        if is_call(rest := formula(1 - inner), "ilogit"):
            return -softplus(rest.parts[0])
        if not is_call(inner, "mul", "div", "pow", "sqrt") or not self.is_positive(inner):
            return None
        if inner.head == "mul":
            return sum(log(part) for part in inner.parts if self.is_in(part))
        if inner.head == "div":
            return sum(sign * log(part) for sign, part in zip((1, -1), inner.parts, strict=True) if self.is_in(part))
        return log(inner.parts[0]) * (inner.parts[1] if inner.head == "pow" else 0.5)

    def _is_whole(self, expr: Expr) -> bool:
        is_element = isinstance(expr, Array) and expr.body is Ref.of(self.unknown, expr.head)
        return isinstance(self.support, Simplex) and is_element and number(expr.shape[0]) == self.unknown.shape[0]


@dataclass
class DensityKernel:
    """A log kernel, as a coefficient for each statistic of the node, and the indicators that bound the node."""

    node: KernelVariable
    coefficients: dict[Expr, Expr] = field(default_factory=dict)  # by statistic
    limits: list[Expr] = field(default_factory=list)  # indicators

    @classmethod
    def of(cls: type[_Kernel], node: KernelVariable, distribution: Distribution, value: Expr) -> _Kernel:
        kernel = cls(node)
        if isinstance(distribution, Observable):
            interval = distribution.interval(value)
            if interval and node.support.whole and isinstance(distribution, WhichInterval):  # a cut is not above itself
                kernel.limits.append(formula(call("lt", *interval[:2]) * call("le", *interval[1:])))
            else:
                kernel.limits.append(_between(*interval) if interval else call("eq", value, distribution.result))
            return kernel
        base = distribution.untruncated
        kernel.add(node.pieces(base.log_density(value)))
        lower, upper = distribution.support.lower, distribution.support.upper
        if base is not distribution and any(node.is_in(given) for _, given, _ in distribution.parameters):
            kernel.add([-log(MASS.of(lower, notation_of(base), upper))])
        is_cut = isinstance(distribution, Truncated | Uniform | Pareto | Shifted) and node.is_in(value)
        if is_cut or node.is_in(lower) or node.is_in(upper):
            kernel.limits.append(_between(lower, value, upper))
        return kernel

    def add(self, pieces: Iterable[Quantity]) -> None:
        for piece in map(formula, pieces):
            statistic, rest = partitioned(piece, self._is_statistic)
            self.coefficients[statistic] = self.coefficients.get(statistic, ZERO) + rest

    def _is_statistic(self, factor: Expr) -> bool:
        """A logarithm stays with the statistic, so that x log b can be shown as b^x."""
        return self.node.is_in(factor) or self._exponential(factor) is not None

    @property
    def pieces(self) -> list[Expr]:
        return [_tidy_product(rest, statistic) for statistic, rest in self.coefficients.items() if rest is not ZERO]

    def factors(self) -> list[Expr]:
        """The kernel as a product: powers, then one exponential, then indicators."""
        powers, exponent = list[Expr](), list[Expr]()
        for piece in self.pieces:
            if (power := self._power(piece)) is not None:
                powers.append(power)
            else:
                exponent += terms(piece)
        divisors = [power for power in powers if is_call(power, "pow") and is_negative(power.parts[1])]
        above = [power for power in powers if power not in divisors]
        above += [formula(exp(sum(exponent)))] if exponent else []
        if divisors and not all(map(_has_plain_base, divisors)):
            below = beside([formula(power.parts[0] ** -power.parts[1]) for power in divisors])
            return [Call.of("div", beside(above), below), *self.limits]
        return [*divisors, *above, *self.limits]

    def _power(self, piece: Expr) -> Expr | None:
        """Rewrite exp(c log b) as b^c, or return None if the piece has no logarithm."""
        for factor in sorted(factors(piece), key=lambda factor: not self.node.is_in(factor)):
            if (base := self._exponential(factor)) is not None:
                return formula(base ** call("mul", ONE, *(other for other in factors(piece) if other is not factor)))
        multiple, rest = coefficient(piece)
        whole = math.exp(min(abs(multiple), 10))
        if multiple and math.isclose(whole, round(whole), rel_tol=1e-14):  # the logarithm of a number, evaluated
            return formula(round(whole) ** (math.copysign(1, multiple) * rest))
        return None

    def _exponential(self, expr: Expr) -> Expr | None:
        """exp(expr), if that is simpler than expr."""
        if is_call(expr, "softplus"):
            return formula(1 + exp(expr.parts[0]))
        if isinstance(expr, Total) and expr.head[0] == "sum" and (power := self._power(expr.parts[1])) is not None:
            return Total.of(("prod", expr.head[1]), expr.parts[0], power)
        if expr.head is total and isinstance(each := expr.parts[0], Array):
            power = self._power(each.body)
            return None if power is None else formula(product(array(each.head, each.first, each.last, power)))
        return base_of(expr)


class ShownKernel(DensityKernel):
    """A kernel for a reader. Its terms are tidied, so that more are alike, but can then only be printed."""

    def add(self, pieces: Iterable[Quantity]) -> None:
        for piece in map(formula, pieces):
            tidied = tidy(call("mul", *map(self._with_trace, factors(piece))))
            for part in [tidied] if self.node.is_binary else map(tidy, self.node.pieces(tidied)):
                rest, statistic = separated(part, self._is_statistic)
                self.coefficients[statistic] = self.coefficients.get(statistic, ZERO) + rest

    def has_terms_of(self, other: DensityKernel) -> bool:
        """Whether two kernels have the same statistics and coefficients, as far as simplification shows."""
        for statistic in self.coefficients.keys() | other.coefficients.keys():
            mine, theirs = (kernel.coefficients.get(statistic, ZERO) for kernel in (self, other))
            if number(tidy(sum(multiplied_out(tidy(mine))) - sum(multiplied_out(tidy(theirs))))) != 0:
                return False
        return True

    def _with_trace(self, expr: Expr) -> Expr:
        """The sum of A * X, element by element, is the trace of A X if X is symmetric."""
        if expr.head is total and isinstance(self.node.support, PositiveDefinite) and len(expr.parts[0].shape) == 2:
            rows = expr.parts[0]
            if isinstance(rows, Array) and isinstance(row := rows.body, Array) and len(factors(row.body)) == 2:
                matrices = (rows.rebuilt([*rows.parts[:2], row.rebuilt([*row.parts[:2], f])]) for f in row.body.parts)
                return _TRACE.of(*matrices)
        return expr


def _tidy_product(rest: Expr, statistic: Expr) -> Expr:
    """Multiply in the order that a textbook uses: tau (y - mu)^2, but b tau."""
    is_first = isinstance(statistic, Ref) and any(is_call(factor, "pow") for factor in factors(rest))
    return formula(statistic * rest if is_first else rest * statistic)


def base_of(expr: Expr) -> Expr | None:
    """exp(expr), if expr is a logarithm."""
    if is_call(expr, "log", "log1p", "lgamma"):
        inner = expr.parts[0]
        return _GAMMA.of(inner) if expr.head == "lgamma" else inner if expr.head == "log" else formula(1 + inner)
    if expr.head is logdet:
        return _DETERMINANT.of(expr.parts[0])
    return None


def in_short_factors(expr: Expr, width: int) -> list[Expr]:
    """The same product in factors that each fit a line, as far as the rules of products and powers allow."""
    if len(board(expr)) <= width:
        return [expr]
    if isinstance(expr, Total) and expr.head[0] == "prod":
        inner = width - (len(board(expr)) - len(board(expr.parts[1])))
        return [Total.of(expr.head, expr.parts[0], part) for part in in_short_factors(expr.parts[1], inner)]
    if is_call(expr, "div"):
        divisors = (Call.of("div", ONE, part) for part in in_short_factors(expr.parts[1], width))
        return [*(part for part in in_short_factors(expr.parts[0], width) if part is not ONE), *divisors]
    if expr.head is BESIDE or is_call(expr, "mul"):
        return [piece for part in expr.parts for piece in in_short_factors(part, width)]
    bases = powers_of(expr.parts[0])[1] if is_call(expr, "exp") else {}
    if sums := [base for base, power in bases.items() if power == 1 and is_call(base, "add")]:
        multiple, _ = separated(expr.parts[0], lambda base: base is sums[0])
        parts = (Call.of("exp", cancelled(multiple * term)) for term in sums[0].parts)
        return [piece for part in parts for piece in in_short_factors(part, width)]
    return [expr]


def _has_plain_base(power: Expr) -> bool:
    return isinstance(power.parts[0], Ref) or power.parts[0].head is _DETERMINANT


def _between(lower: Quantity, value: Quantity, upper: Quantity) -> Expr:
    upper = math.inf if formula(math.inf) in terms(formula(upper)) else upper
    if number(lower) == -math.inf or number(upper) == math.inf:
        return formula(call("le", lower, value) * call("le", value, upper))
    return BETWEEN.of(lower, value, upper)
