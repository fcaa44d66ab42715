"""Slice sampling, for a full conditional that is known only up to a constant (Neal 2003, figures 3 and 5).

A point that is uniform on the area under the density's curve has that density. So, for each coordinate in turn:

1. Draw a height uniformly between 0 and p(u). The slice is the set of points whose density is above it.
2. Place an interval at random around u, and step its ends out until they are outside the slice.
3. Draw uniformly from the interval. If the point is outside the slice, shrink the interval to it, and draw again.

Nothing is rejected, and a poor width costs only time.
"""

from __future__ import annotations

import numpy as np

from fullcond.gibbs.metropolis import sweeps_settled
from fullcond.gibbs.sampler import Counts
from fullcond.gibbs.transforms import Kernel, LogDensity
from fullcond.indexing import Floats

_MOST_STEPS_OUT = 16  # Neal's m
_MOST_SHRINKS = 100  # each about halves the interval, so only a point of zero density gets this far


class Slice(Kernel):
    """During warm-up each width tends to three mean jumps, which is about that of a slice through a normal density."""

    usual_evaluations = 8

    def __init__(self, shape: tuple[int, int], whole: bool, warmup: float) -> None:
        super().__init__(shape, whole, warmup)
        self.widths = np.ones(shape)
        self.tried: list[Floats] = []  # for `Model.steps`: the last interval's two ends, and then the points drawn

    def __call__(self, log_density: LogDensity, u: Floats, rng: np.random.Generator, counts: Counts) -> Floats:
        log_current = log_density(u)
        for k in range(u.shape[1]):
            start = u
            u, log_current = self._along(k, log_density, start, log_current, rng, counts)
            if self.sweep < self.warmup:
                gain = 1 / (2 + max(sweeps_settled(self.sweep, self.warmup), 0) / 2)
                change = gain * (3 * np.abs(u - start)[:, k] - self.widths[:, k])
                self.widths[:, k] += np.where(log_current > -np.inf, change, 0)
                self.widths = np.clip(self.widths, 1 if self.whole else 1e-100, 1e100)
        self.sweep += 1
        return u

    def _along(
        self, k: int, log_density: LogDensity, u: Floats, log_current: Floats, rng: np.random.Generator, counts: Counts
    ) -> tuple[Floats, Floats]:
        """Update coordinate k of every node. Returns the new coordinates and their log densities."""
        nodes, width = len(u), self.widths[:, k]
        fraction = rng.random(nodes)  # a whole number n is treated as the floor of n + fraction

        def at(distance: Floats) -> Floats:
            point = u.copy()
            point[:, k] += np.floor(distance + fraction) if self.whole else distance
            return point

        def stepped_out(end: Floats, step: Floats, steps: Floats) -> Floats:
            growing = steps > 0
            while growing.any():
                growing &= log_density(at(np.where(growing, end, 0))) > log_height
                end = np.where(growing, end + step, end)
                steps = steps - 1
                growing &= steps > 0
            return end

        log_height = log_current - rng.standard_exponential(nodes)  # the log of a uniform is minus an exponential

        left = -width * rng.random(nodes)
        steps_left = np.floor(_MOST_STEPS_OUT * rng.random(nodes))
        right = stepped_out(left + width, width, _MOST_STEPS_OUT - 1 - steps_left)
        left = stepped_out(left, -width, steps_left)

        self.tried = [at(left), at(right)]
        found, waiting = np.zeros(nodes), np.full(nodes, True)
        for _ in range(_MOST_SHRINKS):
            distance = np.where(waiting, left + (right - left) * rng.random(nodes), 0)
            self.tried.append(at(distance))
            log_proposed = log_density(self.tried[-1])
            inside = waiting & (log_proposed > log_height)
            found = np.where(inside, distance, found)
            log_current = np.where(inside, log_proposed, log_current)
            waiting &= ~inside
            if not waiting.any():
                break
            left = np.where(distance < 0, distance, left)
            right = np.where(distance < 0, right, distance)
        counts.proposals += nodes
        counts.accepted += int(nodes - waiting.sum())
        return at(found), log_current
