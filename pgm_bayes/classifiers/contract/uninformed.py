"""Warnings for a model whose bins or graph were chosen on too little."""

from collections.abc import Sequence

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import Column
from pgm_bayes.errors import listed, warn
from pgm_bayes.runtime.arrays import Array

_FEWEST_ROWS = 30
_FEWEST_ROWS_PER_CLASS = 10
# Classes that come late and stay below this share of the rows are merely rare.
_LATE_SHARE = 0.1
_GAUSSIAN = "numeric='gaussian' needs no bins."


def warn_if_no_cuts(columns: Sequence[Column]) -> None:
    """Point out a model in which binning has left no attribute with two states."""
    target, *attributes = columns
    is_flat = all(column.discrete and column.n_states == 1 for column in attributes)
    if is_flat and target.n_states > 1 and any(column.kind == "bins" for column in attributes):
        warn(
            "No cut of any column tells the classes apart, so every row gets the class prior. "
            f"Give more rows, or try NetworkEnsemble. {_GAUSSIAN}"
        )


def warn_if_fixed_early(
    columns: Sequence[Column], class_counts: Array, earlier: Sequence[Column], fixes_graph: bool
) -> None:
    """Point out bins, or a graph, that a chunk fixes for good though the rows are too few."""
    was_binned = {column.name for column in earlier if column.kind == "bins"}
    cut_now = [c.name for c in columns if c.kind == "bins" and c.name not in was_binned]
    fixed = [f"the bins of {listed(cut_now, 3)}"] if cut_now else []
    if fixes_graph and not earlier:
        fixed.append("the graph")
    n_classes = np.count_nonzero(class_counts)
    n_rows = class_counts.sum()
    if fixed and (n_classes < 2 or n_rows < max(_FEWEST_ROWS, _FEWEST_ROWS_PER_CLASS * n_classes)):
        warn(
            f"partial_fit has fixed {' and '.join(fixed)} on {n_rows:,.0f} row(s) of {n_classes} "
            "class(es), so the model may learn little from later rows. Start with a larger chunk "
            f"that has every class.{f' {_GAUSSIAN}' if cut_now else ''}"
        )


def warn_if_numbers_are_late(columns: Sequence[Column], earlier: Sequence[Column]) -> None:
    """Point out columns that were to be linear, but showed too late that they hold numbers."""
    if late := [now.name for now, then in zip(columns, earlier) if now.kind == "bins" != then.kind]:
        warn(
            f"The first chunk had only a few whole numbers in {listed(late)}, which are therefore "
            "binned and not linear. Start with a larger chunk."
        )


def warn_if_classes_are_late(counter: Counter, earlier: Sequence[Column], before: Array) -> None:
    """Point out bins that were cut without some common classes. `before` are the old class counts."""
    seen = {state for state, n in zip(earlier[0].states, before) if n > 0}
    counts = zip(counter.columns[0].states, counter.count([(0,)])[0])
    late = {state: n for state, n in counts if n > 0 and state not in seen}
    if sum(late.values()) > _LATE_SHARE * counter.total and any(c.kind == "bins" for c in earlier):
        warn(
            f"The bins were fixed before any row of {listed(late)} came, so they may not tell "
            f"the classes apart. Start with a chunk that has every class. {_GAUSSIAN}"
        )
