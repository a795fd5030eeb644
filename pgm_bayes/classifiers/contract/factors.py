"""A single network's answer for one row as a product, factor by factor."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.classifiers.contract.word_explaining import word_factors
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.model.class_joint import class_joint
from pgm_bayes.model.core import Core
from pgm_bayes.runtime.arrays import Floats, log
from pgm_bayes.structures.dags import topological_order

ADJUSTMENT = "(adjustment)"
_MOST_NAMED = 4


def worked_product(
    state: FittedState, row: Encoded, given: Mapping[Hashable, Any]
) -> pd.DataFrame | None:
    """By factor and class. Each column's product is the class's joint. A mixture has none.

    A factor is a table's entry. Where the row lacks a parent, it is the probability of the value
    given all that came before, which is what the chain rule leaves.
    """
    if not state.mixture.is_one_network:
        return None
    core = state.mixture.networks[0].core
    values = row.select(core.columns)
    # Numbers come last, as no discrete node has one as a parent.
    order = sorted(topological_order(core.parents), key=lambda node: not core.has_states[node])
    order = [node for node in order if node == 0 or not values.has_holes[node]]
    known = set(order)
    is_read = {node: known.issuperset(core.parents[node]) for node in order}
    if core.parents[0] and not all(is_read.values()):
        order = [0, *(node for node in order if node)]
        is_read = dict.fromkeys(order, False)
    is_entry = {node: is_read[node] and core.has_states[node] for node in order}
    chain = {} if all(is_entry.values()) else _by_chain_rule(core, values, order)
    factors = [_entry(core, values, node) if is_entry[node] else chain[node] for node in order]

    texts = {node: _text(core, values, node, given) for node in order}
    names = []
    for place, node in enumerate(order):
        conditions = core.parents[node] if is_read[node] else order[:place]
        named = [texts[other] for other in conditions]
        if not is_read[node] and len(named) > _MOST_NAMED:
            named = ["all above"]
        symbol = "P" if core.has_states[node] else "p"
        names.append(f"{symbol}({texts[node]}{' | ' if named else ''}{', '.join(named)})")

    codes = np.array([core.columns[0].code_of.get(label, -1) for label in state.classes.tolist()])
    table = np.where(codes >= 0, np.array(factors)[:, codes], 0.0)
    answer = state.log_joint(replace(row, documents={})).relative[:, 0]
    adjustment = _adjustment(answer, log(table).sum(axis=0))
    for words in state.mixture.words:
        word_names, of_words = word_factors(words, row, state.target)
        table = np.vstack([table, np.where(codes >= 0, of_words[:, codes], 0.0)])
        names += word_names
    if not np.allclose(adjustment, 1, atol=1e-6):
        table, names = np.vstack([table, adjustment]), [*names, ADJUSTMENT]
    classes = label_index(state.classes.tolist(), state.target)
    return pd.DataFrame(table, pd.Index(names, name="factor"), classes)


def _entry(core: Core, row: Encoded, node: int) -> Floats:
    """One entry of a node's table for each class."""
    classes = np.arange(core.columns[0].n_states)
    family = (*core.parents[node], node)
    cell = tuple(row.arrays[member][0] if member else classes for member in family)
    return np.broadcast_to(core.tables[node][cell], len(classes))


def _by_chain_rule(core: Core, row: Encoded, order: Sequence[int]) -> dict[int, Floats]:
    """P(class), and the probability of each value given the class and the values before it."""
    attributes = [node for node in order if node]
    place = {node: number for number, node in enumerate(attributes)}
    n_kept = np.arange(len(attributes) + 1)
    arrays = tuple(
        np.where(n_kept > place.get(node, len(attributes)), values[0], column.hole)
        for node, (column, values) in enumerate(zip(core.columns, row.arrays))
    )
    joints = class_joint(core, Encoded(row.columns, arrays, len(n_kept)), 1)
    logs = joints.relative + joints.offset
    with np.errstate(invalid="ignore", over="ignore"):  # After a zero, every factor is 0 / 0.
        factors = np.nan_to_num(np.exp(np.diff(logs, prepend=0.0)))
    return dict(zip([0, *attributes], factors.T))


def _text(core: Core, row: Encoded, node: int, given: Mapping[Hashable, Any]) -> str:
    column = core.columns[node]
    if node == 0:
        return str(column.name)
    value = row.arrays[node][0]
    if column.discrete:
        is_bin = column.kind == "bins" and value <= len(column.cuts)
        return f"{column.name} {'in' if is_bin else '='} {column.states[value]}"
    return f"{column.name} = {given[column.name] if column.unit else format(value, '.6g')}"


def _adjustment(answer: Floats, product: Floats) -> Floats:
    """What else the classifier multiplies by, from logarithms. The largest is 1."""
    is_possible = product > -np.inf
    gaps = np.subtract(answer, product, out=np.full(len(answer), -np.inf), where=is_possible)
    if gaps.max() == -np.inf:
        return np.ones(len(answer))
    return np.where(is_possible, np.exp(gaps - gaps.max()), 1.0)
