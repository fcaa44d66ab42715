"""The natural parameters, or terms, of each conjugate family: its parameters in the form in which they add.

A Gamma(a, b) prior has the kernel theta^(a - 1) exp(-b theta), and a Poisson count y multiplies it by
theta^y exp(-theta). The product is the kernel of Gamma(a + y, b + 1), which is written here as

    GammaTerms(shape=a, rate=b) + GammaTerms(shape=y, rate=1)

Every term combines by addition except a lower bound, where the larger of the two holds.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar, TypeVar

from fullcond.distributions import (
    Beta,
    Dirichlet,
    Distribution,
    Gamma,
    InverseGamma,
    InverseGaussian,
    InverseWishart,
    MultivariateNormal,
    Normal,
    Pareto,
    ReciprocalInverseGaussian,
    RootInverseGamma,
    Wishart,
)
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import inverse, matmul, maximum, sqrt

_Self = TypeVar("_Self", bound="Terms")


@dataclass(frozen=True)
class Terms:
    """The terms of a prior, of a child or of their product. By default they are the family's own parameters."""

    family: ClassVar[type[Distribution]]
    flat: ClassVar[tuple[float, ...]] = ()  # the terms of a constant density, if the family has them
    by_maximum: ClassVar[tuple[str, ...]] = ()  # the names of the terms that combine by their maximum, not their sum

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        """The terms of a prior of this family."""
        return cls(*(value for _, value, _ in prior.parameters))

    def distribution(self) -> Distribution:
        """The member of the family that has these terms."""
        return self.family(*self.values)

    @property
    def child_count(self) -> Quantity:
        """The number of children, for a family that allows only one (see thinning.py); otherwise 0."""
        return 0

    @property
    def by_name(self) -> dict[str, Quantity]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def values(self) -> list[Quantity]:
        return list(self.by_name.values())

    def map(self: _Self, function: Callable[[Quantity], Quantity]) -> _Self:
        """Apply a function to each term."""
        return type(self)(**{name: function(term) for name, term in self.by_name.items()})

    def reduce(self: _Self, over_children: Callable[[Quantity, str], Quantity]) -> _Self:
        """Combine the terms of many children, by calling `over_children(term, "sum" or "max")` on each term."""
        operations = {name: "max" if name in self.by_maximum else "sum" for name in self.by_name}
        return type(self)(**{name: over_children(term, operations[name]) for name, term in self.by_name.items()})

    def __add__(self: _Self, other: _Self) -> _Self:
        """The terms of the product of two kernels."""
        combined = {}
        for (name, mine), theirs in zip(self.by_name.items(), other.values, strict=True):
            combined[name] = maximum(mine, theirs) if name in self.by_maximum else mine + theirs
        return type(self)(**combined)


@dataclass(frozen=True)
class GammaTerms(Terms):
    """A child multiplies the kernel by theta^shape exp(-rate theta)."""

    family = Gamma
    flat = (1, 0)
    shape: Quantity
    rate: Quantity


@dataclass(frozen=True)
class InverseGammaTerms(Terms):
    """A child multiplies the kernel by theta^(-shape) exp(-scale / theta)."""

    family = InverseGamma
    flat = (-1, 0)
    shape: Quantity
    scale: Quantity


@dataclass(frozen=True)
class RootInverseGammaTerms(Terms):
    """A child multiplies the kernel by theta^(-2 shape) exp(-scale / theta^2)."""

    family = RootInverseGamma
    flat = (-1 / 2, 0)
    shape: Quantity
    scale: Quantity


@dataclass(frozen=True)
class InverseGaussianTerms(Terms):
    """A child multiplies the kernel by theta^power exp(-rate theta - scale / theta). Only one power has a name."""

    family: ClassVar[type[Distribution]] = InverseGaussian
    named_power: ClassVar[float] = -3 / 2
    power: Quantity
    rate: Quantity
    scale: Quantity

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        assert isinstance(prior, InverseGaussian)
        return cls(cls.named_power, prior.shape / (2 * prior.mean**2), prior.shape / 2)

    def distribution(self) -> Distribution:
        return InverseGaussian(sqrt(2 * self.scale / (2 * self.rate)), 2 * self.scale)


@dataclass(frozen=True)
class ReciprocalInverseGaussianTerms(InverseGaussianTerms):
    """The same kernel with another power, for which 1 / theta is inverse Gaussian."""

    family = ReciprocalInverseGaussian
    named_power = -1 / 2

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        assert isinstance(prior, ReciprocalInverseGaussian)
        return cls(cls.named_power, prior.shape / 2, prior.shape / (2 * prior.mean**2))

    def distribution(self) -> Distribution:
        return ReciprocalInverseGaussian(sqrt(2 * self.rate / (2 * self.scale)), 2 * self.rate)


@dataclass(frozen=True)
class BetaTerms(Terms):
    """A child multiplies the kernel by theta^a (1 - theta)^b."""

    family = Beta
    flat = (1, 1)
    a: Quantity
    b: Quantity


@dataclass(frozen=True)
class ParetoTerms(Terms):
    """A child multiplies the kernel by theta^(-shape), and rules out every theta below its minimum."""

    family = Pareto
    by_maximum = ("minimum",)
    shape: Quantity
    minimum: Quantity


@dataclass(frozen=True)
class DirichletTerms(Terms):
    """A child multiplies the kernel by the product of theta[k]^counts[k]."""

    family = Dirichlet
    counts: Quantity


@dataclass(frozen=True)
class WishartTerms(Terms):
    """A child multiplies the kernel by det(Omega)^(df / 2) exp(-trace(inverse_scale Omega) / 2)."""

    family = Wishart
    inverse_scale: Quantity
    df: Quantity


@dataclass(frozen=True)
class InverseWishartTerms(Terms):
    """A child multiplies the kernel by det(Sigma)^(-df / 2) exp(-trace(scale inverse(Sigma)) / 2)."""

    family = InverseWishart
    scale: Quantity
    df: Quantity


@dataclass(frozen=True)
class NormalTerms(Terms):
    """A child multiplies the kernel by exp(-precision theta^2 / 2 + shift theta)."""

    family = Normal
    flat = (0, 0)
    precision: Quantity
    shift: Quantity  # precision times mean

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        assert isinstance(prior, Normal)
        return cls(prior.precision, prior.precision * prior.mean)

    def distribution(self) -> Distribution:
        return Normal(self.shift / self.precision, self.precision)  # by completing the square


@dataclass(frozen=True)
class VectorNormalTerms(Terms):
    """A child multiplies the kernel by exp(-theta' precision theta / 2 + shift' theta)."""

    family = MultivariateNormal
    precision: Quantity
    shift: Quantity

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        assert isinstance(prior, MultivariateNormal)
        return cls(prior.precision, matmul(prior.precision, prior.mean))

    def distribution(self) -> Distribution:
        return MultivariateNormal(matmul(inverse(self.precision), self.shift), self.precision)
