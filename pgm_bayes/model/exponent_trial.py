"""What held-out rows have said of a common exponent, as sums that later rows can add to."""

from typing import NamedTuple

import numpy as np

from pgm_bayes.runtime.arrays import Floats, Integers, totals_by

# From 1 down to 1/4096 by factors of √2, to two digits.
EXPONENTS = np.array([float(f"{2 ** (-step / 2):.2g}") for step in range(25)])


class ExponentTrial(NamedTuple):
    """Sums over rows, by class. A row's gain is ln P(its class | row) - ln P(its class)."""

    n_rows: Floats
    gains: Floats  # As (class, exponent).
    squared_gains: Floats  # Under the exponent 1.
    squared_changes: Floats  # Of the gain from that under the exponent 1, as (class, exponent).

    @staticmethod
    def of(gains: Floats, classes: Integers, weights: Floats, n_classes: int) -> "ExponentTrial":
        """The sums of (exponent, row) gains."""

        def by_class(values: Floats | float) -> Floats:
            return totals_by(classes, weights * values, n_classes)

        return ExponentTrial(
            by_class(1.0),
            np.column_stack([by_class(gain) for gain in gains]),
            by_class(gains[0] ** 2),
            np.column_stack([by_class((gain - gains[0]) ** 2) for gain in gains]),
        )

    def plus(self, other: "ExponentTrial", share: float) -> "ExponentTrial":
        """These rows, and the other's at a share of their weight."""
        return ExponentTrial(*(own + share * added for own, added in zip(self, other)))

    def is_valid(self, n_classes: int) -> bool:
        """Whether these could be the sums of some rows."""
        shapes = [(n_classes,), (n_classes, len(EXPONENTS))] * 2
        if [sums.shape for sums in self] != shapes:
            return False
        never_negative = self.n_rows, self.squared_gains, self.squared_changes
        is_finite = all(np.isfinite(sums).all() for sums in self)
        return is_finite and all(sums.min() >= 0 for sums in never_negative)
