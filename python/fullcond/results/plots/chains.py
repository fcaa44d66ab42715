"""Plots that show how the chains behaved."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fullcond.indexing import Flags
from fullcond.results.plots.canvas import (
    BLUE,
    GREEN,
    GREY,
    VERMILION,
    Canvas,
    Element,
    Panels,
    chain_label,
    colour,
    without_y_axis,
)
from fullcond.results.plots.densities import finite, window

_MOST_POINTS = 2000  # of a line or a cloud; more would add only ink
_RANK_BINS = 20


def trace(panel: Axes, node: Element, divergent: Flags) -> None:
    """Each chain's draws in order, with a tick along the bottom at each divergence."""
    length = node.values.shape[1]
    shown = np.arange(0, length, math.ceil(length / _MOST_POINTS))
    for chain, values in enumerate(node.values):
        panel.plot(shown + 1, values[shown], color=colour(chain), linewidth=0.6, alpha=0.8, label=chain_label(chain))
    if len(where := np.flatnonzero(divergent.any(axis=0))):
        heights = np.full(len(where), 0.02)  # as a share of the panel's
        panel.plot(where + 1, heights, "|", color=VERMILION, transform=panel.get_xaxis_transform(), label="divergence")
    panel.margins(x=0)


def rank(panel: Axes, node: Element) -> None:
    """A histogram of each chain's ranks. Ties are broken at random, so a discrete node that mixes looks flat too."""
    chains, length = node.values.shape
    order = np.lexsort((np.random.default_rng(0).random(node.values.size), node.values.ravel()))
    shares = np.argsort(order).reshape(chains, length) / node.values.size
    bins = min(_RANK_BINS, length)
    edges = np.linspace(0, node.values.size, bins + 1)
    heights = np.array([np.histogram(own, bins, (0, 1))[0] for own in shares]) * bins / length
    scale = 0.9 / max(heights.max(), 1.5)
    for chain, own in enumerate(heights):
        base = chains - chain
        panel.stairs(base + own * scale, edges, baseline=base, fill=True, color=colour(chain), alpha=0.8)
        panel.axhline(base + scale, color="black", linewidth=0.6, linestyle="--")
    panel.set_yticks(chains - np.arange(chains) + 0.4, [f"chain {chain + 1}" for chain in range(chains)])
    panel.margins(x=0)


def autocorrelation(panel: Axes, node: Element, lags: int) -> None:
    lags = min(lags, node.values.shape[1] - 1)
    for chain, values in enumerate(node.values):
        with np.errstate(all="ignore"):
            centred = values - values.mean()
            products = np.array([centred[lag:] @ centred[: len(centred) - lag] for lag in range(lags + 1)])
            panel.plot(products / products[0], color=colour(chain), linewidth=1, label=chain_label(chain))
    panel.axhline(0, color=GREY, linewidth=0.6)
    panel.set_ylim(min(panel.get_ylim()[0], -0.2), 1.02)
    panel.margins(x=0)


def gelman_rubin(panel: Axes, node: Element) -> None:
    """Brooks and Gelman's (1998) ratio of interval widths, from the later half of the draws so far, as in WinBUGS."""
    ends = np.unique(np.linspace(0, node.values.shape[1], 41)[1:].astype(int).clip(4))
    pooled, within = np.empty((2, len(ends)))
    with np.errstate(all="ignore"):
        for k, end in enumerate(ends):
            recent = node.values[:, end // 2 : end]
            pooled[k] = np.diff(np.quantile(recent, [0.1, 0.9]))[0]
            within[k] = np.diff(np.quantile(recent, [0.1, 0.9], axis=1), axis=0).mean()
        widest = max(pooled.max(), within.max())
        panel.plot(ends, pooled / widest, color=GREEN, linewidth=1, label="80% width, pooled")
        panel.plot(ends, within / widest, color=BLUE, linewidth=1, linestyle="--", label="within chains")
        panel.plot(ends, pooled / within, color=VERMILION, linewidth=1.5, label="ratio")
    panel.axhline(1, color=GREY, linewidth=0.6, linestyle=":")
    panel.set_ylim(0, min(max(panel.get_ylim()[1], 1.5), 10))


def pairs(canvas: Canvas, nodes: Sequence[Element], divergent: Flags) -> Panels:
    """A scatter plot for each two nodes, with histograms on the diagonal."""
    size, total = len(nodes), nodes[0].values.size
    inches = (1.7, 1.6) if size > 2 else (2.8, 2.6)
    panels = np.array(canvas.grid(size * size, size, inches), object).reshape(size, size)
    shown = np.arange(0, total, math.ceil(total / _MOST_POINTS))
    marked = np.flatnonzero(divergent)[:_MOST_POINTS]
    for (row, column), panel in np.ndenumerate(panels):
        x, y = nodes[column].values.ravel(), nodes[row].values.ravel()
        if column > row:
            panel.set_axis_off()
            continue
        if column == row:
            panel.hist(finite(x), np.linspace(*window(x), 31), color=BLUE, alpha=0.7, histtype="stepfilled")
            without_y_axis(panel)
        else:
            panel.plot(x[shown], y[shown], ".", color=BLUE, alpha=0.25, markersize=3, markeredgewidth=0, label="draw")
            if len(marked):
                panel.plot(x[marked], y[marked], "x", color=VERMILION, markersize=4, label="divergence")
            panel.set_ylim(window(y))
            panel.set_ylabel("" if column else nodes[row].title)
            panel.tick_params(labelleft=column == 0)
        panel.set_xlim(window(x))
        panel.locator_params(axis="x", nbins=3)
        panel.set_xlabel(nodes[column].title if row == size - 1 else "")
        panel.tick_params(labelbottom=row == size - 1)
    canvas.legend(list(panels.flat))
    return panels
