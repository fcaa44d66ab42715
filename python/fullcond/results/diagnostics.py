"""R-hat, effective sample size (ESS) and Monte Carlo standard error (MCSE).

They follow Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021), "Rank-normalization, folding, and localization: an
improved R-hat for assessing convergence of MCMC", Bayesian Analysis 16, section 3. Every chain is split in two, so
that a trend shows as disagreement; and draws are replaced by the normal scores of their ranks, so that heavy tails do
no harm. Arrays here are (node, chain, draw), and hold a few nodes at a time so as to stay in the processor's cache.
"""

from __future__ import annotations

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fullcond.dataflow.tables import Floats, Integers

RHAT_LIMIT = 1.01  # the paper's recommendations
LEAST_ESS = 400
LEAST_DRAWS = 4

_CHUNK = 64_000  # numbers
_DIRECT_LAGS = 24  # well-mixed chains need only a few lags; past this many, the FFT is quicker


class Diagnostics(NamedTuple):
    """One number for each node. NaN where the draws hold NaN or are too few, and for the R-hat of a constant."""

    mcse: Floats  # of the mean
    ess_bulk: Floats
    ess_tail: Floats
    rhat: Floats

    @property
    def ess(self) -> Floats:
        return np.fmin(self.ess_bulk, self.ess_tail)

    def shortfall(self, least_ess: float) -> Floats:
        """Roughly how many times longer the chains must be: above 1 for a node that has not converged."""
        # Once chains mix, R-hat - 1 falls in proportion to their length.
        by_rhat = (self.rhat - 1) / (RHAT_LIMIT - 1)
        return np.where(np.isnan(self.rhat), 0.0, np.fmax(by_rhat, least_ess / self.ess))


def diagnose(values: Floats) -> Diagnostics:
    """From draws of shape (chain, draw, node)."""
    chains, draws, nodes = values.shape
    table = np.full((4, nodes), np.nan)
    if draws >= LEAST_DRAWS:
        step = max(1, _CHUNK // (chains * draws))
        with np.errstate(all="ignore"):
            for start in range(0, nodes, step):
                block = np.ascontiguousarray(values[..., start : start + step].transpose(2, 0, 1), dtype=float)
                table[:, start : start + step] = np.where(np.isnan(block).any(axis=(1, 2)), np.nan, _diagnose(block))
    return Diagnostics(*table)


def _diagnose(x: Floats) -> list[Floats]:
    halves = _split(x)
    pooled = halves.reshape(len(x), -1)
    order = _offset(np.argsort(pooled, axis=1))
    ordered = pooled.take(order)
    scores = _normal_scores(ordered, order).reshape(halves.shape)

    # Folding about the median turns a difference in scale into one in location. Sorted draws fold into two sorted
    # runs, which a stable sort merges in one pass.
    middle = pooled.shape[1] // 2
    folded = np.abs(ordered - (ordered[:, middle - 1, None] + ordered[:, middle, None]) / 2)
    merged = _offset(np.argsort(folded, axis=1, kind="stable"))
    folded_scores = _normal_scores(folded.take(merged), order.take(merged)).reshape(halves.shape)

    if x.shape[2] % 2:  # the middle draws are in neither half, but they count towards the quantiles
        ordered = np.sort(x.reshape(len(x), -1), axis=1)
    tails = [_ess((halves <= _quantile(ordered, p)[:, None, None]).astype(float)) for p in (0.05, 0.95)]
    mcse = ordered.std(axis=1, ddof=1) / np.sqrt(_ess(halves))
    is_constant = ordered[:, 0] == ordered[:, -1]
    rhat = np.where(is_constant, np.nan, np.fmax(_rhat(scores), _rhat(folded_scores)))
    return [np.where(is_constant, 0.0, mcse), _ess(scores), np.minimum(*tails), rhat]


def _split(x: Floats) -> Floats:
    half = x.shape[2] // 2
    return (np.delete(x, half, axis=2) if x.shape[2] % 2 else x).reshape(len(x), -1, half)


def _offset(positions: Integers) -> Integers:
    """Positions within rows, as positions in the flattened array."""
    positions += np.arange(len(positions))[:, None] * positions.shape[1]
    return positions


def _quantile(ordered: Floats, p: float) -> Floats:
    below, share = divmod(p * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, int(below) + 1]
    return np.where(low == high, low, low + share * (high - low))


@lru_cache(maxsize=2)
def _score_table(size: int) -> Floats:
    """The normal quantile of (rank - 3/8) / (size + 1/4), for the ranks 1, 1.5, 2, ..., size (equation 14)."""
    shares = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower_half = np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
    return np.concatenate([lower_half, -lower_half[-2::-1]])


def _normal_scores(ordered: Floats, origins: Integers) -> Floats:
    """The scores of sorted rows, each put back where its draw came from. Ties share their mean rank."""
    size, scores = ordered.shape[1], np.empty(ordered.size)
    is_first = np.ones(ordered.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    if is_first.all():
        scores[origins] = _score_table(size)[::2]
    else:
        starts = np.flatnonzero(is_first)
        lengths = np.diff(starts, append=ordered.size)
        scores[origins.ravel()] = np.repeat(_score_table(size)[2 * (starts % size) + lengths - 1], lengths)
    return scores


def _variances(x: Floats) -> tuple[Floats, Floats, Floats]:
    """The draws about their chains' means; W, the variance within chains; and var+, which adds that between them."""
    draws, means = x.shape[2], x.mean(axis=2)
    centred = x - means[..., None]
    within = _autocovariance(centred, 0) * draws / (draws - 1)
    return centred, within, within * (draws - 1) / draws + means.var(axis=1, ddof=1)


def _rhat(x: Floats) -> Floats:
    """sqrt(var+ / W) (equation 4)."""
    _, within, total = _variances(x)
    return np.sqrt(total / within)


def _autocovariance(centred: Floats, lag: int) -> Floats:
    _, chains, draws = centred.shape
    products = centred[:, :, None, lag:] @ centred[:, :, : draws - lag, None]
    return np.asarray(products.sum(axis=(1, 2, 3)) / (chains * draws))


def autocovariances(centred: Floats) -> Floats:
    """At every lag, averaged over the chains: the inverse transform of the power spectrum."""
    draws = centred.shape[2]
    padded = 2 ** (2 * draws - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :draws] / draws


def _ess(x: Floats) -> Floats:
    """The number of draws over 1 + 2 (the sum of the autocorrelations) (equations 10 to 13).

    Far autocorrelations are noise. For a reversible chain, sums of neighbouring pairs of them are positive and
    decreasing (Geyer 1992), so the sum stops at the first pair that is not positive, and none may exceed the last.
    """
    nodes, chains, draws = x.shape
    centred, within, total = _variances(x)
    pair_count = max(1, (draws - 1) // 2)

    def correlation(covariance: Floats) -> Floats:
        return 1 - (within[:, None] - covariance) / total[:, None]

    covariances, has_ended = [within], ~(total > 0)
    for lag in range(1, min(_DIRECT_LAGS, 2 * pair_count)):
        covariances.append(_autocovariance(centred, lag))
        if lag % 2:
            has_ended |= covariances[-2] + covariances[-1] <= 2 * (within - total)
            if has_ended.all():
                break
    rho = correlation(
        np.stack(covariances, axis=1) if has_ended.all() else autocovariances(centred)[:, : 2 * pair_count]
    )
    rho[:, 0] = 1

    pairs = rho[:, ::2] + rho[:, 1::2]
    is_end = ~(pairs > 0)
    is_end[:, -1] = True
    end, every = is_end.argmax(axis=1), np.arange(nodes)
    counted = np.where(np.arange(pairs.shape[1]) < end[:, None], np.minimum.accumulate(pairs, axis=1), 0)
    # The first lag of the last pair is kept, which steadies the estimate for antithetic chains; so does the floor.
    last = np.where(pairs[every, end] >= 0, rho[every, 2 * end], np.maximum(rho[every, 2 * end], 0))
    time = np.maximum(2 * counted.sum(axis=1) - 1 + last, 1 / np.log10(chains * draws))
    return np.where(np.ptp(x, axis=(1, 2)) == 0, chains * draws, chains * draws / time)
