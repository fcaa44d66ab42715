"""A plan made ready to run, and the race in warm-up between it and its rivals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fullcond.conditionals.gaussian_block import TooLargeError
from fullcond.dataflow.gradient import NoGradientError
from fullcond.dataflow.tables import Floats
from fullcond.engine.draws import Selection
from fullcond.engine.driver import Driver, Run
from fullcond.engine.program import Move
from fullcond.engine.schedule import Schedule
from fullcond.errors import ModelError
from fullcond.plan.plan import Plan

_SHORTEST_WARMUP = 100  # below this, no sampler is tuned well enough to be judged
_PROBE = 200  # sweeps of the first chain on which a candidate is judged
_MOST_WATCHED = 100  # elements of each relation
_GOOD_ACCEPTANCE = 0.35  # of a fitted proposal; no rival has been seen to beat one that reaches this
_TOLERATED_FAILURES = 0.02  # share of proposals lost to rounding, or of trajectories that diverge
_QUICK = 250e3  # work for one effective draw; at this, a whole run costs about as much as compiling a rival
_LIVELY = 0.1  # effective draws a sweep, below which a run of ordinary length is too short
_PATIENCE = 0.3  # the share of a sound leader's work so far that each rival may use
_MARGIN = 1.3  # by which a rival must win, since a short probe measures it only roughly


@dataclass(frozen=True)
class _Form:
    """How a candidate did on one chain. Work is counted, not timed, so that a seed always gives the same winner."""

    run: Run
    per_sweep: float  # effective draws of the slowest element
    work: float  # of a sweep
    trouble: float  # the largest share of failures or divergences

    @property
    def score(self) -> float:
        penalty = min(1, self.per_sweep / _LIVELY) / (1 + (self.trouble / _TOLERATED_FAILURES) ** 2)
        return self.per_sweep / self.work * penalty

    @property
    def is_sound(self) -> bool:
        return self.per_sweep > _LIVELY and self.trouble < _TOLERATED_FAILURES

    @property
    def is_good_enough(self) -> bool:
        return self.is_sound and self.work / self.per_sweep < _QUICK


class Sampler:
    """Compiling the first candidate is set-up, and depends on no seed. Rivals are compiled only if they are needed."""

    def __init__(self, plan: Plan, least_ess: Callable[[Floats], float]) -> None:
        self.plan, self._least_ess = plan, least_ess
        self._schedules: dict[int, Schedule | None] = {}
        self._first = next((choice for choice in range(len(plan.rivals) + 1) if self._schedule(choice)), -1)
        if self._first < 0:
            raise ModelError(f"NUTS needs a gradient, and `{self._lacking}` has none here. Use another plan.")

    def _schedule(self, choice: int) -> Schedule | None:
        if choice not in self._schedules:
            try:
                steps = self.plan.rivals[choice - 1]() if choice else self.plan.steps
                self._schedules[choice] = Schedule(self.plan.derivations.graph, steps)
            except (NoGradientError, TooLargeError) as error:
                self._schedules[choice], self._lacking = None, str(error)
        return self._schedules[choice]

    def resume(self, engine: Any, selection: Selection, choice: int, snapshots: Sequence[bytes], warmup: int) -> Run:
        schedule = self._schedule(choice) if 0 <= choice <= len(self.plan.rivals) else None
        if schedule is None:
            raise ValueError("the chains were run with a plan that this one does not have")
        machine = engine.Machine(schedule.program(selection.vector))
        return Run(
            schedule.steps, engine, machine, [machine.restore(snapshot) for snapshot in snapshots], warmup, choice
        )

    def begin(self, engine: Any, selection: Selection, states: Floats, seed: int, warmup: int, driver: Driver) -> Run:
        """A chain from each state. The driver finishes what is left of their warm-up when it first advances them."""

        def entered(choice: int) -> Run | None:
            if (schedule := self._schedule(choice)) is None:
                return None
            machine = engine.Machine(schedule.program(selection.vector))
            chains = [
                machine.chain(state, seed, stream, warmup)
                for stream, state in enumerate(schedule.padded(states, warmup))
            ]
            return Run(schedule.steps, engine, machine, chains, warmup, choice)

        leader = entered(self._first)
        assert leader is not None
        if self._first == len(self.plan.rivals) or warmup < _SHORTEST_WARMUP or _proposes_well(leader, driver):
            return leader
        best = self._probed(leader, driver, np.inf)
        assert best is not None
        for choice in range(self._first + 1, len(self.plan.rivals) + 1):
            if not best.is_good_enough and (rival := entered(choice)):
                # Even with independent draws, a rival whose sweeps cost more than this could not win.
                budget = (warmup + _PROBE) / (best.score * _MARGIN)
                form = self._probed(
                    rival, driver, min(budget, _PATIENCE * best.run.chains[0].work) if best.is_sound else budget
                )
                best = form if form and form.score > _MARGIN * best.score else best
        return best.run

    def _probed(self, run: Run, driver: Driver, budget: float) -> _Form | None:
        chain, schedule = run.chains[0], self._schedule(run.choice)
        assert schedule is not None
        watched, states = schedule.watched(_MOST_WATCHED), []
        if not _advanced(run, driver, 0, budget):
            return None
        work, before = chain.work, chain.tallies
        for _ in range(_PROBE):
            if not _advanced(run, driver, 1, budget):
                return None
            states.append(chain.state[watched])
        shares = (
            (now.failures - then.failures) / max(now.evaluations - then.evaluations, _PROBE)
            + (now.divergences - then.divergences) / _PROBE
            for now, then in zip(chain.tallies, before, strict=True)
        )
        per_sweep = max(self._least_ess(np.array(states)[None]), 1) / _PROBE
        return _Form(run, min(per_sweep, 1), (chain.work - work) / _PROBE + 1, max(shares))


def _advanced(run: Run, driver: Driver, sweeps: int, budget: float) -> bool:
    """Take the first chain through its warm-up and so many more sweeps, unless that needs more work than the budget."""
    chain, draws, filled = run.chains[0], [np.empty((sweeps, len(run.machine.program.outputs)))], [0]
    while (filled[0] < sweeps or chain.sweeps < run.warmup) and chain.work <= budget:
        filled = run.engine.advance([chain], draws, filled, 1, 1, 0.02)
        if chain.sweeps < run.warmup:
            driver.report(chain.sweeps, run.warmup * len(run.chains))
    return bool(chain.work <= budget)


def _proposes_well(run: Run, driver: Driver) -> bool:
    """When one fitted proposal is the whole sweep, its acceptance rate says all that there is to know."""
    moves = [part for part in run.machine.program.sweep if isinstance(part, Move)]
    if len(moves) != 1 or moves[0].method != "independence" or not moves[0].target.cached:
        return False
    _advanced(run, driver, _PROBE, np.inf)
    tally = run.chains[0].tallies[moves[0].tally]
    return bool(
        tally.accepted > _GOOD_ACCEPTANCE * tally.proposals and tally.failures < _TOLERATED_FAILURES * tally.evaluations
    )
