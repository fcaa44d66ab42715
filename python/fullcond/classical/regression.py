"""The classical fit of a formula: choosing the method, running the optimiser, and labelling what it finds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fullcond.classical.effects import Effects, whitened
from fullcond.classical.estimates import Estimates
from fullcond.classical.generalised import Response, mode
from fullcond.classical.linear import Linear, Point
from fullcond.classical.optimise import NOT_CONVERGED, curvature, minimised, slopes
from fullcond.classical.tables import by_group
from fullcond.data import Data
from fullcond.errors import FullcondError
from fullcond.frontends.formula.design import Design
from fullcond.frontends.formula.families import FAMILIES
from fullcond.frontends.formula.priors import DEFAULTS_NOTE, null_model
from fullcond.indexing import Floats

_SINGULAR = (
    "This is a singular fit: for {}, a standard deviation is estimated as zero, or a correlation as 1 or -1. There are "
    "too few groups, or too little difference between them, to estimate it. `model.sample()` shows the uncertainty."
)
_CONFOUNDED = (
    "The fixed effects already give each group a coefficient of its own, so the data say nothing about its standard "
    "deviation, and that and the standard errors are arbitrary. Make it a fixed effect or a varying one, not both."
)
_SEPARATED = (
    "Some fitted means or probabilities are at their limit, so some estimates are really infinite, and the standard "
    "errors mean nothing. The priors of `model.sample()` keep the coefficients finite."
)


@dataclass(frozen=True)
class _Solution:
    """What the optimiser found."""

    point: Point
    theta: Floats
    parameters: Floats  # of the family
    notes: list[str]


class Regression:
    """Fits a design. Its columns are whitened first, so the predictors' units and correlations do not matter."""

    def __init__(self, design: Design, data: Data) -> None:
        self.design, self.data = design, data
        given = {role: data.arrays[name] for role, name in design.additions.items()}
        self.variance = 1.0 if "se" in given else None  # of a row, if it is known, once each is multiplied by `scales`
        ones = np.ones(int(data.arrays["N"]))
        self.scales = np.sqrt(given.get("precision", ones)) / given.get("se", ones)
        self.x, self.back = whitened(self.scales[:, None] * design.matrix(data))
        self.offset = self.scales * (data.arrays[design.offset] if design.offset else 0)
        self.y = self.scales * data.arrays[design.response]
        is_linear = design.family == "gaussian"
        self.effects = Effects(design.varying, data, self.x.shape[1] + 1, is_linear, self.scales)

    def at(self, theta: Floats, parameters: Floats) -> Point:
        """The mode of all the coefficients, at given variances."""
        if self.design.family == "gaussian":
            return Linear(self.x, self.y - self.offset, self.effects, True, self.variance).at(theta)
        b = null_model(self.design, self.data, self.x)[0]
        if self.design.link == "identity":
            b = self.x.T @ (self.y - self.offset) / len(self.y)
        start = Point(np.inf, b, np.zeros(self.effects.size), np.eye(len(b)))
        return mode(Response(self.design, self.data), parameters, self.offset, self.x, self.effects, theta, start)

    def linear(self, reml: bool) -> _Solution:
        model = Linear(self.x, self.y - self.offset, self.effects, reml, self.variance)

        def objective(theta: Floats) -> tuple[float, Floats]:
            point = model.at(theta)
            assert point.gradient is not None
            return point.deviance, point.gradient

        start = self.effects.is_scale / 2
        theta, converged = minimised(objective, start)
        theta = self._snapped(theta, lambda theta: model.at(theta).deviance)
        point = model.at(theta)
        notes = [] if converged else [NOT_CONVERGED]
        if (np.abs(theta - start) < 1e-7)[self.effects.is_scale].any():  # the criterion does not depend on it
            notes.append(_CONFOUNDED)
        point = replace(point, deviance=point.deviance - 2 * np.log(self.scales).sum())
        return _Solution(point, theta, np.array([] if self.variance else [point.sigma]), notes)

    def generalised(self) -> _Solution:
        """Fit any other family. With groups b moves log det Q too, so the optimiser finds it, not Fisher scoring."""
        design, x, response = self.design, self.x, Response(self.design, self.data)
        guesses = {"student": [null_model(design, self.data, x)[1] / 2, 5.0], "negative_binomial": [1.0]}
        logs, theta = np.log(guesses.get(design.family, [])), self.effects.is_scale / 2
        latest = first = self.at(theta, np.exp(logs))
        effects, outer = self.effects, len(first.b) if design.varying else 0
        if outer:
            effects, latest = Effects(design.varying, self.data, 1), replace(first, b=np.zeros(0))
        values, vectors = np.linalg.eigh(first.information[:outer, :outer])
        units = vectors / np.sqrt(np.maximum(values, 1e-2))  # of about one standard error

        def at(position: Floats) -> Point:
            nonlocal latest
            steps, theta, logs = np.split(position, [outer, outer + len(effects.is_scale)])
            b = first.b[:outer] + units @ steps
            known, parameters = self.offset + x[:, :outer] @ b, np.exp(np.clip(logs, -300, 300))
            found = mode(response, parameters, known, x[:, outer:], effects, theta, latest)
            latest = found if found.deviance < latest.deviance + 10 else latest  # where the next search starts
            return replace(found, b=np.concatenate([b, found.b]))

        def deviance(position: Floats) -> float:
            return at(position).deviance

        start, where = np.concatenate([np.zeros(outer), theta, logs]), slice(outer, outer + len(theta))
        best, converged = minimised(lambda position: (deviance(position), slopes(deviance, position)), start)
        best[where] = self._snapped(best[where], lambda theta: deviance(np.r_[best[:outer], theta, best[where.stop :]]))
        point, parameters = at(best), np.exp(best[where.stop :])
        if outer:  # as in glmer, the standard errors allow for the uncertainty in the other parameters
            covariance = units @ np.linalg.pinv(curvature(deviance, best) / 2, 1e-9)[:outer, :outer] @ units.T
            point = replace(point, information=np.linalg.pinv(covariance))
        notes = [] if converged else [NOT_CONVERGED]
        if design.family != "student" and np.linalg.eigvalsh(first.information).min(initial=1) < 1e-6:
            notes = [_SEPARATED]
        if len(parameters) and parameters[-1] > 100 * (self.y.max() if design.link == "log" else 10):
            name, simpler = ("shape", "poisson") if design.link == "log" else ("nu", "gaussian")
            notes.append(f"`{name}` is in effect infinite: the {simpler} family fits as well.")
        return _Solution(point, best[where], parameters, notes)

    @staticmethod
    def _snapped(theta: Floats, deviance: Callable[[Floats], float]) -> Floats:
        """Set tiny entries of theta to zero, which the optimiser only approaches, if the fit is no worse."""
        snapped = np.where(np.abs(theta) < 1e-3, 0.0, theta)
        return snapped if (snapped != theta).any() and deviance(snapped) <= deviance(theta) + 1e-7 else theta


def fit_regression(design: Design, data: Data, reml: bool) -> Estimates:
    """What `lm`, `glm`, `lmer` or `glmer` gives for the design."""
    count = int(data.arrays["N"])
    is_linear, is_mixed = design.family == "gaussian", bool(design.varying)
    _require_estimable(design, count)
    with np.errstate(all="ignore"):  # the optimiser may try points that overflow, and is told so by their deviance
        regression = Regression(design, data)
        _require_residuals(regression)
        found = regression.linear(reml and is_mixed) if is_linear else regression.generalised()
    point, width = found.point, len(design.names)
    df = None
    if not np.isfinite(point.deviance):
        raise FullcondError("The likelihood has no maximum that can be computed. Try a simpler formula.")
    method = "Laplace's approximation" if is_mixed and not is_linear else "maximum likelihood"
    sigma, parameters = point.sigma, found.parameters
    if is_linear and not is_mixed and not regression.variance:
        method, df = "least squares", count - width
        sigma *= np.sqrt(count / df)
        parameters = np.array([sigma])
    elif is_linear and is_mixed and reml:
        method = "REML"

    covariances, effects = regression.effects.in_own_units(found.theta, point.z)
    groups = [term.group for term in design.varying]
    keys = [f"{group}.{groups[:k].count(group)}" if group in groups[:k] else group for k, group in enumerate(groups)]
    owners = np.repeat(keys, [len(term.names) for term in design.varying])
    singular = dict.fromkeys(f"`{key}`" for key in owners[np.abs(found.theta[regression.effects.is_scale]) < 1e-4])
    notes = [note for note in data.notes if not note.startswith(DEFAULTS_NOTE)]
    notes += found.notes
    if singular:
        notes.append(_SINGULAR.format(" and ".join(singular)))
    values, vectors = np.linalg.eigh(point.information)
    root = sigma * regression.back @ vectors / np.sqrt(np.maximum(values, 1e-16))
    return Estimates(
        method,
        pd.Series(regression.back @ point.b, design.names),
        pd.DataFrame(root @ root.T, design.names, design.names),
        parameter_count=width + len(found.theta) + len(parameters),
        minus_2_log_likelihood=None if method == "REML" else float(point.deviance),
        # The criterion's log det S is that of the columns as they were given.
        reml_criterion=point.deviance - 2 * np.linalg.slogdet(regression.back)[1] if method == "REML" else None,
        residual_df=df,
        family_parameters=dict(zip(FAMILIES[design.family].parameters, parameters.tolist(), strict=False)),
        covariances={
            key: pd.DataFrame(sigma**2 * covariance, term.names, term.names)
            for key, term, covariance in zip(keys, design.varying, covariances, strict=True)
        },
        effects=by_group(design, effects),
        singular=bool(singular),
        notes=tuple(notes),
    )


def is_supported(design: Design) -> bool:
    """Whether it is a linear model, or a generalised one of a family that `Response` has."""
    is_weighted = "precision" in design.additions or not design.parameters  # which are none with `se` alone
    allowed = {"precision", "se"} if design.family == "gaussian" and is_weighted else set()
    has_family = design.family in ("gaussian", "student", "poisson", "negative_binomial", "bernoulli", "binomial")
    return has_family and design.additions.keys() <= allowed and not design.modelled and not design.smooths


def _require_estimable(design: Design, count: int) -> None:
    if not is_supported(design):
        raise FullcondError(
            "This model has no classical fit here. With groups there is one only for `lmer`, `glmer` and "
            "meta-analysis, and with `s()` or censored counts there is none. Use `model.sample()`."
        )
    if design.family == "student" and design.varying:
        raise FullcondError(
            "With groups, the student family has no likelihood fit here: its integrand can have several modes, "
            "which Laplace's approximation would miss. Use `model.sample()`, or the gaussian family."
        )
    for term in design.varying if design.family == "gaussian" and "se" not in design.additions else ():
        if (effects := len(term.levels) * len(term.names)) >= count:
            raise FullcondError(
                f"`{term.group}` has {effects} effects for {count} rows, so the likelihood cannot tell them from the "
                "residuals. Let fewer coefficients vary, or use `model.sample()`."
            )


def _require_residuals(regression: Regression) -> None:
    x, y = regression.x, regression.y - regression.offset
    residuals = y - x @ (x.T @ y) / len(y)
    if (
        regression.design.link == "identity"
        and not regression.variance
        and np.abs(residuals).max() <= 1e-12 * np.abs(regression.y).max()
    ):
        raise FullcondError("The fixed effects fit the response exactly, so the likelihood has no maximum.")
