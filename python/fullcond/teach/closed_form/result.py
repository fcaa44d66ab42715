"""`Model.closed_form`: a conjugate model's posterior, predictive distribution and marginal likelihood."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fullcond.distributions import Distribution
from fullcond.errors import FullcondError, ModelError
from fullcond.graph.relations import Factor, Role
from fullcond.graph.rows import ONE_ROW
from fullcond.indexing import Floats
from fullcond.teach.checking.collapsed import check_request, request_for
from fullcond.teach.checking.difference import Difference, DifferenceInValue
from fullcond.teach.checking.judgement import judge
from fullcond.teach.checking.statements import Workings, in_any_notation, is_rewritten
from fullcond.teach.checking.verdict import Verdict, verdict_from
from fullcond.teach.closed_form.derivation import ClosedFormSteps
from fullcond.teach.closed_form.solution import Solution
from fullcond.teach.document import Block, Derivation
from fullcond.teach.evaluating import Formulas, distribution_at, evaluated, log_density_of, values_of
from fullcond.teach.integrating.predictive import Compound
from fullcond.teach.integrating.request import Request
from fullcond.teach.reading.building import KERNEL
from fullcond.teach.reading.notation import Notation
from fullcond.teach.selection import Selection, about, names_behind, parsed_name, parts_of, select
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.states import TrialStates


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
        return list(ClosedFormSteps(self._models).blocks())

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
        by_element: dict[int, Any] = {}
        for part in _random(select(self._solution.graph, node)[1], node):
            firsts = (int(part.factor.elements[member].min()) for member in part.members)
            by_element |= zip(firsts, self._solution.frozen(distribution_of(part.factor), part), strict=True)
        frozen = [by_element[element] for element in sorted(by_element)]
        return frozen if len(frozen) > 1 else frozen[0]

    def check_posterior(
        self, node: str, answer: Any, general: bool = False, *, notation: str | Notation | None = None
    ) -> Verdict:
        """Mark a node's posterior, written as for `Model.check`."""
        graph = self._solution.graph
        own = select(graph, node)[0]
        others = [v.name for v in dict.fromkeys(f.variable for f in graph.with_role(Role.LATENT)) if v is not own]
        request = request_for(graph, node, answer, others) or Request.of(node, ())
        request = replace(request, title=f"the posterior of {node}")
        verdict = check_request(self._models, request, answer, None, None, general, notation)
        return replace(verdict, explain=lambda: self)

    def check_predictive(
        self, node: str, answer: str, general: bool = False, *, notation: str | Notation | None = None
    ) -> Verdict:
        """Mark a predictive distribution, written as for `Model.check`, such as "dnegbin(b / (b + 1), a)"."""
        block, laws = in_any_notation(answer, "", node, self._models, notation), list[str]()

        def compare(trial: TrialStates) -> Iterator[Difference]:
            solution, stated = Solution(trial.derivations), Workings(trial.graph, block).stated()[0]
            for part in _random(parts_of(trial.graph, parsed_name(node), stated.translator), node):
                with about("the answer", ModelError):
                    given = stated.about(part).distribution()
                laws.append(str(given))
                yield _compared(trial, solution, part, given)

        judgement = judge(self._models, lambda trial: list(compare(trial)), resized="[" not in node)
        findings = self._uses_unknowns(judgement.read)
        verdict = verdict_from(judgement, f"the predictive distribution of {node}", findings, general)
        return replace(verdict, reading=laws[0] if is_rewritten(block) else "", explain=lambda: self)

    def check_log_evidence(self, answer: str | float, general: bool = False) -> Verdict:
        """Mark the log of the marginal likelihood: a formula, or a number right to 2 decimals or more."""
        what, truth = "the log of the marginal likelihood", self.log_evidence
        if isinstance(answer, int | float):
            places = max(2, len(repr(float(answer)).partition(".")[2]))
            is_right = abs(answer - truth) <= max(0.5 * 10.0**-places, 1e-9 * abs(truth))
            return Verdict(is_right, f"Right: this is {what}." if is_right else f"Not right: this is not {what}.")
        observed = self._solution.graph.with_role(Role.OBSERVED)[0].variable.name
        block = in_any_notation(answer, KERNEL, observed, self._models, None)

        def compare(trial: TrialStates) -> list[Difference]:
            with about("the answer", ModelError):
                expr = Workings(trial.graph, block).stated()[0].formula("A marginal likelihood")
            terms, given = Solution(trial.derivations).terms, Formulas(trial.graph, [expr], ONE_ROW)
            sides = (lambda s, _: np.repeat(terms, len(s))), (lambda s, _: given(s)[0])
            return [DifferenceInValue(trial, *sides, trial.states[:2], np.zeros((1, 2)), True, names_behind(expr))]

        judgement = judge(self._models, compare)
        hint = ["It keeps every constant, such as factorials and powers of 2 pi."]
        return verdict_from(judgement, what, self._uses_unknowns(judgement.read) or hint, general)

    def _uses_unknowns(self, read: set[str]) -> list[str]:
        names = sorted(read & {factor.variable.name for factor in self._solution.derivations.latent})
        return [f"Your answer uses `{name}`, which must be integrated out." for name in names]


def _random(parts: Sequence[Selection], node: str) -> list[Selection]:
    """Those of the parts that have a distribution."""
    if not (found := [part for part in parts if isinstance(part.relation, Factor)]):
        raise FullcondError(f"`{node}` has no distribution of its own. Name a node that stands before a `~`.")
    return found


def _compared(trial: TrialStates, solution: Solution, part: Selection, given: Distribution) -> Difference:
    """Compare two predictive densities at the node's own values, and at some near them."""
    factor, states = part.factor, trial.states[:2]
    rank, whole, truth = len(factor.event), factor.distribution.support.whole, solution.predictive(factor)
    if given.untruncated.value_rank != rank:
        raise FullcondError(f"This {given.family} distribution has not the shape of `{factor.node_name(0)}`.")
    own = evaluated(trial.layout.lowering(states[0]), factor.target, part.rows)
    others = [np.roll(own, 1, axis=-1), 2 * own, own + 1] if rank else [own + step for step in (-3, -1, 1, 2, 5)]
    others += [] if whole else [own / 2, 3 * own]
    at_states = distribution_at(trial.graph, given, part.rows)

    def true_logs(states: Floats, points: Floats) -> Floats:
        each = points.reshape(-1, part.rows.size, *factor.event)
        return solution.log_density(truth, part.rows, each, rank).reshape(points.shape[:2])

    points = np.concatenate([np.array([own, *others])] * len(states), axis=1)
    sides = true_logs, lambda states, points: log_density_of(at_states(states), points)
    return DifferenceInValue(trial, *sides, states, points, whole, names_behind(*values_of(given)))
