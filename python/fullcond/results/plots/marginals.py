"""Plots of each node's posterior by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from fullcond.indexing import Floats
from fullcond.results.comparing.sensitivity import LARGEST_K, scaled_weights
from fullcond.results.plots.canvas import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    SKY,
    VERMILION,
    Canvas,
    Element,
    Panels,
    chain_label,
    colour,
    plain,
    widest,
    without_y_axis,
)
from fullcond.results.plots.densities import bandwidth, curve, finite, frequencies, is_discrete, window

_WIDEST_VIEW = 1.5  # posterior ranges to each side, which a vague prior may not stretch the axis beyond
_FEWEST_BARS = 6
_POWERS = 1.25 ** np.linspace(-1, 1, 7)  # of the prior or the likelihood
_MANY = 40  # nodes, beyond which their labels are smaller
_ROOM = 0.12  # inches, that each label along the x axis needs


def density(panel: Axes, node: Element, by_chain: bool = False, label: str | None = None) -> None:
    groups = list(node.values) if by_chain else [node.values]
    for number, values in enumerate(groups):
        name = chain_label(number) if by_chain else label
        if is_discrete(node.values):
            points, width = np.arange(finite(node.values).min(), finite(node.values).max() + 1), 0.8 / len(groups)
            offset = (number + 0.5) * width - 0.4
            panel.bar(points + offset, frequencies(values, points), width, color=colour(number), alpha=0.8, label=name)
            panel.locator_params(axis="x", integer=True, min_n_ticks=1)
        else:
            x, height = curve(values, window(node.values))
            panel.plot(x, height, color=colour(number), linewidth=1.3, label=name)
            panel.fill_between(x, height, color=colour(number), alpha=0 if by_chain else 0.2, linewidth=0)
    without_y_axis(panel)


def prior_and_posterior(
    panel: Axes, node: Element, prior: Floats | None, exact: Callable[[Floats], Floats] | None, estimate: float | None
) -> None:
    """Both densities on one scale. `prior` holds draws, and `exact` is its density if its parameters are fixed."""
    density(panel, node, label="posterior")
    low, high = window(node.values)
    top = panel.get_ylim()[1]
    reach = _WIDEST_VIEW * max(high - low, _FEWEST_BARS if is_discrete(node.values) else 0)
    if prior is not None and finite(prior).size:
        wide = np.quantile(finite(prior), [0.02, 0.98], method="nearest")
        low, high = min(low, max(wide[0], low - reach)), max(high, min(wide[1], high + reach))
    if is_discrete(node.values):
        if prior is not None:
            points = np.arange(np.ceil(low), np.floor(high) + 1)
            panel.plot(points, frequencies(prior, points), "o--", color=ORANGE, markersize=4, label="prior")
            panel.autoscale(axis="y")
    elif exact is not None or prior is not None:
        x = np.linspace(low, high, 400)
        if exact is not None:
            height = exact(x)
        elif prior is not None:
            x, height = curve(prior, (low, high), bandwidth(prior[(prior > low) & (prior < high)]))
        panel.plot(x, height, "--", color=ORANGE, linewidth=1.5, label="prior")
        panel.set_ylim(0, max(top, min(1.05 * finite(height).max(initial=0), 2 * top)))
    if estimate is not None and low - reach <= estimate <= high + reach:
        panel.axvline(estimate, color=BLACK, linewidth=1.2, linestyle=":", label="maximum likelihood")
    elif estimate is not None:
        side = "above" if estimate > high else "below"
        panel.set_title(f"estimate far {side}", fontsize=8, color=GREY, loc="right", pad=3)


def _rows(canvas: Canvas, nodes: Sequence[Element], spacing: float) -> tuple[Axes, Floats]:
    """A line for each node, the first at the top."""
    is_long, titles = len(nodes) > _MANY, [node.title for node in nodes]
    panel = canvas.single((6.4, 1.1 + len(nodes) * (0.15 if is_long else spacing)))
    places, size = -np.arange(len(nodes), dtype=float), 7 if is_long else 9
    panel.tick_params(labeltop=is_long, left=False)
    panel.tick_params(axis="y", labelsize=size)
    panel.set_yticks(places, titles)
    canvas.fix_margins(panel, 0.2 + widest(titles, size), 0.45)
    panel.grid(axis="x", color="#e8e8e8")
    panel.set_axisbelow(True)
    return panel, places


def _quantiles(nodes: Sequence[Element], levels: Sequence[float]) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.quantile(np.sort([node.values.ravel() for node in nodes]), levels, axis=1))


def areas(canvas: Canvas, nodes: Sequence[Element], prob: float) -> Axes:
    panel, places = _rows(canvas, nodes, 0.36)
    marks = _quantiles(nodes, [0.002, (1 - prob) / 2, 0.5, (1 + prob) / 2, 0.998]).T
    for node, place, (first, low, median, high, last) in zip(nodes, places, marks, strict=True):
        x, height = curve(node.values)
        if not np.isfinite([low, high]).all() or not height.max() > 0:
            continue
        height = 0.85 * height / height.max()
        is_shown = (x >= min(first, x[-1])) & (x <= max(last, x[0]))
        inside = np.linspace(low, high, 100)
        top = place + np.interp(inside, x, height)
        panel.fill_between(inside, place, top, color=SKY, alpha=0.6, linewidth=0, label=f"{prob:.0%} interval")
        panel.plot(x[is_shown], place + height[is_shown], color=BLUE, linewidth=1)
        panel.hlines(place, *(x[is_shown][[0, -1]] if is_shown.any() else (low, high)), color=BLUE, linewidth=0.5)
        panel.vlines(median, place, place + np.interp(median, x, height), color=BLUE, linewidth=1.6, label="median")
    panel.set_ylim(places[-1] - 0.2, 1)
    canvas.legend([panel])
    return panel


def intervals(canvas: Canvas, nodes: Sequence[Element], inner: float, outer: float) -> Axes:
    panel, places = _rows(canvas, nodes, 0.24)
    medians, *ends = _quantiles(nodes, [0.5, (1 - outer) / 2, (1 + outer) / 2, (1 - inner) / 2, (1 + inner) / 2])
    panel.hlines(places, ends[0], ends[1], color=BLUE, linewidth=1, label=f"{outer:.0%} interval")
    panel.hlines(places, ends[2], ends[3], color=BLUE, linewidth=3.2, label=f"{inner:.0%} interval")
    panel.plot(medians, places, "o", color="white", markeredgecolor=BLUE, markersize=5, label="median")
    if panel.get_xlim()[0] < 0 < panel.get_xlim()[1]:
        panel.axvline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=1)
    panel.set_ylim(places[-1] - 0.7, 0.7)
    canvas.legend([panel])
    return panel


def across_groups(canvas: Canvas, nodes: Sequence[Element]) -> tuple[Axes, Floats]:
    """A place along the x axis for each element, with its label if the page has room for them all."""
    width, places = max(6.4, 1 + _ROOM * len(nodes)), np.arange(len(nodes), dtype=float)
    panel, (shared, ticks) = canvas.single((min(width, canvas.page_width), 4.0)), _shared_and_own(nodes)
    panel.set(xlim=(-0.8, len(nodes) - 0.2), ylabel=shared)
    if width > canvas.page_width:
        panel.set(xticks=[], xlabel=f"{len(nodes)} elements")
        return panel, places
    is_crowded, size = sum(len(tick) + 1 for tick in ticks) > 70, 7 if len(nodes) > _MANY else 8
    panel.tick_params(axis="x", labelrotation=90 if is_crowded else 0, labelsize=size)
    panel.set_xticks(places, ticks)
    canvas.fix_margins(panel, 0.8, 0.4 + (widest(ticks, size) if is_crowded else 0.1))
    return panel, places


def _shared_and_own(nodes: Sequence[Element]) -> tuple[str, list[str]]:
    """What the names share, and a short label for each: `B[1,2]` and `B[2,2]` are "1" and "2" of `B[,2]`."""
    stems = {node.name.partition("[")[0] for node in nodes}
    if len(nodes) == 1 or len(stems) > 1 or not all(node.name.endswith("]") for node in nodes):
        return "", [node.title for node in nodes]
    indices = [node.name.partition("[")[2].removesuffix("]").split(",") for node in nodes]
    varies = [len(set(column)) > 1 for column in zip(*indices, strict=False)]
    fixed = ",".join("" if flag else index for index, flag in zip(indices[0], varies, strict=False))
    shared = plain(stems.pop() + (f"[{fixed}]" if fixed.strip(",") else ""))
    if len({node.label for node in nodes} - {""}) == len(nodes):
        return shared, [plain(node.label) for node in nodes]
    return shared, [",".join(compress(own, varies)) for own in indices]


def box(canvas: Canvas, nodes: Sequence[Element]) -> Axes:
    """WinBUGS's box plot: the line in each box is the mean, and the line across is the mean of those."""
    panel, places = across_groups(canvas, nodes)
    low, first, third, high = _quantiles(nodes, [0.025, 0.25, 0.75, 0.975])
    means = np.array([node.values.mean() for node in nodes])
    panel.vlines(places, low, high, color=BLUE, linewidth=1, zorder=1, label="95% interval")
    corners = np.array(
        [(places + side, end) for side, end in ((-0.3, first), (0.3, first), (0.3, third), (-0.3, third))]
    )
    boxes = PolyCollection(list(corners.transpose(2, 0, 1)), facecolor=SKY, edgecolor=BLUE, linewidth=0.8, zorder=2)
    panel.add_collection(boxes).set_label("quartiles")
    panel.hlines(means, places - 0.3, places + 0.3, color=BLACK, linewidth=1.2, zorder=3, label="mean")
    panel.axhline(means.mean(), color=VERMILION, linewidth=1, linestyle="--", zorder=0, label="mean of all")
    canvas.legend([panel])
    return panel


def power_scaled(canvas: Canvas, nodes: Sequence[Element], densities: dict[str, Floats]) -> Panels:
    """The mean and the 95% interval against the power. Powers whose Pareto k is high are left out."""
    weighted = {name: [scaled_weights(logs, alpha) for alpha in _POWERS] for name, logs in densities.items()}

    def draw(panel: Axes, node: Element) -> None:
        order = np.argsort(x := node.values.ravel())
        for (name, found), tint in zip(weighted.items(), (ORANGE, BLUE), strict=True):
            lines = np.array([[w @ x, *np.interp([0.025, 0.975], np.cumsum(w[order]), x[order])] for w, _ in found])
            lines[[k > LARGEST_K for _, k in found]] = np.nan
            panel.plot(_POWERS, lines[:, 0], "o-", color=tint, markersize=3, label=f"{name} scaled")
            panel.plot(_POWERS, lines[:, 1:], "--", color=tint, linewidth=1)
        panel.set_xticks([0.8, 1, 1.25])
        panel.set_ylabel("mean and 95% interval", fontsize=8)

    return canvas.panels(nodes, draw, "power (weaker to stronger)")
