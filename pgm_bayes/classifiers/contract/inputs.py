"""A classifier's classes and costs as arrays, and its accuracy."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.column import label_index
from pgm_bayes.errors import PgmBayesError, check_known, listed
from pgm_bayes.runtime.arrays import Array


def weighted_accuracy_counts(predicted: Array, labels: pd.Series, weights: Array | None) -> Array:
    """The weight of the rows that are predicted right, and of all that have a class."""
    known = labels.notna().to_numpy()
    weights = np.ones(known.sum()) if weights is None else weights[known]
    right = predicted[known].astype(object) == labels[known].to_numpy(object)
    return np.array([weights @ right, weights.sum()])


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
