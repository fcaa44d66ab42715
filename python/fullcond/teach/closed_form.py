"""`Model.closed_form`: a conjugate model's posterior, predictive distribution and marginal likelihood."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fullcond.conditionals.patterns import DeclinedError
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution, Flat
from fullcond.errors import FullcondError, ModelError
from fullcond.expr.formula import Expr, Ref, Symbol, formula
from fullcond.expr.linear import replace_symbol
from fullcond.expr.pretty import Template
from fullcond.graph.dice import Plate
from fullcond.graph.relations import Factor, Role
from fullcond.graph.rows import ONE_ROW, Rows
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.teach.at_state import described, row_of
from fullcond.teach.checking.difference import Difference
from fullcond.teach.checking.judgement import judge
from fullcond.teach.checking.question import Workings
from fullcond.teach.checking.trial_models import TrialModels
from fullcond.teach.checking.trial_states import TrialStates
from fullcond.teach.checking.verdict import Verdict
from fullcond.teach.document import Block, Derivation, Words, say
from fullcond.teach.evaluating import Formulas, compiled, distribution_at, evaluated, log_density_of
from fullcond.teach.integrating.algebra import at_one
from fullcond.teach.integrating.block_answers import (
    distribution_in,
    formula_in,
    in_any_notation,
    is_rewritten,
    names_in,
    stated,
)
from fullcond.teach.integrating.check import check_request, request_for, verdict_from
from fullcond.teach.integrating.derivation import Steps, members_of, named
from fullcond.teach.integrating.elimination import Elimination, values_of
from fullcond.teach.integrating.names import Names, names_of, reads
from fullcond.teach.integrating.predictive import Compound, marginal, predictive
from fullcond.teach.integrating.products import as_product
from fullcond.teach.integrating.reference import is_written_rightly, log_marginal
from fullcond.teach.integrating.request import Request
from fullcond.teach.integrating.to_scipy import compound_in_scipy, to_scipy
from fullcond.teach.integrating.values import difference_in_value
from fullcond.teach.reading.building import KERNEL
from fullcond.teach.reading.notation import Notation
from fullcond.teach.selection import Selection, about, parsed_node, parts_of, select

_GIVEN_DATA = Template("<0> | data", latex=r"<0> \mid \text{data}")
_GIVEN_DATA_AND = Template("<0> | <1>, data", latex=r"<0> \mid <1>,\ \text{data}")
_DENSITY = Template("p(<0>)", latex=r"p\left(<0>\right)")
_DATA = Template("data", latex=r"\text{data}").of()
_MOST_SHOWN = 4  # of a plate's nodes, with their numbers


class Solution:
    """A model with every unknown integrated out."""

    def __init__(self, derivations: Derivations, names: Names | None = None) -> None:
        self.derivations, self.graph = derivations, derivations.graph
        self._any_state = np.ones((1, Layout(self.graph).size))
        if not self.graph.with_role(Role.OBSERVED) or not derivations.latent:
            raise FullcondError("A posterior needs an unknown with data below it, and this model has none.")
        try:
            self.elimination = Elimination(derivations, names or Names(self.graph)).integrate(
                sorted(derivations.latent, key=self.graph.position.__getitem__)
            )
            self.stages = self.elimination.stages
            if any(stage.posterior is None for stage in self.stages):
                raise DeclinedError("a discrete node must be summed over")
        except DeclinedError as reason:
            remedy = "Use `sample()`, and `evidence()` of the fit."
            raise FullcondError(f"No closed form was found for this model: {reason}. {remedy}") from None

    @property
    def improper(self) -> Factor | None:
        return next((f for f in self.derivations.latent if isinstance(f.distribution.untruncated, Flat)), None)

    @cached_property
    def terms(self) -> Floats:
        """Numbers whose sum is the log marginal likelihood."""
        if self.improper:
            raise FullcondError(
                f"`{self.improper.variable.name}` has a flat prior, so there is no marginal likelihood."
            )
        return np.asarray(compiled(self.graph, log_marginal(self.elimination))(self._any_state)[0])

    def numbers(self, distribution: Distribution, rows: Rows) -> Distribution:
        return distribution_at(self.graph, distribution, rows)(self._any_state)

    def posterior(self, factor: Factor) -> Distribution:
        if factor.role is not Role.LATENT:
            raise FullcondError(f"`{factor.variable.name}` is not a parent of the data. Ask for its `predictive`.")
        if (found := marginal(factor, self.stages)) is None:
            raise FullcondError(f"The posterior of `{factor.variable.name}` alone has no name here.")
        return found

    def predictive(self, factor: Factor) -> Distribution | Compound:
        child, name = self.elimination.prior(factor), factor.variable.name
        if factor.role is Role.LATENT:
            raise FullcondError(f"`{name}` has data below it. Ask for its `posterior`.")
        found = predictive(child, self.stages) or Compound.of(child, self.stages, self.derivations)
        ahead = self.graph.ancestry({factor: np.ones(factor.rows.size, bool)}, lambda r: not isinstance(r, Factor))
        if found is None or any(ahead[other].any() for other in self.graph.with_role(Role.PREDICTIVE)):
            raise FullcondError(f"No closed form was found for the predictive distribution of `{name}`.")
        return found

    def log_density(self, distribution: Distribution | Compound, rows: Rows, x: Floats, rank: int) -> Floats:
        """At x of shape (point, row, *shape of a value)."""
        if isinstance(distribution, Distribution):
            return log_density_of(self.numbers(distribution, rows), x)
        plate, lowering = Plate(rows.take(np.tile(np.arange(rows.size), len(x)))), self.graph.lowering.given({})
        value = plate.attach("x", Vector.constant(x.ravel()), x.shape[x.ndim - rank :])
        inside = evaluated(lowering, distribution.support.contains(value), plate.rows)
        return np.where(inside, evaluated(lowering, distribution.log_density(value), plate.rows), -np.inf).reshape(
            len(x), -1
        )


@dataclass(frozen=True)
class Density:
    """A distribution that scipy lacks. Its methods have scipy's names."""

    _log_density: Callable[[Floats], Floats]
    _event: tuple[int, ...]

    def logpdf(self, x: ArrayLike) -> Any:
        values = np.asarray(x, float)
        lead = values.shape[: values.ndim - len(self._event)]
        return self._log_density(values.reshape(-1, 1, *self._event)).reshape(lead)[()]

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf


class ClosedForm(Derivation):
    """A conjugate model's posterior, marginal likelihood and predictive distribution, from `Model.closed_form`.

    Print it for their derivation, which is a `Derivation` like any other.

    Examples:
        >>> exact = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7}).closed_form()
        >>> round(float(exact.posterior("p").mean()), 3), round(exact.log_evidence, 3)
        (0.667, -2.398)
    """

    def __init__(self, models: TrialModels) -> None:
        self._models, self._solution = models, Solution(models.derivations)

    @cached_property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return list(_Written(self._models).blocks())

    @property
    def log_evidence(self) -> float:
        """The log of the marginal likelihood, with all its constants."""
        return float(self._solution.terms.sum())

    def posterior(self, node: str) -> Any:
        """A node's posterior, with all the others integrated out, as a frozen scipy distribution, or a list."""
        return self._frozen(node, self._solution.posterior)

    def predictive(self, node: str) -> Any:
        """The same for a node with no data, or for a new observation like an observed node, such as "y[1]"."""
        return self._frozen(node, self._solution.predictive)

    def _frozen(self, node: str, distribution_of: Callable[[Factor], Distribution | Compound]) -> Any:
        solution, found = self._solution, []
        for factor, part in _random(select(solution.graph, node)[1], node):
            distribution = distribution_of(factor)
            maker: Callable[..., Any]
            if isinstance(distribution, Compound):
                child = distribution.child.map(partial(at_one, factor=distribution.factor))
                maker, shown = compound_in_scipy, [solution.numbers(d, part.rows) for d in (distribution.parent, child)]
            else:
                maker, shown = to_scipy, [solution.numbers(distribution, part.rows)]
            for position, member in enumerate(part.members):
                rows = part.rows.take(np.array([position]))
                density = Density(
                    partial(solution.log_density, distribution, rows, rank=len(factor.event)), factor.event
                )
                found.append((factor.elements[member].min(), maker(*(row_of(d, position) for d in shown)) or density))
        frozen = [each for _, each in sorted(found, key=lambda pair: pair[0])]
        return frozen if len(frozen) > 1 else frozen[0]

    def check_posterior(
        self, node: str, answer: Any, general: bool = False, *, notation: str | Notation | None = None
    ) -> Verdict:
        """Mark a node's posterior, written as for `Model.check`."""
        graph = self._solution.graph
        own = select(graph, node)[0]
        others = [v.name for v in dict.fromkeys(f.variable for f in graph.with_role(Role.LATENT)) if v is not own]
        request = request_for(graph, node, answer, others) or Request.of(node, ())
        verdict = check_request(
            self._models, replace(request, title=f"the posterior of {node}"), answer, None, None, general, notation
        )
        return replace(verdict, explain=lambda: self)

    def check_predictive(
        self, node: str, answer: str, general: bool = False, *, notation: str | Notation | None = None
    ) -> Verdict:
        """Mark a predictive distribution, written as for `Model.check`, such as "dnegbin(b / (b + 1), a)"."""
        block, read, models = in_any_notation(answer, "", node, self._models, notation), set[str](), self._models
        name, laws = parsed_node(node), list[str]()

        def compare(trial: TrialStates) -> Iterator[Difference]:
            solution = Solution(trial.derivations)
            (statement, translator), *_ = stated(Workings(trial.graph, block), block)
            select(trial.graph, node)
            for factor, part in _random(parts_of(trial.graph, name, translator), node):  # type: ignore[arg-type]
                with about("the answer", ModelError):
                    given = distribution_in(statement, replace(translator, counters=part.counters, rows=part.rows))
                read.update(names_in(*values_of(given)))
                laws.append(str(given))
                yield _compared(trial, solution, factor, part, given)

        judgement = judge(models, lambda trial: list(compare(trial)), read, resized="[" not in node)
        verdict = verdict_from(judgement, f"the predictive distribution of {node}", self._uses_unknowns(read), general)
        return replace(verdict, reading=laws[0] if is_rewritten(block) else "", explain=lambda: self)

    def check_log_evidence(self, answer: str | float, general: bool = False) -> Verdict:
        """Mark the log of the marginal likelihood: a formula, or a number right to 2 decimals or more."""
        what, truth = "the log of the marginal likelihood", self.log_evidence
        if isinstance(answer, int | float):
            places = max(2, len(repr(float(answer)).partition(".")[2]))
            is_right = abs(answer - truth) <= max(0.5 * 10.0**-places, 1e-9 * abs(truth))
            return Verdict(is_right, f"Right: this is {what}." if is_right else f"Not right: this is not {what}.")
        observed = self._solution.graph.with_role(Role.OBSERVED)[0].variable.name
        block, read = in_any_notation(answer, KERNEL, observed, self._models, None), set[str]()

        def compare(trial: TrialStates) -> list[Difference]:
            (statement, translator), *_ = stated(Workings(trial.graph, block), block)
            with about("the answer", ModelError):
                expr = formula_in(statement, translator, "A marginal likelihood")
            read.update(names_in(expr))
            terms, given = Solution(trial.derivations).terms, Formulas(trial.graph, [expr], ONE_ROW)
            states = trial.states[:2]
            sides = (lambda s, _: np.repeat(terms, len(s))), (lambda s, _: given(s)[0])
            return [difference_in_value(trial, *sides, states, np.zeros((1, len(states))), whole=True)]

        judgement = judge(self._models, compare, read)
        hint = ["It keeps every constant, such as factorials and powers of 2 pi."]
        return verdict_from(judgement, what, self._uses_unknowns(read) or hint, general)

    def _uses_unknowns(self, read: set[str]) -> list[str]:
        names = sorted(read & {factor.variable.name for factor in self._solution.derivations.latent})
        return [f"Your answer uses `{name}`, which must be integrated out." for name in names]


def _random(parts: Sequence[Selection], node: str) -> list[tuple[Factor, Selection]]:
    if not (found := [(part.relation, part) for part in parts if isinstance(part.relation, Factor)]):
        raise FullcondError(f"`{node}` has no distribution of its own. Name a node that stands before a `~`.")
    return found


def _compared(
    trial: TrialStates, solution: Solution, factor: Factor, part: Selection, given: Distribution
) -> Difference:
    """Compare two predictive densities at the node's own values, and at some near them."""
    states, rank, truth = trial.states[:2], len(factor.event), solution.predictive(factor)
    if given.untruncated.value_rank != rank:
        raise FullcondError(f"This {given.family} distribution has not the shape of `{factor.node_name(0)}`.")
    own = evaluated(trial.layout.lowering(states[0]), factor.target, part.rows)
    others = [np.roll(own, 1, axis=-1), 2 * own, own + 1] if rank else [own + step for step in (-3, -1, 1, 2, 5)]
    others += [] if factor.distribution.support.whole else [own / 2, 3 * own]
    at_states = distribution_at(trial.graph, given, part.rows)

    def true_logs(states: Floats, points: Floats) -> Floats:
        each = points.reshape(-1, part.rows.size, *factor.event)
        return solution.log_density(truth, part.rows, each, rank).reshape(points.shape[:2])

    points = np.concatenate([np.array([own, *others])] * len(states), axis=1)
    whole = factor.distribution.support.whole
    return difference_in_value(trial, true_logs, lambda s, x: log_density_of(at_states(s), x), states, points, whole)


class _Written(Steps):
    """The derivation."""

    def __init__(self, models: TrialModels) -> None:
        super().__init__(models)
        self.solution = Solution(self.derivations, self.names)

    def given(self, nodes: Expr, out: Sequence[Factor]) -> Expr:
        own = next(reads(*values_of(s.posterior)) for s in self.solution.stages if s.nodes is nodes and s.posterior)
        held = [factor for factor in self.derivations.latent if factor.variable in own]
        return _GIVEN_DATA_AND.of(nodes, names_of(held)) if held else _GIVEN_DATA.of(nodes)

    def blocks(self) -> Iterator[Block]:
        solution, stages = self.solution, self.solution.stages
        yield Words(["The posterior"], 2)
        yield self.step("The posterior is proportional to the prior times the likelihood.")
        left = _DENSITY.of(_GIVEN_DATA.of(names_of(members_of(stages), bracketed=False)))
        yield from self.names.show(left, "∝", *self.densities(solution.elimination, self.graph.posterior_factors))
        for position, stage in enumerate(stages):
            yield from self.conditional(stage, members_of(stages[:position]), "Take ", stage.nodes, ". ")
        for stage in stages:
            for factor in stage.members:
                if (alone := marginal(factor, stages)) is not None:
                    if alone is not stage.posterior:
                        yield self.step("Integrate the others out, for the posterior of ", factor.target, " alone.")
                        yield from self.names.show(_GIVEN_DATA.of(factor.target), "~", named(alone, factor))
                    yield from self._with_numbers(factor, alone, "")
        yield from self._evidence()
        yield Words(["The posterior predictive distribution"], 2)
        yield self.step("Integrate the density of a new value against the posterior.")
        for factor in self.graph.with_role(Role.OBSERVED, Role.PREDICTIVE):
            try:
                yield from self._predictive(factor, solution.predictive(factor))
            except FullcondError as error:
                yield say(error.message.replace("`", ""))

    def _with_numbers(self, factor: Factor, distribution: Distribution, before: str) -> Iterator[Block]:
        rows = factor.rows.take(np.arange(min(factor.rows.size, _MOST_SHOWN)))
        numbers = self.solution.numbers(distribution, rows)
        each = [described(row_of(numbers, row)) for row in range(rows.size)]
        if not any(formula(value).free for value in values_of(distribution)):
            yield say(f"With the numbers put in, {before}", factor.target, f" is {each[0]}.")
        else:
            lines = "; ".join(f"{before}{factor.node_name(row)} is {words}" for row, words in enumerate(each))
            yield say(f"With the numbers put in, {lines}{'; and so on' * (rows.size < factor.rows.size)}.")

    def _evidence(self) -> Iterator[Block]:
        solution = self.solution
        yield Words(["The marginal likelihood"], 2)
        if solution.improper:
            yield say(solution.improper.target, " has a flat prior, whose constant is arbitrary, so there is none.")
            return
        yield self.step(
            "It is the integral of the prior times the likelihood. For each unknown, that is its prior's normalising "
            "constant over its posterior's, and the factors of the likelihood that hold no unknown stay as they are."
        )
        if is_written_rightly(solution.elimination, self.models.actual().states[:1]):
            yield from self.names.show(
                _DENSITY.of(_DATA), "=", *as_product(self.graph, solution.elimination.logs, bool)
            )
        yield say(f"With the numbers put in, its log is {solution.terms.sum():.6g}.")

    def _predictive(self, factor: Factor, distribution: Distribution | Compound) -> Iterator[Block]:
        new, is_observed = factor.target, factor.role is Role.OBSERVED
        if is_observed:
            symbol = Symbol(self.names.fresh(f"{factor.variable.name}.new"), factor.variable.shape)
            new = replace_symbol(factor.target, factor.variable, partial(Ref.of, symbol))
            yield say("Let ", new, " be a new observation like ", factor.target, ".")
        if isinstance(distribution, Compound):
            logs: dict[Factor | None, Expr] = {None: distribution.log_density(new)}
            yield from self.names.show(_DENSITY.of(_GIVEN_DATA.of(new)), "=", *as_product(self.graph, logs, bool))
        else:
            yield from self.names.show(_GIVEN_DATA.of(new), "~", named(distribution, factor))
            yield from self._with_numbers(factor, distribution, "a new " * is_observed)
