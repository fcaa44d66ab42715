"""A constant that is too small in the zeros or ones trick.

With `zeros[i] ~ dpois(C - loglik[i])` or `ones[i] ~ dbern(L[i] / C)`, the density is zero wherever a likelihood is so
high that the rate is negative or the probability is above 1. The chains agree on what is left, and need not even come
near the cut. So the model is sampled briefly with `dloglik`, which has no such limit, to see how much lies beyond.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution, LogLikelihood, Poisson
from fullcond.errors import InitError
from fullcond.expr.formula import Quantity, call
from fullcond.extension import HAS_RUST
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.likelihood.tricks import trick_of
from fullcond.plan.auto import automatic
from fullcond.plan.derivations import Derivations, textbook
from fullcond.plan.plan import Plan
from fullcond.results.findings import Finding
from fullcond.run.draws import Draws, Selection
from fullcond.run.driver import Driver
from fullcond.run.engines import DEFAULT_ENGINE, ENGINES, fastest_machine
from fullcond.run.initial_values import Starter
from fullcond.run.sampler import sampler_for

_WARMUP, _DRAWS = 250, 250  # of each chain
_CONTINUED, _FRESH = 2, 4  # chains: from where the fit's stopped, and from new starting values
_NOTICEABLE = 0.01  # a share of the posterior
_AMPLE = 500  # a rate at which the log likelihood would have to rise by as much to reach the cut
_HIGHEST = 1e100  # a height, beyond which the advice would overflow


def cut_off(graph: Graph, states: Floats) -> Iterator[Finding]:
    """A finding if a trick's constant cuts off part of the posterior. `states` are where the fit's chains stopped."""
    if not (tricks := [f for f in graph.with_role(Role.OBSERVED) if _may_cut(graph, f, states)]):
        return
    places = {factor.place for factor in tricks}

    def without_cut(factor: Factor) -> Distribution:
        is_trick = factor.role is Role.OBSERVED and factor.place in places
        return _as_log_likelihood(factor) if is_trick else factor.distribution

    uncut = _explored(graph.with_distributions(without_cut), graph, states)
    heights = np.array([_highest(uncut, factor) for factor in tricks])  # by statement and draw
    if (share := (heights > 1).any(axis=0).mean()) > _NOTICEABLE:
        worst = int((heights > 1).sum(axis=1).argmax())
        yield _finding(tricks[worst], share, min(np.nanmax(heights), _HIGHEST))


def _highest(draws: Draws, factor: Factor) -> Floats:
    """At each draw, the greatest height among a statement's rows."""
    return np.concatenate(list(draws.chunks(_height(draws.graph, factor), digest=lambda rows: rows.max(axis=1))))


def _finding(factor: Factor, share: float, height: float) -> Finding:
    if isinstance(factor.distribution, Poisson):
        fault, remedy = "the rate would be negative", f"Add {_rounded_up(height + 9):g} to the constant"
    else:
        fault, remedy = "the probability would be invalid", f"Multiply the constant by {_rounded_up(height):g}"
    lost = "nearly all" if share > 0.95 else f"about {share:.0%}"
    return Finding(
        "cut off",
        [factor.variable.name],
        f"The constant in `{factor.variable.name} ~ {factor.distribution}` (line {factor.place.line}) is too small, "
        f"and cuts off {lost} of the posterior: where the likelihood is highest, {fault}. More draws will not help. "
        f"{remedy}, or give the log likelihood to `dloglik`, which needs no constant.",
    )


def _rounded_up(number: float) -> float:
    """Round up to a power of ten, with room for the tail that a short run has not seen."""
    return float(10 ** np.ceil(np.log10(10 * number)))


def _may_cut(graph: Graph, factor: Factor, states: Floats) -> bool:
    """Whether the factor is a trick whose constant is not plainly large enough."""
    trick = trick_of(graph, factor)
    if trick is None or trick.kind == "dloglik" or (height := _height(graph, factor)).range[1] <= 1:
        return False
    machine = fastest_machine(function(list(graph.inputs.values()), height))
    return bool(machine.evaluate(states).max() > -_AMPLE)


def _height(graph: Graph, factor: Factor) -> Vector:
    """For each row, a number that rises with the likelihood, and is 1 where the parameter leaves its domain."""
    return graph.lowering.scalar(_height_formula(factor), factor.rows)


def _height_formula(factor: Factor) -> Quantity:
    (_, parameter, _), *_ = factor.distribution.parameters
    is_zero = factor.variable.values[factor.elements.flat[0]] == 0
    return 1 - parameter if is_zero else parameter


def _as_log_likelihood(factor: Factor) -> LogLikelihood:
    """A trick's density, continued beyond the cut."""
    if isinstance(factor.distribution, Poisson):
        return LogLikelihood(-factor.distribution.rate)
    return LogLikelihood(call("log", _height_formula(factor)))


def _explored(uncut: Graph, graph: Graph, states: Floats) -> Draws:
    """Draws from the uncut model, as one chain, held as if they were of the model as written."""
    starts = states[:_CONTINUED]
    with suppress(InitError):  # a model may need the user's starting values
        fresh = Starter(uncut, fastest_machine).states(np.full((_FRESH, Layout(uncut).size), np.nan), seed=0)
        starts = np.vstack([starts, fresh])
    selection, driver = Selection(uncut), Driver()
    derivations = Derivations(uncut)
    plan = automatic(derivations) if HAS_RUST else Plan(derivations, "textbook", textbook(derivations))
    run = sampler_for(plan, DEFAULT_ENGINE).begin(selection, starts, 0, _WARMUP, driver)
    draws = Draws(uncut, selection, driver.advance(run, _DRAWS), ENGINES[DEFAULT_ENGINE])
    # A new chain may be stuck far out, where there is no posterior to speak of.
    densities = draws.evaluate(uncut.log_density(uncut.posterior_factors))[..., 0]
    is_plausible = np.median(densities, axis=1) >= densities[: min(_CONTINUED, len(states))].min()
    values = draws.values[is_plausible].reshape(1, -1, selection.width)
    return Draws(graph, Selection(graph), values, draws.engine)
