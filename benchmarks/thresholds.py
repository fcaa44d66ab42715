"""What each choice of the automatic plan costs on either side of its threshold: `python -m benchmarks.thresholds`.

Each model is sampled by the plan's first choice, once with the threshold at 0 and once out of reach. A cost is the work
for an effective draw of the slowest node, warm-up included, in rough microseconds. Work is counted, so the figures are
the same on any machine. plan/thresholds.py records them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import expit

import fullcond as fc
from fullcond.plan import auto, thresholds  # noqa: F401  # the first loads every module that reads the second

Problem = tuple[str, dict[str, Any]]
_SPREAD = "mu ~ dnorm(0, 0.1); sigma ~ dexp(1)"
_OUT_OF_REACH = 10**9


def logistic(coefficients: int, rows: int = 720) -> Problem:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, coefficients))
    code = f"""for (k in 1:{coefficients}) {{ b[k] ~ dt(0, 1, 7) }}
      for (i in 1:{rows}) {{ y[i] ~ dbern(ilogit(inprod(x[i, ], b[]))) }}"""
    return code, {"x": x, "y": rng.binomial(1, expit(0.3 * x.sum(axis=1)))}


def binomial_groups(groups: int, trials: int = 1) -> Problem:
    rng = np.random.default_rng(1)
    code = f"""{_SPREAD}; for (j in 1:{groups}) {{
      u[j] ~ dnorm(mu, pow(sigma, -2)); for (i in 1:5) {{ y[i, j] ~ dbin(ilogit(u[j]), {trials}) }} }}"""
    return code, {"y": rng.binomial(trials, expit(rng.normal(size=groups)), (5, groups))}


def _heavy_tailed_effects(child: str, y: Any) -> Problem:
    """Effects that only Hamiltonian Monte Carlo can move together. Their scale is 1/2 in the data."""
    code = f"""{_SPREAD}; for (j in 1:40) {{
      u[j] ~ dt(mu, pow(sigma, -2), 30); for (i in 1:{len(y)}) {{ y[i, j] ~ {child} }} }}"""
    return code, {"y": y}


def measured_groups(measurements: int) -> Problem:
    rng = np.random.default_rng(1)
    return _heavy_tailed_effects("dnorm(u[j], 1)", rng.normal(rng.normal(0, 0.5, 40), 1, (measurements, 40)))


def counted_groups(count: int) -> Problem:
    rng = np.random.default_rng(1)
    return _heavy_tailed_effects("dpois(exp(u[j]))", rng.poisson(count * rng.lognormal(0, 0.5, (1, 40))))


def hidden_chain(states: int) -> Problem:
    code = """s[1] ~ dcat(moves[1, ]); for (t in 2:30) { s[t] ~ dcat(moves[s[t - 1], ]) }
      for (t in 1:30) { y[t] ~ dnorm(s[t], 0.1) }"""
    return code, {"moves": np.eye(states) + 0.1 / states, "y": np.random.default_rng(1).normal(states / 2, 3, 30)}


def spikes_and_slabs(count: int) -> Problem:
    code = f"""for (j in 1:{count}) {{
      z[j] ~ dbern(0.5); b[j] ~ dnorm(0, ifelse(z[j], 0.1, 100)); y[j] ~ dnorm(b[j], 1) }}"""
    return code, {"y": np.random.default_rng(1).normal(size=count)}


def crossed(levels: int, small: int = 1) -> Problem:
    """Two crossed factors, with ten rows for each level, and a third with `small` levels."""
    rng, rows = np.random.default_rng(1), 10 * levels
    code = f"""for (k in 1:3) {{ tau[k] ~ dgamma(1, 1) }}; for (k in 1:{small}) {{ c[k] ~ dnorm(0, 0.1) }}
      for (j in 1:{levels}) {{ a[j] ~ dnorm(0, tau[1]); b[j] ~ dnorm(0, tau[2]) }}
      for (i in 1:{rows}) {{ y[i] ~ dnorm(a[f[i]] + b[g[i]] + c[h[i]], tau[3]) }}"""
    (f, g), h = rng.integers(levels, size=(2, rows)), rng.integers(small, size=rows)
    y = rng.normal(rng.normal(size=levels)[f] + rng.normal(size=levels)[g])
    return code, {"f": f + 1, "g": g + 1, "h": h + 1, "y": y}


# A threshold, a model by its size, and the sizes.
TRIALS: list[tuple[str, Callable[[int], Problem], Sequence[int]]] = [
    ("FEW", logistic, [6, 12, 24]),
    ("MANY", binomial_groups, [30, 100, 300]),
    ("MOST_TRIALS", lambda trials: binomial_groups(120, trials), [1, 4, 16]),
    ("AMPLE_OBSERVATIONS", lambda each: logistic(3, 3 * each), [10, 30, 100]),
    ("INFORMATIVE_MEASUREMENTS", measured_groups, [1, 4, 16]),
    ("INFORMATIVE_MEASUREMENTS", counted_groups, [4, 16, 64]),
    ("MOST_STATES", hidden_chain, [5, 20, 40]),
    ("MOST_INDICATORS", spikes_and_slabs, [25, 100]),
    ("FLOPS_A_ROW", crossed, [100, 200]),
    ("SMALL_BLOCK", lambda small: crossed(400, small), [15, 60]),
]


def cost(problem: Problem, name: str, value: int) -> float:
    """The cost of the first choice, with this threshold at this value."""
    with ExitStack() as patches:
        for module in list(sys.modules.values()):
            if module.__name__.startswith("fullcond.plan.") and hasattr(module, name):
                patches.enter_context(patch.object(module, name, value))
        model = fc.Model.from_bugs(f"model {{ {problem[0]} }}", problem[1])
        fit = model.sample(1000, warmup=500, chains=1, plan=replace(model.plan(), alternatives=()), seed=1, cores=1)
    return fit.posterior.stop.work / fit.summary()["ess_bulk"].min() / 1000


if __name__ == "__main__":
    for name, problem, sizes in TRIALS:
        if len(sys.argv) == 1 or name in sys.argv:
            print(f"{name} = {getattr(thresholds, name)}")
            for size in sizes:
                low, high = (cost(problem(size), name, value) for value in (0, _OUT_OF_REACH))
                print(f"  size {size}: {low:.3g} at 0, {high:.3g} out of reach", flush=True)
