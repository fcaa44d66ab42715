"""Distributions on the positive numbers."""

from __future__ import annotations

from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import NON_NEGATIVE, POSITIVE, Domain
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import lgamma, log, maximum, xlogy


@dataclass(frozen=True)
class Gamma(Distribution):
    """x^(shape - 1) exp(-rate x). The second parameter is a rate, not a scale."""

    family, names = "gamma", ("dgamma",)
    shape: Quantity = parameter(POSITIVE)
    rate: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE

    def log_density(self, x: Quantity) -> Quantity:
        return self.shape * log(self.rate) - lgamma(self.shape) + xlogy(self.shape - 1, x) - self.rate * x

    def draw(self, dice: Dice) -> Quantity:
        return dice.roll("gamma", self.shape, self.rate)

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        return dice.roll("truncated_gamma", self.shape, self.rate, maximum(lower, 0), upper)

    def log_cdf(self, x: Quantity) -> Quantity:
        return call("log_gamma_cdf", self.shape, self.rate * x)

    def log_tail(self, x: Quantity) -> Quantity:
        return call("log_gamma_tail", self.shape, self.rate * x)

    def quantile(self, p: Quantity) -> Quantity:
        return call("gamma_quantile", self.shape, p) / self.rate

    @property
    def centre(self) -> Quantity:
        return self.shape / self.rate  # the mean, since the median of a vague gamma underflows


@dataclass(frozen=True)
class Exponential(Distribution):
    """exp(-rate x)."""

    family, names = "exponential", ("dexp",)
    rate: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return NON_NEGATIVE

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.rate) - self.rate * x

    def log_tail(self, x: Quantity) -> Quantity:
        return -self.rate * maximum(x, 0)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        return -log_tail / self.rate

    @property
    def general_form(self) -> Distribution:
        return Gamma(1, self.rate)
