"""Observations whose likelihoods are computed together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from fullcond.dataflow.vector import Vector
from fullcond.indexing import Floats, Integers
from fullcond.run.draws import Draws

_IN_CACHE = 400_000  # numbers


@dataclass(frozen=True)
class Batch:
    """Some observations, and their log likelihoods as a function of the draws."""

    numbers: Integers
    evaluate: Callable[[Floats, int], Floats]  # from states as (draw, column), and a seed, to (draw, observation)
    step: int  # how many draws to give it at a time
    size: int  # the numbers that a call works in

    @staticmethod
    def of(numbers: Integers, log_likelihood: Vector, draws: Draws) -> Batch:
        """The batch of log likelihoods that have a closed form."""
        compiled = draws.compiled(log_likelihood)
        return Batch(numbers, compiled, min(compiled.step, 4 + _IN_CACHE // len(numbers)), compiled.size)
