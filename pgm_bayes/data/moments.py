"""Gaussian statistics that merge without loss."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from pgm_bayes.runtime.arrays import Array


class Moments(NamedTuple):
    """Weight, mean and spread in each cell.

    The spread is the root of the centred sum of squares, which stays finite for values of 1e200.
    """

    weight: Array
    mean: Array
    spread: Array

    @classmethod
    def of(cls, values: Array, weights: Array, cells: Array, shape: tuple[int, ...]) -> Self:
        """Summarise values by their flat cell numbers."""
        size = math.prod(shape)
        largest = float(np.abs(values).max(initial=0.0))
        scale = math.ldexp(1.0, math.frexp(largest)[1] - 1)  # A power of two divides exactly.
        values = values / scale
        # Measured from one of its values, a constant column has a spread of exactly zero.
        origin = values[0] if len(values) else 0.0
        values = values - origin
        weight = np.bincount(cells, weights, size).astype(float)
        mean = np.bincount(cells, weights * values, size) / np.where(weight > 0, weight, 1.0)
        spread = np.sqrt(np.bincount(cells, weights * (values - mean[cells]) ** 2, size))
        parts = weight, (mean + origin) * scale, spread * scale
        return cls(*(part.reshape(shape) for part in parts))

    @classmethod
    def pooled(cls, parts: "Moments") -> Self:
        """Merge along the first axis."""
        weight = parts.weight.sum(axis=0)
        heaviest = np.take_along_axis(parts.mean, parts.weight.argmax(axis=0, keepdims=True), 0)[0]
        shares = parts.weight / np.where(weight > 0, weight, 1.0)
        mean = heaviest + (shares * (parts.mean - heaviest)).sum(axis=0)
        between = np.sqrt(parts.weight) * (parts.mean - mean)
        return cls(weight, mean, np.hypot.reduce(np.hypot(parts.spread, between), axis=0))

    def scaled(self, factor: float) -> "Moments":
        """The statistics of the same rows with all their weights multiplied."""
        return Moments(self.weight * factor, self.mean, self.spread * math.sqrt(factor))

    def merged(self, other: "Moments") -> "Moments":
        """The statistics of both sets of rows together."""
        return Moments.pooled(Moments(*map(np.stack, zip(self, other))))


def merge_statistics(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Two lists of statistics, put together one by one. Counts and plain numbers are added."""
    return [a.merged(b) if hasattr(a, "merged") else a + b for a, b in zip(first, second)]
