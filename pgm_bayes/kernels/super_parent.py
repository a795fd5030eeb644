"""A SPODE's leave-one-out predictions, from its counts."""

import math
from typing import NamedTuple

from pgm_bayes.kernels.compiling.decorators import (
    int64,
    kernel,
)
from pgm_bayes.kernels.smoothing import Smoothing, smooth
from pgm_bayes.runtime.arrays import Codes, Floats, Integers


class SpodeCounts(NamedTuple):
    """A SPODE's counts, the rows to hold out, and working space."""

    tally: Floats  # (class and super-parent, slot of any column)
    parent: int
    first_slot: Integers
    states: Integers
    codes: Codes  # (column, row)
    shape: Integers  # (2, 3): the slots and the states of class, super-parent and child
    counts: Floats  # (2, cell)
    tables: Floats  # (2, 2, cell)


@kernel
def add_held_out_logs(spode: SpodeCounts, smoothing: Smoothing, logs: Floats) -> None:
    """Add each ln P(attribute | parents) to (row, class) logs. A row is held out of its own class."""
    slots, states, codes = spode.shape[0], spode.shape[1], spode.codes
    for child in range(1, len(spode.states)):
        first = spode.first_slot[child]
        slots[2] = spode.first_slot[child + 1] - first
        states[2] = spode.states[child]
        # The super-parent is not its own parent.
        states[1] = 0 if child == spode.parent else spode.states[spode.parent]
        counts = spode.counts[0, : len(spode.tally) * slots[2]]
        for cell in range(len(counts)):
            counts[cell] = spode.tally[cell // slots[2], first + cell % slots[2]]
        smooth(counts, slots, states, smoothing, spode.counts[1], spode.tables)
        for cell in range(len(counts)):
            for held in range(2):
                spode.tables[0, held, cell] = math.log(max(spode.tables[0, held, cell], 1e-300))
        for row in range(len(logs)):
            cell = codes[spode.parent, row] * slots[2] + codes[child, row]
            for label in range(logs.shape[1]):
                held = int64(label == codes[0, row])
                logs[row, label] += spode.tables[0, held, cell + label * slots[1] * slots[2]]
