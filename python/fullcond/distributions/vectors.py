"""Distributions of vectors."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import (
    COUNT,
    POSITIVE,
    REAL_VECTOR,
    WEIGHTS,
    Domain,
    FixedSum,
    PositiveDefinite,
    Simplex,
)
from fullcond.distributions.real import LOG_TWO_PI
from fullcond.distributions.stirling import log_gamma_ratio
from fullcond.expr.formula import Quantity, at, number
from fullcond.expr.functions import (
    barrier,
    cholesky,
    equal,
    exp,
    ifelse,
    inverse,
    invert_lower,
    length,
    less,
    lgamma,
    listed,
    log,
    log1p,
    log_sum_exp,
    logdet,
    matmul,
    over,
    quadratic,
    rearranged,
    shape,
    sqrt,
    total,
    xlogy,
)


@dataclass(frozen=True)
class MultivariateNormal(Distribution):
    """Density proportional to exp(-(x - mean)' precision (x - mean) / 2). The precision is inverse(covariance)."""

    family, names, value_rank = "multivariate normal", ("dmnorm", "dmnormAD"), 1
    mean: Quantity = parameter(REAL_VECTOR)
    precision: Quantity = parameter(PositiveDefinite())

    @property
    def support(self) -> Domain:
        return REAL_VECTOR

    def log_density(self, x: Quantity) -> Quantity:
        return logdet(self.precision) / 2 - quadratic(x - self.mean, self.precision) / 2 - length(x) * LOG_TWO_PI / 2

    def draw(self, dice: Dice) -> Quantity:
        """If precision = L L' and z is standard normal, z' inverse(L) has covariance inverse(precision)."""
        return self.mean + matmul(dice.sample("normal", shape=shape(self.mean)), invert_lower(cholesky(self.precision)))

    @property
    def centre(self) -> Quantity:
        return self.mean


@dataclass(frozen=True)
class MultivariateNormalCovariance(Distribution):
    """The multivariate normal, given its covariance matrix."""

    family, names, value_rank = "multivariate normal", ("dmnorm.vcov",), 1
    mean: Quantity = parameter(REAL_VECTOR)
    covariance: Quantity = parameter(PositiveDefinite())

    @property
    def support(self) -> Domain:
        return REAL_VECTOR

    def log_density(self, x: Quantity) -> Quantity:
        return self.general_form.log_density(x)

    def draw(self, dice: Dice) -> Quantity:
        return self.mean + matmul(cholesky(self.covariance), dice.sample("normal", shape=shape(self.mean)))

    @property
    def centre(self) -> Quantity:
        return self.mean

    @property
    def general_form(self) -> MultivariateNormal:
        return MultivariateNormal(self.mean, inverse(self.covariance))


@dataclass(frozen=True)
class MultivariateT(Distribution):
    """Density proportional to (1 + (x - mean)' precision (x - mean) / df)^(-(df + K) / 2), for K elements."""

    family, names, value_rank = "multivariate t", ("dmt", "dmvt"), 1
    mean: Quantity = parameter(REAL_VECTOR)
    precision: Quantity = parameter(PositiveDefinite())
    df: Quantity = parameter(POSITIVE)

    @property
    def support(self) -> Domain:
        return REAL_VECTOR

    def log_density(self, x: Quantity) -> Quantity:
        power, distance = (self.df + length(x)) / 2, quadratic(x - self.mean, self.precision)
        ratio = rearranged(lgamma(power) - lgamma(self.df / 2), log_gamma_ratio(self.df / 2, length(x) / 2))
        constant = ratio - length(x) * log(self.df * math.pi) / 2
        return logdet(self.precision) / 2 - power * log1p(distance / self.df) + constant

    def draw(self, dice: Dice) -> Quantity:
        normal = MultivariateNormal(self.mean, self.precision).draw(dice)
        return self.mean + (normal - self.mean) / sqrt(dice.sample("gamma", self.df / 2, self.df / 2))

    @property
    def centre(self) -> Quantity:
        return self.mean


@dataclass(frozen=True)
class Dirichlet(Distribution):
    """Density proportional to the product of x[k]^(alpha[k] - 1), for x that sum to 1. If alpha[k] is 0, so is x[k]."""

    family, names, value_rank = "dirichlet", ("ddirch", "ddirich"), 1
    alpha: Quantity = parameter(WEIGHTS)

    @property
    def support(self) -> Domain:
        return Simplex()

    def log_density(self, x: Quantity) -> Quantity:
        each = ifelse(less(0, self.alpha), xlogy(self.alpha - 1, x) - lgamma(self.alpha), barrier(equal(x, 0)))
        return total(each) + lgamma(total(self.alpha))

    def draw(self, dice: Dice) -> Quantity:
        """Divide gamma draws by their sum, on the log scale because small shapes underflow."""
        logs = dice.sample("log_gamma", self.alpha)
        return ifelse(less(0, self.alpha), self.support.inside(exp(logs - log_sum_exp(logs))), 0)

    @property
    def centre(self) -> Quantity:
        return self.alpha / total(self.alpha)


@dataclass(frozen=True)
class Multinomial(Distribution):
    """The counts of each category in n draws, with probabilities p / sum(p)."""

    family, names, value_rank = "multinomial", ("dmulti", "dmultinom"), 1
    p: Quantity = parameter(WEIGHTS)
    n: Quantity = parameter(COUNT)

    @property
    def support(self) -> Domain:
        return FixedSum(self.n, lower=0, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        return lgamma(self.n + 1) + total(xlogy(x, self.p) - lgamma(x + 1)) - xlogy(self.n, total(self.p))

    def draw(self, dice: Dice) -> Quantity:
        """Draw each count from its binomial distribution, given those before it."""
        left = self.n
        counts = []
        for k in range(1, int(number(length(self.p)) or 0)):
            rest = total(over(length(self.p), lambda m: at(self.p, m), first=k))
            counts.append(dice.sample("binomial", ifelse(less(0, rest), at(self.p, k) / rest, 0), left))
            left = left - counts[-1]
        return listed([*counts, left])
