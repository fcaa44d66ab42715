"""How much the posterior owes to the prior and to the likelihood, by power-scaling.

Raising one of them to a power alpha reweights each draw by its density to the power alpha - 1. A quantity's sensitivity
is the distance that its distribution moves, for each doubling of alpha near 1 (Kallioinen, Paananen, Buerkner and
Vehtari 2023, "Detecting and diagnosing prior and likelihood sensitivity with power-scaling").
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fullcond.arguments import Names, name_list, one_of
from fullcond.errors import FullcondError
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Floats
from fullcond.results.io.arviz_bridge import pareto_smoothed
from fullcond.results.parts import Part, names_of
from fullcond.results.plates import top_level
from fullcond.results.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd

LARGEST_K = 0.7
_STEP, _THRESHOLD = 1.01, 0.05  # as in priorsense
_FEWEST_DRAWS = 100
_DIAGNOSES = {  # by whether the prior matters, and whether the likelihood does
    (True, True): "prior and data may conflict",
    (True, False): "the prior decides: the data say little",
    (False, True): "the prior matters little: the data decide",
    (False, False): "the prior matters little",
}


def top_level_priors(posterior: Posterior, names: Names = None) -> list[Factor]:
    """The priors of these nodes; by default, all but those of effects, labels and missing data."""
    graph = posterior.spec.graph
    latent = graph.with_role(Role.LATENT)
    if names is None:
        chosen = {variable.name for variable in top_level(graph, posterior.spec.regression)}
    else:
        known = dict.fromkeys(factor.variable.name for factor in latent)
        chosen = {one_of("priors", name, known) for name in name_list("priors", names)}
    priors = [factor for factor in latent if factor.variable.name in chosen]
    # A trick, or Stan's `target +=`, may be part of a prior.
    sources = {share.factor for term in posterior.draws.observations.terms for share in term.sources}
    others = (factor for factor in graph.with_role(Role.OBSERVED, Role.IMPLIED) if factor not in sources)
    inputs = {graph.inputs[factor] for factor in priors}
    return priors + [factor for factor in others if graph.log_density([factor]).inputs <= inputs]


def log_densities(posterior: Posterior, priors: Names) -> dict[str, Floats]:
    """The log prior and the log likelihood at each draw."""
    draws = posterior.draws
    draws.observations.require_some()
    if posterior.chains * posterior.length < _FEWEST_DRAWS:
        raise FullcondError(f"Power-scaling needs at least {_FEWEST_DRAWS} draws in all.")
    prior = draws.evaluate(draws.graph.log_density(top_level_priors(posterior, priors)))
    found = {"prior": prior.ravel(), "likelihood": -draws.deviance.ravel() / 2}
    if lost := [name for name, logs in found.items() if not np.isfinite(logs).all()]:
        raise FullcondError(f"The log {lost[0]} is not finite at some draws, so it cannot be scaled.")
    return found


def scaled_weights(logs: Floats, alpha: float) -> tuple[Floats, float]:
    """Pareto-smoothed weights that raise a density to a power, and their Pareto k."""
    if np.ptp(ratios := (alpha - 1) * logs) < 1e-3 or len(np.unique(logs)) < _FEWEST_DRAWS:  # there is no tail to fit
        weights = np.exp(ratios - ratios.max())
        return weights / weights.sum(), 0.0
    smoothed, k = pareto_smoothed(ratios)
    return np.exp(smoothed), float(k)


def shown(posterior: Posterior, names: Names) -> list[Part]:
    """What these names ask for; by default, the top-level parameters."""
    parts = posterior.parts(names)
    if names is not None or posterior.spec.regression:
        return parts
    top = top_level(posterior.spec.graph)
    return [part for part in parts if part.variable in top] or parts


def sensitivity(posterior: Posterior, names: Names, priors: Names) -> pd.DataFrame:
    import pandas as pd

    parts, densities = shown(posterior, names), log_densities(posterior, priors)
    table = pd.DataFrame(index=names_of(parts))
    doubt = "" if posterior.converged else "unreliable: the fit has not converged"
    for component, logs in densities.items():
        (lower, k_lower), (upper, k_upper) = scaled_weights(logs, 1 / _STEP), scaled_weights(logs, _STEP)
        columns = (x for part in parts for block in part.blocks() for x in block.values.reshape(len(logs), -1).T)
        table[component] = [(_distance(x, lower) + _distance(x, upper)) / (2 * np.log2(_STEP)) for x in columns]
        if (k := max(k_lower, k_upper)) > LARGEST_K:
            doubt = doubt or f"unreliable: Pareto k is {k:.2f} for the {component}"
    table["diagnosis"] = doubt or _diagnoses(posterior, table)
    return table


def _diagnoses(posterior: Posterior, table: pd.DataFrame) -> list[str]:
    graph, words = posterior.spec.graph, _DIAGNOSES
    top = top_level(graph, posterior.spec.regression)
    # Effects that the data pin down stay where they are when the likelihood is scaled, and so does what is above them.
    if any(f.variable not in top and not f.variable.from_data for f in graph.with_role(Role.LATENT)):
        words = words | {(True, False): "the prior matters"}
    # No power moves a bound.
    piled = {name for finding in posterior.findings if finding.kind == "prior bound" for name in finding.nodes}
    return [
        "the prior's bound matters" if name in piled else words[prior >= _THRESHOLD, likelihood >= _THRESHOLD]
        for name, prior, likelihood in table.itertuples()
    ]


def _distance(x: Floats, weights: Floats) -> float:
    """The cumulative Jensen-Shannon distance between the draws and the reweighted draws, from 0 to 1.

    With P and Q for their distribution functions and M = (P + Q) / 2, its square is the integral of
    P log2(P / M) + Q log2(Q / M), over that of P + Q. The larger of those for x and for -x is taken.
    """
    from scipy.special import rel_entr

    order = np.argsort(x)
    widths, below = np.diff(x[order]), np.array([np.arange(1, len(x)) / len(x), np.cumsum(weights[order])[:-1]])
    if not widths.any():
        return 0.0
    sides = (below, np.maximum(1 - below, 0))
    squares = [rel_entr(side, side.mean(axis=0)).sum(axis=0) @ widths / (side.sum(axis=0) @ widths) for side in sides]
    return float(np.sqrt(np.maximum(np.max(squares), 0) / np.log(2)))
