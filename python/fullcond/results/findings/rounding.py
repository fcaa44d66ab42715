"""Findings for chains that have come up against the largest numbers that can be computed with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from fullcond.dataflow.rounding import LARGEST_TERMS, cancelling_size
from fullcond.distributions.observable import Observable
from fullcond.graph.relations import Role
from fullcond.plan.underflow import HUGE
from fullcond.results.checkpoint import StepRecord
from fullcond.results.findings import Finding, named
from fullcond.run.draws import Draws, NotKeptError

_NEAR = 0.01  # of the limit
_NOTICEABLE = 0.003  # share of the draws; a tail that has this much so near the limit may have 1% beyond it
_EXAMINED = 4000  # draws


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
