"""Under `numeric="auto"`: whether naive Bayes is better off with no Gaussian at all.

Columns that are each normal may still repeat one another. A Gaussian's evidence has no bound, so
counting it many times over does far more harm than counting a bin's.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.bins import BETTER_IN_BINS
from pgm_bayes.data.column import Column
from pgm_bayes.data.held_out import DECISIVE
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.time.twins import with_all_cuts, with_twins
from pgm_bayes.lags import twins
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.structures.stars import star_parents

# The trial is on a fixed sample of no more rows and cells than these.
_MOST_ROWS = 4096
_MOST_CELLS = 2**20


def with_bins_if_better(counter: Counter, options: SchemaOptions) -> Counter:
    """The same rows, with every Gaussian leaf in bins if that predicts the class decisively better."""
    if all(column.discrete for column in counter.columns):
        return counter
    rows = counter.data
    sample = rows.complete([0]).sample(min(_MOST_ROWS, max(200, _MOST_CELLS // len(rows.columns))))
    if not sample.n_rows or (loss := _class_loss(sample)) <= DECISIVE:
        return counter
    columns = _in_bins(sample, counter, options)
    if _class_loss(sample.select(columns)) + DECISIVE >= loss:
        return counter
    if sample.n_rows < rows.n_rows:
        columns = _in_bins(rows if isinstance(rows, Encoded) else rows.sample(), counter, options)
    binned = rows.select(columns)
    if not binned.in_memory:  # Bin the partitions once, and see which holes have become a state.
        binned = replace(binned.mapped(_unchanged), given=rows.given)  # type: ignore[type-var]
    return Counter(binned, counter.n_jobs)


def _unchanged(rows: Encoded, _number: int) -> Encoded:
    return rows


def _in_bins(rows: Encoded, counter: Counter, options: SchemaOptions) -> list[Column]:
    """The columns with each Gaussian leaf cut by these rows."""
    columns = list(rows.columns)
    for node, column in enumerate(rows.columns):
        if not column.discrete:
            column = replace(column, reason=f"{column.reason}; {BETTER_IN_BINS}")
            columns[node] = options.binned(column, rows.arrays[node], rows.weights, rows.arrays[0])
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


def _class_loss(rows: Encoded) -> float:
    """The log loss of naive Bayes on its own training rows."""
    star = Structure(star_parents(len(rows.columns)), target=0)
    (network,) = Estimator().fit(Counter(rows, 1), [star], quiet=True)
    logs = network.core.log_joint(rows, 0, 1).relative
    losses = logsumexp(logs, axis=0) - logs[rows.arrays[0], np.arange(rows.n_rows)]
    return float(rows.row_weights() @ losses)
