"""Which of a model's unknowns are the effects of groups, and which belong to single rows."""

from __future__ import annotations

from collections.abc import Collection

from fullcond.distributions import Normal, StudentT
from fullcond.expr.formula import Expr, Symbol, formula, is_call, number, unfolded
from fullcond.expr.linear import NotLinearError, slope
from fullcond.graph.relations import Factor, Role
from fullcond.results.labels import references
from fullcond.results.new_data import FittedModel
from fullcond.results.plates import group_level


def varying_effects(model: FittedModel) -> set[str]:
    """The names of the effects of groups or rows, centred or not. A path in time has no population to be drawn from."""
    graph = model.graph
    serial = {relation.variable for group in graph.order if graph.is_cyclic(group) for relation in group}
    standardised = [factor for factor in graph.with_role(Role.LATENT) if _is_standardised(model, factor)]
    return {
        factor.variable.name
        for factor in (*group_level(graph), *standardised)
        if factor.variable not in serial and factor.distribution.can_draw
        if model.dimensions.has_units(factor.variable.name)
    }


def effects_of(model: FittedModel, column: str | None) -> set[str]:
    """The names that a column of groups indexes, with all that those rest on."""
    used = references(expr for relation in model.graph.relations for expr in relation.formulas)
    indexed = {ref.head.name for ref in used if any(inner.head.name == column for inner in references(ref.parts))}
    return model.reads.ancestors(indexed)


def _is_standardised(model: FittedModel, factor: Factor) -> bool:
    """Whether these are standard normal nodes that an unknown scale multiplies, as in `a[j] <- mu + sigma * z[j]`."""
    prior = factor.distribution
    if not isinstance(prior, Normal) or (number(prior.mean), number(prior.precision)) != (0, 1):
        return False

    def is_scale(expr: Expr) -> bool:
        sources = model.reads.sources(symbol.name for symbol in expr.symbols)
        return factor.variable not in expr.symbols and not sources.isdisjoint(model.parameters)

    def has_scaled_term(expr: Expr) -> bool:
        if factor.variable not in expr.symbols:
            return False
        parts = (expr := unfolded(expr)).parts
        is_scaled = is_call(expr, "mul", "div") and any(map(is_scale, parts)) and _is_linear(expr, [factor.variable])
        return is_scaled or any(map(has_scaled_term, parts))

    return any(has_scaled_term(expr) for reader in model.graph.readers[factor] for expr in reader.formulas)


def _is_linear(expr: Expr, variables: Collection[Symbol]) -> bool:
    """Whether a formula is linear in all of these variables at once."""
    try:
        return all(slope(expr, variable).symbols.isdisjoint(variables) for variable in variables)
    except NotLinearError:
        return False


def latent_labels(model: FittedModel) -> set[str]:
    """The discrete unknowns of groups or rows, such as a mixture's labels, but for the states of a series."""
    names = {f.variable.name for f in model.graph.with_role(Role.LATENT) if f.distribution.support.whole}
    return {
        name
        for name in names & model.latent
        if model.dimensions.has_units(name) and name not in model.reads.ancestors(model.reads.parents([name]))
    }


def of_single_rows(model: FittedModel, names: set[str], response: str) -> set[str]:
    """The names, among these, that have a node for each observation of the response and affect no other data."""
    reads, dimensions = model.reads, model.dimensions.of
    rows = {dimension for (name, _), dimension in dimensions.items() if name == response and dimension.of_units}
    if not rows or any(dimension.of_groups for dimension in rows):
        return set()
    graph = model.graph
    series = {relation.variable.name for group in graph.order if graph.is_cyclic(group) for relation in group}
    shared = reads.ancestors((model.responses | series) - {response}, stop=[response])
    return {name for name in names - shared if rows <= {d for (other, _), d in dimensions.items() if other == name}}


def is_in_lagged_residuals(model: FittedModel, response: str, column: str) -> bool:
    """Whether an autoregression reads the column's effect at earlier times too, as in `rho * (y[t-1] - mu[t-1])`."""
    reads = model.reads
    above = reads.ancestors(reads.parents([response]))
    if response not in above:
        return False
    carriers = {name for name in above - {response} if column in reads.ancestors([name], stop=[response])}
    formulas = (expr for each in model.graph.relations if each.variable.name in above for expr in each.formulas)
    return any(ref.head.name in carriers and any(map(_is_lag, ref.parts)) for ref in references(formulas))


def is_linear_autoregression(model: FittedModel, response: str) -> bool:
    """Whether the response is normal or t with a mean that is linear in its past, which the past's means then give."""
    reads, graph = model.reads, model.graph
    loop = {graph.variables[name] for name in reads.ancestors([response]) if response in reads.ancestors([name])}
    for relation in (relation for variable in loop for relation in variable.relations):
        if isinstance(relation, Factor) and not isinstance(relation.distribution, Normal | StudentT):
            return False
        mean = relation.distribution.centre if isinstance(relation, Factor) else relation.formulas[0]
        if not _is_linear(formula(mean), loop):
            return False
    return True


def _is_lag(index: Expr) -> bool:
    """Whether an index is a sum, such as `t - 1`."""
    return is_call(unfolded(index), "add")


def spare_groupings(model: FittedModel, effects: set[str]) -> set[str]:
    """The columns that only say which of these effects a row has, so that an average over the effects needs none."""
    indices = index_columns(model)
    distinguishing = set(filter(model.dimensions.has_units, (model.inputs | model.latent) - effects - indices))
    return {
        column
        for column in indices
        if model.dimensions.has_units(column)
        and (picked := effects_of(model, column)) & effects
        and picked.isdisjoint(distinguishing)
    }


def index_columns(model: FittedModel) -> set[str]:
    """The data that pick elements of other arrays, as `g` does in `a[g[i]]`."""
    used = references(expr for relation in model.graph.relations for expr in relation.formulas)
    return {inner.head.name for ref in used for inner in references(ref.parts)} & model.graph.data.arrays.keys()
