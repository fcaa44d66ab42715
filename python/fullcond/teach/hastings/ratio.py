"""`Model.metropolis`: the Metropolis-Hastings ratio for a proposal that the user states.

To move x to a value x.new that is proposed with density q, accept it with probability min(1, r), where

    r = p(x.new | rest) q(x | x.new) / (p(x | rest) q(x.new | x))

If it is u = g(x) that is proposed, then q(x.new | x) is the density of g(x.new) times the Jacobian |g'(x.new)|.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from fullcond.data import read_data
from fullcond.errors import FullcondError, ModelError
from fullcond.expr.formula import formula
from fullcond.expr.functions import ifelse, less, log
from fullcond.expr.nodes import ONE, ZERO, Expr, is_call
from fullcond.expr.printing import text
from fullcond.graph.relations import Role
from fullcond.teach.checking.difference import Difference, DifferenceInValue, LogDensity
from fullcond.teach.checking.judgement import judge
from fullcond.teach.checking.statements import is_rewritten
from fullcond.teach.checking.verdict import Verdict, verdict_from
from fullcond.teach.document import Block, Derivation
from fullcond.teach.hastings.derivation import RatioSteps
from fullcond.teach.hastings.proposal import Move
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.reading.ratios import ratio_in
from fullcond.teach.reading.translator import logarithm
from fullcond.teach.selection import about, names_behind, parsed_name
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.trials.states import TrialStates

_MISTAKES = {  # the multiples of the logs of the prior ratio, the likelihood ratio, the Hastings term and the Jacobian
    (1, 1, 1, 0): "You left out the Jacobian. The proposal is on another scale than the node's density.",
    (1, 1, 0, 1): "You left out the Hastings term. This proposal is not symmetric, so its densities do not cancel.",
    (1, 1, 0, 0): "You left out both the Jacobian and the Hastings term.",
    (1, 1, 1, -1): "The Jacobian is upside down.",
    (1, 1, 1, 2): "You counted the Jacobian twice.",
    (1, 1, -1, 1): "The Hastings term is upside down: the density of the move back goes on top.",
    (0, 1, 1, 1): "You left out the ratio of the priors.",
    (1, 0, 1, 1): "You left out the ratio of the likelihoods.",
    (-1, -1, -1, -1): "The ratio is upside down: the proposed value's density goes on top.",
}


class MetropolisRatio(Derivation):
    """The acceptance ratio of a Metropolis-Hastings step, from `Model.metropolis`. Print it for its derivation.

    Examples:
        >>> ratio = model.metropolis("rate", "log")
        >>> ratio.check("(rate.new / rate)^(2 + sum(y)) * exp(-4 * (rate.new - rate))").ok
        True
    """

    def __init__(self, models: TrialModels, node: str, proposal: str) -> None:
        self._models, self._node = models, node
        self._move = cache(partial(Move, node=node, proposal=proposal))
        self._move(models.actual())  # so that a fault in the proposal is reported at once

    @cached_property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return list(RatioSteps(self._models).blocks(self._move(self._models.actual())))

    def log_ratio(self, proposed: Any, at: Any) -> Any:
        """The log of the ratio for a move to the `proposed` value, from a state `at` that has every unknown."""
        move = self._move(self._models.actual())
        layout, shape = move.trial.layout, (move.part.rows.size, *move.factor.event)
        state = layout.pack(read_data(at).arrays, FullcondError, strict=False)
        if missing := layout.missing(state, Role.LATENT):
            raise FullcondError(f"`{missing}` has no value in `at`.")
        try:
            points = np.broadcast_to(np.asarray(proposed, float), shape)[None]
        except (TypeError, ValueError):
            raise FullcondError(f"`proposed` must be a number, or an array of shape {shape}.") from None
        logs = move.logs(np.nan_to_num(state)[None], points)[:, 0]
        return np.where(logs[0] == -np.inf, -np.inf, logs.sum(axis=0)).squeeze()[()]

    def check(
        self,
        ratio: str | None = None,
        *,
        log_ratio: str | None = None,
        general: bool = False,
        notation: str | Notation | None = None,
    ) -> Verdict:
        """Mark the ratio, or its log, in any notation. The proposed value of `tau` is `tau.new`, `tau*` or `tau'`."""
        if (ratio is None) == (log_ratio is None):
            raise FullcondError("Give exactly one of the ratio and `log_ratio=`.")
        models, own = self._models, self._move(self._models.actual())
        with about("the answer"):
            block = ratio_in(ratio or log_ratio, parsed_name(self._node), models.vocabulary, notation_from(notation))

        @cache
        def answer_in(trial: TrialStates, is_log: bool) -> tuple[LogDensity, set[str]]:
            """The log of the answer's ratio, and the names that it uses."""
            move = self._move(trial)
            with about("the answer", ModelError):
                expr = _uncapped(move.stated(block).formula("A ratio"))
            return move.function_of(expr if is_log else _log_of_ratio(expr)), names_behind(expr)

        def compare(
            trial: TrialStates, times: Sequence[int] = (1, 1, 1, 1), is_log: bool = ratio is None
        ) -> list[Difference]:
            move, multiples = self._move(trial), np.reshape(times, (4, 1, 1))
            truth, reference = (lambda states, points: multiples * move.logs(states, points)), move.reference
            (given, read), whole = answer_in(trial, is_log), reference.support.whole
            return [DifferenceInValue(trial, truth, given, reference.states, reference.points, whole, read)]

        def mistakes() -> Iterator[str]:
            for times, words in _MISTAKES.items():
                if judge(models, partial(compare, times=times), resized=False).ok:
                    yield words
            if compare(models.actual(), is_log=ratio is not None)[0].ok:
                yield "That is the log of the ratio. Give it as `log_ratio=`." if ratio else "That is the ratio itself."
            if own.proposed.name not in judgement.read:
                yield f"It does not use the proposed value, `{own.proposed.name}`."

        judgement = judge(models, compare, resized=not re.search(r"\[\s*\d", self._node))
        findings = [] if judgement.ok else list(islice(mistakes(), 1))
        verdict = verdict_from(judgement, f"the Metropolis-Hastings ratio for {self._node}", findings, general)
        reading = text(own.stated(block).formula("A ratio")) if is_rewritten(block) else ""
        return replace(verdict, explain=lambda: self, reading=reading)


def _log_of_ratio(ratio: Expr) -> Expr:
    """Its log, factor by factor so that likelihoods do not underflow, unless some factors are negative."""
    by_factors = formula(logarithm(ratio))
    return formula(ifelse(less(-np.inf, by_factors), by_factors, log(ratio)))


def _uncapped(expr: Expr) -> Expr:
    """r, if this is min(1, r) or min(0, r)."""
    if is_call(expr, "min") and len(rest := [part for part in expr.parts if part not in (ZERO, ONE)]) == 1:
        return rest[0]
    return expr
