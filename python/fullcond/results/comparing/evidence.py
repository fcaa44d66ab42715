"""The marginal likelihood p(y): the integral of prior times likelihood, with every constant.

It is a product over the model's independent parts. In each, what can be integrated out exactly is, and the integral
over the remaining coordinates is the mean of the search's importance ratios.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.dataflow.elementwise import Random, apply
from fullcond.dataflow.sums import sum_all
from fullcond.distributions.domains import PositiveDefinite
from fullcond.distributions.spatial import IntrinsicCAR, RandomWalk
from fullcond.errors import FullcondError
from fullcond.extension import require_rust
from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.plan.integrals import GaussianIntegral
from fullcond.plan.ordered import Ordered
from fullcond.plan.parts import MOST_COORDINATES, Part, independent_parts
from fullcond.results.findings import named
from fullcond.results.findings.improper import is_flat
from fullcond.results.posterior import Posterior
from fullcond.run.constrained_prior import constraints_of
from fullcond.run.draws import Draws
from fullcond.run.engines import fastest_machine
from fullcond.search.comparison import Comparison
from fullcond.search.density import Density, held_at
from fullcond.search.survey import surveyed
from fullcond.search.weighing import THINLY_COVERED, Weighted, weighed

_STARTS, _POINTS, _ROUNDS = 112, 30_000, 25
_MOST_DRAWS = 8000  # of the chains, that the weights are compared with
_STATES = 200  # over which a Laplace approximation is averaged
_ERRORS = 5  # standard errors, by which those two may differ


@dataclass(frozen=True)
class Evidence:
    """The log of the marginal likelihood, and the standard error of that log, which is 0 if it is exact."""

    log: float
    se: float

    def __str__(self) -> str:
        return f"log marginal likelihood {self.log:.3f} (standard error {self.se:.3f})"


def evidence(posterior: Posterior) -> Evidence:
    require_rust("The marginal likelihood", "`fit.waic()` compares models without it.")
    _refuse_unnormalised_priors(posterior)
    graph, derivations = posterior.spec.graph, posterior.spec.derivations
    found = independent_parts(derivations)
    if len(parts := [part for part in found if part and not part.given]) < len(found):
        raise _refusal(f"at most {MOST_COORDINATES} linked unknowns may be left after exact integration")

    touched = {factor for latent in derivations.latent for factor in derivations.touched_by(latent)}
    exact = graph.log_density([factor for factor in graph.posterior_factors if factor not in touched])
    for integral in (integral for part in parts if not part.moved for integral in part.integrals):
        exact += integral.at(graph, graph.lowering, "evidence").log_density
    log = fastest_machine(function(list(graph.inputs.values()), exact)).evaluate(posterior.checkpoint.states[:1]).item()
    with np.errstate(all="ignore"):
        estimates = [_by_importance_sampling(part, posterior) for part in parts if part.moved]
    log += sum(map(_omitted_constant, parts)) + sum(estimate.log for estimate in estimates)
    if not math.isfinite(log):
        raise _refusal("it is lost to rounding")
    return Evidence(log, math.hypot(*(estimate.se for estimate in estimates)))


def _refusal(reason: str) -> FullcondError:
    return FullcondError(f"The marginal likelihood cannot be given: {reason}. `fit.waic()` may compare the models.")


def _refuse_unnormalised_priors(posterior: Posterior) -> None:
    graph = posterior.spec.graph
    latent = graph.with_role(Role.LATENT)
    if improper := [f for f in latent if is_flat(f) or isinstance(f.distribution, RandomWalk | IntrinsicCAR)]:
        raise _refusal(f"the prior of {named([factor.variable.name for factor in improper])} is improper")
    if constraints := constraints_of(graph):
        name = constraints[0].variable.name
        raise _refusal(f"`{name}` restricts the prior, which then does not integrate to 1")
    if posterior.spec.is_stan:
        raise _refusal("a Stan program leaves out the constants of its densities")


def _omitted_constant(part: Part) -> float:
    """What a part's log density leaves out: a normal block's 2 pi, the other orders of nodes that are sorted, and the
    2 for each row in the Jacobian of a positive definite matrix.
    """
    blocks = sum(integral.size for integral in part.integrals if isinstance(integral, GaussianIntegral))
    orders = sum(math.lgamma(own.size + 1) for own in part.moved if isinstance(own, Ordered))
    rows = sum(f.rows.size * f.event[0] for f in part.factors if type(f.distribution.support) is PositiveDefinite)
    return blocks * math.log(2 * math.pi) / 2 + orders + rows * math.log(2)


def _states(draws: Draws, last: Floats) -> Floats:
    """A state for each draw. Nodes that were not kept have their values in the `last` state."""
    columns = np.concatenate([draws.selection.columns(f.variable, f.elements.ravel()) for f in draws.graph.inputs])
    return np.where(columns < 0, last[: len(columns)], draws.values[..., columns].reshape(-1, len(columns)))


def _with_effects_drawn(part: Part, weighted: Weighted) -> Weighted:
    """The ratios when each point's standardised effects are drawn too, from a standard normal."""
    assert part.held
    u = Random("random_normal", "evidence", len(part.held), []).output
    log_proposal = sum_all(apply("square", u) + math.log(2 * math.pi)).scaled(-0.5)
    ratio = replace(part, held=u).log_density - log_proposal
    logs = fastest_machine(function([part.proposal.position], ratio)).evaluate(weighted.points)[:, 0]
    logs -= weighted.mixture.log_density(weighted.points)
    return replace(weighted, log_ratios=np.where(np.isfinite(logs), logs, -np.inf))


def _by_importance_sampling(part: Part, posterior: Posterior) -> Evidence:
    """The log integral of a part's density. The chains are a check that the weights have seen all of it."""
    if not posterior.converged:
        raise _refusal("the fit has not converged")
    draws, rng = posterior.draws.at_most(_MOST_DRAWS), np.random.default_rng(posterior.seed_for(None, part.name))
    drawn = np.concatenate([draws.elements(f.variable, f.elements.ravel()) for f in part.factors], axis=2)
    states = _states(draws.at_most(_STATES), posterior.checkpoint.states[0])
    survey = surveyed(Density(held := held_at(part, states)), drawn, states, _STARTS, rng)
    if survey and survey.has_relabellings:
        raise _refusal(f"there is a mode for each numbering of the components of `{part.name}`, so put them in order")
    if survey:
        weighted = weighed(survey.density, survey.mixture, survey.known, _POINTS, _ROUNDS, rng)
        if held.carried:
            weighted = _with_effects_drawn(held, weighted)
        found = Comparison(survey, weighted) if weighted.weights.max() <= THINLY_COVERED else None
        if found and (held.carried or not (found.unseen_share or found.disagreement(_ERRORS))):
            return Evidence(weighted.log_mean, weighted.log_error)
    raise _refusal(f"the importance weights for `{part.name}` are too uneven, or disagree with the chains")
