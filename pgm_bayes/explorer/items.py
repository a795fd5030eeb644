"""The items of the side panel, which `static/panel.js` shows as text.

A message is what a control sends back: the name of an action, and its arguments by name.
"""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

from pgm_bayes.plotting.fonts import printable

Item: TypeAlias = dict[str, Any]
Message: TypeAlias = dict[str, Any]
Controls: TypeAlias = Iterable[tuple[str, Message]]


def message(action: str, **arguments: Any) -> Message:
    """Nodes and states go by number."""
    return {"action": action, **arguments}


def heading(text: Any) -> Item:
    """A section's title."""
    return {"kind": "heading", "text": printable(text)}


def note(text: str) -> Item:
    """A paragraph."""
    return {"kind": "note", "text": text}


def row(text: Any, figure: str = "", buttons: Controls = (), share: float | None = None) -> Item:
    """Some words, a figure, and buttons. A `share` is drawn as a bar behind them."""
    content = {"text": printable(text), "figure": figure, "share": share}
    return {"kind": "row", **content, "buttons": _controls(buttons)}


def links(buttons: Controls) -> Item:
    """Buttons that flow as words do."""
    return {"kind": "links", "buttons": _controls(buttons)}


def choice(label: str, options: Controls, chosen: int | None = None) -> Item:
    """A list. One that shows what is `chosen` acts as it changes; any other has a button."""
    return {"kind": "choice", "label": label, "options": _controls(options), "chosen": chosen}


def fields(label: str, values: Iterable[tuple[Any, str]], sent: Message) -> Item:
    """Boxes to type in. The button sends them all, as "texts"."""
    boxes = [{"label": printable(name), "text": text} for name, text in values]
    return {"kind": "fields", "label": label, "fields": boxes, "message": sent}


def _controls(controls: Controls) -> list[dict[str, Any]]:
    return [{"label": label, "message": sent} for label, sent in controls]


def gain_text(value: float) -> str:
    """A change in score, with its sign."""
    return f"{round(value, 2) + 0.0:+,.2f}" if math.isfinite(value) else ""
