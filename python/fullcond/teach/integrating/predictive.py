"""The distribution of a child whose parent is integrated out, by name if it has one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from fullcond import distributions as d
from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.conjugacy import Conjugacy, forms
from fullcond.conditionals.patterns import Child
from fullcond.conditionals.priors import own_terms, prior_terms
from fullcond.distributions import Distribution
from fullcond.distributions.domains import Domain, Interval
from fullcond.expr.formula import ONE, Expr, Quantity, Ref, Symbol, at, formula, substitute
from fullcond.expr.functions import inverse, listed, over, quadratic
from fullcond.expr.linear import NotLinearError, slope
from fullcond.expr.pretty import board
from fullcond.graph.relations import Factor
from fullcond.plan.derivations import Derivations
from fullcond.teach.evaluating import values_of
from fullcond.teach.explain.algebra import reciprocal
from fullcond.teach.integrating.algebra import as_multiple, at_node, at_one, degree_in, references
from fullcond.teach.integrating.elimination import Stage, log_density_formula, without_node

_POWER_IN_PRECISION = {d.Gamma: 1, d.InverseGamma: -1, d.RootInverseGamma: -2}


def predictive(child: Distribution | None, stages: Sequence[Stage]) -> Distribution | None:
    """The child's distribution with each stage's nodes integrated out in turn; None if it has no name here."""
    for stage in stages:
        if child is not None and stage.is_in(*values_of(child)):
            try:
                child = next(filter(None, (_compound(form, stage) for form in forms(child))), None)
            except NotLinearError:
                return None
            if child is not None and stage.is_in(*values_of(child)):
                return None
    return child


def marginal(factor: Factor, stages: Sequence[Stage]) -> Distribution | None:
    """The posterior of one statement's nodes, with those of all the other stages integrated out."""
    position, stage = next((k, stage) for k, stage in enumerate(stages) if factor in stage.members)
    posterior = stage.posterior
    if stage.block and len(stage.members) + (not factor.event) > 1:
        assert isinstance(posterior, d.MultivariateNormal)
        block, size = stage.block, factor.elements[0].size
        row = next(iter(factor.loops)) if _counts_rows(factor) else factor.row
        start = int(block.block.first[stage.members.index(factor)]) + (0 if factor.rows.size == 1 else (row - 1) * size)
        power, covariance = _scale_of(stage), inverse(block.precision)
        if factor.event:
            part = over(formula(size), lambda k: over(formula(size), lambda m: at(covariance, start + k, start + m)))
            mean = over(formula(size), lambda k: at(block.mean, start + k))
            posterior = d.MultivariateNormal(mean, power * inverse(part))
        else:
            posterior = d.Normal(at(block.mean, start + 1), power / at(covariance, start + 1, start + 1))
    return predictive(posterior, stages[position + 1 :])


def _counts_rows(factor: Factor) -> bool:
    """Whether the statement has one loop, whose counter is the number of its row."""
    columns = factor.rows.columns
    return len(factor.loops) == 1 and all(np.array_equal(columns[each], columns[factor.row]) for each in factor.loops)


def _scale_of(stage: Stage) -> Quantity:
    """The power of the scale that multiplies a block's precision."""
    assert isinstance(stage.posterior, d.MultivariateNormal)
    if stage.scale is None:
        return ONE
    power = degree_in(stage.posterior.precision, stage.scale.variable) or 0
    return stage.scale.target if power > 0 else 1 / stage.scale.target**-power


def _compound(child: Distribution, stage: Stage) -> Distribution | None:
    """The child with one stage's nodes integrated out, if the result is a family that has a name."""
    if stage.block:
        if not isinstance(child, d.Normal):
            return None
        spread = quadratic(listed(stage.block.row(child.mean)), inverse(stage.block.precision))
        variance = reciprocal(child.precision) + spread * reciprocal(_scale_of(stage))
        return d.Normal(stage.at_mean(child.mean), 1 / variance)
    factor = stage.members[0]
    found = [ref for value in values_of(child) for ref in references(value, factor.variable)]
    if stage.posterior is None or not found or (not factor.event and len(set(found)) > 1):
        return None
    parent = stage.posterior.map(lambda value: at_node(value, factor, found[0].parts))
    if factor.event:
        return _of_array(child, parent, stage)
    if isinstance(parent, d.Normal) and isinstance(child, d.Normal | d.LogNormal):
        mean, precision = values_of(child)
        node = Symbol("node")
        gradient = slope(substitute(mean, {found[0]: Ref.of(node)}), node)
        variance = reciprocal(precision) + gradient**2 * reciprocal(parent.precision)
        return type(child)(stage.at_mean(mean), 1 / variance)
    if isinstance(parent, d.Beta) and isinstance(child, d.Bernoulli | d.Binomial) and child.p is found[0]:
        if isinstance(child, d.Bernoulli):
            return d.Bernoulli(parent.a / (parent.a + parent.b))
        return d.BetaBinomial(parent.a, parent.b, child.n)
    return _of_scale(child, parent, factor) if type(parent) in _POWER_IN_PRECISION else None


def _of_scale(child: Distribution, parent: Distribution, factor: Factor) -> Distribution | None:
    """The parent, or a power of it, is Gamma(a, b), and multiplies a rate or a precision."""
    a, b = values_of(parent)
    last = values_of(child)[-1]
    if degree_in(last, factor.variable) != _POWER_IN_PRECISION[type(parent)]:
        return None
    multiple = at_one(last, factor)
    if isinstance(child, d.Normal):
        return d.StudentT(child.mean, multiple * a / b, 2 * a)
    if isinstance(child, d.MultivariateNormal):
        return d.MultivariateT(child.mean, a / b * multiple, 2 * a)
    if isinstance(child, d.Poisson):
        return d.NegativeBinomial(b / (b + multiple), a)
    if isinstance(child, d.Exponential):  # Lomax's distribution
        return d.GeneralisedPareto(location=0, scale=b / (multiple * a), shape=1 / a)
    return None


def _of_array(child: Distribution, parent: Distribution, stage: Stage) -> Distribution | None:
    factor = stage.members[0]

    def is_node(value: Expr) -> bool:
        element = at(value, *[1] * len(value.shape))
        is_whole = [*map(formula, factor.event)] == [*value.shape]
        return is_whole and isinstance(element, Ref) and element.head is factor.variable

    if isinstance(parent, d.Dirichlet) and isinstance(child, d.Categorical) and is_node(child.p):
        return d.Categorical(parent.alpha)
    if not isinstance(child, d.MultivariateNormal):
        return None
    if isinstance(parent, d.MultivariateNormal) and is_node(child.mean):
        theirs, own = (stage.scale and as_multiple(each.precision, stage.scale) for each in (child, parent))
        if theirs and own and board(theirs[1]) == board(own[1]):
            return d.MultivariateNormal(parent.mean, 1 / (reciprocal(theirs[0]) + reciprocal(own[0])) * own[1])
        return d.MultivariateNormal(parent.mean, inverse(inverse(child.precision) + inverse(parent.precision)))
    if isinstance(parent, d.Wishart | d.InverseWishart) and (found := as_multiple(child.precision, factor)):
        squares, df = values_of(parent)[0], parent.df - factor.event[0] + 1
        if (found[1].head is inverse) == isinstance(parent, d.InverseWishart):
            return d.MultivariateT(child.mean, found[0] * df * inverse(squares), df)
    return None


@dataclass(frozen=True)
class Compound:
    """Any pair's predictive density: the child's own factors, times the normalising constant before it over after."""

    parent: Distribution
    child: Distribution
    factor: Factor  # the parent's
    pair: Conjugacy

    @staticmethod
    def of(child: Distribution, stages: Sequence[Stage], derivations: Derivations) -> Compound | None:
        """None unless the child has one parent, which enters it as it enters the observed children."""
        stage, *others = (stage for stage in stages if stage.is_in(*values_of(child)))
        factor, conditional = stage.members[0], derivations.conditionals(stage.members[0])[0]
        if others or stage.is_normal or not isinstance(conditional, Conjugate) or stage.posterior is None:
            return None
        for part, form in product(conditional.contributions, forms(child)):
            name = part.pair.through.parameter
            if type(form) is not type(part.view.distribution) or own_terms(stage.posterior, type(part.terms)) is None:
                continue
            entry, rest = getattr(form, name), [value for other, value, _ in form.parameters if other != name]
            found = references(entry, factor.variable)
            power = degree_in(getattr(part.view.distribution, name), part.child.unknown)
            is_alike = power is not None and degree_in(entry, factor.variable) == power
            is_alike &= not isinstance(stage.posterior.untruncated, d.Beta) or entry in found
            if is_alike and found and not stage.is_in(*rest) and (factor.event or len(found) == 1):
                parent = stage.posterior.map(partial(at_node, factor=factor, indices=found[0].parts))
                return Compound(parent, form, factor, part.pair)
        return None

    def log_density(self, x: Quantity) -> Expr:
        factor = self.factor
        slope = at_one(getattr(self.child, self.pair.through.parameter), factor)
        more = self.pair.contribution(Child(x, self.child, slope))
        after = (prior_terms(self.parent, type(more)) + more).distribution()
        after = replace(self.parent, base=after) if isinstance(self.parent, d.Truncated) else after
        node = substitute(factor.target, factor.rows.values_at(0))
        ratio = self.child.log_density(x) + log_density_formula(self.parent, node) - log_density_formula(after, node)
        return without_node(ratio, factor, after)

    @property
    def support(self) -> Domain:
        """The child's own, but for an upper bound that is the parent."""
        support = self.child.support
        return Interval(support.lower) if self.factor.variable in formula(support.upper).symbols else support
