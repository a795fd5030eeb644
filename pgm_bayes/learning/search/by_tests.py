"""The methods that start from tests of independence: PC, and max-min hill climbing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import PgmBayesError, TooLargeError, check_number, warn
from pgm_bayes.learning.independence.orientation import oriented
from pgm_bayes.learning.independence.reports import check_significance
from pgm_bayes.learning.independence.skeleton import Limits, max_min_skeleton, pc_skeleton
from pgm_bayes.learning.independence.tester import Tester, UsersTest
from pgm_bayes.learning.scoring.graph_scores import score_and_strengths
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.search.structural_em import SearchResult
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import graph_of
from pgm_bayes.structures.equivalence import equivalence_class


@dataclass(frozen=True)
class Testing:
    """The options of the tests."""

    significance: float = 0.05
    max_given: int | None = None
    test: UsersTest | None = None

    def __post_init__(self) -> None:
        check_significance(self.significance)
        if self.max_given is not None:
            check_number("max_given", self.max_given, whole=True)
        if self.test is not None and not callable(self.test):
            raise PgmBayesError("test must be a function of two columns and a list of given ones.")

    def pc(
        self, counter: Counter, scoring: Scoring, rules: Constraints, deadline: float
    ) -> SearchResult:
        """PC's graph. Its score plays no part in finding it."""
        if sum(map(len, rules.start)) > rules.required.sum():
            raise PgmBayesError("PC starts from the complete graph, so it takes no start graph.")
        skeleton = pc_skeleton(
            self._tester(counter, scoring),
            rules.required | rules.required.T,
            self._limits(deadline),
        )
        is_discrete = np.array([column.discrete for column in counter.columns])
        rules = replace(rules, allowed=rules.allowed & ~np.outer(is_discrete, ~is_discrete))
        parents, open_arcs = oriented(skeleton, rules, counter.names)
        try:
            score, families = score_and_strengths(counter, parents, scoring)
        except TooLargeError:
            warn("PC's graph has tables too large to score. max_parents= limits them.")
            return SearchResult(parents, math.nan, [], open_arcs=open_arcs)
        return SearchResult(
            parents, score, [family.strengths for family in families], open_arcs=open_arcs
        )

    def mmhc(
        self,
        counter: Counter,
        scoring: Scoring,
        rules: Constraints,
        deadline: float,
        search: Callable[[Constraints], SearchResult],
    ) -> SearchResult:
        """Search among the pairs that no test separates."""
        joined = max_min_skeleton(self._tester(counter, scoring), self._limits(deadline))
        for child, family in enumerate(rules.start):
            joined[child, list(family)] = joined[list(family), child] = True
        result = search(replace(rules, allowed=rules.allowed & joined))
        dag = graph_of(range(len(joined)), result.parents)
        discrete = [column.discrete for column in counter.columns]
        fixed = [
            (a, b)
            for a, b in dag.edges
            if rules.required[b, a] or not rules.allowed[a, b] or discrete[a] != discrete[b]
        ]
        arcs = equivalence_class(dag, fixed).edges(data="directed")
        return result._replace(open_arcs={(a, b) for a, b, directed in arcs if not directed})

    def _limits(self, deadline: float) -> Limits:
        return Limits(
            self.significance, math.inf if self.max_given is None else self.max_given, deadline
        )

    def _tester(self, counter: Counter, scoring: Scoring) -> Tester:
        counter.rows_in_memory("A search by tests")
        if counter.data.intervened or any(column.hidden for column in counter.columns):
            raise PgmBayesError(
                "The tests of 'pc' and 'mmhc' assume that every value was observed, so they take no "
                "intervened= or hidden=. Use the default method."
            )
        return Tester(counter, scoring.missing == "state", self.test)
