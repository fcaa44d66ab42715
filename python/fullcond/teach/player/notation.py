"""The parts of the page that hold for every sweep: each conditional in symbols, and the diagram with each blanket."""

from __future__ import annotations

import html
import re
from itertools import pairwise
from typing import TypedDict
from xml.etree import ElementTree

from latex2mathml.converter import convert_to_element

from fullcond.expr.latex import Latex, spellings_of
from fullcond.graph.graph import Graph
from fullcond.results.diagram import diagram
from fullcond.results.diagram.content import BLANKET, GREY, INK, TARGET, content_of
from fullcond.teach.document import RELATIONS_IN_LATEX, Display
from fullcond.teach.explain.cases import Case
from fullcond.teach.explain.derivation import NodeDerivation
from fullcond.teach.trials.models import TrialModels

_WIDTH = 30  # characters of a formula, after which its line may break
_BRACKETS = re.compile(r"\\left(\(\\text.*)\\right(\)(?: \\text\{ truncated.*)?)$")
_THEMED = {INK: "var(--ink)", GREY: "var(--data)", "#ffffff": "var(--paper)"}


class Highlight(TypedDict):
    """How the diagram looks while a node is updated."""

    shapes: list[str]  # "target", "blanket", "faint" or ""
    arrows: list[str]
    blanket: list[str]  # its members' names


def diagram_svg(graph: Graph) -> str:
    """The model's diagram, in the page's colours."""
    svg = diagram(graph, "dag", None).svg
    for colour, variable in _THEMED.items():
        svg = svg.replace(f": {colour}", f": {variable}")
    return svg[svg.index("<svg") :]


def highlight(graph: Graph, name: str) -> Highlight:
    content, roles = content_of(graph, False, name), {TARGET: "target", BLANKET: "blanket"}
    return {
        "shapes": ["faint" if shape.is_faint else roles.get(shape.fill, "") for shape in content.shapes],
        "arrows": ["faint" if arrow.is_faint else "" for arrow in content.arrows],
        "blanket": ["".join(s.label.split()).partition("[")[0] for s in content.shapes if s.fill == BLANKET],
    }


def conditional_in_symbols(models: TrialModels, case: Case) -> list[str]:
    """The line that ends a derivation, and the definitions that it needs, each as MathML."""
    displays = [block for block in NodeDerivation(case, "written", models).blocks() if isinstance(block, Display)]
    results = [display for display in displays if display.relation != "="]
    shown = results[-1:]
    for display in shown:  # it grows, since a definition may need others
        symbols = {symbol for factor in display.factors for symbol in factor.symbols}
        definitions = (other for other in displays if other.relation == "=" and other not in shown)
        shown += [other for other in definitions if other.left.head in symbols]
    spellings = spellings_of({s.name for each in shown for expr in (each.left, *each.factors) for s in expr.symbols})
    lines = []
    for display in shown:
        free = {index for expr in (display.left, *display.factors) for index in expr.free}
        printer = Latex(sorted(free, key=lambda index: index.head), spellings)
        start = f"{printer.show(display.left)} {RELATIONS_IN_LATEX[display.relation]} {{}}"
        pieces = [piece for line in display.lines(printer, r"{} \times", _WIDTH) for piece in _by_parameter(line)]
        lines.append("".join(map(_mathml, [start, *pieces])))
    return lines


def _by_parameter(latex: str) -> list[str]:
    """A named distribution in pieces, since browsers do not break a formula's line. Its brackets cannot stretch."""
    size = r"\Big" if r"\frac" in latex else ""
    unpaired, is_named = _BRACKETS.subn(lambda found: f"{size}{found[1]}{size}{found[2]}", latex)
    return re.split(r"(?<=,\\ )(?=\\text)", unpaired) if is_named else [latex]


def _mathml(latex: str) -> str:
    """The converter's own output has its escapes undone, so its tree is written out here, where text stays text."""
    tree = convert_to_element(latex)
    tree.set("displaystyle", "true")
    for element in tree.iter():
        element.text = element.text and html.unescape(element.text)
    for before, element in pairwise(tree.iter()):  # the marks that a browser would set badly
        if element.text == "~":
            element.tag, element.text = "mo", "\N{TILDE OPERATOR}"
        elif element.text == "\N{MINUS SIGN}" and before.text in ("(", "="):
            element.set("form", "prefix")
    for barred in tree.iterfind(".//mover[mo='\N{MACRON}']"):  # some fonts hide the bar, so the stylesheet draws it
        barred.remove(barred[-1])
        barred.tag, barred.attrib = "mrow", {"class": "barred"}
    return ElementTree.tostring(tree, "unicode")
