"""The derivation of a Metropolis-Hastings ratio, as it is printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fullcond.distributions import Observable
from fullcond.expr.formula import Call, at, formula
from fullcond.expr.functions import exp
from fullcond.expr.linear import replace_symbol
from fullcond.expr.nodes import ONE, ZERO, Expr, Ref, Symbol
from fullcond.expr.pretty import Template
from fullcond.teach.document import Block, Display, Words, say
from fullcond.teach.explain.algebra import is_negative, partitioned
from fullcond.teach.explain.cases import Case
from fullcond.teach.explain.kernels import KernelVariable, base_of
from fullcond.teach.explain.notation import DENSITY_GIVEN_REST, density
from fullcond.teach.explain.ranges import with_range
from fullcond.teach.hastings.proposal import Move
from fullcond.teach.integrating.derivation import NumberedSteps, named
from fullcond.teach.integrating.elimination import log_density_formula
from fullcond.teach.integrating.products import exponentiated, log_terms

_Q = Template("q(<0> | <1>)", latex=r"q(<0> \mid <1>)")
_SLOPE = Template("|g'(<0>)|", latex=r"\left|g'(<0>)\right|")
_R = Ref.of(Symbol("r"))


class RatioSteps(NumberedSteps):
    """Writes the derivation: the ratio of the conditionals, that of the proposals, and their product."""

    def blocks(self, move: Move) -> Iterator[Block]:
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
        there = density(move.distribution, move.swapped(move.scale))
        back = density(move.distribution.map(move.swapped), move.scale)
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
            rest = ", and the Jacobian is left." if is_scaled else "."
            yield say("The step is symmetric, so its two densities cancel", rest)
        corrections = list(log_terms(move.hastings + move.jacobian))
        # A term in the proposed value alone has its negative in the current one, and they are shown as one ratio.
        in_new = [term for term in corrections if move.proposed in term.symbols]
        mixed = [term for term in in_new if move.proposed in move.swapped(term).symbols]
        own = [term for term in in_new if term not in mixed]
        if corrections:
            yield Display(proposals, "=", self._ratio(move, own, mixed))
        yield self.step("Multiply the two, and cancel." if corrections else "So r is the ratio of the conditionals.")
        yield Display(_R, "=", [*unwritten, *self._ratio(move, [*(kernel or ()), *own], mixed)])
        if np.isfinite(self.graph.inputs[move.factor].bounds).any() and not is_scaled:
            yield say("If the proposed value is one that ", x, " cannot take, then r is 0.")

    @staticmethod
    def _kernel(move: Move) -> list[Expr]:
        """The terms of the log conditional at the proposed value."""
        case, prior = Case(move.blanket, move.conditional), move.factor.distribution
        node = KernelVariable(case.unknown, prior.support, frozenset({case.unknown}))
        found = list(node.pieces(log_density_formula(prior, case.value)))
        for child in move.conditional.children:
            if not isinstance(child.distribution, Observable):  # which only rules values out
                given = child.distribution.map(partial(case.plain, child=child))
                found += map(with_range(case, child).total, node.pieces(log_density_formula(given, child.value)))
        return [replace_symbol(formula(term), case.unknown, partial(at, move.new)) for term in found]

    @staticmethod
    def _ratio(move: Move, logs: list[Expr], others: Sequence[Expr] = ()) -> list[Expr]:
        """exp(f(x.new) - f(x)), from the terms of f(x.new), with like terms collected."""
        collected: dict[Expr, Expr] = {}
        for term in logs:
            statistic, rest = partitioned(term, lambda part: move.proposed in part.symbols)
            collected[statistic] = formula(collected.get(statistic, ZERO) + rest)
        powers, exponents = list[Expr](), list[Expr]()
        for statistic, weight in ((s, w) for s, w in collected.items() if w is not ZERO):
            current = move.at_current(statistic)
            if (base := base_of(statistic)) is None:
                exponents.append(formula(exp(weight * (statistic - current))))
            elif is_negative(weight):
                powers.append(formula(Call.of("div", formula(base_of(current)), base) ** -weight))
            else:
                powers.append(formula(Call.of("div", base, formula(base_of(current))) ** weight))
        return [*powers, *exponents, *exponentiated(list(others))] or [ONE]
