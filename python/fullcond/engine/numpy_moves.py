"""The two textbook moves for a density with no name, in numpy: random-walk Metropolis and slice sampling.

Every block of the target moves at once and is accepted on its own. Arrays have a row for each block.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from fullcond.dataflow.kernels import matrices
from fullcond.engine.numpy_kernels import ACCEPTED, EVALUATIONS, FAILURES, PROPOSALS, Workspace
from fullcond.engine.program import Floats, Move

# The best acceptance rates and step for a normal target, in one dimension and in many (Gelman, Roberts and Gilks 1996).
_RATE_ALONE, _RATE_JOINT, _BEST_STEP = 0.44, 0.234, 2.38
_SEARCH_SWEEPS = 75  # enough, at full gain, to change a scale by twenty orders of magnitude
_STEEP = 4.0  # a rise in log density that is rare once the chain has reached the bulk
_MOST_STEPS_OUT = 16  # Neal's m
_MOST_SHRINKS = 100  # each shrinks the interval by about a half, so only a point of zero density gets this far


def _search_sweeps(warmup: int) -> int:
    """Warm-up starts with a search at full gain for the right order of magnitude, and then settles."""
    return min(warmup // 2, _SEARCH_SWEEPS)


class Walker:
    """The current point of every block. A move's whole state is its array attributes, which snapshots rely on."""

    def __init__(self, move: Move) -> None:
        self.target, self.tally = move.target, move.tally
        self.carried_addresses = [at for start, size in move.target.carried for at in range(start, start + size)]
        self.position = np.zeros((move.target.count, move.target.dimension))
        self.log_density = np.zeros(move.target.count)
        self.carried = np.zeros(len(self.carried_addresses))

    def step(self, workspace: Workspace, sweep: int, warmup: int) -> None:
        """Make one transition, and leave the new point in the arena."""
        position = workspace.arena[self.target.position : self.target.position + self.position.size]
        with np.errstate(all="ignore"):
            if sweep == 0 or not self.target.cached:
                start = position.reshape(self.position.shape).copy()
                self.accept(workspace, np.full(self.target.count, True), start, self.evaluate(workspace, start))
            self.transition(workspace, sweep, warmup)
        position[:] = self.position.ravel()
        workspace.arena[self.carried_addresses] = self.carried

    def transition(self, workspace: Workspace, sweep: int, warmup: int) -> None:
        """Move `position` by calls to `evaluate` and `accept`."""
        raise NotImplementedError

    def evaluate(self, workspace: Workspace, position: Floats) -> Floats:
        """Each block's log density, with -inf in place of a numerical failure."""
        target = self.target
        workspace.arena[target.position : target.position + position.size] = position.ravel()
        workspace.run(target.density)
        log_density = workspace.arena[target.log_density : target.log_density + target.count]
        failed = ~(log_density < np.inf)
        workspace.counts[self.tally, [EVALUATIONS, FAILURES]] += 1, failed.sum()
        return np.where(failed, -np.inf, log_density)

    def accept(self, workspace: Workspace, which: NDArray[np.bool_], position: Floats, log_density: Floats) -> None:
        """Move some blocks to the position that was evaluated last."""
        self.position[which], self.log_density[which] = position[which], log_density[which]
        if which.any():
            self.carried = workspace.arena[self.carried_addresses]


class Metropolis(Walker):
    """A random walk whose scale and covariance are learned in warm-up (Andrieu and Thoms 2008, algorithm 4).

    While it searches for their scales, and always if they are whole numbers, coordinates move one at a time.
    """

    def __init__(self, move: Move) -> None:
        super().__init__(move)
        count, dimension = self.position.shape
        self.scales = np.ones((count, dimension))
        self.joint_scale = np.full(count, _BEST_STEP / np.sqrt(dimension))
        self.mean = np.zeros((count, dimension))
        self.covariance = np.tile(np.eye(dimension), (count, 1, 1))
        self.axes = self.covariance.copy()

    def transition(self, workspace: Workspace, sweep: int, warmup: int) -> None:
        count, dimension = self.position.shape
        settled = sweep - _search_sweeps(warmup)
        gain = 0.66 / (1 + max(settled, 0) / 4) ** 0.8 if sweep < warmup else 0.0
        normal = workspace.rng.standard_normal((count, dimension))
        if dimension > 1 and settled >= 0 and not self.target.discrete:
            if sweep < warmup:
                self._learn_covariance(settled)
            step = self.joint_scale[:, None] * np.einsum("bij,bj->bi", self.axes, normal)
            self.joint_scale *= self._try(workspace, step, gain, _RATE_JOINT)
            return
        for k, unit in enumerate(np.eye(dimension)):
            step = np.outer(self.scales[:, k] * normal[:, k], unit)
            if self.target.discrete:
                step = np.sign(step) * np.ceil(np.abs(step))
            self.scales[:, k] *= self._try(workspace, step, gain, _RATE_ALONE)
        self.scales = np.clip(self.scales, 1.0 if self.target.discrete else 1e-100, 1e100)

    def _try(self, workspace: Workspace, step: Floats, gain: float, rate: float) -> Floats:
        """Accept or reject each block's step, and return the factor by which its scale should change."""
        proposal = self.position + step
        log_density = self.evaluate(workspace, proposal)
        log_ratio = np.where(log_density > -np.inf, log_density - self.log_density, -np.inf)
        accepted = log_ratio > -workspace.rng.standard_exponential(log_ratio.size)
        self.accept(workspace, accepted, proposal, log_density)
        workspace.counts[self.tally, [PROPOSALS, ACCEPTED]] += accepted.size, accepted.sum()
        # A steep climb counts double, to call for longer steps.
        probability = np.where(log_ratio > _STEEP, 2.0, np.exp(np.minimum(log_ratio, 0.0)))
        return np.where(self.log_density > -np.inf, np.exp(gain * (probability / rate - 1)), 1.0)

    def _learn_covariance(self, settled: int) -> None:
        count, dimension = self.position.shape
        if settled == 0:
            self.mean = self.position.copy()
            self.covariance = (self.scales[:, :, None] / _BEST_STEP) ** 2 * np.eye(dimension)
        weight = 2 / (settled + 10 * dimension)  # later draws count for more, so the start is forgotten
        deviation = self.position - self.mean
        self.mean += weight * deviation
        self.covariance += weight * (deviation[:, :, None] * deviation[:, None, :] - self.covariance)
        axes = matrices("cholesky", count, (dimension,), self.covariance).reshape(self.axes.shape)
        self.axes = np.where(np.isnan(axes), self.axes, axes)


class Slice(Walker):
    """Stepping out and shrinkage along each coordinate in turn (Neal 2003, figures 3 and 5)."""

    def __init__(self, move: Move) -> None:
        super().__init__(move)
        self.widths = np.ones(self.position.shape)

    def transition(self, workspace: Workspace, sweep: int, warmup: int) -> None:
        gain = 1 / (2 + max(sweep - _search_sweeps(warmup), 0) / 2) if sweep < warmup else 0.0
        for k, unit in enumerate(np.eye(self.target.dimension)):
            jump = self._along(workspace, self.widths[:, k], unit)
            # A slice through a normal density is about three mean jumps wide.
            self.widths[:, k] += gain * np.where(self.log_density > -np.inf, 3 * jump - self.widths[:, k], 0.0)
        self.widths = np.clip(self.widths, 1.0 if self.target.discrete else 1e-100, 1e100)

    def _along(self, workspace: Workspace, width: Floats, direction: Floats) -> Floats:
        """Update every block along one direction, and return how far each went."""
        rng, count, start = workspace.rng, self.target.count, self.position.copy()
        level = self.log_density - rng.standard_exponential(count)
        fraction = rng.random(count)  # a whole number x is treated as the floor of x + fraction

        def at(distance: Floats) -> Floats:
            return start + np.outer(np.floor(distance + fraction) if self.target.discrete else distance, direction)

        left = -width * rng.random(count)
        right = left + width
        steps_left = rng.integers(0, _MOST_STEPS_OUT, count)
        for end, step, steps in ((left, -width, steps_left), (right, width, _MOST_STEPS_OUT - 1 - steps_left)):
            while (growing := steps > 0).any():
                growing &= self.evaluate(workspace, at(end * growing)) > level
                end += step * growing
                steps = (steps - 1) * growing

        waiting = np.full(count, True)
        for _ in range(_MOST_SHRINKS):
            distance = (left + (right - left) * rng.random(count)) * waiting
            log_density = self.evaluate(workspace, at(distance))
            inside = waiting & (log_density > level)
            self.accept(workspace, inside, at(distance), log_density)
            waiting &= ~inside
            if not waiting.any():
                break
            left, right = np.where(distance < 0, distance, left), np.where(distance < 0, right, distance)
        workspace.counts[self.tally, [PROPOSALS, ACCEPTED]] += count, count - waiting.sum()
        return np.asarray(np.abs((self.position - start) @ direction))


MOVES: dict[str, type[Walker]] = {"metropolis": Metropolis, "slice": Slice}
