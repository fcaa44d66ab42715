"""A fit in ArviZ's form.

ArviZ tells counts from measurements by their type, and pairs the data with their predictions and log likelihoods by
name and position. So counts are integers, and a response has the same name and axes in those three groups.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fullcond.arguments import Names
from fullcond.dataflow.vector import Vector
from fullcond.graph.integers import is_whole
from fullcond.graph.relations import Factor, Role, Variable
from fullcond.indexing import Floats, Integers
from fullcond.likelihood.censoring import Censored
from fullcond.likelihood.own_nodes import OwnNodes
from fullcond.likelihood.tricks import Trick
from fullcond.results.io.arviz_bridge import from_datasets, import_arviz
from fullcond.results.new_data import Scenario, on_own_data
from fullcond.results.parts import Part
from fullcond.results.pointwise.scoring import log_likelihood_of
from fullcond.results.posterior import Posterior
from fullcond.results.predictive.forecast import Forecast
from fullcond.results.predictive.prior import is_top
from fullcond.run.draws import Draws, NotKeptError
from fullcond.run.memory import refuse_if_too_large

Array = tuple[list[str], np.ndarray]  # the names of its axes, and its values

_DRAW_AXES = ["chain", "draw"]
_MOST_BYTES = 1e9  # that ArviZ is given unasked
_ROUNDING = 1e-14  # a relative error
_LARGEST_COUNT = 2.0**63


def to_arviz(posterior: Posterior, names: Names, log_likelihood: bool | None, predictive: bool | None) -> Any:
    import_arviz("`fit.to_arviz()`")
    axes, responses = _Axes(posterior), dict[Variable, list[Factor]]()
    for factor in posterior.draws.graph.with_role(Role.OBSERVED):
        responses.setdefault(factor.variable, []).append(factor)
    groups = {
        "posterior": _posterior(posterior, names, axes),
        "sample_stats": {"diverging": (_DRAW_AXES, posterior.checkpoint.divergent_flags(posterior.length))},
        "observed_data": {_name(v): _response(factors, v.values, axes) for v, factors in responses.items()},
    }
    size = 8 * posterior.chains * posterior.length * sum(variable.size for variable in responses)
    log_likelihood, predictive = _affordable(size, log_likelihood, predictive)
    with suppress(NotKeptError):
        if log_likelihood and posterior.draws.observations.terms:
            groups["log_likelihood"] = _log_likelihood(posterior, axes)
    drawable = [variable for variable, factors in responses.items() if _has_predictions(posterior, factors)]
    with suppress(NotKeptError):
        if predictive and drawable:
            groups["posterior_predictive"] = {
                _name(v): _response(responses[v], values, axes)
                for v, values in _replicates(posterior, drawable).items()
            }
    return from_datasets({name: axes.dataset(arrays) for name, arrays in groups.items() if arrays})


def _replicates(posterior: Posterior, variables: list[Variable]) -> dict[Variable, Floats]:
    """Predictive draws, as (chain, draw, element), with each row's own discrete node or effect drawn afresh.

    The log likelihood has such nodes integrated out. Were the replicates to keep them, they would have learnt from the
    very row that `loo_pit` leaves out, and any model would seem to predict its data too well.
    """
    graph = posterior.draws.graph

    def drawn(scenario: Scenario) -> Floats:
        forecast = Forecast.on(graph, scenario)
        vectors = [forecast.elements(variable, np.arange(variable.size)) for variable in variables]
        return posterior.draws.evaluate(Vector.joined(vectors), posterior.seed_for(None, "predict"))

    with_new_effects = on_own_data(graph)
    for factor, rows in _own_effects(posterior.draws):
        with_new_effects.fitted[factor][rows] = -1
    values = drawn(with_new_effects)
    if np.isnan(values).any():  # a new effect can be invalid, like a negative rate, where a fitted one never is
        values = np.where(np.isnan(values), drawn(on_own_data(graph)), values)
    ends = np.cumsum([variable.size for variable in variables])
    return dict(zip(variables, np.split(values, ends[:-1], axis=2), strict=True))


def _own_effects(draws: Draws) -> Iterator[tuple[Factor, Integers]]:
    """The rows of the unknown nodes that belong to one observation, and come from a population of such nodes.

    A parameter that only one observation informs, such as a rate with a vague prior, is not among them.
    """
    own = OwnNodes(draws.observations)
    shares = own.shares()
    is_constrained = np.zeros(own.count, bool)
    for share in shares:
        is_constrained[share.observations] |= not share.factor.is_unknown
    for factor, rows, observations in shares:
        is_standardised = 1 < len(rows) == factor.rows.size and own.is_conditioned.any()  # as `z` in `sigma * z[i]`
        if factor.distribution.can_draw and factor.is_unknown and (is_standardised or not is_top(draws.graph, factor)):
            yield factor, rows[~is_constrained[observations]]


def _has_predictions(posterior: Posterior, factors: list[Factor]) -> bool:
    """Whether to replicate a variable. Tricks are not data, and replicates of censored ones would seem too extreme."""
    terms = [term for term in posterior.draws.observations.terms if term.nodes.variable is factors[0].variable]
    is_response = bool(terms) and not any(isinstance(term, Censored | Trick) for term in terms)
    return is_response and all(factor.distribution.can_draw for factor in factors)


def _affordable(size: float, log_likelihood: bool | None, predictive: bool | None) -> tuple[bool, bool]:
    """Whether to include each of the two groups, which take `size` bytes each."""
    fits = size * [log_likelihood, predictive].count(None) <= _MOST_BYTES
    if not fits:
        warnings.warn(
            f"The log likelihood and the predictive draws take {size / 1e9:,.1f} GB each, so they are left out unless "
            "you pass `log_likelihood=True` or `predictive=True`.",
            stacklevel=4,
        )
    log_likelihood, predictive = (fits if wanted is None else bool(wanted) for wanted in (log_likelihood, predictive))
    remedy = "Pass `log_likelihood=False, predictive=False`."
    refuse_if_too_large(size * (log_likelihood + predictive), "A number for each draw and observation", remedy)
    return log_likelihood, predictive


def _posterior(posterior: Posterior, names: Names, axes: _Axes) -> dict[str, Array]:
    parts = posterior.parts(names) if names is not None else _whole_parts(posterior)
    by_name: dict[str, list[Part]] = {}
    for part in parts:
        by_name.setdefault(_name(part.variable), []).append(part)
    arrays = {}
    for name, own in by_name.items():
        variable = own[0].variable
        shape = (posterior.chains, posterior.length, *variable.shape)
        refuse_if_too_large(8 * math.prod(shape), f"The draws of `{variable.name}`", "Give fewer `names`.")
        # The data on the left of its statements. The rest is NaN, or else unread columns of a matrix would be exported.
        known = np.full(variable.size, np.nan)
        for relation in variable.relations:
            known[relation.elements] = variable.values[relation.elements]
        values = np.tile(known, (posterior.chains, posterior.length, 1))
        for block in (block for part in own for block in part.blocks()):
            values[..., block.numbers] = _without_jitter(block.values)
        is_count = all((part.is_node or part.computed is not None) and is_whole(part.vector) for part in own)
        arrays[name] = _DRAW_AXES + axes.of(variable), _typed(values.reshape(shape), is_count)
    return arrays


def _without_jitter(values: Floats) -> Floats:
    """Make constant what varies by rounding alone, like a computed correlation of 1, or ArviZ's density plots fail."""
    with np.errstate(invalid="ignore"):
        is_constant = np.ptp(values, axis=(0, 1)) < _ROUNDING * np.abs(values[0, 0])
    if is_constant.any():
        values = values.copy()
        values[..., is_constant] = np.median(values[..., is_constant], axis=(0, 1))
    return values


def _whole_parts(posterior: Posterior) -> list[Part]:
    """What the table shows and, for a formula, the group effects and whole correlation matrices that it leaves out."""
    parts, design = posterior.parts(None), posterior.spec.regression
    if design is None or not posterior.draws.is_whole:
        return parts
    names = [*(part.variable.name for part in parts), *(term.node for term in design.varying)]
    return posterior.parts(dict.fromkeys(names))


def _response(factors: list[Factor], values: Floats, axes: _Axes) -> Array:
    """The observed elements of a variable, from values whose last axis runs over all its elements."""
    variable, leading = factors[0].variable, _DRAW_AXES[: values.ndim - 1]
    elements = np.unique(np.concatenate([factor.elements.ravel() for factor in factors]))
    elements = elements[~np.isnan(variable.values[elements])]
    values = _typed(values[..., elements], all(factor.distribution.support.whole for factor in factors))
    if len(elements) == variable.size:
        return leading + axes.of(variable), values.reshape((*values.shape[:-1], *variable.shape))
    return leading + axes.listing(variable, map(variable.element_name, elements.tolist())), values


def _log_likelihood(posterior: Posterior, axes: _Axes) -> dict[str, Array]:
    """The pointwise log likelihood: in a variable's own shape if each element is an observation, or else as a list."""
    observations, values = posterior.draws.observations, log_likelihood_of(posterior)
    found: dict[str, Array] = {}
    start = 0
    for variable in observations.variables:
        count = sum(len(term) for term in observations.terms if term.nodes.variable is variable)
        own, numbers = values[..., start : start + count], np.arange(start, start + count)
        start += count
        if count == variable.size:
            found[_name(variable)] = _DRAW_AXES + axes.of(variable), own.reshape((*own.shape[:2], *variable.shape))
        else:
            found[_name(variable)] = _DRAW_AXES + axes.listing(variable, observations.names(numbers)), own
    return found


def _typed(values: Floats, is_count: bool) -> np.ndarray:
    """Counts as integers, unless some are not numbers or are too large."""
    return values.astype(np.int64) if is_count and (np.abs(values) < _LARGEST_COUNT).all() else values


def _name(variable: Variable) -> str:
    return f"{variable.name}_" if variable.name in _DRAW_AXES else variable.name


class _Axes:
    """Names the axes of arrays, and remembers the labels along each."""

    def __init__(self, posterior: Posterior) -> None:
        self._labels = posterior.labels
        self._coordinates: dict[str, Any] = {"chain": np.arange(posterior.chains), "draw": np.arange(posterior.length)}

    def of(self, variable: Variable) -> list[str]:
        names = [f"{_name(variable)}_dim_{axis}" for axis in range(len(variable.shape))]
        for axis, extent in enumerate(variable.shape):
            words = self._labels.along(variable, axis) or self._labels.coefficients.get(variable.name)
            self._coordinates[names[axis]] = words if words and all(words) else np.arange(1, extent + 1)
        return names

    def listing(self, variable: Variable, nodes: Iterable[str]) -> list[str]:
        """One axis, along some of a variable's nodes."""
        name, listed = f"{_name(variable)}_node", list(nodes)
        if self._coordinates.setdefault(name, listed) != listed:  # vectors, where the data list their elements
            self._coordinates[name := f"{_name(variable)}_observation"] = listed
        return [name]

    def dataset(self, arrays: dict[str, Array]) -> Any:
        import xarray

        return xarray.Dataset(arrays, {axis: self._coordinates[axis] for axes, _ in arrays.values() for axis in axes})
