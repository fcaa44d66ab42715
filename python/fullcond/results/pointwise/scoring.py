"""`fit.log_likelihood`: of the fitted rows, or of rows that the fit has not seen."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from fullcond.dataflow.structured import rewired
from fullcond.dataflow.vector import Copy, Node, Vector
from fullcond.errors import FullcondError
from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.likelihood.observations import Observations
from fullcond.likelihood.tricks import Trick
from fullcond.results.new_data import Scenario, on_new_data
from fullcond.results.parts import block_width
from fullcond.results.pointwise.likelihood import Likelihood
from fullcond.results.posterior import Posterior
from fullcond.results.predictive.forecast import Forecast
from fullcond.run.draws import Draws, Selection


def log_likelihood_of(posterior: Posterior, data: object = None) -> Floats:
    """The log likelihoods as (chain, draw, observation), with a warning if they would mislead leave-one-out."""
    spec, draws, seed = posterior.spec, posterior.draws, posterior.seed_for(None, "held out")
    if data is None:
        likelihood, refusals = Likelihood(draws, draws.observations), []
    else:
        scenario = on_new_data(spec, data, observed=True)
        forecast = Forecast.on(draws.graph, scenario)
        likelihood, refusals = _held_out(draws, scenario, forecast, seed), list(forecast.refusals.values())
    values = likelihood.whole(block_width(draws))
    if refusals and np.isnan(values).any():
        raise FullcondError(refusals[0])
    for fault in likelihood.faults():
        warnings.warn(fault, stacklevel=3)
    return values


def _held_out(draws: Draws, scenario: Scenario, forecast: Forecast, seed: int) -> Likelihood:
    """The likelihood of the observations in new data.

    Nodes that the fit knows keep their draws. A new node that belongs to one new row is integrated out, as it would
    be for a fitted row, and one that several share, such as a new group's effect, is drawn from its population.
    """
    graph, selection = scenario.graph, Selection(scenario.graph)
    values = Vector.joined([forecast.lowering.elements(*kept) for kept in selection.elements.items()])
    undrawn: dict[Node, Node] = {node: Copy(Vector.constant(np.nan, node.size)) for node in forecast.refusals}
    moved = replace(draws, graph=graph, selection=selection, values=draws.evaluate(rewired(values, undrawn), seed))
    settled = {
        factor: np.asarray((scenario.fitted[factor] >= 0).reshape(factor.rows.size, -1).all(axis=1))
        for factor in graph.with_role(Role.LATENT)
    }
    # A few new rows may all be 0, and look like a trick.
    tricks = {term.nodes.variable.name for term in draws.observations.terms if isinstance(term, Trick)}
    return Likelihood(moved, Observations(graph, ordinary=graph.variables.keys() - tricks), settled)
