"""Do the chains give each region the share of the posterior that the importance weights give it?

A region is all that lies to one side of a cut in one node. The cuts are quantiles of the chains and of the weighted
draws, so they part any two modes, and mark off the tails.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fullcond.indexing import Flags, Floats
from fullcond.search.survey import Survey
from fullcond.search.weighing import THINLY_COVERED, Weighted

_LEVELS = np.array([0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98])
_LEAST_GAP = 0.005  # between two shares, that is worth mending
_BATCHES = 8  # of each chain, whose means give the Monte Carlo error
_USABLE_ESS = 200  # chains are held to this error at least, or those stuck apart would excuse themselves
_BY_CHANCE = 8  # draws' worth of the posterior: more than exact draws would leave beyond their range
_MOST_INFLATION = 4  # of a share's variance; a share that is smaller still is not so by chance
_WIDENING = 0.2  # the share of a variance that makes a small region matter


@dataclass(frozen=True)
class Disagreement:
    """The share of the posterior in which a node is at most `cut`, by the weights and by the chains."""

    node: str
    cut: float
    weighed: float
    sampled: float

    def __str__(self) -> str:
        """In terms of the side to which the chains gave too little."""
        side, weighed, sampled = "at most", self.weighed, self.sampled
        if sampled > weighed:
            side, weighed, sampled = "above", 1 - weighed, 1 - sampled
        visits = f"only {_percent(sampled)} of the draws were" if sampled else "none of the draws were"
        return f"`{self.node}` is {side} {self.cut:.4g} with probability {_percent(weighed)}, but {visits}"


def _percent(share: float) -> str:
    return "over 99.9%" if share > 0.999 else f"{100 * share:.2g}%" if share < 0.1 else f"{share:.1%}"


class Comparison:
    """The chains' draws beside the weighted ones.

    Where effects are carried or given, the weights are conditional on one draw of them, so only the range is compared.
    """

    def __init__(self, survey: Survey, weighted: Weighted) -> None:
        self.survey, self.weighted = survey, weighted
        self._is_possible, self._log_cap = weighted.weights > 0, _cap(weighted)
        self._weights = weighted.weights[self._is_possible]
        self._ours = survey.density.values(weighted.points[self._is_possible]).T.copy()  # (node, point)
        self._theirs = np.sort(survey.values.reshape(len(self._ours), -1), axis=1)  # (node, draw)
        self._visited_ratios = survey.heights - weighted.mixture.log_density(survey.visited)

    @cached_property
    def unseen_share(self) -> float:
        """The share of the chains' draws where the mixture hardly goes. The weights and their errors leave it out."""
        return float(np.mean(~np.isfinite(self._visited_ratios) | (self._visited_ratios > self._log_cap)))

    @cached_property
    def _is_beyond(self) -> tuple[Flags, Flags]:
        """For each node and weighted point, whether it is below all the chains' draws, and whether above."""
        return _nudged(self._ours) < self._theirs[:, :1], self._ours > _nudged(self._theirs[:, -1:])

    @property
    def share_out_of_reach(self) -> float:
        """The weight outside the range of the chains' draws, less what chance would leave there."""
        by_chance = _BY_CHANCE * self.survey.density.dimension / self._theirs.shape[1]
        return float(self._weights @ np.logical_or(*self._is_beyond).any(axis=0) - by_chance)

    @property
    def unvisited_share(self) -> float:
        """That, or the weight of higher importance ratios than the chains met, as on a thin ridge."""
        if self.survey.density.part.is_conditional:
            return self.share_out_of_reach
        is_higher = self.weighted.log_ratios > self._visited_ratios.max()
        by_chance = _BY_CHANCE / len(self._visited_ratios)
        return max(self.share_out_of_reach, float(self.weighted.weights[is_higher].sum() - by_chance))

    @property
    def least_log_mean(self) -> float:
        """A value that the log of the density's integral surely exceeds. It is highest if the mixture sees most."""
        capped = replace(self.weighted, log_ratios=np.minimum(self.weighted.log_ratios, self._log_cap))
        return capped.log_mean - 3 * capped.log_error

    def disagreement(self, errors: float, if_lopsided: float | None = None) -> Disagreement | None:
        """The largest gap of more than so many standard errors, or `if_lopsided` where one share is twice the other.

        Chains seldom enter a small region, so the error of their share of it is known only roughly.
        """
        if self.survey.density.part.is_conditional:
            return None
        cuts, p, q, standard_errors = self._at_cuts
        gaps = np.abs(p - q)
        is_lopsided = gaps > np.min([p, q, 1 - p, 1 - q], axis=0).clip(2 * _LEAST_GAP)
        allowed = np.where(is_lopsided, if_lopsided or errors, errors) * standard_errors
        if not (is_beyond := gaps - self.unseen_share > np.maximum(allowed, _LEAST_GAP)).any():
            return None
        worst = np.unravel_index(np.where(is_beyond, gaps, 0).argmax(), gaps.shape)
        return Disagreement(self.survey.density.names[worst[0]], cuts[worst], p[worst], q[worst])

    @cached_property
    def _at_cuts(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The cuts, the weights' and the chains' shares below them, and each gap's standard error, as (node, cut)."""
        # The largest ratios are capped, or a single one would make the errors so large that no gap could be told.
        weights = np.exp(np.minimum(self.weighted.log_ratios[self._is_possible] - self._log_cap, 0))
        weights /= weights.sum()
        draws, found = self._theirs.shape[1], []
        quantiles = self._theirs[:, (np.concatenate([[0], _LEVELS, [1]]) * (draws - 1)).astype(int)]
        for ours, theirs, own in zip(self._ours, self.survey.values, quantiles, strict=True):
            order = np.argsort(ours)
            ordered, padded = ours[order], np.append(0, weights[order])
            mass, squares = padded.cumsum(), (padded**2).cumsum()
            cuts = _nudged(np.append(ordered[mass.searchsorted(_LEVELS) - 1], own))
            below = ordered.searchsorted(cuts, side="right")
            found.append([cuts, mass[below], squares[below], *_shares(theirs <= cuts[:, None, None])])
        cuts, p, squares, q, ess = np.swapaxes(found, 0, 1)
        p = p.clip(0, 1)
        # A share that is too small by chance seems too precise, so both errors are those of the share nearer to 1/2.
        spread = np.maximum(p * (1 - p), q * (1 - q))
        variance = (1 - p) ** 2 * squares + p**2 * (weights @ weights - squares).clip(0)
        variance *= (spread / (p * (1 - p) + 1e-300)).clip(1, _MOST_INFLATION)
        return cuts, p, q, np.sqrt(variance + spread / ess.clip(_usable_ess(draws), draws))

    def chains_apart(self, errors: float) -> str | None:
        """A node on whose share below some cut one chain differs from the rest, by so many standard errors.

        A chain that misses a small region hardly moves R-hat, and widens the pooled share's error enough to hide it.
        """
        _, chains, length = self.survey.values.shape
        if chains < 2 or self.survey.density.part.is_conditional:
            return None
        for name, values, cuts in zip(self.survey.density.names, self.survey.values, self._at_cuts[0], strict=True):
            means = _batch_means(values <= cuts[:, None, None])
            own, pooled = means.mean(axis=2), means.mean(axis=(1, 2))
            gaps = np.abs(own - pooled[:, None]).max(axis=1)
            within = means.var(axis=2, ddof=1).mean(axis=1) / means.shape[2]
            variances = np.maximum(within, pooled * (1 - pooled) / length) * (1 - 1 / chains)
            if (gaps > np.maximum(errors * np.sqrt(variances), (chains - 1) * _LEAST_GAP)).any():
                return name
        return None

    def far_region(self) -> Disagreement | None:
        """A region beyond all the draws that may be small, but is so far out that it changes a standard deviation."""
        for node, (ours, theirs) in enumerate(zip(self._ours, self._theirs, strict=True)):
            for sampled, cut in enumerate(theirs[[0, -1]]):
                is_beyond = self._is_beyond[sampled][node]
                beyond = self._weights[is_beyond]
                is_missed = beyond.sum() - np.sqrt(beyond @ beyond) > _BY_CHANCE / theirs.size
                if is_missed and beyond @ (ours[is_beyond] - theirs.mean()) ** 2 > _WIDENING * theirs.var():
                    return Disagreement(self.survey.density.names[node], cut, abs(sampled - beyond.sum()), sampled)
        return None


def _nudged(values: Floats) -> Floats:
    """Just past any values that are equal to these but for rounding or underflow."""
    return values + (1e-12 * np.abs(values) + 1e-290)


def mixes_slowly(values: Floats, least_ess: float = 0) -> bool:
    """Whether some node's draws, of shape (node, chain, draw), seldom cross their median.

    With a `least_ess`, they must have that effective sample size, and in both tails too.
    """
    ordered = np.sort(values[..., ::5].reshape(len(values), -1), axis=1)
    levels = [0.05, 0.5, 0.95] if least_ess else [0.5]
    cuts = (ordered[:, int(level * (ordered.shape[1] - 1)), None, None] for level in levels)
    return any((_shares(values <= cut)[1] < max(least_ess, _usable_ess(values[0].size))).any() for cut in cuts)


def _usable_ess(draws: int) -> float:
    return min(_USABLE_ESS, draws / 20)


def _shares(events: Flags) -> tuple[Floats, Floats]:
    """Each event's share of the draws, and its effective sample size. Their shape is (event, chain, draw)."""
    count, chains, length = events.shape
    means = _batch_means(events).reshape(count, -1)
    q = means.sum(axis=1) / means.shape[1]
    variance = ((means - q[:, None]) ** 2).sum(axis=1) / (means.shape[1] * (means.shape[1] - 1))
    return q, np.where(q * (1 - q) > 0, q * (1 - q) / variance, chains * length / 4)


def _batch_means(events: Flags) -> Floats:
    """From (event, chain, draw) to each event's share of each batch of draws, as (event, chain, batch)."""
    count, chains, length = events.shape
    batches = min(max(_BATCHES, 4 * _BATCHES // chains), length)
    in_batches = events[..., length % batches :].reshape(count, chains, batches, -1)
    return np.asarray(in_batches.view(np.uint8).sum(axis=3, dtype=np.uint16) / in_batches.shape[3])


def _cap(weighted: Weighted) -> float:
    """The highest log ratio at which the draws can be capped so that none weighs more than `THINLY_COVERED`."""
    if (heaviest := weighted.weights.max()) <= THINLY_COVERED:
        return float(weighted.log_ratios.max() + np.log(THINLY_COVERED / heaviest))
    ordered = np.sort(weighted.log_ratios[np.isfinite(weighted.log_ratios)])
    above = np.arange(len(ordered))[::-1]
    totals = np.exp(np.logaddexp.accumulate(ordered) - ordered) + above  # of the capped ratios, in units of the cap
    return float(ordered[totals * THINLY_COVERED >= 1].max(initial=ordered[0]))
