"""Whether two log densities differ only by a term that is constant in their nodes, and where they do not.

Arrays have a row for each point, which is a value of the node, and a column, or cell, for each state and node, states
first. In each cell the two must change by the same amount from one point to another (Grosse and Duvenaud 2014).
"""

from __future__ import annotations

from collections.abc import Callable, Set

import numpy as np

from fullcond.indexing import Flags, Floats
from fullcond.teach.trials.states import SEED, TrialStates

LogDensity = Callable[[Floats, Floats], Floats]
"""From states, and points as (point, cell, *shape of a node), to logs as (point, cell) or (factor, point, cell)."""

_ROUNDING = 2e-12  # relative; what a long sum, taken in two ways, can lose
_ROUNDING_OF_MATRICES = 1e-9  # with room for an inverse
_UNDERFLOW = 600  # a density whose log is larger than this in size may be 0 or infinite in someone else's arithmetic
NEGLIGIBLE = 30  # a value whose log density is this far below the best may be given none
_NUDGES, _NUDGE, _STEADY = 3, 1e-3, 30  # a real error changes by under 1 part in 30 in each of 3 moves of 0.1%


class Difference:
    """`given` against `truth`, at some of a trial's states. `whole` says that the nodes are discrete.

    Attributes:
        read: The names that `given` uses.
        best: Each cell's likeliest point, where every way of computing is at its best.
        rise: How much `truth` changes from there.
        error: How much more `given` does.
        undefined: Where `truth` has a density and `given` has none.
        wrong: Those places, and where the error is more than rounding explains.
    """

    is_relative = True  # the rises are from a value that is possible, so that a large fall marks a rare one

    def __init__(
        self,
        trial: TrialStates,
        truth: LogDensity,
        given: LogDensity,
        states: Floats,
        points: Floats,
        whole: bool = False,
        read: Set[str] = frozenset(),
    ) -> None:
        points = self._all_points(points)
        self.trial, self.states, self.points, self.whole, self.read = trial, states, points, whole, read
        self.count, self._sides = points.shape[1] // len(states), (truth, given)
        with np.errstate(all="ignore"):
            self.factors, self.given = self._logs(states, points)
            self._compare()
            self._excuse_rounding()

    @property
    def ok(self) -> bool:
        return not self.wrong.any()

    def is_within(self, share: float, but_for: float = 0) -> bool:
        """Whether no error is more than this share of the log densities, `but_for` some share of the states."""
        return bool((self._relative_errors(self.wrong) > share).mean() <= but_for)

    @property
    def errors_by_state(self) -> Floats:
        """The largest in each, as a share of the log densities, and whether or not it was put down to rounding."""
        return self._relative_errors(np.abs(self.error) > self.tolerance)

    def _relative_errors(self, where: Flags) -> Floats:
        """The largest in each state."""
        errors = np.divide(np.abs(self.error), self.size, out=np.zeros(where.shape), where=where & self.usable)
        return np.asarray(errors.max(axis=0).reshape(len(self.states), -1).max(axis=1))

    def changes_at(self, point: int, cell: int) -> tuple[str, str]:
        """How much each side changes from the best point to this one, with enough digits to show the difference."""
        rise, error = self.rise[point, cell], self.error[point, cell]
        digits = int(np.clip(3 + np.log10(abs(rise / error) + 1), 4, 12))
        return f"{rise:.{digits}g}", f"{rise + error:.{digits}g}"

    def at_best(self, values: Floats) -> Floats:
        return np.take_along_axis(values, self.best, axis=0)

    def from_best(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return values - self.at_best(values)

    def by_node(self, cells: Flags | np.bool_) -> Flags:
        return np.asarray(cells.reshape(-1, self.count).any(axis=0))

    def _all_points(self, points: Floats) -> Floats:
        return points

    def _logs(self, states: Floats, points: Floats) -> tuple[Floats, Floats]:
        """The truth factor by factor, and the other side whole."""
        factors, given = (side(states, points).reshape(-1, *points.shape[:2]) for side in self._sides)
        return factors, given.sum(axis=0)

    def _compare(self) -> None:
        """Find the errors, and mark those that are larger than rounding would make them."""
        self.truth, size = self.factors.sum(axis=0), np.abs(self.factors).sum(axis=0)
        possible = np.isfinite(self.truth)
        self.best = np.argmax(np.where(possible, self.truth, -np.inf), axis=0)[None]
        self.rise, self.error = self.from_best(self.truth), self.from_best(self.given - self.truth)
        self.size = 1 + size + self.at_best(size)
        rounding = _ROUNDING if self.points.ndim == 2 else _ROUNDING_OF_MATRICES
        self.tolerance = rounding * (self.size + np.abs(self.given) + self.at_best(np.abs(self.given)))
        if self.whole and self.is_relative:  # a rare value's chance may be got as 1 - p
            self.tolerance = self.tolerance + 1e-14 * np.exp(-np.fmax(self.rise, self.rise + self.error))
        self.usable: Flags = possible & np.isfinite(self.error)
        # A right formula may overflow here and there, or be 0 / 0 for an empty group, but not at every state.
        is_modest, has_value = possible & (size < _UNDERFLOW), np.isfinite(self.given).any(axis=0)
        is_blank = ~np.tile(self.by_node(self.usable), len(self.states))
        if self.whole:  # a state at which one value is all but certain vouches for nothing
            is_open = ((self.rise > -NEGLIGIBLE) & (self.rise < 0)).any(axis=0)
            is_blank |= is_open & ~np.tile(self.by_node(self.usable & is_open), len(self.states))
        is_likely = (is_modest & (self.rise > -NEGLIGIBLE)) | (self.whole & (self.rise == 0))
        self.undefined: Flags = (is_blank & is_modest) | (is_likely & has_value & (self.given == -np.inf))
        self.wrong: Flags = self.undefined | (self.usable & (np.abs(self.error) > self.tolerance))

    def _excuse_rounding(self) -> None:
        """Keep an error only if it stays as it is when every number moves a little. Rounding errors do not.

        A right formula can lose any number of digits, as log(1 - p) does near 1, so no fixed tolerance would serve.
        """
        rng, doubted = np.random.default_rng(SEED), (self.wrong & ~self.undefined).sum(axis=0)
        by_state = doubted.reshape(-1, self.count).sum(axis=1)
        for state in np.argsort(-by_state, kind="stable")[: np.count_nonzero(by_state)]:
            cells = slice(state * self.count, (state + 1) * self.count)
            states = np.tile(self.states[state], (_NUDGES, 1))
            states *= 1 - _NUDGE * rng.uniform(0.3, 1, states.shape) * self.trial.nudge_scales
            points = np.concatenate([self.points[:, cells]] * _NUDGES, axis=1)
            if points.ndim == 2 and not self.whole:
                points = points * (1 - _NUDGE * rng.uniform(0.3, 1, points.shape[1]) * self.trial.relative_spread)
            factors, given = self._logs(states, points)
            errors = (given - factors.sum(axis=0)).reshape(len(points), _NUDGES, self.count)
            errors -= np.take_along_axis(errors, self.best[:, None, cells], axis=0)
            change = np.fmax.reduce(np.abs(errors - self.error[:, None, cells]), axis=1)
            is_unsteady = np.isfinite(change) & (_STEADY * change > np.abs(self.error[:, cells]))
            self.wrong[:, cells] &= ~is_unsteady
            if self.wrong[:, cells].any():
                return


class DifferenceInValue(Difference):
    """The same where the constant matters too, as in a predictive density, a marginal likelihood or a ratio.

    A first point at which both logs are 0 leaves no constant free.
    """

    is_relative = False  # here a log of -1,000 is ordinary, and must be as exact as any other

    def _all_points(self, points: Floats) -> Floats:
        return np.concatenate([points[:1], points])

    def _logs(self, states: Floats, points: Floats) -> tuple[Floats, Floats]:
        factors, given = super()._logs(states, points[1:])
        return np.insert(factors, 0, 0, axis=1), np.insert(given, 0, 0, axis=0)
