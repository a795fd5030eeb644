"""The greatest log-likelihoods of regressions, from their cross-products."""

import numpy as np

from pgm_bayes.counting.cross_products import CrossProducts
from pgm_bayes.kernels.linear_likelihood import VARIANCE_FLOOR, Settings, Workspace, sum_likelihoods
from pgm_bayes.runtime.arrays import Floats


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


def subset_likelihoods(settings: Settings, child: int) -> Floats:
    """A child's log-likelihood under every set of the other columns, by its bit mask.

    Each column in turn is either regressed out or dropped, which doubles the partial scatters.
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
    sum_likelihoods(settings.weight, residuals, sizes, settings.log_variance[child], likelihoods)
    return likelihoods
