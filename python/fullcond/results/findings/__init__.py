"""Something that the reader of a fit should know."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_MOST_NAMED = 4


class Finding(str):
    """A few sentences that name the nodes and a remedy. `kind` and `nodes` say the same to a program."""

    kind: str
    nodes: tuple[str, ...]

    def __new__(cls, kind: str, nodes: Sequence[str], text: str) -> Finding:
        finding = super().__new__(cls, text)
        finding.kind, finding.nodes = kind, tuple(nodes)
        return finding

    def __reduce__(self) -> tuple[Any, ...]:
        return Finding, (self.kind, self.nodes, str(self))


def named(nodes: Sequence[str], details: Sequence[str] = ()) -> str:
    """A list of the first few nodes for a message, as in "`a` (1.2), `b` (1.1) and 7 more"."""
    words = [f"`{node}` ({details[k]})" if details else f"`{node}`" for k, node in enumerate(nodes[:_MOST_NAMED])]
    if len(nodes) > _MOST_NAMED:
        words.append(f"{len(nodes) - _MOST_NAMED:,} more")
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
