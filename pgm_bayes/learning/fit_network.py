"""`fit_network`: a graph and a table in, a network out."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import Column
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import chosen_columns
from pgm_bayes.data.partitioned_table import Table, as_table, only
from pgm_bayes.data.schema_learning import learn_schema
from pgm_bayes.errors import PgmBayesError, check_choice, check_number, not_found, shown
from pgm_bayes.learning.parameters.em import EmSettings, fit_dags, warn_if_unconverged
from pgm_bayes.learning.parameters.tables import Prior, Structure, check_sizes
from pgm_bayes.model.from_cpts import declared_column
from pgm_bayes.model.network import Network
from pgm_bayes.structures.dags import CLASS, as_dag, node_with_role, parents_in

MISSING_IN_FITS = ("available", "em", "state")
NUMERIC = ("bins", "gaussian")


def fit_network(
    graph: Any,
    data: Any,
    alpha: float = 1.0,
    *,
    smoothing: str = "laplace",
    missing: str | None = None,
    hidden: Mapping[Hashable, Any] | None = None,
    numeric: str = "bins",
    target: Hashable | None = None,
    categorical: Any = None,
    sample_weight: Any = None,
    ddof: float = 1,
    max_iter: int = 500,
    tol: float = 1e-6,
    n_restarts: int = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Network:
    """Fit a table for each node of a graph.

    Parameters
    ----------
    graph : networkx.DiGraph or list of (parent, child)
    data : pandas or Dask DataFrame
        A column for each node that is not hidden. Other columns are not read.
    alpha : float
        Added to every count. 0 is maximum likelihood.
    smoothing : {"laplace", "hierarchical"}
        With "hierarchical", each table shrinks toward the table without its last parent.
    missing : {"available", "em", "state"}, optional
        Count each family on the rows that have it, use expected counts, or make "missing" a
        state. The default is "available", or "em" if a node is hidden.
    hidden : dict, optional
        The nodes that have no column, each with its number of states or a list of them.
    numeric : {"bins", "gaussian"}
        With "gaussian", numeric nodes that have no children are Gaussian leaves.
    target : hashable, optional
        The class, which guides the bins. The default is the node whose role is "class", if any.
    categorical : list, optional
        Columns to read as labels, whatever they hold.
    sample_weight : array-like, optional
    ddof : float
        A Gaussian's variance is its sum of squares over (rows - ddof).
    max_iter, tol
        EM stops after `max_iter` iterations, or when one gains no more than `tol` a row.
    n_restarts, random_state
        With hidden nodes, EM keeps the best of this many seeded random starts.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    Network

    Examples
    --------
    >>> net = pb.fit_network([("好瓜", "色泽")], pb.examples.watermelon())
    >>> float(net.cpt("色泽").loc["是", "青绿"]) == 4 / 11
    True
    """
    dag, prior = as_dag(graph), Prior(alpha, ddof, smoothing)
    em = EmSettings(max_iter, tol, n_restarts, random_state)
    missing = ("em" if hidden else "available") if missing is None else missing
    check_choice("missing", missing, MISSING_IN_FITS)
    check_choice("numeric", numeric, NUMERIC)
    frame = as_table(data)
    latent = hidden_columns(hidden, dag, frame.columns, missing)
    if target is None and (role := node_with_role(dag, CLASS)) in frame.columns:
        target = role
    rows = encode_nodes(
        dag,
        frame,
        latent,
        categorical,
        target=target,
        gaussian={node for node in dag if numeric == "gaussian" and not dag.succ[node]},
        missing_as_state=missing == "state",
        sample_weight=sample_weight,
    )
    class_node = None if target is None else rows.position[target]
    structure = Structure(parents_in(dag, rows.names), class_node, notes=dag.copy())
    check_sizes(rows.columns, [structure])
    (network,) = fit_dags(
        Counter(rows, n_jobs), [structure], prior, em if missing == "em" else None
    )
    warn_if_unconverged([network])
    return network


def encode_nodes(
    dag: nx.DiGraph, frame: Table, latent: list[Column], categorical: Any, **options: Any
) -> Encoded:
    """Encode the columns that a graph names. An identifier is left out only if it has no arc."""
    by_name = {column.name: column for column in latent}
    observed = [node for node in dag if node not in by_name]
    for node in observed:
        if node not in frame.columns:
            raise not_found("column", node, frame.columns, " for the graph's node")
    forced = [
        name for name in chosen_columns(categorical, frame.columns, "categorical") if name in dag
    ]
    linked = {node for node in dag if dag.degree(node)}
    schema, rows = learn_schema(only(frame, observed), categorical=forced, keep=linked, **options)
    if not rows.columns:
        raise PgmBayesError("The graph has no node that can be fitted.")
    columns = {**by_name, **{column.name: column for column in schema.used}}
    return rows.select([columns[node] for node in dag if node in columns])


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
    columns = []
    for node, states in hidden.items():
        if node not in dag:
            raise not_found("node", node, dag, ", named in hidden=")
        if node in list(present):
            raise PgmBayesError(f"{shown(node)} is hidden, but the table has such a column.")
        if not isinstance(states, list | tuple):
            check_number(f"The number of states of {shown(node)}", states, 1, whole=True)
            states = range(min(states, 2**17))
        columns.append(replace(declared_column(node, states), hidden=True, reason="hidden"))
    return columns
