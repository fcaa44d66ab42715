"""Run a program in numpy alone. `rust_engine` has the same face, and is the same thing made fast."""

from __future__ import annotations

import io
import json
import time
import zlib
from typing import Any

import numpy as np

from fullcond.engine.numpy_kernels import Workspace
from fullcond.engine.numpy_moves import MOVES
from fullcond.engine.program import Floats, Move, Program, Tally


class Machine:
    """A loaded program."""

    def __init__(self, program: Program) -> None:
        for step in program.sweep:
            if isinstance(step, Move) and step.method not in MOVES:
                raise ValueError(f"the numpy engine has no {step.method} move")
        self.program = program

    def evaluate(self, states: Floats, seed: int = 0) -> Floats:
        """The outputs at each row of `states`."""
        program, workspace = self.program, _workspace(self.program, np.random.SeedSequence(seed))
        outputs = np.empty((len(states), program.outputs.size))
        for state, row in zip(states, outputs, strict=True):
            _start(program, workspace, state)
            workspace.run(program.record)
            row[:] = workspace.arena[program.outputs]
        return outputs

    def chain(self, state: Floats, seed: int, stream: int, warmup: int) -> Chain:
        """A chain at `state`, with its own stream of the seed's random numbers."""
        workspace = _workspace(self.program, np.random.SeedSequence(seed, spawn_key=(stream,)))
        _start(self.program, workspace, state)
        return Chain(self.program, workspace, warmup)

    def restore(self, snapshot: bytes) -> Chain:
        """The chain that wrote `snapshot`, ready to continue."""
        if snapshot[:4] != _checksum(self.program, snapshot[4:]):
            raise ValueError("the snapshot is damaged, or belongs to another program")
        stream = io.BytesIO(snapshot[4:])
        header = json.loads(stream.readline())
        chain = Chain(self.program, _workspace(self.program, np.random.SeedSequence(0)), header["warmup"])
        chain.sweeps, chain._workspace.work = header["sweeps"], header["work"]
        chain._workspace.rng.bit_generator.state = header["rng"]
        for array in chain._arrays():
            array[...] = np.load(stream, allow_pickle=False)
        return chain


class Chain:
    """One Markov chain. Its first `warmup` sweeps adapt and are not kept."""

    def __init__(self, program: Program, workspace: Workspace, warmup: int) -> None:
        self.sweeps = 0
        self._program, self._workspace, self._warmup = program, workspace, warmup
        self._steps = [MOVES[step.method](step) if isinstance(step, Move) else step for step in program.sweep]

    @property
    def state(self) -> Floats:
        """A copy of the unknowns."""
        return self._workspace.arena[: self._program.state_size].copy()

    @property
    def tallies(self) -> list[Tally]:
        """What each step has done."""
        return [
            Tally(int(proposals), accepted, int(failures), int(evaluations))
            for proposals, accepted, failures, evaluations in self._workspace.counts.tolist()
        ]

    @property
    def work(self) -> float:
        """A count of the operations so far, in rough nanoseconds. Unlike a clock, it is the same on every run."""
        return self._workspace.work

    def snapshot(self) -> bytes:
        """Everything that `Machine.restore` needs."""
        rng = self._workspace.rng.bit_generator.state
        header = {"warmup": int(self._warmup), "sweeps": self.sweeps, "work": self.work, "rng": rng}
        stream = io.BytesIO()
        stream.write(json.dumps(header).encode() + b"\n")
        for array in self._arrays():
            np.save(stream, array)
        return _checksum(self._program, stream.getvalue()) + stream.getvalue()

    def _arrays(self) -> list[Any]:
        owners = [self._workspace, *(step for step in self._steps if not isinstance(step, tuple))]
        return [value for owner in owners for value in vars(owner).values() if isinstance(value, np.ndarray)]

    def _sweep(self, draws: Floats, filled: int, thin: int) -> int:
        """Run one sweep, write it to row `filled` if it is kept, and return the new number of rows."""
        workspace = self._workspace
        for step in self._steps:
            if isinstance(step, tuple):
                workspace.run(step)
            else:
                step.step(workspace, self.sweeps, self._warmup)
        self.sweeps += 1
        if self.sweeps == self._warmup:
            workspace.counts[:] = 0
        if self.sweeps <= self._warmup or (self.sweeps - self._warmup) % thin:
            return filled
        workspace.run(self._program.record)
        draws[filled] = workspace.arena[self._program.outputs]
        return filled + 1


def advance(
    chains: list[Chain], draws: list[Floats], filled: list[int], thin: int, cores: int, seconds: float
) -> list[int]:
    """Finish each chain's warm-up, then fill its `draws` from row `filled` on. Returns the new counts of rows.

    It stops when all are full or after about `seconds`. The chains take turns on one thread, whatever `cores` is.
    """
    if thin < 1 or cores < 1 or not len(chains) == len(draws) == len(filled):
        raise ValueError("advance needs an array and a count for each chain, and positive thin and cores")
    filled, deadline = list(filled), time.monotonic() + seconds
    while busy := [c for c, chain in enumerate(chains) if chain.sweeps < chain._warmup or filled[c] < len(draws[c])]:
        for c in busy:
            filled[c] = chains[c]._sweep(draws[c], filled[c], thin)
        if time.monotonic() >= deadline:
            break
    return filled


def _workspace(program: Program, seed: np.random.SeedSequence) -> Workspace:
    return Workspace(program.arena.astype(np.float64), np.random.default_rng(seed), np.zeros((program.tallies, 4)))


def _start(program: Program, workspace: Workspace, state: Floats) -> None:
    if np.shape(state) != (program.state_size,):
        raise ValueError(f"a state needs {program.state_size} numbers")
    workspace.arena[: program.state_size] = state
    workspace.run(program.prologue)


def _checksum(program: Program, payload: bytes) -> bytes:
    """It starts from the program's layout, so that another program's snapshot fails too."""
    layout = np.array([program.arena.size, program.state_size, program.tallies, len(program.sweep)], dtype="<i8")
    return zlib.crc32(payload, zlib.crc32(layout.tobytes())).to_bytes(4, "little")
