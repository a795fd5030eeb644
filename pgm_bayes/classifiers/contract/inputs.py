"""A classifier's classes and costs as arrays, and its accuracy."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import factorize, label_index
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, check_known, listed, warn
from pgm_bayes.runtime.arrays import Array


def accuracy_counts(
    predicted: Array, labels: pd.Series, weights: Array | None, classes: Array
) -> Array:
    """The weight of the rows that are predicted right, that have a class, and that have a known one.

    Last comes the weight of those whose label matches a class only by its text, as "1" does 1.
    """
    column = Column(None, states=tuple(classes.tolist()))
    codes, distinct = factorize(labels)
    truth = column.recode(codes, distinct)[0]
    by_text = np.array([*(label not in column.code_of for label in distinct), False])[codes]
    right = truth == column.encode(pd.Series(predicted))[0]
    rows = np.array([right, codes >= 0, truth >= 0, by_text & (truth >= 0)])
    return rows.sum(axis=1, dtype=float) if weights is None else rows @ weights


def accuracy(counts: Array, classes: Array) -> float:
    """The share of right predictions, from `accuracy_counts`."""
    right, labelled, known, by_text = counts
    if not labelled:
        raise PgmBayesError("There is no row with a class to score on.")
    if not known:
        warn(
            f"No label in y is one of the model's classes, so the score is 0. They are {listed(classes)}."
        )
    elif by_text:
        warn(f"Labels in y were matched by their text to the model's classes: {listed(classes)}.")
    return float(right / labelled)


def class_array(classes: Sequence[Hashable]) -> Array:
    """The labels as an array that gives each back with its own type."""
    array = label_index(classes).to_numpy()
    return array if array.dtype.kind in "biufO" else label_index(classes).to_numpy(object)


def cost_matrix(costs: Any, classes: Sequence[Hashable]) -> Array:
    """Costs as a (true, predicted) matrix. What a dict leaves out costs 1, or 0 if right."""
    classes = list(classes)
    if isinstance(costs, pd.DataFrame):
        costs = costs.to_dict("index")
    matrix: Any = costs
    if isinstance(costs, Mapping):
        matrix = (1 - np.eye(len(classes))).astype(object)
        for key, value in costs.items():
            if not isinstance(value, Mapping) and not (isinstance(key, tuple) and len(key) == 2):
                raise PgmBayesError("costs must map (true, predicted) to a cost, or be a matrix.")
            pairs = {key: value}
            if isinstance(value, Mapping):
                pairs = {(key, predicted): cost for predicted, cost in value.items()}
            for pair, cost in pairs.items():
                check_known("class", pair, classes, ", named in costs=")
                matrix[classes.index(pair[0]), classes.index(pair[1])] = cost
    try:
        matrix = np.array(matrix, float)
    except (TypeError, ValueError):
        raise PgmBayesError("costs must hold numbers.") from None
    if matrix.shape != (len(classes),) * 2 or not np.isfinite(matrix).all():
        raise PgmBayesError(
            f"costs must be finite, with a row for each true class and a column for each "
            f"predicted one, in the order {listed(classes)}."
        )
    return matrix  # type: ignore[no-any-return]
