"""Layouts for graphs whose ranks do not fit the space: an outline of a forest, and columns."""

from collections.abc import Hashable

import networkx as nx
import numpy as np

from pgm_bayes.plotting.scene import Arc, Node
from pgm_bayes.plotting.signs import mark_size
from pgm_bayes.runtime.arrays import Array

_INSET, _LANE, _ROW_GAP = 10.0, 7.0, 8.0
_COLUMN_GAP, _STACK_GAP = 44.0, 32.0
_PLAIN_ARC = 20.0
_CORNER = 7.0


def is_forest(arcs: list[Arc]) -> bool:
    """Whether there are arcs, no node has two parents, and there is no cycle."""
    return bool(arcs) and nx.is_branching(nx.DiGraph([(arc.parent, arc.child) for arc in arcs]))


def place_as_outline(nodes: list[Node], arcs: list[Arc]) -> None:
    """Put each node's largest branch straight below it, and indent its other branches.

    An indented branch has under half its parent's nodes, so the depth of indents is logarithmic.
    Where arcs have labels, every branch is indented, and the label stands before its node.
    """
    boxes = {node.name: node for node in nodes}
    arc_into = {arc.child: arc for arc in arcs}
    forest = nx.DiGraph([(arc.parent, arc.child) for arc in arcs])
    sizes: dict[Hashable, int] = {}
    for name in nx.dfs_postorder_nodes(forest):
        sizes[name] = 1 + sum(sizes[child] for child in forest[name])
    is_labelled = any(arc.label or arc.sign for arc in arcs)
    # Room for the lane, the widest label and the head.
    arc_length = max(mark_size(arc)[0] for arc in arcs) + _PLAIN_ARC

    # Each entry is a node, the x of its left side, and the x at which its arc leaves its parent.
    waiting = [(name, 0.0, 0.0) for name in reversed(boxes) if name not in arc_into]
    bottom = 0.0
    while waiting:
        name, left, lane = waiting.pop()
        node, arc = boxes[name], arc_into.get(name)
        top = bottom - (_ROW_GAP if arc else 2 * _ROW_GAP)
        start = boxes[arc.parent].top - boxes[arc.parent].height if arc else 0.0
        is_straight_below = arc is not None and lane > left
        if is_straight_below:
            top = min(top, start - arc_length)
        node.x, node.y = left + node.width / 2, top - node.height / 2
        bottom = top - node.height
        if arc:
            turn = [(lane, top)] if is_straight_below else [(lane, node.y), (left, node.y)]
            arc.curve = _rounded(np.array([(lane, start), *turn]))
            arc.label_setback = arc_length / 2 + 4 if is_labelled else None

        children = sorted(forest[name], key=sizes.__getitem__, reverse=True)
        pitch = min(_LANE, (node.width - 2 * _INSET) / max(len(children) - 1, 1))
        indent = left + _INSET + pitch * (len(children) - 1) + arc_length
        for rank, child in enumerate(children):
            is_indented = rank > 0 or is_labelled
            waiting.append((child, indent if is_indented else left, left + _INSET + pitch * rank))


def _rounded(path: Array) -> Array:
    """A path of straight pieces as a Bézier curve, with its corners rounded."""
    points = [path[0]]
    for before, corner, after in zip(path, path[1:], path[2:]):
        enter, leave = (
            corner + (other - corner) * min(0.5, _CORNER / np.hypot(*(other - corner)))
            for other in (before, after)
        )
        points += list(np.linspace(points[-1], enter, 4)[1:])
        points += [(enter + 2 * corner) / 3, (leave + 2 * corner) / 3, leave]
    return np.vstack([points, np.linspace(points[-1], path[-1], 4)[1:]])


def place_in_columns(nodes: list[Node], n_columns: int) -> tuple[float, float]:
    """Stack nodes down one column and up the next, so that neighbours in the list stay near.

    Gives the width and the height that they take.
    """
    heights = np.array([node.height + _STACK_GAP for node in nodes])
    middles = heights.cumsum() - heights / 2
    numbers = (middles / heights.sum() * n_columns).astype(int)
    left = tallest = 0.0
    for turn, number in enumerate(np.unique(numbers)):
        column = [node for node, own in zip(nodes, numbers) if own == number]
        width = max(node.width for node in column)
        height = heights[numbers == number].sum() - _STACK_GAP
        top = height / 2
        for node in reversed(column) if turn % 2 else column:
            node.x, node.y = left + width / 2, top - node.height / 2
            top -= node.height + _STACK_GAP
        left += width + _COLUMN_GAP
        tallest = max(tallest, height)
    return left - _COLUMN_GAP, tallest
