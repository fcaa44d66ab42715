"""Splitting each `~` statement into its observed and its unknown nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fullcond.distributions import Flat, LogLikelihood, MissingCount, Multinomial, Observable
from fullcond.distributions.domains import REAL_VECTOR
from fullcond.distributions.observable import Sum
from fullcond.errors import DataError, ModelError
from fullcond.expr.formula import Expr, Index, Quantity, Ref, at, coefficient, formula, unfolded
from fullcond.graph.build.bounds import Bounds
from fullcond.graph.build.declare import Declarations
from fullcond.graph.dependence import Dependence
from fullcond.graph.relations import Definition, Factor, Relation, Role, Variable
from fullcond.graph.rewriting import rewriter
from fullcond.graph.rows import Rows
from fullcond.indexing import Flags, Integers, complement, groups, unique

_MOST_CELLS = 64


def settle_roles(declarations: Declarations) -> list[Relation]:
    """Every relation of the model, in the order written, with each factor wholly observed or wholly unknown."""
    relations: list[Relation] = [relation for relation in declarations.origins if isinstance(relation, Definition)]
    bounds = Bounds(declarations)
    bounded = [bounds.applied(relation) for relation in declarations.origins if isinstance(relation, Factor)]
    for factor, constraint in bounded:
        relations += _split(factor)
        relations += [constraint] if constraint else []
    for relation in list(relations):
        if isinstance(relation, Factor) and isinstance(total := relation.distribution, Sum):
            _eliminate_term(relation, total, relations, declarations.dependence)
    return sorted(relations, key=lambda relation: (relation.place.line, relation.place.column))


def _split(factor: Factor) -> Iterator[Relation]:
    """Split a factor into the rows that are observed, partly observed and unobserved."""
    variable, distribution = factor.variable, factor.distribution
    missing = np.isnan(variable.values[factor.elements]).reshape(factor.rows.size, -1)
    some, every = missing.any(axis=1), missing.all(axis=1)
    whole, partial, unseen = map(np.flatnonzero, (~some, some & ~every, every))
    parts: list[Relation] = [factor.part(Role.OBSERVED, whole if some.any() else None)] if len(whole) else []
    if len(unseen):
        unknown = factor.part(Role.LATENT, None if every.all() else unseen)
        if isinstance(distribution, LogLikelihood):
            message = f"`{unknown.node_name(0)}` must be observed for `dloglik` to count. Give it any value, such as 0."
            raise ModelError(message, factor.place)
        if isinstance(distribution, Observable):
            parts.append(unknown.defined_as(formula(distribution.result)))
        else:
            parts.append(unknown)
    if len(partial):
        variable.owner[factor.elements[partial]] = -1  # the observed elements are plain data, and the gaps are nodes
        if isinstance(distribution, Multinomial):
            parts += _missing_cells(factor.part(Role.OBSERVED, partial), distribution.n, missing[partial])
        else:
            parts.append(_gaps(factor, factor.elements[partial].ravel()[missing[partial].ravel()]))
        yield factor.part(Role.OBSERVED, partial)
    for part in parts:
        variable.add(part)
        yield part


def _gaps(factor: Factor, elements: Integers) -> Factor:
    """Make the missing elements of partly observed vectors into nodes, with a flat prior and that factor as child."""
    if factor.distribution.support is not REAL_VECTOR:
        name = factor.variable.element_name(int(elements[0]))
        rule = f"a `{factor.distribution.names[0]}` node must be observed whole or not at all"
        raise ModelError(f"`{name}` is missing, but {rule}.", factor.place)
    counters = [Index("ijklmn"[axis % 6]) for axis in range(len(factor.variable.shape))]
    indices = np.unravel_index(elements, factor.variable.shape)
    rows = Rows(len(elements), {counter: index + 1 for counter, index in zip(counters, indices, strict=True)})
    target = Ref.of(factor.variable, *counters)
    return Factor(
        factor.variable, target, rows, elements, factor.place, {}, translate=Flat, role=Role.LATENT, value=target
    )


def _missing_cells(factor: Factor, trials: Quantity, missing: Flags) -> Iterator[Relation]:
    """Make the missing cells of multinomial vectors into nodes. The last in each vector is what the others leave."""
    count = missing.shape[1]
    if count > _MOST_CELLS:
        limit = f"a `dmulti` node of more than {_MOST_CELLS} cells must be observed whole or not at all"
        raise ModelError(f"`{factor.node_name(0)}` has missing cells, but {limit}.", factor.place)
    values = factor.variable.values[factor.elements]
    if (is_wrong := ~missing & ((values < 0) | (values != np.floor(values)))).any():
        name = factor.variable.element_name(int(factor.elements[is_wrong][0]))
        raise DataError(f"`{name}` is {values[is_wrong][0]:g}, but the cells of `dmulti` are counts.", factor.place)
    cells = [formula(at(factor.target, k + 1)) for k in range(count)]

    def node(k: int, where: Integers) -> Factor:
        shared = factor.variable, cells[k], factor.rows.take(where), factor.elements[where, k], factor.place
        return Factor(*shared, factor.loops, translate=lambda: MissingCount(trials), role=Role.LATENT, value=cells[k])

    for last, where in groups(count - 1 - missing[:, ::-1].argmax(axis=1)):
        yield from (node(k, where[missing[where, k]]) for k in range(last) if missing[where, k].any())
        yield node(last, where).defined_as(formula(trials - sum(cells[:last] + cells[last + 1 :])))


def _eliminate_term(observed: Factor, total: Sum, relations: list[Relation], dependence: Dependence) -> None:
    """Make one term of an observed `dsum` a definition: the total minus the other terms.

    That term keeps its density, but is not sampled. `relations` is changed in place.
    """
    counts = dependence.lowering.whole_numbers(total.terms.shape[0], observed.rows)
    if (counts != counts[0]).any():
        raise ModelError("An observed `dsum` must have the same number of terms all round its loop.", observed.place)
    without_unused = rewriter(dependence, lambda *_: None)
    terms = [unfolded(without_unused(unfolded(at(total.terms, k)), observed.rows)) for k in range(1, counts[0] + 1)]
    free = [found for term in reversed(terms) if (found := _free(term, observed.rows, dependence))]
    if not free and 1 < observed.rows.size <= _MOST_CELLS:  # as in a table's margins, where sums share their terms
        rows = [observed.part(Role.OBSERVED, np.array([row])) for row in range(observed.rows.size)]
        relations[relations.index(observed) : relations.index(observed) + 1] = rows
        for row in rows:
            observed.variable.add(row)
            _eliminate_term(row, total, relations, dependence)
        return
    if not free:
        if Dependence().fixed(total.result, observed.rows) is None:  # afresh, as terms may have been eliminated
            message = "An observed `dsum` needs a term that is itself an unobserved random node."
            raise ModelError(message, observed.place)
        if any(isinstance(parent, Definition) for parent in dependence.parents(observed)):
            _check_last_margin(observed, terms, relations)
        return

    multiple, term, elements, owners = min(free, key=_is_count)  # a count cannot make up for terms that are not whole
    variable = owners[0][0].variable
    rest = formula((observed.value - (sum(terms) - multiple * term)) / multiple)
    if [coefficient(each)[1] for each in terms].count(term) > 1:
        raise ModelError("A node may stand only once in an observed `dsum`.", observed.place)
    for owner, where in owners:
        taken = variable.slot[elements[where]]
        kept = complement(taken, owner.rows.size)
        relations.remove(owner)
        relations.append(replace(owner.part(Role.IMPLIED, taken), total=observed.part(Role.OBSERVED, where)))
        if len(kept):
            relations.append(owner.part(Role.LATENT, kept))
            variable.add(relations[-1])
    computed = replace(observed.defined_as(rest), variable=variable, target=term, elements=elements)
    variable.add(computed)
    relations[relations.index(observed)] = computed
    observed.variable.owner[observed.elements] = -1


def _check_last_margin(observed: Factor, terms: list[Expr], relations: list[Relation]) -> None:
    """A sum that follows from the others closes a table, which moves of one count connect only if it is 2 by 2."""
    variables = {symbol for term in terms for symbol in term.symbols}
    free = [r for r in relations if isinstance(r, Factor) and r.variable in variables and r.is_unknown]
    if sum(factor.rows.size for factor in free if factor.distribution.support.whole) > 1:
        message = "Counts with both their row and column sums observed can be sampled only in a 2 by 2 table."
        raise ModelError(message, observed.place)


class _Free(NamedTuple):
    """A multiple of a different unobserved random node in every row, which can be eliminated."""

    multiple: float
    term: Ref
    elements: Integers
    owners: list[tuple[Factor, Integers]]


def _is_count(free: _Free) -> bool:
    return any(owner.distribution.support.whole for owner, _ in free.owners)


def _free(term: Expr, rows: Rows, dependence: Dependence) -> _Free | None:
    multiple, term = coefficient(term)
    if not isinstance(term, Ref) or not isinstance(term.head, Variable):
        return None
    elements = dependence.elements(term, rows)[1]
    owners = [
        (owner, where)
        for owner, where in term.head.owners(elements)
        if isinstance(owner, Factor) and owner.is_unknown and not owner.event
    ]
    is_free = sum(len(where) for _, where in owners) == len(unique(elements)) == len(elements) == rows.size
    return _Free(multiple, term, elements, owners) if is_free else None
