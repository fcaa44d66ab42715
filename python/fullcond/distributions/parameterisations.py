"""The other ways to give a distribution's parameters, which named arguments choose: `dnorm(m, sd = s)`.

The names and their meanings are NIMBLE's. Models, priors and answers all go through `matched`. Each way builds the
same class of distribution, so nothing after it depends on the spelling.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fullcond.distributions.base import Distribution
from fullcond.distributions.bounded import Beta, Uniform
from fullcond.distributions.counts import Bernoulli, Binomial, Categorical, NegativeBinomial, Poisson
from fullcond.distributions.matrices import InverseWishart, Wishart
from fullcond.distributions.observable import Constraint, WhichInterval
from fullcond.distributions.positive import Exponential, Gamma, LogNormal, Weibull, WeibullByScale
from fullcond.distributions.real import Laplace, Logistic, Normal, StudentT
from fullcond.distributions.transformed_gamma import InverseGamma, RootInverseGamma
from fullcond.distributions.vectors import Multinomial, MultivariateNormal, MultivariateNormalCovariance, MultivariateT
from fullcond.errors import ModelError
from fullcond.expr.formula import Quantity, at, is_call, number
from fullcond.expr.functions import at_most, inverse, matmul, matrix, shape, sqrt, transpose
from fullcond.expr.printing import Printer

_Argument = TypeVar("_Argument")

STANDARD_DEVIATIONS = ("sd", "sdlog", "sigma")  # which are squared, and so must be known not to be negative
_SYNONYMS = {"variance": "var", "covariance": "cov"}


@dataclass(frozen=True)
class Parameterisation:
    """One way to give the parameters: their names, and the distribution that they make."""

    names: tuple[str, ...]
    build: Callable[..., Distribution]
    ranks: tuple[int, ...]  # of each argument: 0 for a number, 1 for a vector, 2 for a matrix


@dataclass(frozen=True)
class NamedArguments:
    """A distribution as a statement wrote it, such as `dnorm(mean = mu, var = sigma2)`."""

    function: str
    parameterisation: Parameterisation
    values: dict[str, Quantity]  # in the parameterisation's order

    def show(self, printer: Printer) -> str:
        arguments = (f"{name} = {printer.show(value)}" for name, value in self.values.items())
        return f"{self.function}({', '.join(arguments)})"


def reciprocal(x: Quantity) -> Quantity:
    """1 / x, with a fraction turned over."""
    return x.parts[1] / x.parts[0] if is_call(x, "div") else 1 / x


def _squared(x: Quantity) -> Quantity:
    """x^2, with square roots cancelled."""
    if is_call(x, "sqrt"):
        return x.parts[0]
    return _squared(x.parts[0]) / _squared(x.parts[1]) if is_call(x, "div") else x**2


def _precision(sd: Quantity) -> Quantity:
    return reciprocal(_squared(sd))


def _beta_by_moments(mean: Quantity, sd: Quantity) -> Beta:
    size = mean * (1 - mean) / _squared(sd) - 1
    return Beta(mean * size, (1 - mean) * size)


def _product(cholesky: Quantity, flag: Quantity, inverted_at: int) -> Quantity:
    """U'U for an upper triangular U, or its inverse if the flag has the value `inverted_at`."""
    if number(flag) not in (0, 1):
        raise ModelError("Beside `cholesky =`, write `prec_param` or `scale_param` as the number 0 or 1.")
    size = shape(cholesky)[0]
    upper = matrix(size, size, lambda k, m: at_most(k, m) * at(cholesky, k, m))
    square = matmul(transpose(upper), upper)
    return inverse(square) if number(flag) == inverted_at else square


# For each family: NIMBLE's names for the parameters in their usual order, and then the other ways to give them.
_TABLE: dict[type[Distribution], dict[str, type[Distribution] | Callable[..., Distribution]]] = {
    Bernoulli: {"prob": Bernoulli},
    Binomial: {"prob size": Binomial},
    Categorical: {"prob": Categorical},
    Constraint: {"cond": Constraint},
    Multinomial: {"prob size": Multinomial},
    NegativeBinomial: {"prob size": NegativeBinomial},
    Poisson: {"lambda": Poisson},
    WhichInterval: {"t c": WhichInterval},
    Beta: {"shape1 shape2": Beta, "mean sd": _beta_by_moments},
    Exponential: {"rate": Exponential, "scale": lambda scale: Exponential(reciprocal(scale))},
    Gamma: {
        "shape rate": Gamma,
        "shape scale": lambda shape, scale: Gamma(shape, reciprocal(scale)),
        "mean sd": lambda mean, sd: Gamma(mean**2 / _squared(sd), mean / _squared(sd)),
    },
    InverseGamma: {
        "shape scale": InverseGamma,
        "shape rate": lambda shape, rate: InverseGamma(shape, reciprocal(rate)),
    },
    RootInverseGamma: {
        "shape scale": RootInverseGamma,
        "shape rate": lambda shape, rate: RootInverseGamma(shape, reciprocal(rate)),
    },
    Laplace: {
        "location rate": Laplace,
        "location scale": lambda location, scale: Laplace(location, reciprocal(scale)),
        "location var": lambda location, var: Laplace(location, sqrt(2 / var)),
    },
    Logistic: {
        "location rate": Logistic,
        "location scale": lambda location, scale: Logistic(location, reciprocal(scale)),
    },
    LogNormal: {
        "meanlog taulog": LogNormal,
        "meanlog sdlog": lambda mean, sd: LogNormal(mean, _precision(sd)),
        "meanlog varlog": lambda mean, var: LogNormal(mean, reciprocal(var)),
    },
    Normal: {
        "mean tau": Normal,
        "mean sd": lambda mean, sd: Normal(mean, _precision(sd)),
        "mean var": lambda mean, var: Normal(mean, reciprocal(var)),
    },
    StudentT: {
        "mu tau df": StudentT,
        "mu sigma df": lambda mu, sigma, df: StudentT(mu, _precision(sigma), df),
        "mu sigma2 df": lambda mu, sigma2, df: StudentT(mu, reciprocal(sigma2), df),
    },
    Uniform: {
        "min max": Uniform,
        "mean sd": lambda mean, sd: Uniform(mean - math.sqrt(3) * sd, mean + math.sqrt(3) * sd),
    },
    Weibull: {
        "shape lambda": Weibull,
        "shape scale": WeibullByScale,
        "shape rate": lambda shape, rate: WeibullByScale(shape, reciprocal(rate)),
    },
    MultivariateNormal: {
        "mean prec": MultivariateNormal,
        "mean cov": MultivariateNormalCovariance,
        "mean cholesky prec_param": lambda mean, root, flag: MultivariateNormal(mean, _product(root, flag, 0)),
    },
    MultivariateNormalCovariance: {"mean cov": MultivariateNormalCovariance},
    MultivariateT: {
        "mu prec df": MultivariateT,
        "mu scale df": lambda mu, scale, df: MultivariateT(mu, inverse(scale), df),
        "mu cholesky df prec_param": lambda mu, root, df, flag: MultivariateT(mu, _product(root, flag, 0), df),
    },
    Wishart: {
        "R df": Wishart,
        "S df": lambda scale, df: Wishart(inverse(scale), df),
        "cholesky df scale_param": lambda root, df, flag: Wishart(_product(root, flag, 1), df),
    },
    InverseWishart: {
        "S df": InverseWishart,
        "R df": lambda inverse_scale, df: InverseWishart(inverse(inverse_scale), df),
        "cholesky df scale_param": lambda root, df, flag: InverseWishart(_product(root, flag, 0), df),
    },
}


def parameterisations(family: type[Distribution]) -> list[Parameterisation]:
    """The ways to give a family's parameters. The first is that of arguments without names."""
    ranks = (*(domain.rank for domain in family.signature().values()), 0)  # a flag may follow the parameters
    ways = _TABLE.get(family, {" ".join(family.signature()): family})
    return [Parameterisation(tuple(names.split()), build, ranks[: len(names.split())]) for names, build in ways.items()]


def matched(
    function: str, family: type[Distribution], arguments: Sequence[_Argument], names: Sequence[str | None] = ()
) -> tuple[Parameterisation, list[_Argument]]:
    """The parameterisation that the arguments' names choose, and the arguments in its order.

    As in R, those without a name fill the usual positions that no name has taken. A parameter may also go by its name
    in the family's class, such as `precision`.
    """
    ways = parameterisations(family)
    usual = ways[0].names
    if not any(names):
        if len(arguments) != len(usual):
            takes = "1 parameter" if len(usual) == 1 else f"{len(usual)} parameters"
            takes += f" ({', '.join(family.signature())})" if usual else ""
            raise ModelError(f"`{function}` takes {takes}, but here it has {len(arguments)}.")
        return ways[0], list(arguments)
    known = {name: name for way in ways for name in way.names}
    known = {**_SYNONYMS, **dict(zip(family.signature(), usual, strict=True)), **known}
    chosen = [name and known.get(name, name) for name in names]
    vacant = (name for name in usual if name not in chosen)
    given = {name or next(vacant, ""): argument for name, argument in zip(chosen, arguments, strict=True)}
    for way in ways:
        if given.keys() == set(way.names) and len(given) == len(arguments):
            return way, [given[name] for name in way.names]
    takes = " or ".join(f"({', '.join(way.names)})" for way in ways)
    here = ", ".join(name or "no name" for name in names)
    raise ModelError(f"`{function}` takes {takes}, but here it has ({here}). Name each argument from one such list.")
