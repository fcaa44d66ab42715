"""The forms that an answer about a block can take, each made to give its log density."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution
from fullcond.errors import FullcondError, ModelError
from fullcond.expr.formula import formula
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.graph.graph import Graph
from fullcond.graph.rows import ONE_ROW
from fullcond.indexing import Floats, Integers
from fullcond.teach.checking.difference import LogDensity
from fullcond.teach.checking.scipy_distributions import log_density_by_scipy
from fullcond.teach.checking.statements import Stated, Workings
from fullcond.teach.evaluating import compiled, distribution_at, log_density_of, values_of
from fullcond.teach.reading.building import KERNEL
from fullcond.teach.selection import Selection, about, names_behind, with_free_indices
from fullcond.teach.states import called, require_arguments
from fullcond.teach.trials.states import TrialStates

Given = Callable[..., Any] | Sequence[syntax.Statement]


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
        self.log_density: LogDensity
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

    def _written(self, graph: Graph, block: Sequence[syntax.Statement]) -> LogDensity:
        statements, logs = Workings(graph, block).stated(), list[Vector]()
        for stated in statements:
            target, translator = stated.statement.target, stated.translator
            if stated.statement.distribution.function == KERNEL:
                log = stated.formula("A log kernel")
            elif len(statements) == 1 and (target.name not in self.names or len(self.names) > 1):
                return self._of_all(graph, stated.distribution())
            elif target.name not in self.names:
                raise ModelError(f"`{target.name}` is not in the block.")
            else:
                translator = with_free_indices(graph, target, translator)
                distribution, value = Stated(stated.statement, translator).distribution(), translator.term(target)
                if len(statements) == 1 and value.shape:
                    return self._of_all(graph, distribution)
                if [*value.shape] != [*map(formula, distribution.event_shape)]:
                    raise ModelError(f"This {distribution.family} distribution has not the shape of its left side.")
                log = formula(distribution.guarded_log_density(value))
                self.laws.append(f"{text(value)} ~ {distribution}")
            self.read |= names_behind(log)
            logs.append(sum_all(graph.lowering.given({}).scalar(log, translator.rows)))
        evaluate = compiled(graph, Vector.joined(logs))
        return lambda states, points: evaluate(self.moved(states, points)).sum(axis=1).reshape(points.shape[:2])

    def _of_all(self, graph: Graph, distribution: Distribution) -> LogDensity:
        self.laws.append(str(distribution))
        size, at = len(self.slots), distribution_at(graph, distribution, ONE_ROW)
        shape = [int(graph.lowering.whole_numbers(extent, ONE_ROW)[0]) for extent in distribution.event_shape]
        if np.prod(shape) != size:
            raise ModelError(
                f"The block holds {size} numbers, but this {distribution.family} distribution is for "
                f"{int(np.prod(shape))}. Give one for all of them, or a `~` statement for each node in turn."
            )
        self.read |= names_behind(*values_of(distribution))
        return lambda states, points: log_density_of(at(states), points.reshape(*points.shape[:2], *shape))
