"""Running a search: once on complete rows, or within structural EM (Friedman, 1997)."""

import math
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.learning.scoring.expected import completed_scorer, expected_score
from pgm_bayes.learning.scoring.graph_scores import set_scores
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.search.local import START, Step
from pgm_bayes.runtime.arrays import generator
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import Parents, graph_of

MAX_EM_ROUNDS = 8


class SearchResult(NamedTuple):
    """A search's result. `strengths` follow `parents`, arc by arc."""

    parents: Parents
    score: float
    strengths: Sequence[Sequence[float]]
    steps: Sequence[Step] = ()
    open_arcs: Collection[tuple[int, int]] | None = None  # From tests: those of no known direction.

    def graph(self, names: Sequence[Hashable], scoring: Scoring, target: int | None) -> nx.DiGraph:
        """The found graph, with its score and strengths."""
        graph = graph_of(names, self.parents, target)
        set_scores(graph, names, self.parents, scoring, self.score, self.strengths)
        if self.open_arcs is not None:
            for child, family in enumerate(self.parents):
                for parent in family:
                    is_open = (parent, child) in self.open_arcs
                    graph.edges[names[parent], names[child]]["oriented"] = not is_open
        return graph


def run_search(
    search: Callable[[Scorer, Parents], SearchResult],
    counter: Counter,
    scoring: Scoring,
    start: Parents,
    random_state: Any = 0,
    deadline: float = math.inf,
) -> SearchResult:
    """Search from a graph. With missing cells, each round searches on freshly completed rows."""
    if not scoring.needs_em(counter):
        return search(scoring.scorer(counter), start)
    rng = generator(random_state)
    expected = expected_score(counter, start, scoring)
    best = SearchResult(start, -math.inf, [])
    for later_round in progress(range(MAX_EM_ROUNDS), "Structural EM"):
        result = search(completed_scorer(counter, expected.network, scoring, rng), best.parents)
        if later_round and result.parents == best.parents:
            break
        expected = expected_score(counter, result.parents, scoring)
        if expected.score <= best.score:
            break
        steps = [step for step in result.steps if step.move != START or not later_round]
        strengths = [family.strengths for family in expected.families]
        best = SearchResult(result.parents, expected.score, strengths, [*best.steps, *steps])
        if time.monotonic() > deadline:
            break
    return best
