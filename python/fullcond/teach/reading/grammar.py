"""One grammar for LaTeX, plain mathematics and R, once they are normalised.

A product is left as a flat list of factors. Whether `a(b + c)` is a call, and how far a sum reaches, depend on what the
names mean, so `terms` settles them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fullcond.errors import FullcondError
from fullcond.frontends.grammars import Grammar, ParseTree
from fullcond.teach.reading.normalise import CLOSE_BAR, CLOSERS, INDEX, LONGEST_ROW, OPEN_BAR, OPENERS, depths

DEEPEST = 30  # brackets; derivations stay under 10
DOT = "dot.0"  # a word for the dot of `y_{·j}`, which unlike that of `y_{·, j}` may mean a total

_RULES = rf"""
line: [test] ((RELATION | EQUALS) test)*

?item: test | test (EQUALS test)+ -> equation
?test: either | either "if" item "else" test -> choice
?either: both | either OR both -> operation
?both: comparison | both AND comparison -> operation
?comparison: range (COMPARE range)*
?range: sum (":" sum)?
?sum: SIGN? product (SIGN product)*
product: factor (factor | OPERATOR SIGN? factor)*
factor: atom (power | subscript | index | MARK)*

?atom: NUMBER | WORD | BIG | group | command
!command: ("\\frac" | "\\binom") atom atom | ("\\sqrt" | "\\bar" | "\\hat" | "\\tilde") atom
power: "^" SIGN? script
subscript: "_" (SIGN? script | REST)
script: atom index?
index: "{INDEX}" slot (SEPARATOR slot)* "]"
!group: "(" slot (SEPARATOR slot)* ")" | "[" slot (SEPARATOR slot)* "]" | "{{" slot (SEPARATOR slot)* "}}"
      | "{OPEN_BAR}" slot "{CLOSE_BAR}"
slot: (item | REST)?

WORD: /[A-Za-z][A-Za-z0-9]*(\.[A-Za-z0-9]+)*/
NUMBER: /(\d+(\.\d+|\.(?![.A-Za-z]))?|\.\d+)([eE][-+]?\d+)?/
BIG: /\\(sum|prod)/
RELATION.2: /~|∝|<-/
EQUALS: /=(?!=)/
COMPARE.1: /[<>=!]=|<(?!-)|>|in\b/
OR: "||"
AND: /&&?/
SIGN: /[-+]/
OPERATOR: /[*\/]|%[*\/o]?%/
REST: /\.+(?!\d)/
MARK: /'|!(?!=)/
SEPARATOR: /[,;]|\|(?!\|)/
%ignore " "
"""
_GRAMMAR = Grammar(_RULES, start="line", lexer="basic")


def parsed(row: str) -> ParseTree:
    """The tree of one statement: its sides, with the relations between them."""
    if len(row) > LONGEST_ROW:
        raise FullcondError(f"This line is longer than the limit of {LONGEST_ROW:,} characters. Name parts of it.")
    levels = depths(row)
    if max(levels) > DEEPEST:
        raise FullcondError(f"Brackets are nested past the limit of {DEEPEST} levels. Name parts of the formula.")
    if min(levels) < 0:
        raise FullcondError(f"A `{row[levels.index(-1)]}` closes nothing. Remove it, or add the bracket that it ends.")
    if levels[-1]:
        opener = row[max(k for k, level in enumerate([0, *levels]) if not level)].replace(INDEX, "[")
        raise FullcondError(f"A `{opener}` is not closed.")
    row = _with_bars_paired(_with_dots_settled(row.rstrip(" .,")))

    def error_at(position: int) -> FullcondError:
        plain = row.translate(str.maketrans(INDEX + OPEN_BAR + CLOSE_BAR, "[||"))
        before, after = plain[max(position - 25, 0) : position].strip(), plain[position : position + 15].strip()
        shown = "".join(letter if letter.isprintable() else "?" for letter in after)
        if not after:
            return FullcondError(f"The formula ends too soon, after `{before}`.")
        return FullcondError(f"`{shown}` cannot be read{f' after `{before}`' if before else ''}.")

    return _GRAMMAR.parse(row, error_at)


def _with_dots_settled(row: str) -> str:
    """A raised dot multiplies, but in `y_{·j}` and `p(mu | ·)` it stands for all the rest."""
    row = re.sub(r"_ ?\{ ?[·.] ?(?=\w|·)", f"_{{{DOT}, ", row)
    row = re.sub(r"(_ ?\{ ?\w) ?[·.] ?\}", rf"\1, {DOT}}}", row)
    row = re.sub(r"\| ?- ?\)", "| .)", row)
    return re.sub(r"·(?= ?[,)}\]])|(?<=_) ?·", ".", row).replace("·", "*")


def _with_bars_paired(row: str) -> str:
    """Tell the bars of |x| from a bar that means "given": within one pair of brackets, that is the odd one out."""
    row = re.sub(r"‖([^‖|]{1,200})‖|\|\|([^|]{1,200})\|\|(?= ?\^)", rf" norm{OPEN_BAR}\1\2{CLOSE_BAR}", row)
    letters, bars = list(row), [list[int]()]
    for mark in re.finditer(r"\|\||.|$", row):
        if mark[0] == "|":
            bars[-1].append(mark.start())
        elif mark[0] and mark[0] in OPENERS:
            bars.append([])
        elif mark[0] in CLOSERS:
            paired = bars.pop()
            for count, position in enumerate(paired[len(paired) % 2 :]):
                letters[position] = CLOSE_BAR if count % 2 else OPEN_BAR
    return "".join(letters)


@dataclass(frozen=True)
class Group:
    """What stands in brackets. An empty slot, or a dot, is None. `given` counts the items before a `|`, if any."""

    bracket: str
    items: tuple[ParseTree | None, ...]
    given: int | None = None

    @staticmethod
    def of(tree: ParseTree) -> Group:
        slots = [child.children for child in tree.children if kind(child) == "slot"]
        items = tuple(slot[0] if slot and kind(slot[0]) != "REST" else None for slot in slots)
        separators = [str(child) for child in tree.children if kind(child) == "SEPARATOR"]
        given = next((count for count, sign in enumerate(separators, 1) if sign != ","), None)
        return Group(str(tree.children[0]) if tree.data == "group" else INDEX, items, given)


@dataclass(frozen=True)
class Factor:
    """An atom with its accents and suffixes, and the operator before it, which is empty for `a b`."""

    atom: ParseTree
    suffixes: tuple[ParseTree, ...] = ()
    operator: str = ""
    is_negated: bool = False
    accents: str = ""

    @property
    def word(self) -> str:
        return str(self.atom) if kind(self.atom) == "WORD" else ""

    @property
    def group(self) -> Group | None:
        return Group.of(self.atom) if kind(self.atom) == "group" else None

    def unwrapped(self) -> Factor:
        r"""The factor without braces that only group: `{X_i}'` is `X_i'`, and `\bar{y}_j` is y_j with an accent."""
        if kind(self.atom) == "command" and self.atom.children[0] in (r"\bar", r"\hat", r"\tilde"):
            accent, atom = self.atom.children
            return replace(self, atom=atom, accents=accent[1:] + self.accents).unwrapped()
        group = self.group
        inner = lone_factor(group.items[0]) if group and group.bracket == "{" and len(group.items) == 1 else None
        if inner is None:
            return self
        if (self.suffixes or self.accents == "bar") and any(kind(suffix) == "power" for suffix in inner.suffixes):
            return self  # the mean of the squares is not the square of the mean
        suffixes, accents = inner.suffixes + self.suffixes, inner.accents + self.accents
        return replace(self, atom=inner.atom, suffixes=suffixes, accents=accents)


def kind(tree: ParseTree) -> str:
    """The rule of a tree, or the type of a token."""
    return str(getattr(tree, "data", None) or getattr(tree, "type", ""))


def factors_of(product: ParseTree) -> Iterator[Factor]:
    operator, is_negated = "", False
    for child in product.children:
        if kind(child) == "factor":
            yield Factor(child.children[0], tuple(child.children[1:]), operator, is_negated).unwrapped()
            operator, is_negated = "", False
        elif kind(child) == "SIGN":
            is_negated = child == "-"
        else:
            operator = str(child)


def lone_factor(tree: ParseTree | None) -> Factor | None:
    """The one factor that a tree consists of, if it does."""
    if kind(tree) == "script":
        return Factor(tree.children[0], tuple(tree.children[1:])).unwrapped()  # type: ignore[union-attr]
    return next(factors_of(tree)) if tree is not None and kind(tree) == "product" and len(tree.children) == 1 else None


def lone_word(tree: ParseTree | None) -> str:
    """The one word or number that a tree consists of, with any primes; otherwise nothing."""
    factor = lone_factor(tree)
    if factor is None or kind(factor.atom) not in ("WORD", "NUMBER") or factor.accents:
        return ""
    return str(factor.atom) + "'" * len(factor.suffixes) if all(mark == "'" for mark in factor.suffixes) else ""


def lowered(suffix: ParseTree) -> Group:
    """The items of a subscript, with or without brackets round them."""
    *sign, script = suffix.children
    if kind(script) == "REST":
        return Group("{", (None,))
    if not sign and len(script.children) == 1 and kind(script.children[0]) == "group":
        return Group.of(script.children[0])
    return Group("{", (suffix if sign else script,))


def words_in(tree: ParseTree) -> set[str]:
    return {str(token) for token in tree.scan_values(lambda token: kind(token) == "WORD")}
