"""Least squares, and linear mixed models by REML or maximum likelihood (Bates et al. 2015, section 3.4).

Given theta, the coefficients b and z minimise r2 = |y - X b - A z|^2 + |z|^2, and the best sigma^2 is r2 / df. With
both put in, -2 log likelihood is

    log det Q + df (1 + log(2 pi r2 / df)),    df = n

REML integrates b out too. That adds log det S, where S = X'X - X'A inverse(Q) A'X, and makes df = n - p.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fullcond.classical.effects import Effects
from fullcond.indexing import Floats


@dataclass(frozen=True)
class Point:
    """A regression at given variance parameters, with the coefficients at their best."""

    deviance: float
    b: Floats
    z: Floats
    information: Floats  # about b, with z integrated out
    sigma: float = 1.0  # the unit of z and of the information
    gradient: Floats | None = None


class Linear:
    """A linear mixed model, whose x must be whitened. `variance` is sigma^2, if that is known."""

    def __init__(self, x: Floats, y: Floats, effects: Effects, reml: bool, variance: float | None = None) -> None:
        self.x, self.effects, self.reml, self.variance = x, effects, reml, variance
        self.least_squares = x.T @ y / len(y)  # since x is whitened; taking it out first saves digits below
        self.sides = np.column_stack([x, y - x @ self.least_squares])
        self.df = len(y) - x.shape[1] if reml else len(y)

    def at(self, theta: Floats) -> Point:
        """The profiled deviance at theta, with the best coefficients."""
        effects, entries = self.effects, self.effects.entries(theta)
        solved = effects.solve(entries, np.ones(len(entries)), self.sides)
        # Regress each column of X, and y, on A. What is left of them makes an ordinary regression for b.
        left = self.sides - effects.times(entries, solved.solutions)
        products = left.T @ left + solved.solutions.T @ solved.solutions
        information, covariance = products[:-1, :-1], np.linalg.inv(products[:-1, :-1])
        mix = np.append(-covariance @ products[:-1, -1], 1)
        residuals, z = left @ mix, solved.solutions @ mix
        squares = residuals @ residuals + z @ z
        variance = self.variance or squares / self.df
        deviance = solved.log_determinant + squares / variance + self.df * np.log(2 * np.pi * variance)
        if self.reml:
            deviance += np.linalg.slogdet(information)[1]

        gradient = None
        if len(solved.inverse):  # b and z are at a minimum, so their own movement adds nothing
            by_entry = residuals[:, None] * z[effects.columns] / variance
            if self.reml:  # the derivative of log det S
                for column, solution in zip((left[:, :-1] @ covariance).T, solved.solutions.T, strict=False):
                    by_entry += column[:, None] * solution[effects.columns]
            gradient = effects.gradient(entries, solved, -2 * by_entry)
        return Point(deviance, self.least_squares - mix[:-1], z, information, np.sqrt(variance), gradient)
