"""A plan's steps become a sweep. Their order is known, so which arrays are stale at each point is known too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fullcond.dataflow.hoisting import hoisted
from fullcond.dataflow.tables import Floats, Integers
from fullcond.dataflow.vector import Input, Node, Vector, upstream
from fullcond.engine.compiler import Compiler, Fresh
from fullcond.engine.program import Code, Move, Program, Store, Target
from fullcond.graph.graph import Graph
from fullcond.plan.step import WARMUP, Search, Step, Update


@dataclass(frozen=True, eq=False)
class Job:
    update: Update
    step: int  # whose tally it counts towards
    writes: frozenset[Node]


class Schedule:
    """The sweep is compiled once. What is recorded after it depends on what the user keeps, and is added on demand."""

    def __init__(self, graph: Graph, steps: Sequence[Step]) -> None:
        self.graph, self.steps = graph, steps
        self.jobs: list[Job] = []
        self.postponed: list[Job] = []  # needed by no step, so run only when a sweep is kept
        for number, step in enumerate(steps):
            for update in _hoisted(list(step.updates(graph, f"step {number}"))):
                writes = frozenset(graph.inputs[nodes.factor] for nodes in update.nodes)
                self.jobs.append(Job(update, number, writes | frozenset(update.memory)))
        self._state = [*graph.inputs.values(), *(node for job in self.jobs for node in job.update.memory), WARMUP]
        self.compiler = Compiler(self._state)
        self._postpone()
        self._writers = Counter(node for job in self.jobs for node in job.writes)

        # An array may be carried from one sweep into the next if every sweep leaves it fresh.
        state = frozenset(self._state)
        carried: list[Node] | None = None
        while True:
            fresh = Fresh(carried or ())
            self.sweep, self.prologue = self._one_sweep(fresh)
            lasting = [
                node
                for node in (fresh.nodes if carried is None else carried)
                if node in fresh.nodes and node.inputs <= state
            ]
            if carried == lasting:
                break
            carried = lasting
        self.prologue += self.compiler.code(self.compiler.stale(fresh.used, Fresh()))
        self._fresh_at_end = list(fresh.nodes)

    def _postpone(self) -> None:
        while True:
            read = Counter(node for job in self.jobs for node in _reads(job.update))
            idle = [
                job for job in self.jobs if job.update.search is None and not any(read[node] for node in job.writes)
            ]
            if not idle:
                return
            self.jobs, self.postponed = [job for job in self.jobs if job not in idle], idle + self.postponed

    def _one_sweep(self, fresh: Fresh) -> tuple[tuple[Code | Move, ...], Code]:
        sweep: list[Code | Move] = [()]
        prologue: Code = ()

        def run(code: Code) -> None:
            sweep.extend([code] if isinstance(sweep[-1], Move) else [(*sweep.pop(), *code)])  # type: ignore[misc]

        for job in self.jobs:
            if search := job.update.search:
                # Coordinates are found from the state once, unless another step moves what they stand for.
                keeps_position = all(self._writers[node] == (node in job.writes) for node in search.start.inputs)
                where = self.compiler.address(search.position) + np.arange(search.position.size)
                if keeps_position:
                    prologue += _store(self.compiler, search.start, where, job.step, Fresh())
                else:
                    run(_store(self.compiler, search.start, where, job.step, fresh))
                preparation, target = self._target(job, search, keeps_position, fresh)
                run(preparation)
                sweep.append(Move(search.method, target, job.step))
            run(self._write(self.compiler, job, fresh))
        return tuple(part for part in sweep if part), prologue

    def _target(self, job: Job, search: Search, keeps_position: bool, fresh: Fresh) -> tuple[Code, Target]:
        """What does not depend on the position is computed once, before the move."""
        compiler, position = self.compiler, search.position
        log_density, needs = compiler.place(search.density)
        slope, slope_needs = compiler.place(search.slope) if search.slope else (0, [])
        fresh.changed(position)
        density, gradient = compiler.stale(needs, fresh), compiler.stale(slope_needs, fresh)
        fixed = [node for node in density + gradient if position not in node.inputs]
        density, gradient = ([node for node in part if position in node.inputs] for part in (density, gradient))
        fresh.changed(position)

        carried = self._reusable(density, job) if len(search.density) == 1 else []
        for node in carried:
            fresh.add(node)
        others = search.density.inputs - {position}
        target = Target(
            position=compiler.address(position),
            count=len(search.density),
            dimension=position.size // len(search.density),
            density=compiler.code(density),
            log_density=log_density,
            gradient=compiler.code(gradient),
            slope=slope,
            discrete=position.discrete,
            cached=keeps_position and all(isinstance(node, Input) and not self._writers[node] for node in others),
            carried=tuple((compiler.address(node), node.size) for node in carried),
        )
        return compiler.code(fixed), target

    def _reusable(self, density: list[Node], job: Job) -> list[Node]:
        """What the density computes that the new values are made from, such as a Cholesky factor."""
        assert job.update.search is not None
        position, available = job.update.search.position, Fresh(density)
        for later in (job, *(other for other in self.jobs + self.postponed if position in other.update.values.inputs)):
            self.compiler.stale(self.compiler.place(later.update.values)[1], available)
        return list(available.used)

    def _write(self, compiler: Compiler, job: Job, fresh: Fresh) -> Code:
        where = [compiler.address(self.graph.inputs[nodes.factor]) + nodes.slots for nodes in job.update.nodes]
        where += [compiler.address(node) + np.arange(node.size) for node in job.update.memory]
        code = _store(compiler, job.update.values, np.concatenate(where), job.step, fresh)
        for node in job.writes:
            fresh.changed(node)
        return code

    def padded(self, states: Floats, warmup: int) -> Floats:
        """States of the model as states of the program, which also holds what its steps learn."""
        padded, size = (
            np.zeros((len(states), self.compiler.state_size)),
            sum(n.size for n in self.graph.inputs.values()),
        )
        padded[:, :size], padded[:, -1] = states[:, :size], warmup
        return padded

    def watched(self, most: int) -> Integers:
        """Some places in the state from each relation that the sweep updates."""
        nodes = dict.fromkeys(self.graph.inputs[part.factor] for job in self.jobs for part in job.update.nodes)
        places = (self.compiler.address(node) + np.arange(0, node.size, -(-node.size // most)) for node in nodes)
        return np.concatenate([np.zeros(0, np.int64), *places])

    def program(self, output: Vector) -> Program:
        compiler, fresh = self.compiler.fork(), Fresh(self._fresh_at_end)
        wanted, jobs = [output], list[Job]()
        for job in reversed(self.postponed):
            if any(vector.inputs & job.writes for vector in wanted):
                jobs.insert(0, _narrowed(job, wanted))
                wanted.append(jobs[0].update.values)
        record = tuple(instruction for job in jobs for instruction in self._write(compiler, job, fresh))
        addresses, needs = compiler.scattered(output)
        record += compiler.code(compiler.stale(needs, fresh))
        return Program(
            compiler.arena(), compiler.state_size, self.prologue, self.sweep, record, addresses, len(self.steps)
        )


def _hoisted(updates: list[Update]) -> list[Update]:
    """A search and the draws that follow it are rewritten together, so that they still share their nodes."""
    for k, update in enumerate(updates):
        if search := update.search:
            users = [m for m, other in enumerate(updates) if search.position in other.values.inputs]
            vectors = [search.density, search.slope or search.density, *(updates[m].values for m in users)]
            density, slope, *values = hoisted(vectors, search.position)
            updates[k] = replace(update, search=replace(search, density=density, slope=search.slope and slope))
            for m, new in zip(users, values, strict=True):
                updates[m] = replace(updates[m], values=new)
    return updates


def _narrowed(job: Job, wanted: list[Vector]) -> Job:
    """The same job for just the nodes that are wanted, if they are few."""
    if job.update.for_some is None:
        return job
    (node,), (nodes,) = job.writes, job.update.nodes
    sources = upstream(source for vector in wanted for source in vector.sources)
    operands = [*wanted, *(operand for source in sources for operand in source.operands)]
    slots = np.concatenate([block.columns for operand in operands for block in operand.blocks if block.node == node])
    members = np.unique(slots // nodes.factor.elements[0].size)
    return replace(job, update=job.update.for_some(members)) if 10 * len(members) < len(nodes.members) else job


def _reads(update: Update) -> frozenset[Node]:
    search = update.search
    return update.values.inputs | (search.start.inputs | search.density.inputs if search else frozenset())


def _store(compiler: Compiler, values: Vector, where: Integers, tally: int, fresh: Fresh) -> Code:
    source, needs = compiler.place(values)
    return (*compiler.code(compiler.stale(needs, fresh)), Store(source, where, tally))
