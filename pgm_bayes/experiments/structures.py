"""`compare_structures`: which graph, or which way of learning one, predicts new rows best."""

import inspect
import itertools
import time
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, ClassVar

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import PgmBayesError, check_known, shown
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.splitting import Splitting
from pgm_bayes.learning.nodes import hidden_columns, linked_nodes, recorded_hidden
from pgm_bayes.learning.reading import PAIRS, Reading
from pgm_bayes.learning.search.learn_structure import learn_structure
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.learning.tables.em import EmSettings, expectation
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import as_dag, parents_in
from pgm_bayes.structures.equivalence import distance
from pgm_bayes.structures.record import Bins, LearningRecord


class StructureComparison(Comparison):
    """A `Comparison` of graphs, whose one measure is the mean log-likelihood of a held-out row.

    Its other columns are dataset, model, repeat, fold, n_train, n_test, n_arcs, n_parameters and
    fit_seconds.

    Attributes
    ----------
    graphs : dict
        For each (data set, model), the graph of each fold.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> result = pb.compare_structures({"true": asia, "none": []}, asia.sample(500, random_state=0))
    >>> bool(result.t_test()["p"].item() < 0.01), result.distances().loc["true", "none"].item()
    (True, 8.0)
    """

    _metadata: ClassVar[list[str]] = ["graphs", "settings"]
    graphs: dict[tuple[Hashable, Hashable], list[nx.DiGraph]]

    def summary(self) -> pd.DataFrame:
        """Give each model's means over the folds, indexed by (dataset, model).

        Examples
        --------
        >>> data = pb.examples.asia().sample(500, random_state=0)
        >>> pb.compare_structures({"tree": pb.chow_liu}, data).summary()["n_arcs"].tolist()
        [7.0]
        """
        rows = []
        for key in self.graphs:
            folds = self._folds_of(*key)
            mean = np.average(folds["log_likelihood"], weights=folds["n_test"])
            rows.append([mean, *folds[_SIZES].mean(), folds["fit_seconds"].sum()])
        index = pd.MultiIndex.from_tuples(list(self.graphs), names=["dataset", "model"])
        return pd.DataFrame(rows, index, ["log_likelihood", *_SIZES, "fit_seconds"])

    def distances(
        self, dataset: Hashable | None = None, *, equivalence: bool = True
    ) -> pd.DataFrame:
        """Give the mean `shd` between two models' graphs of the same fold.

        On the diagonal is the mean between one model's graphs of different folds.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> pb.compare_structures({"true": asia}, asia.sample(50, 0)).distances().to_numpy().tolist()
        [[0.0]]
        """
        dataset = self.pick("dataset", dataset)
        graphs = {model: own for (name, model), own in self.graphs.items() if name == dataset}

        def mean(first: list[nx.DiGraph], second: list[nx.DiGraph]) -> float:
            pairs = itertools.combinations(first, 2) if first is second else zip(first, second)
            return float(np.mean([distance(a, b, equivalence) for a, b in pairs] or [0]))

        values = [[mean(first, second) for second in graphs.values()] for first in graphs.values()]
        return pd.DataFrame(values, label_index(graphs, "model"), label_index(graphs, "other"))


_SIZES = ["n_arcs", "n_parameters"]
_CHOICES = PAIRS._replace(missing=("em", "available", "state"))


def compare_structures(
    models: Mapping[Hashable, Any],
    data: Any,
    folds: Any = 5,
    *,
    repeats: int = 1,
    groups: Any = None,
    alpha: float = 1.0,
    missing: str | None = None,
    numeric: str | None = None,
    bins: Bins | None = None,
    categorical: Any = None,
    continuous: Any = None,
    ignore: Any = None,
    intervened: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> StructureComparison:
    """Cross-validate graphs and structure learners on the log-likelihood of held-out rows.

    All get the same folds, the same nodes and the same bins. A column that a graph lacks is a node
    with no arc. Bins and states are found once, on all the rows. `numeric`, `bins`, `categorical`
    and `missing` default to those that the graphs were learned with.

    Parameters
    ----------
    models : dict
        Each is a graph, a `Network`, a method of `learn_structure` by name, or a function from a
        DataFrame to a graph. A function gets the training rows with their bins as categories, and
        ``numeric="linear"`` if numbers are kept and it accepts that.
    data : pandas.DataFrame, or a dict of them
    folds, repeats, groups, random_state
        As in `compare`. Folds are not stratified.
    alpha : float
        As in `fit_network`.
    missing : {"em", "available", "state"}, default "em"
        How tables are fitted. A held-out row's missing cells are summed out, unless they are a state.
    numeric, bins, categorical, continuous, ignore, n_jobs
        As in `learn_structure`.
    intervened : DataFrame, dict or array of bool, optional
        As in `fit_network`; with several data sets, a dict of them. A value that was set is not
        predicted, and a function gets ``intervened=`` for its rows.

    Returns
    -------
    StructureComparison

    Raises
    ------
    PgmBayesError
        If a graph has a node that is no column, or a learner fails; or if the graphs were learned
        with different values of an option that is not given.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> models = {"expert": asia.graph, "tree": pb.chow_liu}
    >>> result = pb.compare_structures(models, asia.sample(2000, random_state=0))
    >>> result.table().idxmax(axis=1).item()
    'expert'
    """
    if not isinstance(models, Mapping) or not models:
        raise PgmBayesError(
            "models must map names to graphs or learners, as in {'tree': pb.chow_liu}."
        )
    splitting = Splitting.of(folds, repeats, random_state)
    sources = {name: _learner_or_graph(model, n_jobs) for name, model in models.items()}
    given_graphs = [source for source in sources.values() if isinstance(source, nx.DiGraph)]
    keep = {node for graph in given_graphs for node in linked_nodes(graph)}
    asked = LearningRecord(numeric, bins, categorical, missing=missing, continuous=continuous)
    recorded = _shared_record(given_graphs, asked)
    is_many = isinstance(data, Mapping) and all(
        isinstance(each, pd.DataFrame) for each in data.values()
    )
    tables = data if is_many else {"data": data}
    if is_many and intervened is not None:
        if not isinstance(intervened, Mapping):
            raise PgmBayesError("With several data sets, intervened must be a dict by their names.")
        check_known("data set", intervened, tables, ", named in intervened=")
    tasks = []
    for dataset, table in tables.items():
        reading = Reading(
            table,
            _CHOICES,
            asked,
            recorded,
            groups=groups[dataset] if isinstance(groups, Mapping) else groups,
            intervened=intervened.get(dataset) if is_many and intervened else intervened,
        )
        missing = reading.missing
        frame = reading.in_memory("compare_structures").frame
        rows = reading.all_columns(
            ignore, keep, missing_as_state=missing == "state"
        ).require_memory("compare_structures")
        splits = splitting.splits(frame, None, reading.groups)
        tasks += [
            (dataset, name, rows, frame.columns, split) for name in sources for split in splits
        ]
    estimator = Estimator(Prior(alpha), EmSettings() if missing == "em" else None)
    records = []
    graphs: dict[tuple[Hashable, Hashable], list[nx.DiGraph]] = {}
    for dataset, name, rows, columns, (repeat, fold, train, test) in progress(
        tasks, "Folds", len(tasks)
    ):
        started, seen = time.perf_counter(), rows.take(train)
        try:
            graph = _graph_for(sources[name], seen, columns)
            hidden = recorded_hidden(graph, columns)
            seen = seen.select(
                [*seen.columns, *hidden_columns(hidden, graph, columns, reading.missing)]
            )
            (network,) = estimator.fit(
                Counter(seen, n_jobs), [Structure(parents_in(graph, seen.names))]
            )
        except PgmBayesError as error:
            raise type(error)(f"With the model {shown(name)}: {error}") from None
        seconds = time.perf_counter() - started
        total = _log_likelihood(network, rows.take(test), n_jobs)
        graphs.setdefault((dataset, name), []).append(graph)
        records.append(
            {"dataset": dataset, "model": name, "repeat": repeat, "fold": fold}
            | {"n_train": len(train), "n_test": len(test), "log_likelihood": total / len(test)}
            | {
                "n_arcs": graph.number_of_edges(),
                "n_parameters": network.n_parameters,
                "fit_seconds": seconds,
            }
        )
    result = StructureComparison(records)
    result.graphs = graphs
    result.settings = splitting.settings([task[-1] for task in tasks]) | {
        "metrics": ["log_likelihood"]
    }
    return result


def _shared_record(graphs: list[nx.DiGraph], asked: LearningRecord) -> LearningRecord:
    """The one way to read the table that the graphs' records agree on."""
    records = list(map(LearningRecord.of, graphs))
    shared: dict[str, Any] = {}
    for option in ("numeric", "bins", "categorical", "missing"):
        said = [getattr(record, option) for record in records]
        said = [value for value in said if value is not None]
        if not said or getattr(asked, option) is not None:
            continue
        if others := [value for value in said if value != said[0]]:
            raise PgmBayesError(
                f"One graph was learned with {option}={shown(said[0])} and another with "
                f"{shown(others[0])}, but all must be compared alike. Pass {option}=."
            )
        shared[option] = said[0]
    set_nodes = dict.fromkeys(node for record in records for node in record.intervened or ())
    return LearningRecord(**shared, intervened=list(set_nodes))


def _log_likelihood(network: Network, rows: Encoded, n_jobs: int | None) -> float:
    """That of the cells which were observed, given those which were set."""
    if rows.intervened:
        return expectation(network, rows.select(network.columns), n_jobs)[1]
    batches = network.core.eliminate_rows(rows, n_jobs=n_jobs)
    return float(sum(batch.log_likelihoods.sum() for batch in batches))


def _learner_or_graph(model: Any, n_jobs: int | None) -> Any:
    if isinstance(model, str):
        return partial(learn_structure, method=model, n_jobs=n_jobs)
    return (
        model
        if callable(model)
        and not hasattr(model, "edges")
        and not isinstance(model, nx.reportviews.OutEdgeView)
        else as_dag(model)
    )


def _accepts(learner: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(learner).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return takes_any or keyword in parameters


def _graph_for(source: Any, rows: Encoded, columns: pd.Index) -> nx.DiGraph:
    """A graph over all the nodes."""
    if not isinstance(source, nx.DiGraph):
        options: dict[str, Any] = {}
        if _accepts(source, "numeric") and not all(column.discrete for column in rows.columns):
            options["numeric"] = "linear"
        if rows.intervened:
            if not _accepts(source, "intervened"):
                raise PgmBayesError("The function takes no intervened=.")
            options["intervened"] = dict(rows.intervened)
        series = [
            pd.Categorical.from_codes(array, column.index) if column.discrete else array
            for column, array in zip(rows.columns, rows.arrays)
        ]
        frame = pd.DataFrame(dict(enumerate(series))).set_axis(label_index(rows.names), axis=1)
        source = as_dag(source(frame, **options))
    graph = source.copy()
    graph.remove_nodes_from(
        [
            node
            for node in source
            if node in columns and node not in rows.position and not source.degree(node)
        ]
    )
    check_known(
        "column", graph, [*rows.names, *recorded_hidden(graph, columns)], " for the graph's node"
    )
    graph.add_nodes_from(rows.names)
    return graph
