"""The functions that a program defines, and which of those that share a name suits some arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fullcond.errors import ModelError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.stan.values import Value, scalar


class Type(NamedTuple):
    """A type without sizes, such as `array[,] real`."""

    kind: str
    array_rank: int

    @staticmethod
    def of(tree: ParseTree) -> Type:
        new_style, kind, old_style = tree.children
        return Type(str(kind), sum(rank.count(",") + 1 for rank in (new_style, old_style) if rank))

    def takes(self, value: Value) -> bool:
        return value.array_rank == self.array_rank and self.kind in (value.kind, value.kind.replace("int", "real"))

    def __str__(self) -> str:
        return f"`array[{',' * (self.array_rank - 1)}] {self.kind}`" if self.array_rank else f"`{self.kind}`"


@dataclass(frozen=True)
class Function:
    """A definition in the `functions` block."""

    name: str
    result: Type
    arguments: dict[str, Type]
    body: ParseTree

    @staticmethod
    def of(tree: ParseTree) -> Function:
        result, name, *rest = tree.children
        arguments = {str(each.children[1]): Type.of(each.children[0]) for each in rest[:-1]}
        return Function(str(name), Type.of(result), arguments, rest[-1])

    def bound(self, values: Sequence[Value]) -> dict[str, Value]:
        """The arguments by name, with ints made real where they must be."""
        pairs = zip(self.arguments.items(), values, strict=True)
        return {name: replace(value, kind=type_.kind) for (name, type_), value in pairs}

    def returned(self, value: Value) -> Value:
        if not self.result.takes(value):
            raise ModelError(f"`{self.name}` must return {self.result}, not {value}.")
        return replace(value, kind=self.result.kind)

    def placeholder(self, text: str) -> Value:
        """The result before a `return` in a loop has been reached."""
        if self.result not in (Type("int", 0), Type("real", 0)):
            raise ModelError(f"Inside a loop, `return` is read only for one number, not {self.result}.")
        return scalar("0" if self.result.kind == "int" else text, self.result.kind)


def suited(functions: Sequence[Function], values: Sequence[Value]) -> Function | None:
    """The function that takes these arguments with the fewest ints made real."""
    fitting = [
        function
        for function in functions
        if len(function.arguments) == len(values) and all(map(Type.takes, function.arguments.values(), values))
    ]
    return min(fitting, key=lambda f: sum(type_.kind == "real" for type_ in f.arguments.values()), default=None)
