"""Putting each attribute's values in an order, so that every axis of a table is a set of cuts."""

import numbers

import numpy as np

from pgm_bayes.data.bins import cuts_at, quantile_splits, sorted_rows
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.typical import FEWEST_ROWS
from pgm_bayes.model.joint_tables import BLANK, Ranking
from pgm_bayes.runtime.arrays import Array, Floats, Integers

# A number with up to so many values may be a code, in which every value matters, so each has a rank.
_MOST_VALUES = 1024
_QUANTILES = 256
# With fewer blanks than this, a table's mean is a better answer than a cell of their own.
_FEWEST_BLANKS = 30
# A label's class shares are shrunk toward those of all rows by so many rows.
_PRIOR_ROWS = 10
# With fewer rows to a label, an order by class would be mostly noise, which cuts would then fit.
# Such labels go by how common they are.
_ROWS_TO_ORDER = 50


def number_cuts(sample: Encoded, node: int) -> Floats:
    """The places at which tables may cut a continuous column. The class plays no part."""
    order, weights = sorted_rows(sample.arrays[node], sample.weights, None)
    values = sample.arrays[node][order]
    n_values = int(np.count_nonzero(values[1:] != values[:-1])) + 1
    # A code's values repeat. Cuts around every row's own number would also give those numbers away.
    most = max(int(weights.sum() // FEWEST_ROWS), 2)
    n_ranks = n_values if n_values <= min(_MOST_VALUES, most) else min(_QUANTILES, most)
    splits = quantile_splits(values, weights, n_ranks)
    return np.array(cuts_at(values, splits), float)


def state_ranks(column: Column, codes: Array, classes: Array, weights: Floats) -> Integers:
    """Ordered labels keep their order. Others go by the main direction in which their classes differ."""
    n_values = column.n_states - column.missing_state
    states = column.states[:n_values]
    if column.kind == "bins" or column.ordered or n_values < 3:
        keys = np.arange(n_values, dtype=float)
    elif all(isinstance(state, numbers.Real) for state in states):
        keys = np.array(states, float)
    else:
        is_value = (codes >= 0) & (codes < n_values)
        counts = np.zeros((n_values, int(classes.max()) + 1))
        np.add.at(counts, (codes[is_value], classes[is_value]), weights[is_value])
        keys = _class_scores(counts)
    ranks = np.full(column.n_states, BLANK)
    ranks[np.argsort(keys, kind="stable")] = np.arange(1, n_values + 1)
    return ranks


def _class_scores(counts: Floats) -> Floats:
    sizes = counts.sum(axis=1, keepdims=True)
    if sizes.mean() < _ROWS_TO_ORDER:
        return sizes[:, 0].round(9)
    overall = counts.sum(axis=0) / max(counts.sum(), 1e-300)
    gaps = (counts - sizes * overall) / (sizes + _PRIOR_ROWS)
    direction = np.linalg.svd(gaps * np.sqrt(sizes), full_matrices=False)[2][0]
    direction *= np.sign(direction[np.argmax(np.abs(direction).round(9))])
    return (gaps @ direction).round(9)


def with_shares(ranking: Ranking, ranks: Array, weights: Floats) -> tuple[Ranking, int]:
    """The ranking with the shares of these rows; and the rank that their blanks take in training."""
    counts = np.bincount(ranks, weights, len(ranking.shares))
    if counts[BLANK] >= _FEWEST_BLANKS:
        return ranking._replace(shares=counts / counts.sum()), BLANK
    counts[BLANK] = 0
    counts[1:] += 0 if counts.any() else 1
    shares = counts / counts.sum()
    return ranking._replace(shares=shares), int(np.searchsorted(np.cumsum(shares), 0.5 - 1e-9))
