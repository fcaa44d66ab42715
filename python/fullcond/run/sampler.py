"""A plan made ready to run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from fullcond.compiler import rust_engine
from fullcond.compiler.schedule import Schedule
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.gradient import NoGradientError
from fullcond.dataflow.jacobian import NonlinearError
from fullcond.errors import ModelError
from fullcond.graph.dependence import EntangledError
from fullcond.indexing import Floats
from fullcond.plan.plan import Plan
from fullcond.plan.thresholds import SHORTEST_WARMUP
from fullcond.run import numpy_engine
from fullcond.run.draws import Selection
from fullcond.run.driver import Driver, Run
from fullcond.run.pilot import Candidate, best_run


class NumpySampler:
    """A plan's steps as those of gibbs/. Making them is set-up, and depends on no seed."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._groups = [step.in_numpy(plan.derivations.graph) for step in plan.steps]

    def resume(self, selection: Selection, choice: int, snapshots: Sequence[bytes], warmup: int) -> Run:
        sweep = numpy_engine.Sweep(self.plan.derivations.graph, self._groups, selection.vector)
        return Run(self.plan.steps, numpy_engine, sweep, [sweep.restore(snapshot) for snapshot in snapshots], warmup)

    def begin(self, selection: Selection, states: Floats, seed: int, warmup: int, driver: Driver) -> Run:
        """A chain from each state."""
        sweep = numpy_engine.Sweep(self.plan.derivations.graph, self._groups, selection.vector)
        chains = [sweep.chain(state, seed, stream, warmup) for stream, state in enumerate(states)]
        return Run(self.plan.steps, numpy_engine, sweep, chains, warmup)


class RustSampler:
    """A plan compiled for Rust. The first candidate is compiled at once, and the others only if they are needed."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._schedules: dict[int, Schedule | None] = {}
        self._first = next((choice for choice in range(len(plan.alternatives) + 1) if self._schedule(choice)), -1)
        if self._first < 0:
            raise ModelError(f"NUTS needs a gradient, and `{self._lacking}` has none here. Use another plan.")

    @property
    def _may_stick(self) -> bool:
        first = self._schedules[self._first]
        has_discrete = first is not None and any(node.discrete for node in first.jobs.writers)
        return has_discrete and len(self.plan.alternatives) > 1  # the last alternative is only the textbook

    def _schedule(self, choice: int) -> Schedule | None:
        """A candidate's compiled sweep, counting the plan's own as 0; None if it cannot be compiled."""
        if choice not in self._schedules:
            try:
                steps = self.plan.alternatives[choice - 1]() if choice else self.plan.steps
                self._schedules[choice] = Schedule(self.plan.derivations.graph, steps)
            except (NoGradientError, NonlinearError, TooLargeError, EntangledError) as error:
                if isinstance(error, EntangledError) and not choice:
                    raise
                self._schedules[choice], self._lacking = None, str(error)
        return self._schedules[choice]

    def resume(self, selection: Selection, choice: int, snapshots: Sequence[bytes], warmup: int) -> Run:
        schedule = self._schedule(choice) if 0 <= choice <= len(self.plan.alternatives) else None
        if schedule is None:
            raise ValueError("the chains were run with a plan that this one does not have")
        machine = rust_engine.Machine(schedule.program(selection.vector))
        chains = [machine.restore(snapshot) for snapshot in snapshots]
        return Run(schedule.steps, rust_engine, machine, chains, warmup, choice, schedule.postponed)

    def begin(self, selection: Selection, states: Floats, seed: int, warmup: int, driver: Driver) -> Run:
        """A chain from each state. The driver finishes what is left of their warm-up when it first advances them."""

        def candidates() -> Iterator[Candidate]:
            for choice in range(len(self.plan.alternatives) + 1):
                if schedule := self._schedule(choice):
                    machine = rust_engine.Machine(schedule.program(selection.vector))
                    starts = schedule.padded(states)
                    chains = [machine.chain(state, seed, stream, warmup) for stream, state in enumerate(starts)]
                    run = Run(schedule.steps, rust_engine, machine, chains, warmup, choice, schedule.postponed)
                    yield Candidate(run, schedule.watched)

        has_pilot = self._first < len(self.plan.alternatives) and warmup >= SHORTEST_WARMUP
        if not has_pilot:
            return next(candidates()).run
        run = best_run(candidates(), driver, self._may_stick, self.plan.guesses)
        driver.work += sum(chain.work for chain in run.chains[1:])  # so that the count does not depend on the cores
        return run


Sampler: TypeAlias = NumpySampler | RustSampler


def sampler_for(plan: Plan, engine: str) -> Sampler:
    return NumpySampler(plan) if engine == "numpy" else RustSampler(plan)
