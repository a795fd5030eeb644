"""Arcs among a panel's constants, for which the evidence is one row a subject and not one a step.

Counted at every step, the chance imbalance of a randomised trial would join treatment to sex.
"""

from dataclasses import replace

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.tables.base import Table
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.tables.table import MemoryTable
from pgm_bayes.data.time.subjects import first_rows
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.search.problem import SearchProblem
from pgm_bayes.runtime.arrays import Flags
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.time import Timeline


class Constants:
    """The constants of a table with lags, and which of its encoded rows begin a subject."""

    def __init__(self, table: Table, problem: SearchProblem) -> None:
        rows = problem.counter.data
        steps = Timeline(rows.names, problem.rules.varying).steps
        self.names = [name for name in rows.names if name not in steps] if steps else []
        self.is_first: Flags | None = None
        if len(self.names) > 1 and isinstance(table, MemoryTable):
            is_aligned = rows.n_rows == len(table.frame)
            self.is_first = first_rows(table.frame, self.names) if is_aligned else None

    def limited(
        self, rules: Constraints, rows: Encoded, is_first: Flags, scoring: Scoring
    ) -> Constraints:
        """The rules, less the pairs of constants that a search on one row a subject leaves apart.

        A constant has only constants for parents, so that search needs no other column.
        """
        nodes = [rows.position[name] for name in self.names]
        among = np.ix_(nodes, nodes)
        place = {node: position for position, node in enumerate(nodes)}
        start = [
            tuple(sorted(place[parent] for parent in rules.start[node] if parent in place))
            for node in nodes
        ]
        own_rules = Constraints(
            rules.allowed[among], rules.required[among], rules.max_parents, start
        )
        subjects = rows.select([rows.columns[node] for node in nodes]).take(
            np.flatnonzero(is_first)
        )
        parents = Strategy("tabu").find(Counter(subjects, 1), scoring, own_rules, 0).parents
        joined = np.zeros((len(nodes), len(nodes)), bool)
        for child in range(len(nodes)):
            joined[child, [*parents[child], *start[child]]] = True
        allowed = rules.allowed.copy()
        allowed[among] &= joined | joined.T
        return replace(rules, allowed=allowed)
