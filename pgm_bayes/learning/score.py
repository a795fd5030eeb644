"""`score`: how well a graph fits a table."""

import math
from collections.abc import Hashable
from typing import Any

import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import as_table
from pgm_bayes.errors import listed, warn
from pgm_bayes.learning.nodes import encode_nodes, hidden_columns, recorded_hidden
from pgm_bayes.learning.numeric import is_linear, warn_if_mostly_binned
from pgm_bayes.learning.scoring.graph_scores import node_scores
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.structures.dags import as_dag, parents_in


def score(
    graph: Any,
    data: Any,
    criterion: CriterionLike = "bic",
    ess: float = 1.0,
    *,
    by_node: bool = False,
    missing: str = "em",
    target: Hashable | None = None,
    numeric: str | None = None,
    bins: Any = None,
    categorical: Any = None,
    sample_weight: Any = None,
    intervened: Any = None,
    hidden: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """Score a graph on a table, in natural logarithms. Higher is better.

    Parameters
    ----------
    graph : networkx.DiGraph or list of (parent, child)
        Only its nodes are scored. A warning names the columns that it lacks, unless a search made it.
    data : pandas or Dask DataFrame
    criterion : {"bic", "ebic", "aic", "loglik", "bdeu", "k2"} or function
        A function is as in `learn_structure`.
    ess : float
        BDeu's equivalent sample size.
    by_node : bool
        Give each node's part. The parts add up to the score.
    missing : {"em", "state", "drop"}
        Score the observed cells under tables fitted by EM, count "missing" as a state, or use
        only the rows that are complete.
    target : hashable, optional
        A class to guide the bins of numeric columns. Without it they are cut at quantiles,
        whatever the graph, so that scores can be compared.
    numeric, bins
        As in `learn_structure`.
    categorical, sample_weight, intervened, hidden, n_jobs
        As in `fit_network`.

    Returns
    -------
    float, or with `by_node` a pandas.Series

    Raises
    ------
    PgmBayesError
        If the graph has a cycle, or a node that is no column.

    References
    ----------
    Schwarz (1978) for BIC; Cooper and Herskovits (1992) for K2; Heckerman, Geiger and Chickering
    (1995) for BDeu; Cheeseman and Stutz (1996) for missing cells.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> data = asia.sample(5000, random_state=0)
    >>> pb.score(asia.graph, data) > pb.score(nx.create_empty_copy(asia.graph), data)
    True
    """
    dag = as_dag(graph)
    scoring = Scoring(criterion, ess, missing)
    options = SchemaOptions(target, categorical=categorical, linear=is_linear(numeric), bins=bins)
    table = as_table(data)
    hidden = recorded_hidden(dag, table.columns) if hidden is None else hidden
    latent = hidden_columns(hidden, dag, table.columns, missing)
    rows = encode_nodes(dag, table, options, sample_weight, latent, intervened)
    if (
        (omitted := [name for name in table.columns if name not in dag])
        and not by_node
        and "score" not in dag.graph
    ):
        warn(
            f"The graph lacks {listed(omitted)}, so its score is higher than that of a graph over all "
            "the columns. Add them as nodes, or drop them from the table."
        )
    warn_if_mostly_binned(rows.columns, numeric, bins)
    parts = node_scores(scoring.counter(rows, n_jobs), parents_in(dag, rows.names), scoring)
    if by_node:
        return pd.Series(parts, label_index(rows.names, "node"), name="score")
    return math.fsum(parts)
