"""`calibrate`: simulation-based calibration (Talts and others 2018).

Draw parameters and data from the model, and fit the data. If the sampler is right, the true value is one more draw from
the posterior, so its rank among the others is uniform. The log joint is ranked too, since a sampler that ignores the
data ranks every parameter uniformly (Modrak and others 2023).
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from fullcond.data import Data
from fullcond.dataflow.tables import Floats, Integers
from fullcond.errors import FullcondError
from fullcond.graph.relations import Role
from fullcond.plan.plan import Plan
from fullcond.results.arguments import count
from fullcond.teach.evaluating import compiled
from fullcond.teach.joint import Joint
from fullcond.teach.stepping import generator

if TYPE_CHECKING:
    from fullcond.model import Model

FALSE_ALARMS = 1e-3
_DRAWS = 99  # so that there are 100 ranks
_MOST_SHOWN = 8


@dataclass(frozen=True, repr=False)
class Calibration:
    """`ranks` has, for each element, how many of the `draws` fell below the true value in each replicate."""

    ranks: dict[str, Integers]
    draws: int

    @cached_property
    def faults(self) -> dict[str, str]:
        """What is wrong, for each element whose ranks are off centre or wrongly spread."""
        positions = np.array([NormalDist().inv_cdf((rank + 0.5) / (self.draws + 1)) for rank in range(self.draws + 1)])
        scores = [(score - score.mean()) / score.std() for score in (positions, np.abs(positions))]
        limit, faults = -NormalDist().inv_cdf(FALSE_ALARMS / 4 / len(self.ranks)), {}
        for name, ranks in self.ranks.items():
            centre, spread = (score[ranks].sum() / np.sqrt(len(ranks)) for score in scores)
            if abs(centre) > limit:
                faults[name] = f"the draws are too {'low' if centre > 0 else 'high'}"
            elif abs(spread) > limit:
                faults[name] = (
                    "the draws are too narrow, or need more thinning" if spread > 0 else "the draws are too wide"
                )
        return faults

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def plot(self, ax: Any = None) -> Any:
        """A histogram of ranks for each element, which should be flat. Returns the axes."""
        from fullcond.teach.plots import plot_calibration

        return plot_calibration(self, ax)

    def __str__(self) -> str:
        fits = f"{len(next(iter(self.ranks.values())))} fits to simulated data"
        if self.ok:
            return f"Calibrated: in {fits}, the ranks of all {len(self.ranks)} quantities look uniform."
        lines = [f"  - {name}: {fault}." for name, fault in list(self.faults.items())[:_MOST_SHOWN]]
        headline = (
            f"Not calibrated: in {fits}, the ranks of {len(self.faults)} of "
            f"{len(self.ranks)} quantities are not uniform."
        )
        return "\n".join([headline, *lines])

    __repr__ = __str__


def calibrate(
    model: Model,
    replicates: int = 200,
    *,
    plan: str | Callable[[Model], Plan] = "auto",
    warmup: int = 500,
    thin: int = 10,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Calibration:
    """Fit the model to data simulated from it, many times, and see whether the true values rank uniformly.

    `plan` is a plan's name, or a function from a model to a plan, since each replicate is a new model. An `executor`
    shares the fits out, and changes no result. The priors must be proper and moderate.
    """
    replicates, rng, graph = count("replicates", replicates, least=10), generator(seed), model._derivations.graph
    if not isinstance(plan, str) and not callable(plan):
        raise FullcondError(
            "Each replicate is a new model, so give a function, as in `plan=lambda m: m.plan().replace(...)`."
        )
    observed = graph.with_role(Role.OBSERVED)
    if not observed or any(factor.variable.name not in model.data.arrays for factor in observed):
        raise FullcondError("Calibration simulates new data, so the model needs observed nodes that the data give.")
    joint = Joint(model.code, graph)
    values = joint.values(joint.draw(2 * replicates, rng)[:replicates])
    truths = [{name: each[r] for name, each in values.items()} for r in range(replicates)]
    data = []
    for truth in truths:
        arrays = {
            factor.variable.name: np.array(model.data.arrays[factor.variable.name], order="C") for factor in observed
        }
        for factor in observed:
            given = arrays[factor.variable.name]
            known = factor.elements.ravel()[~np.isnan(given.flat[factor.elements.ravel()])]
            given.flat[known] = truth[factor.variable.name].ravel()[known]
        data.append(replace(model.data, arrays={**model.data.arrays, **arrays}))
    fit = partial(_ranks, type(model), model.code, plan, count("warmup", warmup, least=0), count("thin", thin))
    seeds = rng.integers(2**31, size=replicates).tolist()
    ranks = np.array(list(executor.map(fit, data, truths, seeds) if executor else map(fit, data, truths, seeds)))
    names = [f.variable.element_name(int(element)) for f in graph.with_role(Role.LATENT) for element in f.elements.flat]
    return Calibration(dict(zip(["log joint", *names], ranks.T, strict=True)), _DRAWS)


def _ranks(
    kind: type[Model], code: str, plan: Any, warmup: int, thin: int, data: Data, truth: dict[str, Floats], seed: int
) -> Integers:
    model = kind(code, data)
    chosen = plan if isinstance(plan, str) else plan(model)
    fit = model.sample(_DRAWS, warmup=warmup, thin=thin, chains=1, cores=1, seed=seed, plan=chosen, progress=False)
    graph = model._derivations.graph
    columns = {}
    for factor in graph.inputs:
        name = factor.variable.name
        columns[factor] = np.vstack([truth[name].ravel(), fit[name].reshape(_DRAWS, -1)])[:, factor.elements.ravel()]
    log_joint = compiled(graph, graph.log_density(graph.with_role(Role.OBSERVED, Role.LATENT)))
    values = np.hstack(
        [log_joint(np.hstack(list(columns.values()))), *(columns[f] for f in graph.with_role(Role.LATENT))]
    )
    is_tied = np.isclose(values[1:], values[0], rtol=1e-12, atol=0)  # the true value takes a random place among ties
    return np.asarray(
        ((values[1:] < values[0]) & ~is_tied).sum(axis=0)
        + np.random.default_rng(seed).integers(is_tied.sum(axis=0) + 1)
    )
