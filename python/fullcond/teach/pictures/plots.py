"""Pictures of a conditional, of a sampler's path, of a trajectory and of a calibration."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fullcond.graph.state import Layout
from fullcond.indexing import Floats, Integers
from fullcond.results.plots.canvas import BLACK, BLUE, GREEN, GREY, SKY, VERMILION, Canvas, plain
from fullcond.teach.at_state import AtState, statement
from fullcond.teach.pictures.curves import CONTOURS, coordinates, density_curve, joint_density

_MOST_PANELS = 12


def _panels(ax: Any, count: int = 1, size: tuple[float, float] = (5.5, 3.6)) -> list[Axes]:
    return Canvas(pyplot.figure, ax).grid(count, size=size)


def plot_conditional(part: AtState, ax: Any) -> Axes:
    """Plot the density of one scalar node."""
    name, whole = part.conditional.target.node_name(part.members[0]), part.conditional.target.distribution.support.whole
    x, density = density_curve(part, 200)
    (panel,) = _panels(ax)
    if whole:
        panel.bar(x[density > 0], density[density > 0], color=SKY, width=0.6)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        panel.fill_between(x, density, color=SKY, alpha=0.4, linewidth=0)
        panel.plot(x, density, color=BLUE)
    title = f"{name} | rest" + (f" {statement(part, 0)}" if part.distribution else "")
    panel.set(xlabel=plain(name), ylabel="probability" if whole else "density", ylim=(0, None))
    panel.set_title(title, fontsize="medium", wrap=True)
    return panel


def mark_update(panel: Axes, before: float, tried: float, accepted: bool | None, ratio: float | None) -> Axes:
    """Mark a node's old value, and its draw or its proposal. `accepted` and `ratio` are None for a draw."""
    panel.axvline(before, color=GREY, linestyle=":", label="before")
    if accepted is False:
        panel.axvline(tried, color=VERMILION, linestyle="--", label=f"rejected (ratio {ratio:.2g})")
    else:
        panel.axvline(tried, color=GREEN, label=f"accepted (ratio {ratio:.2g})" if accepted else "draw")
    panel.legend(framealpha=1, edgecolor="white")
    return panel


def _plane(panel: Axes, layout: Layout, states: Floats, names: Sequence[str], reference: Floats) -> Floats:
    """Label the axes and draw the contours of the joint density. Return the states' two coordinates."""
    points = coordinates(layout.graph, names)(states)
    panel.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    if joint := joint_density(layout, states[np.isfinite(points).all(axis=1)], names, reference):
        panel.contourf(*joint, CONTOURS, cmap="Blues", alpha=0.45)
    return points


def plot_walk(
    layout: Layout, states: Floats, rejected: dict[int, Floats], ends: list[int], names: tuple[str, str], ax: Any
) -> Axes:
    """A path through `states`, with the proposals `rejected` at some of them and the `ends` of the sweeps marked."""
    (panel,) = _panels(ax, size=(5.5, 4.4))
    points = _plane(panel, layout, np.array([*states, *rejected.values()]), names, states[-1])
    path, refused = points[: len(states)], points[len(states) :]
    origins = path[list(rejected)]
    panel.plot(*path.T, color=BLACK, linewidth=0.8)
    panel.plot(*path[ends].T, "o", color=BLUE, markersize=4, label="after a sweep")
    panel.plot(*path[0], "s", color=GREEN, label="start")
    if len(refused := refused[(refused != origins).any(axis=1)]):
        panel.plot(*refused.T, "x", color=VERMILION, markersize=5, label="rejected")
    panel.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return panel


def plot_trajectory(
    layout: Layout, states: Floats, errors: Floats, is_divergent: bool, names: tuple[str, str], ax: Any
) -> list[Axes]:
    """A trajectory through `states`, beside its error in energy at each."""
    plane, energy = panels = _panels(ax, 2, (4.4, 3.6))
    path = _plane(plane, layout, states[:-1] if is_divergent and len(states) > 1 else states, names, states[0])
    plane.plot(*path.T, "o-", color=BLACK, linewidth=0.8, markersize=3)
    plane.plot(*path[0], "s", color=GREEN, label="start")
    marker, colour, label = ("X", VERMILION, "last step before it diverges") if is_divergent else ("o", BLUE, "end")
    plane.plot(*path[-1], marker, color=colour, markersize=8, label=label)
    plane.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    errors = np.clip(np.nan_to_num(errors, nan=1e6), -1e6, 1e6)
    energy.axhline(0, color=GREY, linewidth=0.8)
    energy.plot(errors, "o-", color=colour, markersize=3)
    scale = "symlog" if np.abs(errors).max() > 10 else "linear"
    energy.set(xlabel="leapfrog step", ylabel="energy error", yscale=scale)
    energy.xaxis.set_major_locator(MaxNLocator(integer=True))
    return panels


def plot_calibration(all_ranks: dict[str, Integers], faults: Collection[str], draws: int, ax: Any) -> list[Axes]:
    """Plot each element's ranks, faulty ones first. A calibrated bar lies in the band 99 times in 100."""
    from scipy.stats import binom

    names = sorted(all_ranks, key=lambda name: name not in faults)[:_MOST_PANELS]
    panels, bins = _panels(ax, len(names), (3.0, 2.1)), 10
    for panel, name in zip(panels, names, strict=True):
        ranks = all_ranks[name]
        low, high = (float(binom.ppf(share, len(ranks), 1 / bins)) for share in (0.005, 0.995))
        panel.axhspan(low, high, color=GREY, alpha=0.2, linewidth=0)
        colour = VERMILION if name in faults else BLUE
        panel.hist(ranks, np.linspace(-0.5, draws + 0.5, bins + 1).tolist(), color=colour, alpha=0.8, rwidth=0.92)
        panel.set(title=plain(name), xlabel="rank of the true value")
    return panels
