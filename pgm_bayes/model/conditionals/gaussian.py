"""Gaussian leaves. A leaf's table has a last axis of two: the mean and the standard deviation."""

import math

import numpy as np

from pgm_bayes.runtime.arrays import Array

# Far beyond any density that matters, and thousands of these still add up to a finite number.
_LOWEST_LOG = -1e290


def log_density(values: Array, table: Array) -> tuple[Array, Array]:
    """Log densities as (row, parent setting...) relative values, and a shift for each row.

    A far outlier puts its huge part in the shift, where it cannot swamp the other attributes.
    A missing value has density one.
    """
    mean, deviation = table.reshape(-1, 2).T[:, :, None]
    with np.errstate(over="ignore"):
        distance = np.minimum(np.abs(values - mean) / deviation, 1e300)
        nearest = distance.min(axis=0)
        relative = np.maximum(-0.5 * (distance - nearest) * (distance + nearest), _LOWEST_LOG)
        shift = np.maximum(-0.5 * nearest**2, _LOWEST_LOG) - 0.5 * math.log(2 * math.pi)
    relative -= np.log(deviation)
    absent = np.isnan(values)
    relative[:, absent], shift[absent] = 0.0, 0.0
    return relative.T.reshape(len(values), *table.shape[:-1]), shift


def mixed_moments(weights: Array, table: Array) -> tuple[float, float]:
    """The mean and standard deviation of a leaf whose parent settings have these probabilities."""
    mean = float((weights * table[..., 0]).sum())
    spreads = np.sqrt(weights) * np.hypot(table[..., 1], table[..., 0] - mean)
    return mean, float(np.hypot.reduce(np.ravel(spreads)))
