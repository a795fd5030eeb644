"""What a graph says about independence."""

from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx

from pgm_bayes.errors import PgmBayesError, listed, not_found
from pgm_bayes.structures.dags import as_dag


def d_separated(graph: Any, first: Any, second: Any, given: Any = ()) -> bool:
    """Tell whether the graph makes two sets of nodes independent, given a third.

    Parameters
    ----------
    graph : networkx.DiGraph, Network or fitted classifier
    first, second, given : node or collection of nodes
        They may not overlap.

    Returns
    -------
    bool

    Raises
    ------
    PgmBayesError
        If a node is unknown, the sets overlap, or the graph has a cycle.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> pb.d_separated(asia, "tub", "smoke"), pb.d_separated(asia, "tub", "smoke", given="dysp")
    (True, False)
    """
    dag = as_dag(graph)
    a, b, known = (node_set(dag, nodes) for nodes in (first, second, given))
    if shared := a & b | a & known | b & known:
        raise PgmBayesError(f"The three sets overlap in {listed(n for n in dag if n in shared)}.")
    return bool(nx.is_d_separator(dag, a, b, known))


def markov_blanket(graph: Any, node: Hashable) -> set[Hashable]:
    """Find a node's parents, its children and their other parents.

    Parameters
    ----------
    graph : networkx.DiGraph, Network or fitted classifier
    node : hashable

    Returns
    -------
    set
        The nodes that, once known, make all others irrelevant to `node`.

    Raises
    ------
    PgmBayesError
        If the node is unknown, or the graph has a cycle.

    Examples
    --------
    >>> sorted(pb.markov_blanket(pb.examples.asia(), "lung"))
    ['either', 'smoke', 'tub']
    """
    dag = as_dag(graph)
    node_set(dag, [node])
    spouses = (parent for child in dag.succ[node] for parent in dag.pred[child])
    return {*dag.pred[node], *dag.succ[node], *spouses} - {node}


def moral_graph(graph: Any) -> nx.Graph:
    """Join each node's parents to one another, and drop the directions.

    Parameters
    ----------
    graph : networkx.DiGraph, Network or fitted classifier

    Returns
    -------
    networkx.Graph

    Raises
    ------
    PgmBayesError
        If the graph has a cycle.

    Examples
    --------
    >>> pb.moral_graph(pb.examples.asia()).has_edge("tub", "lung")
    True
    """
    moral = nx.moral_graph(as_dag(graph))
    moral.graph.clear()  # A score or a history describes the DAG alone.
    return moral


def node_set(dag: nx.DiGraph, nodes: Any) -> set[Hashable]:
    """The nodes that an argument names: one, or a collection."""
    single = nodes in dag or isinstance(nodes, str) or not isinstance(nodes, Iterable)
    nodes = [nodes] if single else list(nodes)
    for node in nodes:
        if node not in dag:
            raise not_found("node", node, dag)
    return set(nodes)
