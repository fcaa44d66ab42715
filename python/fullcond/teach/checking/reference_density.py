"""The reference density that answers are compared with: the log joint as each node moves, factor by factor.

A full conditional is the joint density seen as a function of one node. So an answer is right exactly when, between any
two values of the node and at any state, its log density changes by as much as the log joint does (Grosse and Duvenaud
2014). No conjugate pair takes part in that test.

Arrays here have a column, or cell, for each state and node, states first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.conditionals.conditional import Conditional, Conjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution
from fullcond.distributions.domains import Interval, PositiveDefinite
from fullcond.expr.formula import Quantity
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Flags, Floats, groups
from fullcond.teach.at_state import slots_of
from fullcond.teach.evaluating import Formulas, compiled, distribution_at
from fullcond.teach.trials.states import TrialStates
from fullcond.teach.wording import node_words

_SHARES = (1, 1, 0.5, 1e-3, 1e-7)  # how far each trial value lies towards the node's value in another state
_REACHES = (1e4, 1e12)  # how far out, or how near a bound, the others lie: there the highest power shows alone
_BALANCED, _MOST_SCALES = 1, 3  # a log ratio of factors that needs no far state; unknowns that go far alone
_TINY = 0.01  # data all below this are lost beside the states of order one
_MOST_CELLS = 8000  # a larger plate is tried at fewer states


@dataclass(frozen=True)
class Scale:
    """The answer is about a function of the node, such as a variance where the model has a precision."""

    name: str
    vector: Vector  # a row for each node


class ReferenceDensity:
    """The log joint as a function of some nodes. `logs` may replace the log densities of the prior and children."""

    def __init__(
        self, trial: TrialStates, conditional: Conditional, scale: Scale | None, logs: Sequence[Quantity] = ()
    ) -> None:
        self.trial, self.conditional, self.scale, self.graph = trial, conditional, scale, trial.graph
        self.factor, self.members = conditional.target, conditional.members
        self.support, self.count = self.factor.distribution.support, len(conditional.members)
        self.slots = slots_of(trial.layout, self.factor, self.members)
        self.colours = [same for _, same in groups(trial.derivations.blanket(self.factor).colours[self.members])]
        children = conditional.children
        self.labels = [f"the prior (line {self.factor.place.line})", *(node_words(c.factor) for c in children)]
        self._factors = self.formulas(logs or [self.factor.log_density, *(child.log_density for child in children)])
        self._reaches: tuple[float, ...] = _REACHES
        ordinary = trial.states[: max(3, _MOST_CELLS // self.count)]
        self.states: Floats = np.vstack([ordinary, *self._better_balanced(ordinary), *self._sharpest()])
        self.is_ordinary: Flags = np.arange(len(self.states) * self.count) < len(ordinary) * self.count

    def _better_balanced(self, ordinary: Floats) -> list[Floats]:
        """A few far states, at which the weakest factor matters much more than at any ordinary one."""
        trial, gap = self.trial, self._imbalance(ordinary).min()
        if gap < _BALANCED or not self.conditional.children:
            return []
        found = []
        for only in [None, *self._scales] if self._others else []:
            gaps = self._imbalance(states := trial.far_states(only))
            found += [states[gaps.argmin()]] if gaps.min() < gap - 1 else []
        return found

    def _sharpest(self) -> list[Floats]:
        """Tiny data matter only beside a tiny variance. So for each scale, the far state that is steepest in a mean."""
        found = []
        for scale in self._scales if self.trial.is_real(self.factor) and 0 < self.trial.largest_datum < _TINY else ():
            states = self.trial.far_states(scale)
            logs = self.along(self._factors, states, self._points(states)[:2]).sum(axis=0)
            with np.errstate(invalid="ignore"):
                changes = np.nan_to_num(np.abs(logs[1] - logs[0]), posinf=0).reshape(len(states), -1)
            found.append(states[changes.max(axis=1).argmax()])
        return found

    @cached_property
    def _others(self) -> list[Factor]:
        """The other unknowns in the conditional."""
        read = sources(self.conditional.log_kernel.symbols)
        return [f for f in self.graph.with_role(Role.LATENT) if f.variable in read and f is not self.factor]

    @cached_property
    def _scales(self) -> list[Factor]:
        """The first few of those that are continuous and bounded, as a variance is."""
        continuous = [factor for factor in self._others if not factor.distribution.support.whole]
        return [factor for factor in continuous if not self.trial.is_real(factor)][:_MOST_SCALES]

    def _imbalance(self, states: Floats) -> Floats:
        """For each state, the log of how much more the strongest factor changes with the node than the weakest."""
        logs = self.along(self._factors, states, self._points(states)[[0, -2, -1]])
        is_enumerated = isinstance(self.conditional, Enumerated)
        with np.errstate(all="ignore"):
            changes = np.abs(logs[:, 1:] - logs[:, :1]).max(axis=1)
            changes[1:] += 1e-16 * (np.abs(logs[1:, 0]) + is_enumerated)  # a child's may be lost in rounding
            changes = np.log(changes)
        changes[~np.isfinite(changes)] = np.nan  # a flat prior, an impossible value or an overflow
        if is_enumerated:  # a chance must also be neither 0 nor 1
            changes = np.vstack([changes, np.zeros(changes.shape[1])])
        gaps = np.nan_to_num(np.fmax.reduce(changes) - np.fmin.reduce(changes), nan=np.inf).reshape(len(states), -1)
        # A node that its children settle, such as the indicator of a count above 0, says nothing about the balance.
        is_settled = is_enumerated & np.isneginf(logs).any(axis=(0, 1)).reshape(gaps.shape).all(axis=0)
        return np.asarray((gaps if is_settled.all() else gaps[:, ~is_settled]).mean(axis=1))

    @cached_property
    def without_extremes(self) -> ReferenceDensity:
        """The same without its far states and points, at which a student's function may raise an error."""
        modest = copy(self)
        for name in ("points", "factors", "seen", "bounds", "distribution"):
            vars(modest).pop(name, None)
        modest._reaches, modest.is_ordinary = (), self.is_ordinary[self.is_ordinary]
        modest.states = self.states[: len(modest.is_ordinary) // self.count]
        return modest

    def formulas(self, formulas: Sequence[Quantity]) -> Formulas:
        return Formulas(self.graph, formulas, self.conditional.rows)

    @property
    def name(self) -> str:
        return self.scale.name if self.scale else self.factor.variable.name

    def node_name(self, cell: int) -> str:
        return self.factor.node_name(self.members[cell % self.count])

    @cached_property
    def node_names(self) -> list[str]:
        return [self.node_name(node) for node in range(self.count)]

    def current(self, states: Floats) -> Floats:
        return states[:, self.slots].reshape(-1, *self.factor.event)

    @cached_property
    def points(self) -> Floats:
        """Trial values, of which the first is the node's own in each state."""
        return self._points(self.states)

    def _points(self, states: Floats) -> Floats:
        """Values to move each node to: its own, those in other states, and some far out or near a bound."""
        own, bounds = self.current(states), self._bounds(states)
        if isinstance(self.conditional, Enumerated):
            return np.array([own, *(bounds[0] + k for k in range(int(max(1, (bounds[1] - bounds[0]).max())) + 1))])
        pool, turns = self.trial.states, np.arange(len(states))
        others = [self.current(pool[(turns + shift) % len(pool)]) for shift in range(1, len(_SHARES) + 1)]
        if self.support.whole:
            near = [] if self.factor.event else [own - 1, own + 1, own + 2, own + 5, 30 * (own + 1)]
            return np.array([own, *others, *near])
        points = [own, *(own + share * (other - own) for share, other in zip(_SHARES, others, strict=True))]
        if self.factor.event:
            is_scalable = isinstance(self.support, Interval) or type(self.support) is PositiveDefinite
            return np.array([*points, *(own * reach for reach in self._reaches if is_scalable)])
        points.append(np.where(np.isinf(bounds).all(axis=0), 1e-6 * own, own))  # a coefficient of a large covariate
        for reach in (1.7, *self._reaches):
            for side, bound in zip((-1, 1), bounds, strict=True):
                with np.errstate(invalid="ignore"):
                    inward, outward = bound + (own - bound) / reach, own + side * (reach - 1) * (1 + np.abs(own))
                points.append(np.where(np.isfinite(bound), inward, outward))
        return np.array(points)

    def along(self, evaluate: Callable[[Floats], list[Floats]], states: Floats, points: Floats) -> Floats:
        """Evaluate formulas with each node in turn at its points. The result's axes are (formula, point, cell)."""
        values = points.reshape(-1, self.count, *self.factor.event)
        result: Floats = np.empty(0)
        for same in self.colours:  # nodes of one colour are independent given the rest, so they can move together
            moved = np.tile(states, (len(points), 1))
            moved[:, self.slots[same]] = values[:, same]
            found = np.array(evaluate(moved)).reshape(-1, len(values), self.count)
            result = result if result.size else found
            result[:, :, same] = found[:, :, same]
        return result.reshape(len(result), len(points), -1)

    @cached_property
    def _change(self) -> Callable[[Floats], list[Floats]]:
        assert self.scale is not None
        slope = gradient(self.scale.vector, self.graph.inputs[self.factor]).take(self.members)
        evaluate = compiled(self.graph, Vector.joined([self.scale.vector, slope]))
        return lambda states: np.split(evaluate(states), 2, axis=1)

    def on_scale(self, states: Floats, points: Floats) -> tuple[Floats, Floats]:
        """The points as the answer sees them, and the derivative of that change."""
        if self.scale is None:
            return points, np.ones(points.shape[:2])
        values, slopes = self.along(self._change, states, points)
        return values, slopes

    def truth(self, states: Floats, points: Floats) -> Floats:
        """The log of each factor, and last of the Jacobian, as (factor, point, cell)."""
        with np.errstate(all="ignore"):
            jacobian = -np.log(np.abs(self.on_scale(states, points)[1]))
        logs = np.concatenate([self.along(self._factors, states, points), jacobian[None]])
        # Compiled code takes it for granted that a node is within its bounds.
        (lower, upper), each = self.graph.inputs[self.factor].bounds, points.reshape(*points.shape[:2], -1)
        logs[0, ((each < lower) | (each > upper)).any(axis=2)] = -np.inf
        return logs

    @cached_property
    def factors(self) -> Floats:
        return self.truth(self.states, self.points)

    @cached_property
    def seen(self) -> Floats:
        return self.on_scale(self.states, self.points)[0]

    @cached_property
    def bounds(self) -> list[Floats]:
        """The node's lower and upper bounds: the prior's, narrowed by censoring if the conditional is conjugate."""
        return self._bounds(self.states)

    @cached_property
    def is_narrowed(self) -> Flags:
        """For each cell, whether children make those bounds narrower than the prior's."""
        differ = np.not_equal(self.bounds, self.formulas([self.support.lower, self.support.upper])(self.states))
        return np.asarray(differ.any(axis=0).reshape(len(self.states) * self.count, -1).any(axis=1))

    @cached_property
    def _bounds(self) -> Formulas:
        support = self.conditional.distribution.support if isinstance(self.conditional, Conjugate) else self.support
        return self.formulas([support.lower, support.upper])

    @cached_property
    def distribution(self) -> Distribution | None:
        """The conjugate conditional with its numbers; None if there is none, or the answer is on another scale."""
        if self.scale is not None or not isinstance(self.conditional, Conjugate):
            return None
        return distribution_at(self.graph, self.conditional.distribution, self.conditional.rows)(self.states)
