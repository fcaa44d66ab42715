"""Draws from a prior that constraints restrict, by rejection sampling.

A constraint is a factor of the joint density that no observation accounts for: a `dconstraint`, an `I(,)` or `C(,)` on
a parameter, or the ones trick used as a prior. Nodes are drawn from their own distributions, and a draw is kept with
the probability that the constraints give it, which is usually 1 or 0.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.dataflow.intervals import IntervalArithmetic, Intervals
from fullcond.dataflow.vector import Vector
from fullcond.distributions.domains import Interval
from fullcond.distributions.observable import Constraint, Observable
from fullcond.errors import ModelError
from fullcond.expr.formula import ONE, number
from fullcond.expr.functions import equal
from fullcond.graph.edges import weak_components
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Relation, Role
from fullcond.indexing import Floats, Integers
from fullcond.likelihood.observations import Observations
from fullcond.plan.forward import drawn, in_order
from fullcond.run.engines import fastest_machine

_BATCH = 2_000_000  # numbers computed at a time
_MOST_WORK = 1_000_000_000  # numbers computed in all, which takes some seconds
_MOST_TRIES = 10_000_000


def constraints_of(graph: Graph) -> list[Factor]:
    """The rows of observed and implied factors that restrict the prior."""
    is_left = {f: np.ones(f.rows.size, bool) for f in graph.with_role(Role.OBSERVED, Role.IMPLIED)}
    for term in Observations(graph).terms:
        for factor, rows, _ in term.sources:
            if factor in is_left:
                is_left[factor][rows] = False
    constraints = []
    for factor in (factor for factor, rows in is_left.items() if rows.any()):
        is_random = ~graph.lowering.scalar(factor.log_density, factor.rows).known
        if len(rows := np.flatnonzero(is_left[factor] & is_random)):
            constraints.append(factor.part(factor.role, rows))
    return constraints


def valid_parameters(graph: Graph, factors: Iterable[Factor]) -> list[Factor]:
    """A constraint for each parameter of these factors that may be invalid, since Stan rejects such a point."""
    arithmetic = IntervalArithmetic({node: Intervals.alike(node.size, *node.bounds) for node in graph.inputs.values()})
    constraints = []
    for factor in (factor for factor in factors if not isinstance(factor.distribution, Observable)):
        for _, value, domain in factor.distribution.parameters:
            vector = graph.lowering.flat(value, factor.rows).vector
            low, high, may_be_nan = arithmetic.of(vector)
            least, most = number(domain.lower), number(domain.upper)  # None for a formula, as a Wishart's df has
            is_inside = least is not None and most is not None and (low >= least).all() and (high <= most).all()
            if vector.blocks and not (is_inside and isinstance(domain, Interval) and not may_be_nan.any()):
                is_number = 1 if domain.rank else equal(value, value)  # only NaN differs from itself
                is_valid = factor.with_distribution(Constraint(domain.contains(value) * is_number))
                constraints.append(replace(is_valid, role=Role.IMPLIED, value=ONE))
    return constraints


def ancestors(graph: Graph, relations: Iterable[Relation]) -> set[Relation]:
    """These relations, and the unknown or computed ones that they rest on."""
    found = set(relations)
    waiting = list(found)
    while waiting:
        parents = set(graph.parents(waiting.pop())) - found
        found |= parents
        waiting += parents
    return found


def bearing_on(graph: Graph, constraints: Sequence[Factor], factors: Collection[Factor]) -> list[Factor]:
    """The constraints that change these factors' prior, by sharing an ancestor with them or with another that does."""
    above = {constraint: ancestors(graph, [constraint]) & graph.inputs.keys() for constraint in constraints}
    reached, found = ancestors(graph, factors), list[Factor]()
    while more := [c for c in constraints if c not in found and not reached.isdisjoint(above[c])]:
        found += more
        reached.update(*(above[constraint] for constraint in more))
    return found


def constrained_draws(
    graph: Graph, constraints: Sequence[Factor], count: int, rng: np.random.Generator
) -> dict[Factor, Floats]:
    """Independent draws, as (draw, element), of the unknowns that the constraints rest on.

    Groups of nodes that nothing links are accepted separately. Otherwise 50 nodes with a constraint each would
    hardly ever all pass at once.
    """
    if not constraints:
        return {}
    above = ancestors(graph, constraints)
    factors = [factor for factor in graph.inputs if factor in above]
    after = in_order(graph, graph.lowering, factors, lambda lowering, factor: drawn(lowering, factor, "proposal"))
    proposal = [after.values[factor] for factor in factors]
    program = function([], Vector.joined([*proposal, *(after.scalar(c.log_density, c.rows) for c in constraints)]))
    machine, size = fastest_machine(program), program.arena.size + 1

    group_of = _groups(graph, [*(relation for relation in graph.relations if relation in above), *constraints])
    of_columns = np.concatenate([np.repeat(group_of[f], f.elements[0].size) for f in factors])
    of_rows = np.concatenate([group_of[constraint] for constraint in constraints])
    kept, accepted = np.empty((count, len(of_columns))), np.zeros(max(of_columns.max(), of_rows.max()) + 1, np.int64)
    batch = max(1, min(_BATCH // size, 1000 + 4 * count))
    tries, most_tries = 0, min(_MOST_TRIES, _MOST_WORK // size)
    while (accepted < count).any():
        values = machine.evaluate(np.zeros((batch, 0)), int(rng.integers(2**63)))
        nodes, log_chances = np.split(values, [len(of_columns)], axis=1)
        tries_failed, rows_failed = np.nonzero(~(log_chances > -rng.exponential(size=log_chances.shape)))
        passes = np.ones((batch, len(accepted)), bool)
        passes[tries_failed, of_rows[rows_failed]] = False
        places = accepted + np.cumsum(passes, axis=0) - 1  # where each group's draw goes in `kept`, if it passes
        good, columns = np.nonzero((passes & (places < count))[:, of_columns])
        kept[places[good, of_columns[columns]], columns] = nodes[good, columns]
        accepted, tries = places[-1] + 1, tries + batch

        least = accepted.min()
        is_hopeless = least < count and (tries > most_tries or (least + 10) * most_tries < count * tries)
        if is_hopeless or (log_chances > 0).any():  # a density above 1 is no probability
            culprit = next(c for c in constraints if accepted[group_of[c]].min() == accepted[of_rows].min())
            raise ModelError(
                "This restricts the prior, and cannot be met by drawing from the rest of the prior and rejecting what "
                "fails. To see the prior, sample the model with its observations left out.",
                culprit.place,
            )
    ends = np.cumsum([factor.elements.size for factor in factors])
    return dict(zip(factors, np.split(kept, ends[:-1], axis=1), strict=True))


def _groups(graph: Graph, relations: Sequence[Relation]) -> dict[Relation, Integers]:
    """A number for each row, which two rows share if one reads the other, or through a chain of such links."""
    starts, links = graph.dependence.edges(relations)
    numbers = np.unique(weak_components(int(starts[-1]), links), return_inverse=True)[1]
    return dict(zip(relations, np.split(numbers, starts[1:-1]), strict=True))
