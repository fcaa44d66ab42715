"""Checks on the arguments of functions and distributions that must wait until the whole graph is known."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fullcond.distributions import Gamma, InverseGamma, Truncated
from fullcond.distributions.domains import INCREASING, PositiveDefinite, symmetry
from fullcond.distributions.parameterisations import STANDARD_DEVIATIONS
from fullcond.errors import Place
from fullcond.expr.formula import ZERO, Expr, substitute
from fullcond.expr.functions import logdet, sqrt, total
from fullcond.expr.printing import Printer, text
from fullcond.graph.integers import is_whole
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.graph.rows import Rows
from fullcond.graph.validate.values import fault_of
from fullcond.indexing import Flags


@dataclass(frozen=True)
class Argument:
    """A formula that is passed to the named function or distribution, on each of these rows."""

    value: Expr
    function: str
    rows: Rows
    place: Place

    def check_symmetric(self, at_state: Lowering, lowering: Lowering) -> None:
        """Refuse a matrix that is not symmetric at some one state, or that is known and not positive definite.

        The matrix routines read only one triangle, so they would silently misread it.
        """
        is_wrong = at_state.scalar(symmetry(self.value), self.rows).offset == 0
        if not lowering.flat(self.value, self.rows).vector.blocks:
            is_wrong |= ~np.isfinite(lowering.scalar(logdet(self.value), self.rows).offset)
        if is_wrong.any():  # but one with holes is in a branch that is not taken
            is_wrong &= np.isfinite(at_state.scalar(total(self.value), self.rows).offset)
        if is_wrong.any():
            wanted = f"`{self.function}` takes only {PositiveDefinite().describe()}"
            message = f"{wanted}, and `{self._first(is_wrong)}` is not one. Check that each [i, j] equals its [j, i]."
            raise fault_of(self.value)(message, self.place)

    def check_increasing(self, lowering: Lowering) -> None:
        """Refuse a vector that is known to be out of order, for which the function would give a wrong value."""
        verdicts = lowering.scalar(INCREASING.contains(self.value), self.rows)
        is_wrong = verdicts.known & (verdicts.offset == 0)
        is_wrong &= ~np.isnan(lowering.scalar(total(self.value), self.rows).offset)  # holes, in a branch not taken
        if is_wrong.any():
            problem = f"`{self.function}` needs {INCREASING.describe()}, and `{self._first(is_wrong)}` is not."
            raise fault_of(self.value)(f"{problem} Sort it, and its values.", self.place)

    def note_on_trunc(self, lowering: Lowering) -> str | None:
        """Tell the user if JAGS and WinBUGS could round this argument of `trunc` differently."""
        values = lowering.flat(self.value, self.rows).vector
        if values.range[0] >= 0 or is_whole(values):
            return None
        return (
            f"On line {self.place.line}, `{text(self.value)}` can be negative, and `trunc` rounds it towards 0, "
            "as in JAGS and R. WinBUGS would round it down: for that, write `floor`."
        )

    def _first(self, is_wrong: Flags) -> str:
        return text(substitute(self.value, self.rows.values_at(int(np.argmax(is_wrong)))))


def guard_standard_deviation(factor: Factor, lowering: Lowering) -> None:
    """Squaring would hide a negative `sd =`. Refuse a known one, and make one that a state can give impossible."""
    if (named := factor.named()) is None:
        return
    for name in named.values.keys() & STANDARD_DEVIATIONS:
        sd = named.values[name]
        values = lowering.scalar(sd, factor.rows)
        if (is_wrong := values.known & (values.offset <= 0)).any():
            row = int(np.argmax(is_wrong))
            problem = f"`{name} = {factor.shown_at(sd, row)}` is {values.offset[row]:g}"
            raise fault_of(sd)(f"{problem}, but `{named.function}` needs it to be positive.", factor.place)
        if values.range[0] < 0:
            signed = named.parameterisation.build(*{**named.values, name: sqrt(sd * abs(sd))}.values())
            written = factor.distribution
            guarded = replace(written, base=signed) if isinstance(written, Truncated) else signed
            factor.distribution, factor.translate = guarded, partial(replace, guarded)


def note_on_spelling(factor: Factor) -> str:
    """A sentence to follow an error about a factor's parameters, which names them in their usual form."""
    given = factor.distribution.untruncated
    if isinstance(given, Gamma | InverseGamma) and all(value is ZERO for _, value, _ in given.parameters):
        return " For the improper prior 1 / x, write `dreciprocal()`."
    named = factor.named()
    return f" The model writes this as `{named.show(Printer())}`." if named else ""
