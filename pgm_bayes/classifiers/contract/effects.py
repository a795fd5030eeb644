"""A star, read as one effect on the log-odds for each value of each attribute."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import Array, log

_GRID_POINTS, _GRID_DEVIATIONS = 49, 2.5


class Effect(NamedTuple):
    """One attribute's effect. Numbers come first among its values, and then any labels."""

    column: Column
    numbers: Array  # In days, for dates.
    labels: list[Any]
    logs: Array  # (value, class): ln P(value | class), less the mean over the classes
    size: float  # The mean absolute effect, with the values as likely as the model finds them.


def effects_of(state: FittedState) -> list[Effect]:
    """The effects of a star's attributes, in the order of its nodes."""
    if not (state.mixture.is_star or state.mixture.stacking):
        raise PgmBayesError(
            "In this model an attribute's effect depends on the others, so it has no curve of its "
            "own. Use explain_rows, or fit NaiveBayes(training='discriminative')."
        )
    network = state.mixture.networks[0]
    target = network.columns[0]
    codes = [target.code_of[label] for label in state.classes.tolist() if label in target.code_of]
    found = []
    for column, family, table in zip(network.columns, network.parents, network.tables):
        if not family:
            continue
        if column.discrete:
            numbers = np.array(column.typical)
            logs = log(table[codes]).T
        else:
            mean, deviation = table[codes].T
            reach = _GRID_DEVIATIONS * deviation
            numbers = np.linspace((mean - reach).min(), (mean + reach).max(), _GRID_POINTS)
            logs = norm.logpdf(numbers[:, None], mean, deviation)
        is_finite = np.isfinite(logs)
        shares = np.exp(logs - logs.max()) @ (network.tables[0][codes] + 1e-12)
        finite = np.where(is_finite, logs, 0)
        logs = logs - finite.sum(axis=1, keepdims=True) / is_finite.sum(axis=1, keepdims=True).clip(
            1
        )
        size = np.average(np.abs(np.where(is_finite, logs, 0)).mean(axis=1), weights=shares)
        found.append(
            Effect(column, numbers, list(column.states[len(numbers) :]), logs, float(size))
        )
    return found


def effect_classes(state: FittedState) -> list[Any]:
    """The classes that an `Effect` has a column for."""
    return [label for label in state.classes.tolist() if label in state.schema.used[0].code_of]


def effects_table(state: FittedState) -> pd.DataFrame:
    """All effects, with a row for each attribute and value."""
    effects = effects_of(state)
    names = [each.column.name for each in effects for _ in each.logs]
    values = [
        value
        for each in effects
        for value in (*each.column.raw(each.numbers).tolist(), *each.labels)
    ]
    classes = effect_classes(state)
    index = pd.MultiIndex.from_arrays(
        [label_index(names, "attribute"), label_index(values, "value")]
    )
    logs = np.concatenate([np.empty((0, len(classes))), *(each.logs for each in effects)])
    return pd.DataFrame(logs, index, label_index(classes, state.target))
