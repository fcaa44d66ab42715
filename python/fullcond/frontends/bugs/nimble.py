"""What NIMBLE writes differently, put in the terms of JAGS and WinBUGS."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from fullcond.errors import ModelError
from fullcond.frontends.syntax import Call, Number, Term

# In a formula, NIMBLE follows R. For each family that differs: R's parameters, with their defaults.
_AS_IN_R: dict[str, dict[str, float | None]] = {
    "norm": {"mean": 0, "sd": 1},
    "lnorm": {"meanlog": 0, "sdlog": 1},
    "logis": {"location": 0, "scale": 1},
    "dexp": {"location": 0, "scale": 1},
    "binom": {"size": None, "prob": None},
    "nbinom": {"size": None, "prob": None},
    "weibull": {"shape": None, "scale": 1},
    "gamma": {"shape": None, "rate": 1},
    "exp": {"rate": 1},
    "pois": {"lambda": None},
    "beta": {"shape1": None, "shape2": None},
    "unif": {"min": 0, "max": 1},
    "t": {"mu": 0, "sigma": 1, "df": None},
    "t_nonstandard": {"df": None, "mu": 0, "sigma": 1},
}
_FLAGS = {"d": {"log": 0}, "p": {"lower.tail": 1, "log.p": 0}, "q": {}}  # which follow the parameters
_ROUNDING = {"round": "round.away", "trunc": "truncate"}
_CAR_PARAMETERS = {
    "dcar_normal": ("adj", "weights", "num", "tau", "c", "zero_mean"),
    "dcar_proper": ("mu", "C", "adj", "num", "M", "tau", "gamma", "evs"),
}


def as_in_r(call: Call) -> Call:
    """A function inside `nimbleCode`: `pnorm(x, 0, 2)` takes a standard deviation, and gets names that say so."""
    if call.function in _ROUNDING:
        return replace(call, function=_ROUNDING[call.function])
    prefix, family = call.function[0], call.function[1:]
    if prefix not in _FLAGS or family not in _AS_IN_R or not call.arguments:
        return call
    parameters = _AS_IN_R[family]
    x, *given = call.arguments
    values = _by_name(given, call.names[1:], [*(["df"] if family == "t" else parameters), *_FLAGS[prefix]])
    flags = {name: _flag(name, values.pop(name, Number(usual, call.place))) for name, usual in _FLAGS[prefix].items()}
    for name, default in parameters.items():
        if default is not None and len(values) < len(parameters):
            values.setdefault(name, Number(default, call.place))

    first = call.names[0] if call.names else None
    family = family.removesuffix("_nonstandard")
    named = Call(prefix + family, (x, *values.values()), call.place, (first, *values))
    if flags == _FLAGS[prefix]:
        return named
    if prefix == "d":
        return replace(named, function=f"logdensity.{family}")
    log_mass = replace(named, function=f"{'logcdf' if flags['lower.tail'] else 'logtail'}.{family}")
    return log_mass if flags["log.p"] else Call("exp", (log_mass,), call.place)


def _by_name(arguments: Sequence[Term], names: Sequence[str | None], usual: Sequence[str]) -> dict[str, Term]:
    """As in R, arguments without a name take the usual names that are vacant."""
    vacant = (name for name in usual if name not in names)
    found: dict[str, Term] = {}
    for name, term in zip_longest(names, arguments):
        if (name := name or next(vacant, None)) is None or name in found:
            raise ModelError(f"This argument is one too many. The usual ones are ({', '.join(usual)}).", term.place)
        found[name] = term
    return found


def _flag(name: str, term: Term) -> bool:
    if not isinstance(term, Number):
        raise ModelError(f"Write `{name}` as the number 0 or 1.", term.place)
    return bool(term.value)


def with_defaults(call: Call) -> Call:
    """`dcar_normal` or `dcar_proper`, with each argument that was left out filled in. Any other call is unchanged."""
    if call.function not in _CAR_PARAMETERS:
        return call
    usual, place = _CAR_PARAMETERS[call.function], call.place
    given = _by_name(call.arguments, call.names, usual)
    needed = {"adj", "num", "tau", "mu", "gamma"} & set(usual)
    if not needed <= given.keys() <= set(usual) or ("C" in given) != ("M" in given):
        optional = "`weights`, `c` and `zero_mean`" if "c" in usual else "`evs`, and `C` together with `M`,"
        raise ModelError(f"`{call.function}` takes ({', '.join(usual)}). Only {optional} may be left out.", place)

    def call_of(function: str, *arguments: Term) -> Call:
        return Call(function, arguments, place)

    adj, num, one = given["adj"], given["num"], Number(1, place)
    if call.function == "dcar_proper":
        variances = given.get("M") or call_of("/", one, num)
        weights = given.get("C") or call_of("rep", variances, num)
        return call_of("car.proper", given["mu"], weights, adj, num, variances, given["tau"], given["gamma"])
    weights = given.get("weights") or call_of("rep", one, call_of("length", adj))
    function = "car.normal" if _flag("zero_mean", given.get("zero_mean", Number(0, place))) else "dcar_normal"
    prior = call_of(function, adj, weights, num, given["tau"])
    options = {name: given[name] for name in ("c", "zero_mean") if name in given}  # to be held against the map
    return replace(prior, arguments=(*prior.arguments, *options.values()), names=(None,) * 4 + tuple(options))
