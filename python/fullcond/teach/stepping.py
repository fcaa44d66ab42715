"""`Model.steps`: the textbook sampler, one update at a time."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fullcond.arguments import count as whole_number
from fullcond.conditionals.conditional import Conditional, NonConjugate
from fullcond.errors import FullcondError
from fullcond.gibbs.forward import ForwardStep, parents_first
from fullcond.gibbs.metropolis import AdaptiveMetropolis
from fullcond.gibbs.sampler import State, StateLayout, Step, sweep
from fullcond.gibbs.slice import Slice
from fullcond.gibbs.transforms import UnconstrainedStep
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Floats, Integers
from fullcond.plan.derivations import Derivations
from fullcond.plan.forward import Forward
from fullcond.plan.plan import Plan
from fullcond.plan.step import Step as PlannedStep
from fullcond.plan.textbook import Draw, Metropolis, NodeByNode
from fullcond.teach.at_state import AtState
from fullcond.teach.selection import conditionals_of, select
from fullcond.teach.states import generator, positive, starting_state
from fullcond.teach.teacher import Teacher
from fullcond.teach.updates import Method, Moves, Record, Update, Walk

if TYPE_CHECKING:
    from fullcond.teach.player import Player


@dataclass(frozen=True)
class _RecordedStep:
    """A step, with the conditionals and the rows that it updates. Only a user's own has more than one of them."""

    step: Step
    method: Method
    parts: Sequence[tuple[Conditional, Integers]]


class Steps(Iterator[Update]):
    """Runs the sampler in gibbs/, and makes a record of each node's update. A notebook shows it as its `player()`.

    Examples:
        >>> model = fc.Model.from_bugs("model { rate ~ dgamma(2, 1); y ~ dpois(rate) }", {"y": 4})
        >>> steps = model.steps(seed=1)
    """

    def __init__(
        self,
        teacher: Teacher,
        seed: int | None,
        inits: Any,
        metropolis: Iterable[str],
        scale: float | None,
        plan: Plan | None,
    ) -> None:
        self._teacher, derivations = teacher, teacher.derivations
        if not (graph := derivations.graph).inputs:
            raise FullcondError("Every node is observed or computed, so there is nothing to sample.")
        self._layout, self._states = Layout(graph), StateLayout(graph)
        scale = None if scale is None else positive("scale", scale)
        names = [metropolis] if isinstance(metropolis, str) else list(metropolis)
        if plan is not None and not (isinstance(plan, Plan) and plan.derivations.graph is teacher.spec.graph):
            raise FullcondError('`plan` must be one of this model\'s, such as `model.plan("textbook").replace(...)`.')
        if plan and plan.derivations.graph is graph:  # with no data, a plan would only draw forward
            planned = reduce(lambda edited, name: edited.replace(name, "metropolis"), names, plan).steps
        else:
            planned = list(_textbook(derivations, _chosen(derivations, names)))
        self._turns = [_tuned(turn, scale) for turn in _turns(derivations, planned)]
        self._rng = generator(seed)
        self._state = self._states.named(starting_state(graph, inits, self._rng))
        self._sweep = 0
        self._waiting: deque[Record] = deque()  # steps that have been taken, but not handed out in full
        self._position = 0  # of the next update, in the first of them
        self._error: Exception | None = None

    def __next__(self) -> Update:
        if not self._waiting:
            self._take_sweep()
        update = Update(self._waiting[0], self._position)
        self._position = (self._position + 1) % len(update.record.values)
        if not self._position:
            self._waiting.popleft()
        return update

    def take(self, updates: int) -> Walk:
        """The next so many updates."""
        return Walk(islice(self, whole_number("updates", updates)))

    def sweeps(self, sweeps: int) -> Walk:
        """As many more updates as make this number of sweeps."""
        return self.take(whole_number("sweeps", sweeps) * sum(factor.rows.size for factor in self._layout.slices))

    def player(self, x: str | None = None, y: str | None = None, *, sweeps: int | None = None) -> Player:
        """The coming updates, as a page to play with. None is used up: `next` gives the first that it shows.

        Args:
            x: What the path and the traces start with, such as "mu" or "log(tau)". The page offers other nodes too.
            y: The same, for the vertical axis.
            sweeps: How many to record; by default 40, or fewer for a large model.

        Examples:
            >>> steps.player("log(rate)", sweeps=5).html[:15]
            '<!DOCTYPE html>'
        """
        from fullcond.teach.player import Player
        from fullcond.teach.player.recording import recording

        return Player(recording(self._teacher, self._ahead, self._position, [x, y], sweeps))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `player()` as one HTML file."""
        self.player().save(path)

    def _repr_html_(self) -> str:
        return self.player()._repr_html_()

    def __repr__(self) -> str:
        return "<A sampler to step through. A notebook plays it; print `.sweeps(1)`, or `.save('steps.html')`.>"

    def _ahead(self, sweeps: int) -> list[Record]:
        """The records of the sweep that is under way or comes next, and of those after it. They stay waiting."""
        last = (self._waiting[0].sweep - 1 if self._waiting else self._sweep) + sweeps
        while self._sweep < last:
            self._take_sweep()
        return [record for record in self._waiting if record.sweep <= last]

    def _take_sweep(self) -> None:
        """Add a sweep to those that wait. One that fails is not tried again, so looking ahead changes nothing."""
        if self._error:
            raise self._error
        records: list[Record] = []
        try:
            steps = [partial(self._recorded, turn, records) for turn in self._turns]
            self._state = sweep(steps, self._state, self._rng)
        except Exception as error:
            self._error = error
            raise
        self._sweep += 1
        self._waiting += records

    def _recorded(self, turn: _RecordedStep, records: list[Record], state: State, rng: np.random.Generator) -> State:
        """Take a step, and add it to the records."""
        after = turn.step(state, rng)
        vector, end = self._states.vector(state), self._states.vector(after)
        moves, tried = list(_moves(turn.step, state)), _tried(turn.step, state)
        for conditional, members in turn.parts:
            blanket = self._teacher.derivations.blanket(conditional.target)
            at = AtState(conditional, members, blanket, self._layout, vector.copy())
            vector[at.slots] = end[at.slots]
            records.append(Record(self._sweep + 1, turn.method, at, end[at.slots], moves, tried))
        return after


def _chosen(derivations: Derivations, names: Iterable[str]) -> dict[Factor, list[int]]:
    """The rows of each statement that these names stand for."""
    rows: dict[Factor, list[int]] = {factor: [] for factor in derivations.latent}
    for name in names:
        if not (parts := [part for part in select(derivations.graph, name)[1] if part.relation in rows]):
            raise FullcondError(f"`{name}` is not updated in the sweep, so it can take no Metropolis step.")
        for part in parts:
            assert isinstance(part.relation, Factor)
            rows[part.relation] += part.members.tolist()
    return rows


def _textbook(derivations: Derivations, forced: dict[Factor, list[int]]) -> Iterator[PlannedStep]:
    """The textbook sweep, with Metropolis steps for the `forced` rows too."""
    for factor in derivations.latent:
        for conditional in derivations.conditionals(factor):
            members = conditional.members
            is_drawn = ~np.isin(members, forced[factor]) & (not isinstance(conditional, NonConjugate))
            for kind, rows in ((Draw, members[is_drawn]), (Metropolis, members[~is_drawn])):
                if len(rows):
                    yield kind(replace(conditional, members=rows), derivations.blanket(factor))


def _turns(derivations: Derivations, plan: Iterable[PlannedStep]) -> Iterator[_RecordedStep]:
    """A plan's steps in numpy, and then the draws of the nodes that have no data below them."""
    graph = derivations.graph
    for planned in plan:
        if isinstance(planned, NodeByNode):
            method = cast(Method, planned.move if isinstance(planned, Metropolis) else "draw")
            for step, nodes in zip(planned.in_numpy(graph), planned.colours(), strict=True):
                yield _RecordedStep(step, method, [(planned.conditional, nodes.members)])
        elif not isinstance(planned, Forward):
            for step in planned.in_numpy(graph):
                yield _RecordedStep(step, "own", list(_parts(derivations, step)))
    for factor, members in parents_first(graph, graph.with_role(Role.PREDICTIVE)):
        (conditional,) = derivations.conditionals(factor)
        yield _RecordedStep(ForwardStep(graph, factor, members), "draw", [(conditional, members)])


def _parts(derivations: Derivations, step: Step) -> Iterator[tuple[Conditional, Integers]]:
    """The conditionals of the nodes that a step updates, each with its rows."""
    for factor in (factor for factor in derivations.latent if factor.variable.name == step.name):
        is_updated = np.isin(factor.elements.reshape(factor.rows.size, -1)[:, 0], step.elements)
        yield from conditionals_of(derivations, factor, np.flatnonzero(is_updated))


def _tuned(turn: _RecordedStep, scale: float | None) -> _RecordedStep:
    """Proposals have the given scale, or adapt for ever; by ever smaller amounts, so that the chain still converges."""
    step = turn.step.for_chain(warmup=math.inf if scale is None else 0)
    if scale is not None and isinstance(step, UnconstrainedStep) and isinstance(step.kernel, AdaptiveMetropolis):
        step.kernel.scales[:] = scale
        step.kernel.joint_scale[:] = scale
    return replace(turn, step=step)


def _moves(step: Step, state: State) -> Iterator[Moves]:
    """The proposals that a Metropolis step has just made from this state, on the nodes' own scale."""
    if isinstance(step, UnconstrainedStep) and isinstance(step.kernel, AdaptiveMetropolis):
        for decision in step.kernel.decisions:
            log_jacobians = step.log_jacobian(state, decision.proposal) - step.log_jacobian(state, decision.before)
            before, proposals = step.constrained(state, decision.before), step.constrained(state, decision.proposal)
            yield Moves(decision, before, proposals, log_jacobians)


def _tried(step: Step, state: State) -> list[Floats]:
    """The interval and the points that a slice step has just tried, if its nodes are single numbers."""
    if isinstance(step, UnconstrainedStep) and isinstance(step.kernel, Slice) and step.elements.ndim == 1:
        return [step.constrained(state, u) for u in step.kernel.tried]
    return []
