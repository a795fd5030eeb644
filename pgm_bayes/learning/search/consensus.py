"""One DAG from the arcs that resamples agree on."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import networkx as nx
import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_choice, check_number
from pgm_bayes.structures.pdag import Pdag
from pgm_bayes.structures.record import LearningRecord

EDGE_COLUMNS = ["parent", "child", "strength", "direction"]
# A resample that leaves an arc open votes half each way, so one stray vote could make a collider.
_CLEAR = 0.55


def consensus(edges: pd.DataFrame, threshold: float | str = 0.5) -> nx.DiGraph:
    """Build one DAG from the arcs that most resamples agree on.

    Parameters
    ----------
    edges : pandas.DataFrame
        From `bootstrap_edges`.
    threshold : float or "auto"
        The least strength that an arc needs. "auto" keeps the arcs above the cut that brings the
        strengths nearest to ones and zeros; ``graph.graph["threshold"]`` then holds that cut.

    Returns
    -------
    networkx.DiGraph
        Arcs keep their ``strength`` and ``direction``. Each runs the way that most resamples ran
        it. Only in a cycle, or past ``max_parents``, is the least sure arc turned; or dropped, if
        no resample ran it the other way. An arc with no clear majority, under 55%, adds no collider
        if that can be helped. The graph remembers the options of the bootstrap.

    References
    ----------
    Scutari and Nagarajan (2013), Identifying significant edges in graphical models of molecular
    networks.

    Examples
    --------
    >>> data = pb.examples.asia().sample(2000, random_state=0)
    >>> nx.is_directed_acyclic_graph(pb.consensus(pb.bootstrap_edges(data, n_resamples=20)))
    True
    """
    cut, strong = strong_edges(edges, threshold)
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes_of(edges))
    record = LearningRecord.from_attributes(edges.attrs, graph)
    if record.numeric is None and edges.attrs.get("continuous"):  # As stored tables say it.
        record = replace(record, numeric="linear")
    record.write(graph)
    if isinstance(threshold, str):
        graph.graph["threshold"] = cut
    strengths, directions = {}, {}
    majorities = []
    for a, b, strength, direction in strong[EDGE_COLUMNS].itertuples(index=False):
        if (a, b) not in strengths:
            strengths[a, b] = strengths[b, a] = float(strength)
            directions[a, b], directions[b, a] = float(direction), 1 - float(direction)
            majorities.append((a, b) if direction >= 0.5 else (b, a))
    majorities.sort(key=lambda arc: (-round(directions[arc], 9), -strengths[arc]))
    pdag = Pdag(graph, majorities)
    most_parents = math.inf if record.max_parents is None else record.max_parents

    def place(a: Hashable, b: Hashable) -> None:
        for parent, child in ((a, b), (b, a)):
            is_free = len(pdag.parents[child]) < most_parents and directions[parent, child] > 0
            if is_free and pdag.can_direct(parent, child):
                return pdag.direct(parent, child)
        pdag.unlink(a, b)

    for arc in majorities:
        adds_collider = any(not pdag.adjacent(arc[0], other) for other in pdag.parents[arc[1]])
        if round(directions[arc], 9) > 0.5 and (directions[arc] >= _CLEAR or not adds_collider):
            place(*arc)
    for arc in pdag.open_arcs():
        place(*arc)
    graph.add_edges_from(
        (
            parent,
            child,
            {"strength": strengths[parent, child], "direction": directions[parent, child]},
        )
        for child, parents in pdag.parents.items()
        for parent in parents
    )
    return graph


def strong_edges(edges: pd.DataFrame, threshold: float | str) -> tuple[float, pd.DataFrame]:
    """The cut, and the rows that pass it.

    With F the distribution function of all pairs' strengths, ∫ |F(x) - t| dx over [0, 1] is least
    at t = F(½). That is the share of pairs taken to be absent, and the cut is F⁻¹(t).
    """
    check_edges(edges)
    strengths = edges["strength"]
    if isinstance(threshold, str):
        check_choice("threshold, if it is text,", threshold, ["auto"])
        cut = float(strengths[strengths <= 0.5].to_numpy(float).max(initial=0.0))
        return cut, edges[strengths > cut]
    check_number("threshold", threshold)
    return threshold, edges[strengths >= threshold]


def nodes_of(edges: pd.DataFrame) -> list[Hashable]:
    """All the nodes, those that were never joined too."""
    return list(dict.fromkeys([*edges.attrs.get("nodes", ()), *edges["parent"], *edges["child"]]))


def check_edges(edges: Any) -> None:
    """Refuse what is not a table of bootstrap strengths."""
    if not isinstance(edges, pd.DataFrame) or not set(EDGE_COLUMNS) <= set(edges.columns):
        raise PgmBayesError("Expected the table that bootstrap_edges returns.")
