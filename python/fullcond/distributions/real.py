"""Distributions on the whole real line."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, SpecialCase, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import POSITIVE, REAL
from fullcond.distributions.stirling import log_gamma_ratio
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import (
    absolute,
    exp,
    expm1,
    ifelse,
    less,
    lgamma,
    log,
    log1p,
    maximum,
    minimum,
    rearranged,
    softplus,
    sqrt,
)

LOG_TWO_PI = math.log(2 * math.pi)
_NORMAL_DF = 1e8  # past this, more df change the t's CDF by less than rounding in the beta's would


@dataclass(frozen=True)
class Normal(Distribution):
    """Density proportional to exp(-precision (x - mean)^2 / 2). The second parameter is 1 / variance."""

    family, names = "normal", ("dnorm",)
    mean: Quantity = parameter(REAL)
    precision: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.precision) / 2 - self.precision * (x - self.mean) ** 2 / 2 - LOG_TWO_PI / 2

    def standardised(self, x: Quantity) -> Quantity:
        return (x - self.mean) * sqrt(self.precision)

    def draw(self, dice: Dice) -> Quantity:
        return self.mean + dice.sample("normal", shape=self.plate) / sqrt(self.precision)

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        return dice.sample("truncated_normal", self.mean, self.precision, lower, upper)

    def log_cdf(self, x: Quantity) -> Quantity:
        return call("log_phi", self.standardised(x))

    def log_tail(self, x: Quantity) -> Quantity:
        return call("log_phi", -self.standardised(x))

    def quantile(self, p: Quantity) -> Quantity:
        return self.mean + call("probit", p) / sqrt(self.precision)


@dataclass(frozen=True)
class StudentT(Distribution):
    """Density proportional to (1 + precision (x - mean)^2 / df)^(-(df + 1) / 2). With df = 1 it is the Cauchy."""

    family, names = "t", ("dt",)
    mean: Quantity = parameter(REAL)
    precision: Quantity = parameter(POSITIVE)
    df: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        ratio = rearranged(lgamma((self.df + 1) / 2) - lgamma(self.df / 2), log_gamma_ratio(self.df / 2, 0.5))
        constant = ratio - log(self.df * math.pi) / 2
        distance = self.precision / self.df * (x - self.mean) ** 2
        return log(self.precision) / 2 - (self.df + 1) / 2 * log1p(distance) + constant

    def draw(self, dice: Dice) -> Quantity:
        mixing = dice.sample("gamma", self.df / 2, self.df / 2, shape=self.plate)
        return Normal(self.mean, self.precision * mixing).draw(dice)

    def log_cdf(self, x: Quantity) -> Quantity:
        """By the beta CDF: of the mass further out than x or, near the mean, of the smaller mass nearer in."""
        df, distance = minimum(self.df, _NORMAL_DF), self.precision * (x - self.mean) ** 2
        is_near = less(0, distance) * less(distance, minimum(df, 1))
        shapes = ifelse(is_near, 0.5, df / 2), ifelse(is_near, df / 2, 0.5)
        log_mass = call("log_beta_cdf", *shapes, ifelse(is_near, distance, df) / (df + distance))
        beyond = ifelse(is_near, log1p(-exp(log_mass)), log_mass) - math.log(2)
        return ifelse(less(x, self.mean), beyond, log1p(-exp(beyond)))

    def log_tail(self, x: Quantity) -> Quantity:
        return StudentT(-self.mean, self.precision, self.df).log_cdf(-x)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        is_above = less(log_tail, -math.log(2))
        beyond = ifelse(is_above, exp(log_tail), -expm1(log_tail))
        df = minimum(self.df, _NORMAL_DF)
        share = call("beta_quantile", df / 2, 0.5, 2 * beyond)
        return self.mean + (2 * is_above - 1) * sqrt(df * (1 / share - 1) / self.precision)

    @property
    def centre(self) -> Quantity:
        return self.mean


@dataclass(frozen=True)
class Cauchy(SpecialCase):
    """Density proportional to 1 / (1 + ((x - location) / scale)^2). It takes a scale, as in R and Stan."""

    family, names = "cauchy", ("dcauchy",)
    location: Quantity = parameter(REAL)
    scale: Quantity = parameter(POSITIVE)

    @property
    def general_form(self) -> Distribution:
        return StudentT(self.location, self.scale**-2.0, 1)


@dataclass(frozen=True)
class Logistic(Distribution):
    """The CDF is ilogit(rate (x - mean)). The scale is 1 / rate, with no square root."""

    family, names = "logistic", ("dlogis",)
    mean: Quantity = parameter(REAL)
    rate: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.rate) + self.log_cdf(x) + self.log_tail(x)

    def log_cdf(self, x: Quantity) -> Quantity:
        return -softplus(self.rate * (self.mean - x))

    def log_tail(self, x: Quantity) -> Quantity:
        return -softplus(self.rate * (x - self.mean))

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return self.mean + (log(-expm1(log_tail)) - log_tail) / self.rate


@dataclass(frozen=True)
class Laplace(Distribution):
    """The double exponential, with density proportional to exp(-rate |x - mean|)."""

    family, names = "laplace", ("ddexp", "dlaplace")
    mean: Quantity = parameter(REAL)
    rate: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.rate) - math.log(2) - self.rate * absolute(x - self.mean)

    def log_cdf(self, x: Quantity) -> Quantity:
        z = self.rate * (x - self.mean)
        return minimum(z, 0) + log1p(-exp(-maximum(z, 0)) / 2)

    def log_tail(self, x: Quantity) -> Quantity:
        return Laplace(-self.mean, self.rate).log_cdf(-x)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        above, below = -math.log(2) - log_tail, log(-2 * expm1(log_tail))
        return self.mean + ifelse(less(0, above), above, below) / self.rate


@dataclass(frozen=True)
class Flat(Distribution):
    """The improper constant density of WinBUGS."""

    family, names = "flat", ("dflat",)
    is_proper = False

    def log_density(self, x: Quantity) -> Quantity:
        return 0.0 * x

    @property
    def centre(self) -> Quantity:
        return 0.0


@dataclass(frozen=True)
class LogLikelihood(Distribution):
    """A density of exp(log_likelihood), whatever x is. It adds any term to the model, as the zeros trick does."""

    family, names = "log likelihood", ("dloglik",)
    log_likelihood: Quantity = parameter(REAL)

    def log_density(self, x: Quantity) -> Quantity:
        return self.log_likelihood + 0.0 * x
