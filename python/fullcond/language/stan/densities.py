"""Stan's distributions in BUGS's parameterisations: standard deviations become precisions, and scales rates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fullcond.errors import ModelError, did_you_mean
from fullcond.language.stan.output import Output
from fullcond.language.stan.values import Size, Value, elementwise, fill, require_same


@dataclass(frozen=True)
class Density:
    """In the templates, `{0}` is the first parameter, `{x}` the variate and `{size}` its number of rows."""

    template: str
    ranks: tuple[int, ...]  # of the parameters
    variate: str = "real"
    lower: str | None = None  # of the support
    upper: str | None = None

    @property
    def rank(self) -> int:
        return {"real": 0, "int": 0, "vector": 1, "simplex": 1, "counts": 1}.get(self.variate, 2)


def _positive(template: str, count: int) -> Density:
    return Density(template, (0,) * count, lower="0")


def _whole(template: str, count: int) -> Density:
    return Density(template, (0,) * count, "int")


DENSITIES = {
    "normal": Density("dnorm({0}, pow({1}, -2))", (0, 0)),
    "std_normal": Density("dnorm(0, 1)", ()),
    "student_t": Density("dt({1}, pow({2}, -2), {0})", (0, 0, 0)),
    "cauchy": Density("dcauchy({0}, {1})", (0, 0)),
    "logistic": Density("dlogis({0}, 1 / {1:^})", (0, 0)),
    "double_exponential": Density("ddexp({0}, 1 / {1:^})", (0, 0)),
    "uniform": Density("dunif({0}, {1})", (0, 0), lower="{0}", upper="{1}"),
    "beta": Density("dbeta({0}, {1})", (0, 0), lower="0", upper="1"),
    "beta_proportion": Density("dbeta({0:*} * {1:*}, (1 - {0:*}) * {1:*})", (0, 0), lower="0", upper="1"),
    "pareto": Density("dpar({1}, {0})", (0, 0), lower="{0}"),
    "lognormal": _positive("dlnorm({0}, pow({1}, -2))", 2),
    "exponential": _positive("dexp({0})", 1),
    "gamma": _positive("dgamma({0}, {1})", 2),
    "inv_gamma": _positive("dinvgamma({0}, {1})", 2),
    "chi_square": _positive("dchisqr({0})", 1),
    "inv_chi_square": _positive("dinvgamma({0:*} / 2, 0.5)", 1),
    "scaled_inv_chi_square": _positive("dinvgamma({0:*} / 2, {0:*} * pow({1}, 2) / 2)", 2),
    "weibull": _positive("dweib({0}, pow({1}, -{0:^}))", 2),
    "bernoulli": _whole("dbern({0})", 1),
    "bernoulli_logit": _whole("dbern(ilogit({0}))", 1),
    "binomial": _whole("dbin({1}, {0})", 2),
    "binomial_logit": _whole("dbin(ilogit({1}), {0})", 2),
    "beta_binomial": _whole("dbetabin({1}, {2}, {0})", 3),
    "poisson": _whole("dpois({0})", 1),
    "poisson_log": _whole("dpois(exp({0}))", 1),
    "neg_binomial": _whole("dnegbin({1:*} / ({1:+} + 1), {0})", 2),
    "neg_binomial_2": _whole("dnegbin({1:*} / ({1:+} + {0:+}), {1})", 2),
    "neg_binomial_2_log": _whole("dnegbin({1:*} / ({1:+} + exp({0})), {1})", 2),
    "categorical": Density("dcat({0})", (1,), "int"),
    "categorical_logit": Density("dcat(exp({0} - max({0})))", (1,), "int"),
    "ordered_logistic": Density("dcat(c(ilogit({1} - {0:*}), 1) - c(0, ilogit({1} - {0:*})))", (0, 1), "int"),
    "multinomial": Density("dmulti({0}, sum({x}))", (1,), "counts"),
    "dirichlet": Density("ddirch({0})", (1,), "simplex"),
    "multi_normal": Density("dmnorm.vcov({0}, {1})", (1, 2), "vector"),
    "multi_normal_prec": Density("dmnorm({0}, {1})", (1, 2), "vector"),
    "multi_normal_cholesky": Density("dmnorm.vcov({0}, {1} %*% t({1}))", (1, 2), "vector"),
    "multi_student_t": Density("dmt({1}, inverse({2}), {0})", (0, 1, 2), "vector"),
    "wishart": Density("dwish(inverse({1}), {0})", (0, 2), "cov_matrix"),
    "inv_wishart": Density("dinvwish({1}, {0})", (0, 2), "cov_matrix"),
    "lkj_corr": Density("dlkj({size}, {0})", (0,), "corr_matrix"),
    # These three are distributions of L L', from which L is then computed.
    "lkj_corr_cholesky": Density("dlkj({size}, {0})", (0,), "cholesky_factor_corr"),
    "wishart_cholesky": Density("dwish(inverse({1} %*% t({1})), {0})", (0, 2), "cholesky_factor_cov"),
    "inv_wishart_cholesky": Density("dinvwish({1} %*% t({1}), {0})", (0, 2), "cholesky_factor_cov"),
}


def density_named(name: str) -> Density:
    if name not in DENSITIES:
        hint = " This looks like BUGS: read it with `Model.from_bugs`." if name.startswith("d") else ""
        raise ModelError(f"The distribution `{name}` is not one that is read.{did_you_mean(name, DENSITIES) or hint}")
    return DENSITIES[name]


@dataclass(frozen=True)
class Vectorised:
    """A distribution with its arguments. Those with one more dimension than it needs run along the `plate`."""

    plate: tuple[Size, ...]
    event: tuple[Size, ...]
    fill: Callable[[str, Sequence[str]], str]  # a template of the density's, at a place in the plate


def _scale(out: Output, value: Value) -> Value:
    """Stan rejects a negative standard deviation, but its square would pass. As 0, it gives no valid precision."""
    if value.known is not None and np.any(value.known <= 0):
        raise ModelError(f"A scale must be positive, but here it is {np.min(value.known):g}.")
    texts = (value.at(indices) for _, indices in out.each(value.sizes, value.is_listed))
    return (
        value if value.known is not None or all(map(out.is_non_negative, texts)) else elementwise("max({}, 0)", value)
    )


def vectorised(out: Output, name: str, arguments: Sequence[Value], variate: Value | None) -> Vectorised:
    density = density_named(name)
    if len(arguments) != len(density.ranks):
        raise ModelError(f"`{name}` takes {len(density.ranks)} parameter(s), but here it has {len(arguments)}.")
    if variate and density.variate in ("int", "counts") and variate.kind != "int":
        raise ModelError(f"`{name}` is a distribution of ints, not of {variate}.")
    arguments = [_scale(out, x) if f"pow({{{k}}}, -2)" in density.template else x for k, x in enumerate(arguments)]
    ranked = [*zip(arguments, density.ranks, strict=True), *([(variate, density.rank)] if variate else [])]
    plate, event, holders = tuple[Size, ...](), tuple[Size, ...](), dict[str, Value]()
    for value, rank in ranked:
        split = len(value.sizes) - rank
        if (
            split < 0
            or (rank and value.kind == "matrix" and rank != 2)
            or (split > 1 and (rank or value is not variate))
        ):
            raise ModelError(f"`{name}` needs {('numbers', 'a vector', 'a matrix')[rank]} where it has {value}.")
        if split:
            plate = plate or value.sizes[:split]
            require_same(value.sizes[:split], plate, holders.setdefault("plate", value), value)
        for size in value.sizes[split:]:
            event = event or (size,)
            require_same([size], event, holders.setdefault("event", value), value)
    operands = [(out.sliceable(value, rank), rank) for value, rank in ranked]

    def filled(template: str, indices: Sequence[str]) -> str:
        texts = [value.at([*indices[: len(value.sizes) - rank], *[""] * rank]) for value, rank in operands]
        return fill(template, *texts, x=texts[-1] if variate else "", size=event[0].text if event else "")

    return Vectorised(plate, event * density.rank, filled)
