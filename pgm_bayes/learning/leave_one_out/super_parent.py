"""Choosing a SPODE's super-parent by leave-one-out, from the counts alone."""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from pgm_bayes.counting.counter import Counter
from pgm_bayes.learning.leave_one_out.k_dependence import held_out_rows
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress

# Every row is counted, but only so many look-ups are spent on holding rows out.
_LOOK_UPS = 2e8


def discrete_attributes(counter: Counter) -> list[int]:
    """The columns that could be a super-parent. The class is column 0."""
    return [at for at, column in enumerate(counter.columns) if at and column.discrete]


def best_super_parent(counter: Counter, alpha: float) -> int | None:
    """The attribute whose SPODE misclassifies fewest held-out rows. Log loss breaks ties."""
    candidates = discrete_attributes(counter)
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    n_classes, n_slots = counter.columns[0].n_states, int(counter.first_slot[-1])
    held = held_out_rows(counter, _LOOK_UPS / len(candidates))
    codes, weights = counter.slots_of(held).T.astype(np.int64), held.row_weights()
    slots, truth = codes + counter.first_slot[:-1], codes[:, 0]
    is_true = np.arange(n_classes) == truth[:, None]
    alpha, one_row = max(alpha, 1e-9), min(1.0, float(weights.mean()))
    losses = []
    tallies = counter.count_with_each_column([(0, parent) for parent in candidates])
    for parent, counts in progress(zip(candidates, tallies), "Super-parents", len(candidates)):
        tables = [
            _log_tables(counter, parent, counts[:n_classes], alpha, less) for less in (0.0, one_row)
        ]
        entries = (codes[:, [parent]] * n_slots + slots).ravel()
        bounds = np.arange(len(codes) + 1) * slots.shape[1]
        picks = sparse.csr_array(
            (np.ones(len(entries)), entries, bounds), (len(codes), len(tables[0]))
        )
        logs = np.where(is_true, picks @ tables[1], picks @ tables[0])
        errors = weights @ (logs.round(9).argmax(axis=1) != truth)
        loss = weights @ (logsumexp(logs, axis=1) - logs[is_true])
        losses.append((round(errors, 6), round(loss, 6), parent))
    return min(losses)[2]


def _log_tables(counter: Counter, parent: int, counts: Array, alpha: float, less: float) -> Array:
    """Every log P(slot | class, super-parent) as (super-parent × slot, class), `less` one row."""
    first, n_states = counter.first_slot, np.array([c.n_states for c in counter.columns])
    owner = np.repeat(np.arange(len(n_states)), counter.slots)
    known = np.arange(first[-1]) - first[owner] < n_states[owner]
    counts, naive = counts * known, counts.sum(axis=1, keepdims=True) * known
    # The super-parent itself, and a row that lacks it, depend on the class alone.
    counts[:, n_states[parent] :] = naive
    counts[..., owner == parent] = naive[..., owner == parent]
    totals = np.add.reduceat(counts, first[:-1], axis=-1)
    totals = np.maximum(totals - less, 0) + alpha * n_states
    # The class's own slots are left as its prior, whose total is the same for every class.
    counts[..., owner == 0] = naive[..., owner == 0].sum(axis=-1, keepdims=True)
    totals[..., 0] = 1.0
    logs = (np.log(np.maximum(counts - less, 0) + alpha) - np.log(totals)[..., owner]) * known
    return logs.reshape(len(logs), -1).T  # type: ignore[no-any-return]
