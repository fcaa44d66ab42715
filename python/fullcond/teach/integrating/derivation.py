"""`Model.explain` for a block, or with nodes integrated out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

from fullcond.conditionals.enumeration import Enumerated
from fullcond.conditionals.patterns import DeclinedError
from fullcond.conditionals.written_form import has_variance
from fullcond.distributions import Distribution, MultivariateNormal, Normal, Observable, Truncated, Uniform
from fullcond.distributions.naming import with_article
from fullcond.errors import FullcondError
from fullcond.expr.formula import Expr, Index, Quantity, formula
from fullcond.expr.linear import replace_symbol
from fullcond.expr.pretty import Template
from fullcond.graph.relations import Factor
from fullcond.teach.document import Block, Derivation, Span, Words, listing, say
from fullcond.teach.explain.algebra import beside, reciprocal
from fullcond.teach.explain.kernels import BETWEEN
from fullcond.teach.explain.notation import DENSITY, GIVEN_REST, density, notation_of, with_labels
from fullcond.teach.integrating.elimination import Elimination, Stage
from fullcond.teach.integrating.labels import Label
from fullcond.teach.integrating.names import Names, names_of, one_or_listed, reads
from fullcond.teach.integrating.predictive import marginal
from fullcond.teach.integrating.products import as_product, over_counters, over_rows
from fullcond.teach.integrating.reference import is_written_rightly
from fullcond.teach.integrating.request import Request, whole_statements
from fullcond.teach.trials.models import TrialModels

_GIVEN = Template("<0> | rest but <1>", latex=r"<0> \mid \text{rest but } <1>")
_CHANCE = Template("P(<0> = <1> | rest but <2>)", latex=r"P\left(<0> = <1> \mid \text{rest but } <2>\right)")
_OVER = Template("<0> / (<1>)", latex=r"\frac{<0>}{<1>}")


def explain_collapsed(
    models: TrialModels, node: str | Sequence[str] | None, integrate: str | Sequence[str], constants: str = "written"
) -> Derivation:
    request = Request.of(node, integrate)
    if constants != "written":
        raise FullcondError("With a block or `integrate=`, constants are shown as written. Leave out `constants`.")
    parts, out = request.parts(models.graph), request.integrated(models.graph)
    targets = list(dict.fromkeys(part.factor for part in parts))
    targets = whole_statements(parts, "derived") if request.is_block else targets
    with request.refusing():
        if request.is_block:
            return Derivation(_CollapsedSteps(models, targets, out).blocks(together=True))
        return Derivation(block for target in targets for block in _CollapsedSteps(models, [target], out).blocks())


def named(distribution: Distribution, factor: Factor | None = None) -> Expr:
    """With its parameters by name. A normal has a variance if the `factor` gives one."""
    is_normal = isinstance(distribution.untruncated, Normal | MultivariateNormal)
    return notation_of(distribution, True, factor if is_normal else None)


class NumberedSteps:
    """Numbered steps, and those of them that integrate nodes out."""

    def __init__(self, models: TrialModels) -> None:
        self.models, self.derivations, self.graph = models, models.derivations, models.graph
        self.names, self._numbers = Names(self.graph), count(1)

    def step(self, *spans: Span) -> Words:
        return say(f"{next(self._numbers)}. ", *spans)

    def given(self, nodes: Expr, out: Sequence[Factor]) -> Expr:
        return _GIVEN.of(nodes, names_of(out)) if out else GIVEN_REST.of(nodes)

    def sharing_a_factor(self, stage: Stage, others: Sequence[Factor]) -> list[Factor]:
        """Those of the other nodes whose absence the stage's would notice."""
        own = {factor for member in stage.members for factor in self.derivations.touched_by(member)}
        return [other for other in others if not own.isdisjoint(self.derivations.touched_by(other))]

    def densities(self, elimination: Elimination, factors: Sequence[Factor]) -> list[Expr]:
        return [over_rows(factor, density(elimination.prior(factor), factor.value, factor)) for factor in factors]

    def conditional(self, stage: Stage, out: Sequence[Factor], *opening: Span) -> Iterator[Block]:
        """The distribution of a stage's nodes, with `out` integrated out."""
        assert stage.posterior is not None
        out = self.sharing_a_factor(stage, out)
        if stage.block:
            how = (
                "Stacked in one vector, they enter each normal factor through a residual that is linear in them. "
                "Expand the squares and complete the square, in matrices."
            )
        else:
            family = with_article(stage.posterior.family)
            how = f"{'What is left of its factors' if out else 'Its prior times its children'} is {family} kernel."
        yield self.step(*opening, how)
        touched = (factor for member in stage.members for factor in self.derivations.touched_by(member))
        written = next(filter(has_variance, touched), None)
        yield from self.names.show(self.given(stage.nodes, out), "~", named(stage.posterior, written))

    def integral(self, stage: Stage, out: Sequence[Factor]) -> Iterator[Block]:
        if stage.posterior is None:
            yield self.step("Sum ", stage.nodes, " out. Each has its own factors, so each is summed on its own.")
            return
        yield from self.conditional(stage, out, "Integrate out ", stage.nodes, ". ")
        if stage.evidence and stage.estimate is not None:
            yield say(
                "The children depend on it only through ",
                stage.estimate,
                ". Their kernel and the prior integrate to a normal density of that, whose variance is the sum of the "
                "prior's and its own:",
            )
            parameters = {"mean": stage.evidence.mean, "variance": reciprocal(stage.evidence.precision)}
            yield from self.names.show(stage.estimate, "~", with_labels(Normal, parameters))
        elif stage.is_normal:
            yield say(
                "A normal kernel integrates to its height at the mean, times sqrt(2 pi / precision)."
                " So put the mean in its place, and divide by the square root of the precision",
                "'s determinant." if isinstance(stage.posterior, MultivariateNormal) else ".",
            )
        else:
            yield say(
                "A kernel integrates to 1 over its family's normalising constant. So the integral is the prior's "
                "constant over this one's, times the children's factors that do not hold it."
            )

    def integrals(self, stages: Sequence[Stage]) -> Iterator[Block]:
        for position, stage in enumerate(stages):
            yield from self.integral(stage, members_of(stages[:position]))


def members_of(stages: Sequence[Stage]) -> list[Factor]:
    return [member for stage in stages for member in stage.members]


class _CollapsedSteps(NumberedSteps):
    def __init__(self, models: TrialModels, targets: list[Factor], out: list[Factor]) -> None:
        super().__init__(models)
        self.targets, self.out = targets, out
        self.nodes = one_or_listed([target.target for target in targets])

    def blocks(self, together: bool = False) -> Iterator[Block]:
        without: list[Span] = [", with ", names_of(self.out), " integrated out"] if self.out else []
        yield Words([f"The {'joint ' * together}conditional of ", self.nodes, *without], 2)
        elimination, involved = Elimination(self.derivations, self.names), [*self.targets, *self.out]
        touched = {factor for member in involved for factor in self.derivations.touched_by(member)}
        factors = [factor for factor in self.graph.factors if factor in touched]
        mentions = listing([[factor.target, f" (line {factor.place.line})"] for factor in factors])
        yield self.step("Keep the factors of the joint that contain any of these nodes: those of ", *mentions, ".")
        joint = DENSITY.of(GIVEN_REST.of(names_of(involved, bracketed=False)))
        yield from self.names.show(joint, "∝", *self.densities(elimination, factors))

        is_finite = all(isinstance(c, Enumerated) for t in self.targets for c in self.derivations.conditionals(t))
        if is_finite and not together and (label := self._label()):
            yield from self._leaving_one_out(label)
            return
        stages = list(elimination.integrate(self.out).stages)
        kernel = self._kernel(elimination, factors)
        try:
            own = [] if is_finite else elimination.integrate(self.targets).stages[len(stages) :]
        except DeclinedError as reason:
            yield from self._otherwise(stages, kernel, str(reason))
            return
        yield from self._what_is_left(stages, kernel if self.out or is_finite else [])
        if is_finite:
            yield self.step("It has finitely many values. Put in each, and divide these weights by their sum.")
        if len(own) > 1:
            yield say("Their joint conditional is the product of these. To draw from it, start with the last.")
        for position, stage in enumerate(own):
            if stage.posterior is None:
                yield self.step(stage.nodes, " has finitely many values, and is drawn from their weights.")
            else:
                yield from self.conditional(stage, [*self.out, *members_of(own[:position])], "Take ", stage.nodes, ". ")

    def _what_is_left(self, stages: Sequence[Stage], kernel: Sequence[Quantity]) -> Iterator[Block]:
        yield from self.integrals(stages)
        if kernel:
            yield self.step("Multiply what is left, and drop whatever does not contain ", self.nodes, ".")
            yield from self.names.show(DENSITY.of(self.given(names_of(self.targets), self.out)), "∝", *kernel)

    def _kernel(self, elimination: Elimination, factors: list[Factor]) -> list[Expr]:
        """What is left of the joint density, as factors: multiplied out if the algebra holds, and else as a ratio."""
        stages, variables = elimination.stages, {target.variable for target in self.targets}
        if stages and not is_written_rightly(elimination, self.models.actual().states[:2]):
            known = [(s, density(s.posterior, s.nodes)) for s in stages if s.posterior is not None]
            below = [each if stage.block else over_rows(stage.members[0], each) for stage, each in known]
            return [_OVER.of(beside(self.densities(elimination, factors)), beside(below))]
        logs, sums = dict(elimination.logs), []
        for stage in (stage for stage in stages if stage.posterior is None):
            sums.append(self._summed(elimination, stage.members[0]))
            logs = {f: each for f, each in logs.items() if f not in self.derivations.touched_by(stage.members[0])}
        for factor in (factor for factor in factors if isinstance(factor.distribution, Observable)):
            if not variables.isdisjoint(reads(logs.pop(factor, 0))):
                sums += self.densities(elimination, [factor])
        priors = [(target, elimination.prior(target)) for target in self.targets]
        bounded = [(t, prior.support) for t, prior in priors if isinstance(prior, Truncated | Uniform)]
        limits = [over_rows(t, BETWEEN.of(support.lower, t.target, support.upper)) for t, support in bounded]
        kernel = as_product(self.graph, logs, lambda term: not variables.isdisjoint(reads(term)))
        return [each for each in (*kernel, *sums, *limits) if each is not formula(1)] or kernel

    def _summed(self, elimination: Elimination, label: Factor) -> Expr:
        k, unknown = Index("k"), self.derivations.blanket(label).unknown
        weight = [density(elimination.prior(label), k)]
        for child in self.derivations.conditionals(label)[0].children:
            each = replace_symbol(density(child.distribution, child.value), unknown, lambda: k)
            weight.append(over_counters("prod", child.link.summed, each) if child.link.summed else each)
        return over_rows(label, over_counters("sum", [k], beside(weight)))

    def _otherwise(self, stages: Sequence[Stage], kernel: Sequence[Quantity], reason: str) -> Iterator[Block]:
        """No pair gives the conditional. It may still be the margin of a joint conditional that is known."""
        target, joint = self.targets[0], list[Stage]()
        with suppress(DeclinedError):
            names = Names(self.graph)
            joint = Elimination(self.derivations, names).integrate([*self.targets, *self.out]).stages
        is_in_block = not joint or joint[0].block is not None
        is_one = len(self.targets) == 1 and (target.rows.size == 1 or not is_in_block)
        is_apart = all(m.rows.size == target.rows.size for s in joint if not s.is_normal for m in s.members)
        margin = marginal(target, joint) if self.out and joint and is_one and is_apart else None
        if margin is None and not (self.out and len(joint) == 1 and joint[0].block):
            yield from self._what_is_left(stages, kernel)
            yield self.step(f"This kernel is given no name, because {reason.replace('`', '')}.")
            return
        self.names = names
        for position, stage in enumerate(joint):
            yield from self.conditional(stage, members_of(joint[:position]), "Take ", stage.nodes, ". ")
        why = "A margin of a normal keeps its own elements of the mean and of the inverse of the precision. "
        why = why if joint[0].block and len(joint[0].members) > 1 else ""
        if margin is None:
            size = sum(each.elements.size for each in self.targets)
            yield self.step(f"{why}So these nodes are jointly normal, with the first {size} of each.")
            return
        why += "" if isinstance(margin, Normal | MultivariateNormal) else "A normal with a gamma precision is a t."
        yield self.step("Integrate out ", names_of(self.out), ". ", why)
        yield from self.names.show(self.given(self.nodes, self.out), "~", named(margin))

    def _label(self) -> Label | None:
        with suppress(DeclinedError):
            return Label(self.derivations, self.targets[0], self.out)
        return None

    def _leaving_one_out(self, label: Label) -> Iterator[Block]:
        self.names, stages = label.elimination.names, label.elimination.stages
        yield say(
            "Set ",
            self.nodes,
            " and its children aside, since all the other factors are the same whichever value it takes. "
            "A minus sign above a name says that its sums leave them out.",
        )
        for position, stage in enumerate(stages):
            yield from self.conditional(stage, members_of(stages[:position]), "Take ", stage.nodes, " without them. ")
        yield self.step(
            "Put them back, and integrate. Each integral is a ratio of normalising constants, with them and without, "
            "which is their predictive density."
        )
        left = _CHANCE.of(self.nodes, label.k, names_of(self.out))
        yield from self.names.show(left, "∝", *(prediction.shown for prediction in label.predictions))
        yield self.step("Divide these weights by their sum, and draw. Update the sums before the next label is drawn.")
