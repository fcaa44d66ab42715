"""A plan: the steps of a sweep, which together update every unknown."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from fullcond.plan.derivations import Derivations
from fullcond.plan.step import Step

_WIDTH = 100


@dataclass(frozen=True, eq=False)
class Plan:
    derivations: Derivations
    kind: str
    steps: Sequence[Step]

    def __str__(self) -> str:
        lines = [f"The {self.kind} plan. Each sweep takes these steps in turn:"]
        for number, step in enumerate(self.steps, 1):
            lines.append(textwrap.fill(f"{number}. {step}", _WIDTH, subsequent_indent="   "))
            lines.append(textwrap.fill(step.reason, _WIDTH, initial_indent="     ", subsequent_indent="     "))
        return "\n".join(lines)

    __repr__ = __str__
