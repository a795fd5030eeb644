"""The columns that a given graph names."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx

from pgm_bayes.data.column import Column
from pgm_bayes.data.interventions import with_interventions
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Rows
from pgm_bayes.data.tables.table import Table
from pgm_bayes.errors import PgmBayesError, check_known, check_number, shown
from pgm_bayes.model.checks import declared_column


def encode_nodes(
    dag: nx.DiGraph,
    table: Table,
    options: SchemaOptions,
    sample_weight: Any = None,
    latent: Sequence[Column] = (),
    intervened: Any = None,
) -> Rows:
    """Encode a graph's nodes, in its order. An identifier is left out only if it has no arc."""
    columns = {column.name: column for column in latent}
    observed = [node for node in dag if node not in columns]
    check_known("column", observed, table.columns, " for the graph's node")
    options = replace(options.for_columns(table.columns, observed), keep=linked_nodes(dag))
    schema, rows = table.only(observed).read(options, sample_weight)
    rows = with_interventions(rows, intervened, table, sample_weight)
    columns |= {column.name: column for column in schema.used}
    return rows.select([columns[node] for node in dag if node in columns])


def linked_nodes(dag: nx.DiGraph) -> set[Hashable]:
    """The nodes that have an arc."""
    return {node for node in dag if dag.degree(node)}


def recorded_hidden(dag: nx.DiGraph, present: Iterable[Hashable]) -> dict[Hashable, Any]:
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
