"""Translating parsed terms into formulas: names are looked up, shapes are checked and empty indices are filled in."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fullcond.dataflow.symbols import named
from fullcond.distributions import Categorical, Distribution, MultivariateNormal, Normal, ProperCAR, ScaledF
from fullcond.distributions.base import by_name
from fullcond.distributions.kriging import Field
from fullcond.distributions.observable import Sum
from fullcond.distributions.parameterisations import Parameterisation, matched
from fullcond.errors import DataError, ModelError, Place, did_you_mean, pointing_at
from fullcond.expr.formula import ONE, Array, Expr, Index, array, at, elementwise, formula, number, unnested
from fullcond.expr.functions import floor, over
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.frontends.bugs.dialect import Dialect, as_index
from fullcond.frontends.bugs.lacking import LACKING, refusal
from fullcond.graph.build.builtins import FUNCTIONS, OF_A_NODE, Entry, density_function, flattened, joined
from fullcond.graph.build.subscripts import squeezed, subscripted
from fullcond.graph.build.version_1 import FORMER_FUNCTIONS
from fullcond.graph.relations import Variable
from fullcond.graph.rows import ONE_ROW, Rows
from fullcond.graph.validate.arguments import Argument
from fullcond.graph.validate.sizes import Measuring
from fullcond.graph.validate.values import RandomReference
from fullcond.indexing import Floats, is_nearly_whole
from fullcond.registry import BUILT_IN, Registry

_KINDS = ("one number", "a vector", "a matrix")
_TAKE_CODES = ("length", "dim", "max", "==", "!=", "equals", "v1.equals")
_KRIGED = {"spatial.unipred": Normal, "spatial.pred": MultivariateNormal}


@dataclass
class Pending:
    """Checks that come up during translation, but must wait until the whole graph is known."""

    truncated: list[Argument] = field(default_factory=list)  # by `trunc`, in a model whose dialect is unclear
    symmetric: list[Argument] = field(default_factory=list)
    increasing: list[Argument] = field(default_factory=list)
    random_references: list[RandomReference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the user


@dataclass
class Translator(Measuring):
    """Translates the terms of one statement, whose loops give the `rows` and the `counters`."""

    variable: Callable[[syntax.Name], Variable]
    counters: Mapping[str, Index]
    mentions: dict[str, Place] = field(default_factory=dict)
    dialect: Dialect = Dialect.JAGS
    pending: Pending = field(default_factory=Pending)
    registry: Registry = BUILT_IN
    settle: bool = True  # ranges become plain numbers where they can, so that shapes are known
    codes_allowed: bool = False  # inside an index or a comparison, where text stands for its code
    distribution_of: Callable[[Expr, Rows], Distribution] | None = None  # that of the nodes which a formula names
    along: Expr | None = None  # a whole array on the left of `~`, whose counters pick the parameters' elements

    def term(self, term: syntax.Term) -> Expr:
        if isinstance(term, syntax.Number):
            return formula(term.value)
        with pointing_at(term.place):
            return self._name(term) if isinstance(term, syntax.Name) else self._call(term)

    def of_rank(self, term: syntax.Term, rank: int | None, role: str) -> Expr:
        """Translate a term that must have this many dimensions. Those of length 1 are added or dropped to fit."""
        expr = self.term(term)
        if rank is None or len(expr.shape) == rank:
            return expr
        expr = squeezed(expr)
        while len(expr.shape) < rank and all(extent is ONE for extent in expr.shape):
            expr = array(Index("k"), 1, 1, expr)
        if len(expr.shape) != rank:
            remedy = " Give it an index, or move the statement into a loop." if rank == 0 else ""
            found = f"`{text(expr)}` is {self.size(expr)}"
            raise ModelError(f"{role} must be {_KINDS[rank]}, but {found}.{remedy}", term.place)
        return expr

    def slots(self, name: syntax.Name, variable: Variable) -> list[Expr]:
        """What stands in each of the variable's dimensions: one index, or a vector of them."""
        written = list((None,) * len(variable.shape) if name.indices is None else name.indices)
        shape = variable.shape
        if len(written) != len(shape):  # a column may be used as a vector, and a scalar as x[1]
            long_axes = [axis for axis, extent in enumerate(shape) if extent > 1]
            if not long_axes and all(self._is_first(term) for term in written):
                return [ONE] * len(shape)
            if len(long_axes) != len(written) and (long_axes or len(written) > 1):
                given = f"{len(written)} {'index' if len(written) == 1 else 'indices'}"
                raise ModelError(f"`{name.name}` is {self.size_text(shape)}, but here it has {given}.", name.place)
            if not shape:
                raise ModelError(f"`{name.name}` is one number, so it takes no index here.", name.place)
            terms, axes = iter(written), long_axes or [0]
            written = [next(terms) if axis in axes else syntax.Number(1, name.place) for axis in range(len(shape))]
        return [
            over(formula(extent), lambda k: k, name="klmn"[axis % 4]) if term is None else self.index(term)
            for axis, (term, extent) in enumerate(zip(written, shape, strict=True))
        ]

    def index(self, term: syntax.Term) -> Expr:
        inner = replace(self, codes_allowed=True)
        term = as_index(term)
        expr = inner.term(term)
        if _may_have_rounding(term):
            values = self.lowering.structure.fixed(expr, self.rows)
            if values is not None and (values % 1).any() and is_nearly_whole(values):
                expr = formula(floor(expr + 0.5))
        return expr if len(expr.shape) <= 1 else inner.of_rank(term, 1, "An index")

    def _is_first(self, term: syntax.Term | None) -> bool:
        if term is None:
            return True
        values = self.lowering.flat(self.term(term), self.rows).vector
        return not values.blocks and bool((values.offset == 1).all())

    def _name(self, name: syntax.Name) -> Expr:
        if name.name in self.counters and name.indices is None:
            return self.counters[name.name]
        self.mentions.setdefault(name.name, name.place)
        variable = self.variable(name)
        if variable.labels and not self.codes_allowed:
            raise text_as_number(variable, name.place)
        expr = subscripted(variable, self.slots(name, variable))
        return squeezed(expr) if name.indices is None and variable.size == 1 else expr

    def _call(self, call: syntax.Call) -> Expr:
        name = call.function
        if name == ":":
            return self._range(call)
        if name == syntax.EACH:
            return self._each(*call.arguments)
        if name == syntax.PICK:
            position, *numbers = map(self.term, call.arguments)
            return formula(at(named("listed", np.array([each.head for each in numbers])), position))
        if name == "trunc" and self.dialect is Dialect.WINBUGS:
            name = "floor"
        if plain := _in_plain_terms(call):
            return self.term(plain)
        if name in OF_A_NODE:
            return self._of_a_node(call)
        if name == syntax.SUBSET:
            return self._subset(*call.arguments)
        entry = FUNCTIONS.get(name) or FORMER_FUNCTIONS.get(name)
        if call.names and (entry or call.names[0] not in (None, "x", "q", "p")):
            raise ModelError(f"`{name}` takes its arguments by position. To compare two values, write `==`.")
        entry = entry or density_function(name, self.registry, call.names[1:] if any(call.names[1:]) else ())
        if entry is None:
            hint = " Write `ilogit(...)`." if name == "invlogit" else did_you_mean(name, FUNCTIONS)
            raise ModelError(refusal(name) if name in LACKING else f"There is no function `{name}`.{hint}")
        family = by_name(self.registry).get(name)
        if name not in FUNCTIONS and family and len(call.arguments) == len(family.signature()):
            raise ModelError(f"`{name}` is a distribution, so it stands after `~`, not in a formula.")
        arguments = (replace(self, codes_allowed=True) if name in _TAKE_CODES else self)._arguments(call, entry)
        if name == "dim" and isinstance(subset := call.arguments[0], syntax.Name) and subset.name not in self.counters:
            slots = self.slots(subset, self.variable(subset))  # each counts, though it be a single index
            return formula(joined(*[slot.shape[0] if slot.shape else ONE for slot in slots] or [ONE]))
        if name == "interp.lin":
            self.pending.increasing.append(Argument(arguments[1], name, self.rows, call.place))
        if name == "trunc" and self.dialect is Dialect.UNCLEAR:
            self.pending.truncated.append(Argument(arguments[0], name, self.rows, call.place))
        if entry.ranks is None:
            return elementwise(entry.build, *self._conforming(arguments, f"`{name}`"))
        if entry.of_numbers:
            return formula(entry.build(*(self._numbers(argument, name) for argument in arguments)))
        if entry.same_shape:
            arguments = arguments if entry.ranks[0] is not None else self._conforming(arguments, f"`{name}`")
            self.require_equal([argument for argument in arguments if argument.shape], f"The arguments of `{name}`")
        arguments = self._fitted(name, entry, arguments)
        if entry.ranks == (2,):
            self.pending.symmetric.append(Argument(arguments[0], name, self.rows, call.place))
        return formula(entry.build(*arguments))

    def _subset(self, whole: syntax.Term, *slots: syntax.Term) -> Expr:
        """Index a computed array. To NIMBLE every product is a matrix, so a vector may have a spare index of 1."""
        value = self.term(whole)
        indices = [None if getattr(slot, "function", "") == syntax.BLANK else self.index(slot) for slot in slots]
        for spare in (ONE, None):
            while len(value.shape) < len(indices) <= 2 and any(index is spare for index in indices):
                del indices[max(k for k, index in enumerate(indices) if index is spare)]
        if len(indices) != len(value.shape):
            raise ModelError(f"`{text(value)}` is {self.size(value)}, which these indices do not fit.")
        return self._picked(value, indices)

    def _picked(self, value: Expr, indices: list[Expr | None]) -> Expr:
        if not indices:
            return value
        extent, rest = value.shape[0], indices[1:]
        index = formula(over(extent, lambda k: k)) if indices[0] is None else indices[0]
        found = self.lowering.flat(index, self.rows)
        numbers, most = found.vector.offset, np.repeat(self.lowering.whole_numbers(extent, self.rows), found.sizes)
        if found.vector.blocks or ((numbers < 1) | (numbers > most) | (numbers % 1 != 0)).any():
            raise ModelError(f"The index `{text(index)}` must be fixed by the data, and lie within `{text(value)}`.")
        return elementwise(lambda k: self._picked(formula(at(value, k)), rest), index)

    def _of_a_node(self, call: syntax.Call) -> Expr:
        """OpenBUGS's `cumulative(node, x)` and its kin, which use the distribution that the model gives the node."""
        if len(call.arguments) != 2:
            raise ModelError(f"`{call.function}` takes a random node and a value, as in `{call.function}(y, y)`.")
        node, x = (self.of_rank(term, 0, f"This argument of `{call.function}`") for term in call.arguments)
        distribution, (function, needs) = self._source(node), OF_A_NODE[call.function]
        if not distribution.untruncated.defines(needs) or distribution.value_rank:
            raise ModelError(f"`{call.function}` has no formula for `{distribution}`.")
        return formula(function(distribution, x))

    def _source(self, node: Expr) -> Distribution:
        if self.distribution_of is None:
            raise ModelError("A node's distribution can be used only in the model's own text.")
        return self.distribution_of(node, self.rows)

    def _range(self, call: syntax.Call) -> Expr:
        """Translate `a:b`. It may be empty, as `1:(t - 1)` is at first, but must not look like R's descending range."""
        first, last = (self._settled(self.of_rank(end, 0, "The end of a range")) for end in call.arguments)
        start, end = number(first), number(last)
        if self.settle and start is not None and end is not None:
            is_written_out = isinstance(call.arguments[1], syntax.Number) and end >= 1
            if end < start - 1 or (end < start and is_written_out):
                raise ModelError(f"The range {text(first)}:{text(last)} is empty: in BUGS a range never counts down.")
        return formula(over(last, lambda k: k, first))

    def _each(self, counter: syntax.Term, values: syntax.Term, body: syntax.Term) -> Expr:
        assert isinstance(counter, syntax.Name)
        span = self.term(values)
        assert isinstance(span, Array)
        counters = {**self.counters, counter.name: span.head}
        inner = replace(self, counters=counters, rows=self.lowering.inside(span, self.rows)[0])
        return array(span.head, span.first, span.last, inner.of_rank(body, 0, "A term"))

    def _arguments(self, call: syntax.Call, entry: Entry) -> list[Expr]:
        count = len(call.arguments)
        ranks = entry.ranks or (None,)
        if count != (entry.arity or count) or not count or (len(ranks) > 1 and count > len(ranks)):
            wanted = "1 argument" if entry.arity == 1 else f"{entry.arity or '1 or more'} arguments"
            raise ModelError(f"`{call.function}` takes {wanted}, but here it has {count}.")
        role = f"This argument of `{call.function}`"
        return [self.of_rank(term, ranks[min(k, len(ranks) - 1)], role) for k, term in enumerate(call.arguments)]

    def distribution(self, call: syntax.Call) -> Distribution:
        family = family_of(call, self.registry)
        if family is Sum and call.arguments:
            terms = (self.parameter(term, 0, "A term") if self.along else self.term(term) for term in call.arguments)
            return Sum(joined(*terms))
        if call.function in _KRIGED:
            return self._kriged(call, family.value_rank)
        given = self.arguments(call)
        arrays = [value for value in given.values() if value.shape]
        with pointing_at(call.place):
            distribution = parameterisation_of(call, self.registry)[0].build(*given.values())
            if family.fixed:
                return distribution.knowing(*(self._numbers(given[name], call.function) for name in family.fixed))
            for extent in (extent for value in arrays for extent in value.shape):
                self._require_extents(arrays[0].shape[0], extent, arrays, f"The parameters of `{call.function}`")
        matrices = (value for name, value in given.items() if len(value.shape) == 2 and name != "cholesky")
        self.pending.symmetric += [Argument(matrix, call.function, self.rows, call.place) for matrix in matrices]
        return distribution

    def arguments(self, call: syntax.Call) -> dict[str, Expr]:
        """A distribution's arguments as they were written, under the names of their parameterisation."""
        way, terms = parameterisation_of(call, self.registry)
        family = family_of(call, self.registry)
        words = way.names if call.names else family.signature()
        if family is Categorical and not self.along and len(squeezed(table := self.term(terms[0])).shape) > 1:
            if self.rows.size > 1 and not table.free and self.rows.size in map(number, table.shape):
                remedy = "Index it by the loop's counter or, if all its cells are the categories, put it in `c()`."
                raise ModelError(f"`dcat` takes a vector, but `{text(table)}` is {self.size(table)}. {remedy}")
            return {way.names[0]: formula(flattened(table))}
        if family is ProperCAR and self._is_in_multibugs_order(terms):
            terms = [terms[3], terms[1], terms[0], terms[2], *terms[4:]]
        return {
            name: self.parameter(term, rank, f"The {word.replace('_', ' ')} of `{call.function}`")
            for name, word, rank, term in zip(way.names, words, way.ranks, terms, strict=True)
        }

    def parameter(self, term: syntax.Term, rank: int, role: str) -> Expr:
        """A parameter. If a whole array is on the left, one of the same shape gives each node its own element."""
        if self.along is None or rank or not (value := squeezed(self.term(term))).shape:
            return self.of_rank(term, rank, role)
        with pointing_at(term.place):
            self.require_equal([self.along, value], "The left of `~` and its parameters")
        return formula(at(value, *(axis.head - axis.first + 1 for axis in unnested(self.along)[0])))

    def _is_in_multibugs_order(self, terms: list[syntax.Term]) -> bool:
        """MultiBUGS's `car.proper` starts (adj, C, num), and GeoBUGS's (mean, C, adj, num). `num` sums to C's size."""
        weights, third, fourth = (self.lowering.flat(self.term(term), self.rows).vector for term in terms[1:4])
        return bool(third.offset.sum() == len(weights) and (fourth.blocks or fourth.offset.sum() != len(weights)))

    def _kriged(self, call: syntax.Call, rank: int) -> Distribution:
        """`spatial.pred(mean, x, y, field[])`: the distribution at new points, given the field's values."""
        usage = f"`{call.function}` takes a mean, x, y, and all of a `spatial.exp` or `spatial.disc` node."
        if len(call.arguments) != 4 or call.names:
            raise ModelError(usage, call.place)
        role = f"This argument of `{call.function}`"
        mean, x, y = (self.parameter(term, rank, role) for term in call.arguments[:3])
        values = self.of_rank(call.arguments[3], 1, role)
        slots = (slot for slot in syntax.parts_of(call.arguments[3]) if slot and getattr(slot, "function", "") != ":")
        may_be_reordered = any(self.index(slot).shape for slot in slots)
        if may_be_reordered or not isinstance(source := self._source(values), Field):
            raise ModelError(usage, call.place)
        for vectors in ([values, source.x], [mean, x, y]):
            self.require_equal(vectors, f"The arguments of `{call.function}`")
        return source.elsewhere(mean, x, y, values)

    def _numbers(self, vector: Expr, function: str) -> Floats:
        if vector.free or (values := self.lowering.flat(vector, ONE_ROW).vector).blocks:
            raise ModelError(f"`{function}` needs `{text(vector)}` fixed by the data, and the same all round a loop.")
        if not np.isfinite(values.offset).all():
            position = np.argmin(np.isfinite(values.offset)) + 1
            raise DataError(f"Element {position} of `{text(vector)}` is missing or not finite.")
        return values.offset

    def bound(self, term: syntax.Term | None, default: float) -> Expr:
        return formula(default) if term is None else self.parameter(term, 0, "A bound")

    def _settled(self, end: Expr) -> Expr:
        """The end of a range as a plain number, if it is the same in every row."""
        if not self.settle:
            return end
        values = self.lowering.whole_numbers(end, self.rows)
        return formula(values[0]) if len(values) and (values == values[0]).all() else end


def _may_have_rounding(index: syntax.Term) -> bool:
    """Whether an index is computed with fractions, as `t / 0.1` is, and so may just miss a whole number."""
    return any(
        term.value % 1 if isinstance(term, syntax.Number) else isinstance(term, syntax.Call) and term.function == "/"
        for term in syntax.terms_in(index)
    )


def _in_plain_terms(call: syntax.Call) -> syntax.Call | None:
    """R's `solve(A, b)` and `dnorm(x, 0, 1, log = 1)`, in the functions that JAGS has; None for any other call."""
    if call.function == "inverse" and len(call.arguments) == 3:  # one element, as WinBUGS 1.3 has it
        inverse = replace(call, arguments=call.arguments[:1])
        return syntax.Call(syntax.SUBSET, (inverse, *call.arguments[1:]), call.place)
    if call.function == "solve" and len(call.arguments) in (1, 2):
        inverse = syntax.Call("inverse", call.arguments[:1], call.place)
        return replace(call, function="%*%", arguments=(inverse, call.arguments[1])) if call.arguments[1:] else inverse
    if (
        call.names[-1:] == ("log",)
        and call.function[0] == "d"
        and isinstance(flag := call.arguments[-1], syntax.Number)
    ):
        function = f"logdensity.{call.function[1:]}" if flag.value else call.function
        return syntax.Call(function, call.arguments[:-1], call.place, call.names[:-1])
    return None


def family_of(call: syntax.Call, registry: Registry) -> type[Distribution]:
    """Look up the distribution that stands after a `~`."""
    families = by_name(registry)
    if call.function in _KRIGED:
        return _KRIGED[call.function]
    if call.function not in families:
        if call.function in LACKING and call.function not in by_name(Registry.of()):
            raise ModelError(refusal(call.function), call.place)
        hint = _misspelt(call.function, families)
        if left_out := by_name(Registry.of()).get(call.function):
            hint = f" `{left_out.__name__}` defines it, but is not among this model's `extensions`."
        if call.function in FUNCTIONS:
            hint = " To compute a node from others, write `<-` in place of `~`."
        raise ModelError(f"There is no distribution `{call.function}`.{hint}", call.place)
    return ScaledF if (call.function, len(call.arguments)) == ("df", 4) else families[call.function]


def _misspelt(name: str, families: Mapping[str, type[Distribution]]) -> str:
    """Offer a distribution only if the name spells out its family, or is a slip of the keys: `dzipois` is neither."""
    name = name.lower()
    spellings = {
        f"d{family.family}".lower().replace(" ", ""): family.names[0] for family in reversed([*families.values()])
    }
    spellings |= {known.lower(): known for known in families}
    for spelling in (name, f"d{name}"):
        alike = [known for known in spellings if known[:2] == spelling[:2] and abs(len(known) - len(spelling)) <= 1]
        if nearest := difflib.get_close_matches(spelling, alike, n=1, cutoff=0.8):
            return f" Did you mean `{spellings[nearest[0]]}`?"
    return ""


def parameterisation_of(call: syntax.Call, registry: Registry) -> tuple[Parameterisation, list[syntax.Term]]:
    """The way in which a call gives its distribution's parameters, and its arguments in that order."""
    with pointing_at(call.place):
        return matched(call.function, family_of(call, registry), call.arguments, call.names)


def text_as_number(variable: Variable, place: Place) -> DataError:
    levels = ", ".join(f'"{label}"' for label in variable.labels[:3]) + (", ..." if len(variable.labels) > 3 else "")
    remedy = f"Use it as an index, as in `effect[{variable.name}[i]]`, or recode it as the numbers that you mean."
    return DataError(f"`{variable.name}` holds text ({levels}), but is used here as a number. {remedy}", place)
