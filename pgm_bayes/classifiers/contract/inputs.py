"""Checking a classifier's X, y and costs, in the words that scikit-learn expects."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from pgm_bayes.data.column import label_index
from pgm_bayes.errors import PgmBayesError, PgmBayesWarning, listed, not_found, shown
from pgm_bayes.runtime.arrays import Array


class _FlattenedWarning(PgmBayesWarning, DataConversionWarning):
    """Ours, and also the one that scikit-learn expects."""

    def __repr__(self) -> str:
        # Its estimator checks look for this name in the repr.
        return f"DataConversionWarning({self.args[0]!r})"


def as_labels(y: Any, n_rows: int, owner: str) -> pd.Series:
    """The classes as a Series, to be matched with the rows by position."""
    if y is None:
        raise PgmBayesError(f"{owner} requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise PgmBayesError(
            f"y must hold each row's class, as in data[{shown(y)}], not name a column."
        )
    if isinstance(y, list | tuple) and not any(isinstance(label, list) for label in y[:1]):
        y = label_index(y)
    elif not isinstance(y, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected; it was flattened."
        warnings.warn(message, _FlattenedWarning, stacklevel=4)
        y = pd.DataFrame(y).iloc[:, 0].rename(y.columns[0] if hasattr(y, "columns") else None)
    if y.ndim != 1:
        raise PgmBayesError(f"y should be a 1d array of classes, but has shape {y.shape}.")
    labels = pd.Series(y).infer_objects()
    if len(labels) != n_rows:
        raise PgmBayesError(f"X has {n_rows:,} rows, but y has {len(labels):,}.")
    if n_rows and labels.isna().all():
        raise PgmBayesError("Every class in y is missing (NaN).")
    if labels.dtype.kind == "f":
        values = labels.dropna().to_numpy(float)
        if np.isinf(values).any():
            raise PgmBayesError("y holds infinity, which is no class.")
        if (values % 1).any():
            raise PgmBayesError(
                f"Unknown label type: continuous. y holds numbers such as {values[values % 1 != 0][0]}, "
                "and a classifier needs classes. Bin it, or make it a categorical."
            )
    return labels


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
            pairs = (
                {(key, p): cost for p, cost in value.items()}
                if isinstance(value, Mapping)
                else {key: value}
            )
            for pair, cost in pairs.items():
                for label in (label for label in pair if label not in classes):
                    raise not_found("class", label, classes, ", named in costs=")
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
