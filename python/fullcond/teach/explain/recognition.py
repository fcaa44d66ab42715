"""The last lines of a conjugate derivation: the square completed, and the distribution with its parameters."""

from __future__ import annotations

from collections.abc import Mapping

from fullcond.conditionals.written_form import in_written_form
from fullcond.distributions import Distribution, InverseGaussian, ReciprocalInverseGaussian, Shifted
from fullcond.distributions.base import by_name
from fullcond.expr.formula import ONE, Call, Expr, Quantity, coefficient, formula, is_call
from fullcond.expr.functions import exp
from fullcond.expr.pretty import board
from fullcond.teach.evaluating import parameters_of
from fullcond.teach.explain.algebra import SCALAR_PRODUCT, denominator, is_matrix, powers_of, product_of
from fullcond.teach.explain.notation import as_written, is_in_variances, notation_of, with_bounds, with_labels
from fullcond.teach.explain.shorthand import Shorthand, held
from fullcond.teach.explain.tidy import inverted, matrix_product, tidy, transposed

_LONGEST_LINE = 88  # characters, with the node's name
_LONGEST_PARAMETER = 12  # a shorter one gains nothing by a name
_LABELS = {"var": "variance", "cov": "covariance", "S": "scale"}
LETTERS = {  # for a term or a parameter that needs a name: the first of these that the model does not use
    "mean": ("m", "M", "mu.n"),
    "variance": ("v", "V"),
    "covariance": ("V", "C"),
    "precision": ("Q", "P"),
    "shift": ("b", "h"),
    "inverse_scale": ("R.n", "U"),
    "shape": ("a.n", "A"),
    "rate": ("b.n", "B"),
    "scale": ("S.n", "B"),
    "a": ("a.n", "A"),
    "b": ("b.n", "B"),
    "df": ("nu.n", "d"),
}


def expanded_square(x: Expr, precision: Expr, shift: Expr) -> Expr:
    """exp(-(Q x^2 - 2 b x) / 2)."""
    line = matrix_product([transposed(shift), x], SCALAR_PRODUCT) if is_matrix(x) else shift * x
    return formula(exp(Call.of("mul", formula(-0.5), held(_square(x, precision)) - 2 * held(line))))


def completed_square(x: Expr, precision: Expr, shift: Expr) -> Expr:
    """exp(-Q (x - b / Q)^2 / 2)."""
    return formula(exp(-_square(x - matrix_product([inverted(precision), shift]), precision) / 2))


def _square(x: Expr, precision: Expr) -> Expr:
    return matrix_product([transposed(x), precision, x], SCALAR_PRODUCT) if is_matrix(x) else formula(precision * x**2)


def named_normal(shorthand: Shorthand, posterior: Distribution, precision: Expr, shift: Expr) -> Expr:
    """The normal with these terms, given by its variance if that is how the model gives its normals."""
    variance = inverted(precision)
    parameters = {"mean": matrix_product([variance, shift])}
    if not is_in_variances(shorthand.case.conditional):
        parameters["precision"] = precision
    else:
        parameters["covariance" if is_matrix(variance) else "variance"] = variance
    divisors = powers_of(denominator(parameters["mean"]))[1]
    is_nested = len(divisors) > 1 and any(is_call(each, "add") for each in divisors)  # n ybar / ((p + n / v) v)
    shown = with_bounds(with_labels(type(posterior.untruncated), parameters), posterior)
    if is_nested or _is_too_long(shorthand, shown):
        label = list(parameters)[-1]
        name = shorthand.name(parameters[label], *LETTERS[label])
        below = denominator(shift)
        is_plain_ratio = below is ONE and not is_matrix(shift) and not _is_too_long(shorthand, parameters["mean"])
        multiples = {base for base in powers_of(shift)[1] if not is_matrix(base)}
        has_cancelled = not multiples <= powers_of(parameters["mean"])[1].keys()
        if not (is_plain_ratio or has_cancelled):
            parameters["mean"] = matrix_product([inverted(name) if label == "precision" else name, shift])
        parameters[label] = name
    parameters["mean"] = _without_leading_minus(tidy(parameters["mean"]))
    return _within_a_line(shorthand, posterior, type(posterior.untruncated), parameters)


def _without_leading_minus(expr: Expr) -> Expr:
    """(b - a) / Q for -(a - b) / Q."""
    weight, powers = powers_of(expr)
    sums = (base for base, power in powers.items() if power == 1 and is_call(base, "add") and not is_matrix(base))
    for base in sums if weight < 0 else ():
        if any(coefficient(term)[0] < 0 for term in base.parts):
            return product_of(-weight, {held(-base) if each is base else each: power for each, power in powers.items()})
    return expr


def named_distribution(shorthand: Shorthand, posterior: Distribution) -> Expr:
    """A conjugate conditional, in the parameterisation of its prior."""
    base = posterior.untruncated
    if isinstance(base, Shifted):
        return notation_of(posterior, named=True)
    if isinstance(posterior, ReciprocalInverseGaussian):  # which books give as the distribution of 1 / the node
        return _within_a_line(shorthand, posterior, InverseGaussian, parameters_of(base))
    if (written := in_written_form(shorthand.case.conditional, posterior)) is not None:
        parameters = {_LABELS.get(label, label): value for label, value in written.values.items()}
        return _within_a_line(shorthand, posterior, by_name()[written.function], parameters)
    return _within_a_line(shorthand, posterior, type(base), as_written(base, None))


def _within_a_line(
    shorthand: Shorthand, posterior: Distribution, family: type[Distribution], given: Mapping[str, Quantity]
) -> Expr:
    """Name the parameters, longest first, until the distribution fits a line."""
    parameters = {label: tidy(value) for label, value in given.items()}
    lengths = {label: len(board(shorthand.short(value))) for label, value in parameters.items()}
    for label in sorted(lengths, key=lengths.__getitem__, reverse=True):
        shown = with_bounds(with_labels(family, parameters), posterior)
        if lengths[label] > _LONGEST_PARAMETER and _is_too_long(shorthand, shown):
            parameters[label] = shorthand.name(parameters[label], *LETTERS.get(label, [f"{label}.n"]))
    return with_bounds(with_labels(family, parameters), posterior)


def _is_too_long(shorthand: Shorthand, expr: Expr) -> bool:
    return len(board(shorthand.short(expr))) + len(board(shorthand.case.target)) > _LONGEST_LINE
