"""Stan's operators and functions, in terms of BUGS's."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fullcond.errors import ModelError
from fullcond.frontends.stan.matrices import MATRIX_FUNCTIONS, concatenated, of_kind, one_dimensional, product
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import (
    AT_LEAST_MINUS_ONE,
    AT_MOST_ONE,
    NON_NEGATIVE,
    NOT_ZERO,
    NUMBER,
    ONE,
    POSITIVE,
    PROBABILITY,
    ZERO,
    may_break,
    require,
)
from fullcond.frontends.stan.texts import INFINITY, NAN, fill, is_test, simplified
from fullcond.frontends.stan.values import (
    RANKS,
    Range,
    Size,
    Term,
    Value,
    elementwise,
    filled_with,
    require_same,
    scalar,
    subscripted,
    transposed,
    whole_number,
)

_SAME_NAME = (
    "abs sqrt exp log log10 log1p expm1 logit floor sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh step"
)
_ELEMENTWISE = {name: name + "({0})" for name in _SAME_NAME.split()} | {
    "trunc": "truncate({0})",
    "fabs": "abs({0})",
    "ceil": "ceiling({0})",
    "round": "ifelse({0:+} < 0, -round(abs({0})), round({0}))",
    "square": "pow({0}, 2)",
    "pow": "pow({0}, {1})",
    "inv": "1 / {0:^}",
    "inv_sqrt": "1 / sqrt({0})",
    "inv_square": "pow({0}, -2)",
    "log2": "log({0}) / log(2)",
    "log1m": "log1p(-{0:^})",
    "log1p_exp": "softplus({0})",
    "inv_logit": "ilogit({0})",
    "log_inv_logit": "-softplus(-{0:^})",
    "log1m_inv_logit": "-softplus({0})",
    "log1m_exp": "log(-expm1({0}))",
    "log_diff_exp": "{0:+} + log(-expm1({1:+} - {0:*}))",
    "log_inv_logit_diff": "{0:+} - softplus({0}) + log(-expm1({1:+} - {0:*})) - softplus({1})",
    "exp2": "pow(2, {0})",
    "cbrt": "ifelse({0:+} < 0, -1, 1) * pow(abs({0}), 1 / 3)",
    "hypot": "sqrt(pow({0}, 2) + pow({1}, 2))",
    "atan2": "2 * atan({0:*} / (sqrt(pow({0}, 2) + pow({1}, 2)) + {1:+}))",
    "erf": "2 * phi(sqrt(2) * {0:*}) - 1",
    "erfc": "2 * phi(-sqrt(2) * {0:*})",
    "fdim": "max({0:+} - {1:*}, 0)",
    "fmod": "{0:+} - {1:*} * truncate({0:*} / {1:^})",
    "fma": "{0:*} * {1:*} + {2:+}",
    "lmultiply": "ifelse({0:+} == 0 && {1:+} == 0, 0, {0:*} * log({1}))",
    "lbeta": "loggam({0}) + loggam({1}) - loggam({0:+} + {1:+})",
    "lchoose": "logfact({0}) - logfact({1}) - logfact({0:+} - {1:*})",
    "choose": "ifelse({1:+} > {0:+}, 0, round(exp(logfact({0}) - logfact({1}) - logfact(abs({0:+} - {1:*})))))",
    "log_rising_factorial": "loggam({0:+} + {1:+}) - loggam({0})",
    "log_falling_factorial": "logfact({0}) - logfact({0:+} - {1:*})",
    "gamma_p": "pgamma({1}, {0}, 1)",
    "gamma_q": "exp(logtail.gamma({1}, {0}, 1))",
    "inc_beta": "pbeta({2}, {0}, {1})",
    "is_nan": "{0:+} != {0:+}",
    "is_inf": "abs({0}) == 1 / 0",
    "int_step": "{0:+} > 0",
    "to_int": "truncate({0})",
    "inv_cloglog": "icloglog({0})",
    "Phi": "phi({0})",
    "Phi_approx": "ilogit(0.07056 * pow({0}, 3) + 1.5976 * {0:*})",
    "inv_Phi": "probit({0})",
    "lgamma": "loggam({0})",
    "tgamma": "exp(loggam({0}))",
    "fmin": "min({0}, {1})",
    "fmax": "max({0}, {1})",
}
_ELEMENTWISE |= {"multiply_log": _ELEMENTWISE["lmultiply"], "binomial_coefficient_log": _ELEMENTWISE["lchoose"]}
GIVING_INTS = ("choose", "is_nan", "is_inf", "int_step", "to_int")
_CONSTANTS = {"pi": repr(math.pi), "e": repr(math.e), "sqrt2": "sqrt(2)", "machine_precision": "pow(2, -52)"}
_CONSTANTS |= {"not_a_number": NAN, "positive_infinity": INFINITY, "negative_infinity": f"-{INFINITY}"}
# These reject an argument outside their domain. The others give NaN.
_DOMAINS = {"log1p": AT_LEAST_MINUS_ONE, "log1m": AT_MOST_ONE, "inv_Phi": PROBABILITY, "Phi": NUMBER}
# The forms above are right for arguments of these kinds. The longer ones here are right for any.
_IN_GENERAL = {
    "tgamma": (NON_NEGATIVE, "ifelse({0:+} < 0, 1 - 2 * (floor({0}) %% 2), 1) * exp(loggam({0}))"),
    "step": (NUMBER, "1 - ({0:+} < 0)"),
    "fmin": (NUMBER, "ifelse({0:+} != {0:+}, {1}, ifelse({1:+} != {1:+}, {0}, min({0}, {1})))"),
    "fmax": (NUMBER, "ifelse({0:+} != {0:+}, {1}, ifelse({1:+} != {1:+}, {0}, max({0}, {1})))"),
}
# For data, which are computed just as written: these do not overflow, and are exact at whole powers.
_OF_DATA = {
    "tgamma": _IN_GENERAL["tgamma"][1],
    "log2": "ifelse(pow(2, round(log({0}) / log(2))) == {0:+}, round(log({0}) / log(2)), log({0}) / log(2))",
}
_REDUCTIONS = {name: name + "({0})" for name in ("sum", "prod", "mean", "sd", "min", "max")}
_REDUCTIONS |= {"variance": "pow(sd({0}), 2)", "dot_self": "inprod({0}, {0})"}
_REDUCTIONS |= {"log_sum_exp": "logsumexp({0})", "norm1": "sum(abs({0}))", "norm2": "sqrt(inprod({0}, {0}))"}
_OF_NOTHING = {"sum": "0", "dot_self": "0", "prod": "1", "min": INFINITY}
_OF_NOTHING |= dict.fromkeys(("max", "log_sum_exp"), f"-{INFINITY}")
_MOST_UNROLLED = 1000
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
        return replace(result, terms=a.addends + (b.addends if name == "+" else (Term(fill("-{:^}", b.text)),)))
    return result


def listed(out: Output, items: Sequence[Value], is_array: bool) -> Value:
    """A row vector or matrix `[a, b]`, or an array `{a, b}`."""
    for item in items:
        if not is_array:
            of_kind(item, "int", "real", "row_vector")
        require_same(item.sizes, items[0].sizes, items[0], item)
    kind = next((item.kind for item in items if item.kind != "int"), "int")
    kind = kind if is_array else "matrix" if items[0].sizes else "row_vector"
    sizes = Size.of(len(items)), *items[0].sizes

    target = out.temporary("listed", kind, sizes)
    for k, item in enumerate(items, start=1):
        out.assign(subscripted(target, [whole_number(Size.of(k))]), out.where_run(item))

    def at(indices: Sequence[str]) -> str:
        is_plain = indices[0].isdigit() and 1 <= int(indices[0]) <= len(items) and all(map(_is_single, indices))
        return items[int(indices[0]) - 1].at(indices[1:]) if is_plain else target.at(indices)

    is_small = math.prod(int(size.text) if size.text.isdigit() else math.inf for size in sizes) <= _MOST_UNROLLED
    return Value(kind, sizes, at, len(sizes), is_listed=is_small)


def _is_single(index: str) -> bool:
    return bool(index) and ":" not in index


def _reduced(name: str, out: Output, x: Value, other: Value | None = None) -> Value:
    """`sum`, `mean`, `max` and the like: of an array, or for a few of them, of two numbers."""
    if other is not None and name in ("min", "max"):
        return scalar(f"{name}({x.text}, {other.text})", "int" if x.kind == other.kind == "int" else "real")
    if other is not None:
        if name != "log_sum_exp":
            raise ModelError(f"`{name}` takes one argument.")
        return elementwise("logsumexp(c({0}, {1}))", x, other)
    if not x.sizes:
        raise ModelError(f"`{name}` takes an array, a vector or a matrix, not {x}.")
    is_int = x.kind == "int" and name in ("sum", "prod", "min", "max")
    known = getattr(np, name)(x.known) if is_int and x.known is not None and np.size(x.known) else None
    count = _count(x)
    text = _OF_NOTHING.get(name, NAN) if count.known == 0 else fill(_REDUCTIONS[name], out.whole(x))
    if name in ("mean", "sd", "variance") or (is_int and name in ("min", "max")):
        require(out, count, POSITIVE, f"the size of the argument of `{name}`")
    if name in ("sd", "variance") and count.known in (None, 1):
        text = f"ifelse({count.text} == 1, 0, {text})"
    return scalar(text, "int" if is_int else "real", known)


def _repeated(kind: str, x: Value, *counts: Value) -> Value:
    sizes = tuple(count.size for count in counts)
    if kind == "array":
        return Value(x.kind, sizes + x.sizes, lambda indices: x.at(indices[len(sizes) :]))
    require_same([*sizes, *x.sizes], [Size("", None)] * RANKS[kind], x, *counts)
    if x.kind == "vector":
        return Value(kind, x.sizes + sizes, lambda ij: x.at(ij[:1]))
    return Value(kind, sizes + x.sizes, lambda indices: x.at(indices[len(sizes) :]))


def _flattened(kind: str, x: Value) -> Value:
    """The elements in one dimension. A matrix is taken column by column, and an array row by row."""
    if len(x.sizes) != 2:
        return replace(one_dimensional(x), kind=kind)
    whole, x = x, x if x.kind == "matrix" else transposed(replace(x, kind="matrix"))
    rows, length = x.sizes[0].text, _count(x).size
    indices = "({0:+} - 1) %% {1:^} + 1", "({0:+} - 1) %/% {1:^} + 1"
    return Value(kind, (length,), lambda k: x.at([fill(index, k[0], rows) for index in indices]), flattened=whole)


def _length(size: Size) -> Value:
    """A size as an int, never below 0: a range such as `3:1` is empty."""
    return scalar(size.text if size.number else f"max({size.text}, 0)", "int", size.number)


def _count(x: Value) -> Value:
    numbers = [size.number for size in x.sizes if size.number is not None]
    text = " * ".join(fill("{:*}", _length(size).text) for size in x.sizes) or "1"
    return scalar(text, "int", math.prod(numbers) if len(numbers) == len(x.sizes) else None)


def _extent(x: Value, axis: int) -> Value:
    is_row = of_kind(x, "vector", "row_vector", "matrix").kind == "row_vector"
    sizes = (Size.of(1), *x.sizes) if is_row else (*x.sizes, Size.of(1))
    return _length(sizes[axis])


def _log_softmax(out: Output, x: Value) -> Value:
    x = out.sliceable(of_kind(x, "vector", "row_vector"), 1)
    return operation(out, "-", x, out.kept(_reduced("log_sum_exp", out, x)))


def _log_mix(out: Output, weight: Value, first: Value, second: Value | None = None) -> Value:
    """The log density of a mixture, from the log densities of two components, or from a vector of them."""
    weight = require(out, weight, PROBABILITY, "a weight of `log_mix`")
    if second:
        texts = weight.text, first.text, second.text
        return scalar(fill("logsumexp(c(log({0}) + {1:+}, log1p(-{0:^}) + {2:+}))", *texts))
    weight, first = (replace(one_dimensional(each), kind="vector") for each in (weight, first))
    return _reduced("log_sum_exp", out, elementwise("log({0}) + {1:+}", weight, first))


def _distance(name: str, out: Output, a: Value, b: Value) -> Value:
    if not (a.sizes or b.sizes):
        return elementwise("pow({0:+} - {1:*}, 2)" if name == "dot_self" else "abs({0:+} - {1:*})", a, b)
    return _reduced(name, out, operation(out, "-", _flattened("vector", a), _flattened("vector", b)))


def _reversed(x: Value) -> Value:
    last = (x if x.array_rank else one_dimensional(x)).sizes[0].text
    return Value(x.kind, x.sizes, lambda k: x.at([fill("{:+} + 1 - {:*}", last, k[0]), *k[1:]]))


def _sorted(out: Output, x: Value) -> Value:
    right, target = f"sort({out.whole(one_dimensional(x))})", out.temporary("sorted", x.kind, x.sizes)
    out.write((), target.at([x.sizes[0].span]), "<-", right)
    return target


def _dimensions(out: Output, x: Value) -> Value:
    is_vector = RANKS[x.kind] == 1
    sizes = [*map(_length, x.sizes), *[ONE] * is_vector] or [ONE]
    if x.kind == "row_vector":
        sizes[-2:] = sizes[-1], sizes[-2]
    numbers = [size.known for size in sizes]
    return replace(listed(out, sizes, is_array=True), known=None if None in numbers else np.array(numbers))


def _block(out: Output, m: Value, i: Value, j: Value, rows: Value, columns: Value) -> Value:
    return transposed(_segment(out, transposed(_segment(out, of_kind(m, "matrix"), i, rows)), j, columns))


def _as_matrix(out: Output, x: Value, rows: Value | None = None, columns: Value | None = None) -> Value:
    """`to_matrix`, which, if it is given sizes, fills them column by column."""
    if rows and columns:
        flat, sizes = _flattened("vector", x), (rows.size, columns.size)
        require_same(flat.sizes, [operation(out, "*", rows, columns).size], x, rows, columns)
        return Value("matrix", sizes, lambda ij: flat.at([fill("{:+} + ({:+} - 1) * {:*}", *ij, rows.text)]))
    if len(x.sizes) == 2 and not rows:
        return replace(x, kind="matrix")
    return _repeated("matrix", of_kind(x, "vector", "row_vector"), ONE)


def _evenly_spaced(kind: str, out: Output, n: Value, low: Value, high: Value) -> Value:
    template = "ifelse({0:+} == {1:+}, {3}, {2:+} + ({0:+} - 1) * ({3:+} - {2:*}) / max({1:+} - 1, 1))"
    return Value(kind, (n.size,), lambda k: fill(template, k[0], n.text, low.text, high.text))


def _running_sum(out: Output, x: Value) -> Value:
    x = out.kept(one_dimensional(x))
    return Value(x.kind, x.sizes, lambda k: f"sum({x.at([fill('1:{:^}', k[0])])})")


def _segment(out: Output, x: Value, first: Value, count: Value) -> Value:
    last = operation(out, "-", operation(out, "+", first, count), ONE)
    last = scalar(simplified(last.size.text), "int", last.known)
    part = subscripted(x, [Range(first.size, last.size)])
    return replace(part, sizes=(count.size, *part.sizes[1:]))


def _tail(out: Output, x: Value, count: Value) -> Value:
    skipped = operation(out, "-", whole_number(one_dimensional(x).sizes[0]), count)
    return _segment(out, x, operation(out, "+", skipped, ONE), count)


def _applied(name: str, out: Output, *arguments: Value) -> Value:
    """An elementwise function, in the simplest BUGS form that is right for these arguments."""
    template = _ELEMENTWISE[name]
    if name in _DOMAINS:
        arguments = (require(out, arguments[0], _DOMAINS[name], f"the argument of `{name}`"),)
    if name in _IN_GENERAL:
        usual, general = _IN_GENERAL[name]
        doubts = [may_break(out, argument, usual) for argument in arguments]
        template = general if any(doubts) else template
    if name in _OF_DATA and not out.is_random(arguments[0].at(next(out.each(arguments[0].sizes))[1])):
        template = _OF_DATA[name]
    result = elementwise(template, *arguments, keeps_int=name == "abs")
    return replace(result, kind="int") if name in GIVING_INTS and result.kind == "real" else result


def _with_arity(name: str) -> Callable[..., Value]:
    if "{2" in _ELEMENTWISE[name]:
        return lambda out, x, y, z: _applied(name, out, x, y, z)
    if "{1" in _ELEMENTWISE[name]:
        return lambda out, x, y: _applied(name, out, x, y)
    return lambda out, x: _applied(name, out, x)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _with_arity(name) for name in _ELEMENTWISE},
    **{name: partial(_reduced, name) for name in _REDUCTIONS},
    **{name: partial(lambda text, out: scalar(text), text) for name, text in _CONSTANTS.items()},
    "log2": lambda out, x=None: _applied("log2", out, x) if x else scalar("log(2)"),
    "log10": lambda out, x=None: _applied("log10", out, x) if x else scalar("log(10)"),
    "log_mix": _log_mix,
    "log_softmax": _log_softmax,
    "squared_distance": lambda out, a, b: _distance("dot_self", out, a, b),
    "distance": lambda out, a, b: _distance("norm2", out, a, b),
    "reverse": lambda out, x: _reversed(x),
    "sort_asc": _sorted,
    "sort_desc": lambda out, x: _reversed(_sorted(out, x)),
    "dims": lambda out, x: _dimensions(out, x),
    "append_array": concatenated,
    "block": _block,
    "sub_col": lambda out, m, i, j, n: _segment(out, subscripted(of_kind(m, "matrix"), [Range(), j]), i, n),
    "sub_row": lambda out, m, i, j, n: _segment(out, subscripted(of_kind(m, "matrix"), [i]), j, n),
    "to_matrix": _as_matrix,
    "to_array_2d": lambda out, m: replace(of_kind(m, "matrix"), kind="real"),
    "linspaced_vector": partial(_evenly_spaced, "vector"),
    "linspaced_row_vector": partial(_evenly_spaced, "row_vector"),
    "linspaced_array": partial(_evenly_spaced, "real"),
    "zeros_row_vector": lambda out, n: filled_with("0", "row_vector", (n.size,)),
    "ones_row_vector": lambda out, n: filled_with("1", "row_vector", (n.size,)),
    "zeros_array": lambda out, n: filled_with("0", "real", (n.size,)),
    "zeros_int_array": lambda out, n: filled_with("0", "int", (n.size,)),
    "ones_array": lambda out, n: filled_with("1", "real", (n.size,)),
    "ones_int_array": lambda out, n: filled_with("1", "int", (n.size,)),
    **MATRIX_FUNCTIONS,
    "softmax": lambda out, x: elementwise("exp({0})", _log_softmax(out, x)),
    "cumulative_sum": _running_sum,
    "size": lambda out, x: _length(x.sizes[0]) if x.array_rank else _count(x),
    "num_elements": lambda out, x: _count(x),
    "rows": lambda out, x: _extent(x, 0),
    "cols": lambda out, x: _extent(x, 1),
    "row": lambda out, x, i: subscripted(of_kind(x, "matrix"), [i]),
    "col": lambda out, x, j: subscripted(of_kind(x, "matrix"), [Range(), j]),
    "head": lambda out, x, n: subscripted(x, [Range(None, n.size)]),
    "tail": _tail,
    "segment": _segment,
    "rep_vector": lambda out, x, n: _repeated("vector", x, n),
    "rep_row_vector": lambda out, x, n: _repeated("row_vector", x, n),
    "rep_matrix": lambda out, x, *counts: _repeated("matrix", x, *counts),
    "rep_array": lambda out, x, *counts: _repeated("array", x, *counts),
    "zeros_vector": lambda out, n: _repeated("vector", scalar("0"), n),
    "ones_vector": lambda out, n: _repeated("vector", scalar("1"), n),
    "to_vector": lambda out, x: _flattened("vector", x),
    "to_row_vector": lambda out, x: _flattened("row_vector", x),
    "to_array_1d": lambda out, x: _flattened("int" if x.kind == "int" else "real", x),
}
