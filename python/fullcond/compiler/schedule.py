"""A plan's steps become a sweep. Their order is known, so which arrays are stale at each point is known too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, islice
from typing import cast

import numpy as np

from fullcond.compiler.instructions import Compiler, UpToDate
from fullcond.compiler.jobs import Job, Jobs
from fullcond.compiler.program import Code, Instruction, Linear, Move, Program, Store, Target
from fullcond.dataflow.elementwise import Map
from fullcond.dataflow.vector import Copy, Input, Node, Vector
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition
from fullcond.indexing import Floats, Integers
from fullcond.plan.step import Step, Transition

_SMALL, _LONG = 10, 500
_MOST_WATCHED = 10  # elements of each relation; the least of many more rough estimates would be mostly noise


class Schedule:
    """The instructions of a sweep, compiled once. `program` adds those that record what the user keeps."""

    def __init__(self, graph: Graph, steps: Sequence[Step]) -> None:
        self.graph, self.steps, self.jobs = graph, steps, Jobs(graph, steps)
        state = [*graph.inputs.values(), *(node for job in self.jobs.learning for node in job.update.memory)]
        self.compiler = Compiler(state)
        self.postponed = frozenset(node for job in self.jobs.postponed for node in job.writes)
        self.sweep, fresh = self._steady_sweep(frozenset(state))
        self._fresh_at_end = list(fresh.nodes)

        first = UpToDate()
        starts = (self._start(job, move, first) for job, move in self._moves if self._keeps_position(job, move))
        self.prologue = (*chain(*starts), *self.compiler.code(self.compiler.stale(fresh.used, first)))
        learning = tuple(chain(*(self._write(self.compiler, job, UpToDate()) for job in self.jobs.learning)))
        self.learning = learning and learning + self.prologue
        self._prepare_results()

    @property
    def _moves(self) -> list[tuple[Job, Transition]]:
        return [(job, move) for job in self.jobs.sweep for move in job.update.transitions]

    def _prepare_results(self) -> None:
        """Compile the small quantities that the model defines only to report, such as sigma <- 1 / sqrt(tau)."""
        unread = (r for r in self.graph.relations if isinstance(r, Definition) and not self.graph.readers[r])
        for relation in islice((r for r in unread if r.rows.size <= _SMALL), _SMALL):
            self.compiler.stale(self.graph.lowering.elements(relation.variable, relation.elements).sources, UpToDate())

    def _steady_sweep(self, state: frozenset[Node]) -> tuple[tuple[Code | Move, ...], UpToDate]:
        """The sweep's code, and the arrays that every sweep leaves up to date for the next. Those are found by assuming
        it of all that a first sweep leaves, and dropping any for which it fails, until none does.
        """
        assumed: list[Node] | None = None
        while True:
            fresh = UpToDate(assumed or ())
            parts = list(self._one_sweep(fresh))
            candidates = fresh.nodes if assumed is None else assumed
            lasting = [node for node in candidates if node in fresh.nodes and node.inputs <= state]
            if assumed == lasting:
                break
            assumed = lasting
        sweep: list[Code | Move] = []
        for is_move, run in groupby(parts, key=lambda part: isinstance(part, Move)):
            alike = tuple(run)
            sweep += cast("Sequence[Code | Move]", alike if is_move else [alike])
        return tuple(sweep), fresh

    def _one_sweep(self, fresh: UpToDate) -> Iterator[Instruction | Move]:
        for job in self.jobs.sweep:
            for transition in job.update.transitions:
                if not self._keeps_position(job, transition):
                    yield from self._start(job, transition, fresh)
                    fresh.changed(transition.position)
            for transition in job.update.transitions:
                yield from self._move(job, transition, fresh)
            yield from self._write(self.compiler, job, fresh)

    def _keeps_position(self, job: Job, transition: Transition) -> bool:
        """Whether the coordinates last from one sweep to the next, because no other step moves their nodes."""
        return all(self.jobs.writers[node] == (node in job.writes) for node in transition.start.inputs)

    def _start(self, job: Job, transition: Transition, fresh: UpToDate) -> Code:
        where = self.compiler.address(transition.position) + np.arange(transition.position.size)
        return _store(self.compiler, transition.start, where, job.step, fresh)

    def _move(self, job: Job, transition: Transition, fresh: UpToDate) -> Iterator[Instruction | Move]:
        """The instructions for what does not depend on the position, and then the move, which computes the rest."""
        compiler, position = self.compiler, transition.position
        log_density, needs = compiler.place(transition.density)
        slope, slope_needs = compiler.place(transition.gradient) if transition.gradient else (0, [])
        fresh.changed(position)
        for_value = compiler.stale(needs, fresh)
        yield from compiler.code(node for node in for_value if position not in node.inputs)
        fresh.changed(position)
        for_slope = compiler.stale(slope_needs, fresh)
        yield from compiler.code(node for node in for_slope if position not in node.inputs)
        fresh.changed(position)
        in_value, in_slope = ({node for node in part if position in node.inputs} for part in (for_value, for_slope))
        density = sorted((node for node in for_value if node in in_value), key=lambda node: node not in in_slope)
        gradient = [node for node in for_slope if node in in_slope and node not in in_value]

        carried = self._reusable(density, job, transition) if len(transition.density) == 1 else []
        for node in carried:
            fresh.add(node)
        is_alone = len(job.update.transitions) == 1 and self._keeps_position(job, transition)
        others = transition.density.inputs - {position}
        target = Target(
            position=compiler.address(position),
            count=len(transition.density),
            dimension=position.size // len(transition.density),
            density=compiler.code(density),
            log_density=log_density,
            gradient=compiler.code(gradient),
            slope=slope,
            value_only=len(in_value - in_slope),
            discrete=position.discrete,
            span=transition.span,
            cached=is_alone and all(isinstance(node, Input) and not self.jobs.writers[node] for node in others),
            carried=tuple((compiler.address(node), node.size) for node in carried),
        )
        yield Move(transition.method, target, job.step)

    def _reusable(self, density: list[Node], job: Job, transition: Transition) -> list[Node]:
        """What the density computes that later work is made from, such as a Cholesky factor."""
        following = job.update.transitions[job.update.transitions.index(transition) + 1 :]
        moved = {later.position for later in following}
        settled = [node for node in density if node.inputs.isdisjoint(moved)]
        in_sweep = [vector for later in following for vector in (later.density, later.gradient) if vector]
        in_sweep += [other.update.values for other in self.jobs.sweep if other.step == job.step]
        # A postponed draw may never be made, so a long and simple array is not worth saving at every proposal.
        postponed = [other.update.values for other in self.jobs.postponed if other.step == job.step]
        dear = [node for node in settled if node.size <= _LONG or not isinstance(node, Copy | Map)]
        return list(self._used(settled, in_sweep) | self._used(dear, postponed))

    def _used(self, nodes: list[Node], vectors: list[Vector]) -> dict[Node, None]:
        """Those of the nodes from which the vectors would be computed."""
        available = UpToDate(nodes)
        for vector in vectors:
            self.compiler.stale(self.compiler.place(vector)[1], available)
        return available.used

    def _write(self, compiler: Compiler, job: Job, fresh: UpToDate) -> Code:
        where = [compiler.address(self.graph.inputs[nodes.factor]) + nodes.slots for nodes in job.update.nodes]
        where += [compiler.address(node) + np.arange(node.size) for node in job.update.memory]
        if job.update.is_unread:
            code = _copy(compiler, job.update.values, where, fresh)
        else:
            code = _store(compiler, job.update.values, np.concatenate(where), job.step, fresh)
        for node in job.writes:
            fresh.changed(node)
        return code

    def padded(self, states: Floats) -> Floats:
        """States of the model as states of the program, which also holds what its steps learn."""
        padded = np.zeros((len(states), self.compiler.state_size))
        size = sum(node.size for node in self.graph.inputs.values())
        padded[:, :size] = states[:, :size]
        return padded

    @cached_property
    def watched(self) -> Integers:
        """Some places in the state from each relation that the sweep updates."""
        nodes = dict.fromkeys(self.graph.inputs[part.factor] for job in self.jobs.sweep for part in job.update.nodes)
        places = (self.compiler.address(n) + np.arange(0, n.size, -(-n.size // _MOST_WATCHED)) for n in nodes)
        return np.concatenate([np.zeros(0, np.int64), *places])

    def program(self, output: Vector) -> Program:
        """The whole program, which records `output` after each sweep that is kept."""
        compiler, fresh = self.compiler.fork(), UpToDate(self._fresh_at_end)
        wanted, jobs = [output], list[Job]()
        for job in reversed(self.jobs.postponed):
            if any(vector.inputs & job.writes for vector in wanted):
                jobs.insert(0, job.narrowed(wanted))
                wanted.append(jobs[0].update.values)
        record = tuple(instruction for job in jobs for instruction in self._write(compiler, job, fresh))
        addresses, needs = compiler.scattered(output)
        record += compiler.code(compiler.stale(needs, fresh))
        arena, tallies = compiler.arena(), len(self.steps)
        return Program(arena, compiler.state_size, self.prologue, self.sweep, record, addresses, tallies, self.learning)


def _store(compiler: Compiler, values: Vector, where: Integers, tally: int, fresh: UpToDate) -> Code:
    source, needs = compiler.place(values)
    return (*compiler.code(compiler.stale(needs, fresh)), Store(source, where, tally))


def _copy(compiler: Compiler, values: Vector, runs: Sequence[Integers], fresh: UpToDate) -> Code:
    """Like `_store`, for runs of addresses, but one value that is not finite holds back no others."""
    source, needs = compiler.place(values)
    code = compiler.code(compiler.stale(needs, fresh))
    for run in runs:
        rows = np.arange(len(run))
        code += (Linear(int(run[0]), np.zeros(len(run)), ((rows, source + rows, np.ones(len(run))),)),)
        source += len(run)
    return code
