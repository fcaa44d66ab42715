"""An answer against the log joint: its shape, the values that it rules out, and its bounds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fullcond.conditionals.enumeration import Enumerated
from fullcond.errors import FullcondError
from fullcond.indexing import Flags, Floats
from fullcond.teach.checking.answers import Answer
from fullcond.teach.checking.difference import NEGLIGIBLE, Difference
from fullcond.teach.evaluating import evenly_spaced

_HUGE = 999  # a bound of this size stands for infinity, if neither data nor mass lie beyond it
_HALVINGS = 40
_MOST_NUMBERS = 200_000  # in moving a plate's nodes one at a time


def compared(answer: Answer) -> AnswerComparison:
    """Compare an answer with its reference density."""
    try:
        return _together_or_alone(answer)
    except FullcondError:  # as from math.exp, far out
        answer.reference = answer.reference.without_extremes
        return _together_or_alone(answer)


def _together_or_alone(answer: Answer) -> AnswerComparison:
    """Move a plate's nodes together, which is quick. A kernel may hold the others' terms too, so it gets two tries."""
    comparison = AnswerComparison(answer)
    if not comparison.wrong.any() or comparison.count == 1 or comparison.evaluated.distribution is not None:
        return comparison
    most = int(np.clip(_MOST_NUMBERS // comparison.points.size, 3, 24))
    return AnswerComparison(answer, evenly_spaced(comparison.count, most).tolist())


class AnswerComparison(Difference):
    """An answer's log density against the log joint's. If some nodes are to move `alone`, only those are judged."""

    def __init__(self, answer: Answer, alone: list[int] | None = None) -> None:
        self.answer, self.reference, self._alone = answer, answer.reference, alone
        reference, self.evaluated = self.reference, answer.at(answer.reference.states)
        self.is_judged: Flags = np.isin(np.arange(reference.count), alone or range(reference.count))
        whole = reference.support.whole
        super().__init__(reference.trial, self._truth, self._given, reference.states, reference.points, whole)
        self.read = answer.used  # which a function shows only by being called
        # The mean of an empty group is 0 / 0, and a textbook's formula then multiplies it by 0.
        is_childless = ~self.by_node(np.abs(self.from_best(self.factors[1:].sum(axis=0))) > 0)
        if self.undefined.any() and not reference.factor.event:  # a child may do nothing but bound its node
            is_childless &= ~self.by_node(reference.is_narrowed)
        self.undefined &= ~(np.tile(is_childless, len(self.states)) & ~self.usable.any(axis=0))
        self.wrong &= self.usable | self.undefined

    def _truth(self, states: Floats, points: Floats) -> Floats:
        logs = self.reference.factors if points is self.reference.points else self.reference.truth(states, points)
        return np.where(np.tile(self.is_judged, len(states)), logs, np.nan) if self._alone else logs

    def _given(self, states: Floats, points: Floats) -> Floats:
        evaluated = self.evaluated if states is self.reference.states else self.answer.at(states)
        if not self._alone:
            return evaluated.log_density(points)
        logs = np.full(points.shape[:2], np.nan)
        for node in self._alone:
            cells, moved = slice(node, None, self.count), np.array([self.reference.current(states)] * len(points))
            moved[:, cells] = points[:, cells]
            logs[:, cells] = evaluated.log_density(moved)[:, cells]
        return logs

    @cached_property
    def support_errors(self) -> tuple[Flags, Flags, Floats]:
        """Where only the answer has density, where only the truth has, and the values that were tried for that."""
        reference = self.reference
        if isinstance(reference.conditional, Enumerated):
            with np.errstate(invalid="ignore"):
                is_claimed = self.from_best(self.given) > -NEGLIGIBLE
            # A kernel need not say which values its prior allows.
            is_asked = np.isfinite(self.factors[0]) | (self.evaluated.distribution is not None)
            extra = is_claimed & is_asked & (self.truth == -np.inf) & self.usable.any(axis=0)
            if extra.any() or self.evaluated.bounds is None:
                return extra, np.zeros_like(extra), self.points
        if reference.factor.event or (self.evaluated.bounds is None and self._alone):
            nowhere = np.zeros((1, self.points.shape[1]), bool)
            return nowhere, nowhere, self.points[:1]
        return (
            self._support_errors_of_kernel()
            if self.evaluated.bounds is None
            else self._near_bounds(*self.evaluated.bounds)
        )

    def _support_errors_of_kernel(self) -> tuple[Flags, Flags, Floats]:
        """A kernel need not repeat its prior's bounds. It needs those that children set, and may have no others."""
        reference, points, truth, given = self.reference, self.points, self.factors, self.given
        if edges := [*(reference.bounds if reference.is_narrowed.any() else ()), *self._ends_of_indicator()]:
            beside = self._beside(edges)
            points, given = np.vstack([points, beside]), np.vstack([given, self.evaluated.log_density(beside)])
            truth = np.concatenate([truth, reference.truth(self.states, beside)], axis=1)
        judged = self.usable.any(axis=0) & reference.is_ordinary
        with np.errstate(invalid="ignore"):
            is_ruled_out = np.isfinite(truth[0]) & np.isneginf(truth[1:-1]).any(axis=0)
            extra = is_ruled_out & np.isfinite(given) & (given - self.at_best(self.given) > -NEGLIGIBLE) & judged
            indicator = self.evaluated.log_indicator(points) if self.evaluated.log_indicator else 0
            lacking = np.isneginf(indicator) & np.isfinite(truth.sum(axis=0)) & reference.is_ordinary
        return extra, lacking, reference.on_scale(self.states, points)[0]

    def _ends_of_indicator(self) -> Iterator[Floats]:
        """Where a kernel's indicator ends below the node's own value, and above it, by bisection."""
        if (log_indicator := self.evaluated.log_indicator) is None or self.whole:
            return
        own, is_out = self.points[0], np.isneginf(log_indicator(self.points))
        for side in (-1, 1):
            distances = np.where(is_out & (side * (self.points - own) > 0), np.abs(self.points - own), np.inf)
            inside, outside = np.zeros_like(own), distances.min(axis=0)
            for _ in range(_HALVINGS if np.isfinite(outside).any() else 0):
                middle = (inside + outside) / 2
                is_beyond = np.isneginf(log_indicator((own + side * middle)[None])[0]) | np.isinf(outside)
                inside, outside = np.where(is_beyond, inside, middle), np.where(is_beyond, middle, outside)
            yield own + side * outside

    def _beside(self, edges: Sequence[Floats]) -> Floats:
        """Values on each side of some bounds, which are lower and upper by turns. For no bound, a value far out."""
        own, points = self.points[0], []
        for position, edge in enumerate(edges):
            far = own + (2 * (position % 2) - 1) * 20 * (1 + np.abs(own))
            with np.errstate(invalid="ignore"):
                gap = 1 if self.whole else 1e-6 * np.where(edge, np.abs(edge), 1)
                points += [np.where(np.isfinite(edge), edge + side * gap, far) for side in (-1, 1)]
        return np.array(np.round(points) if self.whole else points, float)

    def _near_bounds(self, lower: Floats, upper: Floats) -> tuple[Flags, Flags, Floats]:
        """Try each side of the node's true bounds and of the answer's, and see whether the two allow the same."""
        reference, own = self.reference, self.points[0]
        edges = [np.broadcast_to(edge, own.shape) for edge in (*reference.bounds, lower, upper)]
        if reference.scale or np.array_equal(edges[:2], edges[2:]):
            edges = edges[:2]
        trial = self._beside(edges)
        if reference.scale:  # beyond the node's own range the change of scale need not be one-to-one
            trial = np.where((trial < 0) & (reference.bounds[0] >= 0), own, trial)
        seen, truth = reference.on_scale(self.states, trial)[0], reference.truth(self.states, trial).sum(axis=0)
        with np.errstate(invalid="ignore"):
            claimed, allowed = (lower <= seen) & (seen <= upper), truth > -np.inf
            is_excluded = (seen < lower) | (upper < seen)  # a bound with no value neither claims nor excludes
            is_huge = np.abs(seen) >= max(_HUGE, self.trial.largest_datum)
            is_infinite = is_huge & (truth - self.at_best(self.truth) < -NEGLIGIBLE)
            has_mass = (
                self.evaluated.log_density(trial) - self.at_best(self.given) > -NEGLIGIBLE if self.whole else True
            )
        # Far out, a density of 0 may be an overflow, so only a value near a bound can show that the truth has none.
        is_near = np.repeat(np.isfinite(edges), 2, axis=0) & np.isfinite(own)
        judged = np.isfinite(seen) & reference.is_ordinary
        extra = claimed & has_mass & ~allowed & is_near & self.usable.any(axis=0)
        return extra & judged, allowed & is_excluded & ~is_infinite & judged, seen

    @cached_property
    def wrong_nodes(self) -> Flags:
        return self.by_node(self.wrong) | self.by_node(self.support_errors[0] | self.support_errors[1])

    @property
    def ok(self) -> bool:
        return super().ok and self._has_right_support

    def is_within(self, share: float, but_for: float = 0) -> bool:
        return super().is_within(share, but_for) and self._has_right_support

    @property
    def _has_right_support(self) -> bool:
        return not self.is_wrong_kind and not (self.support_errors[0] | self.support_errors[1]).any()

    @property
    def is_wrong_kind(self) -> bool:
        """A density for a count, or probabilities for a continuous node."""
        distribution = self.evaluated.distribution
        return distribution is not None and distribution.support.whole != self.reference.support.whole
