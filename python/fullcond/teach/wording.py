"""How messages write numbers, names and errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fullcond.distributions.naming import with_capitals
from fullcond.errors import FullcondError
from fullcond.expr.printing import text
from fullcond.graph.relations import Factor

_MOST_NAMED = 4


def numerals(value: Any) -> str:
    """Format a number or an array briefly, for a message."""
    if np.ndim(value) == 0:
        return f"{float(value):.4g}" if float(value) % 1 else f"{float(value):.10g}"
    items = [*map(numerals, value)] if len(value) <= 8 else [*map(numerals, value[:3]), "...", numerals(value[-1])]
    return f"({', '.join(items)})"


def quoted(names: Sequence[str]) -> str:
    """The first few names, as in "`a`, `b` and `c`"."""
    shown = [f"`{name}`" for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def node_words(factor: Factor) -> str:
    """A statement's left side and its line."""
    return f"`{text(factor.target)}` (line {factor.place.line})"


def error_in_words(error: BaseException) -> str:
    """Why an answer or a file could not be read."""
    if isinstance(error, FullcondError):
        return f"{f'Line {error.place.line}: ' if error.place else ''}{error.message}"
    return str(error.strerror) if isinstance(error, OSError) else "It is too large or too deeply nested."


def parameter_in_words(name: str) -> str:
    """`inverse_scale` as "inverse scale"."""
    return with_capitals(name.replace("_", " "))
