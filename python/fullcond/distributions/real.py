"""Distributions on the whole real line."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import POSITIVE, REAL
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import exp, ifelse, less, lgamma, log, log1p, sqrt

LOG_TWO_PI = math.log(2 * math.pi)


@dataclass(frozen=True)
class Normal(Distribution):
    """exp(-precision (x - mean)^2 / 2). The second parameter is 1 / variance."""

    family, names = "normal", ("dnorm",)
    mean: Quantity = parameter(REAL)
    precision: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.precision) / 2 - self.precision * (x - self.mean) ** 2 / 2 - LOG_TWO_PI / 2

    def standardised(self, x: Quantity) -> Quantity:
        return (x - self.mean) * sqrt(self.precision)

    def draw(self, dice: Dice) -> Quantity:
        return self.mean + dice.roll("normal", shape=self.plate) / sqrt(self.precision)

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        bounds = (ifelse(less(-math.inf, b) * less(b, math.inf), self.standardised(b), b) for b in (lower, upper))
        return self.mean + dice.roll("truncated_normal", *bounds, shape=self.plate) / sqrt(self.precision)

    def log_cdf(self, x: Quantity) -> Quantity:
        return call("log_phi", self.standardised(x))

    def log_tail(self, x: Quantity) -> Quantity:
        return call("log_phi", -self.standardised(x))

    def quantile(self, p: Quantity) -> Quantity:
        return self.mean + call("probit", p) / sqrt(self.precision)


@dataclass(frozen=True)
class StudentT(Distribution):
    """(1 + precision (x - mean)^2 / df)^(-(df + 1) / 2). With df = 1 it is the Cauchy."""

    family, names = "t", ("dt",)
    mean: Quantity = parameter(REAL)
    precision: Quantity = parameter(POSITIVE)
    df: Quantity = parameter(POSITIVE)

    def log_density(self, x: Quantity) -> Quantity:
        constant = lgamma((self.df + 1) / 2) - lgamma(self.df / 2) - log(self.df * math.pi) / 2
        distance = self.precision / self.df * (x - self.mean) ** 2
        return log(self.precision) / 2 - (self.df + 1) / 2 * log1p(distance) + constant

    def draw(self, dice: Dice) -> Quantity:
        mixing = dice.roll("gamma", self.df / 2, self.df / 2, shape=self.plate)
        return Normal(self.mean, self.precision * mixing).draw(dice)

    def log_cdf(self, x: Quantity) -> Quantity:
        share = self.df / (self.df + self.precision * (x - self.mean) ** 2)
        beyond = call("log_beta_cdf", self.df / 2, 0.5, share) - math.log(2)
        return ifelse(less(x, self.mean), beyond, log1p(-exp(beyond)))

    def log_tail(self, x: Quantity) -> Quantity:
        return StudentT(-self.mean, self.precision, self.df).log_cdf(-x)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        is_above = less(log_tail, -math.log(2))
        beyond = ifelse(is_above, exp(log_tail), -call("expm1", log_tail))
        share = call("beta_quantile", self.df / 2, 0.5, 2 * beyond)
        return self.mean + (2 * is_above - 1) * sqrt(self.df * (1 / share - 1) / self.precision)

    @property
    def centre(self) -> Quantity:
        return self.mean


@dataclass(frozen=True)
class Flat(Distribution):
    """The improper constant density of WinBUGS."""

    family, names = "flat", ("dflat",)

    def log_density(self, x: Quantity) -> Quantity:
        return 0.0 * x

    @property
    def centre(self) -> Quantity:
        return 0.0
