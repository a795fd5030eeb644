"""A graph's nodes: those that have an arc, and those that no column records."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, check_known, check_number, shown
from pgm_bayes.model.checks import declared_column


def linked_nodes(dag: nx.DiGraph) -> set[Hashable]:
    """The nodes that have an arc."""
    return {node for node in dag if dag.degree(node)}


def recorded_hidden(dag: nx.DiGraph, present: Iterable[Hashable]) -> dict[Hashable, int]:
    """The hidden nodes that a search left in a graph, as `hidden=` takes them."""
    present = set(present)
    return {node: n for node, n in dag.nodes(data="hidden_states") if n and node not in present}


def hidden_columns(
    hidden: Any, dag: nx.DiGraph, present: Iterable[Hashable], missing: str
) -> list[Column]:
    """The columns that `hidden=` declares."""
    if not hidden:
        return []
    if not isinstance(hidden, Mapping):
        raise PgmBayesError("hidden must map each hidden node to its states, as in {'z': 3}.")
    if missing != "em":
        raise PgmBayesError("Hidden nodes can only be learned with missing='em'.")
    check_known("node", hidden, dag, ", named in hidden=")
    columns = []
    for node, states in hidden.items():
        if node in list(present):
            raise PgmBayesError(f"{shown(node)} is hidden, but the table has such a column.")
        if not isinstance(states, list | tuple):
            check_number(f"The number of states of {shown(node)}", states, 1, whole=True)
            states = range(min(states, 2**17))
        columns.append(replace(declared_column(node, states), hidden=True, reason="hidden"))
    return columns
