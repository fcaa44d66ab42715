"""A proposal that the user states, and the terms that it adds to the log of the Metropolis-Hastings ratio."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.conditionals.derive import derive
from fullcond.dataflow.vector import Input, Vector
from fullcond.errors import FullcondError, ModelError
from fullcond.expr.formula import at, coefficient, formula, substitute, terms, transform
from fullcond.expr.functions import log, logit
from fullcond.expr.linear import NotLinearError, replace_symbol, slope
from fullcond.expr.nodes import ZERO, Expr, Quantity, Ref, Symbol, is_call, number
from fullcond.expr.pretty import board
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role, Variable
from fullcond.indexing import Floats
from fullcond.run.engines import fastest_machine
from fullcond.teach.at_state import slots_of
from fullcond.teach.checking.difference import Difference, LogDensity
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.checking.statements import Stated, Workings, statements_for
from fullcond.teach.evaluating import formulas_of
from fullcond.teach.explain.ranges import opened
from fullcond.teach.integrating.elimination import log_density_formula
from fullcond.teach.integrating.products import log_terms
from fullcond.teach.reading.ratios import PROPOSED
from fullcond.teach.selection import about, parsed_node, select
from fullcond.teach.trials.states import TrialStates

_WALKS = {"random walk": "{}", "log": "log({})", "logit": "logit({})"}


class _Workings(Workings):
    """An answer's names, among which the proposed value is one more."""

    def __init__(self, graph: Graph, block: Sequence[syntax.Statement], node: Variable, new: Variable) -> None:
        self._new = {f"{node.name}{joint}{word}": new for word in PROPOSED for joint in (".", "_", "")}
        super().__init__(graph, block)

    def variable(self, use: syntax.Name) -> Variable:
        is_new = use.name in self._new and use.name not in self.graph.variables
        return self._new[use.name] if is_new else super().variable(use)


class Move:
    """A proposal for some nodes of one statement, and the logs of its Hastings term and Jacobian."""

    def __init__(self, trial: TrialStates, node: str, proposal: str) -> None:
        self.trial, self.graph = trial, trial.graph
        variable, parts = select(self.graph, node)
        parts = [part for part in parts if part.relation in self.graph.with_role(Role.LATENT)]
        if len(parts) != 1:
            raise FullcondError(f"`{node}` must name unknowns that have data below them, from one `~` statement.")
        self.part, factor = parts[0], parts[0].factor
        self.factor, self.blanket = factor, trial.derivations.blanket(factor)
        self.conditional = derive(self.blanket, self.part.members)

        self.proposed = Variable(f"{variable.name}.new", variable.shape)
        self._proposed_factor = replace(factor, variable=self.proposed)
        self.proposed.add(self._proposed_factor)
        self.x, self.new = factor.target, replace_symbol(factor.target, variable, partial(Ref.of, self.proposed))
        with about("the proposal", ModelError):
            self._read(node, proposal)
        forward = log_density_formula(self.distribution, self.swapped(self.scale))
        self.hastings = formula(_with_standard_signs(self.swapped(forward)) - _with_standard_signs(forward))
        self.jacobian = formula(self.log_slope - self.swapped(self.log_slope))

    def _read(self, node: str, proposal: str) -> None:
        """Find the `distribution` that is drawn from, the `scale` g(x) that it is for, and log |g'(x)|."""
        if not isinstance(proposal, str):
            raise FullcondError(f"A proposal is text, such as 'log' or 'dgamma(2, 1)', not {proposal!r}.")
        written = text(self.x) if self.x.free and "[" not in node else node
        self.is_walk = proposal.strip() in _WALKS
        if self.is_walk:
            walked = _WALKS[proposal.strip()].format(written)
            proposal = f"{walked} ~ dnorm({walked}, 1)"
        if "(" not in proposal:
            raise ModelError(f"Write a distribution, such as 'dgamma(2, 1)', or one of {', '.join(map(repr, _WALKS))}.")
        left = re.search(r"([^;\n~]*)~", proposal)
        block = statements_for(proposal.replace(left[0], " answer ~", 1) if left else proposal)
        stated = self.stated(block)
        if self.is_walk and self.factor.event:
            raise FullcondError(f"`{node}` is an array. Write its proposal out, as a `dmnorm` for instance.")
        self.distribution = stated.distribution().map(partial(opened, self.graph)).map(self._own)
        scale = opened(self.graph, stated.translator.term(parsed_node(left[1])) if left else self.x)
        self.scale = self._own(self.at_current(scale))
        kind = self.distribution.support.whole, self.distribution.untruncated.value_rank
        if kind != (self.factor.distribution.support.whole, len(self.x.shape)):
            raise ModelError(f"`{node}` cannot take the values of this {self.distribution.family} distribution.")
        if any(self.proposed in value.symbols for value in formulas_of(self.distribution)):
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
        renamed = substitute(formula(expr), own)
        if self.part.rows.size > 1:
            return renamed
        return substitute(renamed, {substitute(self.x, self.part.rows.values_at(0)): self.x})

    def _log_slope(self) -> Expr:
        """log |g'(x)| up to a constant, where g is the log or the logit of something linear in the node."""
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

    def stated(self, block: Sequence[syntax.Statement]) -> Stated:
        """What a proposal or a ratio says about these nodes."""
        return _Workings(self.graph, block, self.factor.variable, self.proposed).stated()[0].about(self.part)

    def at_current(self, expr: Expr) -> Expr:
        """The formula with the current value in place of the proposed one."""
        return replace_symbol(expr, self.proposed, partial(Ref.of, self.factor.variable))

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
        lowering = self.graph.lowering.given({self._proposed_factor: proposed.output})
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
        return ReferenceDensity(self.trial, self.conditional, None).without_extremes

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


def _with_standard_signs(expr: Expr) -> Expr:
    """Write (a - b)^2 and (b - a)^2 alike, and so with absolute values, that they may cancel."""

    def rule(node: Expr) -> Expr | None:
        if not (is_call(node, "abs") or (is_call(node, "pow") and number(node.parts[1]) == 2)):
            return None
        each = sorted(terms(node.parts[0]), key=lambda term: board(coefficient(term)[1]), reverse=True)
        sign = -1 if coefficient(each[0])[0] < 0 else 1
        return node.rebuilt([formula(sum(sign * term for term in each)), *node.parts[1:]])

    return formula(sum(log_terms(transform(expr, rule))))
