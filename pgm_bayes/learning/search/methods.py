"""Which search runs, and for how long."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.frames import needs_memory
from pgm_bayes.errors import check_choice, check_number, warn
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.search.exact import check_exact_size, exact_search, is_cheap
from pgm_bayes.learning.search.history import record_history
from pgm_bayes.learning.search.local import SearchLog, climb, restart, tabu
from pgm_bayes.learning.search.order import order_search
from pgm_bayes.learning.search.state import ScoredDag
from pgm_bayes.learning.search.structural_em import Scoring, SearchResult
from pgm_bayes.runtime.arrays import generator
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import Parents

METHODS = ("auto", "hill_climb", "tabu", "order", "exact")


@dataclass(frozen=True)
class Strategy:
    """A search method with its effort."""

    method: str = "auto"
    n_restarts: int = 0
    effort: float = 1.0
    time_limit: float | None = None

    def __post_init__(self) -> None:
        check_choice("The search method", self.method, METHODS)
        check_number("n_restarts", self.n_restarts, whole=True)
        check_number("effort", self.effort, above=True)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit)

    def find(
        self, counter: Counter, scoring: Scoring, constraints: Constraints, random_state: Any
    ) -> SearchResult:
        """Search over encoded rows."""
        if self.method in ("order", "exact") and not counter.data.in_memory:
            raise needs_memory(f"method={self.method!r}")
        if self.method == "exact":
            check_exact_size(len(counter.columns))
        rng = generator(random_state)
        deadline = math.inf if self.time_limit is None else time.monotonic() + self.time_limit
        search = partial(self._search, constraints, deadline, rng)
        return scoring.run(
            search, counter, constraints.start, rng, lambda: time.monotonic() > deadline
        )

    def graph(
        self,
        counter: Counter,
        scoring: Scoring,
        constraints: Constraints,
        random_state: Any,
        target: int | None = None,
    ) -> nx.DiGraph:
        """`find`, as a graph with its score, strengths and history."""
        found, names = (
            self.find(counter, scoring, constraints, random_state),
            [c.name for c in counter.columns],
        )
        graph = scoring.graph(names, found, target)
        graph.graph["method"] = self.method
        record_history(graph, found.steps)
        return graph

    def _search(
        self,
        constraints: Constraints,
        deadline: float,
        rng: np.random.Generator,
        scorer: Scorer,
        start: Parents,
    ) -> SearchResult:
        n, method = len(start), self.method
        if method == "auto" and not scorer.counter.data.in_memory:  # A sample finds the hill.
            sample = Counter(scorer.counter.data.sample(), scorer.counter.n_jobs)
            rough = Scorer(sample, scorer.name, scorer.criterion.ess, scorer.criterion.unit)
            start, method = (
                self._search(constraints, deadline, rng, rough, start).parents,
                "hill_climb",
            )
        log = SearchLog(ScoredDag(scorer, constraints, start), deadline)
        climb(log)
        restart(log, self.n_restarts, rng)
        if method == "exact" or (method == "auto" and is_cheap(n, scorer.counter.data.n_rows)):
            exact_search(log)
        elif method != "hill_climb" and not log.out_of_time:
            families = ((*family, child) for child, family in enumerate(log.best))
            if method != "tabu" and max(map(scorer.cells, families)) > scorer.max_cells:
                warn("A given family is too large for order search, so only tabu search was run.")
                method = "tabu"
            if method != "tabu":
                order_search(log, self.effort, rng)
            if method != "order":
                tabu(log, int(self.effort * max(100, (6 if method == "tabu" else 2) * n)), rng)
        return SearchResult(log.best, log.best_score, log.dag.strengths(), log.steps)
