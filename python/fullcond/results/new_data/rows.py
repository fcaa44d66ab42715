"""How many rows and groups the new data have, and whether their rows are the fitted ones."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from fullcond.data.entries import check_shape
from fullcond.errors import DataError
from fullcond.expr.formula import Call, Expr, Ref, is_call
from fullcond.indexing import Floats
from fullcond.results.findings import named
from fullcond.results.new_data.dimensions import Dimension, unfolded_parts
from fullcond.results.new_data.fitted import FittedModel, at_same_indices
from fullcond.results.plates import plates_of

_FEW_ROWS = 0.25  # a share that other rows would hardly stay within, even with a covariate of two values


class Resized:
    """The model's data with the given arrays put in, and with every array along a dimension at one length.

    An array that was not given at its dimension's new length is `lacking`. It is filled with its fitted values over
    again, so that the model can be built, and nothing that is returned may depend on it.
    """

    def __init__(self, fitted: FittedModel, given: Mapping[str, Floats]) -> None:
        given = _with_short_sizes(fitted, given)
        self.arrays = {name: given.get(name, fitted.data.arrays[name]) for name in fitted.inputs}
        self.lengths: dict[Dimension, int] = {}  # of the dimensions that changed
        self.lacking: dict[str, Dimension] = {}
        for dimension in fitted.dimensions.all:
            if (length := _length(dimension, given)) == dimension.length:
                continue
            self.lengths[dimension] = length
            for name in fitted.inputs.intersection(dimension.sizes):
                self.arrays[name] = np.full(self.arrays[name].shape, float(length))
            for name, axis in dimension.axes:
                if name in fitted.inputs and name not in given and axis < (values := self.arrays[name]).ndim:
                    check_shape((*values.shape[:axis], length, *values.shape[axis + 1 :]))
                    self.arrays[name] = values.take(np.arange(length), axis, mode="wrap")
                    self.lacking[name] = dimension

    def require(self, needed: set[str]) -> None:
        """Raise an error if any of these names is lacking."""
        if names := [name for name in self.lacking if name in needed]:
            dimension = self.lacking[names[0]]
            names = [name for name in names if self.lacking[name] is dimension]
            counted = "groups" if dimension.of_groups else "rows"
            raise DataError(
                f"The new data have {self.lengths[dimension]} {counted}, not {dimension.length}, "
                f"so they need {named(names)} too."
            )


def _with_short_sizes(fitted: FittedModel, given: Mapping[str, Floats]) -> dict[str, Floats]:
    """The given arrays, plus each `N` that left the last rows out of the fit, set to count all the new rows."""
    sizes: dict[str, Floats] = {}
    for dimension in fitted.dimensions.all:
        if dimension.short_sizes and (length := _length(dimension, given)) != dimension.length:
            sizes |= {name: np.array(float(length)) for name in dimension.short_sizes}
    return sizes | dict(given)


def _length(dimension: Dimension, given: Mapping[str, Floats]) -> int:
    """A dimension's length in the new data, on which all that is given must agree."""
    lengths = {
        name: given[name].shape[axis] for name, axis in dimension.axes if name in given and axis < given[name].ndim
    }
    for name in dimension.sizes:
        if name in given and given[name].size == 1:
            lengths[name] = int(np.nan_to_num(given[name].item(), posinf=0, neginf=0))
    if len(set(lengths.values())) > 1:
        raise DataError(
            f"The new data disagree on the number of rows: {named(list(lengths), list(map(str, lengths.values())))}."
        )
    length = next(iter(lengths.values()), dimension.length)
    if length != dimension.length and not 0 < length < 10**8:
        raise DataError(f"The new data have {length:,} rows.")
    return length


def of_other_rows(fitted: FittedModel, given: Mapping[str, Floats], resized: Resized, outcomes: set[str]) -> set[str]:
    """The nodes whose fitted values belong to other rows than those of the new data.

    The rows are the fitted ones, perhaps with more after them, if they have the fitted `outcomes`. Where no outcome
    is given, the covariates decide.
    """
    old, reads, found = fitted.data.arrays, fitted.reads, set[str]()
    needed = reads.ancestors(fitted.responses)
    outcomes = outcomes | (reads.sources(outcomes) - reads.sources(reads.parents(fitted.observed)))
    outcomes |= fitted.limits - needed
    factors = [factor for factor in fitted.graph.factors if factor.variable.name in fitted.observed]
    for factor, axis in [(each, axis) for each in factors for axis in range(len(each.variable.shape))]:
        dimension = fitted.dimensions.of.get((factor.variable.name, axis))
        if dimension is None or dimension.of_groups or not dimension.of_units:
            continue
        along, length = [name for name, _ in dimension.axes], resized.lengths.get(dimension, dimension.length)
        columns = [name for name in along if name in fitted.inputs]
        seen = [name for name in columns if name in outcomes and name in given and not np.isnan(given[name]).all()]
        covariates = [name for name in columns if name in needed - outcomes and name not in resized.lacking]
        if seen:
            if axis == 0 and (length < dimension.length or not all(_agrees(given[name], old[name]) for name in seen)):
                found.update(along)
        elif dimension.is_series:  # its times are the fitted ones, whatever the covariates
            if length < dimension.length and not resized.lacking.keys() & needed - outcomes:
                raise DataError(
                    f"`{factor.variable.name}` is a series of {dimension.length}, but the new data are for {length}. "
                    "To forecast it, give the fitted rows and the new ones after them; for another series, give its "
                    "first values too, with the rest missing."
                )
        elif length == dimension.length:
            if _has_other_covariates(fitted, given, covariates):
                # What several observations share, such as a subject's effect, is taken to be still theirs.
                own = {other.variable.name for other in fitted.graph.factors if plates_of(other) == plates_of(factor)}
                found.update(own.intersection(along))
        elif length < dimension.length or not all(_continues(given[name], old[name]) for name in covariates):
            found.update(along)
    return found


def _has_other_covariates(fitted: FittedModel, given: Mapping[str, Floats], covariates: list[str]) -> bool:
    """Whether new data with the fitted number of rows are of other rows.

    They are not if only some columns or a few rows are replaced, nor if all that differs is how much is observed of
    each row: its number of trials, its exposure or its standard error.
    """
    if not all(name in given for name in covariates):
        return False
    for name in _predictors(fitted).intersection(covariates):
        old = fitted.data.arrays[name]
        differs = (at_same_indices(given[name], old.shape) != old) & ~np.isnan(old)
        if differs.reshape(len(old), -1).any(axis=1).mean() > _FEW_ROWS:
            return True
    return False


def _predictors(fitted: FittedModel) -> set[str]:
    """The names that serve as indices, or that meet a shared unknown in other than a sum, as `x` does in `b * x`."""

    def sources(*formulas: Expr) -> set[str]:
        return fitted.reads.sources(symbol.name for expr in formulas for symbol in expr.symbols)

    continuous = {factor.variable.name for factor in fitted.graph.factors if not factor.distribution.support.whole}
    row_effects = {name for name in fitted.latent & continuous if not fitted.dimensions.is_shared(name)}
    found = set[str]()
    for expr in unfolded_parts(expr for relation in fitted.graph.relations for expr in relation.formulas):
        if isinstance(expr, Ref):
            found |= sources(*expr.parts)
        elif isinstance(expr, Call) and not is_call(expr, "add", "sub"):
            for coefficient, other in permutations(expr.parts, 2):
                if (unknowns := sources(coefficient) & fitted.latent) and unknowns.isdisjoint(row_effects):
                    found |= sources(other)
    return found


def _continues(new: Floats, old: Floats) -> bool:
    """Whether the new values start with the old ones."""
    return bool(((at_same_indices(new, old.shape) == old) | np.isnan(old)).all())


def _agrees(new: Floats, old: Floats) -> bool:
    """Whether the two share some values, and differ in none."""
    new = at_same_indices(new, old.shape)
    is_shared = ~np.isnan(new) & ~np.isnan(old)
    return bool(is_shared.any() and (new == old)[is_shared].all())
