"""Stan's functions of numbers and its reductions, in terms of BUGS's; and the table of all its functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fullcond.errors import ModelError
from fullcond.frontends.stan.containers import CONTAINER_FUNCTIONS, count_of, flattened
from fullcond.frontends.stan.matrices import MATRIX_FUNCTIONS, of_kind, one_dimensional
from fullcond.frontends.stan.operators import operation
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import (
    AT_LEAST_MINUS_ONE,
    AT_MOST_ONE,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    PROBABILITY,
    may_break,
    require,
)
from fullcond.frontends.stan.texts import INFINITY, NAN, fill
from fullcond.frontends.stan.values import Size, Term, Value, elementwise, require_same, scalar

_MOST_SUMMED_AFRESH = 30  # a longer `cumulative_sum` is a recursion, whose cost does not grow with the square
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
    "atan2": "ifelse({0:+} == 0, acos(-1) * ({1:+} < 0), 2 * atan({0:*} / (sqrt(pow({0}, 2) + pow({1}, 2)) + {1:+})))",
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
    "std_normal_qf": "probit({0})",
    "lgamma": "loggam({0})",
    "tgamma": "exp(loggam({0}))",
    "fmin": "min({0}, {1})",
    "fmax": "max({0}, {1})",
}
_ELEMENTWISE |= {"multiply_log": _ELEMENTWISE["lmultiply"], "binomial_coefficient_log": _ELEMENTWISE["lchoose"]}
GIVING_INTS = ("choose", "is_nan", "is_inf", "int_step", "to_int", "rank", "sort_indices_asc", "sort_indices_desc")
_CONSTANTS = {"pi": repr(math.pi), "e": repr(math.e), "sqrt2": "sqrt(2)", "machine_precision": "pow(2, -52)"}
_CONSTANTS |= {"not_a_number": NAN, "positive_infinity": INFINITY, "negative_infinity": f"-{INFINITY}"}
# These reject an argument outside their domain. The others give NaN.
_DOMAINS = {
    "log1p": AT_LEAST_MINUS_ONE,
    "log1m": AT_MOST_ONE,
    "inv_Phi": PROBABILITY,
    "std_normal_qf": PROBABILITY,
    "Phi": NUMBER,
}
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
    count = count_of(x)
    text = _OF_NOTHING.get(name, NAN) if count.known == 0 else fill(_REDUCTIONS[name], out.whole(x))
    if name in ("mean", "sd", "variance") or (is_int and name in ("min", "max")):
        require(out, count, POSITIVE, f"the size of the argument of `{name}`")
    if name in ("sd", "variance") and count.known in (None, 1):
        text = f"ifelse({count.text} == 1, 0, {text})"
    result = scalar(text, "int" if is_int else "real", known)
    if name == "sum" and count.known != 0:  # if it reaches `target`, each element is an observation of its own
        loops, indices = next(out.each(x.sizes))
        return replace(result, terms=(Term(x.at(indices), loops=loops),))
    return result


def _log_softmax(out: Output, x: Value) -> Value:
    x = out.sliceable(of_kind(x, "vector", "row_vector"), 1)
    return operation(out, "-", x, out.kept(_reduced("log_sum_exp", out, x)))


def _log_mix(out: Output, weight: Value, first: Value, second: Value | None = None) -> Value:
    """The log density of a mixture, from the log densities of two components, or from a vector of them."""
    weight = require(out, weight, PROBABILITY, "a weight of `log_mix`")
    if second:
        texts = weight.text, first.text, second.text
        return scalar(fill("logsumexp(c(log({0}) + {1:+}, log1p(-{0:^}) + {2:+}))", *texts))
    if first.array_rank == 1 and len(first.sizes) == 2:  # a vector of them for each observation
        require_same(weight.sizes, first.sizes[1:], weight, first)
        terms = Value("matrix", first.sizes, lambda nk: fill("log({}) + {:+}", weight.at(nk[1:]), first.at(nk)))
        rows = out.kept(terms)
        return _reduced("sum", out, Value("vector", rows.sizes[:1], lambda n: f"logsumexp({rows.at([n[0], ''])})"))
    weight, first = (replace(one_dimensional(each), kind="vector") for each in (weight, first))
    return _reduced("log_sum_exp", out, elementwise("log({0}) + {1:+}", weight, first))


def _log_diff_exp(out: Output, a: Value, b: Value) -> Value:
    """Of two values of one log CDF, this is the log probability of the interval between them."""
    result, high, low = _applied("log_diff_exp", out, a, b), a.interval, b.interval
    if high and low and high.distribution == low.distribution and not (high.lower or low.lower):
        return replace(result, terms=(Term(result.text, probability_of=high._replace(lower=low.upper)),))
    return result


def _distance(name: str, out: Output, a: Value, b: Value) -> Value:
    if not (a.sizes or b.sizes):
        return elementwise("pow({0:+} - {1:*}, 2)" if name == "dot_self" else "abs({0:+} - {1:*})", a, b)
    return _reduced(name, out, operation(out, "-", flattened("vector", a), flattened("vector", b)))


def _running_sum(out: Output, x: Value) -> Value:
    x = out.kept(one_dimensional(x))
    is_long = (x.sizes[0].number or 0) > _MOST_SUMMED_AFRESH and out.is_random(*out.texts(x))
    if not is_long or out.loops or out.conditions:
        return Value(x.kind, x.sizes, lambda k: f"sum({x.at([fill('1:{:^}', k[0])])})")
    total, ((loop,), (k,)) = out.temporary("total", x.kind, x.sizes), next(out.each(x.sizes))
    out.write((), total.at(["1"]), "<-", x.at(["1"]))
    out.write((replace(loop, first=Size.of(2)),), total.at([k]), "<-", f"{total.at([f'{k} - 1'])} + {x.at([k])}")
    return total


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
    "log_diff_exp": _log_diff_exp,
    "log_softmax": _log_softmax,
    "squared_distance": lambda out, a, b: _distance("dot_self", out, a, b),
    "distance": lambda out, a, b: _distance("norm2", out, a, b),
    **MATRIX_FUNCTIONS,
    **CONTAINER_FUNCTIONS,
    "softmax": lambda out, x: elementwise("exp({0})", _log_softmax(out, x)),
    "cumulative_sum": _running_sum,
}
