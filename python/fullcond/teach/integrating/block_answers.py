"""The forms that an answer about a block can take, each made to give its log density."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution, Truncated
from fullcond.errors import FullcondError, ModelError
from fullcond.expr.formula import Expr, formula
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.graph.build.declare import statements_in
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import sources
from fullcond.graph.rows import ONE_ROW
from fullcond.indexing import Floats, Integers
from fullcond.teach.checking.question import Workings, without_conditionals
from fullcond.teach.checking.scipy_distributions import log_density_by_scipy
from fullcond.teach.checking.trial_models import TrialModels
from fullcond.teach.checking.trial_states import TrialStates
from fullcond.teach.evaluating import compiled, distribution_at, log_density_of
from fullcond.teach.reading.building import KERNEL, NOWHERE, name
from fullcond.teach.reading.claims import answer_in, as_bugs, readings_in, require_short, statements_of
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.reading.translator import AnswerTranslator
from fullcond.teach.selection import Selection, about, parsed_node, with_free_indices
from fullcond.teach.states import called, require_arguments

Given = Callable[..., Any] | Sequence[syntax.Statement]
_TILDE = r"~|\\sim\b"


def statements_for(answer: object, around: str = "") -> Sequence[syntax.Statement]:
    """BUGS working lines and then a last one, which may lack its left side. It is put inside a call of `around`."""
    with about("the answer"):
        return statements_of(_with_left_side(answer, around))


def in_any_notation(
    answer: object, around: str, node: str, models: TrialModels, notation: str | Notation | None
) -> Sequence[syntax.Statement]:
    """The same for an answer that may also be in LaTeX, plain mathematics or R. `node` is one that it is about."""
    term, vocabulary, settings = parsed_node(node), models.vocabulary, notation_from(notation)
    if as_bugs(_with_left_side(answer, around), vocabulary, term) is not None:
        return statements_for(answer, around)
    words = str(answer)
    with about("the answer"):
        if len(re.findall(_TILDE, words)) > 1:
            readings = readings_in(words, vocabulary, settings)
        else:  # its left side, such as (b0, b1) or y.new, is not a node
            words = re.sub(rf"(?m)^[^\n;$]*({_TILDE})", "~ ", words)
            reading = answer_in(words, term, vocabulary, settings, bool(around), is_about_node=False)
            readings = [replace(reading, statement=replace(reading.statement, target=name("answer")))]
    block: list[syntax.Statement] = []
    for reading in readings:
        statement: syntax.Statement = reading.statement
        for loop in reversed(reading.loops):
            statement = replace(loop, body=(statement,))
        block += [*without_conditionals(reading.block), statement]
    return block


def is_rewritten(given: Given) -> bool:
    """Whether an answer was in another notation than BUGS, so that its verdict should say how it was read."""
    statements = () if callable(given) else (each.statement for each in statements_in(given))
    return any(isinstance(each, syntax.Stochastic) and each.distribution.place == NOWHERE for each in statements)


def _with_left_side(answer: object, around: str) -> str:
    if not isinstance(answer, str) or not answer.strip():
        raise FullcondError(f"This answer is written as text, but it is {answer!r}.")
    require_short(answer)
    words = re.sub(r"#.*", "", answer).strip().rstrip(";")
    if "~" in words:
        return words
    working = re.match(r"(?s)(?:.*<-[^;\n]*[;\n}][\s;}]*)?", words)
    lines, last = words[: working.end() if working else 0], words[working.end() if working else 0 :]
    if named := re.match(r"\s*([\w.]+)\s*<-", last):  # the last line gives the answer a name
        lines, last = f"{words}\n", named[1]
    return f"{lines} answer ~ {f'{around}({last})' if around else last}"


def stated(
    workings: Workings, block: Sequence[syntax.Statement]
) -> Iterator[tuple[syntax.Stochastic, AnswerTranslator]]:
    """Each `~` statement of an answer, with a translator for its terms."""
    for written in statements_in(block):
        if isinstance(written.statement, syntax.Stochastic):
            yield written.statement, workings.inside(written.loops)


def formula_in(statement: syntax.Stochastic, translator: AnswerTranslator, role: str) -> Expr:
    """The one number that an answer gives, such as a ratio."""
    call = statement.distribution
    if call.function != KERNEL or len(call.arguments) != 1:
        raise ModelError(f"{role} is a formula, not a distribution.")
    return translator.of_rank(call.arguments[0], 0, role)


def distribution_in(statement: syntax.Stochastic, translator: AnswerTranslator) -> Distribution:
    distribution = translator.law(statement.distribution)
    if not (bounds := statement.bounds):
        return distribution
    if not distribution.defines("log_tail"):
        raise ModelError(f"`{statement.distribution.function}` cannot be truncated.")
    return Truncated(distribution, translator.bound(bounds.lower, -np.inf), translator.bound(bounds.upper, np.inf))


def names_in(*formulas: Expr) -> set[str]:
    return {variable.name for expr in formulas for variable in sources(formula(expr).symbols)}


class BlockAnswer:
    """One distribution of the stacked nodes, a `~` statement for each node in turn, or a log kernel.

    Points have the shape (point, state, element of the block).
    """

    def __init__(
        self, trial: TrialStates, parts: list[Selection], slots: Integers, given: Given, is_kernel: bool
    ) -> None:
        self.trial, self.slots, self.read = trial, slots, set[str]()
        self.laws: list[str] = []  # each distribution, as BUGS would write it
        self.names = list(dict.fromkeys(part.relation.variable.name for part in parts))
        self.log_density: Callable[[Floats, Floats], Floats]
        self._is_kernel = is_kernel
        if callable(given):
            require_arguments("The function", given, *(["x"] * self._is_kernel), "state")
            self._function, self.log_density = given, self._by_function
        else:
            with about("the answer", ModelError):
                self.log_density = self._written(trial.graph, given)

    def moved(self, states: Floats, points: Floats) -> Floats:
        moved = np.tile(states, (len(points), 1))
        moved[:, self.slots] = points.reshape(len(moved), -1)
        return moved

    def _by_function(self, states: Floats, points: Floats) -> Floats:
        logs = np.empty(points.shape[:2])
        for number, state in enumerate(map(self.trial.mapping, states)):
            if self._is_kernel:
                found = [called("The log kernel", self._function, state, x, state) for x in points[:, number]]
            else:
                distribution = called("The answer", self._function, state, state)
                if not hasattr(distribution, "logpdf"):
                    raise FullcondError("The answer must return a scipy distribution, such as `multivariate_normal`.")
                found = [log_density_by_scipy(distribution, x) for x in points[:, number]]
            logs[:, number] = [np.sum(each) for each in found]
            self.read.update(state.read)
        return logs

    def _written(self, graph: Graph, block: Sequence[syntax.Statement]) -> Callable[[Floats, Floats], Floats]:
        statements, logs = list(stated(Workings(graph, block), block)), list[Vector]()
        for statement, translator in statements:
            call = statement.distribution
            if call.function == KERNEL:
                log = formula_in(statement, translator, "A log kernel")
            elif len(statements) == 1 and (statement.target.name not in self.names or len(self.names) > 1):
                return self._of_all(graph, distribution_in(statement, translator))
            elif statement.target.name not in self.names:
                raise ModelError(f"`{statement.target.name}` is not in the block.")
            else:
                free = with_free_indices(graph, statement.target, translator)
                translator = replace(translator, counters=free.counters, rows=free.rows)
                distribution, value = distribution_in(statement, translator), translator.term(statement.target)
                if len(statements) == 1 and value.shape:
                    return self._of_all(graph, distribution)
                if [*value.shape] != [*map(formula, distribution.event_shape)]:
                    raise ModelError(f"This {distribution.family} distribution has not the shape of its left side.")
                log = formula(distribution.guarded_log_density(value))
                self.laws.append(f"{text(value)} ~ {distribution}")
            self.read |= names_in(log)
            logs.append(sum_all(graph.lowering.given({}).scalar(log, translator.rows)))
        evaluate = compiled(graph, Vector.joined(logs))
        return lambda states, points: evaluate(self.moved(states, points)).sum(axis=1).reshape(points.shape[:2])

    def _of_all(self, graph: Graph, distribution: Distribution) -> Callable[[Floats, Floats], Floats]:
        self.laws.append(str(distribution))
        size, at = len(self.slots), distribution_at(graph, distribution, ONE_ROW)
        shape = [int(graph.lowering.whole_numbers(extent, ONE_ROW)[0]) for extent in distribution.event_shape]
        if np.prod(shape) != size:
            raise ModelError(
                f"The block holds {size} numbers, but this {distribution.family} distribution is for "
                f"{int(np.prod(shape))}. Give one for all of them, or a `~` statement for each node in turn."
            )
        self.read |= names_in(*(value for _, value, _ in distribution.parameters))
        return lambda states, points: log_density_of(at(states), points.reshape(*points.shape[:2], *shape))
