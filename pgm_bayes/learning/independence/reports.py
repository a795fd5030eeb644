"""`independence_test`, and the test of all that a graph claims."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.tables.frames import chosen_columns
from pgm_bayes.errors import PgmBayesError, check_known, check_number, listed, warn
from pgm_bayes.learning.independence.statistics import (
    ROWS_PER_CELL,
    normal_scores,
    p_values,
    statistic,
)
from pgm_bayes.learning.independence.tester import Tester
from pgm_bayes.learning.reading import TESTS, Reading
from pgm_bayes.runtime.arrays import holm
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import GraphLike, Parents, as_dag, parents_in, topological_order
from pgm_bayes.structures.record import Bins, LearningRecord


@dataclass(frozen=True)
class IndependenceTest:
    """The result of `independence_test`.

    Attributes
    ----------
    test : {"G", "Fisher's z", "likelihood ratio"}
    statistic, p_value : float
    df : float
        The degrees of freedom. For Fisher's z, rows - given columns - 3.
    n_rows : float
        The rows that have all the columns, or their weight.

    Examples
    --------
    >>> pb.independence_test(pb.examples.iris(), "sepal width (cm)", "sepal length (cm)").test
    "Fisher's z"
    """

    test: str
    statistic: float
    df: float
    p_value: float
    n_rows: float


def independence_test(
    data: Any,
    first: Hashable,
    second: Hashable,
    given: Any = (),
    *,
    adjust: bool | None = None,
    missing: str = "drop",
    numeric: str = "linear",
    bins: Bins | None = None,
    categorical: Any = None,
    continuous: Any = None,
    sample_weight: Any = None,
) -> IndependenceTest:
    """Test whether two columns are independent, given some others.

    Labels get the G test, numbers Fisher's z, and a mix of both a likelihood ratio.

    Parameters
    ----------
    data : pandas or Dask DataFrame
    first, second : hashable
    given : hashable or list, optional
    adjust : bool, optional
        Count no degrees of freedom for states that never occur in a stratum. The default does so,
        with a warning, where there are under five rows for each cell.
    missing : {"drop", "state"}
        Use the rows that have all these columns, or take a missing label for one more state.
    numeric : {"linear", "bins"}
    bins, categorical, continuous, sample_weight
        As in `learn_structure`.

    Returns
    -------
    IndependenceTest

    Raises
    ------
    PgmBayesError
        If a column is unknown or named twice, or if too few rows have them all.

    References
    ----------
    Spirtes, Glymour and Scheines (2000), Causation, Prediction, and Search, section 5.5.

    Examples
    --------
    >>> data = pb.examples.asia().sample(5000, random_state=0)
    >>> pb.independence_test(data, "smoke", "dysp").p_value < 0.001
    True
    >>> pb.independence_test(data, "lung", "bronc", given=["smoke"]).df
    2.0
    """
    asked = LearningRecord(numeric, bins, categorical, missing=missing, continuous=continuous)
    reading = Reading(data, TESTS, asked, sample_weight=sample_weight)
    table = reading.table
    check_known("column", (first, second), table.columns)
    chosen = chosen_columns(given, table.columns, "given")
    if first == second or {first, second} & chosen:
        raise PgmBayesError("The two columns, and those given, must all differ.")
    names = [first, second, *(name for name in table.columns if name in chosen)]
    counter = Counter(reading.nodes_of(nx.path_graph(names, nx.DiGraph)))
    result = statistic(counter, 0, 1, tuple(range(2, len(names))), missing == "state")
    n_rows = float(result.n_rows)
    freedom = n_rows - len(chosen) - 3
    if not n_rows or (result.z is not None and freedom <= 0):
        raise PgmBayesError(
            f"Only {n_rows:g} row(s) have all of {listed(names)}, too few for a test."
        )
    if result.z is not None:
        return IndependenceTest(
            "Fisher's z", result.z, freedom, float(p_values(result.chi_square, 1)), n_rows
        )
    is_sparse = n_rows < ROWS_PER_CELL * result.n_cells
    df = float(result.df if adjust or (adjust is None and is_sparse) else result.full_df)
    if is_sparse:
        warn(
            f"The p-value is rough: there are {n_rows:,.0f} rows for {result.n_cells:,} cells or "
            "parameters. Give fewer columns, or merge rare states."
        )
    test = "likelihood ratio" if counter.is_linear else "G"
    return IndependenceTest(
        test, float(result.chi_square), df, float(p_values(result.chi_square, df)), n_rows
    )


def contradicted_independences(
    graph: GraphLike,
    data: Any,
    significance: float = 0.05,
    *,
    missing: str | None = None,
    numeric: str | None = None,
    bins: Bins | None = None,
    categorical: Any = None,
    continuous: Any = None,
    sample_weight: Any = None,
    intervened: Any = None,
) -> pd.DataFrame:
    """Test the independences that a graph implies, and list those that the data contradict.

    There is one test for each pair with no arc: the later node, given its parents, should be
    independent of the earlier one. Degrees of freedom are adjusted.

    Parameters
    ----------
    graph : networkx.DiGraph, list of (parent, child), Network or fitted classifier
    data : pandas.DataFrame
    significance : float
        For all the tests together, by Holm's method. 1 lists every test.
    missing, numeric, bins, categorical, continuous, sample_weight
        As in `independence_test`, but the defaults are those that the graph was learned with.
    intervened : DataFrame, dict or array of bool, optional
        As in `fit_network`. A node is tested on the rows in which it was not set.

    Returns
    -------
    pandas.DataFrame
        "first", "second", "given", "chi_square", "df", "p_value" and "p_holm", the worst first.
        ``attrs["n_tests"]`` says how many tests were made.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> data, graph = asia.sample(5000, random_state=0), asia.graph
    >>> graph.remove_edge("smoke", "bronc")
    >>> sorted(pb.contradicted_independences(graph, data).loc[0, ["first", "second"]])
    ['bronc', 'smoke']
    """
    check_significance(significance)
    dag = as_dag(graph)
    asked = LearningRecord(numeric, bins, categorical, missing=missing, continuous=continuous)
    reading = Reading(
        data,
        TESTS,
        asked,
        LearningRecord.of(dag),
        sample_weight=sample_weight,
        intervened=intervened,
    )
    rows = reading.nodes_of(dag).require_memory("Testing a graph")
    implied = _implied_tests(Counter(rows), parents_in(dag, rows.names), reading.missing == "state")
    tests = pd.DataFrame(implied, columns=_COLUMNS, dtype=object)
    tests = tests.astype({"chi_square": float, "df": float})
    if n_skipped := tests["df"].isna().sum():
        warn(
            f"{n_skipped:,} of {len(tests):,} independences have too few rows for their parents to be tested."
        )
    tests = tests[tests["df"].notna()]
    statistics = tests["chi_square"].to_numpy(), tests["df"].to_numpy()
    p_value = p_values(*statistics)
    tests = tests.assign(p_value=p_value, p_holm=holm(p_value))
    tests = tests.iloc[np.lexsort((-normal_scores(*statistics), p_value))]
    contradicted = tests[tests["p_holm"] <= significance].reset_index(drop=True)
    contradicted.attrs["n_tests"] = len(tests)
    return contradicted


_COLUMNS = ["first", "second", "given", "chi_square", "df"]


def _implied_tests(
    counter: Counter, parents: Parents, missing_as_state: bool
) -> Iterable[tuple[Any, ...]]:
    """A row of `_COLUMNS` for each pair with no arc. A node that was always set claims nothing."""
    names, order = counter.names, topological_order(parents)
    testers: dict[Counter, Tester] = {}
    for place, node in enumerate(progress(order, "Testing", len(order))):
        earlier = [other for other in order[:place] if other not in parents[node]]
        observed = counter.observing(node)
        if not earlier or not observed.total:
            continue
        if observed not in testers:
            testers[observed] = Tester(observed, missing_as_state)
            testers[observed].rows_per_cell_of_many = 1  # A weak test can mislead no search here.
        results = testers[observed].run(
            node, np.array([parents[node]], np.int64), np.array(earlier)
        )
        given = tuple(names[parent] for parent in parents[node])
        for other, (chi_square, df) in zip(earlier, results[:, 0].T.tolist()):
            yield names[other], names[node], given, chi_square, df


def check_significance(significance: float) -> None:
    """Refuse what is no level of a test."""
    check_number("significance", significance, above=True)
    if significance > 1:
        raise PgmBayesError(f"significance is a probability, such as 0.05, not {significance}.")
