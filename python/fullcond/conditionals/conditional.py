"""The full conditional of some nodes of a relation: prior times children, with a name if it has one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.terms import Terms
from fullcond.dataflow.tables import Integers
from fullcond.distributions import Distribution
from fullcond.distributions.dice import Dice
from fullcond.expr.formula import Expr, Quantity, formula
from fullcond.graph.children import Child
from fullcond.graph.relations import Factor
from fullcond.graph.rows import Rows


@dataclass(frozen=True, eq=False)
class Conditional:
    """Every conditional is known up to a constant. The subclasses can also be drawn from directly."""

    target: Factor
    members: Integers  # which rows of the relation
    children: tuple[Child, ...]

    @cached_property
    def rows(self) -> Rows:
        return self.target.rows.take(self.members)

    @cached_property
    def log_kernel(self) -> Expr:
        return formula(sum((child.log_density for child in self.children), self.target.log_density))

    def draw(self, dice: Dice) -> Quantity:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Unnamed(Conditional):
    reason: str  # which child spoils which conjugacy


@dataclass(frozen=True)
class Contribution:
    child: Child
    pair: Conjugacy
    terms: Terms  # of one child


@dataclass(frozen=True, eq=False)
class Conjugate(Conditional):
    """The prior's family again, cut off wherever the prior or a censoring child says so."""

    distribution: Distribution
    contributions: tuple[Contribution, ...]

    def draw(self, dice: Dice) -> Quantity:
        return self.distribution.draw(dice)
