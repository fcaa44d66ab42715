"""Texts that mean one thing in JAGS and another in WinBUGS: the evidence decides, or the user is asked or told."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fullcond.distributions import Distribution, Hypergeometric, HypergeometricByTotal
from fullcond.errors import ModelError, Place
from fullcond.expr.formula import Expr
from fullcond.expr.functions import at_most
from fullcond.expr.printing import text
from fullcond.graph.integers import is_whole
from fullcond.graph.lowering import Lowering
from fullcond.graph.rows import Rows
from fullcond.language.dialect import Dialect


@dataclass(frozen=True)
class Truncation:
    """A use of `trunc` in a model that could be for either program."""

    argument: Expr
    rows: Rows
    place: Place

    def note(self, lowering: Lowering) -> str | None:
        values = lowering.flat(self.argument, self.rows).vector
        if values.range[0] >= 0 or is_whole(values):
            return None
        return (
            f"On line {self.place.line}, `{text(self.argument)}` can be negative, and `trunc` rounds it towards 0, "
            "as in JAGS and R. WinBUGS would round it down: for that, write `floor`."
        )


def hypergeometric(parameters: list[Expr], x: Expr, lowering: Lowering, rows: Rows, dialect: Dialect) -> Distribution:
    """The third argument of `dhyper` is the number drawn in JAGS and the grand total in OpenBUGS."""
    a, b, c, _ = parameters
    jags, openbugs = Hypergeometric(*parameters), HypergeometricByTotal(*parameters)

    def is_possible(reading: Distribution, sizes_fit: Expr) -> bool:
        tests = (lowering.scalar(test, rows) for test in (sizes_fit, reading.support.contains(x)))
        return not any(np.any(test.known & (test.offset == 0)) for test in tests)

    as_jags, as_openbugs = is_possible(jags, at_most(c, a + b)), is_possible(openbugs, at_most(a, c) * at_most(b, c))
    if not (as_jags and as_openbugs):
        return openbugs if as_openbugs else jags
    if dialect is Dialect.UNCLEAR:
        raise ModelError(
            "`dhyper` has two meanings, and these numbers fit both. Write `dhyper.groups(n1, n2, drawn, odds)` for "
            "JAGS's, or `dhyper.total(n1, drawn, total, odds)` for OpenBUGS's."
        )
    return jags if dialect is Dialect.JAGS else openbugs
