"""Tiers as the ranks of a layout."""

import itertools
from collections.abc import Hashable
from typing import NamedTuple

import networkx as nx

from pgm_bayes.plotting.graphviz import shortest_ranks
from pgm_bayes.plotting.scene import Scene

# In a longer row, dot seldom puts the nodes that are linked side by side.
_LONGEST_LINKED_ROW = 5


class Ranking(NamedTuple):
    """Each node's rank, and the arcs to lay out from child to parent."""

    ranks: dict[Hashable, int]
    turned: set[tuple[Hashable, Hashable]]


def rank_by_tiers(scene: Scene) -> Ranking:
    """Put each tier wholly before the next. A node in no tier goes where its arcs are shortest.

    A tier is one rank if it has no arcs of its own, or is a short row in which they join
    neighbours. Otherwise it takes as many ranks as those arcs need.
    """
    graph = nx.DiGraph()
    graph.add_nodes_from(scene.nodes)
    graph.add_edges_from((arc.parent, arc.child) for arc in scene.arcs)
    unit = {name: number for number, name in enumerate(graph)}  # The nodes of a row share one.
    turned = set()
    for tier in scene.tiers:
        if (row := _as_row(graph, tier)) is not None:
            unit |= dict.fromkeys(tier, unit[tier[0]])
            turned |= {(right, left) for left, right in itertools.pairwise(row)}
    order = nx.MultiDiGraph()
    order.add_edges_from(
        (unit[parent], unit[child], {"weight": 1})
        for parent, child in graph.edges
        if unit[parent] != unit[child]
    )
    # An unseen node between two tiers keeps them in order, with far fewer arcs than pair by pair.
    for border, (earlier, later) in enumerate(itertools.pairwise(scene.tiers), len(graph)):
        order.add_edges_from(((unit[name], border) for name in earlier), weight=0)
        order.add_edges_from(((border, unit[name]) for name in later), weight=0)
    while not nx.is_directed_acyclic_graph(order):  # An arc against the tiers gives way to them.
        order.remove_edge(*max(nx.find_cycle(order), key=lambda arc: order.edges[arc]["weight"]))
    unit_ranks = shortest_ranks(len(graph) + len(scene.tiers), list(order.edges(data="weight")))
    ranks = {name: unit_ranks[unit[name]] for name in graph}
    return Ranking(ranks, turned | {arc for arc in graph.edges if ranks[arc[0]] > ranks[arc[1]]})


def _as_row(graph: nx.DiGraph, tier: list[Hashable]) -> list[Hashable] | None:
    """The tier in an order in which its arcs join only neighbours, if there is one."""
    links = nx.Graph()
    links.add_nodes_from(tier)
    links.add_edges_from(arc for arc in graph.edges(tier) if arc[1] in links)
    if links.edges and len(tier) > _LONGEST_LINKED_ROW:
        return None
    if not nx.is_forest(links) or any(degree > 2 for _, degree in links.degree):
        return None
    outside = [child for _, child in graph.edges(tier) if child not in links]
    if any(name in links for layer in nx.bfs_layers(graph, outside) for name in layer):
        return None  # A path leaves the tier and comes back.
    ends = sorted((name for name in tier if links.degree(name) < 2), key=graph.in_degree)
    return list(dict.fromkeys(name for end in ends for name in nx.dfs_preorder_nodes(links, end)))
