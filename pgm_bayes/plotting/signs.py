"""The mark that shows the sign of an arc's slope: what it looks like, and where it goes."""

from collections.abc import Iterable

import numpy as np

from pgm_bayes.plotting.scene import Arc, KeyEntry, Scene
from pgm_bayes.runtime.arrays import Array

RADIUS = 5.2
SIGNS = {1: "positive", -1: "negative", 0: "mixed"}
MEANINGS = {"positive": "positive slope", "negative": "negative slope", "mixed": "sign varies"}
# +, − and ± as strokes about the centre, so that they need no font.
STROKES = {
    "positive": np.array([[(-3, 0), (3, 0)], [(0, -3), (0, 3)]]),
    "negative": np.array([[(-3, 0), (3, 0)]]),
    "mixed": np.array([[(-2.3, 1), (2.3, 1)], [(0, -1.2), (0, 3.2)], [(-2.3, -2.6), (2.3, -2.6)]]),
}
_PLACES = 21
# Past this many arcs, marks avoid one another but not other arcs, which would be slow.
_MOST_AVOIDED = 300


def sign_key(arcs: Iterable[Arc]) -> list[KeyEntry]:
    """An entry for each sign that these arcs have."""
    used = {arc.sign for arc in arcs}
    return [("sign", sign, meaning) for sign, meaning in MEANINGS.items() if sign in used]


def sign_places(scene: Scene) -> dict[int, Array]:
    """By arc number, the point nearest its middle that is clear of others, for its sign or its label."""
    signed = [at for at, arc in enumerate(scene.arcs) if arc.sign or arc.label]
    if not signed:
        return {}
    avoided = scene.arcs if len(scene.arcs) <= _MOST_AVOIDED else []
    lines = np.array([_along(arc, np.linspace(0, 1, 60)) for arc in avoided])
    shares = np.linspace(0.2, 0.85, _PLACES)
    places = np.empty((len(signed), 2))
    for n_placed, at in enumerate(signed):
        if (setback := scene.arcs[at].label_setback) is not None:
            places[n_placed] = scene.arcs[at].tip - (setback, 0)
            continue
        choices = _along(scene.arcs[at], shares)
        room = 2 * RADIUS + 2 + 4 * len(scene.arcs[at].label)
        cost = np.abs(shares - 0.5) + 3 * _crowding(choices, places[:n_placed], room)
        if avoided:
            cost += _crowding(choices, np.delete(lines, at, 0).reshape(-1, 2), RADIUS + 4)
        places[n_placed] = choices[cost.argmin()]
    return dict(zip(signed, places))


def _crowding(points: Array, others: Array, room: float) -> Array:
    """How far the nearest of the others comes within `room` of each point."""
    near = ((others > points.min(axis=0) - room) & (others < points.max(axis=0) + room)).all(axis=1)
    distances = np.linalg.norm(points[:, None] - others[near], axis=-1)
    return room - distances.min(axis=1, initial=room)


def _along(arc: Arc, shares: Array) -> Array:
    """The points at these shares of an arc's length."""
    t = np.linspace(0, 1, 12)[:, None]
    basis = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    line = np.vstack([basis @ arc.points[at : at + 4] for at in range(0, len(arc.points) - 1, 3)])
    lengths = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    return np.column_stack([np.interp(shares * lengths[-1], lengths, axis) for axis in line.T])
