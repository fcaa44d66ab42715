"""Running chains: on threads or on an executor, a slice of time at a time, so that Ctrl-C and progress get through."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from fullcond.dataflow.tables import Floats
from fullcond.engine.program import Program
from fullcond.plan.step import Step

_SLICE_SECONDS = 0.1


@dataclass(eq=False)
class Run:
    """Chains under way. `warmup` is how many sweeps each adapts for, counted from its own start."""

    steps: Sequence[Step]
    engine: Any  # numpy_engine or rust_engine
    machine: Any
    chains: list[Any]
    warmup: int


@dataclass(frozen=True)
class Driver:
    cores: int = 1
    executor: Executor | None = None
    report: Callable[[int, int], None] = lambda done, wanted: None  # sweeps, over all chains, in the current call

    def advance(self, run: Run, draws: int, thin: int = 1) -> Floats:
        """Finish any warm-up, and keep so many more draws: (chain, draw, output)."""
        program: Program = run.machine.program
        values = np.empty((len(run.chains), draws, len(program.outputs)))
        before = sum(chain.sweeps for chain in run.chains)
        wanted = sum(max(run.warmup - chain.sweeps, 0) + draws * thin for chain in run.chains)
        if self.executor is not None:
            jobs = [
                self.executor.submit(_remote, run.engine.__name__, program, c.snapshot(), run.warmup, draws, thin)
                for c in run.chains
            ]
            for number, job in enumerate(jobs):
                values[number], snapshot = job.result()
                run.chains[number] = run.machine.restore(snapshot)
                self.report(sum(chain.sweeps for chain in run.chains) - before, wanted)
            return values
        filled = [0] * len(run.chains)
        while min(filled) < draws or min(chain.sweeps for chain in run.chains) < run.warmup:
            filled = run.engine.advance(run.chains, list(values), filled, thin, self.cores, _SLICE_SECONDS)
            self.report(sum(chain.sweeps for chain in run.chains) - before, wanted)
        return values


def _remote(
    engine_name: str, program: Program, snapshot: bytes, warmup: int, draws: int, thin: int
) -> tuple[Floats, bytes]:
    engine = importlib.import_module(engine_name)
    machine = engine.Machine(program)
    run = Run((), engine, machine, [machine.restore(snapshot)], warmup)
    return Driver().advance(run, draws, thin)[0], run.chains[0].snapshot()
