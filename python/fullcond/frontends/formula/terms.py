"""The right side of a formula as a list of terms, by R's rules (Chambers and Hastie 1992)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from fullcond.frontends.formula.parsing import (
    Binary,
    Call,
    FormulaError,
    Grouping,
    Literal,
    Tree,
    Unary,
    Variable,
    operands,
    spelling,
)

Term: TypeAlias = frozenset[str]  # the variables that it multiplies together

_MOST_TERMS = 500


@dataclass
class Terms:
    """The terms of a right side, with its offsets and its `(x | group)` parts."""

    others: Sequence[str] = ()  # the columns that `.` stands for
    has_intercept: bool = True
    has_dot: bool = False
    terms: list[tuple[str, ...]] = field(default_factory=list)
    variables: dict[str, Tree] = field(default_factory=dict)  # by spelling, as they first appear
    offsets: list[Call] = field(default_factory=list)
    bars: list[Binary] = field(default_factory=list)  # such as `1 + x | group`

    @staticmethod
    def of(tree: Tree, others: Sequence[str] = ()) -> Terms:
        """Expand a right side. Main effects come first, then interactions of two, and so on."""
        self = Terms(others)
        for term in sorted(self._expand(tree, "+"), key=len):
            self.terms.append(tuple(name for name in self.variables if name in term))
        return self

    def _expand(self, tree: Tree, within: str) -> list[Term]:
        """The terms of a tree. `within` is the enclosing operator, or "+" or "-" if it is just added or removed."""
        match tree:
            case Grouping(expression):
                return self._expand(expression, within)
            case Literal(value):
                if value not in (0, 1) or within not in "+-":
                    remedy = "For arithmetic, write `I(2 * x)` or the like."
                    raise FormulaError(f"`{spelling(tree)}` is not a term. {remedy}")
                self.has_intercept = (value == 1) == (within == "+")
                return []
            case Binary(_, "|" | "||") | Call("offset") if within != "+":
                raise FormulaError(f"`{spelling(tree)}` can only be added to the other terms, with `+`.")
            case Binary(_, "|" | "||"):
                if tree not in self.bars:
                    self.bars.append(tree)
                return []
            case Call("offset"):
                if tree not in self.offsets:
                    self.offsets.append(tree)
                return []
            case Binary(_, "+" | "-" as sign) | Unary("+" | "-" as sign):
                left = self._expand(tree.left, within) if isinstance(tree, Binary) else []
                right = self._expand(tree.right, {"+": "-", "-": "+"}.get(within, within) if sign == "-" else within)
                return _united(left, right) if sign == "+" else [term for term in left if term not in right]
            case Binary(_, "^"):
                return self._power(tree)
            case Binary(_, "%in%", Call("c") | Literal() | Binary(Literal())):
                raise FormulaError(f"Among terms, `%in%` means nesting. For a match, write `I({spelling(tree)})`.")
            case Binary(inner, "%in%", outer):
                return _crossed(self._expand(inner, ":"), [frozenset().union(*self._expand(outer, ":"))])
            case Binary(_, ":" | "*" | "/" as operator):
                left, right = self._expand(tree.left, operator), self._expand(tree.right, operator)
                if operator == "/":
                    return _united(left, _crossed([frozenset().union(*left)], right))
                return _united(left, right, _crossed(left, right)) if operator == "*" else _crossed(left, right)
            case Variable("."):
                self.has_dot = True
                names = (name if name.replace(".", "_").isidentifier() else f"`{name}`" for name in self.others)
                return [term for name in names for term in self._expand(Variable(name), within)]
        self.variables.setdefault(spelling(tree), tree)
        return [frozenset([spelling(tree)])]

    def _power(self, tree: Binary) -> list[Term]:
        base = self._expand(tree.left, "^")
        power = tree.right.value if isinstance(tree.right, Literal) else None
        if len(base) < 2 or not isinstance(power, float) or power < 1 or not power.is_integer():
            raise FormulaError(f"Among terms, `^` makes interactions. For a power, write `I({spelling(tree)})`.")
        terms = base
        for _ in range(min(int(power), len(base)) - 1):
            terms = _crossed(base, terms)
        return terms


def _united(*lists: list[Term]) -> list[Term]:
    terms = list(dict.fromkeys(term for terms in lists for term in terms))
    if len(terms) > _MOST_TERMS:
        raise FormulaError(f"It expands to more than the limit of {_MOST_TERMS} terms.")
    return terms


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _united([a | b for a in left for b in right])


def varying_terms(bar: Binary) -> list[tuple[Terms, list[Tree]]]:
    """What varies, and the variables whose combinations make the groups.

    As in lme4, `(x || g)` is `(1 | g) + (0 + x | g)`, and `(1 | a/b)` is `(1 | b:a) + (1 | a)`.
    """
    left = Terms.of(bar.left)
    if left.bars or left.offsets or not (left.terms or left.has_intercept):
        raise FormulaError(
            f"In `({spelling(bar)})`, the left of the bar needs `1` or plain terms, as in `(1 + x | g)`."
        )
    parts = [left]
    if bar.operator == "||":
        slopes = [Terms(has_intercept=False, terms=[term], variables=left.variables) for term in left.terms]
        parts = [Terms(), *slopes] if left.has_intercept else slopes
    nests = [list(operands(level, ":")) for level in operands(bar.right, "/")]
    if any(isinstance(variable, Binary | Unary | Literal) for nest in nests for variable in nest):
        raise FormulaError(f"In `({spelling(bar)})`, a group is `g`, `a:b` or `a/b`. For two, write `(1|a) + (1|b)`.")
    groups = [[variable for nest in nests[depth::-1] for variable in nest] for depth in reversed(range(len(nests)))]
    return [(part, group) for group in groups for part in parts]
