"""How sure each arc is: searches on resampled rows."""

import itertools
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.frames import as_frame
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import MemoryTable
from pgm_bayes.errors import PgmBayesError, check_number
from pgm_bayes.learning.numeric import is_linear, warn_if_mostly_binned
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.search.problem import SearchProblem
from pgm_bayes.runtime.arrays import generator
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.dags import graph_of
from pgm_bayes.structures.equivalence import cpdag, orient

EDGE_COLUMNS = ["parent", "child", "strength", "direction"]


def bootstrap_edges(
    data: Any,
    n_resamples: int = 200,
    *,
    method: str = "hill_climb",
    criterion: CriterionLike = "bic",
    ess: float = 1.0,
    required: Any = (),
    forbidden: Any = (),
    tiers: Any = None,
    max_parents: int | None = None,
    start: Any = None,
    missing: str = "em",
    n_restarts: int = 0,
    effort: float = 1.0,
    numeric: str | None = None,
    bins: Any = None,
    categorical: Any = None,
    ignore: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Learn a graph on each of many resamples of the rows, and count how often each arc comes up.

    Parameters
    ----------
    data : pandas.DataFrame
        Its bins are chosen once, on all the rows.
    n_resamples : int
    method, criterion, ess, required, forbidden, tiers, max_parents, start, missing
    n_restarts, effort, numeric, bins, categorical, ignore, random_state, n_jobs
        As in `learn_structure`.

    Returns
    -------
    pandas.DataFrame
        Both directions of each pair that was ever joined, strongest first. "strength" is the share
        of graphs that join "parent" and "child", and "direction" the share of those in which the
        arc runs this way. An arc that the data cannot orient counts half each way, unless arcs are
        required or forbidden or there are tiers.

    References
    ----------
    Friedman, Goldszmidt and Wyner (1999), Data analysis with Bayesian networks: a bootstrap approach.

    Examples
    --------
    >>> data = pb.examples.asia().sample(2000, random_state=0)
    >>> edges = pb.bootstrap_edges(data, n_resamples=20).set_index(["parent", "child"])
    >>> float(edges.loc[("smoke", "bronc"), "strength"])
    1.0
    """
    check_number("n_resamples", n_resamples, 1, whole=True)
    scoring = Scoring(criterion, ess, missing)
    strategy = Strategy(method, n_restarts, effort)
    rules = NamedConstraints(required, forbidden, tiers, max_parents, start)
    table = MemoryTable(as_frame(data))
    rules.check_names(table.columns.tolist())
    options = SchemaOptions(
        categorical=categorical,
        ignore=ignore,
        keep=rules.linked,
        linear=is_linear(numeric),
        bins=bins,
    )
    problem = SearchProblem.read(table, options, scoring, None, 1)
    rows = problem.counter.rows_in_memory()
    warn_if_mostly_binned(rows.columns, numeric, bins)
    n = len(rows.columns)

    discrete = [at for at in range(n) if rows.columns[at].discrete]
    continuous = [at for at in range(n) if at not in discrete]

    def search(rng: np.random.Generator) -> nx.DiGraph:
        # Ties break by column order. Shuffling it keeps that order from passing for evidence.
        order = rng.permutation(n).tolist()
        shuffled = rows.select([rows.columns[at] for at in order])
        drawn = shuffled.take(rng.integers(rows.n_rows, size=rows.n_rows))
        found = strategy.find(Counter(drawn, 1), scoring, rules.numbered(drawn.names), rng)
        graph = graph_of(order, found.parents)
        if rules.required or rules.forbidden or rules.tiers:
            return graph
        graph = cpdag(graph)
        graph.remove_edges_from(itertools.product(continuous, discrete))
        return graph

    votes = np.zeros((n, n))
    graphs = in_threads(search, generator(random_state).spawn(n_resamples), n_jobs)
    for graph in progress(graphs, "Resamples", n_resamples):
        for parent, child in graph.edges:
            votes[parent, child] += 0.5 if graph.has_edge(child, parent) else 1.0
    joined = votes + votes.T
    names = rows.names
    arcs = [
        (names[a], names[b], joined[a, b] / n_resamples, votes[a, b] / joined[a, b])
        for a, b in np.argwhere(joined)
    ]
    shares = EDGE_COLUMNS[2:]
    edges = pd.DataFrame(arcs, columns=EDGE_COLUMNS, dtype=object).astype(
        dict.fromkeys(shares, float)
    )
    edges = edges.sort_values(shares, ascending=False, kind="stable", ignore_index=True)
    edges.attrs["nodes"] = problem.nodes
    if continuous:
        edges.attrs["continuous"] = [names[at] for at in continuous]
    return edges


def consensus(edges: pd.DataFrame, threshold: float = 0.5) -> nx.DiGraph:
    """Build one DAG from the arcs that most resamples agree on.

    Parameters
    ----------
    edges : pandas.DataFrame
        From `bootstrap_edges`.
    threshold : float
        The least strength that an arc needs.

    Returns
    -------
    networkx.DiGraph
        Arcs keep their ``strength`` and ``direction``. The stronger arcs are placed first, each
        the way that most resamples ran it. One that would close a cycle is turned, or dropped if
        no resample ran it the other way. Evenly split arcs are turned so as to add no collider.

    Examples
    --------
    >>> data = pb.examples.asia().sample(2000, random_state=0)
    >>> nx.is_directed_acyclic_graph(pb.consensus(pb.bootstrap_edges(data, n_resamples=20)))
    True
    """
    check_number("threshold", threshold)
    check_edges(edges)
    graph = nx.DiGraph()
    split = []
    strengths = {}
    directions = {}
    graph.add_nodes_from([*edges.attrs.get("nodes", ()), *edges["parent"], *edges["child"]])
    continuous = set(edges.attrs.get("continuous", ()))
    if continuous:
        graph.graph["numeric"] = "linear"
    strong = edges[edges["strength"] >= threshold]
    strong = strong.sort_values("strength", ascending=False, kind="stable")
    for a, b, strength, direction in strong[EDGE_COLUMNS].itertuples(index=False):
        if (a, b) in strengths:
            continue
        strengths[a, b] = strengths[b, a] = float(strength)
        directions[a, b], directions[b, a] = float(direction), 1 - float(direction)
        a, b = (a, b) if direction >= 0.5 else (b, a)
        if directions[a, b] < 0.6:
            split.append((a, b))
        elif not nx.has_path(graph, b, a):
            graph.add_edge(a, b)
        elif directions[b, a] > 0:
            graph.add_edge(b, a)
    orient(graph, split)
    nx.set_edge_attributes(graph, strengths, "strength")
    nx.set_edge_attributes(graph, directions, "direction")
    return graph


def check_edges(edges: Any) -> None:
    """Refuse what is not a table of bootstrap strengths."""
    if not isinstance(edges, pd.DataFrame) or not set(EDGE_COLUMNS) <= set(edges.columns):
        raise PgmBayesError("Expected the table that bootstrap_edges returns.")
