"""What the plots share: colours, and figures with their panels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

from fullcond.errors import FullcondError
from fullcond.indexing import Floats
from fullcond.results.parts import Part

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
BLUE, ORANGE, GREEN, _, SKY, VERMILION, BLACK = COLOURS
GREY = "#767676"
Panels: TypeAlias = NDArray[np.object_]  # an array of axes
GivenAxes: TypeAlias = Axes | Sequence[Axes] | Panels | None
_LONGEST_TITLE, LONGEST_ENTRY = 36, 72  # in characters; an entry of a legend may have a line to itself


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def chain_label(chain: int) -> str | None:
    """A chain's entry in a legend, as long as it has a colour of its own."""
    return f"chain {chain + 1}" if chain < len(COLOURS) else None


def plain(words: str, longest: int = _LONGEST_TITLE) -> str:
    """A title with no dollar sign for matplotlib to take as mathematics.

    A long one loses its middle, since labels often differ only at the end.
    """
    words, end = " ".join(words.split()), longest // 4
    return (words if len(words) <= longest else f"{words[: longest - end - 3]}...{words[-end:]}").replace("$", r"\$")


def widest(labels: Sequence[str], size: float) -> float:
    """The width of the widest label, in inches, at this size in points. On a screen, text comes out a little wider."""
    font = FontProperties(size=size)
    points = max(text_to_path.get_text_width_height_descent(label, font, ismath=False)[0] for label in labels)
    return 1.05 * points / 72


@dataclass(frozen=True)
class Element:
    """One scalar node or element of an array, with its draws."""

    name: str
    label: str
    values: Floats  # (chain, draw)
    part: Part

    @property
    def title(self) -> str:
        room = max(_LONGEST_TITLE - len(self.name) - 1, 24)
        return f"{plain(self.name)} {plain(self.label, room)}".rstrip()


@dataclass(frozen=True)
class Canvas:
    """Where a plot goes: on the user's axes if they are `given`, and otherwise on a new figure."""

    new_figure: Callable[..., Any]
    given: GivenAxes = None
    note: str = ""  # on what is left out
    page_width: float = math.inf  # in inches

    def grid(self, count: int, columns: int | None = None, size: tuple[float, float] = (3.3, 2.2)) -> list[Axes]:
        """A grid of `count` panels, each of this size in inches."""
        if self.given is not None:
            panels = list(np.ravel(np.array(self.given, object)))
            if len(panels) < count or not all(isinstance(panel, Axes) for panel in panels):
                raise FullcondError(
                    f"This plot has {count} panel{'s' if count > 1 else ''}, so `ax` needs as many axes."
                )
            return [_styled(panel) for panel in panels[:count]]
        columns = columns or (count if count <= 3 else 2 if count == 4 else max(3, math.ceil(math.sqrt(count * 0.7))))
        rows = math.ceil(count / columns)
        width, height = max(size[0] * columns, 5.5), max(size[1] * rows + 0.4, 3)
        figure = self.new_figure(figsize=(width, height), layout="constrained")
        figure.get_layout_engine().set(hspace=0.08, wspace=0.04)
        if self.note:
            figure.supxlabel(self.note, fontsize=8, color=GREY, x=0.99, ha="right")
        return [_styled(figure.add_subplot(rows, columns, k + 1)) for k in range(count)]

    def single(self, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
        return self.grid(1, size=size)[0]

    def fix_margins(self, panel: Axes, left: float, bottom: float, top: float = 0.55) -> None:
        """Give the panels of our own figure these margins, in inches.

        Matplotlib's own layout measures every label several times, which with many labels is most of a plot's time.
        """
        if self.given is not None:
            return
        figure: Any = panel.figure
        (width, height), (rows, columns) = figure.get_size_inches(), figure.axes[0].get_gridspec().get_geometry()
        right, between_rows, below = 0.25, 0.55, bottom + (0.2 if self.note else 0)
        panel_width = (width - right) / columns - left
        panel_height = (height - top - below + between_rows) / rows - between_rows
        edges = left / width, below / height, 1 - right / width, 1 - top / height
        figure.set_layout_engine(None)
        figure.subplots_adjust(*edges, wspace=left / panel_width, hspace=between_rows / panel_height)
        for each in figure.axes:
            each.xaxis.set_label_coords(0.5, (0.2 - bottom) / panel_height)
            each.yaxis.set_label_coords((0.2 - left) / panel_width, 0.5)

    def legend(self, panels: Sequence[Axes]) -> int:
        """Add a legend above the panels; or, if the figure is the user's, inside the first, and only once.

        Returns the number of rows that it takes above the panels.
        """
        entries = {
            label: handle for panel in panels for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        if len(entries) < 2:
            return 0
        figure: Any = panels[0].figure
        handles, labels = list(entries.values()), list(entries)
        if self.given is not None:
            if not any(_legend_labels(other) == labels for other in figure.axes):
                panels[0].legend(handles, labels, frameon=False, fontsize=8)
            return 0
        most_columns = max(int(figure.get_figwidth() / (widest(labels, 9) + 0.45)), 1)  # with a handle and a gap
        rows = math.ceil(len(labels) / most_columns)
        style = {"frameon": False, "fontsize": 9, "columnspacing": 1, "handlelength": 1.5}
        figure.legend(handles, labels, loc="outside upper center", ncols=math.ceil(len(labels) / rows), **style)
        return rows

    def panels(self, nodes: Sequence[Element], draw: Callable[[Axes, Element], None], x_label: str = "") -> Panels:
        """A titled panel for each node."""
        panels = self.grid(len(nodes))
        for panel, node in zip(panels, nodes, strict=True):
            size = min(10, 270 / len(node.title))  # so that a long title fits
            panel.set_title(node.title, fontsize=size, fontweight="bold", loc="left", pad=3, y=1)
            panel.yaxis.set_offset_position("right")  # clear of the title
            panel.locator_params(nbins=4, min_n_ticks=3)
            draw(panel, node)
        spec = panels[-1].get_subplotspec()
        for panel in panels[-(spec.get_geometry()[1] if spec else 1) :]:
            panel.set_xlabel(x_label)
        legend_rows, has_y_axis = self.legend(panels), panels[0].spines["left"].get_visible()
        self.fix_margins(panels[0], 0.75 if has_y_axis else 0.3, 0.45, top=0.35 + 0.2 * legend_rows)
        return np.array(panels, object)


def _legend_labels(panel: Axes) -> list[str]:
    legend = panel.get_legend()
    return [entry.get_text() for entry in legend.get_texts()] if legend else []


def _styled(panel: Axes) -> Axes:
    panel.spines[["top", "right"]].set_visible(False)
    panel.tick_params(labelsize=8)
    for axis in (panel.xaxis, panel.yaxis):
        axis.label.set_fontsize(9)
    return panel


def without_y_axis(panel: Axes) -> None:
    panel.set_yticks([])
    panel.spines["left"].set_visible(False)
    panel.set_ylim(bottom=0)
