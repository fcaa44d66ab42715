"""What NIMBLE writes differently, put in the terms of JAGS and WinBUGS."""

from __future__ import annotations

from dataclasses import replace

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
    "t": {"mu": 0, "sigma": 1, "df": None},
    "t_nonstandard": {"df": None, "mu": 0, "sigma": 1},
}
_ROUNDING = {"round": "round.away", "trunc": "truncate"}
_CAR_PARAMETERS = {
    "dcar_normal": ("adj", "weights", "num", "tau", "c", "zero_mean"),
    "dcar_proper": ("mu", "C", "adj", "num", "M", "tau", "gamma", "evs"),
}


def as_in_r(call: Call) -> Call:
    """A function inside `nimbleCode`: `pnorm(x, 0, 2)` takes a standard deviation, and gets names that say so."""
    if call.function in _ROUNDING:
        return replace(call, function=_ROUNDING[call.function])
    family = call.function[1:]
    if call.function[0] not in "dpq" or family not in _AS_IN_R or not call.arguments:
        return call
    parameters = _AS_IN_R[family]
    x, *given = call.arguments
    names = [*call.names[1:]] or [None] * len(given)
    vacant = (name for name in (["df"] if family == "t" else parameters) if name not in names)
    values = {name or next(vacant, "log"): term for name, term in zip(names, given, strict=True)}
    flag = {"log": values.pop("log")} if "log" in values else {}
    for name, default in parameters.items():
        if default is not None and name not in values and not (name == "rate" and "scale" in values):
            values[name] = Number(default, call.place)
    values |= flag
    return Call(call.function.removesuffix("_nonstandard"), (x, *values.values()), call.place, (None, *values))


def with_defaults(call: Call) -> Call:
    """`dcar_normal` or `dcar_proper`, with each argument that was left out filled in. Any other call is unchanged."""
    if call.function not in _CAR_PARAMETERS:
        return call
    usual, place = _CAR_PARAMETERS[call.function], call.place
    names = call.names or (None,) * len(call.arguments)
    vacant = (name for name in usual if name not in names)
    given = {name or next(vacant, ""): term for name, term in zip(names, call.arguments, strict=True)}
    needed = {"adj", "num", "tau", "mu", "gamma"} & set(usual)
    if not needed <= given.keys() <= set(usual) or len(given) < len(names) or ("C" in given) != ("M" in given):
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
    zero_mean = given.get("zero_mean", Number(0, place))
    if not isinstance(zero_mean, Number):
        raise ModelError("Write `zero_mean` as the number 0 or 1.", zero_mean.place)
    return call_of("car.normal" if zero_mean.value else "dcar_normal", adj, weights, num, given["tau"])
