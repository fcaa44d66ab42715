"""The inverse Gaussian distribution, and that of its reciprocal."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import POSITIVE, Domain
from fullcond.distributions.real import LOG_TWO_PI
from fullcond.expr.formula import Quantity, call
from fullcond.expr.functions import exp, expm1, ifelse, less, log, log1p, maximum, softplus, sqrt

_FAR = 100  # standard deviations; from here on, four terms of the series for Mills's ratio give all its digits
_NARROW = 1e-4  # over a relative step this small, a derivative keeps more digits than a difference


@dataclass(frozen=True)
class InverseGaussian(Distribution):
    """Density proportional to x^(-3 / 2) exp(-shape (x - mean)^2 / (2 mean^2 x)). The variance is mean^3 / shape."""

    family, names = "inverse Gaussian", ("dinvgauss", "dinv.gauss")
    mean: Quantity = parameter(POSITIVE)
    shape: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return POSITIVE

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.shape) / 2 - 3 / 2 * log(x) - self.shape * (x / self.mean - 1) ** 2 / (2 * x) - LOG_TWO_PI / 2

    def draw(self, dice: Dice) -> Quantity:
        return 1 / ReciprocalInverseGaussian(self.mean, self.shape).draw(dice)

    def _limits(self, x: Quantity) -> tuple[Quantity, Quantity, Quantity]:
        """u, v and v - u, for P(X <= x) = Phi(u) + phi(u) M(v), where M is Mills's ratio."""
        root = sqrt(self.shape / x)
        return root * (x / self.mean - 1), root * (x / self.mean + 1), 2 * root

    def log_cdf(self, x: Quantity) -> Quantity:
        u, v, _ = self._limits(x)
        inside = call("log_phi", u) + softplus(_log_mills(v) - _log_mills(-u))
        return ifelse(less(0, x), ifelse(less(u, _FAR), inside, 0), -math.inf)

    def log_tail(self, x: Quantity) -> Quantity:
        """P(X > x) is Phi(-u) (1 - M(v) / M(u))."""
        u, v, gap = self._limits(x)
        middle = u + gap / 2
        slope = ifelse(less(middle, _FAR), middle - exp(-_log_mills(middle)), (2 / middle**2 - 1) / middle)  # of log M
        log_ratio = ifelse(less(gap, _NARROW * maximum(middle, 1)), gap * slope, _log_mills(v) - _log_mills(u))
        inside = call("log_phi", -u) + ifelse(less(log_ratio, -1), log1p(-exp(log_ratio)), log(-expm1(log_ratio)))
        return ifelse(less(0, x), ifelse(less(x, math.inf), inside, -math.inf), 0)

    @property
    def centre(self) -> Quantity:
        return 1 / ReciprocalInverseGaussian(self.mean, self.shape).centre


@dataclass(frozen=True)
class ReciprocalInverseGaussian(Distribution):
    """A variable x for which 1 / x is dinvgauss(mean, shape)."""

    family, names = "reciprocal inverse Gaussian", ("drecipinvgauss",)
    mean: Quantity = parameter(POSITIVE)
    shape: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return POSITIVE

    def log_density(self, x: Quantity) -> Quantity:
        return log(self.shape) / 2 - log(x) / 2 - self.shape * (x - 1 / self.mean) ** 2 / (2 * x) - LOG_TWO_PI / 2

    def draw(self, dice: Dice) -> Quantity:
        """Michael, Schucany and Haas (1976): shape (x - m)^2 / x is chi-square, for m = 1 / mean. Choose a root.

        The smaller root is found from the larger, since their product is m^2, and so nothing is subtracted.
        """
        m, half = 1 / self.mean, dice.sample("normal", shape=self.plate) ** 2 / (2 * self.shape)
        larger = m + half + sqrt(half) * sqrt(2 * m + half)
        is_larger = less(dice.sample("uniform", shape=self.plate), larger / (larger + m))
        return ifelse(is_larger, larger, m * (m / larger))

    def log_cdf(self, x: Quantity) -> Quantity:
        return InverseGaussian(self.mean, self.shape).log_tail(1 / maximum(x, 0))

    def log_tail(self, x: Quantity) -> Quantity:
        return InverseGaussian(self.mean, self.shape).log_cdf(1 / maximum(x, 0))

    @property
    def centre(self) -> Quantity:
        return 1 / self.mean + 1 / self.shape


def _log_mills(z: Quantity) -> Quantity:
    """The log of Mills's ratio, M(z) = Phi(-z) / phi(z)."""
    series = log1p(-1 / z**2 + 3 / z**4 - 15 / z**6) - log(z)
    return ifelse(less(z, _FAR), call("log_phi", -z) + z**2 / 2 + LOG_TWO_PI / 2, series)
