"""The scale of sample weights."""

import math
from typing import NamedTuple

import numpy as np

from pgm_bayes.runtime.arrays import Array

_ROUNDING = 1e-10


class WeightTotal(NamedTuple):
    """The number of rows in use, and the sum of their weights as they were given."""

    n_rows: float
    weight: float

    @staticmethod
    def of(weights: Array | None, n_rows: int) -> "WeightTotal":
        """The total of rows whose weights are all above zero."""
        return WeightTotal(n_rows, float(n_rows if weights is None else weights.sum()))

    def merged(self, other: "WeightTotal") -> "WeightTotal":
        """The total of both sets of rows."""
        return WeightTotal(self.n_rows + other.n_rows, self.weight + other.weight)

    @property
    def unit(self) -> float:
        """The weight that counts as one row: 1, or the mean weight if that is less.

        Priors and penalties are measured in rows, and would swamp weights that sum to 1.
        """
        mean = self.weight / self.n_rows
        return mean if mean < 1 - _ROUNDING else 1.0

    def as_rows(self, weights: Array | None, n_rows: int) -> Array | None:
        """How many rows each weight counts as; None if each counts once."""
        if self.unit == 1:
            return weights
        counts = (np.ones(n_rows) if weights is None else weights) / self.unit
        counts[np.abs(counts - 1) < _ROUNDING] = 1.0  # Equal weights give the unweighted model.
        return None if (counts == 1).all() else counts

    def growth_since(self, earlier: "WeightTotal") -> float:
        """The factor that turns counts in an earlier unit into counts in this one."""
        factor = earlier.unit / self.unit
        return 1.0 if math.isclose(factor, 1, rel_tol=_ROUNDING) else factor
