"""A distribution cut off at bounds, as `T(lower, upper)` writes it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fullcond.distributions.base import Distribution
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import BOUND, Domain, Interval
from fullcond.expr.formula import Quantity, number
from fullcond.expr.functions import ifelse, less
from fullcond.expr.printing import Printer


@dataclass(frozen=True)
class Truncated(Distribution):
    """The base density divided by P(lower <= X <= upper).

    That divisor depends on the parents, so it enters their conditionals.
    """

    base: Distribution
    lower: Quantity = -math.inf
    upper: Quantity = math.inf

    @property
    def family(self) -> str:  # type: ignore[override]
        return f"truncated {self.base.family}"

    @property
    def untruncated(self) -> Distribution:
        return self.base

    @cached_property
    def support(self) -> Interval:
        whole_range = self.base.support
        assert isinstance(whole_range, Interval)
        return whole_range.between(self.lower, self.upper)

    @property
    def parameters(self) -> list[tuple[str, Quantity, Domain]]:
        return [*self.base.parameters, ("lower bound", self.lower, BOUND), ("upper bound", self.upper, BOUND)]

    def log_mass(self) -> Quantity:
        """log P(lower <= X <= upper) under the base distribution."""
        base, upper = self.base, self.upper
        if not base.is_proper:  # an improper density is not normalised
            return 0
        below = base.just_below(self.lower)
        has_lower, has_upper = less(-math.inf, below), less(upper, math.inf)
        if number(has_upper) == 0:  # as for a half-normal; the other cases take far longer to write out
            return ifelse(has_lower, base.log_tail(below), 0)
        both = base.log_mass_between(below, upper)
        return ifelse(
            has_lower, ifelse(has_upper, both, base.log_tail(below)), ifelse(has_upper, base.log_cdf(upper), 0)
        )

    def log_density(self, x: Quantity) -> Quantity:
        return self.base.log_density(x) - self.log_mass()

    def draw(self, dice: Dice) -> Quantity:
        return self.support.inside(self.base.draw_between(dice, self.lower, self.upper))

    @property
    def can_draw(self) -> bool:
        return self.base.can_draw_between

    @property
    def centre(self) -> Quantity:
        return self.base.centre

    def map(self, function: Callable[[Quantity], Quantity]) -> Truncated:
        return Truncated(self.base.map(function), function(self.lower), function(self.upper))

    def show(self, printer: Printer) -> str:
        bounds = ("" if number(b) in (-math.inf, math.inf) else printer.show(b) for b in (self.lower, self.upper))
        return f"{self.base.show(printer)} T({', '.join(bounds)})"
