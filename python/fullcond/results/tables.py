"""A fit as text: fullcond's own table, and the layout that R2jags prints."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from fullcond.arguments import Names
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Role
from fullcond.results.comparing.criteria import dic
from fullcond.results.diagnostics import RHAT_LIMIT
from fullcond.results.parts import Part, names_of, parts_of
from fullcond.results.plates import top_level
from fullcond.results.posterior import Posterior
from fullcond.results.predictive.prior import descendants
from fullcond.results.summary import percent, summarise
from fullcond.run.draws import NotKeptError

_WIDTH = 100
MOST_ROWS = 50  # past this many, the longest arrays show only their ends
_ENDS = 3
_MOST_LISTED = 12
_QUANTILES = ("2.5%", "25%", "50%", "75%", "97.5%")
_CHECKS = {"mcse": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "rhat": ".3f"}  # each column's format
GAP = "..."


def fit_text(
    posterior: Posterior,
    names: Names = None,
    most_rows: float = MOST_ROWS,
    prob: float = 0.95,
    hdi: bool = False,
) -> str:
    cells, remarks = table_cells(posterior, names, most_rows, prob, hdi)
    findings = [
        textwrap.fill(finding, _WIDTH, break_on_hyphens=False, initial_indent="! ", subsequent_indent="  ")
        for finding in posterior.findings
    ]
    paragraphs = [_filled([heading(posterior)]), _aligned(cells), _filled([*remarks, *closing_remarks(posterior)])]
    return "\n\n".join(filter(None, [*paragraphs, _filled([verdict(posterior)]), *findings]))


def heading(posterior: Posterior) -> str:
    settings = posterior.settings
    size = f"{_counted(posterior.chains, 'chain')} of {_counted(posterior.length, 'draw')}"
    thinning = f", keeping one sweep in {settings.thin:,}" if settings.thin > 1 else ""
    method = f"{settings.plan} plan, {settings.engine} engine, seed {settings.seed}"
    return f"{size}, after a warm-up of {settings.warmup:,}{thinning} ({method})."


def verdict(posterior: Posterior) -> str:
    if not posterior.converged:
        return "NOT CONVERGED: do not rely on these numbers yet."
    return f"Converged: every R-hat is below {RHAT_LIMIT} and every ESS is at least {posterior.settings.least_ess:,}."


def closing_remarks(posterior: Posterior) -> list[str]:
    remarks = [str(dic(posterior.draws, "r2jags"))] if _deviance(posterior) and posterior.length > 1 else []
    shown = {part.variable.name for part in posterior.parts(None)}
    derived = [name for name in _derived_names(posterior.draws.graph) if name not in shown]
    if derived and posterior.draws.is_whole:
        remarks.append(f"Computed when you ask for them by name: {_listed(derived)}.")
    notes = (*posterior.spec.data.notes, *posterior.draws.graph.notes, *posterior.settings.notes)
    return remarks + [f"Note: {note}" for note in notes]


def table_cells(
    posterior: Posterior, names: Names, most_rows: float, prob: float = 0.95, hdi: bool = False
) -> tuple[list[list[str]], list[str]]:
    """Rows of text under a row of headings, and remarks on what they leave out."""
    parts = posterior.parts(names)
    if names is None and not posterior.spec.regression:  # a formula has its own order
        top = top_level(posterior.draws.graph)
        parts.sort(key=lambda part: part.variable not in top)
    if names is None and parts[-1].title != "deviance":
        parts += _deviance(posterior)
    shown = _abridged(parts, most_rows)
    columns = summarise(shown, prob, hdi, posterior.diagnostics)
    low, high = ("hdi_low", "hdi_high") if hdi else (percent((1 - prob) / 2), percent((1 + prob) / 2))
    headings = ("mean", "sd", low, "50%", high)
    rows, row = [["", *headings, *_CHECKS]], 0
    for part, whole in zip(shown, parts, strict=True):
        for position, (name, label) in enumerate(zip(part.names, part.labels(posterior.labels), strict=True)):
            if position == _ENDS and part is not whole:
                rows.append([GAP] + [""] * (len(rows[0]) - 1))
            at = {key: float(column[row]) for key, column in columns.items()}
            numbers = [_rounded(at[key], _scale(at)) for key in headings]
            checks = [_plain(at[key], form) if at["sd"] else "-" for key, form in _CHECKS.items()]
            rows.append([f"{name} {' '.join(label.split())}".strip(), *numbers, *checks])
            row += 1
    remarks = [f"hdi_low and hdi_high bound the {percent(prob)} highest-density interval."] if hdi else []
    if hidden := sum(part.numbers.size for part in parts) - row:
        remarks.append(f"{hidden:,} rows are left out; `fit.table()` or --all shows them.")
    return rows, remarks


def r2jags_text(posterior: Posterior, names: Names) -> str:
    """The summary in R2jags's columns and order. R-hat and n.eff are still the rank-normalised ones."""
    parts = sorted(posterior.parts(names), key=lambda part: part.variable.name.lower())
    parts = [_column_major(part) for part in parts if part.is_node or part.title != "deviance"] + _deviance(posterior)
    columns = summarise(parts, known=posterior.diagnostics)
    rows = [["", "mu.vect", "sd.vect", *_QUANTILES, "Rhat", "n.eff"]]
    for row, name in enumerate(names_of(parts)):
        numbers = [_plain(columns[key][row], ".3f") for key in ("mean", "sd", *_QUANTILES, "rhat")]
        rows.append([name, *numbers, _plain(float(f"{columns['ess_bulk'][row]:.2g}"), ".0f")])
    graph, warmup, thin = posterior.draws.graph, posterior.settings.warmup, posterior.settings.thin
    observed = sum(factor.rows.size for factor in graph.with_role(Role.OBSERVED))
    lines = [
        "Graph information:",
        f"   Observed stochastic nodes: {observed}",
        f"   Unobserved stochastic nodes: {sum(factor.rows.size for factor in graph.inputs)}",
        "",
        f" {posterior.chains} chains, each with {warmup + posterior.length * thin} iterations "
        f"(first {warmup} discarded), n.thin = {thin}",
        f" n.sims = {posterior.chains * posterior.length} iterations saved",
        _aligned(rows, space=" "),
        "",
        "n.eff is the bulk effective sample size, and Rhat the rank-normalised split R-hat.",
    ]
    if _deviance(posterior) and posterior.length > 1:
        criterion = dic(posterior.draws, "r2jags")
        lines += ["", "DIC info (using the rule: pV = var(deviance)/2)"]
        lines.append(f"pV = {criterion.pd:.1f} and DIC = {criterion.dic:.1f}")
    return "\n".join(lines)


def _column_major(part: Part) -> Part:
    shape = part.variable.shape
    return part.take(np.lexsort(np.unravel_index(part.numbers, shape))) if shape else part


def _deviance(posterior: Posterior) -> list[Part]:
    """The deviance's row, if there are data and enough was kept."""
    graph = posterior.draws.graph
    with suppress(NotKeptError):
        if posterior.draws.observations.terms and "deviance" not in graph.variables and posterior.draws.deviance.size:
            return parts_of(posterior.draws, "deviance")
    return []


def _derived_names(graph: Graph) -> list[str]:
    """The deterministic nodes that vary."""
    varying = descendants(graph, graph.inputs)
    names = (r.variable.name for r in graph.relations if isinstance(r, Definition) and r in varying)
    return [name for name in dict.fromkeys(names) if name in graph.variables]


def _abridged(parts: Sequence[Part], most_rows: float) -> list[Part]:
    shown, rows = list(parts), sum(part.numbers.size for part in parts)
    for k in sorted(range(len(parts)), key=lambda k: -parts[k].numbers.size):
        if rows > most_rows and (size := parts[k].numbers.size) > 2 * _ENDS + 1:
            shown[k], rows = parts[k].take(np.r_[:_ENDS, -_ENDS:0]), rows - size + 2 * _ENDS
    return shown


def _scale(row: dict[str, float]) -> float:
    """The spread that decides how many digits a row shows. Heavy tails make the sd a poor guide."""
    spreads = (row["75%"] - row["25%"], row["sd"], abs(row["mean"]))
    return next((spread for spread in spreads if 1e-14 * abs(row["50%"]) < spread < math.inf), 1.0)


def _rounded(value: float, scale: float) -> str:
    decimals = max(0, 2 - math.floor(math.log10(scale)))
    if (decimals <= 7 and abs(value) < 1e7) or not math.isfinite(value):
        return _plain(value, f".{decimals}f")
    digits = 3 + math.floor(math.log10(max(abs(value), scale))) - math.floor(math.log10(scale))
    return _plain(value, f".{min(digits, 17)}g")


def _plain(value: float, form: str) -> str:
    if math.isnan(value):
        return "-"
    if form == ".2g" and 1e-5 < value < 1e7:
        return np.format_float_positional(float(f"{value:.2g}"), trim="-")
    return format(value, form)


def _aligned(rows: Sequence[Sequence[str]], space: str = "  ") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(space.join(cells).rstrip() for cells in padded)


def _filled(sentences: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(sentence, _WIDTH, break_on_hyphens=False) for sentence in sentences)


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MOST_LISTED], GAP] if len(names) > _MOST_LISTED else names)


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
