"""Variables, and the relations that define them. One relation stands for a whole plate of nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

import numpy as np

from fullcond.dataflow.vector import Input
from fullcond.distributions import Distribution
from fullcond.distributions.parameterisations import NamedArguments
from fullcond.errors import Place
from fullcond.expr.formula import Expr, Index, Quantity, Ref, Symbol, formula, substitute, unnested
from fullcond.expr.printing import text
from fullcond.graph.rows import Rows
from fullcond.indexing import Flags, Floats, Integers, groups


class Variable(Symbol):
    """A name in the model. Its elements are numbered row by row, from 0.

    Each element is data, or belongs to one relation, its *owner*, or is a *hole*: neither given nor defined.
    """

    def __init__(self, name: str, shape: tuple[int, ...], values: Floats | None = None) -> None:
        super().__init__(name, shape)
        self.size = math.prod(shape)
        self.from_data = values is not None
        self.is_complete = values is not None and not np.isnan(values).any()  # so no state can change it
        self.values = np.full(self.size, np.nan) if values is None else values.ravel()
        self.values = self.values if self.is_complete else self.values.copy()  # transformed data may be filled in
        self.labels: tuple[str, ...] = ()  # if the data were text, what the codes 1, 2, ... stand for
        self.relations: list[Relation] = []
        self.owner = np.full(self.size, -1, np.int32)  # which of those relations
        self.slot = np.zeros(self.size, np.int64)  # where in that relation's `elements`

    def add(self, relation: Relation) -> None:
        """Give the relation its elements, whoever had them before."""
        self.owner[relation.elements.ravel()] = len(self.relations)
        self.slot[relation.elements.ravel()] = np.arange(relation.elements.size)
        self.relations.append(relation)

    def owners(self, elements: Integers) -> Iterator[tuple[Relation, Integers]]:
        """Each relation that has some of these elements, with their positions in the list. -1 is no element."""
        if not (self.relations and self.size):
            return
        if len(elements) == 1:  # as in a model of thousands of separate statements
            found = [(int(self.owner[elements[0]]) if elements[0] >= 0 else -1, np.zeros(1, np.int64))]
        else:
            found = groups(np.where(elements >= 0, self.owner[elements], -1))
        yield from ((self.relations[number], positions) for number, positions in found if number >= 0)

    def is_hole(self, elements: Integers) -> Flags:
        """Which of these are neither data nor defined."""
        return np.asarray(np.isnan(self.values[elements]) & (self.owner[elements] < 0))

    @cached_property
    def unknown(self) -> Input:
        """A stand-in for the stochastic elements, while the model is being analysed."""
        return Input(f"unknown {self.name}", self.size)

    def element_name(self, element: int) -> str:
        indices = np.unravel_index(element, self.shape)
        return f"{self.name}[{','.join(str(index + 1) for index in indices)}]" if self.shape else self.name


@dataclass(eq=False)
class Relation:
    """A statement, for some or all of the rows of its loops."""

    variable: Variable
    target: Expr  # the left side
    rows: Rows
    elements: Integers  # of the variable, with shape (rows, *shape of one node)
    place: Place
    loops: Mapping[Index, Expr]  # the values that each counter takes, as written
    mentions: dict[str, Place] = field(default_factory=dict)  # where each name first stands on the right
    row: Index = field(default_factory=lambda: Index("row"))  # a column that numbers the rows

    def __post_init__(self) -> None:
        self.rows = self.rows.numbered(self.row)

    @property
    def event(self) -> tuple[int, ...]:
        """The shape of one node."""
        return tuple(self.elements.shape[1:])

    @property
    def reference(self) -> Ref:
        """The left side, as a reference to one element of one node."""
        expr = unnested(self.target)[1]
        assert isinstance(expr, Ref)
        return expr

    @property
    def formulas(self) -> list[Expr]:
        """All that the relation reads."""
        raise NotImplementedError

    def node_name(self, row: int) -> str:
        if self.elements[row].size == 1:
            return self.variable.element_name(self.elements[row].item())
        corners = np.unravel_index(self.elements[row].ravel()[[0, -1]], self.variable.shape)
        slots = (f"{a + 1}" if a == b else f"{a + 1}:{b + 1}" for a, b in corners)
        return f"{self.variable.name}[{','.join(slots)}]"

    def shown_at(self, expr: Quantity, row: int) -> str:
        """A formula with one row's indices put in, as in `trials[2]`."""
        return text(substitute(formula(expr), self.rows.values_at(row)))


@dataclass(eq=False)
class Definition(Relation):
    """Deterministic nodes (`<-`), a row for each element. The right side is translated when it is first needed."""

    translate: Callable[[], Expr] = field(kw_only=True)

    @cached_property
    def formula(self) -> Expr:
        return self.translate()

    @property
    def formulas(self) -> list[Expr]:
        return [self.formula]


class Role(Enum):
    """The part that a stochastic node plays in the posterior."""

    OBSERVED = "observed"  # the value is data, wholly or in part
    IMPLIED = "implied"  # the value follows from other nodes, yet has this density
    LATENT = "latent"  # unknown, and the data bear on it
    PREDICTIVE = "predictive"  # unknown, with no observed descendant


@dataclass(eq=False)
class Factor(Relation):
    """Stochastic nodes (`~`). Each row is one factor of the joint density."""

    translate: Callable[[], Distribution] = field(kw_only=True)
    role: Role = field(kw_only=True)
    value: Expr = field(kw_only=True)  # what has the distribution: the left side, unless this is a constraint
    total: Factor | None = field(default=None, kw_only=True)  # the observed `dsum` that implies each row, if any
    named: Callable[[], NamedArguments | None] = field(default=lambda: None, kw_only=True)  # if the statement has any

    @cached_property
    def distribution(self) -> Distribution:
        return self.translate()

    def part(self, role: Role, positions: Integers | None = None) -> Factor:
        """Some of the rows, or all, in another role."""
        if positions is None:
            return replace(self, role=role)
        return replace(self, rows=self.rows.take(positions), elements=self.elements[positions], role=role)

    def with_distribution(self, distribution: Distribution) -> Factor:
        return replace(self, translate=lambda: distribution)

    def defined_as(self, value: Expr) -> Definition:
        """The same nodes, computed rather than drawn."""
        shared = self.variable, self.target, self.rows, self.elements, self.place, self.loops, self.mentions
        return Definition(*shared, self.row, translate=lambda: value)

    @property
    def is_unknown(self) -> bool:
        return self.role in (Role.LATENT, Role.PREDICTIVE)

    @property
    def formulas(self) -> list[Expr]:
        parameters = [formula(value) for _, value, _ in self.distribution.parameters]
        return [*parameters, self.value] if self.role is Role.IMPLIED or self.has_gaps else parameters

    @property
    def has_gaps(self) -> bool:
        """Whether these are observed vectors with some elements missing."""
        is_observed_array = self.role is Role.OBSERVED and bool(self.event)
        return is_observed_array and bool(np.isnan(self.variable.values[self.elements]).any())

    @cached_property
    def log_density(self) -> Expr:
        return formula(self.distribution.guarded_log_density(self.value))
