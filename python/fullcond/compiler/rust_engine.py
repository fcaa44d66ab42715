"""Run a program on the Rust kernels. The sampler that is written to be read is in gibbs/."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fullcond.compiler.program import Program, StepStatistics
from fullcond.extension import HAS_RUST
from fullcond.indexing import Floats, Integers

if HAS_RUST:
    from fullcond import _kernels


class Machine:
    """A loaded program. Loading checks it, and raises ValueError if it is invalid."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._machine = _kernels.Machine(program)
        self.width = len(program.outputs)

    @property
    def loader(self) -> Callable[[], Machine]:
        """A picklable function that loads the same program in a worker."""
        return partial(Machine, self.program)

    def evaluate(self, states: Floats, seed: int = 0) -> Floats:
        """The outputs at each row of `states`. Several threads may call it at once."""
        return self._machine.evaluate(states, seed)

    def chain(self, state: Floats, seed: int, stream: int, warmup: int) -> Chain:
        """A chain at `state`, with its own stream of the seed's random numbers."""
        return Chain(self._machine.chain(state, seed, stream, warmup))

    def restore(self, snapshot: bytes) -> Chain:
        """The chain that wrote `snapshot`, ready to continue."""
        return Chain(self._machine.restore(snapshot))


class Chain:
    """One Markov chain. Its first `warmup` sweeps adapt and are not kept."""

    def __init__(self, chain: _kernels.Chain) -> None:
        self._chain = chain

    @property
    def sweeps(self) -> int:
        """How many it has done, warm-up included."""
        return self._chain.sweeps()

    @property
    def state(self) -> Floats:
        """A copy of the unknowns."""
        return self._chain.state()

    @property
    def statistics(self) -> list[StepStatistics]:
        """What each step has done."""
        return [StepStatistics(*fields[:5], tuple(fields[5])) for fields in self._chain.tallies()]

    @property
    def work(self) -> float:
        """A count of the operations so far, in rough nanoseconds. Unlike a clock, it is the same on every run."""
        return self._chain.work()

    def snapshot(self) -> bytes:
        """Everything that `Machine.restore` needs."""
        return self._chain.snapshot()


def advance(
    chains: list[Chain], draws: list[Floats], filled: list[int], thin: int, cores: int, seconds: float
) -> list[int]:
    """Finish each chain's warm-up, then fill its `draws` from row `filled` on. Returns the new counts of rows.

    It stops when all are full or after about `seconds`, and uses at most `cores` threads.
    """
    return _kernels.advance([chain._chain for chain in chains], draws, filled, thin, cores, seconds)


def analyse(
    size: int, rows: Integers, columns: Integers, limit: float
) -> tuple[Integers, Integers, Integers, float] | None:
    """Order a symmetric pattern so that its Cholesky factor stays sparse, and find that factor's pattern.

    Returns the original index of each pivot, the `starts` and `rows` for `Sparse`, and the flops of a factorisation
    (the sum of the squared lengths of the columns); or None if those would exceed `limit`.
    """
    return _kernels.analyse(size, rows, columns, limit)
