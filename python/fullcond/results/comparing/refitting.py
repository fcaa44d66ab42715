"""Exact cross-validation: fit the model without some observations, and score them by that fit.

For a held-out observation y, elpd = log E[p(y | theta)], over the posterior that the other folds give (Vehtari, Gelman
and Gabry 2017). A node that only held-out rows bear on, such as their group's effect, is known to that posterior only
by its population, and is integrated over it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fullcond.arguments import count, seed_from
from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role
from fullcond.indexing import Floats, Integers
from fullcond.likelihood.observations import Observations
from fullcond.plan.forward import drawn, in_order
from fullcond.results.checkpoint import Settings
from fullcond.results.comparing import criteria
from fullcond.results.comparing.folds import Fold, dealt, first_elements, rows_of, shares, units_of, weight_column
from fullcond.results.comparing.leaks import refuse_leaks
from fullcond.results.comparing.same_rows import Observed
from fullcond.results.findings import named
from fullcond.results.parts import block_width
from fullcond.results.pointwise.caveats import spelled_out, unclear_constants
from fullcond.results.pointwise.likelihood import Likelihood
from fullcond.results.pointwise.quadrature import log_sum_exp
from fullcond.results.posterior import Posterior
from fullcond.run.draws import Draws, Selection
from fullcond.run.driver import Driver
from fullcond.spec import ModelSpec

_TOLERANCE = 0.02  # the Monte Carlo error of one observation's elpd, at which new effects are no longer drawn
_INACCURATE = 0.25  # the same, past which the result says so
_ROUNDS = (1, 3, 12, 48, 192)  # of new effects for each draw, in stages that take only the scores still rough
_MOST_WORK = 3e7  # numbers computed in a stage, past which there is no other
_JOBS_AT_ONCE = 32  # handed to an executor, since each holds a model


class _Scores(NamedTuple):
    """What one refit says of the observations that it did not see."""

    elpds: Floats
    errors: Floats  # of Monte Carlo, as if the draws were independent
    converged: bool


@dataclass(frozen=True)
class Refitter:
    """Refits a posterior's model. `make_model` is `Model`, which this layer cannot import."""

    posterior: Posterior
    make_model: Callable[[ModelSpec], Any]
    driver: Driver

    def kfold(self, k: object, by: object, response: str | None, seed: object) -> criteria.Kfold:
        draws = self.posterior.draws
        chosen, wanted = draws.observations.of_response(response)
        units, seed = units_of(self.posterior.spec, chosen, by), seed_from(seed)
        folds = dealt(units, count("k", k, least=2), seed)
        weights = draws.observations.weights
        if by is None and self._is_divisible():
            parts = [Fold.of(wanted, taken, weights) for taken in shares(folds, weights[wanted], seed).T]
        else:
            rows = (wanted[folds == fold] for fold in range(1, folds.max() + 1))
            parts = [Fold.of(held, weights[held], weights) for held in rows]
        elpds, doubts = self._scored(parts, seed)
        fits = criteria.moments(Likelihood(draws, draws.observations, singly=True), wanted)[0] * weights[wanted]
        faults = unclear_constants(chosen)
        if len(lost := wanted[~np.isfinite(elpds[wanted])]):
            faults.append(f"No draw of a refit makes {named(draws.observations.names(lost))} possible.")
        notes, observed = faults + spelled_out(chosen) + doubts, Observed.of(chosen, self.posterior.spec.data)
        p, shapes = float((fits - elpds[wanted]).sum()), np.zeros(len(wanted))
        return criteria.Kfold(elpds[wanted], p, notes, faults, observed, pareto_k=shapes, folds=folds, units=units)

    def left_out(self, numbers: Integers) -> tuple[Floats, list[str]]:
        """The exact leave-one-out elpd of each of these observations, and any doubts about them."""
        weights = self.posterior.draws.observations.weights
        taken = np.ones(len(weights)) if self._is_divisible() else weights
        elpds, doubts = self._scored([Fold.of(one, taken[one], weights) for one in numbers[:, None]], 0)
        return (elpds / taken)[numbers], doubts

    def _is_divisible(self) -> bool:
        """Whether the rows have weights that are counts, so that a refit can leave out a part of a row."""
        observations = self.posterior.draws.observations
        return bool(weight_column(observations)) and not (observations.weights % 1).any()

    def _scored(self, folds: list[Fold], seed: int) -> tuple[Floats, list[str]]:
        """For each observation, the elpd of what the folds take of it; and any doubts about those."""
        spec, observations, driver = self.posterior.spec, self.posterior.draws.observations, self.driver
        refuse_leaks(spec, observations, [fold.numbers for fold in folds])
        cores, size = (1, _JOBS_AT_ONCE) if driver.workers.executor else (driver.cores, 1)
        settings, scores = self.posterior.settings, list[_Scores]()
        driver.report(0, len(folds))
        for start in range(0, len(folds), size):
            jobs = [
                (self.make_model, _rescaled(spec, observations, fold.whole), settings, fold, seed, cores)
                for fold in folds[start : start + size]
            ]
            for found in driver.workers.results(_refitted, jobs):
                scores.append(found)
                driver.report(len(scores), len(folds))
        elpds, errors = np.zeros((2, len(observations)))
        for fold, found in zip(folds, scores, strict=True):
            elpds[fold.numbers] += fold.taken * found.elpds
            errors[fold.numbers] = np.maximum(errors[fold.numbers], found.errors)
        doubts = []
        if failed := [fold.numbers[0] for fold, found in zip(folds, scores, strict=True) if not found.converged]:
            doubts.append(
                f"{criteria.NOT_CONVERGED}: {len(failed)} of {len(folds)} refits, those without the folds of "
                f"{named(observations.names(np.array(failed)))}. Do not rely on their scores."
            )
        if len(rough := np.flatnonzero(errors > _INACCURATE)):
            doubts.append(
                f"The scores of {named(observations.names(rough))} rest on few draws, and are probably too low: the "
                "other rows make them very unlikely, or leave them to a vague prior."
            )
        if spec.regression and spec.regression.default_priors and not spec.rescaled:
            doubts.append("In a saved fit, the default priors stay scaled to all the rows, held-out ones too.")
        return elpds, doubts


def _without(observations: Observations, fold: Fold) -> Graph:
    """The model without a fold. A row of which the fold takes only a part stays, with a lower weight."""
    graph = observations.graph.without(rows_of(observations, observations.flags(fold.whole)))
    is_part = ~np.isin(fold.numbers, fold.whole)
    if not (is_part.any() and (name := weight_column(observations))):
        return graph
    weights = observations.weights
    weights[fold.numbers[is_part]] -= fold.taken[is_part]
    return graph.with_data(replace(graph.data, arrays=graph.data.arrays | {name: weights}))


def _rescaled(spec: ModelSpec, observations: Observations, held: Integers) -> ModelSpec:
    """The model with default priors that owe nothing to the held-out responses: other rows' stand in for them."""
    if not (spec.rescaled and spec.regression and spec.regression.default_priors):
        return spec
    rows = np.arange(int(spec.data.arrays["N"]))
    hidden = observations.each(first_elements)[held]
    kept = np.delete(rows, hidden)
    rows[hidden] = kept[((np.arange(len(hidden)) + 0.5) * len(kept) / len(hidden)).astype(int)]
    return ModelSpec.built(*spec.rescaled(rows), spec.graph.registry)


def _refitted(
    make_model: Callable[[ModelSpec], Any], spec: ModelSpec, settings: Settings, fold: Fold, seed: int, cores: int
) -> _Scores:
    """One job: fit without the held-out observations, and score them."""
    observations, held = Observations(spec.graph), fold.numbers
    seed = seed_from(f"refit {settings.seed} {seed} {held[0]}")
    try:
        graph = _without(observations, fold)
        latent = list(dict.fromkeys(factor.variable.name for factor in graph.with_role(Role.LATENT)))
        options = {"plan": settings.planner or "auto", "engine": settings.engine, "cores": cores, "progress": False}
        refit = make_model(ModelSpec(spec.code, spec.data, graph)).sample(seed=seed, keep=latent or None, **options)
    except FullcondError as error:
        names = named(observations.names(held))
        raise FullcondError(f"The model cannot be fitted without {names}. {error}") from None
    if refit.posterior.settings.interrupted:
        raise KeyboardInterrupt
    return _Scores(*_scores(refit.posterior.draws, observations, held, seed), refit.converged)


def _scores(refit: Draws, observations: Observations, held: Integers, seed: int) -> tuple[Floats, Floats]:
    """The log mean likelihoods and their errors. Nodes that the refit has no data on are drawn again and again."""
    graph, selection = refit.graph, Selection(observations.graph)
    unseen = graph.with_role(Role.PREDICTIVE)
    after = in_order(graph, graph.lowering, unseen, lambda lowering, factor: drawn(lowering, factor, "held out"))
    state = Vector.joined([after.elements(graph.variables[v.name], kept) for v, kept in selection.elements.items()])
    rng, size = np.random.default_rng(seed), refit.values.shape[0] * refit.values.shape[1]

    def completed() -> Draws:
        values = refit.evaluate(state, int(rng.integers(2**63)))
        return replace(refit, graph=observations.graph, selection=selection, values=values)

    likelihood = Likelihood(completed(), observations, settled={}, singly=True)
    is_new = likelihood.reading((factor.variable.name, factor.elements) for factor in unseen)
    sums = np.full((2, len(observations)), -np.inf)  # the logs of those of the likelihoods, and of their squares
    counts, errors, pending = np.zeros(len(observations)), np.zeros(len(observations)), held
    for rounds in _ROUNDS:
        batches = list(likelihood.batches(block_width(refit), pending))
        for _ in range(rounds):
            for batch in batches:
                for part in likelihood.chunks(batch, lambda logs: [log_sum_exp(logs), log_sum_exp(2 * logs)]):
                    sums[:, batch.numbers] = np.logaddexp(sums[:, batch.numbers], part)
            if is_new.any():
                likelihood.draws = completed()
        counts[pending] += rounds * size
        with np.errstate(invalid="ignore"):
            errors[pending] = np.sqrt(np.fmax(np.exp(sums[1] - 2 * sums[0])[pending] - 1 / counts[pending], 0))
        pending = pending[is_new[pending] & (errors[pending] > _TOLERANCE)]
        if not len(pending) or rounds * size * (len(pending) + selection.width) > _MOST_WORK:
            break
    return sums[0, held] - np.log(counts[held]), errors[held]
