"""`Model.sample`: from the user's arguments to a posterior."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np

from fullcond.arguments import count, name_list, seed_from
from fullcond.data import read_inits
from fullcond.errors import InitError, ModelError
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.plan import Plan
from fullcond.results.checkpoint import Settings
from fullcond.results.diagnostics import LEAST_ESS, diagnose
from fullcond.results.misses import in_words, may_mend, misses, note_on_mending
from fullcond.results.posterior import Posterior
from fullcond.results.stopping import DISAGREEMENT, GOAL_ESS, Collector, first_length, refuse_if_no_room
from fullcond.run.draws import Draws, Selection
from fullcond.run.driver import Driver, Run, driving
from fullcond.run.engines import ENGINES
from fullcond.run.sampler import Sampler
from fullcond.search.probe import probed
from fullcond.search.scouts import Starts, may_have_strays, scouted
from fullcond.search.stages import Miss
from fullcond.spec import ModelSpec

_WARMUP, _SHORT_WARMUP = 1000, 300  # a large model's posterior is nearly normal, and is learnt in fewer sweeps
_MANY_NODES, _DEAR_SWEEP = 10_000, 1e6  # past both it counts as large; the second is about a millisecond's work
_MOST_CHAINS = 10_000
_BEFORE_MENDING, _AFTER_MENDING = 1e8, 2e9  # work, in rough nanoseconds, before a slow run is searched
_SLOW_SWEEPS = 50  # for each effective draw: more than this is worth a jump
_MOST_MENDS, _MOST_SCOUTINGS = 3, 3
_MENDED_DRAWS, _MENDED_WORK, _MENDED_BYTES = 20_000, 5e8, 2e7  # a mended run goes on until it passes one of these


def sample(
    spec: ModelSpec,
    plan: Plan,
    engine: str,
    draws: int | None,
    *,
    warmup: int | None,
    chains: int,
    thin: int,
    seed: int | None,
    inits: Any,
    keep: Iterable[str] | None,
    cores: int | None,
    executor: Executor | None,
    progress: bool | None,
) -> Posterior:
    """Run the chains. The arguments are those of `Model.sample`, and have not been checked yet."""
    sampler, starter = spec.planner.sampler(plan, engine), spec.planner.starter(engine)
    draws = None if draws is None else count("draws", draws)
    warmup = None if warmup is None else count("warmup", warmup, least=0)
    chains, thin, used_seed = count("chains", chains, most=_MOST_CHAINS), count("thin", thin), seed_from(seed)
    selection = Selection(starter.graph, None if keep is None else name_list("keep", keep))
    if not selection.width:
        raise ModelError("There is nothing to sample: every node is either data or computed from the data.")
    refuse_if_no_room(chains, draws or first_length(chains, selection.width), selection.width, 1 if draws else 2)

    with driving(cores, executor, progress) as driver:
        states = starter.states(_given_values(inits, chains, starter.layout), used_seed)
        settings = Settings(
            seed=used_seed,
            warmup=_default_warmup(sampler, selection, states) if warmup is None else warmup,
            thin=thin,
            plan=plan.kind,
            planner=spec.planner.name_of(plan),
            engine=engine,
            least_ess=LEAST_ESS if draws else GOAL_ESS,
        )
        scoutings = _MOST_SCOUTINGS if may_mend(settings) and inits is None and warmup is None else 0
        return _Job(spec, plan, selection, settings, draws, warmup is None, driver, scoutings).posterior(states)


@dataclass
class _Job:
    """One call of `sample`: a run, a search, and further runs if the search finds that the chains missed something."""

    spec: ModelSpec
    plan: Plan
    selection: Selection
    settings: Settings  # with the jumps that have been added so far, and the notes about them
    draws: int | None
    may_warm_up_again: bool
    driver: Driver
    scoutings: int  # how many more times new starts may be looked for
    starts: Starts | None = None  # better ones than the present run had
    found: list[Miss] = field(default_factory=list)  # in the present run
    patience: float = _BEFORE_MENDING  # the work after which an unconverged run is searched before it is lengthened

    def posterior(self, states: Floats) -> Posterior:
        posterior = self._run(self.plan, states)
        with suppress(KeyboardInterrupt):  # which leaves the earlier draws, and the finding against them
            while (starts := self.starts) and not posterior.settings.interrupted:
                self.settings, self.starts = replace(self.settings, notes=(starts.note,)), None
                posterior = self._run(self.plan, starts.states)
            for attempt in range(_MOST_MENDS if may_mend(self.settings) else 0):
                if posterior.settings.interrupted or not any(miss.is_certain or attempt < 2 for miss in self.found):
                    break
                jumps = self.settings.jumps | {miss.part.name: miss.mixture.rows() for miss in self.found}
                notes = self.settings.notes
                if attempt == 0:
                    notes += tuple(dict.fromkeys(map(note_on_mending, self.found)))
                self.settings = replace(self.settings, jumps=jumps, notes=notes)
                self.found, self.patience = [], self.driver.work + _AFTER_MENDING
                posterior = self._run(self.spec.searcher.mended(self.plan, jumps), posterior.checkpoint.states)
        return posterior

    def _run(self, plan: Plan, states: Floats) -> Posterior:
        """One run from these states. What it has missed is left in `found`."""
        settings, sampler = self.settings, self.spec.planner.sampler(plan, self.settings.engine)
        first = sampler.begin(self.selection, states, settings.seed, settings.warmup, self.driver)
        collector = Collector(self.spec.graph, first, self.driver, settings.thin)
        restart = partial(self._restarted, sampler) if self.may_warm_up_again else None
        collector.collect(self.draws, restart, partial(self._is_futile, collector))
        while settings.jumps and not self.draws and not self.found and _is_short(collector):
            collector.collect(None, restart, partial(self._is_futile, collector))
        try:
            if not (self.found or self.starts):
                self.found = misses(self.spec, collector.run, self._kept(collector), settings)
                self._scout(collector)
                self._probe(collector)
        except KeyboardInterrupt:  # the draws survive
            collector.interrupted = True
        settings = replace(
            settings,
            warmup=collector.run.warmup,
            thin=collector.thin,
            interrupted=collector.interrupted,
            missed=in_words(self.found, settings),
        )
        return Posterior(self.spec, self._kept(collector), settings, collector.run, collector.diagnostics)

    def _restarted(self, sampler: Sampler, run: Run, warmup: int) -> Run:
        states = np.array([chain.state for chain in run.chains])
        return sampler.begin(self.selection, states, seed_from([self.settings.seed, warmup]), warmup, self.driver)

    def _is_futile(self, collector: Collector) -> bool:
        """Whether an unconverged run should be mended rather than lengthened."""
        if may_mend(self.settings) and self.driver.work > self.patience:
            chains, length, _ = collector.values.shape
            least_ess = min(GOAL_ESS, chains * length * collector.thin / _SLOW_SWEEPS)
            found = misses(self.spec, collector.run, self._kept(collector), self.settings, least_ess)
            self.found = [miss for miss in found if miss.is_certain or not self.settings.jumps]
            self.patience = 3 * self.driver.work
        if self.driver.work > _BEFORE_MENDING:
            self._scout(collector)
        return bool(self.found or self.starts)

    def _scout(self, collector: Collector) -> None:
        """Look for better starts, if the chains disagree and the search has no jump for them."""
        if not self.scoutings or self.found or self.settings.jumps or collector.interrupted:
            return
        starter, sampler = self.spec.planner.starter("rust"), self.spec.planner.sampler(self.plan, "rust")
        if may_have_strays(starter, collector.run) and (diagnose(collector.values).rhat > DISAGREEMENT).any():
            self.scoutings -= 1
            run, draws = collector.run, self._kept(collector)
            self.starts = scouted(starter, sampler, run, draws, self.settings.seed, self.driver)

    def _probe(self, collector: Collector) -> None:
        """Look for a higher region at the data, if a first run has given no other cause for a second."""
        if not self.scoutings or self.found or self.starts or self.settings.notes or collector.interrupted:
            return
        has_whole_states = not collector.run.postponed or self._kept(collector).is_whole
        if has_whole_states and self.spec.searcher.leaves_some_out:
            self.starts = probed(self.spec.planner.starter("rust"), collector.run, self.settings.seed)

    def _kept(self, collector: Collector) -> Draws:
        return Draws(
            self.spec.graph, self.selection, collector.values, ENGINES[self.settings.engine], self.driver.cores
        )


def _is_short(collector: Collector) -> bool:
    """Whether a mended run can cheaply be lengthened. It takes many draws to give a small region its share."""
    chains, length, _ = collector.values.shape
    is_cheap = collector.run.work < _MENDED_WORK and collector.values.nbytes < _MENDED_BYTES
    return chains * length < _MENDED_DRAWS and is_cheap and not collector.interrupted


def _default_warmup(sampler: Sampler, selection: Selection, states: Floats) -> int:
    """The length of warm-up: shorter for a large model whose sweeps are costly, as one on a spare chain shows."""
    if sum(factor.rows.size for factor in sampler.plan.derivations.graph.factors) < _MANY_NODES:
        return _WARMUP
    trial = sampler.begin(selection, states[:1], 0, 0, driver := Driver())
    driver.advance(trial, 1)
    return _SHORT_WARMUP if driver.work > _DEAR_SWEEP else _WARMUP


def _given_values(inits: Any, chains: int, layout: Layout) -> Floats:
    """A state for each chain, with NaN where the start is left to be found."""
    if inits is None:
        return np.full((chains, layout.size), np.nan)
    sets = read_inits([_called(inits, chain) for chain in range(1, chains + 1)] if callable(inits) else inits)
    if len(sets) not in (1, chains):
        raise InitError(
            f"There are {len(sets)} sets of them for {chains} {'chains' if chains > 1 else 'chain'}. "
            f"Give one set for all, or one for each chain, or ask for `chains={len(sets)}`."
        )
    return np.array([layout.pack(values) for values in sets] * (chains // len(sets)))


def _called(function: Callable[..., Any], chain: int) -> Any:
    """The result of the user's `inits` function. As in rjags, it takes nothing, or the chain's number from 1."""
    positional = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    parameters = signature(function).parameters.values()
    takes_chain = any(p.kind in positional and (p.default is p.empty or p.name == "chain") for p in parameters)
    if (values := function(chain) if takes_chain else function()) is None:
        raise InitError("The function returned nothing. It must return a mapping such as `{'mu': 0}`.")
    return values
