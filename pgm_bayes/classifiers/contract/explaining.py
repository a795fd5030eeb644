"""Explanations of rows, with labels; and what one row's missing attributes would tell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from pgm_bayes.classifiers.contract.contributions import Question, contributions
from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.inputs import cost_matrix
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import PgmBayesError, check_known
from pgm_bayes.model.mixture import Mixture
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
    state: FittedState, frame: pd.DataFrame, row: Encoded, asked: Question, n_jobs: int | None
) -> Explanation:
    """Explain a row, which is given both raw and encoded."""
    classes = state.classes.tolist()
    found = contributions(state, row, asked, n_jobs)
    observed = np.flatnonzero(~np.isnan(found.parts[0]))
    order = observed[np.argsort(-np.abs(found.parts[0, observed]), kind="stable")]
    names = label_index([row.columns[at].name for at in order], "attribute")
    told = {
        name: _information(state, row, at) for at, name in enumerate(row.names) if row.has_holes[at]
    }
    information = pd.Series(
        list(told.values()), label_index(told, "attribute"), float, "information"
    )
    errors = pd.Series(found.standard_errors[0, order], names, name="standard_error")
    return Explanation(
        classes[found.classes[0, 0]],
        classes[found.classes[1, 0]],
        pd.Series(found.posteriors[0], label_index(classes, state.target), name="probability"),
        float(found.log_odds[0]),
        float(found.prior_log_odds[0]),
        pd.Series(found.parts[0, order], names, name="contribution"),
        pd.Series([frame[name].iloc[0] for name in names], names, object, "value"),
        information.sort_values(ascending=False, kind="stable"),
        asked.method,
        errors if asked.method == "shapley" else None,
        None
        if asked.costs is None
        else _threshold(
            found.posteriors[0], found.classes[0, 0], cost_matrix(asked.costs, classes)
        ),
    )


def _threshold(posterior: Array, label: int, costs: Array) -> float:
    """The probability of a class above which no other prediction costs less."""
    rest = np.where(np.arange(len(posterior)) == label, 0.0, posterior + 1e-300)
    if_wrong = rest @ costs / (rest.sum() or 1.0)
    risk, gain = if_wrong[label] - if_wrong, costs[label] - costs[label, label]
    return float((risk[risk > 0] / (risk + np.maximum(gain, 0))[risk > 0]).max(initial=0.0))


def explain_rows(
    state: FittedState, frame: pd.DataFrame, rows: Encoded, asked: Question, n_jobs: int | None
) -> Explanations:
    """Explain a table, which is given both raw and encoded."""
    if not rows.n_rows:
        raise PgmBayesError("The table has no rows.")
    found = contributions(state, rows, asked, n_jobs)
    names = label_index(rows.names, "attribute")
    label, against = state.classes[found.classes]
    odds = {"log_odds": found.log_odds, "prior_log_odds": found.prior_log_odds}
    return Explanations(
        pd.DataFrame({"label": label, "against": against, **odds}, frame.index),
        pd.DataFrame(found.parts, frame.index, names),
        pd.DataFrame(found.standard_errors, frame.index, names),
        asked.method,
    )


def _information(state: FittedState, row: Encoded, at: int) -> float:
    """The mutual information of the class and one unobserved attribute, given the row."""
    values, widths = _outcomes(state.mixture, row, at)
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
    moments = np.array(network.core.moments(rows, network.core.number_of(column.name)))
    return moments[:, ~np.isnan(moments[0])]


def _outcomes(mixture: Mixture, row: Encoded, at: int) -> tuple[Array, Array]:
    """What an attribute could turn out to be, and the measure of each outcome."""
    column = row.columns[at]
    if column.discrete:
        return np.arange(column.n_states), np.ones(column.n_states)
    # A stacked mixture has its first network's P(row).
    networks = mixture.networks[:1] if mixture.stacking else mixture.networks
    holders = [network for network in networks if column.name in network.nodes]
    own = [network.columns[network.core.number_of(column.name)] for network in holders]
    if not own or own[0].discrete:  # Each member has its own bins: take the cells between all cuts.
        cuts = np.unique([cut for each in own for cut in each.cuts])
        if mixture.stacking:
            return np.array(own[0].typical), np.ones(len(cuts) + 1)
        points, widths = np.append(cuts, np.finfo(float).max), np.zeros(len(cuts) + 1)
        for each in own:  # A bin's probability is shared evenly among the cells inside it.
            bins = each.bin_numbers(points)
            widths -= np.log(np.bincount(bins)[bins]) / len(networks)
        return points, np.exp(widths)
    if column.kind == "gaussian":
        mean, deviation = holders[0].tables[holders[0].core.number_of(column.name)].reshape(-1, 2).T
    else:
        mean, deviation = np.concatenate(
            [_by_class(each, row, column) for each in holders[:4]], axis=1
        )
    points = np.unique(mean[:, None] + deviation[:, None] * _GRID)
    return points, np.gradient(points) if len(points) > 1 else np.ones(1)
