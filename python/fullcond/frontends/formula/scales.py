"""Where the data put each linear predictor, and how widely it may range: all that default priors take from them.

Each formula gets a plain regression that stands in for it. That is a GLM for counts and yes-or-no outcomes, and
otherwise a normal model for the response on the scale of the link.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fullcond.data import Data
from fullcond.distributions.links import LINKS
from fullcond.frontends.formula.centring import least_squares
from fullcond.frontends.formula.design import INTERCEPT, Design, Fixed
from fullcond.frontends.formula.families import COUNTS, FAMILIES, NUMBERS, POSITIVE, PROPORTIONS
from fullcond.frontends.formula.priors import exponential, null_model, rounded
from fullcond.indexing import Floats

FIRST_THRESHOLD = "threshold[1]"
_LEAST_UNEXPLAINED = 0.01  # of an ordinal response's variance; it keeps the priors finite under separation


@dataclass(frozen=True)
class StandIn:
    """A plain regression, and the range of its linear predictor if the response's own spread would not show it."""

    design: Design
    data: Data
    spread: float | None = None

    def null_model(self, x: Floats) -> tuple[Floats, float]:
        """The coefficients of x that give every row the average response, and the spread about that."""
        if self.spread is None:
            return null_model(self.design, self.data, x)
        y = self.data.arrays[self.design.response] - self.data.arrays.get(self.design.offset or "", 0)
        return least_squares(x, np.full(len(y), y.mean())), self.spread


def stand_in(design: Design, data: Data, parameter: str) -> StandIn:
    """The stand-in for one parameter's formula, or with "" the mean's."""
    part, values = design.part(parameter), FAMILIES[design.family].values
    y, informative = _typical_values(design, data)

    def regression(family: str, response: Floats, spread: float | None = None) -> StandIn:
        plain = replace(part, family=family, link=FAMILIES[family].links[0], trials=None)
        return StandIn(plain, Data(data.arrays | {design.response: response}), spread)

    if parameter == "hu":
        return regression("bernoulli", (y == 0).astype(float))
    if parameter == "zi":  # it causes only some of the zeros, so its effects are stronger than those that they show
        return regression(
            "gaussian", np.full(len(y), LINKS["logit"].function((np.sum(y == 0) + 1) / (len(y) + 1) / 2)), 2
        )
    if parameter:
        return regression("gaussian", np.full(len(y), math.log(typical(design, data, parameter))), 2)
    if design.family == "cumulative":
        return _ordinal(part, data)
    if values is NUMBERS:
        if design.additions.keys().isdisjoint({"se", "lower"}):
            return StandIn(part, data)
        errors = data.arrays[design.additions["se"]] if "se" in design.additions else 0
        return regression("gaussian", y, math.sqrt(y.var() + np.median(errors) ** 2) / informative or 1)
    if values in (POSITIVE, PROPORTIONS):
        linked = LINKS["log" if values is POSITIVE else design.link].function(y)
        return regression("gaussian", linked, max(linked.std(), 1) * (1 - math.log(informative)))
    plain = regression("poisson", y) if values is COUNTS and not design.trials else StandIn(part, data)
    return _totals(plain) if "frequency" in design.additions else plain


def _totals(plain: StandIn) -> StandIn:
    """With frequency weights, a row stands for the total of so many counts or trials."""
    design, arrays = plain.design, plain.data.arrays
    weights = arrays[design.additions["frequency"]]
    if design.family == "poisson":
        design, sizes = replace(design, offset="total size"), arrays.get(design.offset or "", 0) + np.log(weights)
    else:
        design, sizes = replace(design, trials="total size"), arrays.get(design.trials or "", 1) * weights
    return StandIn(design, Data(arrays | {design.response: arrays[design.response] * weights, "total size": sizes}))


def _typical_values(design: Design, data: Data) -> tuple[Floats, float]:
    """The response with each censored value at its limit, and the share of rows not censored on the commoner side."""
    y = data.arrays[design.response]
    if "lower" not in design.additions:
        return y, 1.0
    lower, upper = (data.arrays[design.additions[role]] for role in ("lower", "upper"))
    is_left = np.isnan(y) & (lower <= (-np.inf if FAMILIES[design.family].values is NUMBERS else 0))
    is_right = np.isnan(y) & np.isinf(upper) & ~is_left
    y = np.where(np.isnan(y), np.where(is_left, upper, lower), y)
    return np.where(np.isinf(y), np.median(y[np.isfinite(y)]), y), 1 - max(is_left.mean(), is_right.mean())


def _ordinal(design: Design, data: Data) -> StandIn:
    """The first threshold is the coefficient of a column of -1.

    The latent value's noise has a fixed sd, so if the predictors explain a share R2 of its variance, its whole sd is
    that over sqrt(1 - R2). R2 is estimated from the categories' mid-quantiles.
    """
    codes, quantile = data.arrays[design.response].astype(int), LINKS[design.link].function
    counts = np.bincount(codes, minlength=3)[1:] + 0.5  # a fold of cross-validation may lack a category
    shares = np.append(0, np.cumsum(counts)) / counts.sum()
    scores, minus_one = quantile((shares[codes - 1] + shares[codes]) / 2), np.full(len(codes), -1.0)
    x = np.column_stack([minus_one, design.matrix(data)])
    stretch = 1 / math.sqrt(max(np.var(scores - x @ least_squares(x, scores)) / scores.var(), _LEAST_UNEXPLAINED))
    arrays = data.arrays | {FIRST_THRESHOLD: minus_one, design.response: minus_one * stretch * quantile(shares[1])}
    fixed = [Fixed(FIRST_THRESHOLD, FIRST_THRESHOLD, [INTERCEPT]), *design.fixed]
    noise = math.pi / math.sqrt(3) if design.link == "logit" else 1
    return StandIn(replace(design, family="gaussian", link="identity", fixed=fixed), Data(arrays), noise * stretch)


def typical(design: Design, data: Data, parameter: str) -> float:
    """A rough value of sigma, shape or phi, from the response's moments and with no predictors."""
    y = _typical_values(design, data)[0]
    if parameter == "sigma":
        mean = stand_in(design, data, "")
        weights = data.arrays[design.additions["precision"]] if "precision" in design.additions else 1
        return mean.null_model(mean.design.matrix(mean.data))[1] * math.sqrt(np.mean(weights))
    if FAMILIES[design.family].values is COUNTS or not np.ptp(y):
        return math.exp(2)
    if parameter == "phi":
        return float(y.mean() * (1 - y.mean()) / y.var())
    # The log of a Weibull variable has sd pi / (sqrt(6) shape).
    return float(math.pi / math.sqrt(6) / np.log(y).std() if design.family == "weibull" else 1 / np.var(y / y.mean()))


def default_prior(design: Design, data: Data, parameter: str) -> str:
    """The prior of one of a family's parameters that has no formula."""
    if parameter == "sigma":
        return exponential(typical(design, data, parameter))
    if parameter == "nu":
        return "dgamma(2, 0.1)"  # Juarez and Steel (2010)
    if parameter in ("zi", "hu"):
        return "dbeta(1, 1)"
    # For counts it spans 0.15 to 400. Otherwise it is wider, since good predictors raise the parameter without limit.
    precision = 0.25 if FAMILIES[design.family].values is COUNTS else 0.0625
    return f"dlnorm({rounded(math.log(typical(design, data, parameter)), 100)}, {precision})"
