"""BUGS's functions and operators, in terms of the primitives."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from fullcond.distributions import Distribution, Observable, Truncated
from fullcond.distributions.base import by_name
from fullcond.distributions.domains import INCREASING
from fullcond.distributions.links import CLOGLOG
from fullcond.distributions.observable import Rounded, WhichInterval
from fullcond.distributions.parameterisations import matched
from fullcond.distributions.spatial import ProperMap
from fullcond.expr import functions as f
from fullcond.expr.formula import Const, Expr, Function, Index, Quantity, Ref, at, call, formula, is_call, number
from fullcond.graph.relations import Definition, Variable
from fullcond.registry import Registry

_LONG_TABLE = 100  # points, past which `interp.lin` searches for its segment and does not try them all


@dataclass(frozen=True)
class Entry:
    """A BUGS function: how to build its formula, and what arguments it takes."""

    build: Callable[..., Quantity]
    arity: int | None = 1  # None allows any number of arguments
    # Each argument's number of dimensions (None for any); the last repeats. With no ranks, it works elementwise.
    ranks: tuple[int | None, ...] | None = None
    same_shape: bool = False  # the arguments of rank 1 or more must agree
    of_numbers: bool = False  # the data must fix the arguments, and `build` is given their values


def flattened(value: Expr) -> Quantity:
    """The elements as a vector, column by column, as R lists them."""
    if len(value.shape) == 1:
        return value

    def element(position: Quantity) -> Quantity:
        indices, rest = [], position - 1
        for extent in value.shape:
            quotient = f.floor(rest / extent)
            indices.append(rest - quotient * extent + 1)
            rest = quotient
        return at(value, *indices)

    return f.over(formula(f.length(value)), element)


def _joined(*values: Expr) -> Quantity:
    if not any(value.shape for value in values):
        return f.listed(list(values))
    if len(values) == 1:
        return flattened(values[0])
    head, tail = _joined(*values[: len(values) // 2]), _joined(*values[len(values) // 2 :])
    size = f.length(head)
    return f.over(size + f.length(tail), lambda k: f.ifelse(f.at_most(k, size), at(head, k), at(tail, k - size)))


joined = Function("c", _joined)


def _repeated(values: Expr, times: Expr) -> Quantity:
    values = flattened(values)
    size = f.length(values)
    if not times.shape:
        return f.over(size * times, lambda k: at(values, k - size * f.floor((k - 1) / size)))

    def element(k: Quantity) -> Quantity:
        passed = f.over(size, lambda m: f.less(f.total(f.over(m, lambda j: at(times, j))), k))
        return at(values, 1 + f.total(passed))

    return f.over(f.total(times), element)


def _mean(values: Quantity) -> Quantity:
    return f.total(values) / f.length(values)


def _variance(values: Quantity) -> Quantity:
    return f.total((values - _mean(values)) ** 2) / (f.length(values) - 1)


def _diagonal(value: Expr) -> Quantity:
    """As R's `diag`: a matrix's diagonal, a diagonal matrix from a vector, or the identity of a size."""
    if len(value.shape) == 2:
        return f.over(value.shape[0], lambda k: at(value, k, k))
    if value.shape:
        return f.matrix(value.shape[0], value.shape[0], lambda k, m: f.ifelse(f.equal(k, m), at(value, k), 0))
    return f.matrix(value, value, f.equal)


def _rank(values: Quantity, position: Quantity | None = None) -> Quantity:
    """With one argument JAGS's ranks; with two, WinBUGS's count of the elements that are no larger than one."""
    if position is None:
        return f.order(f.order(values))
    return f.total(f.at_most(values, at(values, position)))


def _interpolated(x: Quantity, xs: Quantity, ys: Quantity) -> Quantity:
    """Interpolate linearly, flat beyond the ends. An `xs` out of order gives NaN, so that such a state is rejected."""
    size = f.length(xs)

    def on_segment(k: Quantity) -> Quantity:
        left, right = at(xs, k), at(xs, k + 1)
        share = (x - left) / (right - left + f.equal(left, right))
        line = (1 - share) * at(ys, k) + share * at(ys, k + 1)
        return f.ifelse(f.at_most(left, x) * f.less(x, right), line, 0)

    if (count := number(size) or 0) > _LONG_TABLE and _is_data(xs) and _is_data(ys):
        segment: Quantity = 1  # found by bisection
        for step in 2 ** np.arange(int(math.log2(count)), -1, -1):
            further = f.minimum(segment + step, count - 1)
            segment = f.ifelse(f.at_most(at(xs, further), x), further, segment)
        between = on_segment(segment)
    else:
        between = f.total(f.over(size - 1, on_segment))
    before = f.ifelse(f.less(x, at(xs, 1)), at(ys, 1), 0)
    beyond = f.ifelse(f.less(x, at(xs, size)), 0, at(ys, size))
    is_valid = INCREASING.contains(xs) * f.equal(x, x)
    return before + between + beyond + f.ifelse(is_valid, 0, math.nan)


def _is_data(value: Quantity) -> bool:
    return all(isinstance(symbol, Variable) and symbol.is_complete for symbol in formula(value).symbols)


def _equals(a: Expr, b: Expr) -> Quantity:
    """Test for equality as JAGS's `equals` does. Unlike `==`, it forgives the rounding in 3 * 0.1."""
    return f.equal(a, b) if _is_exact(a) and _is_exact(b) else _nearly_equal(a, b)


_nearly_equal = Function("equals", lambda a, b: f.less(f.absolute(a - b), 16 * sys.float_info.epsilon))


def _is_exact(value: Expr) -> bool:
    """Whether it is whole, or a value as it was drawn, so that no rounding has touched it."""
    if isinstance(value, Ref) and isinstance(variable := value.head, Variable):
        is_computed = any(isinstance(relation, Definition) for relation in variable.relations)
        return not is_computed and not (np.nan_to_num(variable.values) % 1).any()
    if isinstance(value, Const):
        return bool(value.head % 1 == 0)
    return isinstance(value, Index) or (is_call(value, "add", "mul") and all(map(_is_exact, value.parts)))


def _reduction(of_array: Function, of_scalars: str) -> Entry:
    def build(*values: Expr) -> Quantity:
        return reduce(partial(call, of_scalars), (of_array(value) if value.shape else value for value in values))

    return Entry(build, None, (None,))


def _log10(x: Quantity) -> Quantity:
    """The log to base 10, exact at the powers of 10, where log(x) / log(10) can fall just short."""
    quotient = f.log(x) / math.log(10)
    nearest = f.floor(quotient + 0.5)
    is_power = f.less(f.absolute(quotient - nearest), 4 * sys.float_info.epsilon * f.absolute(nearest))
    return f.ifelse(is_power, nearest, quotient)


def _truth(x: Quantity) -> Quantity:
    return 1 - f.equal(x, 0)


_SCALAR_NOTATION: dict[str, Callable[..., Quantity]] = {
    "step": lambda x: f.at_most(0, x),
    "round": lambda x: f.floor(x + 0.5),
    "round.away": lambda x: call("trunc", x + 0.5 - f.less(x, 0)),
    "cube": lambda x: x**3,
    "factorial": lambda x: f.exp(f.lgamma(x + 1)),
    "gammafn": lambda x: f.exp(f.lgamma(x)),
    "gammap": lambda shape, x: f.exp(call("log_gamma_cdf", shape, x)),
    "pow_int": lambda x, power: x ** f.floor(power + 0.5),
    "ceiling": lambda x: -f.floor(-x),
    "logfact": lambda x: f.lgamma(x + 1),
    "log10": _log10,
    "cloglog": CLOGLOG.function,
    "icloglog": CLOGLOG.inverse,
    "!": lambda x: f.equal(x, 0),
    ">": lambda a, b: f.less(b, a),
    ">=": lambda a, b: f.at_most(b, a),
    "!=": lambda a, b: 1 - f.equal(a, b),
    "&&": lambda a, b: _truth(a) * _truth(b),
    "||": lambda a, b: f.maximum(_truth(a), _truth(b)),
    "%/%": lambda a, b: f.floor(a / b),
    "%%": lambda a, b: a - b * f.floor(a / b),
}
_SAME_NAME = "abs sqrt exp log log1p expm1 floor trunc ilogit softplus phi probit sin cos tan sinh cosh tanh"
_INVERSES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_PRIMITIVES = (
    {name: (name, 1) for name in _SAME_NAME.split()}
    | {prefix + name: (f"a{name}", 1) for name in _INVERSES for prefix in ("a", "arc")}
    | {"loggam": ("lgamma", 1), "expit": ("ilogit", 1), "truncate": ("trunc", 1)}
    | {"ifelse": ("ifelse", 3), "/": ("div", 2)}
    | {"^": ("pow", 2), "pow": ("pow", 2), "==": ("eq", 2), "<": ("lt", 2), "<=": ("le", 2)}
    | {"lgamma": ("lgamma", 1), "iprobit": ("phi", 1), "pmin": ("min", 2), "pmax": ("max", 2)}
)

FUNCTIONS: dict[str, Entry] = {
    **{name: Entry(partial(call, primitive), arity) for name, (primitive, arity) in _PRIMITIVES.items()},
    **{name: Entry(Function(name, rule), rule.__code__.co_argcount) for name, rule in _SCALAR_NOTATION.items()},
    "+": Entry(partial(call, "add"), None),
    "*": Entry(partial(call, "mul"), None),
    "-": Entry(lambda x: -x),
    "equals": Entry(_equals, 2),
    "logit": Entry(f.logit),
    "sum": _reduction(f.total, "add"),
    "prod": _reduction(f.product, "mul"),
    "max": _reduction(f.largest, "max"),
    "min": _reduction(f.smallest, "min"),
    "logsumexp": Entry(f.log_sum_exp, 1, (None,)),
    "mean": Entry(Function("mean", _mean), 1, (None,)),
    "sd": Entry(Function("sd", lambda values: f.sqrt(_variance(values))), 1, (None,)),
    "var": Entry(Function("var", _variance), 1, (None,)),
    "any": Entry(lambda values: _truth(f.total(_truth(values))), 1, (1,)),
    "all": Entry(lambda values: f.equal(f.total(f.equal(values, 0)), 0), 1, (1,)),
    "inprod": Entry(f.dot, 2, (None, None), same_shape=True),
    "length": Entry(f.length, 1, (None,)),
    "dim": Entry(lambda value: joined(*value.shape or [formula(1)]), 1, (None,)),
    "c": Entry(joined, None, (None,)),
    "rep": Entry(Function("rep", _repeated), 2, (None, None)),
    "sort": Entry(f.sort, 1, (1,)),
    "order": Entry(f.order, 1, (1,)),
    "rank": Entry(Function("rank", _rank), None, (1, 0)),
    "ranked": Entry(Function("ranked", lambda values, k: at(f.sort(values), k)), 2, (1, 0)),
    "interp.lin": Entry(Function("interp.lin", _interpolated), 3, (0, 1, 1), same_shape=True),
    "t": Entry(lambda value: f.transpose(value) if value.shape else value, 1, (None,)),
    "%*%": Entry(f.matmul, 2, (None, None)),
    "inverse": Entry(f.inverse, 1, (2,)),
    "dinterval": Entry(Function("dinterval", lambda t, cuts: WhichInterval(t, cuts).result), 2, (0, 1)),
    "dround": Entry(Function("dround", lambda t, decimals: Rounded(t, decimals).result), 2),
    "dsum": Entry(partial(call, "add"), None),
    "cholesky": Entry(f.cholesky, 1, (2,)),
    "chol": Entry(lambda square: f.transpose(f.cholesky(square)), 1, (2,)),
    "det": Entry(lambda square: f.exp(f.logdet(square)), 1, (2,)),
    "diag": Entry(_diagonal, 1, (None,)),
    "asRow": Entry(f.transpose, 1, (1,)),
    "asCol": Entry(lambda values: f.transpose(f.transpose(values)), 1, (1,)),
    "logdet": Entry(f.logdet, 1, (2,)),
    "min.bound": Entry(lambda *vectors: ProperMap(*vectors).lowest, 4, (1,), of_numbers=True),
    "max.bound": Entry(lambda *vectors: ProperMap(*vectors).highest, 4, (1,), of_numbers=True),
}
_ALIASES = {"lfactorial": "logfact", "nimStep": "step", "nimEquals": "equals", "nimRound": "round.away"}
_ALIASES |= {"nimC": "c", "nimRep": "rep", "carMinBound": "min.bound", "carMaxBound": "max.bound"}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}


def _log_density(distribution: Distribution, x: Quantity) -> Quantity:
    return f.ifelse(distribution.support.contains(x), distribution.guarded_log_density(x), -math.inf)


def _log_mass(distribution: Distribution, x: Quantity, is_above: bool) -> Quantity:
    """log P(X > x) or log P(X <= x), for a truncated distribution too."""
    if not isinstance(distribution, Truncated):
        return distribution.log_tail(x) if is_above else distribution.log_cdf(x)
    base, lower, upper = distribution.base, distribution.base.just_below(distribution.lower), distribution.upper
    x = f.minimum(f.maximum(x, lower), upper)
    mass = base.log_mass_between(x, upper) if is_above else base.log_mass_between(lower, x)
    return mass - distribution.log_mass()


# OpenBUGS's functions of a node's distribution and a value, as in `cumulative(y, 2)`, and the method that each needs.
OF_A_NODE: dict[str, tuple[Callable[[Distribution, Expr], Quantity], str]] = {
    "density": (lambda node, x: f.exp(_log_density(node, x)), "log_density"),
    "deviance": (lambda node, x: -2 * _log_density(node, x), "log_density"),
    "cumulative": (lambda node, x: f.exp(_log_mass(node, x, is_above=False)), "log_tail"),
    "R": (lambda node, x: f.exp(_log_mass(node, x, is_above=True)), "log_tail"),
    "hrf": (lambda node, x: f.exp(_log_density(node, x) - _log_mass(node, x, is_above=True)), "log_tail"),
}


def density_function(name: str, registry: Registry, names: Sequence[str | None] = ()) -> Entry | None:
    """dnorm(x, mu, tau), pnorm, qnorm, logdensity.norm, logcdf.norm and logtail.norm, for families that have them.

    `names` are those of the arguments after x, if any has one.
    """
    prefix = next((each for each in ("logdensity.", "logcdf.", "logtail.") if name.startswith(each)), name[:1])
    family = by_name(registry).get(f"d{name.removeprefix(prefix)}")
    if family is None or issubclass(family, Observable) or (len(prefix) == 1 and prefix not in "dpq"):
        return None
    needs = "log_density" if prefix in ("d", "logdensity.") else "log_tail"
    if not family.defines(needs):
        return None
    way, order = matched(name, family, range(len(names or family.signature())), names)

    def build(x: Quantity, *parameters: Quantity) -> Quantity:
        distribution = way.build(*(parameters[k] for k in order))
        if prefix in ("p", "q"):
            return f.exp(distribution.log_cdf(x)) if prefix == "p" else distribution.quantile(x)
        if prefix in ("logcdf.", "logtail."):
            return distribution.log_cdf(x) if prefix == "logcdf." else distribution.log_tail(x)
        return f.exp(_log_density(distribution, x)) if prefix == "d" else _log_density(distribution, x)

    ranks = (family.value_rank, *(way.ranks[order.index(k)] for k in range(len(order))))
    return Entry(build if names else Function(name, build), len(ranks), ranks if any(ranks) else None)
