"""A formula's text as a tree. The `formulae` library parses it, taught here where R's notation differs from Python's.

The library's evaluator, which calls whatever function the text names, is never used: `variables` walks the tree.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from formulae import expr
from formulae.parser import ParseError, Parser
from formulae.scanner import ScanError, Scanner

from fullcond.errors import FullcondError
from fullcond.language.text import Text

Tree: TypeAlias = Any  # one of the classes in `formulae.expr`

_MOST_CHARACTERS = 4000
_R_TOKENS = {
    "NUMBER": r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "IDENTIFIER": r"(?:[^\W\d]|\.)[\w.]*|`[^`]+`",
    "STRING": r""""[^"]*"|'[^']*'""",
    "PIPE": r"\|\|?",
    "STAR_STAR": r"\^|\*\*",
}
_R_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _R_TOKENS.items()))


class FormulaError(FullcondError):
    at_fault = "In the formula"


class _Scanner(Scanner):  # type: ignore[misc]
    current: int

    def add_token(self, kind: str, literal: object = None) -> None:
        super().add_token(kind, literal)
        self.tokens[-1].span = self.start, self.current

    def scan_token(self) -> None:
        if found := _R_TOKEN.match(self.code, self.current):
            self.current, kind = found.end(), str(found.lastgroup)
            self.add_token(kind, float(found[0]) if kind == "NUMBER" else found[0][1:-1])
        elif self.peek() in "`'\"[]{}":
            raise ScanError
        else:
            super().scan_token()


class _Parser(Parser):  # type: ignore[misc]
    def multiple_interaction(self) -> Tree:
        """In R, -x^2 is -(x^2), and powers group from the right."""
        if self.match(["PLUS", "MINUS"]):
            return expr.Unary(self.previous(), self.multiple_interaction())
        base = self.call()
        return expr.Binary(base, self.previous(), self.multiple_interaction()) if self.match("STAR_STAR") else base


def parse_formula(formula: str) -> tuple[Tree, Tree]:
    """The two sides of the `~`."""
    if not isinstance(formula, str) or formula.count("~") != 1:
        raise FormulaError("A formula is text with one `~` after the response, such as `y ~ x + (1 | group)`.")
    if len(formula) > _MOST_CHARACTERS:
        raise FormulaError(f"It is longer than the limit of {_MOST_CHARACTERS:,} characters.")
    text = Text(formula, FormulaError)
    text.check_brackets(re.sub("`[^`]*`|" + _R_TOKENS["STRING"], lambda quoted: " " * len(quoted[0]), text.string))
    scanner = _Scanner(text.string)
    try:
        parser = _Parser(scanner.scan(add_intercept=False))
    except (ScanError, ValueError):
        remedy = "Retype it; a column's name with unusual characters goes between backquotes, as in `my column`."
        raise text.error(f"`{text.string[scanner.start]}` cannot be read here. {remedy}", scanner.start) from None
    try:
        tree = parser.parse()
        if parser.at_end() and operator_of(tree) == "~":
            return tree.left, tree.right
    except ParseError:
        pass
    stuck = parser.peek()
    if stuck.kind == "EOF":
        raise text.error("The formula is not complete. It looks like `y ~ x + z`.", len(text.string.rstrip()) - 1)
    remedy = "Put the term in brackets, as in `(1 | group)`." if stuck.kind == "PIPE" else "It looks like `y ~ x + z`."
    raise text.error(f"`{stuck.lexeme}` cannot come here. {remedy}", *stuck.span)


def operator_of(tree: Tree) -> str:
    return str(tree.operator.lexeme).replace("**", "^") if isinstance(tree, expr.Binary | expr.Unary) else ""


def function_of(tree: Tree) -> str:
    return spelling(tree.callee) if isinstance(tree, expr.Call) else ""


def operands(tree: Tree, operator: str) -> Iterator[Tree]:
    """The parts of a run such as `a:b:c`."""
    if isinstance(tree, expr.Grouping):
        yield from operands(tree.expression, operator)
    elif isinstance(tree, expr.Binary) and operator_of(tree) == operator:
        yield from operands(tree.left, operator)
        yield from operands(tree.right, operator)
    else:
        yield tree


def spelling(tree: Tree) -> str:
    """As R's `deparse` spaces it, so that columns are named as in R."""
    match tree:
        case expr.Variable():
            return str(tree.name.lexeme)
        case expr.Literal():
            return f'"{tree.value}"' if isinstance(tree.value, str) else f"{tree.value:.15g}"
        case expr.Grouping():
            return f"({spelling(tree.expression)})"
        case expr.Unary():
            return operator_of(tree) + spelling(tree.right)
        case expr.Assign():
            return f"{spelling(tree.name)} = {spelling(tree.value)}"
        case expr.Call():
            return f"{spelling(tree.callee)}({', '.join(map(spelling, tree.args))})"
    gap = "" if operator_of(tree) in ("^", "/", ":") else " "
    return gap.join([spelling(tree.left), operator_of(tree), spelling(tree.right)])
