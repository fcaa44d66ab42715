"""The one likelihood of an observation, on which WAIC, leave-one-out and `fit.log_likelihood` all rest.

They ask how well a fit without an observation would predict it. Such a fit knows the nodes that belong to the
observation alone only by their prior, so those are integrated out, by the first of these that applies:

1. conjugacy (`conjugate`);
2. enumeration and quadrature (`numerical`).

Discrete nodes that several observations share, or that a constraint ties together, are then summed out given the other
observations (`shared_labels`).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import TypeVar

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.graph.blanket import Blanket
from fullcond.graph.edges import reached
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Flags, Floats, Integers, distinct, groups, spread
from fullcond.likelihood.observations import Observations
from fullcond.likelihood.own_nodes import OwnNodes
from fullcond.likelihood.term import Indicator, Share, Term
from fullcond.results.findings import named
from fullcond.results.pointwise.batch import Batch
from fullcond.results.pointwise.caveats import unclear_constants
from fullcond.results.pointwise.conjugate import by_conjugacy
from fullcond.results.pointwise.numerical import Coordinates, NumericalIntegral, has_proper_prior, is_small_enough
from fullcond.results.pointwise.shared_labels import SharedLabels
from fullcond.run.draws import Draws
from fullcond.run.memory import refuse_if_too_large

_Digest = TypeVar("_Digest")
_QUADRATURES = 64  # observations in a batch, all of which wait for the slowest


class Likelihood:
    """The log likelihood of each observation at each draw.

    For rows that the fit has not seen, `settled` marks the nodes whose values are to be used as they are.
    With `singly`, a row with a frequency weight gives the likelihood of one of the observations that it stands for.
    """

    def __init__(
        self, draws: Draws, observations: Observations, settled: dict[Factor, Flags] | None = None, singly: bool = False
    ) -> None:
        self.draws, self.observations = draws, observations
        self.observations.require_some()
        self._own = OwnNodes(self.observations, settled)
        self._blanket = cache(partial(Blanket, draws.graph))
        self._is_fitted = settled is None
        # The observations whose own nodes could not be integrated out. Quadrature may add to them as it runs.
        self._failed = self._own.tangled.copy()
        for term, rows, shares in self._alike(np.arange(len(self.observations)), self._own.shares()):
            if not self._is_integrable(term, rows, shares):
                self._failed[self.observations.numbers[term][rows]] = True
        self.weights = observations.weights if singly else np.ones(len(observations))
        is_several = self.weights != 1  # so its nodes are shared by the observations that it stands for
        self._own.disown(self._failed | is_several)
        self._failed &= ~is_several
        self._shares = self._own.shares()
        self._labels = SharedLabels.find(draws, self._own) if self._is_fitted and not is_several.any() else None
        if self._labels:
            summed = self._labels.observations
            self._failed[summed] &= ~self._own.has_only(self._labels.labels)[summed]

    def batches(self, width: int, wanted: Integers | None = None) -> Iterator[Batch]:
        """Batches of about `width` observations, which cover them all or at least those that are `wanted`."""
        rest = np.arange(len(self.observations)) if wanted is None else wanted
        if (labels := self._labels) and np.isin(rest, labels.observations).any():
            yield from labels.batches(partial(self._batches, width=width), width)
            rest = np.setdiff1d(rest, labels.observations)
        yield from self._batches(rest, width)

    def chunks(self, batch: Batch, digest: Callable[[Floats], _Digest]) -> Iterator[_Digest]:
        """A batch's log likelihoods as (draw, observation), a few draws at a time, each passed through `digest`."""
        weights = self.weights[batch.numbers]

        def work(states: Floats, seed: int) -> _Digest:
            with np.errstate(all="ignore"):
                logs = batch.evaluate(states, seed)
                return digest(logs if (weights == 1).all() else logs / weights)

        return self.draws.mapped(work, batch.step, batch.size, int(batch.numbers[0]))

    def values(self, batch: Batch) -> Floats:
        """A batch's log likelihoods, as (chain, draw, observation)."""
        return np.concatenate(list(self.chunks(batch, np.asarray))).reshape(*self.draws.values.shape[:2], -1)

    def whole(self, width: int) -> Floats:
        """All the log likelihoods, as (chain, draw, observation)."""
        chains, draws, count = *self.draws.values.shape[:2], len(self.observations)
        what = f"The log likelihoods of {count:,} observations at {chains * draws:,} draws"
        refuse_if_too_large(8 * chains * draws * count, what, "`fit.waic()` and `fit.loo()` never hold them all.")
        result = np.empty((chains, draws, count))
        for batch in self.batches(width):
            result[..., batch.numbers] = self.values(batch)
        return result

    def faults(self, not_finite: Flags | bool = False, among: Flags | bool = True) -> list[str]:
        """The reasons, if any, why what has been computed cannot be compared with another model's likelihoods."""
        faults = unclear_constants(self.observations)
        # A node that a fit has not seen is drawn from its prior, which does as well as an integral on average.
        if self._is_fitted and len(lost := np.flatnonzero((self._failed | not_finite) & among)):
            faults.append(
                f"The unknown nodes behind {named(self.observations.names(lost))} could not be integrated out: they "
                "are too many, have a flat prior, or are tied to other nodes. They have learnt from the observation "
                "itself, so its score is too hopeful. Score held-out rows instead, with `fit.kfold()`."
            )
        return faults

    def reading(self, elements: Iterable[tuple[str, Integers]]) -> Flags:
        """Which observations rest on one of these elements of unknown variables, and do not integrate it out."""
        own, is_asked = self._own, np.zeros(self._own.size, bool)
        for name, numbers in elements:
            variable = self.draws.graph.variables[name]
            for factor, where in variable.owners(numbers.ravel()):
                if isinstance(factor, Factor) and factor.role is Role.LATENT:
                    is_asked[own.nodes(factor)[variable.slot[numbers.ravel()[where]] // math.prod(factor.event)]] = True
        return reached(is_asked & own.is_conditioned, (own.links[1], own.links[0]))[: own.count]

    @property
    def conditioned(self) -> list[Factor]:
        """The relations with nodes that are left at their draws."""
        is_left = self._own.is_conditioned & self._own.is_read
        if self._labels:
            is_left[self._labels.labels] = False
        return [factor for factor in self.draws.graph.with_role(Role.LATENT) if is_left[self._own.nodes(factor)].any()]

    def _alike(self, wanted: Integers, shares: list[Share]) -> Iterator[tuple[Term, Integers, list[Share]]]:
        """Split the wanted observations into groups that own equally many nodes of each relation.

        Each group is given as its term, its rows in that term, and the nodes that it owns.
        """
        size = len(self.observations)
        kinds = np.zeros(size, np.int64)
        for share in shares:
            kinds = distinct(kinds, np.bincount(share.observations, minlength=size))[1]
        is_wanted = np.zeros(size, bool)
        is_wanted[wanted] = True
        for term, numbers in self.observations.numbers.items():
            rows = np.flatnonzero(is_wanted[numbers])
            for _, where in groups(kinds[numbers[rows]]):
                yield term, rows[where], _shares_of(shares, numbers[rows[where]])

    def _parts(self, count: int, shares: list[Share]) -> tuple[list[Coordinates], list[Share]]:
        """The coordinates of the unknown nodes among some shares, and the constraints among them."""
        graph, nodes = self.draws.graph, [share for share in shares if share.factor.is_unknown]
        moving = {graph.inputs[share.factor] for share in nodes}
        parts = [Coordinates.of(graph, share, count, moving) for share in nodes]
        return parts, [share for share in shares if not share.factor.is_unknown]

    def _conjugate(self, term: Term, rows: Integers, shares: list[Share]) -> Vector | None:
        """The log likelihoods in closed form, if each observation owns just one node and that is conjugate."""
        if type(term) is not Term or len(shares) != 1 or len(shares[0].rows) != len(rows):
            return None
        return by_conjugacy(self._blanket(shares[0].factor), shares[0].rows, term, rows)

    def _is_integrable(self, term: Term, rows: Integers, shares: list[Share]) -> bool:
        if not shares:
            return not isinstance(term, Indicator)
        parts, constraints = self._parts(len(rows), shares)
        if not has_proper_prior(parts, constraints):
            return False
        return is_small_enough(parts) or self._conjugate(term, rows, shares) is not None

    def _batches(self, wanted: Integers, width: int) -> Iterator[Batch]:
        """Batches of observations with their own nodes integrated out, given all the others."""
        for term, alike, owned in self._alike(wanted, self._shares):
            for rows in np.split(alike, range(width, len(alike), width)):
                numbers = self.observations.numbers[term][rows]
                shares = _shares_of(owned, numbers)
                if not shares:
                    lowering = self.draws.graph.lowering.given({})  # one of its own, whose memory goes with the batch
                    yield Batch.of(numbers, term.log_likelihood(lowering, rows), self.draws)
                elif (closed_form := self._conjugate(term, rows, shares)) is not None:
                    yield Batch.of(numbers, closed_form, self.draws)
                else:
                    yield from self._numerical(term, rows, shares)

    def _numerical(self, term: Term, alike: Integers, owned: list[Share]) -> Iterator[Batch]:
        is_sum = all(part.values for part in self._parts(len(alike), owned)[0])
        for rows in [alike] if is_sum else np.split(alike, range(_QUADRATURES, len(alike), _QUADRATURES)):
            numbers = self.observations.numbers[term][rows]
            parts, constraints = self._parts(len(rows), _shares_of(owned, numbers))
            yield NumericalIntegral(self.draws, term, rows, parts, constraints).batch(numbers, self._failed)


def _shares_of(shares: list[Share], numbers: Integers) -> list[Share]:
    """The parts of some shares that belong to these observations, in the observations' order."""
    found = []
    for factor, rows, observations in shares:
        first, last = np.searchsorted(observations, numbers), np.searchsorted(observations, numbers, side="right")
        owner, within = spread(last - first)
        if len(owner):
            found.append(Share(factor, rows[first[owner] + within], numbers[owner]))
    return found
