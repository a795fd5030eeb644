"""Numbers that stand for a bin or a class. None is one row's own, since models are handed on."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from pgm_bayes.runtime.arrays import Flags, Floats

# A stored number is a mean of at least so many rows.
FEWEST_ROWS = 3


def bin_medians(values: Floats, cuts: Sequence[float]) -> tuple[float, ...]:
    """For sorted values, the mean of the few that lie in the middle of each bin."""
    typical = []
    for number, (start, stop) in enumerate(itertools.pairwise(_edges(values, cuts))):
        if stop - start < FEWEST_ROWS:
            typical.append(_between_cuts(cuts, number))
            continue
        n_outside = (stop - start - FEWEST_ROWS) // 2
        middle = values[start + n_outside : stop - n_outside].tolist()
        mean = sum(value / len(middle) for value in middle)
        typical.append(min(max(mean, middle[0]), middle[-1]))
    return tuple(typical)


def bin_means(values: Floats, weights: Floats, cuts: Sequence[float]) -> tuple[float, ...]:
    """For sorted values, each bin's weighted mean."""
    edges = np.array(_edges(values, cuts))
    filled = np.flatnonzero(edges[1:] > edges[:-1])
    starts, stops = edges[filled], edges[filled + 1]
    totals = np.add.reduceat(weights, starts)
    shares = weights / np.maximum(totals, FEWEST_ROWS).repeat(stops - starts)
    means = np.add.reduceat(shares * values, starts)
    means = np.minimum(np.maximum(means, values[starts]), values[stops - 1])  # Against rounding.
    has_enough = totals >= FEWEST_ROWS
    mean_of = dict(zip(filled[has_enough].tolist(), means[has_enough].tolist()))
    return tuple(
        mean_of[number] if number in mean_of else _between_cuts(cuts, number)
        for number in range(len(cuts) + 1)
    )


def _edges(values: Floats, cuts: Sequence[float]) -> list[int]:
    return [0, *np.searchsorted(values, cuts, "right").tolist(), len(values)]


def _between_cuts(cuts: Sequence[float], number: int) -> float:
    """A number of a bin that tells no more than the cuts do. An open bin has one at its end."""
    if not cuts:
        return 0.0
    if number == 0:
        return cuts[0]
    lowest = math.nextafter(cuts[number - 1], math.inf)
    if number == len(cuts):
        return lowest
    return max(cuts[number - 1] / 2 + cuts[number] / 2, lowest)


def blurred(
    means: Floats, is_one_row: Flags, centre: Floats | float, deviation: Floats | float
) -> Floats:
    """Means, with those of one row rounded to half a deviation. One row tells no more than that."""
    steps = np.round((means - centre) / deviation * 2)
    return np.where(is_one_row, centre + steps / 2 * deviation, means)
