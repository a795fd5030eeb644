"""The regression of a table's counts: a softmax whose slopes act through terms of the node too.

With the node's normal score as its one term, this is the binned form of a normal regression. It
needs one slope where a plain softmax needs one for each bin, so fine bins cost few rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from pgm_bayes.learning.additive.newton import Expansion, maximise
from pgm_bayes.runtime.arrays import Floats, Integers
from pgm_bayes.runtime.threads import row_blocks

# It settles the constant that all intercepts share, and moves no probability.
_INTERCEPT_RIDGE = 1e-4
_RIDGE_ROUNDS = 4
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class SlopePrior:
    """A normal prior on each slope, as (parent term, level term). A group shares one variance.

    A slope's variance is its group's, times its `scale`². The groups' variances start at 1.
    """

    scales: Floats
    groups: Integers


class TableRegression:
    """The posterior of the coefficients, by Laplace's approximation, in `AdditivePrior`'s order.

    Parameters
    ----------
    design : array of (parent term, configuration)
    counts : array of (level, configuration)
        Every level must have some weight.
    level_terms : array of (level term, level)
    """

    def __init__(
        self, design: Floats, counts: Floats, level_terms: Floats, prior: SlopePrior
    ) -> None:
        self._design, self._counts, self._level_terms = design, counts, level_terms
        self._totals = counts.sum(axis=0)
        n_levels = len(counts)
        scales, groups = prior.scales.ravel(), prior.groups.ravel()
        variances = np.ones(groups.max(initial=0) + 1)
        coefficients = np.append(np.log(counts.sum(axis=1)), np.zeros(len(scales)))
        coefficients[:n_levels] -= coefficients[:n_levels].mean()
        for _ in range(_RIDGE_ROUNDS):
            slope_ridges = 1 / (variances[groups] * scales**2)
            self._ridges = np.append(np.full(n_levels, _INTERCEPT_RIDGE), slope_ridges)
            coefficients, _ = maximise(self._expand, coefficients)
            # MacKay's update: a group's variance is the mean square of the slopes that the rows
            # determine. One more slope of the starting size keeps it from collapsing to zero.
            posterior_variances = (self.covariance_root[n_levels:] ** 2).sum(axis=1)
            determined = np.bincount(groups, 1 - slope_ridges * posterior_variances, 1)
            squares = np.bincount(groups, (coefficients[n_levels:] / scales) ** 2, 1)
            variances = (squares + 1) / (determined + 1)
        self.coefficients = coefficients

    @property
    def covariance_root(self) -> Floats:
        """R, where R·Rᵀ is the inverse of the information at the last step."""
        identity = np.eye(len(self._cholesky))
        return solve_triangular(self._cholesky, identity, check_finite=False)  # type: ignore[no-any-return]

    def held_out(self, levels: Integers, configurations: Integers, weights: Floats) -> Floats:
        """The probability of some cells, each without a row of so much weight, to first order."""
        logs = self._log_probabilities(self.coefficients)
        root = self.covariance_root
        leverages = np.empty(len(levels))
        for cells in row_blocks(len(levels), _BLOCK_CELLS // len(root)):
            columns = configurations[cells]
            residuals = np.eye(len(logs))[:, levels[cells]] - np.exp(logs[:, columns])
            by_slope = self._design[:, None, columns] * (self._level_terms @ residuals)
            gradients = np.vstack([residuals, by_slope.reshape(-1, len(columns))])
            leverages[cells] = ((root.T @ gradients) ** 2).sum(axis=0)
        return np.exp(logs[levels, configurations] - weights * leverages)  # type: ignore[no-any-return]

    def _log_probabilities(self, coefficients: Floats) -> Floats:
        n_levels = len(self._counts)
        slopes = coefficients[n_levels:].reshape(len(self._design), len(self._level_terms))
        logits = coefficients[:n_levels, None] + self._level_terms.T @ (slopes.T @ self._design)
        logits -= logits.max(axis=0)
        return logits - np.log(np.exp(logits).sum(axis=0))  # type: ignore[no-any-return]

    def _expand(self, coefficients: Floats) -> Expansion:
        logs = self._log_probabilities(coefficients)
        value = np.vdot(self._counts, logs) - self._ridges @ coefficients**2 / 2
        return Expansion(float(value), self._derivatives(coefficients, logs))

    def _derivatives(
        self, coefficients: Floats, logs: Floats
    ) -> Callable[[], tuple[Floats, Floats]]:
        def gradient_and_step() -> tuple[Floats, Floats]:
            probabilities = np.exp(logs)
            residuals = self._counts - probabilities * self._totals
            by_slope = self._design @ (self._level_terms @ residuals).T
            gradient = np.append(residuals.sum(axis=1), by_slope) - self._ridges * coefficients
            information = self._information(probabilities) + np.diag(self._ridges)
            # With very many rows, rounding could outweigh the intercepts' ridge.
            information[np.diag_indices_from(information)] *= 1 + 1e-10
            self._cholesky = cholesky(information, check_finite=False)
            half = solve_triangular(self._cholesky, gradient, trans="T", check_finite=False)
            return gradient, solve_triangular(self._cholesky, half, check_finite=False)

        return gradient_and_step

    def _information(self, probabilities: Floats) -> Floats:
        """The upper triangle of Σ rows · Cov(a level's indicator, its terms ⊗ the design)."""
        design, terms = self._design, self._level_terms
        n_levels, n_terms = len(probabilities), len(terms)
        expected = probabilities * self._totals
        means = terms @ probabilities
        information = np.zeros((len(self._ridges), len(self._ridges)))
        intercepts = np.diag(expected.sum(axis=1)) - expected @ probabilities.T
        information[:n_levels, :n_levels] = intercepts
        for first in range(n_terms):
            rows = slice(n_levels + first, None, n_terms)
            deviations = expected * (terms[first, :, None] - means[first])
            information[:n_levels, rows] = deviations @ design.T
            for second, covariances in enumerate(terms[first:] @ deviations, first):
                columns = slice(n_levels + second, None, n_terms)
                block = (design * covariances) @ design.T
                information[rows, columns] = information[columns, rows] = block
        return information
