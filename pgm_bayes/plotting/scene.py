"""A picture of a graph as plain geometry, in points, with y upward."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from pgm_bayes.plotting.fonts import printable, text_width, wrapped
from pgm_bayes.runtime.arrays import Array

NAME_SIZE, SMALL_SIZE = 12.0, 10.5
LINE_HEIGHT = 15.5
BAR_PITCH = 15.0
BAR_LENGTH = 52.0
PADDING = 8.0
_WRAP_WIDTH, _STATE_WIDTH = 170.0, 130.0
AXIS_SIZE = 8.5
_PLOT_HEIGHT, _AXIS_HEIGHT = 28.0, 13.0

KeyEntry: TypeAlias = tuple[str, str, str]


class Box(NamedTuple):
    """A rectangle."""

    left: float
    bottom: float
    width: float
    height: float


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
    """A curve of cubic Bézier pieces, and an arrowhead from its end to `tip`."""

    parent: Hashable
    child: Hashable
    style: str = "attribute"
    width: float = 1.3
    directed: bool = True
    points: Array = field(default_factory=lambda: np.empty((0, 2)))
    tip: Array = field(default_factory=lambda: np.zeros(2))
    sign: str = ""  # "positive", "negative" or "mixed", where the parent has a slope.
    label: str = ""
    label_setback: float | None = None  # From the tip leftward, where the layout fixes the place.

    @property
    def head_length(self) -> float:
        """A wider line needs a larger head."""
        return 5.5 + 1.6 * self.width

    def head(self) -> Array:
        """The arrowhead's corners."""
        along = self.tip - self.points[-1]
        normal = np.array([-along[1], along[0]]) / max(np.hypot(*along), 1e-9)
        across = normal * (2.0 + 0.85 * self.width)
        return np.array([self.tip, self.points[-1] + across, self.points[-1] - across])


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
    families: tuple[str, ...] = ()
    width: float = 0.0
    height: float = 0.0

    def texts(self) -> list[str]:
        """All the text that needs a font."""
        names = [printable(name) for name in self.nodes]
        labels = [bar.label for node in self.nodes.values() for bar in node.bars]
        return [self.title, *names, *labels, *(meaning for _, _, meaning in self.key)]

    def measure(self, families: tuple[str, ...]) -> None:
        """Size each node to its text."""
        self.families = families
        for node in self.nodes.values():
            node.lines = wrapped(printable(node.name), families, NAME_SIZE, _WRAP_WIDTH)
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
        first, *rest = wrapped(label, self.families, SMALL_SIZE, _STATE_WIDTH)
        return first + "…" * bool(rest)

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
