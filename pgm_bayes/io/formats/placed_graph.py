"""What GraphML and DOT share: a graph with the positions and colours of `draw`."""

import json
from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx

from pgm_bayes.errors import TooLargeError
from pgm_bayes.io.formats.safe_xml import xml_text
from pgm_bayes.io.labels import label_to_json
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.plotting import views
from pgm_bayes.plotting.figures import house_style
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.plotting.layout import check_size, lay_out
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.structures.dags import ATTRIBUTE, arc_frequencies, as_graph
from pgm_bayes.structures.record import LearningRecord


class PlacedGraph(NamedTuple):
    """A copy of a graph with roles, states and positions; its scene; and each node's id."""

    graph: nx.DiGraph
    scene: Scene
    ids: dict[Hashable, str]


def placed_graph(source: Any, scene: Scene | None = None) -> PlacedGraph:
    """Prepare a model or a graph for writing. It is laid out, unless a `scene` is given."""
    networks = networks_in(source)
    graphs = [as_graph(network) for network in networks]
    is_mixture = len(graphs) > 1
    graph = arc_frequencies(graphs) if is_mixture else graphs[0].copy()
    if is_mixture and any(member.graph.get("numeric") == "linear" for member in graphs):
        graph.graph["numeric"] = "linear"
    scene = scene or _laid_out(views.frequencies(graph) if is_mixture else views.structure(graph))
    states = getattr(networks[0], "states", {})
    tiers = LearningRecord.of(graphs[0]).tiers or ()
    tier_of = {name: number for number, tier in enumerate(tiers, 1) for name in tier}
    for name, attributes in graph.nodes(data=True):
        box = scene.nodes[name]
        if name in tier_of:
            attributes["tier"] = tier_of[name]
        if box.display_name is not None:
            attributes["display_name"] = box.display_name
        if box.group is not None:
            attributes["group"] = scene.groups[box.group]
        attributes.setdefault("role", ATTRIBUTE)
        attributes.update(label=xml_text(name), x=round(box.x, 2), y=round(box.y, 2))
        if name in states and (not is_mixture or networks[1].states.get(name) == states[name]):
            labels = [label_to_json(state) for state in states[name]]
            attributes["states"] = json.dumps(labels, ensure_ascii=False)
    for attributes in graph.edges.values():
        attributes.setdefault("kind", ATTRIBUTE)
    ids: dict[Hashable, str] = {}
    taken = set()
    for name in graph:
        ids[name] = xml_text(name) or "_"
        while ids[name] in taken:  # As when there are both 1 and "1".
            ids[name] += "_"
        taken.add(ids[name])
    return PlacedGraph(graph, scene, ids)


def _laid_out(scene: Scene) -> Scene:
    try:
        check_size(scene)
        with house_style():
            scene.measure(families_for(scene.texts(), quiet=True))
        lay_out(scene)
    except TooLargeError:  # A graph viewer can lay out a larger graph, so a grid is enough.
        side = int(len(scene.nodes) ** 0.5) + 1
        for number, node in enumerate(scene.nodes.values()):
            node.x, node.y = 200.0 * (number % side), 80.0 * (number // side)
            node.width, node.height = 120.0, 28.0
    return scene
