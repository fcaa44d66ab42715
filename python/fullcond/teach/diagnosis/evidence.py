"""Evidence against a wrong answer that matches no common error: what it depends on, and where it fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fullcond.conditionals.conditional import Conjugate
from fullcond.expr.formula import Symbol
from fullcond.frontends import syntax
from fullcond.frontends.syntax import terms_in
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Variable
from fullcond.indexing import Floats
from fullcond.teach.checking.answers import Answer
from fullcond.teach.checking.comparison import AnswerComparison
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.diagnosis.refit import terms_of
from fullcond.teach.evaluating import formulas_of
from fullcond.teach.trials.other_numbers import is_constant, numbers_of, right_sides
from fullcond.teach.wording import numerals, quoted

_MOST_NAMED = 4
_UNMOVED, _MOVED = 1e-12, 1e-7  # relative changes in a log density


def needs(reference: ReferenceDensity) -> list[Variable]:
    """The variables that the true conditional is computed from."""
    if isinstance(reference.conditional, Conjugate):
        formulas = formulas_of(reference.conditional.distribution)
    elif reference.trial.derivations.blanket(reference.factor).influence.recursion:
        formulas = [reference.conditional.log_kernel]
    else:
        formulas = [total for _, _, total in terms_of(reference)]
    symbols = frozenset[Symbol]().union(*(expr.symbols for expr in formulas))
    named = (variable for variable in sources(symbols) if variable.name in reference.graph.variables)
    return sorted(named, key=lambda variable: variable.name)


def unused(answer: Answer) -> list[str]:
    """Name the data and constants that the answer should read but does not. Loop lengths are not required."""
    graph = answer.reference.graph
    sizes = {symbol for relation in graph.relations for values in relation.loops.values() for symbol in values.symbols}
    given = (v for v in needs(answer.reference) if (v.from_data or is_constant(v)) and v not in sizes)
    names = [v.name for v in given if v.name not in answer.used and v is not answer.reference.factor.variable]
    return [f"Your answer does not use {quoted(names)}, but the true conditional does."] if names else []


def dependence(answer: Answer) -> Iterator[str]:
    """Change one unknown at a time, and see whether the answer and the truth notice."""
    reference, layout = answer.reference, answer.reference.trial.layout
    needed = {variable.name for variable in needs(reference)}
    names = [n for n in dict.fromkeys(f.variable.name for f in layout.slices) if n in needed | answer.used]
    states = np.tile(reference.states[1], (len(names) + 1, 1))
    for factor, where in layout.slices.items():
        if factor.variable.name in names:
            states[names.index(factor.variable.name) + 1, where] = reference.states[2, where]
    points = np.concatenate([reference.points[:, reference.count : 2 * reference.count]] * len(states), axis=1)

    def change(logs: Floats) -> Floats:
        """For each name, the most that it alters the shape of a log density; -1 if that cannot be told."""
        with np.errstate(invalid="ignore"):
            rises = (logs - logs[0]).reshape(len(logs), len(states), -1)
            size = 1 + np.abs(logs[0]).reshape(len(states), -1)[1:] + np.abs(rises[:, :1])
            relative = np.abs(rises[:, 1:] - rises[:, :1]) / size
        return np.asarray(np.where(np.isfinite(relative), relative, -1).max(axis=(0, 2), initial=-1))

    mine = change(answer.at(states).log_density(points))
    right = change(reference.truth(states, points).sum(axis=0))
    for name, given, true in zip(names, mine, right, strict=True):
        is_own = name == reference.factor.variable.name
        if 0 <= given < _UNMOVED and true > _MOVED:
            what = f"the other nodes of `{name}`" if is_own else f"`{name}`"
            yield f"Your answer ignores {what}, but the true conditional depends on the current value."
        elif given > _MOVED and 0 <= true < _UNMOVED and (is_own or name not in needed):
            what = f"the current value of `{name}` itself" if is_own else f"`{name}`"
            yield f"Your answer depends on {what}, but the true conditional does not."


def rounding(block: Sequence[syntax.Statement], comparisons: Sequence[AnswerComparison]) -> list[str]:
    """Say so if the error is no more than the rounding of a number that was typed to three digits or more."""
    terms = terms_in(*right_sides(block))
    given = {float(values) for values in numbers_of(comparisons[0].trial.graph).values() if not values.ndim}
    shares = {}
    for value in {term.value for term in terms if isinstance(term, syntax.Number)} - given:
        digits = np.format_float_scientific(abs(value)).partition("e")[0].replace(".", "")
        if len(digits) >= 3 and np.isfinite(value) and value % 0.125:
            shares[value] = 0.5 / int(digits)
    if shares and all(each.is_within(5 * max(shares.values())) and not each.undefined.any() for each in comparisons):
        typed = quoted([f"{value:.15g}" for value in sorted(shares, key=lambda value: -shares[value])])
        return [
            f"The difference is no more than rounding {typed} would make. Write formulas in place of rounded numbers."
        ]
    return []


def counterexample(comparison: AnswerComparison) -> list[str]:
    """Describe the clearest place where the answer fails, preferring numbers of modest size."""
    if not comparison.wrong.any():
        return []
    with np.errstate(invalid="ignore"):
        awkward = np.abs(np.log(np.abs(comparison.error) + 1e-300)) + np.log1p(np.abs(comparison.rise))
    awkward = np.where(comparison.wrong, np.nan_to_num(awkward, nan=1e9, posinf=1e9), np.inf)
    point, cell = np.unravel_index(np.argmin(awkward), awkward.shape)
    reference, start = comparison.reference, comparison.best[0, cell]
    node = reference.name if reference.scale else reference.node_name(int(cell))
    if comparison.undefined[point, cell]:
        bad = point if not np.isfinite(comparison.given[point, cell]) else start
        fault = f"{node} = {numerals(reference.seen[bad, cell])} is possible, but your answer gives it no density"
    else:
        true, given = comparison.changes_at(int(point), int(cell))
        fault = (
            f"moving {node} from {numerals(reference.seen[start, cell])} to {numerals(reference.seen[point, cell])} "
            f"changes the log joint by {true}, but your log density by {given}"
        )
    state = reference.trial.mapping(reference.states[cell // reference.count])
    unknowns = {factor.variable for factor in reference.graph.inputs} - {reference.factor.variable}
    names = [variable.name for variable in needs(reference) if variable in unknowns][:_MOST_NAMED]
    at = ", ".join(f"{name} = {numerals(state[name])}" for name in names if np.ndim(state[name]) < 2)
    return [f"For example, {f'at {at}: ' if at else ''}{fault}."]
