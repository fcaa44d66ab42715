"""The textbook sweep, improved by blocking, data augmentation, and collapsing or interweaving the scales."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.graph.relations import Definition, Factor, Relation
from fullcond.indexing import Flags
from fullcond.plan.blocks import BlockDraw, Linearity, affordable_block, linear_normals
from fullcond.plan.collapsed import coordinate_count, coordinates, has_unknown_scale, movable, spread_inputs
from fullcond.plan.derivations import Derivations, completed, left_by
from fullcond.plan.ffbs import HiddenMarkovChains
from fullcond.plan.joint import ExactDraw, Interweave
from fullcond.plan.reparameterised import Reparameterised
from fullcond.plan.step import Method, Nodes, Step
from fullcond.plan.thresholds import FEW, SMALL_BLOCK
from fullcond.plan.transforms import Unconstrained


def gibbs(
    derivations: Derivations, view_of: Callable[[Factor], NormalView | None] = NormalView.of, blocked_only: bool = False
) -> list[Step]:
    """The blocked Gibbs sweep. With `blocked_only`, a linear normal relation in no block raises `TooLargeError`."""
    linear = linear_normals(derivations, view_of)
    steps = [BlockDraw(derivations, block, _scales(derivations, block)) for block in _blocks(derivations, linear)]
    if blocked_only and not all(any(factor in step.block.members for step in steps) for factor in linear):
        raise TooLargeError
    if all(type(view) is NormalView for found in linear.values() for view in found.views):  # none is augmented
        steps = [step for step in steps if step.scales or _are_dependent(derivations, step.block.members)]
    chains = [ExactDraw(chains) for chains in HiddenMarkovChains.find(derivations)]
    return interwoven(derivations, [*steps, *chains])


def interwoven(derivations: Derivations, steps: Sequence[Step], move: Method | None = None) -> list[Step]:
    """These steps completed to a sweep, with an interweaving step for each scale that is left to a textbook one."""
    left = left_by(derivations, steps)
    scales = [f for f in movable(derivations) if left[f].all() and coordinate_count([f]) <= FEW]
    return completed(derivations, steps, move, then=interweaving(derivations, scales))


def reparameterised(
    derivations: Derivations, linear: dict[Factor, Linearity], kind: type[Reparameterised] = Reparameterised
) -> list[Step]:
    """The sweep that moves the `linear` nodes in standardised form, as laplace.py describes, with their parents."""
    parents = [factor for factor in movable(derivations) if factor not in linear and coordinate_count([factor]) <= FEW]
    block = affordable_block(derivations, linear)
    step = kind(derivations, block, [coordinates(derivations, factor) for factor in parents])
    return completed(derivations, [step])


def _blocks(derivations: Derivations, linear: dict[Factor, Linearity]) -> list[GaussianBlock]:
    """One block, if its Cholesky factor stays sparse. Crossed effects fill that in, so then each large relation makes a
    block with the small ones, such as the intercept (Papaspiliopoulos, Roberts and Zanella 2020).
    """
    if not linear:
        return []
    with suppress(TooLargeError):
        return [affordable_block(derivations, linear)]
    by_size = sorted(linear, key=lambda factor: factor.elements.size)
    count = int(np.searchsorted(np.cumsum([factor.elements.size for factor in by_size]), SMALL_BLOCK, side="right"))
    blocks = []
    for large in by_size[count:]:
        with suppress(TooLargeError):
            blocks.append(affordable_block(derivations, {f: linear[f] for f in (*by_size[:count], large)}))
    return blocks


def _are_dependent(derivations: Derivations, members: Sequence[Factor]) -> bool:
    """Whether the nodes may depend on each other given the rest. If not, a block gains nothing."""
    return len(members) > 1 or bool(derivations.blanket(members[0]).colours.any())


def _scales(derivations: Derivations, block: GaussianBlock) -> list[Nodes]:
    """The nodes that shape the block's priors and nothing else in it, if they are few."""

    def read_by(factors: Sequence[Factor]) -> dict[Relation, Flags]:
        every: dict[Relation, Flags] = {factor: np.ones(factor.rows.size, bool) for factor in factors}
        return derivations.graph.ancestry(every, through=lambda relation: isinstance(relation, Definition))

    in_priors = read_by(block.members)
    elsewhere = read_by([view.factor for view in block.views if view.factor not in block.members])
    others = (factor for factor in movable(derivations) if factor not in block.members)
    found = [Nodes(factor, np.flatnonzero(in_priors[factor] & ~elsewhere[factor])) for factor in others]
    found = [nodes for nodes in found if 0 < Unconstrained(nodes).size <= FEW]
    return found if sum(Unconstrained(nodes).size for nodes in found) <= FEW else []


def interweaving(derivations: Derivations, scales: Sequence[Factor]) -> list[Step]:
    """An interweaving step for each of the `scales` that sets the spread of some effects."""
    effects = [factor for factor in derivations.latent if scales and has_unknown_scale(derivations, factor)]
    spreads = {factor: spread_inputs(derivations, factor) for factor in effects}
    scaled = {scale: [f for f in effects if derivations.graph.inputs[scale] in spreads[f]] for scale in scales}
    return [Interweave(derivations, Nodes.whole(scale), own) for scale, own in scaled.items() if own]
