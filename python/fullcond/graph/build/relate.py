"""Turning one statement, in its loops, into a relation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fullcond.distributions import Dirichlet, Distribution, Hypergeometric, HypergeometricByTotal, Weighted
from fullcond.distributions.domains import SumToZero
from fullcond.distributions.domains.intervals import TOLERANCE
from fullcond.distributions.parameterisations import NamedArguments
from fullcond.distributions.spatial import IntrinsicCAR
from fullcond.errors import ModelError, pointing_at
from fullcond.expr.formula import Array, Expr, Index, Ref, at, formula, unnested
from fullcond.expr.functions import at_most
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.frontends.bugs.dialect import Dialect
from fullcond.graph.build.subscripts import fixed_shape, resized, squeezed, subscripted
from fullcond.graph.build.translate import Translator, family_of, parameterisation_of, text_as_number
from fullcond.graph.dependence import Dependence
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Relation, Role, Variable
from fullcond.graph.rows import Rows
from fullcond.graph.validate.values import check_references
from fullcond.indexing import Integers, distinct, groups

_MOST_ROUNDING = 0.0201  # in a sum of proportions: that of four numbers with two decimals


@dataclass(frozen=True)
class Relating:
    """Makes the relations for a statement that defines `variable`. The translator holds the rows of its loops."""

    variable: Variable
    loops: Mapping[Index, Expr]
    translator: Translator
    dependence: Dependence

    def relations(self, statement: syntax.Stochastic | syntax.Assignment) -> Iterator[tuple[Relation, Translator]]:
        """Yield one relation, or one for each shape if the nodes differ in shape from row to row."""
        translator, rows = self.translator, self.translator.rows
        target = subscripted(self.variable, translator.slots(statement.target, self.variable))
        if fixed_shape(target) is None:
            extents = [translator.lowering.whole_numbers(extent, rows) for extent in target.shape]
            parts = groups(distinct(*extents)[1])
            if len(parts) == 1:  # the sizes agree, but they are not yet numbers
                target = resized(target, [int(extent[0]) for extent in extents])
            else:
                for _, where in parts:
                    part = replace(translator, rows=rows.take(where), mentions={})
                    yield from replace(self, translator=part).relations(statement)
                return
        if min(fixed_shape(target) or [1]) >= 1:
            place = statement.target.place
            check_references(self.dependence, [target], rows, translator.mentions, place, defining=self.variable)
            if isinstance(statement, syntax.Assignment):
                yield self._definition(squeezed(target), statement), translator
            elif squeezed(target).shape and not family_of(statement.distribution, translator.registry).value_rank:
                whole = _with_row_counters(squeezed(target))
                each = self._along(whole)
                yield each._factor(unnested(whole)[1], statement), each.translator
            else:
                yield self._factor(target, statement), translator

    def _along(self, target: Expr) -> Relating:
        """The same statement inside a loop over each dimension of its left side, as for `y ~ dnorm(mu, tau)`."""
        loops, rows = dict(self.loops), self.translator.rows
        for axis in unnested(target)[0]:
            loops[axis.head] = Array.of(axis.head, axis.first, axis.last, axis.head)
            rows = self.dependence.lowering.inside(axis, rows)[0]
        return replace(self, loops=loops, translator=replace(self.translator, rows=rows, along=target))

    def _elements(self, target: Expr) -> tuple[Ref, Rows, Integers]:
        rows = self.translator.rows
        dimensions, target = unnested(target)
        for dimension in dimensions:
            rows = self.dependence.lowering.inside(dimension, rows)[0]
        assert isinstance(target, Ref)
        if any(self.dependence.fixed(index, rows) is None for index in target.parts):
            raise ModelError("An index on the left must be fixed by the data, but this one is random.")
        return target, rows, self.dependence.elements(target, rows)[1]

    def _definition(self, target: Expr, statement: syntax.Assignment) -> Definition:
        translator = self.translator

        def translate() -> Expr:
            value = squeezed(translator.term(statement.value))
            if not value.shape:
                return value
            with pointing_at(statement.target.place):
                translator.require_equal([target, value], "The two sides of `<-`")
            for dimension in unnested(target)[0]:
                value = at(value, dimension.head - dimension.first + 1)
            return value

        ref, rows, elements = self._elements(target)
        place = statement.target.place
        return Definition(
            self.variable, ref, rows, elements, place, self.loops, translator.mentions, translate=translate
        )

    def _factor(self, target: Expr, statement: syntax.Stochastic) -> Factor:
        variable, translator = self.variable, self.translator
        lowering, rows = translator.lowering, translator.rows
        place = statement.target.place
        rank = family_of(statement.distribution, translator.registry).value_rank
        target = squeezed(target) if len(target.shape) != rank else target
        while len(target.shape) < rank and math.prod(fixed_shape(target) or ()) == 1:
            target = Array.of(Index("k"), formula(1), formula(1), target)
        if variable.labels and statement.distribution.function != "dcat":
            raise text_as_number(variable, place)
        if not _is_contiguous(target):
            raise ModelError("On the left of `~`, a vector of indices must be a range such as `1:3`.", place)
        if len(target.shape) != rank:
            kind = ("one number", "a vector", "a matrix")[rank]
            problem = f"`{text(target)}` is {translator.size(target)}"
            raise ModelError(f"{problem}, but `{statement.distribution.function}` is for {kind}.", place)

        call, options = _without_options(statement.distribution)
        weight = options.get("weight")
        if weight and (rank or statement.bounds):
            raise ModelError("`weight =` is for an observation of one number, with no bounds.", place)

        @cache
        def translate() -> Distribution:
            distribution = translator.distribution(call)
            if isinstance(distribution, IntrinsicCAR):
                self._check_map(distribution, options)
            if weight:
                return Weighted(distribution, translator.parameter(weight, 0, "A weight"))
            if statement.distribution.function == "dhyper" and not statement.distribution.names:
                parameters = [value for _, value, _ in distribution.parameters]
                with pointing_at(statement.distribution.place):
                    return _hypergeometric(parameters, target, lowering, rows, translator.dialect)
            extents = [lowering.whole_numbers(extent, rows) for extent in distribution.event_shape]
            for extent, wanted in zip(extents, fixed_shape(target) or (), strict=True):
                if (extent != wanted).any():
                    size = translator.size_text([int(e[np.argmax(extent != wanted)]) for e in extents])
                    problem = f"`{text(target)}` is {translator.size(target)}"
                    raise ModelError(f"{problem}, but `{distribution}` gives {size}.", place)
            return distribution

        @cache
        def named() -> NamedArguments | None:
            if not call.names:
                return None
            way = parameterisation_of(call, translator.registry)[0]
            return NamedArguments(call.function, way, translator.arguments(call))

        elements = self._elements(target)[2].reshape(rows.size, *fixed_shape(target) or ())
        if statement.distribution.function in Dirichlet.names and _rescale_shares(variable, elements):
            note = f"Proportions in `{variable.name}` miss a sum of 1 by rounding, and were divided by their sum."
            translator.pending.notes.append(note)
        relation = variable, target, rows, elements, place, self.loops, translator.mentions
        return Factor(*relation, translate=translate, role=Role.LATENT, value=target, named=named)

    def _check_map(self, prior: IntrinsicCAR, options: dict[str, syntax.Term]) -> None:
        """Hold the `c` and `zero_mean` of NIMBLE's `dcar_normal` against the neighbours and their weights."""
        translator, areas = self.translator, prior.areas
        if "c" in options:
            given = translator.lowering.scalar(translator.of_rank(options["c"], 0, "`c`"), translator.rows)
            if given.blocks or (given.offset != areas.size - areas.rank).any():
                problem = f"With these neighbours and weights `c`, the deficit in rank, is {areas.size - areas.rank}"
                raise ModelError(
                    f"{problem}. Any other would distort the precision. Leave `c` out.", options["c"].place
                )
        if "zero_mean" in options and isinstance(prior.support, SumToZero) and (areas.totals == 0).any():
            note = f"Areas with no neighbours have `{self.variable.name}` fixed at 0. NIMBLE gives them a flat prior."
            translator.pending.notes.append(note)


def _without_options(call: syntax.Call) -> tuple[syntax.Call, dict[str, syntax.Term]]:
    """Take named arguments that are no parameters, such as `weight = w`, from after those without names."""
    allowed = ("c", "zero_mean") if call.function in ("car.normal", "dcar_normal") else ("weight",)
    count = call.names.count(None)
    options = {str(name): term for name, term in zip(call.names[count:], call.arguments[count:], strict=False)}
    if not call.names or not all(name in allowed for name in call.names[count:]):
        return call, {}
    return replace(call, arguments=call.arguments[:count], names=()), options


def _with_row_counters(target: Expr, depth: int = 0) -> Expr:
    """The same array, counted from 1 by indices with the names that a loop would give them."""
    if not target.shape:
        return target
    counter = Index("ijkl"[depth % 4])
    return Array.of(counter, formula(1), target.shape[0], _with_row_counters(at(target, counter), depth + 1))


def _rescale_shares(variable: Variable, elements: Integers) -> bool:
    """Make observed proportions sum to 1 if rounding explains the miss, as with three times 0.333. True if any did."""
    shares = variable.values[elements]
    sums, rounding = shares.sum(axis=1), np.zeros(len(shares))
    for decimals in range(8, 1, -1):  # each share may be out by half of its last decimal place
        rounding[(np.abs(shares - shares.round(decimals)) < 1e-12).all(axis=1)] = 0.5 * 10.0**-decimals
    miss = np.abs(sums - 1)
    is_rounded = (miss > TOLERANCE) & (miss <= np.minimum(shares.shape[1] * rounding + TOLERANCE, _MOST_ROUNDING))
    if is_rounded.any():
        variable.values = variable.values.copy()
        variable.values[elements[is_rounded]] /= sums[is_rounded, None]
    return bool(is_rounded.any())


def _is_contiguous(target: Expr) -> bool:
    """Whether each vector of indices is a range, so that its counter enters as counter + constant."""
    dimensions, element = unnested(target)
    counters = {dimension.head for dimension in dimensions}
    return all(counter not in (index - counter).free for index in element.parts for counter in index.free & counters)


def _hypergeometric(parameters: list[Expr], x: Expr, lowering: Lowering, rows: Rows, dialect: Dialect) -> Distribution:
    """Choose the reading of `dhyper`: its third argument is the number drawn in JAGS, and the total in OpenBUGS."""
    a, b, c, _ = parameters
    jags, openbugs = Hypergeometric(*parameters), HypergeometricByTotal(*parameters)

    def is_possible(reading: Distribution, sizes_fit: Expr) -> bool:
        tests = (lowering.scalar(test, rows) for test in (sizes_fit, reading.support.contains(x)))
        return not any(np.any(test.known & (test.offset == 0)) for test in tests)

    as_jags, as_openbugs = is_possible(jags, at_most(c, a + b)), is_possible(openbugs, at_most(a, c) * at_most(b, c))
    if not (as_jags and as_openbugs):
        return openbugs if as_openbugs else jags
    if dialect is Dialect.UNCLEAR:
        raise ModelError(
            "`dhyper` has two meanings, and these numbers fit both. Write `dhyper.groups(n1, n2, drawn, odds)` for "
            "JAGS's, or `dhyper.total(n1, drawn, total, odds)` for OpenBUGS's."
        )
    return jags if dialect is Dialect.JAGS else openbugs
