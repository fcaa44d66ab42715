"""Match a question and its answer to the nodes of a model, giving an `Answer` for each group of nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, cast

import numpy as np

from fullcond.conditionals.derive import derive
from fullcond.errors import FullcondError, Place
from fullcond.expr.formula import Expr
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.frontends.syntax import terms_in
from fullcond.graph.build.translate import Translator
from fullcond.graph.relations import Definition
from fullcond.indexing import Floats, Integers
from fullcond.teach.checking.answers import Answer, AskedArray, FunctionAnswer, written
from fullcond.teach.checking.reference_density import ReferenceDensity, Scale
from fullcond.teach.checking.statements import Stated, Workings
from fullcond.teach.reading.building import TRUNCATED, name, rewritten, value_of
from fullcond.teach.reading.claims import Reading
from fullcond.teach.selection import Selection, conditionals_of, parts_of, with_free_indices
from fullcond.teach.trials.other_numbers import right_sides
from fullcond.teach.trials.states import TrialStates

_CONVENTIONS = (  # the named arguments that one place may stand for, with their meanings
    {"rate": "rate", "scale": "scale"},
    {"var": "variance", "tau": "precision", "sd": "standard deviation"},
    {"cov": "covariance", "prec": "precision"},
    {"S": "scale", "R": "inverse scale"},
)


@dataclass(frozen=True, eq=False)
class Question:
    """A node and its answer: a statement from `block` inside `loops`, or a function with the class that reads it."""

    node: syntax.Term
    answer: syntax.Stochastic | tuple[type[FunctionAnswer], Callable[..., Any]]
    block: Sequence[syntax.Statement] = ()
    loops: tuple[syntax.Loop, ...] = ()
    place: Place | None = None  # of an answer that is not in BUGS, and was rewritten
    notes: Sequence[str] = ()  # conventions that were taken for granted in reading it
    is_normalised: bool = False  # it says that a kernel equals the probabilities

    @staticmethod
    def of(reading: Reading) -> Question:
        written = reading.node, reading.statement, reading.block, reading.loops, reading.place
        return Question(*written, reading.notes, reading.is_normalised)

    def with_other_conventions(self) -> Iterator[tuple[str, str, Question]]:
        """For an answer that is not in BUGS: what its last argument was read as, what else books mean by it, and the
        question with that meaning.
        """
        if not self.place or not isinstance(statement := self.answer, syntax.Stochastic):
            return
        outer = statement.distribution
        law = outer.arguments[0] if outer.function == TRUNCATED else outer
        if not isinstance(law, syntax.Call) or not law.names:
            return
        for meanings in _CONVENTIONS:
            label = (law.names[-1] or "").lstrip("?")
            for other in (each for each in meanings if label in meanings and each != label):
                changed = replace(law, names=(*law.names[:-1], other))
                changed = changed if law is outer else replace(outer, arguments=(changed, *outer.arguments[1:]))
                yield meanings[label], meanings[other], replace(self, answer=replace(statement, distribution=changed))

    @property
    def typed_numbers(self) -> set[float]:
        """The sizes of the numbers that a written answer holds."""
        written = [self.answer, *self.block] if isinstance(self.answer, syntax.Stochastic) else []
        return {abs(term.value) for term in terms_in(*right_sides(written)) if isinstance(term, syntax.Number)}

    def with_names(self, names: Mapping[float, str]) -> Question:
        """The question, with these names in place of the numbers that were typed for them."""

        def named(term: syntax.Term) -> syntax.Term | None:
            value = value_of(term)
            return name(names[value]) if value is not None and value in names else None

        def in_statement(statement: Any) -> Any:
            if isinstance(statement, syntax.Loop):
                return replace(statement, body=tuple(map(in_statement, statement.body)))
            side = "distribution" if isinstance(statement, syntax.Stochastic) else "value"
            return replace(statement, **{side: rewritten(getattr(statement, side), named)})

        return replace(self, answer=in_statement(self.answer), block=list(map(in_statement, self.block)))

    @property
    def names_one_row(self) -> bool:
        indices = (slot for term in terms_in(self.node) if isinstance(term, syntax.Name) for slot in term.indices or ())
        return any(isinstance(slot, syntax.Number) for slot in indices)

    @cached_property
    def answers(self) -> Callable[[TrialStates], list[Answer]]:
        """For a version of the model, the answer for each group of the nodes that share a conditional."""
        return cache(self._answers)

    def _answers(self, trial: TrialStates) -> list[Answer]:
        graph, translator = trial.graph, Workings(trial.graph, self.block).inside(self.loops)
        parts = parts_of(graph, self.node, translator) if isinstance(self.node, syntax.Name) else []
        unknown: list[tuple[Selection, Expr | None]] = [(part, None) for part in parts if part.relation in graph.inputs]
        if not unknown:
            unknown = list(self._transformed(trial, parts, translator))
        found = []
        for part, scale in unknown:
            for _, members in conditionals_of(trial.derivations, part.factor, part.members):
                share = replace(part, members=members, rows=part.rows.take(np.searchsorted(part.members, members)))
                reference = _reference_density(trial, share, scale)
                if isinstance(self.answer, syntax.Stochastic):
                    found.append(written(reference, Stated(self.answer, translator).about(share)))
                else:
                    asked = _asked(trial, reference, [part for part, _ in unknown], parts if scale is None else [])
                    found.append(self.answer[0](reference, self.answer[1], asked))
        return found

    def _transformed(
        self, trial: TrialStates, parts: list[Selection], translator: Translator
    ) -> Iterator[tuple[Selection, Expr]]:
        """For a function of one unknown, such as 1 / tau, yield that unknown's nodes and the function."""
        graph, model = trial.graph, replace(translator, variable=Workings(trial.graph, ()).variable)
        if isinstance(self.node, syntax.Name):
            options = [(p.relation.target, p.rows, p.counters) for p in parts if isinstance(p.relation, Definition)]
            if not options:
                raise FullcondError(f"`{self.node.name}` is data, so it has no full conditional.")
        else:
            model = with_free_indices(graph, self.node, model)
            options = [(model.of_rank(self.node, 0, "The node"), model.rows, dict(model.counters))]
        for expr, rows, counters in options:
            links = {f: trial.derivations.blanket(f).influence.pairs([expr], rows) for f in graph.inputs}
            factor, (row, member) = max(links.items(), key=lambda link: len(link[1][0]))
            count = sum(len(link[0]) for link in links.values())
            is_one_to_one = count == rows.size == len(set(member)) == len(set(row))
            if not is_one_to_one or factor.event or factor.distribution.support.whole:
                why = f"`{text(expr)}` is not a function of one continuous unknown"
                raise FullcondError(f"{why}, so it has no full conditional of its own.")
            order = np.argsort(member)
            paired = factor.rows.take(member[order]).with_columns(rows.take(row[order]).columns)
            yield Selection(factor, member[order], paired, counters), expr


def _reference_density(trial: TrialStates, part: Selection, scale: Expr | None) -> ReferenceDensity:
    """Find or build the reference density of some nodes, on the answer's scale, which must be one-to-one."""
    key = (part.relation, part.members.tobytes(), scale and text(scale))
    if key not in trial.references:
        whole = (c for c in trial.derivations.conditionals(part.factor) if np.array_equal(c.members, part.members))
        conditional = next(whole, None) or derive(trial.derivations.blanket(part.factor), part.members)
        change = Scale(text(scale), trial.graph.lowering.scalar(scale, part.rows)) if scale else None
        reference = trial.references[key] = ReferenceDensity(trial, conditional, change)
        if change:
            possible = np.isfinite(reference.factors[:-1].sum(axis=0))
            signs = np.sign(reference.on_scale(reference.states, reference.points)[1]) * possible
            by_node = signs.reshape(-1, reference.count)
            if ((by_node > 0).any(axis=0) == (by_node < 0).any(axis=0)).any():
                del trial.references[key]
                raise FullcondError(f"`{change.name}` is not a one-to-one function of `{reference.node_name(0)}`.")
    return cast(ReferenceDensity, trial.references[key])


def _asked(
    trial: TrialStates, reference: ReferenceDensity, unknown: list[Selection], parts: list[Selection]
) -> AskedArray:
    """The array that a function gets: the whole variable if all of it was named, and otherwise a list of nodes."""
    variable, event = reference.factor.variable, reference.factor.event
    every = np.concatenate([part.relation.elements[part.members].ravel() for part in parts or unknown])
    own: Integers = reference.factor.elements[reference.members].reshape(reference.count, -1)[:, 0]
    if event:
        nodes = np.concatenate([p.relation.elements[p.members] for p in unknown if p.relation.event == event])
        nodes = nodes[np.argsort(nodes.reshape(len(nodes), -1)[:, 0])]
    else:
        nodes = np.unique(every)
    listed = (len(nodes),) if len(nodes) > 1 else ()
    shape = variable.shape if not event and len(nodes) == variable.size else listed

    def others(state: Floats) -> Floats:
        if len(nodes) == reference.count:
            return np.zeros(nodes.shape)
        return trial.layout.lowering(state).elements(variable, nodes.ravel()).offset.reshape(nodes.shape)

    return AskedArray(shape, event, np.searchsorted(nodes.reshape(len(nodes), -1)[:, 0], own), nodes, others)
