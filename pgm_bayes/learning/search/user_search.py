"""A user's function as the search."""

import math
from collections.abc import Callable
from typing import TypeAlias

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import PgmBayesError, check_known, shown
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.search.structural_em import SearchResult
from pgm_bayes.learning.training_data import SearchRules, TrainingData
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import Parents, as_dag, parents_in

SearchFunction: TypeAlias = Callable[[TrainingData], nx.DiGraph]


def run_function(
    function: SearchFunction,
    counter: Counter,
    scoring: Scoring,
    constraints: Constraints,
    scorer: Scorer,
) -> SearchResult:
    """Call the function, and check and score its graph. A column that the graph lacks gets no arc."""
    graph = function(TrainingData(counter, search=SearchRules(scoring, scorer, constraints)))
    if graph is None:
        raise PgmBayesError("The search function must return a graph, and returned None.")
    dag = as_dag(graph)
    check_known("column", dag, counter.data.position, " in use, for the search's node")
    parents = [tuple(sorted(family)) for family in parents_in(dag, counter.names)]
    scoring.check_parents(counter, parents)
    _check_constraints(parents, constraints, counter)
    families = scorer.strengths(parents)
    score = math.fsum(family.score for family in families)
    return SearchResult(parents, score, [family.strengths for family in families])


def _check_constraints(parents: Parents, constraints: Constraints, counter: Counter) -> None:
    names = list(map(shown, counter.names))
    for child, family in enumerate(parents):
        required = constraints.required[child].nonzero()[0].tolist()
        problems = [
            *(
                f"has {names[p]} -> {names[child]}"
                for p in family
                if not constraints.allowed[child, p]
            ),
            *(f"lacks {names[p]} -> {names[child]}" for p in required if p not in family),
        ]
        if len(family) > constraints.max_parents:
            problems.append(f"gives {names[child]} {len(family)} parents")
        if problems:
            raise PgmBayesError(f"The search's graph {problems[0]}, against the constraints.")
