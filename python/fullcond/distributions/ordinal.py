"""Distributions on ordered categories."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from fullcond.distributions.base import Distribution, parameter
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import INCREASING, REAL, Domain, Interval
from fullcond.distributions.real import Logistic, Normal
from fullcond.expr.formula import Quantity, at, call
from fullcond.expr.functions import (
    absolute,
    at_most,
    barrier,
    exp,
    expm1,
    ifelse,
    length,
    less,
    log,
    maximum,
    minimum,
    over,
    rearranged,
    total,
)


@dataclass(frozen=True)
class Ordered(Distribution):
    """The category that a latent value falls in, among those that cut points divide the line into."""

    inverse_link: ClassVar[str]
    mean: Quantity = parameter(REAL)
    cuts: Quantity = parameter(INCREASING)

    @property
    def latent(self) -> Distribution:
        raise NotImplementedError

    def cdf(self, cut: Quantity) -> Quantity:
        return call(self.inverse_link, cut - self.mean)

    def log_between(self, lower: Quantity, upper: Quantity) -> Quantity:
        """log P(lower < latent <= upper), accurate in both tails."""
        raise NotImplementedError

    @property
    def support(self) -> Domain:
        return Interval(1, length(self.cuts) + 1, whole=True)

    def log_density(self, x: Quantity) -> Quantity:
        has_lower, has_upper = less(1, x), at_most(x, length(self.cuts))
        lower, upper = at(self.cuts, maximum(x - 1, 1)), at(self.cuts, minimum(x, length(self.cuts)))
        from_lower = ifelse(has_upper, self.log_between(lower, upper), self.latent.log_tail(lower))
        difference = ifelse(has_upper, self.cdf(upper), 1) - ifelse(has_lower, self.cdf(lower), 0)
        return rearranged(log(difference), ifelse(has_lower, from_lower, self.latent.log_cdf(upper)))

    def guarded_log_density(self, x: Quantity) -> Quantity:
        """Cut points out of order are forbidden even if no x lies between them."""
        in_order = over(length(self.cuts) - 1, lambda k: barrier(at_most(at(self.cuts, k), at(self.cuts, k + 1))))
        return super().guarded_log_density(x) + total(in_order)

    def draw(self, dice: Dice) -> Quantity:
        return 1 + total(less(self.cuts, self.latent.draw(dice)))

    @property
    def centre(self) -> Quantity:
        """The mean of the category's number."""
        return 1 + total(over(length(self.cuts), lambda k: exp(self.latent.log_tail(at(self.cuts, k)))))


class OrderedLogistic(Ordered):
    """A category k, from 1 to one more than the number of cut points, with P(X <= k) = ilogit(cuts[k] - mean)."""

    family, names = "ordered logistic", ("dordered.logit",)
    inverse_link = "ilogit"

    @property
    def latent(self) -> Distribution:
        return Logistic(self.mean, 1)

    def log_between(self, lower: Quantity, upper: Quantity) -> Quantity:
        """Uses ilogit(b) - ilogit(a) = ilogit(b) ilogit(-a) (1 - exp(a - b))."""
        return self.latent.log_cdf(upper) + self.latent.log_tail(lower) + log(-expm1(minimum(lower - upper, 0)))


class OrderedProbit(Ordered):
    """A category k, from 1 to one more than the number of cut points, with P(X <= k) = phi(cuts[k] - mean)."""

    family, names = "ordered probit", ("dordered.probit",)
    inverse_link = "phi"

    @property
    def latent(self) -> Distribution:
        return Normal(self.mean, 1)

    def log_between(self, lower: Quantity, upper: Quantity) -> Quantity:
        """An interval that is mostly above the mean is reflected below it, where the CDF has all its digits."""
        distance, half = absolute((lower + upper) / 2 - self.mean), (upper - lower) / 2
        near, far = call("log_phi", half - distance), call("log_phi", -half - distance)
        return near + log(-expm1(minimum(far - near, 0)))
