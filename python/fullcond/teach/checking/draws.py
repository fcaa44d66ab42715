"""A function that draws, against exact draws from the conditional.

The two samples are ranked together. If they have one distribution, the student's ranks are a random half of all the
ranks, so the mean of any score of them has a known variance. The scores are the first four Hermite polynomials of the
normal quantile, which respond to location, spread, skew and tails.

The nodes of a plate are drawn rightly together if each has its conditional given the others as drawn. So each draw is
paired with an exact one given those others. Which of the two is the larger is then a fair coin, whatever they are.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from fullcond.conditionals.conditional import NonConjugate
from fullcond.distributions import Distribution, Truncated
from fullcond.distributions.domains import Interval
from fullcond.errors import FullcondError
from fullcond.graph.dice import ModelDice
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.teach.checking.answers import FunctionAnswer
from fullcond.teach.diagnosis.common_errors import common_errors
from fullcond.teach.diagnosis.evidence import unused
from fullcond.teach.evaluating import compiled, draws_of, evenly_spaced, log_density_of, row_of
from fullcond.teach.states import called
from fullcond.teach.trials.states import SEED

FALSE_ALARMS = 1e-4
STATES, DRAWS = 3, 1500
_GRID, _REFINEMENTS = 400, 4
_MOST_PAIRED = 12  # nodes of a plate; they share one formula
_FAULTS = [("too low", "too high"), ("too narrow", "too wide"), ("skewed",) * 2, ("wrong in the tails",) * 2]
NOT_FINITE = "Some of your draws are NaN or infinite."
_SHARED_NUMBER = (
    "Each node is drawn rightly, but they are not independent. Do they share one random number? Give it a `size=`."
)
_AT_ONCE = (
    "Each node is right given the others' old values, but they depend on one another, so they cannot all be drawn "
    "like that at once. Draw them in turn, or from their joint conditional."
)
_NOT_JOINT = "These nodes depend on one another, and your draws are neither from their joint conditional nor a scan."


@cache
def _scores(size: int) -> Floats:
    """The four scores of each rank. They are bounded, so that their means are close to normal far into the tails."""
    z = np.clip([NormalDist().inv_cdf((rank + 0.5) / size) for rank in range(size)], -2.7, 2.7)
    scores = np.array([z, z**2, z**3 - 3 * z, z**4 - 6 * z**2])
    return np.asarray((scores - scores.mean(axis=1, keepdims=True)) / scores.std(axis=1, keepdims=True))


def discrepancies(given: Floats, exact: Floats) -> tuple[Floats, float]:
    """For samples of shape (draw, state, statistic): z-scores by (score, state or all, statistic), and their limit."""
    shuffle = np.random.default_rng(SEED).permutation(2 * len(given))  # so that ties fall either way
    is_given = shuffle[np.argsort(np.concatenate([given, exact])[shuffle], axis=0, kind="stable")] < len(given)
    each = np.tensordot(_scores(len(shuffle)), is_given, 1) / np.sqrt(len(given) / 2)
    z = np.concatenate([each, each.sum(axis=1, keepdims=True) / np.sqrt(each.shape[1])], axis=1)
    return z, _limit(z)


def _limit(z: Floats) -> float:
    """The limit for these z-scores. Each of the two tests has half of the false alarms."""
    return -NormalDist().inv_cdf(FALSE_ALARMS / 4 / z.size)


def _paired_discrepancies(drawn: Floats, exact: Floats, again: Floats) -> Floats:
    """z-scores for the last of some nodes: its location and spread, and how they go with the nodes before it.

    `drawn` has the axes (draw, state, node, element). The two exact samples are of that last node.
    """
    given, before = drawn[:, :, -1], drawn[:, :, :-1] - np.median(drawn[:, :, :-1], axis=0)
    larger, further = np.sign(given - exact), np.sign(np.abs(given - again) - np.abs(exact - again))
    sides, is_far = np.sign(before), np.sign(np.abs(before) - np.median(np.abs(before), axis=0))
    weights = [sides[:, :, -1:].sum(axis=2), sides[:, :, -2:-1].sum(axis=2), sides.sum(axis=2)]
    terms = np.array([larger, further, further * is_far.sum(axis=2), *(larger * weight for weight in weights)])
    terms = np.concatenate([terms, terms.sum(axis=2, keepdims=True)], axis=2)  # each state, and all together
    return np.asarray(terms.sum(axis=1) / np.sqrt(np.maximum(np.square(terms).sum(axis=1), 1)))


class DrawingFunction(FunctionAnswer):
    """An answer that is a function which draws the node."""

    arguments = ("state", "rng")

    def findings(self) -> list[str]:
        """What is wrong with the draws; empty if they pass."""
        reference, rng = self.reference, np.random.default_rng(SEED)
        self._choose_states()
        columns = []
        for state in self.states:
            mapping = reference.trial.mapping(state)
            values = called("The draw", lambda m=mapping: [self.function(m, rng) for _ in range(DRAWS)], mapping)
            columns.append(self._rows(values))
            self.read.update(mapping.read)
        drawn = np.stack(columns, axis=1)  # (draw, state, node asked about, *shape of a node)
        given = drawn[:, :, self.asked.positions].reshape(DRAWS, -1, *self.asked.event)
        if not np.isfinite(given).all():
            return [NOT_FINITE]
        truth, exact = reference.distribution and row_of(reference.distribution, self.cells), self._exact(SEED)
        z, limit = self._against(given, exact, truth)
        is_plate, each_is_right = drawn.shape[2] > 1, np.abs(z).max() <= limit
        if is_plate and self._depend_on_one_another(drawn, exact):
            if self._is_block_or_scan(drawn):
                return []
            return [_AT_ONCE if each_is_right else _NOT_JOINT]
        if each_is_right:
            samples = {SEED: exact, SEED + 1: np.roll(exact, 1, 0)}
            return [_SHARED_NUMBER] if is_plate and not self._paired(drawn, lambda _, seed: samples[seed]) else []
        faults = [_FAULTS[k][int(s.flat[np.argmax(np.abs(s))] > 0)] for k, s in enumerate(z) if np.abs(s).max() > limit]
        found = ["Your draws are centred rightly."] if np.abs(z[0]).max() <= limit else []
        if truth and (explanation := self._explanation(given, truth)):
            found.append(explanation)
        elif reference.factor.event:
            found.append("Your draws do not have the conditional's distribution.")
        else:
            found.append(f"Your draws are {faults[0]}, by {np.abs(z).max():.0f} standard errors.")
        return found + unused(self)

    def _choose_states(self) -> None:
        """Two ordinary states, and one with the factors in balance if floats can show the spread of draws there."""
        reference = self.reference
        for last in (len(reference.states) - 1, 2):
            chosen = np.array([0, 1, last])
            self.states = reference.states[chosen]
            self.cells = np.add.outer(chosen * reference.count, range(reference.count)).ravel()
            if reference.distribution and ((exact := self._exact(SEED)).std(axis=0) > 1e-9 * np.abs(exact[0])).all():
                return

    def _rows(self, values: list[Any]) -> Floats:
        asked, shape = self.asked, (*self.asked.shape, *self.asked.event)
        if np.size(values[0]) != np.prod(shape):
            raise FullcondError(f"A draw must have shape {shape}, but it has {np.shape(values[0])}.")
        try:
            return np.array(values, float).reshape(DRAWS, -1, *asked.event)
        except (TypeError, ValueError):
            raise FullcondError("Every draw must be numbers, and of one shape.") from None

    def _after(self, drawn: Floats, first: int) -> Floats:
        """The state for each draw, with the `first` few of the nodes as they were drawn."""
        variable, slices = self.reference.factor.variable, self.reference.trial.layout.slices
        states, elements = np.tile(self.states, (DRAWS, 1)), self.asked.elements[:first].ravel()
        values = drawn[:, :, :first].reshape(len(states), -1)
        for owner, where in variable.owners(elements):
            if isinstance(owner, Factor) and owner in slices:
                states[:, slices[owner].start + variable.slot[elements[where]]] = values[:, where]
        return states

    def _depend_on_one_another(self, drawn: Floats, exact: Floats) -> bool:
        if self.reference.scale or isinstance(self.reference.conditional, NonConjugate):
            return False
        return not np.array_equal(exact, self._exact(SEED, self._after(drawn, drawn.shape[2])))

    def _is_block_or_scan(self, drawn: Floats) -> bool:
        """Whether the nodes are drawn from their joint conditional, or in turn, each given those before it."""
        block = cache(lambda seed: self._exact(seed, self._after(drawn, drawn.shape[2])))
        is_block = self._paired(drawn, lambda _, seed: block(seed))
        return is_block or self._paired(drawn, lambda node, seed: self._exact(seed, self._after(drawn, node)))

    def _paired(self, drawn: Floats, exact: Callable[[int, int], Floats]) -> bool:
        """Test some of the nodes against two of `exact(its place among those asked about, seed)`."""
        count, drawn = self.reference.count, drawn.reshape(*drawn.shape[:3], -1)
        z = []
        for k in evenly_spaced(count, _MOST_PAIRED):
            node = int(self.asked.positions[k])
            pair = (exact(node, seed).reshape(DRAWS, STATES, count, -1)[:, :, k] for seed in (SEED, SEED + 1))
            z.append(_paired_discrepancies(drawn[:, :, : node + 1][:, :, -_MOST_PAIRED:], *pair))
        return bool(np.abs(z).max() <= _limit(np.array(z)))

    def _against(self, given: Floats, exact: Floats, distribution: Distribution | None) -> tuple[Floats, float]:
        def statistics(draws: Floats) -> Floats:
            """The elements and, for a vector, the log density, which sees how they go together."""
            columns = [draws.reshape(DRAWS, STATES, -1)]
            if distribution is not None and self.reference.factor.event:
                columns.append(log_density_of(distribution, draws).reshape(DRAWS, STATES, -1).round(9))
            return np.concatenate(columns, axis=2)

        return discrepancies(statistics(given), statistics(exact))

    def _explanation(self, given: Floats, truth: Distribution) -> str | None:
        """The common error under which the draws are likeliest, if it passes the test that the truth failed."""
        errors = list(common_errors(self.reference, in_python=True))
        candidates = [row_of(error.distribution, self.cells) for error in errors]
        if isinstance(truth, Truncated):
            candidates = [replace(truth, base=each) for each in candidates]
        sample = given[: max(20, 6000 // len(self.cells) // given[0, 0].size)]
        with np.errstate(all="ignore"):
            fits = np.array([log_density_of(each, sample).sum() for each in candidates])
        fits = np.nan_to_num(fits, nan=-np.inf, neginf=-np.inf)
        # Errors that the draws cannot tell apart keep their order, which has the commonest first.
        for k in np.flatnonzero(np.isfinite(fits) & (fits > fits.max() - 4))[:3]:
            z, limit = self._against(given, draws_of(candidates[k], len(self.cells), DRAWS, SEED), candidates[k])
            if np.abs(z).max() <= limit:
                return errors[int(k)].words
        return None

    def _exact(self, seed: int, states: Floats | None = None) -> Floats:
        """Exact draws as (draw, cell): at the chosen states, or at a state of its own for each."""
        reference = self.reference
        if isinstance(reference.conditional, NonConjugate):
            values = self._from_grid(self.states)
        else:
            values = self._draw(np.tile(self.states, (DRAWS, 1)) if states is None else states, seed)
        return reference.on_scale(self.states, values.reshape(DRAWS, len(self.cells), *reference.factor.event))[0]

    @cached_property
    def _draw(self) -> Callable[..., Floats]:
        graph, conditional = self.reference.graph, self.reference.conditional
        dice = ModelDice(graph.lowering, conditional.rows, "exact")
        return compiled(graph, graph.lowering.flat(conditional.draw(dice), dice.rows).vector)

    def _from_grid(self, states: Floats) -> Floats:
        """Draw by inverting the distribution function, on a grid that is refined where the mass turns out to be."""
        reference, rng = self.reference, np.random.default_rng(SEED + 1)
        if reference.factor.event or reference.support.whole or len(reference.colours) > 1:
            raise FullcondError(
                f"There are no exact draws of `{reference.node_name(0)}` to compare with. Check its `log_kernel=`, "
                "and then the whole sweep with `check_sampler`."
            )
        domain = Interval(reference.bounds[0][self.cells], reference.bounds[1][self.cells])
        grid = np.sinh(np.linspace(-6.5, 6.5, _GRID))[:, None] / 4 + _unconstrained(domain, reference.current(states))
        quantiles = np.tile((1 + np.tanh(np.linspace(-6, 6, _GRID)))[:, None] / 2, len(self.cells))
        for refinement in range(_REFINEMENTS + 1):
            with np.errstate(all="ignore"):
                values, log_jacobian = domain.constrain(grid[None], ())
                logs = reference.truth(states, values)[:-1].sum(axis=0) + log_jacobian
                logs = np.where(np.isfinite(logs), logs, -np.inf)
                density = np.exp(logs - logs.max(axis=0))
            areas = np.diff(grid, axis=0) * (density[1:] + density[:-1])
            mass = np.vstack([np.zeros(len(self.cells)), np.cumsum(areas, axis=0)])
            shares = quantiles if refinement < _REFINEMENTS else rng.random((DRAWS, len(self.cells)))
            found = np.array([np.interp(u, m / m[-1], g) for u, m, g in zip(shares.T, mass.T, grid.T, strict=True)]).T
            grid = np.sort(np.vstack([grid, found]), axis=0)
        with np.errstate(all="ignore"):
            return np.asarray(domain.constrain(found[None], ())[0])


def _unconstrained(domain: Interval, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        above, below = np.log(values - domain.lower), np.log(domain.upper - values)
    has_lower, has_upper = np.isfinite(domain.lower), np.isfinite(domain.upper)
    return np.where(has_lower, np.where(has_upper, above - below, above), np.where(has_upper, below, values))
