"""The marks on arcs, a slope's sign or a label: what they look like, and where they go."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from pgm_bayes.plotting.scene import Arc, KeyEntry, Node, Scene, flattened, resampled
from pgm_bayes.runtime.arrays import Array

RADIUS = 5.2
SIGNS = {1: "positive", -1: "negative", 0: "mixed"}
MEANINGS = {"positive": "positive slope", "negative": "negative slope", "mixed": "sign varies"}
SYMBOLS = {"positive": "+", "negative": "−", "mixed": "±"}
# The symbols as strokes about the centre, so that they need no font.
STROKES = {
    "positive": np.array([[(-3, 0), (3, 0)], [(0, -3), (0, 3)]]),
    "negative": np.array([[(-3, 0), (3, 0)]]),
    "mixed": np.array([[(-2.3, 1), (2.3, 1)], [(0, -1.2), (0, 3.2)], [(-2.3, -2.6), (2.3, -2.6)]]),
}
_LABEL_HEIGHT = 11.0
_MOST_PLACES = 80
_WANTED_GAP = 3.0
_COVERING = 100.0  # The cost of covering something, where being off the middle costs under 1.
# Past this many arcs, marks avoid one another but nothing else, which would be slow.
_MOST_AVOIDED = 300


def sign_key(arcs: Iterable[Arc]) -> list[KeyEntry]:
    """An entry for each sign that these arcs have."""
    used = {arc.sign for arc in arcs}
    return [("sign", sign, meaning) for sign, meaning in MEANINGS.items() if sign in used]


def mark_size(arc: Arc) -> tuple[float, float]:
    """The width and the height of an arc's label or sign, or zeros."""
    if arc.label:
        return arc.label_width + 4, _LABEL_HEIGHT
    return (2 * RADIUS, 2 * RADIUS) if arc.sign else (0.0, 0.0)


def sign_places(scene: Scene) -> dict[int, Array]:
    """By arc number, the point nearest its middle where its sign or its label covers nothing."""
    return _place_marks(list(scene.nodes.values()), scene.arcs)[0]


def count_covering(nodes: list[Node], arcs: list[Arc]) -> int:
    """How many marks find no place clear of the boxes, the heads, the other arcs and marks."""
    return _place_marks(nodes, arcs)[1]


def _place_marks(nodes: list[Node], arcs: list[Arc]) -> tuple[dict[int, Array], int]:
    marked = [number for number, arc in enumerate(arcs) if arc.sign or arc.label]
    if not marked:
        return {}, 0
    is_careful = len(arcs) <= _MOST_AVOIDED
    obstacles = _Obstacles(nodes, arcs) if is_careful else None
    halves = np.array(list(map(mark_size, arcs))) / 2
    choices, costs = {}, {}
    for number in marked:
        arc = arcs[number]
        if arc.label_setback is None:
            line = resampled(flattened(arc.points), 2.0)
            choices[number] = line[:: -(-len(line) // _MOST_PLACES)]
        else:
            choices[number] = np.array([arc.tip - (arc.label_setback, 0)])
        costs[number] = np.abs(np.linspace(-0.5, 0.5, len(choices[number])))
        if obstacles:
            costs[number] += _crowding(obstacles.gaps(number, choices[number], halves[number]))
    # The marks with the fewest clear places choose first.
    marked.sort(key=lambda number: np.count_nonzero(costs[number] < _COVERING))
    places = np.empty((len(marked), 2))
    sizes = halves[marked]
    n_covering = 0
    for n_placed, number in enumerate(marked):
        gaps = _gaps(choices[number], halves[number], places[:n_placed], sizes[:n_placed])
        cost = costs[number] + _crowding(gaps)
        places[n_placed] = choices[number][cost.argmin()]
        n_covering += int(cost.min() >= _COVERING)
    return dict(zip(marked, places)), n_covering


class _Obstacles:
    """The boxes, and the arcs with their heads as many small squares."""

    def __init__(self, nodes: list[Node], arcs: list[Arc]) -> None:
        self.centres = np.array([(node.x, node.y) for node in nodes])
        self.halves = np.array([(node.width, node.height) for node in nodes]) / 2
        lines = [resampled(arc.line(), 2.0) for arc in arcs]
        radii, owners = [], []
        for number, (arc, line) in enumerate(zip(arcs, lines)):
            is_head = np.hypot(*(line - arc.tip).T) < arc.head_length * arc.directed
            radii.append(np.where(is_head, arc.head_width, arc.width) / 2)
            owners.append(np.where(is_head, -1, number))  # A mark may not cover its own head.
        self.points = np.vstack(lines)
        self.radii, self.owners = np.concatenate(radii), np.concatenate(owners)
        self.tree = KDTree(self.points)

    def gaps(self, arc: int, places: Array, half: Array) -> Array:
        """The white that a mark on this arc would have around it, at each place."""
        reach = half.max() + self.radii.max() + _WANTED_GAP
        pairs = KDTree(places).sparse_distance_matrix(self.tree, reach, np.inf, "ndarray")
        pairs = pairs[self.owners[pairs["j"]] != arc]
        place, point = pairs["i"], pairs["j"]
        apart = (np.abs(places[place] - self.points[point]) - half).max(axis=1) - self.radii[point]
        gaps = _gaps(places, half, self.centres, self.halves)
        np.minimum.at(gaps, place, apart)
        return gaps


def _gaps(places: Array, half: Array, centres: Array, halves: Array) -> Array:
    """From a rectangle at each place to the nearest of some others. An overlap is negative."""
    apart = np.abs(places[:, None] - centres) - half - halves
    return np.maximum(apart[..., 0], apart[..., 1]).min(axis=1, initial=_WANTED_GAP)


def _crowding(gaps: Array) -> Array:
    return _WANTED_GAP - gaps + _COVERING * (gaps < 0.3)
