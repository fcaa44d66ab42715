"""A derivation as headings, sentences and displayed formulas, and its three renderings."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fullcond.dataflow.symbols import Table
from fullcond.expr.formula import Expr, Index, call, coefficient, formula, is_call, terms, transform
from fullcond.expr.latex import Latex, Spelling, escaped, spellings_of
from fullcond.expr.pretty import PrettyPrinter, board
from fullcond.expr.printing import Binding
from fullcond.results.io.files import path_from, replacing

Span: TypeAlias = str | Expr

_WIDTH = 100
_SLACK = 10  # by which a line may be wider, rather than be broken inside a factor
_LATEX_WIDTH = 85  # in characters of the plain text, which is about what a line of the page holds
RELATIONS_IN_LATEX = {"∝": r"\propto", "~": r"\sim", "=": "="}
_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath}
\usepackage[margin=2cm]{geometry}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\allowdisplaybreaks
\raggedright
\begin{document}
"""


@dataclass(frozen=True)
class Words:
    """A paragraph, or a heading if it has a level."""

    spans: Sequence[Span]
    level: int = 0


@dataclass(frozen=True)
class Display:
    """A displayed formula, `left relation factors`. The right side is the product of the factors."""

    left: Expr
    relation: str
    factors: Sequence[Expr]
    is_definition: bool = False  # of a name in the formula before it

    def lines(self, printer: PrettyPrinter, times: str, width: int) -> list[str]:
        """Break the right side into lines, between its factors or, if it is one long sum, between its terms."""
        first, *rest = self.factors
        if not rest and len(board(first)) > width:
            first, *rest = terms(first)
            signed = [("- ", -term) if coefficient(term)[0] < 0 else ("+ ", term) for term in rest]
            within = Binding.SUM
        else:
            signed, within = [(f"{times} ", factor) for factor in rest], Binding.PRODUCT if rest else Binding.COMPARISON
        lines, used = [printer.show(first, within)], len(board(first))
        for sign, item in signed:
            shown, size = sign + printer.show(item, Binding.PRODUCT), len(board(item)) + 3
            if used + size > width:
                lines, used = [*lines, shown], size
            else:
                lines[-1], used = f"{lines[-1]} {shown}", used + size
        return lines


Block: TypeAlias = Words | Display


def say(*spans: Span) -> Words:
    return Words(spans)


def listing(items: Sequence[Sequence[Span]]) -> list[Span]:
    """Join items as in "a, b and c"."""
    spans: list[Span] = []
    for position, item in enumerate(items):
        if position:
            spans.append(" and " if position == len(items) - 1 else ", ")
        spans += item
    return spans


def _formulas(block: Block) -> list[Expr]:
    if isinstance(block, Display):
        return [block.left, *block.factors]
    return [span for span in block.spans if isinstance(span, Expr)]


def _without_case_tables(block: Block) -> Block:
    """Where a table says which statement defines m[k], put a test of k itself in place of a test of the table."""

    def rule(test: Expr) -> Expr | None:
        ref = test.parts[0] if is_call(test, "lt") else test
        if not (ref is not test and isinstance(table := ref.head, Table) and table.name.startswith("case.of.")):
            return None
        elements = np.flatnonzero(table.vector.offset < test.parts[1].head) + 1
        if len(ref.parts) > 1 or not (elements[-1] == len(elements) or len(elements) == 1):
            return None
        return formula(call("eq" if len(elements) == 1 else "le", ref.parts[0], elements[-1]))

    return replace(block, factors=[transform(f, rule) for f in block.factors]) if isinstance(block, Display) else block


def _in_order(expr: Expr) -> Iterator[Index]:
    """The free indices from left to right, so that the same one is primed every time."""
    if isinstance(expr, Index):
        yield expr
    for part in expr.parts:
        yield from (index for index in _in_order(part) if index in expr.free) if part.free else ()


def _free(block: Block) -> list[Index]:
    return [index for expr in _formulas(block) for index in _in_order(expr)]


class Derivation:
    """A worked derivation, from `Model.explain`. Print it, paste its `latex` or `markdown`, or show it in a notebook.

    Examples:
        >>> model = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7})
        >>> model.explain("p").markdown.splitlines()[0]
        '### The full conditional of $p$'
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = list(blocks)

    def _groups(self) -> Iterator[Words | list[Display]]:
        """Yield each paragraph, and each run of formulas, which are aligned together."""
        for kind, run in groupby(map(_without_case_tables, self.blocks), type):
            if kind is Display:
                yield [block for block in run if isinstance(block, Display)]
            else:
                yield from (block for block in run if isinstance(block, Words))

    def __str__(self) -> str:
        return "\n\n".join(
            _plain_words(group) if isinstance(group, Words) else "\n".join(map(_plain_display, group, _opens(group)))
            for group in self._groups()
        )

    __repr__ = __str__

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of all that its formulas mention."""
        return frozenset(symbol.name for block in self.blocks for expr in _formulas(block) for symbol in expr.symbols)

    @cached_property
    def _spellings(self) -> dict[str, Spelling]:
        return spellings_of(self.names)

    def _aligned(self, displays: list[Display]) -> str:
        rows = []
        for display, is_first in zip(displays, _opens(displays), strict=True):
            printer = Latex(_free(display), self._spellings)
            first, *rest = display.lines(printer, r"\times", _LATEX_WIDTH)
            where = r"\text{where } " if is_first else ""
            rows += [f"{where}{printer.show(display.left)} &{RELATIONS_IN_LATEX[display.relation]} {first}"]
            rows += [rf"&\qquad {line}" for line in rest]
        return " \\\\\n".join(rows)

    def _inline(self, expr: Expr) -> str:
        return f"${Latex(_in_order(expr), self._spellings).show(expr)}$"

    @property
    def latex(self) -> str:
        """LaTeX for the body of a document that uses amsmath. `latex_document` is a whole document."""
        parts = []
        for group in self._groups():
            if isinstance(group, Words):
                line = "".join(escaped(s) if isinstance(s, str) else self._inline(s) for s in group.spans)
                parts.append(f"\n\\{'sub' * (group.level - 1)}section*{{{line}}}" if group.level else f"\n{line}")
            else:
                parts.append(f"\\begin{{align*}}\n{self._aligned(group)}\n\\end{{align*}}")
        return "\n".join(parts).lstrip() + "\n"

    @property
    def latex_document(self) -> str:
        return f"{_PREAMBLE}{self.latex}\\end{{document}}\n"

    @property
    def markdown(self) -> str:
        parts = []
        for group in self._groups():
            if isinstance(group, Words):
                line = "".join(_markdown_words(s) if isinstance(s, str) else self._inline(s) for s in group.spans)
                line = re.sub(r"^(\d+)\. ", r"**\1.** ", line)
                parts.append(f"{'#' * (group.level + 1)} {line}" if group.level else line)
            else:
                parts.append(f"$$\n\\begin{{aligned}}\n{self._aligned(group)}\n\\end{{aligned}}\n$$")
        return "\n\n".join(parts) + "\n"

    def _repr_markdown_(self) -> str:
        return self.markdown

    def save(self, path: str | Path) -> None:
        """Write it to `path`: as a LaTeX document for .tex, as Markdown for .md, and otherwise as text."""
        form = {".tex": "latex_document", ".md": "markdown"}.get(path_from(path).suffix.lower())
        with replacing(path) as stream:
            stream.write((getattr(self, form) if form else f"{self}\n").encode())


def _markdown_words(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>$|#~&]", lambda found: f"&#{ord(found[0])};", words)


def _plain_words(words: Words) -> str:
    unbroken = (span if isinstance(span, str) else board(span).replace(" ", "\0") for span in words.spans)
    line = "".join(unbroken)
    hanging = "   " if re.match(r"\d+\. ", line) else ""
    line = textwrap.fill(line, _WIDTH, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
    rule = "=" if words.level == 1 else "-"
    underline = "\n" + rule * min(len(line), _WIDTH) if words.level else ""
    return line.replace("\0", " ") + underline


def _opens(displays: Sequence[Display]) -> list[bool]:
    """Which of these open a run of definitions, and so begin with "where"."""
    flags = [display.is_definition for display in displays]
    return [flag and not before for before, flag in pairwise([False, *flags])]


def _plain_display(display: Display, is_first: bool) -> str:
    printer = PrettyPrinter(_free(display))
    # On Windows, output that goes to a file or a pipe has an encoding with no sign for proportionality.
    has_sign = display.relation.encode(getattr(sys.stdout, "encoding", None) or "utf-8", "ignore")
    where = "where " if is_first else "      " if display.is_definition else ""
    start = f"     {where}{printer.show(display.left)} {display.relation if has_sign else 'is proportional to'} "
    width = _WIDTH - len(start)
    lines = [part for line in display.lines(printer, "*", width) for part in _folded(line, width)]
    return start + f"\n{' ' * len(start)}".join(lines)


def _folded(line: str, width: int) -> list[str]:
    """Break a line that one long factor overfills, before a sign that is inside as few brackets as possible."""
    signs = [found.start() for found in re.finditer(r" [-+/] ", line) if width // 3 < found.start() <= width]
    if len(line) <= width + _SLACK or not signs:
        return [line]
    cut = min(reversed(signs), key=lambda at: sum(map(line[:at].count, "([{")) - sum(map(line[:at].count, ")]}")))
    return [line[:cut], *_folded(f"    {line[cut + 1 :]}", width)]
