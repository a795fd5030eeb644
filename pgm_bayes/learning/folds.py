"""The splits on which a fit chooses its own settings. The class is column 0.

A split follows from the rows' values, and not from their order. So a row of weight 2 is split as
two equal rows are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.runtime.arrays import Array

_FEWEST_UNITS = 4
# Five folds up to so many units, and three up to the next number. Past that, one split is enough.
_FIVE_FOLDS, _THREE_FOLDS = 600, 9000
_MOST_HELD_OUT, _MOST_SEEN = 10_000, 100_000
_MOST_REPEATS = 2**21


class Fold(NamedTuple):
    """Row numbers."""

    seen: Array
    held_out: Array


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
        Fold(labelled[(part >= 0) & (part != at)], labelled[part == at])
        for at in range(n_parts if n_units <= _THREE_FOLDS else 1)
    ]


def _patterns(rows: Encoded) -> Array:
    """A number for each distinct row of attributes, counted from 0."""
    hashes = np.zeros(rows.n_rows, np.uint64)
    for at in range(1, len(rows.columns)):
        values = np.where(rows.known(at), rows.arrays[at] + 0.0, np.inf)
        hashes = hash_array(hashes) ^ hash_array(values)
    return np.unique(hashes, return_inverse=True)[1]


def _repeats_naturally(rows: Encoded, n_patterns: int) -> bool:
    is_whole = rows.weights is None or (
        rows.total <= _MOST_REPEATS and not (rows.weights % 1).any()
    )
    is_labels = all(column.discrete for column in rows.columns)
    return is_labels and is_whole and n_patterns <= rows.total / 2
