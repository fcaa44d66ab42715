"""Integrating a function of the draws over standard normal and discrete coordinates, by a rule that is fine enough."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import numpy as np

from fullcond.dataflow.vector import Input, Vector
from fullcond.indexing import Floats
from fullcond.run.draws import Draws

POINT = Input("point of quadrature", 64)  # a coordinate for each dimension
MOST_POINTS = 15_000
_ORDERS = (1, 3, 6, 10, 16, 24, 34, 48, 68, 96, 192, 384)  # of Gauss-Hermite quadrature
_TOLERANCE, _TOLERABLE = 1e-6, 1e-3  # the relative errors at which a rule is taken, and above which there is a warning
_LARGE, _LOOSE = 5e6, 1e-4  # so many numbers get this tolerance, which is still far below the Monte Carlo error
_PILOT = 200_000  # numbers on which a rule is tried
_SOBOL_POINTS = 4096


@dataclass(frozen=True)
class Integrand:
    """Expected values as a function of the draws, and of a `POINT` in the nodes that are averaged over."""

    vector: Vector
    sizes: list[int]  # for each dimension: 0 if it is standard normal, and otherwise how many values it counts from 0
    shape: tuple[int, ...]  # the response's, and then the number of its categories if it has them


def evaluated(
    draws: Draws, integrands: Sequence[Integrand], seed: int, digest: Callable[[Floats], Floats] = lambda values: values
) -> list[Floats]:
    """Each integral as (chain, draw, ...). `digest` reduces a few draws' values at a time.

    Integrands with the same dimensions share a rule, so that a difference between them keeps its digits.
    """
    integrals = [_Integral(draws, each) for each in integrands]
    orders: dict[tuple[int, ...], list[int]] = {}
    for each in integrals:
        own = each.orders()
        orders[each.sizes] = list(map(max, own, orders.get(each.sizes, own)))
    return [each.at_every_draw(orders[each.sizes], seed, digest) for each in integrals]


class _Integral:
    def __init__(self, draws: Draws, integrand: Integrand) -> None:
        self.draws, self.sizes = draws, tuple(integrand.sizes)
        self.is_normal = np.equal(self.sizes, 0)
        self.compiled = draws.compiled(integrand.vector, [POINT] if self.sizes else [])
        few = draws.at_most(max(8, min(500, _PILOT // self.compiled.size))).values
        self.pilot = few.reshape(len(few) * few.shape[1], few.shape[2])

    def orders(self) -> list[int]:
        """For each normal dimension, the first order that the next agrees with. With many, a grid is no use."""
        if (normals := int(self.is_normal.sum())) > 4:
            return [MOST_POINTS] * normals
        is_large = math.prod(self.draws.values.shape[:2]) * self.compiled.size > _LARGE
        orders, tolerance = [], _LOOSE if is_large else _TOLERANCE
        for dimension in range(normals):
            trials = ([order if k == dimension else 3 for k in range(normals)] for order in _ORDERS)
            values = (self.summed(self._grid(trial), self.pilot, 0) for trial in trials)
            for k, (coarse, fine) in enumerate(pairwise(values)):
                if _error(coarse, fine) < tolerance:
                    orders.append(_ORDERS[k])
                    break
            else:
                _warn_if_apart(coarse, fine)
                orders.append(_ORDERS[-1])
        return orders

    def _grid(self, orders: list[int]) -> tuple[Floats, Floats]:
        from scipy.special import roots_hermitenorm

        lines = [roots_hermitenorm(order) for order in orders]
        weights = [math.prod(each) for each in product(*(w / w.sum() for _, w in lines))]
        return np.array(list(product(*(x for x, _ in lines)))), np.array(weights)

    def _sobol(self) -> tuple[Floats, Floats]:
        """Evenly spread points. Every draw gets the same, so their error does not pass for uncertainty."""
        from scipy.special import ndtri
        from scipy.stats import qmc

        points = ndtri(qmc.Sobol(int(self.is_normal.sum()), seed=0).random(_SOBOL_POINTS))
        half, whole = ((np.vstack([x, -x]), np.full(2 * len(x), 0.5 / len(x))) for x in (points[:2048], points))
        _warn_if_apart(self.summed(half, self.pilot, 0), self.summed(whole, self.pilot, 0))
        return whole

    def summed(self, rule: tuple[Floats, Floats], states: Floats, seed: int) -> Floats:
        """The weighted sum over a rule's points in the normal dimensions, and over all the values of the others."""
        if not self.sizes:
            return self.compiled(states, seed)
        point, result = np.zeros((len(states), POINT.size)), 0.0
        for values in product(*(range(size) for size in self.sizes if size)):
            point[:, np.flatnonzero(~self.is_normal)] = values
            for normals, weight in zip(*rule, strict=True):
                point[:, np.flatnonzero(self.is_normal)] = normals
                result += weight * self.compiled(states, seed, point)
        return np.asarray(result)

    def at_every_draw(self, orders: list[int], seed: int, digest: Callable[[Floats], Floats]) -> Floats:
        rule = (np.zeros((1, 0)), np.ones(1))
        if orders:
            rule = self._grid(orders) if math.prod(orders) <= MOST_POINTS else self._sobol()
        summed, (chains, length) = partial(self.summed, rule), self.draws.values.shape[:2]
        result, start, compiled = np.empty(0), 0, self.compiled
        for chunk in self.draws.mapped(lambda *given: digest(summed(*given)), compiled.step, compiled.size, seed):
            result = result if start else np.empty((chains * length, *chunk.shape[1:]))
            result[start : start + len(chunk)], start = chunk, start + len(chunk)
        return result.reshape(chains, length, *result.shape[1:])


def _error(coarse: Floats, fine: Floats) -> float:
    """The largest difference, as a share of the value or of the typical value."""
    is_finite = np.isfinite(fine) & np.isfinite(coarse) & (fine != coarse)
    sizes = np.abs(fine[is_finite])
    return float(np.max(np.abs(fine[is_finite] - coarse[is_finite]) / (sizes + np.median(sizes)))) if sizes.any() else 0


def _warn_if_apart(coarse: Floats, fine: Floats) -> None:
    if (error := _error(coarse, fine)) > _TOLERABLE:
        warnings.warn(
            f"In some draws the average over the effects may be out by {min(error, 1):.1%}, or not exist, as happens "
            'if their tails are heavy. `effects="zero"` needs no average.',
            stacklevel=2,
        )
