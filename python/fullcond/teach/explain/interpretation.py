"""What a conditional says, in a sentence."""

from __future__ import annotations

import math

from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.natural_parameters import (
    BetaTerms,
    DirichletTerms,
    GammaTerms,
    InverseGammaTerms,
    NormalTerms,
    ParetoTerms,
    RootInverseGammaTerms,
    Terms,
    VectorNormalTerms,
    WishartTerms,
)
from fullcond.distributions import MultivariateNormal, MultivariateNormalCovariance, ScaledInverseChiSquare, Truncated
from fullcond.expr.formula import ONE, ZERO, Expr, Quantity, Ref, at, formula, number, unnested
from fullcond.expr.functions import inverse, log
from fullcond.expr.pretty import Template, board
from fullcond.teach.document import Span
from fullcond.teach.explain.cases import Case, is_missing_part
from fullcond.teach.explain.shorthand import held
from fullcond.teach.explain.tidy import tidy

_LONGEST_ESTIMATE = 70  # characters
_GAIN = Template("<0> <1>^-1", latex=r"<0>\,{<1>}^{-1}")
_PARTITIONED_MEAN = Template("<0> + <1> (<2> - <3>)", latex=r"<0> + <1>\left(<2> - <3>\right)")
_PARTITIONED_VARIANCE = Template("<0> - <1> <2>", latex=r"<0> - <1>\,<2>")
_SENTENCES = {
    InverseGammaTerms: "That is, its reciprocal is a gamma with this shape, and with this scale as its rate.",
    RootInverseGammaTerms: (
        "That is, the precision, 1 / sd^2, is a gamma with this shape, and with this scale as its rate."
    ),
    ParetoTerms: "Each child adds to the shape, but only the largest of the lower bounds counts.",
    DirichletTerms: "The prior's counts and the observed counts add.",
    WishartTerms: "The children's sums of squares and products add to the prior's matrix, and their number to its df.",
    VectorNormalTerms: "Precisions add, and the mean weighs the prior and the children, each by its own precision.",
}


def meaning(case: Case, prior: Terms, data: Terms, posterior: Terms) -> list[Span]:
    """Interpret a conjugate update in a sentence. In the scalar families the mean is a weighted average."""
    assert isinstance(case.conditional, Conjugate)
    is_cut = isinstance(case.conditional.distribution, Truncated)
    if is_missing_part(case.factor, case.blanket.graph):
        return _partitioned(case)
    if isinstance(case.factor.distribution.untruncated, ScaledInverseChiSquare):
        return ["A scaled inverse chi-square is the inverse gamma with shape df / 2 and scale df * scale / 2."]
    if not isinstance(prior, NormalTerms | GammaTerms | BetaTerms):
        return [_SENTENCES[type(prior)]] if type(prior) in _SENTENCES else []
    (prior_top, prior_weight), (top, weight), (_, whole) = map(_mean_as_ratio, (prior, data, posterior))
    if formula(prior_weight) is ZERO:
        return ["The prior adds no weight of its own, so the children alone set the spread."]
    estimate, share = _ratio(top, weight), tidy(prior_weight / whole)
    own: list[Span] = [", ", estimate] if _is_short(estimate) else []
    shrinkage: list[Span] = [". It shrinks towards the prior mean with weight ", share] if _is_short(share) else []
    kind = "precision-weighted" if isinstance(prior, NormalTerms) else "weighted"
    return [
        f"{'Before truncation, its' if is_cut else 'Its'} mean is a {kind} average of the prior mean, ",
        _ratio(prior_top, prior_weight),
        ", and the children's own estimate",
        *own,
        *shrinkage,
        ".",
    ]


def _partitioned(case: Case) -> list[Span]:
    """A missing element of a normal vector as books give it: by its regression on the other elements."""
    child, *others = case.conditional.children
    normal = child.distribution
    if isinstance(normal, MultivariateNormalCovariance):
        covariance = formula(normal.covariance)
    elif isinstance(normal, MultivariateNormal) and formula(normal.precision).head is inverse:
        covariance = normal.precision.parts[0]
    else:
        return []
    y, mean, covariance = (case.named(case.plain(each, child)) for each in (child.value, normal.mean, covariance))
    dimensions, elements = zip(*map(unnested, (y, mean, covariance)), strict=True)
    is_plain = all(isinstance(each, Ref) for each in elements) and all(d.first is ONE for ds in dimensions for d in ds)
    own = [k for k in range(1, child.factor.event[0] + 1) if at(y, k) is case.target]
    if others or not own or not is_plain:
        return []
    (k,) = own
    gain = _GAIN.of(at(covariance, k, -k), at(covariance, -k, -k))
    return [
        f"In partitioned form, with -{k} for all the elements but {k}, it has mean ",
        _PARTITIONED_MEAN.of(at(mean, k), gain, at(y, -k), at(mean, -k)),
        " and variance ",
        _PARTITIONED_VARIANCE.of(at(covariance, k, k), gain, at(covariance, -k, k)),
        ".",
    ]


def _is_short(expr: Expr) -> bool:
    return len(board(expr)) < _LONGEST_ESTIMATE


def _mean_as_ratio(terms: Terms) -> tuple[Quantity, Quantity]:
    first, second = terms.values
    if isinstance(terms, NormalTerms):
        return second, first
    return first, first + second if isinstance(terms, BetaTerms) else second


def _ratio(top: Quantity, bottom: Quantity) -> Expr:
    """Write top / bottom with common factors cancelled."""
    if None not in (number(top), number(bottom)) and number(top) not in (0, number(bottom)) and number(bottom) != 1:
        return formula(held(top) / held(bottom))  # 2.3 / 1.7, and not 1.35294
    return tidy(formula(top) / bottom)


def step_instead(case: Case) -> list[Span]:
    """What the textbook plan does with a kernel that has no name."""
    support, target = case.factor.distribution.support, case.target
    lower, upper = number(support.lower), number(support.upper)
    start = "A Metropolis step needs only the kernel, so the textbook sampler takes a random-walk step "
    if support.whole:
        return [f"{start}on the whole numbers."]
    if (lower, upper) == (-math.inf, math.inf) and support.rank < 2:
        return [f"{start}on ", target, "."]
    if not support.rank and (lower, upper) == (0, math.inf):
        return [f"{start}on ", formula(log(target)), ", multiplying the kernel by the Jacobian ", target, "."]
    return [f"{start}on a scale that has no bounds, multiplying the kernel by the Jacobian of that change."]
