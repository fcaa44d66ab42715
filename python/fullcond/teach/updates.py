"""The record of one update, and of several, with every number on show."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any, Literal, TypeAlias

import numpy as np

from fullcond.errors import FullcondError
from fullcond.gibbs.metropolis import Decision
from fullcond.graph.index_names import integers
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.teach.at_state import AtState, statement
from fullcond.teach.conditional import FullConditional
from fullcond.teach.states import StateView
from fullcond.teach.wording import numerals

Method: TypeAlias = Literal["draw", "metropolis", "slice", "own"]


@dataclass(frozen=True)
class Moves:
    """A Metropolis proposal for each node of one colour. The `decision` is about their unconstrained coordinates."""

    decision: Decision
    before: Floats
    proposals: Floats
    log_jacobians: Floats  # the log of the ratio of the Jacobians, which is part of the decision's ratio

    def lines(self, node: int) -> list[str]:
        decision, log_ratio, log_jacobian = self.decision, self.decision.log_ratio[node], self.log_jacobians[node]
        before, proposal = numerals(self.before[node]), numerals(self.proposals[node])
        ratio = f"{_exp(log_ratio):.4g}"
        if np.isfinite(log_ratio) and abs(log_jacobian) > 1e-9:
            ratio = f"kernels {_exp(log_ratio - log_jacobian):.4g} * Jacobians {_exp(log_jacobian):.4g} = {ratio}"
        if decision.accepted[node]:
            outcome = f"below it: accept {proposal}"
        else:
            outcome = f"above it: reject, and record {before} again"
        return [
            f"Metropolis: from {before} propose {proposal} (step sd {decision.scale[node]:.3g})",
            f"ratio = {ratio}",
            f"u = {decision.uniform[node]:.3g} is {outcome}",
        ]


@dataclass(frozen=True)
class Record:
    """What one step did to some nodes of one statement."""

    sweep: int
    method: Method
    at: AtState  # before any of them moved
    values: Floats
    moves: list[Moves]
    tried: list[Floats]  # by a slice step: the two ends of its interval, and then the points that it drew


@dataclass(frozen=True, repr=False)
class Update:
    """One node's turn. `proposal`, `ratio` and `accepted` are None unless it was a Metropolis step.

    Where a vector's coordinates were proposed one at a time, they describe the last proposal, and printing shows all.
    """

    record: Record
    position: int  # among the record's nodes

    @property
    def sweep(self) -> int:
        return self.record.sweep

    @property
    def node(self) -> str:
        return self.record.at.conditional.target.node_name(self.record.at.members[self.position])

    @property
    def before(self) -> Any:
        return self.record.at.state[self.record.at.slots[self.position]]

    @property
    def value(self) -> Any:
        return self.record.values[self.position]

    @property
    def proposal(self) -> Any:
        return self.record.moves[-1].proposals[self.position] if self.record.moves else None

    @property
    def ratio(self) -> float | None:
        return _exp(self.record.moves[-1].decision.log_ratio[self.position]) if self.record.moves else None

    @property
    def accepted(self) -> bool | None:
        return bool(self.record.moves[-1].decision.accepted[self.position]) if self.record.moves else None

    @property
    def misses(self) -> list[float]:
        """The points that a slice step on one number drew from its interval, and found to be outside the slice."""
        drawn = (float(points[self.position]) for points in self.record.tried[2:])
        return list(takewhile(lambda point: point != self.value, drawn))

    def vector(self, done: bool = True) -> Floats:
        """The state after this update, or just before it."""
        at, moved = self.record.at, slice(self.position + done)
        state = at.state.copy()
        state[at.slots[moved]] = self.record.values[moved]
        return state

    def proposed(self) -> Floats:
        """The state that a Metropolis step proposed."""
        state = self.vector()
        state[self.record.at.slots[self.position]] = self.proposal
        return state

    @cached_property
    def state(self) -> StateView:
        """Every node after this update, by name."""
        layout = self.record.at.layout
        return StateView(layout, self.vector(), integers(layout.graph))

    @cached_property
    def alone(self) -> AtState:
        """The conditional of this node only, at the state just before its update."""
        at = self.record.at
        return replace(at, members=at.members[self.position :][:1], state=self.vector(done=False))

    @property
    def conditional(self) -> FullConditional:
        return FullConditional([self.alone], is_one=True)

    def plot(self, ax: Any = None) -> Any:
        """The conditional, with the old value, any proposal, and the new value. Returns the axes."""
        from fullcond.teach.pictures.plots import mark_update

        tried = self.proposal if self.accepted is False else self.value
        return mark_update(self.conditional.plot(ax), self.before, tried, self.accepted, self.ratio)

    def working(self) -> list[str]:
        """How the new value came about, in lines of words and numbers."""
        record, node = self.record, self.position
        if record.moves:
            return [line for moves in record.moves for line in moves.lines(node)]
        if record.tried:
            left, right = (numerals(end[node]) for end in record.tried[:2])
            misses = f", shrink it at {', '.join(map(numerals, self.misses))}" if self.misses else ""
            return [f"slice: step out to the interval ({left}, {right}){misses}", f"draw {numerals(self.value)}"]
        verb = {"draw": "draw", "slice": "slice: draw", "own": "your update gives"}[record.method]
        return [f"{verb} {numerals(self.value)}"]

    def __str__(self) -> str:
        at, node = (self.alone, 0) if self.record.method == "own" else (self.record.at, self.position)
        return "\n    ".join([f"{self.node} | rest {statement(at, node)}", *self.working()])

    __repr__ = __str__


def _exp(log: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(log))


class Walk(list[Update]):
    """Some updates in a row."""

    def __getitem__(self, where: Any) -> Any:
        found = super().__getitem__(where)
        return Walk(found) if isinstance(where, slice) else found

    @property
    def layout(self) -> Layout:
        if not self:
            raise FullcondError("There are no updates here. Take some, as with `model.steps().sweeps(10)`.")
        layout: Layout = self[0].record.at.layout
        return layout

    def plot(self, x: str, y: str, ax: Any = None) -> Any:
        """The path of two nodes, over the contours of their joint density given the rest as it ended."""
        from fullcond.teach.pictures.plots import plot_walk

        layout = self.layout
        states = np.array([self[0].vector(done=False), *(update.vector() for update in self)])
        rejected = {k: update.proposed() for k, update in enumerate(self, 1) if update.accepted is False}
        ends = list({update.sweep: k for k, update in enumerate(self, 1)}.values())
        return plot_walk(layout, states, rejected, ends, (x, y), ax)

    def __str__(self) -> str:
        sweeps = groupby(self, key=lambda update: update.sweep)
        return "\n\n".join("\n".join([f"Sweep {sweep}", *map(str, updates)]) for sweep, updates in sweeps)

    __repr__ = __str__
