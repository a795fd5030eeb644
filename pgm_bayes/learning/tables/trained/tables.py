"""The counted tables from which training starts, and the normalised ones in which it ends."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.learning.tables.trained.class_table import with_class_table
from pgm_bayes.learning.tables.trained.columns import Coarse
from pgm_bayes.learning.tables.trained.design import Design
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import topological_order

# Tilting a column moves the answers for the rows that lack it, so it may have this share of holes.
_MOST_HOLES = 0.1
# No entry's logarithm is below this, so that no row becomes impossible through underflow.
_LEAST_LOG = -700.0


class Counted(NamedTuple):
    """The logarithms of the tables counted on coarse bins, spread over the fine ones."""

    logs: list[Array]  # By node.
    without_class: Array  # (cell, class): the same tables, counted with no regard to the class
    class_effects: Array  # (cell, class): what the class adds to those

    def centre(self, power: float) -> Array:
        """The counted tables, with their evidence about the class raised to a power."""
        return self.without_class + power * self.class_effects


def counted_tables(
    design: Design, estimator: Estimator, rows: Array | None, coarse: Coarse | None = None
) -> Counted:
    """Count on some rows, or on all; and on the design's coarse bins, or on others."""
    coarse = coarse or design.coarse
    data = coarse.rows if rows is None else coarse.rows.take(rows)
    # A zero could never be trained away.
    estimator = replace(
        estimator, prior=replace(estimator.prior, alpha=estimator.prior.alpha or 1.0)
    )
    (network,) = estimator.fit(Counter(data, 1), [Structure(design.parents, 0)], quiet=True)
    assert network.fit_record is not None
    logs, plain = [], []
    for child, (table, counts) in enumerate(zip(network.tables, network.fit_record.statistics)):
        family = (*design.parents[child], child)
        mixed = table
        if 0 in family[:-1]:
            sizes = counts[tuple(map(slice, table.shape))].sum(axis=-1, keepdims=True) + 1
            shares = sizes / sizes.sum(axis=family.index(0), keepdims=True)
            mixed = np.broadcast_to(
                (table * shares).sum(family.index(0), keepdims=True), table.shape
            )
        group, weight = coarse.groups[child], coarse.counts[child] + estimator.prior.alpha
        within_group = np.log(weight / np.bincount(group, weight)[group])
        cells = np.ix_(*(coarse.groups[at] for at in family))
        logs.append(np.log(table)[cells] + within_group)
        plain.append(np.log(mixed)[cells] + within_group)
    without_class = design.flat(plain)
    return Counted(logs, without_class, design.flat(logs) - without_class)


def normalised_tables(design: Design, counted: Counted, values: Array) -> list[Array]:
    """Tables that give the same posteriors as these (cell, class) values. Children come first."""
    logs = dict(enumerate(counted.logs)) | design.by_node(values)
    for child in reversed(topological_order(design.parents)):
        log_sums = _log_sums(logs[child])
        logs[child] = logs[child] - log_sums[..., None]
        if (parent := design.absorbers.get(child)) is not None:
            own, theirs = design.parents[child], (*design.parents[parent], parent)
            log_sums = log_sums.transpose([own.index(at) for at in theirs if at in own])
            absent = [axis for axis, at in enumerate(theirs) if at not in own]
            logs[parent] = logs[parent] + np.expand_dims(log_sums, absent)
    if not design.parents[0]:
        fewest_known = (1 - _MOST_HOLES) * design.fine.total
        free = [
            child
            for child, family in enumerate(design.parents)
            if family == (0,) and design.coarse.counts[child].sum() >= fewest_known
        ]
        if free:
            tables, counts = [logs[at] for at in free], [design.coarse.counts[at] for at in free]
            logs[0], tilted = with_class_table(logs[0], counted.logs[0], tables, counts)
            logs.update(zip(free, tilted))
    return [np.exp(np.maximum(logs[at], _LEAST_LOG), order="C") for at in range(len(logs))]


def _log_sums(logs: Array) -> Array:
    tops = logs.max(axis=-1)
    return tops + np.log(np.exp(logs - tops[..., None]).sum(axis=-1))  # type: ignore[no-any-return]
