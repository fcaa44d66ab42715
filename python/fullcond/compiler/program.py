"""What the Rust engine runs: flat array instructions over one arena of floats, and the steps that call them.

A program knows no model, no distribution and no conjugate pair. Every `int` that names an array is the address of
its first element in the arena. An instruction's output never overlaps its inputs. Invalid arithmetic gives NaN or an
infinity and is never an error.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from fullcond.indexing import Floats, Integers


@dataclass(frozen=True)
class Map:
    """out[i] = f(a[i], b[i], ...), for a primitive or a random variate f.

    An operand is (address, stride); a stride of 0 repeats one number and a stride of 1 walks along an array.
    """

    function: str
    out: int
    size: int
    operands: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Linear:
    """out = offset + A @ arena. This one instruction is every gather, sum, difference and product with data.

    A comes in blocks, one for each source array, of (rows, addresses, coefficients) sorted by row and then address.
    Entries that are absent are not read, so a NaN elsewhere in a source does not spread.
    """

    out: int
    offset: Floats
    blocks: tuple[tuple[Integers, Integers, Floats], ...]


@dataclass(frozen=True)
class Take:
    """out[i] = table[index[i]], counting from 0; NaN where the index is NaN or outside the table."""

    out: int
    size: int
    table: int
    table_size: int
    index: int


@dataclass(frozen=True)
class Put:
    """out[k] = the sum of the `count` values[i] with index[i] = k: the transpose of `Take`."""

    out: int
    size: int
    values: int
    count: int
    index: int


@dataclass(frozen=True)
class Segments:
    """A function of each source[starts[s]:starts[s + 1]].

    One result a segment: max, min, prod, logsumexp, and categorical, which draws a position (from 1) given log
    weights, reads a NaN weight as impossible and gives NaN if all are. One result an element: sort, and order (the
    stable sorting permutation, from 1).
    """

    function: str
    out: int
    source: int
    starts: Integers


@dataclass(frozen=True)
class Matrices:
    """A function of each of `count` row-major matrices.

    With shape (n,): cholesky (lower), inverse (of a symmetric positive definite matrix) and invert_lower. They read
    the lower triangle only and give all NaN where they fail. With shape (n, m, p): matmul of n x m by m x p.
    """

    function: str
    out: int
    count: int
    shape: tuple[int, ...]
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Sparse:
    """Work with the sparse Cholesky factor L of Q = L L'.

    L is stored by column, the diagonal first: column j has the rows `rows[starts[j]:starts[j + 1]]`, ascending.
    factor(Q) takes Q's lower triangle on that same pattern; it gives all NaN if a pivot keeps less than 1e-13 of its
    diagonal entry, since rounding then outweighs it. solve(L, b) is inverse(L) b; solve_transposed(L, b) is
    inverse(L') b; selected_inverse(L) is inverse(Q) on the pattern.
    """

    function: str
    out: int
    starts: Integers
    rows: Integers
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Scan:
    """Solve out = result, where `body` computes `result` from `out`, and no element depends on itself.

    Each element is computed once, after those that it reads. The body has Map, Linear, Segments and Matrices
    instructions, and Take or Put: an element of these counts as reading the whole of its table or values. It may draw
    variates. Afterwards every array that the body writes holds its final value, unless it is random.
    """

    out: int
    size: int
    body: tuple[Instruction, ...]
    result: int


@dataclass(frozen=True)
class Store:
    """arena[addresses[i]] = source[i]. If any value is NaN or infinite, nothing is stored and a failure is counted."""

    source: int
    addresses: Integers
    tally: int  # the number of the step whose statistics count it


Instruction: TypeAlias = Map | Linear | Take | Put | Segments | Matrices | Sparse | Scan | Store
Code: TypeAlias = tuple[Instruction, ...]


@dataclass(frozen=True)
class Target:
    """`count` independent densities, each of `dimension` unconstrained coordinates, stored one block after another.

    `density` reads `position` and writes `count` values at `log_density`; NaN means that the proposal is rejected for
    numerical reasons. `gradient`, run straight after it, writes the derivatives at `slope`.
    """

    position: int
    count: int
    dimension: int
    density: Code
    log_density: int
    gradient: Code = ()
    slope: int = 0
    value_only: int = 0  # how many instructions at the end of `density` the gradient can do without
    discrete: bool = False  # the coordinates are whole numbers
    cached: bool = False  # nothing but this step changes the position or the density between its calls
    span: float = 0.0  # if given, a slice step starts from an interval this wide, and does not tune it
    carried: tuple[tuple[int, int], ...] = ()  # (address, size) of arrays to leave as computed at the final position


@dataclass(frozen=True)
class Move:
    """A transition that leaves its target invariant and leaves the new point at `position`. Warm-up tunes it."""

    method: Literal[
        "metropolis", "slice", "independence", "independence_and_slice", "elliptical", "hamiltonian", "nuts"
    ]
    target: Target
    tally: int


@dataclass(frozen=True)
class Program:
    """The first `state_size` numbers of the arena are the model's unknowns; the rest are constants and workspace.

    A chain runs `prologue` once and then `sweep` again and again. After a sweep that is kept it runs `record` and
    copies out `outputs`. With no sweep, a program is a function from a state to its outputs.
    """

    arena: Floats
    state_size: int
    prologue: Code
    sweep: tuple[Code | Move, ...]
    record: Code
    outputs: Integers
    tallies: int
    learning: Code = ()  # run before each sweep of the first 30% of warm-up, or once if there is none


@dataclass(frozen=True)
class StepStatistics:
    """What one step has done since warm-up ended; during warm-up, since the chain began."""

    proposals: int = 0
    accepted: float = 0.0
    failures: int = 0  # proposals rejected, or draws not stored, for numerical reasons
    evaluations: int = 0
    divergences: int = 0
    divergent_sweeps: tuple[int, ...] = ()  # those after warm-up, counted from 0 at the chain's first sweep
