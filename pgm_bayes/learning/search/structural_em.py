"""What all structure learners share: reading the table, missing cells, and the returned graph."""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.partitioned_table import Table
from pgm_bayes.data.schema_learning import learn_schema
from pgm_bayes.errors import PgmBayesError, check_choice
from pgm_bayes.learning.scoring.expected import draw_completions, expected_score
from pgm_bayes.learning.scoring.scorer import Scorer, check_criterion
from pgm_bayes.learning.search.local import START, Step
from pgm_bayes.runtime.arrays import generator
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import Parents, graph_of

MISSING_IN_SEARCHES = ("em", "state", "drop")
MAX_EM_ROUNDS = 8


class SearchResult(NamedTuple):
    """A search's result. `strengths` follow `parents`, arc by arc."""

    parents: Parents
    score: float
    strengths: Sequence[Sequence[float]]
    steps: Sequence[Step] = ()


Search = Callable[[Scorer, Parents], SearchResult]


@dataclass(frozen=True)
class Scoring:
    """How graphs are scored: the criterion, and what is done about missing cells."""

    criterion: str = "bic"
    ess: float = 1.0
    missing: str = "em"

    def __post_init__(self) -> None:
        check_criterion(self.criterion, self.ess)
        check_choice("missing", self.missing, MISSING_IN_SEARCHES)

    def counter(self, rows: Encoded, n_jobs: int | None) -> Counter:
        """A counter over the rows that all scores are to come from."""
        if self.missing == "drop":
            rows = rows.complete(range(len(rows.columns)))
            if not rows.n_rows:
                raise PgmBayesError("Every row has a missing cell. Use missing='em' or 'state'.")
        return Counter(rows, n_jobs)

    def needs_em(self, counter: Counter) -> bool:
        """Whether scores come from expected counts."""
        return self.missing == "em" and counter.lacks_codes

    def run(
        self,
        search: Search,
        counter: Counter,
        start: Parents,
        random_state: Any = 0,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> SearchResult:
        """Run a search: once on complete rows, or within structural EM."""
        if not self.needs_em(counter):
            return search(Scorer(counter, self.criterion, self.ess), start)
        rng = generator(random_state)
        network = expected_score(counter, start, self.criterion, self.ess).network
        best = SearchResult(start, -math.inf, [])
        for _ in progress(range(MAX_EM_ROUNDS), "Structural EM"):
            filled, copies = draw_completions(counter, network, rng)
            found = search(Scorer(filled, self.criterion, self.ess, 1 / copies), best.parents)
            if found.parents == best.parents and best.strengths:
                break
            network, score, strengths = expected_score(
                counter, found.parents, self.criterion, self.ess
            )
            if score <= best.score:
                break
            steps = [step for step in found.steps if step.move != START or not best.strengths]
            best = SearchResult(found.parents, score, strengths, [*best.steps, *steps])
            if out_of_time():
                break
        return best

    def graph(
        self, names: Sequence[Hashable], found: SearchResult, target: int | None = None
    ) -> nx.DiGraph:
        """The found graph, with attributes that are plain enough for any graph file."""
        graph = graph_of(names, found.parents, target)
        graph.graph.update(criterion=self.criterion, score=float(found.score))
        for name, family, strengths in zip(names, found.parents, found.strengths):
            for parent, strength in zip(family, strengths):
                graph.pred[name][names[parent]]["strength"] = float(strength)
        return graph


def encode_for_search(frame: Table, keep: Collection[Hashable] = (), **options: Any) -> Encoded:
    """Encode a table whose columns are to become nodes."""
    rows = learn_schema(frame, keep=keep, **options)[1]
    if not rows.columns:
        raise PgmBayesError("The table has no column to learn from.")
    return rows


def with_every_column(
    graph: nx.DiGraph, frame: Table, ignore: Collection[Hashable] = ()
) -> nx.DiGraph:
    """The graph with its nodes in the table's order. Identifiers come back, with no arcs."""
    names = [name for name in frame.columns.tolist() if name not in ignore]
    if list(graph) == names:
        return graph
    ordered = nx.DiGraph(**graph.graph)
    ordered.add_nodes_from((name, graph.nodes.get(name, {})) for name in names)
    ordered.add_edges_from(graph.in_edges(data=True))
    return ordered
