"""`calibrate`: simulation-based calibration (Talts and others 2018).

Draw parameters and data from the model, and fit the data. If the sampler is right, the true value is one more draw from
the posterior, so its rank among the others is uniform. The log joint is ranked too, since a sampler that ignores the
data ranks every parameter uniformly (Modrak and others 2023).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np

from fullcond.arguments import count
from fullcond.data import Data
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role
from fullcond.indexing import Floats, Integers
from fullcond.model import Model
from fullcond.plan.plan import Plan
from fullcond.registry import Registry
from fullcond.results.diagnostics import diagnose
from fullcond.run.workers import Workers
from fullcond.spec import ModelSpec
from fullcond.teach.evaluating import compiled
from fullcond.teach.states import generator
from fullcond.teach.sweeps.joint import Joint

FALSE_ALARMS = 1e-3
_DRAWS = 99  # so that there are 100 ranks
_FIRST_THIN = 3
_MOST_THIN = 60
_WANTED_ESS = 1.5 * _DRAWS  # of all the sweeps, for the thinned draws to count as independent
_MOST_SHOWN = 8


@dataclass(frozen=True, repr=False)
class Calibration:
    """The result of `calibrate`, which is true if the ranks look uniform. Print it, or call `plot()`.

    Attributes:
        ranks: For each quantity, how many draws fell below the true value in each replicate.
        draws: The number of draws in each replicate.
        sticky: The number of replicates whose draws were still correlated after thinning.
    """

    ranks: dict[str, Integers]
    draws: int
    sticky: int = 0

    @cached_property
    def scores(self) -> dict[str, tuple[float, float]]:
        """How far each element's ranks are off centre, and too spread out, in standard errors."""
        positions = np.array([NormalDist().inv_cdf((rank + 0.5) / (self.draws + 1)) for rank in range(self.draws + 1)])
        centre, spread = ((score - score.mean()) / score.std() for score in (positions, np.abs(positions)))
        return {
            name: (float(centre[ranks].sum() / len(ranks) ** 0.5), float(spread[ranks].sum() / len(ranks) ** 0.5))
            for name, ranks in self.ranks.items()
        }

    @cached_property
    def faults(self) -> dict[str, str]:
        """What is wrong, for each element whose ranks are off centre or wrongly spread."""
        limit = -NormalDist().inv_cdf(FALSE_ALARMS / 4 / len(self.ranks))  # Bonferroni, for two two-sided tests each
        faults = {}
        for name, (centre, spread) in self.scores.items():
            if abs(centre) > limit:
                faults[name] = f"the draws are too {'low' if centre > 0 else 'high'}"
            elif abs(spread) > limit:
                faults[name] = f"the draws are too {'narrow' if spread > 0 else 'wide'}"
        return faults

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def plot(self, ax: Any = None) -> Any:
        """A histogram of ranks for each element, which should be flat. Returns the axes."""
        from fullcond.teach.pictures.plots import plot_calibration

        return plot_calibration(self.ranks, self.faults, self.draws, ax)

    def __str__(self) -> str:
        fits = f"{len(next(iter(self.ranks.values())))} fits to simulated data"
        if self.ok:
            return f"Calibrated: in {fits}, the ranks of all {len(self.ranks)} quantities look uniform."
        lines = [f"  - {name}: {fault}." for name, fault in list(self.faults.items())[:_MOST_SHOWN]]
        share = f"{len(self.faults)} of {len(self.ranks)}"
        headline = f"Not calibrated: in {fits}, the ranks of {share} quantities are not uniform."
        if self.sticky:
            lines.append(f"In {self.sticky} fits the chain moved slowly, which can look the same. Try a larger `thin`.")
        return "\n".join([headline, *lines])

    __repr__ = __str__


def calibrate(
    model: Model,
    replicates: int = 200,
    *,
    plan: str | Callable[[Model], Plan] = "auto",
    warmup: int = 500,
    thin: int | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Calibration:
    """Fit the model to data simulated from it, many times, and test whether the true values rank uniformly.

    Args:
        model: A model with data, and with proper, moderate priors.
        replicates: How many data sets to simulate and fit.
        plan: A plan's name, or a function from a model to a plan, since each replicate is a new model.
        warmup: The warm-up sweeps of each fit.
        thin: Keep one sweep in so many. By default each chain runs until its kept draws are nearly independent.
        seed: Makes the result repeatable.
        executor: Shares out the fits, and changes no result.

    Examples:
        >>> model = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7})
        >>> fc.calibrate(model, 20, seed=1)
        Calibrated: in 20 fits to simulated data, the ranks of all 2 quantities look uniform.
    """
    replicates = count("replicates", replicates, least=10)
    rng = generator(seed)
    graph = model.spec.derivations.graph
    if not isinstance(plan, str) and not callable(plan):
        raise FullcondError(
            "Each replicate is a new model, so give a function, as in `plan=lambda m: m.plan().replace(...)`."
        )
    observed = graph.with_role(Role.OBSERVED)
    if not observed or any(factor.variable.name not in model.data.arrays for factor in observed):
        raise FullcondError("Calibration simulates new data, so the model needs observed nodes that the data give.")
    workers = Workers(executor)
    warmup = count("warmup", warmup, least=0)
    thin = None if thin is None else count("thin", thin)
    fit = partial(_ranks, model.code, graph.registry, plan, warmup, thin)
    joint = Joint(model.code, graph)
    values = joint.values(joint.draw(2 * replicates, rng)[:replicates])
    truths = [{name: each[r] for name, each in values.items()} for r in range(replicates)]
    seeds = rng.integers(2**31, size=replicates).tolist()
    results = workers.map(fit, [(_simulated_data(model, t), t, s) for t, s in zip(truths, seeds, strict=True)])
    ranks = {name: np.array([found[name] for found, _ in results]) for name in _names(graph)}
    return Calibration(ranks, _DRAWS, sum(is_sticky for _, is_sticky in results))


def _simulated_data(model: Model, truth: dict[str, Floats]) -> Data:
    """The model's data, with simulated values in place of the observed ones. Missing values stay missing."""
    observed = model.spec.derivations.graph.with_role(Role.OBSERVED)
    arrays = {f.variable.name: np.array(model.data.arrays[f.variable.name], order="C") for f in observed}
    for factor in observed:
        given = arrays[factor.variable.name]
        known = factor.elements.ravel()[~np.isnan(given.flat[factor.elements.ravel()])]
        given.flat[known] = truth[factor.variable.name].ravel()[known]
    return replace(model.data, arrays={**model.data.arrays, **arrays})


def _ranks(
    code: str,
    registry: Registry,
    plan: str | Callable[[Model], Plan],
    warmup: int,
    thin: int | None,
    data: Data,
    truth: dict[str, Floats],
    seed: int,
) -> tuple[dict[str, int], bool]:
    """Fit one replicate. Return the ranks of its true values, and whether its draws were still correlated."""
    model = Model(ModelSpec.built(code, data, registry))
    graph, chosen = model.spec.derivations.graph, plan if isinstance(plan, str) else plan(model)
    log_joint = compiled(graph, graph.log_density(graph.with_role(Role.OBSERVED, Role.LATENT, Role.PREDICTIVE)))

    def watched(arrays: Callable[[str], Floats], length: int) -> Floats:
        states = np.hstack([arrays(f.variable.name).reshape(length, -1)[:, f.elements.ravel()] for f in graph.inputs])
        return np.hstack([log_joint(states), states])

    length = _DRAWS if thin else _FIRST_THIN * _DRAWS
    fit = model.sample(length, warmup=warmup, thin=thin or 1, chains=1, cores=1, seed=seed, plan=chosen, progress=False)
    while True:  # thin by the effective sample size, which does not depend on the true values
        draws = watched(fit.__getitem__, fit.draws)
        ess = np.nanmin(diagnose(draws[None]).ess_bulk, initial=np.inf)
        if thin or ess >= _WANTED_ESS or fit.draws >= _MOST_THIN * _DRAWS:
            break
        wanted = min(math.ceil(1.2 * _WANTED_ESS / ess * fit.draws / _DRAWS), _MOST_THIN) * _DRAWS
        fit = fit.extend(wanted - fit.draws, cores=1, progress=False)
    draws, true = draws[:: fit.draws // _DRAWS], watched(truth.__getitem__, 1)
    is_tied = np.isclose(draws, true, rtol=1e-12, atol=0)  # the true value takes a random place among ties
    ranks = ((draws < true) & ~is_tied).sum(axis=0) + np.random.default_rng(seed).integers(is_tied.sum(axis=0) + 1)
    return dict(zip(_names(graph), ranks.tolist(), strict=True)), bool(ess < _DRAWS / 4)


def _names(graph: Graph) -> list[str]:
    return ["log joint", *(f.variable.element_name(int(element)) for f in graph.inputs for element in f.elements.flat)]
