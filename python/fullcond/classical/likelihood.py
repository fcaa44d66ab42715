"""Maximum likelihood for a BUGS model.

The parameters are the continuous nodes with no unknown parents, other than non-centred effects, and their priors are
left out. The likelihood is the integral of the rest over the other unknown nodes, which is done exactly, by the same
integrals that the sampler uses.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from fullcond.classical.estimates import Estimates
from fullcond.classical.non_centred import non_centred_effects
from fullcond.classical.optimise import NOT_CONVERGED, minimised, polished, slopes
from fullcond.compiler.instructions import function
from fullcond.conditionals.gaussian_block import NormalView
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.dataflow.gradient import NoGradientError, gradient
from fullcond.dataflow.jacobian import NonlinearError
from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError, ModelError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role, Variable
from fullcond.indexing import Flags, Floats
from fullcond.plan.blocks import block_of, linear_normals
from fullcond.plan.derivations import Derivations
from fullcond.plan.ffbs import HiddenMarkovChains
from fullcond.plan.integrals import GaussianIntegral, Integral, PlateIntegral
from fullcond.plan.joint import Proposal
from fullcond.plan.step import Nodes
from fullcond.plan.transforms import Unconstrained
from fullcond.run.engines import fastest_machine
from fullcond.run.initial_values import Starter

_STARTS, _MOST_PARAMETERS, _MOST_FLOPS = 4, 500, 2e10
_LEAST_RISE = 0.01  # of the deviance at one standard error, where a parabola rises by 1


def maximise(derivations: Derivations) -> Estimates:
    """Maximise the likelihood from several starts, and take standard errors from its curvature."""
    graph = derivations.graph
    state = list(graph.inputs.values())
    starts = Starter(graph, fastest_machine).states(np.full((_STARTS, sum(n.size for n in state)), np.nan), seed=0)
    parameters = _parameters(graph, starts[0])
    hidden = _integrals(derivations, parameters)
    proposal = Proposal(derivations, "mle", [Unconstrained(Nodes.whole(factor)) for factor in parameters])
    deviance, tangent = _deviance(graph, proposal, parameters, hidden)

    def compiled(vector: Vector) -> Callable[[Floats], Floats]:
        machine = fastest_machine(function([proposal.position, *state], vector))
        return lambda position: machine.evaluate(np.concatenate([position, starts[0]])[None])[0]

    def value(position: Floats) -> float:
        return float(evaluate(position)[0])

    evaluate, natural = compiled(deviance), compiled(proposal.stored)
    slope: Callable[[Floats], Floats]
    try:
        slope = compiled(gradient(tangent, proposal.position))
    except NoGradientError:
        slope = partial(slopes, value, step=1e-6)
    is_bounded = np.concatenate(
        [np.full(part.size, np.isfinite(graph.inputs[part.nodes.factor].bounds).any()) for part in proposal.parts]
    )
    with np.errstate(all="ignore"):
        positions = fastest_machine(function(state, proposal.start)).evaluate(starts)
        runs = [minimised(lambda position: (value(position), slope(position)), start) for start in positions]
        best, _ = min(runs, key=lambda run: np.nan_to_num(value(run[0]), nan=np.inf) - 1e-6 * run[1])
        best, hessian, converged = polished(value, slope, best, is_bounded)
        jacobian = slopes(natural, best, 1e-5 * np.maximum(1, np.abs(best) * ~is_bounded))
    if not np.isfinite(value(best)):
        raise FullcondError("The likelihood has no maximum that can be computed: it may grow without limit.")

    names = [factor.variable.element_name(int(element)) for factor in parameters for element in factor.elements.ravel()]
    covariance, loose = _covariance(hessian / 2, jacobian, is_bounded, lambda shift: value(best + shift) - value(best))
    notes = [*graph.data.notes, *([] if converged else [NOT_CONVERGED])]
    if loose.any():
        notes.append(
            f"There is no standard error for {', '.join(f'`{name}`' for name in np.array(names)[loose][:10])}: the "
            "maximum is at infinity or at the edge of what the prior allows, or the data cannot tell them apart."
        )
    integrated = ", ".join(dict.fromkeys(member.variable.name for integral in hidden for member in integral.members))
    return Estimates(
        f"maximum likelihood, with {integrated} integrated out" if hidden else "maximum likelihood",
        pd.Series(natural(best), names),
        pd.DataFrame(covariance, names, names),
        parameter_count=len(best),
        minus_2_log_likelihood=value(best),
        is_regression=False,
        singular=bool(loose.any()),
        notes=tuple(notes),
    )


def _parameters(graph: Graph, state: Floats) -> list[Factor]:
    """The nodes to maximise over. `state` is any valid state."""
    design = graph.data.design
    # The default priors of a formula's coefficients involve one another, which makes none of them a random effect.
    coefficients = {term.node for term in design.fixed} if design else set()

    def is_at_top(factor: Factor) -> bool:
        if factor.variable.name in coefficients:
            read = {symbol.name for expr in factor.formulas for symbol in expr.symbols if isinstance(symbol, Variable)}
            if read <= coefficients | graph.data.arrays.keys():
                return True
        return not any(graph.lowering.flat(expr, factor.rows).vector.blocks for expr in factor.formulas)

    top = [
        factor
        for factor in graph.with_role(Role.LATENT)
        if not factor.distribution.support.whole
        and is_at_top(factor)
        and not any(other.has_gaps for other in graph.factors if other.variable is factor.variable)
    ]
    with np.errstate(all="ignore"):
        effects = non_centred_effects(graph, top, state)
    found = [factor for factor in top if factor not in effects]
    if not 0 < (count := sum(factor.elements.size for factor in found)) <= _MOST_PARAMETERS:
        raise FullcondError(
            f"A likelihood fit needs from 1 to {_MOST_PARAMETERS} parameters, and this model has {count}. They are the "
            "continuous nodes that have data below them and no unknown parents."
        )
    return found


def _integrals(derivations: Derivations, parameters: list[Factor]) -> list[Integral]:
    """The exact integrals over all the other unknown nodes: Markov chains, a Gaussian block, then single plates."""
    graph = derivations.graph
    found = list[Integral](HiddenMarkovChains.find(derivations))
    latent = [factor for factor in graph.with_role(Role.LATENT) if factor not in parameters]
    linear = linear_normals(derivations, lambda factor: None if factor in parameters else NormalView.of(factor))
    if members := {factor: linear[factor] for factor in latent if factor in linear}:
        with suppress(TooLargeError, NonlinearError):
            found.append(GaussianIntegral(block_of(graph, members, _MOST_FLOPS)))
    for factor in latent:
        if not any(factor in integral.members for integral in found):
            found += filter(None, [PlateIntegral.of(derivations.conditionals(factor), derivations.blanket(factor))])
    for factor in latent:
        own = [integral for integral in found if factor in integral.members]
        if not own or any(set(other.factors) & set(own[0].factors) for other in found if other is not own[0]):
            raise ModelError(
                f"The likelihood is an integral over `{factor.variable.name}`, which has no closed form here. For a "
                "generalised linear mixed model, `Model.from_formula(...).mle()` uses Laplace's approximation.",
                factor.place,
            )
    return found


def _deviance(
    graph: Graph, proposal: Proposal, parameters: list[Factor], hidden: list[Integral]
) -> tuple[Vector, Vector]:
    """-2 log likelihood, and a function with the same gradient that is cheaper to differentiate."""
    marginals = [integral.at(graph, proposal.lowering, f"mle {k}") for k, integral in enumerate(hidden)]
    done = {*parameters, *(factor for integral in hidden for factor in integral.factors)}
    rest = graph.log_density(
        [f for f in graph.factors if f not in done and f.role is not Role.PREDICTIVE], proposal.lowering
    )
    # A Gaussian block's conditional density is known only up to this constant.
    rest += sum(integral.size for integral in hidden if isinstance(integral, GaussianIntegral)) * np.log(2 * np.pi) / 2
    return (
        sum((marginal.log_density for marginal in marginals), rest).scaled(-2),
        sum((marginal.tangent or marginal.log_density for marginal in marginals), rest).scaled(-2),
    )


def _covariance(
    information: Floats, jacobian: Floats, is_bounded: Flags, rise: Callable[[Floats], float]
) -> tuple[Floats, Flags]:
    """The estimates' covariance by the delta method, and which of them lie along a flat direction of the likelihood."""
    # At the edge of its range, a node's coordinate has run off to where the likelihood no longer bends.
    is_free = np.isfinite(np.diag(information)) & (np.diag(information) > np.where(is_bounded, 1e-3, 0))
    scales = np.sqrt(np.diag(information)[is_free])
    values, vectors = np.linalg.eigh(information[np.ix_(is_free, is_free)] / np.outer(scales, scales))
    directions, is_firm = (vectors / scales[:, None]).T @ np.eye(len(is_free))[is_free], values > 1e-7
    for k in np.flatnonzero(is_firm):  # far along a ridge the curvature is only rounding, so try a standard error
        shift = directions[k] / np.sqrt(values[k])
        is_firm[k] = not (rise(shift) < _LEAST_RISE or rise(-shift) < _LEAST_RISE)
    moves = directions @ jacobian
    loose = (np.abs(moves[~is_firm]) > 1e-3 * np.abs(moves).max(axis=0, initial=0)).any(axis=0)
    loose |= (jacobian[~is_free] != 0).any(axis=0) | ~(jacobian != 0).any(axis=0) & (~is_free).any()
    root = np.where(loose, np.nan, moves[is_firm] / np.sqrt(values[is_firm, None]))
    return np.where(loose | loose[:, None], np.nan, root.T @ root), loose
