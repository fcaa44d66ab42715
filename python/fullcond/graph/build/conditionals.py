"""Priors that are written as each node's conditional given the others, which WinBUGS allows though they form cycles.

Such conditionals need not belong to any joint distribution (Besag 1974). Two kinds are replaced by the joint that they
define, and refused if they define none: nodes that bound each other, and normal nodes that are regressed on each other.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fullcond.dataflow.symbols import named
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Flat, Gamma, Normal, Truncated, Uniform
from fullcond.distributions.neighbours import MOST_DENSE
from fullcond.distributions.observable import Within
from fullcond.distributions.spatial import IntrinsicMap, UnconstrainedCAR
from fullcond.errors import DataError, ModelError
from fullcond.expr.formula import ONE, Apply, Array, Expr, Ref, at, formula, is_call, substitute, unfolded
from fullcond.expr.functions import largest, over, smallest
from fullcond.graph.components import components
from fullcond.graph.dependence import Dependence
from fullcond.graph.edges import strong_components
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Relation, Role, Variable
from fullcond.graph.rows import ONE_ROW, Rows
from fullcond.indexing import Floats, Integers

_Node = tuple[Variable, int]
_TOLERANCE = 1e-6


def with_joint_priors(relations: list[Relation], dependence: Dependence) -> list[Relation]:
    """The relations, with each cycle of these two kinds replaced. Other cycles are left to be refused."""
    for group in list(components(relations, dependence.parents)):
        if len(group) == 1 and group[0] not in dependence.parents(group[0]):
            continue
        factors = _on_cycles(group, dependence)
        if not factors or not all(factor.is_unknown for factor in factors):
            continue
        if all(isinstance(factor.distribution, Uniform | Truncated) for factor in factors):
            joint = list(_ordered(factors, dependence))
        else:
            joint = _normal_field(factors, group, dependence)
        if joint:
            relations = [relation for relation in relations if relation not in factors] + joint
            for factor in joint:
                if factor.is_unknown:
                    factor.variable.add(factor)
            dependence.forget()
    return sorted(relations, key=lambda relation: (relation.place.line, relation.place.column))


def _on_cycles(group: list[Relation], dependence: Dependence) -> list[Factor]:
    """The factors that have a node which is its own ancestor."""
    if not any(isinstance(relation, Factor) and relation.is_unknown for relation in group):
        return []
    starts, (reader, read) = dependence.edges(group)
    if (read < reader).all():
        return []
    circle = strong_components(int(starts[-1]), (reader, read))
    owners = np.searchsorted(starts, reader[circle[reader] == circle[read]], side="right") - 1
    return [relation for k in np.unique(owners) if isinstance(relation := group[k], Factor)]


def _ordered(factors: list[Factor], dependence: Dependence) -> Iterator[Factor]:
    """Nodes that bound each other have their own densities, confined to where the order holds."""
    larger = _order_of(factors, dependence)
    far = dependence.lowering.given({factor: Vector.constant(np.inf, factor.rows.size) for factor in factors})
    tops = {factor.variable: np.full(factor.variable.size, np.inf) for factor in factors}
    for factor in factors:
        tops[factor.variable][factor.elements] = far.scalar(_bounded(factor).upper, factor.rows).offset
    for group in components(larger, lambda node: larger.get(node, [])):  # the largest first
        variable, element = group[0]
        if len(group) > 1 or group[0] in larger.get(group[0], []):
            raise _no_joint(factors[0], "no values can be in this order")
        tops[variable][element] = min(tops[each][k] for each, k in [group[0], *larger.get(group[0], [])])

    for factor in factors:
        given = _bounded(factor)
        if isinstance(given.base, Flat):  # from the nodes below it to the highest value that leaves room above
            top = tops[factor.variable].reshape(factor.variable.shape)
            first, *others = np.unique(top.flat[factor.elements])
            highest = at(named("highest", top), *factor.reference.parts) if others else formula(first)
            yield factor.with_distribution(Truncated(given.base, given.lower, highest))
        else:
            yield factor.with_distribution(given.base)
        constraint = factor.with_distribution(Within(factor.target, given.lower, given.upper))
        yield replace(constraint, role=Role.IMPLIED, value=ONE)


def _bounded(factor: Factor) -> Truncated:
    given = factor.distribution
    assert isinstance(given, Uniform | Truncated)
    return given if isinstance(given, Truncated) else Truncated(Flat(), given.lower, given.upper)


def _order_of(factors: list[Factor], dependence: Dependence) -> dict[_Node, list[_Node]]:
    """For each node, those that are said to be larger. The statements of both nodes in a pair must say so."""
    below, above = dict[tuple[_Node, _Node], Factor](), dict[tuple[_Node, _Node], Factor]()
    for factor in factors:
        given = _bounded(factor)
        if any(dependence.fixed(formula(value), factor.rows) is None for _, value, _ in given.base.parameters):
            raise _no_joint(factor, "with random parameters the prior's constant matters, and it is not given")
        nodes = [(factor.variable, int(element)) for element in factor.elements]
        for bound, extreme, pairs in ((given.lower, "max", below), (given.upper, "min", above)):
            for row, other in _bounding(formula(bound), factor.rows, extreme, dependence):
                if other is None:
                    raise _no_joint(factor, f"a bound is not a fixed number, one of them, or the `{extreme}` of such")
                pairs[(other, nodes[row]) if pairs is below else (nodes[row], other)] = factor
    larger: dict[_Node, list[_Node]] = {}
    for (low, high), factor in (below | above).items():
        if (low, high) not in below or (low, high) not in above:
            order = " is below ".join(f"`{variable.element_name(element)}`" for variable, element in (low, high))
            raise _no_joint(factor, f"only one of the two statements says that {order}")
        larger.setdefault(low, []).append(high)
    return larger


def _bounding(bound: Expr, rows: Rows, extreme: str, dependence: Dependence) -> Iterator[tuple[int, _Node | None]]:
    """(row, node) for the unknown nodes of which a bound is the max or min. None stands for any other random part."""
    bound = unfolded(bound)
    if dependence.fixed(bound, rows) is not None:
        return
    parts: list[tuple[Expr, Rows, Integers]] = []
    everywhere = np.arange(rows.size)
    if is_call(bound, extreme):
        parts = [(part, rows, everywhere) for part in bound.parts]
    elif isinstance(bound, Apply) and bound.head is (largest if extreme == "max" else smallest):
        if isinstance(vector := unfolded(bound.parts[0]), Array) and not vector.body.shape:
            parts = [(vector.body, *dependence.lowering.inside(vector, rows))]
    elif isinstance(bound, Ref) and isinstance(variable := bound.head, Variable):
        row, elements = dependence.elements(bound, rows)
        if len(row) == rows.size:
            for owner, where in variable.owners(elements):
                if isinstance(owner, Definition) and not dependence.recursion_of(owner):
                    parts.append((owner.formula, owner.rows.take(variable.slot[elements[where]]), row[where]))
                elif isinstance(owner, Definition) or not isinstance(owner, Factor) or owner.is_unknown:
                    yield from ((int(row[k]), (variable, int(elements[k]))) for k in where)
            if not parts:
                return
    if not parts:
        yield 0, None
    for part, part_rows, origin in parts:
        yield from ((int(origin[k]), node) for k, node in _bounding(part, part_rows, extreme, dependence))


def _normal_field(factors: list[Factor], group: list[Relation], dependence: Dependence) -> list[Factor]:
    """If x[i] ~ dnorm(sum_j B[i, j] x[j], w[i]), then x is normal with precision diag(w) (I - B)."""
    normals = [factor for factor in factors if isinstance(factor.distribution, Normal)]
    others = [factor for factor in factors if factor not in normals]
    if not normals or any(factor.variable is not normals[0].variable for factor in normals):
        return []
    first, variable = normals[0], normals[0].variable
    elements = np.concatenate([factor.elements for factor in normals])
    size = len(elements)
    if len(variable.shape) != 1 or not 1 < size <= MOST_DENSE or np.ptp(elements) != size - 1:
        return []
    places = elements - elements.min()

    def parameter(lowering: Lowering, name: str) -> Vector:
        vectors = [lowering.scalar(getattr(factor.distribution, name), factor.rows) for factor in normals]
        return Vector.joined(vectors).take(np.argsort(places))

    means = parameter(dependence.lowering, "mean")
    regression = np.zeros((size, size))
    for block in means.blocks:
        if block.node != variable.unknown or not np.isin(block.columns, elements).all():
            return []
        np.add.at(regression, (block.rows, block.columns - elements.min()), block.weights)
    if means.offset.any() or regression.diagonal().any() or not regression.any():
        return []

    states = [_at_random(group, dependence, seed) for seed in range(3)]
    far = [_at_random(group, dependence, 0, scale) for scale in (-10, 1e-3, 10, 1e3)]  # past any step or kink
    weights, *again = (parameter(state, "precision").offset for state in states + far)
    possible = (each for each in again if np.isfinite(each).all() and each.any())
    if not weights.all() or not all(np.allclose(w / w[0], weights / weights[0], rtol=_TOLERANCE) for w in possible):
        raise _no_joint(first, "their precisions are not fixed multiples of one number")
    structure = (weights / weights[places[0]])[:, None] * (np.eye(size) - regression)
    if not np.allclose(structure, structure.T, rtol=1e-4, atol=_TOLERANCE):
        k, m = np.unravel_index(np.argmax(np.abs(structure - structure.T)), structure.shape)
        pair = " and ".join(f"`{variable.element_name(elements.min() + each)}`" for each in (k, m))
        raise _no_joint(first, f"{pair} disagree: precision times coefficient must be the same each way")

    assert isinstance(first.distribution, Normal)
    precision = substitute(formula(first.distribution.precision), first.rows.values_at(0))
    prior = _with_structure((structure + structure.T) / 2, precision)
    try:
        prior.rank  # noqa: B018
    except DataError:
        raise _no_joint(first, "the coefficients are so large that the density would grow without limit") from None
    target = formula(over(formula(size), lambda k: Ref.of(variable, formula(k + int(elements.min())))))
    field = replace(
        first.with_distribution(prior), target=target, value=target, rows=ONE_ROW, elements=np.sort(elements)[None]
    )
    joint = [replace(field, loops={}, named=lambda: None)]
    return joint + [_prior_of_precision(other, prior, target, states) for other in others]


def _with_structure(structure: Floats, precision: Expr) -> UnconstrainedCAR:
    area, other = np.nonzero(structure - np.diag(structure.diagonal()))
    adj, num = (other + 1).astype(np.float64), np.bincount(area, minlength=len(structure)).astype(np.float64)
    weights = -structure[area, other]
    own = structure.sum(axis=1)
    areas = IntrinsicMap(adj, weights, num, named, np.where(np.abs(own) < _TOLERANCE, 0, own))
    return UnconstrainedCAR(named("adj", adj), named("weights", weights), named("num", num), precision, areas)


def _prior_of_precision(factor: Factor, field: UnconstrainedCAR, x: Expr, states: list[Lowering]) -> Factor:
    """The prior of a precision that is written by its conditional too: take the field's share out of that gamma."""
    given = factor.distribution
    if isinstance(given, Gamma) and factor.rows.size == 1:
        share = field.precision / factor.target * field.sum_of_squares(x) / 2
        formulas = given.shape - field.rank / 2, given.rate - share, field.precision / factor.target
        values = np.array([[state.scalar(each, factor.rows).offset[0] for each in formulas] for state in states])
        if np.allclose(values, values[0], rtol=_TOLERANCE, atol=1e-9) and (values[0] > 0).all():
            shape, rate = (formula(float(f"{value:.9g}")) for value in values[0, :2])
            return factor.with_distribution(Gamma(shape, rate))
    raise _no_joint(factor, "its conditional is not one that a gamma prior and the normal nodes would give")


def _at_random(group: list[Relation], dependence: Dependence, seed: int, scale: float = 1) -> Lowering:
    """The model with arbitrary values for the unknowns in and above a group of relations."""
    rng = np.random.default_rng(seed)
    above = (relation for members in components(group, dependence.parents) for relation in members)
    unknown = [relation for relation in above if isinstance(relation, Factor) and relation.is_unknown]
    values = {each: rng.uniform(0.1, 0.9, each.elements.size) * scale for each in unknown}
    return dependence.lowering.given({each: Vector(drawn) for each, drawn in values.items()})


def _no_joint(factor: Factor, reason: str) -> ModelError:
    return ModelError(
        f"There is a cycle: `{factor.node_name(0)}` and other nodes are each given in terms of the rest, and no "
        f"joint distribution can be made of that, because {reason}. Give each node in terms of earlier ones alone.",
        factor.place,
    )
