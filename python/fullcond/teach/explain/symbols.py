"""A derivation in the user's own symbols."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from fullcond.errors import FullcondError, did_you_mean
from fullcond.expr.formula import Expr, Ref, Symbol, Total, transform
from fullcond.expr.latex import GREEK
from fullcond.teach.document import Block, Derivation, Display
from fullcond.teach.explain.cases import SumRange
from fullcond.teach.reading.normalise import spelled

_LONGEST = 40  # characters
_ACCENT = re.compile(r"\\(bar|hat|tilde) *\{? *\\?([A-Za-z]+) *\}?")
_COMMAND = re.compile(r"\\(?:var)?([A-Za-z]+)")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9._]*")


def with_symbols(derivation: Derivation, symbols: Mapping[str, str]) -> Derivation:
    """Rename what the derivation mentions, whether the model named it or the derivation did."""
    if not isinstance(symbols, Mapping):
        raise FullcondError(f"`symbols` maps names to symbols, as in {{'tau.c': 'omega'}}, but it is {symbols!r}.")
    if not symbols:
        return derivation
    names = {name: name for name in derivation.names}
    for name, symbol in symbols.items():
        if name not in names:
            raise FullcondError(f"`symbols` has `{name}`, but the derivation has not.{did_you_mean(str(name), names)}")
        names[name] = _as_name(symbol)
    for name in symbols:
        if twins := [other for other in names if other != name and names[other] == names[name]]:
            raise FullcondError(f"`{name}` and `{twins[0]}` would both be `{names[name]}`. Give each its own symbol.")
    renamed: dict[Symbol, Symbol] = {}

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Ref) and node.head.name in symbols:
            symbol = renamed.setdefault(node.head, Symbol(names[node.head.name], node.head.shape))
            return Ref.of(symbol, *map(shown, node.parts))
        if isinstance(node, Total) and isinstance(scope := node.head[1], SumRange):
            limits = scope.limits and (shown(scope.limits[0]), shown(scope.limits[1]))
            scope = replace(scope, conditions=tuple(map(shown, scope.conditions)), limits=limits)
            return Total.of((node.head[0], scope), *map(shown, node.parts))
        return type(node).of(node.head, *map(shown, node.parts)) if node.parts else node  # in the same order

    def shown(expr: Expr) -> Expr:
        return transform(expr, rule)

    def in_symbols(block: Block) -> Block:
        if isinstance(block, Display):
            return replace(block, left=shown(block.left), factors=[*map(shown, block.factors)])
        return replace(block, spans=[span if isinstance(span, str) else shown(span) for span in block.spans])

    return Derivation(map(in_symbols, derivation.blocks))


def _as_name(symbol: str) -> str:
    r"""Turn `\sigma_0^2` into the name `sigma.0.sq`, so that nothing but a name reaches LaTeX or HTML."""
    name = _ACCENT.sub(r"\2\1", symbol) if isinstance(symbol, str) and len(symbol) <= _LONGEST else ""
    name = "".join(map(spelled, re.sub(r"²|\^\{?2\}?", ".sq", name)))
    name = _COMMAND.sub(lambda found: found[1] if found[1] in GREEK else "?", name)
    name = re.sub(r"[{}$ ]", "", name).replace("_", ".").replace(",", ".")
    if not _NAME.fullmatch(name):
        raise FullcondError(
            rf"{symbol!r:.60} is not a symbol. Write a name, or such as `\sigma_0^2`, `\bar{{x}}` or `θ`."
        )
    return name
