"""Collecting draws: so many, or until the chains have converged. Whatever has been collected survives Ctrl-C."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fullcond.graph.graph import Graph
from fullcond.indexing import Floats
from fullcond.results.diagnostics import LEAST_DRAWS, Diagnostics, diagnose
from fullcond.results.findings.improper import unconfined
from fullcond.results.findings.modes import in_separate_modes
from fullcond.run import numpy_engine
from fullcond.run.driver import Driver, Interrupted, Run
from fullcond.run.memory import refuse_if_too_large

GOAL_ESS = 1000  # of a run whose length is left open
WORK_LIMIT, NUMPY_WORK_LIMIT = 60e9, 20e9  # over all chains, in `Chain.work`'s rough nanoseconds
LEAST_SWEEPS = 2000  # of each chain, that the limit always leaves; or a large model would stop just after its warm-up

_FIRST_DRAWS, _PILOT_DRAWS = 4000, 100  # over all chains; for each chain, to learn what a sweep costs
_MOST_DRAWS, _MOST_BYTES = 64_000, 250e6  # past either, every other draw is dropped
_GROWTH = (1.5, 4.0)
DISAGREEMENT = 1.1  # an R-hat that suggests too short a warm-up, rather than too few draws
_SUSPECTS = 32


class Collector:
    """Collects a run's draws in `values`, as (chain, draw, column)."""

    def __init__(self, graph: Graph, run: Run, driver: Driver, thin: int, values: Floats | None = None) -> None:
        self.graph, self.run, self.driver, self.thin = graph, run, driver, thin
        self.values = np.empty((len(run.chains), 0, run.machine.width)) if values is None else values
        self.diagnostics: Diagnostics | None = None  # of all of `values`, where the stopping rule has found them
        self.interrupted = False

    def collect(
        self,
        draws: int | None,
        restart: Callable[[Run, int], Run] | None = None,
        is_futile: Callable[[], bool] = lambda: False,
    ) -> None:
        """Add so many draws or, for None, go on until converged.

        `restart(run, sweeps)` may then warm up again, and `is_futile()` is asked before each further stage.
        """
        try:
            self._until_converged(restart, is_futile) if draws is None else self._add(draws)
        except KeyboardInterrupt:
            if self.values.shape[1] < LEAST_DRAWS:
                raise KeyboardInterrupt from None
            self.interrupted = True

    def _add(self, draws: int) -> None:
        """Add so many draws to each chain. The old array is let go first, so that the draws are never held twice."""
        chains, length, width = self.values.shape
        room = np.empty((chains, length + draws, width))
        room[:, :length] = self.values
        self.values, self.diagnostics = room[:, :length], None
        try:
            self.driver.fill(self.run, room, length, self.thin)
        except Interrupted as stop:
            self.values = room[:, : stop.length]
            raise
        self.values = room

    def _until_converged(self, restart: Callable[[Run, int], Run] | None, is_futile: Callable[[], bool]) -> None:
        """Lengthen the run in stages. Each decision rests on draws and counted work, so a seed fixes the result."""
        chains, length, width = self.values.shape
        wanted = max(first_length(chains, width), int(_GROWTH[0] * (length + _PILOT_DRAWS)))
        most = max(wanted, _FIRST_DRAWS // chains, min(_MOST_DRAWS, int(_MOST_BYTES / 8 / width)) // chains)
        suspects, is_proper = np.zeros(0, np.int64), False
        self._add(_PILOT_DRAWS)
        limit = max(
            NUMPY_WORK_LIMIT if self.run.engine is numpy_engine else WORK_LIMIT,
            self.driver.work + LEAST_SWEEPS * chains * self.run.work_a_sweep,
        )
        while True:
            wanted = min(wanted, self.values.shape[1] + self._sweeps_left(limit) // self.thin)
            if wanted < 1.1 * self.values.shape[1]:
                return
            while wanted > most:
                self.values, self.thin, wanted = self.values[:, 1::2], 2 * self.thin, wanted // 2
            self._add(wanted - self.values.shape[1])

            # The nodes that were worst last time usually still fail, which spares a look at all the others.
            found = diagnose(self.values[..., suspects], self.driver.cores)
            if not (found.shortfall(GOAL_ESS) > 1).any():
                found = self.diagnostics = diagnose(self.values, self.driver.cores)
                suspects = np.argsort(-found.shortfall(GOAL_ESS), kind="stable")[:_SUSPECTS]
            if (shortfall := found.shortfall(GOAL_ESS).max(initial=0)) <= 1:
                return
            if not (is_proper := is_proper or not unconfined(self.graph, self.run.chains[0].state)):
                return
            if is_futile():
                return
            wanted = int(wanted * np.clip(1.3 * shortfall, *_GROWTH))
            if (found.rhat > DISAGREEMENT).any():
                # Chains that have settled in different modes seldom meet, however long they run.
                if self.driver.work > limit / 20 and in_separate_modes(self.values[..., suspects]).any():
                    return
                sweeps = self.values.shape[1] * self.thin
                if restart and 4 * self.run.warmup <= sweeps <= self._sweeps_left(limit) / 4:
                    run = restart(self.run, sweeps)
                    values = self.driver.advance(run, _PILOT_DRAWS, self.thin)
                    self.run, self.values, self.diagnostics, wanted = run, values, None, self.values.shape[1]

    def _sweeps_left(self, limit: float) -> int:
        """How many more sweeps each chain can take within a limit on the work."""
        return int((limit - self.driver.work) / self.run.work_a_sweep / len(self.run.chains))


def first_length(chains: int, width: int) -> int:
    """Each chain's draws in the first stage. Bulky ones get half as many, which may do if nearly independent."""
    is_bulky = 8 * _FIRST_DRAWS * width > _MOST_BYTES
    return max(_FIRST_DRAWS // (2 if is_bulky else 1) // chains, 2 * _PILOT_DRAWS if is_bulky else 5 * _PILOT_DRAWS)


def refuse_if_no_room(chains: int, draws: int, width: int, copies: int = 1) -> None:
    refuse_if_too_large(
        8.0 * chains * draws * width * copies,
        f"Holding {chains} chains of {draws:,} draws of {width:,} nodes",
        "Name the nodes that you need in `keep`, or ask for fewer `draws` with a larger `thin`.",
    )
