"""The search of one part: a quick weighing, and thorough ones if that raises a doubt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fullcond.indexing import Floats
from fullcond.plan.element_jump import Colour, Modes
from fullcond.plan.parts import Part
from fullcond.plan.t_mixture import TMixture
from fullcond.search.comparison import Comparison, Disagreement
from fullcond.search.density import Density, held_at
from fullcond.search.peaks import evaluations_a_start
from fullcond.search.survey import Survey, has_likely_relabelling, surveyed
from fullcond.search.weighing import weighed

_ALLOWANCE, _SHARE = 8e6, 0.15  # the work that a part's search may take: this much, or this share of the chains'
_OVERHEAD = 50  # numpy's work for each coordinate of each point
_FEWEST_STARTS, _MOST_STARTS = 7, 56
_FEWEST_POINTS, _MOST_POINTS = 600, 4500  # of importance sampling
_QUICK_ROUNDS, _THOROUGH_ROUNDS = 3, 25  # of adapting the mixture: at first, and again if a miss is suspected
_THOROUGH = 4  # times as many points, that second time
_DOUBTFUL, _SUSPECT, _CERTAIN = 3, 3.5, 4.5  # standard errors, that lead to: weighing again, a jump, a finding
_LOPSIDED = 2.5  # standard errors that lead to the first two, if one share is twice the other
_APART = 5  # standard errors between one chain and the rest, that lead to the first two
_MOST_UNSEEN = 0.12  # the share of the chains' draws that a weighing may fail to cover
_SUSPECT_SHARE, _CERTAIN_SHARE = 0.004, 0.05  # of the weight, on points unlike any that the chains visited
_GOOD, _USEFUL = 0.7, 0.05  # efficiencies: below which a fit is rough, and at which jumps are worth making
_HANDED_ON = 200  # weighted draws, that a weighing on another scale must cover


@dataclass(frozen=True)
class Miss:
    """A part, or some elements of an array, that the chains sampled badly, and the mixture that weighed it."""

    part: Part | Colour
    mixture: TMixture | Modes
    node: str
    words: str  # what the search found
    is_certain: bool  # the draws are wrong. Otherwise there is reason to add a jump, but none to condemn them
    mixes_labellings: bool
    is_rough: bool  # the mixture fits only roughly


class Search:
    """Search, weigh and compare, with a share of the `work` that the chains have done."""

    def __init__(
        self, densities: Callable[[Part], Density], part: Part, states: Floats, work: float, seed: int, cores: int = 1
    ) -> None:
        """`densities` keeps what it compiles, and `states` are the chains' last."""
        self._part, self._states, self._rng = held_at(part, states), states, np.random.default_rng(seed)
        self._densities = partial(Density, cores=cores) if part.is_conditional else densities
        self._density = density = self._densities(self._part)
        each_start = evaluations_a_start(density.dimension)
        least_work = (_FEWEST_STARTS * each_start + 2 * _FEWEST_POINTS) * density.cost
        self._is_affordable = least_work <= max(work, 4 * _ALLOWANCE)
        evaluations = max(_ALLOWANCE, _SHARE * work) / (density.cost + _OVERHEAD * density.dimension)
        self._starts = int(np.clip(0.6 * evaluations / each_start, _FEWEST_STARTS, _MOST_STARTS))
        self._points = int(np.clip(0.2 * evaluations, _FEWEST_POINTS, _MOST_POINTS))

    def miss(self, values: Floats, is_slow: bool) -> Miss | None:
        """`values` are the chains' draws of the moved nodes, as (chain, draw, element)."""
        if not self._is_affordable:
            return None
        survey = surveyed(self._density, values, self._states, self._starts, self._rng)
        if survey is None or survey.has_relabellings:
            return None
        if self._part.given and not survey.has_far_peak:  # its tails alone would pass the draws' range too often
            return None
        quick = self._compared(survey, survey.mixture, survey.known, self._points, _QUICK_ROUNDS)
        if not quick or not (is_slow or _has_doubt(quick)):
            return None
        best = self._compared(survey, quick.weighted.mixture, survey.known, _THOROUGH * self._points, _THOROUGH_ROUNDS)
        if not best or not (is_slow or _has_doubt(best)):
            return None
        for part in self._part.rescaled:  # even an efficient mixture can lack the end of a curved ridge
            best = self._better(best, part, values)
        return self._judged(best, values, is_slow)

    def _compared(self, survey: Survey, mixture: TMixture, known: Floats, count: int, rounds: int) -> Comparison | None:
        weighted = weighed(survey.density, mixture, known, count, rounds, self._rng)
        return Comparison(survey, weighted) if np.isfinite(weighted.log_mean) else None

    def _better(self, best: Comparison, part: Part, values: Floats) -> Comparison:
        """Weigh in other coordinates too, and keep whichever weighing sees more of the posterior."""
        if not (survey := surveyed(self._densities(part), values, self._states, self._starts, self._rng)):
            return best
        found = self._rng.choice(best.weighted.points, _HANDED_ON, p=best.weighted.weights)
        known = np.vstack([survey.known, survey.density.points(best.survey.density.values(found))])
        other = self._compared(survey, survey.mixture, known, _THOROUGH * self._points, _THOROUGH_ROUNDS)
        return other if other and other.least_log_mean > best.least_log_mean else best

    def _judged(self, best: Comparison, values: Floats, is_slow: bool) -> Miss | None:
        density, names = best.survey.density, f"`{self._part.name}`"
        node = density.names[0]
        if gap := best.disagreement(_CERTAIN):
            node, words, is_certain = gap.node, str(gap), True
        elif (share := best.unvisited_share) > _CERTAIN_SHARE:
            words, is_certain = (
                f"roughly {share:.0%} of the posterior of {names} is in places with no draws",
                True,
            )
        elif gap := best.far_region() or _gap(best, _SUSPECT):
            node, words, is_certain = gap.node, str(gap), False
        elif (name := best.chains_apart(_APART)) and best.weighted.efficiency > _USEFUL:
            node, words, is_certain = name, f"the chains gave different shares to the regions of `{name}`", False
        elif is_slow and best.weighted.efficiency > _USEFUL:
            words, is_certain = f"{names} can be sampled much faster", False
        else:
            return None
        mixes_labellings = has_likely_relabelling(density, values)
        return Miss(
            density.part,
            best.weighted.mixture,
            node,
            words,
            is_certain,
            mixes_labellings,
            best.weighted.efficiency < _GOOD,
        )


def _gap(found: Comparison, errors: float) -> Disagreement | None:
    """A gap that chance gives as seldom, over all the nodes, as it gives one of so many standard errors in two."""
    allowance = 2 * np.log(max(len(found.survey.values) / 2, 1))
    return found.disagreement(np.sqrt(errors**2 + allowance), np.sqrt(_LOPSIDED**2 + allowance))


def _has_doubt(found: Comparison) -> bool:
    """Whether the chains may have missed something, or the weights see too little to tell."""
    is_blind = not found.survey.density.part.is_conditional and found.unseen_share > _MOST_UNSEEN
    is_unvisited = found.unvisited_share > _SUSPECT_SHARE
    return bool(is_blind or is_unvisited or _gap(found, _DOUBTFUL) or found.far_region() or found.chains_apart(_APART))
