"""`Model.metropolis`: the Metropolis-Hastings ratio for a proposal that the user states.

To move x to a value x.new that is proposed with density q, accept it with probability min(1, r), where

    r = p(x.new | rest) q(x | x.new) / (p(x | rest) q(x.new | x))

If it is u = g(x) that is proposed, then q(x.new | x) is the density of g(x.new) times the Jacobian |g'(x.new)|.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.conditionals.derive import derive
from fullcond.data import read_data
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions import Distribution, Observable
from fullcond.errors import FullcondError, ModelError
from fullcond.expr.formula import Call, at, call, coefficient, factors, formula, substitute, terms, transform
from fullcond.expr.functions import exp, ifelse, less, log, logit, total
from fullcond.expr.linear import NotLinearError, replace_symbol, slope
from fullcond.expr.nodes import ONE, ZERO, Expr, Quantity, Ref, Symbol, is_call, number
from fullcond.expr.pretty import Template, board
from fullcond.expr.printing import LONGEST_LIST, text
from fullcond.frontends import syntax
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role, Variable
from fullcond.indexing import Floats
from fullcond.run.engines import fastest_machine
from fullcond.teach.at_state import slots_of
from fullcond.teach.checking.difference import Difference, LogDensity
from fullcond.teach.checking.judgement import judge
from fullcond.teach.checking.question import Workings
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.checking.trial_models import TrialModels
from fullcond.teach.checking.trial_states import TrialStates
from fullcond.teach.checking.verdict import Verdict
from fullcond.teach.document import Block, Derivation, Display, Words, say
from fullcond.teach.explain.cases import Case
from fullcond.teach.explain.notation import DENSITY_GIVEN_REST, density
from fullcond.teach.explain.ranges import opened, with_range
from fullcond.teach.integrating.block_answers import distribution_in, formula_in, names_in, stated, statements_for
from fullcond.teach.integrating.check import verdict_from
from fullcond.teach.integrating.derivation import Steps, named
from fullcond.teach.integrating.elimination import log_density_of
from fullcond.teach.integrating.products import base_of, exponentiated, log_terms
from fullcond.teach.integrating.values import difference_in_value
from fullcond.teach.reading.building import NOWHERE
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.reading.ratios import PROPOSED, ratio_in
from fullcond.teach.reading.translator import AnswerTranslator, logarithm
from fullcond.teach.selection import about, parsed_node, parts_of, select

_WALKS = {"random walk": "{}", "log": "log({})", "logit": "logit({})"}
_Q = Template("q(<0> | <1>)", latex=r"q(<0> \mid <1>)")
_SLOPE = Template("|g'(<0>)|", latex=r"\left|g'(<0>)\right|")
_R = Ref.of(Symbol("r"))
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


class _Workings(Workings):
    """An answer's names, among which the proposed value is one more."""

    def __init__(self, graph: Graph, block: Sequence[syntax.Statement], node: Variable, new: Variable) -> None:
        self._new = {f"{node.name}{joint}{word}": new for word in PROPOSED for joint in (".", "_", "")}
        super().__init__(graph, block)

    def variable(self, use: syntax.Name) -> Variable:
        is_new = use.name in self._new and use.name not in self.graph.variables
        return self._new[use.name] if is_new else super().variable(use)


class _Move:
    """A proposal for some nodes of one statement, and the logs of its Hastings term and Jacobian."""

    def __init__(self, trial: TrialStates, node: str, proposal: str) -> None:
        self.trial, self.graph = trial, trial.graph
        variable, name = select(self.graph, node)[0], parsed_node(node)
        assert isinstance(name, syntax.Name)
        parts = parts_of(self.graph, name, self.graph.translator())
        parts = [part for part in parts if part.relation in self.graph.with_role(Role.LATENT)]
        if len(parts) != 1:
            raise FullcondError(f"`{node}` must name unknowns that have data below them, from one `~` statement.")
        self.part, factor = parts[0], parts[0].relation
        assert isinstance(factor, Factor)
        self.factor, self.blanket = factor, trial.derivations.blanket(factor)
        self.conditional = derive(self.blanket, self.part.members)

        self.proposed = Variable(f"{variable.name}.new", variable.shape)
        self._twin = replace(factor, variable=self.proposed)
        self.proposed.add(self._twin)
        self.x, self.new = factor.target, replace_symbol(factor.target, variable, partial(Ref.of, self.proposed))
        with about("the proposal", ModelError):
            self._read(node, proposal)
        forward = log_density_of(self.distribution, self.swapped(self.scale))
        self.hastings = formula(_oriented(self.swapped(forward)) - _oriented(forward))
        self.jacobian = formula(self.log_slope - self.swapped(self.log_slope))

    def _read(self, node: str, proposal: str) -> None:
        """Find the `distribution` that is drawn from, the `scale` g(x) that it is for, and log |g'(x)|."""
        if not isinstance(proposal, str):
            raise FullcondError(f"A proposal is text, such as 'log' or 'dgamma(2, 1)', not {proposal!r}.")
        written = text(self.x) if self.x.free and "[" not in node else node
        self.is_walk = proposal.strip() in _WALKS
        if self.is_walk:
            scale = _WALKS[proposal.strip()].format(written)
            proposal = f"{scale} ~ dnorm({scale}, 1)"
        if "(" not in proposal:
            raise ModelError(f"Write a distribution, such as 'dgamma(2, 1)', or one of {', '.join(map(repr, _WALKS))}.")
        left = re.search(r"([^;\n~]*)~", proposal)
        block = statements_for(proposal.replace(left[0], " answer ~", 1) if left else proposal)
        statement, translator = self.stated(block)
        if self.is_walk and self.factor.event:
            raise FullcondError(f"`{node}` is an array. Write its proposal out, as a `dmnorm` for instance.")
        self.distribution = distribution_in(statement, translator).map(partial(opened, self.graph))
        self.scale = translator.term(parsed_node(left[1])) if left else self.x
        self.scale = self._own(
            replace_symbol(opened(self.graph, self.scale), self.proposed, partial(Ref.of, self.factor.variable))
        )
        self.distribution = self.distribution.map(self._own)
        is_discrete = self.factor.distribution.support.whole
        if self.distribution.support.whole != is_discrete or self.distribution.untruncated.value_rank != len(
            self.x.shape
        ):
            raise ModelError(f"`{node}` cannot take the values of this {self.distribution.family} distribution.")
        if any(self.proposed in formula(value).symbols for _, value, _ in self.distribution.parameters):
            raise ModelError("Its parameters are written in the current value, not in the proposed one.")
        self.log_slope = ZERO if self.scale is self.x or (self.x.shape and not left) else self._log_slope()

    def _own(self, expr: Quantity) -> Expr:
        """The formula in the statement's own counters."""
        columns = self.part.rows.columns
        own = {
            theirs: counter
            for theirs in self.part.counters.values()
            for counter in self.factor.loops
            if np.array_equal(columns[theirs], columns[counter]) and theirs not in self.factor.loops
        }
        expr = substitute(formula(expr), own)
        return (
            substitute(expr, {substitute(self.x, self.part.rows.values_at(0)): self.x})
            if self.part.rows.size == 1
            else expr
        )

    def _log_slope(self) -> Expr:
        """Up to a constant. The scale is the log or the logit of something linear in the node."""
        lower, upper = self.graph.inputs[self.factor].bounds
        is_logit, node = self.scale.head is logit, Symbol("node")
        if is_logit or is_call(self.scale, "log"):
            inner = self.scale.parts[0]
            if inner is self.x and (lower < 0 or (is_logit and upper > 1)):
                raise ModelError(f"`{text(self.scale)}` is not defined for every value that the node can take.")
            with suppress(NotLinearError):
                if slope(substitute(inner, {self.x: Ref.of(node)}), node) is not ZERO:
                    return formula(-log(inner) - (log(1 - inner) if is_logit else 0))
        raise ModelError(
            f"Its left side is the node, or the log or the logit of it, but here it is `{text(self.scale)}`."
        )

    def stated(self, block: Sequence[syntax.Statement]) -> tuple[syntax.Stochastic, AnswerTranslator]:
        (statement, translator), *_ = stated(_Workings(self.graph, block, self.factor.variable, self.proposed), block)
        return statement, replace(translator, counters=self.part.counters, rows=self.part.rows)

    def swapped(self, expr: Quantity) -> Expr:
        """The formula with the current and the proposed value in each other's place."""
        own = {self.factor.variable: self.proposed, self.proposed: self.factor.variable}
        corner = at(self.x, *[1] * len(self.x.shape)).parts

        def rule(node: Expr) -> Expr | None:
            is_node = isinstance(node, Ref) and node.head in own and (bool(self.x.shape) or node.parts == corner)
            return Ref.of(own[node.head], *node.parts) if is_node else None

        return transform(formula(expr), rule)

    def function_of(self, *formulas: Expr) -> LogDensity:
        """The formulas, from states and proposed values to (formula, point, cell)."""
        proposed = Input(self.proposed.name, self.factor.elements.size)
        lowering = self.graph.lowering.given({self._twin: proposed.output})
        vector = Vector.joined([lowering.scalar(expr, self.part.rows) for expr in formulas])
        machine = fastest_machine(function([*self.graph.inputs.values(), proposed], vector))
        where = self.trial.layout.slices[self.factor]
        slots = slots_of(self.trial.layout, self.factor, self.part.members) - where.start

        def evaluate(states: Floats, points: Floats) -> Floats:
            states = np.tile(states, (len(points), 1))
            new = states[:, where].copy()
            new[:, slots] = points.reshape(len(states), *slots.shape)
            values = machine.evaluate(np.hstack([states, new]), 0).reshape(len(states), len(formulas), -1)
            return np.asarray(values.swapaxes(0, 1).reshape(len(formulas), len(points), -1))

        return evaluate

    @cached_property
    def reference(self) -> ReferenceDensity:
        return ReferenceDensity(self.trial, self.conditional, None).mild

    @cached_property
    def _corrections(self) -> LogDensity:
        return self.function_of(self.hastings, self.jacobian)

    def as_kernel(self, logs: list[Expr]) -> list[Expr] | None:
        """Those of these terms that vary with the proposed value; None unless they are the log conditional."""
        reference, each = self.reference, self.function_of(ZERO, *logs)
        states, points = reference.states, reference.points
        if not Difference(self.trial, reference.truth, each, states, points, reference.support.whole).ok:
            return None
        values = each(states, points)[1:]
        is_constant = [np.allclose(each, each[:1], rtol=1e-13, atol=1e-13) for each in values]
        return [term for term, constant in zip(logs, is_constant, strict=True) if not constant]

    def logs(self, states: Floats, points: Floats) -> Floats:
        """The logs of the prior ratio, the likelihood ratio, the Hastings term and the Jacobian."""
        reference = self.reference
        with np.errstate(invalid="ignore"):
            change = reference.truth(states, points) - reference.truth(states, reference.current(states)[None])
        return np.array([change[0], change[1:].sum(axis=0), *self._corrections(states, points)])


def _oriented(expr: Expr) -> Expr:
    """Write (a - b)^2 and (b - a)^2 alike, and so with absolute values, that they may cancel."""

    def rule(node: Expr) -> Expr | None:
        if not (is_call(node, "abs") or (is_call(node, "pow") and number(node.parts[1]) == 2)):
            return None
        each = sorted(terms(node.parts[0]), key=lambda term: board(coefficient(term)[1]), reverse=True)
        sign = -1 if coefficient(each[0])[0] < 0 else 1
        return node.rebuilt([formula(sum(sign * term for term in each)), *node.parts[1:]])

    return formula(sum(log_terms(transform(expr, rule))))


class MetropolisRatio(Derivation):
    """The acceptance ratio of a Metropolis-Hastings step, from `Model.metropolis`. Print it for its derivation.

    Examples:
        >>> ratio = model.metropolis("rate", "log")
        >>> ratio.check("(rate.new / rate)^(2 + sum(y)) * exp(-4 * (rate.new - rate))").ok
        True
    """

    def __init__(self, models: TrialModels, node: str, proposal: str) -> None:
        self._models, self._node = models, node
        self._move = cache(partial(_Move, node=node, proposal=proposal))
        self._move(models.actual())  # so that a fault in the proposal is reported at once

    @cached_property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return list(_Written(self._models).blocks(self._move(self._models.actual())))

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
        node, read = parsed_node(self._node), set[str]()
        assert isinstance(node, syntax.Name)
        with about("the answer"):
            block = ratio_in(ratio or log_ratio, node, self._models.vocabulary, notation_from(notation))

        @cache
        def answer_in(trial: TrialStates, is_log: bool) -> LogDensity:
            move = self._move(trial)
            with about("the answer", ModelError):
                statement, translator = move.stated(block)
                expr = formula_in(statement, translator, "A ratio")
            read.update(names_in(expr))
            expr = _uncapped(expr)
            return move.function_of(expr if is_log else _log_of_ratio(expr))

        def compare(
            trial: TrialStates, times: Sequence[int] = (1, 1, 1, 1), is_log: bool = ratio is None
        ) -> list[Difference]:
            move, multiples = self._move(trial), np.reshape(times, (4, 1, 1))
            truth, reference = (lambda states, points: multiples * move.logs(states, points)), move.reference
            sides = truth, answer_in(trial, is_log)
            return [difference_in_value(trial, *sides, reference.states, reference.points, reference.support.whole)]

        def mistakes() -> Iterator[str]:
            for times, words in _MISTAKES.items():
                if judge(self._models, partial(compare, times=times), read, resized=False).ok:
                    yield words
            if compare(self._models.actual(), is_log=ratio is not None)[0].ok:
                yield "That is the log of the ratio. Give it as `log_ratio=`." if ratio else "That is the ratio itself."
            if f"{self._move(self._models.actual()).proposed.name}" not in read:
                yield f"It does not use the proposed value, `{self._move(self._models.actual()).proposed.name}`."

        judgement = judge(self._models, compare, read, resized=not re.search(r"\[\s*\d", self._node))
        findings = [] if judgement.ok else list(islice(mistakes(), 1))
        verdict = verdict_from(judgement, f"the Metropolis-Hastings ratio for {self._node}", findings, general)
        statement, translator = self._move(self._models.actual()).stated(block)
        law = statement.distribution
        reading = text(translator.term(law.arguments[0])) if law.place == NOWHERE else ""
        return replace(verdict, explain=lambda: self, reading=reading)


def _written_out(term: Expr) -> Iterator[Expr]:
    """A short sum, such as a multinomial's over its cells, term by term."""
    if (
        term.head is total
        and len(shape := term.parts[0].shape) == 1
        and 0 < (size := number(shape[0]) or 0) <= LONGEST_LIST
    ):
        yield from log_terms(sum(at(term.parts[0], k + 1) for k in range(int(size))))
    else:
        yield term


def _log_of_ratio(ratio: Expr) -> Expr:
    """Its log, factor by factor so that likelihoods do not underflow, unless some factors are negative."""
    by_factors = formula(logarithm(ratio))
    return formula(ifelse(less(-np.inf, by_factors), by_factors, log(ratio)))


def _uncapped(expr: Expr) -> Expr:
    """r, if this is min(1, r) or min(0, r)."""
    if is_call(expr, "min") and len(rest := [part for part in expr.parts if part not in (ZERO, ONE)]) == 1:
        return rest[0]
    return expr


class _Written(Steps):
    """The derivation."""

    def blocks(self, move: _Move) -> Iterator[Block]:
        x, new = move.x, move.new
        yield Words(["The Metropolis-Hastings ratio for ", x], 2)
        if move.is_walk:
            yield say("Propose ", move.swapped(move.scale), " by adding a symmetric step to ", move.scale, ".")
        else:
            yield say("The proposal is")
            yield Display(move.swapped(move.scale), "~", [named(move.distribution)])
        yield self.step("Accept ", new, " with probability min(1, r). With q for the proposal's density,")
        targets = Call.of("div", DENSITY_GIVEN_REST.of(new), DENSITY_GIVEN_REST.of(x))
        proposals = Call.of("div", _Q.of(x, new), _Q.of(new, x))
        yield Display(_R, "=", [targets, proposals])

        kernel = move.as_kernel(self._kernel(move))
        yield self.step(
            "The conditional is the prior times the children. Its normalising constant cancels, and so does every "
            "factor that does not contain ",
            x,
            ".",
        )
        unwritten = [targets] if kernel is None else []  # as when it enters through a recursion
        yield Display(targets, "=", self._ratio(move, kernel)) if kernel else say("Its ratio is left as it stands.")

        is_scaled = move.log_slope is not ZERO
        there, back = (density(d, v) for d, v in self._both_ways(move))
        hastings = [] if move.is_walk else [Call.of("div", back, there)]
        if is_scaled:
            yield self.step(
                "What is drawn is g(", new, "), where g(", x, ") = ", move.scale, ". So q is its density times the "
                "Jacobian |g'|, by the change of variables.",
            )  # fmt: skip
            yield Display(proposals, "=", [*hastings, Call.of("div", _SLOPE.of(x), _SLOPE.of(new))])
        else:
            yield self.step("Write out the proposal's density for the move back, and for the move there.")
            yield Display(proposals, "=", hastings or [ONE])
        if move.hastings is ZERO:
            yield say(
                "The step is symmetric, so its two densities cancel", ", and the Jacobian is left." * is_scaled or "."
            )
        corrections = list(log_terms(move.hastings + move.jacobian))
        # A term in the proposed value alone has its negative in the current one, and they are shown as one ratio.
        mixed = [
            term
            for term in corrections
            if move.proposed in term.symbols and move.proposed in move.swapped(term).symbols
        ]
        own = [term for term in corrections if move.proposed in term.symbols and term not in mixed]
        if corrections:
            yield Display(proposals, "=", self._ratio(move, own, mixed))
        yield self.step("Multiply the two, and cancel." if corrections else "So r is the ratio of the conditionals.")
        yield Display(_R, "=", [*unwritten, *self._ratio(move, [*(kernel or ()), *own], mixed)])
        if np.isfinite(self.graph.inputs[move.factor].bounds).any() and not is_scaled:
            yield say("If the proposed value is one that ", x, " cannot take, then r is 0.")

    @staticmethod
    def _both_ways(move: _Move) -> list[tuple[Distribution, Expr]]:
        return [(move.distribution, move.swapped(move.scale)), (move.distribution.map(move.swapped), move.scale)]

    @staticmethod
    def _kernel(move: _Move) -> list[Expr]:
        """The terms of the log conditional at the proposed value."""
        unknown, case = move.blanket.unknown, Case(move.blanket, move.conditional)
        found = [
            term
            for term in log_terms(log_density_of(move.factor.distribution, move.new))
            if move.proposed in term.symbols
        ]
        for child in move.conditional.children:
            if isinstance(child.distribution, Observable):  # it only rules values out
                continue
            given = child.distribution.map(partial(case.plain, child=child))
            each = (term for whole in log_terms(log_density_of(given, child.value)) for term in _written_out(whole))
            summed = with_range(case, child).total
            totals = (formula(summed(term)) for term in each if unknown in term.symbols)
            found += [replace_symbol(total, unknown, partial(at, move.new)) for total in totals]
        return found

    @staticmethod
    def _ratio(move: _Move, logs: list[Expr], others: Sequence[Expr] = ()) -> list[Expr]:
        """exp(f(x.new) - f(x)), from the terms of f(x.new), with like terms collected."""
        collected: dict[Expr, Expr] = {}
        for term in logs:
            statistic = formula(call("mul", ONE, *(part for part in factors(term) if move.proposed in part.symbols)))
            rest = call("mul", ONE, *(part for part in factors(term) if move.proposed not in part.symbols))
            collected[statistic] = formula(collected.get(statistic, ZERO) + rest)
        powers, exponents = list[Expr](), list[Expr]()
        for statistic, weight in ((s, w) for s, w in collected.items() if w is not ZERO):
            current = replace_symbol(statistic, move.proposed, partial(Ref.of, move.factor.variable))
            if (base := base_of(statistic)) is None:
                exponents.append(formula(exp(weight * (statistic - current))))
            elif all(coefficient(term)[0] < 0 for term in terms(weight)):
                powers.append(formula(Call.of("div", formula(base_of(current)), base) ** -weight))
            else:
                powers.append(formula(Call.of("div", base, formula(base_of(current))) ** weight))
        return [*powers, *exponents, *exponentiated(list(others))] or [ONE]
