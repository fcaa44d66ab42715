"""What a statement may change, as far as its text shows: the variables that it assigns, and where it may jump."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fullcond.frontends.grammars import ParseTree

# A jump sets a flag of its own name, under which the statements that it passes over are not run.
FLAGS = frozenset({"break", "continue", "return"})
RESULT = "result.0"  # the variable that `return` assigns
OF_SIZES = ("size", "rows", "cols", "num_elements", "dims")


class Assignment(NamedTuple):
    """A statement that assigns a variable, or a part of it."""

    name: str
    indices: list[ParseTree]
    reads: set[str]  # the variables and functions that decide the value, and whether it is assigned
    adds: bool = False  # as `x += a` and `x = x - a` do


def named(left: ParseTree) -> tuple[str, list[ParseTree]] | None:
    """The variable and the indices in `x[i][j, k]`; None if it is any other kind of expression."""
    if left.data == "name":
        return str(left.children[0]), []
    whole = named(left.children[0]) if left.data == "indexed" else None
    return whole and (whole[0], whole[1] + left.children[1:])


def reads(tree: ParseTree) -> list[str]:
    """Each mention of a function, or of a variable whose values matter and not just its sizes."""
    found, waiting = [], [tree]
    while waiting:
        if hasattr(part := waiting.pop(), "data") and not (part.data == "call" and part.children[0] in OF_SIZES):
            found += [str(part.children[0])] if part.data in ("name", "call") else []
            waiting += part.children
    return found


def assignments(tree: ParseTree, around: frozenset[str] = frozenset()) -> Iterator[Assignment]:
    """Every assignment in a statement. `around` is what decides whether the statement is run."""
    parts = tree.children if tree else []
    match tree and tree.data:
        case "assignment" if found := named(parts[0]):
            left, operator, right = parts
            first = right
            while first.data == "operation" and first.children[1] in ("+", "-"):
                first = first.children[0]
            adds = operator in ("+=", "-=") or (operator == "=" and first == left and first is not right)
            yield Assignment(*found, {*around, *reads(tree)}, adds)
        case "declaration":
            for name, _, _, initial in (declared.children for declared in parts[4:]):
                if initial:
                    yield Assignment(str(name), [], {*around, *reads(initial)})
        case "jump":
            yield Assignment(str(parts[0]), [], set(around))
            if parts[1]:
                yield Assignment(RESULT, [], {*around, *reads(parts[1])})
        case "if" | "while" | "foreach" | "loop" | "block":
            heading, statements = _heading_and_statements(tree)
            around = around.union(*map(reads, heading))
            if tree.data == "foreach":
                yield Assignment(str(parts[0]), [], set(around))
            for statement in statements:
                yield from assignments(statement, around)


def scattering(body: ParseTree, counter: str) -> ParseTree | None:
    """A loop's only statement, if it is like `x[at[counter]] = ...` and reads no `x`."""
    while body.data == "block" and len(body.children) == 1:
        body = body.children[0]
    if body.data != "assignment" or body.children[1] != "=" or not (found := named(body.children[0])):
        return None
    name, indices = found
    if len(indices) != 1 or indices[0].data != "indexed" or counter not in reads(indices[0]):
        return None
    is_pure = not any(each.endswith(("_lp", "_rng")) for each in reads(body))
    return body if is_pure and reads(body).count(name) == 1 else None


def jumps(tree: ParseTree) -> set[str]:
    """The jumps that can leave a statement."""
    if tree.data == "jump":
        return {str(tree.children[0])}
    inner: set[str] = set().union(*map(jumps, _heading_and_statements(tree)[1]))
    return inner if tree.data in ("if", "block") else inner & {"return"}


def _heading_and_statements(tree: ParseTree) -> tuple[list[ParseTree], list[ParseTree]]:
    cut = {"block": 0, "if": 1, "while": 1, "foreach": 2, "loop": 3}.get(tree.data, len(tree.children))
    return tree.children[:cut], [statement for statement in tree.children[cut:] if statement]


def influenced(changes: Sequence[Assignment], sources: set[str]) -> set[str]:
    """The sources, and the variables that come to depend on them if the assignments are repeated, as in a loop."""
    found = set(sources)
    while more := {change.name for change in changes if (change.reads | FLAGS) & found} - found:
        found |= more
    return found
