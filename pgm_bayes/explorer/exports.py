"""The explorer's view as a file."""

import copy

import networkx as nx

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.explorer.state import State
from pgm_bayes.io.formats.graphml import write_graphml
from pgm_bayes.plotting.draw import paint_panels
from pgm_bayes.plotting.figures import FORMATS, finish, house_style, render
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.plotting.views import finding_text


def view_file(state: State, scene: Scene, form: str, dpi: float = 200) -> bytes:
    """The picture or the graph, with its findings and its rules."""
    if form == "graphml":
        return _graphml(state, scene).encode("utf-8", "backslashreplace")
    if form not in FORMATS:
        raise PgmBayesError(
            "A view is saved as .svg, .png, .pdf or .graphml. For the model, use pb.save(widget, path)."
        )
    with house_style():
        return render(finish(paint_panels([scene], None), None), form, dpi)


def _graphml(state: State, scene: Scene) -> str:
    graph = state.graph.copy()
    for name, findings in (("observed", state.evidence), ("set", state.interventions)):
        texts = {node: finding_text(value) for node, value in findings.items()}
        nx.set_node_attributes(graph, texts, name)
    nx.set_edge_attributes(graph, dict.fromkeys(state.rules.pinned, True), "pinned")
    if state.network is None or set(state.network.graph.edges) != set(graph.edges):
        return write_graphml(graph, scene)
    network = copy.copy(state.network)  # It adds each node's states.
    network.notes = graph
    return write_graphml(network, scene)
