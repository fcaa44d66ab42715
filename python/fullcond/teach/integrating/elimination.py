"""Integrating nodes out of the joint density, one statement or one normal block after another.

Prior times children is the kernel of the node's conditional, times factors that do not hold the node. So the integral
is those factors times the kernel's own integral, which the family's normalising constant gives:

    integral = (normalising constant before) / (normalising constant after) * (the children's other factors)

For a normal node the same is written at its mean, as plan/integrals.py has it, so that no squares need expanding.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fullcond.conditionals.conditional import Conjugate, Contribution, NonConjugate
from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.enumeration import Enumerated
from fullcond.conditionals.natural_parameters import NormalTerms, Terms, VectorNormalTerms
from fullcond.conditionals.patterns import DeclinedError
from fullcond.conditionals.priors import prior_terms
from fullcond.distributions import Distribution, Flat, MultivariateNormal, Normal, Observable, Truncated
from fullcond.distributions.real import LOG_TWO_PI
from fullcond.expr.formula import ONE, ZERO, Expr, Index, Quantity, Ref, Total, call, formula, transform
from fullcond.expr.functions import equal, exp, inverse, is_identity, log, logdet, matmul
from fullcond.expr.pretty import Template, board
from fullcond.expr.printing import Binding
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.relations import Factor
from fullcond.plan.blocks import has_normal_prior
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import PlateIntegral
from fullcond.teach.evaluating import values_of, with_values
from fullcond.teach.explain.algebra import cancelled, reciprocal
from fullcond.teach.explain.cases import Case
from fullcond.teach.explain.kernels import MASS
from fullcond.teach.explain.notation import notation_of
from fullcond.teach.explain.ranges import opened, with_range
from fullcond.teach.integrating.algebra import as_multiple, at_one, degree_in, outside_kernel, put, references
from fullcond.teach.integrating.block import StackedBlock, gaussian_block
from fullcond.teach.integrating.names import Names, listing_of, reads, which_rows

_OTHER = Template(
    "<0> != <1>", lambda a, b: 1 - call("mul", *map(equal, a.parts, b.parts)), latex=r"<0> \ne <1>", binding=Binding.SUM
)
_DIFFERENT = replace(_OTHER, meaning=lambda a, b: 1 - equal(a, b))


@dataclass(frozen=True)
class Stage:
    """Some nodes, and their distribution with the earlier stages' nodes integrated out."""

    members: Sequence[Factor]
    posterior: Distribution | None  # None for labels that are summed over
    scale: Factor | None = None  # a node that multiplies a normal posterior's precision, and leaves its mean alone
    block: StackedBlock | None = None
    evidence: Normal | None = None  # how the children's estimate is distributed given a normal node's parents
    estimate: Expr | None = None

    @property
    def nodes(self) -> Expr:
        return self.block.nodes if self.block else self.members[0].target

    @property
    def is_normal(self) -> bool:
        return isinstance(self.posterior, Normal | MultivariateNormal)

    def at_mean(self, expr: Quantity) -> Expr:
        assert isinstance(self.posterior, Normal | MultivariateNormal)
        return self.block.at_mean(expr) if self.block else put(expr, self.members[0], self.posterior.mean)

    def is_in(self, *formulas: Quantity) -> bool:
        return not reads(*formulas).isdisjoint(member.variable for member in self.members)


def log_density_formula(distribution: Distribution, x: Quantity) -> Expr:
    """The log density, in which a truncation's mass keeps its name."""
    if not isinstance(distribution, Truncated):
        return formula(distribution.log_density(x))
    support, base = distribution.support, distribution.base
    named = Template("<0>", lambda _, *given: exp(with_values(distribution, given).log_mass()), latex="<0>")
    chance = MASS.of(support.lower, notation_of(base, named=True), support.upper)
    return formula(base.log_density(x) - log(named.of(chance, *values_of(distribution))))


def without_node(log_density: Quantity, factor: Factor, posterior: Distribution) -> Expr:
    """One part of a sum of log densities in which the node cancels, written without the node."""
    normal = posterior.untruncated
    return put(log_density, factor, normal.mean) if isinstance(normal, Normal) else outside_kernel(log_density, factor)


class Elimination:
    """The log joint, as `logs` has it for one row of each factor, from which `integrate` removes nodes in `stages`.

    With a `label`, each posterior leaves out that label's own terms. It maps each of the factors that the label is in
    to the values that their counters then have.
    """

    def __init__(
        self, derivations: Derivations, names: Names, label: Mapping[Factor, Mapping[Index, Expr]] | None = None
    ) -> None:
        self.derivations, self.graph, self.names, self._label = derivations, derivations.graph, names, label or {}
        self.stages: list[Stage] = []
        self.logs: dict[Factor | None, Expr] = {None: ZERO}  # None has what belongs to no one factor
        for factor in self.graph.posterior_factors:
            self.logs[factor] = log_density_formula(self.prior(factor), opened(self.graph, factor.value))

    def prior(self, factor: Factor) -> Distribution:
        return factor.distribution.map(lambda value: opened(self.graph, value))

    def integrate(self, factors: Sequence[Factor]) -> Elimination:
        """Integrate these out, the normal ones first. Raises `DeclinedError` with the reason if that cannot be done."""
        normal = [factor for factor in factors if has_normal_prior(factor) and self._is_normal(factor)]
        if self._need_matrices(normal):
            self._block(normal)
        else:
            for factor in normal:
                self._plate(factor)
        for factor in factors:
            if factor not in normal:
                self._plate(factor)
        return self

    def _is_normal(self, factor: Factor) -> bool:
        found = self.derivations.conditionals(factor)
        return all(isinstance(c, Conjugate) and isinstance(c.distribution, Normal | MultivariateNormal) for c in found)

    def _need_matrices(self, normal: list[Factor]) -> bool:
        """Whether the nodes depend on one another, or are the coefficients of a regression."""
        touched = [factor for member in normal for factor in self.derivations.touched_by(member)]
        for member in normal:
            is_regression = member.rows.size == 1 and not any(f.event for f in self.derivations.children(member))
            is_split = len(self.derivations.conditionals(member)) > 1
            if self.derivations.blanket(member).colours.any() or is_split or (member.event and is_regression):
                return True
        return len(set(touched)) < len(touched) or len({member.variable for member in normal}) < len(normal)

    def _block(self, members: list[Factor]) -> None:
        """Integrate out normal nodes together, as one vector."""
        block = gaussian_block(self.derivations, members)
        formulas = [expr for view in block.views for expr in (view.factor.value, *view.factor.formulas)]
        if self._label or any(stage.is_in(*formulas) for stage in self.stages):
            raise DeclinedError("what is left is not a normal kernel")
        scale, power = self._scale_in([opened(self.graph, view.normal.precision) for view in block.views], None)
        means = (view.normal.mean for view in block.views)
        scale, power = (None, ONE) if scale and scale.variable in reads(*means) else (scale, power)
        stacked = StackedBlock(block, self.names, scale)
        stage = Stage(members, MultivariateNormal(stacked.mean, power * stacked.precision), scale, stacked)
        self._at_mean(stage, (block.size * (LOG_TWO_PI - log(power)) - logdet(stacked.precision)) / 2, None)

    def _rewrite(self, members: Sequence[Factor], rule: Callable[[Expr], Expr]) -> None:
        """Rewrite the logs that hold these nodes. Observed nodes of the same name stay as they are."""
        touched = {None, *(factor for member in members for factor in self.derivations.touched_by(member))}
        touched |= {member for stage in self.stages for member in stage.members}
        self.logs = {factor: rule(each) if factor in touched else each for factor, each in self.logs.items()}

    def _at_mean(self, stage: Stage, log_volume: Quantity, owner: Factor | None) -> None:
        self._rewrite(stage.members, stage.at_mean)
        self.logs[owner] += log_volume
        self.stages.append(stage)

    def _scale_in(self, formulas: Sequence[Quantity], plate: Factor | None) -> tuple[Factor | None, Expr]:
        """An unknown of which all the formulas are one power times what does not hold it; and that power of it."""
        formulas = [expr for expr in map(formula, formulas) if expr is not ZERO]
        for factor in self.derivations.latent:
            found = {ref for expr in formulas for ref in references(expr, factor.variable)}
            powers = {degree_in(expr, factor.variable) for expr in formulas}
            if len(found) == len(powers) == 1 and not factor.event and (power := powers.pop() or 0) in (1, -1, -2):
                ref = found.pop()
                is_gone = factor.variable not in reads(*(at_one(expr, factor) for expr in formulas))
                if is_gone and ref.free <= set(plate.loops if plate else ()) and (plate or factor.rows.size == 1):
                    return factor, formula(ref if power > 0 else 1 / ref**-power)
        return None, ONE

    def _plate(self, factor: Factor) -> None:
        """Integrate out one statement's nodes, which must be independent of one another given the rest."""
        conditional, *others = self.derivations.conditionals(factor)
        name, blanket = factor.variable.name, self.derivations.blanket(factor)
        if isinstance(conditional, NonConjugate):
            raise DeclinedError(f"no conjugate pair was found for `{name}`: {conditional.reason}")
        if others or blanket.colours.any():
            raise DeclinedError(f"the nodes of `{name}` depend on one another, or differ in family")
        if isinstance(conditional, Enumerated):
            is_touched = any(stage.is_in(conditional.log_kernel) for stage in self.stages)
            if is_touched or self._label or PlateIntegral.of([conditional], blanket) is None:
                raise DeclinedError(f"the nodes of `{name}` would depend on one another, so their sum does not split")
            self.stages.append(Stage([factor], None))
            return
        assert isinstance(conditional, Conjugate)
        if not conditional.contributions:
            self._general(factor, conditional.distribution.map(partial(self._plain, conditional)))
            return
        prior = prior_terms(self.prior(factor), type(conditional.contributions[0].terms))
        shares = [self._share(factor, part) for part in conditional.contributions]
        data = self._without_normal_volumes(factor, sum(shares[1:], shares[0]))
        self._require_apart(factor, [*prior.values, *data.values])
        if isinstance(conditional.distribution, Truncated):
            base = (prior + data.map(lambda term: self._named(term, factor))).distribution()
            bounds = conditional.distribution.lower, conditional.distribution.upper
            self._general(factor, Truncated(base, *(self._plain(conditional, bound) for bound in bounds)))
        elif isinstance(data, NormalTerms | VectorNormalTerms):
            self._normal(conditional, prior, data)
        else:
            terms = prior + data.map(lambda term: self._named(term, factor))
            if any(stage.scale is factor for stage in self.stages):  # these are long, and a t repeats them
                letters = zip(terms.values, ("S.n", "nu.n") if factor.event else ("a.n", "b.n"), strict=True)
                terms = type(terms)(*(self.names.name(term, [letter], factor) for term, letter in letters))
            self._general(factor, terms.distribution())

    def _plain(self, conditional: Conjugate, expr: Quantity) -> Expr:
        """A parameter or a bound, without the tests that come out the same for all the nodes."""
        named = self._named(opened(self.graph, expr), conditional.target)
        return Case(self.derivations.blanket(conditional.target), conditional).plain(named)

    def _require_apart(self, factor: Factor, formulas: Sequence[Quantity]) -> None:
        if stage := next((stage for stage in self.stages if stage.is_in(*formulas)), None):
            names = stage.members[0].variable.name, factor.variable.name
            raise DeclinedError("with `{}` integrated out, no conjugate pair was found for `{}`".format(*names))

    def _general(self, factor: Factor, posterior: Distribution) -> None:
        """Integrate out nodes that have this conditional, by dividing the joint density by it."""
        self._require_apart(factor, values_of(posterior))
        self.logs[factor] -= log_density_formula(posterior, factor.target)
        for child in self.derivations.conditionals(factor)[0].children:
            if isinstance(child.distribution, Observable):  # it is in the posterior's bounds
                self.logs[child.factor] = ZERO
        self._rewrite([factor], lambda each: without_node(each, factor, posterior))
        self.stages.append(Stage([factor], posterior))

    def _normal(self, conditional: Conjugate, prior: Terms, data: Terms) -> None:
        """Integrate out normal nodes: at their children's estimate if each has one, and otherwise at their mean."""
        factor, name = conditional.target, self.names.name
        wishes = [f"{factor.variable.name}.{'hat' if factor.rows.size > 1 else 'n'}"]  # for the posterior mean
        if factor.event and self._with_matrix_scale(conditional, wishes):
            return
        scale, power = self._scale_in([*prior.values, *data.values], factor)
        if scale:
            prior, data = (each.map(lambda term: at_one(term, scale)) for each in (prior, data))
        weight, shift = (self._named(term, factor, counts_only=True) for term in data.values)
        if factor.event:
            precision = name(prior.values[0] + weight, "QL", factor)
            mean = name(matmul(inverse(precision), prior.values[1] + shift), wishes, factor)
            log_volume = (factor.event[0] * (LOG_TWO_PI - log(power)) - logdet(precision)) / 2
            self._at_mean(Stage([factor], MultivariateNormal(mean, power * precision), scale), log_volume, factor)
            return
        own = self.prior(factor)
        is_pooled = (
            isinstance(own, Normal)
            and not self._label
            and all(map(self._has_informative_children, conditional.contributions))
        )
        if is_pooled:
            is_plain = weight is self._named(weight, factor)  # so the children have equal weights
            weight, shift = (term if is_plain else self._named(term, factor) for term in (weight, shift))
            estimate = name(cancelled(shift / weight), self._estimate_names(conditional)[not is_plain :], factor)
            shift = weight * estimate
        precision = name(prior.values[0] + weight, "QL", factor)
        mean = name((prior.values[1] + shift) / precision, wishes, factor)
        stage = Stage([factor], Normal(mean, power * precision), scale)
        if not is_pooled:
            self._at_mean(stage, (LOG_TWO_PI - log(power) - log(precision)) / 2, factor)
            return
        assert isinstance(own, Normal)
        variance = name(reciprocal(prior.values[0]) + reciprocal(weight), ["V", "v"], factor)
        evidence = Normal(own.mean, power / variance)
        self._rewrite([factor], lambda each: put(each, factor, estimate))
        self.logs[factor] = evidence.log_density(estimate) + (LOG_TWO_PI - log(power) - log(weight)) / 2
        self.stages.append(replace(stage, evidence=evidence, estimate=estimate))

    def _with_matrix_scale(self, conditional: Conjugate, wishes: list[str]) -> bool:
        """Integrate out the mean of a normal-Wishart model, where every precision is a number times one matrix."""
        factor, parts = conditional.target, conditional.contributions
        prior = next(form for form in forms(self.prior(factor)) if isinstance(form, MultivariateNormal))
        precisions = [prior.precision, *(opened(self.graph, part.view.distribution.precision) for part in parts)]
        for scale in self.derivations.latent:
            found = [each for precision in precisions if (each := as_multiple(precision, scale))]
            is_shared = len({board(matrix) for _, matrix in found}) == 1 and len(found) == len(precisions)
            is_plain = all(is_identity(part.view.slope) for part in parts)
            if is_shared and is_plain and scale.variable not in reads(prior.mean):
                break
        else:
            return False
        (weight, power), children = found[0], [self._counted(part.child) for part in parts]
        shift = weight * prior.mean
        for part, child, (multiple, _) in zip(parts, children, found[1:], strict=True):
            weight += self._named(child.total(multiple), factor)
            shift += self._named(child.total(multiple * opened(self.graph, part.view.value - part.view.offset)), factor)
        weight = self.names.name(weight, "QL", factor)
        posterior = MultivariateNormal(self.names.name(shift / weight, wishes, factor), weight * power)
        log_volume = (factor.event[0] * (LOG_TWO_PI - log(weight)) - logdet(power)) / 2
        self._at_mean(Stage([factor], posterior, scale), log_volume, factor)
        return True

    def _has_informative_children(self, part: Contribution) -> bool:
        """Whether every node has a child here that says something about it, whatever the state."""
        child = part.child
        slope = formula(part.view.slope)
        slopes = None if slope.shape else child.dependence.fixed(slope, child.link.rows)
        has_all = len(set(child.link.parent)) == child.target.rows.size
        return child.gate is ONE and has_all and slopes is not None and bool(slopes.all())

    @staticmethod
    def _estimate_names(conditional: Conjugate) -> list[str]:
        view = conditional.contributions[0].view
        is_plain = len(conditional.contributions) == 1 and view.slope is ONE and view.offset is ZERO
        is_mean = is_plain and isinstance(view.value, Ref)
        estimate = f"{conditional.target.variable.name}.tilde"
        return [f"{view.value.head.name}.bar" if is_mean else estimate, estimate]

    def _share(self, factor: Factor, part: Contribution) -> Terms:
        """What one statement's children add to a node's terms, now that the earlier stages' nodes are gone."""
        child, share = self._counted(part.child), part.terms
        for stage in self.stages:
            is_member = child.factor in stage.members
            if stage.is_normal and stage.scale is factor:
                share = self._for_scale(child, share.map(partial(opened, self.graph)), stage)
            elif is_member and stage.evidence and isinstance(share, NormalTerms):
                estimate, precision = map(child.as_written, (stage.estimate, stage.evidence.precision))
                if factor.variable not in reads(estimate, precision):  # the estimate takes its place as the child
                    seen = replace(part.view, value=estimate, distribution=Normal(0, precision))
                    share = part.pair.contribution(seen)
        return share.map(lambda term: opened(self.graph, term)).reduce(child.total)

    @staticmethod
    def _for_scale(child: ChildFactor, share: Terms, stage: Stage) -> Terms:
        """A normal child's shape and sum of squares, with a stage's nodes at their mean or at their estimate.

        In those nodes' own prior, the power of the scale cancels against that of their posterior.
        """
        assert stage.scale is not None
        count = "df" if stage.scale.event else "shape"
        if stage.evidence is None:
            share = share.map(stage.at_mean)
        elif child.factor in stage.members:
            weight = at_one(stage.evidence.precision, stage.scale)
            share = type(share)(*[child.as_written(weight * (stage.estimate - stage.evidence.mean) ** 2 / 2)] * 2)
        else:
            share = share.map(lambda term: put(term, stage.members[0], stage.estimate))
        return type(share)(**{**share.by_name, count: 0}) if child.factor in stage.members else share

    def _without_normal_volumes(self, factor: Factor, data: Terms) -> Terms:
        """A normal node with a flat prior takes half a power of the scale away with it."""
        members = (m for stage in self.stages if stage.scale is factor for m in stage.members)
        if flat := sum(member.elements.size for member in members if isinstance(member.distribution, Flat)):
            return type(data)(**{**data.by_name, "shape": data.by_name["shape"] - flat / factor.rows.size / 2})
        return data

    def _counted(self, child: ChildFactor) -> ChildFactor:
        """The children, with a condition on their sums that says which rows they are, and that leaves a label out."""
        conditions = [child.as_written(note)] if child.link.summed and (note := which_rows(child.factor)) else []
        if child.factor in self._label:
            pairs = [(child.as_written(counter), value) for counter, value in self._label[child.factor].items()]
            theirs, own = zip(*[pair for pair in pairs if pair[0] is not pair[1]] or pairs, strict=True)
            is_one = len(own) == 1
            conditions.append(_DIFFERENT.of(*theirs, *own) if is_one else _OTHER.of(*map(listing_of, (theirs, own))))
        case = Case(self.derivations.blanket(child.target), self.derivations.conditionals(child.target)[0])
        return with_range(case, child, *conditions)

    def _named(self, term: Quantity, factor: Factor, counts_only: bool = False) -> Expr:
        """Name the sums over children in a term: n for a count, and S for any other."""
        term = formula(term)
        if term.shape and factor.row in term.free:
            is_count = factor.distribution.support.lower == 0 and len(term.shape) == 1
            return term if counts_only else self.names.name(term, "nNc" if is_count else "STU", factor)

        def named(node: Expr) -> Expr | None:
            if not isinstance(node, Total) or not node.free <= {*factor.rows.columns, *self.names.left_out}:
                return None
            if node.parts[1] is ONE:
                return self.names.name(node, "nNc", factor)
            return None if counts_only else self.names.name(node, "STU", factor)

        return transform(term, named)
