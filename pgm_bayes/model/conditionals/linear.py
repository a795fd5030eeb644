"""Conditional linear Gaussian nodes (Lauritzen and Wermuth, 1989).

For each setting of its discrete parents, a node is a regression on its continuous ones.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import CrossProducts, Regression
from pgm_bayes.counting.regression_likelihood import new_workspace, standardised
from pgm_bayes.kernels.linear_likelihood import (
    neighbour_likelihoods,
)
from pgm_bayes.model.conditionals.base import Block, Conditional, Pattern, Prior
from pgm_bayes.model.conditionals.categorical import FamilyScore
from pgm_bayes.model.conditionals.gaussian import DEVIATION_FLOOR, Gaussian
from pgm_bayes.model.conditionals.linear_blocks import linear_blocks
from pgm_bayes.runtime.arrays import Array, Scope

# A residual variance below this share of the node's own is rounding: the parents determine the node.
EXACT_FIT = 1e-13
# Parents are collinear where their correlation matrix has an eigenvalue below this.
COLLINEAR = 1e-12


class _Solution(NamedTuple):
    """Least squares in each setting, in the units of the statistics' scales."""

    slopes: Array  # (*settings, continuous parent)
    residual: Array  # (*settings,), the sum of squares that is left
    is_collinear: Array  # (*settings,)


class LinearGaussian(Conditional):
    """Its table holds the intercept, a slope per continuous parent, and the deviation."""

    @property
    def labels(self) -> Sequence[Hashable]:
        return (
            "intercept",
            *(parent.name for parent in self.parents if not parent.discrete),
            "std",
        )

    @property
    def regressors(self) -> Scope:
        """The numbers of the continuous parents."""
        return tuple(at for at in self.family[:-1] if at not in self.scope)

    def check_parents(self) -> None:
        """Any column can be a parent."""

    @staticmethod
    def statistics(counter: Counter, families: Sequence[Scope]) -> list[CrossProducts]:
        return counter.cross_products(
            [Regression.of(family, counter.columns) for family in families]
        )

    def estimate(self, statistics: CrossProducts, prior: Prior) -> Array:
        """A setting with too few rows takes the slopes and the deviation of all settings together.

        It keeps its own means if it has any row. Collinear parents share their slope.
        """
        own = self._known(statistics)
        pooled = own.pooled()
        scale = pooled.scale[-1]
        spread = (
            math.sqrt(pooled.scatter[-1, -1] / pooled.weight) * scale
            if pooled.scatter[-1, -1]
            else 1.0
        )
        no_slopes = np.zeros(len(self.regressors))
        shared = self._parameters(pooled, prior, np.append(no_slopes, spread), spread)
        parameters = self._parameters(own, prior, shared, spread)
        mean = np.where(own.weight[..., None] > 0, own.mean, pooled.mean)
        intercept = mean[..., -1] - (parameters[..., :-1] * mean[..., :-1]).sum(axis=-1)
        return np.concatenate([intercept[..., None], parameters], axis=-1)

    def _parameters(
        self, statistics: CrossProducts, prior: Prior, otherwise: Array, spread: float
    ) -> Array:
        """The slopes and the deviation in each setting that has enough rows."""
        solution = _least_squares(statistics.scatter)
        enough = ~self._too_few(statistics, prior)
        freedom = np.where(enough, statistics.weight - self._lost_freedom(prior), 1.0)
        deviation = np.sqrt(solution.residual / freedom) * statistics.scale[-1]
        deviation = np.where(_is_exact(statistics, solution), DEVIATION_FLOOR * spread, deviation)
        slopes = solution.slopes * statistics.scale[-1] / statistics.scale[:-1]
        return np.where(
            enough[..., None], np.concatenate([slopes, deviation[..., None]], -1), otherwise
        )

    def reestimate(self, statistics: CrossProducts, prior: Prior, previous: Array) -> Array:
        """A setting with too few rows has no best variance, so it stays as it was."""
        too_few = self._too_few(statistics, prior)[..., None]
        return np.where(too_few, previous, self.estimate(statistics, prior))

    def log_prior(self, table: Array, prior: Prior) -> float:
        return self._lost_freedom(prior) * np.log(table[..., -1]).sum()

    def random_table(self, counter: Counter, rng: np.random.Generator, hidden: bool) -> Array:
        leaf = Gaussian(counter.columns, (*self.scope, self.family[-1])).random_table(
            counter, rng, hidden
        )
        return np.insert(leaf, [1] * len(self.regressors), 0.0, axis=-1)

    def problems(self, statistics: CrossProducts, prior: Prior) -> Iterator[str]:
        own = self._known(statistics)
        solution = _least_squares(own.scatter)
        too_few = self._too_few(own, prior)
        if too_few.any():
            yield "Some settings have too few rows for a regression, and borrow that of all rows"
        if (solution.is_collinear & ~too_few).any():
            yield "Some parents are collinear or constant, so their slopes cannot be told apart"
        if (_is_exact(own, solution) & ~too_few).any():
            yield "Where the parents leave no error, the deviation is set to a thousandth of the column's"

    def strengths(self, statistics: CrossProducts) -> list[float]:
        return [max(0.0, each) for each in self.family_score(statistics, log_likelihood).strengths]

    def family_score(
        self, statistics: CrossProducts, local_score: Callable[[CrossProducts], float]
    ) -> FamilyScore:
        """Score the statistics as they are, and without each parent."""
        score = local_score(statistics)
        strengths = []
        for parent in self.family[:-1]:
            if parent in self.scope:
                without = statistics.pooled([self.scope.index(parent)])
            else:
                without = statistics.take(
                    [at for at, each in enumerate((*self.regressors, -1)) if each != parent]
                )
            strengths.append(score - local_score(without))
        return FamilyScore(score, strengths)

    def signs(self, table: Array) -> dict[Hashable, int]:
        slopes = np.sign(table.reshape(-1, table.shape[-1])[:, 1:-1])
        signs = np.sign(slopes.max(axis=0) + slopes.min(axis=0))
        return dict(zip(self.labels[1:-1], signs.astype(int).tolist()))

    def is_valid(self, table: Array) -> bool:
        return bool(table[..., -1].min() > 0 or (not self.parents and table[-1] == 0))

    def restored(self, stored: Array) -> CrossProducts | None:
        if stored.ndim != len(self.shape) or not set(
            np.subtract(stored.shape[:-1], self.settings)
        ) <= {0, 1}:
            return None
        return CrossProducts.from_array(stored, len(self.regressors) + 1)

    @staticmethod
    def blocks(nodes: Sequence[tuple[Conditional, Array]], pattern: Pattern) -> list[Block]:
        return linear_blocks(nodes, pattern)

    def _known(self, statistics: CrossProducts) -> CrossProducts:
        """The statistics without the slots for missing cells."""
        cells: Any = (*map(slice, self.settings), ...)
        return CrossProducts(
            statistics.weight[cells],
            statistics.mean[cells],
            statistics.scatter[cells],
            statistics.scale,
        )

    def _lost_freedom(self, prior: Prior) -> float:
        return prior.ddof and prior.ddof + len(self.regressors)

    def _too_few(self, statistics: CrossProducts, prior: Prior) -> Array:
        """With no more rows than coefficients, a regression fits them exactly."""
        return np.asarray(
            statistics.weight <= max(self._lost_freedom(prior), len(self.regressors) + 1)
        )


def log_likelihood(statistics: CrossProducts, unit: float = 1.0) -> float:
    """The greatest log-likelihood of the last column given the others. Each row is worth `unit`."""
    n_columns = len(statistics.scale)
    settings = standardised(statistics, unit)
    found = np.empty(n_columns)
    neighbour_likelihoods(settings, np.arange(n_columns), new_workspace(settings, n_columns), found)
    return float(found[-1])


def _least_squares(scatter: Array) -> _Solution:
    spread = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    spread = np.where(spread > 0, spread, 1.0)
    correlation = scatter / spread[..., None] / spread[..., None, :]
    eigenvalues, vectors = np.linalg.eigh(correlation[..., :-1, :-1])
    projections = np.einsum("...ij,...i->...j", vectors, correlation[..., :-1, -1])
    # Leaving out the directions in which the parents do not vary gives the shortest solution.
    weights = np.where(
        eigenvalues > COLLINEAR, projections / np.maximum(eigenvalues, COLLINEAR), 0.0
    )
    slopes = np.einsum("...ij,...j->...i", vectors, weights) * spread[..., -1:] / spread[..., :-1]
    unexplained = np.maximum(correlation[..., -1, -1] - (weights * projections).sum(axis=-1), 0.0)
    return _Solution(
        slopes,
        unexplained * scatter[..., -1, -1],
        np.asarray((eigenvalues <= COLLINEAR).any(axis=-1)),
    )


def _is_exact(statistics: CrossProducts, solution: _Solution) -> Array:
    return np.asarray(solution.residual <= EXACT_FIT * statistics.scatter[..., -1, -1])
