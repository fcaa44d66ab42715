"""A log density, written as the product that a textbook prints."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

from fullcond.distributions.real import LOG_TWO_PI
from fullcond.expr.formula import Call, array, call, coefficient, factors, formula, substitute
from fullcond.expr.functions import exp, product, total
from fullcond.expr.nodes import ONE, ZERO, Array, Expr, Quantity, is_call, number
from fullcond.expr.pretty import Template
from fullcond.expr.printing import Binding, fraction
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.graph.rows import ONE_ROW
from fullcond.teach.explain.algebra import beside, is_negative, is_range, multiplied
from fullcond.teach.explain.kernels import base_of
from fullcond.teach.integrating.algebra import summands
from fullcond.teach.integrating.names import which_rows

_RANGE = Template("<0> = <1>:<2>", latex=r"<1> \le <0> \le <2>", inside=Binding.ATOM)
_TWO_PI = Template("(2 pi)", lambda: 2 * math.pi, latex=r"(2\pi)").of()


def over_counters(operation: str, counters: Iterable[Expr], body: Expr) -> Expr:
    """The "sum" or "prod" of a formula over some counters, for printing."""
    counters = list(counters)
    gaps = ",".join(f"<{position + 1}>" for position in range(len(counters)))
    below = gaps if len(counters) == 1 and not counters[0].parts else f"{{{gaps}}}"
    plain, latex = f"{operation}_{below} <0>", rf"\{operation}_{{{gaps}}} <0>"
    return Template(plain, latex=latex, inside=Binding.PRODUCT, binding=Binding.PRODUCT).of(body, *counters)


def over_rows(factor: Factor, body: Expr) -> Expr:
    if factor.rows.size == 1 or not factor.loops:
        return substitute(body, factor.rows.values_at(0))
    if note := which_rows(factor):
        return over_counters("prod", [note], body)
    is_all = factor.elements.size == factor.variable.size
    ranges = (_RANGE.of(c, *span.parts[:2]) if is_range(span) else c for c, span in factor.loops.items())
    return over_counters("prod", factor.loops if is_all else ranges, body)


def as_product(graph: Graph, logs: Mapping[Factor | None, Expr], is_kept: Callable[[Expr], bool]) -> list[Expr]:
    """The factors of exp(the sum of the logs over their rows), with only the terms that are kept."""
    common, plates = list[Expr](), list[Expr]()
    for factor, log_density in logs.items():
        kept = [term for term in log_terms(log_density) if is_kept(term)]
        if factor is None or factor.rows.size == 1:
            common += [substitute(term, factor.rows.values_at(0)) if factor else term for term in kept]
            continue
        # A ratio of gamma functions stays in one piece.
        own = [t for t in kept if not t.free.isdisjoint(factor.rows.columns) or is_call(coefficient(t)[1], "lgamma")]
        common += [_times_rows(graph, factor, term) for term in kept if term not in own]
        plates += [over_rows(factor, part) for part in exponentiated(own)]
    return [*exponentiated(common), *plates] or [ONE]


def log_terms(log_density: Quantity) -> Iterator[Expr]:
    """The terms, with the logarithm of a product or a ratio taken apart, and log(2 pi) under its name."""
    for term in summands(log_density):
        term = formula(term.parts[0] * call("log", term.parts[1])) if is_call(term, "xlogy") else term
        inner = next((part for part in factors(term) if is_call(part, "log")), None)
        if inner is not None and is_call(inner.parts[0], "mul", "div") and fraction(inner.parts[0])[0] > 0:
            _, above, below = fraction(inner.parts[0])
            power = substitute(term, {inner: ONE})
            yield from (formula(power * call("log", part)) for part in above if part is not ONE)
            yield from (formula(-power * call("log", part)) for part in below)
        elif (value := number(term)) is not None and abs((halves := 2 * value / LOG_TWO_PI) - round(halves)) < 1e-9:
            yield formula(round(halves) / 2 * Call.of("log", _TWO_PI))
        else:
            yield term


def _times_rows(graph: Graph, factor: Factor, term: Expr) -> Expr:
    count = multiplied(values.shape[0] for values in factor.loops.values())
    value = None if count.free else graph.dependence.fixed(count, ONE_ROW)
    return formula((count if value is not None and value[0] == factor.rows.size else factor.rows.size) * term)


def exponentiated(logs: list[Expr]) -> list[Expr]:
    """A ratio of powers, and an exponential."""
    powers, exponent, products = dict[Expr, Expr](), list[Expr](), list[Expr]()
    vectors: dict[tuple[Expr, ...], list[tuple[float, Array]]] = {}  # sums over elements, by their range
    for term in logs:
        if (value := number(term)) is not None and abs(value) < 600:
            powers[ONE] = formula(powers.get(ONE, ZERO) + value)
        elif (rest := coefficient(term)[1]).head is total and isinstance(rest.parts[0], Array):
            each = rest.parts[0]
            if len(each.shape) > 1:
                exponent.append(term)
            else:
                vectors.setdefault(each.parts[:2], []).append((coefficient(term)[0], each))
        elif logarithm := next((part for part in factors(term) if base_of(part) is not None), None):
            base = formula(base_of(logarithm))
            powers[base] = formula(powers.get(base, ZERO) + substitute(term, {logarithm: ONE}))
        else:
            exponent.append(term)
    for (first, last), sums in vectors.items():
        k = sums[0][1].head
        body = sum(weight * substitute(each.body, {each.head: k}) for weight, each in sums)
        inner = beside(exponentiated(list(log_terms(body))))
        products.append(formula(product(array(k, first, last, Call.of("mul", ONE, inner)))))
    constant = number(powers.pop(ONE, ZERO)) or 0.0
    above, below = [formula(math.exp(constant))] * (abs(constant) > 1e-12), list[Expr]()
    for base, power in powers.items():
        if power is not ZERO:
            is_below = is_negative(power)
            (below if is_below else above).append(formula(base ** (-power if is_below else power)))
    ratio = [Call.of("div", beside(above), beside(below))] if below else [beside(above)] if above else []
    return [*ratio, *products, *([formula(exp(sum(exponent)))] if exponent else [])]
