"""A written answer as BUGS statements, and what they mean in a version of the model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fullcond.distributions import Distribution
from fullcond.errors import FullcondError, ModelError, did_you_mean
from fullcond.expr.formula import Expr
from fullcond.frontends import syntax
from fullcond.graph.build.declare import Declarations, statements_in
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Variable
from fullcond.teach.reading.building import KERNEL, NOWHERE, law_with_bounds, name
from fullcond.teach.reading.claims import answer_in, as_bugs, readings_in, require_short, statements_of
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.reading.translator import AnswerTranslator
from fullcond.teach.selection import Selection, about, parsed_node
from fullcond.teach.trials.models import TrialModels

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


def is_rewritten(block: Sequence[syntax.Statement]) -> bool:
    """Whether an answer was in another notation than BUGS, so that its verdict should say how it was read."""
    statements = (each.statement for each in statements_in(block))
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


@dataclass(frozen=True)
class Stated:
    """A `~` statement of an answer, with a translator for its terms."""

    statement: syntax.Stochastic
    translator: AnswerTranslator

    def about(self, part: Selection) -> Stated:
        """The same statement, as one about each of these nodes."""
        return replace(self, translator=replace(self.translator, counters=part.counters, rows=part.rows))

    def distribution(self) -> Distribution:
        return self.translator.law(law_with_bounds(self.statement))

    def formula(self, role: str) -> Expr:
        """The one number that it gives, such as a ratio. The `role` names that in errors."""
        call = self.statement.distribution
        if call.function != KERNEL or len(call.arguments) != 1:
            raise ModelError(f"{role} is a formula, not a distribution.")
        return self.translator.of_rank(call.arguments[0], 0, role)


def without_conditionals(block: Sequence[syntax.Statement]) -> Iterator[syntax.Statement]:
    for statement in block:
        if isinstance(statement, syntax.Loop):
            yield replace(statement, body=tuple(without_conditionals(statement.body)))
        elif isinstance(statement, syntax.Assignment):
            yield statement


class Workings(Declarations):
    """An answer's own definitions, such as `S <- sum(...)`, on top of the model's names."""

    def __init__(self, graph: Graph, block: Sequence[syntax.Statement]) -> None:
        self.graph, self._block, block = graph, block, list(without_conditionals(block))
        own = {each.statement.target.name for each in statements_in(block)}
        arrays = {name: values for name, values in graph.data.arrays.items() if name not in own}
        super().__init__(block, (), replace(graph.data, arrays=arrays), registry=graph.registry)

    def variable(self, use: syntax.Name) -> Variable:
        if use.name not in self.written and use.name in self.graph.variables:
            return self.graph.variables[use.name]
        if use.name not in self.written and use.name not in self.data.arrays:
            hint = did_you_mean(use.name, [*self.graph.variables, *self.data.arrays, *self.written])
            raise ModelError(f"`{use.name}` is in neither the model nor the data.{hint}", use.place)
        return super().variable(use)

    def inside(self, loops: tuple[syntax.Loop, ...]) -> AnswerTranslator:
        return AnswerTranslator(**vars(self.translator(self._scope(loops))))

    def stated(self) -> list[Stated]:
        """Each `~` statement of the answer."""
        found = ((each.statement, each.loops) for each in statements_in(self._block))
        return [Stated(each, self.inside(loops)) for each, loops in found if isinstance(each, syntax.Stochastic)]
