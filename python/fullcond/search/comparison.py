"""Do the chains give each region the share of the posterior that the importance weights give it?

A region is all that lies to one side of a cut in one node. The cuts are quantiles of the chains and of the weighted
draws, so they part any two modes, and mark off the tails.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fullcond.indexing import Flags, Floats
from fullcond.search.survey import Survey
from fullcond.search.weighing import THINLY_COVERED, Weighted

_LEVELS = np.array([0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98])
_LEAST_GAP = 0.005  # between two shares, that is worth mending
_BATCHES = 8  # of each chain, whose means give the Monte Carlo error
_USABLE_ESS = 200  # chains are held to this error at least, or those stuck apart would excuse themselves
_BY_CHANCE = 8  # draws' worth of the posterior: more than exact draws would leave beyond their range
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

    Where effects are carried, the weights are conditional on one draw of them, so only the range is compared.
    """

    def __init__(self, survey: Survey, weighted: Weighted) -> None:
        self.survey, self.weighted = survey, weighted
        self._is_possible, self._log_cap = weighted.weights > 0, _cap(weighted.log_ratios)
        drawn = survey.density.values(weighted.points[self._is_possible])
        self._nodes = list(zip(survey.density.names, drawn.T, survey.values, strict=True))
        self._visited_ratios = survey.heights - weighted.mixture.log_density(survey.visited)

    @property
    def unseen_share(self) -> float:
        """The share of the chains' draws where the mixture hardly goes. The weights and their errors leave it out."""
        return float(np.mean(~np.isfinite(self._visited_ratios) | (self._visited_ratios > self._log_cap)))

    @property
    def share_out_of_reach(self) -> float:
        """The weight outside the range of the chains' draws, less what chance would leave there."""
        points, draws = self.weighted.points, self.survey.chains.reshape(-1, self.survey.density.dimension).T.copy()
        is_outside = ((points < draws.min(axis=1)) | (points > draws.max(axis=1))).any(axis=1)
        return float(self.weighted.weights[is_outside].sum() - _BY_CHANCE * len(draws) / draws.shape[1])

    @property
    def unvisited_share(self) -> float:
        """That, or the weight of higher importance ratios than the chains met, as on a thin ridge."""
        if self.survey.density.part.carried:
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
        if self.survey.density.part.carried:
            return None
        # The largest ratios are capped, or a single one would make the errors so large that no gap could be told.
        weights = np.exp(np.minimum(self.weighted.log_ratios[self._is_possible] - self._log_cap, 0))
        weights /= weights.sum()
        found = []
        for name, ours, theirs in self._nodes:
            order = np.argsort(ours)
            mass, squares = np.r_[0, weights[order].cumsum()], np.r_[0, (weights[order] ** 2).cumsum()]
            quantiles = np.sort(theirs, axis=None)[(np.r_[0, _LEVELS, 1] * (theirs.size - 1)).astype(int)]
            cuts = np.r_[ours[order[np.searchsorted(mass, _LEVELS) - 1]], quantiles]
            cuts += 1e-12 * np.abs(cuts) + 1e-290  # past any values that are equal but for rounding or underflow
            below = np.searchsorted(ours[order], cuts, side="right")
            p = mass[below].clip(0, 1)
            variance = (1 - p) ** 2 * squares[below] + p**2 * (squares[-1] - squares[below])

            q, ess = _shares(theirs <= cuts[:, None, None])
            variance += np.maximum(p * (1 - p), q * (1 - q)) / ess.clip(_usable_ess(theirs.size), theirs.size)
            is_lopsided = np.abs(p - q) > np.min([p, q, 1 - p, 1 - q], axis=0).clip(2 * _LEAST_GAP)
            allowed = np.where(is_lopsided, if_lopsided or errors, errors) * np.sqrt(variance)
            is_beyond = np.abs(p - q) - self.unseen_share > np.maximum(allowed, _LEAST_GAP)
            found += [Disagreement(name, cuts[k], p[k], q[k]) for k in np.flatnonzero(is_beyond)]
        return max(found, key=lambda gap: abs(gap.weighed - gap.sampled), default=None)

    def far_region(self) -> Disagreement | None:
        """A region beyond all the draws that may be small, but is so far out that it changes a standard deviation."""
        weights = self.weighted.weights[self._is_possible]
        for name, ours, theirs in self._nodes:
            for cut, sign, sampled in ((theirs.min(), -1, 0), (theirs.max(), 1, 1)):
                is_beyond = sign * ours > sign * cut
                beyond = weights[is_beyond]
                is_missed = beyond.sum() - np.sqrt(beyond @ beyond) > _BY_CHANCE / theirs.size
                if is_missed and beyond @ (ours[is_beyond] - theirs.mean()) ** 2 > _WIDENING * theirs.var():
                    return Disagreement(name, cut, abs(sampled - beyond.sum()), sampled)
        return None


def mixes_slowly(values: Floats, least_ess: float = 0) -> bool:
    """Whether some node's draws, of shape (node, chain, draw), seldom cross their median.

    With a `least_ess`, they must have that effective sample size, and in both tails too.
    """
    cuts = np.quantile(values[..., ::5], [0.05, 0.5, 0.95] if least_ess else [0.5], axis=(1, 2), keepdims=True)
    return any((_shares(values <= cut)[1] < max(least_ess, _usable_ess(values[0].size))).any() for cut in cuts)


def _usable_ess(draws: int) -> float:
    return min(_USABLE_ESS, draws / 20)


def _shares(events: Flags) -> tuple[Floats, Floats]:
    """Each event's share of the draws, and its effective sample size. Their shape is (event, chain, draw)."""
    count, chains, length = events.shape
    batches = min(max(_BATCHES, 4 * _BATCHES // chains), length)
    in_batches = events[..., length % batches :].reshape(count, chains * batches, -1)
    means = in_batches.view(np.uint8).sum(axis=2, dtype=np.uint16) / in_batches.shape[2]
    q = means.mean(axis=1)
    return q, np.nan_to_num(means.shape[1] * q * (1 - q) / means.var(axis=1, ddof=1), nan=chains * length / 4)


def _cap(log_ratios: Floats) -> float:
    """The highest log ratio at which the draws can be capped so that none weighs more than `THINLY_COVERED`."""
    ordered = np.sort(log_ratios[np.isfinite(log_ratios)])
    above = np.arange(len(ordered))[::-1]
    totals = np.exp(np.logaddexp.accumulate(ordered) - ordered) + above  # of the capped ratios, in units of the cap
    if totals[-1] * THINLY_COVERED >= 1:
        return float(ordered[-1] + np.log(totals[-1] * THINLY_COVERED))
    return float(ordered[totals * THINLY_COVERED >= 1].max(initial=ordered[0]))
