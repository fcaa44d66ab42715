"""Derive the full conditional of a node from its prior and its children.

    p(node | rest)  is proportional to  p(node | parents) times the product of p(child | node, other parents)

The result is `Conjugate` if a pair in pairs/ covers every child: its natural parameters are then the prior's plus the
children's. Otherwise it is `Enumerated` if the node has few values, or else `NonConjugate`, with the reason why.
All the nodes of one `~` statement are derived together, and `members` says which of its rows are meant.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from fullcond.conditionals.conditional import Conditional, Conjugate, Contribution, NonConjugate
from fullcond.conditionals.conjugacy import Conjugacy, forms, pairs_for
from fullcond.conditionals.enumeration import Enumerated
from fullcond.conditionals.natural_parameters import (
    GammaTerms,
    InverseGammaTerms,
    InverseGaussianTerms,
    NormalTerms,
    ParetoTerms,
    RootInverseGammaTerms,
    Terms,
)
from fullcond.conditionals.patterns import DeclinedError
from fullcond.conditionals.priors import improper_terms, lasso_terms, prior_terms
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Categorical, Distribution, Observable, Truncated
from fullcond.distributions.naming import with_article
from fullcond.errors import FullcondError
from fullcond.expr.formula import Quantity, Ref, formula
from fullcond.expr.functions import maximum, minimum
from fullcond.expr.printing import Printer, text
from fullcond.graph.blanket import Blanket
from fullcond.graph.blanket.children import ChildFactor
from fullcond.indexing import Integers
from fullcond.registry import Registry, is_built_in

MOST_VALUES = 100  # beyond this, trying every value of a count costs more than a Metropolis step loses
_MOST_GROUPS = 32  # a statement's nodes are derived group by group only if they fall into this few groups


def derive_all(blanket: Blanket) -> list[Conditional]:
    """Derive one conditional for a whole statement or, if that helps, one for each group with like children."""
    whole = derive(blanket, np.arange(blanket.target.rows.size))
    if isinstance(whole, NonConjugate) and 1 < len(groups := blanket.kinds()) <= _MOST_GROUPS:
        parts = [derive(blanket, members) for members in groups]
        if not all(isinstance(part, NonConjugate) for part in parts):
            return parts
    return [whole]


def derive(blanket: Blanket, members: Integers) -> Conditional:
    """Derive the conditional of some nodes: conjugate if possible, else enumerated, else non-conjugate."""
    target = blanket.target
    children = tuple(blanket.children(members))
    if not target.distribution.support.dimension(target.event) and target.distribution.can_draw:
        return Conjugate(target, members, children, target.distribution, ())  # such as a Dirichlet of length 1
    if blanket.slopes is None and (definition := blanket.influence.recursion):
        kind = "recursion" if blanket.graph.dependence.recursion_of(definition) else "long chain of definitions"
        reason = f"it reaches its children through the {kind} on line {definition.place.line}"
        return NonConjugate(target, members, children, reason)
    try:
        return Conjugate(target, members, children, *_conjugate(blanket, members, children))
    except DeclinedError as refusal:
        if _is_enumerable(blanket, members):
            return Enumerated(target, members, children)
        return NonConjugate(target, members, children, str(refusal))


def _is_enumerable(blanket: Blanket, members: Integers) -> bool:
    """Whether the nodes are discrete scalars with few enough values to try each one."""
    prior = blanket.target.distribution
    if blanket.target.event or not prior.support.whole:
        return False
    rows = blanket.target.rows.take(members)
    span = blanket.graph.dependence.fixed(formula(prior.support.upper - prior.support.lower), rows)
    return span is not None and (isinstance(prior, Categorical) or bool(span.max() < MOST_VALUES))


def _conjugate(
    blanket: Blanket, members: Integers, children: tuple[ChildFactor, ...]
) -> tuple[Distribution, tuple[Contribution, ...]]:
    """Find the conjugate posterior, truncated as the prior and any censored children require."""
    prior = blanket.target.distribution
    lower: Quantity = -math.inf
    upper: Quantity = math.inf
    if isinstance(prior, Truncated):
        lower, upper, prior = prior.lower, prior.upper, prior.base
    informative = []  # the children that do more than bound the node
    for child in children:
        if not prior.support.whole and (bounds := bounds_from(child)):
            lower, upper = maximum(lower, bounds[0]), minimum(upper, bounds[1])
        else:
            informative.append(child)

    posterior = prior
    contributions: tuple[Contribution, ...] = ()
    if informative:
        posterior, contributions = _prior_times_children(blanket, members, prior, informative)
        if not prior.support.whole and type(posterior) not in map(type, forms(prior)):  # as when a uniform gave a gamma
            lower, upper = maximum(lower, prior.support.lower), minimum(upper, prior.support.upper)
    is_cut_below = formula(lower) not in (formula(-math.inf), formula(posterior.support.lower))
    is_cut_above = formula(upper) not in (formula(math.inf), formula(posterior.support.upper))
    if is_cut_below or is_cut_above:
        posterior = Truncated(posterior, lower, upper)
    if not posterior.can_draw:
        raise DeclinedError(f"there is no direct way to draw from {with_article(posterior.family)} distribution")
    return posterior, contributions


def _prior_times_children(
    blanket: Blanket, members: Integers, prior: Distribution, children: list[ChildFactor]
) -> tuple[Distribution, tuple[Contribution, ...]]:
    """Multiply the prior by the children, in the first family that is conjugate to them all."""
    registry = blanket.graph.registry
    rows = blanket.target.rows.take(members)

    def compiled(expr: Quantity) -> Vector:
        return blanket.graph.lowering.flat(expr, rows).vector

    def multiplied(family: type[Distribution]) -> tuple[Terms, tuple[Contribution, ...]]:
        contributions = tuple(_contribution(family, child, registry) for child in children)
        terms = prior_terms(prior, type(contributions[0].terms))
        for contribution in contributions:
            terms += contribution.total  # multiplying kernels adds their natural parameters
        if compiled(terms.child_count).range[1] > 1:
            raise DeclinedError("it is the number of trials of more than one child")
        if isinstance(terms, InverseGaussianTerms) and set(compiled(terms.power).range) != {terms.named_power}:
            raise DeclinedError("the kernel is a generalised inverse Gaussian's, for which there is no direct draw")
        return terms, contributions

    # First try the prior's own family, and the wider ones that contain it: an exponential is also a gamma.
    refusals = []
    for family in map(type, forms(prior)):
        if any(pair.prior.is_same(family) for pair in registry.subclasses(Conjugacy)):
            try:
                product, contributions = multiplied(family)
                return product.distribution(), contributions
            except DeclinedError as refusal:
                refusals.append(refusal)
    # Then try it as an improper member of another family: a flat prior is a normal with precision 0.
    for terms in (*improper_terms(prior, *blanket.graph.inputs[blanket.target].bounds), *lasso_terms(prior)):
        with suppress(DeclinedError):
            product, contributions = multiplied(terms.family)
            if _is_proper(product, compiled):
                return product.distribution(), contributions
    if refusals:
        raise refusals[0]
    raise DeclinedError(f"no pair was found for {with_article(prior.family)} prior and {_statement_of(children[0])}")


def _contribution(prior: type[Distribution], child: ChildFactor, registry: Registry) -> Contribution:
    """Find what a child adds to the prior's natural parameters, by the first pair that applies to it."""
    families = f"{with_article(prior.family)} prior and {with_article(child.distribution.family)} child"
    refusals = []
    for distribution in forms(child.distribution):
        for pair in pairs_for(prior, type(distribution), registry):
            try:
                view = pair.through.view(child, distribution)
            except DeclinedError as refusal:
                refusals.append(str(refusal))
                continue
            terms = pair().contribution(view)
            if not isinstance(terms, Terms) or not terms.family.is_same(prior):
                raise FullcondError(
                    f"`{pair.__name__}.contribution` must return the `Terms` of its prior's family, "
                    f"{prior.family}, but it returns `{type(terms).__name__}`."
                )
            if not is_built_in(pair) and any(child.unknown in formula(term).symbols for term in terms.values):
                raise FullcondError(
                    f"What `{pair.__name__}.contribution` returns must not hold the node itself, as "
                    f"`child.distribution.{pair.through.parameter}` does. Use `child.slope`, which multiplies it there."
                )
            return Contribution(child, pair(), view, terms)
    reason = refusals[0] if refusals else f"no pair was found for {families}"
    raise DeclinedError(f"{_statement_of(child)}: {reason}")


def _statement_of(child: ChildFactor) -> str:
    factor, named = child.factor, child.factor.named()
    written = named.show(Printer()) if named else factor.distribution
    return f"{text(factor.target)} ~ {written} on line {factor.place.line}"


def _is_proper(terms: Terms, compiled: Callable[[Quantity], Vector]) -> bool:
    """Whether a posterior from an improper prior is proper, even if discrete nodes switch some children off."""
    if (
        isinstance(terms, GammaTerms | InverseGammaTerms | RootInverseGammaTerms | ParetoTerms)
        and compiled(terms.shape).range[0] <= 0
    ):
        return False
    if not isinstance(terms, NormalTerms | GammaTerms):
        return True
    weight = compiled(terms.precision if isinstance(terms, NormalTerms) else terms.rate)
    return not any(node.discrete for node in weight.inputs) and bool(weight.offset[weight.known].all())


def bounds_from(child: ChildFactor) -> tuple[Quantity, Quantity] | None:
    """The interval to which a censoring or constraining child confines the node; None for other children."""
    distribution = child.distribution
    interval = distribution.interval(child.value) if isinstance(distribution, Observable) else None
    if interval is None:
        return None
    lower, middle, upper = parts = [formula(part) for part in interval]
    # The child says lower <= middle <= upper. Just one of the three may contain the node, and must be the node itself.
    if [part for part in parts if child.unknown in part.symbols] != [Ref.of(child.unknown)]:
        return None
    if child.unknown in middle.symbols:
        return child.total(lower, "max"), child.total(upper, "min")
    if child.unknown in lower.symbols:
        return -math.inf, child.total(middle, "min")
    return child.total(middle, "max"), math.inf
