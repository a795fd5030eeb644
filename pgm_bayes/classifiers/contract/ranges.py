"""The range that each continuous attribute had in training, and numbers that lie far outside it.

A Gaussian's log density falls with the square of the distance, so one slip of a decimal point would
outvote every other column. No row bears that out, so such a number says only "high" or
"low". One that is farther still is most likely a slip or in other units, and says nothing.
"""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.data.tables.sparse import SparseArrays, SparseColumn
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import Flags, Floats

# New rows often lie a little beyond the old. Up to this share of the range, they stand as they are.
_NEAR = 0.25
# More than this many ranges beyond, a value counts as missing.
_PLAUSIBLE = 2.0
# The ends are rounded outward to at least this many steps, so that neither is a person's number.
_STEPS = 30
# A typical high value lies this share of the range below its end, which is itself a rare value.
_TYPICAL = 0.25


class Range(NamedTuple):
    """The least and the greatest value."""

    low: float
    high: float

    def merged(self, other: "Range") -> "Range":
        """The range of both."""
        return Range(min(self.low, other.low), max(self.high, other.high))

    def rounded(self) -> "Range":
        """A slightly wider range with round ends."""
        width = self.high / _STEPS - self.low / _STEPS
        if not width > 1e-300:
            return self
        step = 10.0 ** math.floor(math.log10(width))
        return Range(math.floor(self.low / step) * step, math.ceil(self.high / step) * step)

    def is_far(self, values: Floats, share: float = _NEAR) -> Flags:
        """Which values lie outside by more than a share of the range."""
        margin = self.part(share)
        return (values < self.low - margin) | (values > self.high + margin)

    def part(self, share: float) -> float:
        """A share of the range's width."""
        return share * (self.high - self.low)


Ranges: TypeAlias = dict[Hashable, Range]


def seen_ranges(rows: Rows, n_jobs: int | None) -> Ranges:
    """The range of each continuous column that has a value."""
    if all(column.discrete for column in rows.columns):
        return {}
    ranges: Ranges = rows.reduced(_ranges_in, merged_ranges, n_jobs)
    return {name: seen.rounded() for name, seen in ranges.items()}


def merged_ranges(first: Ranges, second: Ranges) -> Ranges:
    """The ranges of two sets of rows together."""
    return first | {name: seen.merged(first.get(name, seen)) for name, seen in second.items()}


def _ranges_in(rows: Encoded, _n_jobs: int | None) -> Ranges:
    arrays = rows.arrays.distinct_parts() if isinstance(rows.arrays, SparseArrays) else rows.arrays
    ranges = {}
    for column, values in zip(rows.columns, arrays):
        if not column.discrete and (low := np.fmin.reduce(values, initial=np.inf)) < np.inf:
            ranges[column.name] = Range(float(low), float(np.fmax.reduce(values)))
    return ranges


def within_ranges(rows: Encoded, mixture: Mixture) -> Encoded:
    """The rows, with a stand-in for each number that is far outside its range."""
    if not mixture.ranges:
        return rows
    sparse = rows.arrays if isinstance(rows.arrays, SparseArrays) else None
    arrays = list(rows.arrays if sparse is None else sparse.distinct_parts())
    ranges = {
        node: Range(*mixture.ranges[column.name])
        for node, column in enumerate(rows.columns)
        if not column.discrete and column.name in mixture.ranges
    }
    ranges = {node: seen for node, seen in ranges.items() if seen.is_far(arrays[node]).any()}
    if not ranges:
        return rows
    binned, regressed = _binned_names(mixture), _regressed_names(mixture)

    def tamed(node: int, values: Floats) -> Floats:
        seen, name = ranges[node], rows.columns[node].name
        if name in binned:  # It must stay in the outermost bin.
            stand_ins = values.clip(*seen)
        elif name in regressed:  # Any number could contradict its neighbours, so it is summed out.
            stand_ins = np.full(len(values), np.nan)
        else:
            stand_ins = values.clip(seen.low + seen.part(_TYPICAL), seen.high - seen.part(_TYPICAL))
        stand_ins[seen.is_far(values, _PLAUSIBLE)] = np.nan
        return np.where(seen.is_far(values), stand_ins, values)

    if sparse is None:
        for node in ranges:
            arrays[node] = tamed(node, arrays[node])
        return replace(rows, arrays=tuple(arrays))
    stored = list(sparse.stored)
    for node in ranges:
        values = tamed(node, np.append(stored[node].values, stored[node].fill))
        stored[node] = SparseColumn(values[-1], stored[node].rows, values[:-1])
    return replace(rows, arrays=SparseArrays(stored, rows.n_rows))


def _binned_names(mixture: Mixture) -> set[Hashable]:
    """The columns that some member cuts into bins of its own."""
    if mixture.is_one_network:
        return set()
    columns = (column for network in mixture.networks for column in network.columns)
    return {column.name for column in columns if column.kind == "bins"}


def _regressed_names(mixture: Mixture) -> set[Hashable]:
    """The columns at either end of an arc between two numbers."""
    return {
        network.columns[member].name
        for network in mixture.networks
        if network.core.is_linear
        for node in network.core.conditionals
        if node.regressors
        for member in (*node.regressors, node.family[-1])
    }
