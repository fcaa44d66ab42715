"""The expected response: the mean of an observed node's distribution, for fitted groups, a typical one or new ones."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from fullcond.arguments import one_of
from fullcond.data import Data, read_data
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Binomial, Distribution, Flat, MissingCount, Multinomial, Observable
from fullcond.distributions.means import is_categorical, mean, probabilities
from fullcond.distributions.urn_models import BetaBinomial
from fullcond.distributions.weighted import Weighted
from fullcond.errors import DataError, FullcondError, did_you_mean
from fullcond.expr.formula import Quantity, formula
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.graph.rows import MOST_ROWS
from fullcond.indexing import Floats
from fullcond.likelihood.censoring import Censored
from fullcond.likelihood.observations import Observations
from fullcond.likelihood.tricks import Trick
from fullcond.results.findings import named
from fullcond.results.new_data import FittedModel, Scenario, on_arrays, on_own_data
from fullcond.results.new_data.columns import formula_columns, given_arrays
from fullcond.results.predictive.averaging import Averaging
from fullcond.results.predictive.effects import latent_labels, of_single_rows, spare_groupings, varying_effects
from fullcond.results.predictive.forecast import refuse_rejections
from fullcond.results.predictive.quadrature import Integrand, evaluated
from fullcond.results.predictive.responses import censored, responses
from fullcond.run.draws import Draws
from fullcond.run.memory import refuse_if_too_large
from fullcond.spec import ModelSpec
from fullcond.spec.from_formula import read_columns

EFFECTS = {"fitted": "for the fitted groups", "zero": "for a typical group", "population": "averaged over new groups"}
_OF_TRIALS = (Binomial, BetaBinomial, Multinomial)


class Expectation:
    """The expected value of one response under some draws, and what becomes of each kind of effect in it."""

    def __init__(self, spec: ModelSpec, draws: Draws, seed: int, response: str | None, effects: str) -> None:
        self.spec, self.draws, self.seed, self.effects = spec, draws, seed, one_of("effects", effects, EFFECTS)
        self.model = model = FittedModel(spec)
        self.name = _chosen(model, response)
        above = model.reads.ancestors(model.reads.parents([self.name]), stop=model.observed)
        varying, labels = varying_effects(model) & above, latent_labels(model) & above
        if effects != "fitted" and not varying | labels and any(map(model.dimensions.has_units, above & model.latent)):
            nodes = named(sorted(filter(model.dimensions.has_units, above & model.latent)))
            raise FullcondError(
                f'`effects="{effects}"` is for effects that are drawn one by one from a population with unknown '
                f"parameters, unlike {nodes}. Leave it out."
            )
        self.own = of_single_rows(model, varying | labels, self.name)
        self.centred = varying if effects == "zero" else set()
        self.averaged = self.own & labels if effects == "fitted" else (varying | labels) - self.centred
        self.has_groups = bool((varying | labels) - (self.own & labels))
        self.distribution = _unweighted(self.statements(model.graph)[0].distribution)
        self.is_categorical = is_categorical(self.distribution)
        self.is_share = isinstance(self.distribution.untruncated, _OF_TRIALS)
        self.title = f"{self.name} per trial" if self.is_share else self.name

    def values(self, data: object) -> Floats:
        """Draws of the expected response, as (chain, draw, *the response's shape), and then its categories."""
        integrand, shape = self.integrand(self._scenario(data)), self.draws.values.shape[:2]
        count, size = math.prod(shape), len(integrand.vector)
        remedy = "Give fewer rows at a time. `fit.contrast` and `fit.r_squared` never hold them all."
        refuse_if_too_large(8 * count * size, f"{count:,} draws of {size:,} numbers", remedy)
        return evaluated(self.draws, [integrand], self.seed)[0].reshape(*shape, *integrand.shape)

    def statements(self, graph: Graph) -> list[Factor]:
        """The statements that give the response its distribution, as opposed to bounds on it."""
        factors = (factor for factor in graph.factors if factor.variable.name == self.name)
        return [factor for factor in factors if not isinstance(factor.distribution, Observable | Flat | MissingCount)]

    def observed(self) -> Floats:
        """The two ends of each observation, which differ if it is censored. A binomial's are per trial."""
        graph = self.draws.graph
        ends = np.tile(graph.variables[self.name].values, (2, 1))
        for term in self.draws.observations.terms:
            if isinstance(term, Censored) and term.nodes.variable.name == self.name:
                ends[:, term.nodes.elements.ravel()] = [end.ravel() for end in term.seen(graph.lowering)]
        return ends / self.trials(graph)

    def trials(self, graph: Graph) -> Floats:
        """What to divide each element by, so that counts out of different numbers can share an axis."""
        trials = np.ones(graph.variables[self.name].size)
        for factor in self.statements(graph):
            known = graph.lowering.constant(_trials_of(factor.distribution), factor.rows)
            trials[factor.elements.T] = 1 if known is None else np.where(known > 0, known, np.nan)
        return trials

    def categories(self, count: int) -> list[str]:
        """The names of a categorical response's values."""
        design = self.model.data.design
        words = (design and design.memory.get("response levels")) or self.model.data.labels.get(self.name, ())
        return [*words, *map(str, range(len(words) + 1, count + 1))]

    def weights(self, graph: Graph) -> Floats:
        """How many observations each of the response's elements stands for."""
        weights = np.zeros(graph.variables[self.name].size)
        for factor in self.statements(graph):
            weight = factor.distribution.weight if isinstance(factor.distribution, Weighted) else 1
            weights[factor.elements.T] = graph.lowering.scalar(weight, factor.rows).offset
        return weights

    @cached_property
    def spare(self) -> set[str]:
        """The columns of groups on which the expected value does not depend."""
        spare = spare_groupings(self.model, self.averaged | self.centred)
        if not (design := self.model.data.design):
            return spare
        terms = [*design.names, *(name for term in design.varying for name in term.names)]
        terms += [key for key in design.memory if key.startswith("levels ")]
        groups = words_in(*(term.group for term in design.varying if term.index in spare))
        return groups & formula_columns(design) - words_in(*terms)

    def with_groups(self, data: object) -> object:
        """New data, with any one group in each of the `spare` columns that they lack."""
        model, design = self.model, self.model.data.design
        if not self.spare or (self.name, 0) not in model.dimensions.of:
            return data
        given = read_columns(data) if design else read_data(data)
        along = formula_columns(design) if design else {name for name, _ in model.dimensions.of[self.name, 0].axes}
        lengths = [len(values) for name, values in given.arrays.items() if name in along and values.ndim]
        sizes = model.dimensions.of[self.name, 0].sizes if not design else []
        counts = (n for name in sizes if name in given.arrays for n in given.arrays[name].ravel())
        lengths += [int(n) for n in counts if 0 < n < MOST_ROWS]
        if design:  # with no length at all, the error should be about the other columns
            lengths.append(1)
        lacking = self.spare & along - {*given.arrays, *given.unreadable}
        if not lengths or not lacking:
            return data
        is_text = [name for name in lacking if design and design.memory[f"kind {name}"] == "labels"]
        labels = dict.fromkeys(is_text, ("any",)) if design else model.data.only(lacking).labels
        filled = Data({name: np.ones(lengths[0]) for name in lacking}, dict(labels))
        return [given if hasattr(data, "select_dtypes") else data, filled]

    def on(self, data: object) -> Scenario:
        """The model on new data. New rows need no column that the mean does not read, such as a standard error."""
        model, reads = self.model, self.model.reads
        given, rows = given_arrays(model, data), model.dimensions.of.get((self.name, 0))
        along = [name for name, axis in rows.axes if axis == 0] if rows else []
        lengths = {len(given.arrays[name]) for name in along if name in given.arrays and given.arrays[name].ndim}
        if rows and len(lengths) == 1 and (length := lengths.pop()) != rows.length:
            means = (formula(_expected(_unweighted(f.distribution), False)) for f in self.statements(model.graph))
            needed = reads.ancestors(symbol.name for expr in means for symbol in expr.symbols)
            unneeded = reads.ancestors(reads.parents([self.name])) - needed - model.observed - given.arrays.keys()
            ones = {n: np.ones((length, *model.data.arrays[n].shape[1:])) for n in unneeded & model.inputs & {*along}}
            given = replace(given, arrays=given.arrays | ones)
        return on_arrays(model, given, drawn=[self.name])

    def _scenario(self, data: object) -> Scenario:
        if data is None:
            return on_own_data(self.model.graph)
        try:
            return self.on(self.with_groups(data))
        except DataError as error:
            groups = spare_groupings(self.model, varying_effects(self.model))
            if self.effects == "fitted" and any(f"`{name}`" in error.message for name in groups):
                remedy = 'With `effects="zero"` or `effects="population"`, no group is needed.'
                raise DataError(f"{error.message} {remedy}", error.place) from None
            raise

    def integrand(
        self, scenario: Scenario, *, share: bool = False, also: Collection[str] = (), centred: Collection[str] = ()
    ) -> Integrand:
        """The expected response, or with `share` a binomial's share of its trials.

        Beside the nodes that `effects` settles, those in `also` are averaged over, and `centred` are at their centre.
        """
        of_new_rows = self.own - {f.variable.name for f, numbers in scenario.fitted.items() if (numbers >= 0).any()}
        averaged = {*self.averaged, *of_new_rows, *also} - self.centred
        averaging = Averaging(self.model.graph, scenario, averaged, {*self.centred, *centred})
        if self.spec.is_stan and scenario.graph is not self.model.graph:
            refuse_rejections(averaging.forecast, self.draws)
        variable, pieces = scenario.graph.variables[self.name], []
        is_modelled = np.zeros(variable.size, bool)
        for factor in self.statements(scenario.graph):
            before = len(averaging.sizes)
            vector = averaging.integrand(_expected(_unweighted(factor.distribution), share), factor)
            # The other statements' labels are summed over here too, and must not count this one again and again.
            pieces.append((factor.elements.ravel(), vector, np.prod(np.maximum(averaging.sizes[before:], 1.0))))
            is_modelled[factor.elements] = True
        sizes, width = averaging.sizes, len(pieces[0][1]) // len(pieces[0][0])
        if any(len(vector) != width * len(elements) for elements, vector, _ in pieces):
            raise FullcondError(f"The rows of `{self.name}` differ in their number of categories.")
        every = np.prod(np.maximum(sizes, 1.0))
        placed = [((e[:, None] * width + np.arange(width)).ravel(), v.scaled(own / every)) for e, v, own in pieces]
        vector = Vector.placed(variable.size * width, placed) + np.repeat(np.where(is_modelled, 0, np.nan), width)
        return Integrand(vector, sizes, (*variable.shape, width) if self.is_categorical else variable.shape)


def words_in(*terms: str) -> set[str]:
    """The names that a formula's terms are made of."""
    return {word.strip("`") for term in terms for word in (term, *re.findall(r"`[^`]+`|[\w.]+", term))}


def _chosen(model: FittedModel, response: str | None) -> str:
    """The response of this name; or else the only one that is not a predictor of another."""
    names = [variable.name for variable in responses(model.graph)]
    if response is None:
        last = [n for n in names if n not in model.reads.ancestors(model.reads.parents(set(names) - {n}))]
        if len(last) != 1:
            raise FullcondError(f"The model observes {named(names)}. Say which is meant, with `response=`.")
        response = last[0]
    if not isinstance(response, str) or response not in names:
        hint = did_you_mean(str(response), names)
        raise FullcondError(f"`{response}` is not an observed node. This model observes {named(names)}.{hint}")
    if response in {term.nodes.variable.name for term in Observations(model.graph).terms if isinstance(term, Trick)}:
        raise FullcondError(f"`{response}` only serves the zeros or ones trick, so its mean says nothing of the data.")
    return response


def _unweighted(distribution: Distribution) -> Distribution:
    return distribution.base if isinstance(distribution, Weighted) else distribution


def _expected(distribution: Distribution, share: bool) -> Quantity:
    if is_categorical(distribution):
        return probabilities(distribution)
    if share and isinstance(distribution, _OF_TRIALS):
        return mean(replace(distribution, n=1))
    return mean(distribution) / (_trials_of(distribution) if share else 1)


def _trials_of(distribution: Distribution) -> Quantity:
    """The number of trials of a binomial or the like, and otherwise 1."""
    base = _unweighted(distribution).untruncated
    return base.n if isinstance(base, _OF_TRIALS) else 1


def r_squared(expectation: Expectation) -> Floats:
    """At each draw, the variance of the expected values over itself plus the variance of the residuals."""
    draws, graph, name = expectation.draws, expectation.draws.graph, expectation.name
    variable = graph.variables[name]
    if expectation.is_categorical or expectation.distribution.value_rank:
        raise FullcondError(f"R-squared needs one number in each row, but `{name}` is a category or a vector.")
    if variable in censored(graph):
        raise FullcondError(f"R-squared needs residuals, and the censored values of `{name}` have none.")
    weights = expectation.weights(graph)
    seen = np.flatnonzero((weights > 0) & ~np.isnan(variable.values))
    if len(seen) < 2 or not np.ptp(observed := variable.values[seen]):
        raise FullcondError(f"R-squared needs observations that vary, and those of `{name}` do not.")
    shares = weights[seen] / weights[seen].sum()

    def ratio(values: Floats) -> Floats:
        explained, residual = (np.square(x - (x @ shares)[:, None]) @ shares for x in (values, observed - values))
        return np.asarray(explained / (explained + residual))

    integrand = expectation.integrand(on_own_data(graph))
    return evaluated(draws, [replace(integrand, vector=integrand.vector.take(seen))], expectation.seed, ratio)[0]
