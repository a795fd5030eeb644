"""Each column at two resolutions: fine bins for the tables, and coarse ones for counting."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgm_bayes.data.bins import quantile_splits, sorted_rows, with_splits
from pgm_bayes.data.cells.labels import code_type
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.typical import bin_means
from pgm_bayes.learning.tables.telling_holes import (
    telling_holes,
    with_telling_state,
    with_telling_states,
)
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
    """Cut continuous columns into as many bins of equal weight as their tables have room for.

    Holes become a state where they tell the class.
    """
    telling = set() if missing_as_state else telling_holes(rows)
    rows = with_telling_states(rows, telling)
    columns = list(rows.columns)
    room = min(_TABLE_CELLS, _MODEL_CELLS / (len(columns) * columns[0].n_states))
    n_bins = {node: MOST_BINS for node, column in enumerate(columns) if not column.discrete}
    for child, family in enumerate(parents):
        numeric = [node for node in (*family, child) if node in n_bins]
        n_settings = math.prod(columns[node].n_states for node in (*family, child) if node)
        for node in numeric:
            n_bins[node] = min(n_bins[node], int((room / n_settings) ** (1 / len(numeric)) + 1e-9))
    sample = rows.sample()
    for node, most in n_bins.items():
        order, weights = sorted_rows(sample.arrays[node], sample.weights, None)
        values = sample.arrays[node][order]
        column = replace(columns[node], reason=f"{columns[node].reason}; cut finely, for training")
        splits = quantile_splits(values, weights, max(most, COARSE_BINS))
        column = with_splits(column, values, splits)
        column = replace(column, typical=bin_means(values, weights, column.cuts))
        if column.name in telling:
            column = with_telling_state(column)
        elif missing_as_state and rows.has_holes[node]:
            column = with_missing_state(column)
        columns[node] = column
    return rows.select(columns)


def countable_bins(n_rows: float, parents: Parents) -> int:
    """How many bins counted tables can bear: n^(1 / (d + 2)) for d attributes in a family (Scott)."""
    n_attributes = max(len({*family, child} - {0}) for child, family in enumerate(parents))
    return max(COARSE_BINS, round(n_rows ** (1 / (n_attributes + 2)) * 2 / 3))


def coarsened(fine: Encoded, most_bins: int = COARSE_BINS) -> Coarse:
    """Merge each binned column into a few bins. The class plays no part, so no fold learns of another."""
    columns, arrays, groups, counts = [], [], [], []
    for column, codes in zip(fine.columns, fine.arrays):
        weight = np.bincount(codes.astype(np.intp) + 1, fine.weights, column.n_states + 1)[1:]
        group = np.arange(column.n_states)
        n_bins = column.n_states - column.missing_state
        if column.kind == "bins" and n_bins > most_bins:
            quantiles = middle_quantiles(weight[:n_bins] + 1e-9)
            merged = np.unique((quantiles * most_bins).astype(int), return_inverse=True)[1]
            group = np.append(merged, merged[-1] + 1)[: column.n_states]
            column = Column(column.name, states=tuple(range(group[-1] + 1)))
            codes = np.append(group, -1).astype(code_type(column.n_states))[codes]
        columns.append(column)
        arrays.append(codes)
        groups.append(group)
        counts.append(weight.astype(float))
    return Coarse(Encoded(tuple(columns), tuple(arrays), fine.n_rows, fine.weights), groups, counts)


def middle_quantiles(weight: Array) -> Array:
    """For each of some ordered states, the share of the weight that lies below its middle."""
    return (np.cumsum(weight) - weight / 2) / weight.sum()  # type: ignore[no-any-return]
