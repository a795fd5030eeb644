"""Explaining one row, by asking the model about variants of it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.explanation import Explanation
from pgm_bayes.data.cells import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesError, check_known
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, log, softmax

# A continuous attribute is integrated out on this grid, laid around each of its means in turn.
_GRID = np.linspace(-6, 6, 97)


def one_row(state: FittedState, row: Any, owner: str) -> pd.DataFrame:
    """A row in any of its forms, as an aligned table."""
    if isinstance(row, Mapping):
        check_known("attribute", row, state.schema)
        row = pd.Series([row.get(name) for name in state.inputs], label_index(state.inputs), object)
    if isinstance(row, pd.Series):
        row = row.astype(object).to_frame().T
    elif not isinstance(row, pd.DataFrame) and np.ndim(row) == 1:
        row = [list(row)]
    frame = state.align(row, owner)
    if len(frame) != 1:
        raise PgmBayesError(f"explain takes one row, not {len(frame)}. Pass X.iloc[i].")
    return frame


def explain_row(
    state: FittedState,
    frame: pd.DataFrame,
    row: Encoded,
    costs: Any,
    label: Hashable | None,
    against: Hashable | None,
) -> Explanation:
    """Explain a row, which is given both raw and encoded."""
    classes = state.classes.tolist()
    check_known("class", (name for name in (label, against) if name is not None), classes)
    observed = [at for at, missing in enumerate(row.has_holes) if not missing]
    # Variant k lacks the kth observed attribute; then come the whole row, and an empty one.
    variants = row.take(np.zeros(len(observed) + 2, int))
    for variant, at in enumerate(observed):
        variants.arrays[at][[variant, -1]] = row.columns[at].hole
    logs = state.log_joint(variants).relative
    if logs[:, -2].max() == -np.inf:
        raise ImpossibleEvidenceError("The row is impossible under every class. Use alpha > 0.")
    posterior = softmax(logs[:, -2].copy())
    first = classes.index(state.decide(posterior[None], costs)[0] if label is None else label)
    rivals = [at for at in np.argsort(-logs[:, -2], kind="stable") if at != first] or [first]
    second = rivals[0] if against is None else classes.index(against)
    odds = _difference(logs[first], logs[second])
    moves = _difference(odds[-2], odds[:-2])
    order = np.argsort(-np.abs(moves), kind="stable")
    names = label_index([row.columns[observed[at]].name for at in order], "attribute")
    told = {
        name: _information(state, row, at) for at, name in enumerate(row.names) if row.has_holes[at]
    }
    information = pd.Series(
        list(told.values()), label_index(told, "attribute"), float, "information"
    )
    return Explanation(
        classes[first],
        classes[second],
        pd.Series(posterior, label_index(classes, state.target), name="probability"),
        float(odds[-2]),
        float(odds[-1]),
        pd.Series(moves[order], names, name="contribution"),
        pd.Series([frame[name].iloc[0] for name in names], names, object, "value"),
        information.sort_values(ascending=False, kind="stable"),
    )


def _difference(first: Array, second: Array) -> Array:
    """With alpha=0 both sides may be infinite, and then nothing has moved."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, first - second)


def _information(state: FittedState, row: Encoded, at: int) -> float:
    """The mutual information of the class and one unobserved attribute, given the row."""
    values, widths = _outcomes(state.mixture.networks, row, at)
    variants = row.take(np.zeros(len(values), int))
    variants = replace(variants, arrays=(*variants.arrays[:at], values, *variants.arrays[at + 1 :]))
    logs, offset = state.log_joint(variants)
    joint = softmax((logs + offset + log(widths)).ravel()).reshape(logs.shape)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return max(0.0, float(rel_entr(joint, np.maximum(apart, np.finfo(float).tiny)).sum()))


def _by_class(network: Network, row: Encoded, column: Column) -> Array:
    """A linear attribute's mean and deviation given the row, under each class that can have it."""
    target = network.columns[0]
    rows = row.take(np.zeros(target.n_states, int))
    rows = Encoded((target, *rows.columns), (np.arange(rows.n_rows), *rows.arrays), rows.n_rows)
    moments = np.array(network.moments(rows, network.number_of(column.name)))
    return moments[:, ~np.isnan(moments[0])]


def _outcomes(networks: Sequence[Network], row: Encoded, at: int) -> tuple[Array, Array]:
    """What an attribute could turn out to be, and the measure of each outcome."""
    column = row.columns[at]
    if column.discrete:
        return np.arange(column.n_states), np.ones(column.n_states)
    holders = [network for network in networks if column.name in network.nodes]
    own = [network.columns[network.number_of(column.name)] for network in holders]
    if not own or own[0].discrete:  # Each member has its own bins: take the cells between all cuts.
        cuts = np.unique([cut for each in own for cut in each.cuts])
        points, widths = np.append(cuts, np.finfo(float).max), np.zeros(len(cuts) + 1)
        for each in own:  # A bin's probability is shared evenly among the cells inside it.
            bins = each.bin_numbers(points)
            widths -= np.log(np.bincount(bins)[bins]) / len(networks)
        return points, np.exp(widths)
    if column.kind == "gaussian":
        mean, deviation = holders[0].tables[holders[0].number_of(column.name)].reshape(-1, 2).T
    else:
        mean, deviation = np.concatenate(
            [_by_class(each, row, column) for each in holders[:4]], axis=1
        )
    points = np.unique(mean[:, None] + deviation[:, None] * _GRID)
    return points, np.gradient(points) if len(points) > 1 else np.ones(1)
