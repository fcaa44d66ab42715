"""The forms that an answer can take, each made to give its log density at any states and points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fullcond.distributions import Distribution
from fullcond.errors import FullcondError, pointing_at
from fullcond.expr.formula import Apply, Expr, is_call
from fullcond.expr.nodes import COMPARISONS
from fullcond.expr.simplify import terms
from fullcond.graph.index_names import sources
from fullcond.graph.rows import Rows
from fullcond.indexing import Floats, Integers
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.checking.scipy_distributions import bounds_of, from_scipy, log_density_by_scipy, remarks_on
from fullcond.teach.checking.statements import Stated
from fullcond.teach.evaluating import Formulas, distribution_at, formulas_of, log_density_of, values_of, with_values
from fullcond.teach.reading.building import KERNEL, TESTS, law_with_bounds
from fullcond.teach.selection import names_behind
from fullcond.teach.states import called


@dataclass(frozen=True)
class AnswerAtStates:
    """An answer evaluated at some states. A log kernel has no `distribution` and no `bounds`, but one that is written
    out may have indicators, such as I(x > 0), whose log is `log_indicator`.
    """

    log_density: Callable[[Floats], Floats]  # of the node's own values, as (point, cell)
    distribution: Distribution | None = None
    bounds: tuple[Any, Any] | None = None
    remarks: Sequence[str] = ()
    log_indicator: Callable[[Floats], Floats] | None = None


class Answer:
    """A student's answer about the nodes of one reference density. `read` holds the names that it uses."""

    in_python = False  # numpy and scipy take an sd and a scale, where BUGS takes a precision and a rate
    in_words: Callable[[], str] = str  # how a written answer was read

    def __init__(self, reference: ReferenceDensity) -> None:
        self.reference, self.read = reference, set[str]()

    @property
    def used(self) -> set[str]:
        """Those names, and all that they are computed from."""
        variables = self.reference.graph.variables
        return self.read | {found.name for found in sources(variables[n] for n in self.read if n in variables)}

    def at(self, states: Floats) -> AnswerAtStates:
        raise NotImplementedError

    def _of_distribution(
        self, distribution: Distribution, states: Floats, remarks: Sequence[str] = ()
    ) -> AnswerAtStates:
        reference, event = self.reference, self.reference.factor.event
        base = getattr(distribution, "base", distribution)
        arrays = [value for _, value, domain in base.parameters if domain.rank and base.value_rank]
        if base.value_rank != len(event) or any(n not in event for value in arrays for n in value.shape[1:]):
            kind = "one number"
            if event:
                kind = f"a vector of {event[0]}" if len(event) == 1 else f"a matrix of {event[0]} rows"
            node, family = reference.node_name(0), distribution.family
            raise FullcondError(f"`{node}` is {kind}, but this {family} distribution is not for that.")
        is_plain = not any(domain.rank for _, _, domain in distribution.parameters)
        bounds = (distribution.support.lower, distribution.support.upper) if is_plain and not event else None

        def log_density(points: Floats) -> Floats:
            seen = reference.on_scale(states, points)[0]
            logs = log_density_of(distribution.untruncated, seen)  # a far tail's normaliser would hide lost digits
            return logs if bounds is None else np.where((bounds[0] <= seen) & (seen <= bounds[1]), logs, -np.inf)

        return AnswerAtStates(log_density, distribution, bounds, remarks)


class WrittenDistribution(Answer):
    """A distribution in BUGS text, such as "dgamma(a + y, b + 1)"."""

    def __init__(self, reference: ReferenceDensity, distribution: Distribution, rows: Rows) -> None:
        super().__init__(reference)
        self._distribution = distribution_at(reference.graph, distribution, rows)

    def at(self, states: Floats) -> AnswerAtStates:
        return self._of_distribution(self._distribution(states), states)


def _is_test(expr: Expr) -> bool:
    return is_call(expr, *COMPARISONS) or (isinstance(expr, Apply) and expr.head.name in TESTS)


class WrittenKernel(Answer):
    """A log kernel in BUGS text."""

    def __init__(self, reference: ReferenceDensity, kernel: Expr, rows: Rows) -> None:
        super().__init__(reference)
        self._kernel = Formulas(reference.graph, [kernel], rows)
        indicators = [term for term in terms(kernel) if is_call(term, "log") and _is_test(term.parts[0])]
        self._indicators = Formulas(reference.graph, [sum(indicators)], rows) if indicators else None

    def at(self, states: Floats) -> AnswerAtStates:
        def of(logs: Formulas, points: Floats) -> Floats:
            return np.asarray(self.reference.along(logs, states, points)[0])

        indicators = partial(of, self._indicators) if self._indicators else None
        return AnswerAtStates(partial(of, self._kernel), log_indicator=indicators)


def written(reference: ReferenceDensity, stated: Stated) -> Answer:
    """The answer that a statement gives."""
    law, translator, node = stated.statement.distribution, stated.translator, reference.factor
    with pointing_at(law.place):
        if law.function == KERNEL and len(law.arguments) == 1:
            formulas = [translator.for_node(law.arguments[0], 0, "A kernel", node)]
            answer: Answer = WrittenKernel(reference, formulas[0], translator.rows)
        else:
            law = law_with_bounds(stated.statement)
            distribution = translator.law(law, node)
            formulas = formulas_of(distribution)
            answer = WrittenDistribution(reference, distribution, translator.rows)
    answer.read = names_behind(*formulas)
    answer.in_words = partial(translator.in_words, law)
    return answer


@dataclass(frozen=True)
class AskedArray:
    """The array that a function is asked about, and where one reference density's nodes stand in it."""

    shape: tuple[int, ...]  # without the shape of one node
    event: tuple[int, ...]
    positions: Integers
    elements: Integers  # of the variable, with a row for each node asked about
    others: Callable[[Floats], Floats] = field(repr=False)  # its values at a state, with a row for each node

    def rows(self, value: Any, what: str, tail: tuple[int, ...] = ()) -> Floats:
        """Take these nodes' rows from an array that has one for each node asked about, or one for all."""
        try:
            values, count = np.asarray(value, float), int(np.prod(self.shape))
            is_each = values.size == count * np.prod(tail)
            values = values.reshape(count, *tail) if is_each else np.broadcast_to(values, (*self.shape, *tail))
            return values.reshape(count, *tail)[self.positions]
        except (TypeError, ValueError):
            found = f"has shape {value.shape}" if isinstance(value, np.ndarray) else f"is a {type(value).__name__}"
            raise FullcondError(f"{what} must be numbers of shape {(*self.shape, *tail)}, but it {found}.") from None

    def holding(self, state: Floats, values: Floats) -> Any:
        whole = self.others(state).copy()
        whole[self.positions] = values
        return whole.reshape((*self.shape, *self.event))[()]


class FunctionAnswer(Answer):
    """An answer that is a Python function of the `arguments`."""

    in_python = True
    arguments: tuple[str, ...]

    def __init__(self, reference: ReferenceDensity, function: Callable[..., Any], asked: AskedArray) -> None:
        super().__init__(reference)
        self.function, self.asked = function, asked

    def _pointwise(self, states: Floats, each: Callable[[int, Any], Any]) -> Callable[[Floats], Floats]:
        """Make a log density from `each(state's number, the whole array asked about)`."""

        def log_density(points: Floats) -> Floats:
            seen = self.reference.on_scale(states, points)[0].reshape(len(points), len(states), -1, *self.asked.event)
            with np.errstate(all="ignore"):
                found = [[each(s, self.asked.holding(states[s], x)) for s, x in enumerate(point)] for point in seen]
            return np.array(found).reshape(len(points), -1)

        return log_density


class ReturnedDistribution(FunctionAnswer):
    """A function that returns a scipy distribution."""

    arguments = ("state",)

    def at(self, states: Floats) -> AnswerAtStates:
        mappings = [self.reference.trial.mapping(state) for state in states]
        with np.errstate(all="ignore"):
            results = [called("The answer", self.function, mapping, mapping) for mapping in mappings]
        self.read.update(*(mapping.read for mapping in mappings))
        remarks = remarks_on(results[0])
        is_joint = self.asked.shape and not self.asked.event and hasattr(results[0], "cov")  # of a whole plate
        if not is_joint and (distribution := _stacked([self._distribution(each) for each in results])) is not None:
            return self._of_distribution(distribution, states, remarks)

        def each(state: int, x: Any) -> Floats:
            return self.asked.rows(log_density_by_scipy(results[state], x), "The answer's log density")

        ends = zip(*(bounds_of(result) for result in results), strict=True)
        lower, upper = (np.concatenate([self.asked.rows(end, "The answer's support") for end in side]) for side in ends)
        return AnswerAtStates(self._pointwise(states, each), None, (lower, upper), remarks)

    def _distribution(self, result: Any) -> Distribution | None:
        if isinstance(result, list | tuple) and len(result) == np.prod(self.asked.shape):
            each = (from_scipy(result[position]) for position in self.asked.positions)
            return _stacked([one and one.map(lambda value: np.asarray(value, float)[None]) for one in each])
        if (distribution := from_scipy(result)) is None:
            return None
        ranks = iter([domain.rank for _, _, domain in distribution.parameters])

        def rows(value: Any) -> Floats:
            tail = np.shape(value)[np.ndim(value) - next(ranks) :]
            return self.asked.rows(np.asarray(value), "Each parameter of the answer", tail)

        return distribution.map(rows)


def _stacked(distributions: Sequence[Distribution | None]) -> Distribution | None:
    """Join distributions of one family into one that has all their rows; None if they are not of one family."""
    known = [each for each in distributions if each is not None]
    if len(known) < len(distributions) or len({each.family for each in known}) > 1:
        return None
    return with_values(known[0], map(np.concatenate, zip(*map(values_of, known), strict=True)))


class ReturnedKernel(FunctionAnswer):
    """A function that returns the log kernel at x."""

    arguments = ("x", "state")

    def at(self, states: Floats) -> AnswerAtStates:
        mappings = [self.reference.trial.mapping(state) for state in states]

        def each(state: int, x: Any) -> Floats:
            result = called("The log kernel", self.function, mappings[state], x, mappings[state])
            self.read.update(mappings[state].read)
            if np.size(result) not in (1, np.prod(self.asked.shape)):
                raise FullcondError(
                    f"The log kernel must give one number, or one for each of {int(np.prod(self.asked.shape))} nodes, "
                    f"but it gave {np.size(result)}. To check one node, name it, as in '{self.reference.node_name(0)}'."
                )
            return self.asked.rows(result, "The log kernel")

        return AnswerAtStates(self._pointwise(states, each))
