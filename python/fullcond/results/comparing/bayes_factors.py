"""Bayes factors, with their Monte Carlo error and their dependence on the priors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fullcond.distributions import Normal
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.results.comparing.evidence import evidence
from fullcond.results.comparing.sensitivity import top_level_priors
from fullcond.results.findings import named
from fullcond.results.pointwise.quadrature import log_sum_exp
from fullcond.results.posterior import Posterior
from fullcond.results.predictive.prior import is_top

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_EFFECTIVE = 50  # draws, for a mean of densities to be trusted
_WIDEST = 10  # sd of a log prior; one with a spike at zero, whose draws underflow, has hundreds


def bayes_factors(posteriors: Mapping[str, Posterior]) -> pd.DataFrame:
    """A row for each model, the most probable first, with its Bayes factor against that one."""
    import pandas as pd

    rows = {}
    for name, posterior in posteriors.items():
        try:
            found = evidence(posterior)
        except FullcondError as error:
            raise FullcondError(f"`{name}` cannot be ranked. {error}") from None
        rows[name] = (found.log, found.se, *_with_narrower_priors(posterior))
    table = pd.DataFrame.from_dict(rows, "index", columns=["log_evidence", "se", "change", "warning"])
    table = table.sort_values("log_evidence", ascending=False, kind="stable")
    best, change, warning = table.iloc[0], table.pop("change"), table.pop("warning")
    table["log_bf"] = table["log_evidence"] - best["log_evidence"]
    table["log_bf_se"] = np.where(table.index == best.name, 0, np.hypot(table["se"], best["se"]))
    table["bf"] = np.exp(table["log_bf"])
    table["probability"] = table["bf"] / table["bf"].sum()
    table["log_bf_narrower"] = table["log_bf"] + change - best["change"]
    table["warning"] = warning.mask(table["log_bf_narrower"] > 0, "wins under narrower priors")
    return table


def _with_narrower_priors(posterior: Posterior) -> tuple[float, str]:
    """The change in the log evidence if the top-level priors are squared, and a warning about the priors.

    The prior p becomes p^2 / E[p], with the mean taken under the prior. So the evidence is multiplied by the posterior
    mean of p, over its prior mean. A prior such as dgamma(0.001, 0.001), whose square has no integral, is left alone.
    """
    graph, design = posterior.spec.graph, posterior.spec.regression
    priors = [factor for factor in top_level_priors(posterior) if factor.is_unknown]
    from_prior = posterior.prior_draws(None, [factor.variable.name for factor in priors]) if priors else posterior.draws
    before, after, left = [], np.zeros(posterior.chains * posterior.length), []
    for factor in priors:
        each = graph.lowering.scalar(factor.log_density, factor.rows)
        logs = from_prior.evaluate(each).reshape(len(after), -1)
        is_tame = np.isfinite(logs).all() and logs.std(axis=0).max() < _WIDEST and _is_trusted(logs)
        if is_tame and _has_fixed_shape(graph, factor):
            before += list(log_sum_exp(logs) - np.log(len(logs)))
            after += posterior.draws.evaluate(each).sum(axis=-1).ravel()
        else:
            left.append(factor.variable.name)
    change = float(log_sum_exp(after) - np.log(len(after)) - sum(before))
    notes = ["default priors"] if design and design.default_priors else []
    notes += [f"{named(left)} not narrowed"] if left else []
    return change if _is_trusted(after) else np.nan, "; ".join(notes)


def _has_fixed_shape(graph: Graph, factor: Factor) -> bool:
    """Whether other unknowns at most shift a prior, so that the integral of its square is one number."""
    prior = factor.distribution
    if isinstance(prior, Normal):
        return not graph.lowering.scalar(prior.precision, factor.rows).inputs
    return is_top(graph, factor)


def _is_trusted(logs: Floats) -> bool:
    """Whether enough draws, along the first axis, carry each mean of exp(logs)."""
    return bool((2 * log_sum_exp(logs) - log_sum_exp(2 * logs) > np.log(_FEWEST_EFFECTIVE)).all())
