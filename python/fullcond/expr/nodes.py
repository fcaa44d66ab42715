"""The kinds of node of which formulas are made. Equal trees are one object, so `is` compares them and a shared
subformula is visited once. `formula` builds them, and adds the functions of whole arrays.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import cached_property, lru_cache
from types import FrameType
from typing import Any, ClassVar, NoReturn, Protocol, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from fullcond.errors import FullcondError
from fullcond.registry import user_modules

Quantity: TypeAlias = Any
"""A formula, a number or a numpy array. Whatever takes one takes all three, so classes also work by hand."""

_Node = TypeVar("_Node", bound="Expr")
_TREES: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
COMPARISONS = ("eq", "lt", "le")
_OPERATORS = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "truediv", np.power: "pow"}
_USE_FUNCTIONS = "Take `log`, `exp`, `sqrt`, `lgamma`, `total` and the like from `fullcond.extend`."
_USE_IFELSE = (
    "Write a choice as `ifelse(less(0, x), a, b)`, with `less`, `at_most` or `equal`, or use `maximum` and `minimum`, "
    "all from `fullcond.extend`. A density need not test its bounds: give them as its `support`."
)


class FormulaError(FullcondError, TypeError):
    """A formula was treated as a number."""


def _needs_numbers(attempt: str, remedy: str) -> FormulaError:
    return FormulaError(
        f"{attempt} needs numbers, but the methods of a distribution or a pair are given formulas, which fullcond "
        f"prints, differentiates and only later computes. {remedy}"
    )


class Symbol:
    """A named array that formulas refer to. `shape` is given where it is known."""

    def __init__(self, name: str, shape: tuple[int, ...] = ()) -> None:
        self.name, self.shape = name, shape


class Expr:
    """`head` says which constant, symbol or function this is; `parts` are the formulas inside it."""

    head: Any
    parts: tuple[Expr, ...]
    free: frozenset[Index] = frozenset()  # the indices that the value depends on
    symbols: frozenset[Symbol] = frozenset()
    call: ClassVar[staticmethod[..., Quantity]]  # `formula.call`, which tidies; that module puts it here

    @classmethod
    def of(cls: type[_Node], head: Any, *parts: Expr) -> _Node:
        """The one node with this head and these parts, untidied."""
        key = (cls, head, parts)
        node: _Node | None = _TREES.get(key)
        if node is None:
            node = object.__new__(cls)
            node.head, node.parts = head, parts
            node._gather()
            node = _TREES.setdefault(key, node)
        return node

    def rebuilt(self, parts: Iterable[Expr]) -> Expr:
        """The same node round other parts, tidied."""
        return self.of(self.head, *parts)

    def _gather(self) -> None:
        """Find `free` and `symbols` from those of the parts."""
        self.free = self.free.union(*[part.free for part in self.parts])
        self.symbols = self.symbols.union(*[part.symbols for part in self.parts])

    @property
    def shape(self) -> tuple[Expr, ...]:
        return ()

    def __add__(self, other: Quantity) -> Quantity:
        return self.call("add", self, other)

    def __radd__(self, other: Quantity) -> Quantity:
        return self.call("add", other, self)

    def __sub__(self, other: Quantity) -> Quantity:
        return self.call("add", self, -other)

    def __rsub__(self, other: Quantity) -> Quantity:
        return self.call("add", other, -self)

    def __mul__(self, other: Quantity) -> Quantity:
        return self.call("mul", self, other)

    def __rmul__(self, other: Quantity) -> Quantity:
        return self.call("mul", other, self)

    def __truediv__(self, other: Quantity) -> Quantity:
        return self.call("div", self, other)

    def __rtruediv__(self, other: Quantity) -> Quantity:
        return self.call("div", other, self)

    def __pow__(self, other: Quantity) -> Quantity:
        return self.call("pow", self, other)

    def __rpow__(self, other: Quantity) -> Quantity:
        return self.call("pow", other, self)

    def __neg__(self) -> Quantity:
        return self.call("mul", -1, self)

    def __abs__(self) -> Quantity:
        return self.call("abs", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Quantity, **options: object) -> Quantity:
        """numpy calls this for `numpy_number * formula`, which is allowed, and for `np.log(formula)`, which is not."""
        if method == "__call__" and ufunc in _OPERATORS and not options:
            left, right = inputs
            side, other = ("", right) if left is self else ("r", left)
            return getattr(self, f"__{side}{_OPERATORS[ufunc]}__")(other)
        if ufunc in (np.equal, np.not_equal) and not _is_users_code():
            return ufunc is np.not_equal
        raise _needs_numbers(f"The numpy or scipy function `{ufunc.__name__}`", _USE_FUNCTIONS)

    def __float__(self) -> NoReturn:
        raise _needs_numbers("`float`, like each function of `math`,", _USE_FUNCTIONS)

    def __xor__(self, other: Quantity) -> NoReturn:
        raise FormulaError("In Python a power is written `x**2`, not `x^2`.")

    __rxor__ = __xor__

    def __lt__(self, other: Quantity) -> NoReturn:
        raise _needs_numbers("A comparison, or Python's `max` or `min`,", _USE_IFELSE)

    __le__ = __gt__ = __ge__ = __lt__

    # fullcond itself keeps formulas in sets and dicts, and so compares them as trees. To a user, who means their
    # values, that would silently give the wrong branch.
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        if user_modules and _is_users_code():
            raise _needs_numbers("`==` or `!=`", _USE_IFELSE)
        return self is other

    def __bool__(self) -> bool:
        if user_modules and _is_users_code():
            raise _needs_numbers("`if`, like `and`, `or` and `np.where`,", _USE_IFELSE)
        return True


def _is_users_code() -> bool:
    """Whether the operator that calls this was reached from a user's module, with none of fullcond's code between."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name == "__eq__":  # written by `dataclass`, for fullcond's own use
            return False
        if module in user_modules or module.startswith("fullcond."):
            return module in user_modules
        frame = frame.f_back
    return False


class Const(Expr):
    head: float


class Index(Expr):
    """A loop counter or a summation index. Two indices are never the same, whatever their names."""

    head: str

    def __init__(self, name: str) -> None:
        self.head, self.parts, self.free = name, (), frozenset([self])


class Ref(Expr):
    """One element of a symbol, such as `mu[g[i]]`. The parts are its indices, counted from 1."""

    head: Symbol

    def _gather(self) -> None:
        super()._gather()
        self.symbols |= {self.head}


class Call(Expr):
    """A primitive applied to scalars; `add` and `mul` take any number."""

    head: str

    def rebuilt(self, parts: Iterable[Expr]) -> Expr:
        tidied: Expr = self.call(self.head, *parts)
        return tidied


class Array(Expr):
    """The array of `body` as the counter in `head` runs from `first` to `last`. A matrix is an array of rows."""

    head: Index

    @property
    def first(self) -> Expr:
        return self.parts[0]

    @property
    def last(self) -> Expr:
        return self.parts[1]

    @property
    def body(self) -> Expr:
        return self.parts[2]

    def _gather(self) -> None:
        super()._gather()
        self.free = self.first.free | self.last.free | (self.body.free - {self.head})

    @cached_property
    def shape(self) -> tuple[Expr, ...]:
        return (self.last if self.first is ONE else self.last - self.first + 1, *self.body.shape)


class Element(Expr):
    """One element of an array-valued `Apply`. The parts are that array and then the indices."""


class Link(Protocol):
    """Which rows of a child's relation belong to each row of its parent's."""

    @property
    def counters(self) -> frozenset[Index]:
        """The child's indices, which a total runs over."""

    @property
    def parent_row(self) -> Index: ...

    @property
    def summed(self) -> tuple[Index, ...]:
        """Those of the counters that a reader would write under the sum."""

    @property
    def conditions(self) -> tuple[Expr, ...]:
        """What a reader would write beside them, such as g[i] = j."""

    @property
    def limits(self) -> tuple[Expr, Expr] | None:
        """The first and last value of the one index, if a reader would write them."""


class Total(Expr):
    """The sum, max or min of a formula over a node's children. The parts are a condition on them and the formula."""

    head: tuple[str, Link]

    def _gather(self) -> None:
        super()._gather()
        link = self.head[1]
        self.free = self.free - link.counters | {link.parent_row}


@lru_cache(maxsize=1024)  # the same few numbers are asked for over and over
def constant(value: float) -> Const:
    return Const.of(value)


ZERO, ONE = constant(0.0), constant(1.0)


def number(expr: Quantity) -> float | None:
    """The value of a plain number, else None."""
    if isinstance(expr, Expr):
        return expr.head if isinstance(expr, Const) else None
    return float(expr) if np.ndim(expr) == 0 else None


def is_call(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Call) and expr.head in names
