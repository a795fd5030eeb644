"""Bending arcs apart, so that each can be followed by eye and clicked at its middle.

Graphviz keeps a curve off the boxes, but not off other curves. Here each arc is a string of beads.
A bead is pushed sideways by an arc that runs beside it, by an arrowhead or another arc's middle
that it touches, and by a box. The pushes are smoothed along the arc, so that it stays a fair curve.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from pgm_bayes.plotting.scene import Arc, Node, box_distance, resampled
from pgm_bayes.runtime.arrays import Array

MOST_ARCS = 100  # No bending makes a denser picture readable.
_PITCH = 4.0  # Between beads.
_ROUNDS, _PATIENCE = 80, 14  # It stops once so many rounds have mended no fault.
_LONGEST_PUSH = 1.5
_SMOOTHING = 6.0  # A Gaussian's deviation, in beads.
# Arcs that meet at under 20° seem to merge; at a wider angle, they plainly cross.
_PARALLEL = np.cos(np.radians(20))
_LONGEST_MERGE = 24.0
_FAN = 40.0  # Arcs may leave one parent side by side, and part within this length.


class Clearances(NamedTuple):
    """The white space around the parts of an arc, in points."""

    beside: float
    head: float
    middle: float
    box: float


_WANTED = Clearances(beside=4.5, head=2.5, middle=7.0, box=5.0)
_LEAST = Clearances(beside=1.5, head=0.3, middle=3.5, box=0.5)


def untangle(nodes: list[Node], arcs: list[Arc]) -> int:
    """Bend the arcs that crowd one another. Gives the number of places that are still unclear."""
    arcs = [arc for arc in arcs if arc.parent != arc.child]
    if not 0 < len(arcs) <= MOST_ARCS:
        return 0
    beads = _Beads(nodes, arcs)
    fewest, best, last_gain = np.inf, beads.points, 0
    for turn in range(_ROUNDS):
        contacts = beads.contacts()
        n_faults = beads.count_faults(contacts)
        if n_faults < fewest:
            last_gain = turn
        if n_faults <= fewest:
            fewest, best = n_faults, beads.points.copy()
        if turn - last_gain >= _PATIENCE:
            break
        if not beads.move(beads.pushes(contacts)):
            break
    for arc, span in zip(arcs, beads.spans):
        if not np.array_equal(best[span], beads.first_points[span]):
            arc.curve = _curve_through(best[span])
    return int(fewest)


class _Contacts(NamedTuple):
    """Each bead that is near another arc, with that arc's nearest bead; and those near a box."""

    bead: Array
    other: Array
    away: Array  # The unit vector across the other arc, toward the bead.
    gap: Array  # The white between the two.
    is_parallel: Array
    boxed_bead: Array
    box_gap: Array
    off_box: Array
    box_share: Array  # How much of the clearance applies: none where an arc ends on the box.


class _Beads:
    def __init__(self, nodes: list[Node], arcs: list[Arc]) -> None:
        lines = [resampled(arc.line(), _PITCH) for arc in arcs]
        sizes = np.array([len(line) for line in lines])
        self.last = sizes.cumsum() - 1
        self.first = self.last + 1 - sizes
        self.spans = [slice(first, last + 1) for first, last in zip(self.first, self.last)]
        self.first_points = np.vstack(lines)
        self.points = self.first_points.copy()
        self.arc = np.repeat(np.arange(len(arcs)), sizes)
        number = {node.name: place for place, node in enumerate(nodes)}
        self.parents = np.array([number[arc.parent] for arc in arcs])
        self.children = np.array([number[arc.child] for arc in arcs])
        self.centres = np.array([(node.x, node.y) for node in nodes])
        self.halves = np.array([(node.width, node.height) for node in nodes]) / 2
        self.widths = np.array([arc.width for arc in arcs])
        self.head_lengths = np.array([arc.head_length * arc.directed for arc in arcs])
        self.is_clickable = np.array([arc.is_clickable for arc in arcs])
        self.head_widths = np.array([arc.head_width for arc in arcs])
        self._measure()

    def _measure(self) -> None:
        steps = np.diff(self.points, axis=0, prepend=self.points[:1])
        travelled = np.hypot(*steps.T).cumsum()
        self.from_start = travelled - travelled[self.first][self.arc]
        self.to_end = travelled[self.last][self.arc] - travelled
        steps[self.first] = steps[self.first + 1]
        self.tangents = steps / np.maximum(np.hypot(*steps.T), 1e-9)[:, None]
        self.normals = self.tangents[:, ::-1] * (-1, 1)
        head_length = self.head_lengths[self.arc]
        self.is_head = self.to_end < head_length + _PITCH / 2
        self.is_middle = np.abs(self.from_start - self.to_end + head_length) <= 1.1 * _PITCH
        self.is_middle &= self.is_clickable[self.arc]
        self.radii = np.where(self.is_head, self.head_widths[self.arc], self.widths[self.arc]) / 2

    def contacts(self) -> _Contacts:
        tree = KDTree(self.points, balanced_tree=False, compact_nodes=False)
        pairs = tree.query_pairs(2 * self.radii.max() + max(_WANTED), output_type="ndarray")
        pairs = pairs[self.arc[pairs[:, 0]] != self.arc[pairs[:, 1]]]
        bead, other = np.vstack([pairs, pairs[:, ::-1]]).T
        offsets = self.points[bead] - self.points[other]
        is_abreast = np.abs(_dot(offsets, self.tangents[other])) <= 0.6 * _PITCH
        bead, other, offsets = bead[is_abreast], other[is_abreast], offsets[is_abreast]
        across = _dot(offsets, self.normals[other])
        alignment = _dot(self.tangents[bead], self.tangents[other])
        # Where two arcs coincide, the later one always goes to the earlier one's left.
        by_order = np.where(bead > other, 1, -np.sign(alignment))
        side = np.where(np.abs(across) > 0.05, np.sign(across), by_order)

        reach = np.hypot(*self.halves.T) + _WANTED.box + self.radii.max()
        near_boxes = tree.query_ball_point(self.centres, reach)
        boxed = np.concatenate(near_boxes).astype(int)
        box = np.repeat(np.arange(len(reach)), list(map(len, near_boxes)))
        distance, off_box = box_distance(self.points[boxed] - self.centres[box], self.halves[box])
        from_box = np.full(len(box), np.inf)
        for ends, length in ((self.parents, self.from_start), (self.children, self.to_end)):
            from_box = np.where(ends[self.arc[boxed]] == box, length[boxed], from_box)
        share = np.clip(from_box / (5 * _PITCH), 0, 1)
        return _Contacts(
            bead,
            other,
            self.normals[other] * side[:, None],
            np.abs(across) - self.radii[bead] - self.radii[other],
            np.abs(alignment) > _PARALLEL,
            boxed,
            distance - self.radii[boxed] * share,
            off_box,
            share,
        )

    def _fan_share(self, contacts: _Contacts) -> Array:
        """From 0 where two arcs leave one parent, to 1 where they should have parted."""
        are_siblings = (
            self.parents[self.arc[contacts.bead]] == self.parents[self.arc[contacts.other]]
        )
        return np.where(are_siblings, np.minimum(self.from_start[contacts.bead] / _FAN, 1), 1)

    def count_faults(self, contacts: _Contacts) -> int:
        """The pairs of arcs that merge or cover a head or a middle, and the arcs that touch a box."""
        bead, gap = contacts.bead, contacts.gap
        pair = self.arc[bead] * len(self.spans) + self.arc[contacts.other]
        is_beside = (gap < _LEAST.beside) & (self._fan_share(contacts) == 1)
        beside = np.unique((pair * len(self.points) + bead)[is_beside]) // len(self.points)
        n_merged = int((np.bincount(beside) * _PITCH > _LONGEST_MERGE).sum())
        covers_head = self.is_head[bead] & (gap < _LEAST.head)
        covers_middle = self.is_middle[bead] & (gap + self.radii[bead] < _LEAST.middle)
        touches = (contacts.box_gap < _LEAST.box) & (contacts.box_share == 1)
        touches |= contacts.box_gap < -1.5
        n_touching = len(np.unique(self.arc[contacts.boxed_bead[touches]]))
        return n_merged + len(np.unique(pair[covers_head | covers_middle])) + 3 * n_touching

    def pushes(self, contacts: _Contacts) -> Array:
        """How far each bead should move along its normal."""
        bead, other, gap = contacts.bead, contacts.other, contacts.gap
        fan_share = self._fan_share(contacts)
        beside = np.where(contacts.is_parallel, (_WANTED.beside - gap) * fan_share**2, 0)
        at_head = np.where(self.is_head[bead], _WANTED.head - gap, 0)
        at_middle = np.where(self.is_middle[bead], _WANTED.middle - gap - self.radii[bead], 0)
        # An arc across an arrowhead can only leave by its base, since the box is at its tip.
        crosses_head = self.is_head[bead] & ~self.is_head[other] & ~contacts.is_parallel
        is_backward = crosses_head & (_dot(contacts.away, self.tangents[bead]) < -0.5)
        away = np.where(is_backward[:, None], -contacts.away, contacts.away)
        overlap = np.maximum.reduce([beside / 2, at_head, 2 * at_middle]).clip(0)
        intrusion = (_WANTED.box * contacts.box_share - contacts.box_gap).clip(0)
        intrusion[contacts.box_share == 0] = 0
        pushes = np.zeros(len(self.points))
        for beads, forces in (
            (bead, away * overlap[:, None]),
            (other, -away * overlap[:, None]),
            (contacts.boxed_bead, contacts.off_box * 2 * intrusion[:, None]),
        ):
            pushes += np.bincount(beads, _dot(forces, self.normals[beads]), len(pushes))
        return pushes

    def move(self, pushes: Array) -> bool:
        """Bend the arcs, and slide their ends along their boxes. False if all were at rest."""
        strongest = np.maximum.reduceat(np.abs(pushes), self.first)
        pushed = np.flatnonzero(strongest > 1.0)
        for arc in pushed:
            span = self.spans[arc]
            shifts = gaussian_filter1d(pushes[span, None] * self.normals[span], _SMOOTHING, axis=0)
            self.points[span] += shifts * min(1.5, _LONGEST_PUSH / (np.abs(shifts).max() + 1e-9))
        is_pushed = np.isin(self.arc, pushed)
        length = self.from_start + self.to_end
        for ends, boxes, from_end in (
            (self.first, self.parents, self.from_start),
            (self.last, self.children, self.to_end),
        ):
            gap, outward = box_distance(self.points[ends] - self.centres[boxes], self.halves[boxes])
            share = (1 - from_end / np.minimum(length, 60)).clip(0) ** 2 * is_pushed
            self.points -= (gap[:, None] * outward)[self.arc] * share[:, None]
        self._measure()
        return bool(len(pushed))


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


def _curve_through(line: Array) -> Array:
    """Cubic Bézier pieces through some of a line's points, each with the line's slope there."""
    knots = resampled(line, 3 * _PITCH)
    handles = np.gradient(knots, axis=0, edge_order=2) / 3
    pieces = np.stack([knots[:-1] + handles[:-1], knots[1:] - handles[1:], knots[1:]], axis=1)
    return np.vstack([knots[:1], pieces.reshape(-1, 2)])
