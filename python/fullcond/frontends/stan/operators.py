"""Stan's operators, in terms of BUGS's."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace

from fullcond.errors import ModelError
from fullcond.frontends.stan.matrices import MATRIX_FUNCTIONS, product
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import NOT_ZERO, ONE, ZERO, require
from fullcond.frontends.stan.texts import fill, is_test
from fullcond.frontends.stan.values import Term, Value, elementwise, scalar

_QUOTIENT = "truncate({0:*} / {1:^})"
_OPERATORS = {
    "+": "{0:+} + {1:+}",
    "-": "{0:+} - {1:*}",
    "*": "{0:*} * {1:*}",
    "/": "{0:*} / {1:^}",
    "^": "pow({0}, {1})",
}
_OPERATORS |= {"%/%": _QUOTIENT, "%": "{0:+} - {1:*} * " + _QUOTIENT}
_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ON_INTEGERS: dict[str, Callable[[int, int], float]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_INTEGERS |= {"%/%": lambda a, b: int(a / b) if b else 0, "%": lambda a, b: math.fmod(a, b) if b else 0}


def truth(x: Value) -> Value:
    """1 if the number is not 0, else 0."""
    text = x.text
    if x.known is not None:
        return ONE if x.known else ZERO
    return scalar(text if is_test(text) else fill("{:+} != 0", text), "int")


def negation(x: Value) -> Value:
    text = x.text
    if x.known is not None:
        return ZERO if x.known else ONE
    return scalar(fill("{:+} == 0", text.removesuffix(" != 0") if text.count(" ") == 2 else text), "int")


def _logical(name: str, a: Value, b: Value) -> Value:
    """`&&` or `||`. An index on the right may be out of range where the left settles the matter."""
    a, b = truth(a), truth(b)
    if a.known is not None:
        return b if bool(a.known) == (name == "&&") else a
    template = "ifelse({0}, {1}, 0)" if name == "&&" else "ifelse({0}, 1, {1})"
    return scalar(fill(template if "[" in b.text else f"{{:+}} {name} {{:+}}", a.text, b.text), "int")


def operation(out: Output, name: str, a: Value, b: Value) -> Value:
    """`a name b`, for any of Stan's binary operators."""
    is_known = a.known is not None and b.known is not None and not (a.sizes or b.sizes)
    if name in ("&&", "||"):
        return _logical(name, a, b)
    if name in _TESTS:
        known = int(_TESTS[name](a.known, b.known)) if is_known else None
        return scalar(fill(f"{{:+}} {name} {{:+}}", a.text, b.text), "int", known)
    if name == "*" and a.sizes and b.sizes:
        return product(out, a, b)
    if name == "\\" or (name == "/" and a.sizes and b.kind == "matrix"):
        return MATRIX_FUNCTIONS["mdivide_right" if name == "/" else "mdivide_left"](out, a, b)
    if (name == "/" and a.sizes and b.sizes) or (a.sizes and b.sizes and a.kind != b.kind and not a.array_rank):
        raise ModelError(f"`{name}` does not apply to {a} and {b}. For one element at a time, write `./` or `.*`.")
    name = "%/%" if name in ("/", "./") and a.kind == b.kind == "int" else name.lstrip(".")
    if name in ("%/%", "%"):
        require(out, b, NOT_ZERO, "the divisor of an int")
    template = "{1}" if name == "+" and out.texts(a) in (["0"], ["0.0"]) else _OPERATORS[name]
    result = elementwise(template, a, b, keeps_int=name != "^")
    if is_known and result.kind == "int" and name in _ON_INTEGERS:
        return replace(result, known=_ON_INTEGERS[name](a.known, b.known))
    if name in "+-" and not result.sizes and (a.terms or b.terms):
        added = b.addends if name == "+" else (Term(fill("-{:^}", b.text), truncates_to=b.interval),)
        return replace(result, terms=a.addends + added)
    return result
