"""A mixture of multivariate t distributions: a proposal with several modes and heavy tails."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fullcond.indexing import Floats

DEGREES = 4  # of freedom: tails heavier than most posteriors', and still a finite variance


@dataclass(frozen=True, eq=False)
class TMixture:
    """A draw from component k is means[k] + roots[k] @ t, where t is a standard multivariate t vector."""

    weights: Floats  # (component,), which sum to 1
    means: Floats  # (component, coordinate)
    roots: Floats  # (component, coordinate, coordinate)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def inverse_roots(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots), float)

    @cached_property
    def log_heights(self) -> Floats:
        """The log of each component's weight times its density at its mean."""
        half = self.dimension / 2
        constant = math.lgamma(DEGREES / 2 + half) - math.lgamma(DEGREES / 2) - half * math.log(DEGREES * math.pi)
        return np.asarray(np.log(self.weights) - np.linalg.slogdet(self.roots)[1] + constant)

    def squared_distances(self, points: Floats) -> Floats:
        """The squared Mahalanobis distances, of shape (component, point)."""
        columns = np.ascontiguousarray(points.T)
        each = (inverse @ (columns - m[:, None]) for m, inverse in zip(self.means, self.inverse_roots, strict=True))
        return np.array([np.einsum("dn,dn->n", own, own) for own in each])  # one at a time, they stay in the cache

    def log_terms(self, squared_distances: Floats) -> Floats:
        """The log of each component's weight times its density, of shape (component, point)."""
        return self.log_heights[:, None] - (DEGREES + self.dimension) / 2 * np.log(1 + squared_distances / DEGREES)

    def log_density(self, points: Floats) -> Floats:
        terms = self.log_terms(self.squared_distances(points))
        largest = terms.max(axis=0)
        return np.asarray(largest + np.log(np.exp(terms - largest).sum(axis=0)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, in the order of their components."""
        t = rng.standard_normal((count, self.dimension)) / np.sqrt(rng.chisquare(DEGREES, (count, 1)) / DEGREES)
        shares = np.split(t, np.cumsum(rng.multinomial(count, self.weights))[:-1])
        return np.concatenate([m + own @ root.T for m, root, own in zip(self.means, self.roots, shares, strict=True)])

    def rows(self) -> list[list[float]]:
        """The weight, mean and root of each component, as plain numbers."""
        return list(np.column_stack([self.weights, self.means, self.roots.reshape(len(self.roots), -1)]).tolist())

    @staticmethod
    def from_rows(rows: list[list[float]], dimension: int) -> TMixture:
        """The inverse of `rows`. Raises ValueError if they are not those of a mixture in so many coordinates."""
        table = np.array(rows, float).reshape(len(rows), 1 + dimension + dimension**2)
        weights, means, roots = np.split(table, [1, 1 + dimension], axis=1)
        return TMixture(weights[:, 0], means, roots.reshape(-1, dimension, dimension))
