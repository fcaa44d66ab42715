"""Stan's distributions in BUGS's parameterisations: standard deviations become precisions, and scales rates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fullcond.errors import ModelError
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.requirements import (
    CHOLESKY_FACTOR,
    DEFINITE,
    NON_NEGATIVE,
    NUMBER,
    OF_TYPE,
    ORDERED,
    POSITIVE,
    PROBABILITY,
    PROPORTION,
    SIMPLEX,
    Comparison,
    Requirement,
    impose,
    require,
)
from fullcond.frontends.stan.texts import INFINITY, all_of, fill
from fullcond.frontends.stan.unread import not_read
from fullcond.frontends.stan.values import Size, Value, Vectorised, require_same, scalar

Limits = tuple[str, str]  # blank where there is none
Parameter = tuple[int, Requirement]  # its rank, and what Stan requires of it


@dataclass(frozen=True)
class Density:
    """A Stan distribution. In the templates `{0}` is the first parameter, `{x}` the variate, `{size}` its rows."""

    template: str
    parameters: tuple[Parameter, ...]
    variate: str = "real"
    lower: str | None = None  # of the support
    upper: str | None = None
    valid: Requirement = NUMBER  # Stan rejects any other variate, where outside the support it gives a density of 0
    formula: str = ""  # the log density, if BUGS has no such family, so that there is no template

    @property
    def rank(self) -> int:
        return {"real": 0, "int": 0, "vector": 1, "simplex": 1, "counts": 1}.get(self.variate, 2)


_REAL, _POSITIVE, _PROBABILITY, _COUNT = ((0, each) for each in (NUMBER, POSITIVE, PROBABILITY, NON_NEGATIVE))
_VECTOR, _SIMPLEX, _DEFINITE, _FACTOR = (1, NUMBER), (1, SIMPLEX), (2, DEFINITE), (2, CHOLESKY_FACTOR)


def _positive(template: str, *parameters: Parameter, valid: Requirement = NUMBER) -> Density:
    return Density(template, parameters, lower="0", valid=valid)


def _proportion(template: str, *parameters: Parameter) -> Density:
    return Density(template, parameters, lower="0", upper="1", valid=PROBABILITY)


def _whole(template: str, *parameters: Parameter, valid: Requirement = NON_NEGATIVE) -> Density:
    return Density(template, parameters, "int", valid=valid)


def _matrix(variate: str, template: str, *parameters: Parameter) -> Density:
    return Density(template, parameters, variate, valid=OF_TYPE[variate])


def _written_out(formula: str, *parameters: Parameter, valid: Requirement = NUMBER, variate: str = "real") -> Density:
    """In the formula, Z stands for the variate less the first parameter, over the second."""
    return Density("", parameters, variate, valid=valid, formula=formula.replace("Z", "(({x:+} - {0:*}) / {1:^})"))


# The requirements are those that each density checks in the Stan Math library of Stan 2.39.
DENSITIES = {
    "normal": Density("dnorm({0}, pow({1}, -2))", (_REAL, _POSITIVE)),
    "std_normal": Density("dnorm(0, 1)", ()),
    "student_t": Density("dt({1}, pow({2}, -2), {0})", (_POSITIVE, _REAL, _POSITIVE)),
    "cauchy": Density("dcauchy({0}, {1})", (_REAL, _POSITIVE)),
    "logistic": Density("dlogis({0}, 1 / {1:^})", (_REAL, _POSITIVE)),
    "double_exponential": Density("ddexp({0}, 1 / {1:^})", (_REAL, _POSITIVE)),
    "uniform": Density("dunif({0}, {1})", (_REAL, _REAL), lower="{0}", upper="{1}"),
    "beta": _proportion("dbeta({0}, {1})", _POSITIVE, _POSITIVE),
    "beta_proportion": _proportion("dbeta({0:*} * {1:*}, (1 - {0:*}) * {1:*})", (0, PROPORTION), _POSITIVE),
    "pareto": Density("dpar({1}, {0})", (_POSITIVE, _POSITIVE), lower="{0}"),
    "lognormal": _positive("dlnorm({0}, pow({1}, -2))", _REAL, _POSITIVE, valid=NON_NEGATIVE),
    "exponential": _positive("dexp({0})", _POSITIVE, valid=NON_NEGATIVE),
    "gamma": _positive("dgamma({0}, {1})", _POSITIVE, _POSITIVE, valid=POSITIVE),
    "inv_gamma": _positive("dinvgamma({0}, {1})", _POSITIVE, _POSITIVE),
    "chi_square": _positive("dchisqr({0})", _POSITIVE, valid=NON_NEGATIVE),
    "inv_chi_square": _positive("dinvgamma({0:*} / 2, 0.5)", _POSITIVE),
    "scaled_inv_chi_square": _positive("dinvgamma({0:*} / 2, {0:*} * pow({1}, 2) / 2)", _POSITIVE, _POSITIVE),
    "weibull": _positive("dweib.scale({0}, {1})", _POSITIVE, _POSITIVE),
    "bernoulli": _whole("dbern({0})", _PROBABILITY, valid=PROBABILITY),
    "bernoulli_logit": _whole("dbern(ilogit({0}))", _REAL, valid=PROBABILITY),
    "binomial": _whole("dbin({1}, {0})", _COUNT, _PROBABILITY),
    "binomial_logit": _whole("dbin(ilogit({1}), {0})", _COUNT, _REAL),
    "beta_binomial": _whole("dbetabin({1}, {2}, {0})", _COUNT, _POSITIVE, _POSITIVE, valid=NUMBER),
    "poisson": _whole("dpois({0})", (0, NON_NEGATIVE)),
    "poisson_log": _whole("dpois(exp({0}))", _REAL),
    "neg_binomial": _whole("dnegbin({1:*} / ({1:+} + 1), {0})", _POSITIVE, _POSITIVE),
    "neg_binomial_2": _whole("dnegbin({1:*} / ({1:+} + {0:+}), {1})", _POSITIVE, _POSITIVE),
    "neg_binomial_2_log": _whole("dnegbin({1:*} / ({1:+} + exp({0})), {1})", _REAL, _POSITIVE),
    "categorical": _whole("dcat({0})", _SIMPLEX, valid=POSITIVE),
    "categorical_logit": _whole("dcat(exp({0} - max({0})))", _VECTOR, valid=POSITIVE),
    "ordered_logistic": _whole("dordered.logit({0}, {1})", _REAL, (1, ORDERED), valid=POSITIVE),
    "ordered_probit": _whole(
        "dcat(c(phi({1} - {0:*}), 1) - c(0, phi({1} - {0:*})))", _REAL, (1, ORDERED), valid=POSITIVE
    ),
    "multinomial_logit": Density("dmulti(exp({0} - max({0})), sum({x}))", (_VECTOR,), "counts", valid=NON_NEGATIVE),
    "multinomial": Density("dmulti({0}, sum({x}))", (_SIMPLEX,), "counts", valid=NON_NEGATIVE),
    "dirichlet": Density("ddirch({0})", ((1, POSITIVE),), "simplex", valid=SIMPLEX),
    "multi_normal": Density("dmnorm.vcov({0}, {1})", (_VECTOR, _DEFINITE), "vector"),
    "multi_normal_prec": Density("dmnorm({0}, {1})", (_VECTOR, _DEFINITE), "vector"),
    "multi_normal_cholesky": Density("dmnorm.vcov({0}, {1})", (_VECTOR, _FACTOR), "vector"),
    "multi_student_t": Density("dmt({1}, inverse({2}), {0})", (_POSITIVE, _VECTOR, _DEFINITE), "vector"),
    "multi_student_t_cholesky": Density("dmt({1}, inverse({2}), {0})", (_POSITIVE, _VECTOR, _FACTOR), "vector"),
    "wishart": _matrix("cov_matrix", "dwish(inverse({1}), {0})", _REAL, _DEFINITE),
    "inv_wishart": _matrix("cov_matrix", "dinvwish({1}, {0})", _REAL, _DEFINITE),
    "lkj_corr": _matrix("corr_matrix", "dlkj({size}, {0})", _POSITIVE),
    "gumbel": _written_out("-Z - exp(-Z) - log({1})", _REAL, _POSITIVE),
    "skew_normal": _written_out(
        "log(2 / {1:^}) + logdensity.norm(Z, 0, 1) + logcdf.norm({2:*} * Z, 0, 1)", _REAL, _POSITIVE, _REAL
    ),
    "exp_mod_normal": _written_out(
        "log({2}) + pow({2:*} * {1:*}, 2) / 2 - {2:*} * {1:*} * Z + logcdf.norm(Z - {2:*} * {1:*}, 0, 1)",
        *(_REAL, _POSITIVE, _POSITIVE),
    ),
    "frechet": _written_out(
        "logdensity.weib.scale(1 / {x:^}, {0}, 1 / {1:^}) - 2 * log({x})", _POSITIVE, _POSITIVE, valid=POSITIVE
    ),
    "rayleigh": _positive("dweib.scale(2, sqrt(2) * {0:*})", _POSITIVE, valid=POSITIVE),
    "loglogistic": _written_out(
        "logdensity.logis(log({x}), log({0}), {1}) - log({x})", _POSITIVE, _POSITIVE, valid=POSITIVE
    ),
    "pareto_type_2": _written_out("logdensity.par(1 + Z, {2}, 1) - log({1})", _REAL, _POSITIVE, _POSITIVE),
    "dirichlet_multinomial": _written_out(
        "loggam(sum({0})) + logfact(sum({x})) - loggam(sum({x} + {0}))"
        " + sum(loggam({x} + {0}) - loggam({0}) - logfact({x}))",
        (1, POSITIVE),
        valid=NON_NEGATIVE,
        variate="counts",
    ),
    "discrete_range": _written_out(
        "ifelse({0:+} <= {x:+} && {x:+} <= {1:+}, -log({1:+} - {0:*} + 1), -1 / 0)", _REAL, _REAL, variate="int"
    ),
    # These three are distributions of L L', from which L is then computed.
    "lkj_corr_cholesky": _matrix("cholesky_factor_corr", "dlkj({size}, {0})", _POSITIVE),
    "wishart_cholesky": _matrix("cholesky_factor_cov", "dwish(inverse({1}), {0})", _REAL, _FACTOR),
    "inv_wishart_cholesky": _matrix("cholesky_factor_cov", "dinvwish({1}, {0})", _REAL, _FACTOR),
}


# Data are computed just as written, and 1 - ilogit(50) is 0. So these count the rarer outcome.
_LOG_DENSITIES_OF_DATA = {
    "bernoulli_logit": "logdensity.bern(ifelse({0:+} > 0, 1 - {x:*}, {x}), ilogit(-abs({0})))",
    "binomial_logit": "logdensity.bin(ifelse({1:+} > 0, {0:+} - {x:*}, {x}), ilogit(-abs({1})), {0})",
}


def density_named(name: str) -> Density:
    if name not in DENSITIES:
        raise not_read("distribution", name, DENSITIES)
    return DENSITIES[name]


def as_function(name: str, prefix: str, x: str = "{x}") -> str:
    """The template for `logdensity`, `logcdf` or `logtail` of a distribution."""
    density = DENSITIES[name]
    if prefix != "logdensity" and (density.rank or not density.template):
        raise ModelError(f"The cumulative distribution function of `{name}` is not read, so nor is its truncation.")
    return density.formula or f"{prefix}." + density.template[1:].replace("(", f"({x}, ", 1)


def log_densities(out: Output, call: Vectorised, truncation: Limits = ("", "")) -> Value:
    """The log density in each row of the plate."""
    density, template = DENSITIES[call.name], as_function(call.name, "logdensity")
    if not out.is_random(call.fill(template, next(out.each(call.plate))[1])):
        template = _LOG_DENSITIES_OF_DATA.get(call.name, template)
    if any(truncation):
        template = _truncated(call.name, template, *truncation)
    if not density.variate.startswith("cholesky"):
        return Value("real", call.plate, lambda row: call.fill(template, row))
    template, jacobian = as_function(call.name, "logdensity", "{x} %*% t({x})"), _log_jacobians(out, call)
    return Value("real", call.plate, lambda row: f"{call.fill(template, row)} + sum({jacobian.at([*row, ''])})")


def _truncated(name: str, template: str, lower: str, upper: str) -> str:
    below = lower and fill("{:+} - 1" if DENSITIES[name].variate == "int" else "{}", lower)
    mass = as_function(name, "logcdf", upper) if upper else as_function(name, "logtail", below)
    if lower and upper:
        mass = f"({mass} + log(-expm1({as_function(name, 'logcdf', below)} - {mass})))"
    return f"ifelse({within(lower, upper)}, {template} - {mass}, -{INFINITY})"


def within(lower: str, upper: str) -> str:
    """The template for the test that the variate is between these limits."""
    return all_of(f"({lower}) <= {{x:+}}" if lower else "1", f"{{x:+}} <= ({upper})" if upper else "1")


def _log_jacobians(out: Output, call: Vectorised) -> Value:
    """The terms, one for each row of a Cholesky factor L, that turn a log density of L L' into one of L."""
    factor, template = call.variate, "({0:+} - {1:*}) * log({2})"
    assert factor
    if "wishart" in call.name:
        template = "log(2) + ({0:+} - {1:*} + 1) * log({2})"

    def at(indices: Sequence[str]) -> str:
        k = indices[-1]
        return fill(template, call.event[0].text, k, factor.at([*indices[: len(factor.sizes) - 2], k, k]))

    return out.kept(Value("real", call.plate + call.event[:1], at), "jacobian")


def _times_transpose(factor: Value) -> Value:
    """L L', which can be written only as whole matrices."""
    return Value("matrix", factor.sizes, lambda indices: "{0} %*% t({0})".format(factor.at(indices)))


def _valid_arguments(out: Output, name: str, arguments: Sequence[Value]) -> list[Value]:
    """Impose Stan's requirements on the arguments, and return the values to use: for a Cholesky factor, L L'."""
    valid = []
    for position, (value, (rank, requirement)) in enumerate(zip(arguments, DENSITIES[name].parameters, strict=True), 1):
        value, is_factor = out.sliceable(value, rank), requirement is CHOLESKY_FACTOR
        if is_factor and (square := out.square_of(value)):  # which `cholesky_decompose` has checked
            valid.append(square)
            continue
        value = out.sliceable(require(out, value, requirement, f"argument {position} of `{name}`"), rank)
        valid.append(_times_transpose(value) if is_factor else value)
    if name == "uniform":
        lower, upper = valid
        comparison = Comparison(upper, ">", lower) if upper.sizes else Comparison(lower, "<", upper)
        impose(out, comparison, "the ends of `uniform` must be in increasing order", upper)
    if "wishart" in name:
        df, size = valid[0], valid[1].sizes[-1]
        least = scalar(fill("{:+} - 1", size.text), "int", size.number and size.number - 1)
        impose(out, Comparison(df, ">", least), f"argument 1 of `{name}` must be above the matrix's size less 1", df)
    return valid


def vectorised(
    out: Output, name: str, arguments: Sequence[Value], variate: Value | None, checks_variate: bool = False
) -> Vectorised:
    """Match the sizes of the arguments and the variate, as in Stan's vectorised `y ~ normal(mu, sigma)`."""
    density = density_named(name)
    ranks = [rank for rank, _ in density.parameters]
    if len(arguments) != len(ranks):
        raise ModelError(f"`{name}` takes {len(ranks)} parameter(s), but here it has {len(arguments)}.")
    if variate and density.variate in ("int", "counts") and variate.kind != "int":
        raise ModelError(f"`{name}` is a distribution of ints, not of {variate}.")
    ranked = [*zip(arguments, ranks, strict=True), *([(variate, density.rank)] if variate else [])]
    plate: tuple[Size, ...] = ()
    event: tuple[Size, ...] = ()
    holders: dict[str, Value] = {}  # the first value to have each, for messages
    for value, rank in ranked:
        split = len(value.sizes) - rank
        has_too_many = split > 1 and (rank or value is not variate)
        if split < 0 or has_too_many or (rank == 1 and value.kind == "matrix"):
            raise ModelError(f"`{name}` needs {('numbers', 'a vector', 'a matrix')[rank]} where it has {value}.")
        if split:
            plate = plate or value.sizes[:split]
            require_same(value.sizes[:split], plate, holders.setdefault("plate", value), value)
        for size in value.sizes[split:]:
            event = event or (size,)
            require_same([size], event, holders.setdefault("event", value), value)
    operands = list(zip(_valid_arguments(out, name, arguments), ranks, strict=True))
    if variate:
        variate = out.sliceable(variate, density.rank)
        operands.append((variate, density.rank))
        if checks_variate:
            require(out, variate, density.valid, f"a value of `{name}`")

    def filled(template: str, indices: Sequence[str]) -> str:
        texts = [value.at([*indices[: len(value.sizes) - rank], *[""] * rank]) for value, rank in operands]
        return fill(template, *texts, x=texts[-1] if variate else "", size=event[0].text if event else "")

    return Vectorised(name, variate, plate, event * density.rank, filled, out.place)
