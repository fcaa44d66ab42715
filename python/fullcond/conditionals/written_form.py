"""A conjugate conditional in the parameterisation of its model: one written with variances is derived with them."""

from __future__ import annotations

from fullcond.conditionals.conditional import Conditional
from fullcond.distributions import (
    Distribution,
    Gamma,
    InverseGamma,
    LogNormal,
    MultivariateNormal,
    MultivariateNormalCovariance,
    Normal,
    ScaledInverseChiSquare,
    Wishart,
)
from fullcond.distributions.parameterisations import NamedArguments, matched, reciprocal
from fullcond.expr.formula import Quantity, factors, formula, is_call, number, terms
from fullcond.expr.functions import inverse
from fullcond.graph.relations import Factor


def has_variance(factor: Factor) -> bool:
    """Whether a normal statement gives a variance or an sd, by name or as in `1 / sigma2`, and not a precision."""
    distribution, named = factor.distribution.untruncated, factor.named()
    if not isinstance(distribution, Normal | LogNormal | MultivariateNormal):
        return isinstance(distribution, MultivariateNormalCovariance)
    if named is not None:
        return not named.values.keys().isdisjoint({"sd", "var", "sdlog", "varlog"})
    parts = factors(precision := formula(distribution.precision))
    is_power = any(is_call(part, "pow") and (number(part.parts[1]) or 0) < 0 for part in parts)
    # 1 / sigma2 and w[i] / sigma2, but not tau / w[i]
    is_fraction = is_call(precision, "div") and _is_data(precision.parts[0])
    return is_power or is_fraction or precision.head is inverse


def _is_data(expr: Quantity) -> bool:
    return all(getattr(symbol, "is_complete", False) for symbol in expr.symbols)


def in_written_form(conditional: Conditional, posterior: Distribution) -> NamedArguments | None:
    """The posterior, without its bounds, in the model's way of writing it; None if that is the usual way."""
    prior, named = conditional.target.distribution.untruncated, conditional.target.named()
    names = named.values if named else {}
    variances = any(map(has_variance, [conditional.target, *(child.factor for child in conditional.children)]))
    match posterior.untruncated:
        case Normal(mean, precision) if variances:
            return _named(Normal, mean=mean, var=reciprocal(precision))
        case MultivariateNormal(mean, precision) if variances:
            return _named(MultivariateNormal, mean=mean, cov=inverse(precision))
        case InverseGamma(shape, scale) if isinstance(prior, ScaledInverseChiSquare):
            df = _doubled(shape)
            return _named(ScaledInverseChiSquare, df=df, scale=_doubled(scale) / df)
        case Gamma(shape, rate) if "scale" in names:
            return _named(Gamma, shape=shape, scale=reciprocal(rate))
        case Wishart(inverse_scale, df) if "S" in names:
            return _named(Wishart, S=inverse(inverse_scale), df=df)
    return None


def _doubled(expr: Quantity) -> Quantity:
    """Term by term, so that halves cancel."""
    return sum(2 * term for term in terms(formula(expr)))


def _named(family: type[Distribution], **values: Quantity) -> NamedArguments:
    function = family.names[0]
    return NamedArguments(function, matched(function, family, [*values.values()], [*values])[0], values)
