"""The splits on which a fit chooses its own settings."""

from typing import NamedTuple

import numpy as np

from pgm_bayes.data.encoded import Encoded
from pgm_bayes.runtime.arrays import Array

_FEWEST_ROWS = 4
# Five folds up to so many rows, and three up to the next number. Past that, one split is enough.
_FIVE_FOLDS, _THREE_FOLDS = 600, 9000
_MOST_HELD_OUT, _MOST_SEEN = 10_000, 100_000


class Fold(NamedTuple):
    """Row numbers."""

    seen: Array
    held_out: Array


def inner_folds(rows: Encoded, rng: np.random.Generator) -> list[Fold]:
    """Stratified folds of the rows that have a class, which is column 0. Too few rows make none."""
    order = rng.permutation(np.flatnonzero(rows.known(0)))[: _MOST_HELD_OUT + _MOST_SEEN]
    order = order[np.argsort(rows.arrays[0][order], kind="stable")]
    n_rows = len(order)
    if n_rows < _FEWEST_ROWS:
        return []
    n_parts = min(n_rows, 5) if n_rows <= _FIVE_FOLDS else max(3, n_rows // _MOST_HELD_OUT)
    part = np.arange(n_rows) % n_parts
    return [
        Fold(np.sort(order[part != at]), np.sort(order[part == at]))
        for at in range(n_parts if n_rows <= _THREE_FOLDS else 1)
    ]
