"""Positions and curves. Graphviz sees only numbered boxes, never the user's text."""

import copy
import math
import threading
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pygraphviz

from pgm_bayes.errors import PgmBayesError, TooLargeError, check_known
from pgm_bayes.plotting.compact import is_forest, place_as_outline, place_in_columns
from pgm_bayes.plotting.routing import route
from pgm_bayes.plotting.scene import Arc, Box, Node, Scene

MAX_NODES, MAX_ARCS = 5000, 20_000
MARGIN = 12.0
GAP = 16.0
# Arcs read best downward, so a picture is turned only where it would shrink by more than this.
_SLIGHT_OVERFLOW = 1.15
# Past this many nodes, arcs that are routed between columns are too hard to follow.
_MOST_IN_COLUMNS = 20
_WORTH_FOLDING = 1.4
_LONGEST_SIDE = 1e5
_GRAPHVIZ = threading.Lock()  # The library keeps global state.


class Space(NamedTuple):
    """The room for a picture, in points."""

    width: float
    height: float

    @property
    def is_narrow(self) -> bool:
        """Whether it is higher than wide."""
        return self.width < self.height

    def overflow(self, width: float, height: float) -> float:
        """By what factor a picture of that size must shrink to fit."""
        return max(width / self.width, height / self.height)


PAGE = Space(520.0, 360.0)
COLUMN = Space(280.0, 680.0)


def check_size(scene: Scene) -> None:
    """Refuse a graph that no picture could show."""
    if len(scene.nodes) > MAX_NODES or len(scene.arcs) > MAX_ARCS:
        raise TooLargeError(
            f"A picture takes at most {MAX_NODES:,} nodes and {MAX_ARCS:,} arcs. "
            "Draw a subgraph, or save GraphML for a graph viewer."
        )


def lay_out(scene: Scene, space: Space | None = None) -> None:
    """Place a measured scene, to be as large as it can be in a space of some width and height.

    Without a space, a framed scene is made for a journal's column, and any other for a page.
    """
    space = space or (COLUMN if scene.is_framed else PAGE)
    hubs = scene.hubs
    rest = [node for name, node in scene.nodes.items() if name not in hubs]
    inner = [arc for arc in scene.arcs if arc.parent not in hubs and arc.child not in hubs]
    spokes = [arc for arc in scene.arcs if arc.parent in hubs or arc.child in hubs]
    centres = [scene.nodes[name] for name in hubs]
    if scene.is_framed and rest:
        _place(rest, inner, space)
        _add_frame(scene, rest, inner)
    elif not hubs or not rest:
        _place(list(scene.nodes.values()), scene.arcs, space)
    elif not inner and len(rest) > 4:
        _flank(centres, rest)
        route(scene, spokes)
    else:
        sideways = _place(rest, inner, space)
        _set_apart(centres, rest, inner, sideways)
        route(scene, spokes)
    _shift_to_origin(scene)


def lay_out_for_screen(scene: Scene, space: Space) -> None:
    """`lay_out`; but a small graph that would have to shrink is folded into columns, if that helps."""
    lay_out(scene, space)
    overflow = space.overflow(scene.width, scene.height)
    if overflow <= _SLIGHT_OVERFLOW or len(scene.nodes) > _MOST_IN_COLUMNS or scene.is_framed:
        return
    graph = nx.DiGraph()
    graph.add_nodes_from(scene.nodes)
    graph.add_edges_from((a.parent, a.child) for a in scene.arcs if a.parent not in scene.hubs)
    sources = [name for name in graph if not graph.in_degree(name)]
    walks = (name for root in [*sources, *graph] for name in nx.dfs_preorder_nodes(graph, root))
    nodes = [scene.nodes[name] for name in dict.fromkeys([*scene.hubs, *walks])]
    trial = [copy.copy(node) for node in nodes]
    overflows = {n: space.overflow(*place_in_columns(trial, n)) for n in range(1, len(nodes) + 1)}
    n_columns = min(overflows, key=overflows.__getitem__)
    if overflows[n_columns] * _WORTH_FOLDING < overflow:
        place_in_columns(nodes, n_columns)
        if scene.arcs:
            route(scene, scene.arcs)
        _shift_to_origin(scene)


def lay_out_at(scene: Scene, positions: Mapping[Hashable, Any]) -> None:
    """Put a measured scene's nodes at given points, spread just so far that no two boxes touch."""
    check_known("position for the node", scene.nodes, positions, " in pos=")
    nodes = list(scene.nodes.values())
    try:
        points = np.array([positions[name] for name in scene.nodes], float).reshape(len(nodes), 2)
    except (TypeError, ValueError):
        raise PgmBayesError("pos must map each node to its x and y.") from None
    sizes = np.array([(node.width, node.height) for node in nodes]).reshape(-1, 2) + 0.9 * GAP
    scale = 1.0
    for at in range(1, len(nodes)):
        with np.errstate(divide="ignore", invalid="ignore"):
            needed = (sizes[:at] + sizes[at]) / 2 / np.abs(points[:at] - points[at])
        scale = np.maximum(scale, needed.min(axis=1).max())
    if not (
        np.isfinite(points).all() and np.isfinite(scale) and scale * np.ptp(points) <= _LONGEST_SIDE
    ):
        raise PgmBayesError(
            "Some points in pos are too near one another for their boxes, or are no numbers."
        )
    for node, (x, y) in zip(nodes, (points * scale).tolist()):
        node.x, node.y = x, y
    if scene.is_framed:
        _add_frame(scene, [node for node in nodes if node.name not in scene.hubs], [])
    if scene.arcs:
        route(scene, scene.arcs)
    _shift_to_origin(scene)


def _add_frame(scene: Scene, nodes: list[Node], arcs: list[Arc]) -> None:
    """A frame around some nodes, with the hub above it."""
    left, bottom, right, top = np.add(
        _extent(nodes, arcs), np.array([-1, -1, 1, 1]) * 0.7 * GAP
    ).tolist()
    scene.frame = Box(left, bottom, right - left, top - bottom)
    hub = scene.nodes[scene.hubs[0]]
    hub.x, hub.y = (left + right) / 2, top + 30 + hub.height / 2


def _place(nodes: list[Node], arcs: list[Arc], space: Space) -> bool:
    """Lay out by ranks, downward or rightward, whichever fits better. True means rightward."""
    linked = {name for arc in arcs for name in (arc.parent, arc.child)}
    boxes = [node for node in nodes if node.name in linked]
    sideways = False
    if boxes:
        graphs = [_ranked(boxes, arcs, "TB")]
        if len(boxes) > 4 and len(arcs) < 600 and _overflow(graphs[0], space) > _SLIGHT_OVERFLOW:
            graphs.append(_ranked(boxes, arcs, "LR"))
        best = min(graphs, key=lambda graph: _overflow(graph, space))
        sideways = best is not graphs[0]
        for at, node in enumerate(boxes):
            node.x, node.y = _point(best.get_node(at).attr["pos"])
        for edge in best.edges():
            _read_curve(arcs[int(edge.attr["id"])], edge.attr["pos"])
        if space.is_narrow and _overflow(best, space) > _SLIGHT_OVERFLOW and is_forest(arcs):
            place_as_outline(boxes, arcs)
    loose = [node for node in nodes if node.name not in linked]
    if loose:
        left, bottom, right, _ = _extent(boxes, arcs)
        area = sum((node.width + GAP) * (node.height + GAP) for node in loose)
        width = max(right - left, math.sqrt(area * 1.4 * space.width / space.height), space.width)
        _place_in_rows(loose, (left + right) / 2, bottom - 1.5 * GAP, width)
    return sideways


def _overflow(graph: pygraphviz.AGraph, space: Space) -> float:
    _, _, width, height = map(float, graph.graph_attr["bb"].split(","))
    return space.overflow(width, height)


def _ranked(nodes: list[Node], arcs: list[Arc], direction: str) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(
        directed=True, strict=False, rankdir=direction, nodesep=GAP / 72, ranksep=0.5
    )
    if len(arcs) > 400:  # Bounded effort, and straight pieces where curves would take minutes.
        splines = "spline" if len(arcs) < 2500 else "line"
        graph.graph_attr.update(nslimit=2, nslimit1=2, mclimit=0.3, splines=splines)
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    number = {node.name: at for at, node in enumerate(nodes)}
    for at, node in enumerate(nodes):
        graph.add_node(at, width=node.width / 72, height=node.height / 72)
    for at, arc in enumerate(arcs):
        head = {"arrowsize": arc.head_length / 10} if arc.directed else {"dir": "none"}
        graph.add_edge(number[arc.parent], number[arc.child], key=str(at), id=at, **head)
    with _GRAPHVIZ, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Graphviz warns of fonts it won't use.
        graph.layout("dot")
    return graph


def _point(text: str) -> tuple[float, float]:
    x, y = text.split(",")[-2:]
    return float(x), float(y)


def _read_curve(arc: Arc, text: str) -> None:
    parts = text.replace("\\\n", "").split()
    arc.points = np.array([_point(part) for part in parts if part[0] not in "se"])
    arc.tip = np.array(_point(parts[0])) if parts[0][0] == "e" else arc.points[-1].copy()


def _place_in_rows(nodes: list[Node], middle: float, top: float, width: float) -> None:
    """Set nodes that have no arc in centred rows."""
    rows: list[list[Node]] = [[]]
    for node in nodes:
        if rows[-1] and sum(each.width + GAP for each in rows[-1]) + node.width > width:
            rows.append([])
        rows[-1].append(node)
    for row in rows:
        x = middle - (sum(node.width + GAP for node in row) - GAP) / 2
        for node in row:
            node.x, node.y = x + node.width / 2, top - node.height / 2
            x += node.width + GAP
        top -= max(node.height for node in row) + GAP


def _flank(hubs: list[Node], nodes: list[Node]) -> None:
    """A star: the hubs in the middle, and the rest in columns on both sides."""
    pitch = max(node.height for node in nodes) + 11
    breadth = max(node.width for node in nodes) + 44
    n_pairs = max(1, int(math.sqrt(len(nodes) * pitch / breadth) / 2 + 0.2))
    n_rows = -(-len(nodes) // (2 * n_pairs))
    clear = max(hub.width for hub in hubs) / 2 + 50 + 0.12 * n_rows * pitch
    for at, node in enumerate(nodes):
        column, row = divmod(at, n_rows)
        side, depth = (-1, n_pairs - 1 - column) if column < n_pairs else (1, column - n_pairs)
        node.x = side * (clear + depth * breadth + node.width / 2)
        node.y = ((n_rows - 1) / 2 - row) * pitch
    step = max(max(hub.height for hub in hubs) + 40, n_rows * pitch / 3)
    for at, hub in enumerate(hubs):
        hub.x, hub.y = 0.0, ((len(hubs) - 1) / 2 - at) * step


def _set_apart(hubs: list[Node], nodes: list[Node], arcs: list[Arc], sideways: bool) -> None:
    """Put the hubs before the first rank."""
    left, bottom, right, top = _extent(nodes, arcs)
    for hub in reversed(hubs):
        if sideways:
            hub.x, hub.y = left - 40 - 0.05 * (top - bottom) - hub.width / 2, (bottom + top) / 2
            left = hub.left
        else:
            hub.x, hub.y = (left + right) / 2, top + 36 + 0.05 * (right - left) + hub.height / 2
            top = hub.top


def _extent(nodes: list[Node], arcs: list[Arc]) -> tuple[float, float, float, float]:
    corners = [[(n.left, n.y - n.height / 2), (n.x + n.width / 2, n.top)] for n in nodes]
    points = np.vstack([*corners, *(arc.points for arc in arcs)] or [np.zeros((1, 2))])
    return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())  # type: ignore[return-value]


def _shift_to_origin(scene: Scene) -> None:
    """Move everything to lie within a margin of the origin."""
    left, bottom, right, top = _extent(list(scene.nodes.values()), scene.arcs)
    if frame := scene.frame:
        left, bottom, right = (
            min(left, frame.left),
            frame.bottom,
            max(right, frame.left + frame.width),
        )
        scene.frame = frame._replace(left=frame.left - left + MARGIN, bottom=MARGIN)
    shift = np.array([MARGIN - left, MARGIN - bottom])
    for node in scene.nodes.values():
        node.x, node.y = float(node.x + shift[0]), float(node.y + shift[1])
    for arc in scene.arcs:
        arc.points, arc.tip = arc.points + shift, arc.tip + shift
    scene.width, scene.height = right - left + 2 * MARGIN, top - bottom + 2 * MARGIN
