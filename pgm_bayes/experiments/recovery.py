"""`benchmark_structures`: how well learners recover known networks from samples of them."""

import itertools
import os
import time
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd

import pgm_bayes
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.errors import PgmBayesError, check_known, check_number, shown, warn
from pgm_bayes.experiments.comparison import Comparison, Run
from pgm_bayes.experiments.folds import error_text
from pgm_bayes.experiments.learners import Learner, learned_graph, named_learners
from pgm_bayes.experiments.names import one_line
from pgm_bayes.experiments.store import versions
from pgm_bayes.experiments.warning_log import RareCells, WarningLog, recorded_warnings
from pgm_bayes.learning.score import score
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.atomic_write import PathLike
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import as_dag, as_graph
from pgm_bayes.structures.equivalence import arc_accuracy, distance
from pgm_bayes.structures.pdag import Pdag

KnownNetwork: TypeAlias = Network | PathLike
MEASURES = ("shd", "f1", "precision", "recall", "skeleton_f1", "score", "score_gain")
_SCORING_OPTIONS = ("criterion", "ess", "numeric", "bins", "n_jobs")


class StructureBenchmark(Comparison):
    """A `Comparison` of structure learners, with a row for each network, size, repeat and model.

    A "data set" here is a pair (network, n_rows). Samples are independent, so `t_test` is the plain
    paired test over the repeats, and `ranks`, `friedman` and `wilcoxon` count each sample as a data set.

    Attributes
    ----------
    graphs : dict
        For each ((network, n_rows), model), the graph of each repeat; None where the learner failed.
    truths : dict
        Each network's graph.

    Examples
    --------
    >>> result = pb.benchmark_structures(["auto", "chow_liu"], pb.examples.asia(), [200, 5000], 4)
    >>> result.table("f1").shape, result.ranks().index[0]
    ((2, 2), 'auto')
    """

    _DATASET_COLUMNS = ("network", "n_rows")
    _TRIAL_COLUMNS = ("repeat",)
    _SIZE_COLUMNS = ()
    _TIME_COLUMNS = ("seconds",)
    _DESCRIPTIVE_COLUMNS = ("n_arcs",)
    _LARGE_MEASURES = ("shd", "score", "score_gain")
    _RANKED_OVER = "samples"
    _T_TEST = "paired t-test"

    _metadata: ClassVar[list[str]] = ["graphs", "truths", "settings", "warnings", "data_facts"]
    graphs: Mapping[Run, list[nx.DiGraph | None]]
    truths: Mapping[Hashable, nx.DiGraph]

    def _test_share(self, trials: pd.DataFrame) -> float:
        return 0.0

    def _scores_to_rank(self, metric: str | None) -> pd.DataFrame:
        metric = self._known_metric(metric)
        samples: dict[Hashable, dict[Hashable, float]] = {}
        for (dataset, model), trials in self._runs().items():
            for repeat, value in trials[metric].items():
                samples.setdefault((*self._parts_of(dataset), repeat), {})[model] = value
        models = self._models()
        rows = [[scores.get(model, np.nan) for model in models] for scores in samples.values()]
        return pd.DataFrame(rows, label_index(samples), label_index(models, "model"))

    def _sizes_of(self, network: Hashable) -> set[int]:
        return {size for name, size in zip(self["network"], self["n_rows"]) if name == network}

    def _graphs_of(self, run: Run) -> dict[Hashable, nx.DiGraph]:
        """The graphs of the repeats that this selection holds."""
        graphs = {repeat: self.graphs[run][repeat] for repeat in self._runs(run[0])[run].index}
        return {repeat: graph for repeat, graph in graphs.items() if graph is not None}


def benchmark_structures(
    models: Mapping[Hashable, Learner] | Iterable[Learner],
    networks: Mapping[Hashable, KnownNetwork] | Iterable[KnownNetwork] | KnownNetwork,
    sizes: int | Iterable[int] = (500, 5000),
    repeats: int = 5,
    *,
    equivalence: bool = True,
    control: Hashable | None = None,
    random_state: int = 0,
    **options: Any,
) -> StructureBenchmark:
    """Measure how well structure learners recover known networks, from samples of several sizes.

    All learners get the same samples, with the columns shuffled so that their order tells nothing.
    A learner that fails gets a warning and NaN there, and the rest go on.

    Parameters
    ----------
    models : dict or list
        Each is a method of `learn_structure` by name, "chow_liu", or a function, as in
        `compare_structures`. A function may give a CPDAG. If it times itself, to leave out the start
        of another program, it sets ``graph.graph["seconds"]``.
    networks : dict or list
        Each is a `Network`, or the path of a file that `load` reads as one.
    sizes : list of int
        Numbers of rows.
    repeats : int
        Samples of each network and size.
    equivalence : bool
        Compare equivalence classes, as `shd` and `arc_accuracy` do, and not DAGs.
    control, random_state
        As in `compare`.
    **options
        Options of `learn_structure`, such as ``criterion`` and ``numeric``, for named methods and
        search functions. The score follows them too.

    Returns
    -------
    StructureBenchmark
        Its columns are network, n_rows, repeat and model; the measures shd, f1, precision and recall
        of the arcs, skeleton_f1, score, and score_gain over the true graph; n_arcs, seconds and error.

    Raises
    ------
    PgmBayesError
        If a model is no learner, or a network is none.

    Examples
    --------
    >>> net = pb.examples.random_network(8, 8, random_state=0)
    >>> result = pb.benchmark_structures({"pc": "pc", "tabu": "tabu"}, {"toy": net}, [2000], 3)
    >>> len(result), bool(result["f1"].mean() > 0.5)
    (6, True)
    """
    learners = named_learners(models, options)
    known = _named_networks(networks)
    sizes = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    for size in sizes:
        check_number("Each of sizes", size, 2, whole=True)
    if not sizes or len(set(sizes)) < len(sizes):
        raise PgmBayesError(f"sizes must list different numbers of rows, unlike {shown(sizes)}.")
    check_number("repeats", repeats, 1, whole=True)
    check_number("random_state", random_state, 0, whole=True)
    if control is not None:
        check_known("model", [control], learners, ", named in control=")

    truths = {name: _bare(network.graph) for name, network in known.items()}
    logs = {name: WarningLog(name, RareCells(None)) for name in known}
    scoring = {name: options[name] for name in _SCORING_OPTIONS if name in options}
    rows: list[dict[str, Any]] = []
    graphs: dict[Run, list[nx.DiGraph | None]] = {}
    samples = list(itertools.product(known, enumerate(map(int, sizes)), range(repeats)))
    for name, (place, n_rows), repeat in progress(samples, "Samples", len(samples)):
        seed = random_state + place * repeats + repeat
        data = _sample(known[name], n_rows, seed)
        true_score = _score(truths[name], data, scoring)
        for model, learner in learners.items():
            if isinstance(learner, str) and (place, repeat) == (0, 0):
                with recorded_warnings():  # Loading its kernels is no part of a method's time.
                    _attempt(learner, data.head(100), options)
            with recorded_warnings() as caught:
                graph, seconds, error = _attempt(learner, data, options)
                measures = dict.fromkeys([*MEASURES, "n_arcs"], np.nan)
                if graph is not None:
                    measures |= _accuracy(graph, truths[name], equivalence)
                    measures["score"] = _score(graph, data, scoring)
                    measures["score_gain"] = measures["score"] - true_score
            logs[name].add(caught, model)
            graphs.setdefault(((name, n_rows), model), []).append(graph)
            keys = {"network": name, "n_rows": n_rows, "repeat": repeat, "model": model}
            rows.append({**keys, **measures, "seconds": seconds, "error": error})
    for name, model in itertools.product(known, learners):
        errors = [row["error"] for row in rows if (row["network"], row["model"]) == (name, model)]
        logs[name].add_failures(model, list(filter(None, errors)), "sample")

    result = StructureBenchmark(rows)
    result.graphs, result.truths = graphs, truths
    result.warnings = [message for log in logs.values() for message in log.issue()]
    result.settings = {
        "sizes": list(map(int, sizes)),
        "repeats": repeats,
        "random_state": random_state,
        "equivalence": equivalence,
        "metrics": list(MEASURES),
        "lower_is_better": ["shd"],
        "control": control,
        "models": {str(name): one_line(learner) for name, learner in learners.items()},
        "options": {name: one_line(value) for name, value in options.items()},
        "versions": versions(),
    }
    return result


def _named_networks(networks: Any) -> dict[Hashable, Network]:
    """Networks by name. In a list, a file is named by its stem."""
    if not isinstance(networks, Mapping):
        sources = list(networks) if isinstance(networks, list | tuple) else [networks]
        names = [
            Path(source).name.partition(".")[0]
            if isinstance(source, str | os.PathLike)
            else "network" + f" {number}" * (len(sources) > 1)
            for number, source in enumerate(sources, 1)
        ]
        if len(set(names)) < len(names):
            raise PgmBayesError("Two of the networks have one name. Pass a dict to name them.")
        networks = dict(zip(names, sources))
    if not networks:
        raise PgmBayesError("There is no network to sample from.")
    named = {}
    for name, source in networks.items():
        network = pgm_bayes.load(source) if isinstance(source, str | os.PathLike) else source
        if not isinstance(network, Network):
            raise PgmBayesError(
                f"The network {shown(name)} must be a Network, or a file that holds one. "
                "A graph has no probabilities to sample from: use fit_network first."
            )
        named[name] = network
    return named


def _sample(network: Network, n_rows: int, seed: int) -> pd.DataFrame:
    """Rows that tell no more than a real table: not the causal order, nor the states that they lack."""
    rows = network.sample(n_rows, random_state=seed)
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].cat.remove_unused_categories()
    return rows.iloc[:, np.random.default_rng(seed).permutation(rows.shape[1])]


def _attempt(
    learner: Learner, data: pd.DataFrame, options: Mapping[str, Any]
) -> tuple[nx.DiGraph | None, float, str]:
    """The graph and its seconds; or why there is none."""
    rows = data.copy()  # No learner can spoil the sample for the next.
    started = time.perf_counter()
    try:
        graph = as_graph(learned_graph(learner, rows, options))
        seconds = float(graph.graph.get("seconds", time.perf_counter() - started))
        check_known("column", graph, data.columns, " for the graph's node")
        graph = _bare(graph, data.columns)
        _member_of(graph)  # A cycle is the learner's failure.
    except Exception as error:  # Someone else's learner may raise anything.
        return None, np.nan, error_text(error)
    return graph, seconds, ""


def _bare(graph: nx.DiGraph, more_nodes: Iterable[Hashable] = ()) -> nx.DiGraph:
    """Only the nodes and arcs: without a record of its learning, every graph is scored alike."""
    bare = nx.DiGraph()
    bare.add_nodes_from([*graph, *more_nodes])
    bare.add_edges_from(graph.edges)
    for parent, child in bare.edges:
        if bare.has_edge(child, parent):
            bare.edges[parent, child]["directed"] = False
    return bare


def _accuracy(graph: nx.DiGraph, truth: nx.DiGraph, equivalence: bool) -> dict[str, float]:
    shares = arc_accuracy(graph, truth, equivalence=equivalence)
    return {
        "shd": distance(graph, truth, equivalence),
        "f1": _harmonic_mean(shares["precision"], shares["recall"]),
        "precision": shares["precision"],
        "recall": shares["recall"],
        "skeleton_f1": _harmonic_mean(shares["skeleton_precision"], shares["skeleton_recall"]),
        "n_arcs": graph.to_undirected().number_of_edges(),
    }


def _harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _score(graph: nx.DiGraph, data: pd.DataFrame, scoring: Mapping[str, Any]) -> float:
    """The score of a DAG, or of any DAG that a CPDAG stands for."""
    try:
        with recorded_warnings():  # They would be about the sample, which the learners report.
            return float(score(_member_of(graph), data, **scoring))
    except PgmBayesError as error:
        warn(f"Some graphs have no score. {error}")
        return np.nan


def _member_of(graph: nx.DiGraph) -> nx.DiGraph:
    """A DAG with the arcs of a CPDAG, and a direction for each of its links."""
    arcs = [(parent, child) for parent, child in graph.edges if not graph.has_edge(child, parent)]
    dag = nx.create_empty_copy(graph)
    dag.add_edges_from(arcs)
    as_dag(dag)  # This refuses a cycle.
    pdag = Pdag(graph, graph.edges)
    for arc in arcs:
        pdag.direct(*arc)
    dag.add_edges_from(pdag.open_arcs())
    return dag
