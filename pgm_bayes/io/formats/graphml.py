"""Graphs as GraphML, with the positions and colours of `draw`."""

import numbers
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from pgm_bayes.errors import PgmBayesError, listed, shown, warn
from pgm_bayes.io.formats.notes import is_printed_as
from pgm_bayes.io.formats.placed_graph import placed_graph
from pgm_bayes.io.formats.safe_xml import Element, add, parse_xml, serialise, xml_text
from pgm_bayes.io.labels import labels_from_text, labels_to_text
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.scene import Node, Scene

Attributes = Mapping[Hashable, object]

_EXACT_NAME = "pgm_bayes_name"
# yEd's graphics extend GraphML, so the file names the schema that has them.
_SCHEMA = (
    "http://graphml.graphdrawing.org/xmlns "
    "http://www.yworks.com/xml/schema/graphml/1.1/ygraphml.xsd"
)
_DERIVED = "pgm_bayes derives this from the arc's strength or frequency."
_LEAST_WEIGHT = 1e-3  # Of the largest. Gephi's layouts and measures need weights above zero.
_GEPHI_KEYS = {"node": ("label", "x", "y"), "edge": ("weight",)}
_YED_LABELS = ("nodelabel", "edgelabel", "label", "label.text")  # The last two are yEd Live's.
_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}
# GraphML's types are Java's, and Java cannot read Python's "inf" or "nan".
_SPELLINGS = {
    "True": "true",
    "False": "false",
    "inf": "Infinity",
    "-inf": "-Infinity",
    "nan": "NaN",
}
_READERS = {
    "boolean": lambda text: text.strip().lower() in ("true", "1"),
    "int": int,
    "long": int,
    "float": float,
    "double": float,
}


def _plain(value: Any) -> bool | int | float | str:
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (bool, int, float) else xml_text(value)


def _data_text(value: Any) -> str:
    plain = _plain(value)
    return plain if isinstance(plain, str) else _SPELLINGS.get(str(plain), str(plain))


def write_graphml(source: Any, scene: Scene | None = None) -> str:
    """Gephi shows `label`, `x` and `y`; Cytoscape shows `name`; yEd reads its own graphics."""
    graph, scene, ids = placed_graph(source, scene)
    for name, attributes in graph.nodes(data=True):
        attributes["name"] = attributes["label"]
        if ids[name] != name:
            attributes[_EXACT_NAME] = labels_to_text([name])
    weights = _weights(graph)
    nx.set_edge_attributes(graph, weights, "weight")
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    root.set("xmlns:y", "http://www.yworks.com/xml/graphml")
    root.set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
    root.set("xsi:schemaLocation", _SCHEMA)
    groups = {"graph": [graph.graph], "node": graph.nodes.values(), "edge": graph.edges.values()}
    keys = {domain: _declare(root, domain, group) for domain, group in groups.items()}
    for key in root.findall("key[@id='weight']") if weights else ():
        add(key, "desc", _DERIVED)
    add(root, "key", id="graphics", **{"for": "node", "yfiles.type": "nodegraphics"})

    def add_data(element: ElementTree.Element, attributes: Attributes) -> None:
        for name, value in attributes.items():
            if value is not None:
                add(element, "data", _data_text(value), key=keys[element.tag][name])

    body = add(root, "graph", edgedefault="directed")
    add_data(body, graph.graph)
    for name, attributes in graph.nodes(data=True):
        element = add(body, "node", id=ids[name])
        _add_yed_shape(element, scene.nodes[name], attributes["label"])
        add_data(element, attributes)
    for parent, child, attributes in graph.edges(data=True):
        add_data(add(body, "edge", source=ids[parent], target=ids[child]), attributes)
    return serialise(root)


def _weights(graph: nx.DiGraph) -> dict[tuple[Hashable, Hashable], float]:
    """A mixture's frequencies, or else the strengths; but none if the user gave weights."""
    if nx.get_edge_attributes(graph, "weight"):
        return {}
    values = nx.get_edge_attributes(graph, "frequency") or nx.get_edge_attributes(graph, "strength")
    positive = {
        arc: float(value)
        for arc, value in values.items()
        if isinstance(value, numbers.Real) and 0 < float(value) < np.inf
    }
    if not positive:
        return dict.fromkeys(graph.edges, 1.0)
    least = min(min(positive.values()), _LEAST_WEIGHT * max(positive.values()))
    return {arc: positive.get(arc, least) for arc in graph.edges}


def _add_yed_shape(element: ElementTree.Element, box: Node, label: str) -> None:
    style = palette.NODES[box.look]
    shape = add(add(element, "data", key="graphics"), "y:ShapeNode")
    left, top = box.x - box.width / 2, -box.y - box.height / 2  # yEd's y runs down.
    geometry = {"x": left, "y": top, "width": box.width, "height": box.height}
    add(shape, "y:Geometry", **{key: round(value, 2) for key, value in geometry.items()})
    add(shape, "y:Fill", color=style.fill)
    add(shape, "y:BorderStyle", color=style.border, type="line", width=style.border_width)
    if label.lower().startswith("<html"):  # yEd would render it as markup.
        label = f" {label}"
    add(shape, "y:NodeLabel", label, textColor=style.text)
    add(shape, "y:Shape", type="roundrectangle")


def _declare(root: ElementTree.Element, domain: str, group: Iterable[Attributes]) -> dict[Any, str]:
    """Declare one key for each attribute, of a type that holds all its values."""
    kinds: dict[Hashable, set[type]] = {}
    for attributes in group:
        for name, value in attributes.items():
            if value is not None:
                kinds.setdefault(name, set()).add(type(_plain(value)))
    keys: dict[Any, str] = {}
    for name, types in kinds.items():
        if types == {int, float}:
            types = {float}
        kind = types.pop() if len(types) == 1 else str
        # Gephi takes a label, a position or a weight from a key with that very id.
        is_for_gephi = name in _GEPHI_KEYS.get(domain, ())
        keys[name] = str(name) if is_for_gephi else f"{domain[0]}{len(keys)}"
        fields = {"for": domain, "attr.name": xml_text(name), "attr.type": _TYPES[kind]}
        add(root, "key", id=keys[name], **fields)
    return keys


def read_graphml(content: bytes) -> nx.DiGraph:
    """Read a directed graph. Where ids are a program's own (n0, n1…), labels name the nodes."""
    root = parse_xml(content)
    if root.tag != "graphml":
        raise PgmBayesError(f"This is not GraphML: it starts with <{root.tag}>.")
    body = root.one("graph")
    keys = {key.attribute("id"): key for key in root.all("key")}
    if body.all("hyperedge") or any(node.all("graph") for node in body.all("node")):
        raise PgmBayesError("The file has nested graphs or hyperedges, which a DAG cannot hold.")
    nodes = {node.attribute("id"): _data(node, keys) for node in body.all("node")}
    names = _names(nodes, {node.attribute("id"): _drawn_label(node) for node in body.all("node")})
    if len(set(names.values()) - {None}) < len(body.all("node")):
        raise PgmBayesError("Two nodes have the same id or name.")
    graph = nx.DiGraph()
    graph.graph.update(_data(body, keys))
    graph.add_nodes_from((names[key], attributes) for key, attributes in nodes.items())
    notes = [note.text for key in keys.values() for note in key.all("desc")]
    has_derived_weights = _DERIVED in notes
    for edge in body.all("edge"):
        ends = edge.attribute("source"), edge.attribute("target")
        if not set(ends) <= names.keys():
            raise edge.error(f"the edge {shown(ends)} has an end that is no node.")
        directed = str(body.attributes.get("edgedefault") != "undirected").lower()
        if edge.attributes.get("directed", directed) != "true":
            raise edge.error(f"the edge {shown(ends)} has no direction.")
        attributes = _data(edge, keys)
        if has_derived_weights:  # They would go stale, and networkx would take them for lengths.
            attributes.pop("weight", None)
        if drawn := _drawn_label(edge):
            attributes["label"] = drawn
        graph.add_edges_from([(names[ends[0]], names[ends[1]], attributes)])
    return graph


def _drawn_label(element: Element) -> str:
    """The first label with text in yEd's graphics."""
    labels = (inner for inner in element.walk() if inner.tag in _YED_LABELS)
    texts = (label.attributes.get("text", label.text).strip() for label in labels)
    return next(filter(None, texts), "")


def _names(nodes: dict[str, dict[str, Any]], drawn: dict[str, str]) -> dict[str, Hashable]:
    """Each id's node name. The attributes lose their note, and take a label edited in yEd."""
    are_numbered = all(key.lstrip("n").isdigit() for key in nodes)
    labels: dict[str, Any] = {}
    names: dict[str, Hashable] = {}
    for key, attributes in nodes.items():
        is_edited = _take_drawn_label(attributes, drawn[key])
        labels[key] = attributes.get("label", attributes.get("name"))
        # yEd numbers the nodes that it adds, and usually all the others too.
        if drawn[key] and (is_edited or are_numbered or re.fullmatch("n[0-9]+", key)):
            names[key] = labels[key]
        if note := attributes.pop(_EXACT_NAME, None):
            exact = labels_from_text(str(note))[0]
            if labels[key] is None or is_printed_as(exact, str(labels[key])):
                labels[key] = names[key] = exact
            else:
                names[key] = labels[key]
    if are_numbered and len(set(labels.values()) - {None}) == len(nodes):
        return {key: label if label != "" else names.get(key, key) for key, label in labels.items()}
    counts = Counter(names.get(key, key) for key in nodes)
    if repeated := [name for name, count in counts.items() if count > 1]:
        warn(f"Several nodes are labelled {listed(repeated)}, so their ids name them.")
    return {key: names[key] if key in names and counts[names[key]] == 1 else key for key in nodes}


def _take_drawn_label(attributes: dict[str, Any], drawn: str) -> bool:
    """Whether the drawn label replaced another. yEd leaves the data as it was after an edit."""
    stored = attributes.get("label", "")
    if not drawn or drawn == str(stored).strip():
        return False
    if stored and attributes.get("name") == stored:
        attributes["name"] = drawn
    attributes["label"] = drawn
    return bool(stored)


def _data(element: Element, keys: dict[str, Element]) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    entries: list[tuple[Element | None, Element]] = []
    for declared in keys.values():
        if declared.attributes.get("for", "all") in (element.tag, "all"):
            entries += [(declared, default) for default in declared.all("default")]
    entries += [(keys.get(data.attribute("key")), data) for data in element.all("data")]
    for key, data in entries:
        if key is None:
            raise data.error(f"the key {shown(data.attribute('key'))} is not declared.")
        if "attr.name" in key.attributes and not data.children:
            reader: Any = _READERS.get(key.attributes.get("attr.type", ""), str)
            try:
                if data.text.strip() or reader is str:
                    attributes[key.attributes["attr.name"]] = reader(data.text)
            except ValueError:
                raise data.error(f"{shown(data.text)} is not a number.") from None
    return attributes
