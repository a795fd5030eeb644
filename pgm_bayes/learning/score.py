"""`score`: how well a graph fits a table."""

from collections.abc import Hashable
from typing import Any

from pgm_bayes.data.partitioned_table import as_table
from pgm_bayes.learning.fit_network import encode_nodes
from pgm_bayes.learning.scoring.expected import expected_score
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.search.structural_em import Scoring
from pgm_bayes.structures.dags import as_dag, parents_in


def score(
    graph: Any,
    data: Any,
    criterion: str = "bic",
    ess: float = 1.0,
    *,
    missing: str = "em",
    target: Hashable | None = None,
    categorical: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Score a graph on a table, in natural logarithms. Higher is better.

    Parameters
    ----------
    graph : networkx.DiGraph or list of (parent, child)
        Only its nodes are scored, so give the graphs that you compare the same nodes.
    data : pandas or Dask DataFrame
    criterion : {"bic", "aic", "loglik", "bdeu", "k2"}
    ess : float
        BDeu's equivalent sample size.
    missing : {"em", "state", "drop"}
        Score the observed cells under tables fitted by EM, count "missing" as a state, or use
        only the rows that are complete.
    target : hashable, optional
        A class to guide the bins of numeric columns. Without it they are cut at quantiles,
        whatever the graph, so that scores can be compared.
    categorical, sample_weight, n_jobs
        As in `fit_network`.

    Returns
    -------
    float

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> data = asia.sample(5000, random_state=0)
    >>> pb.score(asia.graph, data) > pb.score(nx.create_empty_copy(asia.graph), data)
    True
    """
    dag, scoring = as_dag(graph), Scoring(criterion, ess, missing)
    rows = encode_nodes(
        dag, as_table(data), [], categorical, target=target, sample_weight=sample_weight
    )
    counter, parents = scoring.counter(rows, n_jobs), parents_in(dag, rows.names)
    if scoring.needs_em(counter):
        return expected_score(counter, parents, criterion, ess).score
    return Scorer(counter, criterion, ess).total(parents)
