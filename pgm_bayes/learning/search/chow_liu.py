"""Chow-Liu trees, plain and given a class."""

import itertools
from collections.abc import Collection, Hashable
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import as_table
from pgm_bayes.errors import PgmBayesError, check_choice, not_found, shown
from pgm_bayes.learning.numeric import is_linear, warn_if_mostly_binned
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.scoring.scorer import Scorer, check_start, families_of
from pgm_bayes.learning.search.problem import SearchProblem
from pgm_bayes.learning.search.structural_em import SearchResult, run_search
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import Parents

TREE_CRITERIA = ("loglik", "aic", "bic", "ebic")


def chow_liu(
    data: Any,
    given: Hashable | None = None,
    *,
    root: Hashable | None = None,
    criterion: CriterionLike = "loglik",
    missing: str = "em",
    numeric: str | None = None,
    bins: Any = None,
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
    criterion : {"loglik", "aic", "bic", "ebic"} or function
        With a penalty, arcs that do not pay for themselves are left out, which gives a forest. A
        function is as in `learn_structure`.
    missing, numeric, bins, categorical, ignore, sample_weight, random_state, n_jobs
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
    scoring = Scoring(tree_criterion(criterion), missing=missing)
    options = SchemaOptions(
        given, categorical=categorical, ignore=ignore, linear=is_linear(numeric), bins=bins
    )
    problem = SearchProblem.read(as_table(data), options, scoring, sample_weight, n_jobs)
    warn_if_mostly_binned(problem.counter.columns, numeric, bins)
    target = None if given is None else problem.counter.data.position[given]
    return problem.finished(tree_graph(problem.counter, scoring, target, root, random_state))


def tree_criterion(criterion: CriterionLike) -> CriterionLike:
    """Refuse a named criterion that is not offered for trees."""
    if not callable(criterion):
        check_choice("criterion", criterion, TREE_CRITERIA)
    return criterion


def tree_graph(
    counter: Counter,
    scoring: Scoring,
    target: int | None,
    root: Hashable | None,
    random_state: Any,
    childless: Collection[int] = (),
) -> nx.DiGraph:
    """The best tree over encoded rows. The `childless` nodes can only be its leaves."""
    names = counter.names
    if root is not None and root not in names:
        raise not_found("attribute", root, names, " to be the root")
    at = None if root is None else names.index(root)
    if at is not None and (at == target or counter.columns[at].kind == "gaussian"):
        raise PgmBayesError(
            f"The root must be a discrete attribute or a linear one, which {shown(root)} is not."
        )
    star: Parents = [() if target in (None, node) else (target,) for node in range(len(names))]  # type: ignore[misc]
    search = partial(_best_forest, star, target, at, childless, scoring.criterion == "loglik")
    return run_search(search, counter, scoring, star, random_state).graph(names, scoring, target)


def _best_forest(
    star: Parents,
    target: int | None,
    root: int | None,
    childless: Collection[int],
    spanning: bool,
    scorer: Scorer,
    _start: Parents,
) -> SearchResult:
    scores = scorer.neighbour_scores(families_of(star))
    check_start(scorer, scores.diagonal())
    # In this unit and rounded, equal gains are true ties.
    gains = (scores - scores.diagonal()[:, None]) / (100 * scorer.tolerance)
    varied = [node for node in scorer.varied_nodes() if node != target]
    nodes = [node for node in varied if node not in childless]
    is_discrete = [column.discrete for column in scorer.counter.columns]
    tiers = [[node for node in nodes if is_discrete[node] == each] for each in (True, False)]
    among = gains[np.ix_(nodes, nodes)]
    if scorer.counter.is_linear or np.allclose(among, among.T, rtol=0, atol=1):
        weights = np.round(np.maximum(gains, gains.T))
        if not spanning:
            weights[weights <= 0] = -np.inf
        arcs = _spanning_arcs(weights, tiers, root)
    else:
        arcs = _branching_arcs(np.round(gains), nodes, root)
    for leaf in varied:
        if leaf in childless and tiers[0]:
            best = tiers[0][int(np.round(gains[leaf, tiers[0]]).argmax())]
            if spanning or np.round(gains[leaf, best]) > 0:
                arcs.append((best, leaf))
    parents = list(star)
    for parent, child in arcs:
        parents[child] = (*star[child], parent)
    own, strengths = zip(*scorer.strengths(parents))
    return SearchResult(parents, sum(own), strengths)


def _branching_arcs(gains: Array, nodes: list[int], root: int | None) -> list[tuple[int, int]]:
    """Edmonds' method, for a score under which an arc's gain depends on its direction."""
    graph = nx.DiGraph()
    for parent, child in itertools.permutations(nodes, 2):
        if child != root and gains[child, parent] > 0:
            graph.add_edge(parent, child, weight=gains[child, parent])
    return list(nx.maximum_branching(graph).edges)


def _spanning_arcs(
    weights: Array, tiers: list[list[int]], root: int | None
) -> list[tuple[int, int]]:
    """Prim's method. Ties go to the earlier column, which also roots each further tree.

    The discrete tier comes first, so that no continuous node becomes a parent of its nodes.
    """
    best = np.full(len(weights), -np.inf)
    source = np.full(len(weights), -1)
    if root is not None:
        best[root] = np.inf
    outside = np.zeros(len(weights), bool)
    outside[[node for tier in tiers for node in tier]] = True
    arcs = []
    for tier in map(np.array, tiers):
        for _ in tier:
            waiting = tier[outside[tier]]
            node = int(waiting[best[waiting].argmax()])
            outside[node] = False
            if source[node] >= 0:
                arcs.append((int(source[node]), node))
            row = weights[node]
            closer = outside & ((row > best) | ((row == best) & (node < source)))
            best[closer] = row[closer]
            source[closer] = node
    return arcs
