"""What a table says about graphs: their scores and tables, the moves on offer, and searches."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.frames import as_frame
from pgm_bayes.data.schema import encode
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import MemoryTable
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.learning.fit_network import fit_network
from pgm_bayes.learning.nodes import encode_nodes, linked_nodes
from pgm_bayes.learning.numeric import is_linear
from pgm_bayes.learning.parameters.em import EmSettings
from pgm_bayes.learning.parameters.fit import Estimator
from pgm_bayes.learning.parameters.structure import Structure
from pgm_bayes.learning.scoring.expected import completed_scorer, expected_score
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.scoring.scorer import families_of
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.search.state import MOVE_NAMES, ScoredDag
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.model.network import Network
from pgm_bayes.structures.constraints import Constraints, NamedConstraints
from pgm_bayes.structures.dags import parents_in
from pgm_bayes.structures.equivalence import Arc

MOST_OFFERS = 6


class GraphScore(NamedTuple):
    """A graph's score, and what single changes would gain. With missing cells, gains are estimates."""

    score: float
    strengths: dict[Arc, float]
    gains: dict[Hashable, dict[Hashable, float]]  # Of adding or removing, by child, then parent.
    offers: list[tuple[str, Hashable, Hashable, float]]


class Reading(NamedTuple):
    """The options that say how the table's columns are read."""

    numeric: str | None = None
    bins: Any = None
    categorical: Any = None


class GraphScorer:
    """Scores as `score` does. Tables are fitted like those of `like`, or else as by `fit_network`."""

    def __init__(
        self, graph: nx.DiGraph, like: Network | None, data: Any, scoring: Scoring, reading: Reading
    ) -> None:
        table = MemoryTable(as_frame(data))
        numeric, bins, categorical = reading
        was_linear = graph.graph.get("numeric") == "linear"
        linear = was_linear if numeric is None else is_linear(numeric)
        if bins is not None or linear != was_linear:
            like = None
        self.scoring = scoring
        self.like = like or fit_network(
            graph,
            table,
            missing="state" if scoring.missing == "state" else "available",
            numeric="linear" if linear else "bins",
            bins=bins,
            categorical=categorical,
        )
        if like is not None and like.is_linear:
            # Which arcs are possible depends on which columns this network keeps as numbers.
            fitting = encode(like.columns, table.frame)
            self.counter = scoring.counter(fitting, None)
        else:
            options = SchemaOptions(categorical=categorical, linear=linear, bins=bins)
            self.counter = scoring.counter(encode_nodes(graph, table, options), None)
            fitting = encode(self.like.columns, table.frame)
        self.names = self.counter.names
        self._fitting = Counter(fitting)
        self._kinds = {column.name: column.kind for column in self.like.columns}

    def fit(self, graph: nx.DiGraph) -> Network:
        """The graph with tables."""
        like = self.like
        if unread := linked_nodes(graph) - set(self.names).intersection(like.nodes):
            raise PgmBayesError(f"{shown(unread.pop())} is an identifier, and takes no arc.")
        prior = Prior() if like.fit_record is None else like.fit_record.prior
        estimator = Estimator(prior, None if like.em_trace is None else EmSettings())
        structure = Structure(parents_in(graph, like.nodes), like.target, notes=graph)
        return estimator.fit(self._fitting, [structure], quiet=True)[0]

    def is_continuous_to_discrete(self, parent: Hashable, child: Hashable) -> bool:
        """Whether an arc is of the kind that a linear network cannot have."""
        if not {parent, child} <= self._kinds.keys():
            return False
        return self._kinds[parent] == "linear" and self._kinds[child] != "linear"

    def score(
        self, graph: nx.DiGraph, pinned: frozenset[Arc], forbidden: frozenset[Arc]
    ) -> GraphScore:
        """Score a graph, and every move from it that the rules allow."""
        names = self.names
        constraints = self._rules(graph, pinned, forbidden)
        parents = parents_in(graph, names)
        if self.scoring.needs_em(self.counter):
            expected = expected_score(self.counter, parents, self.scoring)
            scorer = completed_scorer(
                self.counter, expected.network, self.scoring, np.random.default_rng(0)
            )
            score = expected.score
        else:
            scorer = self.scoring.scorer(self.counter)
            score = math.fsum(scorer.scores(families_of(parents)))
        scored = ScoredDag(scorer, constraints, constraints.start)
        offers: list[tuple[str, Hashable, Hashable, float]] = []
        taboo = np.zeros_like(scored.no_taboo)
        while len(offers) < MOST_OFFERS and (move := scored.best_move(taboo)) is not None:
            offers.append((MOVE_NAMES[move.kind], names[move.parent], names[move.child], move.gain))
            taboo[move.child, move.parent] = taboo[move.parent, move.child] = 1
        strengths = {
            (names[parent], child): strength
            for child, family, each in zip(names, scored.parents, scored.strengths())
            for parent, strength in zip(family, each)
        }
        gains = {
            child: dict(zip(names, row)) for child, row in zip(names, scored.moves.gains.tolist())
        }
        return GraphScore(score, strengths, gains, offers)

    def search(
        self, method: str, graph: nx.DiGraph, pinned: frozenset[Arc], forbidden: frozenset[Arc]
    ) -> nx.DiGraph:
        """Search on from a graph."""
        constraints = self._rules(graph, pinned, forbidden)
        return Strategy(method).graph(self.counter, self.scoring, constraints, 0)

    def _rules(
        self, graph: nx.DiGraph, pinned: frozenset[Arc], forbidden: frozenset[Arc]
    ) -> Constraints:
        # A step of a history may come from before an arc was pinned or forbidden.
        kept, barred = pinned.intersection(graph.edges), forbidden.difference(graph.edges)
        constraints = NamedConstraints(kept, barred, start=graph).numbered(self.names)
        for column in self.like.columns:
            if column.kind == "gaussian":
                constraints.allowed[:, self.names.index(column.name)] = False
        return constraints
