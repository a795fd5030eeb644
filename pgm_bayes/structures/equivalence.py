"""Equivalence classes of DAGs, and distances between graphs."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx

from pgm_bayes.structures.dags import as_dag, as_graph

Arc = tuple[Hashable, Hashable]


def cpdag(graph: Any) -> nx.DiGraph:
    """Find the arcs on which all DAGs with the same independences agree.

    Parameters
    ----------
    graph : networkx.DiGraph, Network or fitted classifier

    Returns
    -------
    networkx.DiGraph
        An arc that could run either way is there in both directions, with ``directed=False``.

    Raises
    ------
    PgmBayesError
        If the graph has a cycle.

    References
    ----------
    Chickering (1995), A transformational characterization of equivalent Bayesian network
    structures.

    Examples
    --------
    >>> sorted(pb.cpdag([("a", "b"), ("b", "c")]).edges)
    [('a', 'b'), ('b', 'a'), ('b', 'c'), ('c', 'b')]
    >>> sorted(pb.cpdag([("a", "b"), ("c", "b")]).edges)
    [('a', 'b'), ('c', 'b')]
    """
    dag = as_dag(graph)
    place = {node: at for at, node in enumerate(nx.topological_sort(dag))}
    compelled: dict[Hashable, set[Hashable]] = {}
    for node in place:
        parents = set(dag.pred[node])
        compelled[node] = set()
        if parents:
            latest = max(parents, key=place.__getitem__)
            collider = any(other != latest and not dag.has_edge(other, latest) for other in parents)
            all_compelled = collider or compelled[latest] - parents
            compelled[node] = parents if all_compelled else compelled[latest]
    result = nx.DiGraph()
    result.add_nodes_from(dag.nodes(data=True))
    for parent, child, attributes in dag.edges(data=True):
        directed = parent in compelled[child]
        arcs = [(parent, child)] if directed else [(parent, child), (child, parent)]
        result.add_edges_from((*arc, {**attributes, "directed": directed}) for arc in arcs)
    return result


def orient(graph: nx.DiGraph, links: Sequence[Arc]) -> None:
    """Add undirected links to a DAG, in place, with no new collider where that is possible.

    This is Dor and Tarsi's method: take away one sink at a time, pointing its links at it.
    """
    left = graph.copy()
    loose = nx.Graph(links)
    loose.add_nodes_from(graph)

    def adjacent(a: Hashable, b: Hashable) -> bool:
        return bool(left.has_edge(a, b) or left.has_edge(b, a) or loose.has_edge(a, b))

    def adds_no_collider(sink: Hashable) -> bool:
        pairs = itertools.product(loose[sink], [*loose[sink], *left.pred[sink]])
        return all(a == b or adjacent(a, b) for a, b in pairs)

    while loose.number_of_edges():
        sinks = [node for node in reversed(list(left)) if not left.succ[node]]
        sink = next(filter(adds_no_collider, sinks), sinks[0])
        graph.add_edges_from((other, sink) for other in loose[sink])
        left.remove_node(sink)
        loose.remove_node(sink)


def shd(graph: Any, other: Any, *, equivalence: bool = True) -> int:
    """Count the pairs of nodes that two graphs join differently: the structural Hamming distance.

    Parameters
    ----------
    graph, other : networkx.DiGraph, Network or fitted classifier
        DAGs, or CPDAGs from `cpdag`.
    equivalence : bool
        Compare the CPDAGs, so that DAGs which no data can tell apart are at distance 0.

    Returns
    -------
    int

    References
    ----------
    Tsamardinos, Brown and Aliferis (2006), The max-min hill-climbing Bayesian network structure
    learning algorithm.

    Examples
    --------
    >>> pb.shd([("a", "b")], [("b", "a")]), pb.shd([("a", "b")], [("b", "a")], equivalence=False)
    (0, 1)
    """
    first, second = _links(graph, equivalence), _links(other, equivalence)
    return sum(first.get(pair) != second.get(pair) for pair in first | second)


def arc_accuracy(graph: Any, truth: Any, *, equivalence: bool = True) -> dict[str, float]:
    """Measure a graph's arcs against the true ones.

    Parameters
    ----------
    graph, truth : networkx.DiGraph, Network or fitted classifier
    equivalence : bool
        Compare the CPDAGs: a link is right if both direct it the same way, or neither directs it.

    Returns
    -------
    dict
        "precision" and "recall"; and "skeleton_precision" and "skeleton_recall", which ignore
        direction. A share of no arcs is 1.

    Examples
    --------
    >>> found = pb.arc_accuracy([("a", "b")], [("a", "b"), ("b", "c")])
    >>> found["precision"], found["recall"]
    (1.0, 0.5)
    """
    found, true = _links(graph, equivalence), _links(truth, equivalence)
    shared = found.keys() & true.keys()
    right = {"": sum(found[pair] == true[pair] for pair in shared), "skeleton_": len(shared)}
    return {
        prefix + name: count / len(among) if among else 1.0
        for prefix, count in right.items()
        for name, among in (("precision", found), ("recall", true))
    }


def _links(source: Any, equivalence: bool) -> dict[frozenset[Hashable], set[Arc]]:
    """For each pair that is joined, the arcs between them."""
    graph = as_graph(source)
    if equivalence and not any(graph.has_edge(child, parent) for parent, child in graph.edges):
        graph = cpdag(graph)
    links: dict[frozenset[Hashable], set[Arc]] = {}
    for arc in graph.edges:
        links.setdefault(frozenset(arc), set()).add(arc)
    return links
