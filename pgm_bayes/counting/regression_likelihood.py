"""The greatest log-likelihoods of regressions, from their cross-products."""

import math

import numpy as np

from pgm_bayes.counting.cross_products import CrossProducts
from pgm_bayes.kernels.linear_likelihood import VARIANCE_FLOOR, Settings, Workspace, sum_likelihoods
from pgm_bayes.runtime.arrays import Floats, Integers


def standardised(statistics: CrossProducts, unit: float = 1.0) -> Settings:
    """Cross-products as the kernels read them. Each row is worth `unit`."""
    n_columns = len(statistics.scale)
    filled = np.flatnonzero(statistics.weight)
    weight = np.ravel(statistics.weight)[filled]
    scatter = statistics.scatter.reshape(-1, n_columns, n_columns)[filled]
    scale = statistics.scale
    if len(filled) != 1:
        pooled = statistics.pooled()
        ratio = scale / pooled.scale
        weight = np.append(pooled.weight, weight)
        scatter = np.concatenate([pooled.scatter[None], scatter * np.outer(ratio, ratio)])
        scale = pooled.scale
    deviation = np.sqrt(scatter[0].diagonal() / max(weight[0], 1e-300))
    log_variance = 2 * np.log(np.where(deviation > 0, deviation * scale, 1.0))
    deviation[deviation == 0] = 1.0
    scatter *= unit / np.outer(deviation, deviation)
    return Settings(weight * unit, scatter, log_variance)


def new_workspace(settings: Settings, most_regressors: int) -> Workspace:
    """Room for regressions with up to so many regressors."""
    n_settings, n_columns, _ = settings.scatter.shape
    factor = np.empty((most_regressors + 2, n_columns))
    return Workspace(
        np.empty((n_settings, n_columns)),
        np.empty(n_columns, np.int64),
        factor,
        np.empty(most_regressors),
        np.empty(most_regressors, np.int64),
    )


def tempered_likelihoods(
    settings: Settings, residuals: Floats, n_regressors: Integers, child: int, inflation: float
) -> Floats:
    """As `sum_likelihoods`, but with less credit for giving each setting a variance of its own.

    Heavy tails make variances differ by chance, so what they gain over one common variance is
    divided by `inflation`. A setting whose variance has collapsed, as among tied values, or that
    has no more rows than coefficients, gains nothing from its own.
    """
    weights = settings.weight[1:, None]
    total = settings.weight[0]
    has_rows = weights > n_regressors + 1
    pooled = np.where(total > n_regressors + 1, residuals[0] / total, 1.0)
    variances = np.where(has_rows, residuals[1:] / weights, pooled)
    common = np.maximum((weights * variances).sum(axis=0) / total, VARIANCE_FLOOR)
    # The other settings share what is left of the common variance among themselves.
    is_free = variances > VARIANCE_FLOOR
    free_weights = weights * is_free
    free_mean = common * total / np.maximum(free_weights.sum(axis=0), 1e-300)
    spread = (free_weights * np.log(np.where(is_free, variances / free_mean, 1.0))).sum(axis=0)
    constant = math.log(2 * math.pi) + 1 + settings.log_variance[child]
    return -(total * (constant + np.log(common)) + spread / inflation) / 2


def subset_likelihoods(settings: Settings, child: int, inflation: float | None = None) -> Floats:
    """A child's log-likelihood under every set of the other columns, by its bit mask.

    Each column in turn is either regressed out or dropped, which doubles the partial scatters. With
    `inflation`, the likelihoods are tempered.
    """
    others = [column for column in range(len(settings.log_variance)) if column != child]
    residuals = np.empty((len(settings.weight), 2 ** len(others)))
    for scatter, row in zip(settings.scatter, residuals):
        partial = scatter[np.ix_([*others, child], [*others, child])][None]
        for column in others:
            pivot = partial[:, :1, :1]
            pivot = np.where(pivot > VARIANCE_FLOOR * scatter[column, column], pivot, np.inf)
            rest = partial[:, 1:, 1:]
            partial = np.concatenate([rest, rest - partial[:, 1:, :1] * partial[:, :1, 1:] / pivot])
        row[:] = partial.ravel()
    likelihoods = np.empty(residuals.shape[1])
    sizes = np.bitwise_count(np.arange(len(likelihoods))).astype(np.int64)
    if inflation is not None and len(settings.weight) > 1:
        return tempered_likelihoods(settings, residuals, sizes, child, inflation)
    sum_likelihoods(settings.weight, residuals, sizes, settings.log_variance[child], likelihoods)
    return likelihoods
