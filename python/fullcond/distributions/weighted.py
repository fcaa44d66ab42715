"""An observation that counts as several, as `weight =` writes it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from fullcond.distributions.base import Distribution
from fullcond.distributions.dice import Dice
from fullcond.distributions.domains import POSITIVE, Domain
from fullcond.expr.formula import Quantity
from fullcond.expr.printing import Printer


@dataclass(frozen=True)
class Weighted(Distribution):
    """The base's likelihood raised to a power, as for so many like observations. A draw is one more of them."""

    base: Distribution
    weight: Quantity

    @property
    def family(self) -> str:  # type: ignore[override]
        return f"weighted {self.base.family}"

    @property
    def support(self) -> Domain:
        return self.base.support

    @property
    def parameters(self) -> list[tuple[str, Quantity, Domain]]:
        return [*self.base.parameters, ("weight", self.weight, POSITIVE)]

    def log_density(self, x: Quantity) -> Quantity:
        return self.weight * self.base.log_density(x)

    def guarded_log_density(self, x: Quantity) -> Quantity:
        return self.weight * self.base.guarded_log_density(x) + POSITIVE.barrier(self.weight)

    def draw(self, dice: Dice) -> Quantity:
        return self.base.draw(dice)

    @property
    def can_draw(self) -> bool:
        return self.base.can_draw

    @property
    def centre(self) -> Quantity:
        return self.base.centre

    def map(self, function: Callable[[Quantity], Quantity]) -> Weighted:
        return Weighted(self.base.map(function), function(self.weight))

    def with_parameter(self, name: str, value: Quantity) -> Weighted:
        if name == "weight":
            return Weighted(self.base, value)
        return Weighted(self.base.with_parameter(name, value), self.weight)

    def show(self, printer: Printer) -> str:
        return f"{self.base.show(printer)} with weight {printer.show(self.weight)}"
