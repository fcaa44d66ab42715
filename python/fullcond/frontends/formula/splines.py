"""The spline bases of R's `bs` and `ns`, and of mgcv's `s`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fullcond.indexing import Floats

if TYPE_CHECKING:
    from scipy.interpolate import BSpline, CubicSpline

_MOST_KNOTS = 300  # of a thin plate spline; with more distinct values, the knots are evenly spaced among them


def _b_splines(knots: Floats, degree: int) -> BSpline:
    """All but the first, which with them would add up to the intercept."""
    from scipy.interpolate import BSpline

    padded = np.pad(knots, degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree)


def _straight_beyond(curves: BSpline | CubicSpline, x: Floats, knots: Floats) -> Floats:
    inside = np.clip(x, knots[0], knots[-1])
    return np.asarray(curves(inside) + (x - inside)[:, None] * curves(inside, 1))


def b_splines(x: Floats, knots: Floats, degree: int) -> Floats:
    """R's `bs`. Beyond the boundary knots, the outermost polynomials go on."""
    return np.asarray(_b_splines(knots, degree)(x))


def natural_splines(x: Floats, knots: Floats) -> Floats:
    """R's `ns`: the combinations of cubic B-splines that have no curvature at the boundary knots."""
    curves = _b_splines(knots, 3)
    rotation = np.linalg.qr(curves(knots[[0, -1]], 2).T, mode="complete")[0]
    return np.asarray(_straight_beyond(curves, x, knots) @ rotation[:, 2:])


def interpolated(x: Floats, knots: Floats, heights: Floats) -> Floats:
    """The natural cubic splines that have these heights, a column for each, at the knots."""
    from scipy.interpolate import CubicSpline

    return _straight_beyond(CubicSpline(knots, heights, bc_type="natural"), x, knots)


def thin_plate(x: Floats, size: int) -> Floats:
    """A thin plate regression spline (Wood 2003), as a row of knots and then a row of heights for each curve.

    With E[j, k] = |knots[j] - knots[k]|^3, a natural cubic spline has the heights E d plus a line, where d is
    orthogonal to lines. Its integrated squared curvature is proportional to d' E d. Here d is kept to the `size`
    leading eigenvectors of E, and the curves are chosen to make that penalty the sum of their squared coefficients.
    They are orthogonal to lines over x, and scaled so that coefficients of sd 1 give a curve of root mean square 1.
    """
    distinct = np.unique(x)
    knots = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_KNOTS)).round().astype(int)]
    standard = (knots - x.mean()) / x.std()
    line, cubes = np.vander(standard, 2), np.abs(standard[:, None] - standard) ** 3
    values, vectors = np.linalg.eigh(cubes)
    leading = vectors[:, np.argsort(-np.abs(values))[:size]]
    directions = leading @ np.linalg.qr(leading.T @ line, mode="complete")[0][:, 2:]
    penalties, rotation = np.linalg.eigh(directions.T @ cubes @ directions)
    heights = (cubes @ directions @ rotation / np.sqrt(np.abs(penalties)))[:, ::-1]
    at_x, line_at_x = interpolated(x, knots, heights), np.vander((x - x.mean()) / x.std(), 2)
    slopes = line_at_x.T @ at_x / len(x)
    heights = (heights - line @ slopes) / np.sqrt(np.sum((at_x - line_at_x @ slopes) ** 2) / len(x))
    return np.vstack([knots, (heights * np.where(heights[0] < 0, -1, 1)).T])
