"""The items of the side panel, which `static/panel.js` shows as text.

A message is what a control sends back: the name of an action, and its arguments by name.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from pgm_bayes.plotting.fonts import printable

Item: TypeAlias = dict[str, Any]
Message: TypeAlias = dict[str, Any]


class Control(NamedTuple):
    """A button, or an option of a list. One with an `obstacle` is disabled, and gives it as the reason."""

    label: str
    message: Message
    obstacle: str = ""


Controls: TypeAlias = Iterable[Control]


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


def fields(label: str, values: Iterable[tuple[Any, str]], apply: Control) -> Item:
    """Boxes to type in. The button sends them all, as "texts"."""
    boxes = [{"label": printable(name), "text": text} for name, text in values]
    return {"kind": "fields", "label": label, "fields": boxes, "buttons": _controls([apply])}


def _controls(controls: Controls) -> list[dict[str, Any]]:
    return [control._asdict() for control in controls]


def disabled(item: Item, obstacle: str) -> Item:
    """An item in which only the controls that select still work."""
    return item | {
        kind: [
            control
            if control["message"]["action"] == "select"
            else control | {"obstacle": obstacle}
            for control in item[kind]
        ]
        for kind in item.keys() & {"buttons", "options"}
    }


def gain_text(value: float, is_estimate: bool) -> str:
    """A change in score, with its sign. An estimate is marked, and has no digits that it cannot know."""
    if not math.isfinite(value):
        return ""
    if is_estimate:
        return f"≈ {round(value, 1) + 0.0:+,.{0 if abs(value) >= 10 else 1}f}"
    return f"{round(value, 2) + 0.0:+,.2f}"
