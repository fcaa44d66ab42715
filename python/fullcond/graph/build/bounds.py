"""What `T(,)`, `C(,)` and `I(,)` mean. Censoring confines a node, and truncation also rescales its density."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fullcond.distributions import (
    Flat,
    LogLikelihood,
    MultivariateNormal,
    MultivariateNormalCovariance,
    MultivariateT,
    Observable,
    Truncated,
    Uniform,
)
from fullcond.distributions.observable import Within
from fullcond.errors import ModelError, pointing_at
from fullcond.expr.formula import ONE, Array, Expr, unnested
from fullcond.frontends import syntax
from fullcond.frontends.bugs.dialect import Dialect
from fullcond.graph.build.declare import Declarations
from fullcond.graph.relations import Factor, Relation, Role
from fullcond.graph.validate.values import check_references

_CENSORED_VECTORS = MultivariateNormal, MultivariateNormalCovariance, MultivariateT


class Bounds:
    """The bounds that are written on a model's `~` statements."""

    def __init__(self, declarations: Declarations) -> None:
        self.dependence = declarations.dependence
        self.dialect = declarations.dialect
        self.written: dict[Factor, syntax.Bounds] = {}
        self.limits: dict[Factor, tuple[Expr, Expr]] = {}
        for factor, (written, translator) in declarations.origins.items():
            bounds = written.statement.bounds if isinstance(written.statement, syntax.Stochastic) else None
            if not (isinstance(factor, Factor) and bounds and (bounds.lower or bounds.upper)):
                continue
            if bounds.kind != "T" and isinstance(factor.distribution, _CENSORED_VECTORS):
                translator = replace(translator, along=factor.target)
            elif factor.event or isinstance(factor.distribution, Observable | LogLikelihood):
                name = factor.distribution.names[0]
                raise ModelError(f"`{name}` cannot be bounded by `{bounds.kind}(,)`.", bounds.place)
            self.written[factor] = bounds
            self.limits[factor] = translator.bound(bounds.lower, -math.inf), translator.bound(bounds.upper, math.inf)
            with pointing_at(bounds.place):
                declarations.pending.random_references += check_references(
                    self.dependence, self.limits[factor], self._each(factor).rows, factor.mentions, bounds.place
                )

    def _each(self, factor: Factor) -> Factor:
        """The factor with a row for each single element."""
        if not factor.event:
            return factor
        (axis,), element = unnested(factor.target)
        loops = {**factor.loops, axis.head: Array.of(axis.head, axis.first, axis.last, axis.head)}
        rows = self.dependence.lowering.inside(axis, factor.rows)[0]
        return replace(factor, target=element, rows=rows, elements=factor.elements.ravel(), loops=loops)

    def applied(self, factor: Factor) -> tuple[Factor, Factor | None]:
        """Return the factor, truncated if its bounds mean that, and the constraint if they mean censoring."""
        if factor not in self.written:
            return factor, None
        limits, distribution = self.limits[factor], factor.distribution
        if not distribution.is_proper and self._are_fixed(factor, limits):
            is_uniform = isinstance(distribution, Flat) and self.written[factor].lower and self.written[factor].upper
            return factor.with_distribution(Uniform(*limits) if is_uniform else Truncated(distribution, *limits)), None
        if factor.event or self._censors(factor):
            each = self._each(factor)
            missing = np.flatnonzero(np.isnan(factor.variable.values[each.elements]))
            constraint = replace(each.with_distribution(Within(each.target, *limits)), value=ONE)
            return factor, constraint.part(Role.IMPLIED, missing) if len(missing) else None
        return factor.with_distribution(Truncated(distribution, *limits)), None

    def _censors(self, factor: Factor) -> bool:
        """Whether the bounds censor. `I(,)` does in WinBUGS; JAGS truncates if the parameters are fixed, or refuses."""
        written, distribution = self.written[factor], factor.distribution
        if written.kind == "C" or not distribution.is_proper or self._has_random_parameters_under_i(factor):
            return True
        has_fixed_limits = self._are_fixed(factor, self.limits[factor])
        if written.kind == "I" and not has_fixed_limits and self._is_for_winbugs(written):
            return True
        if distribution.defines("log_tail"):
            return False
        if not (has_fixed_limits and self._are_fixed(factor, factor.formulas)):
            name = distribution.names[0]
            raise ModelError(f"`{name}` can be truncated only if all its arguments are fixed.", written.place)
        return True  # the rescaling would be by a constant

    def _is_for_winbugs(self, asking: syntax.Bounds) -> bool:
        for_winbugs = self.dialect is Dialect.WINBUGS or any(
            self._has_random_parameters_under_i(factor) or self._is_ordered(factor) for factor in self.written
        )
        for_jags = self.dialect is Dialect.JAGS or any(bounds.kind == "T" for bounds in self.written.values())
        if for_winbugs == for_jags:
            raise ModelError(
                "`I(,)` with a random bound has two meanings, with different posteriors. Write `T(,)` for JAGS's, "
                "a prior rescaled to fit the bounds, or `C(,)` for WinBUGS's, a plain constraint.",
                asking.place,
            )
        return for_winbugs

    def _has_random_parameters_under_i(self, factor: Factor) -> bool:
        return self.written[factor].kind == "I" and not self._are_fixed(factor, factor.formulas)

    def _is_ordered(self, factor: Factor) -> bool:
        """Whether these nodes and others bound each other, which JAGS would refuse as a cycle."""
        return any(
            other is not factor and other in self._bounding(factor) and factor in self._bounding(other)
            for other in self.written
        )

    def _bounding(self, factor: Factor) -> list[Relation]:
        read = self.dependence.read(list(self.limits[factor]), self._each(factor).rows)
        return [owner for variable, elements in read.items() for owner, _ in variable.owners(elements)]

    def _are_fixed(self, factor: Factor, formulas: Iterable[Expr]) -> bool:
        return not any(self.dependence.lowering.flat(expr, factor.rows).vector.blocks for expr in formulas)
