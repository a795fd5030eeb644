"""What a search was told, kept on its graph as JSON text so that any graph file can hold it."""

import json
from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.structures.constraints import NamedConstraints


def node_key(node: Hashable) -> Any:
    """A node's text, which survives a file and a reordering of the graph."""
    return node if type(node) in (str, int) else str(node)


def record_constraints(
    graph: nx.DiGraph, rules: NamedConstraints, intervened: Iterable[Hashable] = ()
) -> None:
    """Store the rules that bear on the arcs' directions, if there are any."""
    groups = {
        "required": rules.required,
        "forbidden": rules.forbidden,
        "tiers": rules.tiers_among(list(graph)),
        "intervened": [[node] for node in intervened],
    }
    stored = {
        name: [list(map(node_key, each)) for each in group]
        for name, group in groups.items()
        if group
    }
    if stored:
        graph.graph["constraints"] = json.dumps(stored, separators=(",", ":"))


def recorded_constraints(graph: nx.DiGraph) -> dict[str, list[list[Hashable]]]:
    """The stored "required", "forbidden", "tiers" and "intervened", less the nodes that have gone."""
    node = {node_key(name): name for name in graph}
    try:
        stored = json.loads(graph.graph.get("constraints", "{}"))
        found = {
            name: [[node[key] for key in each if key in node] for each in stored.get(name, ())]
            for name in ("required", "forbidden", "tiers", "intervened")
        }
    except (AttributeError, TypeError, ValueError):
        raise PgmBayesError("The graph's record of its constraints is damaged.") from None
    for name in ("required", "forbidden"):
        found[name] = [arc for arc in found[name] if len(arc) == 2]
    return found
