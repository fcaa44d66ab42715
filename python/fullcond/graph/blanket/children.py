"""The children of a node, in the form that its full conditional needs: which rows are whose, and where the node is."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fullcond.distributions import Distribution
from fullcond.expr.formula import Apply, at, call, elementwise, factors, formula, substitute, unfolded
from fullcond.expr.functions import at_most, current, equal, ifelse, length, total
from fullcond.expr.linear import replace_symbol
from fullcond.expr.nodes import ONE, ZERO, Array, Const, Expr, Index, Quantity, Ref, Symbol, Total, number
from fullcond.graph.blanket.gates import plain_gate
from fullcond.graph.blanket.influence import Influence
from fullcond.graph.blanket.inline import inline
from fullcond.graph.blanket.slopes import Slopes, slope_of_sum
from fullcond.graph.edges import Pairs
from fullcond.graph.integers import is_indicator
from fullcond.graph.relations import Factor, Variable
from fullcond.graph.rewriting import Visit, pruned, rewriter
from fullcond.graph.rows import ChildRows, Rows
from fullcond.indexing import Integers

_MOST_TERMS = 1_000_000  # a sum with more terms, over all pairs of a child and a node, is handled by its slope


class Dependants:
    """One factor that depends on the target relation, with the deterministic nodes between them inlined.

    `touches` pairs each of its rows with the target's nodes that the row depends on. `pairs` is the same without each
    node's own prior, which matters when the factor is the target itself, as in a random walk.
    """

    def __init__(self, influence: Influence, factor: Factor) -> None:
        self.factor = factor
        self.target, self.graph = influence.target, influence.graph
        # The child's counters are renamed, since a node and its children may share a loop or even a statement.
        renamed = self.renamed = {counter: Index(counter.head) for counter in factor.loops.keys() | factor.target.free}
        written = factor.distribution.map(lambda value: substitute(formula(value), renamed))
        value = substitute(factor.value, renamed)
        rows = Rows(factor.rows.size, {renamed[c]: column for c, column in factor.rows.columns.items() if c in renamed})
        inlined = inline(influence, [value, *(parameter for _, parameter, _ in written.parameters)], rows)
        self.loops = {renamed[counter]: substitute(values, renamed) for counter, values in factor.loops.items()}
        self.value, self.distribution = inlined.formulas[value], written.map(inlined.formulas.__getitem__)
        self.rows, self.gate = inlined.rows, inlined.gate
        self.touches: Pairs = influence.pairs(list(inlined.formulas.values()), inlined.rows)
        is_own_prior = (inlined.origin[self.touches[0]] == self.touches[1]) & (factor is self.target)
        self.pairs: Pairs = self.touches[0][~is_own_prior], self.touches[1][~is_own_prior]


class ChildFactor:
    """One factor's contribution to the full conditionals of some nodes, the `members` of the target relation.

    In `value` and `distribution` the node itself is the symbol `unknown`, and all else is as the model wrote it.
    """

    def __init__(self, offspring: Dependants, members: Integers, unknown: Symbol, slopes: Slopes) -> None:
        self.dependence = offspring.graph.dependence
        self.unknown, self._slopes = unknown, slopes
        self.factor, self.target = offspring.factor, offspring.target
        self._offspring, self._members = offspring, members
        chosen = np.isin(offspring.pairs[1], members)
        child, parent = offspring.pairs[0][chosen], offspring.pairs[1][chosen]
        rows = offspring.rows.take(child).with_columns(self.target.rows.take(parent).columns)
        self.link = ChildRows(rows, parent, self.target.rows.size, self.target.row, frozenset(offspring.rows.columns))
        self._replacements: dict[Expr, Expr] = {}
        self._solve_indices()
        tests = factors(self._reindexed(offspring.gate))
        self.gate = formula(call("mul", ONE, *(plain_gate(test, offspring.graph, rows) for test in tests)))

    def _solve_indices(self) -> None:
        """Find the equations, such as g[i] = j, that say which children are a node's, and solve those that can be."""
        offspring, link = self._offspring, self.link
        equations: dict[Expr, Expr] = {}  # from an index in the child to the node's own index, which it always equals
        formulas = [offspring.value, *(value for _, value, _ in offspring.distribution.parameters)]
        refs = (ref for ref, _ in self.dependence.references(formulas, link.rows) if ref.head is self.target.variable)
        for ref in refs:
            for index, own in zip(ref.parts, self.target.reference.parts, strict=False):
                if index.free and (index.free | own.free) <= link.rows.columns.keys():
                    agree = self.dependence.fixed(equal(index, own), link.rows)
                    if agree is not None and agree.all():
                        equations.setdefault(index, own)
        # An equation of the form counter + constant = own can be solved for the counter.
        solved = {c: own - (index - c) for index, own in equations.items() for c in index.free if not (index - c).free}
        left = {index: own for index, own in equations.items() if not index.free <= solved.keys()}
        for counter in offspring.gate.free.difference(offspring.renamed.values(), *(index.free for index in equations)):
            if (values := link.rows.columns[counter]).min() == values.max():  # the one branch that has the node
                solved[counter] = formula(values[0])
        self._replacements = dict([*left.items(), *solved.items()])
        link.summed = tuple(counter for counter in offspring.rows.columns if counter not in solved)
        conditions = [equal(substitute(index, solved), own) for index, own in left.items()]
        for counter, value in solved.items():
            if isinstance(span := offspring.loops.get(counter), Array) and span.free <= solved.keys():
                for limit in (at_most(span.first, value), at_most(value, span.last)):
                    holds = self.dependence.fixed(substitute(limit, solved), self.target.rows.take(self._members))
                    if holds is not None and not holds.all():
                        conditions.append(substitute(limit, solved))
        link.conditions = tuple(conditions)

    def as_written(self, expr: Quantity) -> Expr:
        """Convert a formula from the child's own loop counters to the link's, without inlining anything."""
        return self._reindexed(substitute(formula(expr), self._offspring.renamed))

    def _reindexed(self, expr: Expr) -> Expr:
        return substitute(expr, self._replacements)

    @cached_property
    def log_density(self) -> Expr:
        """The child's log density in the model's own nodes, summed over each node's children."""
        offspring = self._offspring
        return formula(
            self.total(self._reindexed(formula(offspring.distribution.guarded_log_density(offspring.value))))
        )

    @cached_property
    def value(self) -> Expr:
        return self._isolated(self._offspring.value)

    @cached_property
    def distribution(self) -> Distribution:
        return self._offspring.distribution.map(self._isolated)

    def _isolated(self, expr: Expr) -> Expr:
        """Put `unknown` in place of each reference to the node, under a test where only some rows refer to it."""
        variable, own = self.target.variable, self.target.reference.parts
        corner = at(self.target.target, *[1] * len(self.target.event)).parts

        def rule(node: Expr, rows: Rows, visit: Visit) -> Expr | None:
            if variable not in node.symbols and node.symbols.isdisjoint(self._slopes):
                return node
            if (rate := self._slope(node, rows)) is not None:
                whole = node if isinstance(node, Ref) else current(node)
                return formula(whole + rate * (Ref.of(self.unknown) - self.target.target))
            if not isinstance(node, Ref) or node.head is not variable:
                return None
            tests, position = [], []
            extents = iter(self.target.event)
            for index, slot, first in zip(node.parts, own, corner, strict=True):
                if slot is first:
                    tests.append(equal(index, first))
                else:
                    position.append(index - first + 1)
                    tests += [at_most(1, position[-1]), at_most(position[-1], next(extents))]
            is_target = self.dependence.fixed(formula(call("mul", ONE, *tests)), rows)
            if is_target is None or not is_target.any():
                return node
            needed = (test for test in tests if not np.all(self.dependence.fixed(test, rows)))
            return formula(ifelse(call("mul", ONE, *needed), Ref.of(self.unknown, *position), node))

        return self._reindexed(
            rewriter(self.dependence, rule, frozenset(self.target.rows.columns))(expr, self.link.rows)
        )

    def _slope(self, node: Expr, rows: Rows) -> Expr | None:
        """The slope in the target of a recursion or a very long sum, which cannot be inlined. Otherwise None."""
        if isinstance(node, Ref) and node.head in self._slopes:
            return Ref.of(self._slopes[node.head], *node.parts)
        if self._slopes or self.target.event or not isinstance(meaning := unfolded(node), Apply):
            return None
        is_long = meaning.head is total and rows.size * (number(length(meaning.parts[0])) or 0) > _MOST_TERMS
        return slope_of_sum(node, self.target) if is_long and self.target.rows.size > 1 else None

    def pruned(self, expr: Quantity) -> Expr:
        return pruned(self.dependence, formula(expr), self.link.rows)

    def resolved(self, expr: Quantity) -> Expr:
        """Without the branches that no child takes, and with 0 for each computed node that is always 0."""

        def rule(node: Expr, rows: Rows, _: Visit) -> Expr | None:
            if isinstance(node, Ref) and isinstance(node.head, Variable) and not node.head.from_data:
                values = self.dependence.fixed(node, rows)
                return ZERO if values is not None and not values.any() else node
            return None

        return rewriter(self.dependence, rule)(unfolded(formula(expr)), self.link.rows)

    def vanishes(self, expr: Quantity) -> bool:
        """Whether a formula is zero for every child, whatever the state."""
        values = self.dependence.fixed(formula(expr), self.link.rows)
        return values is not None and not values.any()

    @property
    def is_positive(self) -> bool:
        """Whether the node is never below 0."""
        return self._offspring.graph.is_positive(self.target)

    def is_indicator(self, expr: Expr) -> bool:
        """Whether a formula is 0 or 1 for every child, whatever the state."""
        return is_indicator(self._offspring.graph.lowering.scalar(expr, self.link.rows))

    def at_target(self, expr: Quantity) -> Expr:
        """Put the node's own name back in place of `unknown`."""
        return replace_symbol(formula(expr), self.unknown, lambda *position: at(self.target.target, *position))

    def total(self, expr: Quantity, operation: str = "sum") -> Quantity:
        """Sum a formula over each node's children, taking the factors that they all share outside the sum."""
        expr = formula(expr)
        if expr.shape:
            return elementwise(lambda entry: self.total(entry, operation), expr)
        if not self.link.summed and self._count is ONE:
            return expr
        if operation != "sum":
            return Total.of((operation, self.link), self.gate, expr)
        shared = [factor for factor in factors(expr) if self._is_shared(factor)]
        rest = formula(call("mul", ONE, *(factor for factor in factors(expr) if factor not in shared)))
        return call("mul", *shared, self._count if rest is ONE else Total.of(("sum", self.link), self.gate, rest))

    def _is_shared(self, factor: Expr) -> bool:
        """Whether a factor can go outside the sum. One that may be infinite cannot, if the sum may be empty."""
        always_there = self.gate is ONE and self._has_children
        is_plain = isinstance(factor, Ref) and self.unknown not in factor.symbols and self._has_children
        return factor.free.isdisjoint(self.link.counters) and (isinstance(factor, Const) or always_there or is_plain)

    @cached_property
    def _counts(self) -> Integers:
        return np.bincount(self.link.parent, minlength=self.target.rows.size)[self._members]

    @cached_property
    def _has_children(self) -> bool:
        return bool(self._counts.all())

    @cached_property
    def _count(self) -> Expr:
        """The number of children of each node, as a loop's length such as `N` where that is right."""
        loops, counts = self._offspring.loops, self._counts
        if self.gate is ONE and not self.link.conditions:
            lengths = (loops[counter].shape[0] for counter in self.link.summed if counter in loops)
            named = self._reindexed(formula(call("mul", ONE, *lengths)))
            is_own = named.free.isdisjoint(self.link.counters)
            values = self.dependence.fixed(named, self.target.rows.take(self._members)) if is_own else None
            if values is not None and (values == counts).all():
                return named
            if (counts == counts[0]).all():
                return formula(counts[0])
        return Total.of(("sum", self.link), self.gate, ONE)
