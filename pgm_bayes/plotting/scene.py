"""A picture of a graph as plain geometry, in points, with y upward."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from pgm_bayes.plotting.fonts import abridged, printable, text_width, wrapped
from pgm_bayes.runtime.arrays import Array

NAME_SIZE, SMALL_SIZE = 12.0, 10.5
LINE_HEIGHT = 15.5
BAR_PITCH = 15.0
BAR_LENGTH = 52.0
PADDING = 8.0
_WRAP_WIDTH, _STATE_WIDTH = 170.0, 130.0
AXIS_SIZE = 8.5
_PLOT_HEIGHT, _AXIS_HEIGHT = 28.0, 13.0
CORNER_RADIUS = 5.0
_TIMES = np.linspace(0, 1, 17)[1:, None]
_BERNSTEIN = np.array([1, 3, 3, 1]) * _TIMES ** np.arange(4) * (1 - _TIMES) ** np.arange(3, -1, -1)

KeyEntry: TypeAlias = tuple[str, str, str]


class Box(NamedTuple):
    """A rectangle."""

    left: float
    bottom: float
    width: float
    height: float


def box_distance(offsets: Array, halves: Array) -> tuple[Array, Array]:
    """How far points lie outside boxes with round corners, and the unit vectors that lead away.

    `offsets` are from the boxes' centres, and `halves` are half their widths and heights.
    """
    beyond = np.abs(offsets) - halves + CORNER_RADIUS
    outside = beyond.clip(0)
    length = np.hypot(*outside.T)
    distance = length + beyond.max(axis=1).clip(None, 0) - CORNER_RADIUS
    to_nearest_side = np.eye(2)[beyond.argmax(axis=1)]
    outward = np.where(length[:, None] > 0, outside / length.clip(1e-9)[:, None], to_nearest_side)
    return distance, outward * np.where(offsets < 0, -1, 1)


def resampled(line: Array, pitch: float) -> Array:
    """Five or more points at even steps along a line, of about this length."""
    lengths = np.append(0, np.hypot(*np.diff(line, axis=0).T).cumsum())
    stops = np.linspace(0, lengths[-1], max(4, round(lengths[-1] / pitch)) + 1)
    return np.column_stack([np.interp(stops, lengths, axis) for axis in line.T])


def flattened(curve: Array) -> Array:
    """Points along a curve of cubic Bézier pieces."""
    pieces = curve[np.arange(0, len(curve) - 1, 3)[:, None] + np.arange(4)]
    return np.vstack([curve[:1], (_BERNSTEIN @ pieces).reshape(-1, 2)])


@dataclass
class Bar:
    """One state's row inside a node. Without a `share`, it is text alone."""

    label: str
    text: str
    share: float | None = None
    bounds: tuple[float, float] | None = None  # Of an error bar.


@dataclass
class Density:
    """Curves in the unit square, by style, and the labels at the two ends of their axis."""

    curves: dict[str, Array]
    ends: list[str]


@dataclass
class Node:
    """A box. `style` names an entry of the palette."""

    name: Hashable
    style: str = "attribute"
    bars: list[Bar] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    width: float = 0.0
    height: float = 0.0
    x: float = 0.0
    y: float = 0.0
    density: Density | None = None
    note: str = ""  # A line below the name.
    display_name: str | None = None
    group: int | None = None  # It colours a box that has no other style.

    @property
    def title(self) -> str:
        """The name as it is shown."""
        return printable(self.name if self.display_name is None else self.display_name)

    @property
    def look(self) -> str:
        """The entry of the palette that the box is drawn in."""
        is_grouped = self.group is not None and self.style == "attribute"
        return f"group-{self.group}" if is_grouped else self.style

    def distance_to(self, points: Array) -> Array:
        """How far each point lies outside the box."""
        return box_distance(points - (self.x, self.y), np.array([self.width, self.height]) / 2)[0]

    def border_toward(self, point: Array | tuple[float, float]) -> Array:
        """Where the straight line to a point leaves the box."""
        way = np.subtract(point, (self.x, self.y))
        return (self.x, self.y) + way / max(*np.abs(2 * way / (self.width, self.height)), 1e-9)

    @property
    def left(self) -> float:
        """The x of the left side."""
        return self.x - self.width / 2

    @property
    def top(self) -> float:
        """The y of the upper side."""
        return self.y + self.height / 2

    @property
    def header_height(self) -> float:
        """The height of the part that holds the name."""
        return len(self.lines) * LINE_HEIGHT + PADDING * (0.75 if self.bars else 1.5)

    def line_heights(self) -> list[float]:
        """The y of the middle of each line of the name."""
        rise = (self.height - self.header_height + (len(self.lines) - 1) * LINE_HEIGHT) / 2
        first = self.y + rise
        return [first - at * LINE_HEIGHT for at in range(len(self.lines))]

    def bar_heights(self) -> list[float]:
        """The y of the middle of each bar."""
        top = self.top - self.header_height - 2.5
        return [top - (at + 0.5) * BAR_PITCH for at in range(len(self.bars))]

    def plot(self) -> Box:
        """Where the density goes, under the bars."""
        bottom = self.top - self.height + _AXIS_HEIGHT + 2
        return Box(self.left + PADDING, bottom, self.width - 2 * PADDING, _PLOT_HEIGHT)


@dataclass
class Arc:
    """A `curve` of cubic Bézier pieces from box to box. If directed, its end is an arrowhead."""

    parent: Hashable
    child: Hashable
    style: str = "attribute"
    width: float = 1.3
    directed: bool = True
    curve: Array = field(default_factory=lambda: np.empty((0, 2)))
    sign: str = ""  # "positive", "negative" or "mixed", where the parent has a slope.
    label: str = ""
    is_clickable: bool = False  # Other arcs then keep off its middle.
    label_width: float = 0.0
    label_setback: float | None = None  # From the tip leftward, where the layout fixes the place.

    @property
    def head_length(self) -> float:
        """A wider line needs a larger head."""
        return 5.5 + 1.6 * self.width

    @property
    def head_width(self) -> float:
        """The width of the arrowhead's base, or of the line's end if there is none."""
        return 4.0 + 1.7 * self.width if self.directed else self.width

    @property
    def tip(self) -> Array:
        """Where the arc meets its child."""
        return self.curve[-1]

    @property
    def points(self) -> Array:
        """The Bézier pieces of the line, which stops at the base of the head."""
        if not self.directed:
            return self.curve
        gaps = np.hypot(*(self.line() - self.tip).T)
        length = min(self.head_length, 0.9 * gaps.max())
        last = np.flatnonzero(gaps[:-1] >= length)[-1]
        step = last + (gaps[last] - length) / max(gaps[last] - gaps[last + 1], 1e-9)
        piece = last // len(_TIMES)
        time = step / len(_TIMES) - piece
        # De Casteljau's construction gives the part of the piece before that time.
        controls, kept = self.curve[3 * piece : 3 * piece + 4], []
        while len(controls) > 1:
            controls = controls[:-1] + time * np.diff(controls, axis=0)
            kept.append(controls[0])
        return np.vstack([self.curve[: 3 * piece + 1], kept])

    def line(self) -> Array:
        """Points along the whole curve."""
        return flattened(self.curve)

    def head(self) -> Array:
        """The arrowhead's corners."""
        base = self.points[-1]
        along = self.tip - base
        normal = np.array([-along[1], along[0]]) / max(np.hypot(*along), 1e-9)
        across = normal * self.head_width / 2
        return np.array([self.tip, base + across, base - across])


@dataclass
class Scene:
    """Nodes and arcs, with a title and a key of (kind, style, meaning) entries."""

    nodes: dict[Hashable, Node]
    arcs: list[Arc]
    title: str = ""
    key: list[KeyEntry] = field(default_factory=list)
    hubs: list[Hashable] = field(default_factory=list)  # The rest is laid out without these.
    # One arrow from the hub to a frame around the rest stands for all its arcs.
    is_framed: bool = False
    frame: Box | None = None
    groups: list[str] = field(default_factory=list)  # By `Node.group`.
    tiers: list[list[Hashable]] = field(default_factory=list)
    bands: list[Box] = field(default_factory=list)  # The strips behind the tiers.
    steps: dict[Hashable, tuple[Hashable, int]] = field(default_factory=dict)  # Variable and time.
    families: tuple[str, ...] = ()
    width: float = 0.0
    height: float = 0.0

    def texts(self) -> list[str]:
        """All the text that needs a font."""
        names = [node.title for node in self.nodes.values()]
        labels = [bar.label for node in self.nodes.values() for bar in node.bars]
        labels += [arc.label for arc in self.arcs]
        return [self.title, *self.groups, *names, *labels, *(meaning for _, _, meaning in self.key)]

    def group_key(self) -> list[KeyEntry]:
        """An entry for each group whose colour is seen."""
        looks = {node.look for node in self.nodes.values()}
        entries = [("node", f"group-{number}", text) for number, text in enumerate(self.groups)]
        return [entry for entry in entries if entry[1] in looks]

    def measure(self, families: tuple[str, ...]) -> None:
        """Size each node to its text."""
        self.families = families
        for arc in self.arcs:
            arc.label_width = text_width(arc.label, families, AXIS_SIZE) * 1.04
        for node in self.nodes.values():
            node.lines = wrapped(node.title, families, NAME_SIZE, _WRAP_WIDTH)
            node.lines = [*node.lines, node.note] if node.note else node.lines
            inner = max(text_width(line, families, NAME_SIZE) for line in node.lines)
            if node.bars:
                for bar in node.bars:
                    bar.label = self.shortened(bar.label)
                bars_width = self.label_width(node) + BAR_LENGTH + self.value_width(node) + 10
                inner = max(inner, bars_width)
            if node.density:
                ends = sum(text_width(end, families, AXIS_SIZE) for end in node.density.ends)
                inner = max(inner, ends + 12)
            node.width = max(34.0, inner * 1.04 + 2 * PADDING)
            node.height = node.header_height + (len(node.bars) * BAR_PITCH + 6 if node.bars else 0)
            node.height += _PLOT_HEIGHT + _AXIS_HEIGHT if node.density else 0

    def shortened(self, label: str) -> str:
        """A state's label, cut to the room that a bar has for it."""
        return abridged(label, self.families, SMALL_SIZE, _STATE_WIDTH)

    def track(self, node: Node) -> tuple[float, float]:
        """The x at which a node's bars start, and their full length."""
        start = node.left + PADDING + self.label_width(node) * 1.04 + 5
        return start, node.x + node.width / 2 - PADDING - self.value_width(node) - 4 - start

    def label_width(self, node: Node) -> float:
        """The room that a node's state names take."""
        return max(text_width(bar.label, self.families, SMALL_SIZE) for bar in node.bars)

    def value_width(self, node: Node) -> float:
        """The room for a node's figures, the same whatever the evidence."""
        texts = [">99.9%", *(bar.text for bar in node.bars if bar.share is None)]
        return max(text_width(text, self.families, SMALL_SIZE) for text in texts)
