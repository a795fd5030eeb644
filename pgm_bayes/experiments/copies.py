"""Rows that are exact copies of one another, where chance cannot explain them.

A copy on both sides of a split lets a model recall the answer. But a table of a few labels repeats
its common rows by chance, and a model may fairly learn from those: new rows will repeat them too.
"""

import numpy as np
import pandas as pd
from scipy import sparse, stats

from pgm_bayes.runtime.arrays import Array, Floats, Integers

_SIGNIFICANCE = 1e-3
# A row is rare if a table of this size is expected to hold it again fewer times than this.
_RARE = 0.1
# The tree misses dependence among three or more columns, so chance may repeat a rare row this many
# times as often as the tree expects; though hardly with more than the second probability.
_TREES_ERROR, _MOST_CHANCE = 100, 0.3
# A smaller share of copies cannot move an accuracy by a point, and the folds stay the usual ones.
_LEAST_SHARE = 0.01
# The tree has the most varied columns, and its arcs are chosen on some of the rows.
_MOST_COLUMNS, _MOST_ROWS = 48, 2000


def copy_groups(
    table: pd.DataFrame | Array | sparse.sparray,
    truth: Integers | None,
    even_by_chance: bool = False,
) -> Integers | None:
    """A number for each row, shared by rows that must stay in one fold; or None if there are none."""
    n_rows = table.shape[0]
    columns = _coded_columns(table) + ([] if truth is None else [truth])
    pattern = np.zeros(n_rows, np.int64)
    for column in columns:
        pattern = _combined(pattern, column)
        if pattern.max() == n_rows - 1:
            return None
    if not columns:
        return None
    if even_by_chance:
        return pattern
    _, first_row, counts = np.unique(pattern, return_index=True, return_counts=True)

    # Counts that are all multiples of one number show a table that was repeated whole.
    n_times = int(np.gcd.reduce(counts))
    if n_times > 1 and len(counts) * np.log(n_times) > -np.log(_SIGNIFICANCE):
        place_among_copies = pd.Series(pattern).groupby(pattern).cumcount().to_numpy()
        groups = _combined(pattern, place_among_copies // n_times)
    else:
        groups = np.arange(n_rows)

    columns = [column[first_row] for column in columns]
    expected = n_rows * _chances(columns, counts)
    if _p_of_repeats(counts, expected) < _SIGNIFICANCE or (
        truth is not None and _has_copied_class(columns, counts, expected, truth[first_row])
    ):
        # Once rows are known to be copied, a row keeps its copies unless chance would repeat it as often.
        is_copied = (expected < 1) | (stats.poisson.sf(counts - 2, expected) < _SIGNIFICANCE)
        groups = np.where(is_copied[pattern], n_rows + pattern, groups)
    groups, distinct = pd.factorize(groups)
    return groups if n_rows - len(distinct) >= _LEAST_SHARE * n_rows else None


def _p_of_repeats(counts: Integers, expected: Floats) -> float:
    """The chance that so many of the rare rows would repeat. There is an entry for each distinct row."""
    is_rare = expected < _RARE
    n_repeated = np.count_nonzero(counts[is_rare] > 1)
    n_by_chance = np.minimum(_TREES_ERROR * expected[is_rare], _MOST_CHANCE).sum()
    return float(stats.poisson.sf(n_repeated - 1, n_by_chance))


def _has_copied_class(
    columns: list[Integers], counts: Integers, expected: Floats, classes: Integers
) -> bool:
    """Whether one class was oversampled. Among all the rows, its copies could pass for chance."""
    labels = np.unique(classes)
    level = _SIGNIFICANCE / len(labels)
    for label in labels:
        rows = classes == label
        if _p_of_repeats(counts[rows], expected[rows]) < level:
            # The rows of a class may be much alike, which only a tree of its own shows.
            chances = _chances([column[rows] for column in columns], counts[rows])
            likeliest = np.maximum(expected[rows], counts[rows].sum() * chances)
            if _p_of_repeats(counts[rows], likeliest) < level:
                return True
    return False


def _coded_columns(table: pd.DataFrame | Array | sparse.sparray) -> list[Integers]:
    """Each column's values by number. Identifiers are left out: a copy may have got a new one."""
    if sparse.issparse(table):
        return _coded_sparse_columns(sparse.csr_array(table, copy=True))
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(np.reshape(table, (table.shape[0], -1)))
    columns = []
    for _, column in table.items():
        try:
            codes, values = pd.factorize(column, use_na_sentinel=False)
        except TypeError:  # Cells such as lists.
            codes, values = pd.factorize(column.map(repr))
        if len(values) < len(column) or column.dtype.kind == "f":
            columns.append(codes)
    return columns


def _coded_sparse_columns(table: sparse.csr_array) -> list[Integers]:
    """Blocks of a sparse matrix's columns, each as one column: a random sum tells its rows apart."""
    table.sum_duplicates()
    n_columns = table.shape[1]
    weights = np.random.default_rng(0).random(n_columns)
    places = np.arange(n_columns), np.arange(n_columns) % _MOST_COLUMNS
    sums = (table @ sparse.csr_array((weights, places))).toarray()
    return [pd.factorize(column, use_na_sentinel=False)[0] for column in sums.T]


def _combined(first: Integers, second: Integers) -> Integers:
    """A number for each pair of numbers that occurs."""
    return pd.factorize(first * (second.max() + 1) + second)[0]  # type: ignore[no-any-return]


def _chances(columns: list[Integers], counts: Integers) -> Floats:
    """Each distinct row's probability, under a tree of dependence fitted to the other distinct rows."""
    columns = sorted(columns, key=lambda column: -stats.entropy(np.bincount(column, counts)))
    columns = columns[:_MOST_COLUMNS]
    some = np.random.default_rng(0).permutation(len(counts))[:_MOST_ROWS]
    no_parent = np.zeros(len(counts), np.int64)
    log_chances = np.zeros(len(counts))
    for number, column in enumerate(columns):
        parents = [no_parent, *columns[:number]]
        fits = [_log_chances(column[some], parent[some], counts[some]).sum() for parent in parents]
        log_chances += _log_chances(column, parents[int(np.argmax(fits))], counts)
    return np.exp(log_chances)


def _log_chances(column: Integers, parent: Integers, counts: Integers) -> Floats:
    """log P(value | parent's value), from the other distinct rows and one row's worth of P(value)."""

    def others_alike(codes: Integers) -> Integers:
        return np.bincount(codes, counts)[codes] - counts  # type: ignore[no-any-return]

    marginal = (others_alike(column) + 1) / (counts.sum() - counts + 1)
    together = others_alike(_combined(parent, column))
    return np.log((together + marginal) / (others_alike(parent) + 1))  # type: ignore[no-any-return]
