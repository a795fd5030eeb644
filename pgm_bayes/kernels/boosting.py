"""The passes over rows that boosted tables need: to choose cuts, to take a step, and to predict.

Columns come as (column, row) ranks. Rank 0 is a blank, and values count from 1. Indices are
unsigned, which spares each look-up a test for a negative one.
"""

import numpy as np

from pgm_bayes.kernels.compiling.decorators import kernel
from pgm_bayes.runtime.arrays import Array, Floats, Integers

# A later cut must beat an earlier one by this much, so that rounding does not choose among equals.
TIE = 1e-7


@kernel
def sample_rows(
    posteriors: Floats,
    classes: Array,
    weights: Floats,
    label: int,
    n_wanted: float,
    phase: float,
    chosen: Array,
    derivatives: Floats,
) -> tuple[int, float]:
    """Choose rows at even steps of g² + h, the first and second derivatives of the loss in one class.

    `derivatives` gets each chosen row's g and h, over its chance of being chosen. The results are
    the number of rows, and the variance that noise alone gives Σg for each unit of Σh.
    """
    total = 1e-300
    for row in range(len(weights)):
        p = posteriors[row, label]
        g = (classes[row] == label) - p
        total += weights[row] * (g * g + p * (1 - p))
    scale = n_wanted / total
    n_chosen = 0
    for row in range(len(weights)):
        p = posteriors[row, label]
        g = (classes[row] == label) - p
        chance = scale * weights[row] * (g * g + p * (1 - p))
        chance = chance if chance < 1.0 else 1.0
        chosen[n_chosen] = row
        derivatives[n_chosen, 0] = chance
        phase += chance
        is_chosen = phase >= 1.0
        n_chosen += is_chosen
        phase -= is_chosen
    variance, curvature = 0.0, 1e-300
    for place in range(n_chosen):
        row, chance = chosen[place], derivatives[place, 0]
        p = posteriors[row, label]
        g = (classes[row] == label) - p
        weight = weights[row] / chance
        derivatives[place, 0] = weight * g
        derivatives[place, 1] = weight * p * (1 - p)
        curvature += weight * p * (1 - p)
        variance += weight * g * g * (1 + weight * (1 - chance))
    return n_chosen, variance / curvature


@kernel
def best_split(
    ranks: Array,
    chosen: Array,
    derivatives: Floats,
    cells: Array,
    n_cells: int,
    n_groups: int,
    shift: int,
    offset: int,
    may_split_all: bool,
    noise: float,
    ridge: float,
    sums: Floats,
) -> tuple[float, int]:
    """The best way to split every cell of a table by one column, and the table's score after it.

    Rank r is in group 1 + ((r - 1 + offset) >> shift), and blanks are group 0. The score is
    Σ (G² - noise × H) / (H + ridge) over cells, where G and H are a cell's sums of g and h. The split
    is the number of the last group below one cut, or 0 for a cut after every group.
    """
    size = np.uint64(n_cells)
    below, whole = np.uint64(n_groups + 1) * size, np.uint64(n_groups + 2) * size
    for entry in range(whole + size):
        sums[entry, 0] = sums[entry, 1] = 0.0
    start = np.uint64(offset + (1 << shift) - 1)
    for place in range(len(chosen)):
        rank = np.uint64(ranks[chosen[place]])
        own_group = (rank + start) >> np.uint64(shift) if rank else rank
        slot = own_group * size + cells[place]
        sums[slot, 0] += derivatives[place, 0]
        sums[slot, 1] += derivatives[place, 1]
    of_blanks = of_all = 0.0
    for group in range(np.uint64(n_groups + 1)):
        for cell in range(size):
            g, h = sums[group * size + cell, 0], sums[group * size + cell, 1]
            of_all += (g * g - noise * h) / (h + ridge)
            if group:
                sums[whole + cell, 0] += g
                sums[whole + cell, 1] += h
        if not group:
            of_blanks = of_all
    best, split = of_all if may_split_all else -np.inf, 0
    for last in range(1, n_groups):
        score = of_blanks
        for cell in range(size):
            slot = np.uint64(last) * size + cell
            g, h = sums[below + cell, 0] + sums[slot, 0], sums[below + cell, 1] + sums[slot, 1]
            sums[below + cell, 0], sums[below + cell, 1] = g, h
            g_above, h_above = sums[whole + cell, 0] - g, sums[whole + cell, 1] - h
            score += (g * g - noise * h) / (h + ridge)
            score += (g_above * g_above - noise * h_above) / (h_above + ridge)
        if score > best + TIE:
            best, split = score, last
    return best, split


@kernel
def add_axis(ranks: Array, chosen: Array, steps: Array, cells: Array) -> None:
    """Move some rows along one axis of a table. `steps` say how far, by rank.

    >>> cells, steps = np.zeros(2, np.uint32), np.array([0, 0, 4], np.uint32)
    >>> add_axis(np.array([1, 1, 2], np.uint16), np.array([0, 2], np.uint32), steps, cells)
    >>> cells.tolist()
    [0, 4]
    """
    for place in range(len(chosen)):
        cells[place] += steps[ranks[chosen[place]]]


@kernel
def take_step(
    posteriors: Floats,
    classes: Array,
    weights: Floats,
    cells: Array,
    rate: float,
    ridge: float,
    values: Floats,
    factors: Floats,
) -> None:
    """Fill a table's (cell, class) `values` with rate × G / (H + ridge), and update the posteriors.

    Only the rows that have `weights`, which come first, are fitted. `factors` is working space, and
    both arrays start as zeros.
    """
    n_classes = posteriors.shape[1]
    for row in range(len(weights)):
        cell = cells[row]
        values[cell, classes[row]] += weights[row]
        for label in range(n_classes):
            expected = weights[row] * posteriors[row, label]
            values[cell, label] -= expected
            factors[cell, label] += expected * (1 - posteriors[row, label])
    for cell in range(len(values)):
        for label in range(n_classes):
            step = values[cell, label] / (factors[cell, label] + ridge)
            # Where the model was sure and wrong, Newton's step is far too long.
            step = 4.0 if step > 4.0 else -4.0 if step < -4.0 else step
            values[cell, label] = rate * step
            factors[cell, label] = np.exp(rate * step)
    for row in range(len(posteriors)):
        cell, total = cells[row], 0.0
        for label in range(n_classes):
            total += posteriors[row, label] * factors[cell, label]
        scale = 1 / total
        for label in range(n_classes):
            posteriors[row, label] *= factors[cell, label] * scale


@kernel
def add_tables(
    ranks: Array,
    first_axes: Integers,
    columns: Integers,
    first_steps: Array,
    steps: Array,
    values: Floats,
    cells: Array,
    totals: Floats,
) -> None:
    """Add every table's (cell, class) values to (row, class) totals. `cells` is working space.

    Table t has the axes from `first_axes[t]`. Axis a reads `columns[a]`, and its steps by rank start
    at `first_steps[a]`. The steps of a table's first axis include the place where it starts.
    """
    for table in range(len(first_axes) - 1):
        for row in range(len(cells)):
            cells[row] = 0
        for axis in range(first_axes[table], first_axes[table + 1]):
            column, first = np.uint64(columns[axis]), first_steps[axis]
            for row in range(len(cells)):
                cells[row] += steps[first + ranks[column, row]]
        for row in range(len(cells)):
            for label in range(values.shape[1]):
                totals[row, label] += values[cells[row], label]
