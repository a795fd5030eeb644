"""Scores from experiments: each node is scored on the rows in which it was not set."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.model.conditionals.categorical import FamilyScore
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.structures.constraints import Constraints


class InterventionScorer(Scorer):
    """Hands each family to a scorer of its child's rows. A node that was always set scores zero."""

    def __init__(self, whole: Scorer, scorer_of: Callable[[Counter], Scorer]) -> None:
        super().__init__(whole.counter, whole.unit)
        self.whole = whole
        self.tolerance = whole.tolerance
        self.scans_exactly = whole.scans_exactly
        counters = map(self.counter.observing, range(len(self.slots)))
        self.by_node = [
            whole if observed is self.counter else scorer_of(observed) if observed.total else None
            for observed in counters
        ]

    @cached_property
    def possible_arcs(self) -> Array:
        is_observed = np.array([scorer is not None for scorer in self.by_node])
        return self.whole.possible_arcs & is_observed[:, None]  # type: ignore[no-any-return]

    @property
    def most_parents(self) -> int:
        return self.whole.most_parents

    def fits(self, family: Scope) -> bool:
        return self.whole.fits(family)

    def local_score(self, family: Scope, statistics: Any) -> float:
        scorer = self.by_node[family[-1]]
        return scorer.local_score(family, statistics) if scorer else 0.0

    def family_score(self, family: Scope, statistics: Any) -> FamilyScore:
        scorer = self.by_node[family[-1]]
        return (
            scorer.family_score(family, statistics)
            if scorer
            else FamilyScore(0.0, [0.0] * len(family[:-1]))
        )

    def scores(self, families: Sequence[Scope]) -> list[float]:
        return self._each("scores", families, 0.0)

    def statistics(self, families: Sequence[Scope]) -> list[Any]:
        return self._each("statistics", families, None)

    def neighbour_scores(self, families: Sequence[Scope]) -> Array:
        rows = self._each("neighbour_scores", families, np.zeros(len(self.slots)))
        return np.array(rows).reshape(len(families), len(self.slots))

    def exact_is_cheap(self) -> bool:
        return len(self.slots) <= 12 and self.whole.exact_is_cheap()

    def subset_scores(
        self, constraints: Constraints, stop: Callable[[], bool]
    ) -> Callable[[int], Array]:
        subsets_by_scorer = {
            scorer: scorer.subset_scores(constraints, stop)
            for scorer in dict.fromkeys(self.by_node)
            if scorer
        }
        return lambda node: (
            subsets_by_scorer[scorer](node)
            if (scorer := self.by_node[node])
            else np.zeros(2 ** (len(self.slots) - 1))
        )

    def _each(self, method: str, families: Sequence[Scope], otherwise: Any) -> list[Any]:
        groups = collections.defaultdict(list)
        for family in families:
            groups[self.by_node[family[-1]]].append(family)
        results: dict[Scope, Any] = {}
        for scorer, group in groups.items():
            results.update(zip(group, getattr(scorer, method)(group)) if scorer else ())
        return [results.get(family, otherwise) for family in families]
