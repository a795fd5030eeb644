"""From each row's influence on two means, to intervals for their difference and their ratio."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pgm_bayes.runtime.arrays import Array


class Interval(NamedTuple):
    """An estimate and its bounds."""

    estimate: float
    lower: float
    upper: float


class Means(NamedTuple):
    """The mean outcome under each of two treatments. The matrices are (treatment, row)."""

    values: Array
    influence: Array  # The error of a mean is about the sum of its row.
    implied_weights: Array  # How much a mean moves with each row's outcome.


def group_sums(values: Array, groups: Array | None) -> Array:
    """Add up (quantity, row) values within each group."""
    return values if groups is None else np.array([np.bincount(groups, row) for row in values])


def mean_difference(means: Means, groups: Array | None, level: float) -> Interval:
    """Student's interval on the sandwich's standard error."""
    first, second = group_sums(means.influence, groups)
    estimate = float(means.values[1] - means.values[0])
    margin = _quantile(means, groups, level) * float(np.linalg.norm(second - first))
    return Interval(estimate, estimate - margin, estimate + margin)


def risk_contrasts(
    means: Means, groups: Array | None, level: float
) -> tuple[Array, Interval, Interval]:
    """Two risks, their difference, and their ratio.

    Each risk gets Wilson's interval, on as many rows as its variance is worth. The distances to
    those bounds then stand in for standard errors (the method of variance estimates recovery). So
    the intervals lean the right way where events are few, and are not empty where there is none.
    """
    quantile = _quantile(means, groups, level)
    influence = group_sums(means.influence, groups)
    covariance = influence @ influence.T
    variances = np.maximum(np.diag(covariance), np.finfo(float).tiny)
    reference, treated = (
        _wilson(float(np.clip(risk, 0, 1)), variance, weights, quantile)
        for risk, variance, weights in zip(means.values, variances, means.implied_weights)
    )
    both_vary = 0 < reference.estimate < 1 and 0 < treated.estimate < 1
    correlation = float(covariance[0, 1] / np.sqrt(variances).prod()) if both_vary else 0.0
    difference = treated.estimate - reference.estimate
    below = _combined(
        treated.estimate - treated.lower, reference.upper - reference.estimate, correlation
    )
    above = _combined(
        treated.upper - treated.estimate, reference.estimate - reference.lower, correlation
    )
    inverse_bound = _lower_ratio(reference, treated, correlation)
    ratio = Interval(
        treated.estimate / reference.estimate if reference.estimate else math.inf,
        _lower_ratio(treated, reference, correlation),
        1 / inverse_bound if inverse_bound else math.inf,
    )
    bounds = max(-1.0, difference - below), min(1.0, difference + above)
    return np.array([reference.estimate, treated.estimate]), Interval(difference, *bounds), ratio


def _quantile(means: Means, groups: Array | None, level: float) -> float:
    """Student's, with Satterthwaite's degrees of freedom: few, if a few groups carry the estimate."""
    contrast = means.implied_weights[1] - means.implied_weights[0]
    shares = group_sums(contrast[None] ** 2, groups)[0]
    shares = shares / shares.sum()
    return float(stdtrit(max(1.0, 1 / (shares @ shares) - 1), (1 + level) / 2))


def _wilson(risk: float, variance: float, implied_weights: Array, quantile: float) -> Interval:
    n_rows = implied_weights.sum() ** 2 / (implied_weights @ implied_weights)
    if n_rows * min(risk, 1 - risk) < 0.01:  # All rows agree, so their variance says nothing.
        risk = float(round(risk))
    else:
        n_rows = risk * (1 - risk) / max(variance, np.finfo(float).eps ** 2)
    added = quantile**2
    centre = (n_rows * risk + added / 2) / (n_rows + added)
    margin = quantile * math.sqrt(n_rows * risk * (1 - risk) + added / 4) / (n_rows + added)
    lower = 0.0 if risk == 0 else float(centre - margin)
    return Interval(risk, lower, min(1.0, float(centre + margin)))


def _combined(first: float, second: float, correlation: float) -> float:
    """The margin of a difference, from those of its two sides."""
    return math.sqrt(max(0.0, first**2 + second**2 - 2 * correlation * first * second))


def _lower_ratio(top: Interval, bottom: Interval, correlation: float) -> float:
    """The R at which the lower bound of top − R · bottom is zero: a root of a R² − 2 b R + c."""
    below, above = top.estimate - top.lower, bottom.upper - bottom.estimate
    a = bottom.estimate**2 - above**2
    b = top.estimate * bottom.estimate - correlation * below * above
    c = top.estimate**2 - below**2
    return c / (b + math.sqrt(max(0.0, b * b - a * c))) if c > 0 else 0.0
