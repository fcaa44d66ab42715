"""Pilot runs of candidate plans, on their first chain. Work is counted, not timed, so a seed fixes the choice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fullcond.compiler.program import Move, StepStatistics
from fullcond.indexing import Floats, Integers
from fullcond.plan.forward import Forward
from fullcond.plan.thresholds import (
    ALLOWANCE,
    BRISK,
    DEAREST,
    FEW_SLICES,
    FRUGAL,
    GOOD_ACCEPTANCE,
    LIVELY,
    MARGIN,
    PILOT_SWEEPS,
    QUICK,
    TOLERATED,
)
from fullcond.run.driver import Driver, Run


@dataclass(frozen=True)
class Candidate:
    """A plan's chains, and the elements by whose autocorrelation it is judged."""

    run: Run
    watched: Integers  # places in the state


@dataclass(frozen=True)
class _PilotResult:
    """How a candidate did, for each sweep."""

    run: Run
    effective: float  # draws of the slowest element
    work: float
    evaluations: float
    trouble: float  # the largest share of failures or divergences in any step

    @property
    def score(self) -> float:
        """Effective draws for each unit of work, with a heavy penalty for trouble, since a sampler that cannot enter a
        region looks quick for not going there.
        """
        penalty = 1 + (4 * self.trouble / TOLERATED) ** 2
        return self.effective / self.work * min(1, self.effective / LIVELY) / penalty

    @property
    def is_good_enough(self) -> bool:
        """Whether no other candidate is worth a try.

        Few evaluations say little of a sweep that sticks and has no trajectory, since each may factorise a matrix.
        """
        has_trajectory = any(move.method in ("hamiltonian", "nuts") for move in _moves(self.run))
        is_frugal = self.evaluations < FRUGAL * self.effective and (has_trajectory or self.effective > BRISK)
        is_cheap = is_frugal or self.work < QUICK * self.effective
        return is_cheap and self.effective > LIVELY and self.trouble < TOLERATED


def best_run(candidates: Iterator[Candidate], driver: Driver, may_stick: bool, guesses: int) -> Run:
    """The first candidate's run, unless it proves slow and another beats it. Each is made only when it is needed.

    `may_stick` says that the first draws discrete nodes, which can mix slowly without any sign in its statistics.
    The first few are `guesses`, which take no further part unless they mix briskly.
    """
    first = next(candidates)
    if not may_stick and _is_evidently_fine(first.run, driver):
        return first.run
    best = _pilot_run(first, driver, np.inf)
    assert best is not None
    if guesses and best.effective < BRISK:  # a cheap sweep that sticks would look better than it is
        return best_run(candidates, driver, may_stick=True, guesses=guesses - 1)
    most = ALLOWANCE + DEAREST * first.run.work
    while not best.is_good_enough and (other := next(candidates, None)):
        # Even with independent draws, a candidate whose sweeps cost more than this could not be better.
        result = _pilot_run(other, driver, min(most, (other.run.warmup + PILOT_SWEEPS) / (best.score * MARGIN)))
        best = result if result and result.score > MARGIN * best.score else best
    return best.run


def _is_evidently_fine(run: Run, driver: Driver) -> bool:
    """Whether the sweep is one exact draw or one fitted proposal, which is accepted often enough."""
    if sum(not isinstance(step, Forward) for step in run.steps) > 1:
        return False
    moves = _moves(run)
    if len(moves) > 1 or not all(move.method == "independence" and move.target.cached for move in moves):
        return False
    _advanced(run, driver, PILOT_SWEEPS, np.inf)
    return all(
        counts.accepted >= GOOD_ACCEPTANCE * counts.proposals
        and counts.evaluations <= FEW_SLICES * counts.proposals
        and counts.failures < TOLERATED * max(counts.evaluations, PILOT_SWEEPS)
        for counts in run.chains[0].statistics
    )


def _moves(run: Run) -> list[Move]:
    return [part for part in run.machine.program.sweep if isinstance(part, Move)]


def _pilot_run(candidate: Candidate, driver: Driver, budget: float) -> _PilotResult | None:
    """Warm up a candidate's first chain and measure it; None if that takes more work than the budget."""
    run, chain, states = candidate.run, candidate.run.chains[0], []
    if not _advanced(run, driver, 0, budget):
        return None
    work, before = chain.work, _totals(chain.statistics)
    for _ in range(PILOT_SWEEPS):
        if not _advanced(run, driver, 1, budget):
            return None
        states.append(chain.state[candidate.watched])
    evaluations, failures, divergences = _totals(chain.statistics) - before
    trouble = (failures / np.maximum(evaluations, PILOT_SWEEPS) + divergences / PILOT_SWEEPS).max()
    effective = _effective_share(np.array(states))
    return _PilotResult(run, effective, (chain.work - work) / PILOT_SWEEPS, evaluations.sum() / PILOT_SWEEPS, trouble)


def _totals(statistics: list[StepStatistics]) -> Integers:
    return np.array([(step.evaluations, step.failures, step.divergences) for step in statistics]).T


def _effective_share(states: Floats) -> float:
    """Effective draws a sweep, as (1 - r) / (1 + r) for the largest lag-1 autocorrelation r of ranks. That is exact
    only for a first-order autoregression, but over so few sweeps it is far steadier than a full estimate.
    """
    moving = states[:, np.ptp(states, axis=0) > 0].T
    if not len(moving):
        return 1 / PILOT_SWEEPS**2
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in moving], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    slowest = max(0.0, float(((ranks[:, 1:] * ranks[:, :-1]).sum(axis=1) / (ranks**2).sum(axis=1)).max()))
    return (1 - slowest) / (1 + slowest)


def _advanced(run: Run, driver: Driver, sweeps: int, budget: float) -> bool:
    """Take the first chain through its warm-up and so many more sweeps, unless that needs more work than the budget.

    Spare cores meanwhile warm up other chains, in case this candidate wins.
    """
    chain, draws, filled = run.chains[0], np.empty((sweeps, run.machine.width)), 0
    work_before = chain.work
    while (filled < sweeps or chain.sweeps < run.warmup) and chain.work <= budget:
        others = run.chains[1 : driver.cores] if chain.sweeps < run.warmup else []
        room, counts = [draws, *(draws[:0].copy() for _ in others)], [filled, *(0 for _ in others)]
        filled = run.engine.advance([chain, *others], room, counts, 1, len(room), 0.02)[0]
        if chain.sweeps < run.warmup:
            driver.report(chain.sweeps, run.warmup * len(run.chains))
    driver.work += chain.work - work_before
    return bool(chain.work <= budget)
