"""A full conditional at one state of the model, with the numbers put in."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.conditionals.conditional import Conditional, Conjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.distributions import Distribution, MultivariateNormal, Normal, Shifted
from fullcond.errors import FullcondError
from fullcond.expr.formula import Quantity
from fullcond.graph.blanket import Blanket
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.graph.rows import Rows
from fullcond.graph.state import Layout
from fullcond.indexing import Floats, Integers, groups
from fullcond.teach.evaluating import Formulas, evaluated, log_density_of, parameters_of, row_of
from fullcond.teach.explain.notation import is_in_variances, title
from fullcond.teach.wording import numerals, parameter_in_words

_MOST_NUMBERS = 10**6  # in a batch of states


def slots_of(layout: Layout, factor: Factor, members: Integers) -> Integers:
    """Where some nodes' values stand in the state, with a row for each node."""
    own = np.arange(factor.elements.size).reshape(factor.elements.shape)[members]
    return np.asarray(layout.slices[factor].start + own)


def owner_of(layout: Layout, slot: int) -> Factor:
    """The statement that defines the node at this place in the state."""
    return next(factor for factor, where in layout.slices.items() if where.start <= slot < where.stop)


def described(distribution: Distribution, in_variances: bool = False) -> str:
    """Describe a distribution with its numbers, as in "Gamma(shape = 3, rate = 2)"."""
    if isinstance(distribution, Shifted):
        return f"{numerals(distribution.shift)} + {described(distribution.base)}"
    base = distribution.untruncated
    values = parameters_of(base)
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        if in_variances and type(base) is Normal:
            values = {"mean": base.mean, "variance": np.divide(1, values["precision"])}
        elif in_variances and type(base) is MultivariateNormal:
            values = {"mean": base.mean, "covariance": np.linalg.inv(values["precision"])}
    parameters = ", ".join(f"{parameter_in_words(name)} = {numerals(value)}" for name, value in values.items())
    support = distribution.support
    cut = f" truncated to [{numerals(support.lower)}, {numerals(support.upper)}]" if base is not distribution else ""
    return f"{title(base)}({parameters}){cut}"


@dataclass(frozen=True, eq=False)
class AtState:
    """The conditional of some nodes, evaluated at one state. Every array has a row for each node."""

    conditional: Conditional
    members: Integers
    blanket: Blanket
    layout: Layout
    state: Floats

    @cached_property
    def rows(self) -> Rows:
        return self.conditional.target.rows.take(self.members)

    @cached_property
    def slots(self) -> Integers:
        return slots_of(self.layout, self.conditional.target, self.members)

    @cached_property
    def lowering(self) -> Lowering:
        return self.layout.lowering(self.state)

    def evaluate(self, expr: Quantity) -> Floats:
        return evaluated(self.lowering, expr, self.rows)

    @cached_property
    def distribution(self) -> Distribution | None:
        return self.conditional.distribution.map(self.evaluate) if isinstance(self.conditional, Conjugate) else None

    @cached_property
    def table(self) -> tuple[Floats, Floats] | None:
        """The values of an enumerated node, and their probabilities."""
        if not isinstance(self.conditional, Enumerated):
            return None
        logs = evaluated(self.lowering, self.conditional.log_weights, self.rows, -np.inf)
        with np.errstate(invalid="ignore"):
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        lowest = self.evaluate(self.conditional.target.distribution.support.lower)
        return lowest[:, None] + np.arange(logs.shape[1]), weights / weights.sum(axis=1, keepdims=True)

    def log_density(self, x: Floats) -> Floats:
        """Each node's log density at its own x, with all the other nodes as they are in the state."""
        if self.distribution is not None:
            return log_density_of(self.distribution, x)
        if self.table is not None:
            with np.errstate(divide="ignore"):
                return np.asarray(np.log((self.table[1] * (x[..., None] == self.table[0])).sum(axis=-1)))
        target, points = self.conditional.target, x.reshape(-1, *self.slots.shape)
        result, step = np.empty(points.shape[:2]), max(1, _MOST_NUMBERS // len(self.state))
        for _, same in groups(self.blanket.colours[self.members]):
            for start in range(0, len(points), step):
                batch = points[start : start + step]
                states = np.tile(self.state, (len(batch), 1))
                states[:, self.slots[same]] = batch[:, same]
                result[start : start + step, same] = self._log_kernels(states)[:, same]
        lower, upper = self.layout.graph.inputs[target].bounds
        each = points.reshape(*result.shape, target.elements[0].size)
        outside = (each < lower) | (each > upper) | (target.distribution.support.whole & (each % 1 != 0))
        is_outside = outside.any(axis=2)
        return np.where(np.isnan(result) | is_outside, -np.inf, result).reshape(x.shape[: x.ndim - len(target.event)])

    def _log_kernels(self, states: Floats) -> Floats:
        """Evaluate the log kernel: directly at one state, and at many by compiled code, which assumes the bounds."""
        if len(states) == 1:
            return self.layout.lowering(states[0]).scalar(self.conditional.log_kernel, self.rows).offset[None]
        return self._compiled_kernel(states)[0].reshape(len(states), -1)

    @cached_property
    def _compiled_kernel(self) -> Formulas:
        return Formulas(self.layout.graph, [self.conditional.log_kernel], self.rows)

    def draw(self, rng: np.random.Generator) -> Floats:
        if self.table is not None:
            values, chances = self.table
            return np.array([rng.choice(row, p=p) for row, p in zip(values, chances, strict=True)])
        if self.distribution is None:
            name = self.conditional.target.node_name(self.members[0])
            why = f"The conditional of `{name}` has no standard form"
            raise FullcondError(f"{why}, so there is no direct draw from it.")
        with np.errstate(all="ignore"):  # an infinite bound is worked on like any other
            return np.array([row_of(self.distribution, node).sample(rng) for node in range(len(self.members))])


def statement(part: AtState, node: int) -> str:
    """The words that follow "node | rest" for one of the nodes."""
    if part.table is not None:
        return f"takes the values {numerals(part.table[0][node])} with probabilities {numerals(part.table[1][node])}"
    if part.distribution is None:
        return "has no standard form"
    return f"~ {described(row_of(part.distribution, node), is_in_variances(part.conditional))}"
