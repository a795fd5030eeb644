"""Penalised likelihoods of conditional linear Gaussian networks."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pgm_bayes.counting.cross_products import CrossProducts, Regression
from pgm_bayes.counting.regression_likelihood import (
    new_workspace,
    standardised,
    subset_likelihoods,
    tempered_likelihoods,
)
from pgm_bayes.kernels.linear_likelihood import (
    VARIANCE_FLOOR,
    Regressions,
    neighbour_likelihoods,
    penalised_neighbours,
)
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.model.conditionals.categorical import FamilyScore
from pgm_bayes.model.conditionals.linear import LinearGaussian, log_likelihood
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.structures.constraints import Constraints

# The cross-products of all continuous columns, by one set of discrete parents, stay below this size.
_SCOPE_CELLS = 2**25
_MOST_PARENTS = 100
# A setting with fewer rows cannot show heavy tails.
_ROWS_FOR_KURTOSIS = 200


class LinearScorer(Scorer):
    """Continuous nodes are scored from cross-products, and discrete ones by `counts`.

    With no discrete column, the rows are read once, however long the search. If `is_tempered`, the
    likelihoods are those of `tempered_likelihoods`, so that ties and outliers attract no label.
    """

    scans_exactly = True

    def __init__(self, counts: CountScorer, is_tempered: bool = False) -> None:
        super().__init__(counts.counter, counts.unit)
        self.counts = counts
        self.is_tempered = is_tempered
        self.penalty = counts.criterion.penalty
        self.arc_penalty = counts.criterion.arc_penalty
        self.is_linear = np.array([column.kind == "linear" for column in self.counter.columns])
        self.continuous = np.flatnonzero(self.is_linear)
        self.discrete = np.flatnonzero(~self.is_linear).tolist()
        self._place = np.cumsum(self.is_linear) - 1  # Among the continuous columns.
        self._scopes: dict[Scope, Regressions] = {}
        self._known: dict[Scope, float] = {}
        # Logarithms of variances lose more to rounding than those of counts.
        self.tolerance *= 100

    @cached_property
    def possible_arcs(self) -> Array:
        """A discrete node has no continuous parent."""
        varies = self.slots > 1
        varies[self.continuous] = self._scope(()).settings.scatter[0].diagonal() > 0
        possible = np.outer(varies, varies) & ~np.eye(len(varies), dtype=bool)
        return possible & ~np.outer(~self.is_linear, self.is_linear)

    @cached_property
    def _inflations(self) -> list[float]:
        """For each continuous column, the factor by which its tails inflate a test of variances.

        That is (kurtosis - 1) / 2. BIC's penalty bears up to twice the normal's, so the factor is
        taken from there, and columns near the normal keep the textbook's score. Tails that one
        label explains are a mixture of its settings, and do not count.
        """
        rows = self.counter.data.sample()
        groupings = [np.zeros(rows.n_rows, int)]
        groupings += [
            rows.arrays[node].astype(int) + 1
            for node in self.discrete
            if self.counter.slots[node] * _ROWS_FOR_KURTOSIS <= rows.n_rows
        ]
        inflations = []
        for node in self.continuous.tolist():
            known = rows.known(node)
            values, weights = rows.arrays[node][known], rows.row_weights()[known]
            inflation = math.inf
            for groups in groupings:
                inflation = min(inflation, (_kurtosis(values, weights, groups[known]) - 1) / 4)
                if inflation <= 1:
                    break
            inflations.append(max(1.0, inflation))
        return inflations

    @property
    def most_parents(self) -> int:
        """A regression needs more rows than coefficients."""
        n_rows = self.counter.total * self.unit
        return max(1, int(min(_MOST_PARENTS, len(self.slots), n_rows / 2)))

    @property
    def rows_per_scan(self) -> int:
        return super().rows_per_scan if self.discrete else 1

    def varied_nodes(self) -> list[int]:
        varies = self._scope(()).settings.scatter[0].diagonal() > 0
        return sorted(
            [
                *(self.counts.varied_nodes() if self.discrete else ()),
                *self.continuous[varies].tolist(),
            ]
        )

    def fits(self, family: Scope) -> bool:
        if not self.is_linear[family[-1]]:
            return super().fits(family)
        n_settings = self.counter.cells(family)
        return n_settings == 1 or n_settings * len(self.continuous) ** 2 <= _SCOPE_CELLS

    def local_score(self, family: Scope, statistics: Any) -> float:
        if not self.is_linear[family[-1]]:
            return self.counts.local_score(family, statistics)
        return self._penalised(family[-1], statistics)

    def scores(self, families: Sequence[Scope]) -> list[float]:
        new = [family for family in dict.fromkeys(families) if family not in self._known]
        linear = [family for family in new if self.is_linear[family[-1]]]
        counted = [family for family in new if not self.is_linear[family[-1]]]
        self._known.update(zip(counted, self.counts.scores(counted)))
        self._known.update(zip(linear, map(self.local_score, linear, self.statistics(linear))))
        return [self._known[family] for family in families]

    def statistics(self, families: Sequence[Scope]) -> list[Any]:
        linear = [family for family in families if self.is_linear[family[-1]]]
        counted = [family for family in families if not self.is_linear[family[-1]]]
        by_family: dict[Scope, Any] = dict(zip(counted, self.counter.count(counted)))
        by_family.update(zip(linear, LinearGaussian.statistics(self.counter, linear)))
        return [by_family[family] for family in families]

    def family_score(self, family: Scope, statistics: Any) -> FamilyScore:
        if not self.is_linear[family[-1]]:
            return super().family_score(family, statistics)
        return LinearGaussian(self.counter.columns, family).family_score(
            statistics, partial(self._penalised, family[-1])
        )

    def neighbour_scores(self, families: Sequence[Scope]) -> Array:
        scores = np.full((len(families), len(self.slots)), -np.inf)
        if not self.discrete:
            for family, row in zip(families, scores):
                self._continuous_neighbours((), np.array(family), row)
            return scores
        counted = [
            number for number, family in enumerate(families) if not self.is_linear[family[-1]]
        ]
        scores[counted] = self.counts.neighbour_scores([families[number] for number in counted])
        others = {}
        for number, family in enumerate(families):
            *parents, child = family
            if self.is_linear[child]:
                scope, columns = Regression.of(family, self.counter.columns)
                row = np.empty(len(self.continuous))
                self._continuous_neighbours(tuple(sorted(scope)), self._place[list(columns)], row)
                scores[number, self.continuous] = row
                for column in self.discrete:
                    neighbour = (*sorted({column} ^ set(parents)), child)
                    if column in parents or (
                        self.possible_arcs[child, column] and self.fits(neighbour)
                    ):
                        others[number, column] = neighbour
        for place, score in zip(others, self.scores(list(others.values()))):
            scores[place] = score
        scores[np.ix_(np.array(counted, int), self.continuous)] = -np.inf
        return scores

    def exact_is_cheap(self) -> bool:
        n_settings = math.prod(self.counter.slots[node] + 1 for node in self.discrete)
        return (
            self.counts.exact_is_cheap()
            and len(self.discrete) <= 5
            and n_settings <= 2**10
            and n_settings * 2 ** len(self.continuous) <= 2**16
        )

    def subset_scores(
        self, constraints: Constraints, stop: Callable[[], bool]
    ) -> Callable[[int], Array]:
        of_discrete = self.counts.subset_scores(constraints, stop) if self.discrete else None

        def scores_of(node: int) -> Array:
            if of_discrete and not self.is_linear[node]:
                return of_discrete(node)
            return self._linear_subsets(node, constraints, stop)

        return scores_of

    def _linear_subsets(
        self, node: int, constraints: Constraints, stop: Callable[[], bool]
    ) -> Array:
        others = [other for other in range(len(self.slots)) if other != node]
        # An axis for each other node, the first node last, is the order of the bit masks.
        by_subset = np.full([2] * len(others), -np.inf)
        allowed = [other for other in self.discrete if constraints.allowed[node, other]]
        for size in range(min(len(allowed), constraints.max_parents) + 1):
            for scope in itertools.combinations(allowed, size):
                if self.fits((*scope, node)) and not stop():
                    regressions = self._scope(scope)
                    place = self._place[node]
                    inflation = self._inflations[place] if self.is_tempered and scope else None
                    scores = subset_likelihoods(regressions.settings, place, inflation)
                    n_regressors = np.bitwise_count(np.arange(len(scores))).astype(float)
                    scores -= regressions.penalty + regressions.penalty_per_regressor * n_regressors
                    cells = tuple(
                        slice(None) if self.is_linear[other] else int(other in scope)
                        for other in reversed(others)
                    )
                    by_subset[cells] = scores.reshape(by_subset[cells].shape)
        return by_subset.ravel()

    def regressions(self) -> Regressions:
        """What a compiled search needs to score a table with no discrete column, in one thread."""
        shared = self._scope(())
        return shared._replace(space=new_workspace(shared.settings, len(self.continuous)))

    def _continuous_neighbours(self, scope: Scope, places: Array, out: Array) -> None:
        regressions = self._scope(scope)
        if len(places) > _MOST_PARENTS:
            regressions = regressions._replace(
                space=new_workspace(regressions.settings, len(places))
            )
        penalised_neighbours(regressions, places, out)
        settings, space, penalty, per_regressor = regressions
        if self.is_tempered and len(settings.weight) > 1:
            child = places[-1]
            out[:] = tempered_likelihoods(
                settings, space.residuals, space.n_regressors, child, self._inflations[child]
            )
            out -= penalty + per_regressor * space.n_regressors

    def _penalised(self, child: int, statistics: CrossProducts) -> float:
        weight = statistics.weight
        penalty = self._penalty(weight.size, len(statistics.scale) - 1, weight.ndim)
        if not self.is_tempered or np.count_nonzero(weight) < 2:
            return log_likelihood(statistics, self.unit) - penalty
        settings, n_columns = standardised(statistics, self.unit), len(statistics.scale)
        space = new_workspace(settings, n_columns)
        neighbour_likelihoods(settings, np.arange(n_columns), space, np.empty(n_columns))
        inflation = self._inflations[self._place[child]]
        likelihoods = tempered_likelihoods(
            settings, space.residuals, space.n_regressors, -1, inflation
        )
        return float(likelihoods[-1]) - penalty

    def _penalty(self, n_settings: int, n_regressors: int, n_discrete: int) -> float:
        """Each setting has an intercept, a variance and the slopes."""
        return self.penalty * n_settings * (n_regressors + 2) + self.arc_penalty * (
            n_regressors + n_discrete
        )

    def _scope(self, scope: Scope) -> Regressions:
        if scope not in self._scopes:
            if sum(cached.settings.scatter.size for cached in self._scopes.values()) > _SCOPE_CELLS:
                self._scopes = {key: cached for key, cached in self._scopes.items() if not key}
            (statistics,) = self.counter.cross_products(
                [Regression(scope, tuple(self.continuous.tolist()))]
            )
            settings = standardised(statistics, self.unit)
            space = new_workspace(settings, min(_MOST_PARENTS, len(self.continuous)))
            none, one = (self._penalty(statistics.weight.size, n, len(scope)) for n in (0, 1))
            self._scopes[scope] = Regressions(settings, space, none, one - none)
        return self._scopes[scope]


def _kurtosis(values: Array, weights: Array, groups: Array) -> float:
    """The mean kurtosis within groups. One whose values are all tied has no finite kurtosis."""
    if not len(values) or values.min() == values.max():
        return 1.0
    groups = np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(groups, weights)
    values = values / np.abs(values).max()  # Fourth powers would overflow.
    squares = (values - (np.bincount(groups, weights * values) / totals)[groups]) ** 2
    variances = np.bincount(groups, weights * squares) / totals
    if variances.min() <= VARIANCE_FLOOR * variances.max():
        return math.inf
    return float(np.average((squares / variances[groups]) ** 2, weights=weights))
