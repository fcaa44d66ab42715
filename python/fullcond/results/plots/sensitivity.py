"""How posterior intervals move as the prior or the likelihood is raised to a power."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fullcond.indexing import Floats
from fullcond.results.comparing.sensitivity import LARGEST_K, scaled_weights
from fullcond.results.plots.canvas import BLUE, ORANGE, Canvas, Element, Panels

_POWERS = 1.25 ** np.linspace(-1, 1, 7)


def power_scaled(canvas: Canvas, nodes: Sequence[Element], densities: dict[str, Floats]) -> Panels:
    """The mean and the 95% interval against the power. Powers whose Pareto k is high are left out."""
    weighted = {name: [scaled_weights(logs, alpha) for alpha in _POWERS] for name, logs in densities.items()}

    def draw(panel: Axes, node: Element) -> None:
        order = np.argsort(x := node.values.ravel())
        for (name, found), colour in zip(weighted.items(), (ORANGE, BLUE), strict=True):
            lines = np.array([[w @ x, *np.interp([0.025, 0.975], np.cumsum(w[order]), x[order])] for w, _ in found])
            lines[[k > LARGEST_K for _, k in found]] = np.nan
            panel.plot(_POWERS, lines[:, 0], "o-", color=colour, markersize=3, label=f"{name} scaled")
            panel.plot(_POWERS, lines[:, 1:], "--", color=colour, linewidth=1)
        panel.set_xticks([0.8, 1, 1.25])
        panel.set_ylabel("mean and 95% interval", fontsize=8)

    return canvas.panels(nodes, draw, "power (weaker to stronger)")
