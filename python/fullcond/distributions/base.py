"""What every distribution has. Parameters are named, and stand in the order that BUGS gives them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from functools import cache, wraps
from typing import Any, ClassVar, TypeVar

import numpy as np

from fullcond.distributions.dice import Dice, NumpyDice
from fullcond.distributions.domains import REAL, Domain
from fullcond.distributions.numerics import first_beyond
from fullcond.errors import FullcondError
from fullcond.expr.formula import Quantity
from fullcond.expr.functions import at_most, expm1, floor, ifelse, less, log, log1p, maximum, minimum, shape
from fullcond.expr.printing import Printer
from fullcond.indexing import Floats
from fullcond.registry import BUILT_IN, Registered, Registry, is_built_in

_Self = TypeVar("_Self", bound="Distribution")
_SLIVER = 1e-6  # the density is as good as flat over an interval with less than this share of each tail


def parameter(domain: Domain) -> Any:
    """Declare a parameter of a distribution, and the values that it may take."""
    return field(metadata={"domain": domain})


@dataclass(frozen=True)
class Distribution(Registered):
    """A subclass gives its BUGS names, its parameters, its support and its log density. The rest is optional."""

    family: ClassVar[str]  # in words, such as "gamma"
    names: ClassVar[tuple[str, ...]] = ()
    value_rank: ClassVar[int] = 0  # 1 for a vector, 2 for a matrix
    is_proper: ClassVar[bool] = True  # whether the density has a finite integral
    fixed: ClassVar[tuple[str, ...]] = ()  # parameters that the data must fix, since `knowing` needs their numbers

    @classmethod
    def check_definition(cls) -> None:
        names = vars(cls).get("names", ())
        if isinstance(names, str) or (names and not hasattr(cls, "family")):
            raise FullcondError(
                f"`{cls.__name__}` must give its family in words and a tuple of BUGS names, as in "
                '`family, names = "rayleigh", ("dray",)`.'
            )
        for name in by_name(BUILT_IN).keys() & names:
            raise FullcondError(
                f"`{name}` is already fullcond's {by_name(BUILT_IN)[name].family} distribution. "
                f'Give `{cls.__name__}` a name of its own, such as "{name}2".'
            )
        if not isinstance(cls.support, Domain | property):
            raise FullcondError(f"The `support` of `{cls.__name__}` must be a set, such as `POSITIVE` or `COUNT`.")
        if "log_tail" in vars(cls):
            cls.log_tail = _for_any_x(cls.log_tail)

    @classmethod
    def is_same(cls, other: type[Distribution]) -> bool:
        """Whether two classes stand for one distribution, as they do when a notebook's cell has been run again."""
        names = vars(cls).get("names")
        return cls is other or (bool(names) and names == vars(other).get("names"))

    @property
    def support(self) -> Domain:
        return REAL

    def log_density(self, x: Quantity) -> Quantity:
        """With all its constants, for x in the support and valid parameters."""
        raise FullcondError(f"`{type(self).__name__}` needs a method `log_density(self, x)`.")

    def draw(self, dice: Dice) -> Quantity:
        return self.from_log_tail(log(dice.sample("uniform", shape=self.plate)))

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        """By inverting the tail probability on the log scale, which stays accurate far out on either side."""
        start = self.log_tail(self.just_below(lower))
        share = dice.sample("uniform", shape=self.plate) * expm1(self.log_tail(upper) - start)
        return self.from_log_tail(start + log1p(share))

    def just_below(self, lower: Quantity) -> Quantity:
        """The x for which P(X > x) is P(X >= lower)."""
        return -floor(-lower) - 1 if self.support.whole else lower

    def log_cdf(self, x: Quantity) -> Quantity:
        """log P(X <= x), for any x, infinite ones too."""
        return log(-expm1(self.log_tail(x)))

    def log_tail(self, x: Quantity) -> Quantity:
        """log P(X > x), for any x, infinite ones too. In a class of your own, only for x in the support."""
        raise NotImplementedError

    def log_mass_between(self, lower: Quantity, upper: Quantity) -> Quantity:
        """log P(lower < X <= upper), as a difference in whichever tail is the smaller, where it has more digits."""
        below_lower, below_upper = self.log_cdf(lower), self.log_cdf(upper)
        above_lower, above_upper = self.log_tail(lower), self.log_tail(upper)
        from_left = below_upper + log(-expm1(below_lower - below_upper))
        from_right = above_lower + log(-expm1(above_upper - above_lower))
        difference = ifelse(less(below_lower, math.log(0.5)), from_left, from_right)
        if self.support is not REAL:
            return difference
        # Under a vast scale the two ends have the same CDF in floats, and the density between them is flat.
        is_sliver = less(below_upper - below_lower, _SLIVER) * less(above_lower - above_upper, _SLIVER)
        return ifelse(is_sliver, log(upper - lower) + self.log_density((lower + upper) / 2), difference)

    def from_log_tail(self, log_tail: Quantity) -> Quantity:
        """The x that has this log P(X > x). Without a formula for it, it is searched for."""
        return first_beyond(self.log_tail, log_tail, self.support)

    def quantile(self, p: Quantity) -> Quantity:
        return self.from_log_tail(log1p(-p))

    @property
    def centre(self) -> Quantity:
        """A typical value, near which chains start."""
        return self.quantile(0.5)

    @property
    def untruncated(self) -> Distribution:
        """This distribution without the bounds of its `T(, )`, if it has any."""
        return self

    @property
    def general_form(self) -> Distribution | None:
        """The same distribution as a member of a wider family, whose conjugate pairs it then shares."""
        return None

    @property
    def event_shape(self) -> tuple[Quantity, ...]:
        """The shape of one value: by default, that of the first parameter of the same rank."""
        rank = self.value_rank
        return next((shape(value) for _, value, domain in self.parameters if domain.rank == rank), ()) if rank else ()

    @property
    def plate(self) -> tuple[int, ...]:
        """By hand, arrays in place of scalar parameters stand for so many independent distributions."""
        arrays = (value for _, value, domain in self.parameters if not domain.rank and isinstance(value, np.ndarray))
        return np.broadcast_shapes(*map(np.shape, arrays))

    @property
    def parameters(self) -> list[tuple[str, Quantity, Domain]]:
        return [(name, getattr(self, name), domain) for name, domain in self.signature().items()]

    @classmethod
    @cache
    def signature(cls) -> dict[str, Domain]:
        """The parameters that a model gives it, with their domains."""
        if any(isinstance(value, Field) for value in vars(cls).values()):
            raise FullcondError(
                f"Write `@dataclass(frozen=True)` on the line above `class {cls.__name__}`. That is what turns each "
                "`name: Quantity = parameter(...)` into a parameter."
            )
        for item in fields(cls):
            if not item.metadata and item.default is MISSING and not is_built_in(cls):
                raise FullcondError(
                    f"Say which values `{item.name}` of `{cls.__name__}` may take, as in "
                    f"`{item.name}: Quantity = parameter(POSITIVE)`."
                )
        return {item.name: item.metadata["domain"] for item in fields(cls) if item.metadata}

    def knowing(self, *numbers: Floats) -> Distribution:
        """The same distribution in a model, given the values of its `fixed` parameters."""
        return self

    @classmethod
    def defines(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(Distribution, method)

    @property
    def can_draw(self) -> bool:
        return self.defines("draw") or self.defines("log_tail")

    @property
    def can_draw_between(self) -> bool:
        return self.defines("log_tail")

    def guarded_log_density(self, x: Quantity) -> Quantity:
        """The log density, and -inf for a value or a parameter that is out of bounds."""
        walls = sum(domain.barrier(value) for _, value, domain in self.parameters)
        log_density = self.log_density(x)
        if log_density is None:
            raise FullcondError(f"`{type(self).__name__}.log_density` returns nothing. Is its `return` missing?")
        return log_density + self.support.barrier(x) + walls

    def sample(self, rng: np.random.Generator | int | None = None) -> Quantity:
        """One draw, by hand."""
        return self.draw(NumpyDice(rng))

    def map(self: _Self, function: Callable[[Quantity], Quantity]) -> _Self:
        """The same distribution with the function applied to each parameter."""
        return replace(self, **{name: function(value) for name, value, _ in self.parameters})

    def with_parameter(self: _Self, name: str, value: Quantity) -> _Self:
        return replace(self, **{name: value})

    def show(self, printer: Printer) -> str:
        return printer.function(self.names[0], [value for _, value, _ in self.parameters])

    def __str__(self) -> str:
        return self.show(Printer())


def _for_any_x(log_tail: Callable[[Distribution, Quantity], Quantity]) -> Callable[[Distribution, Quantity], Quantity]:
    """Extend a textbook's formula for the tail beyond the support: P(X > x) is 1 below it, and 0 above it."""

    @wraps(log_tail)
    def extended(distribution: Distribution, x: Quantity) -> Quantity:
        support = distribution.support
        x = floor(x) if support.whole else x
        inside = log_tail(distribution, minimum(maximum(x, support.lower), support.upper))
        is_below = at_most(x, distribution.just_below(support.lower))
        return ifelse(is_below, 0, ifelse(less(x, support.upper), inside, -math.inf))

    return extended


@cache
def by_name(registry: Registry = BUILT_IN) -> dict[str, type[Distribution]]:
    """The distribution that each BUGS name stands for."""
    earliest_first = reversed(registry.subclasses(Distribution))
    return {name: family for family in earliest_first for name in vars(family).get("names", ())}


class SpecialCase(Distribution):
    """A distribution that is its `general_form` under another name, and takes everything from it."""

    @property
    def general_form(self) -> Distribution:
        raise NotImplementedError

    @property
    def support(self) -> Domain:
        return self.general_form.support

    def log_density(self, x: Quantity) -> Quantity:
        return self.general_form.log_density(x)

    def draw(self, dice: Dice) -> Quantity:
        return self.general_form.draw(dice)

    def draw_between(self, dice: Dice, lower: Quantity, upper: Quantity) -> Quantity:
        return self.general_form.draw_between(dice, lower, upper)

    def log_cdf(self, x: Quantity) -> Quantity:
        return self.general_form.log_cdf(x)

    def log_tail(self, x: Quantity) -> Quantity:
        return self.general_form.log_tail(x)

    def quantile(self, p: Quantity) -> Quantity:
        return self.general_form.quantile(p)

    @property
    def centre(self) -> Quantity:
        return self.general_form.centre
