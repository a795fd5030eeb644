"""A search's moves, kept on its graph as JSON text so that any graph file can hold them."""

import json
from collections.abc import Sequence
from typing import Any

import networkx as nx
import pandas as pd

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.learning.search.local import Step
from pgm_bayes.structures.dags import as_graph
from pgm_bayes.structures.record import node_key


def record_history(graph: nx.DiGraph, steps: Sequence[Step]) -> None:
    """Store steps. Nodes go by their text, which survives a reordering of the graph."""
    names = _keys(graph)
    rows = [
        (move, names[parent], names[child], gain, score)
        for move, parent, child, gain, score in steps
    ]
    graph.graph["history"] = json.dumps(rows, separators=(",", ":"))


def search_history(graph: Any) -> pd.DataFrame:
    """List the moves that led a search to its graph.

    Parameters
    ----------
    graph : networkx.DiGraph, Network or fitted classifier

    Returns
    -------
    pandas.DataFrame
        One row a step: the "move" ("add", "remove", "reverse", or "start" for an arc of the first
        graph), the arc's "parent" and "child" before it, its "gain", and the "score" after it.

    Raises
    ------
    PgmBayesError
        If no search made the graph.

    Examples
    --------
    >>> graph = pb.hill_climb(pb.examples.asia().sample(5000, random_state=0))
    >>> history = pb.search_history(graph)
    >>> history["move"].iloc[0], bool(history["score"].iloc[-1] == graph.graph["score"])
    ('add', True)
    """
    graph = as_graph(graph)
    if "history" not in graph.graph:
        raise PgmBayesError(
            "This graph has no history: hill_climb or learn_structure did not make it."
        )
    node = dict(zip(_keys(graph), graph))
    try:
        rows = [
            (move, node.get(a, a), node.get(b, b), gain, score)
            for move, a, b, gain, score in json.loads(graph.graph["history"])
        ]
        steps = pd.RangeIndex(1, len(rows) + 1, name="step")
        frame = pd.DataFrame(rows, steps, list(Step._fields), object)
        return frame.astype({"move": str, "gain": float, "score": float})
    except (TypeError, ValueError):
        raise PgmBayesError("The graph's history is damaged.") from None


def _keys(graph: nx.DiGraph) -> list[Any]:
    return list(map(node_key, graph))
