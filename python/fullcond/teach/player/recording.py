"""All that the page shows, taken from the sampler's own records. A frame is one update of one node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypedDict

import numpy as np
from matplotlib.figure import Figure

from fullcond.arguments import count
from fullcond.conditionals.conditional import NonConjugate
from fullcond.errors import FullcondError
from fullcond.graph.index_names import sources
from fullcond.graph.relations import Factor, Role, Variable
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.teach.at_state import statement
from fullcond.teach.evaluating import draws_of
from fullcond.teach.explain.cases import cases_of
from fullcond.teach.pictures.curves import CONTOURS, coordinates, density_curve, joint_density
from fullcond.teach.player.notation import Highlight, conditional_in_symbols, diagram_svg, highlight
from fullcond.teach.teacher import Teacher
from fullcond.teach.updates import Record, Update
from fullcond.teach.wording import numerals

Json: TypeAlias = dict[str, Any]
Node: TypeAlias = tuple[Factor, int]  # a statement, and one of its rows

_SWEEPS, _FRAMES, _MOST_FRAMES = 40, 400, 5000  # by default; and the most that can be asked for
_WHOLE_PLATE, _OF_A_PLATE, _MOST_NODES = 5, 3, 40  # a plate is shown whole if it is small, and else by its first nodes
_MOST_TRACES, _MOST_ELEMENTS, _MOST_LINES = 24, 25, 9
_POINTS, _BAND_DRAWS = 80, 400  # for a number's curve, and for a vector's bands
_WORK, _MOST_WORK = 1e8, 1e9  # rows of the model that are gone through: by default, and at the most
_STEP_WORK, _CURVE_WORK = 10, 30  # for each row: of a step and the state that it keeps, and of a kernel's curve
_MOST_FOR_CONTOURS = 3000  # rows of the model


class Recording(TypedDict):
    """What player.js is given."""

    diagram: str  # SVG
    highlights: dict[str, Highlight]  # by variable
    nodes: list[Json]
    frames: list[Json]
    traces: list[Json]  # each has a value at the start, and one after each frame
    contours: list[list[list[list[float]]]]  # of the first two traces: bands, each of polygons
    unknowns: int


def recording(
    teacher: Teacher, ahead: Callable[[int], list[Record]], used: int, axes: Sequence[str | None], sweeps: int | None
) -> Recording:
    """Record some sweeps. `ahead` gives their records, of which the first has had `used` updates handed out."""
    graph = teacher.derivations.graph
    chosen = [name for name in axes if name is not None]
    if chosen:
        coordinates(graph, chosen)  # a mistake in a name is reported before any work
    first_two = ahead(2)
    whole_sweep = [record for record in first_two if record.sweep == first_two[-1].sweep]
    nodes = _nodes_to_show(whole_sweep, chosen)
    rows = sum(factor.rows.size for factor in graph.factors)
    records = ahead(_sweeps(sweeps, whole_sweep, list(nodes.values()), rows))
    updates = [update for k, record in enumerate(records) for update in _shown(record, nodes, 0 if k else used)]
    if not updates:  # none is left in this sweep
        updates = [update for record in whole_sweep for update in _shown(record, nodes, 0)]

    svg, highlights = "", {}
    with suppress(FullcondError):  # too large to draw
        svg = diagram_svg(graph)
        highlights = {name: highlight(graph, name) for name in dict.fromkeys(f.variable.name for f, _ in nodes)}
    names = _trace_names(nodes, chosen, axes[0] is None)
    layout = records[0].at.layout
    # With other unknowns the shading is not the two nodes' posterior, so it is left out unless both were asked for.
    is_shaded = (layout.size == 2 or len(chosen) == 2) and len(names) > 1 and rows <= _MOST_FOR_CONTOURS
    return {
        "diagram": svg,
        "highlights": highlights,
        "nodes": list(_descriptions(teacher, nodes)),
        "frames": list(_frames(updates, list(nodes), highlights)),
        "traces": _traces(updates, names),
        "contours": _contours(layout, updates, names[:2]) if is_shaded else [],
        "unknowns": layout.size,
    }


def _node(update: Update) -> Node:
    at = update.record.at
    return at.conditional.target, int(at.members[update.position])


def _nodes_to_show(sweep: Sequence[Record], chosen: Sequence[str]) -> dict[Node, Update]:
    """The first few nodes of each statement, and any that an axis names; each with one of its updates."""
    nodes: dict[Node, Update] = {}
    counts: Counter[Factor] = Counter()
    named = "".join(chosen).replace(" ", "")
    for record in sweep:
        factor = record.at.conditional.target
        most = factor.rows.size if factor.rows.size <= _WHOLE_PLATE else _OF_A_PLATE
        is_named = f"{factor.variable.name}[" in named
        for position in range(len(record.values))[: None if is_named else most]:
            update = Update(record, position)
            if (counts[factor] < most and len(nodes) < _MOST_NODES) or (is_named and update.node in named):
                nodes[_node(update)] = update
                counts[factor] += 1
    return nodes


def _shown(record: Record, nodes: dict[Node, Update], start: int) -> list[Update]:
    rows = [row for factor, row in nodes if factor is record.at.conditional.target]
    return [Update(record, int(k)) for k in np.flatnonzero(np.isin(record.at.members, rows)) if k >= start]


def _sweeps(asked: int | None, sweep: Sequence[Record], shown: Sequence[Update], rows: int) -> int:
    """How many sweeps to record. The bounds are on frames and on work, not on the clock, so a seed gives one page."""
    curves = sum(_CURVE_WORK if isinstance(each.record.at.conditional, NonConjugate) else 1 for each in shown)
    work = rows * (_STEP_WORK * len(sweep) + curves)
    if asked is None:
        return int(max(2, min(_SWEEPS, _FRAMES / len(shown), _WORK / work)))
    return count("sweeps", asked, most=int(max(2, min(_MOST_FRAMES / len(shown), _MOST_WORK / work))))


def _descriptions(teacher: Teacher, nodes: dict[Node, Update]) -> Iterator[Json]:
    """What holds for a node in every sweep."""
    counts = Counter(factor for factor, _ in nodes)
    formulas: dict[Node, list[str]] = {}
    for factor in counts:
        with suppress(FullcondError):  # the numbers are shown even if the derivation cannot be
            for case in cases_of(teacher.derivations, factor):
                if found := [(factor, row) for own, row in nodes if own is factor and row in case.conditional.members]:
                    formulas |= dict.fromkeys(found, conditional_in_symbols(teacher.trial_models, case))
    for (factor, row), update in nodes.items():
        yield {
            "name": update.node,
            "variable": factor.variable.name,
            "method": update.record.method,
            "formula": formulas.get((factor, row), []),
            "isWhole": factor.distribution.support.whole,
            "elements": _element_names(factor, row) if factor.event else None,
            "unseen": factor.rows.size - counts[factor],
        }


def _element_names(factor: Factor, row: int) -> list[str]:
    return [factor.variable.element_name(int(element)) for element in factor.elements[row].flat[:_MOST_ELEMENTS]]


def _frames(updates: Sequence[Update], nodes: Sequence[Node], highlights: dict[str, Highlight]) -> Iterator[Json]:
    proposed, accepted = Counter[Node](), Counter[Node]()
    for update in updates:
        node, record, lines = _node(update), update.record, update.working()
        name = node[0].variable.name
        decisions = [bool(moves.decision.accepted[update.position]) for moves in record.moves]
        proposed[node] += len(decisions)
        accepted[node] += sum(decisions)
        rejected = [moves.proposals[update.position] for k, moves in enumerate(record.moves) if not decisions[k]]
        yield {
            "node": nodes.index(node),
            "sweep": update.sweep,
            "conditional": statement(update.alone, 0),
            "given": _given(update, highlights[name]["blanket"]) if name in highlights else [],
            "working": lines if len(lines) <= _MOST_LINES else [*lines[:3], "...", *lines[-3:]],
            "accepted": decisions,
            "tally": [accepted[node], proposed[node]],
            "before": _numbers(np.ravel(update.before)[:_MOST_ELEMENTS]),
            "value": _numbers(np.ravel(update.value)[:_MOST_ELEMENTS]),
            "rejected": [_numbers(np.ravel(x)[:_MOST_ELEMENTS]) for x in rejected[:_MOST_ELEMENTS] or update.misses],
            "interval": _numbers([end[update.position] for end in record.tried[:2]]),
            "curve": None if node[0].event else _curve(update),
            "bands": _bands(update) if node[0].event else [],
        }


def _given(update: Update, names: Sequence[str]) -> list[str]:
    """The values of a blanket's members, in brief, and of what its statements compute from them, such as a variance."""
    conditional = update.record.at.conditional
    factors = [conditional.target, *(child.factor for child in conditional.children)]
    read = {symbol for factor in factors for formula in factor.formulas for symbol in formula.symbols}
    own = conditional.target.variable
    others = (v.name for v in read if isinstance(v, Variable) and not v.from_data and own not in [v, *sources([v])])
    names, lines = list(dict.fromkeys([*names, *sorted(name for name in others if name in update.state)])), []
    for name in names[:_MOST_LINES]:
        values = np.ravel(update.state[name])
        shown = ", ".join(map(numerals, values[:4])) + (", ..." if len(values) > 4 else "")
        lines.append(f"{name} = {shown}")
    return lines + ["..."] * (len(names) > _MOST_LINES)


def _bands(update: Update) -> list[list[float]]:
    """The middle 90% of each element under a vector's conditional, from draws that have a generator of their own."""
    if (distribution := update.alone.distribution) is None or not distribution.can_draw:
        return []
    draws = draws_of(distribution, 1, _BAND_DRAWS, seed=0).reshape(_BAND_DRAWS, -1)[:, :_MOST_ELEMENTS]
    return [_numbers(ends) for ends in np.quantile(draws, [0.05, 0.95], axis=0, method="nearest").T]


def _curve(update: Update) -> Json | None:
    """The ends of an even grid, and the heights on it in thousandths of the greatest."""
    try:
        x, density = density_curve(update.alone, _POINTS)
    except FullcondError:  # rounding has left it no density
        return None
    if update.alone.conditional.target.distribution.support.whole:
        possible = np.flatnonzero(density)
        x, density = (values[possible[0] : possible[-1] + 1] for values in (x, density))
    heights = np.round(1000 * density / density.max()).astype(int).tolist()
    return {"ends": _numbers(x[[0, -1]]), "heights": heights, "peak": _numbers([density.max()])[0]}


def _trace_names(nodes: dict[Node, Update], chosen: Sequence[str], is_x_open: bool) -> list[str]:
    """What was chosen; then continuous parameters that are in no plate, which make the most telling path."""

    def rank(node: Node) -> tuple[int, ...]:
        factor = node[0]
        is_whole = factor.distribution.support.whole
        return factor.role is Role.PREDICTIVE, is_whole, len(factor.event) > 1, factor.rows.size > 1, len(factor.event)

    own = [name for node in sorted(nodes, key=rank) for name in _element_names(*node)[:4]]
    names = list(dict.fromkeys([*chosen, *own]))[:_MOST_TRACES]
    return [*names[1::-1], *names[2:]] if chosen and is_x_open else names


def _traces(updates: Sequence[Update], names: Sequence[str]) -> list[Json]:
    """Each quantity's values, and by frame, those that it would have had if a rejected proposal had been accepted."""
    at = coordinates(updates[0].record.at.layout.graph, names)
    values = np.vstack([at(updates[0].vector(done=False)[None]), *(at(update.vector()[None]) for update in updates)])
    refused = {k: at(update.proposed()[None])[0] for k, update in enumerate(updates, 1) if update.accepted is False}
    return [
        {
            "name": name,
            "values": _numbers(values[:, column]),
            "rejected": {k: _numbers([x[column]])[0] for k, x in refused.items() if x[column] != values[k, column]},
        }
        for column, name in enumerate(names)
    ]


def _contours(layout: Layout, updates: Sequence[Update], names: Sequence[str]) -> list[list[list[list[float]]]]:
    states = np.array([updates[0].vector(done=False), *(update.vector() for update in updates)])
    if not (joint := joint_density(layout, states, names, states[-1])):
        return []
    bands = Figure().subplots().contourf(*joint, CONTOURS).get_paths()
    return [[[_numbers(point) for point in np.array(polygon)] for polygon in band.to_polygons()] for band in bands]


def _numbers(values: Floats | Sequence[float]) -> list[Any]:
    """Numbers for JSON, which has no infinity."""
    return [float(f"{x:.12g}") if np.isfinite(x) else None for x in np.ravel(values)]
