"""A conjugate model with every unknown integrated out, in formulas and in numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fullcond.conditionals.patterns import DeclinedError
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution, Flat
from fullcond.errors import FullcondError
from fullcond.graph.dice import Plate
from fullcond.graph.relations import Factor, Role
from fullcond.graph.rows import Rows
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.teach.closed_form.to_scipy import compound_in_scipy, to_scipy
from fullcond.teach.evaluating import compiled, distribution_at, evaluated, log_density_of, row_of
from fullcond.teach.integrating.algebra import at_one
from fullcond.teach.integrating.elimination import Elimination
from fullcond.teach.integrating.names import Names
from fullcond.teach.integrating.predictive import Compound, marginal, predictive
from fullcond.teach.integrating.reference import log_marginal
from fullcond.teach.selection import Selection


class Solution:
    """A model with every unknown integrated out."""

    def __init__(self, derivations: Derivations, names: Names | None = None) -> None:
        self.derivations, self.graph = derivations, derivations.graph
        self._any_state = np.ones((1, Layout(self.graph).size))
        if not self.graph.with_role(Role.OBSERVED) or not derivations.latent:
            raise FullcondError("A posterior needs an unknown with data below it, and this model has none.")
        unknowns = sorted(derivations.latent, key=self.graph.position.__getitem__)
        try:
            self.elimination = Elimination(derivations, names or Names(self.graph)).integrate(unknowns)
            self.stages = self.elimination.stages
            if any(stage.posterior is None for stage in self.stages):
                raise DeclinedError("a discrete node must be summed over")
        except DeclinedError as reason:
            remedy = "Use `sample()`, and `evidence()` of the fit."
            raise FullcondError(f"No closed form was found for this model: {reason}. {remedy}") from None

    @property
    def improper(self) -> Factor | None:
        return next((f for f in self.derivations.latent if isinstance(f.distribution.untruncated, Flat)), None)

    @cached_property
    def terms(self) -> Floats:
        """Numbers whose sum is the log marginal likelihood."""
        if self.improper:
            raise FullcondError(
                f"`{self.improper.variable.name}` has a flat prior, so there is no marginal likelihood."
            )
        return np.asarray(compiled(self.graph, log_marginal(self.elimination))(self._any_state)[0])

    def numbers(self, distribution: Distribution, rows: Rows) -> Distribution:
        return distribution_at(self.graph, distribution, rows)(self._any_state)

    def posterior(self, factor: Factor) -> Distribution:
        if factor.role is not Role.LATENT:
            raise FullcondError(f"`{factor.variable.name}` is not a parent of the data. Ask for its `predictive`.")
        if (found := marginal(factor, self.stages)) is None:
            raise FullcondError(f"The posterior of `{factor.variable.name}` alone has no name here.")
        return found

    def predictive(self, factor: Factor) -> Distribution | Compound:
        child, name = self.elimination.prior(factor), factor.variable.name
        if factor.role is Role.LATENT:
            raise FullcondError(f"`{name}` has data below it. Ask for its `posterior`.")
        found = predictive(child, self.stages) or Compound.of(child, self.stages, self.derivations)
        ahead = self.graph.ancestry({factor: np.ones(factor.rows.size, bool)}, lambda r: not isinstance(r, Factor))
        if found is None or any(ahead[other].any() for other in self.graph.with_role(Role.PREDICTIVE)):
            raise FullcondError(f"No closed form was found for the predictive distribution of `{name}`.")
        return found

    def log_density(self, distribution: Distribution | Compound, rows: Rows, x: Floats, rank: int) -> Floats:
        """At x of shape (point, row, *shape of a value)."""
        if isinstance(distribution, Distribution):
            return log_density_of(self.numbers(distribution, rows), x)
        plate, lowering = Plate(rows.take(np.tile(np.arange(rows.size), len(x)))), self.graph.lowering.given({})
        value = plate.attach("x", Vector.constant(x.ravel()), x.shape[x.ndim - rank :])
        inside = evaluated(lowering, distribution.support.contains(value), plate.rows)
        logs = evaluated(lowering, distribution.log_density(value), plate.rows)
        return np.where(inside, logs, -np.inf).reshape(len(x), -1)

    def frozen(self, distribution: Distribution | Compound, part: Selection) -> Iterator[Any]:
        """Each node's distribution with its numbers: as scipy has it, or else as a `Density`."""
        maker: Callable[..., Any]
        if isinstance(distribution, Compound):
            child = distribution.child.map(partial(at_one, factor=distribution.factor))
            maker, shown = compound_in_scipy, [self.numbers(each, part.rows) for each in (distribution.parent, child)]
        else:
            maker, shown = to_scipy, [self.numbers(distribution, part.rows)]
        event = part.factor.event
        for node in range(part.rows.size):
            log_density = partial(self.log_density, distribution, part.rows.take(np.array([node])), rank=len(event))
            yield maker(*(row_of(each, node) for each in shown)) or Density(log_density, event)


@dataclass(frozen=True)
class Density:
    """A distribution that scipy lacks. Its methods have scipy's names."""

    _log_density: Callable[[Floats], Floats]
    _event: tuple[int, ...]

    def logpdf(self, x: ArrayLike) -> Any:
        values = np.asarray(x, float)
        lead = values.shape[: values.ndim - len(self._event)]
        return self._log_density(values.reshape(-1, 1, *self._event)).reshape(lead)[()]

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf
