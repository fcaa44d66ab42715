"""The automatic plan."""

from __future__ import annotations

from contextlib import suppress

from fullcond.conditionals.gaussian_block import NormalView, TooLargeError
from fullcond.plan.blocks import BlockDraw, block_of, linear_normals
from fullcond.plan.derivations import Derivations
from fullcond.plan.step import Step

_MOST_FLOPS = 2e7


def automatic(derivations: Derivations) -> list[Step]:
    graph, steps = derivations.graph, list[Step]()
    found = linear_normals(graph, NormalView.of)
    if sum(factor.elements.size for factor in found) > 1:
        with suppress(TooLargeError):
            steps.append(BlockDraw(block_of(graph, list(found), found, _MOST_FLOPS)))
    rest = [factor for factor in derivations.latent if not (steps and factor in found)]
    return steps + [step for factor in rest for step in derivations.steps(factor)] + derivations.forward()
