"""Writing a graph in Graphviz's DOT language."""

import re
from collections.abc import Hashable
from typing import Any

from pgm_bayes.io.formats.placed_graph import placed_graph
from pgm_bayes.io.formats.safe_xml import xml_text
from pgm_bayes.plotting import palette, views

_NODE_DEFAULTS = 'shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12'
# In quotes, Graphviz keeps backslashes as written, but an odd one escapes a quote or a line end.
_UNQUOTABLE = re.compile(r'(?<!\\)(?:\\\\)*\\(?=["\n]|\Z)')


def write_dot(source: Any) -> str:
    """Write a graph. `neato -n` keeps the positions, and `dot` makes its own."""
    graph, scene, ids = placed_graph(source)
    ids = _writable(ids)
    lines = ["digraph {", f"  node [{_NODE_DEFAULTS}];"]
    if "numeric" in graph.graph:
        lines.append(f"  graph [numeric={_quoted(graph.graph['numeric'])}];")
    for name, node in graph.nodes(data=True):
        style = palette.NODES[scene.nodes[name].style]
        fields = {key: node[key] for key in ("role", "tier", "states") if key in node}
        if "states" in fields:  # JSON's other spelling of a quote needs no escape in DOT.
            fields["states"] = re.sub(r"\\.", _without_quote, str(fields["states"]))
        # Graphviz expands entities and escapes in a label only.
        label = node["label"].replace("&", "&amp;")
        fields["label"] = label.replace("\\", "\\\\").replace("\n", "\\n")
        fields["pos"] = f"{node['x']},{node['y']}"
        fields.update(fillcolor=style.fill, color=style.border, fontcolor=style.text)
        lines.append(_statement([ids[name]], fields))
    for arc in views.structure(graph).arcs:
        edge = graph.edges[arc.parent, arc.child]
        fields = {
            key: edge[key] for key in ("kind", "strength", "direction", "sign") if key in edge
        }
        fields["color"] = palette.ARCS[arc.style].colour
        fields["penwidth"] = f"{arc.width:.2f}"
        fields["dir"] = "forward" if arc.directed else "none"
        lines.append(_statement([ids[arc.parent], ids[arc.child]], fields))
    return "\n".join([*lines, "}", ""])


def _statement(ids: list[str], fields: dict[str, object]) -> str:
    """The line for a node, given one id, or for an arc, given two."""
    attributes = ", ".join(f"{key}={_quoted(value)}" for key, value in fields.items())
    return f"  {' -> '.join(map(_quoted, ids))} [{attributes}];"


def _without_quote(escape: re.Match[str]) -> str:
    return escape[0].replace('"', "u0022")


def _writable(ids: dict[Hashable, str]) -> dict[Hashable, str]:
    """The ids, with one more backslash in any that neither form of DOT string can hold."""
    writable = dict(ids)
    for name, text in ids.items():
        if _UNQUOTABLE.search(text) and not _fits_brackets(text):
            text = _UNQUOTABLE.sub(r"\g<0>\\", text)
            while text in writable.values():
                text += "_"
            writable[name] = text
    return writable


def _fits_brackets(text: str) -> bool:
    return "<" not in text and ">" not in text


def _quoted(value: object) -> str:
    text = xml_text(value)
    if _UNQUOTABLE.search(text) and _fits_brackets(text):
        return f"<{text}>"  # This form of string has no escapes.
    return '"' + _UNQUOTABLE.sub(r"\g<0>\\", text).replace('"', '\\"') + '"'
