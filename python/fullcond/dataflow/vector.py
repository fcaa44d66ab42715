"""A vector of numbers that will be known only when the sampler runs.

A `Vector` is offset + A x, where x are the outputs of `Node`s and A is sparse and known now. Gathering, adding and
scaling only rearrange A, so however many of them a formula has, they run as one instruction, and sums over data are
done once, here. Whatever is not affine is a new node, whose operands are vectors again.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fullcond.indexing import (
    Bits,
    Flags,
    Floats,
    Integers,
    distinct,
    fingerprint,
    has_all,
    has_any,
    interned,
    is_increasing,
    scrambled,
    spread,
    starts_of,
)

# Looking a wide row up many times copies its entries. Past this growth the rows are computed first, then looked up.
_GROWTH_ALLOWED, _INSTRUCTION_COST = 1.5, 16
_LONG = 50_000  # entries, from which memory matters more than the time that it takes to look for a copy

Piece: TypeAlias = "tuple[Integers | None, Vector]"  # a vector, and the rows of a longer one that it is added at


class Node:
    """An array that one instruction computes. Nodes with equal contents are equal, so each is computed once."""

    def __init__(self, size: int, operands: Sequence[Vector], *details: object) -> None:
        self.size, self.operands, self.details = size, tuple(operands), details
        self.key = fingerprint(type(self).__name__, size, *details, *[operand.key for operand in operands])
        self.sources = [block.node for operand in operands for block in operand.blocks]
        self.inputs: frozenset[Node] = frozenset().union(*[source.inputs for source in self.sources])
        self.bounds = (-np.inf, np.inf)
        self.discrete: bool = all(source.discrete for source in self.sources)  # it takes only separate values

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    @property
    def output(self) -> Vector:
        return self.at(np.arange(self.size))

    def at(self, columns: Integers) -> Vector:
        offset = np.zeros(len(columns))
        vector = Vector(offset, [Block(self, np.arange(len(columns)), columns, offset + 1)])
        if vector.blocks:  # known here, and slow to find out
            vector.single = vector.lookup = vector.blocks[0]
        return vector

    def with_operands(self, operands: Sequence[Vector]) -> Node:
        twin = copy.copy(self)
        twin.operands, twin.key = tuple(operands), fingerprint(self.key, *(operand.key for operand in operands))
        twin.sources = [block.node for operand in operands for block in operand.blocks]
        twin.inputs = frozenset().union(*(source.inputs for source in twin.sources))
        if self in self.inputs:  # it is random
            twin.inputs |= {twin}
        return twin


class Input(Node):
    """Numbers that a step writes: a relation's current values, or the position that a move proposes."""

    def __init__(
        self, label: str, size: int, bounds: tuple[float, float] = (-np.inf, np.inf), discrete: bool = False
    ) -> None:
        super().__init__(size, (), label, bounds, discrete)
        self.inputs, self.bounds, self.discrete = frozenset([self]), bounds, discrete


class Copy(Node):
    """A vector, written out. No gradient passes through one that is `held`."""

    def __init__(self, vector: Vector, held: bool = False) -> None:
        super().__init__(len(vector), (vector,), held)
        self.held, self.bounds = held, vector.range


@dataclass(eq=False, slots=True)  # never changed, but a frozen one takes three times as long to make
class Block:
    """The part of a vector's sparse matrix that reads one node: its non-zero entries, by row and then column."""

    node: Node
    rows: Integers
    columns: Integers
    weights: Floats

    @staticmethod
    def merged(node: Node, rows: Integers, columns: Integers, weights: Floats) -> Block:
        """A block from entries in any order, adding those that coincide."""
        if len(rows) > 1 and not is_increasing(cells := rows * node.size + columns):
            first, cell = distinct(cells)
            order = np.argsort(cells[first], kind="stable")
            rows, columns = rows[first][order], columns[first][order]
            weights = np.bincount(cell, weights)[order].astype(float)
        return Block(node, rows, columns, weights).without_zeros()

    def without_zeros(self) -> Block:
        if has_all(self.weights):
            return self
        kept = self.weights != 0
        return Block(self.node, self.rows[kept], self.columns[kept], self.weights[kept])

    def take(self, rows: Integers, height: int) -> Block:
        """These rows of a matrix that has `height` in all."""
        if len(self.rows) == height and is_increasing(self.rows):
            return Block(self.node, np.arange(len(rows)), self.columns[rows], self.weights[rows])
        counts = np.bincount(self.rows, minlength=height)
        new_rows, within = spread(counts[rows])
        entries = starts_of(counts)[rows][new_rows] + within
        return Block(self.node, new_rows, self.columns[entries], self.weights[entries])

    @staticmethod
    def summed(blocks: list[Block]) -> Block:
        """The sum of blocks that read the same node."""
        entries = zip(*[(block.rows, block.columns, block.weights) for block in blocks], strict=True)
        return Block.merged(blocks[0].node, *map(np.concatenate, entries))

    def entry_codes(self, by_value: bool) -> Bits:
        """A hash of the element that each entry reads and, `by_value`, of its weight."""
        codes = scrambled(self.columns.view(np.uint64) + np.uint64(int.from_bytes(self.node.key[:7], "big")))
        return scrambled(codes + self.weights.view(np.uint64)) if by_value else codes


class Vector:
    """offset + A x, with one `Block` of A for each node that is read. A row without entries is a known number."""

    __array_ufunc__ = None

    def __init__(self, offset: Floats, blocks: Iterable[Block] = ()) -> None:
        self.offset = offset
        # Ordered by content, so that sums are taken in the same order in every process.
        kept = [block for block in blocks if len(block.rows)]
        self.blocks = sorted(kept, key=lambda block: block.node.key) if len(kept) > 1 else kept

    @staticmethod
    def constant(values: Any, size: int | None = None) -> Vector:
        return Vector(np.asarray(values, float).ravel() if size is None else np.full(size, values, float))

    @staticmethod
    def placed(size: int, pieces: Sequence[Piece]) -> Vector:
        """The sum of vectors, each added at the given rows, or at all of them."""
        offset, found = np.zeros(size), dict[bytes, list[Block]]()
        with np.errstate(invalid="ignore"):
            for rows, piece in pieces:
                if rows is None:
                    offset += piece.offset
                else:
                    np.add.at(offset, rows, piece.offset)
                for block in piece.blocks:
                    moved = block if rows is None else Block(block.node, rows[block.rows], block.columns, block.weights)
                    found.setdefault(block.node.key, []).append(moved)
        is_in_order = all(rows is None or is_increasing(rows) for rows, _ in pieces)
        blocks = [same[0] if is_in_order and len(same) == 1 else Block.summed(same) for same in found.values()]
        return Vector(offset, blocks)

    @staticmethod
    def joined(vectors: Sequence[Vector]) -> Vector:
        """The vectors one after another."""
        if len(vectors) == 1:
            return vectors[0]
        start, found = 0, dict[bytes, list[Block]]()
        for vector in vectors:
            for b in vector.blocks:
                found.setdefault(b.node.key, []).append(Block(b.node, b.rows + start, b.columns, b.weights))
            start += len(vector)
        offset = np.concatenate([np.zeros(0), *(vector.offset for vector in vectors)]) + 0.0
        return Vector(offset, [Block.summed(same) if len(same) > 1 else same[0] for same in found.values()])

    def __len__(self) -> int:
        return len(self.offset)

    @cached_property
    def key(self) -> bytes:
        entries = [part for b in self.compact().blocks for part in (b.node.key, b.rows, b.columns, b.weights)]
        return fingerprint(self.offset + 0.0, *entries)

    def compact(self) -> Vector:
        """Itself, ready to be kept: its long arrays are shared with equal ones, and its caches are dropped."""
        if len(self.offset) > _LONG:
            self.offset = interned(self.offset)
            for cached in ("widths", "bounds", "row_numbers"):
                vars(self).pop(cached, None)
        for block in self.blocks:
            if len(block.rows) > _LONG:
                block.rows, block.columns, block.weights = map(interned, (block.rows, block.columns, block.weights))
        return self

    @property
    def sources(self) -> list[Node]:
        return [block.node for block in self.blocks]

    @property
    def discrete(self) -> bool:
        return all(source.discrete for source in self.sources)

    @cached_property
    def inputs(self) -> frozenset[Node]:
        return frozenset().union(*(block.node.inputs for block in self.blocks))

    @cached_property
    def widths(self) -> Integers:
        """How many entries each row has."""
        widths = np.zeros(len(self), np.int64)
        for block in self.blocks:
            widths += np.bincount(block.rows, minlength=len(self))
        return widths

    @property
    def known(self) -> Flags:
        return np.equal(self.widths, 0)

    @property
    def has_known(self) -> bool:
        """Whether any row is a known number."""
        return not self.single and not has_all(self.widths)

    @cached_property
    def single(self) -> Block | None:
        """The only block, if each row has exactly one entry."""
        if len(self.blocks) == 1 and len(self.blocks[0].rows) == len(self) and is_increasing(self.blocks[0].rows):
            return self.blocks[0]
        return None

    @cached_property
    def lookup(self) -> Block | None:
        """The only block, if each row is just one element of its node."""
        block = self.single
        return block if block and not has_any(self.offset) and has_all(block.weights == 1) else None

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """An interval that holds each row, by interval arithmetic."""
        low, high = self.offset, self.offset
        with np.errstate(all="ignore"):
            for block in self.blocks:
                ends = block.weights * block.node.bounds[0], block.weights * block.node.bounds[1]
                low = low + np.bincount(block.rows, np.minimum(*ends), len(self))
                high = high + np.bincount(block.rows, np.maximum(*ends), len(self))
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    @cached_property
    def range(self) -> tuple[float, float]:
        """One interval that holds every row."""
        if block := self.lookup:
            return block.node.bounds
        if len(self) == 1 and all(len(b.rows) < 20 for b in self.blocks):  # as in `bounds`, without numpy's overhead
            low = high = float(self.offset[0])
            for block in self.blocks:
                for weight in block.weights.tolist():
                    ends = [weight * end for end in block.node.bounds]
                    low, high = low + ends[weight < 0], high + ends[weight >= 0]
            return -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
        lows, highs = self.bounds
        self.compact()
        return float(lows.min(initial=np.inf)), float(highs.max(initial=-np.inf))

    def row_codes(self, by_value: bool = True) -> Integers:
        """Numbers that are equal for equal rows; or, if not `by_value`, for rows that read the same elements.

        They are 64-bit hashes, so among a million rows a false match has a chance of 3 in 100 million.
        """
        codes = scrambled((self.offset + 0.0).view(np.uint64)) if by_value else np.zeros(len(self), np.uint64)
        for block in self.blocks:
            np.add.at(codes, block.rows, block.entry_codes(by_value))
        return codes.view(np.int64)

    @cached_property
    def row_numbers(self) -> Integers:
        """The rows numbered from 0 as they first appear, equal ones alike."""
        if len(self) == 1:
            return np.zeros(1, np.int64)
        if not self.blocks:
            return distinct((self.offset + 0.0).view(np.int64))[1]
        block = self.single
        if block and (self.lookup or all(has_all(part == part[0]) for part in (self.offset, block.weights))):
            return distinct(block.columns)[1]
        return distinct(self.row_codes())[1]

    def take(self, rows: Integers) -> Vector:
        """The rows at these positions, counted from 0."""
        height = len(self.offset)
        if len(rows) == height and is_increasing(rows):
            return self
        if block := self.lookup:
            return block.node.at(block.columns[rows])
        if len(rows) > height and sum(len(block.rows) for block in self.blocks) > height:
            staged = self.widths.sum() + len(rows)
            if self.widths[rows].sum() > _GROWTH_ALLOWED * staged + _INSTRUCTION_COST:
                return self.written().take(rows)
        return Vector(self.offset[rows], [block.take(rows, height) for block in self.blocks])

    def written(self) -> Vector:
        """The same numbers, with the unknown rows computed by an instruction of their own."""
        unknown = np.flatnonzero(self.widths)
        known = Vector(np.where(self.known, self.offset, 0.0))
        return Vector.placed(len(self), [(None, known), (unknown, Copy(self.take(unknown)).output)])

    def repeated(self, size: int) -> Vector:
        """A vector of one row, repeated to this size; any other as it is."""
        return self if len(self) == size else self.take(np.zeros(size, np.int64))

    def scaled(self, factors: Any) -> Vector:
        """The rows times known numbers. Zero times anything is zero, as 0 log 0 = 0 requires."""
        if isinstance(factors, int | float) and factors and math.isfinite(factors):
            return Vector(
                self.offset * factors, [Block(b.node, b.rows, b.columns, b.weights * factors) for b in self.blocks]
            )
        factors = factors + np.zeros(len(self))
        with np.errstate(all="ignore"):
            if has_all(factors) and has_all(np.isfinite(factors)):
                blocks = [Block(b.node, b.rows, b.columns, b.weights * factors[b.rows]) for b in self.blocks]
                return Vector(self.offset * factors + 0.0, map(Block.without_zeros, blocks))
            offset = np.where((factors == 0) | (self.offset == 0), 0.0, self.offset * factors)
            blocks = [
                Block(b.node, b.rows, b.columns, np.where((own := factors[b.rows]) == 0, 0.0, b.weights * own))
                for b in self.blocks
            ]
        return Vector(offset, map(Block.without_zeros, blocks))

    def reading(self, replacements: Mapping[Node, Node]) -> Vector:
        """The same affine map, with some of the nodes that it reads replaced."""
        if not any(block.node in replacements for block in self.blocks):
            return self
        blocks = (Block(replacements.get(b.node, b.node), b.rows, b.columns, b.weights) for b in self.blocks)
        return Vector(self.offset, blocks)

    def only(self, inputs: Iterable[Node]) -> Vector:
        """The terms that involve these inputs: all that matters of a log density that is a function of them."""
        wanted = frozenset(inputs)
        return Vector(np.zeros(len(self)), (block for block in self.blocks if block.node.inputs & wanted))

    def __add__(self, other: Vector | Any) -> Vector:
        if not isinstance(other, Vector):
            return Vector(self.offset + other, self.blocks)
        size = len(other) if len(self) == 1 else len(self)
        return Vector.placed(size, [(None, self.repeated(size)), (None, other.repeated(size))])

    def __neg__(self) -> Vector:
        return self.scaled(-1.0)

    def __sub__(self, other: Vector | Any) -> Vector:
        return self + -other

    def __rsub__(self, other: float) -> Vector:
        return -self + other


def upstream_blocks(vectors: Sequence[Vector]) -> list[Block]:
    """The blocks of these vectors and of all that they are computed from. They say which elements are read."""
    nodes = upstream(source for vector in vectors for source in vector.sources)
    operands = (operand for node in nodes for operand in node.operands)
    return [block for vector in (*vectors, *operands) for block in vector.blocks]


def upstream(roots: Iterable[Node], stop: Container[Node] = ()) -> Iterator[Node]:
    """The nodes that the roots need, each after its sources, without going into those in `stop`."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen and node not in stop:
            seen.add(node)
            stack.append((node, True))
            stack.extend((source, False) for source in reversed(node.sources))
