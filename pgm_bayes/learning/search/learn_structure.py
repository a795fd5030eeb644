"""Learning a DAG from a table."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx

from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import chosen_columns
from pgm_bayes.data.partitioned_table import Table, as_table
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.search.structural_em import Scoring, encode_for_search, with_every_column
from pgm_bayes.structures.constraints import Constraints, NamedConstraints


def learn_structure(
    data: Any,
    method: str = "auto",
    *,
    criterion: str = "bic",
    ess: float = 1.0,
    required: Any = (),
    forbidden: Any = (),
    tiers: Any = None,
    max_parents: int | None = None,
    start: Any = None,
    missing: str = "em",
    n_restarts: int = 0,
    effort: float = 1.0,
    time_limit: float | None = None,
    categorical: Any = None,
    ignore: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> nx.DiGraph:
    """Search for the DAG that scores best on a table.

    Parameters
    ----------
    data : pandas or Dask DataFrame
        Every column becomes a node. Numbers are binned at quantiles; an identifier gets no arc.
    method : {"auto", "hill_climb", "tabu", "order", "exact"}
        "auto" is exact where that is cheap, and otherwise order search polished by tabu search.
        "exact" takes at most 24 columns.
    criterion : {"bic", "aic", "loglik", "bdeu", "k2"}
    ess : float
        BDeu's equivalent sample size.
    required, forbidden : list of (parent, child)
    tiers : list of lists of columns
        No arc runs from a later tier to an earlier one. Columns in no tier are free.
    max_parents : int, optional
    start : networkx.DiGraph or list of (parent, child), optional
    missing : {"em", "state", "drop"}
        Structural EM, "missing" as a state, or only the complete rows.
    n_restarts : int
        Further hill climbs, each from a random change to the best graph so far.
    effort : float
        Multiplies the number of steps that tabu and order search take.
    time_limit : float, optional
        Seconds after which the best graph so far is returned. Such a result may not be repeatable.
    categorical, ignore : list, optional
        Columns to read as labels whatever they hold, and columns to leave out.
    sample_weight : array-like, optional
    random_state : int or numpy.random.Generator
    n_jobs : int, optional
        Threads. The default is every core; the result does not depend on it.

    Returns
    -------
    networkx.DiGraph
        ``graph.graph["score"]`` is its score, and an arc's ``strength`` is the score lost by
        removing it. `search_history` gives the moves.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> data = asia.sample(20_000, random_state=0)
    >>> graph = pb.learn_structure(data, tiers=[["asia", "smoke"], ["tub", "lung", "bronc"]])
    >>> graph.graph["score"] >= pb.score(asia.graph, data) - 1e-6
    True
    """
    scoring, strategy = (
        Scoring(criterion, ess, missing),
        Strategy(method, n_restarts, effort, time_limit),
    )
    rules = NamedConstraints(required, forbidden, tiers, max_parents, start)
    task = read_problem(data, rules, categorical, ignore, sample_weight)
    graph = strategy.graph(
        scoring.counter(task.rows, n_jobs), scoring, task.constraints, random_state
    )
    return with_every_column(graph, task.frame, task.unwanted)


def hill_climb(
    data: Any,
    criterion: str = "bic",
    *,
    required: Any = (),
    forbidden: Any = (),
    max_parents: int | None = None,
    start: Any = None,
    **options: Any,
) -> nx.DiGraph:
    """Add, remove or reverse one arc at a time, until no move gains.

    Parameters
    ----------
    data : pandas or Dask DataFrame
    criterion : {"bic", "aic", "loglik", "bdeu", "k2"}
    required, forbidden, max_parents, start, **options
        As in `learn_structure`.

    Returns
    -------
    networkx.DiGraph

    Examples
    --------
    >>> data = pb.examples.asia().sample(5000, random_state=0)
    >>> pb.hill_climb(data, required=[("asia", "tub")]).has_edge("asia", "tub")
    True
    """
    options |= {"required": required, "forbidden": forbidden, "max_parents": max_parents}
    return learn_structure(data, "hill_climb", criterion=criterion, start=start, **options)


class SearchProblem(NamedTuple):
    """A table and its rules, checked and numbered."""

    frame: Table
    unwanted: set[Hashable]
    rows: Encoded
    constraints: Constraints


def read_problem(
    data: Any, rules: NamedConstraints, categorical: Any, ignore: Any, sample_weight: Any
) -> SearchProblem:
    """Read a table for a search, refusing rules that are misspelt or contradict each other."""
    frame = as_table(data)
    rules.check_names(frame.columns.tolist())
    unwanted = chosen_columns(ignore, frame.columns, "ignore")
    rows = encode_for_search(
        frame, rules.linked, categorical=categorical, ignore=unwanted, sample_weight=sample_weight
    )
    return SearchProblem(frame, unwanted, rows, rules.numbered(rows.names))
