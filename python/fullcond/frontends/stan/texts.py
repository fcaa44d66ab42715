"""Pieces of BUGS text: putting them together with the brackets that they need, and arithmetic on indices."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from fullcond.errors import ModelError

NAN, INFINITY = "0 / 0", "1 / 0"
_NAME = re.compile(r"(?<![\w.])[A-Za-z][\w.]*(?![\w.(])")  # of a node or a counter, and not of a function
_LONGEST_TERM = 100_000
_BRACKET = re.compile(r"([()\[\]])")
_OPERATORS = [re.compile(pattern) for pattern in (r"[<>=!&|]", r"^-| [-+] ", r" [*/%]", "")]  # loosest first
_BINDING = {"+": 1, "*": 2, "^": 3}


def names_in(text: str) -> set[str]:
    return set(_NAME.findall(text))


def renamed(text: str, names: Mapping[str, str]) -> str:
    return _NAME.sub(lambda match: names.get(match[0], match[0]), text)


def _outermost(text: str) -> str:
    """The text with all that is in brackets, and the brackets, overwritten by `_`."""
    if "(" not in text and "[" not in text:
        return text
    parts, depth = _BRACKET.split(text), 0
    for k, part in enumerate(parts):
        depth += part in ("(", "[")
        parts[k] = "_" * len(part) if depth else part
        depth -= part in (")", "]")
    return "".join(parts)


def split(text: str, separator: str) -> list[str]:
    """Cut the text at each separator that is outside all brackets."""
    cuts = [-1, *(match.start() for match in re.finditer(separator, _outermost(text))), len(text)]
    return [text[before + 1 : end].strip() for before, end in pairwise(cuts)]


def element_of(text: str) -> tuple[str, list[str]] | None:
    """The name and indices, if the text is just a node or a slice, such as `x[g[i], 1:K]`."""
    name, bracket, rest = text.partition("[")
    if not re.fullmatch(r"[A-Za-z][\w.]*", name) or _outermost(bracket + rest).strip("_"):
        return None
    return name, split(rest[:-1], ",") if bracket else []


def _binding(text: str) -> int:
    """How tightly the text holds together: 0 for a test, 1 for a sum, 2 for a product and 3 for an atom."""
    if text.isalnum():
        return _BINDING["^"]
    outer = _outermost(text)
    return next(k for k, pattern in enumerate(_OPERATORS) if pattern.search(outer))


def is_test(text: str) -> bool:
    return _binding(text) == 0


@dataclass(frozen=True)
class _Operand:
    """Text that puts itself in brackets when it is formatted beside an operator that binds more tightly."""

    text: str

    def __format__(self, operator: str) -> str:
        return f"({self.text})" if operator and _binding(self.text) < _BINDING[operator] else self.text


def fill(template: str, *texts: str, **named: str) -> str:
    """Put the texts in a template, bracketed as needed: `{:+}` is a term, `{:*}` a factor and `{:^}` an atom."""
    text = template.format(*map(_Operand, texts), **{name: _Operand(value) for name, value in named.items()})
    if len(text) > _LONGEST_TERM:
        raise ModelError("This expression is too long. Give parts of it names of their own.")
    return text


def linear(text: str) -> dict[str, int]:
    """The whole multiple of each term in a sum. The constant is the multiple of "1"."""
    if text.isdigit():
        return {"1": int(text)} if int(text) else {}
    if text.isalnum():
        return {text: 1}
    if is_test(text):
        return {f"({text})": 1}
    multiples: Counter[str] = Counter()
    for term in split(text, r" (?=[-+] )"):
        sign, term = -1 if term.startswith("-") else 1, re.sub(r"^[-+] ?", "", term)
        is_bracketed = term.startswith("(") and not _outermost(term).strip("_")
        inner = linear(term[1:-1] if is_bracketed else term) if is_bracketed or term.isdigit() else {term: 1}
        multiples.update({part: sign * multiple for part, multiple in inner.items()})
    return {term: multiple for term, multiple in multiples.items() if multiple}


def simplified(text: str) -> str:
    """A sum of ints with like terms collected, so that `t - 1 + 1` is `t`."""
    signed = []
    for term, multiple in sorted(linear(text).items(), key=lambda item: (item[1] < 0, item[0] == "1")):
        size = abs(multiple)
        product = str(size) if term == "1" else term if size == 1 else fill("{} * {:^}", str(size), term)
        signed.append(f"{'-' if multiple < 0 else '+'} {product}")
    return re.sub(r"^- ", "-", " ".join(signed).removeprefix("+ ")) or "0"


def compared(a: str, relation: str, b: str) -> str:
    """The test `a == b` or `a <= b` of two ints, or its result, "1" or "0", if they differ by a constant."""
    gap = linear(fill("{:+} - {:*}", b, a))
    if gap.keys() - {"1"}:
        return fill("{:+} {} {:+}", a, relation, b)
    return "1" if gap.get("1", 0) == 0 or (relation == "<=" and gap["1"] > 0) else "0"


def all_of(*tests: str) -> str:
    open_tests = [test for test in tests if test != "1"]
    if "0" in tests or len(open_tests) < 2:
        return "0" if "0" in tests else "".join(open_tests) or "1"
    return " && ".join(f"({test})" if "||" in test else test for test in open_tests)


def chosen(test: str, yes: Callable[[], str], no: Callable[[], str]) -> str:
    """An `ifelse`, or just the branch that is sure to be taken."""
    if test in ("0", "1"):
        return yes() if test == "1" else no()
    options = yes(), no()
    return options[0] if options[0] == options[1] else fill("ifelse({}, {}, {})", test, *options)
