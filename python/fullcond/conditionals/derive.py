"""Finding the full conditional of a relation's nodes: conjugate if a pair covers every child, else by enumeration."""

from __future__ import annotations

import math

import numpy as np

from fullcond.conditionals.conditional import Conditional, Conjugate, Contribution, Unnamed
from fullcond.conditionals.conjugacy import DeclinedError, forms, match
from fullcond.conditionals.enumeration import Enumerated
from fullcond.conditionals.terms import BY_FAMILY, Terms
from fullcond.dataflow.tables import Integers
from fullcond.distributions import Categorical, Distribution, Flat, Normal, Observable, Truncated, Uniform
from fullcond.expr.formula import ONE, Quantity, Ref, formula, number
from fullcond.expr.functions import maximum, minimum
from fullcond.expr.printing import text
from fullcond.graph.blanket import Blanket
from fullcond.graph.children import Child

MOST_VALUES = 100  # beyond this, trying every value of a count costs more than a Metropolis step loses
_MOST_KINDS = 32  # the nodes of a relation are derived separately only if they fall into this few kinds


def derive_all(blanket: Blanket) -> list[Conditional]:
    """One conditional for the whole relation or, where its nodes play different parts, one for each kind."""
    whole = derive(blanket, np.arange(blanket.target.rows.size))
    if isinstance(whole, Unnamed) and 1 < len(kinds := blanket.kinds()) <= _MOST_KINDS:
        parts = [derive(blanket, members) for members in kinds]
        if not all(isinstance(part, Unnamed) for part in parts):
            return parts
    return [whole]


def derive(blanket: Blanket, members: Integers) -> Conditional:
    target, children = blanket.target, tuple(blanket.children(members))
    if (recursion := blanket.influence.recursion) is not None:
        reason = f"it reaches its children through the recursion on line {recursion.place.line}"
        return Unnamed(target, members, children, reason)
    try:
        return Conjugate(target, members, children, *_conjugate(blanket, members, children))
    except DeclinedError as refusal:
        if _is_enumerable(blanket, members):
            return Enumerated(target, members, children)
        return Unnamed(target, members, children, str(refusal))


def _is_enumerable(blanket: Blanket, members: Integers) -> bool:
    prior, rows = blanket.target.distribution, blanket.target.rows.take(members)
    if blanket.target.event or not prior.support.whole:
        return False
    span = blanket.graph.dependence.fixed(formula(prior.support.upper - prior.support.lower), rows)
    return span is not None and (isinstance(prior, Categorical) or bool(span.max() < MOST_VALUES))


def _conjugate(
    blanket: Blanket, members: Integers, children: tuple[Child, ...]
) -> tuple[Distribution, tuple[Contribution, ...]]:
    prior, lower, upper = blanket.target.distribution, -math.inf, math.inf
    if isinstance(prior, Truncated):
        prior, lower, upper = prior.base, prior.lower, prior.upper
    informative = []
    for child in children:
        if not prior.support.whole and (bounds := bounds_from(child)):
            lower, upper = maximum(lower, bounds[0]), minimum(upper, bounds[1])
        else:
            informative.append(child)

    posterior, contributions = prior, tuple[Contribution, ...]()
    if informative:
        posterior, contributions = _updated(blanket, members, prior, informative)
        if isinstance(prior, Uniform):
            lower, upper = maximum(lower, prior.lower), minimum(upper, prior.upper)
    support = posterior.support
    uncut = [formula(bound) for bound in (-math.inf, support.lower, math.inf, support.upper)]
    if formula(lower) not in uncut[:2] or formula(upper) not in uncut[2:]:
        posterior = Truncated(posterior, lower, upper)
    if not posterior.can_draw:
        raise DeclinedError(f"there is no direct way to draw from a {posterior.family} distribution")
    return posterior, contributions


def _updated(
    blanket: Blanket, members: Integers, prior: Distribution, children: list[Child]
) -> tuple[Distribution, tuple[Contribution, ...]]:
    refusals = []
    for terms in _prior_terms(prior):
        contributions: list[Contribution] = []
        try:
            for child in children:
                pair, view = match(terms.family, child)
                contributions.append(Contribution(child, pair, pair.contribution(view)))
                terms += contributions[-1].terms.map(child.total)
        except DeclinedError as refusal:
            child = children[len(contributions)]
            refusals.append(f"{_named(child)}: {refusal}")
            continue
        posterior = terms.distribution()
        if not isinstance(prior, Uniform | Flat) or _is_proper(blanket, members, posterior):
            return posterior, tuple(contributions)
    if refusals and not isinstance(prior, Uniform | Flat):
        raise DeclinedError(refusals[0])
    raise DeclinedError(f"a {prior.family} prior is not conjugate to {_named(children[0])}")


def _named(child: Child) -> str:
    return f"{text(child.factor.target)} ~ {child.factor.distribution} on line {child.factor.place.line}"


def _prior_terms(prior: Distribution) -> list[Terms]:
    """The prior in each conjugate family that it belongs to. A constant density belongs to several."""
    if not isinstance(prior, Uniform | Flat):
        return [BY_FAMILY[type(form)].of(form) for form in forms(prior) if type(form) in BY_FAMILY]
    lower, upper = number(prior.support.lower), number(prior.support.upper)
    lower, upper = -math.inf if lower is None else lower, math.inf if upper is None else upper
    flats = (family(*family.flat) for family in BY_FAMILY.values() if family.flat)
    supports = ((terms, terms.family(*[ONE] * len(terms.values)).support) for terms in flats)
    return [terms for terms, support in supports if support.lower <= lower and upper <= support.upper]


def _is_proper(blanket: Blanket, members: Integers, posterior: Distribution) -> bool:
    """Without a prior's precision, a normal needs children that are always there."""
    if not isinstance(posterior, Normal):
        return True
    precision = blanket.graph.lowering.scalar(posterior.precision, blanket.target.rows.take(members))
    return not any(node.discrete for node in precision.inputs) and bool(precision.offset[precision.known].all())


def bounds_from(child: Child) -> tuple[Quantity, Quantity] | None:
    """The interval to which a child confines the node, if that is all that it does."""
    distribution = child.distribution
    interval = distribution.interval(child.value) if isinstance(distribution, Observable) else None
    if interval is None:
        return None
    lower, middle, upper = parts = [formula(part) for part in interval]
    if [part for part in parts if child.unknown in part.symbols] != [Ref.of(child.unknown)]:
        return None
    if child.unknown in middle.symbols:
        return child.total(lower, "max"), child.total(upper, "min")
    return (
        (-math.inf, child.total(middle, "min"))
        if child.unknown in lower.symbols
        else (child.total(middle, "max"), math.inf)
    )
