"""Averaging a formula over some unknown nodes, such as the effects of new groups, with no random numbers.

Normal effects usually enter through one linear predictor, which is then normal too. So however many there are, one
dimension of Gauss-Hermite quadrature does for them all. Any other node is replaced by its mean if the formula is linear
in it. If not, it gets a dimension of its own: a sum over its values, or quadrature over its quantiles.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from fullcond.dataflow.elementwise import mul
from fullcond.dataflow.jacobian import NonlinearError, at_zero, jacobian
from fullcond.dataflow.sums import segment_sum, summed_at
from fullcond.dataflow.symbols import Table
from fullcond.dataflow.vector import Input, Node, Vector
from fullcond.distributions import Distribution, Normal
from fullcond.distributions.means import mean, upper_quantile
from fullcond.distributions.vectors import Dirichlet, MultivariateNormal, MultivariateNormalCovariance
from fullcond.errors import FullcondError, Place
from fullcond.expr import formula as f
from fullcond.expr.formula import Array, Expr, Quantity, Ref, Symbol
from fullcond.expr.functions import cholesky, exp, ifelse, inverse, less, matmul, maximum, minimum, over, sqrt
from fullcond.expr.linear import NotLinearError, replace_symbol, slope
from fullcond.graph.blanket.inline import written_out
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Variable
from fullcond.indexing import Integers
from fullcond.results.labels import references
from fullcond.results.new_data import Scenario
from fullcond.results.predictive.forecast import Forecast, at_centre, within_bounds
from fullcond.results.predictive.prior import descendants
from fullcond.results.predictive.quadrature import MOST_POINTS, POINT

_MOST_VALUES = 200  # of a discrete node that is summed over, or of an array that is written out
_FURTHEST = 8  # standard deviations, beyond which a normal probability rounds to 1


class Averaging:
    """A scenario in which the nodes of some names are to be averaged over, and those of others are at their centre."""

    def __init__(self, old: Graph, scenario: Scenario, averaged: Collection[str], centred: Collection[str]) -> None:
        self.graph, self.names = scenario.graph, averaged
        factors = [factor for factor in self.graph.inputs if factor.variable.name in averaged]
        ends = np.cumsum([factor.elements.size for factor in factors], dtype=np.int64).tolist()
        self._ends = dict(zip(factors, ends, strict=True))
        self.normal = Input("standard normals", max(ends, default=0))
        self.stand_ins: set[Node] = set()  # for the nodes that are not normal
        self.variables = {relation.variable for relation in descendants(self.graph, factors)}
        replaced = dict.fromkeys(centred, at_centre) | dict.fromkeys(averaged, self._standardised)
        self.forecast = Forecast.on(old, scenario, (), replaced)
        self.sizes: list[int] = []  # of the dimensions, as `Integrand` has them

    def _standardised(self, lowering: Lowering, factor: Factor) -> Vector:
        """Normal nodes as their means plus multiples of standard normals; and a stand-in for any others."""
        d, size, end = within_bounds(self.graph, factor).distribution, factor.elements.size, self._ends[factor]
        z = Table("z", factor.elements.shape, self.normal.at(np.arange(end - size, end)))
        if isinstance(d, Normal):
            return lowering.scalar(d.mean + z.at(factor.row) / sqrt(d.precision), factor.rows)
        if isinstance(d, MultivariateNormal | MultivariateNormalCovariance):
            root = cholesky(inverse(d.precision) if isinstance(d, MultivariateNormal) else d.covariance)
            standard = over(factor.event[0], lambda k: z.at(factor.row, k))
            return lowering.flat(d.mean + matmul(root, standard), factor.rows).vector
        self.stand_ins.add(stand_in := Input(f"averaged {factor.node_name(0)}", size))
        return stand_in.output

    def integrand(self, expr: Quantity, factor: Factor) -> Vector:
        """A function of `POINT` whose integral is the formula's average in each row."""
        rewritten = _Integrand(self, factor).of(f.formula(expr))
        vector = self.forecast.lowering.flat(rewritten, factor.rows).vector
        if vector.inputs & {self.normal, *self.stand_ins}:
            raise self.refusal("they enter through a series")
        return self.forecast.checked(vector)

    def coordinate(self, size: int) -> Expr:
        """Add a dimension to the integral, and give its coordinate. `size` is as in `Integrand.sizes`."""
        self.sizes.append(size)
        if len(self.sizes) > POINT.size or np.prod(np.maximum(self.sizes, 1.0)) > MOST_POINTS:
            raise self.refusal("one row has too many of them")
        return Table("point", (POINT.size,), POINT.output).at(len(self.sizes))

    def refusal(self, reason: str) -> FullcondError:
        names = ", ".join(f"`{name}`" for name in sorted(self.names))
        return FullcondError(
            f"The nodes of {names} cannot be averaged over, since {reason}. Use `fit.predict(new=...)`."
        )


class _Integrand:
    """Rewrites one statement's formula in terms of the coordinates of a point."""

    def __init__(self, averaging: Averaging, factor: Factor) -> None:
        self.averaging, self.factor, self.rows = averaging, factor, factor.rows
        self.lowering = averaging.forecast.lowering
        # The nodes that are not normal, parents first.
        self.nodes: dict[tuple[Ref, Place], tuple[Symbol, Distribution]] = {}
        # For each linear predictor: its coefficients of the standard normals, and its row of the Cholesky factor.
        self.predictors: list[tuple[Integers, Vector, list[Quantity]]] = []
        self.coordinates: list[Expr] = []

    def of(self, expr: Expr) -> Expr:
        expr = self._visit(expr)
        for symbol, distribution in reversed(self.nodes.values()):
            value, weight = self._value_and_weight(expr, symbol, distribution)
            expr = f.formula(weight * replace_symbol(expr, symbol, lambda value=value: value))
        return expr

    def _visit(self, expr: Quantity) -> Expr:
        return f.transform(f.formula(expr), self._rule)

    def _rule(self, expr: Expr) -> Expr | None:
        if expr.symbols.isdisjoint(self.averaging.variables):
            return expr
        if (plain := f.unfolded(expr)) is not expr:
            return self._visit(plain)
        if f.is_call(expr, "add"):
            linear = [term for term in expr.parts if self._is_linear(term)]
            rest = (self._visit(term) for term in expr.parts if term not in linear)
            return f.formula(sum(rest, self._predictor(sum(linear))))
        if self._is_linear(expr):
            return self._predictor(expr)
        if isinstance(expr, Array):
            return self._unrolled(expr)
        return self._reference(expr) if isinstance(expr, Ref) and expr.head in self.averaging.variables else None

    def _is_linear(self, expr: Expr) -> bool:
        """Whether a formula is a scalar that is linear in the normal nodes, and reads no other averaged node."""
        if expr.shape or not expr.free <= self.rows.columns.keys():
            return False
        vector = self.lowering.scalar(expr, self.rows)
        try:
            jacobian(vector, self.averaging.normal)
        except NonlinearError:
            return False
        return vector.inputs.isdisjoint(self.averaging.stand_ins)

    def _by_row(self, vector: Vector) -> Expr:
        return Table("by row", (self.rows.size,), vector).at(self.factor.row)

    def _predictor(self, expr: Quantity) -> Expr:
        """A linear predictor as its mean plus multiples of the coordinates, which give it its covariances."""
        vector, normal = self.lowering.scalar(expr, self.rows), self.averaging.normal
        if normal not in vector.inputs:
            return f.formula(expr)
        entries, centre = jacobian(vector, normal), self._by_row(at_zero(vector, [normal]))
        cells, slopes = summed_at(entries.rows * normal.size + entries.columns, entries.values)

        def covariance(other_cells: Integers, other_slopes: Vector) -> Expr:
            both, own, other = np.intersect1d(cells, other_cells, assume_unique=True, return_indices=True)
            products = mul(slopes.take(own), other_slopes.take(other))
            return self._by_row(segment_sum(products, both // normal.size, self.rows.size))

        def dot(a: list[Quantity], b: list[Quantity]) -> Quantity:
            return sum(x * y for x, y in zip(a, b, strict=False))

        root: list[Quantity] = []
        for other_cells, other_slopes, other_root in self.predictors:
            for sign in (1, -1):
                if np.array_equal(cells, other_cells) and slopes.scaled(sign).key == other_slopes.key:
                    return f.formula(centre + sign * dot(other_root, self.coordinates))
            left = covariance(other_cells, other_slopes) - dot(root, other_root)
            root.append(ifelse(less(0, other_root[-1]), left / other_root[-1], 0))
        root.append(sqrt(maximum(covariance(cells, slopes) - dot(root, root), 0)))
        self.predictors.append((cells, slopes, root))
        self.coordinates.append(self.averaging.coordinate(0))
        return f.formula(centre + dot(root, self.coordinates))

    def _unrolled(self, array: Array) -> Expr | None:
        """An array element by element, if its elements read different nodes."""
        if not any(array.head in ref.free and ref.head in self.averaging.variables for ref in references([array.body])):
            return None
        first, last = (self.lowering.whole_numbers(end, self.rows) for end in (array.first, array.last))
        counts = range(first.min(), last.max() + 1)
        if len(counts) > _MOST_VALUES:
            raise self.averaging.refusal("one row has too many of them")
        elements = [self._visit(f.substitute(array.body, {array.head: k})) for k in counts]
        return f.array(array.head, array.first, array.last, f.choose(array.head, elements, counts[0]))

    def _reference(self, ref: Ref) -> Expr | None:
        """A definition written out, or a symbol for a node that is averaged over."""
        variable, dependence = ref.head, self.averaging.graph.dependence
        assert isinstance(variable, Variable)
        for axis, index in enumerate(ref.parts):
            if not index.symbols.isdisjoint(self.averaging.variables):  # a label picks the element
                each = (
                    Ref.of(variable, *ref.parts[:axis], f.formula(k + 1), *ref.parts[axis + 1 :])
                    for k in range(variable.shape[axis])
                )
                return f.choose(self._visit(index), list(map(self._visit, each)))
        owners = [owner for owner, _ in variable.owners(dependence.elements(ref, self.rows)[1])]
        options = []
        for owner in owners:
            if isinstance(owner, Definition) and not dependence.recursion_of(owner):
                options.append(self._visit(written_out(owner, ref)))
            elif isinstance(owner, Factor) and variable.name in self.averaging.names:
                options.append(self._symbol(owner, ref))
            else:
                options.append(ref)
        if len(options) <= 1:
            return options[0] if options else ref
        case = np.zeros(len(variable.relations) + 1)
        case[[variable.relations.index(owner) for owner in owners]] = np.arange(1, len(owners) + 1)
        return f.choose(Table("case", variable.shape, Vector(case[variable.owner])).at(*ref.parts), options)

    def _symbol(self, owner: Factor, ref: Ref) -> Expr:
        key = (ref, owner.place)
        if key not in self.nodes:
            prior = within_bounds(self.averaging.graph, owner).distribution
            prior = prior.map(lambda x: self._visit(written_out(owner.defined_as(f.formula(x)), ref)))
            if isinstance(prior, Dirichlet) and any(f.unnested(x)[1].head is ref.head for x in self.factor.formulas):
                return f.formula(f.at(mean(prior), ref.parts[-1]))  # they are the categories' probabilities themselves
            if prior.value_rank:
                raise self.averaging.refusal(f"`{owner.variable.name}` is a vector that is not normal")
            self.nodes[key] = Symbol(owner.variable.name), prior
        return Ref.of(self.nodes[key][0])

    def _value_and_weight(self, expr: Expr, symbol: Symbol, prior: Distribution) -> tuple[Quantity, Quantity]:
        try:
            slope(expr, symbol)
            return mean(prior), 1
        except NotLinearError:
            support = prior.untruncated.support
        if support.whole:
            lower, upper = (self.lowering.scalar(end, self.rows).range for end in (support.lower, support.upper))
            if upper[1] - lower[0] < _MOST_VALUES:
                value = lower[0] + self.averaging.coordinate(int(upper[1] - lower[0]) + 1)
                return value, exp(prior.guarded_log_density(value))
        z = maximum(minimum(self.averaging.coordinate(0), _FURTHEST), -_FURTHEST)
        return upper_quantile(prior, f.call("phi", z)), 1
