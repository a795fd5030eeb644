"""The roughest screen: every column as one number, and every effect as a line."""

from collections.abc import Sequence

import numpy as np

from pgm_bayes.kernels.scoring import Criterion
from pgm_bayes.learning.scoring.additive.design import Design
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.runtime.arrays import Array, Scope

# No column is explained beyond this share of its variance, which keeps repeats solvable.
_NOISE = 1e-6


class LineScorer(Scorer):
    """A linear-Gaussian score of normal scores, and of each label's most telling contrast.

    Straight effects leave most directions to be told from the graph as a whole, where greedy search
    goes wrong. This score lets order search settle them before any costly fit.
    """

    def __init__(self, like: Scorer, design: Design, criterion: Criterion) -> None:
        super().__init__(like.counter)
        self.slots = like.slots
        self.tolerance = like.tolerance
        self.possible_arcs = like.possible_arcs
        self._most_parents = like.most_parents
        self.per_arc = criterion.penalty + criterion.arc_penalty
        self.correlation = _correlation(design) + _NOISE * np.eye(len(self.slots))

    @property
    def is_conditional_gaussian(self) -> bool:
        return False

    @property
    def most_parents(self) -> int:
        return self._most_parents

    @property
    def rows_per_scan(self) -> int:
        return 1

    def fits(self, family: Scope) -> bool:
        return True

    def local_score(self, family: Scope, statistics: None) -> float:
        return float(self.neighbour_scores([family])[0, family[-1]])

    def scores(self, families: Sequence[Scope]) -> list[float]:
        return [self.local_score(family, None) for family in families]

    def neighbour_scores(self, families: Sequence[Scope]) -> Array:
        return np.array(
            [self._neighbours(list(family[:-1]), family[-1]) for family in families]
        ).reshape(-1, len(self.slots))

    def _neighbours(self, parents: list[int], child: int) -> Array:
        with_parents = self.correlation[parents]
        precision = np.linalg.inv(with_parents[:, parents])
        slopes = precision @ with_parents
        variances = 1 + _NOISE - (with_parents * slopes).sum(axis=0)
        covariances = self.correlation[child] - with_parents[:, child] @ slopes
        residuals = variances[child] - covariances**2 / np.maximum(variances, _NOISE)
        residuals[parents] = variances[child] + slopes[:, child] ** 2 / precision.diagonal()
        residuals[child] = variances[child]
        scores = -self.counter.total / 2 * np.log(np.maximum(residuals, _NOISE))
        scores -= self.per_arc * (len(parents) + 1)
        scores[parents] += 2 * self.per_arc
        scores[child] += self.per_arc
        return scores  # type: ignore[no-any-return]


def _correlation(design: Design) -> Array:
    """Among the columns. A label is the contrast of its levels that covaries most with the rest."""
    n_columns = len(design.widths)
    loadings = np.zeros((n_columns, design.n_terms))
    for node in np.flatnonzero(design.widths).tolist():
        block = design.block(node)
        if design.is_curve[node]:
            loadings[node, block.start] = 1.0
        else:
            with_others = np.delete(design.covariance[block], block, axis=1)
            loadings[node, block] = np.linalg.eigh(with_others @ with_others.T)[1][:, -1]
    correlation: Array = loadings @ design.covariance @ loadings.T
    np.fill_diagonal(correlation, 1.0)
    return correlation
