"""The arcs of a learned graph whose direction the data did not settle."""

from collections.abc import Hashable, Iterator

import networkx as nx

from pgm_bayes.structures.dags import Arc
from pgm_bayes.structures.equivalence import cpdag
from pgm_bayes.structures.pdag import Pdag
from pgm_bayes.structures.record import LearningRecord

HOW_TO_SETTLE = (
    "Settle a direction with tiers= or required= in the search; or, to take the arcs as drawn, "
    "use list(graph.edges) in place of the graph."
)


def open_arcs(dag: nx.DiGraph) -> list[Arc]:
    """The arcs that could as well run the other way. A graph that the user typed has none.

    An arc's own `oriented` has the last word. Without one, the arc of a learned graph is open if it
    is reversible among the equivalent graphs that obey the search's constraints.
    """
    marks = nx.get_edge_attributes(dag, "oriented")
    if is_learned(dag) and len(marks) < dag.number_of_edges():
        settled = [arc for arc, is_oriented in marks.items() if is_oriented]
        required = [arc for arc in LearningRecord.of(dag).required or () if dag.has_edge(*arc)]
        equivalent = cpdag(dag, required=[*required, *settled])
        marks = {arc: equivalent.edges[arc]["directed"] for arc in dag.edges} | marks
    return [arc for arc in dag.edges if not marks.get(arc, True)]


def is_learned(dag: nx.DiGraph) -> bool:
    """A search names its method or its criterion, and a consensus gives its arcs' directions."""
    was_searched = "method" in dag.graph or "criterion" in dag.graph
    return was_searched or bool(nx.get_edge_attributes(dag, "direction"))


def marked_dag(graph: nx.DiGraph) -> nx.DiGraph:
    """For a graph from `cpdag`, one of its DAGs with the open arcs marked. Any other is as it was."""
    links = [(a, b) for a, b, directed in graph.edges(data="directed") if directed is False]
    if not links:
        return graph
    dag = graph.copy()
    dag.remove_edges_from(links)
    nx.set_edge_attributes(dag, True, "oriented")
    pdag = _partly_directed(graph, links)
    dag.add_edges_from((*arc, {"oriented": False}) for arc in pdag.open_arcs())
    return dag


def orientations_at(dag: nx.DiGraph, node: Hashable) -> Iterator[nx.DiGraph]:
    """An equivalent DAG for each way that the open arcs at a node can run, the given one first."""
    yield dag
    links = open_arcs(dag)
    if not any(node in link for link in links):
        return
    waiting = [_partly_directed(dag, links)]
    while waiting:
        pdag = waiting.pop()
        if not pdag.links[node]:
            if pdag.parents[node].keys() != dag.pred[node].keys():
                yield _completed(pdag)
            continue
        neighbour = next(iter(pdag.links[node]))
        for arc in ((neighbour, node), (node, neighbour)):
            if pdag.can_direct(*arc):
                branch = pdag.copy()
                branch.direct(*arc)
                branch.propagate()
                waiting.append(branch)


def _partly_directed(graph: nx.DiGraph, links: list[Arc]) -> Pdag[Hashable]:
    pdag = Pdag(graph, graph.edges)
    undirected = set(links)
    for arc in graph.edges:
        if arc not in undirected:
            pdag.direct(*arc)
    return pdag


def _completed(pdag: Pdag[Hashable]) -> nx.DiGraph:
    dag = nx.DiGraph()
    dag.add_nodes_from(pdag.links)
    dag.add_edges_from((parent, child) for child in dag for parent in pdag.parents[child])
    dag.add_edges_from(pdag.open_arcs())
    return dag
