"""Smoothed tables, with what each would be if a row were held out of its cell.

In hierarchical smoothing, each table shrinks toward the table with one parent fewer.

Tables here are flat, with the child fastest, and keep the counter's slots for missing cells.
"""

import math
from typing import NamedTuple

import numpy as np

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.runtime.arrays import Floats, Integers

# The weights of the coarser table that are tried, in rows.
WEIGHTS = 0.5 * 2.0 ** np.arange(14)
USUAL_WEIGHT = 3


class Level(NamedTuple):
    """How a table refines the coarser one: by a last parent of `width` slots, `known` of them states."""

    n_settings: int
    width: int
    known: int
    n_slots: int  # The child's, of which the first `n_states` are states.
    n_states: int


class Smoothing(NamedTuple):
    """A prior, as the kernels take it."""

    alpha: float
    hierarchical: bool
    shrinkage: float

    @classmethod
    def of(cls, alpha: float, hierarchical: bool, shrinkage: float = 1.0) -> "Smoothing":
        """A state seen once must stay possible when its row is held out, so alpha is above zero."""
        return cls(max(float(alpha), 1e-9), hierarchical, float(shrinkage))


@helper
def add_log(total: float, product: float, value: float, weight: float) -> tuple[float, float]:
    """Add weight × log(value) to total + log(product). Most weights are 1, and need no logarithm."""
    if weight != 1.0:
        return total + weight * math.log(value), product
    product *= value
    return (total, product) if product > 1e-100 else (total + math.log(product), 1.0)


@helper
def held_out_score(level: Level, counts: Floats, coarse: Floats, weight: float) -> float:
    """The log-likelihood of the rows, each held out in turn. `coarse` is held out likewise."""
    score = 0.0
    product = 1.0
    start = above = 0
    while start < level.n_settings * level.n_slots:
        for last in range(level.width):
            total = 0.0
            for state in range(level.n_states):
                total += counts[start + state]
            for state in range(level.n_states):
                count = counts[start + state]
                if count > 0.0:
                    value = coarse[above + state]
                    one = min(count, 1.0)
                    if last < level.known:
                        value = (count - one + weight * value) / (total - one + weight)
                    score, product = add_log(score, product, value, count)
            start += level.n_slots
        above += level.n_slots
    return score + math.log(product)


@helper
def best_weight(level: Level, counts: Floats, coarse: Floats) -> float:
    """The weight with the best held-out score, found by walking uphill."""
    index = USUAL_WEIGHT
    best = held_out_score(level, counts, coarse, WEIGHTS[index])
    step = 1
    while 0 <= index + step < len(WEIGHTS):
        score = held_out_score(level, counts, coarse, WEIGHTS[index + step])
        if score > best + 1e-7:
            index, best = index + step, score
        elif step > 0 and index == USUAL_WEIGHT:
            step = -1
        else:
            break
    return WEIGHTS[index]  # type: ignore[no-any-return]


@helper
def shrink(
    level: Level, counts: Floats, coarse: Floats, weight: float, alpha: float, out: Floats
) -> None:
    """Fill `out[0]` with a table, and `out[1]` with the same for a row that is held out of its cell.

    The prior is `weight` rows of the coarser table and `alpha` in each cell. Where the last parent
    is missing, the coarser table stands. A missing child has probability one.
    """
    start = above = 0
    while start < level.n_settings * level.n_slots:
        for last in range(level.width):
            total = 0.0
            for state in range(level.n_states):
                total += counts[start + state]
            whole = total + weight + alpha * level.n_states
            scale = 1.0 / whole
            for state in range(level.n_states):
                count = counts[start + state]
                value, held = coarse[0, above + state], coarse[1, above + state]
                if last < level.known:
                    value = (count + weight * value + alpha) * scale
                    if count > 0.0:
                        one = min(count, 1.0)
                        held = (count - one + weight * held + alpha) / (whole - one)
                out[0, start + state], out[1, start + state] = value, held
            for slot in range(level.n_states, level.n_slots):
                out[0, start + slot] = out[1, start + slot] = 1.0
            start += level.n_slots
        above += level.n_slots


@kernel
def smooth(
    counts: Floats,
    slots: Integers,
    states: Integers,
    smoothing: Smoothing,
    summed: Floats,
    tables: Floats,
) -> None:
    """Leave a family's table, and its held-out table, in `tables[number of parents % 2]`."""
    n_slots = slots[-1]
    n_settings = int64(1)
    for depth in range(len(slots)):
        width, known = (slots[depth - 1], states[depth - 1]) if depth else (1, 1)
        n_settings *= width
        level = Level(n_settings, width, known, n_slots, states[-1])
        block = len(counts) // n_settings
        for setting in range(n_settings):
            into, start = summed[setting * n_slots :], setting * block
            for slot in range(n_slots):
                into[slot] = 0.0
            while start < (setting + 1) * block:
                for slot in range(n_slots):
                    into[slot] += counts[start + slot]
                start += n_slots
        coarse = tables[1 - depth % 2]
        shrinks = smoothing.hierarchical and depth > 0
        weight = best_weight(level, summed, coarse[1]) * smoothing.shrinkage if shrinks else 0.0
        shrink(
            level, summed, coarse, weight, 0.0 if shrinks else smoothing.alpha, tables[depth % 2]
        )
