"""The derivation of a closed form, as it is printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fullcond.distributions import Distribution
from fullcond.errors import FullcondError
from fullcond.expr.formula import Expr, Ref, Symbol, formula
from fullcond.expr.linear import replace_symbol
from fullcond.expr.pretty import Template
from fullcond.graph.relations import Factor, Role
from fullcond.teach.at_state import described
from fullcond.teach.closed_form.solution import Solution
from fullcond.teach.document import Block, Words, say
from fullcond.teach.evaluating import row_of, values_of
from fullcond.teach.explain.notation import DENSITY
from fullcond.teach.integrating.derivation import NumberedSteps, members_of, named
from fullcond.teach.integrating.names import names_of, reads
from fullcond.teach.integrating.predictive import Compound, marginal
from fullcond.teach.integrating.products import as_product
from fullcond.teach.integrating.reference import is_written_rightly
from fullcond.teach.trials.models import TrialModels

_GIVEN_DATA = Template("<0> | data", latex=r"<0> \mid \text{data}")
_GIVEN_DATA_AND = Template("<0> | <1>, data", latex=r"<0> \mid <1>,\ \text{data}")
_DATA = Template("data", latex=r"\text{data}").of()
_MOST_SHOWN = 4  # of a plate's nodes, with their numbers


class ClosedFormSteps(NumberedSteps):
    """Writes the derivation: each posterior, the marginal likelihood, and each predictive distribution."""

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
        left = DENSITY.of(_GIVEN_DATA.of(names_of(members_of(stages), bracketed=False)))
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
            yield from self.names.show(DENSITY.of(_DATA), "=", *as_product(self.graph, solution.elimination.logs, bool))
        yield say(f"With the numbers put in, its log is {solution.terms.sum():.6g}.")

    def _predictive(self, factor: Factor, distribution: Distribution | Compound) -> Iterator[Block]:
        new, is_observed = factor.target, factor.role is Role.OBSERVED
        if is_observed:
            symbol = Symbol(self.names.fresh(f"{factor.variable.name}.new"), factor.variable.shape)
            new = replace_symbol(factor.target, factor.variable, partial(Ref.of, symbol))
            yield say("Let ", new, " be a new observation like ", factor.target, ".")
        if isinstance(distribution, Compound):
            logs: dict[Factor | None, Expr] = {None: distribution.log_density(new)}
            yield from self.names.show(DENSITY.of(_GIVEN_DATA.of(new)), "=", *as_product(self.graph, logs, bool))
        else:
            yield from self.names.show(_GIVEN_DATA.of(new), "~", named(distribution, factor))
            yield from self._with_numbers(factor, distribution, "a new " * is_observed)
