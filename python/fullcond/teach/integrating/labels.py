"""The conditional of a mixture's label, with the weights or the components' parameters integrated out.

Everything but label i and its children is the same whichever value it takes. So its weight is the predictive density
of the label, times that of its children, given all the other labels and their children.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fullcond.conditionals.patterns import DeclinedError
from fullcond.distributions import Categorical, Distribution
from fullcond.expr.formula import ONE, Expr, Index, Quantity, at, formula
from fullcond.expr.functions import total
from fullcond.expr.linear import replace_symbol
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.relations import Factor
from fullcond.plan.derivations import Derivations
from fullcond.teach.evaluating import values_of
from fullcond.teach.explain.notation import density
from fullcond.teach.explain.ranges import opened
from fullcond.teach.integrating.algebra import references
from fullcond.teach.integrating.elimination import Elimination
from fullcond.teach.integrating.names import Names
from fullcond.teach.integrating.predictive import predictive
from fullcond.teach.integrating.products import over_counters


@dataclass(frozen=True)
class Prediction:
    """The predictive distribution of the label itself, or of one of its children."""

    distribution: Distribution
    value: Expr
    child: ChildFactor | None = None

    @property
    def shown(self) -> Expr:
        if isinstance(self.distribution, Categorical):
            weights = self.distribution.p
            each = formula(at(weights, self.value) / total(weights))
        else:
            each = density(self.distribution, self.value)
        return over_counters("prod", self.child.link.summed, each) if self.child and self.child.link.summed else each


class Label:
    """The `predictions` whose product is the weight of the value `k`. Raises `DeclinedError` if they do not split so.

    The named sums have the numbers for the label in this `row`.
    """

    def __init__(self, derivations: Derivations, factor: Factor, out: Sequence[Factor], row: int = 0) -> None:
        graph, unknown = derivations.graph, derivations.blanket(factor).unknown
        children, self.k = derivations.conditionals(factor)[0].children, Index("k")

        def at_k(expr: Quantity) -> Expr:
            return replace_symbol(opened(graph, expr), unknown, lambda: self.k)

        own: dict[Factor, dict[Index, Expr]] = {factor: {counter: counter for counter in factor.loops}}
        given = [Prediction(factor.distribution.map(at_k), self.k)]
        for child in children:
            values = {counter: child.as_written(counter) for counter in child.factor.loops}
            if child.factor in own or child.gate is not ONE or child.link.conditions:
                raise DeclinedError("a child depends on several labels")
            own[child.factor] = {c: value for c, value in values.items() if value not in child.link.summed}
            given.append(Prediction(child.distribution.map(at_k), at_k(child.value), child))
        if not all(own.values()):
            raise DeclinedError("it is not one of a plate of labels")
        left_out = {counter: int(factor.rows.columns[counter][row]) for counter in factor.loops}
        self.elimination = Elimination(derivations, Names(graph, left_out), own).integrate(out)
        for stage in self.elimination.stages:
            users = [each for each in given if stage.is_in(*values_of(each.distribution))]
            if len(users) > 1 or not all(_has_own_nodes(each, stage.members[0]) for each in users):
                raise DeclinedError("several of a label's children share a node")
        self.predictions = []
        for each in given:
            if (distribution := predictive(each.distribution, self.elimination.stages)) is None:
                raise DeclinedError("a predictive distribution has no name")
            self.predictions.append(Prediction(distribution, each.value, each.child))


def _has_own_nodes(prediction: Prediction, parent: Factor) -> bool:
    """Whether each of a label's children has its own node of the parent, so that they are independent."""
    summed = prediction.child.link.summed if prediction.child else ()
    found = [ref for value in values_of(prediction.distribution) for ref in references(value, parent.variable)]
    return all(counter in ref.parts for counter in summed for ref in found)
