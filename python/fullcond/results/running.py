"""Collecting draws: so many, or until the chains have converged. Whatever has been collected survives Ctrl-C."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fullcond.dataflow.tables import Floats
from fullcond.engine import numpy_engine
from fullcond.engine.driver import Driver, Interrupted, Run
from fullcond.engine.memory import refuse_if_too_large
from fullcond.errors import FullcondError
from fullcond.results.arguments import count
from fullcond.results.diagnostics import LEAST_DRAWS, Diagnostics, diagnose
from fullcond.results.modes import in_separate_modes

GOAL_ESS = 1000  # of a run whose length is left open
WORK_LIMIT, NUMPY_WORK_LIMIT = 60e9, 20e9  # over all chains, in `Chain.work`'s rough nanoseconds

_FIRST_DRAWS, _PILOT_DRAWS = 4000, 100  # over all chains; for each chain, to learn what a sweep costs
_MOST_DRAWS, _MOST_BYTES = 64_000, 250e6  # past either, every other draw is dropped
_GROWTH = (1.5, 4.0)
_DISAGREEMENT = 1.1  # an R-hat that suggests too short a warm-up, rather than too few draws
_SUSPECTS = 32
_PATIENCE_SECONDS = 1.0  # a run that ends sooner shows no progress bar


class Collector:
    def __init__(self, run: Run, driver: Driver, thin: int, values: Floats | None = None) -> None:
        self.run, self.driver, self.thin = run, driver, thin
        self.values = np.empty((len(run.chains), 0, len(run.machine.program.outputs))) if values is None else values
        self.diagnostics: Diagnostics | None = None  # of all of `values`, where the stopping rule has found them
        self.interrupted = False

    def collect(self, draws: int | None, restart: Callable[[Run, int], Run] | None = None) -> None:
        """`restart` gives new chains that start where these are and warm up for so many sweeps."""
        try:
            self._until_converged(restart) if draws is None else self._add(draws)
        except KeyboardInterrupt:
            if self.values.shape[1] < LEAST_DRAWS:
                raise KeyboardInterrupt from None
            self.interrupted = True

    def _add(self, draws: int) -> None:
        self.diagnostics = None
        try:
            self._append(self.driver.advance(self.run, draws, self.thin))
        except Interrupted as stop:
            self._append(stop.values)
            raise

    def _append(self, values: Floats) -> None:
        self.values = np.concatenate([self.values, values], axis=1) if self.values.shape[1] else values

    def _until_converged(self, restart: Callable[[Run, int], Run] | None) -> None:
        """Every decision rests on the draws and on counted work, so that a seed fixes the result."""
        chains, _, width = self.values.shape
        limit = NUMPY_WORK_LIMIT if self.run.engine is numpy_engine else WORK_LIMIT
        wanted = max(first_length(chains), int(_GROWTH[0] * (self.values.shape[1] + _PILOT_DRAWS)))
        most = max(wanted, min(_MOST_DRAWS, int(_MOST_BYTES / 8 / max(width, 1))) // chains)
        suspects = np.zeros(0, np.int64)
        self._add(_PILOT_DRAWS)
        while True:
            affordable = self.values.shape[1] + self._sweeps_left(limit) // self.thin
            wanted = min(wanted, affordable)
            if wanted < 1.1 * self.values.shape[1]:
                return
            while wanted > most:
                self.values, self.thin, wanted = self.values[:, 1::2], 2 * self.thin, wanted // 2
            self._add(wanted - self.values.shape[1])

            # The nodes that were worst last time usually still fail, which spares a look at all the others.
            found = diagnose(self.values[..., suspects])
            if not (found.shortfall(GOAL_ESS) > 1).any():
                found = self.diagnostics = diagnose(self.values)
                suspects = np.argsort(-found.shortfall(GOAL_ESS), kind="stable")[:_SUSPECTS]
            if (shortfall := found.shortfall(GOAL_ESS).max(initial=0)) <= 1:
                return
            wanted = int(wanted * np.clip(1.3 * shortfall, *_GROWTH))
            if (found.rhat > _DISAGREEMENT).any():
                # Chains that have settled in different modes seldom meet, however long they run.
                if self.driver.work > limit / 20 and in_separate_modes(self.values[..., suspects]).any():
                    return
                sweeps = self.values.shape[1] * self.thin
                if restart and 4 * self.run.warmup <= sweeps <= self._sweeps_left(limit) / 4:
                    run = restart(self.run, sweeps)
                    values = self.driver.advance(run, _PILOT_DRAWS, self.thin)
                    self.run, self.values, self.diagnostics, wanted = run, values, None, self.values.shape[1]

    def _sweeps_left(self, limit: float) -> int:
        """For each chain."""
        return int((limit - self.driver.work) / max(self.run.work / self.run.sweeps, 1) / len(self.run.chains))


def first_length(chains: int) -> int:
    return max(_FIRST_DRAWS // chains, 5 * _PILOT_DRAWS)


def refuse_if_no_room(chains: int, draws: int, width: int, copies: int = 1) -> None:
    refuse_if_too_large(
        8.0 * chains * draws * width * copies,
        f"Holding {chains} chains of {draws:,} draws of {width:,} nodes",
        "Name the nodes that you need in `keep`, or ask for fewer `draws` with a larger `thin`.",
    )


@contextmanager
def driving(cores: Any, executor: Any, progress: Any) -> Iterator[Driver]:
    """A driver for the user's arguments, with its progress bar taken down at the end."""
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise FullcondError(
            f"`executor` must be a concurrent.futures.Executor, such as a ProcessPoolExecutor, not {executor!r}."
        )
    if progress not in (None, True, False):
        raise FullcondError(f"`progress` is True, False or None, not {progress!r}.")
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    bar = _ProgressBar(progress)
    try:
        yield Driver(available if cores is None else count("cores", cores), executor, bar.report)
    finally:
        bar.close()


class _ProgressBar:
    """A run of open length has several stages, and the bar starts afresh with each."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted, self._due = wanted, time.monotonic() + (0 if wanted else _PATIENCE_SECONDS)
        self._bar: Any = None

    def report(self, done: int, total: int) -> None:
        if self._bar is None:
            if time.monotonic() < self._due or not self._is_shown():
                return
            from tqdm import tqdm

            stream = sys.stdout if _in_notebook() else sys.stderr  # a notebook paints standard error red
            self._bar = tqdm(
                desc="Sampling", total=total, initial=done, unit=" sweeps", unit_scale=True, leave=False, file=stream
            )
        if total != self._bar.total or done < self._bar.n:
            self._bar.initial = 0
            self._bar.reset(total)
        self._bar.update(done - self._bar.n)

    def _is_shown(self) -> bool:
        is_watched = _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
        return is_watched if self._wanted is None else self._wanted

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _in_notebook() -> bool:
    return "ipykernel" in type(sys.stdout).__module__
