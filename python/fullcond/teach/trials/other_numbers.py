"""Other data and constants for a model: near its own, or small and of order one, with the same structure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from fullcond.distributions import Observable
from fullcond.expr.formula import Array, Index, Ref, formula
from fullcond.expr.traversal import subformulas
from fullcond.frontends import syntax
from fullcond.frontends.syntax import terms_in
from fullcond.graph.build.declare import statements_in
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import structural, trials
from fullcond.graph.relations import Definition, Factor, Role, Variable
from fullcond.indexing import Floats, Integers
from fullcond.teach.trials.states import SEED, of_order_one

_SIZES = (7, 11, 13, 17, 19, 23)  # of loops, shortest first: primes, so that no design is balanced by chance


def is_constant(variable: Variable) -> bool:
    """A number that the model's text names, as in `a <- 2`."""
    if variable.shape or not variable.relations:
        return False
    return all(isinstance(relation, Definition) and not relation.formula.symbols for relation in variable.relations)


def right_sides(block: Sequence[syntax.Statement]) -> list[syntax.Term]:
    statements = (written.statement for written in statements_in(block))
    return [each.distribution if isinstance(each, syntax.Stochastic) else each.value for each in statements]


def names_in_indices(block: Sequence[syntax.Statement]) -> set[str]:
    """Such as the p of `beta[1:p]`, which the graph knows only as a number."""
    terms = terms_in(*right_sides(block), *(written.statement.target for written in statements_in(block)))
    indices = (index for term in terms if isinstance(term, syntax.Name) for index in term.indices or ())
    return {term.name for term in terms_in(*indices) if isinstance(term, syntax.Name)}


def numbers_of(graph: Graph) -> dict[str, Floats]:
    """The data and the named constants."""
    first, constants = np.zeros(1, np.int64), filter(is_constant, graph.variables.values())
    named = {variable.name: graph.lowering.elements(variable, first).offset.reshape(()) for variable in constants}
    return {**graph.data.arrays, **named}


def other_values(
    graph: Graph, in_indices: set[str], order_one: bool, seed: int = SEED
) -> Iterator[tuple[str, Floats, Floats]]:
    """Each name that can change, with its values brought to order one if that is asked for, and then moved at random.

    The first step keeps all numbers in their order, so a model that the second makes impossible can still take it.
    """
    rng, fixed, whole = np.random.default_rng(seed), structural(graph) | in_indices, trials(graph)
    is_shared_out = any(f.event and f.distribution.support.whole for f in graph.factors)
    numbers = {name: values for name, values in numbers_of(graph).items() if name in graph.variables}
    taken = {float(values) for values in numbers.values() if not values.ndim}  # so that no two counts are equal
    for name, values in numbers.items():
        observed = [factor for factor in graph.with_role(Role.OBSERVED) if factor.variable.name == name]
        if name in fixed or (name in whole and is_shared_out) or any(map(_cannot_move, observed)):
            continue
        is_count = name in whole or any(factor.distribution.support.whole for factor in observed)
        start = _scaled(values, is_count, order_one)
        if observed:
            moved: Floats = start.flatten()
            for factor in observed:
                moved[factor.elements] = _other_observations(graph, factor, moved[factor.elements], order_one, rng)
            moved = moved.reshape(values.shape)
        elif is_count:
            moved = start + start // 20 + rng.integers(2, 5, values.shape)
        else:
            moved = _other_constants(start, rng)
        if is_count and not values.ndim:
            moved = np.array(next(float(n) for n in count(int(moved)) if n not in taken))
            taken.add(float(moved))
        yield name, start, moved


def _cannot_move(factor: Factor) -> bool:
    """Whether these observations are a constraint, or vectors that could not move freely."""
    distribution = factor.distribution
    return isinstance(distribution, Observable) or (bool(factor.event) and distribution.support.lower != -np.inf)


def _is_positive_definite(values: Floats) -> bool:
    return values.ndim == 2 and np.array_equal(values, values.T) and bool((np.diag(values) > 0).all())


def _scaled(values: Floats, is_count: bool, order_one: bool) -> Floats:
    if not order_one:
        return values
    if _is_positive_definite(values):
        scales = np.sqrt(of_order_one(np.diag(values)) / np.diag(values))
        return np.asarray(np.outer(scales, scales) * values)
    return np.ceil(of_order_one(values)) if is_count else of_order_one(values)


def _other_constants(values: Floats, rng: np.random.Generator) -> Floats:
    """Vary constants, keeping signs, and keeping probabilities, 0/1 indicators and positive definite matrices so."""
    if _is_positive_definite(values):
        scales = rng.uniform(0.6, 0.9, len(values))
        return np.outer(scales, scales) * (values + 0.2 * np.sqrt(np.outer(np.diag(values), np.diag(values))))
    shrunk = values * rng.uniform(0.6, 0.9, values.shape)
    is_small = (np.abs(values) <= 1) & (values != 0)
    moved = np.where(is_small, shrunk, np.where(values == 0, rng.uniform(0.1, 0.4, values.shape), 2 * values - shrunk))
    if not values.ndim:
        return moved
    is_indicator = np.isin(values, (0, 1)).all(axis=0) & (values == 0).any(axis=0) & (values == 1).any(axis=0)
    flipped = values.copy()
    flipped[::3] = 1 - values[::3]
    return np.where(is_indicator, flipped, moved)


def _other_observations(
    graph: Graph, factor: Factor, values: Floats, order_one: bool, rng: np.random.Generator
) -> Floats:
    support = factor.distribution.support
    bounds = (graph.dependence.fixed(formula(bound), factor.rows) for bound in (support.lower, support.upper))
    lower, upper = (
        values if bound is None else _scaled(bound, support.whole, order_one).reshape(-1, *[1] * len(factor.event))
        for bound in bounds
    )
    if support.whole:
        steps = rng.integers(-1, 2, values.shape)
        if len(values) > 3:  # a formula may have a case for 0, or for 1
            steps.flat[[values.argmin(), values.argmax()]] = 0
        return np.clip(values + steps, lower, upper)
    size = 0.1 * np.abs(values) + 0.1 * (values == 0)
    size = 6 * size + np.nanstd(values) if order_one else np.nanstd(values) or size
    moved = values + size * rng.uniform(-0.5, 0.5, values.shape)
    return np.asarray(np.clip(moved, (lower + values) / 2, (upper + values) / 2))


def other_sizes(graph: Graph, arrays: Mapping[str, Floats], small: bool, share: float = 0) -> dict[str, Floats]:
    """Give each loop that ends at a number in the data a length of its own: a little shorter or, if `small`, only a
    few rows, or this `share` of them if that is more.
    """
    sizes, axes = _loops(graph, arrays)
    rng, rows = np.random.default_rng(SEED), dict[str, Integers]()
    for rank, (name, size) in enumerate(sorted(sizes.items(), key=lambda item: item[1])):
        wanted = max(_SIZES[min(rank, len(_SIZES) - 1)], int(share * size)) if small else size
        wanted = wanted if small and rank == len(sizes) - 1 else min(wanted, size - 1)  # only the longest may grow
        length = next(n for n in count(max(wanted, 2)) if n != size and n not in map(len, rows.values()))
        columns = [np.nan_to_num(arrays[a]) for (a, _), loop in axes.items() if loop == name and arrays[a].ndim == 1]
        extremes = [row for values in columns for row in (values.argmin(), values.argmax())]
        kept = list(dict.fromkeys([*extremes, *rng.permutation(size)[:length]])) if small else range(size)
        rows[name] = np.resize(sorted(kept[:length]), length)
    changed = {}
    for name, values in arrays.items():
        for axis, extent in enumerate(values.shape):
            alike = [size for size in sizes if sizes[size] == extent]
            if loop := axes.get((name, axis), alike[0] if small and len(alike) == 1 else None):
                changed[name] = values = values.take(rows[loop], axis)
    for name in structural(graph) & (arrays.keys() - sizes.keys()):  # labels of groups that have gone
        labels = changed.get(name, arrays[name])
        alike = [size for size in sizes if sizes[size] == np.nan_to_num(arrays[name]).max(initial=0)]
        if labels.ndim and alike:
            groups = min(len(rows[size]) for size in alike)
            changed[name] = np.where(labels > 0, (labels - 1) % groups + 1, labels)
            if len(np.unique(changed[name])) < groups:  # an empty group would not be a child of its parents
                changed[name] = (np.arange(labels.size, dtype=float) % groups + 1).reshape(labels.shape)
    return changed | {name: np.array(float(len(kept))) for name, kept in rows.items()}


def _loops(graph: Graph, arrays: Mapping[str, Floats]) -> tuple[dict[str, int], dict[tuple[str, int], str]]:
    """The numbers in the data at which loops end, and which of them each (array, axis) runs over."""
    sizes, axes = dict[str, int](), dict[tuple[str, int], str]()
    events = {extent for factor in graph.factors for extent in factor.event}
    for relation in graph.relations:
        ends: dict[Index, str] = {}
        for counter, values in relation.loops.items():
            last = values.last if isinstance(values, Array) else values
            if isinstance(last, Ref) and not last.parts and last.head.name in arrays:
                size = int(arrays[last.head.name])
                if size > 1 and size not in events:
                    ends[counter], sizes[last.head.name] = last.head.name, size
        for ref in subformulas([relation.target, *relation.formulas]):
            if isinstance(ref, Ref) and ref.head.name in arrays:
                for axis, (index, extent) in enumerate(zip(ref.parts, arrays[ref.head.name].shape, strict=False)):
                    if isinstance(index, Index) and index in ends and sizes[ends[index]] == extent:
                        axes[ref.head.name, axis] = ends[index]
    return sizes, axes
