"""A mixture of many graphs, as the few links that its members share most."""

import collections
import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx

from pgm_bayes.plotting import views
from pgm_bayes.plotting.scene import Arc, Node, Scene
from pgm_bayes.structures.dags import ATTRIBUTE, CLASS, arc_frequencies, node_with_role
from pgm_bayes.structures.stars import naive_star

_MOST_LINKS = 12


def member_frequencies(model: Any) -> nx.DiGraph:
    """The share of a mixture's members that have each arc.

    In an `AutoClassifier`, only the k-dependence members count, since the others' graphs are fixed.
    Without them, its boosted tables count, each of which links all its attributes.
    """
    graphs = model.graphs_
    dependent = [graph for graph in graphs if graph.graph.get("member") == "k-dependence"]
    boosted = model.mixture_.pool.boosting
    if dependent or boosted is None:
        return arc_frequencies(dependent or graphs)
    star, tables = model.networks_[0], boosted.tables.tables
    names = [star.columns[ranking.node].name for ranking in boosted.tables.rankings]
    frequencies = arc_frequencies(graphs[:1])
    pairs = (pair for table in tables for pair in itertools.combinations(table.attributes, 2))
    for (first, second), n_tables in collections.Counter(pairs).items():
        frequencies.add_edge(names[first], names[second], frequency=n_tables / len(tables))
    return frequencies


def super_parent_summary(target: Hashable, attributes: Iterable[Hashable]) -> Scene:
    """An AODE's members join every pair of attributes alike, so only the arcs that all share are drawn."""
    scene = views.structure(naive_star(target, list(attributes)))
    scene.key.append(("", "", "each member adds arcs from one attribute to all the others"))
    return scene


def summary(frequencies: nx.DiGraph) -> Scene:
    """The strongest links of the maximum spanning forest, with no direction, below the class."""
    target = node_with_role(frequencies, CLASS)
    links = nx.Graph()
    for a, b, share in frequencies.edges(data="frequency"):
        if target not in (a, b):
            links.add_edge(
                a, b, weight=share + links.edges[a, b]["weight"] if links.has_edge(a, b) else share
            )
    forest = nx.Graph(list(nx.maximum_spanning_edges(links))[:_MOST_LINKS])
    nodes = {target: Node(target, CLASS)} | {
        name: Node(name) for name in frequencies if name in forest
    }
    arcs = []
    for part in nx.connected_components(forest):
        centres = nx.center(forest.subgraph(part))
        root = next(name for name in nodes if name in centres)
        for a, b in nx.bfs_edges(forest, root):
            share = forest.edges[a, b]["weight"]
            arcs.append(
                Arc(a, b, ATTRIBUTE, 0.7 + 2.9 * share, directed=False, label=f"{share:.0%}")
            )
    if n_others := len(frequencies) - len(nodes):
        name = f"({n_others:,} {'more ' * bool(arcs)}attribute{'s' * (n_others > 1)})"
        nodes[name] = Node(name, "faded")
    key = [
        (
            "line",
            ATTRIBUTE,
            f"members with the link ({len(arcs)} of {links.number_of_edges():,} links shown)",
        )
    ]
    return Scene(nodes, arcs, key=key if arcs else [], hubs=[target], is_framed=True)
