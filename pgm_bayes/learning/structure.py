"""Learning a DAG from a table."""

from functools import partial
from typing import Any

import networkx as nx

from pgm_bayes.data.counter import Counter
from pgm_bayes.data.frames import as_frame, chosen_columns
from pgm_bayes.learning.local_search import Trail, climb
from pgm_bayes.learning.moves import Walk
from pgm_bayes.learning.scorer import Scorer
from pgm_bayes.learning.searching import Found, Scoring, encode_for_search, with_every_column
from pgm_bayes.structures.constraints import Constraints, Rules
from pgm_bayes.structures.dags import Parents


def hill_climb(
    data: Any,
    criterion: str = "bic",
    *,
    required: Any = (),
    forbidden: Any = (),
    max_parents: int | None = None,
    start: Any = None,
    missing: str = "em",
    categorical: Any = None,
    ignore: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> nx.DiGraph:
    """Learn a DAG by adding, removing or reversing one arc at a time, until no move gains.

    Examples
    --------
    >>> pb.hill_climb(pb.examples.asia().sample(5000, random_state=0)).number_of_nodes()
    8
    """
    rules, frame = Rules(required, forbidden, None, max_parents, start), as_frame(data)
    rules.check_names(frame.columns)
    scoring = Scoring(criterion, missing=missing)
    unwanted = chosen_columns(ignore, frame.columns, "ignore")
    rows = encode_for_search(
        frame, rules.linked, categorical=categorical, ignore=unwanted, sample_weight=sample_weight
    )
    graph = search_graph(scoring.counter(rows, n_jobs), scoring, rules.numbered(rows.names))
    return with_every_column(graph, frame, unwanted)


def search_graph(
    counter: Counter, scoring: Scoring, constraints: Constraints, target: int | None = None
) -> nx.DiGraph:
    """Search over encoded rows."""
    found = scoring.run(partial(_search, constraints), counter, constraints.start)
    return scoring.graph([column.name for column in counter.columns], found, target)


def _search(constraints: Constraints, scorer: Scorer, start: Parents) -> Found:
    walk, trail = Walk(scorer, constraints, start), Trail()
    climb(walk, trail)
    return Found(walk.parents, walk.score, walk.strengths(), trail.steps)
