"""The two textbook steps on plain numbers, for building a sampler with no BUGS text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fullcond.conditionals import Child, Conjugacy
from fullcond.conditionals.priors import own_terms
from fullcond.distributions import Distribution
from fullcond.errors import FullcondError


def posterior(prior: Distribution, pair: type[Conjugacy], *children: Child) -> Distribution:
    """The prior's terms plus every child's. For a scalar node, arrays in one `Child` stand for so many children."""
    terms = next((terms for terms in own_terms(prior) if terms.family is pair.prior), None)
    if terms is None:
        raise FullcondError(f"{pair.__name__} needs a {pair.prior.family} prior, not a {prior.family} one.")
    for child in children:
        share = pair().contribution(child)
        if not prior.value_rank and not pair.likelihood.value_rank:
            each = np.zeros(np.broadcast_shapes(np.shape(child.value), *map(np.shape, share.values)))
            share = share.map(lambda term, each=each: np.sum(term + each))  # type: ignore[misc]
        terms += share
    return terms.distribution()


@dataclass(frozen=True)
class Decision:
    """A Metropolis step. It accepts if a uniform number falls below the ratio, and otherwise stays where it was."""

    before: Any
    proposal: Any
    log_ratio: Any
    uniform: Any

    @property
    def accepted(self) -> Any:
        return np.log(self.uniform) < self.log_ratio

    @property
    def value(self) -> Any:
        return np.where(self.accepted, np.transpose(self.proposal), np.transpose(self.before)).T[()]


def metropolis(log_kernel: Callable[[Any], Any], x: Any, scale: Any, rng: np.random.Generator) -> Decision:
    """A normal random walk. If the kernel gives a number for each row of x, the rows are accepted separately."""
    return decided(log_kernel, x, x + scale * rng.standard_normal(np.shape(x)), rng)


def decided(log_kernel: Callable[[Any], Any], x: Any, proposal: Any, rng: np.random.Generator) -> Decision:
    """For any symmetric proposal."""
    with np.errstate(all="ignore"):
        log_ratio = np.asarray(log_kernel(proposal) - log_kernel(x))
    return Decision(x, proposal, np.where(np.isnan(log_ratio), -np.inf, log_ratio)[()], 1 - rng.random(log_ratio.shape))
