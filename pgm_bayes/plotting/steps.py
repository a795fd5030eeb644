"""A network over time as a grid: a column for each step, and a row for each variable."""

import itertools
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from pgm_bayes.plotting.graphviz import route
from pgm_bayes.plotting.scene import Arc, Node
from pgm_bayes.plotting.signs import mark_size

Steps = Mapping[Hashable, tuple[Hashable, int]]  # Each node's variable and step.

_COLUMN_GAP, _ROW_GAP, _CONSTANT_GAP = 58.0, 36.0, 30.0
_MOST_REORDERED = 30


def place_in_steps(nodes: list[Node], arcs: list[Arc], steps: Steps, room: float) -> None:
    """Lay out with `room` times the usual gaps. The nodes that have no step stand above."""
    boxes = {node.name: node for node in nodes}
    timed = [node for node in nodes if node.name in steps]
    times = sorted({steps[node.name][1] for node in timed})
    rows = _rows([steps[node.name][0] for node in timed], arcs, steps)
    width, height = max(node.width for node in timed), max(node.height for node in timed)
    mark_width = max((mark_size(arc)[0] for arc in arcs), default=0)
    column_gap = max(_COLUMN_GAP + mark_width, 0.2 * len(rows) * height) * room
    row_gap = _ROW_GAP * room**0.5
    for node in timed:
        variable, time = steps[node.name]
        node.width = width
        node.x, node.y = (
            times.index(time) * (width + column_gap),
            -rows[variable] * (height + row_gap),
        )
    constants = [node for node in nodes if node.name not in steps]
    _place_above(constants, arcs, boxes, steps, height / 2 + row_gap + 4 * len(times))

    others = []
    for arc in arcs:
        parent, child = boxes[arc.parent], boxes[arc.child]
        is_within_step = parent.x == child.x and arc.parent in steps and arc.child in steps
        n_passed = round(abs(parent.y - child.y) / (height + row_gap)) - 1
        if is_within_step and n_passed > 0:
            # It bows out on the same side in every step, and further if it passes more boxes.
            bow = np.array([column_gap * 0.9 * n_passed / (n_passed + 1), 0])
            along = np.array([0, child.y - parent.y])
            inward = np.sign(along) * 7
            start = np.array([parent.x + width / 2, parent.y]) + inward
            end = start + along - 2 * inward
            arc.curve = np.array([start, start + bow + along / 8, end + bow - along / 8, end])
        else:
            others.append(arc)
    route(nodes, others, clearance=10 * room**0.5)


def _rows(variables: list[Hashable], arcs: list[Arc], steps: Steps) -> dict[Hashable, int]:
    """Swap rows while that shortens the arcs, or turns more of them downward."""
    rows = {variable: row for row, variable in enumerate(dict.fromkeys(variables))}
    links = Counter(
        (steps[arc.parent][0], steps[arc.child][0], steps[arc.parent][1] == steps[arc.child][1])
        for arc in arcs
        if arc.parent in steps and arc.child in steps
    )

    # An arc from a constant has to thread its way between the rows above its child.
    from_above = Counter(
        steps[arc.child][0] for arc in arcs if arc.parent not in steps and arc.child in steps
    )

    def cost() -> float:
        return sum(3 * count * rows[child] for child, count in from_above.items()) + sum(
            count * (abs(rows[child] - rows[parent]) + is_same_step * (rows[child] < rows[parent]))
            for (parent, child, is_same_step), count in links.items()
        )

    least, has_improved = cost(), len(rows) <= _MOST_REORDERED
    while has_improved:
        has_improved = False
        for first, second in itertools.combinations(rows, 2):
            rows[first], rows[second] = rows[second], rows[first]
            if (swapped := cost()) < least:
                least, has_improved = swapped, True
            else:
                rows[first], rows[second] = rows[second], rows[first]
    return rows


def _place_above(
    constants: list[Node], arcs: list[Arc], boxes: Mapping[Hashable, Node], steps: Steps, y: float
) -> None:
    """Each stands over its children; or beside their one step, to have a way down to it."""
    for node in constants:
        children = [
            boxes[arc.child] for arc in arcs if arc.parent == node.name and arc.child in steps
        ]
        xs = sorted({child.x for child in children})
        node.x = float(np.mean(xs)) if xs else 0.0
        node.x += children[0].width / 2 + _CONSTANT_GAP if len(xs) == 1 else 0
        node.y = y + node.height / 2
    for left, right in itertools.pairwise(sorted(constants, key=lambda node: node.x)):
        right.x = max(right.x, left.x + (left.width + right.width) / 2 + _CONSTANT_GAP)
