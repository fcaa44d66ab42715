"""A formula's text as a tree, with R's order of operators."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

from fullcond.errors import FullcondError
from fullcond.frontends.grammars import Grammar, ParseTree
from fullcond.frontends.text import Text

_Result = TypeVar("_Result")

_MOST_CHARACTERS = 4000
_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_NAME = r"(?:[^\W\d]|\.)[\w.]*|`[^`]+`"
_STRING = r""""[^"]*"|'[^']*'"""
_TOKEN = re.compile(rf"{_NUMBER}|{_NAME}|{_STRING}|\|\||\*\*|[<>=!]=|[-+*/^:(),<>=!%|&~]")

# From the loosest operator to the tightest. As in R, -x^2 is -(x^2), and powers group from the right.
_GRAMMAR = Grammar(rf"""
start: bar "~" sum ("," NAME "~" sum)*
?bar: both | bar BAR both -> binary
?both: negation | both AND negation -> binary
?negation: comparison | NOT negation -> unary
?comparison: sum | comparison COMPARISON sum -> binary
?sum: product | sum SIGN product -> binary
?product: special | product TIMES special -> binary
?special: interaction | special SPECIAL interaction -> binary
?interaction: signed | interaction COLON signed -> binary
?signed: atom | SIGN signed -> unary | atom POWER signed -> binary
?atom: NAME -> variable | NUMBER -> number | STRING -> string | "(" bar ")" -> grouping
    | NAME "(" (argument ("," argument)*)? ")" -> call
?argument: bar | NAME "=" bar -> named
BAR: "||" | "|"
AND: "&"
NOT: "!"
SPECIAL: "%in%" | "%%" | "%/%"
COMPARISON.2: /[<>=!]=|[<>]/
SIGN: "+" | "-"
TIMES: "*" | "/"
COLON: ":"
POWER.2: "^" | "**"
NUMBER.2: /{_NUMBER}/
NAME: /{_NAME}/
STRING: /{_STRING}/
%ignore /\s+/
""")


class FormulaError(FullcondError):
    at_fault = "In the formula"


@dataclass(frozen=True)
class Variable:
    name: str  # with its backquotes, if it has them


@dataclass(frozen=True)
class Literal:
    value: float | str


@dataclass(frozen=True)
class Grouping:
    expression: Tree  # in brackets


@dataclass(frozen=True)
class Unary:
    operator: str
    right: Tree


@dataclass(frozen=True)
class Binary:
    left: Tree
    operator: str
    right: Tree


@dataclass(frozen=True)
class Call:
    function: str
    args: tuple[Tree, ...]


@dataclass(frozen=True)
class NamedArgument:
    name: str
    value: Tree


Tree: TypeAlias = Variable | Literal | Grouping | Unary | Binary | Call | NamedArgument


def parse_formula(formula: str) -> tuple[Tree, dict[str, Tree]]:
    """The left side, and the right sides: the mean's under "", then any such as `zi` in `bf(y ~ x, zi ~ z)`."""
    if not isinstance(formula, str) or not 1 <= formula.count("~") <= 1 + formula.count(","):
        raise FormulaError("A formula is text with one `~` after the response, such as `y ~ x + (1 | group)`.")
    if len(formula) > _MOST_CHARACTERS:
        raise FormulaError(f"It is longer than the limit of {_MOST_CHARACTERS:,} characters.")
    text = Text(formula, FormulaError)
    text.check_brackets(re.sub("`[^`]*`|" + _STRING, lambda quoted: " " * len(quoted[0]), text.string))
    bare = re.sub(r"(?s)\A(\s*(?:bf|brmsformula)\s*\()(.*)\)\s*\Z", lambda bf: " " * len(bf[1]) + bf[2], text.string)
    left, right, *others = _GRAMMAR.parse(bare, partial(_error_at, text)).children
    names = ["", *map(str, others[::2])]
    if len(set(names)) < len(names):
        raise FormulaError(f"`{max(names, key=names.count)}` has two formulas. Join their terms with `+`.")
    return _tree(left), dict(zip(names, map(_tree, [right, *others[1::2]]), strict=True))


def _error_at(text: Text, position: int) -> FullcondError:
    if position == len(text.string):
        return text.error("The formula is not complete. It looks like `y ~ x + z`.", len(text.string.rstrip()) - 1)
    if stuck := _TOKEN.match(text.string, position):
        remedy = "Put the term in brackets, as in `(1 | group)`." if "|" in stuck[0] else "It looks like `y ~ x + z`."
        return text.error(f"`{stuck[0]}` cannot come here. {remedy}", *stuck.span())
    remedy = "Retype it; a column's name with unusual characters goes between backquotes, as in `my column`."
    return text.error(f"`{text.string[position]}` cannot be read here. {remedy}", position)


def _tree(node: ParseTree) -> Tree:
    first, *rest = node.children
    match node.data:
        case "variable":
            return Variable(str(first))
        case "number":
            return Literal(float(first))
        case "string":
            return Literal(first[1:-1])
        case "grouping":
            return Grouping(_tree(first))
        case "unary":
            return Unary(str(first), _tree(rest[0]))
        case "call":
            return Call(str(first), tuple(map(_tree, rest)))
        case "named":
            return NamedArgument(str(first), _tree(rest[0]))
    return Binary(_tree(first), rest[0].replace("**", "^"), _tree(rest[1]))


def operands(tree: Tree, operator: str) -> Iterator[Tree]:
    """The parts of a run such as `a:b:c`."""
    if isinstance(tree, Grouping):
        yield from operands(tree.expression, operator)
    elif isinstance(tree, Binary) and tree.operator == operator:
        yield from operands(tree.left, operator)
        yield from operands(tree.right, operator)
    else:
        yield tree


def names_in(tree: Tree) -> set[str]:
    """The names of the variables that a tree reads."""
    match tree:
        case Variable(name):
            return {name.strip("`")}
        case Grouping(inner) | Unary(_, inner) | NamedArgument(_, inner):
            return names_in(inner)
        case Binary(left, _, right):
            return names_in(left) | names_in(right)
        case Call(_, args):
            return set().union(*map(names_in, args))
    return set()


def applied(function: Callable[..., _Result], call: Call) -> _Result:
    """The function, given the trees of a call's arguments. R's `Boundary.knots` is its `boundary_knots`."""
    plain = [argument for argument in call.args if not isinstance(argument, NamedArgument)]
    named = {a.name.replace(".", "_").lower(): a.value for a in call.args if isinstance(a, NamedArgument)}
    try:
        inspect.signature(function).bind(*plain, **named)
    except TypeError:
        wanted = ", ".join(inspect.signature(function).parameters).replace("_", ".")
        raise FormulaError(f"The arguments of `{spelling(call)}` do not fit `{call.function}({wanted})`.") from None
    return function(*plain, **named)


def spelling(tree: Tree) -> str:
    """A tree as text, spaced as by R's `deparse`, so that columns are named as in R."""
    match tree:
        case Variable(name):
            return name
        case Literal(value):
            return f'"{value}"' if isinstance(value, str) else f"{value:.15g}"
        case Grouping(expression):
            return f"({spelling(expression)})"
        case Unary(operator, right):
            return operator + spelling(right)
        case NamedArgument(name, argument):
            return f"{name} = {spelling(argument)}"
        case Call(function, args):
            return f"{function}({', '.join(map(spelling, args))})"
        case Binary(left, operator, right):
            gap = "" if operator in ("^", "/", ":") else " "
            return gap.join([spelling(left), operator, spelling(right)])
