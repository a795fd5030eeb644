"""Choosing a SPODE's super-parent by leave-one-out, from the counts alone."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from pgm_bayes.counting.counter import Counter
from pgm_bayes.kernels.compiling.decorators import int64, kernel
from pgm_bayes.kernels.smoothing import Smoothing, smooth
from pgm_bayes.learning.selection.k_dependence import held_out_prior, held_out_rows
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress

# Every row is counted, but only so many look-ups are spent on holding rows out.
_LOOK_UPS = 2e8


def best_super_parent(counter: Counter, alpha: float, barred: Collection[int] = ()) -> int | None:
    """The attribute whose SPODE misclassifies fewest held-out rows. Log loss breaks ties."""
    candidates = [at for at in counter.discrete_attributes if at not in barred]
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    held = held_out_rows(counter, _LOOK_UPS / len(candidates))
    codes = counter.slots_of(held)
    weights = held.row_weights()
    truth = codes[0].astype(np.int64)
    one_row = min(1.0, float(weights.mean()))  # The kernel holds out a count of one.
    smoothing = Smoothing.of(max(alpha, 1e-9) / one_row, hierarchical=False)
    states = np.array([column.n_states for column in counter.columns])
    losses = []
    tallies = counter.count_with_each_column([(0, parent) for parent in candidates])
    for parent, tally in progress(zip(candidates, tallies), "Super-parents", len(candidates)):
        tally = tally.reshape(-1, tally.shape[-1]) / one_row
        shape = np.array([[counter.slots[0], counter.slots[parent], 0], [states[0], 0, 0]])
        room = len(tally) * max(counter.slots)
        space = np.empty((2, room)), np.zeros((2, 2, room))
        logs = np.log(held_out_prior(tally[:, : states[0]].sum(axis=0), smoothing.alpha, truth))
        _add_attributes(
            _Spode(tally, parent, counter.first_slot, states, codes, shape, *space), smoothing, logs
        )
        errors = weights @ (logs.round(9).argmax(axis=1) != truth)
        loss = weights @ (logsumexp(logs, axis=1) - logs[np.arange(len(truth)), truth])
        losses.append((round(errors, 6), round(loss, 6), parent))
    return min(losses)[2]


class _Spode(NamedTuple):
    """A SPODE's counts, the rows to hold out, and working space."""

    tally: Array  # (class and super-parent, slot of any column)
    parent: int
    first_slot: Array
    states: Array
    codes: Array  # (column, row)
    shape: Array  # (2, 3): the slots and the states of class, super-parent and child
    counts: Array  # (2, cell)
    tables: Array  # (2, 2, cell)


@kernel
def _add_attributes(spode: _Spode, smoothing: Smoothing, logs: Array) -> None:
    """Add each ln P(attribute | parents) to (row, class) logs. A row is held out of its own class."""
    slots, states, codes = spode.shape[0], spode.shape[1], spode.codes
    for child in range(1, len(spode.states)):
        first = spode.first_slot[child]
        slots[2] = spode.first_slot[child + 1] - first
        states[2] = spode.states[child]
        states[1] = (
            0 if child == spode.parent else spode.states[spode.parent]
        )  # Not its own parent.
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
