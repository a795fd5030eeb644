"""A classifier's joint with each attribute's table raised to a power, as in weighted naive Bayes.

    ln P(class, row) = Σ exponent × ln P(value | parents)

The sum is over the values that the row has, and the class has the exponent 1. Where a row lacks a
parent, the value is conditioned on the class and on all that the row has before it in the graph's
order. By the chain rule, exponents of 1 thus give the network's own joint.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.model.class_joint import class_joint
from pgm_bayes.model.conditionals.base import LogValues
from pgm_bayes.model.core import Core
from pgm_bayes.runtime.arrays import Floats, log
from pgm_bayes.structures.dags import topological_order


def weighted_log_joint(
    network: Core,
    exponents: Mapping[Hashable, float],
    rows: Encoded,
    n_jobs: int | None,
    is_sample: bool = False,
) -> LogValues:
    """As (class, row). The class is node 0, and an attribute with no exponent has 1."""
    distinct = {exponents.get(column.name, 1.0) for column in network.columns[1:]}
    if len(distinct) == 1 and not network.parents[0] and (common := distinct.pop()) > 0:
        # The attributes' terms add up to ln P(row | class), so one pass gives them all.
        joint = class_joint(network, rows, n_jobs, is_sample)
        log_prior = log(network.tables[0])[:, None]
        return LogValues(
            log_prior + common * _gain(log_prior, joint.relative), common * joint.offset
        )
    rows = rows.select(network.columns)
    relative = np.zeros((network.columns[0].n_states, rows.n_rows))
    offset = np.zeros(rows.n_rows)
    order = list(topological_order(network.parents))
    for place, node in enumerate(order):
        exponent = exponents.get(network.columns[node].name, 1.0)
        if exponent == 0:
            continue
        parents = [parent for parent in network.parents[node] if parent != 0]
        is_read = np.ones(rows.n_rows, bool)  # Whether the node's table gives its term.
        for parent in parents:
            is_read &= rows.known(parent) & network.columns[parent].discrete
        if is_read.any():
            term = _log_joint_of(network, [node], rows, n_jobs, given=parents)
            relative += exponent * np.where(is_read, term.relative, 0.0)
            offset += exponent * np.where(is_read, term.offset, 0.0)
        others = np.flatnonzero(~is_read & (node == 0 or rows.known(node)))
        if len(others):
            before, after = (
                _log_joint_of(network, order[:end], rows.take(others), n_jobs)
                for end in (place, place + 1)
            )
            relative[:, others] += exponent * _gain(before.relative, after.relative)
            offset[others] += exponent * (after.offset - before.offset)
    return LogValues(relative, offset)


def _log_joint_of(
    network: Core,
    nodes: Sequence[int],
    rows: Encoded,
    n_jobs: int | None,
    given: Sequence[int] = (),
) -> LogValues:
    """ln P(some nodes | the class, and discrete parents that are `given`)."""
    kept = sorted({0, *given, *nodes})
    number = {node: new for new, node in enumerate(kept)}
    parents, tables = [], []
    for node in kept:
        has_table = node in nodes
        parents.append(tuple(number[parent] for parent in network.parents[node] if has_table))
        tables.append(
            network.tables[node] if has_table else np.ones(network.columns[node].n_states)
        )
    columns = [network.columns[node] for node in kept]
    return class_joint(Core(columns, parents, tables), rows, n_jobs)


def _gain(before: Floats, after: Floats) -> Floats:
    """What is impossible already gets no more so."""
    return np.subtract(after, before, out=np.zeros_like(after), where=before > -np.inf)  # type: ignore[no-any-return]
