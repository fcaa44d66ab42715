"""How well a model would predict new data: DIC, WAIC and cross-validation. On the deviance scale, less is better.

See Gelman, Hwang and Vehtari (2014), "Understanding predictive information criteria for Bayesian models".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from fullcond.data import Data
from fullcond.errors import FullcondError
from fullcond.indexing import Flags, Floats, Integers
from fullcond.results.comparing.same_rows import Observed
from fullcond.results.diagnostics import diagnose
from fullcond.results.findings import named
from fullcond.results.io.arviz_bridge import import_arviz, pareto_smoothed
from fullcond.results.parts import block_width
from fullcond.results.pointwise.caveats import only_one, ruling_out, spelled_out
from fullcond.results.pointwise.likelihood import Likelihood
from fullcond.results.pointwise.quadrature import log_sum_exp
from fullcond.run.draws import Draws

_Result = TypeVar("_Result", bound="Pointwise")
DIC_RULES = {
    "r2jags": "pD = var(deviance) / 2, which R2jags calls pV",
    "winbugs": "pD = mean deviance - deviance at the means, as in WinBUGS",
}
NOT_CONVERGED = "NOT CONVERGED"
_ROWS = 16_000  # whose sums WAIC gathers at a time
_NEGLIGIBLE = 1e-3  # a range of log likelihoods, such as quadrature leaves in a constant
_JUDGED = 200  # nodes, whose mean efficiency sets the length of the tail that is smoothed
_LARGEST_VARIANCE = 0.4  # of one log likelihood, for WAIC to be trusted (Vehtari, Gelman and Gabry 2017)


@dataclass(frozen=True, repr=False)
class Dic:
    """The deviance information criterion: the mean deviance plus `pd`, the effective number of parameters."""

    mean_deviance: float
    pd: float
    rule: str

    @property
    def dic(self) -> float:
        return self.mean_deviance + self.pd

    def __repr__(self) -> str:
        return f"DIC = {self.dic:.1f} and pD = {self.pd:.1f} ({DIC_RULES[self.rule]})."


@dataclass(frozen=True, eq=False)
class Pointwise:
    """An estimate of the expected log predictive density (elpd) of each observation, and so of them all."""

    pointwise: Floats
    p: float  # the effective number of parameters
    warnings: list[str]
    faults: list[str]  # those of the warnings for which `compare` refuses to rank
    observed: Observed  # by which `compare` tells that two results are for the same data

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return self.error_of(self.pointwise)

    def error_of(self, terms: Floats) -> float:
        """The standard error of a sum with a term for each observation."""
        return float(np.sqrt(np.sum(self._residuals(terms) ** 2 / self.observed.weights)))

    def _residuals(self, terms: Floats) -> Floats:
        weights = self.observed.weights
        return np.asarray(terms - weights * terms.sum() / weights.sum())

    def from_fit(self: _Result, converged: bool) -> _Result:
        """This estimate, with a warning if the fit that it is from has not converged."""
        return self if converged else replace(self, warnings=[*self.warnings, f"{NOT_CONVERGED}: the fit itself."])

    def _text(self, name: str) -> str:
        numbers = f"{name} = {-2 * self.elpd:.1f} (se {2 * self.se:.1f}), with {self.p:.1f} effective parameters"
        return "\n".join([f"{numbers}; elpd = {self.elpd:.1f} (se {self.se:.1f}).", *(f"! {w}" for w in self.warnings)])


@dataclass(frozen=True, eq=False, repr=False)
class Waic(Pointwise):
    """The widely applicable information criterion."""

    @property
    def waic(self) -> float:
        return -2 * self.elpd

    def __repr__(self) -> str:
        return self._text("WAIC")


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Pointwise):
    """Leave-one-out cross-validation. An observation with a large `pareto_k` has an unreliable estimate."""

    pareto_k: Floats = field(kw_only=True)

    @property
    def looic(self) -> float:
        return -2 * self.elpd

    def __repr__(self) -> str:
        return self._text("LOOIC")


@dataclass(frozen=True, eq=False, repr=False)
class Kfold(Loo):
    """K-fold cross-validation, with the fields of `Loo`. Nothing is reweighted, so every `pareto_k` is 0."""

    folds: Integers = field(kw_only=True)  # of each observation, from 1
    units: Integers = field(kw_only=True)  # its row or its group

    def error_of(self, terms: Floats) -> float:
        """The standard error of a sum whose terms are independent between the units, though not within them."""
        residuals = np.bincount(np.unique(self.units, return_inverse=True)[1], self._residuals(terms))
        return super().error_of(terms) if len(residuals) == len(terms) else float(np.sqrt(np.sum(residuals**2)))

    def __repr__(self) -> str:
        return self._text(f"{self.folds.max()}-fold IC")


def _require_draws(draws: Draws) -> None:
    draws.observations.require_some()
    if draws.values.shape[1] < 2:
        raise FullcondError("An information criterion needs more than one draw of each chain.")


def dic(draws: Draws, rule: str) -> Dic:
    """The mean deviance, and the effective number of parameters by one of `DIC_RULES`."""
    _require_draws(draws)
    with np.errstate(all="ignore"):
        mean = float(draws.deviance.mean())
        if rule == "r2jags":  # which takes the variance within each chain
            return Dic(mean, float(draws.deviance.var(axis=1, ddof=1).mean() / 2), rule)
    deviance = draws.observations.deviance()
    inputs = draws.graph.inputs.items()
    if discrete := [factor.variable.name for factor, node in inputs if node.discrete and node in deviance.inputs]:
        raise FullcondError(
            f"WinBUGS's DIC puts each parent of the data at its posterior mean, but `{discrete[0]}` is discrete. "
            "Use the default rule, or WAIC."
        )
    at_means = replace(draws, values=draws.values.mean(axis=(0, 1), keepdims=True))
    return Dic(mean, mean - at_means.evaluate(deviance).item(), rule)


class _Moments(NamedTuple):
    """Running moments of each observation's log likelihood, over some of the draws."""

    draws: int
    mean: Floats
    squares: Floats  # about the mean
    top: Floats
    likelihood: Floats  # summed, in units of exp(top)

    @staticmethod
    def of(logs: Floats) -> _Moments:
        """Those of some log likelihoods, as (draw, observation). It overwrites them, which is faster than copying."""
        draws, top = len(logs), logs.max(axis=0)
        below = np.subtract(logs, top, out=logs)
        mean = below.sum(axis=0) / draws
        squares = np.einsum("ij,ij->j", below, below) - draws * mean**2
        return _Moments(draws, top + mean, squares, top, np.exp(below, out=below).sum(axis=0))

    def joined(self, other: _Moments) -> _Moments:
        """The moments of both sets of draws, by the update of Chan, Golub and LeVeque (1979).

        It subtracts no large sums, so it loses no precision.
        """
        draws, shift, top = self.draws + other.draws, other.mean - self.mean, np.maximum(self.top, other.top)
        return _Moments(
            draws,
            self.mean + shift * (other.draws / draws),
            self.squares + other.squares + shift**2 * (self.draws * other.draws / draws),
            top,
            self.likelihood * np.exp(self.top - top) + other.likelihood * np.exp(other.top - top),
        )


def moments(likelihood: Likelihood, wanted: Integers) -> Floats:
    """For each of these observations, log E[p(y | theta)] and Var[log p(y | theta)], as two rows."""
    found = np.empty((2, len(likelihood.observations)))
    for batch in likelihood.batches(_ROWS, wanted):
        whole = reduce(_Moments.joined, likelihood.chunks(batch, _Moments.of))
        found[:, batch.numbers] = whole.top + np.log(whole.likelihood / whole.draws), whole.squares / whole.draws
    return found[:, wanted]


def waic(draws: Draws, data: Data) -> Waic:
    """WAIC: for each observation, elpd = log E[p(y | theta)] - Var[log p(y | theta)] (Watanabe 2010)."""
    _require_draws(draws)
    likelihood = Likelihood(draws, draws.observations, singly=True)
    fits, penalties = moments(likelihood, np.arange(len(draws.observations)))
    faults = likelihood.faults(~np.isfinite(fits - penalties))
    notes = faults + _caveats(likelihood)
    if (is_doubtful := penalties > _LARGEST_VARIANCE).any():
        notes.append(
            f"WAIC may be too hopeful: the log likelihood has a variance above {_LARGEST_VARIANCE} for "
            f"{_named(likelihood, is_doubtful)}. Try `fit.loo()`."
        )
    weights, observed = likelihood.weights, Observed.of(draws.observations, data)
    return Waic(weights * (fits - penalties), float(weights @ penalties), notes, faults, observed)


def loo(
    draws: Draws,
    data: Data,
    response: str | None = None,
    refit: Callable[[Integers], tuple[Floats, list[str]]] | None = None,
) -> Loo:
    """Leave-one-out by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017), which ArviZ does.

    Where that is unreliable, `refit` gives the exact values for some observations, and its doubts about them.
    """
    _require_draws(draws)
    chosen, wanted = draws.observations.of_response(response)
    import_arviz("`fit.loo()`")
    size = draws.values.shape[0] * draws.values.shape[1]
    if size < 100:
        raise FullcondError(f"Leave-one-out needs at least 100 draws in all, and this fit has {size}.")
    efficiency = float(np.nan_to_num(diagnose(draws.values[..., :_JUDGED]).ess_bulk, nan=size).mean()) / size
    limit = min(1 - 1 / np.log10(size), 0.7)  # of Vehtari, Simpson, Gelman, Yao and Gabry (2024)
    likelihood = Likelihood(draws, draws.observations, singly=True)
    fits, elpds, shapes = np.zeros((3, len(draws.observations)))
    for batch in likelihood.batches(block_width(draws), wanted):
        logs = likelihood.values(batch).reshape(size, -1)
        with np.errstate(invalid="ignore"):
            spread, log_mean = np.ptp(logs, axis=0), log_sum_exp(logs) - np.log(size)
        fits[batch.numbers] = elpds[batch.numbers] = np.where(spread < np.inf, log_mean, np.nan)
        # A likelihood that no unknown bears on has no tail to smooth.
        if (varies := (spread > _NEGLIGIBLE) & (spread < np.inf)).any():
            varying, numbers = logs.T[varies], batch.numbers[varies]
            log_weights, shapes[numbers] = pareto_smoothed(-varying, efficiency)
            elpds[numbers] = log_sum_exp((log_weights + varying).T)
    is_wanted = draws.observations.flags(wanted)
    faults = likelihood.faults(~np.isfinite(elpds), among=is_wanted)
    notes = faults + _caveats(likelihood)
    if (is_high := (shapes > limit) & is_wanted).any() and refit:
        elpds[is_high], doubts = refit(np.flatnonzero(is_high))
        shapes[is_high], notes = 0, notes + doubts
    elif is_high.any():
        notes.append(
            f"Pareto k is above {limit:.2g} for {_named(likelihood, is_high)}: each sways the fit so much that the "
            "estimate without it is unreliable. `fit.loo(refit=True)` fits the model without each of them in turn, "
            "and `fit.kfold()` takes ten fits in all."
        )
    fits, elpds = fits * likelihood.weights, elpds * likelihood.weights
    p = float((fits - elpds)[wanted].sum())
    return Loo(elpds[wanted], p, notes, faults, Observed.of(chosen, data), pareto_k=shapes[wanted])


def _caveats(likelihood: Likelihood) -> list[str]:
    observations = likelihood.observations
    return spelled_out(observations) + only_one(observations) + ruling_out(likelihood.draws, likelihood.conditioned)


def _named(likelihood: Likelihood, chosen: Flags) -> str:
    return named(likelihood.observations.names(np.flatnonzero(chosen)))
