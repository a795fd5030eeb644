"""Drawing a laid-out scene with matplotlib."""

from typing import Any

import numpy as np
from matplotlib.collections import PatchCollection, PathCollection, PolyCollection
from matplotlib.patches import FancyBboxPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from pgm_bayes.plotting import palette
from pgm_bayes.plotting.fonts import text_width
from pgm_bayes.plotting.layout import MARGIN
from pgm_bayes.plotting.scene import (
    NAME_SIZE,
    PADDING,
    SMALL_SIZE,
    Arc,
    Node,
    Scene,
)

_TITLE_SIZE, _TITLE_ROOM, _KEY_ROOM, _SWATCH = 14.0, 26.0, 22.0, 30.0


class _ScaledText(Text):
    """Text sized in the scene's units, so that it fits its node however the axes are resized."""

    scene_size = NAME_SIZE

    def draw(self, renderer: Any) -> None:
        (left, _), (right, _) = self.get_transform().transform([(0, 0), (1, 0)])
        self.set_fontsize(max(1.0, self.scene_size * (right - left) * 72 / self.figure.dpi))
        if (
            self.scene_size * (right - left) * 72 / self.figure.dpi >= 1
        ):  # FreeType goes no smaller.
            super().draw(renderer)


def page(scene: Scene) -> tuple[float, float, float, float]:
    """The left, bottom, width and height of a scene with its title and key."""
    title_width = text_width(scene.title, scene.families, _TITLE_SIZE) * 1.04
    width = max(scene.width, title_width + 2 * MARGIN, sum(_key_widths(scene)) + 2 * MARGIN)
    below, above = _KEY_ROOM * bool(scene.key), _TITLE_ROOM * bool(scene.title)
    return (scene.width - width) / 2, -below, width, scene.height + below + above


def paint(scene: Scene, ax: Any) -> None:
    """Draw a scene to fill the axes."""
    left, bottom, width, height = page(scene)
    ax.set(xlim=(left, left + width), ylim=(bottom, bottom + height), aspect="equal")
    ax.set_axis_off()
    room = ax.get_position(original=True).size * ax.figure.bbox.size * 72 / ax.figure.dpi
    pen = _Pen(scene, ax, float(min(room / (width, height))))
    arcs = list(scene.arcs)
    for node in scene.nodes.values():
        pen.node(node)
    if scene.title:
        pen.text(scene.width / 2, scene.height + _TITLE_ROOM / 2 - 4, scene.title, _TITLE_SIZE)
    x, y = (scene.width - sum(_key_widths(scene))) / 2 + 6, 3 - _KEY_ROOM / 2
    for (kind, style, meaning), room in zip(scene.key, _key_widths(scene)):
        if kind == "node":
            pen.box(x + 4, y - 5.5, _SWATCH - 14, 11, palette.NODES[style], 2.5)
        elif kind:
            sample = Arc(None, None, style, 1.6, kind == "arc", tip=np.array([x + _SWATCH - 6, y]))
            end = sample.tip[0] - sample.head_length * sample.directed
            sample.points = np.column_stack([np.linspace(x, end, 4), np.full(4, y)])
            arcs.append(sample)
        pen.text(x + _SWATCH * bool(kind), y, meaning, SMALL_SIZE, palette.GREY, "left")
        x += room
    pen.arcs(arcs)
    ax.add_collection(PatchCollection(pen.patches, match_original=True, zorder=5), autolim=False)


def _key_widths(scene: Scene) -> list[float]:
    return [
        _SWATCH * bool(kind) + text_width(meaning, scene.families, SMALL_SIZE) * 1.04 + 14
        for kind, _, meaning in scene.key
    ]


class _Pen:
    def __init__(self, scene: Scene, ax: Any, scale: float) -> None:
        self.scene, self.ax, self.scale = scene, ax, scale
        self.patches: list[Any] = []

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

    def box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        style: palette.NodeStyle,
        radius: float = 5.0,
    ) -> None:
        self.patches.append(
            FancyBboxPatch(
                (x, y),
                width,
                height,
                f"round,pad=0,rounding_size={radius}",
                facecolor=style.fill,
                edgecolor=style.border,
                linewidth=style.border_width * self.scale,
            )
        )

    def node(self, node: Node) -> None:
        style = palette.NODES[node.style]
        left, top = node.x - node.width / 2, node.y + node.height / 2
        self.box(left, top - node.height, node.width, node.height, style)
        for line, y in zip(node.lines, node.line_heights()):
            self.text(node.x, y, line, NAME_SIZE, style.text)
        if not node.bars:
            return
        body = node.height - node.header_height
        self.box(
            left + 1.5,
            top - node.height + 1.5,
            node.width - 3,
            body - 1.5,
            style._replace(fill="white", border="none"),
            3.5,
        )
        start, length = self.scene.track(node)
        for bar, y in zip(node.bars, node.bar_heights()):
            self.text(start - 5, y, bar.label, SMALL_SIZE, align="right")
            self.text(left + node.width - PADDING, y, bar.text, SMALL_SIZE, align="right")
            if bar.share is not None:
                for share, colour in ((1.0, "#e6eaee"), (bar.share, style.bar)):
                    self.patches.append(
                        Rectangle(
                            (start, y - 4.5), length * share, 9, facecolor=colour, linewidth=0
                        )
                    )

    def arcs(self, arcs: list[Arc]) -> None:
        for name in dict.fromkeys(arc.style for arc in arcs):
            style, group = palette.ARCS[name], [arc for arc in arcs if arc.style == name]
            curves = [
                Path(a.points, [Path.MOVETO, *[Path.CURVE4] * (len(a.points) - 1)]) for a in group
            ]
            lines = PathCollection(
                curves,
                facecolors="none",
                edgecolors=style.colour,
                linestyles=[style.dashes],
                linewidths=[arc.width * self.scale for arc in group],
                zorder=1 + style.layer,
            )
            heads = PolyCollection(
                [arc.head() for arc in group if arc.directed],
                facecolors=style.colour,
                linewidths=0,
                zorder=1 + style.layer,
            )
            self.ax.add_collection(lines, autolim=False)
            self.ax.add_collection(heads, autolim=False)
