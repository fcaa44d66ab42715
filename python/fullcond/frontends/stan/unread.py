"""What to say about a name that is not read: that it is Stan's and is lacking, or that it may be misspelt."""

from __future__ import annotations

import re
from collections.abc import Iterable

from fullcond.errors import ModelError, did_you_mean

_SOLVERS = {
    r"integrate_ode\w*|ode_\w+|dae(_tol)?": "solves differential equations",
    r"algebra_solver\w*|solve_(newton|powell)\w*": "solves algebraic equations",
    r"integrate_1d\w*": "integrates numerically",
    r"reduce_sum\w*|map_rect": "runs a function in parallel",
}
_LACKING = """
"""


def refuse_solver(name: str) -> None:
    for pattern, purpose in _SOLVERS.items():
        if re.fullmatch(pattern, name):
            raise ModelError(f"Stan's `{name}` {purpose}, which fullcond does not do.")


def not_read(kind: str, name: str, known: Iterable[str]) -> ModelError:
    """The error for a function or a distribution."""
    if name in _LACKING.split():
        return ModelError(f"Stan has the {kind} `{name}`, but it is not one that is read.")
    hint = " This looks like BUGS: read it with `Model.from_bugs`." if kind == "distribution" and name[0] == "d" else ""
    return ModelError(f"The {kind} `{name}` is not one that is read.{did_you_mean(name, known) or hint}")
