"""Chow-Liu trees, plain and given a class."""

import itertools
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import PgmBayesError, check_choice, not_found, shown
from pgm_bayes.lags import has_lags
from pgm_bayes.learning.reading import PAIRS, Reading
from pgm_bayes.learning.scoring.arc_worth import ArcCosts
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.scoring.scorer import Scorer, check_start, families_of
from pgm_bayes.learning.search.problem import SearchProblem
from pgm_bayes.learning.search.structural_em import SearchResult, run_search
from pgm_bayes.learning.tables.counted import check_pairs
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import Parents
from pgm_bayes.structures.record import Bins, LearningRecord

TREE_CRITERIA = ("loglik", "aic", "bic", "mdl", "ebic")
# With more columns than this, the gains of all pairs take too much memory to keep.
_MOST_STORED = 1500


def chow_liu(
    data: Any,
    given: Hashable | None = None,
    *,
    root: Hashable | None = None,
    criterion: CriterionLike = "loglik",
    missing: str | None = None,
    numeric: str | None = None,
    bins: Bins | None = None,
    categorical: Any = None,
    continuous: Any = None,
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
        Arcs point away from this node. The default is the first column. Among lags, and with no
        class, the tree is the best that has no arc back in time.
    criterion : {"loglik", "aic", "bic", "mdl", "ebic"} or function
        With a penalty, arcs that do not pay for themselves are left out, which gives a forest. A
        function is as in `learn_structure`.
    missing, numeric, bins, categorical, continuous, ignore, sample_weight, random_state, n_jobs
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
    asked = LearningRecord(
        numeric, bins, categorical, given, missing, tree_criterion(criterion), continuous=continuous
    )
    reading = Reading(data, PAIRS, asked, sample_weight=sample_weight)
    problem = SearchProblem.read(reading, ignore, n_jobs)
    target = None if given is None else problem.counter.data.position[given]
    names = problem.counter.names
    allowed = problem.rules.numbered(names).allowed if given is None and has_lags(names) else None
    return problem.finished(
        tree_graph(problem.counter, problem.scoring, target, root, random_state, allowed=allowed)
    )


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
    by_worth: bool = False,
    allowed: Array | None = None,
) -> nx.DiGraph:
    """The best tree over encoded rows. The `childless` nodes can only be its leaves.

    With `by_worth`, the target is column 0, and arcs are charged what they cost on held-out rows.
    `allowed` limits the arcs, as (child, parent).
    """
    names = counter.names
    if root is not None and root not in names:
        raise not_found("attribute", root, names, " to be the root")
    root_node = None if root is None else names.index(root)
    if root_node is not None and (
        root_node == target or counter.columns[root_node].kind == "gaussian"
    ):
        raise PgmBayesError(
            f"The root must be a discrete attribute or a linear one, which {shown(root)} is not."
        )
    star: Parents = [() if target in (None, node) else (target,) for node in range(len(names))]  # type: ignore[misc]
    spanning = scoring.criterion == "loglik"
    search = partial(_best_forest, star, target, root_node, childless, spanning, by_worth, allowed)
    return run_search(search, counter, scoring, star, random_state).graph(names, scoring, target)


class _Gains:
    """What each node gains from one more parent. A wide table's gains are worked out as they are needed."""

    def __init__(self, scorer: Scorer, star: Parents, by_worth: bool) -> None:
        self.scorer = scorer
        self.by_worth = by_worth
        self.families = families_of(star)
        self.matrix = None
        is_cheap = isinstance(scorer, CountScorer) and scorer.counter.data.in_memory
        is_stored = len(star) <= _MOST_STORED or not is_cheap
        check_pairs(scorer.counter, stored=is_stored)
        if is_stored:
            scores = scorer.neighbour_scores(self.families)
            check_start(scorer, scores.diagonal())
            self.matrix = self._in_units(range(len(star)), scores - scores.diagonal()[:, None])

    @cached_property
    def costs(self) -> ArcCosts | None:
        """Made after the pairs are counted, so that it needs no pass over the rows of its own."""
        return ArcCosts(self.scorer.counter, self.scorer.unit) if self.by_worth else None

    def _in_units(self, children: Sequence[int], gains: Array) -> Array:
        """Gains as (child, parent), less any costs. In this unit and rounded, equal ones tie."""
        if self.costs is not None:
            gains = self.costs.worth(children, gains)
        return gains / (100 * self.scorer.tolerance)

    def of(self, child: int) -> Array:
        """By parent."""
        if self.matrix is not None:
            return self.matrix[child]  # type: ignore[no-any-return]
        scores = self.scorer.neighbour_scores([self.families[child]])
        return self._in_units([child], scores - scores[0, child])[0]  # type: ignore[no-any-return]

    def is_symmetric(self, nodes: list[int]) -> bool:
        """Whether an arc between these nodes gains the same either way, as under the named criteria."""
        if self.matrix is None or self.costs is not None or self.scorer.counter.is_linear:
            return True
        among = self.matrix[np.ix_(nodes, nodes)]
        return np.allclose(among, among.T, rtol=0, atol=1)

    def link_weights(self, spanning: bool, node: int) -> Array:
        """The weight of a node's link to each other. It must not lose, and unless `spanning`, gain."""
        gains = self.of(node)
        weights = np.round(
            gains if self.matrix is None else np.maximum(gains, self.matrix[:, node])
        )
        if spanning and self.costs is None:
            return weights  # type: ignore[no-any-return]
        return np.where(weights >= 0 if spanning else weights > 0, weights, -np.inf)


def _best_forest(
    star: Parents,
    target: int | None,
    root: int | None,
    childless: Collection[int],
    spanning: bool,
    by_worth: bool,
    allowed: Array | None,
    scorer: Scorer,
    _start: Parents,
) -> SearchResult:
    gains = _Gains(scorer, star, by_worth)
    varied = [node for node in scorer.varied_nodes() if node != target]
    nodes = [node for node in varied if node not in childless]
    is_discrete = [column.discrete for column in scorer.counter.columns]
    discrete = [node for node in nodes if is_discrete[node]]
    continuous = [node for node in nodes if not is_discrete[node]]
    tiers = [discrete, continuous]
    if allowed is None and gains.is_symmetric(nodes):
        arcs = _spanning_arcs(partial(gains.link_weights, spanning), len(star), tiers, root)
    else:
        arcs = _branching_arcs(gains, nodes, root, allowed)
    for leaf in varied:
        if leaf in childless and discrete:
            offers = np.round(gains.of(leaf)[discrete])
            if spanning or offers.max() > 0:
                arcs.append((discrete[int(offers.argmax())], leaf))
    parents = list(star)
    for parent, child in arcs:
        parents[child] = (*star[child], parent)
    scores, strengths = zip(*scorer.strengths(parents))
    return SearchResult(parents, sum(scores), strengths)


def _branching_arcs(
    gains: _Gains, nodes: list[int], root: int | None, allowed: Array | None
) -> list[tuple[int, int]]:
    """Edmonds' method, for where an arc's gain, or whether it is allowed, depends on its direction."""
    graph = nx.DiGraph()
    for parent, child in itertools.permutations(nodes, 2):
        is_allowed = child != root and (allowed is None or allowed[child, parent])
        if is_allowed and (gain := np.round(gains.of(child)[parent])) > 0:
            graph.add_edge(parent, child, weight=gain)
    return list(nx.maximum_branching(graph).edges)


def _spanning_arcs(
    weights_of: Callable[[int], Array], n_nodes: int, tiers: list[list[int]], root: int | None
) -> list[tuple[int, int]]:
    """Prim's method. Ties go to the earlier column, which also roots each further tree.

    The discrete tier comes first, so that no continuous node becomes a parent of its nodes.
    """
    best = np.full(n_nodes, -np.inf)
    source = np.full(n_nodes, -1)
    if root is not None:
        best[root] = np.inf
    outside = np.zeros(n_nodes, bool)
    outside[[node for tier in tiers for node in tier]] = True
    arcs = []
    for tier in map(np.array, tiers):
        for _ in progress(tier, "Spanning tree", len(tier)):
            waiting = tier[outside[tier]]
            node = int(waiting[best[waiting].argmax()])
            outside[node] = False
            if source[node] >= 0:
                arcs.append((int(source[node]), node))
            row = weights_of(node)
            closer = outside & ((row > best) | ((row == best) & (node < source)))
            best[closer] = row[closer]
            source[closer] = node
    return arcs
