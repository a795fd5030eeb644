"""Graphs as GraphML and DOT, with the positions and colours of `draw`."""

import json
from collections.abc import Hashable, Mapping
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from pgm_bayes.errors import PgmBayesError, TooLargeError, shown
from pgm_bayes.io.formats.safe_xml import Element, add, parse_xml, serialise, xml_text
from pgm_bayes.io.labels import label_to_json, labels_from_text, labels_to_text
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.plotting import palette, views
from pgm_bayes.plotting.figures import house_style
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.plotting.layout import check_size, lay_out
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.structures.dags import ATTRIBUTE, arc_frequencies, as_graph

_EXACT_NAME = "pgm_bayes_name"
_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}
_READERS = {
    "boolean": lambda text: text.strip().lower() in ("true", "1"),
    "int": int,
    "long": int,
    "float": float,
    "double": float,
}


def _placed(graph: nx.DiGraph, is_mixture: bool) -> Scene:
    scene = views.frequencies(graph) if is_mixture else views.structure(graph)
    try:
        check_size(scene)
        with house_style():
            scene.measure(families_for(scene.texts(), quiet=True))
        lay_out(scene)
    except TooLargeError:  # Graph viewers are where such a graph should go: start it on a grid.
        side = int(len(graph) ** 0.5) + 1
        for at, node in enumerate(scene.nodes.values()):
            node.x, node.y, node.width, node.height = (
                200.0 * (at % side),
                80.0 * (at // side),
                120.0,
                28.0,
            )
    return scene


def _described(
    source: Any, scene: Scene | None = None
) -> tuple[nx.DiGraph, Scene, dict[Hashable, str]]:
    """A copy of the graph with roles, states and positions; its scene; and each node's id."""
    networks = networks_in(source)
    graphs = [as_graph(network) for network in networks]
    graph = graphs[0].copy() if len(graphs) == 1 else arc_frequencies(graphs)
    scene, states = scene or _placed(graph, len(graphs) > 1), getattr(networks[0], "states", {})
    for name, attributes in graph.nodes(data=True):
        attributes.setdefault("role", ATTRIBUTE)
        attributes.update(
            label=xml_text(name), x=round(scene.nodes[name].x, 2), y=round(scene.nodes[name].y, 2)
        )
        if name in states and all(n.states.get(name) == states[name] for n in networks[1:2]):
            attributes["states"] = json.dumps(
                [label_to_json(s) for s in states[name]], ensure_ascii=False
            )
    for _, _, attributes in graph.edges(data=True):
        attributes.setdefault("kind", ATTRIBUTE)
    ids: dict[Hashable, str] = {}
    taken = set()
    for name in graph:
        ids[name] = xml_text(name) or "_"
        while ids[name] in taken:  # As when there are both 1 and "1".
            ids[name] += "_"
        taken.add(ids[name])
    return graph, scene, ids


def _plain(value: Any) -> bool | int | float | str:
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (bool, int, float) else xml_text(value)


def write_graphml(source: Any, scene: Scene | None = None) -> str:
    """Gephi shows `label`, `x` and `y`; Cytoscape shows `name`; yEd reads its own graphics."""
    graph, scene, ids = _described(source, scene)
    for name, attributes in graph.nodes(data=True):
        attributes["name"] = attributes["label"]
        if ids[name] != name:
            attributes[_EXACT_NAME] = labels_to_text([name])
    namespaces = {
        "xmlns": "http://graphml.graphdrawing.org/xmlns",
        "xmlns:y": "http://www.yworks.com/xml/graphml",
    }
    root = ElementTree.Element("graphml", namespaces)
    groups = {"graph": [graph.graph], "node": graph.nodes.values(), "edge": graph.edges.values()}
    keys = {domain: _declare(root, domain, group) for domain, group in groups.items()}
    add(root, "key", id="graphics", **{"for": "node", "yfiles.type": "nodegraphics"})

    def add_data(element: ElementTree.Element, domain: str, attributes: Mapping[Any, Any]) -> None:
        for name, value in attributes.items():
            if value is not None:
                plain = _plain(value)
                add(
                    element,
                    "data",
                    str(plain).lower() if type(plain) is bool else str(plain),
                    key=keys[domain][name],
                )

    body = add(root, "graph", edgedefault="directed")
    add_data(body, "graph", graph.graph)
    for name, attributes in graph.nodes(data=True):
        element, box = add(body, "node", id=ids[name]), scene.nodes[name]
        style, shape = (
            palette.NODES[box.style],
            add(add(element, "data", key="graphics"), "y:ShapeNode"),
        )
        corner = {"x": box.x - box.width / 2, "y": -box.y - box.height / 2}  # yEd's y runs down.
        add(
            shape,
            "y:Geometry",
            **{
                k: round(v, 2)
                for k, v in {**corner, "width": box.width, "height": box.height}.items()
            },
        )
        add(shape, "y:Fill", color=style.fill)
        add(shape, "y:BorderStyle", color=style.border, type="line", width=style.border_width)
        # yEd would render a label that starts with <html> as markup.
        add(
            shape,
            "y:NodeLabel",
            " " * attributes["label"].lower().startswith("<html") + attributes["label"],
            textColor=style.text,
        )
        add(shape, "y:Shape", type="roundrectangle")
        add_data(element, "node", attributes)
    for parent, child, attributes in graph.edges(data=True):
        add_data(add(body, "edge", source=ids[parent], target=ids[child]), "edge", attributes)
    return serialise(root)


def _declare(root: ElementTree.Element, domain: str, group: Any) -> dict[Any, str]:
    """Declare one key for each attribute, of a type that holds all its values."""
    kinds: dict[Any, set[type]] = {}
    for attributes in group:
        for name, value in attributes.items():
            if value is not None:
                kinds.setdefault(name, set()).add(type(_plain(value)))
    keys: dict[Any, str] = {}
    for name, found in kinds.items():
        kind = found.pop() if len(found) == 1 else float if found == {int, float} else str
        # Gephi takes a label or a position from a key with that very id.
        keys[name] = (
            name if domain == "node" and name in ("label", "x", "y") else f"{domain[0]}{len(keys)}"
        )
        add(
            root,
            "key",
            id=keys[name],
            **{"for": domain, "attr.name": xml_text(name), "attr.type": _TYPES[kind]},
        )
    return keys


def read_graphml(content: bytes) -> nx.DiGraph:
    """Read a directed graph. Where ids are a program's own (n0, n1…), labels name the nodes."""
    root = parse_xml(content)
    if root.tag != "graphml":
        raise PgmBayesError(f"This is not GraphML: it starts with <{root.tag}>.")
    body, keys = root.one("graph"), {key.attribute("id"): key for key in root.all("key")}
    if body.all("hyperedge") or any(node.all("graph") for node in body.all("node")):
        raise PgmBayesError("The file has nested graphs or hyperedges, which a DAG cannot hold.")
    nodes = {node.attribute("id"): _data(node, keys) for node in body.all("node")}
    labels = [each.get("label", each.get("name")) for each in nodes.values()]
    numbered = all(key.lstrip("n").isdigit() for key in nodes) and None not in labels
    names = dict(zip(nodes, labels if numbered and len(set(labels)) == len(labels) else nodes))
    for key, attributes in nodes.items():
        if _EXACT_NAME in attributes:
            names[key] = labels_from_text(str(attributes.pop(_EXACT_NAME)))[0]
    if len(set(names.values()) - {None}) < len(body.all("node")):
        raise PgmBayesError("Two nodes have the same id or name.")
    graph = nx.DiGraph()
    graph.graph.update(_data(body, keys))
    graph.add_nodes_from((names[key], attributes) for key, attributes in nodes.items())
    for edge in body.all("edge"):
        ends = edge.attribute("source"), edge.attribute("target")
        if not set(ends) <= names.keys():
            raise PgmBayesError(
                f"Line {edge.line}: the edge {shown(ends)} has an end that is no node."
            )
        directed = str(body.attributes.get("edgedefault") != "undirected").lower()
        if edge.attributes.get("directed", directed) != "true":
            raise PgmBayesError(f"Line {edge.line}: the edge {shown(ends)} has no direction.")
        graph.add_edges_from([(names[ends[0]], names[ends[1]], _data(edge, keys))])
    return graph


def _data(element: Element, keys: dict[str, Element]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    defaults = [
        (key, default)
        for key in keys.values()
        if key.attributes.get("for", "all") in (element.tag, "all")
        for default in key.all("default")
    ]
    for key, data in [
        *defaults,
        *((keys.get(data.attribute("key")), data) for data in element.all("data")),
    ]:
        if key is None:
            raise PgmBayesError(
                f"Line {data.line}: the key {shown(data.attribute('key'))} is not declared."
            )
        if drawn := [inner for inner in data.walk() if inner.tag == "nodelabel"]:
            found.setdefault("label", drawn[0].text.strip())
        elif "attr.name" in key.attributes and not data.children:
            reader: Any = _READERS.get(key.attributes.get("attr.type", ""), str)
            try:
                if data.text.strip() or reader is str:
                    found[key.attributes["attr.name"]] = reader(data.text)
            except ValueError:
                raise PgmBayesError(
                    f"Line {data.line}: {shown(data.text)} is not a number."
                ) from None
    return found


def write_dot(source: Any) -> str:
    """Graphviz's language. `neato -n` keeps the positions, and `dot` makes its own."""
    graph, scene, ids = _described(source)
    lines = [
        "digraph {",
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12];',
    ]
    for name, attributes in graph.nodes(data=True):
        style = palette.NODES[scene.nodes[name].style]
        own = {key: attributes[key] for key in ("role", "states") if key in attributes}
        looks = {"fillcolor": style.fill, "color": style.border, "fontcolor": style.text}
        # In a label, Graphviz reads &amp; and the like as entities.
        own |= {
            "label": attributes["label"].replace("&", "&amp;"),
            "pos": f"{attributes['x']},{attributes['y']}",
        }
        lines.append(f"  {_quoted(ids[name])} [{_listed(own | looks)}];")
    for arc in views.structure(graph).arcs:
        attributes = graph.edges[arc.parent, arc.child]
        own = {key: attributes[key] for key in ("kind", "strength") if key in attributes}
        looks = {
            "color": palette.ARCS[arc.style].colour,
            "penwidth": f"{arc.width:.2f}",
            "dir": "forward" if arc.directed else "none",
        }
        lines.append(
            f"  {_quoted(ids[arc.parent])} -> {_quoted(ids[arc.child])} [{_listed(own | looks)}];"
        )
    return "\n".join([*lines, "}", ""])


def _quoted(value: Any) -> str:
    return (
        '"' + xml_text(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    )


def _listed(attributes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_quoted(value)}" for key, value in attributes.items())
