"""The meaning of what an answer may use and a model may not. It depends on shapes, so it waits for translation."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fullcond.dataflow.symbols import named
from fullcond.distributions import Distribution, Observable, Shifted, Truncated
from fullcond.errors import ModelError, pointing_at
from fullcond.expr import functions as f
from fullcond.expr.formula import (
    ONE,
    Apply,
    Array,
    Expr,
    Function,
    Index,
    Quantity,
    Ref,
    array,
    at,
    elementwise,
    formula,
    number,
)
from fullcond.expr.formula import is_call as is_primitive
from fullcond.expr.printing import text
from fullcond.expr.traversal import subformulas
from fullcond.frontends import syntax
from fullcond.graph.build.builtins import FUNCTIONS
from fullcond.graph.build.subscripts import squeezed
from fullcond.graph.build.translate import Translator, family_of, parameterisation_of
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Factor, Variable
from fullcond.teach.evaluating import values_of, with_values
from fullcond.teach.explain.algebra import is_range
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, is_call
from fullcond.teach.reading.r import selections

_DEEPEST = 3
_RECYCLING = "R repeats a vector down the columns (`sweep` goes along the rows), so it and the matrix's rows"
_AS_VECTORS = {"tau": "prec", "var": "cov", "variance": "cov", "?sd": "cov"}


def _summed(terms: Array) -> Quantity:
    """The sum along the first axis."""
    if not terms.body.shape:
        return f.total(terms)
    return f.over(terms.body.shape[0], lambda k: _summed(array(terms.head, terms.first, terms.last, at(terms.body, k))))


def _column_sums(matrix: Expr) -> Quantity:
    return _summed(f.over(_matrix(matrix).shape[0], lambda k: at(matrix, k)))


def _matrix(value: Expr) -> Expr:
    if len(value.shape) != 2:
        raise ModelError(f"A matrix is needed here, but `{text(value)}` is not one.")
    return value


def _diagonal(value: Expr) -> Quantity:
    """R's `diag`: of a matrix its diagonal, of a vector that matrix, and of a size the identity."""
    if len(value.shape) == 2:
        return f.over(value.shape[0], lambda k: at(value, k, k))
    size = value.shape[0] if value.shape else value
    return f.matrix(size, size, lambda k, m: f.equal(k, m) * (at(value, k) if value.shape else 1))


def logarithm(x: Expr) -> Quantity:
    """log(x), factor by factor."""
    if x.shape:
        return elementwise(logarithm, x)
    if is_primitive(x, "mul"):
        return sum(map(logarithm, x.parts))
    if is_primitive(x, "div"):
        return logarithm(x.parts[0]) - logarithm(x.parts[1])
    if is_primitive(x, "exp"):
        return x.parts[0]
    if is_primitive(x, "sqrt"):
        return logarithm(x.parts[0]) / 2
    if is_primitive(x, "ifelse"):
        return f.ifelse(x.parts[0], *map(logarithm, x.parts[1:]))
    if is_primitive(x, "pow"):
        base, power = x.parts
        if (number(power) or 1) % 2 == 0 and is_primitive(base, "add"):
            return power * f.log(abs(base))
        return power * logarithm(base) if is_primitive(base, "mul", "div", "exp", "pow") else f.xlogy(power, base)
    return f.total(logarithm(x.parts[0])) if isinstance(x, Apply) and x.head is f.product else f.log(x)


def _is_observed(element: Expr) -> Quantity:
    if element.shape:
        return elementwise(_is_observed, element)
    if not isinstance(element, Ref) or not isinstance(data := element.head, Variable):
        raise ModelError("Only an element of the data can be observed or missing.")
    return at(named(f"observed({data.name})", 1.0 - np.isnan(data.values).reshape(data.shape)), *element.parts)


def _variance(values: Expr) -> Quantity:
    if len(values.shape) != 1:
        raise ModelError("`var` takes a vector.")
    return FUNCTIONS["sd"].build(values) ** 2


_OF_ONE: dict[str, Callable[[Expr], Quantity]] = {
    b.LOG: logarithm,
    b.OBSERVED: _is_observed,
    b.AS_COLUMNS: lambda x: f.transpose(x) if len(x.shape) == 2 else x,
    "bars": lambda x: f.exp(f.logdet(x)) if len(x.shape) == 2 else abs(x),
    "colSums": _column_sums,
    "diag": _diagonal,
    "drop": squeezed,
    "solve": lambda x: f.inverse(x) if len(x.shape) == 2 and x.shape[0] is x.shape[1] else 1 / _number(x),
    "var": _variance,
}


def _number(value: Expr) -> Expr:
    if (value := squeezed(value)).shape:
        raise ModelError(f"`{text(value)}` is not a square matrix, so it has no inverse.")
    return value


@dataclass
class AnswerTranslator(Translator):
    """Translates the terms of an answer."""

    depth: int = 0  # of selections and densities, whose arguments are translated several times
    identity_size: Expr | None = None  # inside a sum of `I` and a matrix
    recycles: bool = False  # inside R's arithmetic

    def _deeper(self) -> AnswerTranslator:
        if self.depth == _DEEPEST:
            raise ModelError(f"Selections or densities are nested past the limit of {_DEEPEST} levels.")
        return replace(self, depth=self.depth + 1)

    def _conforming(self, arguments: list[Expr], role: str) -> list[Expr]:
        """In R a vector beside a matrix is repeated, so that it gives each row one number."""
        matrix = next((value for value in arguments if len(squeezed(value).shape) == 2), None)
        if not self.recycles or matrix is None:
            return super()._conforming(arguments, role)

        def repeated(vector: Expr) -> Expr:
            self._require_extents(vector.shape[0], matrix.shape[0], [vector, matrix], _RECYCLING)
            return formula(f.matrix(matrix.shape[0], matrix.shape[1], lambda row, _: at(vector, row)))

        return super()._conforming([repeated(value) if len(value.shape) == 1 else value for value in arguments], role)

    def _call(self, call: syntax.Call) -> Expr:
        function, arguments = call.function, call.arguments
        if function in selections.REDUCTIONS and len(arguments) == 1 and selections.found_in(arguments[0]):
            return self._deeper()._reduced(function, arguments[0])
        if selections.are_multiplied(call):
            return self._call(
                replace(call, arguments=tuple(selections.each_rewritten(side, selections.zeroed) for side in arguments))
            )
        if function in _OF_ONE and len(arguments) == 1:
            return formula(_OF_ONE[function](self.term(arguments[0])))
        match function:
            case b.BESIDE | b.TIMES:
                return self._multiplied(function, *arguments)
            case "%*%" if is_call(arguments[1], "t"):  # for two vectors, R makes this their outer product
                return self._multiplied(function, *arguments)
            case b.POWER:
                return self._raised(*map(self.term, arguments))
            case b.SUM | b.PRODUCT | b.ARRAY:
                return self._over(function, *arguments)
            case b.ELEMENT:
                return self._element(self.term(arguments[0]), [self.index(index) for index in arguments[1:]])
            case b.EXTENT:
                whole, axis = replace(self, codes_allowed=True).term(arguments[0]), int(b.value_of(arguments[1]) or 0)
                return (*whole.shape, ONE, ONE)[axis]
            case b.ONE_EACH:
                probabilities, values = map(self.term, arguments)
                self.require_equal([squeezed(probabilities), squeezed(values)], "The probabilities and their values")
                return probabilities
            case b.LOG_DENSITY:
                return self._deeper()._log_density(self.term(arguments[0]), arguments[1])
            case "+" if (size := self._size_beside_identity(arguments)) is not None:
                return Translator._call(replace(self, identity_size=size), call)
            case b.IDENTITY:
                return formula(_diagonal(self.term(arguments[0]) if self.identity_size is None else self.identity_size))
            case b.RECYCLED:
                return replace(self, recycles=True).term(arguments[0])
            case b.IN_GROUP:
                raise ModelError(
                    f"`{text(self.term(arguments[0]))}` has one index. It may have two in a sum over all of a group, "
                    "as in sum_{i = 1}^{n_j} y_{ij}."
                )
            case b.SELECTION if selections.omits_one(call):
                return self._deeper().term(selections.shortened(call))
            case b.SELECTION:
                raise ModelError("A selection such as `y[g == j]` can stand only in sum, mean, var, length or `%*%`.")
            case b.DRAW:
                raise ModelError("A distribution stands inside this formula in a way that gives no known family.")
        return super()._call(call)

    def _size_beside_identity(self, terms: tuple[syntax.Term, ...]) -> Expr | None:
        """If some terms of a sum have an `I`, the size of a matrix among the others."""
        others = [term for term in terms if not any(is_call(part, b.IDENTITY) for part in syntax.terms_in(term))]
        shapes = (self.term(term).shape for term in others if len(others) < len(terms))
        return next((shape[0] for shape in shapes if len(shape) == 2 and shape[0] is not ONE), None)

    def _multiplied(self, function: str, left: syntax.Term, right: syntax.Term) -> Expr:
        a, c = (_tidy(self.term(side)) for side in (left, right))
        ranks = len(a.shape), len(c.shape)
        is_row = function == b.BESIDE and isinstance(left, syntax.Name) and len(left.indices or ()) == 2
        if 0 in ranks or (ranks == (1, 1) and not is_row):
            return elementwise(lambda x, y: x * y, *self._conforming([a, c], "a product"))
        if ranks == (1, 2) and c.shape[0] is ONE:
            return formula(f.outer(a, at(c, 1)))
        if ranks[0] == 2 and a.shape[0] is ONE and ranks[1] == 1:
            a = a.parts[0] if isinstance(a, Apply) and a.head.name == "t" else at(a, 1)
            a = squeezed(a) if len(a.shape) == 2 else a
        return _tidy(formula(f.matmul(*self._fitted("%*%", FUNCTIONS["%*%"], [a, c]))))

    def _raised(self, base: Expr, power: Expr) -> Expr:
        base = _tidy(base)
        if len(base.shape) == 2 and number(power) == -1:
            return formula(_OF_ONE["solve"](base))
        if base.shape and isinstance(power, Ref) and power.head.name == "T":
            return formula(f.transpose(base))
        if len(base.shape) == 2 and number(power) != 2:
            raise ModelError(
                f"`{text(base)}` is a matrix, which may be inverted or transposed, but has no other power."
            )
        return elementwise(lambda x, y: x**y, *self._conforming([base, power], "a power"))

    def _over(self, function: str, counter: syntax.Term, values: syntax.Term, body: syntax.Term) -> Expr:
        assert isinstance(counter, syntax.Name)
        span, index = self.of_rank(values, 1, "A range"), Index(counter.name.partition("#")[0])
        first, last = (span.first, span.last) if isinstance(span, Array) else (ONE, span.shape[0])
        rows = self.lowering.inside(array(index, first, last, index), self.rows)[0]
        if not is_range(span):
            raise ModelError(f"`{index.head}` must run over a range, such as 1:n.")
        inner = replace(self, counters={**self.counters, counter.name: index}, rows=rows)
        terms = array(index, first, last, _tidy(inner.term(body)))
        return terms if function == b.ARRAY else formula(_summed(terms) if function == b.SUM else f.product(terms))

    def _element(self, whole: Expr, indices: list[Expr]) -> Expr:
        whole = whole if len(whole.shape) == len(indices) else squeezed(whole)
        if len(indices) > len(whole.shape):
            raise ModelError(
                f"`{text(whole)}` is {self.size(whole)}, so it takes no such index. To multiply, write `*`."
            )
        return elementwise(partial(at, whole), *self._conforming(indices, "an index"))

    def _reduced(self, function: str, argument: syntax.Term) -> Expr:
        """A sum, mean or the like of selections, which must all be made by one test."""
        tests = [selection.arguments[1] for selection in selections.found_in(argument)]
        with suppress(ModelError):
            others = self.term(selections.each_rewritten(argument, lambda _: b.term_of(1)))
            tests += [b.term_of(1)] if others.shape else []
        if len({text(self.term(test)) for test in tests}) > 1:
            if all(map(selections.omits_one, selections.found_in(argument))):  # as in y[-1] - y[-n]
                return self.term(call(function, selections.each_rewritten(argument, selections.shortened)))
            raise ModelError(f"The vectors in this `{function}` are not all selected by the same test.")
        return self.term(selections.reduced(function, argument, tests[0]))

    def _log_density(self, value: Expr, law: syntax.Term) -> Expr:
        def of(x: Expr, distribution: Distribution) -> Quantity:
            return f.ifelse(distribution.support.contains(x), distribution.guarded_log_density(x), -math.inf)

        assert isinstance(law, syntax.Call)
        if not is_call(law, b.TRUNCATED, b.SHIFTED):
            family = family_of(law := self.settled(law), self.registry)
            if issubclass(family, Observable):
                return formula(0)
            way, terms = parameterisation_of(law, self.registry)
            if not any(way.ranks) and not family.value_rank:
                arguments = self._conforming([value, *(_tidy(self.term(term)) for term in terms)], "a density")
                title = f"log.{law.function}" + (f"{{{', '.join(way.names)}}}" if law.names else "")
                return elementwise(Function(title, lambda x, *given: of(x, way.build(*given))), *arguments)
        distribution = self.law(law)
        if len(value.shape) != (rank := getattr(distribution, "base", distribution).value_rank):
            if rank or len(value.shape) > 1:
                raise ModelError(f"`{text(value)}` is {self.size(value)}, and its distribution is not for that.")
            return elementwise(lambda x: of(x, distribution), value)
        for mine, its in zip(value.shape, distribution.event_shape if rank else (), strict=True):
            self._require_extents(mine, formula(its), [value], "A value and its distribution")

        title = f"log.{distribution.untruncated.family.replace(' ', '.')}"
        function = Function(title, lambda x, *given: of(x, with_values(distribution, given)))
        return formula(function(value, *values_of(distribution)))

    def settled(self, law: syntax.Call) -> syntax.Call:
        """Make the choices that shapes settle: which argument of a Wishart or a binomial is which, and whether a
        normal is multivariate. The names of such arguments start with a question mark.
        """
        if not law.names:
            return law
        last, names = _tidy(self.term(law.arguments[-1])), tuple(word and word.lstrip("?") for word in law.names)
        if law.function == "dnorm" and any(len(_tidy(self.term(term)).shape) == 2 for term in law.arguments[1:]):
            as_vectors = tuple(_AS_VECTORS.get(word or "", word) for word in law.names)
            return self._with_mean_repeated(replace(law, function="dmnorm", names=as_vectors))
        if law.names[0] == "?df" and not last.shape:
            names = names[::-1]
        if law.names[0] == "?size" and not last.shape:
            first = self.term(law.arguments[0])
            is_size = [_is_count(x) for x in (first, last)]
            names = names[::-1] if is_size == [False, True] or (first.shape and law.function == "dmulti") else names
        return replace(law, names=names)

    def _with_mean_repeated(self, law: syntax.Call) -> syntax.Call:
        """N(0, V) has a vector of zeros for its mean."""
        mean, spread = law.arguments[0], law.arguments[-1]
        if b.value_of(mean) is None:
            return law
        return replace(law, arguments=(call("rep", mean, call(b.EXTENT, spread, 0)), *law.arguments[1:]))

    def law(self, law: syntax.Term, node: Factor | None = None) -> Distribution:
        """The distribution that an answer names, for the `node` if one is given."""
        assert isinstance(law, syntax.Call)
        if law.function == b.SHIFTED:
            base = self.law(law.arguments[0], node)
            if not base.support.whole:
                raise ModelError("Only a count or a normal can be shifted. Name the shifted node on the left instead.")
            return Shifted(base, self.for_node(law.arguments[1], base.value_rank, "A shift", node))
        if law.function == b.TRUNCATED:
            base = self.law(law.arguments[0], node)
            if base.value_rank or not base.defines("log_tail"):
                raise ModelError(f"`{getattr(law.arguments[0], 'function', '')}` cannot be truncated.")
            return Truncated(base, *(self.for_node(bound, 0, "A bound", node) for bound in law.arguments[1:]))
        family = family_of(law := self.settled(law), self.registry)
        if family.value_rank or family.fixed or issubclass(family, Observable):
            return self.distribution(law)
        way, terms = parameterisation_of(law, self.registry)
        words = way.names if law.names else family.signature()
        given = zip(terms, way.ranks, (f"The {word} of `{law.function}`" for word in words), strict=True)
        with pointing_at(law.place):
            return way.build(*(self.for_node(term, rank, role, node) for term, rank, role in given))

    def for_node(self, term: syntax.Term, rank: int, role: str, node: Factor | None) -> Expr:
        """Where one number is wanted, an array as large as the node's variable gives each node its own element."""
        expr = self.term(term)
        if node and not rank and not node.event and expr.shape:
            for whole in (expr, squeezed(expr)):
                if tuple(map(number, whole.shape)) == node.variable.shape:
                    return formula(at(whole, *node.reference.parts))
        return expr if len(expr.shape) == rank else self.of_rank(term, rank, role)

    def in_words(self, law: syntax.Term) -> str:
        """A distribution or a log kernel as it was read, with the student's own parameters."""
        assert isinstance(law, syntax.Call)
        if law.function == b.SHIFTED:
            return f"{text(self.term(law.arguments[1]))} + {self.in_words(law.arguments[0])}"
        if law.function == b.TRUNCATED:
            bounds = ", ".join(text(self.term(bound)) for bound in law.arguments[1:])
            return f"{self.in_words(law.arguments[0])} T({bounds})"
        law = self.settled(law)
        shown = [text(_tidy(self.term(term))) for term in law.arguments]
        labels = law.names or [None] * len(shown)
        labelled = (f"{word} = {each}" if word else each for word, each in zip(labels, shown, strict=True))
        return f"{law.function}({', '.join(labelled)})"


def _is_count(value: Expr) -> bool:
    """Whether it is made of whole numbers alone, by sums and products."""
    variables = sources(value.symbols)
    factors = (relation for variable in variables for relation in variable.relations if isinstance(relation, Factor))
    parts = subformulas([value])
    return (
        not any(is_primitive(part, "div", "exp", "ilogit") or (number(part) or 0) % 1 for part in parts)
        and not any((np.nan_to_num(variable.values) % 1).any() for variable in variables)
        and all(factor.distribution.support.whole for factor in factors)
    )


def _tidy(value: Expr) -> Expr:
    """A 1 x 1 matrix as a number."""
    return squeezed(value) if all(extent is ONE for extent in value.shape) else value
