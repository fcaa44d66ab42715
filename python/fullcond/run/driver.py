"""Running chains: on threads or on an executor, a slice of time at a time, so that Ctrl-C and progress get through."""

from __future__ import annotations

import importlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from fullcond.arguments import count
from fullcond.dataflow.vector import Node
from fullcond.errors import FullcondError
from fullcond.indexing import Floats
from fullcond.plan.step import Step
from fullcond.run.workers import Workers, available_cores

_SLICE_SECONDS = 0.1
_REMOTE_SECONDS = 1.0  # longer, since every slice sends the program and loads it again
_SLICE_SWEEPS = 10  # where sweeps are long; at the end of a slice each thread waits for the others to finish theirs
_PATIENCE_SECONDS = 1.0  # a run that ends sooner shows no progress bar


@dataclass(eq=False)
class Run:
    """Chains under way. `warmup` is how many sweeps each adapts for, counted from its own start."""

    steps: Sequence[Step]
    engine: ModuleType  # numpy_engine or rust_engine
    machine: Any  # what starts and restores them: a numpy_engine.Sweep or a rust_engine.Machine
    chains: list[Any]
    warmup: int
    choice: int = 0  # which of the plan's candidates this is
    postponed: frozenset[Node] = frozenset()  # the unknowns that no step reads, which are drawn only if they are kept
    surplus: list[Floats] = field(default_factory=list)  # for each chain, draws made but not yet handed over

    @property
    def sweeps(self) -> int:
        return sum(chain.sweeps for chain in self.chains)

    @property
    def work(self) -> float:
        return float(sum(chain.work for chain in self.chains))

    @property
    def work_a_sweep(self) -> float:
        return max(self.work / max(self.sweeps, 1), 1)

    def is_unfinished(self, filled: list[int], length: int) -> bool:
        return min(filled) < length or any(chain.sweeps < self.warmup for chain in self.chains)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with how many draws every chain had by then. The run can go on exactly where they end."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length


@dataclass
class Driver:
    """Advances the chains of runs, and counts the work."""

    cores: int = 1
    workers: Workers = field(default_factory=lambda: Workers(None))
    report: Callable[[int, int], None] = lambda done, wanted: None  # sweeps, over all chains, in the current call
    work: float = 0.0  # of all that it has run

    def advance(self, run: Run, draws: int, thin: int = 1) -> Floats:
        """Finish any warm-up, and keep so many more draws: (chain, draw, output)."""
        values = np.empty((len(run.chains), draws, run.machine.width))
        self.fill(run, values, 0, thin)
        return values

    def fill(self, run: Run, values: Floats, start: int, thin: int) -> None:
        """`advance`, into an array that already has `start` draws of each chain."""
        length, filled = values.shape[1], [start] * len(values)
        sweeps_before, work_before = run.sweeps, run.work
        for number, rows in enumerate(run.surplus):
            taken, run.surplus[number] = rows[: length - start], rows[length - start :]
            filled[number] += len(taken)
            values[number, start : filled[number]] = taken
        wanted = sum(max(run.warmup - chain.sweeps, 0) for chain in run.chains) + thin * sum(length - n for n in filled)

        try:
            with _held_interrupt() as presses:
                while not presses and run.is_unfinished(filled, length):
                    filled = self._slice(run, values, filled, thin)
                    self.report(run.sweeps - sweeps_before, wanted)
        except KeyboardInterrupt:  # a second press costs only the slice under way
            presses = [signal.SIGINT]
        self.work += run.work - work_before
        if presses:
            ahead = [rows[min(filled) : end] for rows, end in zip(values, filled, strict=True)]
            unused = run.surplus or [rows[:0] for rows in ahead]
            run.surplus = [np.concatenate(parts) for parts in zip(ahead, unused, strict=True)]
            raise Interrupted(min(filled))

    def _slice(self, run: Run, values: Floats, filled: list[int], thin: int) -> list[int]:
        if self.workers.executor is None:
            seconds = min(max(_SLICE_SECONDS, _SLICE_SWEEPS * run.work_a_sweep / 1e9), _REMOTE_SECONDS)
            return list(run.engine.advance(run.chains, list(values), filled, thin, self.cores, seconds))
        filled, length = list(filled), values.shape[1]
        jobs = {
            n: (run.engine.__name__, run.machine.loader, chain.snapshot(), length - filled[n], thin)
            for n, chain in enumerate(run.chains)
            if filled[n] < length or chain.sweeps < run.warmup
        }
        for n, (rows, snapshot) in zip(jobs, self.workers.map(_remote, list(jobs.values())), strict=True):
            values[n, filled[n] : filled[n] + len(rows)] = rows
            run.chains[n], filled[n] = run.machine.restore(snapshot), filled[n] + len(rows)
        return filled


def _remote(engine_name: str, load: Callable[[], Any], snapshot: bytes, draws: int, thin: int) -> tuple[Floats, bytes]:
    """One slice of one chain. A terminal sends Ctrl-C to worker processes too; acting on it is the caller's job."""
    with _held_interrupt():
        started, engine = time.monotonic(), importlib.import_module(engine_name)
        machine = load()
        chain, rows = machine.restore(snapshot), np.empty((draws, machine.width))
        seconds = max(_REMOTE_SECONDS, 20 * (time.monotonic() - started))
        (filled,) = engine.advance([chain], [rows], [0], thin, 1, seconds)
        return rows[:filled], chain.snapshot()


@contextmanager
def _held_interrupt() -> Iterator[list[int]]:
    """A first Ctrl-C is only noted, so that no chain is left in the middle of a sweep. A second acts at once."""
    presses: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield presses
        return

    def note(number: int, frame: object) -> None:
        if presses:
            raise KeyboardInterrupt
        presses.append(number)

    signal.signal(signal.SIGINT, note)
    try:
        yield presses
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def driving(
    cores: int | None, executor: Executor | None, progress: bool | None, unit: str = "sweeps"
) -> Iterator[Driver]:
    """A driver for the user's arguments, with its progress bar taken down at the end."""
    if progress not in (None, True, False):
        raise FullcondError(f"`progress` is True, False or None, not {progress!r}.")
    bar = _ProgressBar(progress, unit)
    try:
        yield Driver(available_cores() if cores is None else count("cores", cores), Workers(executor), bar.report)
    finally:
        bar.close()


class _ProgressBar:
    """A bar that appears once a run proves long. It starts afresh with each stage of a run of open length."""

    def __init__(self, wanted: bool | None, unit: str) -> None:
        self._unit = unit
        self._wanted, self._due = wanted, time.monotonic() + (0 if wanted else _PATIENCE_SECONDS)
        self._bar: Any = None

    def report(self, done: int, total: int) -> None:
        if self._bar is None:
            if time.monotonic() < self._due or not self._is_shown():
                return
            from tqdm import tqdm

            stream = sys.stdout if _in_notebook() else sys.stderr  # a notebook paints standard error red
            self._bar = tqdm(
                desc="Sampling",
                total=total,
                initial=done,
                unit=f" {self._unit}",
                unit_scale=self._unit == "sweeps",
                leave=False,
                file=stream,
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
