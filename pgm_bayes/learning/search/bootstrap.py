"""How sure each arc is: searches on resampled rows."""

import itertools
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.groups import group_numbers
from pgm_bayes.data.schema import encode
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.tables.frames import as_frame
from pgm_bayes.data.tables.table import MemoryTable
from pgm_bayes.errors import check_number
from pgm_bayes.learning.numeric import is_linear, warn_if_mostly_binned
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.search.by_tests import Testing
from pgm_bayes.learning.search.consensus import EDGE_COLUMNS
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.search.problem import SearchProblem
from pgm_bayes.runtime.arrays import Array, generator
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.dags import graph_of
from pgm_bayes.structures.equivalence import equivalence_class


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
    intervened: Any = None,
    significance: float = 0.05,
    max_given: int | None = None,
    groups: Any = None,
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
    n_restarts, effort, numeric, bins, categorical, ignore, intervened, significance, max_given
    random_state, n_jobs
        As in `learn_structure`.
    groups : array-like or column name, optional
        Rows that belong together, such as one patient's, are drawn together. A column that is
        named here is no node.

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
    strategy = Strategy(method, n_restarts, effort, None, Testing(significance, max_given))
    rules = NamedConstraints(required, forbidden, tiers, max_parents, start)
    table = MemoryTable(as_frame(data))
    group, own_column = group_numbers(groups, table.frame)
    table = table.without(own_column)
    rules.check_names(table.columns.tolist())
    options = SchemaOptions(
        categorical=categorical,
        ignore=ignore,
        keep=rules.linked,
        linear=is_linear(numeric),
        bins=bins,
    )
    problem = SearchProblem.read(table, options, scoring, None, 1, intervened)
    rows = problem.counter.rows_in_memory()
    warn_if_mostly_binned(rows.columns, numeric, bins)
    n = len(rows.columns)

    discrete = [at for at in range(n) if rows.columns[at].discrete]
    continuous = [at for at in range(n) if at not in discrete]

    is_set = {at for at, name in enumerate(rows.names) if name in rows.intervened}
    if group is not None and rows.n_rows < len(group):  # Incomplete rows were dropped.
        group = group[_complete_rows(table, rows)]

    def search(rng: np.random.Generator) -> nx.DiGraph:
        # Ties break by column order. Shuffling it keeps that order from passing for evidence.
        order = rng.permutation(n).tolist()
        shuffled = rows.select([rows.columns[at] for at in order])
        drawn = shuffled.take(_resample(rows.n_rows, group, rng))
        found = strategy.find(Counter(drawn, 1), scoring, rules.numbered(drawn.names), rng)
        graph = graph_of(order, found.parents)
        if found.open_arcs is not None:
            pairs = [(order[parent], order[child]) for parent, child in found.open_arcs]
            graph.add_edges_from(
                [(child, parent) for parent, child in pairs if graph.has_edge(parent, child)]
            )
            return graph
        if rules.required or rules.forbidden or rules.tiers:
            return graph
        graph = equivalence_class(graph, [arc for arc in graph.edges if is_set.intersection(arc)])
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
    if max_parents is not None:
        edges.attrs["max_parents"] = int(max_parents)
    if continuous:
        edges.attrs["continuous"] = [names[at] for at in continuous]
    return edges


def _resample(n_rows: int, group: Array | None, rng: np.random.Generator) -> Array:
    """Row numbers, drawn with replacement one by one or group by group."""
    if group is None:
        return rng.integers(n_rows, size=n_rows)
    labels, group = np.unique(group, return_inverse=True)
    times = np.bincount(rng.integers(len(labels), size=len(labels)), minlength=len(labels))
    return np.arange(n_rows).repeat(times[group])


def _complete_rows(table: MemoryTable, rows: Encoded) -> Array:
    read = encode(rows.columns, table.frame, "ignore")
    return np.logical_and.reduce([read.known(at) for at in range(len(rows.columns))])  # type: ignore[no-any-return]
