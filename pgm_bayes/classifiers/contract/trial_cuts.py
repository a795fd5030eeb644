"""Numbers that tell the classes apart only beside another attribute.

No cut of such a number pays by itself, so it is cut once on trial. The cut stays if, with
some other attribute known, it makes the class of held-out rows decisively more probable.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.bins import has_trial_cut, without_trial_cut
from pgm_bayes.data.held_out import DECISIVE
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.tables.sparse import SparseArrays, SparseColumn
from pgm_bayes.data.time.twins import with_twins
from pgm_bayes.lags import twins
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.threads import row_blocks

_BLOCK_CELLS = 2**22


def without_idle_cuts(counter: Counter) -> Counter:
    """The same rows, with one bin for each number whose trial cut helps beside no attribute."""
    idle = _idle_columns(counter)
    if not idle:
        return counter
    columns = list(counter.columns)
    for node, n_rows in zip(idle, counter.count([(node,) for node in idle])):
        merged = without_trial_cut(columns[node], n_rows[:2])
        columns[node] = with_missing_state(merged) if columns[node].missing_state else merged
    rows = counter.data.mapped(partial(_with_bins_merged, idle)).select(columns)
    return Counter(replace(rows, given=counter.data.given), counter.n_jobs)  # type: ignore[type-var]


def _idle_columns(counter: Counter) -> list[int]:
    on_trial = [node for node, column in enumerate(counter.columns) if has_trial_cut(column)]
    if not on_trial:
        return []
    # Scores of the class under each column, and under each pair; AIC estimates their held-out fit.
    scorer = CountScorer(counter, "aic")
    (under_one,) = scorer.neighbour_scores([(0,)])
    idle = []
    for block in row_blocks(len(on_trial), _BLOCK_CELLS // len(counter.columns)):
        nodes = on_trial[block]
        gains_beside = scorer.neighbour_scores([(node, 0) for node in nodes]) - under_one
        gains_beside[:, 0] = gains_beside[np.arange(len(nodes)), nodes] = -np.inf
        idle += [node for node, gain in zip(nodes, gains_beside.max(axis=1)) if not gain > DECISIVE]
    names = counter.names
    serving = with_twins({names[node] for node in set(on_trial).difference(idle)}, twins(names))
    return [node for node in idle if names[node] not in serving]


def _with_bins_merged(nodes: list[int], rows: Encoded, _number: int) -> Encoded:
    if isinstance(rows.arrays, SparseArrays):
        stored = list(rows.arrays.stored)
        for node in nodes:
            fill, positions, codes = stored[node]
            stored[node] = SparseColumn(_merged(fill), positions, _merged(codes))
        return replace(rows, arrays=SparseArrays(stored, rows.n_rows))
    arrays = list(rows.arrays)
    for node in nodes:
        arrays[node] = _merged(arrays[node])
    return replace(rows, arrays=tuple(arrays))


def _merged(codes: Array) -> Array:
    """Bins 0 and 1 become 0. A state for missing cells follows them down, and a hole stays -1."""
    return codes - (codes > 0)
