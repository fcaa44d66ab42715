"""A plan made ready to run. All that is done here before `begin` is set-up, and depends on no seed."""

from __future__ import annotations

from typing import Any

from fullcond.dataflow.tables import Floats
from fullcond.engine.draws import Selection
from fullcond.engine.driver import Driver, Run
from fullcond.engine.schedule import Schedule
from fullcond.plan.plan import Plan


class Sampler:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._schedule = plan, Schedule(plan.derivations.graph, plan.steps)

    def begin(self, engine: Any, selection: Selection, states: Floats, seed: int, warmup: int, driver: Driver) -> Run:
        """A chain from each state. The driver finishes whatever is left of their warm-up when it first advances them."""
        machine = engine.Machine(self._schedule.program(selection.vector))
        chains = [machine.chain(state, seed, stream, warmup) for stream, state in enumerate(states)]
        return Run(self.plan.steps, engine, machine, chains, warmup)
