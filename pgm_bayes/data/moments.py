"""Gaussian statistics that merge without loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from pgm_bayes.runtime.arrays import Floats


class Moments(NamedTuple):
    """Weight, mean and spread in each cell: the form in which a Gaussian leaf's statistics are stored.

    They are counted, and continued, as the `CrossProducts` of one column.

    The spread is the root of the centred sum of squares, which stays finite for values of 1e200.
    """

    weight: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def pooled(cls, parts: "Moments") -> Self:
        """Merge along the first axis."""
        weight = parts.weight.sum(axis=0)
        heaviest = np.take_along_axis(parts.mean, parts.weight.argmax(axis=0, keepdims=True), 0)[0]
        shares = parts.weight / np.where(weight > 0, weight, 1.0)
        mean = heaviest + (shares * (parts.mean - heaviest)).sum(axis=0)
        between = np.sqrt(parts.weight) * (parts.mean - mean)
        return cls(weight, mean, np.hypot.reduce(np.hypot(parts.spread, between), axis=0))

    def merged(self, other: "Moments") -> "Moments":
        """The statistics of both sets of rows together."""
        return Moments.pooled(Moments(*map(np.stack, zip(self, other))))


def merge_statistics(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Two lists of statistics, put together one by one. Counts and plain numbers are added."""
    return [a.merged(b) if hasattr(a, "merged") else a + b for a, b in zip(first, second)]
