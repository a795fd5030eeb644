"""How much each arc matters, from a fitted table's counts."""

from scipy.special import xlogy

from pgm_bayes.runtime.arrays import Array


def likelihood_lost(counts: Array) -> list[float]:
    """For each parent's axis, the log-likelihood lost by summing it out."""
    own = _log_likelihood(counts)
    return [
        max(0.0, own - _log_likelihood(counts.sum(axis=axis))) for axis in range(counts.ndim - 1)
    ]


def _log_likelihood(counts: Array) -> float:
    totals = counts.sum(axis=-1)
    return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum())
