"""Each observation's deviance, and the penalties that JAGS adds to it, as `dic.samples` reports them.

Plummer's pD is the mean Kullback-Leibler divergence between the distributions that two independent draws from the
posterior give an observation. Here a replicate is drawn given one chain, and its log density there is compared with
that given the next chain. popt is twice that mean when each draw is weighted by 1 / likelihood, which leaves the
observation out. See Plummer (2008), "Penalized loss functions for Bayesian model comparison".
"""

from __future__ import annotations

import numpy as np

from fullcond.dataflow.vector import Input, Vector
from fullcond.errors import FullcondError
from fullcond.graph.dice import ModelDice
from fullcond.graph.lowering import Lowering
from fullcond.indexing import Floats
from fullcond.likelihood.term import Term
from fullcond.results.pointwise.quadrature import log_sum_exp
from fullcond.run.draws import Draws


def log_likelihoods(draws: Draws) -> Floats:
    """Each observation's log likelihood given its parents, as (chain, draw, observation)."""
    draws.observations.require_some()
    terms = [term.log_likelihood(draws.graph.lowering, np.arange(len(term))) for term in draws.observations.terms]
    return draws.evaluate(_in_order(draws, terms), remedy="Keep fewer draws.")


def penalties(draws: Draws, kind: str, seed: int) -> Floats:
    """Each observation's "pD" or "popt". It is NaN for one that cannot be replicated, such as a censored value."""
    if len(draws.values) < 2:
        raise FullcondError("This penalty compares chains, so it needs two or more.")
    divergences = _divergences(draws, seed)
    if kind == "pD":
        return np.asarray(divergences.mean(axis=(0, 1)))
    own = log_likelihoods(draws)
    log_weights = -(own + np.roll(own, 1, axis=0)).reshape(-1, own.shape[2])
    weights = np.exp(log_weights - log_sum_exp(log_weights))
    return np.asarray(2 * np.sum(weights * divergences.reshape(weights.shape), axis=0))


def _divergences(draws: Draws, seed: int) -> Floats:
    """An unbiased estimate of each divergence, as (chain, draw, observation)."""
    graph = draws.graph
    twins = {
        factor: Input(f"other {factor.node_name(0)}", node.size, node.bounds, node.discrete)
        for factor, node in graph.inputs.items()
    }
    other = graph.lowering.given({factor: twin.output for factor, twin in twins.items()})
    ratios = [_log_ratio(term, graph.lowering, other) for term in draws.observations.terms]
    compiled = draws.compiled(_in_order(draws, ratios), list(twins.values()))
    columns = np.concatenate([draws.selection.columns(f.variable, f.elements.ravel()) for f in twins])
    seeds = np.random.default_rng(seed).integers(2**63, size=len(draws.values)).tolist()
    return np.array([compiled(own, seeds[k], draws.values[k - 1][:, columns]) for k, own in enumerate(draws.values)])


def _log_ratio(term: Term, own: Lowering, other: Lowering) -> Vector:
    """log p(replicate | own) - log p(replicate | other), for a replicate that is drawn given `own`."""
    nodes, distribution = term.nodes, term.nodes.distribution
    if type(term) is not Term or not distribution.can_draw:
        return Vector.constant(np.nan, len(term))
    dice = ModelDice(own, nodes.rows, f"penalty {nodes.node_name(0)}")
    drawn = own.flat(distribution.draw(dice), dice.rows)
    replicate = dice.attach("replicate", drawn.vector, tuple(drawn.extents[0].tolist()))
    log_density = distribution.guarded_log_density(replicate)
    return own.scalar(log_density, dice.rows) - other.scalar(log_density, dice.rows)


def _in_order(draws: Draws, vectors: list[Vector]) -> Vector:
    """A vector for each term, joined in the order of the observations' numbers."""
    return Vector.joined(vectors).take(np.argsort(np.concatenate(list(draws.observations.numbers.values()))))
