"""Bins for people to read: cut at round numbers, and narrow enough in the tails."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pgm_bayes.data.bins import sorted_rows, with_cuts, with_means
from pgm_bayes.data.column import Column
from pgm_bayes.data.typical import bin_medians
from pgm_bayes.runtime.arrays import Array, Floats, Integers

# How far a cut may move to reach a rounder number, as a share of a bin.
_LEEWAY = 0.45
# No cut leaves fewer rows than this beyond it, unless the bins are that small on average.
_FEWEST_TAIL_ROWS = 10
_MONTH_STEPS = (1200, 600, 120, 60, 12, 6, 3, 1)
_SECOND_STEPS = (86_400, 43_200, 21_600, 3600, 1800, 600, 300, 60, 30, 10, 5, 1)
_SECONDS_PER_DAY = 86_400


def round_bins(column: Column, values: Floats, weights: Array | None, n_bins: int) -> Column:
    """Cut a numeric column into at most so many bins, halfway between equal weight and equal width.

    Examples
    --------
    >>> round_bins(Column("age", "gaussian"), np.linspace(19.3, 98.4, 500), None, 4).cuts
    (40.0, 60.0, 80.0)
    """
    order, weights = sorted_rows(values, weights, None)
    values = values[order]
    distinct, ranks = np.unique(values, return_inverse=True)
    cuts = [
        _roundest(column, distinct[first], distinct[last + 1], distinct[gap : gap + 2].mean())
        for first, gap, last in _windows(distinct, np.bincount(ranks, weights), n_bins)
    ]
    how = "cut at round numbers" if cuts else "no cut"
    column = replace(column, reason=f"{column.reason}; {how}")
    return with_means(with_cuts(column, tuple(cuts), bin_medians(values, cuts)), values, weights)


def _windows(values: Floats, totals: Array, n_bins: int) -> list[tuple[int, int, int]]:
    """For each cut, the first, the best and the last gap that it may take. Gap i follows value i.

    No two windows share a gap, so every bin has a row.
    """
    if len(values) <= n_bins:
        return [(gap, gap, gap) for gap in range(len(values) - 1)]
    # A value that fills a bin by itself, such as the zero of a mostly-zero column, is set apart.
    is_heavy = totals >= 1.5 * totals.sum() / n_bins
    forced = np.flatnonzero(is_heavy[:-1] | is_heavy[1:])
    if len(forced) >= n_bins:
        forced = np.sort(forced[np.argsort(-(totals[:-1] + totals[1:])[forced])[: n_bins - 1]])
    windows = [(gap, gap, gap) for gap in forced.tolist()]
    n_free = n_bins - len(forced)
    light_totals = np.where(is_heavy, 0.0, totals)
    positions = _positions(values, light_totals, n_free) * n_free
    is_open = np.ones(len(positions), bool)
    is_open[forced] = False
    below = np.cumsum(totals)[:-1]
    fewest = min(_FEWEST_TAIL_ROWS, light_totals.sum() / n_free / 2)
    is_open &= (below >= fewest) & (totals.sum() - below >= fewest)
    for target in range(1, n_free):
        distances = np.where(is_open, np.abs(positions - target), np.inf)
        gap = int(distances.argmin())
        if distances[gap] < 1:
            first, last = _run_around(np.flatnonzero(distances > max(_LEEWAY, distances[gap])), gap)
            last = min(last, len(positions) - 1)
            windows.append((first, gap, last))
            is_open[: last + 1] = False
    return sorted(windows)


def _run_around(barred: Integers, gap: int) -> tuple[int, int]:
    """The first and last of the numbers around `gap` that are not barred."""
    place = np.searchsorted(barred, gap)
    first = barred[place - 1] + 1 if place else 0
    last = barred[place] - 1 if place < len(barred) else np.iinfo(np.int64).max
    return int(first), int(last)


def _positions(values: Floats, totals: Array, n_bins: int) -> Floats:
    """Each gap's place from 0 to 1: the mean of its share of the weight and of the range.

    The range leaves out the most extreme rows, so that an outlier cannot stretch it.
    """
    cumulative = np.cumsum(totals)
    by_weight = cumulative[:-1] / cumulative[-1]
    tail = min(_FEWEST_TAIL_ROWS / 2 + cumulative[-1] / 1000, cumulative[-1] / n_bins / 4)
    low, high = values[np.searchsorted(cumulative, [tail, cumulative[-1] - tail])] / 2
    if low == high:
        return by_weight  # type: ignore[no-any-return]
    middles = values[:-1] / 4 + values[1:] / 4  # All is halved, so that no difference overflows.
    return (by_weight + np.clip((middles - low) / (high - low), 0, 1)) / 2  # type: ignore[no-any-return]


def _roundest(column: Column, low: float, high: float, wanted: float) -> float:
    """The roundest number from `low` up to but not `high`; of equals, the nearest to `wanted`."""
    for candidates in _candidates(column, low, high, wanted):
        if inside := [cut for cut in candidates if low <= cut < high]:
            return min(inside, key=lambda cut: abs(cut - wanted))
    return float(low)


def _candidates(column: Column, low: float, high: float, wanted: float) -> Iterator[list[float]]:
    """The round numbers on either side of `wanted`, in ever finer steps."""
    offset = 0.0
    if column.unit == "date":
        date = column.raw(np.array([wanted]))[0]
        offset = date.utcoffset().total_seconds() if date.tz else 0.0
        for step in _MONTH_STEPS:
            month = (12 * date.year + date.month - 1) // step * step
            yield [_first_of_month(month + ahead, date) for ahead in (0, step)]
    elif column.unit:
        yield from _decimals(low, high, wanted, finest_exponent=0)
    if column.unit:
        for step in _SECOND_STEPS:
            second = (wanted * _SECONDS_PER_DAY + offset) // step * step - offset
            yield [(second + ahead) / _SECONDS_PER_DAY for ahead in (0, step)]
    yield from _decimals(low, high, wanted, finest_exponent=-300)


def _first_of_month(month: int, like: pd.Timestamp) -> float:
    """In days, the midnight that starts a month, counted from year 0, in the zone of `like`."""
    start = np.datetime64(month - 12 * 1970, "M").astype("datetime64[s]")
    if like.tz is None:
        return float(start.astype(np.int64)) / _SECONDS_PER_DAY
    local = pd.Timestamp(start).tz_localize(like.tz, ambiguous=True, nonexistent="shift_forward")
    return float(local.timestamp()) / _SECONDS_PER_DAY


def _decimals(
    low: float, high: float, wanted: float, finest_exponent: int
) -> Iterator[list[float]]:
    """Multiples of 100, 50, 10, 5, 1, 0.5 and so on, each the float that its digits spell."""
    largest = min(math.ceil(math.log10(max(abs(low), abs(high)))), 307)
    for exponent in range(largest, max(largest - 16, finest_exponent) - 1, -1):
        for digit in (5, 1):
            multiple = math.floor(wanted / (digit * 10.0**exponent))
            yield [float(f"{(multiple + ahead) * digit}e{exponent}") for ahead in (0, 1)]
