"""Normal nodes stacked in one vector theta, and their conditional in matrices, as a book on regression has it.

Each normal factor has a residual y - X theta and a precision W. With the priors' own precision P and mean m0,

    Q = P + sum X' W X        m = inverse(Q) (P m0 + sum X' W y)

The numbers of X, W and y are those of conditionals/gaussian_block.py, which the default plan draws from.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.conditionals.patterns import DeclinedError
from fullcond.dataflow.jacobian import Entries, NonlinearError, at_zero
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Flat, Normal
from fullcond.expr.formula import ONE, ZERO, Apply, Expr, Index, Quantity, Ref, Symbol, at, formula, substitute
from fullcond.expr.functions import inverse, matmul, matrix, over, transpose
from fullcond.expr.linear import NotLinearError, offset, replace_symbol, slope
from fullcond.expr.pretty import Template
from fullcond.expr.printing import LONGEST_LIST
from fullcond.graph.relations import Definition, Factor, Role, Variable
from fullcond.indexing import spread
from fullcond.plan.derivations import Derivations
from fullcond.teach.explain.ranges import opened
from fullcond.teach.integrating.algebra import at_one
from fullcond.teach.integrating.names import Names, listing_of, names_of, one_or_listed, reads
from fullcond.teach.wording import node_words

_EACH = Template("<0> for each <1>", latex=r"<0> \text{ for each } <1>")
_ROWS = Template("the matrix with rows <0>", latex=r"\text{the matrix with rows } <0>")
_SLOPES = Template("d(<0>) / d<1>", latex=r"\partial\left(<0>\right) / \partial <1>")
_AT = Template("<0> with the block at <1>", latex=r"<0> \text{ with the block at } <1>")


def gaussian_block(derivations: Derivations, members: Sequence[Factor]) -> GaussianBlock:
    """The nodes as one block. Raises `DeclinedError` unless they are jointly normal."""
    graph, views = derivations.graph, []
    for factor in dict.fromkeys(factor for member in members for factor in derivations.touched_by(member)):
        if (view := NormalView.of(factor)) is not None and not hasattr(view, "normal"):
            raise DeclinedError(f"{node_words(factor)} is a sparse normal, whose matrix is not written out")
        if view is None and not (factor in members and isinstance(factor.distribution, Flat)):
            raise DeclinedError(f"{node_words(factor)} is {factor.distribution.family}, not normal")
        views += [view] if view else []
    inputs = {graph.inputs[member] for member in members}
    try:
        block = GaussianBlock(graph, members, views, math.inf)
        for view in views:
            quadratic = view.quadratic(graph.lowering)
            if inputs & (block.design(quadratic.residual).values.inputs | quadratic.weights.values.inputs):
                raise NonlinearError
    except NonlinearError:
        raise DeclinedError("together they do not enter the means linearly, or one is in a precision") from None
    block.views = views  # with all their rows
    return block


class StackedBlock:
    """A block's conditional: `mean`, and `precision`, which is taken with any `scale` at 1."""

    def __init__(self, block: GaussianBlock, names: Names, scale: Factor | None) -> None:
        self.block, self.graph, self._scale = block, block.graph, scale
        self.members, self.size = block.members, block.size
        self.nodes = names_of(self.members)
        variables = {member.variable for member in self.members}
        self._array = partial(names.array, apart=variables)
        self._lowering = self.graph.lowering.given({scale: Vector.constant(1.0, 1)} if scale else {})
        self._means: dict[Variable, Expr] = {}
        priors = [v for v in block.views if v.factor in self.members and variables.isdisjoint(reads(v.normal.mean))]
        shares = [self._of_priors(priors)] if priors else []
        shares += [self._of_children(view) for view in block.views if view not in priors]
        precision = formula(sum(share[0] for share in shares))
        self.precision = self._array("QL", (self.size, self.size), self._dense_precision, precision)
        shift = [share[1] for share in shares if share[1] is not ZERO]
        mean = matmul(inverse(self.precision), sum(shift)) if shift else over(formula(self.size), lambda _: ZERO)
        name = f"{self.members[0].variable.name}.n" if len(variables) == 1 else "m.n"
        self.mean = self._array([name], (self.size,), lambda: block.given(self._lowering).mean, mean)

    def _dense_precision(self) -> Vector:
        block, lower = self.block, self.block.given(self._lowering).precision
        rows, columns = np.argsort(block.pivot)[[block.rows, spread(np.diff(block.starts))[0]]]
        mirrored = np.flatnonzero(rows != columns)
        upper = (columns * self.size + rows)[mirrored], lower.take(mirrored)
        return Vector.placed(self.size**2, [(rows * self.size + columns, lower), upper])

    def _plain(self, expr: Quantity) -> Expr:
        expr = opened(self.graph, expr)
        return at_one(expr, self._scale) if self._scale else expr

    @staticmethod
    def _each(factor: Factor, expr: Quantity) -> Expr:
        if factor.rows.size == 1:
            return substitute(formula(expr), factor.rows.values_at(0))
        counters = list(factor.loops)
        return _EACH.of(expr, one_or_listed(counters))

    def _response(self, view: NormalView) -> Vector:
        return -at_zero(view.quadratic(self._lowering).residual, {self.graph.inputs[member] for member in self.members})

    def _of_priors(self, priors: list[NormalView]) -> tuple[Quantity, Quantity]:
        """P and P m0, of the priors that hold no other node of the block. Any other node has zeros there."""
        views = {view.factor: view for view in priors}
        means = [self._plain(views[m].normal.mean) if m in views else ZERO for m in self.members]
        precisions = [self._plain(views[m].normal.precision) if m in views else ZERO for m in self.members]
        if len(self.members) == 1 and self.members[0].event and self.members[0].rows.size == 1:
            return precisions[0], matmul(precisions[0], means[0])
        starts = [int(self.block.first[self.members.index(factor)]) for factor in views]

        def square() -> Vector:
            weights = zip(starts, (view.quadratic(self._lowering).weights for view in priors), strict=True)
            cells = [((start + w.rows) * self.size + start + w.columns, w.values) for start, w in weights]
            return Vector.placed(self.size**2, cells)

        def centre() -> Vector:
            each = ((start, -self._response(view)) for start, view in zip(starts, priors, strict=True))
            return Vector.placed(self.size, [(start + np.arange(len(values)), values) for start, values in each])

        diagonal = listing_of(list(map(self._each, self.members, precisions)), "diag")
        precision = self._array(["P", "P.0"], (self.size, self.size), square, diagonal)
        if all(mean is ZERO for mean in means):
            return precision, ZERO
        listed = listing_of(list(map(self._each, self.members, means)))
        return precision, matmul(precision, self._array(["m.0", "c"], (self.size,), centre, listed))

    def _of_children(self, view: NormalView) -> tuple[Quantity, Quantity]:
        """X' W X and X' W y, of one factor."""
        factor, count = view.factor, view.factor.elements.size
        sign = -1 if factor in self.members else 1  # so that a node's own slope in its prior is 1
        residual = opened(self.graph, sign * (view.normal.mean - factor.value))
        residual = at(residual, Index("i")) if factor.event else residual
        quadratic = cache(lambda: view.quadratic(self._lowering))

        def dense(entries: Entries, columns: int) -> Vector:
            return Vector.placed(count * columns, [(entries.rows * columns + entries.columns, entries.values)])

        rows, rest = self._linear_form(residual)
        is_known = rest.free <= factor.rows.columns.keys() and not isinstance(rest, Apply)
        for simple in (factor.value, ZERO) if is_known and not factor.event else ():  # though it be x' 0, say
            gap = self.graph.dependence.fixed(formula(rest - simple), factor.rows)
            rest = simple if gap is not None and not gap.any() else rest
        design = self._in_data(view, sign, residual) or self._array(
            "DEF" if factor in self.members else "XZA",
            (count, self.size),
            lambda: dense(self.block.design(quadratic().residual), self.size).scaled(sign),
            rows,
        )
        precision, weighted = self._plain(view.normal.precision), transpose(design)
        if not isinstance(view.normal, Normal) or precision.free:
            diagonal = listing_of([self._each(factor, precision)], "diag")
            weights = self._array("WV", (count, count), lambda: dense(quadratic().weights, count), diagonal)
            precision, weighted = ONE, matmul(weighted, weights)
        if rest is ZERO:
            return precision * matmul(weighted, design), ZERO
        if rest is factor.value and factor.variable.shape == (count,) and factor.variable.is_complete:
            response = over(formula(count), lambda k: Ref.of(factor.variable, k))
        else:
            each = listing_of([self._each(factor, rest)])
            response = self._array("rst", (count,), lambda: self._response(view).scaled(sign), each)
        return precision * matmul(weighted, design), precision * matmul(weighted, response)

    def _in_data(self, view: NormalView, sign: int, residual: Expr) -> Expr | None:
        """The matrix of the data that is the design, if there is one."""
        shape = (view.factor.elements.size, self.size)
        for variable in (s for s in residual.symbols if isinstance(s, Variable) and s.is_complete and s.shape == shape):
            entries, design = self.block.design(view.quadratic(self._lowering).residual), np.zeros(shape)
            design[entries.rows, entries.columns] = sign * entries.values.offset
            if not entries.values.blocks and np.array_equal(design.ravel(), variable.values):
                return formula(matrix(formula(shape[0]), formula(shape[1]), partial(Ref.of, variable)))
        return None

    def _linear_form(self, residual: Expr) -> tuple[Expr, Expr]:
        """A row of X, and y, for the residual X theta - y."""
        variables = list(dict.fromkeys(member.variable for member in self.members))
        is_whole = all(map(self._is_zero_elsewhere, variables))
        is_open = all(variable in residual.symbols or variable not in reads(residual) for variable in variables)
        try:
            row = [entry for member in self.members for entry in self._slopes(residual, member)]
        except NotLinearError:
            is_open = False
        if not (is_whole and is_open):
            return _ROWS.of(_SLOPES.of(residual, self.nodes)), _AT.of(-residual, 0)
        for variable in variables:
            residual = offset(residual, variable)
        return _ROWS.of(listing_of(row)), formula(-residual)

    def _is_zero_elsewhere(self, variable: Variable) -> bool:
        """Whether the elements that are not in the block are 0, as a baseline's effect is, or are read by no child."""
        for relation, _ in variable.owners(np.arange(variable.size)):
            if isinstance(relation, Definition) and relation.formula is not ZERO:
                return False
            if isinstance(relation, Factor) and relation not in self.members and relation.role is not Role.PREDICTIVE:
                return False
        return not np.nan_to_num(variable.values).any()

    @staticmethod
    def _slopes(residual: Expr, member: Factor) -> list[Expr]:
        """The slopes in a member's elements: each one if there are few, and otherwise a typical one."""
        variable = member.variable
        typical = [Index("jk"[axis % 2]) for axis in range(len(variable.shape))]
        general = slope(residual, variable, *typical)
        if member.elements.size > LONGEST_LIST:
            return [_EACH.of(general, one_or_listed(typical))]
        positions = np.transpose(np.unravel_index(member.elements.ravel(), variable.shape or (1,))) + 1
        return [slope(residual, variable, *map(formula, position[: len(typical)])) for position in positions]

    def row(self, mean: Expr) -> list[Expr]:
        """The slope of a formula in each element of the block."""
        return [
            slope(mean, member.variable, *(formula(k + 1) for k in np.unravel_index(element, member.variable.shape)))
            for member in self.members
            for element in member.elements.ravel()
        ]

    def at_mean(self, expr: Quantity) -> Expr:
        """The formula with the block at its mean."""
        expr = formula(expr)
        for variable in dict.fromkeys(member.variable for member in self.members):
            expr = replace_symbol(expr, variable, partial(self._mean_of, variable))
        return formula(expr)

    def _mean_of(self, variable: Variable, *index: Expr) -> Quantity:
        own = [k for k, member in enumerate(self.members) if member.variable is variable]
        elements = np.concatenate([self.members[k].elements.ravel() for k in own])
        places = np.concatenate([np.arange(*self.block.first[k : k + 2]) for k in own])
        if len(index) <= 1 and len(elements) == variable.size and len(set(places - elements)) == 1:
            return at(self.mean, sum(index, formula(0 if index else 1)) + int(places[0] - elements[0]))
        if variable not in self._means:  # it has other elements too, or several indices

            def compute() -> Vector:
                at_mean = self._lowering.given(self.block.split(self.block.given(self._lowering).mean))
                return at_mean.elements(variable, np.arange(variable.size))

            shown = _AT.of(Ref.of(Symbol(variable.name)), self.mean)
            self._means[variable] = self._array([f"{variable.name}.hat"], variable.shape, compute, shown)
        return at(self._means[variable], *index)
