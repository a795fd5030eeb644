"""Choosing a SPODE's super-parent by leave-one-out, from the counts alone."""

from collections.abc import Collection

import numpy as np
from scipy.special import logsumexp

from pgm_bayes.counting.counter import Counter
from pgm_bayes.kernels.smoothing import Smoothing
from pgm_bayes.kernels.super_parent import SpodeCounts, add_held_out_logs
from pgm_bayes.learning.selection.k_dependence import held_out_prior, held_out_rows
from pgm_bayes.runtime.progress import progress

# Every row is counted, but only so many look-ups are spent on holding rows out.
_LOOK_UPS = 2e8


def best_super_parent(counter: Counter, alpha: float, barred: Collection[int] = ()) -> int | None:
    """The attribute whose SPODE misclassifies fewest held-out rows. Log loss breaks ties."""
    candidates = [node for node in counter.discrete_attributes if node not in barred]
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
        add_held_out_logs(
            SpodeCounts(tally, parent, counter.first_slot, states, codes, shape, *space),
            smoothing,
            logs,
        )
        errors = weights @ (logs.round(9).argmax(axis=1) != truth)
        loss = weights @ (logsumexp(logs, axis=1) - logs[np.arange(len(truth)), truth])
        losses.append((round(errors, 6), round(loss, 6), parent))
    return min(losses)[2]
