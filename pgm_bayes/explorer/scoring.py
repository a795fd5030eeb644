"""What a table says about graphs: their scores and tables, the moves on offer, and searches."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.frames import as_frame
from pgm_bayes.data.schema import encode
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.learning.fit_network import encode_nodes, fit_network
from pgm_bayes.learning.parameters.em import EmSettings, fit_dags
from pgm_bayes.learning.parameters.tables import Prior, Structure, check_sizes
from pgm_bayes.learning.scoring.expected import draw_completions, expected_score
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.search.state import MOVE_NAMES, ScoredDag
from pgm_bayes.learning.search.structural_em import Scoring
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


class GraphScorer:
    """Scores as `score` does. Tables are fitted like those of `like`, or else as by `fit_network`."""

    def __init__(
        self,
        graph: nx.DiGraph,
        like: Network | None,
        data: Any,
        scoring: Scoring,
        categorical: Any,
        ddof: float,
    ) -> None:
        frame, self.scoring, self.ddof = as_frame(data), scoring, ddof
        self.counter = scoring.counter(encode_nodes(graph, frame, [], categorical), None)
        self.names = self.counter.data.names
        handling = "state" if scoring.missing == "state" else "available"
        self.like = like or fit_network(graph, frame, missing=handling, categorical=categorical)
        self._fitting = Counter(encode(self.like.columns, frame))

    def fit(self, graph: nx.DiGraph) -> Network:
        """The graph with tables."""
        like, recipe = self.like, self.like.recipe
        for arc in graph.edges:
            if unread := [end for end in arc if end not in self.names or end not in like.nodes]:
                raise PgmBayesError(f"{shown(unread[0])} is an identifier, and takes no arc.")
            if not like.columns[like.number_of(arc[0])].discrete:
                raise PgmBayesError(f"{shown(arc[0])} is a Gaussian leaf, and can have no child.")
        dag = Structure(parents_in(graph, like.nodes), like.target, notes=graph)
        check_sizes(like.columns, [dag])
        prior = Prior() if recipe is None else Prior(recipe.alpha, self.ddof, recipe.smoothing)
        return fit_dags(
            self._fitting, [dag], prior, None if like.em_trace is None else EmSettings()
        )[0]

    def judge(
        self, graph: nx.DiGraph, pinned: frozenset[Arc], forbidden: frozenset[Arc]
    ) -> GraphScore:
        """Score a graph, and every move from it that the rules allow."""
        names, name, ess = self.names, self.scoring.criterion, self.scoring.ess
        constraints, parents = self._rules(graph, pinned, forbidden), parents_in(graph, names)
        if self.scoring.needs_em(self.counter):
            network, score, _ = expected_score(self.counter, parents, name, ess)
            filled, copies = draw_completions(self.counter, network, np.random.default_rng(0))
            scorer = Scorer(filled, name, ess, 1 / copies)
        else:
            scorer = Scorer(self.counter, name, ess)
            score = scorer.total(parents)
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
        return Strategy(method).graph(
            self.counter, self.scoring, self._rules(graph, pinned, forbidden), 0
        )

    def _rules(
        self, graph: nx.DiGraph, pinned: frozenset[Arc], forbidden: frozenset[Arc]
    ) -> Constraints:
        # A step of a history may come from before an arc was pinned or forbidden.
        kept, barred = pinned.intersection(graph.edges), forbidden.difference(graph.edges)
        constraints = NamedConstraints(kept, barred, start=graph).numbered(self.names)
        for leaf in (self.like.columns[at].name for at in self.like.leaves):
            constraints.allowed[:, self.names.index(leaf)] = False
        return constraints
