"""From each group's own estimate to its posterior mean, which the population pulls inwards."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fullcond.dataflow.tables import Floats
from fullcond.results.plots.canvas import BLACK, BLUE, GREY, ORANGE, SKY, Canvas, Node, plain
from fullcond.results.plots.marginals import across_groups

_LEVELS = (0.1, 0.3, 0.5, 0.8, 0.99)  # of the population, inside each ellipse


def in_one_dimension(
    canvas: Canvas, nodes: Sequence[Node], unpooled: Floats, population: Floats, classical: Floats
) -> Axes:
    order = np.argsort(unpooled)
    nodes, unpooled = [nodes[k] for k in order], unpooled[order]
    panel, places = across_groups(canvas, nodes)
    pooled = np.array([node.values.mean() for node in nodes])
    low, high = np.quantile(population, [0.1, 0.9])
    panel.axhspan(low, high, color=SKY, alpha=0.15, linewidth=0, label="80% of the population")
    panel.axhline(population.mean(), color=GREY, linewidth=1, linestyle="--", label="its mean")
    panel.set_xlabel("group, in order of its unpooled estimate")
    panel.vlines(places, unpooled, pooled, color=GREY, linewidth=0.8)
    _ends(panel, (places, unpooled), (places, pooled))
    if len(classical):
        _classical(panel, places, classical[0, order])
    canvas.legend([panel])
    return panel


def in_two_dimensions(
    canvas: Canvas, titles: Sequence[str], pooled: Floats, unpooled: Floats, population: Floats, classical: Floats
) -> Axes:
    """Arrays are (dimension, group). The ellipses are those of a normal with the population's mean and covariance."""
    panel, angles = canvas.single((6.0, 5.0)), np.linspace(0, 2 * np.pi, 200)
    variances, directions = np.linalg.eigh(np.cov(population))
    circle = directions * np.sqrt(variances.clip(0)) @ np.array([np.cos(angles), np.sin(angles)])
    for level in _LEVELS:
        x, y = population.mean(axis=1)[:, None] + np.sqrt(-2 * np.log(1 - level)) * circle
        panel.fill(x, y, facecolor=SKY, edgecolor=BLUE, alpha=0.12, linewidth=1, label="population, 10% to 99%")
    panel.plot([unpooled[0], pooled[0]], [unpooled[1], pooled[1]], color=GREY, linewidth=0.6, alpha=0.8)
    _ends(panel, unpooled, pooled)
    if len(classical):
        _classical(panel, *classical)
    panel.set(xlabel=plain(titles[0]), ylabel=plain(titles[1]))
    canvas.legend([panel])
    return panel


def _classical(panel: Axes, x: Floats, y: Floats) -> None:
    panel.plot(x, y, "x", color=BLACK, markersize=4, label="classical")


def _ends(panel: Axes, unpooled: Sequence[Floats] | Floats, pooled: Sequence[Floats] | Floats) -> None:
    size = 5 if len(pooled[0]) <= 40 else 4
    panel.plot(
        unpooled[0],
        unpooled[1],
        "o",
        color="white",
        markeredgecolor=ORANGE,
        markeredgewidth=1.3,
        markersize=size,
        label="unpooled",
    )
    panel.plot(pooled[0], pooled[1], "o", color=BLUE, markersize=size, label="posterior mean")
    if lacking := int(np.isnan([unpooled[0], unpooled[1]]).any(axis=0).sum()):
        text = f"{lacking} of {len(pooled[0])} groups have too little data for an unpooled estimate"
        panel.set_title(text, fontsize=8, color=GREY, loc="right")
