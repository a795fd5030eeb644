"""Okabe and Ito's colours, which suit colour-blind readers. Styles also differ in grey."""

from typing import Any, NamedTuple

INK, GREY, PALE = "#1f262e", "#6b7580", "#d5dae0"
BLUE = "#0072b2"
SKY = "#56b4e9"
ORANGE = "#e69f00"
RED = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
SERIES = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK, GREY)


class NodeStyle(NamedTuple):
    """A box's colours."""

    fill: str
    border: str
    text: str
    border_width: float = 1.0
    bar: str = BLUE


class ArcStyle(NamedTuple):
    """A line's colour and dashes. Arcs of a higher layer are drawn over the others."""

    colour: str
    dashes: Any = "solid"
    layer: int = 1


NODES = {
    "attribute": NodeStyle("#f1f4f7", GREY, INK),
    "class": NodeStyle(BLUE, "#004c77", "#ffffff", 1.4),
    "super-parent": NodeStyle("#f5c45c", "#8a5f00", INK, 1.8),
    "evidence": NodeStyle(INK, INK, "#ffffff", 2.0, RED),
    "intervention": NodeStyle("#8c3d6c", "#8c3d6c", "#ffffff", 2.0, "#8c3d6c"),
    "blanket": NodeStyle("#b5def5", BLUE, INK, 1.6),
    "treatment": NodeStyle("#8c3d6c", "#8c3d6c", "#ffffff", 2.0),
    "outcome": NodeStyle(BLUE, "#004c77", "#ffffff", 1.4),
    "adjusted": NodeStyle("#f5c45c", "#8a5f00", INK, 1.8),
    "mediator": NodeStyle("#b5def5", BLUE, INK, 1.6),
    "faded": NodeStyle("#ffffff", PALE, "#8a939c"),
}
BAND = "#f6f2e8"
NODES["band"] = NodeStyle(BAND, "#e6dfcc", INK)
# Tints of the series, so that a name stays black, each with its full colour as the border.
GROUPS = (
    ("#bfe0f5", BLUE),
    ("#fbd9a0", "#b87d00"),
    ("#b3e5d3", "#007a59"),
    ("#efcde0", "#a84d80"),
    ("#f7f2a8", "#8f8600"),
    ("#f3b596", RED),
    ("#cbc5ee", "#4b3f9e"),
    ("#c4c9cf", INK),
)
NODES |= {f"group-{number}": NodeStyle(*colours, INK, 1.2) for number, colours in enumerate(GROUPS)}
SIGNS = {"positive": BLUE, "negative": RED, "mixed": INK}
ARCS = {
    "attribute": ArcStyle("#39424c"),
    "class": ArcStyle("#a9cbe2", layer=0),
    "star": ArcStyle("#4b93c0"),
    "super-parent": ArcStyle("#b87d00"),
    "faded": ArcStyle(PALE, layer=0),
    "same": ArcStyle("#aab1b9", layer=0),
    "added": ArcStyle(BLUE, layer=2),
    "missing": ArcStyle(RED, (0, (3.0, 1.8)), 2),
    "reversed": ArcStyle(GREEN, (0, (1.0, 1.1)), 2),
    "pinned": ArcStyle(GREEN, layer=2),
    "cut": ArcStyle("#9aa3ad", (0, (1.0, 2.0)), 0),
    "causal": ArcStyle(INK, layer=2),
    "undirected": ArcStyle(BLUE),
    "unsure": ArcStyle(BLUE),
    "weak": ArcStyle("#9aa3ad", (0, (3.0, 2.0)), 0),
}
