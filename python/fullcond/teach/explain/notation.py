"""How distributions and their densities are written in a derivation."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from fullcond.conditionals.conditional import Conditional
from fullcond.conditionals.written_form import has_variance
from fullcond.distributions import Distribution, Normal, Shifted, Truncated, Weibull
from fullcond.distributions.positive import WeibullByScale
from fullcond.expr.formula import Expr, Quantity, Ref, Symbol, formula, number
from fullcond.expr.latex import escaped
from fullcond.expr.pretty import Template
from fullcond.expr.printing import Binding
from fullcond.graph.relations import Definition, Factor, Variable
from fullcond.teach.explain.tidy import inverted, tidy
from fullcond.teach.wording import parameter_in_words

GIVEN_REST = Template("<0> | rest", latex=r"<0> \mid \text{rest}")
DENSITY = Template("p(<0>)", latex=r"p\left(<0>\right)")
DENSITY_GIVEN_REST = Template("p(<0> | rest)", latex=r"p(<0> \mid \text{rest})")
CHANCE_GIVEN_REST = Template("P(<0> = <1> | rest)", latex=r"P(<0> = <1> \mid \text{rest})")
JOINT = Template("joint", latex=r"\text{joint}")

_CUT = Template("<0> truncated to [<1>, <2>]", latex=r"<0> \text{ truncated to } \left[<1>,\ <2>\right]")
_SHIFTED = Template("<0> + <1>", latex="<0> + <1>", inside=Binding.SUM, binding=Binding.SUM)
_TITLES = {"multivariate normal": "MVNormal", "t": "t", "lkj": "LKJ"}


def title(distribution: Distribution | type[Distribution]) -> str:
    family = distribution.family
    return _TITLES.get(family) or family.title().replace(" ", "").replace("-", "").replace("Car", "CAR")


@cache
def _template(name: str, labels: tuple[str, ...], with_value: bool) -> Template:
    gaps = [(parameter_in_words(label), f"<{k}>") for k, label in enumerate(labels, 1 if with_value else 0)]
    plain = ", ".join(f"{label} = {gap}" if label else gap for label, gap in gaps)
    latex = r",\ ".join(rf"\text{{{escaped(label)}}} = {gap}" if label else gap for label, gap in gaps)
    if with_value:
        plain, latex = (f"<0> | {plain}", rf"<0> \mid {latex}") if labels else ("<0>", "<0>")
    return Template(f"{name}({plain})", latex=rf"\operatorname{{{escaped(name)}}}\left({latex}\right)")


def precision_behind(factor: Factor) -> dict[Symbol, Definition]:
    """The definition of a normal's precision, if it only turns a variance over, as `tau <- 1 / sigma2` does."""
    normal = factor.distribution.untruncated
    if isinstance(normal, Normal) and isinstance(name := normal.precision, Ref) and isinstance(name.head, Variable):
        relations = name.head.relations
        if len(relations) == 1 and isinstance(relation := relations[0], Definition) and not name.head.from_data:
            opened = factor.with_distribution(replace(normal, precision=relation.formula))
            return {name.head: relation} if has_variance(opened) else {}
    return {}


def with_variance(factor: Factor) -> Factor:
    """The statement, with such a definition in place of its precision."""
    for relation in precision_behind(factor).values():
        return factor.with_distribution(Normal(0, relation.formula))
    return factor


def is_in_variances(conditional: Conditional) -> bool:
    """Whether the model gives the node, or any of its children, a variance or an sd in place of a precision."""
    factors = [conditional.target, *(child.factor for child in conditional.children)]
    return any(has_variance(with_variance(factor)) for factor in factors)


def as_written(distribution: Distribution, factor: Factor | None) -> dict[str, Quantity]:
    """The parameters by name, with a variance for a precision, or a scale for a rate, if the statement gives one."""
    named = factor.named() if factor else None
    parameters: dict[str, Quantity] = {}
    for name, value, _ in distribution.parameters:
        if name == "precision" and factor and has_variance(factor):
            parameters["covariance" if formula(value).shape else "variance"] = inverted(tidy(value))
        elif name == "rate" and named and "scale" in named.values:
            parameters["scale"] = inverted(tidy(value))
        else:  # a Weibull's `rate =` is 1 / scale, which its second parameter is not
            parameters["lambda" if isinstance(distribution, Weibull) and name == "rate" else name] = value
    return parameters


def with_labels(family: type[Distribution], parameters: Mapping[str, Quantity]) -> Expr:
    """Gamma(shape = a, rate = b)."""
    return _template(title(family), tuple(parameters), False).of(*parameters.values())


def with_bounds(shown: Expr, distribution: Distribution) -> Expr:
    support = distribution.support
    return _CUT.of(shown, support.lower, support.upper) if isinstance(distribution, Truncated) else shown


def notation_of(distribution: Distribution, named: bool = False, factor: Factor | None = None) -> Expr:
    """Gamma(a, b), or if `named`, Gamma(shape = a, rate = b). The `factor` is the statement that gave it."""
    if isinstance(distribution, Truncated):
        return with_bounds(notation_of(distribution.base, named, factor), distribution)
    if isinstance(distribution, Shifted):
        return _SHIFTED.of(distribution.shift, notation_of(distribution.base, named))
    parameters = as_written(distribution, factor)
    labels = tuple(name if named else "" for name in parameters)
    return _template(title(distribution), labels, False).of(*parameters.values())


def density(distribution: Distribution, value: Quantity, factor: Factor | None = None) -> Expr:
    """Gamma(x | a, b). Bounds follow as BUGS writes them, and a parameter that is not the usual one has its name."""
    base = distribution.untruncated
    parameters = as_written(base, factor)
    unusual = {"covariance", *["scale"] * isinstance(base, WeibullByScale), *(parameters.keys() - base.signature())}
    labels = tuple(name if name in unusual else "" for name in parameters)
    shown = _template(title(base), labels, True).of(value, *parameters.values())
    if not isinstance(distribution, Truncated):
        return shown
    bounds = distribution.lower, distribution.upper
    gaps = ", ".join("" if number(b) in (-math.inf, math.inf) else f"<{k}>" for k, b in enumerate(bounds, 1))
    return Template(f"<0> T({gaps})", latex=rf"<0>\,\mathrm{{T}}({gaps})").of(shown, *bounds)
