"""Writing a graph in Graphviz's DOT language."""

from typing import Any

from pgm_bayes.io.formats.placed_graph import placed_graph
from pgm_bayes.io.formats.safe_xml import xml_text
from pgm_bayes.plotting import palette, views

_NODE_DEFAULTS = 'shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12'


def write_dot(source: Any) -> str:
    """Write a graph. `neato -n` keeps the positions, and `dot` makes its own."""
    graph, scene, ids = placed_graph(source)
    lines = ["digraph {", f"  node [{_NODE_DEFAULTS}];"]
    for name, node in graph.nodes(data=True):
        style = palette.NODES[scene.nodes[name].style]
        fields = {key: node[key] for key in ("role", "states") if key in node}
        fields["label"] = node["label"].replace("&", "&amp;")  # Graphviz expands entities here.
        fields["pos"] = f"{node['x']},{node['y']}"
        fields.update(fillcolor=style.fill, color=style.border, fontcolor=style.text)
        lines.append(_statement([ids[name]], fields))
    for arc in views.structure(graph).arcs:
        edge = graph.edges[arc.parent, arc.child]
        fields = {key: edge[key] for key in ("kind", "strength") if key in edge}
        fields["color"] = palette.ARCS[arc.style].colour
        fields["penwidth"] = f"{arc.width:.2f}"
        fields["dir"] = "forward" if arc.directed else "none"
        lines.append(_statement([ids[arc.parent], ids[arc.child]], fields))
    return "\n".join([*lines, "}", ""])


def _statement(ids: list[str], fields: dict[str, object]) -> str:
    """The line for a node, given one id, or for an arc, given two."""
    attributes = ", ".join(f"{key}={_quoted(value)}" for key, value in fields.items())
    return f"  {' -> '.join(map(_quoted, ids))} [{attributes}];"


def _quoted(value: object) -> str:
    escaped = xml_text(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
