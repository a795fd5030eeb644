"""The splits on which a fit chooses its own settings, and the loss on their rows.

The class is column 0. A split follows from the rows' values, and not from their order. So a row of
weight 2 is split as two equal rows are.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from pandas.util import hash_array

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.kernels.leave_one_out import FLOOR
from pgm_bayes.runtime.arrays import Floats, Integers

_FEWEST_UNITS = 4
# Five folds up to so many units, and three up to the next number. Past that, one split is enough.
_FIVE_FOLDS, _THREE_FOLDS = 600, 9000
_MOST_HELD_OUT, _MOST_SEEN = 10_000, 100_000
_MOST_REPEATS = 2**21


class Fold(NamedTuple):
    """Row numbers."""

    seen: Integers
    held_out: Integers


class HeldOutLabels(NamedTuple):
    """The true classes and the weights of the rows on which (class, row) posteriors are scored."""

    classes: Integers
    weights: Floats

    @classmethod
    def of(cls, rows: Encoded, numbers: Integers | slice = slice(None)) -> Self:
        """The labels of some rows, or of all."""
        return cls(rows.arrays[0][numbers].astype(np.int64), rows.row_weights()[numbers])

    def of_true_class(self, values: Floats) -> Floats:
        """Each row's entry for its true class."""
        return values[..., self.classes, np.arange(len(self.classes))]

    def losses(self, posteriors: Floats, floor: float = FLOOR) -> Floats:
        """Each row's weighted log loss. It is at most -ln(floor), so one outlier cannot decide."""
        return -self.weights * np.log(self.of_true_class(posteriors) + floor)

    def is_clearly_better(self, posteriors: Floats, others: Floats) -> bool:
        """Whether some posteriors have less loss than others, by over a standard error."""
        gains = self.losses(others) - self.losses(posteriors)
        variance = (gains**2 / self.weights).sum() - gains.sum() ** 2 / self.weights.sum()
        return bool(gains.sum() > max(variance, 0.0) ** 0.5 + 1e-6)

    def errors(self, posteriors: Floats) -> float:
        """The weight of the rows whose most probable class is wrong."""
        return float(self.weights @ (posteriors.argmax(axis=0) != self.classes))

    def mixing_weights(
        self, posteriors: Floats, start: Floats, n_steps: int, start_rows: float = 0
    ) -> Floats:
        """Weights for the mean of (member, class, row) posteriors, by some steps of EM.

        The weights to `start` from count as so many rows.
        """
        likelihoods = self.of_true_class(posteriors) + FLOOR
        weights = start
        for _ in range(n_steps):
            rows_explained = weights * (likelihoods / (weights @ likelihoods) @ self.weights)
            weights = rows_explained + start_rows * start
            weights /= weights.sum()
        return weights


def inner_folds(rows: Encoded, rng: np.random.Generator) -> tuple[Encoded, list[Fold]]:
    """The rows to fit on, and stratified folds of those that have a class. Too few rows make none.

    Rows with equal attributes form one unit, so that no copy of a held-out row is seen. But in a
    table of labels in which most rows repeat, new rows repeat old ones too, and each is a unit.
    """
    labelled = np.flatnonzero(rows.known(0))
    unit = _patterns(rows)[labelled]
    classes = rows.arrays[0][labelled]
    if _repeats_naturally(rows, unit.max() + 1):
        if rows.weights is not None:
            repeated = rows.take(np.arange(rows.n_rows).repeat(rows.weights.astype(int)))
            return inner_folds(replace(repeated, weights=None), rng)
        unit = np.argsort(np.lexsort((classes, unit)))
    unit = np.unique(unit, return_inverse=True)[1]
    class_of = np.zeros(unit.max() + 1, classes.dtype)
    np.maximum.at(class_of, unit, classes)
    order = rng.permutation(len(class_of))[: _MOST_HELD_OUT + _MOST_SEEN]
    order = order[np.argsort(class_of[order], kind="stable")]
    n_units = len(order)
    if n_units < _FEWEST_UNITS:
        return rows, []
    n_parts = min(n_units, 5) if n_units <= _FIVE_FOLDS else max(3, n_units // _MOST_HELD_OUT)
    part_of = np.full(len(class_of), -1)
    part_of[order] = np.arange(n_units) % n_parts
    part = part_of[unit]
    return rows, [
        Fold(labelled[(part >= 0) & (part != held)], labelled[part == held])
        for held in range(n_parts if n_units <= _THREE_FOLDS else 1)
    ]


def _patterns(rows: Encoded) -> Integers:
    """A number for each distinct row of attributes, counted from 0."""
    hashes = np.zeros(rows.n_rows, np.uint64)
    for column in range(1, len(rows.columns)):
        values = np.where(rows.known(column), rows.arrays[column] + 0.0, np.inf)
        if not rows.columns[column].discrete:  # Ranks are the same in any units.
            values = np.unique(values, return_inverse=True)[1]
        hashes = hash_array(hashes) ^ hash_array(values)
    return np.unique(hashes, return_inverse=True)[1]


def _repeats_naturally(rows: Encoded, n_patterns: int) -> bool:
    is_whole = rows.weights is None or (
        rows.total <= _MOST_REPEATS and not (rows.weights % 1).any()
    )
    is_labels = all(column.discrete for column in rows.columns)
    return is_labels and is_whole and n_patterns <= rows.total / 2
