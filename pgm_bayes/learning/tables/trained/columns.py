"""Each column at two resolutions: fine bins for the tables, and coarse ones for counting."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgm_bayes.data.bins import quantile_splits, sorted_rows, with_splits
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import Parents

MOST_BINS = 128
COARSE_BINS = 4
# For each class, a table's cells stay below the first number, and all tables' below the second.
_TABLE_CELLS, _MODEL_CELLS = 1024, 2**19


class Coarse(NamedTuple):
    """Rows in which neighbouring bins are merged."""

    rows: Encoded
    groups: list[Array]  # By column: the coarse state of each fine one.
    counts: list[Array]  # By column: the weight of each fine state.


def finely_binned(rows: Encoded, parents: Parents, missing_as_state: bool) -> Encoded:
    """Cut continuous columns into as many bins of equal weight as their tables have room for."""
    columns = list(rows.columns)
    room = min(_TABLE_CELLS, _MODEL_CELLS / (len(columns) * columns[0].n_states))
    n_bins = dict.fromkeys((at for at, c in enumerate(columns) if not c.discrete), MOST_BINS)
    for child, family in enumerate(parents):
        numeric = [at for at in (*family, child) if at in n_bins]
        n_settings = math.prod(columns[at].n_states for at in (*family, child) if at)
        for at in numeric:
            n_bins[at] = min(n_bins[at], int((room / n_settings) ** (1 / len(numeric)) + 1e-9))
    sample = rows.sample()
    for at, most in n_bins.items():
        order, weights = sorted_rows(sample.arrays[at], sample.weights, None)
        values = sample.arrays[at][order]
        column = replace(columns[at], reason=f"{columns[at].reason}; cut finely, for training")
        splits = quantile_splits(values, weights, max(most, COARSE_BINS))
        column = with_splits(column, values, splits)
        if len(values):
            column = replace(column, typical=_means(values, weights, np.array([0, *splits])))
        columns[at] = (
            with_missing_state(column) if missing_as_state and rows.has_holes[at] else column
        )
    return rows.select(columns)


def _means(values: Array, weights: Array, starts: Array) -> tuple[float, ...]:
    """The mean of each run of sorted values. Rounding never takes it outside its run."""
    sizes = np.diff([*starts, len(values)])
    shares = weights / np.add.reduceat(weights, starts).repeat(sizes)
    means = np.add.reduceat(shares * values, starts)
    return tuple(means.clip(values[starts], values[starts + sizes - 1]).tolist())


def coarsened(fine: Encoded) -> Coarse:
    """Merge each binned column into a few bins. The class plays no part, so no fold learns of another."""
    columns, arrays, groups, counts = [], [], [], []
    for column, codes in zip(fine.columns, fine.arrays):
        weight = np.bincount(codes.astype(np.intp) + 1, fine.weights, column.n_states + 1)[1:]
        group = np.arange(column.n_states)
        n_bins = column.n_states - column.missing_state
        if column.kind == "bins" and n_bins > COARSE_BINS:
            quantiles = middle_quantiles(weight[:n_bins] + 1e-9)
            merged = np.unique((quantiles * COARSE_BINS).astype(int), return_inverse=True)[1]
            group = np.append(merged, merged[-1] + 1)[: column.n_states]
            column = Column(column.name, states=tuple(range(group[-1] + 1)))
            codes = np.append(group, -1).astype(np.int8)[codes]
        columns.append(column)
        arrays.append(codes)
        groups.append(group)
        counts.append(weight.astype(float))
    return Coarse(Encoded(tuple(columns), tuple(arrays), fine.n_rows, fine.weights), groups, counts)


def middle_quantiles(weight: Array) -> Array:
    """For each of some ordered states, the share of the weight that lies below its middle."""
    return (np.cumsum(weight) - weight / 2) / weight.sum()  # type: ignore[no-any-return]
