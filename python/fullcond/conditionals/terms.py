"""The parameters of each conjugate family, in the form in which a prior's and each child's simply add."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import ClassVar, TypeVar

from fullcond.distributions import (
    Beta,
    Dirichlet,
    Distribution,
    Gamma,
    InverseGamma,
    InverseWishart,
    MultivariateNormal,
    Normal,
    RootInverseGamma,
    Wishart,
)
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import inverse, matmul

_Self = TypeVar("_Self", bound="Terms")
BY_FAMILY: dict[type[Distribution], type[Terms]] = {}


@dataclass(frozen=True)
class Terms:
    """Multiplying two kernels of one family adds their terms. By default these are the family's own parameters."""

    family: ClassVar[type[Distribution]]
    flat: ClassVar[tuple[float, ...] | None] = None  # the terms of a constant density, if the family has them

    def __init_subclass__(cls) -> None:
        if "family" in cls.__dict__:
            BY_FAMILY[cls.family] = cls

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        return cls(*(value for _, value, _ in prior.parameters))

    def distribution(self) -> Distribution:
        return self.family(*self.values)

    @property
    def crowding(self) -> Quantity:
        """For a family that is conjugate to a single child only, how many there are."""
        return 0

    @property
    def values(self) -> list[Quantity]:
        return [getattr(self, item.name) for item in fields(self)]

    def map(self: _Self, function: Callable[[Quantity], Quantity]) -> _Self:
        return self._holding(map(function, self.values))

    def __add__(self: _Self, other: _Self) -> _Self:
        return self._holding(mine + theirs for mine, theirs in zip(self.values, other.values, strict=True))

    def _holding(self: _Self, values: Iterable[Quantity]) -> _Self:
        return type(self)(**{item.name: value for item, value in zip(fields(self), values, strict=True)})


@dataclass(frozen=True)
class GammaTerms(Terms):
    """A child multiplies the kernel by theta^shape exp(-rate theta)."""

    family, flat = Gamma, (1, 0)
    shape: Quantity
    rate: Quantity


@dataclass(frozen=True)
class InverseGammaTerms(Terms):
    """A child multiplies the kernel by theta^(-shape) exp(-scale / theta)."""

    family, flat = InverseGamma, (-1, 0)
    shape: Quantity
    scale: Quantity


@dataclass(frozen=True)
class RootInverseGammaTerms(Terms):
    """A child multiplies the kernel by theta^(-2 shape) exp(-scale / theta^2)."""

    family, flat = RootInverseGamma, (-1 / 2, 0)
    shape: Quantity
    scale: Quantity


@dataclass(frozen=True)
class BetaTerms(Terms):
    """A child multiplies the kernel by theta^a (1 - theta)^b."""

    family, flat = Beta, (1, 1)
    a: Quantity
    b: Quantity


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
    """exp(-precision theta^2 / 2 + shift theta). Completing the square, the mean is shift / precision."""

    family, flat = Normal, (0, 0)
    precision: Quantity
    shift: Quantity

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        assert isinstance(prior, Normal)
        return cls(prior.precision, prior.precision * prior.mean)

    def distribution(self) -> Distribution:
        return Normal(self.shift / self.precision, self.precision)


@dataclass(frozen=True)
class VectorNormalTerms(Terms):
    """exp(-theta' precision theta / 2 + shift' theta), whose mean is inverse(precision) shift."""

    family = MultivariateNormal
    precision: Quantity
    shift: Quantity

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        assert isinstance(prior, MultivariateNormal)
        return cls(prior.precision, matmul(prior.precision, prior.mean))

    def distribution(self) -> Distribution:
        return MultivariateNormal(matmul(inverse(self.precision), self.shift), self.precision)
