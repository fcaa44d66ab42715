"""Regress an answer's error on the log joint's factors and terms, to see which of them it weights wrongly.

This needs no name for the conditional. A factor with weight 0 was left out, a term with weight 2 has lost a half, and a
support_errors multiple of log x is a Jacobian.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations

import numpy as np

from fullcond.distributions import Observable
from fullcond.expr.formula import Expr, at, formula
from fullcond.expr.linear import replace_symbol
from fullcond.expr.pretty import board
from fullcond.indexing import Floats
from fullcond.teach.checking.comparison import AnswerComparison
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.explain.cases import Case
from fullcond.teach.explain.kernels import KernelVariable

_MOST_COLUMNS = 24
_USUAL = {0: "is left out", 2: "counts twice: a half is lost", 0.5: "counts only half", -1: "has the wrong sign"}


@dataclass(frozen=True)
class Regressor:
    """A part of the log density that an answer may have too much or too little of."""

    values: Floats  # (point, cell)
    words: Callable[[float], str | None]  # from how much of it the answer has in excess
    usual: tuple[float, ...] = tuple(weight - 1 for weight in _USUAL)


def _weighted(label: str, excess: float) -> str:
    if excess == -1:
        return f"You have left out {label}."
    return f"In your answer {label} {_USUAL.get(excess + 1, f'has weight {excess + 1:.4g}, not 1')}."


def _power_of(name: str, excess: float) -> str:
    factor = name if abs(excess) == 1 else f"{name}^{abs(excess):.4g}"
    return (
        f"Your density is the right one {'times' if excess > 0 else 'divided by'} {factor}: "
        "a power is off, or a Jacobian is missing or misplaced."
    )


def terms_of(reference: ReferenceDensity) -> Iterator[tuple[str, Expr, Expr]]:
    """Each term of each factor's log kernel: that factor's label, the term of one child, and its total."""
    blanket = reference.trial.derivations.blanket(reference.factor)
    case = Case(blanket, reference.conditional)
    node = KernelVariable(blanket.unknown, reference.support, frozenset([blanket.unknown]))
    for piece in node.pieces(reference.factor.distribution.log_density(case.value)):
        named = replace_symbol(piece, case.unknown, lambda *position: at(reference.factor.target, *position))
        yield reference.labels[0], case.named(case.plain(piece)), named
    for label, child in zip(reference.labels[1:], reference.conditional.children, strict=True):
        if not isinstance(child.distribution, Observable) and not blanket.influence.recursion:
            for piece in node.pieces(child.distribution.log_density(child.value)):
                yield label, case.named(case.plain(piece, child)), formula(child.total(child.at_target(piece)))


def _regressors(reference: ReferenceDensity) -> list[Regressor]:
    name, factors = reference.name, zip(reference.factors, reference.labels, strict=False)
    found = [Regressor(values, partial(_weighted, label)) for values, label in factors]
    if reference.scale:
        missing = f"The Jacobian is missing: this is the density of {reference.factor.variable.name}, not of {name}."
        flipped = "The Jacobian is upside down: it is the derivative of the old scale with respect to the new."
        found.append(Regressor(reference.factors[-1], {-1.0: missing, -2.0: flipped}.get, (-1, -2)))
    if not reference.factor.event and not reference.support.whole:
        with np.errstate(all="ignore"):
            found.append(Regressor(np.log(reference.seen), partial(_power_of, name), (-1, 1, -2, 2)))
            found.append(Regressor(np.log1p(-reference.seen), partial(_power_of, f"(1 - {name})"), (-1, 1)))
    if terms := list(terms_of(reference))[:_MOST_COLUMNS]:
        totals = reference.formulas([total for _, _, total in terms])
        columns = reference.along(totals, reference.states, reference.points)
        for (label, piece, _), column in zip(terms, columns, strict=True):
            shown = f"the term {board(piece)}" if len(board(piece)) < 50 else "a term"
            found.append(Regressor(column, partial(_weighted, f"{shown} of the log density of {label}")))
    return found


def refitted(comparison: AnswerComparison) -> list[str]:
    """Find the fewest regressors that explain the error exactly, preferring weights that a common error gives."""
    usable = comparison.usable
    weights, columns = 1 / comparison.tolerance[usable], []
    for column in _regressors(comparison.reference):
        values = comparison.from_best(column.values)[usable] * weights
        if np.isfinite(values).all() and np.abs(values).max(initial=0) > 100:
            columns.append((column, values))
    error, fallback = comparison.error[usable] * weights, list[str]()
    if (np.abs(comparison.rise[usable]) * weights > 100).sum() < 4:  # too few numbers for a fit to mean anything
        return []
    for chosen in chain(*(combinations(columns, size) for size in (1, 2, 3) if size < 3 or len(columns) <= 10)):
        design = np.array([values for _, values in chosen]).T
        excess = np.linalg.lstsq(design, error, rcond=None)[0]
        if np.abs(error - design @ excess).max() < 10 and np.abs(design * excess).max(axis=0).min() > 10:
            rounded = [float(f"{value:.5g}") for value in excess]
            found = [line for (column, _), value in zip(chosen, rounded, strict=True) if (line := column.words(value))]
            if all(value in column.usual for (column, _), value in zip(chosen, rounded, strict=True)):
                return found
            if len(chosen) == 1 and 0.005 < abs(rounded[0]) < 1000:  # any other weight is a coincidence
                fallback = fallback or found
    return fallback
