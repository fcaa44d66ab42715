"""`Model.conditional`: from a node's name and some values to its full conditional there."""

from __future__ import annotations

from typing import Any

import numpy as np

from fullcond.conditionals.conditional import Conditional
from fullcond.data import read_data
from fullcond.dataflow.tables import Flags, Floats, Integers
from fullcond.errors import FullcondError
from fullcond.expr.formula import formula
from fullcond.graph.blanket import Blanket
from fullcond.graph.relations import Definition, Factor, Relation
from fullcond.graph.state import Layout
from fullcond.plan.derivations import Derivations
from fullcond.teach.numbers import AtState, FullConditional, family_of
from fullcond.teach.selection import select


def conditional_at(derivations: Derivations, node: str, at: Any) -> FullConditional:
    graph = derivations.graph
    layout, found = Layout(graph), []
    state = layout.pack(read_data(at).arrays, FullcondError, strict=False)
    variable, parts = select(graph, node)
    for part in parts:
        if isinstance(factor := part.relation, Factor) and factor.is_unknown:
            for conditional in derivations.conditionals(factor):
                if len(members := np.intersect1d(conditional.members, part.members)):
                    blanket = derivations.blanket(factor)
                    _require_blanket(layout, blanket, conditional, members, state)
                    found.append(AtState(conditional, members, blanket, layout, state))
    if not found:
        raise FullcondError(f"`{node}` is observed or computed, so it has no full conditional. See `explain`.")
    if len({(family_of(part.conditional), part.conditional.target.event) for part in found}) > 1:
        example = found[0].conditional.target.node_name(found[0].members[0])
        raise FullcondError(f"The nodes of `{variable.name}` differ in family. Ask for one, such as '{example}'.")
    return FullConditional(found, is_one=sum(len(part.members) for part in found) == 1)


def _require_blanket(
    layout: Layout, blanket: Blanket, conditional: Conditional, members: Integers, state: Floats
) -> None:
    """The state needs valid values for the parents, the children and the children's other parents."""
    graph, target = layout.graph, conditional.target
    own = np.isin(np.arange(target.rows.size), members)
    wanted: dict[Relation, Flags] = {target: own}
    for child in conditional.children:
        row, parent = blanket.influence.pairs(child.factor.formulas, child.factor.rows)
        wanted[child.factor] = wanted.get(child.factor, False) | np.isin(
            np.arange(child.factor.rows.size), row[own[parent]]
        )
    marks = graph.ancestry(wanted, through=lambda relation: isinstance(relation, Definition))
    for factor, where in layout.slices.items():
        needed = marks[factor] | wanted.get(factor, False)
        if factor is target and (len(members) == 1 or not blanket.colours.any()):
            needed = needed & ~own
        values = state[where].reshape(factor.rows.size, -1)
        if (gaps := needed & np.isnan(values).any(axis=1)).any():
            names = target.node_name(members[0]), factor.node_name(int(np.argmax(gaps)))
            raise FullcondError("The conditional of `{}` depends on `{}`, which has no value in `at`.".format(*names))
        if needed.any():
            support, rows = factor.distribution.support, factor.rows.take(np.flatnonzero(needed))
            lowering = layout.lowering(state)
            is_fixed = all(graph.dependence.fixed(formula(b), rows) is not None for b in (support.lower, support.upper))
            if is_fixed and not (inside := lowering.scalar(support.contains(factor.target), rows).offset).all():
                name = factor.node_name(int(np.flatnonzero(needed)[np.argmin(inside)]))
                raise FullcondError(f"The value of `{name}` in `at` is impossible under `{factor.distribution}`.")
