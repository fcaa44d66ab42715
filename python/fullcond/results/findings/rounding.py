"""Findings for chains that have come up against the largest numbers that can be computed with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.rounding import LARGEST_TERMS, cancelling_size
from fullcond.dataflow.structured import segments
from fullcond.dataflow.vector import Vector, upstream
from fullcond.distributions.observable import Observable
from fullcond.graph.relations import Role
from fullcond.plan.underflow import HUGE
from fullcond.results.checkpoint import StepRecord
from fullcond.results.findings import Finding, named
from fullcond.run.draws import Draws, NotKeptError

_NEAR = 0.01  # of the limit
_NOTICEABLE = 0.003  # share of the draws; a tail that has this much so near the limit may have 1% beyond it
_GLANCE, _EXAMINED = 50, 4000  # draws
_HIGH, _CLOSE, _LARGEST = 300, 650, np.log(np.finfo(float).max)  # arguments of exp


def rounding_findings(draws: Draws, steps: Sequence[StepRecord]) -> Iterator[Finding]:
    """A finding for each statement, such as a gamma with a vast shape, whose draws run up to the limit and stop."""
    if not any(step.failures for step in steps):  # a proposal past the limit counts as one
        return
    graph = draws.graph
    for factor in graph.factors:
        if not (size := cancelling_size(graph.log_density([factor]))).blocks:
            continue
        with suppress(NotKeptError):
            sizes = draws.at_most(_EXAMINED).evaluate(size) / LARGEST_TERMS
            if (sizes > _NEAR).mean() > _NOTICEABLE and sizes.max() < 1 / _NEAR:  # an integrated node goes further
                parents = [other.variable.name for other, node in graph.inputs.items() if node in size.inputs]
                yield Finding(
                    "cut off",
                    parents,
                    f"The posterior of {named(parents)} goes on to values at which `{factor.distribution}` is too "
                    "concentrated for a computer to work out its density, and the draws stop there. The data cannot "
                    "rule out that there is no spread at all. Use a prior with less weight on such values.",
                )


def exponent_findings(draws: Draws) -> Iterator[Finding]:
    """A finding if the draws run up to where `exp` overflows, and stop. The density is then taken for 0 beyond."""
    graph = draws.graph
    for node in upstream(graph.log_density(graph.posterior_factors).sources):
        if not (isinstance(node, Map) and node.function == "exp" and node.operands[0].range[1] > _LARGEST):
            continue
        with suppress(NotKeptError):
            if _runs_up_to_overflow(draws, exponents := node.operands[0]):
                parents = [other.variable.name for other, own in graph.inputs.items() if own in exponents.inputs]
                yield Finding(
                    "cut off",
                    parents,
                    f"The posterior of {named(parents)} goes on to values at which `exp` is too large for a computer "
                    "to hold, and the draws stop there. Use priors that rule such values out.",
                )
                return


def _runs_up_to_overflow(draws: Draws, exponents: Vector) -> bool:
    highest = segments("logsumexp", exponents, np.array([0, len(exponents)]))
    if not (draws.at_most(_GLANCE).evaluate(highest) > _HIGH).any():
        return False
    found = draws.at_most(_EXAMINED).evaluate(highest)
    close = max(_CLOSE, _LARGEST - np.ptp(found) / 10)  # a narrow posterior may lie near the limit and not reach it
    return bool((found > close).mean() > _NOTICEABLE and found.max() < _LARGEST + np.log(len(exponents)))


def overflow_findings(draws: Draws) -> Iterator[Finding]:
    """A finding for each statement whose censored values were at times too large to hold."""
    if not any(isinstance(factor.distribution, Observable) for factor in draws.graph.factors):
        return
    for factor in draws.graph.with_role(Role.LATENT):
        values, name = draws.values[..., draws.selection.kept_of(factor)], factor.variable.name
        if (is_huge := np.abs(values) == HUGE).any():
            yield Finding(
                "undefined",
                [name],
                f"The censored values of `{name}` were too large for a computer to hold in {is_huge.mean():.1%} of the "
                f"draws, and are given as {HUGE:g} there, so use their quantiles and not their means. The rest is "
                "unaffected. Firmer priors would rule such values out.",
            )
