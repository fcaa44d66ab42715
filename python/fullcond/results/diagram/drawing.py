"""A diagram drawn with matplotlib. All lengths are in points, and y runs down the page."""

from __future__ import annotations

import io
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Ellipse, FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from fullcond.indexing import Floats
from fullcond.results.diagram.content import FAINT, INK, Content, Plates, Shape
from fullcond.results.diagram.layout import GAP, PADDING, placed

_FONT_SIZE, _SMALL_SIZE, _LEADING = 11, 9, 1.3
_ROW_GAP, _CAPTION, _MARGIN = 26, 13, 8
_DASHES = (0, (4, 2.5))
_TEXT: dict[str, Any] = {"family": "DejaVu Sans", "parse_math": False, "usetex": False}  # names are never markup
_MOST_PIXELS = 10_000  # along one side


def rendered(content: Content, form: str) -> bytes:
    """The bytes of an "svg", "png" or "pdf" file."""
    figure, stream = _figure(content), io.BytesIO()
    dpi = min(144, _MOST_PIXELS / figure.get_size_inches().max())
    metadata = {"Date": None} if form == "svg" else {}
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fullcond"}):  # text stays text
        figure.savefig(stream, format=form, dpi=dpi, facecolor="white", metadata=metadata)
    return stream.getvalue()


@dataclass(frozen=True)
class Heights:
    """The top and the bottom of each row and of each plate."""

    rows: Floats
    plates: dict[Plates, tuple[float, float]]

    @staticmethod
    def of(content: Content, rows: list[int], sizes: Floats) -> Heights:
        spans = {}
        for plate in content.plates:
            inside = [rows[k] for k, shape in enumerate(content.shapes) if shape.plates[: len(plate)] == plate]
            spans[plate] = min(inside), max(inside)

        def nesting(plate: Plates, end: int) -> int:
            """How many plates, from this one inwards, start (0) or end (1) in the same row."""
            inner = (other for other in spans if other[:-1] == plate and spans[other][end] == spans[plate][end])
            return 1 + max((nesting(other, end) for other in inner), default=0)

        above = {plate: nesting(plate, 0) * PADDING for plate in spans}
        below = {plate: nesting(plate, 1) * (PADDING + _CAPTION) for plate in spans}
        bands, y = [], 0.0
        for row in range(max(rows) + 1):
            y += max((above[plate] for plate in spans if spans[plate][0] == row), default=0)
            height = max((size[1] for size, own in zip(sizes, rows, strict=False) if own == row), default=0)
            bands.append((y, y + height))
            y += height + max((below[plate] for plate in spans if spans[plate][1] == row), default=0) + _ROW_GAP
        plates = {p: (bands[first][0] - above[p], bands[last][1] + below[p]) for p, (first, last) in spans.items()}
        return Heights(np.array(bands), plates)


def _figure(content: Content) -> Figure:
    """Lay the diagram out, and draw its plates, its shapes and its arrows."""
    if not content.shapes:
        return Figure((0.5, 0.5))
    sizes = np.array([_size(shape) for shape in content.shapes])
    captions = {plate: _text_size(caption, _SMALL_SIZE)[0] for plate, caption in content.plates.items()}
    placing = placed(content, sizes[:, 0].tolist(), captions)
    heights = Heights.of(content, placing.rows, sizes)
    bands = heights.rows[placing.rows]
    centres = np.column_stack([placing.x, bands.mean(axis=1)])

    corners = [centres, centres[: len(sizes)] - sizes / 2, centres[: len(sizes)] + sizes / 2 + [GAP, 0]]
    corners += [np.column_stack([placing.sides[plate], heights.plates[plate]]) for plate in content.plates]
    (left, top), (right, bottom) = np.vstack(corners).min(axis=0) - _MARGIN, np.vstack(corners).max(axis=0) + _MARGIN
    figure = Figure(((right - left) / 72, (bottom - top) / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()

    for plate, caption in content.plates.items():
        _draw_plate(axes, caption, placing.sides[plate], heights.plates[plate])
    patches = [_draw_shape(axes, shape, centres[k], sizes[k], k) for k, shape in enumerate(content.shapes)]
    for k, (arrow, route) in enumerate(zip(content.arrows, placing.routes, strict=True)):
        if arrow.parent == arrow.child:
            line = _loop(centres[arrow.parent], sizes[arrow.parent])
        else:
            line = _rounded(_corners(centres[route], bands[route], sizes[[arrow.parent, arrow.child], 0]))
        path = _between(line, patches[arrow.parent], patches[arrow.child], axes)
        colour = FAINT if arrow.is_faint else INK
        style = _DASHES if arrow.is_dashed else "solid"
        drawn = FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=10, color=colour, ls=style, lw=0.9)
        axes.add_patch(drawn).set_gid(f"arrow-{k}")
    return figure


def _draw_plate(axes: Axes, caption: str, sides: tuple[float, float], ends: tuple[float, float]) -> None:
    (left, right), (top, bottom) = sides, ends
    style = "round,pad=0,rounding_size=6"
    axes.add_patch(FancyBboxPatch((left, top), right - left, bottom - top, style, fill=False, edgecolor="#808080"))
    words = axes.text(right - 5, bottom - 4, caption, size=_SMALL_SIZE, color=INK, ha="right", va="bottom", **_TEXT)
    words.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8})  # arrows pass behind it


def _corners(centres: Floats, bands: Floats, widths: Floats) -> list[Floats]:
    """The corners of an arrow. It leans only between the rows, so that it passes behind no other shape."""
    entries, exits = bands.T if centres[0, 1] < centres[-1, 1] else bands.T[::-1]

    def towards(end: int, neighbour: int, y: float) -> Floats:
        slope = (centres[neighbour, 0] - centres[end, 0]) / max(abs(centres[neighbour, 1] - centres[end, 1]), 1)
        shift = np.clip(slope * abs(y - centres[end, 1]), -widths[end] / 2, widths[end] / 2)
        return np.array([centres[end, 0] + shift, y])

    clear = 4 * np.sign(centres[-1, 1] - centres[0, 1])
    bends = [np.array([centres[k, 0], y]) for k in range(1, len(centres) - 1) for y in (entries[k], exits[k])]
    return [centres[0], towards(0, 1, exits[0] + clear), *bends, towards(-1, -2, entries[-1] - 2 * clear), centres[-1]]


def _text_size(label: str, size: float) -> tuple[float, float]:
    font, lines = FontProperties(family="DejaVu Sans", size=size), label.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    return width, _LEADING * size * len(lines)


def _size(shape: Shape) -> tuple[float, float]:
    width, height = _text_size(shape.label, _SMALL_SIZE if shape.outline == "none" else _FONT_SIZE)
    return (max(1.2 * width + 18, 44), height + 17) if shape.outline == "ellipse" else (width + 14, height + 9)


def _draw_shape(axes: Axes, shape: Shape, centre: Floats, size: Floats, number: int) -> Patch:
    if shape.outline == "ellipse":
        patch: Patch = Ellipse((centre[0], centre[1]), *size)
    else:
        style = "round,pad=0,rounding_size=8" if shape.outline == "rounded" else "square,pad=0"
        patch = FancyBboxPatch(tuple(centre - size / 2), size[0], size[1], style)
    patch.set(
        facecolor=shape.fill,
        edgecolor="none" if shape.outline == "none" else FAINT if shape.is_faint else INK,
        linestyle=_DASHES if shape.outline == "dashed" else "solid",
        linewidth=2 if shape.is_bold else 1,
        zorder=2,
        gid=f"shape-{number}",  # by which a page can light it
    )
    font_size = _SMALL_SIZE if shape.outline == "none" else _FONT_SIZE
    colour = "#808080" if shape.is_faint else INK
    label = axes.text(centre[0], centre[1], shape.label, size=font_size, ha="center", va="center", **_TEXT)
    label.set(color=colour, gid=f"label-{number}")
    return axes.add_patch(patch)


def _rounded(corners: list[Floats]) -> Floats:
    """Many points along a line through these corners, with the corners cut off again and again."""
    points = np.array(corners)
    for _ in range(3):
        cut = [point for a, b in pairwise(points) for point in (0.8 * a + 0.2 * b, 0.2 * a + 0.8 * b)]
        points = np.array([points[0], *cut, points[-1]])
    return np.vstack([np.linspace(a, b, 2 + int(np.hypot(*(b - a)))) for a, b in pairwise(points)])


def _loop(centre: Floats, size: Floats) -> Floats:
    """Points round a small circle on a shape's right side, for a node that depends on its own earlier elements."""
    angles = np.linspace(-np.pi, np.pi, 80)
    return np.asarray(centre + [size[0] / 2, 0] + 9 * np.column_stack([np.cos(angles), np.sin(angles)]))


def _between(points: Floats, parent: Patch, child: Patch, axes: Axes) -> Path:
    """The part of a line that is outside the two shapes, as few points as show it."""
    on_page = axes.transData.transform(points)
    outside = points[~parent.contains_points(on_page, 0) & ~child.contains_points(on_page, 0)]
    return Path(np.vstack([outside[:-8:6], outside[-8:-7], outside[-1:]]))
