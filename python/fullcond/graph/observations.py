"""What the data and the bounds make of each `~` statement: observed, unknown, truncated or constrained."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fullcond.dataflow.tables import Integers
from fullcond.distributions import Flat, Observable, Truncated
from fullcond.distributions.observable import Sum, Within
from fullcond.errors import ModelError
from fullcond.expr.formula import ONE, Expr, Index, Ref, at, formula, number, unfolded
from fullcond.graph.declare import Declarations
from fullcond.graph.relations import Definition, Factor, Relation, Role, Variable
from fullcond.graph.rows import Rows
from fullcond.language import syntax


def settle_roles(declarations: Declarations) -> list[Relation]:
    """Every relation of the model, in the order written, with each factor wholly observed or wholly unknown."""
    factors = [relation for relation in declarations.origins if isinstance(relation, Factor)]
    relations: list[Relation] = [relation for relation in declarations.origins if isinstance(relation, Definition)]
    censored = [factor for factor in factors if _is_censored(factor, factors, declarations)]
    for factor in factors:
        bounds = _bounds(factor, declarations)
        if bounds and factor not in censored:
            factor.distribution = Truncated(factor.distribution, *bounds)
        for part in _split(factor):
            relations.append(part)
            if bounds and factor in censored and isinstance(part, Factor) and part.is_unknown:
                relations.append(_changed(part, Role.IMPLIED, value=ONE, distribution=Within(part.target, *bounds)))
    for relation in list(relations):
        if isinstance(relation, Factor) and isinstance(relation.distribution, Sum):
            _eliminate_term(relation, relations, declarations)
    return sorted(relations, key=lambda relation: (relation.place.line, relation.place.column))


def _changed(factor: Factor, role: Role, where: Integers | None = None, **fields: object) -> Factor:
    part = factor.subset(np.arange(factor.rows.size) if where is None else where)
    part.__dict__.update(fields, role=role)
    part.__dict__.pop("log_density", None)
    return part


def _written_bounds(factor: Factor, declarations: Declarations) -> syntax.Bounds | None:
    statement = declarations.origins[factor][0].statement
    return statement.bounds if isinstance(statement, syntax.Stochastic) else None


def _bounds(factor: Factor, declarations: Declarations) -> tuple[Expr, Expr] | None:
    written, translator = _written_bounds(factor, declarations), declarations.origins[factor][1]
    if written is None or (written.lower is None and written.upper is None):
        return None
    if factor.event or isinstance(factor.distribution, Observable):
        raise ModelError(f"`{factor.distribution.names[0]}` cannot be bounded by `{written.kind}(,)`.", written.place)
    return translator.bound(written.lower, -math.inf), translator.bound(written.upper, math.inf)


def _is_censored(factor: Factor, factors: list[Factor], declarations: Declarations) -> bool:
    """Censoring confines a node, and truncation also rescales its density. `I(,)` is censoring in WinBUGS; JAGS takes
    it for truncation if the distribution's parameters are fixed, and refuses it otherwise.
    """
    written, bounds = _written_bounds(factor, declarations), _bounds(factor, declarations)
    if written is None or bounds is None:
        return False
    distribution = factor.distribution
    can_rescale = distribution.defines("log_tail")
    if written.kind == "C" or (written.kind == "I" and not _is_fixed(factor, factor.formulas, declarations)):
        return True
    if written.kind == "T" or _is_fixed(factor, list(bounds), declarations):
        if not can_rescale and not _is_fixed(factor, [*factor.formulas, *bounds], declarations):
            raise ModelError(
                f"`{distribution.names[0]}` can be truncated only if all its arguments are fixed.", written.place
            )
        return not can_rescale
    kinds = {other.kind for each in factors if (other := _written_bounds(each, declarations))}
    is_winbugs = "C" in kinds or any(_only_winbugs_allows(each, declarations) for each in factors)
    if is_winbugs == ("T" in kinds):
        raise ModelError(
            "`I(,)` with a random bound has two meanings, with different posteriors. Write `T(,)` for JAGS's, "
            "a prior rescaled to fit the bounds, or `C(,)` for WinBUGS's, a plain constraint.",
            written.place,
        )
    return is_winbugs


def _only_winbugs_allows(factor: Factor, declarations: Declarations) -> bool:
    written, bounds = _written_bounds(factor, declarations), _bounds(factor, declarations)
    if written is None or bounds is None or written.kind != "I":
        return isinstance(factor.distribution, Flat)
    if not _is_fixed(factor, factor.formulas, declarations):
        return True
    bounded_by = {symbol for bound in bounds for symbol in bound.symbols if isinstance(symbol, Variable)}
    return any(  # nodes that bound each other, to put them in order
        factor.variable in bound.symbols
        for variable in bounded_by
        for other in variable.relations
        if isinstance(other, Factor) and other is not factor and other in declarations.origins
        for bound in _bounds(other, declarations) or ()
    )


def _is_fixed(factor: Factor, formulas: list[Expr], declarations: Declarations) -> bool:
    return not any(declarations.dependence.lowering.flat(expr, factor.rows).vector.blocks for expr in formulas)


def _split(factor: Factor) -> Iterator[Relation]:
    variable = factor.variable
    missing = np.isnan(variable.values[factor.elements]).reshape(factor.rows.size, -1)
    counts = missing.sum(axis=1)
    whole, partial, unseen = map(
        np.flatnonzero, (counts == 0, (counts > 0) & ~missing.all(axis=1), missing.all(axis=1))
    )
    parts: list[Relation] = [_changed(factor, Role.OBSERVED, whole)] if len(whole) else []
    if len(unseen):
        parts.append(part := _changed(factor, Role.LATENT, unseen))
        if isinstance(function := factor.distribution, Observable):
            parts[-1] = _defined_as(part, formula(function.result))
    if len(partial):
        variable.owner[factor.elements[partial]] = -1  # the observed elements are plain data, and the gaps are nodes
        parts.append(_gaps(factor, factor.elements[partial].ravel()[missing[partial].ravel()]))
        yield _changed(factor, Role.OBSERVED, partial)
    for part in parts:
        variable.add(part)
        yield part


def _defined_as(factor: Factor, value: Expr) -> Definition:
    shared = factor.variable, factor.target, factor.rows, factor.elements, factor.place, factor.loops, factor.mentions
    return Definition(*shared, factor.row, translate=lambda: value)


def _gaps(factor: Factor, elements: Integers) -> Factor:
    """The missing elements of partly observed vectors. Each is a node of its own, which that factor alone informs."""
    if factor.distribution.support.lower != -math.inf or factor.distribution.value_rank > 1:
        name = factor.variable.element_name(int(elements[0]))
        message = (
            f"`{name}` is missing, but a `{factor.distribution.names[0]}` node must be observed whole or not at all."
        )
        raise ModelError(message, factor.place)
    counters = [Index(name) for name in "ijklmn"[: len(factor.variable.shape)]]
    indices = np.unravel_index(elements, factor.variable.shape)
    rows = Rows(len(elements), {counter: index + 1 for counter, index in zip(counters, indices, strict=True)})
    target = Ref.of(factor.variable, *counters)
    return Factor(
        factor.variable, target, rows, elements, factor.place, {}, translate=Flat, role=Role.LATENT, value=target
    )


def _eliminate_term(observed: Factor, relations: list[Relation], declarations: Declarations) -> None:
    """An observed sum fixes one of its terms, given the others. That term keeps its density but is no longer sampled."""
    assert isinstance(observed.distribution, Sum)
    terms, dependence = observed.distribution.terms, declarations.dependence
    for position in range(int(number(terms.shape[0]) or 0), 0, -1):
        term = unfolded(at(terms, position))
        if not isinstance(term, Ref) or not isinstance(variable := term.head, Variable):
            continue
        elements = dependence.elements(term, observed.rows)[1]
        owners = list(variable.owners(elements))
        is_free = all(isinstance(owner, Factor) and owner.is_unknown and not owner.event for owner, _ in owners)
        if owners and is_free and len(set(elements.tolist())) == len(elements) == observed.rows.size:
            for owner, where in owners:
                assert isinstance(owner, Factor)
                taken = variable.slot[elements[where]]
                kept = np.setdiff1d(np.arange(owner.rows.size), taken)
                relations.remove(owner)
                relations.append(_changed(owner, Role.IMPLIED, taken))
                if len(kept):
                    relations.append(_changed(owner, Role.LATENT, kept))
                    variable.add(relations[-1])
            others = sum(at(terms, k) for k in range(1, int(number(terms.shape[0]) or 0) + 1) if k != position)
            fixed = replace(
                _defined_as(observed, formula(observed.value - others)),
                variable=variable,
                target=term,
                elements=elements,
            )
            variable.add(fixed)
            relations[relations.index(observed)] = fixed
            observed.variable.owner[observed.elements] = -1
            return
    if not _is_fixed(observed, observed.formulas, declarations):
        raise ModelError("An observed `dsum` needs a term that is itself an unobserved random node.", observed.place)
