"""The metric: the least bulk or tail ESS of any watched scalar, by ArviZ, per CPU second of warm-up and sampling."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # ArviZ 0.23 announces its successor
    import arviz as az

Draws = dict[str, np.ndarray]  # of shape (chain, draw), under BUGS names such as "B[1,2]"


@dataclass(frozen=True)
class Score:
    ess: float
    seconds: float
    rhat: float
    diverged: float  # the share of draws, where a peer reports it
    means: dict[str, tuple[float, float]]  # each with its Monte Carlo standard error

    @property
    def speed(self) -> float:
        return self.ess / self.seconds

    def distance(self, means: dict[str, tuple[float, float]]) -> float:
        """The most standard errors by which a mean here differs from one of those."""
        pairs = [(self.means[name], means[name]) for name in self.means.keys() & means.keys()]
        return max(abs(ours[0] - theirs[0]) / np.hypot(ours[1], theirs[1]) for ours, theirs in pairs)


def score(draws: Draws, seconds: float, diverged: float = 0.0) -> Score:
    """A constant or non-finite scalar is an error, since leaving it out would reward a stuck sampler."""
    if stuck := [name for name, x in draws.items() if not 0 < np.ptp(x) < np.inf]:
        raise RuntimeError(f"{stuck[0]} is constant or not finite")
    ess = [[az.ess(x, method="bulk"), az.ess(x, method="tail", prob=(0.05, 0.95))] for x in draws.values()]
    with np.errstate(invalid="ignore"):  # a two-valued scalar has no folded R-hat
        rhat = np.nanmax([az.rhat(x) for x in draws.values()])
    means = {name: (float(x.mean()), float(x.std() / np.sqrt(az.ess(x, method="mean")))) for name, x in draws.items()}
    return Score(float(np.nanmin(ess)), seconds, float(rhat), diverged, means)


def scalars(node: str, values: np.ndarray) -> Draws:
    """Split an array of shape (chain, draw, ...) into named scalars."""
    return {element(node, [i + 1 for i in at]): values[(..., *at)] for at in np.ndindex(values.shape[2:])}


def element(node: str, index: list[int] | list[str]) -> str:
    """Spell a scalar as BUGS does. Stan and PyMC programs write sigma_y for sigma.y."""
    return node.replace("_", ".") + (f"[{','.join(map(str, index))}]" if index else "")


def is_watched(name: str, watch: tuple[str, ...]) -> bool:
    return name in watch or name.partition("[")[0] in watch
