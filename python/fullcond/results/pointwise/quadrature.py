"""Adaptive quadrature for very many small integrals at once: one for each draw and observation.

Each integral has a centre and a scale of its own. Its points are evenly spread quantiles of a heavy-tailed density q
with that centre and scale, and the integral of f is estimated by the mean of f / q. The mean and covariance of f over
those points give the next centre and scale, until the points describe f well.

In one dimension this is the trapezium rule after a change of variable, whose error falls exponentially for a smooth f.
The points are shifted at random for each draw, so what error remains averages out over the draws.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from fullcond.indexing import Flags, Floats, Integers

_MOST_POINTS, _MOST_ROUNDS = 2048, 40
_POINTS_FOR_PEAKS = 512  # with fewer, the points may close in on one peak and lose the others
_TOLERANCE = 0.02  # of the log integral from half of the points, in root mean square over the draws
_USELESS = 0.2  # the same, past which the result is not to be used
_ROUNDS_PER_DOUBLING = 4  # of the points, for an integrand that they have not yet caught
_EMPTY_ROUNDS = 3  # in which an integrand is zero at every point, before it is taken to be zero everywhere
_VALLEY = 2  # a dip in the log integrand that is deep enough to hide one peak from another
_WIDTH = 1.3  # of q, in standard deviations of f


class Integrals(NamedTuple):
    """The logs of some integrals, and which of them are not to be trusted."""

    logs: Floats  # (draw, observation)
    failed: Flags  # for each observation, that its integrals could not be found accurately


def log_sum_exp(logs: Floats) -> Floats:
    """The log of the sum of exp(logs) over the first axis."""
    top = np.nan_to_num(logs.max(axis=0), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


def integrate(
    log_integrand: Callable[[Integers, Floats], Floats], centres: Floats, scales: Floats, rng: np.random.Generator
) -> Integrals:
    """Integrals over the whole of a few dimensions, from rough centres and scales as (draw, observation, dimension).

    log_integrand(draws, points) takes one point for each observation at some of the draws. It is never NaN.
    """
    draws, count, dimension = centres.shape
    result, errors = np.full((draws, count), -np.inf), np.zeros((draws, count))
    roots = scales[..., None] * np.eye(dimension)  # Cholesky factors of the covariances
    unsettled, size = np.arange(draws), min(16 * 4 ** (dimension - 1), _MOST_POINTS // 2)
    needed = size * 0.4**dimension  # effective points, for a centre and scale to count as right
    for turn in range(1, _MOST_ROUNDS + 1):
        standard, log_q = _points(size, dimension, len(unsettled), rng)
        logs = np.array([log_integrand(unsettled, centres + _times(roots, point[:, None])) for point in standard])
        if dimension == 1 and size < _POINTS_FOR_PEAKS and _has_several_peaks(standard[:, ::8], logs[:, ::8]):
            size = _POINTS_FOR_PEAKS
            continue
        logs += np.log(np.einsum("...kk->...k", roots)).sum(axis=-1) - log_q.sum(axis=-1)[..., None]
        top = np.nan_to_num(logs.max(axis=0), neginf=0.0)
        weights = np.exp(logs - top)
        first_half, second_half = weights.reshape(2, size // 2, *top.shape).sum(axis=1)
        total = first_half + second_half
        with np.errstate(divide="ignore", invalid="ignore"):
            result[unsettled] = top + np.log(total / size)
            error = np.where(total == 0, 0, np.minimum(np.abs(np.log(first_half / second_half)) / 2, 1))
            effective = total**2 / np.einsum("p...,p...", weights, weights)
        is_caught = np.where(total == 0, turn >= _EMPTY_ROUNDS, effective >= needed)
        errors[unsettled] = np.where(is_caught, error, 1)

        # Accuracy is judged over all the draws, since keeping those whose halves happen to agree would bias the rest.
        is_fine = (np.where(is_caught, error**2, 0).sum(axis=0) <= _TOLERANCE**2 * is_caught.sum(axis=0)).all()
        goes_on = ~(is_caught.all(axis=1) & (is_fine or size == _MOST_POINTS))
        if not goes_on.any():
            break
        centres, roots, unsettled = centres[goes_on], roots[goes_on], unsettled[goes_on]
        centres, roots = _adapted(centres, roots, standard[:, goes_on], log_q[:, goes_on], logs[:, goes_on])
        if (not is_fine and turn > 1 and is_caught.mean() > 0.9) or turn % _ROUNDS_PER_DOUBLING == 0:
            size = min(2 * size, _MOST_POINTS)
    return Integrals(result, np.sqrt(np.mean(errors**2, axis=0)) > _USELESS)


def _has_several_peaks(standard: Floats, logs: Floats) -> bool:
    """Whether some integrand of one variable falls and then rises again, along its points."""
    ordered = np.take_along_axis(logs, np.argsort(standard, axis=0), axis=0)
    left, right = np.maximum.accumulate(ordered), np.maximum.accumulate(ordered[::-1])[::-1]
    return bool((np.minimum(left, right) > ordered + _VALLEY).any())


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...kl,...l->...k", matrices, vectors))


@cache
def _sobol(size: int, dimension: int) -> Floats:
    """Points that fill the unit cube evenly, and so does each half of them."""
    from scipy.stats import qmc

    return qmc.Sobol(dimension, scramble=False).random(size)


def _points(size: int, dimension: int, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Quantiles of Student's t with 2 degrees of freedom, and their log densities, as (point, draw, dimension)."""
    uniform = np.clip((_sobol(size, dimension)[:, None] + rng.random((draws, dimension))) % 1, 1e-12, 1 - 1e-12)
    spread = 2 * uniform * (1 - uniform)
    return _WIDTH * (2 * uniform - 1) / np.sqrt(spread), 1.5 * np.log(spread) - np.log(_WIDTH)


def _adapted(centres: Floats, roots: Floats, standard: Floats, log_q: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """The mean and the Cholesky factor of the covariance of each integrand, from its weighted points."""
    size, _, dimension = standard.shape
    # Weights are flattened until a quarter of the points count, so that a second peak is not lost on the way in.
    with np.errstate(invalid="ignore", divide="ignore"):
        logs = np.nan_to_num(logs - logs.max(axis=0), nan=0.0, neginf=-np.inf)
        quartile = -np.partition(logs, 3 * size // 4, axis=0)[3 * size // 4]
        weights = np.exp(logs * np.where(quartile < np.inf, np.minimum(3 / np.abs(quartile), 1), 1))
    weights /= weights.sum(axis=0)
    mean = np.einsum("pdo,pdk->dok", weights, standard, optimize=True)
    squares = standard[..., None] * standard[..., None, :]
    # A point stands for a cell, so however the weights fall, the scale does not drop below the cells' width.
    squares += (size ** (-1 / dimension) * np.exp(-log_q) / 3).clip(max=1e3)[..., None] ** 2 * np.eye(dimension)
    covariance = np.einsum("pdo,pdkl->dokl", weights, squares, optimize=True) - mean[..., None] * mean[..., None, :]
    covariance += 1e-9 * np.einsum("...kk", covariance)[..., None, None] * np.eye(dimension)
    root = np.sqrt(covariance) if dimension == 1 else np.linalg.cholesky(covariance)
    return centres + _times(roots, mean), np.einsum("...kl,...lm->...km", roots, root)
