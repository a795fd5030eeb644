"""What a picture shows: from graphs and models to scenes that are not yet laid out."""

from collections.abc import Hashable, Iterable

import networkx as nx
import numpy as np

from pgm_bayes.plotting.scene import Arc, Node, Scene
from pgm_bayes.structures.dags import ATTRIBUTE, CLASS, SUPER_PARENT, node_with_role


def hubs_of(graph: nx.DiGraph) -> list[Hashable]:
    """The class and the super-parent, where they touch so many nodes as to hide the rest."""
    special = [node_with_role(graph, role) for role in (CLASS, SUPER_PARENT)]
    return [node for node in special if node is not None and graph.degree(node) >= len(graph) / 2]


def structure(graph: nx.DiGraph) -> Scene:
    """The graph itself. Two opposite arcs, as in a CPDAG, are one line with no head."""
    roles = dict(graph.nodes(data="role"))
    nodes = {
        name: Node(name, role if role in (CLASS, SUPER_PARENT) else ATTRIBUTE)
        for name, role in roles.items()
    }
    hubs, order = hubs_of(graph), {name: at for at, name in enumerate(graph)}
    faint = [name for name in hubs if roles[name] == CLASS]
    only_star = all(parent in faint for parent, _ in graph.edges)
    arcs, weighed = [], []
    for parent, child, strength in graph.edges(data="strength"):
        arc = Arc(parent, child)
        if parent != child and graph.has_edge(child, parent):
            if order[parent] > order[child]:
                continue
            arc.style, arc.directed = "undirected", False
        elif parent in faint:
            arc.style, arc.width = ("star", 1.3) if only_star else (CLASS, 0.9)
        elif roles[parent] == SUPER_PARENT:
            arc.style = SUPER_PARENT
        if arc.style != CLASS and isinstance(strength, int | float) and np.isfinite(strength):
            weighed.append((arc, strength))
        arcs.append(arc)
    scene = Scene(nodes, arcs)
    scene.key += [("node", role, role) for role in (CLASS, SUPER_PARENT) if role in roles.values()]
    if any(not arc.directed for arc in arcs):
        scene.key += [("arc", ATTRIBUTE, "compelled"), ("line", "undirected", "reversible")]
    if len(weighed) > 1:
        set_widths(weighed)
        scene.key.append(("", "", "width: strength"))
    return scene


def set_widths(weighed: Iterable[tuple[Arc, float]], largest: float | None = None) -> None:
    """Widths grow with the root of strength, so that weak arcs can still be told apart."""
    weighed = list(weighed)
    largest = largest or max(strength for _, strength in weighed)
    for arc, strength in weighed:
        arc.width = 0.7 + 2.9 * (strength / largest) ** 0.5 if strength > 0 else 0.7
