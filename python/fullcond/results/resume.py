"""Taking up the chains of a fit again, without disturbing the fit."""

from __future__ import annotations

import io
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fullcond.arguments import seed_from
from fullcond.compiler.instructions import function
from fullcond.errors import FullcondError
from fullcond.plan.plan import Plan
from fullcond.results.io import archive
from fullcond.results.misses import in_words, misses
from fullcond.results.posterior import Posterior
from fullcond.results.stopping import GOAL_ESS, Collector, first_length, refuse_if_no_room
from fullcond.run.driver import Driver, Run
from fullcond.run.engines import usable

_LEAST_WARMUP = 1000


def extended(posterior: Posterior, draws: int | None, driver: Driver) -> Posterior:
    """A new posterior with so many more draws of each chain or, for None, with enough to converge."""
    width = posterior.draws.selection.width
    more = draws or first_length(posterior.chains, width)
    refuse_if_no_room(posterior.chains, posterior.length + more, width, copies=2)
    _refuse_other_deviance(posterior)
    posterior, run = _taken_up(posterior)
    settings, old = posterior.settings, posterior.draws
    if run is None:
        run, planner = _restarted(posterior, driver)
        note = f"After draw {posterior.length:,} the chains warmed up again, as their plan could not be restored."
        kind, notes = posterior.spec.planner.plan(planner).kind, (*settings.notes, note)
        settings = replace(settings, warmup=run.warmup, plan=kind, planner=planner, notes=notes)
        settings = replace(settings, engine=usable(settings.engine))
    collector = Collector(old.graph, run, driver, posterior.settings.thin, old.values)
    collector.collect(draws)
    least_ess = settings.least_ess if draws else GOAL_ESS
    settings = replace(settings, thin=collector.thin, least_ess=least_ess, interrupted=collector.interrupted)
    new = replace(old, values=collector.values, cores=driver.cores)
    try:
        settings = replace(settings, missed=in_words(misses(posterior.spec, run, new, settings), settings))
    except KeyboardInterrupt:  # the draws survive
        settings = replace(settings, interrupted=True)
    return Posterior(posterior.spec, new, settings, run, collector.diagnostics)


def plan_that_ran(posterior: Posterior) -> Plan:
    """The plan of a fit's chains. The textbook plan has no rivals, so it can be named without restoring them."""
    settings = posterior.settings
    posterior, run = _taken_up(posterior)
    if run is not None:
        return Plan(posterior.spec.derivations, settings.plan, run.steps, remarks=settings.notes)
    if settings.planner == "textbook":
        plan = posterior.spec.planner.plan("textbook")
        if [step.method for step in plan.steps] == [step.method for step in posterior.checkpoint.steps]:
            return plan
    raise FullcondError("This release cannot make that fit's plan again. `fit.steps` lists what it did.")


def _taken_up(posterior: Posterior) -> tuple[Posterior, Run | None]:
    """The fit, or an unused copy of it, with its chains as they stopped.

    Computing a node leaves formulas behind that a later plan builds on. So a loaded fit that has been read may compile
    to another program than the one that wrote its snapshots.
    """
    if (run := _resumed(posterior)) is None and posterior.settings.planner is not None:
        archive.write(stream := io.BytesIO(), posterior, all_data=True)
        unused = archive.read(stream, "the fit")
        if (run := _resumed(unused)) is not None:
            return unused, run
    return posterior, run


def _refuse_other_deviance(posterior: Posterior) -> None:
    """Refuse to continue a deviance that an earlier release kept, if that left out censored rows."""
    draws, graph = posterior.draws, posterior.draws.graph
    if isinstance(posterior.stop, Run) or not draws.selection.has_deviance:
        return
    if posterior.settings.interrupted:  # the last states may then lie beyond the last draws
        return
    deviance = draws.engine.Machine(function(list(graph.inputs.values()), draws.observations.deviance()))
    today = deviance.evaluate(posterior.checkpoint.states, 0)[:, 0]
    if not np.isclose(today, draws.values[:, -1, -1], equal_nan=True).any():  # Ctrl-C may have left some chains ahead
        raise FullcondError(
            "This fit kept its `deviance`, which this release counts differently, so new draws would not continue the "
            "old. Start again with `fit.model.sample()`."
        )


def _resumed(posterior: Posterior) -> Run | None:
    """A copy of the chains as they stopped; None if they were saved with a plan that cannot be made again."""
    saved, settings, planner = posterior.checkpoint, posterior.settings, posterior.spec.planner
    run = None
    if isinstance(posterior.stop, Run):
        run = replace(posterior.stop, chains=[posterior.stop.machine.restore(snapshot) for snapshot in saved.snapshots])
    elif settings.planner is not None:
        with suppress(ValueError, FullcondError):  # an engine refuses the snapshots of another release or program
            plan = posterior.spec.searcher.mended(planner.plan(settings.planner), settings.jumps)
            sampler = planner.sampler(plan, usable(settings.engine))
            run = sampler.resume(posterior.draws.selection, saved.choice, saved.snapshots, settings.warmup)
    if run is None or [step.method for step in run.steps] != [step.method for step in saved.steps]:
        return None
    is_sound = len(run.chains) == posterior.chains and all(chain.sweeps >= settings.warmup for chain in run.chains)
    if not is_sound:
        return None
    # The same program may hold the nodes in another order, and would then start each from another's value.
    states = np.array([chain.state[: posterior.spec.layout.size] for chain in run.chains])
    return replace(run, surplus=list(saved.surplus)) if np.array_equal(states, saved.states, equal_nan=True) else None


def _restarted(posterior: Posterior, driver: Driver) -> tuple[Run, str]:
    """New chains from the last states, and the name of their plan. They have the same posterior, so the draws join."""
    settings, planner = posterior.settings, posterior.spec.planner
    engine = usable(settings.engine)
    kind = "textbook" if settings.planner == "textbook" or engine == "numpy" else "auto"
    states, seed = posterior.checkpoint.states, seed_from([settings.seed, posterior.length])
    if np.isnan(states).any():
        states = planner.starter(engine).states(states, seed)
    plan = planner.plan(kind)
    if kind == "auto":
        with suppress(ValueError):  # mixtures in other coordinates are of no use, and the new draws are checked anyway
            plan = posterior.spec.searcher.mended(plan, settings.jumps)
    sampler = planner.sampler(plan, engine)
    return sampler.begin(posterior.draws.selection, states, seed, settings.warmup or _LEAST_WARMUP, driver), kind
