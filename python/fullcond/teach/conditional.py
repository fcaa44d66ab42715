"""`Model.conditional`: from a node's name and some values to its full conditional there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fullcond.conditionals.conditional import Conditional, Conjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.data import read_data
from fullcond.errors import FullcondError
from fullcond.expr.formula import formula
from fullcond.graph.blanket import Blanket
from fullcond.graph.relations import Definition, Relation
from fullcond.graph.state import Layout
from fullcond.indexing import Flags, Floats, Integers
from fullcond.plan.derivations import Derivations
from fullcond.teach.at_state import AtState, statement
from fullcond.teach.selection import conditionals_named


class FullConditional:
    """The distribution of a node given all the others, from `Model.conditional`. A plate has a row for each node.

    Examples:
        >>> model = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7})
        >>> model.conditional("p", at={"p": 0.5}).params
        {'a': 8.0, 'b': 4.0}
    """

    def __init__(self, parts: Sequence[AtState], is_one: bool) -> None:
        self._parts, self._is_one = parts, is_one
        firsts = [part.conditional.target.elements[part.members].reshape(len(part.members), -1)[:, 0] for part in parts]
        self._order = np.argsort(np.concatenate(firsts))
        self._event = parts[0].conditional.target.event

    @property
    def nodes(self) -> list[str]:
        names = [part.conditional.target.node_name(row) for part in self._parts for row in part.members]
        return [names[position] for position in self._order]

    def _joined(self, arrays: Sequence[Floats]) -> Any:
        joined = np.concatenate(arrays)[self._order]
        return joined if not self._is_one else joined[0] if joined.ndim > 1 else float(joined[0])

    @property
    def family(self) -> str | None:
        """The name of the family, such as "gamma", or None if the conditional has no standard form."""
        return _family_of(self._parts[0].conditional)

    @property
    def params(self) -> dict[str, Any]:
        """The parameters by name, as BUGS has them: a precision for a normal and a rate for a gamma."""
        each = [_parameters(part) for part in self._parts]
        return {name: self._joined([part[name] for part in each]) for name in each[0]}

    def logpdf(self, x: ArrayLike) -> Any:
        """The log density or log probability at `x`; only up to a constant if there is no standard form."""
        try:
            values = np.asarray(x, float)
            if self._is_one:
                values = np.expand_dims(values, values.ndim - len(self._event))
            own = (len(self._order), *self._event)
            values = np.broadcast_to(values, (*values.shape[: max(0, values.ndim - len(own))], *own))
        except (TypeError, ValueError):
            shape = self._event if self._is_one else (len(self._order), *self._event)
            raise FullcondError(f"`logpdf` needs numbers whose shape ends in {shape}.") from None
        ends = np.cumsum([len(part.members) for part in self._parts])[:-1]
        shares = np.split(np.take(values, np.argsort(self._order), -len(own)), ends, axis=-len(own))
        logs = [part.log_density(share) for part, share in zip(self._parts, shares, strict=True)]
        result = np.concatenate(logs, axis=-1)[..., self._order]
        return result[..., 0][()] if self._is_one else result

    def sample(self, rng: np.random.Generator | int | None = None) -> Any:
        """Draw each node once, given the rest of the state. `rng` is a numpy generator or a seed."""
        rng = np.random.default_rng(rng)
        return self._joined([part.draw(rng) for part in self._parts])

    def plot(self, ax: Any = None) -> Any:
        """The density of one scalar node, with its value in the state. Returns the axes."""
        from fullcond.teach.pictures.plots import plot_conditional

        if not self._is_one or self._event:
            raise FullcondError("Only the conditional of one number can be plotted. Name one, such as 'rate[3]'.")
        return plot_conditional(self._parts[0], ax)

    def __str__(self) -> str:
        lines = [
            f"{part.conditional.target.node_name(row)} | rest {statement(part, node)}"
            for part in self._parts
            for node, row in enumerate(part.members[:10])
        ]
        if len(lines) < len(self._order):
            lines.append(f"... and {len(self._order) - len(lines)} more")
        return "\n".join(lines)

    __repr__ = __str__


def _family_of(conditional: Conditional) -> str | None:
    if isinstance(conditional, Conjugate):
        return conditional.distribution.family
    return "categorical" if isinstance(conditional, Enumerated) else None


def _parameters(part: AtState) -> dict[str, Floats]:
    if part.table is not None:
        return dict(zip(("values", "p"), part.table, strict=True))
    parameters = part.distribution.parameters if part.distribution else []
    return {name.removesuffix(" bound"): value for name, value, _ in parameters}


def conditional_at(derivations: Derivations, node: str, at: Any) -> FullConditional:
    layout, found = Layout(derivations.graph), []
    state = layout.pack(read_data(at).arrays, FullcondError, strict=False)
    for conditional, members in conditionals_named(derivations, node):
        blanket = derivations.blanket(conditional.target)
        _require_blanket(layout, blanket, conditional, members, state)
        found.append(AtState(conditional, members, blanket, layout, state))
    if not found:
        raise FullcondError(f"`{node}` is observed or computed, so it has no full conditional. See `explain`.")
    if len({(_family_of(part.conditional), part.conditional.target.event) for part in found}) > 1:
        first = found[0].conditional.target
        example = first.node_name(found[0].members[0])
        raise FullcondError(f"The nodes of `{first.variable.name}` differ in family. Ask for one, such as '{example}'.")
    return FullConditional(found, is_one=sum(len(part.members) for part in found) == 1)


def _require_blanket(
    layout: Layout, blanket: Blanket, conditional: Conditional, members: Integers, state: Floats
) -> None:
    """Raise an error unless the state has valid values for the nodes' Markov blanket."""
    graph, target = layout.graph, conditional.target
    own = np.isin(np.arange(target.rows.size), members)
    wanted: dict[Relation, Flags] = {target: own}
    for child in conditional.children:
        row, parent = blanket.influence.pairs(child.factor.formulas, child.factor.rows)
        is_child = np.isin(np.arange(child.factor.rows.size), row[own[parent]])
        wanted[child.factor] = wanted.get(child.factor, False) | is_child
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
