"""Drawing a laid-out scene with matplotlib."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PatchCollection, PathCollection, PolyCollection
from matplotlib.patches import Circle, FancyBboxPatch, Patch, PathPatch, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from pgm_bayes.plotting import palette, signs
from pgm_bayes.plotting.fonts import text_width
from pgm_bayes.plotting.layout import MARGIN
from pgm_bayes.plotting.scene import (
    AXIS_SIZE,
    CORNER_RADIUS,
    NAME_SIZE,
    PADDING,
    SMALL_SIZE,
    Arc,
    Box,
    KeyEntry,
    Node,
    Scene,
)
from pgm_bayes.runtime.arrays import Array

_TITLE_SIZE = 14.0
_TITLE_ROOM = 26.0
_KEY_ROOM, _KEY_PITCH, _KEY_WIDTH = 22.0, 16.0, 380.0
_SWATCH = 30.0
_BANDS_KEY = ("node", "band", "tier")
_BELL = np.column_stack([np.linspace(0, 1, 25), np.exp(-0.5 * np.linspace(-3, 3, 25) ** 2)])


class _ScaledText(Text):
    """Text sized in the scene's units, so that it fits its node however the axes are resized."""

    scene_size = NAME_SIZE

    def draw(self, renderer: RendererBase) -> None:
        (left, _), (right, _) = self.get_transform().transform([(0, 0), (1, 0)])
        size = self.scene_size * (right - left) * 72 / self.figure.dpi
        self.set_fontsize(max(1.0, size))
        if size >= 1:  # FreeType goes no smaller.
            super().draw(renderer)


def page(scene: Scene) -> Box:
    """The room that a scene takes with its title and key."""
    title_width = text_width(scene.title, scene.families, _TITLE_SIZE) * 1.04
    rows = _key_rows(scene)
    key_width = max((sum(width for _, width in row) for row in rows), default=0)
    width = max(scene.width, title_width + 2 * MARGIN, key_width + 2 * MARGIN)
    below = _KEY_ROOM + _KEY_PITCH * (len(rows) - 1) if rows else 0.0
    above = _TITLE_ROOM if scene.title else 0.0
    return Box((scene.width - width) / 2, -below, width, scene.height + below + above)


def paint(scene: Scene, ax: Axes) -> None:
    """Draw a scene to fill the axes."""
    left, bottom, width, height = page(scene)
    ax.set(xlim=(left, left + width), ylim=(bottom, bottom + height), aspect="equal")
    ax.set_axis_off()
    room = (
        np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) * 72 / ax.figure.dpi
    )
    painter = _Painter(scene, ax, float(min(room / (width, height))))
    arcs = list(scene.arcs)
    for node in scene.nodes.values():
        painter.node(node)
    for at, place in signs.sign_places(scene).items():
        arc = scene.arcs[at]
        if arc.label:
            painter.label(place, arc, palette.SIGNS.get(arc.sign, palette.INK))
        else:
            painter.sign(place, arc.sign)
    if scene.frame:
        outline = FancyBboxPatch(
            scene.frame[:2], *scene.frame[2:], "round,pad=0,rounding_size=8", fc="none"
        )
        outline.set(edgecolor=palette.ARCS["star"].colour, linewidth=painter.scale)
        painter.patches.append(outline)
        hub, end = scene.nodes[scene.hubs[0]], scene.frame.bottom + scene.frame.height
        curve = np.linspace((hub.x, hub.top - hub.height), (hub.x, end), 4)
        arcs.append(Arc(hub.name, None, "star", 2.6, curve=curve))
    for band in scene.bands:
        shape = "round,pad=0,rounding_size=6"
        ax.add_artist(FancyBboxPatch(band[:2], *band[2:], shape, fc=palette.BAND, lw=0, zorder=0))
    if scene.title:
        painter.text(scene.width / 2, scene.height + _TITLE_ROOM / 2 - 4, scene.title, _TITLE_SIZE)
    for (kind, style, meaning), x, y in _key_places(scene):
        if kind == "node":
            painter.box(Box(x + 4, y - 5.5, _SWATCH - 14, 11), palette.NODES[style], 2.5)
        elif kind == "sign":
            painter.sign(np.array([x + _SWATCH - 11, y]), style)
        elif kind == "density":
            painter.curve(_BELL, Box(x, y - 5, _SWATCH - 6, 11), style, palette.BLUE)
        elif kind:
            curve = np.linspace((x, y), (x + _SWATCH - 6, y), 4)
            arcs.append(Arc(None, None, style, 1.6, kind == "arc", curve))
        painter.text(x + _SWATCH if kind else x, y, meaning, SMALL_SIZE, palette.GREY, "left")
    painter.arcs(arcs)
    patches = PatchCollection(painter.patches, match_original=True, zorder=5)
    ax.add_collection(patches, autolim=False)


def _key_rows(scene: Scene) -> list[list[tuple[KeyEntry, float]]]:
    """The key's entries with their widths, in rows that are no wider than the picture needs."""
    rows: list[list[tuple[KeyEntry, float]]] = []
    for entry in [*scene.group_key(), *scene.key, *[_BANDS_KEY] * bool(scene.bands)]:
        width = (
            (_SWATCH if entry[0] else 0)
            + text_width(entry[2], scene.families, SMALL_SIZE) * 1.04
            + 14
        )
        if not rows or sum(own for _, own in rows[-1]) + width > max(scene.width, _KEY_WIDTH):
            rows.append([])
        rows[-1].append((entry, width))
    return rows


def _key_places(scene: Scene) -> Iterator[tuple[KeyEntry, float, float]]:
    for at, row in enumerate(_key_rows(scene)):
        x = (scene.width - sum(width for _, width in row)) / 2 + 6
        for entry, width in row:
            yield entry, x, 3 - _KEY_ROOM / 2 - at * _KEY_PITCH
            x += width


class _Painter:
    def __init__(self, scene: Scene, ax: Axes, scale: float) -> None:
        self.scene = scene
        self.ax = ax
        self.scale = scale
        self.patches: list[Patch] = []

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float,
        colour: str = palette.INK,
        align: Any = "center",
    ) -> None:
        artist = _ScaledText(
            x,
            y - 0.35 * size,
            text,
            color=colour,
            fontfamily=list(self.scene.families),
            fontsize=max(1.0, size * self.scale),
            horizontalalignment=align,
            verticalalignment="baseline",
            parse_math=False,
            usetex=False,
            zorder=6,
            clip_on=False,
        )
        artist.scene_size = size
        self.ax.add_artist(artist)

    def box(self, box: Box, style: palette.NodeStyle, radius: float) -> None:
        shape = f"round,pad=0,rounding_size={radius}"
        patch = FancyBboxPatch((box.left, box.bottom), box.width, box.height, shape)
        patch.set(facecolor=style.fill, edgecolor=style.border)
        patch.set_linewidth(style.border_width * self.scale)
        self.patches.append(patch)

    def node(self, node: Node) -> None:
        style = palette.NODES[node.look]
        left, bottom = node.left, node.top - node.height
        self.box(Box(left, bottom, node.width, node.height), style, CORNER_RADIUS)
        for line, y in zip(node.lines, node.line_heights()):
            self.text(node.x, y, line, NAME_SIZE, style.text)
        if not node.bars:
            return
        body = Box(left + 1.5, bottom + 1.5, node.width - 3, node.height - node.header_height - 1.5)
        self.box(body, style._replace(fill="white", border="none"), 3.5)
        start, length = self.scene.track(node)
        for bar, y in zip(node.bars, node.bar_heights()):
            self.text(start - 5, y, bar.label, SMALL_SIZE, align="right")
            self.text(left + node.width - PADDING, y, bar.text, SMALL_SIZE, align="right")
            if bar.share is not None:
                for share, colour in ((1.0, "#e6eaee"), (bar.share, style.bar)):
                    patch = Rectangle((start, y - 4.5), length * share, 9, fc=colour, linewidth=0)
                    self.patches.append(patch)
            if bar.bounds is not None:
                ends = [start + length * bound for bound in bar.bounds]
                for x in ends:
                    self.line([(x, y - 3), (x, y + 3)], palette.INK, 0.9)
                self.line([(x, y) for x in ends], palette.INK, 0.9)
        if node.density:
            plot = node.plot()
            self.line([plot[:2], (plot.left + plot.width, plot.bottom)], palette.GREY, 0.6)
            for name, points in node.density.curves.items():
                self.curve(points, plot, name, style.bar)
            low, high = node.density.ends
            y = plot.bottom - 0.8 * AXIS_SIZE
            self.text(plot.left, y, low, AXIS_SIZE, palette.GREY, "left")
            self.text(plot.left + plot.width, y, high, AXIS_SIZE, palette.GREY, "right")

    def line(self, points: Any, colour: str, width: float, dashes: Any = "solid") -> None:
        patch = PathPatch(Path(points), fc="none", ec=colour, lw=width * self.scale, ls=dashes)
        self.patches.append(patch)

    def curve(self, points: Array, plot: Box, style: str, colour: str) -> None:
        """Only an exact density is filled."""
        points = points * plot[2:] + plot[:2]
        if style == "exact":
            corners = [(plot.left + plot.width, plot.bottom), plot[:2]]
            self.patches.append(Polygon(np.vstack([points, corners]), fc=(colour, 0.3), lw=0))
        if style == "prior":
            self.line(points, palette.GREY, 0.7)
        else:
            dashes = (0, (2.5, 1.5)) if style == "normal" else "solid"
            self.line(points, colour, 2.0 if style == "value" else 1.2, dashes)

    def label(self, place: Array, arc: Arc, colour: str) -> None:
        width, height = signs.mark_size(arc)
        box = Box(place[0] - width / 2, place[1] - height / 2, width, height)
        self.box(box, palette.NodeStyle("white", "none", colour), 3)
        self.text(place[0], place[1], arc.label, AXIS_SIZE, colour)

    def sign(self, place: Array, sign: str) -> None:
        colour = palette.SIGNS[sign]
        centre = place[0], place[1]
        self.patches.append(
            Circle(centre, signs.RADIUS, fc="white", ec=colour, lw=0.8 * self.scale)
        )
        for stroke in signs.STROKES[sign]:
            self.line(place + stroke, colour, 1.2)

    def arcs(self, arcs: list[Arc]) -> None:
        for name in dict.fromkeys(arc.style for arc in arcs):
            style = palette.ARCS[name]
            group = [arc for arc in arcs if arc.style == name]
            lines = PathCollection(
                [
                    Path(a.points, [Path.MOVETO, *[Path.CURVE4] * (len(a.points) - 1)])
                    for a in group
                ],
                facecolors="none",
                edgecolors=style.colour,
                linestyles=[style.dashes],
                linewidths=[arc.width * self.scale for arc in group],
            )
            corners = [arc.head() for arc in group if arc.directed]
            heads = PolyCollection(corners, facecolors=style.colour, linewidths=0)
            for collection in (lines, heads):
                collection.set_zorder(1 + style.layer)
                self.ax.add_collection(collection, autolim=False)
