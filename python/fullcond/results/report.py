"""A fit as one HTML page that needs no network and runs no script."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from latex2mathml.converter import convert
from markupsafe import Markup
from matplotlib.figure import Figure

from fullcond.errors import FullcondError
from fullcond.results import tables
from fullcond.results.diagram import diagram
from fullcond.results.io.files import replacing, writable
from fullcond.results.plates import group_level
from fullcond.results.plots import Plots
from fullcond.results.posterior import Posterior

_MOST_ROWS, _MOST_ARRAYS = 120, 4
_MOST_FOR_MLE = 1000  # nodes; with more, maximising the likelihood would take longer than all the rest
_DPI, _CSS_DPI, _PAGE_WIDTH = 120, 90, 13  # the last in inches
_KEY = "Shaded nodes are data. Rounded nodes are stochastic, and dashed ones are computed from their parents."


def write_report(posterior: Posterior, handout: Callable[[], str], path: object) -> None:
    """Write the page. `handout` gives the derivations, as Markdown."""
    writable(path)
    rows, remarks = tables.table_cells(posterior, None, _MOST_ROWS)
    diagrams, plots, skipped = [], [], []
    with suppress(FullcondError):  # too large to draw
        svg = diagram(posterior.spec.graph, "specification", None).svg
        diagrams.append({"source": _embedded("svg+xml", svg.encode()), "caption": _KEY})
    for caption, draw in _plots(posterior):
        try:
            figure = np.ravel(draw())[0].figure
        except FullcondError as error:
            skipped.append(f"A plot is left out. {error}")
            continue
        figure.savefig(stream := io.BytesIO(), format="png", dpi=_DPI)
        width = round(figure.get_figwidth() * _CSS_DPI)
        plots.append({"source": _embedded("png", stream.getvalue()), "caption": caption, "width": width})
    template = jinja2.Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        heading=tables.heading(posterior),
        verdict=tables.verdict(posterior),
        converged=posterior.converged,
        findings=posterior.findings,
        code=str(posterior.spec.code),
        diagrams=diagrams,
        rows=rows,
        remarks=remarks + tables.closing_remarks(posterior),
        plots=plots,
        skipped=list(dict.fromkeys(skipped)),
        derivations=derivations_in_html(handout),
        steps=posterior.checkpoint.steps,
    )
    with replacing(path) as output:
        output.write(page.encode(errors="replace"))


def _plots(posterior: Posterior) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each plot's caption, and a function that draws it."""
    graph = posterior.draws.graph
    plot, is_small = Plots(posterior, Figure, _PAGE_WIDTH), posterior.draws.selection.width <= _MOST_FOR_MLE
    yield "The posterior beside the prior.", partial(plot.prior_posterior, mle=is_small)
    for part in [part for part in posterior.parts(None) if part.numbers.size > 4][:_MOST_ARRAYS]:
        is_discrete = any(node.discrete for factor, node in graph.inputs.items() if factor.variable is part.variable)
        if graph.variables.get(part.title) and not is_discrete:
            columns = part.variable.shape[1] if part.variable.shape[1:] == (2,) else 0
            for name in [f"{part.title}[,{k + 1}]" for k in range(columns)] or [part.title]:
                yield f"The elements of {name}.", partial(plot.box, name, sort=part.numbers.size > 40)
    if group_level(graph):
        yield "Partial pooling pulls each group's own estimate towards the population.", plot.shrinkage
    yield "Data replicated from the posterior should look like the data that were observed.", plot.predictive
    yield "Chains that have mixed lie over one another, and do not drift.", plot.trace
    if not posterior.converged:
        worst = [name for found in posterior.findings if found.kind in ("rhat", "ess", "modes") for name in found.nodes]
        yield "Narrow ridges and funnels slow the chains.", partial(plot.pairs, list(dict.fromkeys(worst))[:5] or None)


def derivations_in_html(handout: Callable[[], str]) -> Markup:
    """The handout as HTML, with its formulas as MathML, which needs no script. Its words are already escaped."""
    try:
        paragraphs = handout().strip().split("\n\n")
    except FullcondError as error:
        return Markup("<pre>{}</pre>").format(str(error))
    html = []
    for paragraph in paragraphs:
        if paragraph.startswith("$$"):
            html.append(convert(paragraph.strip("$\n").replace("{aligned}", "{align*}"), display="block"))
            continue
        line = re.sub(r"^\*\*(.*?)\*\*", r"<b>\1</b>", paragraph.lstrip("# "))
        line = re.sub(r"\$(.*?)\$", lambda found: convert(found[1]), line)
        level = len(paragraph) - len(paragraph.lstrip("#"))
        html.append(f"<h{level + 1}>{line}</h{level + 1}>" if level else f"<p>{line}</p>")
    return Markup("\n".join(html))


def _embedded(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
