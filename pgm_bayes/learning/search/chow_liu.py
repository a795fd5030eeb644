"""Chow-Liu trees, plain and given a class."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import label_index
from pgm_bayes.data.frames import chosen_columns
from pgm_bayes.data.partitioned_table import as_table
from pgm_bayes.errors import PgmBayesError, check_choice, not_found, shown
from pgm_bayes.learning.scoring.scorer import Scorer, score_and_strengths
from pgm_bayes.learning.search.structural_em import (
    Scoring,
    SearchResult,
    encode_for_search,
    with_every_column,
)
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import Parents

TREE_CRITERIA = ("loglik", "aic", "bic")


def chow_liu(
    data: Any,
    given: Hashable | None = None,
    *,
    root: Hashable | None = None,
    criterion: str = "loglik",
    missing: str = "em",
    categorical: Any = None,
    ignore: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> nx.DiGraph:
    """Find the tree of greatest likelihood; given a class, the graph of TAN.

    Parameters
    ----------
    data : pandas or Dask DataFrame
    given : hashable, optional
        The class. It becomes a parent of every other node, and pairs are weighed by their mutual
        information given it.
    root : hashable, optional
        Arcs point away from this node. The default is the first column.
    criterion : {"loglik", "aic", "bic"}
        With a penalty, arcs that do not pay for themselves are left out, which gives a forest.
    missing, categorical, ignore, sample_weight, random_state, n_jobs
        As in `learn_structure`.

    Returns
    -------
    networkx.DiGraph
        With "loglik", an arc's ``strength`` is the number of rows times its mutual information.

    References
    ----------
    Chow and Liu (1968); Friedman, Geiger and Goldszmidt (1997).

    Examples
    --------
    >>> melons = pb.examples.watermelon().drop(columns=["密度", "含糖率"])
    >>> sorted(pb.chow_liu(melons, given="好瓜").pred["脐部"])
    ['好瓜', '纹理']
    """
    check_choice("criterion", criterion, TREE_CRITERIA)
    scoring, frame = Scoring(criterion, missing=missing), as_table(data)
    unwanted = chosen_columns(ignore, frame.columns, "ignore")
    rows = encode_for_search(
        frame, target=given, categorical=categorical, ignore=unwanted, sample_weight=sample_weight
    )
    target = None if given is None else rows.position[given]
    graph = tree_graph(scoring.counter(rows, n_jobs), scoring, target, root, random_state)
    return with_every_column(graph, frame, unwanted)


def mutual_information(
    data: Any,
    given: Hashable | None = None,
    *,
    missing: str = "state",
    categorical: Any = None,
    ignore: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Compute the mutual information of every pair of columns, in nats.

    Parameters
    ----------
    data : pandas or Dask DataFrame
    given : hashable, optional
        A class to condition on.
    missing : {"state", "drop"}
    categorical, ignore, n_jobs
        As in `learn_structure`.

    Returns
    -------
    pandas.DataFrame
        Symmetric, with each column's entropy on the diagonal.

    Examples
    --------
    >>> table = pb.mutual_information(pb.examples.watermelon(), given="好瓜")
    >>> round(float(table.loc["根蒂", "脐部"]), 6)
    0.597535
    """
    check_choice("missing", missing, ("state", "drop"))
    rows = encode_for_search(as_table(data), target=given, categorical=categorical, ignore=ignore)
    counter = Scoring(missing=missing).counter(rows, n_jobs)
    base = () if given is None else (rows.position[given],)
    nodes = [at for at in range(len(rows.columns)) if at not in base]
    if not nodes:
        raise PgmBayesError("The table has no column but the class.")
    scores = (
        Scorer(counter, "loglik").neighbour_scores([(*base, at) for at in nodes])[:, nodes]
        / counter.total
    )
    values = scores - scores.diagonal()[:, None] - np.diag(scores.diagonal())
    names = label_index(rows.columns[at].name for at in nodes)
    return pd.DataFrame(np.maximum((values + values.T) / 2, 0), names, names)


def tree_graph(
    counter: Counter, scoring: Scoring, target: int | None, root: Hashable | None, random_state: Any
) -> nx.DiGraph:
    """The best tree over encoded rows."""
    names = [column.name for column in counter.columns]
    if root is not None and root not in names:
        raise not_found("attribute", root, names, " to be the root")
    at = None if root is None else names.index(root)
    if at is not None and (at == target or not counter.columns[at].discrete):
        raise PgmBayesError(f"The root must be a discrete attribute, which {shown(root)} is not.")
    star: Parents = [() if target in (None, node) else (target,) for node in range(len(names))]  # type: ignore[misc]
    found = scoring.run(partial(_best_forest, star, target, at), counter, star, random_state)
    return scoring.graph(names, found, target)


def _best_forest(
    star: Parents, target: int | None, root: int | None, scorer: Scorer, _start: Parents
) -> SearchResult:
    n = len(star)
    scores = scorer.neighbour_scores([(*family, node) for node, family in enumerate(star)])
    gains = scores - scores.diagonal()[:, None]
    # A constant column says nothing, and a Gaussian leaf counts as one.
    marginal = next(iter(scorer.counter.count_with_each_column([()])))
    varied = np.add.reduceat(marginal > 0, scorer.counter.first_slot[:-1]) > 1
    nodes = [node for node in range(n) if varied[node] and node != target]
    # Rounded and made symmetric, equal weights are true ties.
    weights = np.round(np.maximum(gains, gains.T) / (100 * scorer.tolerance))
    if scorer.name != "loglik":
        weights[weights <= 0] = -np.inf
    parents = list(star)
    for parent, child in _spanning_arcs(weights, nodes, root):
        parents[child] = (*star[child], parent)
    tables = scorer.counter.count([(*family, node) for node, family in enumerate(parents)])
    own, strengths = zip(*(score_and_strengths(scorer.criterion, counts) for counts in tables))
    return SearchResult(parents, sum(own), strengths)


def _spanning_arcs(weights: Array, nodes: list[int], root: int | None) -> list[tuple[int, int]]:
    """Prim's method. Ties go to the earlier column, which also roots each further tree."""
    waiting = np.zeros(len(weights), bool)
    waiting[nodes] = True
    best, source = np.full(len(weights), -np.inf), np.full(len(weights), -1)
    arcs = []
    node = root if root in nodes else int(waiting.argmax())
    for _ in nodes:
        waiting[node] = False
        if source[node] >= 0:
            arcs.append((int(source[node]), node))
        row = weights[node]
        closer = waiting & ((row > best) | ((row == best) & (node < source)))
        best[closer], source[closer] = row[closer], node
        offers = np.where(waiting, best, -np.inf)
        node = int(offers.argmax() if offers.max() > -np.inf else waiting.argmax())
    return arcs
