"""Under `numeric="auto"`: whether naive Bayes is better off with no Gaussian at all.

Columns that are each normal may still repeat one another. A Gaussian's evidence has no bound, so
counting it many times over does far more harm than counting a bin's. And a class of a few rows gets
a Gaussian that is too narrow. Both kinds flatter the rows that made them, so held-out rows judge.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.bins import BETTER_IN_BINS, bare_bins
from pgm_bayes.data.column import Column
from pgm_bayes.data.held_out import DECISIVE
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Encoded, sample_positions
from pgm_bayes.data.time.twins import with_all_cuts, with_twins
from pgm_bayes.lags import twins
from pgm_bayes.learning.folds import HeldOutLabels, inner_folds
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.runtime.arrays import Array, softmax
from pgm_bayes.runtime.threads import by_column
from pgm_bayes.structures.stars import star_parents

# The trial is on a fixed sample of no more rows and attributes than these.
_MOST_ROWS = 4096
_MOST_ATTRIBUTES = 256
# A sure mistake is the harm that the trial looks for, so it counts almost in full.
_LEAST_PROBABILITY = 1e-15


def with_bins_if_better(counter: Counter, options: SchemaOptions) -> Counter:
    """The same rows, with every Gaussian leaf in bins if held-out rows prefer that."""
    if all(column.discrete for column in counter.columns) or _is_mostly_unlabelled(counter):
        return counter
    rows = counter.data
    target, *attributes = rows.columns
    judged = [attributes[number] for number in sample_positions(len(attributes), _MOST_ATTRIBUTES)]
    sample = rows.complete([0]).select([target, *judged]).sample(_MOST_ROWS)
    if not sample.n_rows or not _bins_predict_better(sample, counter, options):
        return counter

    def cut(column: Column, values: Array, weights: Array | None, classes: Array) -> Column:
        column = replace(column, reason=f"{column.reason}; {BETTER_IN_BINS}")
        return options.binned(column, values, weights, classes)

    columns = _in_bins(rows if isinstance(rows, Encoded) else rows.sample(), cut, counter, options)
    binned = rows.select(columns)
    if not binned.in_memory:  # Bin the partitions once, and see which holes have become a state.
        binned = replace(binned.mapped(_unchanged), given=rows.given)  # type: ignore[type-var]
    return Counter(binned, counter.n_jobs)


def _bins_predict_better(sample: Encoded, counter: Counter, options: SchemaOptions) -> bool:
    """Whether bins lower the log loss of held-out rows by the gain that is needed."""
    margin = _gain_needed(counter, sample.total)
    sample, folds = inner_folds(sample, np.random.default_rng(0))
    if not folds:
        return False
    splits = [(sample.take(fold.seen), sample.take(fold.held_out)) for fold in folds]
    gain = sum(_class_loss(seen, held_out) for seen, held_out in splits)
    for seen, held_out in splits:
        if gain <= margin:  # No later fold can raise it.
            return False
        columns = _in_bins(seen, bare_bins, Counter(sample, 1), options)
        gain -= _class_loss(seen.select(columns), held_out.select(columns))
    return gain > margin


def _gain_needed(counter: Counter, n_rows: float) -> float:
    """How much bins must gain on so many held-out rows, in nats."""
    if _has_rare_class(counter):  # Folds cannot show that harm, so Gaussians must prove themselves.
        return -DECISIVE
    if any(column.kind == "bins" for column in counter.columns):
        # This is not the textbook's model either way, so bins pay only as BIC asks of a parameter.
        return math.log(max(n_rows, 1)) / 2
    return DECISIVE


def _is_mostly_unlabelled(counter: Counter) -> bool:
    """EM then fits the Gaussians on rows that no fold has, so the folds say nothing of its fit."""
    return counter.has_holes[0] and bool(counter.count([(0,)])[0][-1] > counter.total / 2)


def _has_rare_class(counter: Counter) -> bool:
    """Whether some class, but not every one, has too few rows to measure a variance.

    Under a Gaussian fitted on n rows, a new row's squared standard score has the mean
    (n + 1)(n - 1) / (n(n - 3)). For two or three rows, its expected loss is thus infinite.
    A class of one row takes the column's variance.
    """
    sizes = counter.class_counts()
    return bool(((sizes > 1) & (sizes <= 3)).any() and sizes.max() > 3)


def _unchanged(rows: Encoded, _number: int) -> Encoded:
    return rows


def _in_bins(
    rows: Encoded,
    cut: Callable[[Column, Array, Array | None, Array], Column],
    counter: Counter,
    options: SchemaOptions,
) -> list[Column]:
    """The columns with each Gaussian leaf cut by these rows' values, weights and classes."""

    def discrete(node: int) -> Column:
        column = rows.columns[node]
        if column.discrete:
            return column
        return cut(column, rows.arrays[node], rows.weights, rows.arrays[0])

    columns = list(by_column(discrete, range(len(rows.columns)), rows.n_rows, counter.n_jobs))
    leaves = {column.name: node for node, column in enumerate(rows.columns) if not column.discrete}
    families = twins(leaves)
    for family in families:
        nodes = [leaves[name] for name in family]
        values = np.concatenate([rows.arrays[node] for node in nodes])
        shared = with_all_cuts([columns[node] for node in nodes], values)
        for node, name in zip(nodes, family):
            columns[node] = replace(shared, name=name)
    if options.missing_as_state:
        holed = {name for name, node in leaves.items() if counter.has_holes[node]}
        for name in with_twins(holed, families):
            columns[leaves[name]] = with_missing_state(columns[leaves[name]])
    return columns


def _class_loss(seen: Encoded, held_out: Encoded) -> float:
    """The log loss on some rows of naive Bayes that is fitted on others."""
    star = Structure(star_parents(len(seen.columns)), target=0)
    (network,) = Estimator().fit(Counter(seen, 1), [star], quiet=True)
    posteriors = softmax(network.core.log_joint(held_out, 0, 1).relative)
    return float(HeldOutLabels.of(held_out).losses(posteriors, _LEAST_PROBABILITY).sum())
