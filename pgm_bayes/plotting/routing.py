"""Curves from a hub to many placed nodes, along shortest paths around the other nodes."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from pgm_bayes.plotting.scene import Arc, Node, Scene
from pgm_bayes.runtime.arrays import Array

_CLEARANCE = 5.0
_NEIGHBOURS = 20
_CORNERS = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
_SIDES = np.array([(-1, 0), (1, 0), (0, 1), (0, -1)])


def route(scene: Scene, arcs: list[Arc]) -> None:
    """Give curves to arcs between placed nodes.

    Waypoints stand off each node's corners and sides. One search from a hub serves all its arcs,
    which Graphviz would route one by one.
    """
    nodes = list(scene.nodes.values())
    number = {node.name: at for at, node in enumerate(nodes)}
    centres = np.array([(node.x, node.y) for node in nodes])
    halves = np.array([(node.width, node.height) for node in nodes]) / 2
    corners = centres[:, None] + _CORNERS * (halves[:, None] + _CLEARANCE)
    docks = centres[:, None] + _SIDES * (halves[:, None] + 13.0)
    points = np.vstack([corners.reshape(-1, 2), docks.reshape(-1, 2)])
    first_dock = 4 * len(nodes)
    near = KDTree(points).query(points, min(_NEIGHBOURS, len(points)))[1]
    pairs = np.column_stack([np.repeat(np.arange(len(points)), near.shape[1]), near.ravel()])
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = pairs[_clear(points[pairs[:, 0]], points[pairs[:, 1]], centres, halves + 2)]
    lengths = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T) + 1.0

    degree = np.bincount([number[end] for arc in arcs for end in (arc.parent, arc.child)])
    searches: dict[int, tuple[Array, Array]] = {}
    for arc in arcs:
        parent, child = number[arc.parent], number[arc.child]
        hub, far = (parent, child) if degree[parent] >= degree[child] else (child, parent)
        others = np.arange(len(nodes)) != hub
        if hub not in searches:
            origin = np.broadcast_to(centres[hub], points.shape)
            seen = np.flatnonzero(_clear(origin, points, centres[others], halves[others] + 2))
            weights = np.r_[lengths, np.hypot(*(points[seen] - centres[hub]).T)]
            ends = np.r_[pairs[:, 0], np.full(len(seen), len(points))], np.r_[pairs[:, 1], seen]
            graph = sparse.csr_matrix((weights, ends), (len(points) + 1,) * 2)
            searches[hub] = dijkstra(graph, False, len(points), return_predecessors=True)
        distance, before = searches[hub]
        own = first_dock + 4 * far + np.arange(4)
        # A dock that can only be reached from behind would give the arc a hook.
        back = np.vstack([points, centres[hub]])[np.maximum(before[own], 0)] - points[own]
        facing = (back * _SIDES).sum(axis=1) / np.maximum(np.hypot(*back.T), 1e-9)
        at = own[(distance[own] + 30 * (1 - facing) + 60 * (facing < 0)).argmin()]
        path = [centres[far]]
        while 0 <= at < len(points):
            path.append(points[at])
            at = before[at]
        short = _shortened(np.array([*path, centres[hub]]), centres[others], halves[others] + 2)
        _finish(arc, short[::-1] if hub == parent else short, nodes[parent], nodes[child])


def _clear(starts: Array, ends: Array, centres: Array, halves: Array) -> Array:
    """Whether each segment misses every box, by the separating-axis test."""
    clear = np.ones(len(starts), bool)
    step = max(1, 2**19 // max(1, len(centres)))
    for at in range(0, len(starts), step):
        part = slice(at, at + step)
        mx, my = ((starts[part] + ends[part]) / 2).T[..., None]
        hx, hy = ((ends[part] - starts[part]) / 2).T[..., None]
        dx, dy = mx - centres[:, 0], my - centres[:, 1]
        hit = (np.abs(dx) < halves[:, 0] + np.abs(hx)) & (np.abs(dy) < halves[:, 1] + np.abs(hy))
        rows, boxes = np.nonzero(hit)
        reach = halves[boxes, 0] * np.abs(hy[rows, 0]) + halves[boxes, 1] * np.abs(hx[rows, 0])
        across = np.abs(dx[rows, boxes] * hy[rows, 0] - dy[rows, boxes] * hx[rows, 0])
        clear[at + rows[across <= reach]] = False
    return clear


def _shortened(path: Array, centres: Array, halves: Array) -> Array:
    """Drop the waypoints that a straight line can skip. The dock, which comes second, stays."""
    kept = [0, 1]
    while kept[-1] < len(path) - 1:
        ahead = path[kept[-1] + 1 :]
        origin = np.broadcast_to(path[kept[-1]], ahead.shape)
        seen = np.flatnonzero(_clear(origin, ahead, centres, halves))
        kept.append(kept[-1] + 1 + int(seen.max(initial=0)))
    return path[kept]


def _border(node: Node, toward: Array) -> Array:
    centre = np.array([node.x, node.y])
    way = toward - centre
    return centre + way / max(abs(way[0]) / node.width * 2, abs(way[1]) / node.height * 2, 1e-9)  # type: ignore[no-any-return]


def _finish(arc: Arc, path: Array, parent: Node, child: Node) -> None:
    """Clip a path between two centres to the nodes' borders, and give it to the arc."""
    path = path.copy()
    path[0], path[-1] = _border(parent, path[1]), _border(child, path[-2])
    follow(arc, path)


def follow(arc: Arc, path: Array) -> None:
    """Give an arc a path of straight pieces, with rounded corners and room for the head."""
    path = path.copy()
    arc.tip = path[-1].copy()
    if arc.directed:
        last = path[-1] - path[-2]
        path[-1] -= last * min(0.9, arc.head_length / max(np.hypot(*last), 1e-9))
    points = [path[0]]
    for before, corner, after in zip(path, path[1:], path[2:]):
        enter, leave = (
            corner + (other - corner) * min(0.5, 7 / max(np.hypot(*(other - corner)), 1e-9))
            for other in (before, after)
        )
        points += [points[-1], enter, enter]  # A straight piece.
        points += [(enter + 2 * corner) / 3, (leave + 2 * corner) / 3, leave]
    arc.points = np.array([*points, points[-1], path[-1], path[-1]])
