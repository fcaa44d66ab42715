"""Running chains: on threads or on an executor, a slice of time at a time, so that Ctrl-C and progress get through."""

from __future__ import annotations

import importlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fullcond.dataflow.tables import Floats
from fullcond.engine.program import Program
from fullcond.plan.step import Step

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SLICE_SECONDS = 0.1
_REMOTE_SECONDS = 1.0  # longer, since every slice sends the program and loads it again


@dataclass(eq=False)
class Run:
    """Chains under way. `warmup` is how many sweeps each adapts for, counted from its own start."""

    steps: Sequence[Step]
    engine: Any  # numpy_engine or rust_engine
    machine: Any
    chains: list[Any]
    warmup: int
    choice: int = 0  # which of the plan's candidates this is
    surplus: list[Floats] = field(default_factory=list)  # for each chain, draws made but not yet handed over

    @property
    def sweeps(self) -> int:
        return sum(chain.sweeps for chain in self.chains)

    @property
    def work(self) -> float:
        return float(sum(chain.work for chain in self.chains))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the draws that every chain had made by then. The run can go on exactly where they end."""

    def __init__(self, values: Floats) -> None:
        super().__init__()
        self.values = values


@dataclass
class Driver:
    cores: int = 1
    executor: Executor | None = None
    report: Callable[[int, int], None] = lambda done, wanted: None  # sweeps, over all chains, in the current call
    work: float = 0.0  # of all that it has run

    def advance(self, run: Run, draws: int, thin: int = 1) -> Floats:
        """Finish any warm-up, and keep so many more draws: (chain, draw, output)."""
        values = np.empty((len(run.chains), draws, len(run.machine.program.outputs)))
        filled, sweeps_before, work_before = [0] * len(run.chains), run.sweeps, run.work
        for number, rows in enumerate(run.surplus):
            filled[number] = min(draws, len(rows))
            values[number, : filled[number]], run.surplus[number] = rows[:draws], rows[draws:]
        wanted = sum(
            max(run.warmup - c.sweeps, 0) + (draws - n) * thin for c, n in zip(run.chains, filled, strict=True)
        )

        with _held_interrupt() as presses:
            while not presses and (min(filled) < draws or min(chain.sweeps for chain in run.chains) < run.warmup):
                filled = self._slice(run, values, filled, thin)
                self.report(run.sweeps - sweeps_before, wanted)
        self.work += run.work - work_before
        if presses:
            ahead = [rows[min(filled) : count] for rows, count in zip(values, filled, strict=True)]
            unused = run.surplus or [rows[:0] for rows in ahead]
            run.surplus = [np.concatenate(parts) for parts in zip(ahead, unused, strict=True)]
            raise Interrupted(values[:, : min(filled)].copy())
        return values

    def _slice(self, run: Run, values: Floats, filled: list[int], thin: int) -> list[int]:
        if self.executor is None:
            return list(run.engine.advance(run.chains, list(values), filled, thin, self.cores, _SLICE_SECONDS))
        filled, draws, program = list(filled), values.shape[1], run.machine.program
        jobs = {
            n: self.executor.submit(_remote, run.engine.__name__, program, chain.snapshot(), draws - filled[n], thin)
            for n, chain in enumerate(run.chains)
            if filled[n] < draws or chain.sweeps < run.warmup
        }
        for n, job in jobs.items():
            rows, snapshot = job.result()
            values[n, filled[n] : filled[n] + len(rows)] = rows
            run.chains[n], filled[n] = run.machine.restore(snapshot), filled[n] + len(rows)
        return filled


def _remote(engine_name: str, program: Program, snapshot: bytes, draws: int, thin: int) -> tuple[Floats, bytes]:
    """One slice of one chain. A terminal sends Ctrl-C to worker processes too; acting on it is the caller's job."""
    with _held_interrupt():
        started, engine = time.monotonic(), importlib.import_module(engine_name)
        chain, rows = engine.Machine(program).restore(snapshot), np.empty((draws, len(program.outputs)))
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
