"""The greatest log-likelihood of a regression, and of its neighbours, from cross-products alone."""

import math
from typing import NamedTuple

from pgm_bayes.kernels.compiling.decorators import helper, kernel, vectorised
from pgm_bayes.runtime.arrays import Floats, Integers

# No variance in a score is below this share of its column's, so an exact fit scores finitely.
VARIANCE_FLOOR = 1e-12
# Regressors are well conditioned if each keeps this share of its variance, given those before it.
_WELL_CONDITIONED = 1e-6


class Settings(NamedTuple):
    """Cross-products as the kernels read them. Each setting that has rows comes after their pool."""

    weight: Floats  # (1 + setting,); with a single setting, the pool stands for it too
    scatter: Floats  # (1 + setting, column, column), in units in which each column's variance is 1
    log_variance: Floats  # (column,), of those units


class Workspace(NamedTuple):
    """Working arrays of `neighbour_likelihoods`."""

    residuals: Floats  # (1 + setting, column)
    n_regressors: Integers  # (column,)
    factor: Floats  # (regressor + 2, column): a Cholesky factor, then variances and covariances
    inverse: Floats  # (regressor,): one row of the factor's inverse
    smaller: Integers  # (regressor,): a family less one regressor


@vectorised
@helper
def _regress(scatter: Floats, family: Integers, factor: Floats) -> bool:
    """Leave in `factor[-2:]` each column's scatter, and that with the child, given the regressors.

    The child is the last of `family`. A regressor that those before it determine is passed over.
    Tells whether the regressors are well conditioned.
    """
    child, n_columns = family[-1], len(scatter)
    variance, covariance = factor[-2], factor[-1]
    for column in range(n_columns):
        variance[column] = scatter[column, column]
        covariance[column] = scatter[child, column]
    rank = 0
    is_well_conditioned = True
    for regressor in family[:-1]:
        products = scatter[regressor]
        is_well_conditioned &= variance[regressor] > _WELL_CONDITIONED * products[regressor]
        if variance[regressor] > VARIANCE_FLOOR * products[regressor]:
            scale = 1.0 / math.sqrt(variance[regressor])
            with_child = covariance[regressor] * scale
            row = factor[rank]
            for column in range(n_columns):
                row[column] = products[column] * scale
            for earlier in factor[:rank]:
                multiple = earlier[regressor] * scale
                for column in range(n_columns):
                    row[column] -= multiple * earlier[column]
            for column in range(n_columns):
                variance[column] -= row[column] * row[column]
                covariance[column] -= row[column] * with_child
            rank += 1
    return is_well_conditioned


@helper
def _explained_by(family: Integers, regressor: int, space: Workspace) -> float:
    """The sum of squares that one regressor explains beside the others: slopeᵢ² / (XᵀX)⁻¹ᵢᵢ."""
    factor, inverse = space.factor, space.inverse
    slope = precision = 0.0
    for row in range(regressor, len(family) - 1):
        value = 1.0 if row == regressor else 0.0
        for earlier in range(regressor, row):
            value -= inverse[earlier] * factor[earlier, family[row]]
        inverse[row] = value / factor[row, family[row]]
        slope += inverse[row] * factor[row, family[-1]]
        precision += inverse[row] ** 2
    return slope**2 / precision


@kernel
def sum_likelihoods(
    weight: Floats, residuals: Floats, n_regressors: Integers, log_variance: float, out: Floats
) -> None:
    """Σ -½·n·(ln 2πσ² + 1) over the settings, for each of some regressions of one child.

    A setting with no more rows than coefficients would fit exactly, so it takes the pool's σ².
    """
    for regression in range(len(out)):
        n_coefficients = n_regressors[regression] + 1
        pooled = residuals[0, regression] / weight[0] if weight[0] > n_coefficients else 1.0
        total = weight[0] * (math.log(2 * math.pi) + 1 + log_variance)
        for setting in range(min(1, len(weight) - 1), len(weight)):
            variance = (
                residuals[setting, regression] / weight[setting]
                if weight[setting] > n_coefficients
                else pooled
            )
            total += weight[setting] * math.log(max(variance, VARIANCE_FLOOR))
        out[regression] = -0.5 * total


@kernel
def neighbour_likelihoods(
    settings: Settings, family: Integers, space: Workspace, out: Floats
) -> None:
    """`out[column]` is the log-likelihood with that column added, or removed if it is a regressor.

    At the child, the last of `family`, is the regression's own.
    """
    child, n_regressors = family[-1], len(family) - 1
    variance, covariance = space.factor[-2], space.factor[-1]
    smaller = space.smaller[:n_regressors]
    for setting in range(len(settings.weight)):
        scatter, residuals = settings.scatter[setting], space.residuals[setting]
        is_well_conditioned = _regress(scatter, family, space.factor)
        for column in range(len(out)):
            space.n_regressors[column] = n_regressors + 1
            residuals[column] = variance[child]
            if column != child and variance[column] > VARIANCE_FLOOR * scatter[column, column]:
                residuals[column] -= covariance[column] ** 2 / variance[column]
        space.n_regressors[child] = n_regressors
        for removed in range(n_regressors):
            if is_well_conditioned:
                residuals[family[removed]] = variance[child] + _explained_by(family, removed, space)
            else:
                for kept in range(n_regressors):
                    smaller[kept] = family[kept + (kept >= removed)]
                _regress(scatter, smaller, space.factor)
                residuals[family[removed]] = variance[child]
            space.n_regressors[family[removed]] = n_regressors - 1
    sum_likelihoods(
        settings.weight, space.residuals, space.n_regressors, settings.log_variance[child], out
    )


class Regressions(NamedTuple):
    """All continuous columns' statistics by some discrete parents, and room to regress in."""

    settings: Settings
    space: Workspace
    penalty: float  # Of a family with no continuous parent.
    penalty_per_regressor: float


@kernel
def penalised_neighbours(regressions: Regressions, family: Integers, out: Floats) -> None:
    """Score a family of continuous columns with each such column added or removed."""
    settings, space, penalty, per_regressor = regressions
    neighbour_likelihoods(settings, family, space, out)
    for column in range(len(out)):
        out[column] -= penalty + per_regressor * space.n_regressors[column]
