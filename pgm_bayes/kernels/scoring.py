"""The named criteria, from counts."""

import math
from typing import NamedTuple

import numpy as np

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.runtime.arrays import Flags, Floats, Integers

LIKELIHOOD, BDEU, K2 = range(3)


class Criterion(NamedTuple):
    """Every criterion is Σ term(cell) - Σ term(parent setting) - penalty × parameters.

    A family also pays `arc_penalty` for each parent.
    """

    kind: int
    penalty: float
    ess: float
    unit: float  # What one counted row is worth.
    n_log_n: Floats  # For small whole counts; empty where counts are fractions.
    arc_penalty: float = 0.0


@helper
def term(criterion: Criterion, count: float, prior: float) -> float:
    """One count's part in a score."""
    if criterion.kind == LIKELIHOOD:
        if count < len(criterion.n_log_n):
            return criterion.n_log_n[np.uint32(count)]  # type: ignore[no-any-return]
        return count * math.log(count) if count > 0.0 else 0.0
    return math.lgamma(count * criterion.unit + prior) - math.lgamma(prior) if count > 0.0 else 0.0


@helper
def cell_prior(criterion: Criterion, n_cells: float) -> float:
    """The Dirichlet pseudo-count of each cell of a table."""
    return criterion.ess / n_cells if criterion.kind == BDEU else 1.0


@helper
def _finish(criterion: Criterion, terms: float, n_settings: float, n_states: int) -> float:
    scale = criterion.unit if criterion.kind == LIKELIHOOD else 1.0
    return terms * scale - criterion.penalty * n_settings * (n_states - 1)


@kernel
def family_score(
    criterion: Criterion, cells: Floats, settings: Floats, n_settings: float, n_states: int
) -> float:
    """A family's score, from the counts of its cells and its parent settings. Zeros may be absent."""
    prior = cell_prior(criterion, n_settings * n_states)
    terms = 0.0
    for count in cells:
        terms += term(criterion, count, prior)
    for count in settings:
        terms -= term(criterion, count, prior * n_states)
    return _finish(criterion, terms, n_settings, n_states)


@helper
def _score_without(
    criterion: Criterion, sizes: Floats, n_cells: int, n_states: int, stride: int, width: int
) -> float:
    """The score of a family's table once an axis, of this stride and width, is summed out."""
    prior = cell_prior(criterion, np.float64(n_cells // width))
    terms = 0.0
    for outer in range(0, n_cells, stride * width):
        for setting in range(outer, outer + stride, n_states):
            total = 0.0
            for cell in range(setting, setting + n_states):
                count = 0.0
                for step in range(width):
                    count += sizes[cell + step * stride]
                terms += term(criterion, count, prior)
                total += count
            terms -= term(criterion, total, prior * n_states)
    return _finish(criterion, terms, np.float64(n_cells // width // n_states), n_states)


@helper
def cannot_pay(criterion: Criterion, sizes: Floats, n_states: int, width: int) -> bool:
    """Whether one more parent, of so many slots, would lose even if it predicted the child exactly."""
    if criterion.kind != LIKELIHOOD:
        return False
    present_score = _score_without(criterion, sizes, len(sizes), n_states, n_states, int64(1))
    return (
        _finish(criterion, 0.0, np.float64(len(sizes) // n_states * width), n_states)
        < present_score
    )


@helper
def _sum_terms(
    criterion: Criterion,
    counts: Floats,
    sizes: Floats,
    n_states: int,
    sums: Floats,
    start: int,
    stop: int,
) -> None:
    """Add each slot's terms over all cells to `sums[0]`, for a range of slots."""
    terms, totals, priors = sums[0, start:stop], sums[1, start:stop], sums[2, start:stop]
    n_log_n = criterion.n_log_n
    for setting in range(0, len(sizes), n_states):
        n_rows = 0.0
        for cell in range(setting, setting + n_states):
            n_rows += sizes[cell]
        # The loops that only look up have no branch, and take half the time.
        is_listed = criterion.kind == LIKELIHOOD and n_rows < len(n_log_n)
        for cell in range(setting, setting + n_states):
            row = counts[cell, start:stop]
            if sizes[cell] > 0.0 and is_listed:
                for slot in range(len(row)):
                    terms[slot] += n_log_n[np.uint32(row[slot])]
                    totals[slot] += row[slot]
            elif sizes[cell] > 0.0:
                for slot in range(len(row)):
                    terms[slot] += term(criterion, row[slot], priors[slot])
                    totals[slot] += row[slot]
        if n_rows > 0.0:
            for slot in range(len(terms)):
                terms[slot] -= term(criterion, totals[slot], priors[slot] * n_states)
                totals[slot] = 0.0


@kernel
def neighbour_scores(
    criterion: Criterion,
    first_slot: Integers,
    is_counted: Flags,
    family: Integers,
    counts: Floats,
    sizes: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    """Score every family that is one parent away from `family`, whose child is last.

    `out[column]` is the score with that column added, or removed if it is a parent, and
    `out[child]` is the family's own. `counts` and `sizes` are the family's tally. Adding a column
    that `is_counted` leaves out scores minus infinity.
    """
    child = family[-1]
    n_cells = len(sizes)
    n_states = first_slot[child + 1] - first_slot[child]
    terms, totals, priors = sums[0], sums[1], sums[2]
    start = int64(0)
    for column in range(len(out) + 1):  # Each run of counted columns is summed in one go.
        if column < len(out) and is_counted[column]:
            width = first_slot[column + 1] - first_slot[column]
            for slot in range(first_slot[column], first_slot[column + 1]):
                terms[slot] = totals[slot] = 0.0
                priors[slot] = cell_prior(criterion, np.float64(n_cells * width))
        else:
            _sum_terms(criterion, counts, sizes, n_states, sums, start, first_slot[column])
            start = first_slot[min(column + 1, len(out))]
    for column in range(len(out)):
        out[column] = -np.inf
        if is_counted[column]:
            total = 0.0
            for slot in range(first_slot[column], first_slot[column + 1]):
                total += terms[slot]
            n_settings = n_cells // n_states * (first_slot[column + 1] - first_slot[column])
            out[column] = _finish(criterion, total, np.float64(n_settings), n_states)
            out[column] -= criterion.arc_penalty * len(family)
    stride = n_states
    for axis in range(len(family) - 1, -1, -1):
        column = family[axis]
        width = 1 if column == child else first_slot[column + 1] - first_slot[column]
        out[column] = _score_without(criterion, sizes, n_cells, n_states, stride, width)
        out[column] -= criterion.arc_penalty * (len(family) - 1 - (column != child))
        stride *= width
