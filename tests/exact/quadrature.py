"""A case's posterior, by nested adaptive quadrature over its continuous unknowns and a sum over its discrete ones."""

import numpy as np
from scipy import special, stats

from .statements import evaluate, parsed

_LEVELS = np.array([0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98])
_ROUNDS = 8  # of refining a grid
_POINTS_A_ROUND = {1: 320, 2: 16, 3: 5}  # by the number of continuous unknowns
_AGREEMENT = 0.02  # between the log evidences from the different orders of integration
_BATCH = 200  # values of the outer unknowns that are integrated at once
_LOWEST = -1e300


class Axis:
    """One unknown on an unconstrained scale. Beyond what floats can hold, its prior's power law is continued."""

    def __init__(self, prior, data):
        self.name, _, right, lower = parsed(prior)
        law, *given = evaluate(right, data)
        self.lower, self.upper = law.support(*given)
        self.lower = self.lower if lower is None else float(lower)
        self.is_discrete = hasattr(law, "logpmf")
        self.is_transformed = not self.is_discrete and np.isfinite(self.lower)
        self.powers = given[:2] if law in (stats.beta, stats.gamma) else (1, 1)
        self.limits = (-300, 30) if np.isfinite(self.upper) else (-600, 600)
        if self.is_discrete:
            self.grid = np.arange(self.lower, min(self.upper, law.isf(1e-14, *given) + 50) + 1)
        else:
            quantiles = law.ppf(np.linspace(0.02, 0.98, 25), *given)
            self.grid = self._first_grid(np.r_[quantiles, data["y"][:12], -data["y"][:12], data.get("x", [])[:12]])

    def _first_grid(self, likely):
        """Every order of magnitude, and some likely values."""
        far = 40 * 2.0 ** np.arange(1, 11)
        if np.isfinite(self.upper):
            parts = [-far, far, np.arange(-40, 41, 2), special.logit((likely - self.lower) / (self.upper - self.lower))]
        elif np.isfinite(self.lower):
            parts = [-far, [60, 80, 150, 300, 600], np.arange(-40, 41, 1.5), np.log(likely - self.lower).clip(-40)]
        else:
            magnitudes = 10 ** np.arange(-8, 9.1, 0.6)
            parts = [-magnitudes, magnitudes, likely]
        grid = np.unique(np.concatenate(parts))
        return grid[np.isfinite(grid)]

    def value(self, u):
        if not self.is_transformed:
            return u
        return self.lower + (np.exp(u) if np.isinf(self.upper) else (self.upper - self.lower) * special.expit(u))

    def held(self, u):
        """The nearest coordinate at which the density can be computed."""
        return u.clip(*self.limits) if self.is_transformed else u

    def log_weight(self, u):
        """The log Jacobian, and the fall of the prior between `held(u)` and u."""
        if not self.is_transformed:
            return 0
        v = self.held(u)
        fall = np.where(u < v, self.powers[0], -self.powers[1]) * (u - v)
        return fall + (v if np.isinf(self.upper) else special.log_expit(v) + special.log_expit(-v))

    def quantiles(self, grid, cdf):
        """Some cuts, and the probability at or below each."""
        if self.is_discrete:
            at = np.unique(np.searchsorted(cdf, _LEVELS).clip(0, max(len(grid) - 2, 0)))
            return grid[at], cdf[at]
        cuts = self.value(np.interp(_LEVELS, np.r_[0, cdf], grid))
        is_held = (np.abs(cuts) > 1e-290) & (cuts < self.upper - 1e-13 * min(abs(self.upper), 1e300))
        return cuts[is_held], _LEVELS[is_held]


def posterior(case, fineness=1.0):
    """{unknown: (cuts, P(unknown <= cut))}; None unless the evidence is the same with each unknown outermost."""
    with np.errstate(all="ignore"):
        axes = [Axis(prior, case.arrays) for prior in case.priors if " ~ " in prior]
        continuous = [axis for axis in axes if not axis.is_discrete]
        if len(continuous) == 3:
            for axis in continuous:
                axis.grid = axis.grid[np.linspace(0, len(axis.grid) - 1, round(25 * fineness)).astype(int)]
        points, answer, log_evidences = round(fineness * _POINTS_A_ROUND[len(continuous)]), {}, []
        for axis in axes:
            (grid,), (log_masses,) = _cells(case, [axis, *(other for other in axes if other is not axis)], {}, points)
            log_evidences.append(special.logsumexp(log_masses))
            answer[axis.name] = axis.quantiles(grid, special.softmax(log_masses).cumsum())
        return answer if np.ptp(log_evidences) < _AGREEMENT else None


def _cells(case, axes, outer, points):
    """For each value of the `outer` axes, a row of two tables: a grid on axes[0], and the log mass of its cells."""
    axis, *inner = axes

    def heights(grid):
        at = {**{other: np.repeat(u, grid.shape[1]) for other, u in outer.items()}, axis: grid.ravel()}
        return _log_marginal(case, inner, at, points).reshape(grid.shape)

    grid = np.tile(axis.grid, (max(map(len, outer.values()), default=1), 1))
    height = heights(grid)
    if axis.is_discrete:
        return grid, height
    for _ in range(_ROUNDS):
        new = _new_points(grid, height, points)
        grid, height = np.hstack([grid, new]), np.hstack([height, heights(new)])
        order = np.argsort(grid)
        grid, height = np.take_along_axis(grid, order, 1), np.take_along_axis(height, order, 1)
    drop = np.nan_to_num(np.abs(np.diff(height)), nan=np.inf, posinf=np.inf).clip(1e-9)  # log-linear within a cell
    return grid, np.maximum(height[:, 1:], height[:, :-1]) + np.log(np.diff(grid) * -np.expm1(-drop) / drop)


def _log_marginal(case, inner, at, points):
    """The log density at these coordinates, with the `inner` axes integrated out."""
    if not inner:
        log_joint = case.log_joint({axis.name: axis.value(axis.held(u))[:, None] for axis, u in at.items()})
        log_joint = log_joint + sum(axis.log_weight(u) for axis, u in at.items())
        return np.where(np.isfinite(log_joint), log_joint, -np.inf)
    starts = range(0, max(map(len, at.values())), _BATCH)
    batches = ({axis: u[start : start + _BATCH] for axis, u in at.items()} for start in starts)
    return np.concatenate([special.logsumexp(_cells(case, inner, batch, points)[1], axis=1) for batch in batches])


def _new_points(grid, height, count):
    """So many more points in each row: where the mass may be, and beside every local peak."""
    width, height = np.diff(grid), height.clip(_LOWEST)
    change, log_mass = np.abs(np.diff(height)), np.maximum(height[:, 1:], height[:, :-1]) + np.log(width + 1e-300)
    wanted = special.softmax(log_mass / 2 + np.log(change.clip(0.05, 3)), axis=1)
    is_peak = np.pad((height[:, 1:-1] > height[:, 2:]) & (height[:, 1:-1] > height[:, :-2]), ((0, 0), (1, 1)))
    is_beside = (is_peak[:, 1:] | is_peak[:, :-1]) & (change > 0.5)
    wanted += is_beside / np.maximum(is_beside.sum(axis=1, keepdims=True), 1)
    # Each row's shares sum to 1, so one cumulative sum serves all the rows.
    cumulative = np.r_[0, (wanted / wanted.sum(axis=1, keepdims=True)).cumsum()]
    place = np.interp((np.arange(len(grid) * count) + 0.5) / count, cumulative, np.arange(len(cumulative)))
    cell = place.astype(int)
    return (grid[:, :-1].ravel()[cell] + (place - cell) * width.ravel()[cell]).reshape(len(grid), count)
