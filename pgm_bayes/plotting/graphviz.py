"""Places and curves from Graphviz. It sees only numbered boxes, never the user's text."""

import itertools
import threading
import warnings
from collections.abc import Collection, Hashable, Mapping

import numpy as np
import pygraphviz

from pgm_bayes.plotting.scene import Arc, Node
from pgm_bayes.runtime.arrays import Array

_POINTS_PER_INCH = 72
# Past so many arcs, dot's effort is bounded; and then its curves would take minutes.
_MOST_FOR_FULL_EFFORT, _MOST_CURVES = 400, 2500
# neato's time to find ways between boxes grows with the cube of their number.
_MOST_OBSTACLES = 150
_LOCK = threading.Lock()  # The library keeps global state.


def place_in_ranks(
    nodes: list[Node],
    arcs: list[Arc],
    is_sideways: bool,
    gaps: tuple[float, float],
    ranks: Mapping[Hashable, int] | None = None,
    turned: Collection[tuple[Hashable, Hashable]] = (),
) -> None:
    """Give nodes their places and arcs their curves, by dot.

    `gaps` are those within a rank and between ranks. dot chooses the `ranks` if none are given.
    The arcs that are `turned` are laid out as if they ran from child to parent.
    """
    graph = _boxes(nodes)
    graph.graph_attr.update(
        rankdir="LR" if is_sideways else "TB",
        nodesep=gaps[0] / _POINTS_PER_INCH,
        ranksep=gaps[1] / _POINTS_PER_INCH,
    )
    if len(arcs) > _MOST_FOR_FULL_EFFORT:
        splines = "spline" if len(arcs) < _MOST_CURVES else "line"
        graph.graph_attr.update(nslimit=2, nslimit1=2, mclimit=0.3, splines=splines)
    number = {node.name: place for place, node in enumerate(nodes)}
    for key, arc in enumerate(arcs):
        tail, head = arc.parent, arc.child
        if (tail, head) in turned:
            tail, head = head, tail
        # Within a rank, minlen counts gaps between boxes, and one gap is too short for an arrow.
        is_flat = ranks is not None and ranks[tail] == ranks[head]
        length = round(gaps[1] / gaps[0] + 0.5) if is_flat else 1
        graph.add_edge(number[tail], number[head], key=str(key), id=key, minlen=length)
    if ranks is not None:
        _fix_ranks(graph, [ranks[node.name] for node in nodes])
    _run(graph, "dot")
    for place, node in enumerate(nodes):
        node.x, node.y = _points(graph.get_node(place).attr["pos"])[0].tolist()
    _read_curves(graph, arcs, nodes)


def shortest_ranks(n_nodes: int, arcs: list[tuple[int, int, int]]) -> list[int]:
    """The ranks that keep a DAG's arcs short. Each arc is a parent, a child and a weight."""
    graph = _boxes([Node(number, width=9, height=9) for number in range(n_nodes)])
    graph.graph_attr.update(splines="none", nslimit=1, mclimit=0.01)
    for key, (parent, child, weight) in enumerate(arcs):
        graph.add_edge(parent, child, key=str(key), weight=weight)
    _run(graph, "dot")
    depths = [-_points(graph.get_node(number).attr["pos"])[0, 1] for number in range(n_nodes)]
    return np.unique(depths, return_inverse=True)[1].tolist()


def route(nodes: list[Node], arcs: list[Arc], clearance: float = 6.0) -> None:
    """Give curves to arcs between placed nodes, by neato. Among very many nodes they are straight."""
    if not arcs:
        return
    graph = _boxes(nodes)
    graph.graph_attr.update(
        splines="true" if len(nodes) <= _MOST_OBSTACLES else "line",
        esep=f"+{clearance}",
        sep=f"+{clearance + 1}",
        notranslate="true",
    )
    number = {node.name: place for place, node in enumerate(nodes)}
    for place, node in enumerate(nodes):
        graph.get_node(place).attr["pos"] = f"{node.x:.2f},{node.y:.2f}"
    for key, arc in enumerate(arcs):
        graph.add_edge(number[arc.parent], number[arc.child], key=str(key), id=key)
    _run(graph, "nop")
    _read_curves(graph, arcs, nodes)


def _boxes(nodes: list[Node]) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(directed=True, strict=False)
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    graph.edge_attr.update(dir="none")
    for place, node in enumerate(nodes):
        width, height = node.width / _POINTS_PER_INCH, node.height / _POINTS_PER_INCH
        graph.add_node(place, width=width, height=height)
    return graph


def _fix_ranks(graph: pygraphviz.AGraph, ranks: list[int]) -> None:
    """Tie each rank to one link of an unseen chain."""
    links = {rank: f"rank{rank}" for rank in sorted(set(ranks))}
    members: dict[int, list[int | str]] = {rank: [link] for rank, link in links.items()}
    for number, rank in enumerate(ranks):
        members[rank].append(number)
    for rank, link in links.items():
        graph.add_node(link, width=0.01, height=0.01)
        graph.add_subgraph(members[rank], name=f"same{rank}", rank="same")
    for upper, lower in itertools.pairwise(links.values()):
        graph.add_edge(upper, lower, key="chain")


def _run(graph: pygraphviz.AGraph, program: str) -> None:
    with _LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Graphviz warns of fonts it won't use.
        graph.layout(program)


def _points(text: str) -> Array:
    return np.array([part.split(",") for part in text.replace("\\\n", "").split()], float)


def _read_curves(graph: pygraphviz.AGraph, arcs: list[Arc], nodes: list[Node]) -> None:
    boxes = {node.name: node for node in nodes}
    for edge in graph.edges():
        if not edge.attr["id"]:
            continue
        arc = arcs[int(edge.attr["id"])]
        parent, child = boxes[arc.parent], boxes[arc.child]
        if not edge.attr["pos"]:  # dot gives up on an arc now and then.
            start = parent.border_toward((child.x, child.y))
            arc.curve = np.linspace(start, child.border_toward(start), 4)
            continue
        curve = _points(edge.attr["pos"])
        # A curve may come from either end: that of a turned arc does, and of some within a rank.
        start_gap, end_gap = np.abs(parent.distance_to(curve[[0, -1]]))
        arc.curve = curve if start_gap <= end_gap or parent is child else curve[::-1]
